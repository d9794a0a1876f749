"""The options that name a network and say how its input is prepared."""

import functools
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from cnnviz.cli.classes import class_names
from cnnviz.cli.console import note
from cnnviz.cli.options import Command
from cnnviz.core.arrays import Shape
from cnnviz.core.conventions import as_two_classes, likely_preparation
from cnnviz.core.network import Network
from cnnviz.core.preparation import SCALINGS, Preparation, Resize
from cnnviz.errors import UserError
from cnnviz.files.interop.layouts import parse_shape
from cnnviz.files.networks import is_script, read_source, with_likely_preparation


def source_options(command: Command) -> Command:
    """Adds `weights` and `input_shape`, for `load_network` or `load_design`."""
    weights = click.option(
        "--weights",
        metavar="FILE",
        type=click.Path(path_type=Path),
        help="The PyTorch state dict that goes with a .py or .ipynb network.",
    )
    input_shape = click.option(
        "--input-shape",
        metavar="C,H,W",
        callback=lambda context, option, text: None if text is None else parse_shape(text),
        help="The input's channels, height and width.  [default: as the network's file says]",
    )
    return weights(input_shape(command))


def note_on_code(source: str, description: str) -> None:
    """What was guessed or not understood in a script is in its network's description."""
    if is_script(source) and description:
        note(description)


def network_options(command: Command, default: str = "digits") -> Command:
    """Adds --network and the input options. The command gets `network`, ready to use."""
    return click.option(
        "--network",
        default=default,
        show_default=True,
        metavar="NETWORK",
        help="A built-in name, or a .cnnviz, .toml, .onnx, .keras, .h5, .py or .ipynb file.",
    )(input_options(command))


def input_options(command: Command) -> Command:
    """The same for a command that has its own argument called `network`."""

    @source_options
    @click.option(
        "--scaling",
        type=click.Choice(list(SCALINGS)),
        help="How pixels were scaled in training, for a network whose file does not say.",
    )
    @click.option("--mean", metavar="M[,M,M]", help="Subtract this from brightness (0 to 1).")
    @click.option("--std", metavar="S[,S,S]", help="After --mean, divide by this.")
    @click.option(
        "--ink",
        type=click.Choice(["light", "dark", "none"]),
        help="What the network learned from: light ink (as MNIST), dark ink, or none (photos).",
    )
    @click.option(
        "--resize",
        type=click.Choice(get_args(Resize)),
        help="What was done to pictures of another shape.  [default: stretch for Keras, or crop]",
    )
    @click.option("--classes", metavar="NAMES", help="Class names: a file, or a list with commas.")
    @functools.wraps(command)
    def with_network(
        network: str,
        weights: Path | None,
        input_shape: Shape | None,
        scaling: str | None,
        mean: str | None,
        std: str | None,
        ink: str | None,
        resize: Resize | None,
        classes: str | None,
        **others: Any,
    ) -> Any:
        as_read = read_source(network, weights=weights, input_shape=input_shape)
        note_on_code(network, as_read.description)
        loaded = with_likely_preparation(as_read)
        is_guess = loaded.preparation != as_read.preparation and not (scaling or mean or std)
        if classes is not None:
            loaded = as_two_classes(loaded)
        preparation = _preparation(loaded, scaling, mean, std, ink, resize)
        names = loaded.classes if classes is None else class_names(classes)
        result = command(network=replace(loaded, preparation=preparation, classes=names), **others)
        if is_guess:
            note(f"{loaded.description} --scaling, or --mean and --std, set it.")
        return result

    return with_network


def _preparation(
    network: Network,
    scaling: str | None,
    mean: str | None,
    std: str | None,
    ink: str | None,
    resize: Resize | None,
) -> Preparation | None:
    if network.preparation is None and not (scaling or mean or std):
        if ink or resize:
            option = "--ink" if ink else "--resize"
            raise UserError(f"{option} needs --scaling too: the network's file does not give one.")
        return None
    preparation = likely_preparation(network)
    if scaling:
        preparation = preparation.with_scaling(scaling)
    changes: dict[str, Any] = {"resize": resize} if resize else {}
    if mean:
        changes["mean"] = _numbers("--mean", mean)
    if std:
        changes["std"] = _numbers("--std", std)
    if ink:
        changes |= {"tidy": ink != "none", "invert": ink == "dark", "dark_ground": False}
    return Preparation(**msgspec.structs.asdict(preparation) | changes)


def _numbers(option: str, text: str) -> tuple[float, ...]:
    parts = text.strip("[]() ").split(",")
    with suppress(ValueError):
        if len(parts) in (1, 3):
            return tuple(map(float, parts))
    raise UserError(f"{option} {text}: give numbers, one or three, such as 0.5 or 0.5,0.4,0.4.")
