"""A picture as numbers from 0 to 255: the whole of it, and a few pixels close up."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array, shape_text
from cnnviz.core.terms import PICTURE, Cell
from cnnviz.course.lessons.readings import pixels_of
from cnnviz.course.lessons.state import State
from cnnviz.gui.learn.figures.figure import LessonFigure, draw_title
from cnnviz.paint.canvas import Canvas, Hit, cell_rect, fitted
from cnnviz.paint.grids import Grid, draw_grid
from cnnviz.paint.leaders import magnify
from cnnviz.paint.legend import draw_legend
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import Scale, rgb_colours

COLOURS = ("red", "green", "blue")
# The close view's rows and columns.
CLOSE_GREY, CLOSE_COLOUR = 9, 5


class Pixels(LessonFigure):
    """A picture, with a part of it enlarged to its numbers."""

    # The close view would run away from under the pointer.
    picks_while_dragging = False

    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        x = state.story.trace.input
        if state.setup.network.preparation is None and not 0 <= x.min() <= x.max() <= 1:
            return "This view needs a picture, or numbers from 0 for black to 1 for white."
        values, cell = pixels_of(state), state.place.focus.cell
        row, column = cell.at[1:] if cell and cell.tensor == PICTURE else (0, 0)
        if len(values) == 3:
            pictures = {"colour": values} | dict(zip(COLOURS, np.split(values, 3), strict=True))
            width = rect.width() / len(pictures)
            for place, (name, picture) in enumerate(pictures.items()):
                upper = QRectF(rect.left() + place * width + 8, rect.top() + 50, width - 16, 205)
                lower = upper.translated(0, 255)
                _draw_pair(canvas, upper, lower, name, picture, row, column, CLOSE_COLOUR)
        else:
            left = QRectF(rect.left() + 10, rect.top() + 50, 410, rect.height() - 90)
            right = left.translated(rect.width() - 430, 0)
            window, close = _draw_pair(
                canvas, left, right, "picture", values[:1], row, column, CLOSE_GREY
            )
            magnify(canvas, window, close)
        return f"{_describe(values, row, column)}. Click a pixel, or move with the arrow keys."


def _draw_pair(
    canvas: Canvas,
    whole_room: QRectF,
    close_room: QRectF,
    name: str,
    values: Array,
    row: int,
    column: int,
    count: int,
) -> tuple[QRectF, QRectF]:
    """The picture, and close up the pixels around one. Gives the places of those, in both."""
    _, height, width = values.shape
    rows, columns = _around(row, count, height), _around(column, count, width)
    top, left = rows.start, columns.start
    patch = values[:, rows, columns]
    patch_shape = patch.shape[1:]
    whole = fitted(whole_room, width, height)
    close = fitted(close_room, patch_shape[1], patch_shape[0])

    def hit(row: int, column: int) -> Hit:
        return Hit(_describe(values, row, column), Cell(PICTURE, (0, row, column)))

    def close_hit(row: int, column: int) -> Hit:
        return hit(top + row, left + column)

    if len(values) == 3:
        canvas.cells(whole, rgb_colours(values / 255))
        canvas.cells(close, rgb_colours(patch / 255))
        canvas.spots.add_grid(close, patch_shape, close_hit)
    else:
        scale = Scale(name if name in COLOURS else "light", 0, 255)
        canvas.cells(whole, scale.colours(values[0], canvas.theme))
        draw_grid(canvas, close, Grid("", patch[0], scale, close_hit))
        draw_legend(canvas, QRectF(close.left(), close.bottom() + 6, close.width(), 16), scale)
    canvas.spots.add_grid(whole, (height, width), hit)
    draw_title(canvas, whole, name.capitalize(), shape_text((height, width)))
    if name not in COLOURS:
        title = f"Rows {top} to {rows.stop - 1}, columns {left} to {columns.stop - 1}"
        draw_title(canvas, close, title)
    window = mark(canvas, cell_rect(whole, (height, width), top, left, *patch_shape))
    mark(canvas, cell_rect(close, patch_shape, row - top, column - left))
    canvas.landmarks[name] = whole.united(close) if name in COLOURS else whole
    canvas.landmarks[f"{name} numbers"] = close
    return window, close


def _around(middle: int, count: int, side: int) -> slice:
    first = max(0, min(middle - count // 2, side - count))
    return slice(first, min(side, first + count))


def _describe(values: Array, row: int, column: int) -> str:
    numbers = [str(int(value)) for value in values[:, row, column]]
    if len(numbers) == 3:
        numbers = [f"{name} {number}" for name, number in zip(COLOURS, numbers, strict=True)]
    return f"Row {row}, column {column}: {', '.join(numbers[:3])}"
