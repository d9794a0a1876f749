"""What a box and a pixel have in common: a place, a receptive field and a softmax of their own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.analysis.scores import softmax
from cnnviz.core.analysis.spots import best_score, score_names, scores_at
from cnnviz.core.arrays import Array, Pair
from cnnviz.core.network import Trace
from cnnviz.core.terms import Cell
from cnnviz.files.prepare.regions import WHOLE, Region, in_region, spanning
from cnnviz.paint.canvas import BODY, LINE, SMALL, Canvas, Hit, cell_rect, fitted, text_width
from cnnviz.paint.equations import draw_line
from cnnviz.paint.found import spot_hit
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.marks import VERDICTS, box_rect, draw_verdicts
from cnnviz.paint.overlay import draw_field, field_of
from cnnviz.paint.scales import Scale
from cnnviz.paint.scenes.panels import TITLE, draw_title
from cnnviz.story.equations import Line
from cnnviz.story.numbers import full, number, percent

# The least that the numbers beside or below the pictures need.
DETAILS_WIDTH, DETAILS_HEIGHT = 400, 150
BUTTONS = 26
LEFT_OUT = "This pixel is left out of the loss"


def split(rect: QRectF, aspect: float, words: float = TITLE) -> tuple[QRectF, QRectF]:
    """Room for pictures so many times as wide as high, with their words; and for the details.

    The details lie below or to the right, whichever leaves the pictures larger.
    """
    above = min(rect.width() / aspect, rect.height() - DETAILS_HEIGHT - words - 8)
    beside = min((rect.width() - DETAILS_WIDTH - 16) / aspect, rect.height() - words)
    pictures, details = QRectF(rect), QRectF(rect)
    if above > beside:
        pictures.setHeight(above + words)
        details.setTop(pictures.bottom() + 8)
    else:
        pictures.setWidth(beside * aspect)
        details.setLeft(pictures.right() + 16)
    return pictures, details


def halves(details: QRectF) -> tuple[QRectF, QRectF]:
    """Side by side if there is room, and else one above the other."""
    if details.width() >= 1.8 * DETAILS_WIDTH:
        width = details.width() / 2 + 16
        return details.adjusted(8, 0, -width, 0), details.adjusted(width, 0, 0, 0)
    spare = max(0, details.height() - 300) / 2
    first, second = details.adjusted(0, spare, 0, -spare), details.adjusted(0, spare, 0, -spare)
    first.setHeight(0.42 * first.height())
    second.setTop(first.bottom() + 4)
    return first, second


def titled_rooms(
    canvas: Canvas, area: QRectF, aspect: float, titles: Sequence[str]
) -> list[QRectF]:
    """For pictures so many times as wide as high, each with a line below it."""
    count = len(titles)

    def rooms_in(shape: Pair) -> list[QRectF]:
        slots = (cell_rect(area, shape, *divmod(place, shape[1])) for place in range(count))
        return [fitted(slot.adjusted(5, TITLE, -5, -LEGEND - 2), aspect, 1) for slot in slots]

    ways = [rooms_in((rows, -(-count // rows))) for rows in (1, 2) if rows * 80 < area.height()]
    rooms = max(ways or [rooms_in((1, count))], key=lambda rooms: rooms[0].width())
    for room, title in zip(rooms, titles, strict=True):
        draw_title(canvas, room, title)
    return rooms


def aspect_of(trace: Trace, part: Region = WHOLE) -> float:
    (_, height, width), (left, top, right, bottom) = trace.input.shape, part
    return float(width * (right - left) / (height * (bottom - top)))


def around(corners: Array, trace: Trace) -> Region:
    """The whole cells of the grid that hold these boxes, and some room for their names."""
    if not len(corners):
        return WHOLE
    cells = np.array(trace.output.shape[:0:-1])
    low = np.floor(corners[:, :2].min(axis=0) * cells - (0.3, 0.7)).clip(0) / cells
    high = np.minimum(np.ceil(corners[:, 2:].max(axis=0) * cells + 0.3) / cells, 1)
    return spanning(low, high - low)


@contextmanager
def closed_in(canvas: Canvas, window: QRectF, part: Region) -> Iterator[QRectF]:
    """Gives the place for the whole input at which just this part of it shows in the window."""
    with canvas.clipped(window):
        yield box_rect(window, in_region(np.array(WHOLE), part))
    canvas.outline(window, canvas.theme.border, 1)


def draw_values(
    canvas: Canvas, place: QRectF, values: Array, scale: Scale, meaning: str, part: Region = WHOLE
) -> None:
    """A map that is worked out from the pass, with its legend. NaN is a place that is left out."""
    left, top, right, bottom = (
        np.rint(np.multiply(part, values.shape[::-1] * 2)).astype(int).tolist()
    )
    shown = values[top:bottom, left:right]
    canvas.fill(place, canvas.theme.border)
    canvas.cells(place, np.where(np.isnan(shown), 0, scale.colours(shown, canvas.theme)))
    canvas.outline(place, canvas.theme.border, 1)
    margin = max(0, (place.width() - 170) / 2)
    draw_legend(canvas, line_below(place).adjusted(margin, 0, -margin, 0), scale)

    def hit(down: int, across: int) -> Hit:
        row, column = top + down, left + across
        text = f"{meaning} at row {row}, column {column} = {full(values[row, column])}"
        return spot_hit(LEFT_OUT if np.isnan(values[row, column]) else text, (row, column))

    canvas.spots.add_grid(place, shown.shape, hit)


def line_below(place: QRectF) -> QRectF:
    return QRectF(place.left(), place.bottom() + 2, place.width(), LEGEND)


def draw_verdicts_below(canvas: Canvas, place: QRectF) -> None:
    """With no room for swatches, each word stands on its colour."""
    line, spare = line_below(place), (place.width() - 180) / 2
    if spare >= -4:
        draw_verdicts(canvas, line.adjusted(spare, 0, -spare, 0))
        return
    widths = [text_width(word, SMALL) + 5 for word in VERDICTS]
    left = line.center().x() - sum(widths) / 2
    for (word, colour), width in zip(VERDICTS.items(), widths, strict=True):
        patch = QRectF(left, line.top() + 1, width, line.height() - 2)
        canvas.fill(patch, colour)
        canvas.text(patch, word, SMALL, "#000000")
        left += width


def mark_spot(canvas: Canvas, place: QRectF, trace: Trace, spot: Pair) -> None:
    """With a ring that shows on any ground."""
    cell = cell_rect(place, trace.output.shape[1:], *spot)
    grown = max(0, 11 - cell.width()) / 2
    ring = cell.adjusted(-grown, -grown, grown, grown)
    canvas.outline(ring, canvas.theme.panel, 4.5, grown)
    canvas.outline(ring, canvas.theme.text, 2, grown)


def mark_field(canvas: Canvas, place: QRectF, trace: Trace, spot: Pair) -> None:
    field = field_of(trace, Cell(trace.scores, (0, *spot)))
    assert field is not None
    draw_field(canvas, place, field)


def draw_heading(canvas: Canvas, area: QRectF, title: str) -> QRectF:
    """Gives the room below it."""
    line = QRectF(area.left(), area.top(), area.width(), LINE)
    canvas.text(line, title, BODY + 1, bold=True, align="left")
    return area.adjusted(0, LINE + 2, 0, 0)


def draw_softmax(canvas: Canvas, area: QRectF, trace: Trace, spot: Pair, noun: str) -> None:
    """The likeliest classes at one spot. A score can be clicked, for its arithmetic."""
    theme, names, scores = canvas.theme, score_names(trace.network), scores_at(trace, spot)
    canvas.landmarks["softmax"] = area
    area = draw_heading(canvas, area, f"The {noun} at row {spot[0]}, column {spot[1]}: its softmax")
    count = max(2, min(len(names), 5, int(area.height() // 18)))
    height, chances = min(28, area.height() / count), softmax(scores)
    units = np.argsort(-scores, kind="stable")[:count].tolist()
    size = BODY + 2 if height >= 22 else BODY
    indent = min(max(text_width(names[unit], size, True) for unit in units), 110) + 8
    for place, unit in enumerate(units):
        line = QRectF(area.left(), area.top() + place * height, area.width(), height)
        canvas.text(
            QRectF(line.left(), line.top(), indent - 6, height),
            names[unit],
            size,
            bold=not place,
            align="left",
        )
        score = QRectF(line.left() + indent, line.top(), 100, height)
        canvas.text(score, "score", SMALL, theme.muted, align="left")
        colour = theme.of_quantity("value", scores[unit] < 0)
        canvas.text(score, number(scores[unit], 2), size, colour, True, "right")
        cell = Cell(trace.scores, (unit, *spot))
        canvas.spots.add(score, Hit(f"{cell} = {full(scores[unit])}", cell))
        canvas.text(QRectF(score.right(), line.top(), 28, height), "→", size, theme.muted)
        bar = QRectF(score.right() + 28, line.center().y() - 6, 0, 12)
        bar.setRight(line.right() - 64)
        canvas.bar(bar, chances[unit], theme.forward)
        canvas.text(line, percent(chances[unit]), size, bold=not place, align="right")


def draw_working(
    canvas: Canvas, area: QRectF, title: str, lines: Sequence[Line], trace: Trace, spot: Pair
) -> None:
    """A few equations, and the ways on from this spot."""
    canvas.landmarks["working"] = area
    area = draw_heading(canvas, area, title)
    has_buttons = area.height() >= 17 * len(lines) + BUTTONS
    height = min(26, (area.height() - (BUTTONS + 2) * has_buttons) / max(1, len(lines)))
    for place, line in enumerate(lines):
        rect = QRectF(area.left(), area.top() + place * height, area.width(), height)
        draw_line(canvas, rect, line, BODY + 2 if height >= 21 else BODY, "left")
    if has_buttons:
        back = QRectF(area.left(), area.top() + len(lines) * height + 3, 180, BUTTONS - 2)
        canvas.button(back, "Where its score came from", ("", ""))
        canvas.spots.add(back, Hit(cell=best_score(trace, spot)))
        canvas.button(back.adjusted(188, 0, 124, 0), "Why this one?", ("why", ""))
