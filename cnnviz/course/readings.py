"""The names by which a lesson asks the engine for a number, and the claims made with them."""

import json
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Array, shape_text
from cnnviz.core.nudge import gradient_of
from cnnviz.core.receptive_field import field_sizes
from cnnviz.core.terms import INPUT, LOSS, PICTURE, TARGET, Cell, Tensor
from cnnviz.core.trace import Trace
from cnnviz.course.lesson import Lesson, about, guess
from cnnviz.course.opening import design_named, numbers_of
from cnnviz.course.state import State
from cnnviz.course.training import OF_RUN
from cnnviz.errors import UserError
from cnnviz.files.prepare import brightness
from cnnviz.story.numbers import number, percent

# A tuple is a shape.
Value = float | str | tuple[int, ...] | Array

SUMMARIES: dict[str, Callable[[Array], Any]] = {
    "largest ": np.max,
    "smallest ": np.min,
    "sum of ": np.sum,
    "size of ": np.abs,
    "count of ": np.size,
}
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
QUOTE = re.compile(r"\{\{([^{}\n]*)\}\}")
FORMS: dict[str, Callable[[float], str]] = {
    "percent": percent,
    "millions": lambda value: f"{value / 1e6:,.1f} million",
    "precise": lambda value: number(value, 4),
}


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
    if not trace.network.class_names:
        raise UserError("this network has no classes.")
    return trace.network.class_names[trace.prediction].split(", ")[0]


def _rate(state: State) -> float:
    if not state.story.timeline.find("update"):
        raise UserError("this pass has no update: it needs weights and a loss.")
    return state.story.update.rate


def _sandbox(key: str) -> Callable[[State], Value]:
    def setting(state: State) -> Value:
        if state.setup.sandbox is None:
            raise UserError("the sandbox is not open.")
        return float(getattr(state.setup.sandbox, key))

    return setting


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
    "rate": _rate,
    "updates": lambda state: state.setup.memory.steps if state.setup.memory else 0,
    "slide": lambda state: state.slide,
    "right": lambda state: state.setup.distortion.right,
    "down": lambda state: state.setup.distortion.down,
    "turn": lambda state: state.setup.distortion.turn,
    "noise": lambda state: state.setup.distortion.noise,
    **{key: _sandbox(key) for key in ("size", "stride", "padding", "dilation", "filters")},
}
OF_TRACE: dict[str, Callable[[Trace], Value]] = {
    "prediction": lambda trace: trace.prediction,
    "predicted class": _class_name,
    "probability": lambda trace: np.exp(trace.log_probabilities),
    "confidence": lambda trace: float(np.exp(trace.log_probabilities.max())),
    "label": lambda trace: int(trace.array(TARGET).argmax()),
}
OF_ARCHITECTURE: dict[str, Callable[[Architecture], Value]] = {
    "weights": lambda architecture: architecture.parameters,
    "multiplications": lambda architecture: architecture.multiplications,
    "depth": lambda architecture: depth_of(architecture),
    "output shape": lambda architecture: architecture.last.shape,
    "input shape": lambda architecture: architecture.input_shape,
}
OF_LAYER: dict[str, Callable[[Architecture, Node], Value | None]] = {
    "shape": lambda _, node: node.shape,
    "weights": lambda _, node: node.parameters,
    "multiplications": lambda _, node: node.multiplications,
    "filter": lambda _, node: node.param_shapes["weight"][1:] if node.learned else None,
    "field": lambda architecture, node: field_sizes(architecture)[node.name],
}


def depth_of(architecture: Architecture) -> int:
    """The most convolutions and dense layers on any one path from input to output."""
    depths = {INPUT: 0}
    for node in architecture:
        multiplies = len(node.param_shapes.get("weight", ())) > 1
        depths[node.name] = max(depths[source] for source in node.sources) + multiplies
    return depths[architecture.last.name]


def tensors_of(architecture: Architecture) -> dict[str, Tensor]:
    """Arrays have the names that the window shows for them, such as "conv1 weight gradient"."""
    tensors = [PICTURE]
    for node in architecture:
        tensors += [Tensor(node.name), *(Tensor(node.name, "param", k) for k in node.param_shapes)]
    tensors += [gradient_of(Cell(tensor)).tensor for tensor in tensors]
    return {str(tensor): tensor for tensor in (*tensors, LOSS, TARGET)}


def cell_named(text: str, architecture: Architecture) -> Cell:
    """A number, or with fewer indices than its array has axes, a block of numbers."""
    name, index = _split(text)
    tensor = tensors_of(architecture).get(name)
    if tensor is None:
        raise UserError(
            f"there is no array {name!r}. The layers are: {', '.join(architecture.nodes)}."
        )
    at = tuple(axis for axis in index if isinstance(axis, int))
    if len(at) < len(index):
        raise UserError(f"{text} should have only whole numbers in its brackets.")
    return Cell(tensor, at)


def part_of(array: Array, index: tuple[int | slice, ...], name: str) -> Array:
    try:
        return np.asarray(array[index])
    except IndexError as error:
        shape = shape_text(array.shape) or "one number"
        raise UserError(f"there is no {name}: it is {shape}, counted from 0.") from error


def read(text: str, state: State, lesson: Lesson) -> Value:
    text, summaries = " ".join(text.split()), []
    while start := next((start for start in SUMMARIES if text.startswith(start)), None):
        text = text.removeprefix(start)
        summaries.append(SUMMARIES[start])
    name, index = _split(text)
    value = _named(name, state, lesson)
    if not (index or summaries):
        return value
    if isinstance(value, str):
        raise UserError(f"{name} is text, not numbers.")
    values = part_of(np.asarray(value), index, text)
    if not values.size:
        raise UserError(f"{text} holds no numbers.")
    for summary in reversed(summaries):
        values = np.asarray(summary(values))
    return values


class Claim(NamedTuple):
    """Such as: conv shape = [1, 15, 15]. The right side is a value or another reading."""

    left: str
    sign: str
    right: str

    @classmethod
    def parse(cls, text: str) -> "Claim":
        parts = re.split(r"(<=|>=|!=|=|<|>)", text.replace("==", "=", 1), maxsplit=1)
        if len(parts) != 3:
            raise UserError(f"{text!r} should compare two things, as in: loss < 0.5")
        return cls(*(part.strip() for part in parts))

    def holds(self, state: State, lesson: Lesson, within: float = 0.0) -> bool:
        left, right = read(self.left, state, lesson), self.wanted(state, lesson)
        if isinstance(left, str) or isinstance(right, str):
            if type(left) is not type(right) or self.sign in ORDERS:
                raise UserError("text can only be compared with = or != to text in quotes.")
            return (left == right) == (self.sign == "=")
        first, second = np.squeeze(left), np.squeeze(right)
        if first.shape != second.shape and first.ndim and second.ndim:
            return self.sign == "!="
        if self.sign in ORDERS:
            return bool(np.all(ORDERS[self.sign](first, second)))
        return is_near(first, second, within) == (self.sign == "=")

    def require(self, state: State, lesson: Lesson, within: float = 0.0) -> None:
        if not self.holds(state, lesson, within):
            found = written(read(self.left, state, lesson))
            raise UserError(f"the lesson says {' '.join(self)}, but the engine gives {found}.")

    def wanted(self, state: State, lesson: Lesson) -> Value:
        if found := re.fullmatch(r"""(['"])(.*)\1""", self.right):
            return found[2]
        if not re.match(r"[-−\d\[.]", self.right):
            return read(self.right, state, lesson)
        try:
            return numbers_of(json.loads(self.right.replace("−", "-")))
        except (ValueError, RecursionError) as error:
            raise UserError(f"{self.right} is not a number or a grid of numbers.") from error


def is_near(first: Array, second: Array, within: float = 0.0) -> bool:
    """Equal but for float32's rounding. Whole numbers, such as counts, must be exact."""
    rounding = np.where((first % 1 == 0) & (second % 1 == 0), 0, 1e-5 * (1 + np.abs(second)))
    return bool(np.all(np.abs(first - second) <= within + rounding))


def written(value: Value, form: str = "") -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, tuple):
        return shape_text(value)
    values = np.squeeze(value)
    if values.size > 100:
        return f"{shape_text(values.shape)} numbers"
    if values.ndim:
        return (", " if values.ndim == 1 else " / ").join(written(part, form) for part in values)
    if form:
        return FORMS[form](float(values))
    if values % 1 == 0 and abs(values) < 1e15:
        return f"{int(values):,}".replace("-", "−")
    text = number(float(values))
    is_short = is_near(values, values.round(2)) and "." in text and "e" not in text
    return text.rstrip("0").rstrip(".") if is_short else text


def filled(
    text: str, state: State, lesson: Lesson, claims: bool = True, missing: str | None = None
) -> str:
    """Put the engine's value in place of each {{reading}}.

    With `claims`, one such as {{conv[0, 0, 0] = 5}} must hold. `missing` stands in for a value
    that cannot be read, which is otherwise a fault.
    """

    def fill(found: re.Match[str]) -> str:
        name, _, form = found[1].strip().partition(" as ")
        try:
            with about(found[0]):
                if form and form not in FORMS:
                    raise UserError(f"a number can be written as: {', '.join(FORMS)}.")
                if re.search("[=<>]", name):
                    claim = Claim.parse(name)
                    name = claim.left
                    if claims:
                        claim.require(state, lesson)
                # A class's name is someone else's text, and must not become Markdown.
                value = written(read(name, state, lesson), form)
                return re.sub(r"([\\`*_\[\]<>$!&|])", r"\\\1", value)
        except UserError:
            if missing is None:
                raise
            return missing

    return QUOTE.sub(fill, text)


def _split(text: str) -> tuple[str, tuple[int | slice, ...]]:
    name, bracket, rest = text.strip().partition("[")
    words = [word.strip() for word in rest.removesuffix("]").split(",")] if bracket else []
    if bracket and not (
        rest.endswith("]") and all(re.fullmatch(r"\d{1,9}|\d{0,9}:\d{0,9}", w) for w in words)
    ):
        raise UserError(f"{text} should end in a place counted from 0, such as [0, 2, 1].")
    return name.strip(), tuple(map(_axis, words))


def _axis(word: str) -> int | slice:
    ends = [int(end) if end else None for end in word.split(":")]
    return slice(*ends) if ":" in word else int(word)


def _named(name: str, state: State, lesson: Lesson) -> Value:
    other, colon, own = name.rpartition(": ")
    if not colon and name in OF_STATE:
        return OF_STATE[name](state)
    if name in OF_RUN:
        if state.run is None:
            raise UserError(f"{name} is only known in the Train view, once a run is ready.")
        found: Value = OF_RUN[name](state.run)
        return found
    layer, _, aspect = own.rpartition(" ")
    if own in OF_ARCHITECTURE or (layer and aspect in OF_LAYER):
        architecture = design_named(lesson, other).architecture if colon else state.architecture
        if own in OF_ARCHITECTURE:
            return OF_ARCHITECTURE[own](architecture)
        if (value := OF_LAYER[aspect](architecture, architecture[layer])) is None:
            raise UserError(f"{layer} has no {aspect}.")
        return value
    trace = state.story.trace
    if name.startswith("new "):
        _rate(state)
        name, trace = name.removeprefix("new "), state.story.update.after
    if name in OF_TRACE:
        return OF_TRACE[name](trace)
    tensors = tensors_of(trace.network.architecture)
    if tensor := tensors.get(name):
        return trace.array(tensor).astype(np.float64)
    if re.fullmatch(r"-?[\d.]+", name):
        raise UserError(f"write the number {name} without quotes.")
    known = [*OF_STATE, *OF_RUN, *OF_ARCHITECTURE, *OF_TRACE, *tensors]
    layers = ", ".join(trace.layers)
    raise UserError(f"there is no reading {name!r}.{guess(name, known)} The layers are: {layers}.")
