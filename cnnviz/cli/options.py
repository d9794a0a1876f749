"""Plain options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from cnnviz.export.choices import GROUNDS, MODES, QUESTION_MODES, VIEWS

Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force_option = click.option("--force", is_flag=True, help="Replace files that already exist.")
label_option = click.option(
    "--label",
    metavar="CLASS",
    help="The right answer for gradients, by name or number.  "
    "[default: a sample's own, or else the network's answer]",
)
tidy_option = click.option(
    "--tidy/--no-tidy",
    default=None,
    help="Crop and centre the ink, or only shrink.  [default: as the network wants]",
)
data_option = click.option(
    "--data",
    "source",
    required=True,
    metavar="SET",
    help="mnist, cifar10 or another name; a folder, zip or tar; CSV, IDX or .npz.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), help="Cores to use.  [default: all]"
)
epochs_option = click.option(
    "--epochs", default=1, show_default=True, help="With --training: passes over the pictures."
)


def look_options(command: Command) -> Command:
    """How an exported picture or animation looks."""
    options = [
        click.option("--view", type=click.Choice(list(VIEWS)), help="Which part of the window."),
        click.option(
            "--mode",
            type=click.Choice(MODES + QUESTION_MODES),
            help="What the close-up shows. Only the first three can be animated.",
        ),
        click.option(
            "--ground",
            type=click.Choice(GROUNDS),
            default="light",
            show_default=True,
            help="The background.",
        ),
        click.option(
            "--labels/--no-labels", default=True, help="Show titles and captions, or not."
        ),
        click.option("--per-map", is_flag=True, help="Give each map its own colour scale."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
