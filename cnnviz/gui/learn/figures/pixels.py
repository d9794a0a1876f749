"""A picture as numbers from 0 to 255: the whole of it, and a few pixels close up."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QMouseEvent

from cnnviz.core.arrays import Array, shape_text
from cnnviz.core.terms import PICTURE, Cell
from cnnviz.course.readings import pixels_of
from cnnviz.course.state import State
from cnnviz.gui.learn.figures.figure import Figure, draw_title
from cnnviz.gui.painted import Painted
from cnnviz.paint.canvas import Canvas, Hit, cell_rect, fitted
from cnnviz.paint.grids import Grid, draw_grid, draw_legend
from cnnviz.paint.maps import magnify, mark
from cnnviz.paint.scales import Scale, rgb_colours

COLOURS = ("red", "green", "blue")


class Pixels(Figure):
    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        values, cell = pixels_of(state), state.place.focus.cell
        row, column = cell.at[1:] if cell and cell.tensor == PICTURE else (0, 0)
        is_colour = len(values) == 3
        near = tuple(
            _around(middle, 5 if is_colour else 9, side)
            for middle, side in zip((row, column), values.shape[1:], strict=True)
        )
        if is_colour:
            width = rect.width() / 4
            for place, name in enumerate(("colour", *COLOURS)):
                top = QRectF(rect.left() + place * width + 8, rect.top() + 50, width - 16, 205)
                rooms = top, top.translated(0, 255)
                shown = values[place - 1 : place] if place else values
                self._draw_pair(canvas, rooms, name, shown, near, (row, column))
        else:
            left = QRectF(rect.left() + 10, rect.top() + 50, 410, rect.height() - 90)
            rooms = left, left.translated(rect.width() - 430, 0)
            places = self._draw_pair(canvas, rooms, "picture", values[:1], near, (row, column))
            magnify(canvas, *places)
        return f"{_describe(values, row, column)}. Click a pixel, or move with the arrow keys."

    def _draw_pair(
        self,
        canvas: Canvas,
        rooms: tuple[QRectF, QRectF],
        name: str,
        values: Array,
        near: tuple[slice, ...],
        chosen: tuple[int, int],
    ) -> tuple[QRectF, QRectF]:
        """The whole and the close view. Gives the part that is magnified, and where to."""
        shape, patch = values.shape[1:], values[:, near[0], near[1]]
        top, left = near[0].start, near[1].start
        whole, close = fitted(rooms[0], *shape[::-1]), fitted(rooms[1], *patch.shape[:0:-1])
        scale = Scale(name if name in COLOURS else "light", 0, 255)

        def hit(row: int, column: int) -> Hit:
            return Hit(_describe(values, row, column), Cell(PICTURE, (0, row, column)))

        def near_hit(row: int, column: int) -> Hit:
            return hit(top + row, left + column)

        if len(values) == 3:
            canvas.cells(whole, rgb_colours(values / 255))
            canvas.cells(close, rgb_colours(patch / 255))
            canvas.spots.add_grid(close, patch.shape[1:], near_hit)
        else:
            canvas.cells(whole, scale.colours(values[0], canvas.theme))
            draw_grid(canvas, close, Grid("", patch[0], scale, near_hit))
            draw_legend(canvas, QRectF(close.left(), close.bottom() + 6, close.width(), 16), scale)
        canvas.spots.add_grid(whole, shape, hit)
        draw_title(canvas, whole, name.capitalize(), shape_text(shape))
        rows, columns = (f"{part.start} to {part.stop - 1}" for part in near)
        draw_title(canvas, close, f"Rows {rows}, columns {columns}" if name not in COLOURS else "")
        window = mark(canvas, cell_rect(whole, shape, top, left, *patch.shape[1:]))
        mark(canvas, cell_rect(close, patch.shape[1:], chosen[0] - top, chosen[1] - left))
        canvas.landmarks |= {name: whole.united(close) if name in COLOURS else whole}
        canvas.landmarks[f"{name} numbers"] = close
        return window, close

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """No dragging: the close view would run away from under the pointer."""
        Painted.mouseMoveEvent(self, event)


def _around(middle: int, count: int, side: int) -> slice:
    first = max(0, min(middle - count // 2, side - count))
    return slice(first, min(side, first + count))


def _describe(values: Array, row: int, column: int) -> str:
    numbers = [str(int(value)) for value in values[:, row, column]]
    if len(numbers) == 3:
        numbers = [f"{name} {number}" for name, number in zip(COLOURS, numbers, strict=True)]
    return f"Row {row}, column {column}: {', '.join(numbers[:3])}"
