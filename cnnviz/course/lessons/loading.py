"""The networks and pictures that a lesson names: built in, declared in it, or in its folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cnnviz.core.architecture import Architecture, with_names
from cnnviz.core.arrays import Array, Progress, Shape, frozen, no_progress, shape_text
from cnnviz.core.network import Network
from cnnviz.core.preparation import HANDWRITING, Preparation
from cnnviz.course.lessons.errors import LessonError, Source, caused_by
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.schema import Declared
from cnnviz.errors import LayerError, UserError
from cnnviz.files import networks
from cnnviz.files.networks.architectures import Design, built_in_architectures, make_layer
from cnnviz.files.networks.pretrained import PRETRAINED
from cnnviz.files.pictures import open_picture
from cnnviz.files.samples import Sample, sample
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.sandbox import Sandbox, sandbox_setup
from cnnviz.workbench.explore.setup import Setup

Loaded = TypeVar("Loaded")
# A declared layer's keys for its numbers. "bias" is taken: it says whether there is one.
PARAMS = {"weight": "weight", "biases": "bias"}
# The most rows or columns of boxes that fit in the panel.
MOST_BOXES = 5


class NeedsDownload(Exception):
    """The step uses the network that this names, which only the learner may decide to fetch."""


def load_setup(lesson: Lesson, name: str, progress: Progress = no_progress) -> Setup:
    """A network, with its own numbers or else a sample that suits it."""

    def load() -> Setup:
        if name in lesson.header.networks:
            source = lesson.header_source.starting_at(f"networks.{name} =")
            with source.locating_errors():
                return _declared(name, lesson.header.networks[name], source)
        if name == "sandbox":
            return sandbox_setup(Sandbox())
        if name in PRETRAINED:
            return commands.first_setup(_downloaded(name))
        return commands.first_setup(networks.load_network(_name_or_file(lesson, name), progress))

    return load_once(lesson, "network", name, load)


def load_design(lesson: Lesson, name: str) -> Design:
    """Only the layers, so that no weights are allocated."""
    if name in lesson.header.networks:
        return Design(name, load_setup(lesson, name).network.architecture)
    return load_once(
        lesson, "design", name, lambda: networks.load_design(_name_or_file(lesson, name))
    )


def load_sample(lesson: Lesson, name: str) -> Sample:
    def load() -> Sample:
        if "." in name:
            return Sample(name, name, "", open_picture(lesson.file(name)))
        return sample(name)

    return load_once(lesson, "sample", name, load)


def numbers_of(written: Any) -> Array:
    try:
        values = np.array(written)
    except ValueError as error:
        raise UserError("the rows are not all of the same length.") from error
    if values.dtype.kind not in "if" or not values.size or not (np.abs(values) < 1e30).all():
        raise UserError("this should be a number, or rows of numbers in square brackets.")
    return values.astype(np.float64)


def shaped(written: Any, shape: Shape) -> Array:
    """Written numbers in this shape. Axes of length 1 may be left out; one stands for all."""
    values = numbers_of(written)
    if values.ndim == 0:
        return np.full(shape, values)
    if values.squeeze().shape != tuple(side for side in shape if side != 1):
        wanted = shape_text(shape) or "one number"
        raise UserError(f"these numbers are {shape_text(values.shape)}, but should be {wanted}.")
    return values.reshape(shape)


def as_boxes(values: Array, name: str) -> Array:
    """The values, as the rows and columns of the boxes that they are typed into."""
    boxes: Array = np.atleast_2d(values.squeeze())
    if boxes.ndim > 2 or max(boxes.shape) > MOST_BOXES:
        raise UserError(f"{name} is too large to type: {MOST_BOXES} × {MOST_BOXES} numbers fit.")
    return boxes


def load_once(lesson: Lesson, kind: str, name: str, load: Callable[[], Loaded]) -> Loaded:
    if (kind, name) not in lesson.loaded:
        lesson.loaded[kind, name] = load()
    loaded: Loaded = lesson.loaded[kind, name]
    return loaded


def _downloaded(name: str) -> Network:
    """Never `load_network`, which would fetch a missing or damaged copy unasked."""
    try:
        return networks.load_network(PRETRAINED[name].stored_path)
    except UserError as error:
        raise NeedsDownload(name) from error


def _name_or_file(lesson: Lesson, name: str) -> str | Path:
    built_in = {*built_in_architectures(), *networks.trained_networks(), *PRETRAINED}
    if name in built_in:
        return name
    if "." in name:
        return lesson.file(name)
    known = ", ".join([*lesson.header.networks, "sandbox", *sorted(built_in)])
    raise UserError(f"there is no network {name!r}. There are: {known}.")


def _declared(name: str, declared: Declared, source: Source) -> Setup:
    if declared.numbers is not None and declared.shape is None:
        with caused_by("numbers ="):
            x = np.array(numbers_of(declared.numbers), np.float32, ndmin=3)
        network = _declared_network(name, declared, x.shape, source)
        return Setup(network, frozen(x))
    if declared.shape is not None and declared.numbers is None:
        network = _declared_network(name, declared, declared.shape, source)
        preparation = HANDWRITING if declared.tidy else Preparation()
        return commands.first_setup(replace(network, preparation=preparation))
    raise UserError(f"{name} needs its input's numbers or its shape, and not both.")


def _declared_network(name: str, declared: Declared, shape: Shape, source: Source) -> Network:
    layers = []
    for number, table in enumerate(declared.layers):
        with _blaming_layer(source, number):
            if not isinstance(table.get("bias", True), bool):
                raise UserError("bias is true or false. Give its numbers as biases.")
            if "weights" in table:
                raise UserError("there is no setting 'weights'. Did you mean 'weight'?")
            layers.append(make_layer({key: table[key] for key in table if key not in PARAMS}))
    try:
        architecture = Architecture(shape, layers)
    except LayerError as error:
        names = [layer.name for layer in with_names(layers)]
        with _blaming_layer(source, names.index(error.layer)):
            raise
    with caused_by("classes ="):
        network = Network.untrained(
            architecture, name=name, classes=declared.classes, preparation=None
        )
    for number, (node, table) in enumerate(zip(architecture, declared.layers, strict=True)):
        for key, param in PARAMS.items():
            if key not in table:
                continue
            with _blaming_layer(source, number):
                if param not in node.param_shapes:
                    raise UserError(f"{node.name} has no {key}.")
                values = shaped(table[key], node.param_shapes[param])
                network = network.with_params({node.name: {param: values}})
    return network


@contextmanager
def _blaming_layer(source: Source, number: int) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        line = source.line_of("kind =", skip=number)
        raise LessonError.at(source.path, line, str(error)) from error
