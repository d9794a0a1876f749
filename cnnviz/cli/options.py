"""Options and output that several commands share."""

import json
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force_option = click.option("--force", is_flag=True, help="Replace files that already exist.")


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, indent=2))
