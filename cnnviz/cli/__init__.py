"""The commands. Each lives in the module of its name, and is imported only when it is used."""

import sys
from importlib import import_module
from typing import Any

import click

from cnnviz import __version__
from cnnviz.errors import UserError

COMMANDS = (
    "open",
    "classify",
    "explain",
    "export",
    "animate",
    "train",
    "evaluate",
    "summary",
    "convert",
    "lessons",
    "worksheet",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"cnnviz.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or not (args[0] in COMMANDS or args[0].startswith("-")):
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except click.UsageError as error:
            # One line, as for every other fault of the user's, without click's usage text.
            click.echo(f"Error: {error.format_message()}", err=True)
            sys.exit(error.exit_code)


@click.group(cls=Commands, subcommand_metavar="[FILE | COMMAND [ARGS]...]")
@click.version_option(__version__, prog_name="cnnviz", message="%(prog)s %(version)s")
def main() -> None:
    """Step through a convolutional network, forward and backward.

    With no command, opens the window, on a picture, network, moment or lesson if given.
    """
