"""What the selected cell is worked out from: boxes around cells, and the weights lying on them."""

from dataclasses import dataclass, field

import numpy as np

from cnnviz.core.analysis.receptive_field import fields_by_layer
from cnnviz.core.arrays import Array, ravel
from cnnviz.core.explain import explain
from cnnviz.core.network import Trace
from cnnviz.core.terms import MAX, SUM, ArrayRef, Cell, Factor, Terms
from cnnviz.core.window import Window
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.readings import (
    empty_cells,
    grid_of,
    selected_window,
    split_arithmetic,
)
from cnnviz.course.lessons.sheets import cells_of, tensors_on
from cnnviz.course.lessons.state import State
from cnnviz.errors import UserError
from cnnviz.story.numbers import is_exact, number

MOST_TERMS, MOST_WRITTEN, MOST_CHANNELS = 200, 9, 32


@dataclass
class Sources:
    """The marks on a sheet. A cell of the padding has a place outside its map."""

    trace: Trace
    empty: dict[ArrayRef, Array]
    # The arrays that are on the sheet. No other lies on anything, or is written out.
    shown: set[ArrayRef | None]
    # The first and the last cell of each.
    boxes: list[tuple[Cell, Cell]] = field(default_factory=list)
    # On each of these cells lies another.
    lying: dict[Cell, Cell] = field(default_factory=dict)
    # False for a filter that lies in a place whose gradient is selected.
    are_multiplied: bool = True

    @classmethod
    def of(cls, state: State, lesson: Lesson, cursor: Cell | None) -> "Sources":
        """`cursor` is the cell that is being typed into."""
        sources = cls(state.story.trace, empty_cells(state, lesson), tensors_on(state, lesson))
        if cell := state.place.focus.cell:
            sources._add_selected(cell, selected_window(state))
        if cursor and not sources.trace.has(cursor):
            sources._add_operands(cursor, state, lesson)
        return sources

    def is_empty(self, cell: Cell) -> bool:
        mask = self.empty.get(cell.tensor)
        if mask is None:
            return False
        return bool(mask[ravel(cell.at, self.trace.array(cell.tensor).shape) if cell.at else 0])

    def equation(self, cell: Cell) -> str:
        """The cell's arithmetic, if it is short and gives nothing away."""
        explanation = None if self.is_empty(cell) else explain(self.trace, cell)
        if explanation is None or explanation.term_values().size > MOST_TERMS:
            return ""
        factors = [factor for terms in explanation.groups for factor in terms.factors]
        is_plain = all(factor.tensor and not factor.derived for factor in factors)
        is_plain = is_plain and all(f.tensor in self.shown for f in factors if f.values.any())
        if not is_plain or any(self.is_empty(each) for f in factors for each in cells_of(f)):
            return ""
        terms = [
            term
            for group in explanation.groups
            for term in zip(*(f.values.ravel().tolist() for f in group.factors), strict=True)
            if all(term) or explanation.rule is MAX
        ]
        if not 1 < sum(map(len, terms)) <= 2 * MOST_WRITTEN or explanation.rule not in (SUM, MAX):
            return ""
        result = self.trace.value(cell)
        written = [result, *(value for term in terms for value in term)]
        sign = "=" if all(is_exact(short(value), value) for value in written) else "≈"
        if explanation.rule is MAX:
            return f"The largest of {', '.join(short(t[0]) for t in terms)} is {short(result)}"
        products = (" × ".join(map(_bracketed, term)) for term in terms)
        return f"{'  +  '.join(products)}  {sign}  {short(result)}"

    def _add_selected(self, cell: Cell, window: Window | None) -> None:
        self.boxes.append((cell, cell))
        explanation = explain(self.trace, cell)
        if window and (cell.tensor.role == "output" or explanation is None):
            self._add_window(cell, window)
        elif explanation and explanation.term_values().size <= MOST_TERMS:
            for terms in explanation.groups:
                self._add_terms(terms)
        if cell.tensor.role == "output" and explanation and len(cell.at) == 3:
            self._add_field(cell)

    def _add_window(self, cell: Cell, window: Window) -> None:
        record, (first, row, column) = self.trace[cell.tensor.layer], cell.at
        rows, columns = window.rows.taps(row).tolist(), window.columns.taps(column).tolist()
        source, weight = ArrayRef(record.sources[0]), ArrayRef(record.name, "param", "weight")
        self.are_multiplied = not cell.tensor.is_gradient
        twin = Cell(ArrayRef(record.name, "output_grad"), cell.at)
        self.boxes.append((twin, twin))
        channels = record.layer.input_channels(first, record.input_shapes)
        for part, channel in enumerate(channels[:MOST_CHANNELS]):
            corners = (channel, rows[0], columns[0]), (channel, rows[-1], columns[-1])
            for tensor in {source, source._replace(role=cell.tensor.role)}:
                self.boxes.append((Cell(tensor, corners[0]), Cell(tensor, corners[1])))
            for down, across in np.ndindex(window.size) if record.layer.has_filters else ():
                under = Cell(source, (channel, rows[down], columns[across]))
                self._lay(under, Cell(weight, (first, part, down, across)))

    def _add_terms(self, terms: Terms) -> None:
        """Of two factors, a weight lies on the other, and a gradient lies on a value."""
        factors = sorted((f for f in terms.factors if f.tensor and not f.derived), key=_height)
        places = [at for at in np.ndindex(terms.values.shape) if all(f.cell(at) for f in factors)]
        cells = [[cell for at in places if (cell := factor.cell(at))] for factor in factors]
        for each in cells:
            for prefix in {cell.at[:-2] for cell in each}:
                in_map = [self._as_shown(cell) for cell in each if cell.at[:-2] == prefix]
                self.boxes.append((min(in_map), max(in_map)))
        if len(cells) == len(terms.factors) == 2:
            for under, over in zip(*cells, strict=True):
                self._lay(under, over)

    def _as_shown(self, cell: Cell) -> Cell:
        """Where the sheet has its array turned round, the cell is marked in that."""
        turned = ArrayRef(f"turned {cell.tensor}")
        if turned not in self.shown or len(cell.at) < 2:
            return cell
        rows, columns = self.trace.array(cell.tensor).shape[-2:]
        return Cell(turned, (*cell.at[:-2], rows - 1 - cell.at[-2], columns - 1 - cell.at[-1]))

    def _add_field(self, cell: Cell) -> None:
        """The receptive field in the layers before the one that it reads."""
        architecture = self.trace.network.architecture
        nearest = cell.tensor.layer, *architecture[cell.tensor.layer].sources
        for layer, reached in fields_by_layer(architecture, cell.tensor.layer, cell.at).items():
            if layer not in nearest and reached.ndim == 3 and reached.any():
                places = np.argwhere(reached.any(axis=0))
                for channel in np.flatnonzero(reached.any(axis=(1, 2)))[:MOST_CHANNELS].tolist():
                    ends = places.min(axis=0).tolist(), places.max(axis=0).tolist()
                    first, last = (Cell(ArrayRef(layer), (channel, *end)) for end in ends)
                    self.boxes.append((first, last))

    def _add_operands(self, cell: Cell, state: State, lesson: Lesson) -> None:
        """A made-up cell, such as a product, comes from the same place in each operand."""
        whole = grid_of(cell.tensor.layer, state, lesson).values
        place = ravel(cell.at, whole.shape) if cell.at else 0
        split = split_arithmetic(cell.tensor.layer)
        for operand in split[::2] if split else ():
            try:
                grid = grid_of(operand, state, lesson)
            except UserError:  # It is a plain number.
                continue
            at = np.unravel_index(place % grid.values.size, grid.values.shape)
            if source := grid.cell(tuple(map(int, at))):
                self.boxes.append((source, source))

    def _lay(self, under: Cell, over: Cell) -> None:
        if over.tensor in self.shown and not self.is_empty(over):
            self.lying[under] = over


def short(value: float) -> str:
    """About two decimals, with no zeros after the last that counts."""
    text = number(value, 2 if 0.01 <= abs(value) < 10 else 3)
    slack = 1e-6 * max(1, abs(value))  # A float32's error grows with its size.
    is_round = "." in text and "e" not in text and abs(value - round(value, 1)) < slack
    return text.rstrip("0").rstrip(".") if is_round else text


def _bracketed(value: float) -> str:
    return f"({short(value)})" if value < 0 else short(value)


def _height(factor: Factor) -> int:
    """Its place in a pile: values at the bottom, then gradients, and weights on top."""
    assert factor.tensor is not None
    return 2 if factor.tensor.role == "param" else factor.tensor.is_gradient
