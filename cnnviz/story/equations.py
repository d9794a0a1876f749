"""A step's arithmetic as lines of words and numbers."""

import math
from typing import Literal, NamedTuple

import numpy as np

from cnnviz.core.arrays import Index, unravel
from cnnviz.core.nudge import gradient_of
from cnnviz.core.optimizers import BETAS, EPSILON, MOMENTUM
from cnnviz.core.terms import SUM, Cell, Factor, Tensor, Terms, Working
from cnnviz.story.numbers import full, is_exact, number, rate_text, significant
from cnnviz.story.story import Frame

Quantity = Literal["value", "weight", "gradient", "plain"]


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


def equation(*parts: Shown | str) -> Line:
    """The parts, with each = turned into ≈ if any number is rounded."""
    exact = all(is_exact(part.text, part.value) for part in parts if isinstance(part, Shown))
    return ["≈" if part == "=" and not exact else part for part in parts]


def quantity_of(tensor: Tensor | None) -> Quantity:
    if tensor is None or tensor.role in ("target", "loss"):
        return "plain"
    return "gradient" if tensor.is_gradient else "weight" if tensor.role == "param" else "value"


def shown_cell(frame: Frame, cell: Cell, label: str = "", digits: int | None = None) -> Shown:
    trace = frame.trace
    if cell.tensor == Tensor(trace.last.name) and trace.last.layer.gives == "probabilities":
        return shown_probability(frame, cell.at[0])._replace(label=label)
    return Shown(trace.value(cell), quantity_of(cell.tensor), label, cell, digits=digits)


def shown_probability(frame: Frame, unit: int) -> Shown:
    """One that would round to 1 is written as 1 less what is missing."""
    trace = frame.trace
    logarithm = float(trace.log_probabilities[unit])
    value, missing = math.exp(logarithm), -math.expm1(logarithm)
    written = f"(1 − {significant(missing, 3)})" if 0 < missing < 0.001 else ""
    cell = Cell(Tensor(trace.last.name), unravel(unit, trace.output.shape))
    return Shown(value, "value", "probability", cell, "probability", 4, written)


def shown_factor(factor: Factor, term: Index, labelled: bool = False) -> Shown:
    cell = factor.cell(term)
    meaning = (
        "padding" if factor.tensor and not cell else factor.name * (factor.derived or not cell)
    )
    quantity = "plain" if factor.derived else quantity_of(factor.tensor)
    name = f"({factor.name})" if " " in factor.name else factor.name
    return Shown(float(factor.values[term]), quantity, name * labelled, cell, meaning)


def product(terms: Terms, term: Index, labelled: bool = True) -> Line:
    line: Line = []
    for factor in terms.factors:
        line += ["×", shown_factor(factor, term, labelled)]
    return line[1:]


def spelled_out(working: Working, result: Shown, most: int = 4) -> Line:
    """The whole working on one line: the largest terms in full, and the others as one number."""
    labelled = working.term_values().size <= 2
    line: Line = []
    for terms in working.groups:
        sizes = np.abs(terms.values).ravel()
        if working.rule.name == "largest":
            sizes = terms.values.ravel()
        chosen = np.sort(np.argsort(-sizes, kind="stable")[:most])
        for flat in chosen:
            term = tuple(map(int, np.unravel_index(flat, terms.values.shape)))
            line += ["+" if working.rule is SUM else ",", *product(terms, term, labelled)]
        if left := sizes.size - len(chosen):
            rest = float(np.delete(terms.values.ravel(), chosen).sum())
            summed: Line = ["+", Shown(rest, label=f"{left:,} more terms")]
            line += summed if working.rule is SUM else [f", and {left:,} more"]
    line = line[1:] or ["no terms"]
    if working.rule is not SUM:
        line = [f"{working.rule.name} (", *line, ")"]
    return equation(*line, "=", result)


def step_lines(frame: Frame) -> list[Line]:
    """This step's arithmetic with its numbers filled in."""
    if frame.segment.part == "result":
        before, after = frame.trace.loss, frame.story.update.after.loss
        assert before is not None and after is not None
        return [[Shown(before, label="loss", digits=4), "→", Shown(after, label="loss", digits=4)]]
    if frame.segment.phase == "update":
        return update_lines(frame)
    if frame.working is None:
        return []
    return [spelled_out(frame.working, shown_cell(frame, frame.cell))]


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

    if update.memory.optimizer == "sgd":
        return [equation(old, "−", rate, "×", gradient, "=", new)]
    if update.memory.optimizer == "momentum":
        velocity = kept(after[0], "velocity")
        return [
            equation(
                f"{MOMENTUM} ×", kept(before[0], "old velocity"), "+", gradient, "=", velocity
            ),
            equation(old, "−", rate, "×", velocity, "=", new),
        ]
    mean, square = kept(after[0], "mean"), kept(after[1], "square")
    fair = [f"{1 - beta**update.memory.steps:.4g}" for beta in BETAS]
    return [
        equation(
            f"{BETAS[0]} ×",
            kept(before[0], "old mean"),
            f"+ {1 - BETAS[0]:.1f} ×",
            gradient,
            "=",
            mean,
        ),
        equation(
            f"{BETAS[1]} ×",
            kept(before[1], "old square"),
            f"+ {1 - BETAS[1]:.3f} × (",
            gradient,
            ")²",
            "=",
            square,
        ),
        equation(
            old,
            "−",
            rate,
            "× (",
            mean,
            f"÷ {fair[0]}) ÷ (√(",
            square,
            f"÷ {fair[1]}) + {number(EPSILON, 2)})",
            "=",
            new,
        ),
    ]
