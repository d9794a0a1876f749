"""The Build view's diagram of volumes, as a figure for a slide or a report."""

import math
from itertools import product

from PySide6.QtCore import QRectF

from cnnviz.export.figure import Figure
from cnnviz.paint.canvas import BODY, Canvas
from cnnviz.paint.flow import Slot
from cnnviz.paint.volumes import COLOURS, DETAILS, Volumes, stage_colour
from cnnviz.workbench.board.survey import Survey

SHAPES = "Shapes are channels × height × width."
MARGIN, HEAD, FOOT, ROW_GAP = 16, 38, 30, 10
# Slides of 16:9. On a wider one the type is smaller.
WIDTHS = (960, 1280)
MOST_ROWS, TALLEST_ROW, LOW_ROW = 3, 340, 220

# A diagram, and the slots in each row of the slide.
Wrapped = tuple[Volumes, list[list[Slot]]]


def diagram(survey: Survey) -> Figure:
    """In the most detail that fits a slide, in up to three rows."""
    width, (volumes, rows) = _fullest(survey)
    height, name = width * 9 // 16, survey.draft.name
    title = name if survey.fault else f"{name}: {survey.parameters:,} weights"

    def draw(canvas: Canvas) -> None:
        line = QRectF(MARGIN, 8, width - 2 * MARGIN, 24)
        canvas.text(line, title, 18, bold=True, align="left")
        line.moveTop(height - FOOT + 2)
        note = f"{volumes.legend} {COLOURS} {SHAPES}"
        canvas.text(line, note, BODY, canvas.theme.muted, align="left")
        pitch = volumes.height + ROW_GAP
        top = (HEAD + height - FOOT - len(rows) * pitch + ROW_GAP) / 2
        for number, slots in enumerate(rows):
            left = MARGIN if len(rows) == 1 else MARGIN + 8 - volumes.span(slots).left()
            canvas.painter.save()
            canvas.painter.translate(left, top + number * pitch)
            volumes.draw(canvas, slots=slots)
            if number:
                again = volumes.span(slots[:1]).adjusted(-4, 0, 4, 0)
                canvas.fill(again, stage_colour(canvas.theme), opacity=0.55)
            canvas.restore()

    return Figure(width, height, draw, title, {"network": name})


def _fullest(survey: Survey) -> tuple[int, Wrapped]:
    # Shorter names and smaller type come before another row, which would cut the network up.
    folded = [detail for detail in DETAILS if not detail.every_shape]
    counts = range(1, MOST_ROWS + 1)
    whole = [(d, w, count) for count in counts for d in DETAILS if d.every_shape for w in WIDTHS]
    for detail, width, count in whole + list(product(folded, WIDTHS, counts)):
        if width != WIDTHS[0] and not detail.terse:
            continue  # Short names in large type are better than long ones in small.
        room = width - 2 * MARGIN
        height = (width * 9 // 16 - HEAD - FOOT + ROW_GAP) // count - ROW_GAP
        for tallest in (TALLEST_ROW, LOW_ROW):  # Lower boxes are also narrower.
            volumes = Volumes(survey, room, min(height, tallest), detail)
            rows = _rows(volumes, room - 16) if volumes.width > room else [volumes.flow.slots]
            if 0 < len(rows) <= count:
                return width, (volumes, rows)
    volumes = Volumes(survey, 0, TALLEST_ROW, DETAILS[-1])
    return 16 * math.ceil((volumes.width + 2 * MARGIN) / 16), (volumes, [volumes.flow.slots])


def _rows(volumes: Volumes, width: float) -> list[list[Slot]]:
    """Cut where no link passes by. A row begins with the last volume of the row before, paler.

    Empty if some stretch that cannot be cut is too wide.
    """
    slots = volumes.flow.slots
    places = {slot: place for place, slot in enumerate(slots)}
    passed = {
        place
        for link in volumes.flow.links
        for place in range(places[link.start] + 1, places[link.end])
    }
    cuts = [place for slot, place in places.items() if slot.lanes == 1 and place not in passed]
    rows, start = [], 0
    while start < len(slots) - 1:
        ends = [end for end in cuts if end > start]
        ends = [end for end in ends if volumes.span([slots[start], slots[end]]).width() <= width]
        if not ends:
            return []
        rows.append(slots[start : ends[-1] + 1])
        start = ends[-1]
    return rows
