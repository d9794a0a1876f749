"""`cnnviz-window`: the same program for menus and double clicks, which give it no console."""

import os
import sys
import tempfile
import traceback
from contextlib import redirect_stderr
from pathlib import Path

import click


def main() -> None:
    """Errors go to a log, which opens if the program fails: Qt may be what cannot start."""
    descriptor, log = tempfile.mkstemp(".txt", "cnnviz-")
    with (
        os.fdopen(descriptor, "w", buffering=1, encoding="utf-8", errors="replace") as errors,
        redirect_stderr(errors),
    ):
        status = _run()
    if not Path(log).stat().st_size:
        Path(log).unlink()
    elif status:
        click.launch(log)
    sys.exit(status)


def _run() -> int | str | None:
    try:
        # Imported here, so that a broken installation is logged too.
        from cnnviz import cli

        cli.main(prog_name="cnnviz")
    except SystemExit as end:
        return end.code
    except Exception:
        traceback.print_exc()
        return 1
    return 0
