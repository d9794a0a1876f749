"""Options and output that several commands share."""

import functools
import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

import cnnviz
from cnnviz.core.preparation import SCALINGS, Preparation
from cnnviz.errors import UserError
from cnnviz.files.class_names import parse_class_names, read_class_names

if TYPE_CHECKING:
    from cnnviz.core.network import Network

Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force_option = click.option("--force", is_flag=True, help="Replace files that already exist.")
label_option = click.option("--label", help="The right answer: a class's name or number.")


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, indent=2))


def parse_label(text: str | None, network: "Network") -> int | None:
    """The number of the class that --label names. A name comes before a number."""
    if text is None:
        return None
    names = network.class_names
    if not names:
        raise UserError(f"{network.name} is not a classifier, so it takes no label.")
    if text in names:
        return names.index(text)
    # ImageNet gives a class several names: "tabby, tabby cat".
    wanted = text.strip().casefold()
    for number, name in enumerate(names):
        if wanted in (name.casefold(), *name.casefold().split(", ")):
            return number
    numbers = [str(number) for number in range(len(names))]
    if wanted in numbers:
        return numbers.index(wanted)
    some = ", ".join(names[:10]) + (", …" if len(names) > 10 else "")
    raise UserError(
        f"{network.name} has no class {text!r}. "
        f"Give a name ({some}) or a number from 0 to {len(names) - 1}."
    )


def network_options(command: Command) -> Command:
    """Adds --network and the input options. The command gets `network`, ready to use."""
    return click.option(
        "--network", default="digits", show_default=True, help="A built-in name or a file."
    )(input_options(command))


def input_options(command: Command) -> Command:
    """The same for a command that has its own argument called `network`."""

    @click.option(
        "--scaling",
        type=click.Choice(list(SCALINGS)),
        help="How pixels were scaled in training, for a network whose file does not say.",
    )
    @click.option("--mean", metavar="M[,M,M]", help="Subtract this from brightness (0 to 1).")
    @click.option("--std", metavar="S[,S,S]", help="Then divide by this.")
    @click.option(
        "--ink",
        type=click.Choice(["light", "dark", "none"]),
        help="The network reads handwriting in light ink (as MNIST) or dark ink, or reads photos.",
    )
    @click.option("--classes", metavar="NAMES", help="Class names: a file, or a list with commas.")
    @functools.wraps(command)
    def with_network(
        network: str,
        scaling: str | None,
        mean: str | None,
        std: str | None,
        ink: str | None,
        classes: str | None,
        **others: Any,
    ) -> Any:
        loaded = cnnviz.load(network)
        preparation = _preparation(loaded.preparation, scaling, mean, std, ink)
        names = loaded.classes if classes is None else _class_names(classes)
        return command(network=replace(loaded, preparation=preparation, classes=names), **others)

    return with_network


def _preparation(
    known: Preparation | None,
    scaling: str | None,
    mean: str | None,
    std: str | None,
    ink: str | None,
) -> Preparation | None:
    if known is None and not (scaling or mean or std):
        if ink:
            raise UserError("--ink needs --scaling too: the network's file does not give one.")
        return None
    preparation = known or Preparation()
    if scaling:
        preparation = preparation.with_scaling(scaling)
    changes: dict[str, Any] = {}
    if mean:
        changes["mean"] = _numbers("--mean", mean)
    if std:
        changes["std"] = _numbers("--std", std)
    if ink:
        changes |= {"tidy": ink != "none", "invert": ink == "dark", "dark_ground": False}
    return Preparation(**msgspec.structs.asdict(preparation) | changes)


def _numbers(option: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.strip("[]() ").split(","))
    except ValueError:
        raise UserError(f"{option} {text}: give numbers, such as 0.5 or 0.5,0.4,0.4.") from None


def _class_names(text: str) -> tuple[str, ...]:
    # Unlike Path.exists, this does not fail on a list that is too long to be a file's name.
    if "," in text and not os.path.exists(text):  # noqa: PTH110
        return parse_class_names(text)
    return read_class_names(Path(text))
