"""cnnviz convert: a network in another format."""

import functools
from pathlib import Path
from typing import Any

import click

from cnnviz.cli.console import note
from cnnviz.cli.loading import input_options, note_on_code
from cnnviz.cli.options import Command, force_option
from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files.networks import load_design
from cnnviz.files.networks.architectures import save_design
from cnnviz.files.networks.converting import SOURCE_WRITERS, save_onnx, save_source
from cnnviz.files.networks.network_file import SUFFIX, save_network
from cnnviz.files.storage.saving import refuse_existing

WITH_WEIGHTS = {SUFFIX: save_network, ".onnx": save_onnx}
SUFFIXES = (*WITH_WEIGHTS, ".toml", ".py")


def _unless_only_layers(with_weights: Command) -> Command:
    """Checks OUT before anything slow, and writes the formats that need no weights itself."""

    @functools.wraps(with_weights)
    def convert(network: str, out: Path, to: str | None, force: bool, **inputs: Any) -> None:
        suffix = out.suffix.lower()
        if suffix not in SUFFIXES:
            raise UserError(f"{out}: its name must end in {', '.join(SUFFIXES)}.")
        if to and suffix != ".py":
            raise UserError(f"{out}: --to is for source code, whose name ends in .py.")
        refuse_existing(out, force)
        source = {key: inputs.pop(key) for key in ("weights", "input_shape")}
        if suffix in WITH_WEIGHTS:
            with_weights(network=network, out=out, **source, **inputs)
            return
        if given := [name for name, value in inputs.items() if value is not None]:
            raise UserError(f"{out}: it holds only layers, so it cannot keep --{given[0]}.")
        design = load_design(network, **source)
        note_on_code(network, design.description)
        if suffix == ".toml":
            save_design(design, out)
        else:
            framework = to or ("keras" if "keras" in out.stem.lower() else "pytorch")
            save_source(design, out, framework)
            if not to:
                note(f"Wrote code for {framework}; --to chooses the framework.")

    return convert


@click.command()
@click.argument("network")
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "--to",
    type=click.Choice(list(SOURCE_WRITERS), case_sensitive=False),
    help="The framework of a .py file.  [default: pytorch, unless its name says keras]",
)
@force_option
@_unless_only_layers
@input_options
def command(network: Network, out: Path) -> None:
    """Write NETWORK in the format that OUT's name ends in.

    .cnnviz and .onnx keep the weights, the class names and how input is prepared. .toml and
    .py (PyTorch or Keras source) keep only the layers.
    """
    WITH_WEIGHTS[out.suffix.lower()](network, out)
    if not network.training:
        note(f"{network.name} is not trained, so {out} has random weights.")
