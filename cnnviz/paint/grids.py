"""Grids of coloured numbers, by themselves, side by side, or as the rows of a table."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, QRectF, QSizeF

from cnnviz.core.arrays import Array, Index
from cnnviz.core.terms import Factor
from cnnviz.paint.canvas import BODY, LINE, SMALL, Canvas, Hit, cell_rect, edges, text_width
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.scales import Scale, colour_table
from cnnviz.story.equations import Shown, shown_factor
from cnnviz.story.numbers import full, is_exact, number

SMALLEST_TEXT = 10
MOST_NUMBERS = 170
OPERATOR_WIDTH = 30
SINGLE_WIDTH = 72
# A level of the ink scale.
PALE_GREY = 26

Lookup = Callable[[int, int], Hit | None]


class Grid(NamedTuple):
    title: str
    values: Array
    scale: Scale
    hit: Lookup
    # False at cells that are not worked out yet.
    shown: Array | None = None
    # Writes a value with about so many decimals.
    write: Callable[[float, int], str] = number
    # If its numbers would be smaller than this, it has none.
    smallest_text: int = SMALLEST_TEXT


def hit_of(shown: Shown) -> Hit:
    return Hit(shown.description, shown.cell)


def factor_grid(title: str, factor: Factor, scale: Scale, first: Index = ()) -> Grid:
    """The 2-D slice of a factor that lies at the first indices."""
    return Grid(
        title,
        factor.values[first],
        scale,
        lambda row, column: hit_of(shown_factor(factor, (*first, row, column))),
    )


def worked_grid(
    title: str, values: Array, scale: Scale, meaning: str, shown: Array | None = None
) -> Grid:
    """Numbers met on the way to a result, which are not cells of the trace."""
    return Grid(
        title,
        values,
        scale,
        lambda row, column: Hit(f"{meaning} = {full(values[row, column])}"),
        shown,
    )


def product_grid(grid: Grid, first: Grid, second: Grid) -> Grid:
    """Pointing at a product spells it out, and clicking it follows its first factor."""

    def hit(row: int, column: int) -> Hit:
        values = [float(each.values[row, column]) for each in (first, second, grid)]
        one, other, product = map(full, values)
        sign = "=" if all(is_exact(full(value), value) for value in values) else "≈"
        source = first.hit(row, column)
        return Hit(f"{one} × {other} {sign} {product}", source.cell if source else None)

    return grid._replace(hit=hit)


def equals_sign(grids: Iterable[Grid]) -> str:
    """=, or ≈ if any of the grids' numbers may be rounded."""
    for grid in grids:
        for value in grid.values.ravel().tolist():
            if not is_exact(grid.write(value, 2), value):
                return "≈"
    return "="


def single(title: str, shown: Shown, scale: Scale, visible: bool = True) -> Grid:
    value = np.array([[shown.value]])
    return Grid(title, value, scale, lambda *_: hit_of(shown), np.array([[visible]]))


def arriving(shape: tuple[int, ...], share: float) -> Array:
    """True at the first cells, in reading order."""
    size = shape[0] * shape[1]
    return np.asarray(np.arange(size).reshape(shape) < share * size)


def draw_grid(canvas: Canvas, rect: QRectF, grid: Grid, gaps: bool = True) -> None:
    """With its numbers, if they fit in the cells. Without gaps, it is drawn as a map."""
    values, theme = grid.values, canvas.theme
    shape = values.shape
    colours = grid.scale.colours(values, theme)
    if grid.shown is not None:
        # Cells still to come are grey on a map, so that they do not pass for zeros.
        colours = np.where(
            grid.shown, colours, colour_table("ink", theme)[0 if gaps else PALE_GREY]
        )
    left, top, width, height = edges(rect)
    width, height = width / shape[1], height / shape[0]
    canvas.spots.add_grid(rect, shape, grid.hit)
    lettering = _lettering(grid, width, height)
    canvas.cells(rect, colours)
    if values.size > 1 and (lettering or (gaps and min(width, height) >= 8)):
        canvas.rules(rect, shape, theme.border)
    canvas.outline(rect, theme.border, 1)
    if lettering is None:
        return
    texts, size = lettering
    left, top, grounds = left + width / 2, top + height / 2, colours.ravel().tolist()
    shown = range(values.size) if grid.shown is None else np.flatnonzero(grid.shown).tolist()
    across = shape[1]
    cells = (
        (left + at % across * width, top + at // across * height, texts[at], ink_on(grounds[at]))
        for at in shown
    )
    canvas.numbers(cells, size)
    canvas.obstacles.append(rect)


@lru_cache(maxsize=2048)
def ink_on(ground: int) -> str:
    """Dark or white, whichever can be read on a 0xAARRGGBB ground."""
    lightness = 0.3 * (ground >> 16 & 255) + 0.6 * (ground >> 8 & 255) + 0.1 * (ground & 255)
    return "#141922" if lightness > 133 else "#ffffff"


def _lettering(grid: Grid, width: float, height: float) -> tuple[list[str], int] | None:
    """The most digits, then the largest type, that fit every cell."""
    if grid.values.size > MOST_NUMBERS or height < SMALLEST_TEXT + 3 or width < 14:
        return None
    largest = int(min(15, max(SMALLEST_TEXT, height * 0.55)))
    # The last choice gives up the space that keeps neighbours apart.
    choices = (3, min(BODY, largest), 7), (2, SMALLEST_TEXT, 7), (2, grid.smallest_text, 3)
    values, written = grid.values.ravel().tolist(), 0
    for decimals, least, space in choices:
        if decimals != written:
            texts = list(map(grid.write, values, repeat(written := decimals)))
            widest = max(map(text_width, set(texts), repeat(largest)))
        size = min(largest, int(largest * (width - space) / widest))
        if size >= least:
            return texts, size
    return None


def draw_row(canvas: Canvas, area: QRectF, parts: Sequence[Grid | str]) -> list[QRectF]:
    """Titled grids side by side, with operators between them. Gives each grid's place."""
    grids = [part for part in parts if isinstance(part, Grid)]
    unexplained = {grid.scale for grid in grids if grid.values.size > 1} - canvas.legends
    if unexplained:
        area = area.adjusted(0, 0, 0, -LEGEND)
    sizes = _sizes(area, parts)
    slots = _slots(area, parts, sizes)
    x, middle = area.center().x() - sum(slots) / 2, area.center().y() + LINE / 2
    places = []
    for part, slot, size in zip(parts, slots, sizes, strict=True):
        if isinstance(part, str):
            sign = equals_sign(grids) if part == "=" else part
            canvas.text(QRectF(x, middle - 12, slot, 24), sign, 19, canvas.theme.muted)
        else:
            corner = QPoint(round(x + (slot - size.width()) / 2), round(middle - size.height() / 2))
            rect = QRectF(corner, size)
            title = QRectF(x - 13, rect.top() - LINE - 1, slot + 26, LINE)
            canvas.text(title, part.title, bold=True)
            draw_grid(canvas, rect, part)
            is_empty = part.shown is not None and not part.shown.any()
            if part.values.size > 1 and not is_empty and part.scale not in canvas.legends:
                foot = QRectF(x - 8, rect.bottom() + 2, slot + 16, LEGEND - 2)
                draw_legend(canvas, foot.adjusted(8, 0, -8, 0) if slot > 130 else foot, part.scale)
            places.append(rect)
        x += slot
    return places


def _sizes(area: QRectF, parts: Sequence[Grid | str]) -> list[QSizeF]:
    """Operators and single numbers have fixed widths. The other grids share one size of cell."""
    shapes = [part.values.shape for part in parts if isinstance(part, Grid)]
    large = [shape for shape in shapes if shape != (1, 1)]
    fixed = OPERATOR_WIDTH * (len(parts) - len(shapes)) + SINGLE_WIDTH * (len(shapes) - len(large))
    tallest = area.height() - LINE
    width = height = 48.0
    if large:
        width = min(64, (area.width() - fixed) / sum(columns for _, columns in large))
        height = min(54, tallest / max(rows for rows, _ in large), width)
        # Cells are wider than they are tall only for the sake of their numbers.
        holds_numbers = height >= SMALLEST_TEXT + 3 and width >= 28
        width = min(width, max(1.7 * height, 40)) if holds_numbers else height

    def size_of(part: Grid | str) -> QSizeF:
        if isinstance(part, str):
            return QSizeF(OPERATOR_WIDTH, 0)
        if part.values.size == 1:
            return QSizeF(SINGLE_WIDTH, min(48, max(height, 34), tallest))
        rows, columns = part.values.shape
        return QSizeF(width * columns, height * rows)

    return [size_of(part) for part in parts]


def _slots(area: QRectF, parts: Sequence[Grid | str], sizes: list[QSizeF]) -> list[float]:
    """A title may be wider than its grid, where there is room to spare."""
    widths = [size.width() for size in sizes]
    wanted = [
        0 if isinstance(part, str) else max(0, text_width(part.title, BODY, True) - width - 20)
        for part, width in zip(parts, widths, strict=True)
    ]
    share = min(1, max(0, area.width() - sum(widths)) / (sum(wanted) or 1))
    return [width + share * extra for width, extra in zip(widths, wanted, strict=True)]


def draw_table(
    canvas: Canvas, area: QRectF, heads: Sequence[str], rows: Sequence[Grid], marked: int | None
) -> QRectF:
    """Named rows of numbers under column heads. Gives the place of the numbers."""
    names = max(text_width(row.title) for row in rows) + 10
    width = min(84, (area.width() - names) / len(heads))
    height = min(40, (area.height() - LINE) / len(rows))
    left = area.center().x() + (names - width * len(heads)) / 2
    top = area.center().y() + (LINE - height * len(rows)) / 2
    body = QRectF(round(left), round(top), width * len(heads), height * len(rows))
    shape = (len(rows), len(heads))
    for column, head in enumerate(heads):
        place = cell_rect(body, shape, 0, column)
        colour = canvas.theme.text if column == marked else canvas.theme.muted
        canvas.text(
            QRectF(place.left() + 1, top - LINE, width - 2, LINE),
            head,
            SMALL,
            colour,
            column == marked,
        )
    for place_in_table, row in enumerate(rows):
        rect = cell_rect(body, shape, place_in_table, 0, 1, len(heads)).adjusted(0, 1.5, 0, -1.5)
        canvas.text(
            QRectF(left - names, rect.top(), names - 8, rect.height()), row.title, align="right"
        )
        draw_grid(canvas, rect, row)
    if marked is not None:
        canvas.outline(cell_rect(body, shape, 0, marked, len(rows)), canvas.theme.amber, 2, 3)
    return body
