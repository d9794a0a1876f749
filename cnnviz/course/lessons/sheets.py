"""The sheet: a figure of just the grids and pictures that a step names."""

import re
from dataclasses import replace

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.core.preparation import medium_of
from cnnviz.core.terms import ArrayRef, Cell, Factor
from cnnviz.course.lessons.controls import DIALS, UPDATE
from cnnviz.course.lessons.errors import WordsError, caused_by
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.names import require_settable
from cnnviz.course.lessons.plots import LessonPlot
from cnnviz.course.lessons.readings import empty_cells, grid_of, read
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.state import Exhibit, State
from cnnviz.course.lessons.wires import nudged_for, wires_from
from cnnviz.errors import UserError

# The last leaves a place empty.
SIGNS = ("×", "=", "+", "−", "→", "←", "")
PICTURES = ("plot", "wires", "photo", "probability", "boxes", "wave", "words")
MEDIA = {"wave": "sound", "words": "text"}
# The most rows or columns of a grid that has its numbers written in.
MOST_NUMBERED = 12


def change_sheet(state: State, change: Change, lesson: Lesson) -> State:
    """Apply a change's sheet. All of it is read once here, where a fault can find its line."""
    if change.sheet:
        rows = tuple(
            tuple(Exhibit.parse(text, change.headings) for text in row) for row in change.sheet
        )
        state = replace(state, sheet=rows)
    if change.blank is not None:
        state = replace(state, blank=change.blank, visited=frozenset())
    if change.plot:
        with caused_by("plot ="):
            if state.setup.is_heavy:
                raise UserError("this network is too large to run at every point of a plot.")
            state = replace(state, plot=LessonPlot.of(change.plot, state.story.trace))
    if state.view != "sheet":
        return state
    if not state.sheet:
        raise WordsError("view =", 'the view "sheet" needs a sheet: [["input", "→", "conv"]].')
    for exhibit in state.exhibits:
        with caused_by(exhibit.reading):
            _require_exhibit(exhibit, state, lesson)
    with caused_by("blank ="):
        empty_cells(state, lesson)
    with caused_by("controls ="):
        for name in state.controls:
            if name not in (*DIALS, UPDATE):
                raise UserError(f"a sheet's controls are: {', '.join([*DIALS, UPDATE])}.")
            read("rate" if name == UPDATE else name, state, lesson)
    if change.edit:
        with caused_by("edit ="):
            _require_editable(change.edit, state, lesson)
    return state


def grids_on(state: State, lesson: Lesson) -> dict[Exhibit, Factor]:
    return {
        each: grid_of(each.title, state, lesson)
        for each in state.exhibits
        if each.reading not in (*SIGNS, *PICTURES)
    }


def tensors_on(state: State, lesson: Lesson) -> set[ArrayRef | None]:
    """The arrays of which the sheet shows some numbers."""
    readings = {each.reading for each in state.exhibits}
    cells: list[Cell] = []
    if state.plot and "plot" in readings:
        cells += [*state.plot.axes, *state.plot.heights]
    if "wires" in readings and (cell := state.place.focus.cell):
        layers = wires_from(state.story.trace, nudged_for(cell))
        cells += [end for wires in layers for wire in wires for end in (wire.start, wire.end)]
    grids = grids_on(state, lesson).values()
    return {cell.tensor for cell in cells} | {grid.tensor for grid in grids}


def cells_of(grid: Factor) -> list[Cell]:
    """In reading order, without any padding."""
    return [cell for at in np.ndindex(grid.values.shape) if (cell := grid.cell(at))]


def stacked(values: Array) -> Array:
    """(maps, rows, columns). A list stands as a column."""
    if values.ndim < 2:
        return values.reshape(1, -1, 1)
    return values.reshape(-1, *values.shape[-2:])


def can_type_into(wanted: Factor, state: State, lesson: Lesson) -> bool:
    """Whether all its cells are in a grid of the sheet that has its numbers written in."""
    assert wanted.places is not None
    return any(
        grid.tensor == wanted.tensor
        and grid.derived == wanted.derived
        and max(stacked(grid.values).shape) <= MOST_NUMBERED
        and np.isin(wanted.places, np.asarray(grid.places)).all()
        for grid in grids_on(state, lesson).values()
    )


def follows_the_selection(reading: str, state: State) -> bool:
    """Whether moving the window would change its numbers."""
    words = ["window", "selected", "so far"]
    for exhibit in state.exhibits:
        if _mentions(exhibit.reading, words):
            words.append(exhibit.title)
    return _mentions(reading, words)


def _mentions(reading: str, words: list[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", reading) for word in words)


def _require_exhibit(exhibit: Exhibit, state: State, lesson: Lesson) -> None:
    cell = state.place.focus.cell
    if exhibit.reading == "plot" and state.plot is None:
        raise UserError("say what to plot, with the key plot.")
    if exhibit.reading == "wires":
        if cell is None or cell.tensor.role in ("loss", "target"):
            raise UserError("select the number from which the wires start.")
        wires_from(state.story.trace, nudged_for(cell))
    elif exhibit.reading == "probability":
        read("predicted class", state, lesson)
    elif exhibit.reading == "boxes":
        read("boxes", state, lesson)
    elif exhibit.reading in MEDIA:
        if medium_of(state.setup.network.preparation) != MEDIA[exhibit.reading]:
            raise UserError(f"this needs a network that reads {MEDIA[exhibit.reading]}.")
    elif exhibit.reading not in (*SIGNS, *PICTURES):
        grid_of(exhibit.title, state, lesson)


def _require_editable(name: str, state: State, lesson: Lesson) -> None:
    grid = grid_of(name, state, lesson)
    assert grid.tensor is not None
    require_settable(grid.tensor, name)
    if not can_type_into(grid, state, lesson):
        raise UserError(f"{name} should be on the sheet, in a grid small enough for numbers.")
