"""Readings: the names by which a lesson asks the engine for a number."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cnnviz.core.analysis.receptive_field import field_sizes
from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Array, frozen, ravel, shape_text
from cnnviz.core.layers import LayerTrace
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, PICTURE, TARGET, ArrayRef, Cell, Factor, pick
from cnnviz.core.update import Update
from cnnviz.core.window import Window
from cnnviz.course.lessons.errors import did_you_mean
from cnnviz.course.lessons.findings import OF_FINDINGS
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.loading import load_design
from cnnviz.course.lessons.names import Selection, part_of, split_selection, tensors_by_name
from cnnviz.course.lessons.state import State
from cnnviz.course.lessons.training import OF_CHOICES, OF_RUN
from cnnviz.errors import UserError
from cnnviz.files.prepare import brightness

# A tuple is a shape.
Value = float | str | tuple[int, ...] | Array

# Words that can stand in front of a reading.
SUMMARIES: dict[str, Callable[[Array], Any]] = {
    "largest ": np.max,
    "smallest ": np.min,
    "sum of ": np.sum,
    "size of ": np.abs,
    "count of ": np.size,
    "sums of ": lambda maps: np.atleast_2d(maps).sum(axis=(-2, -1)),
    "sign of ": np.sign,
    "turned ": lambda maps: np.atleast_2d(maps)[..., ::-1, ::-1],
}
# Those that bind least come first. They need spaces around them, as names may have hyphens.
OPERATORS = ({" + ": np.add, " - ": np.subtract}, {" * ": np.multiply, " / ": np.divide})
LONGEST_READING = 300
NUMBER = r"-?\d*\.?\d+"
SANDBOX_SETTINGS = ("size", "stride", "padding", "dilation", "filters")


def read(text: str, state: State, lesson: Lesson) -> Value:
    """Such as "largest size of conv[0, :, 4]" or "sum of (window * conv weight) + 1"."""
    text = " ".join(text.split())
    if len(text) > LONGEST_READING:
        raise UserError(f"a reading can have {LONGEST_READING} letters at most.")
    if split := split_arithmetic(text):
        return _work_out(*split, state, lesson)
    summaries = []
    while prefix := next(filter(text.startswith, SUMMARIES), None):
        text = text.removeprefix(prefix)
        summaries.append(SUMMARIES[prefix])
    if text.startswith("(") and text.endswith(")"):
        name, selection = text, Selection()
        value = read(text[1:-1], state, lesson)
    else:
        name, selection = split_selection(text)
        value = _look_up(name, state, lesson)
    if not (selection or summaries):
        return value
    if isinstance(value, str):
        raise UserError(f"{name} is text, not numbers.")
    values = part_of(np.asarray(value), selection, text)
    if not values.size:
        raise UserError(f"{text} holds no numbers.")
    for summary in reversed(summaries):
        values = np.asarray(summary(values))
    return values


def split_arithmetic(text: str) -> tuple[str, np.ufunc, str] | None:
    """Split a reading at the operator that acts last, if there is one outside all brackets."""
    for operators in OPERATORS:
        depth = 0
        for place in reversed(range(len(text))):
            depth += (text[place] in ")]") - (text[place] in "([")
            if not depth and (operator := operators.get(text[place : place + 3])):
                return text[:place], operator, text[place + 3 :]
    return None


@np.errstate(all="ignore")
def _work_out(left: str, operator: np.ufunc, right: str, state: State, lesson: Lesson) -> Array:
    def numbers(text: str) -> Array:
        value = float(text) if re.fullmatch(NUMBER, text) else read(text, state, lesson)
        if isinstance(value, str):
            raise UserError(f"{text} is text, not numbers.")
        return np.squeeze(value)

    first, second = numbers(left), numbers(right)
    if first.ndim and second.ndim and first.shape != second.shape:
        shapes = f"{shape_text(first.shape)} and {shape_text(second.shape)}"
        raise UserError(f"{left} and {right} should be of one shape, but are {shapes}.")
    result = np.asarray(operator(first, second) + 0.0)  # Never −0.
    if not np.isfinite(result).all():
        raise UserError(f"{left} and {right} do not give a finite number.")
    return result


def grid_of(text: str, state: State, lesson: Lesson) -> Factor:
    """A reading's numbers, each with its cell. Those that the trace lacks get made-up cells."""
    text = " ".join(text.split())
    if not split_arithmetic(text) and not text.startswith((*SUMMARIES, "(")):
        name, selection = split_selection(text)
        if whole := _cells_named(name, state, lesson):
            return _part(whole, selection, text)
    value = read(text, state, lesson)
    if isinstance(value, str):
        raise UserError(f"{text} is text, not numbers.")
    return _whole(ArrayRef(text), np.asarray(value))


def _whole(tensor: ArrayRef, values: Array) -> Factor:
    places = np.arange(values.size).reshape(values.shape)
    return Factor(str(tensor), values.astype(np.float64), tensor, values.shape, places)


def _part(whole: Factor, selection: Selection, name: str) -> Factor:
    assert whole.places is not None
    values, places = (part_of(each, selection, name) for each in (whole.values, whole.places))
    if not values.size:
        raise UserError(f"{name} holds no numbers.")
    return replace(whole, values=values, places=places)


def _cells_named(name: str, state: State, lesson: Lesson) -> Factor | None:
    """The names that stand for cells, and not just for numbers."""
    if titled := _titled(name, state, lesson):
        return titled
    if tensor := tensors_by_name(state.setup.network.architecture).get(name):
        return _whole(tensor, state.story.trace.array(tensor))
    if name in ("window", "selected") or name.startswith("padded ") or name.endswith(" so far"):
        return _around_the_selection(name, state, lesson)
    return None


def _titled(name: str, state: State, lesson: Lesson) -> Factor | None:
    """A grid of the sheet, by the title that it has there. It may use the grids before it."""
    exhibits = [each for row in state.sheet for each in row if each.title != each.reading]
    titles = [each.title for each in exhibits]
    if name in titles and name not in state.grids:
        place = titles.index(name)
        before = replace(state, sheet=(tuple(exhibits[:place]),), known=state.outcome)
        before.grids.update(state.grids)
        state.grids[name] = grid_of(exhibits[place].reading, before, lesson)
        state.grids.update(before.grids)
    return state.grids.get(name)


def _around_the_selection(name: str, state: State, lesson: Lesson) -> Factor:
    trace, cell = state.story.trace, _selected(state)
    if name == "selected":
        return _part(_whole(cell.tensor, trace.array(cell.tensor)), cell.at, name)
    window = selected_window(state)
    if window is None:
        raise UserError(f"{name} needs a selected cell of a convolution's or a pooling's map.")
    record = trace[cell.tensor.layer]
    if name.endswith(" so far"):
        return _so_far(grid_of(name.removesuffix(" so far"), state, lesson), record, cell)
    axes = window.rows, window.columns
    if name == "window":
        rows, columns = (axis.taps(at) for axis, at in zip(axes, cell.at[1:], strict=True))
        channels = np.array(record.layer.input_channels(cell.at[0], record.input_shapes))
    elif name == f"padded {record.sources[0]}":
        rows, columns = (np.arange(axis.padded) - axis.before for axis in axes)
        channels = np.arange(len(record.input))
    else:
        raise UserError(f"only {record.sources[0]}, which the selected layer reads, is padded.")
    return pick(name, ArrayRef(record.sources[0]), record.input, *np.ix_(channels, rows, columns))


def _so_far(total: Factor, record: LayerTrace, last: Cell) -> Factor:
    """A gradient from only the window's places up to the selected one."""
    source = ArrayRef(record.sources[0], "output_grad")
    is_own = total.tensor and total.tensor[:2] == (record.name, "param_grad")
    if not (total.tensor and record.output_grad is not None and (is_own or total.tensor == source)):
        raise UserError(f"only a gradient that {record.name} works out has a total so far.")
    shape = record.output.shape
    arrived = np.arange(record.output.size).reshape(shape) <= ravel(last.at, shape)
    input_grads, param_grads = record.layer.backward(record, frozen(record.output_grad * arrived))
    values = param_grads[total.tensor.key] if is_own else input_grads[0]
    return total.worked_into(f"{total.name} so far", values.astype(np.float64))


def selected_window(state: State) -> Window | None:
    """The window of the layer in whose map, or map of gradients, the selected cell lies."""
    cell = state.place.focus.cell
    if cell is None or cell.tensor.layer == INPUT or len(cell.at) != 3:
        return None
    node = state.setup.network.architecture[cell.tensor.layer]
    is_in_map = cell.tensor.role in ("output", "output_grad")
    return node.window if is_in_map and not node.layer.stamps else None


def empty_cells(state: State, lesson: Lesson) -> dict[ArrayRef, Array]:
    """For each array that has blank cells, True at their flat places."""
    masks: dict[ArrayRef, Array] = {}
    for name in state.blank:
        grid = grid_of(name, state, lesson)
        assert grid.tensor is not None and grid.places is not None
        mask = masks.setdefault(grid.tensor, np.zeros(math.prod(grid.tensor_shape), bool))
        mask[grid.places[grid.places >= 0]] = True
        for tensor, at in state.visited:
            if tensor == grid.tensor:
                mask[ravel(at, grid.tensor_shape)] = False
    return masks


def _look_up(name: str, state: State, lesson: Lesson) -> Value:
    if titled := _titled(name, state, lesson):
        return titled.values
    if name == "empty cells":
        return sum(int(mask.sum()) for mask in empty_cells(state, lesson).values())
    if name in OF_STATE:
        return OF_STATE[name](state)
    if name in state.run_readings:
        handed_in: Value = state.run_readings[name]
        return handed_in
    if state.training and name in OF_CHOICES and state.run is None:
        return OF_CHOICES[name](state.training.choices)
    if name in OF_RUN:
        if state.run is None:
            raise UserError(f"{name} is only known in the Train view, once a run is ready.")
        of_run: Value = OF_RUN[name](state.run, state.snapshot)
        return of_run
    # As in "vgg16: conv1 weights".
    network, _, reading = name.rpartition(": ")
    layer, _, aspect = reading.rpartition(" ")
    if reading in OF_ARCHITECTURE or (layer and aspect in OF_LAYER):
        architecture = load_design(lesson, network).architecture if network else state.architecture
        if reading in OF_ARCHITECTURE:
            return OF_ARCHITECTURE[reading](architecture)
        return OF_LAYER[aspect](architecture, architecture[layer])
    if name.startswith("new "):
        return _look_up_in_trace(name.removeprefix("new "), update_of(state).after)
    if name not in OF_TRACE and (cells := _cells_named(name, state, lesson)):
        return cells.values
    if name in OF_FINDINGS:
        found: Value = OF_FINDINGS[name](state)
        return found
    return _look_up_in_trace(name, state.story.trace)


def _look_up_in_trace(name: str, trace: Trace) -> Value:
    if name in OF_TRACE:
        return OF_TRACE[name](trace)
    tensors = tensors_by_name(trace.network.architecture)
    if name in tensors:
        return trace.array(tensors[name]).astype(np.float64)
    if re.fullmatch(NUMBER, name):
        raise UserError(f"write the number {name} without quotes.")
    if re.match(r"(max|min|sum|mean|average|abs)(imum)?[ (]", name):
        words = ", ".join(prefix.strip() for prefix in SUMMARIES)
        raise UserError(f"there is no reading {name!r}. In front of one can stand: {words}.")
    known = [*OF_STATE, *OF_RUN, *OF_ARCHITECTURE, *OF_TRACE, *OF_FINDINGS, *tensors]
    advice = did_you_mean(name, known)
    layers = ", ".join(trace.layers)
    raise UserError(f"there is no reading {name!r}.{advice} The layers are: {layers}.")


def depth_of(architecture: Architecture) -> int:
    """The most convolutions and dense layers on any one path from input to output."""
    depths = {INPUT: 0}
    for node in architecture:
        depths[node.name] = max(depths[source] for source in node.sources)
        if len(node.layer.param_axes.get("weight", ())) > 1:
            depths[node.name] += 1
    return depths[architecture.last.name]


def update_of(state: State) -> Update:
    if not state.story.timeline.find("update"):
        raise UserError("this pass has no update: it needs weights and a loss.")
    return state.story.update


def pixels_of(state: State) -> Array:
    return (brightness(state.story.trace.input, state.setup.network) * 255).round()


def _selected(state: State) -> Cell:
    if state.place.focus.cell is None:
        raise UserError("no number is selected.")
    return state.place.focus.cell


def _selected_pixel(state: State) -> Array:
    if _selected(state).tensor != PICTURE:
        raise UserError("no pixel is selected.")
    _, row, column = _selected(state).at
    return pixels_of(state)[:, row, column]


def _class_name(trace: Trace) -> str:
    prediction = trace.prediction  # The task says so if the network has no one answer.
    return trace.network.class_names[prediction].split(", ")[0]


def _sandbox_setting(key: str, state: State) -> float:
    if state.setup.sandbox is None:
        raise UserError("the sandbox is not open.")
    return float(getattr(state.setup.sandbox, key))


def _field(architecture: Architecture, node: Node) -> tuple[int, int]:
    size = field_sizes(architecture)[node.name]
    if size is None:
        raise UserError(f"{node.name} has no field.")
    return size


def _filter_shape(node: Node) -> tuple[int, ...]:
    if not node.learned:
        raise UserError(f"{node.name} has no filter.")
    part = node.layer.channel_params(0, node.input_shapes)["weight"]
    return np.broadcast_to(0, node.param_shapes["weight"])[part].shape


OF_STATE: dict[str, Callable[[State], Value]] = {
    "pixels": pixels_of,
    "selected": lambda state: state.story.trace.value(_selected(state)),
    "selected array": lambda state: str(_selected(state).tensor),
    "selected place": lambda state: np.array(_selected(state).at),
    "selected pixel": _selected_pixel,
    "phase": lambda state: state.frame.segment.phase,
    "layer": lambda state: state.frame.segment.layer,
    "step": lambda state: np.array(state.frame.at),
    "mode": lambda state: state.place.mode,
    "strokes": lambda state: 0 if state.setup.source_name else len(state.setup.strokes or ()),
    "channels off": lambda state: len(state.setup.off),
    "loss name": lambda state: state.setup.network.loss,
    "rate": lambda state: update_of(state).rate,
    "updates": lambda state: (
        state.setup.optimizer_state.steps if state.setup.optimizer_state else 0
    ),
    "slide": lambda state: state.slide,
    "right": lambda state: state.setup.distortion.right,
    "down": lambda state: state.setup.distortion.down,
    "turn": lambda state: state.setup.distortion.turn,
    "scale": lambda state: state.setup.distortion.scale,
    "noise": lambda state: state.setup.distortion.noise,
    **{key: partial(_sandbox_setting, key) for key in SANDBOX_SETTINGS},
}
OF_TRACE: dict[str, Callable[[Trace], Value]] = {
    "prediction": lambda trace: trace.prediction,
    "predicted class": _class_name,
    "probability": lambda trace: trace.probabilities.astype(np.float64),
    "confidence": lambda trace: float(trace.probabilities.max()),
    "label": lambda trace: int(trace.array(TARGET).argmax()),
}
OF_ARCHITECTURE: dict[str, Callable[[Architecture], Value]] = {
    "weights": lambda architecture: architecture.parameters,
    "multiplications": lambda architecture: architecture.multiplications,
    "depth": depth_of,
    "output shape": lambda architecture: architecture.last.shape,
    "input shape": lambda architecture: architecture.input_shape,
}
OF_LAYER: dict[str, Callable[[Architecture, Node], Value]] = {
    "shape": lambda _, node: node.shape,
    "weights": lambda _, node: node.parameters,
    "multiplications": lambda _, node: node.multiplications,
    "filter": lambda _, node: _filter_shape(node),
    "field": _field,
}
