"""The keys of a change that alter the network, its input or how it learns."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from cnnviz.core import edits
from cnnviz.core.analysis.adversarial import WHITE
from cnnviz.core.analysis.skips import skips_of, with_skip
from cnnviz.core.arrays import frozen, unravel
from cnnviz.core.edits import CLASSIC_FILTERS, Distortion
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.tasks import Detection
from cnnviz.core.terms import PICTURE, Cell
from cnnviz.course.lessons.blocks import convert
from cnnviz.course.lessons.errors import caused_by
from cnnviz.course.lessons.findings import original_of
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.loading import load_sample, shaped
from cnnviz.course.lessons.names import (
    Selection,
    cell_named,
    part_of,
    settable_block,
    split_selection,
)
from cnnviz.course.lessons.readings import update_of
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.state import State
from cnnviz.errors import UserError
from cnnviz.files.finding import detection_of
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Workbench
from cnnviz.workbench.explore.sandbox import Sandbox, sandbox_setup
from cnnviz.workbench.explore.setup import Setup, input_range

MOST_PIXELS = 400
PIXEL_GRADIENT = PICTURE._replace(role="output_grad")


def change_setup(setup: Setup, change: Change, lesson: Lesson) -> Setup:
    for key, setter in SETTERS.items():
        value = getattr(change, key)
        if value is not None:
            with caused_by(f"{key} ="):
                setup = setter(setup, value, lesson)
    return setup


def _sandbox(setup: Setup, settings: dict[str, Any], lesson: Lesson) -> Setup:
    if setup.sandbox is None:
        raise UserError('these settings need network = "sandbox".')
    return sandbox_setup(convert(msgspec.to_builtins(setup.sandbox) | settings, Sandbox), setup)


def _random(setup: Setup, seed: int, lesson: Lesson) -> Setup:
    return replace(
        setup, network=setup.network.with_random_weights(seed), optimizer_state=None, edited=True
    )


def _input(setup: Setup, name: str, lesson: Lesson) -> Setup:
    sample = load_sample(lesson, name)
    _require_shape(setup, lesson)
    return setup.with_sample(sample)


def _draw(setup: Setup, name: str, lesson: Lesson) -> Setup:
    _require_shape(setup, lesson)
    strokes = load_sample(lesson, name).strokes if name else ()
    if strokes is None:
        raise UserError('draw takes drawn-0 to drawn-9, or "" for an empty pad.')
    return setup.with_source(strokes)


def _require_shape(setup: Setup, lesson: Lesson) -> None:
    name = setup.network.name
    declared = lesson.header.networks.get(name)
    if declared and declared.numbers:
        raise UserError(f"{name} has numbers of its own. To read pictures, it needs a shape.")


def _label(setup: Setup, label: int, lesson: Lesson) -> Setup:
    if label >= len(setup.network.class_names):
        raise UserError(f"the network has no class {label}; they are counted from 0.")
    return replace(setup, label=label)


def _classic(setup: Setup, name: str, lesson: Lesson) -> Setup:
    if name not in CLASSIC_FILTERS:
        raise UserError(f"the classic filters are: {'; '.join(CLASSIC_FILTERS)}.")
    for node in setup.network.architecture:
        if len(node.param_shapes.get("weight", ())) == 4:
            network = edits.with_classic_filter(setup.network, node.name, 0, name)
            return replace(setup, network=network, edited=True)
    raise UserError("the network has no convolution.")


def _text(setup: Setup, text: str, lesson: Lesson) -> Setup:
    return setup.with_source(text)


def _set(setup: Setup, numbers: dict[str, Any], lesson: Lesson) -> Setup:
    for name, written in numbers.items():
        with caused_by(name):
            array, selection = split_selection(name)
            tensor = settable_block(array, setup.network.architecture).tensor
            if tensor == PICTURE:
                setup = _set_pixels(setup, selection, name, written)
                continue
            weights = setup.network.params[tensor.layer][tensor.key]
            values = shaped(written, part_of(weights, selection, name).shape)
            changed = Cell(tensor), edits.with_cell(weights, selection, values)
            setup = replace(setup, network=edits.with_weight(setup.network, *changed), edited=True)
    return setup


def _set_pixels(setup: Setup, selection: Selection, name: str, written: Any) -> Setup:
    shape = setup.network.input_shape
    places = part_of(np.arange(math.prod(shape)).reshape(shape), selection, name)
    values = shaped(written, places.shape)
    if values.size > MOST_PIXELS:
        raise UserError(f"at most {MOST_PIXELS} pixels can be set at once.")
    cells = (unravel(place, shape) for place in places.ravel().tolist())
    pixels = dict(setup.pixels) | dict(zip(cells, values.ravel().tolist(), strict=True))
    return replace(setup, pixels=tuple(pixels.items()))


def _off(setup: Setup, names: list[str], lesson: Lesson) -> Setup:
    """Channels, and a U-Net's skips by the layers in which they end."""
    off = set()
    network, architecture = setup.network, setup.network.architecture
    joins = [skip.join for skip in skips_of(architecture)]
    for join in joins:
        network = with_skip(network, join, join in names)
    for name in (name for name in names if name not in joins):
        tensor, at = cell_named(name, architecture)
        node = architecture[tensor.layer]
        is_channel = len(at) == 1 and at[0] < node.shape[0]
        makers = edits.channel_makers(architecture, node.name, at[0]) if is_channel else set()
        if not makers:
            raise UserError(f"{name} is not a channel of a layer with weights, such as conv1[0].")
        off |= makers
    return replace(setup, network=network, off=frozenset(off))


def _push(setup: Setup, levels: int, lesson: Lesson) -> Setup:
    """One step of the fast gradient sign method, always from the sample itself."""
    x = original_of(setup)
    uphill = np.sign(State(replace(setup, source=x)).story.trace.array(PIXEL_GRADIENT))
    _, low, high = input_range(setup.network, x)
    pushed = np.clip(x + uphill * levels * (high - low) / WHITE, low, high)
    return replace(setup, source=frozen(pushed.astype(np.float32)))


def _boxes(setup: Setup, limits: dict[str, float], lesson: Lesson) -> Setup:
    task = convert(msgspec.to_builtins(detection_of(setup.network)) | limits, Detection)
    return replace(setup, network=replace(setup.network, stated_task=task))


def _updates(setup: Setup, count: int, lesson: Lesson) -> Setup:
    if not count:
        return setup
    update_of(State(setup))  # Raises if there is none to keep.
    bench = Workbench(setup)
    for _ in range(count):
        commands.keep_update(bench)
    return bench.setup


# In the order in which they act.
SETTERS: dict[str, Callable[[Setup, Any, Lesson], Setup]] = {
    "sandbox": _sandbox,
    "random": _random,
    "input": _input,
    "draw": _draw,
    "text": _text,
    "label": _label,
    "classic": _classic,
    "set": _set,
    "off": _off,
    "move": lambda setup, move, _: replace(setup, distortion=convert(move, Distortion)),
    "push": _push,
    "boxes": _boxes,
    "loss": lambda setup, loss, _: replace(setup, network=replace(setup.network, loss=loss)),
    "optimizer": lambda setup, name, _: replace(
        setup, optimizer=Optimizer(name), optimizer_state=None
    ),
    "rate": lambda setup, rate, _: replace(setup, optimizer=Optimizer(setup.optimizer.name, rate)),
    "dropout": lambda setup, on, _: replace(setup, dropout_seed=1 if on else None),
    "updates": _updates,
    "until": lambda setup, phase, _: replace(setup, last_phase=phase),
}
