"""From a lesson's declared changes to states. The same pokes serve lessons and clicks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from cnnviz.core import edits
from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.edits import CLASSIC_FILTERS, Distortion
from cnnviz.core.network import Network
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.terms import PICTURE, Cell
from cnnviz.course.lesson import Lesson, about, convert
from cnnviz.course.opening import design_named, sample_named, setup_named, shaped
from cnnviz.course.readings import Claim, cell_named, part_of
from cnnviz.course.scanning import scan
from cnnviz.course.schema import Change
from cnnviz.course.state import State
from cnnviz.course.training import training_of
from cnnviz.errors import UserError
from cnnviz.files.architectures import Design
from cnnviz.story.story import Focus
from cnnviz.workbench import pokes
from cnnviz.workbench.bench import Place, Workbench
from cnnviz.workbench.draft import Draft
from cnnviz.workbench.sandbox import Sandbox, sandbox_setup
from cnnviz.workbench.setup import Setup, run

MOST_PIXELS = 400


def state_at(lesson: Lesson, number: int, progress: Progress = no_progress) -> State:
    """Each stage builds on those before it, back to the last that names a network or design."""
    steps = lesson.steps[: number + 1]
    fresh = (n for n, step in enumerate(steps) if step.stage.network or step.stage.design)
    first = max(fresh, default=0)
    with steps[first].block("stage").blamed(), about("network ="):
        state = State(setup_named(lesson, steps[first].stage.network or "digits", progress))
    for step in steps[first:]:
        with step.block("stage").blamed():
            state = changed(state, step.stage, lesson, progress)
    return state


def changed(
    state: State, change: Change, lesson: Lesson, progress: Progress = no_progress
) -> State:
    setup, place = state.setup, state.place
    if change.network:
        with about("network ="):
            setup, place = setup_named(lesson, change.network, progress), Place()
    for key, apply in SETTERS.items():
        value = getattr(change, key)
        if value is not None and value != {}:
            with about(f"{key} ="):
                setup = apply(setup, value, lesson)
    declared = lesson.header.networks.get(setup.network.name)
    if declared and declared.numbers and (change.input or change.draw is not None):
        with about("input =" if change.input else "draw ="):
            name = setup.network.name
            raise UserError(f"{name} has numbers of its own. To read pictures, it needs a shape.")
    looks = {key: getattr(change, key) for key in ("view", "show", "page") if getattr(change, key)}
    state = replace(state, setup=setup, known=vars(state).get("outcome"), **looks)
    if change.compare:
        with about("compare ="):
            state = replace(state, compared=tuple(design_named(lesson, n) for n in change.compare))
    state = _drafted(state, change, lesson)
    state = _trained(state, change, lesson)
    state = _scanned(state, change, lesson, progress)
    if state.view == "sizes" and not state.compared:
        raise UserError('the view "sizes" needs networks to compare.')
    state = replace(state, place=_placed(state, place, change), known=state.outcome)
    if change.edit:
        with about("edit ="):
            editable(state, change.edit)
    for text in change.expect:
        with about(text):
            Claim.parse(text)
    return state


def editable(state: State, name: str) -> Cell:
    """The weights or pixels that a step puts into fields in the lesson."""
    block = cell_named(name, state.architecture)
    _require_given(block)
    values = part_of(state.story.trace.array(block.tensor), block.at, name).squeeze()
    if values.ndim > 2 or max(values.shape, default=1) > 5:
        raise UserError(f"{name} is too large to edit here: 5 × 5 numbers fit.")
    return block


def at_slide(state: State, slide: int) -> State:
    """The part of the strip under the window becomes the network's input."""
    assert state.scan is not None
    setup = state.setup.with_source(state.scan.window(slide), "strip")
    return replace(state, setup=setup, slide=slide)


def _drafted(state: State, change: Change, lesson: Lesson) -> State:
    draft, network = state.draft, state.setup.network
    if change.design:
        with about("design ="):
            draft = Draft.of(design_named(lesson, change.design))
    elif change.network or (draft is None and (state.view == "build" or change.layers)):
        draft = Draft.of(Design(network.name, network.architecture, network.description))
    if draft is None:
        return state
    for name, settings in change.layers.items():
        with about("layers ="):
            draft = draft.with_settings(name, **settings)
    layer = state.layer if state.layer in draft.names else ""
    if change.select and state.view == "build":
        with about("select ="):
            layer = draft.names[draft.place(change.select)]
    return replace(state, draft=draft, layer=layer)


def _trained(state: State, change: Change, lesson: Lesson) -> State:
    wanted = change.start or (state.view == "train" and state.training is None)
    if change.train is not None or wanted:
        with about("train ="):
            state = replace(state, training=training_of(state.training, change.train or {}, lesson))
    if state.view == "train" and state.draft and (change.design or change.layers):
        design = state.draft.design()
        network = Network.untrained(design.architecture, name=design.name)
        state = replace(state, setup=pokes.first_setup(network))
    return state


def _scanned(state: State, change: Change, lesson: Lesson, progress: Progress) -> State:
    if change.strip:
        with about("strip ="):
            samples = [sample_named(lesson, name) if name else None for name in change.strip]
            state = at_slide(
                replace(state, scan=scan(state.setup.live_network, samples, progress)), 0
            )
    if state.scan is None and (state.view == "scan" or change.slide is not None):
        raise UserError('the view "scan" needs a strip of samples.')
    if state.scan and change.slide is not None:
        with about("slide ="):
            if change.slide >= state.scan.places:
                raise UserError(f"the window's last place is {state.scan.places - 1}.")
        state = at_slide(state, change.slide)
    return state


def _placed(state: State, place: Place, change: Change) -> Place:
    if change.at:
        with about("at ="):
            _require_address(state, change.at)
        place = Place(change.at)
    if change.select and state.view != "build":
        with about("select ="):
            cell = cell_named(change.select, state.architecture)
            if not state.story.trace.has(cell):
                raise UserError(f"{change.select} is not one number of this pass.")
        place = replace(place, focus=Focus(cell))
    if change.channel is not None:
        place = replace(place, focus=place.focus._replace(channel=change.channel))
    return replace(place, mode=change.mode or place.mode)


def _require_address(state: State, address: str) -> None:
    story = state.story
    try:
        story.position(address)
    except UserError as error:
        layers = list(story.trace.layers)
        advice = f'Write it as in "forward/{layers[0]}". The layers are: {", ".join(layers)}.'
        raise UserError(f"{error} {advice}") from error


def _sandbox(setup: Setup, settings: dict[str, Any], lesson: Lesson) -> Setup:
    if setup.sandbox is None:
        raise UserError('these settings need network = "sandbox".')
    return sandbox_setup(convert(msgspec.to_builtins(setup.sandbox) | settings, Sandbox), setup)


def _draw(setup: Setup, name: str, lesson: Lesson) -> Setup:
    strokes = sample_named(lesson, name).strokes if name else ()
    if strokes is None:
        raise UserError('draw takes drawn-0 to drawn-9, or "" for an empty pad.')
    return setup.with_source(strokes)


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


def _require_given(block: Cell) -> None:
    if block.tensor != PICTURE and block.tensor.role != "param":
        raise UserError(f"{block} is worked out, so it cannot be set. Name weights or the input.")


def _set(setup: Setup, numbers: dict[str, Any], lesson: Lesson) -> Setup:
    for name, written in numbers.items():
        with about(name):
            network = setup.network
            block = cell_named(name, network.architecture)
            _require_given(block)
            if block.tensor == PICTURE:
                shape = part_of(np.empty(network.input_shape, bool), block.at, name).shape
                values = shaped(written, shape)
                if values.size > MOST_PIXELS:
                    raise UserError(f"at most {MOST_PIXELS} pixels can be set at once.")
                pixels = {(*block.at, *at): float(values[at]) for at in np.ndindex(shape)}
                setup = replace(setup, pixels=tuple((dict(setup.pixels) | pixels).items()))
            else:
                old = network.params[block.tensor.layer][block.tensor.key]
                values = shaped(written, part_of(old, block.at, name).shape)
                network = edits.with_weight(network, block, values)
                setup = replace(setup, network=network, edited=True)
    return setup


def _off(setup: Setup, names: list[str], lesson: Lesson) -> Setup:
    off = set()
    architecture = setup.network.architecture
    for name in names:
        (layer, _, _), at = cell_named(name, architecture)
        node = architecture[layer]
        if not (node.learned and len(at) == 1 and at[0] < node.shape[0]):
            raise UserError(f"{name} is not a channel of a layer with weights, such as conv1[0].")
        off.add((layer, at[0]))
    return replace(setup, off=frozenset(off))


def _updates(setup: Setup, count: int, lesson: Lesson) -> Setup:
    if not count:
        return setup
    story = run(setup).story
    if not (story and story.timeline.find("update")):
        raise UserError("this pass has no update: it needs weights and a loss.")
    bench = Workbench(setup)
    for _ in range(count):
        pokes.keep_update(bench)
    return bench.setup


# In the order in which they act.
SETTERS: dict[str, Callable[[Setup, Any, Lesson], Setup]] = {
    "sandbox": _sandbox,
    "random": lambda setup, seed, _: replace(
        setup, network=setup.network.with_random_weights(seed), memory=None, edited=True
    ),
    "input": lambda setup, name, lesson: setup.with_sample(sample_named(lesson, name)),
    "draw": _draw,
    "label": _label,
    "classic": _classic,
    "set": _set,
    "off": _off,
    "move": lambda setup, move, _: replace(setup, distortion=convert(move, Distortion)),
    "loss": lambda setup, loss, _: replace(setup, network=replace(setup.network, loss=loss)),
    "optimizer": lambda setup, name, _: replace(setup, optimizer=Optimizer(name), memory=None),
    "rate": lambda setup, rate, _: replace(setup, optimizer=Optimizer(setup.optimizer.name, rate)),
    "dropout": lambda setup, on, _: replace(setup, dropout_seed=1 if on else None),
    "updates": _updates,
}
