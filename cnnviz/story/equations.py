"""A step's arithmetic as lines of words and numbers."""

import math
from typing import Literal, NamedTuple

import numpy as np

from cnnviz.core.analysis.gradient_check import gradient_of
from cnnviz.core.arrays import Array, Index, ravel, unravel
from cnnviz.core.layers.topic import Scene
from cnnviz.core.losses.detection import BOX_MAPS, BOX_WEIGHT, log_probabilities
from cnnviz.core.network import Trace
from cnnviz.core.optimizers import BETAS, EPSILON, MOMENTUM
from cnnviz.core.terms import LOSS, SUM, TARGET, ArrayRef, Cell, Explanation, Factor, Terms
from cnnviz.story.frame import Frame
from cnnviz.story.numbers import (
    NEARLY_ZERO,
    full,
    is_exact,
    is_hidden,
    number,
    rate_text,
    significant,
)
from cnnviz.story.records import has_maps, own_gradients
from cnnviz.story.timeline import uses_of

Quantity = Literal["value", "weight", "gradient", "plain"]
# A float holds nothing smaller than about exp of this.
TOO_SMALL = -700
# Of a shared layer's uses, so many are shown one by one.
MOST_USES = 3
MAKING_UP = "1 − βᵗ, which makes up for the running mean starting at 0,"


class Shown(NamedTuple):
    """A number in an equation, and what pointing at it tells."""

    value: float
    quantity: Quantity = "plain"
    label: str = ""
    cell: Cell | None = None
    # What it is, if it is not the cell's own value.
    meaning: str = ""
    digits: int | None = None
    written: str = ""

    @property
    def text(self) -> str:
        if self.written:
            return self.written
        return number(self.value) if self.digits is None else significant(self.value, self.digits)

    @property
    def name(self) -> str:
        if self.cell:
            return f"{self.meaning} from {self.cell}" if self.meaning else str(self.cell)
        return self.meaning or self.label or "number"

    @property
    def description(self) -> str:
        return f"{self.name} = {self.written or full(self.value)}"


Line = list[Shown | str]


def equation(*parts: Shown | str, exact: bool = True) -> Line:
    """The parts, with each = turned into ≈ if any number is rounded, or it is not `exact`."""
    numbers = [part for part in parts if isinstance(part, Shown)]
    if exact and all(is_exact(part.text, part.value) for part in numbers):
        return list(parts)
    return ["≈" if part == "=" else part for part in parts]


def quantity_of(tensor: ArrayRef | None) -> Quantity:
    if tensor is None or tensor.role in ("target", "loss"):
        return "plain"
    if tensor.is_gradient:
        return "gradient"
    return "weight" if tensor.role == "param" else "value"


def shown_cell(frame: Frame, cell: Cell, label: str = "", digits: int | None = None) -> Shown:
    trace = frame.trace
    if cell.tensor == ArrayRef(trace.last.name) and trace.last.layer.gives == "probabilities":
        return shown_probability(trace, ravel(cell.at, trace.output.shape))._replace(label=label)
    is_share = cell.tensor == frame.segment.tensor and frame.is_one_use
    value, meaning = (
        float(frame.array(cell.tensor)[cell.at]),
        "this use's share" if is_share else "",
    )
    return Shown(value, quantity_of(cell.tensor), label, cell, meaning, digits)


def shown_probability(trace: Trace, place: int) -> Shown:
    """One that would round to 1 is written as 1 less what is missing."""
    at = unravel(place, trace.output.shape)
    here = _across_channels(trace.log_probabilities.reshape(trace.output.shape), at)
    logarithm, others = float(here[at[0]]), np.delete(here, at[0])
    written = ""
    if logarithm < TOO_SMALL:
        written = NEARLY_ZERO if is_hidden(0) else _exponential(logarithm)
    elif logarithm > math.log(0.999) and others.size:
        missing = float(np.logaddexp.reduce(others))
        written = "≈1" if is_hidden(math.exp(missing)) else f"(1 − {_exponential(missing)})"
    cell = Cell(ArrayRef(trace.last.name), at)
    return Shown(math.exp(logarithm), "value", "probability", cell, "probability", 4, written)


def _across_channels(array: Array, at: Index) -> Array:
    """What one softmax takes in or gives: a whole row, or one pixel of every map."""
    return np.asarray(np.moveaxis(array, 0, -1)[at[1:]])


def _exponential(logarithm: float) -> str:
    if logarithm < TOO_SMALL:
        return f"exp({significant(logarithm)})"
    return significant(math.exp(logarithm), 3)


def shown_factor(factor: Factor, term: Index, labelled: bool = False) -> Shown:
    cell = factor.cell(term)
    if cell is None:
        meaning = "padding" if factor.tensor else factor.name
    else:
        meaning = factor.name if factor.derived else ""
    quantity = "plain" if factor.derived else quantity_of(factor.tensor)
    name = f"({factor.name})" if " " in factor.name else factor.name
    value = float(factor.values[term])
    # A small fixed number, such as 1/255, multiplies large ones.
    digits = 4 if factor.tensor is None and 0 < abs(value) < 0.01 else None
    return Shown(value, quantity, name if labelled else "", cell, meaning, digits)


def product(terms: Terms, term: Index, labelled: bool = True) -> Line:
    line: Line = []
    for factor in terms.factors:
        line += ["×", shown_factor(factor, term, labelled)]
    return line[1:]


def spelled_out(explanation: Explanation, result: Shown, most: int = 4) -> Line:
    """The whole working on one line: the largest terms in full, and the others as one number."""
    labelled = explanation.term_values().size <= 2
    if explanation.rule is not SUM:
        arguments = _arguments(explanation.groups[0], most, labelled)
        line: Line = [f"{explanation.rule.name} (", *arguments, ")", "=", result]
        # ReLU of a rounded negative number is still exactly 0.
        return line if explanation.recompute() == 0 else equation(*line)
    line = []
    for terms in explanation.groups:
        values = terms.values.ravel()
        chosen = _largest(np.abs(values), most)
        for flat in chosen:
            line += ["+", *product(terms, unravel(flat, terms.values.shape), labelled)]
        if left := values.size - len(chosen):
            rest = float(np.delete(values, chosen).sum())
            line += ["+", Shown(rest, label=f"{left:,} more terms")]
    return equation(*(line[1:] or ["no terms"]), "=", result)


def _arguments(terms: Terms, most: int, labelled: bool) -> Line:
    """What a rule such as "largest" is given. Padding is left out, as it can never win."""
    places = terms.factors[0].places
    assert places is not None
    real = np.flatnonzero(places >= 0)
    line: Line = []
    for flat in real[_largest(terms.values.ravel()[real], most)]:
        line += [",", *product(terms, unravel(flat, terms.values.shape), labelled)]
    if real.size > most:
        line.append(f", and {real.size - most:,} more")
    return line[1:]


def _largest(sizes: Array, most: int) -> Array:
    """Their places, in the order in which they come."""
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def step_lines(frame: Frame) -> list[Line]:
    """This step's arithmetic with its numbers filled in."""
    segment = frame.segment
    if segment.scene is Scene.RESULT:
        traces = frame.trace, frame.story.update.after
        before, after = (shown_loss(trace, "loss") for trace in traces)
        return [[before, "→", after._replace(cell=None)]]
    if segment.phase == "update":
        return update_lines(frame)
    if segment.scene is Scene.SOFTMAX:
        return [_softmax_line(frame)]
    if segment.scene is Scene.LOSS and segment.tensor != LOSS:
        return [_miss_line(frame)]
    if frame.explanation is None:
        return []
    if segment.scene is Scene.USES:
        return [_uses_line(frame)]
    return [spelled_out(frame.explanation, shown_cell(frame, frame.cell))]


def shown_loss(trace: Trace, label: str = "") -> Shown:
    """Cross-entropy is never 0, though it can be too small for a float."""
    assert trace.loss is not None
    vanished = trace.loss == 0 and trace.loss_name == "cross_entropy" and trace.output.size > 1
    written = "" if not vanished else NEARLY_ZERO if is_hidden(0) else "<1e−300"
    return Shown(trace.loss, "plain", label, Cell(LOSS), digits=4, written=written)


def _uses_line(frame: Frame) -> Line:
    (layer, _, key), at = frame.cell
    line: Line = []
    uses = uses_of(frame.trace, layer)
    shares = [float(own_gradients(frame.trace[use])[key][at]) for use in uses]
    for use, share in zip(uses[:MOST_USES], shares, strict=False):
        line += ["+", Shown(share, "gradient", f"from {use}")]
    if rest := shares[MOST_USES:]:
        line += ["+", Shown(sum(rest), "gradient", f"{len(rest)} more")]
    return equation(*line[1:], "=", shown_cell(frame, frame.cell))


def _softmax_line(frame: Frame) -> Line:
    assert frame.explanation is not None
    exponentials = frame.explanation.groups[0].factors[0]
    # Not a bare "exp", which before a 1 would read as e¹.
    own = shown_factor(exponentials, frame.at[:1])._replace(label="(this unit's exp)")
    scores = _across_channels(frame.record.input, frame.at)
    lowered = float(scores[frame.at[0]]) - float(scores.max())
    if lowered < TOO_SMALL:
        own = own._replace(label="", written=_exponential(lowered))
    total = Shown(float(exponentials.values.sum()), label="(sum of them all)", digits=4)
    if total.value < 1.001 and scores.size > 1:
        # The largest score's exp is 1. The others' are all that keep its probability from 1.
        others = np.sort(scores.ravel().astype(np.float64))[:-1] - float(scores.max())
        total = total._replace(written=f"(1 + {_exponential(float(np.logaddexp.reduce(others)))})")
    ratio: Line = [own, "÷", total]
    if frame.record.layer.gives == "log probabilities":
        ratio = ["ln (", *ratio, ")"]
    return equation(*ratio, "=", shown_cell(frame, frame.cell))


def _miss_line(frame: Frame) -> Line:
    """The gradient that backward starts from: what came out, less what should have."""
    trace = frame.trace
    if trace.loss_name == "detection":
        return _cell_miss_line(frame)
    if trace.loss_name == "cross_entropy":
        output = shown_probability(trace, frame.step)
    else:
        output = shown_cell(frame, Cell(ArrayRef(trace.last.name), frame.at), "output")
    target = shown_cell(frame, Cell(TARGET, frame.at), "target")
    miss: Line = [output, "−", target]
    if trace.loss_name == "cross_entropy" and has_maps(trace.output):
        weights = trace.array(TARGET).sum(axis=0, dtype=np.float64)
        total = Shown(weights.size, label="pixels")
        if (weights != 1).any():
            miss = [Shown(float(weights[frame.at[1:]]), label="weight"), "×", *miss]
            total = Shown(float(weights.sum()) or 1, label="all weights")
        miss = ["(", *miss, ") ÷", total]
    return equation(*miss, "=", shown_cell(frame, frame.cell))


def _cell_miss_line(frame: Frame) -> Line:
    """The same for a detector, whose scores and box numbers each have a rule."""
    trace, (unit, *spot) = frame.trace, frame.at
    output = shown_cell(frame, Cell(ArrayRef(trace.last.name), frame.at), "output", 4)
    target = shown_cell(frame, Cell(TARGET, frame.at), "target", 4)
    line: Line = []
    if unit < len(trace.output) - BOX_MAPS:
        chance = math.exp(log_probabilities(trace.output[:, *spot, None])[unit, 0])
        digits = 9 if target.value and chance > 0.99 else 4  # Enough to see what keeps it from 1.
        output = Shown(chance, "value", "probability", output.cell, "probability", digits)
    else:
        has_box = 1 - float(trace.array(TARGET)[0, *spot])
        line = [Shown(2 * BOX_WEIGHT), "×", Shown(has_box, label="(has a box)"), "×"]
    line += ["(", output, "−", target, ") ÷", Shown(trace.output[0].size, label="cells")]
    return equation(*line, "=", shown_cell(frame, frame.cell))


def update_lines(frame: Frame) -> list[Line]:
    update, cell = frame.story.update, frame.cell
    (layer, _, key), at = cell
    old_value = frame.trace.value(cell)
    new_value = float(update.network.params[layer][key][at])
    # Enough digits to see the change, where float32 has them.
    change = abs(new_value - old_value)
    digits = 3 + (math.ceil(math.log10(max(abs(old_value) / change, 1))) if change else 0)
    old = shown_cell(frame, cell, f"old {key}", min(digits, 7))
    new = Shown(new_value, "weight", f"new {key}", digits=min(digits, 7))
    gradient = shown_cell(frame, gradient_of(cell), "gradient", 3)
    rate = Shown(update.rate, label="rate", written=rate_text(update.rate))
    like = frame.trace.array(cell.tensor)
    before = [float(array[at]) for array in update.old_memory.of(layer, key, like)]
    after = [float(array[at]) for array in update.memory.of(layer, key, like)]

    def kept(value: float, label: str) -> Shown:
        return Shown(value, "gradient", label, digits=3)

    def moved_by(direction: Shown) -> Line:
        # A tiny step is rounded away in float32, however round the numbers are.
        exact = old_value - update.rate * direction.value == new_value
        return equation(old, "−", rate, "×", direction, "=", new, exact=exact)

    if update.memory.optimizer == "sgd":
        return [moved_by(gradient)]
    if update.memory.optimizer == "momentum":
        old_velocity, velocity = kept(before[0], "old velocity"), kept(after[0], "velocity")
        gathered = equation(f"{MOMENTUM} ×", old_velocity, "+", gradient, "=", velocity)
        return [gathered, moved_by(velocity)]

    old_mean, old_square = kept(before[0], "old mean"), kept(before[1], "old square")
    mean, square = kept(after[0], "mean"), kept(after[1], "square")
    # The running means start at 0, so at first they are scaled up.
    warm_mean, warm_square = (
        Shown(share, meaning=MAKING_UP, written=f"{share:.4g}")
        for share in (1 - beta**update.memory.steps for beta in BETAS)
    )
    gradient = gradient._replace(digits=4)  # Squaring doubles its rounding.
    mean_mix: Line = [f"{BETAS[0]} ×", old_mean, f"+ {1 - BETAS[0]:.1f} ×", gradient]
    square_mix: Line = [f"{BETAS[1]} ×", old_square, f"+ {1 - BETAS[1]:.3f} × (", gradient, ")²"]
    step: Line = [rate, "× (", mean, "÷", warm_mean, ") ÷ (√(", square, "÷", warm_square, ")"]
    return [
        equation(*mean_mix, "=", mean),
        equation(*square_mix, "=", square),
        equation(old, "−", *step, f"+ {number(EPSILON, 2)})", "=", new, exact=mean.value == 0),
    ]
