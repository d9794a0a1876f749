"""A network's classes, as commands name them and report on them."""

from pathlib import Path

from cnnviz.cli.console import note
from cnnviz.core.conventions import (
    as_two_classes,
    doubt_about_scores,
    ends_in_one_sigmoid,
    is_binary_classifier,
    may_be_two_classes,
)
from cnnviz.core.network import Network
from cnnviz.core.tasks import Detection, Segmentation
from cnnviz.errors import UserError
from cnnviz.files.networks.class_names import parse_class_names, read_class_names
from cnnviz.files.storage.places import exists


def as_classifier(network: Network) -> Network:
    if other := {Detection: "detect", Segmentation: "segment"}.get(type(network.task)):
        raise UserError(f"{network.name} is not a classifier. Try cnnviz {other}.")
    if may_be_two_classes(network) and not is_binary_classifier(network):
        raise UserError(f"{network.name} ends in one number. {two_classes_advice(network)}")
    network = as_two_classes(network)
    if not network.class_names:
        raise UserError(f"{network.name} is not a classifier: it does not end in class scores.")
    return network


def two_classes_advice(network: Network) -> str:
    if is_binary_classifier(network):
        return "Name its two classes with --classes."
    return "If that is a logit, and not a quantity, name its two classes with --classes."


def note_on_answers(network: Network) -> None:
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


def parse_label(text: str | None, network: Network) -> int | None:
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


def class_names(text: str) -> tuple[str, ...]:
    if "," in text and not exists(text):
        return parse_class_names(text)
    return read_class_names(Path(text))
