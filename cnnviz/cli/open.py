"""cnnviz [FILE]"""

from pathlib import Path

import click

from cnnviz.cli.loading import source_options
from cnnviz.core.arrays import Shape
from cnnviz.errors import UserError
from cnnviz.files.networks import is_built_in


@click.command("open")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@source_options
def command(file: Path | None, weights: Path | None, input_shape: Shape | None) -> None:
    """Open the window, on a picture, network, moment or lesson if given.

    This is the default command: `cnnviz FILE` does the same.
    """
    if file and not (file.exists() or is_built_in(str(file))):
        raise UserError(f"{file}: there is no such file.")
    if not file and (weights or input_shape):
        raise UserError("Name the network that --weights or --input-shape goes with.")
    from cnnviz.gui.start import run

    raise SystemExit(run(file, weights, input_shape))
