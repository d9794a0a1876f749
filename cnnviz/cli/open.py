"""cnnviz [FILE]"""

from pathlib import Path

import click

from cnnviz.errors import UserError
from cnnviz.files.networks import is_built_in


@click.command("open")
@click.argument("file", required=False, type=click.Path(path_type=Path))
def command(file: Path | None) -> None:
    """Open the window, on a picture, network, moment or lesson if given.

    This is the default command: `cnnviz FILE` does the same.
    """
    if file and not (file.exists() or is_built_in(str(file))):
        raise UserError(f"{file}: there is no such file.")
    from cnnviz.gui.start import run

    raise SystemExit(run(file))
