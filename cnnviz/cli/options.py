"""Options and output that several commands share."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import msgspec

from cnnviz.cli.console import note
from cnnviz.core.arrays import Shape
from cnnviz.core.conventions import (
    as_two_classes,
    doubt_about_scores,
    ends_in_one_sigmoid,
    is_binary_classifier,
    likely_preparation,
    may_be_two_classes,
)
from cnnviz.core.preparation import SCALINGS, Preparation, Resize
from cnnviz.core.tasks import Detection, Segmentation
from cnnviz.errors import UserError
from cnnviz.export.choices import GROUNDS, MODES, QUESTION_MODES, VIEWS
from cnnviz.files.interop.layouts import parse_shape
from cnnviz.files.networks import is_script, read_source, with_likely_preparation
from cnnviz.files.networks.class_names import parse_class_names, read_class_names
from cnnviz.files.storage.places import exists

if TYPE_CHECKING:
    from cnnviz.core.network import Network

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


def as_classifier(network: "Network") -> "Network":
    if other := {Detection: "detect", Segmentation: "segment"}.get(type(network.task)):
        raise UserError(f"{network.name} is not a classifier. Try cnnviz {other}.")
    if may_be_two_classes(network) and not is_binary_classifier(network):
        raise UserError(f"{network.name} ends in one number. {two_classes_advice(network)}")
    network = as_two_classes(network)
    if not network.class_names:
        raise UserError(f"{network.name} is not a classifier: it does not end in class scores.")
    return network


def two_classes_advice(network: "Network") -> str:
    if is_binary_classifier(network):
        return "Name its two classes with --classes."
    return "If that is a logit, and not a quantity, name its two classes with --classes."


def note_on_answers(network: "Network") -> None:
    """What the reader of a network's answers has to know."""
    name = network.name
    if ends_in_one_sigmoid(network.architecture):
        note(f"{name} ends in one sigmoid, read as class 1's probability.")
    elif is_binary_classifier(network):
        note(f"{name} ends in one logit, whose sigmoid is class 1's probability.")
    elif doubt := doubt_about_scores(network):
        note(f"{name} {doubt}")
    if not network.training:
        note(f"{name} is not trained, so its answers are random.")


def parse_label(text: str | None, network: "Network") -> int | None:
    """The number of the class that --label names. A name comes before a number."""
    if text is None:
        return None
    names = network.class_names
    if may_be_two_classes(network):
        raise UserError(f"{network.name} ends in one number. {two_classes_advice(network)}")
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
    network: "Network",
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


def class_names(text: str) -> tuple[str, ...]:
    if "," in text and not exists(text):
        return parse_class_names(text)
    return read_class_names(Path(text))
