"""A titled panel that shows one map of a trace, or a whole array, with its legend."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.arrays import Array, Index, Shape, frozen, ravel, unravel
from cnnviz.core.terms import ArrayRef, Cell, Factor
from cnnviz.core.window import Window
from cnnviz.paint.canvas import BODY, LINE, SMALL, Canvas, Hit, cell_rect, text_width
from cnnviz.paint.grids import Grid, draw_grid, ink_on
from cnnviz.paint.leaders import hatch
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.scales import Scale
from cnnviz.paint.tiling import best_across
from cnnviz.story.numbers import full

PADDING, GAP = -1, -2
# More cells than this get one box between them.
MOST_MARKS = 16
TO_COME = "still to come"


@dataclass(frozen=True)
class Sheet:
    """Numbers laid out for a panel."""

    title: str
    tensor: ArrayRef | None
    array: Array
    scale: Scale
    # For each drawn cell, its flat position in the array; or PADDING; or a GAP between maps.
    places: Array
    # Like the array: False where it is not worked out yet.
    done: Array | None = None
    # Set if the numbers are not the tensor's final values, such as "so far".
    meaning: str = ""
    # The step to preview when a cell of the array is pointed at.
    step: Callable[[Index], Index | None] | None = None
    # Set if the array is only this map of the tensor.
    channel: int | None = None
    # False where the padding takes no part, so that it must not look like zeros.
    zero_padded: bool = True


@dataclass(frozen=True)
class Panel:
    """Where a sheet was drawn."""

    rect: QRectF
    sheet: Sheet

    def cells(self, row: float, column: float, rows: int = 1, columns: int = 1) -> QRectF:
        return cell_rect(self.rect, self.sheet.places.shape, row, column, rows, columns)

    def locate(self, at: Index) -> QRectF | None:
        """The place of one of the tensor's cells, if it is on this sheet."""
        sheet = self.sheet
        if sheet.channel is not None:
            if at[0] != sheet.channel:
                return None
            at = at[1:]
        found = np.argwhere(sheet.places == ravel(at, sheet.array.shape))
        return self.cells(*found[0].tolist()) if len(found) else None


@lru_cache(maxsize=8)  # One for a photo's maps is megabytes.
def tiled(shape: Shape, aspect: float = 1.0) -> Array:
    """Places for a whole array: a short row as a column, a long one wrapped, maps as tiles."""
    size = math.prod(shape)
    if size == shape[0]:
        columns = 1 if size <= 12 else math.ceil(math.sqrt(size * aspect))
        columns = next((n for n in range(columns, columns + 4) if size % n == 0), columns)
        places = np.append(np.arange(size), [GAP] * (-size % columns))
        return frozen(places.astype(int).reshape(-1, columns))
    if len(shape) == 2:
        return frozen(np.arange(size).reshape(shape))
    height, width = shape[-2:]
    count = size // (height * width)
    across = best_across(count, (width + 1) / (height + 1), 1000 * aspect, 1000)[0]
    if (slices := math.prod(shape[1:-2])) > 1:  # A filter's slices make one row.
        across = slices
    down = -(-count // across)
    tiles = np.full((down * across, height + 1, width + 1), GAP)
    tiles[:count, :height, :width] = np.arange(size).reshape(count, height, width)
    joined = tiles.reshape(down, across, height + 1, width + 1).transpose(0, 2, 1, 3)
    return frozen(joined.reshape(down * (height + 1), -1)[:-1, :-1])


@lru_cache(maxsize=64)
def padded(window: Window) -> Array:
    cells = np.arange(window.rows.length * window.columns.length)
    return window.pad(cells.reshape(window.rows.length, -1), PADDING)


def draw_panel(canvas: Canvas, area: QRectF, sheet: Sheet) -> Panel:
    places = sheet.places
    rows, columns = places.shape
    room = area.adjusted(0, LINE, 0, -LEGEND)
    side = min(room.width() / columns, room.height() / rows, 56)
    # Very thin arrays are stretched, or they could not be seen.
    width = max(side * columns, min(room.width(), 64) if columns == 1 else 0)
    least = max(28, 8 * rows) if columns > 8 * rows else 28
    height = max(side * rows, min(room.height(), least))
    rect = QRectF(
        round(room.center().x() - width / 2), round(room.center().y() - height / 2), width, height
    )
    chart = QRectF(rect.left(), rect.top(), width, 0)
    if sheet.channel is not None and rows == 1 and columns > 1 and room.height() > height + 30:
        rise = min(90, room.height() - height)
        rect.translate(0, round(rise / 2))
        chart = QRectF(rect.left(), rect.top() - rise, width, rise - 5)
    title = QRectF(area.left() - 8, chart.top() - LINE - 1, area.width() + 16, LINE)
    size = BODY if text_width(sheet.title) <= title.width() else SMALL
    canvas.text(title, sheet.title, size, canvas.theme.muted)

    inside = places >= 0
    values = np.where(inside, sheet.array.take(places, mode="clip"), 0)
    shown = places != GAP if sheet.zero_padded else inside
    if sheet.done is not None:
        shown = shown & (sheet.done.take(places, mode="clip") | ~inside)

    def hit(row: int, column: int) -> Hit | None:
        place = int(places[row, column])
        if place < 0:
            return Hit("padding") if place == PADDING else None
        at = unravel(place, sheet.array.shape)
        if sheet.channel is not None:
            at = (sheet.channel, *at)
        cell = Cell(sheet.tensor, at) if sheet.tensor else None
        name = f"{cell} {sheet.meaning}".strip() if cell else sheet.meaning
        step = sheet.step(at) if sheet.step else None
        return Hit(f"{name} = {full(values[row, column])}", cell, step)

    draw_grid(canvas, rect, Grid("", values, sheet.scale, hit, shown), gaps=False)
    if sheet.done is not None:
        _name_the_grey(canvas, rect, shown)
    if chart.height():
        _draw_signal(canvas, chart, values[0], shown[0])
    legend = min(area.width(), max(rect.width(), 150))
    draw_legend(
        canvas,
        QRectF(rect.center().x() - legend / 2, rect.bottom() + 2, legend, LEGEND - 2),
        sheet.scale,
    )
    return Panel(rect, sheet)


def _name_the_grey(canvas: Canvas, rect: QRectF, shown: Array) -> None:
    """Where enough of a map's foot is not worked out yet."""
    foot = QRectF(rect.left(), rect.bottom() - LINE - 4, rect.width(), LINE)
    row = int(len(shown) * (foot.top() - rect.top()) / rect.height())
    if row > 0 and not shown[row - 1 :].any() and text_width(TO_COME, SMALL) + 8 <= rect.width():
        canvas.text(foot, TO_COME, SMALL, canvas.theme.muted)


def _draw_signal(canvas: Canvas, rect: QRectF, values: Array, shown: Array) -> None:
    """A map of one row is a signal, and is best seen as a line."""
    reach = float(np.abs(values).max()) or 1.0
    is_signed = values.min() < 0
    zero, height = (
        (rect.center().y(), rect.height() / 2) if is_signed else (rect.bottom(), rect.height())
    )
    canvas.line([QPointF(rect.left(), zero), QPointF(rect.right(), zero)], canvas.theme.border, 1)
    known = np.flatnonzero(shown)[:: 1 + len(values) // 300]
    xs = rect.left() + (known + 0.5) * rect.width() / len(values)
    ys = zero - values[known] / reach * height
    canvas.line(map(QPointF, xs.tolist(), ys.tolist()), canvas.theme.muted, 1)


def box_around(canvas: Canvas, panel: Panel, factor: Factor) -> QRectF | None:
    """Mark the cells of a panel that a factor reads. Gives the box around them, if any."""
    assert factor.places is not None
    sheet = panel.sheet
    wanted = factor.places[factor.places >= 0] - (sheet.channel or 0) * sheet.array.size
    is_read = np.zeros(sheet.array.size + 2, bool)  # The last two are for GAP and PADDING.
    is_read[wanted[(wanted >= 0) & (wanted < sheet.array.size)]] = True
    found = np.argwhere(is_read[sheet.places])
    if not len(found):
        return None
    (top, left), (rows, columns) = found.min(axis=0).tolist(), (np.ptp(found, axis=0) + 1).tolist()
    box = panel.cells(top, left, rows, columns)
    if len(found) == rows * columns or len(found) > MOST_MARKS:
        return mark(canvas, box)
    for row, column in found.tolist():
        mark(canvas, panel.cells(row, column))
    return box


def draw_margins(canvas: Canvas, panel: Panel, window: Window, stamps: bool) -> None:
    """Mark where the padding begins, and hatch any cells that no window reaches.

    Where the window stamps, the cells that are hatched are those that output padding adds.
    """
    rows, columns = window.rows, window.columns
    inner = panel.cells(rows.before, columns.before, rows.length, columns.length)
    if window.padded != (rows.length, columns.length):
        canvas.outline(inner, canvas.theme.muted, 1, dashed=True)
    whole, spare = (
        inner if stamps else panel.rect,
        panel.cells(0, 0, rows.left_over, columns.left_over),
    )
    if rows.left_over:
        hatch(canvas, whole.adjusted(0, whole.height() - spare.height(), 0, 0))
    if columns.left_over:
        hatch(canvas, whole.adjusted(whole.width() - spare.width(), 0, 0, -spare.height()))


def draw_window(canvas: Canvas, panel: Panel, window: Window, row: float, column: float) -> QRectF:
    """The amber window at one position on a padded map."""
    top, left = row * window.rows.stride, column * window.columns.stride
    rect = panel.cells(top, left, window.rows.span, window.columns.span)
    if window.dilation == (1, 1):
        return mark(canvas, rect)
    canvas.outline(rect, canvas.theme.amber, 1, dashed=True)
    for down, across in np.ndindex(window.size):
        tap = panel.cells(top + down * window.dilation[0], left + across * window.dilation[1])
        canvas.outline(tap, canvas.theme.amber, 1.5)
    return rect


def mark(canvas: Canvas, rect: QRectF, colour: str | None = None) -> QRectF:
    """Outline some cells, grown if need be so that the mark can be seen."""
    across, down = max(0, 7 - rect.width()) / 2, max(0, 7 - rect.height()) / 2
    grown = rect.adjusted(-across, -down, across, down)
    # A rim, or it would vanish on cells of its own colour.
    canvas.outline(grown, canvas.theme.panel if colour else ink_on(0xFFFFFF), 3.6)
    canvas.outline(grown, colour or canvas.theme.amber, 2)
    return grown
