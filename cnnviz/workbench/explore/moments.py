"""A saved moment: a network file that also holds an input, a label and a place in the pass."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from cnnviz.core import edits
from cnnviz.core.analysis.bottleneck import bottleneck
from cnnviz.core.analysis.spots import detects, segments
from cnnviz.core.arrays import Array
from cnnviz.core.edits import Distortion
from cnnviz.core.network import Network
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.preparation import Medium, medium_of
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.core.terms import Cell
from cnnviz.core.update import OptimizerState
from cnnviz.errors import UserError
from cnnviz.files.networks import network_file
from cnnviz.files.prepare import Adjustments, Prepared
from cnnviz.files.samples import is_sample
from cnnviz.files.storage import versions
from cnnviz.files.storage.reading import reading
from cnnviz.story.frame import Focus
from cnnviz.workbench.explore.bench import Mode, Place
from cnnviz.workbench.explore.inquiry import Inquiry
from cnnviz.workbench.explore.sandbox import Sandbox
from cnnviz.workbench.explore.setup import Outcome, Setup, Source, prepared_input
from cnnviz.workbench.explore.truth import Truth

VERSION = 2
SUFFIX = ".moment"

Count = Annotated[int, msgspec.Meta(ge=0, le=2**31)]
OnPad = Annotated[float, msgspec.Meta(ge=-10, le=10)]
Stroke = Annotated[list[tuple[OnPad, OnPad]], msgspec.Meta(min_length=1)]
# The arrays and the metadata of a file.
Contents = tuple[dict[str, Array], dict[str, str]]


class Moment(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The metadata entry `moment`: all of a setup and a place that is not an array."""

    version: int
    # None where the input is stored as an array. Of a picture, only what the network sees is kept.
    strokes: list[Stroke] | None
    source_name: str
    adjustments: Adjustments
    distortion: Distortion
    pixels: list[tuple[tuple[Count, Count, Count], float]]
    label: Count | None
    off: list[tuple[str, Count]]
    optimizer: Optimizer
    # How many steps the optimizer remembers. Its arrays are stored beside the weights.
    optimizer_steps: Count
    dropout_seed: Count | None
    edited: bool
    sandbox: Sandbox | None
    address: str
    cell: Cell | None
    channel: Count | None
    mode: Mode
    # Since version 2.
    label_is_chosen: bool = True
    teaches: bool = False
    given: list[tuple[Cell, float]] = []
    inquiry: Inquiry = Inquiry()
    # What was typed, or a sample's sentence. The input is then not stored as an array.
    text: str | None = None
    # True boxes, as the strokes or the stored input have them. A true mask is an array.
    boxes: list[tuple[Count, OnPad, OnPad, OnPad, OnPad]] | None = None
    code_shifts: tuple[tuple[Count, Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]], ...] = ()


def save_moment(outcome: Outcome, place: Place, path: Path, at_a_step: bool = True) -> None:
    """One that is not at a step opens on the whole network."""
    if outcome.setup.strokes is None and outcome.prepared is None:
        raise UserError(f"{path}: there is no input to save. {outcome.problem}")
    if at_a_step and (story := outcome.story):
        place = replace(place, address=story.timeline.address(story.position(place.address)))
    network_file.save_arrays(*_contents(outcome.setup, outcome.prepared, place), path)


def contents_without_pass(setup: Setup, place: Place) -> Contents:
    """For work that must be stored though its pass is slow, or cannot run at all."""
    try:
        return _contents(setup, prepared_input(setup) if setup.strokes is None else None, place)
    except UserError:  # The network cannot read the picture, but its edits still count.
        return _contents(replace(setup, source=(), source_name=""), None, place)


def _contents(setup: Setup, prepared: Prepared | None, place: Place) -> Contents:
    strokes = setup.strokes
    arrays, metadata = network_file.network_contents(setup.network)
    is_public = _public(setup.source_name) == setup.source_name
    text = setup.source if isinstance(setup.source, str) and is_public else None
    if prepared and strokes is None and text is None:
        arrays["moment input"] = prepared.x
    # Of a picture only the input is kept, so the truth is cut down to that too.
    truth = setup.true_label(prepared.region) if prepared else None
    if strokes and setup.truth and setup.truth.pose == setup.pose:
        truth = setup.truth.marks
    boxes = None
    if truth is not None and detects(setup.network):
        boxes = [(int(row[0]), row[1], row[2], row[3], row[4]) for row in truth.tolist()]
    elif truth is not None:
        arrays["moment mask"] = truth.astype(np.float32)
    state = (
        setup.optimizer_state
        if setup.optimizer_state and setup.optimizer_state.optimizer == setup.optimizer.name
        else OptimizerState()
    )
    for (layer, key), kept in state.arrays.items():
        arrays |= {f"{layer}.{key} memory {n}": values for n, values in enumerate(kept)}
    moment = Moment(
        version=VERSION,
        strokes=None if strokes is None else [stroke.tolist() for stroke in strokes],
        source_name=_public(setup.source_name, medium_of(setup.network.preparation)),
        adjustments=setup.adjustments,
        distortion=setup.distortion,
        pixels=[((at[0], at[1], at[2]), value) for at, value in setup.pixels],
        label=setup.label,
        off=sorted(setup.off),
        optimizer=setup.optimizer,
        optimizer_steps=state.steps,
        dropout_seed=setup.dropout_seed,
        edited=setup.edited,
        sandbox=setup.sandbox,
        address=place.address,
        cell=place.focus.cell,
        channel=place.focus.channel,
        mode=place.mode,
        label_is_chosen=setup.label_is_chosen,
        teaches=setup.teaches,
        given=list(setup.given),
        # A moment is handed out, so it names no folder.
        inquiry=msgspec.structs.replace(place.inquiry or Inquiry(), pictures=""),
        text=text,
        boxes=boxes,
        code_shifts=setup.code_shifts,
    )
    return arrays, metadata | {"moment": msgspec.json.encode(moment).decode()}


def read_moment(path: Path) -> tuple[Setup, Place]:
    with reading(path, *network_file.FAULTS), network_file.open_stored(path) as stored:
        return stored_moment(stored)


def header_of(stored: Any) -> Moment:
    text = (stored.metadata() or {}).get("moment")
    if text is None:
        raise UserError("it is not a saved moment.")
    versions.check_version(text, VERSION)
    return msgspec.json.decode(text, type=Moment)


def stored_moment(stored: Any, network: Network | None = None) -> tuple[Setup, Place]:
    """From an open file, with its own network unless one is given. Call this inside `reading`."""
    moment = header_of(stored)
    network = network or network_file.stored_network(stored)
    source: Source
    if moment.text is not None:
        source = moment.text
    elif moment.strokes is None:
        source = network_file.stored_array(stored, "moment input", network.input_shape)
    else:
        source = tuple(np.array(stroke) for stroke in moment.strokes)
    state = OptimizerState(moment.optimizer.name, moment.optimizer_steps)
    arrays = {
        (node.name, key): tuple(
            network_file.stored_array(
                stored, f"{node.name}.{key} memory {n}", node.param_shapes[key]
            )
            for n in range(state.count)
        )
        for node in network.architecture
        for key in node.learned
        if state.steps
    }
    setup = Setup(
        network,
        source,
        moment.source_name,
        moment.adjustments,
        moment.distortion,
        tuple(moment.pixels),
        code_shifts=moment.code_shifts,
        label=moment.label,
        label_is_chosen=moment.label_is_chosen and moment.label is not None,
        teaches=moment.teaches,
        off=frozenset(moment.off),
        optimizer=moment.optimizer,
        optimizer_state=OptimizerState(state.optimizer, state.steps, arrays),
        dropout_seed=moment.dropout_seed,
        edited=moment.edited,
        sandbox=moment.sandbox,
        given=tuple(moment.given),
        last_phase=moment.sandbox.last_phase if moment.sandbox else "update",
    )
    if (marks := _stored_marks(stored, moment, network)) is not None:
        setup = replace(setup, truth=Truth(marks, setup.pose))
    _check(setup)
    inquiry = msgspec.structs.replace(moment.inquiry, pictures="")
    return setup, Place(moment.address, Focus(moment.cell, moment.channel), moment.mode, inquiry)


def _stored_marks(stored: Any, moment: Moment, network: Network) -> Array | None:
    if moment.boxes is not None and detects(network):
        if any(label >= network.class_count for label, *_ in moment.boxes):
            raise UserError("one of its true boxes is of no class of the network's.")
        return np.array(moment.boxes, float).reshape(-1, 5)
    if not (segments(network) and "moment mask" in stored.keys()):  # noqa: SIM118 - no dictionary
        return None
    shape = network.architecture.last.shape
    mask = network_file.stored_array(stored, "moment mask", shape[1:])
    if not np.isin(mask, [*range(shape[0]), IGNORED]).all():
        raise UserError("its true mask holds a number that is no class of the network's.")
    return mask.astype(np.uint8)


def _public(source_name: str, medium: Medium = "picture") -> str:
    return source_name if not source_name or is_sample(source_name) else f"a {medium}"


def _check(setup: Setup) -> None:
    architecture = setup.network.architecture
    if setup.label is not None and setup.label >= (architecture.class_count or 0):
        raise UserError(f"its right answer, {setup.label}, is not one of the network's classes.")
    for layer, channel in setup.off:
        if not architecture[layer].learned or channel >= architecture[layer].shape[0]:
            raise UserError(f"{layer} has no channel {channel} to switch off.")
    for at, value in setup.pixels:
        if not all(np.less(at, architecture.input_shape)):
            raise UserError(f"the input has no pixel {at}.")
        edits.require_float32(value)
    middle = bottleneck(setup.network)
    if any(not middle or unit >= middle.shape[0] for unit, _ in setup.code_shifts):
        raise UserError("it drags a number that the network's middle does not have.")
    for cell, value in setup.given:
        if min(cell.at, default=-1) < 0:
            raise UserError(f"there is no {cell}.")
        edits.require_float32(value)
    if setup.sandbox:
        stored, wanted = (
            [(layer.name, layer.kind) for layer in layers]
            for layers in (architecture.layers, setup.sandbox.layers())
        )
        if stored != wanted:
            raise UserError("it is marked as a sandbox, but its network has other layers.")
