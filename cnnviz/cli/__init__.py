"""The commands. Each lives in the module of its name, and is imported only when it is used."""

import atexit
import codecs
import difflib
import errno
import gc
import inspect
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from cnnviz.errors import UserError
from cnnviz.files.storage.places import exists
from cnnviz.version import __version__

COMMANDS = (
    "open",
    "classify",
    "detect",
    "segment",
    "explain",
    "export",
    "animate",
    "train",
    "evaluate",
    "summary",
    "convert",
    "lessons",
    "worksheet",
    "grade",
)
# For a console that lacks these signs. A minus that became "?" would make a number wrong.
PLAIN_SIGNS = str.maketrans("−×·–—‘’“”", "-x*--''\"\"") | {ord("…"): "..."}


def _plain_signs(error: Any) -> tuple[bytes, int]:
    lacking = error.object[error.start : error.end].translate(PLAIN_SIGNS)
    return lacking.encode("ascii", "backslashreplace"), error.end


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise click.ClickException(str(error)) from error
    except MemoryError as error:
        raise click.ClickException("There is not enough memory for this.") from error
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename:
            error.errno = errno.EPIPE  # Windows calls a closed pipe an invalid argument.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the last flush fails too.
        if error.errno in (None, errno.EPIPE):  # Click ends quietly on a closed pipe.
            raise
        where = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(f"{where}{error.strerror}.") from error
    except click.UsageError as error:
        # Without click's usage text.
        click.echo(f"Error: {error.format_message()}", err=True)
        sys.exit(error.exit_code)


@contextmanager
def _seldom_collecting_garbage() -> Iterator[None]:
    """Most of a command's objects come from imports, and last. Searching them again and again,
    and once more on the way out, took a sixth of its time."""
    usual = gc.get_threshold()
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _with_command(args: list[str]) -> list[str]:
    """The window opens if there is no command, or a file in its place."""
    if not args:
        return ["open"]
    first = args[0]
    if first in COMMANDS or first.startswith("-"):
        return args
    from cnnviz.files.networks import is_built_in

    if exists(first) or is_built_in(first):
        return ["open", *args]
    likely = difflib.get_close_matches(first, COMMANDS, n=1, cutoff=0.8)
    hint = f"Did you mean {likely[0]}?" if likely else "See cnnviz --help."
    raise UserError(f"{first}: there is no such file or command. {hint}")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"cnnviz.cli.{cmd_name}").command
        # Click would cut the list of commands short with "...".
        command.short_help = inspect.cleandoc(command.help or "").partition("\n\n")[0]
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # With no console, as under pythonw, the streams are None.
        sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
        sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
        codecs.register_error("plain signs", _plain_signs)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="plain signs")
        with _one_line_errors():
            return super().parse_args(ctx, _with_command(args))

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] != "open":  # The window minds its pauses itself.
            ctx.with_resource(_seldom_collecting_garbage())
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors():
            return super().invoke(ctx)


@click.group(
    cls=Commands,
    subcommand_metavar="[FILE | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="cnnviz", message="%(prog)s %(version)s")
def main() -> None:
    """Step through a convolutional network, forward and backward.

    With no command, opens the window, on a picture, network, moment or lesson if given. The
    other commands need no display; `cnnviz COMMAND --help` lists the options of each.
    """
