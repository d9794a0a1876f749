"""Non-maximum suppression, a kept box at a time, with the IoU that decides each rival's fate."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.arrays import Array, Pair
from cnnviz.core.boxes import Boxes, SuppressionStep
from cnnviz.core.network import Trace
from cnnviz.files.finding import detection_of
from cnnviz.paint.canvas import BODY, LARGE, SMALL, Canvas, Hit, cell_rect, fitted
from cnnviz.paint.equations import draw_line
from cnnviz.paint.found import draw_boxes, draw_input, draw_tag, spot_hit
from cnnviz.paint.marks import VERDICTS, box_colour, box_rect
from cnnviz.paint.scales import Scales
from cnnviz.paint.scenes import spot as spots
from cnnviz.paint.scenes.panels import TITLE, draw_title
from cnnviz.story.equations import Shown, equation
from cnnviz.story.findings import answer_text, suppression_of
from cnnviz.story.numbers import counted, percent

KEPT, DROPPED = VERDICTS["right"], VERDICTS["wrong"]


def suppression_subject(trace: Trace, wanted: int | None) -> str:
    suppression = suppression_of(trace)
    stop, count = suppression.stop(wanted), len(suppression.steps)
    return (
        "the candidates"
        if not stop
        else "what is left"
        if stop > count
        else f"step {stop} of {count}"
    )


def suppression_sentence(trace: Trace, wanted: int | None) -> str:
    suppression, task = suppression_of(trace), detection_of(trace.network)
    stop, count = suppression.stop(wanted), len(suppression.candidates)
    if not count:
        return f"No cell scores {task.least_score:g} or more, so there is no candidate."
    if not stop:
        return (
            f"Each cell that scores {task.least_score:g} or more (a dot) puts its box forward. "
            "Cells near one another see the same thing, so their boxes pile up."
        )
    if stop > len(suppression.steps):
        return f"No candidate is left to judge. The answer is {answer_text(trace)}."
    return (
        "The best box that is left is kept. Any other whose IoU with it is over "
        f"{task.most_overlap:g} is taken for the same thing, and dropped."
    )


def draw_suppression(
    canvas: Canvas, rect: QRectF, scales: Scales, wanted: int | None, spot: Pair | None
) -> None:
    trace = scales.trace
    candidates, steps = suppression = suppression_of(trace)
    stop, names = suppression.stop(wanted), trace.network.class_names
    step = steps[stop - 1] if 0 < stop <= len(steps) else None
    part = spots.around(candidates.corners, trace)
    room, details = spots.split(rect, spots.aspect_of(trace, part))
    window = fitted(room.adjusted(0, TITLE, 0, 0), spots.aspect_of(trace, part), 1)
    cells, found = trace.output[0].size, counted(len(candidates), "candidate")
    draw_title(
        canvas,
        QRectF(room.left(), window.top(), room.width(), 0),
        f"{cells:,} cells → {found} → {len(steps)} kept",
    )
    canvas.landmarks["boxes"] = window
    with spots.closed_in(canvas, window, part) as place:
        draw_input(canvas, place, scales, 0.55)

    def draw_cell(box: int, colour: str) -> None:
        """Boxes of one thing nearly coincide, so each also shows where it came from."""
        cell = cell_rect(place, trace.output.shape[1:], *candidates.cells[box])
        canvas.dot(cell.center(), colour, min(5, cell.width() / 8))

    waiting = step.others if step else np.arange(0 if stop else len(candidates))
    for other in waiting[::-1].tolist():
        colour = canvas.theme.muted if step else box_colour(int(candidates.labels[other]))
        canvas.outline(
            box_rect(place, candidates.corners[other]), colour, 1.5 if len(waiting) < 40 else 0
        )
        draw_cell(other, colour)
    kept = np.array([each.kept for each in steps[: max(0, stop - 1)]], int)
    draw_boxes(canvas, place, candidates.take(kept), names, BODY + 1, window)
    if step is None:
        _draw_list(
            canvas,
            details,
            trace.answer if stop else candidates,
            names,
            "Kept" if stop else "Candidates, best first",
        )
        return
    for other in step.others[step.dropped].tolist():
        canvas.outline(box_rect(place, candidates.corners[other]), DROPPED, 2, dashed=True)
        draw_cell(other, DROPPED)
    draw_cell(step.kept, KEPT)
    best = box_rect(place, candidates.corners[step.kept])
    canvas.outline(best, KEPT, 3)
    draw_tag(canvas, best, window, f"keep {names[candidates.labels[step.kept]]}", KEPT, BODY + 1)
    _draw_step(canvas, details, trace, step, spot)


def _rows(area: QRectF, count: int) -> list[QRectF]:
    count = max(1, min(count, int(area.height() // 18)))
    height = min(26, area.height() / count)
    return [
        QRectF(area.left(), area.top() + n * height, area.width(), height) for n in range(count)
    ]


def _draw_name(
    canvas: Canvas, line: QRectF, boxes: Boxes, box: int, names: tuple[str, ...]
) -> Pair:
    """Gives its cell."""
    room = QRectF(line.left(), line.top(), 112, line.height())
    canvas.text(
        room.adjusted(0, 0, -56, 0), names[boxes.labels[box]], BODY + 1, bold=True, align="left"
    )
    canvas.text(room, percent(float(boxes.scores[box])), BODY, align="right")
    row, column = boxes.cells[box].tolist()
    return row, column


def _draw_list(
    canvas: Canvas, area: QRectF, boxes: Boxes, names: tuple[str, ...], title: str
) -> None:
    width = min(area.width(), 460)
    area = QRectF(area.center().x() - width / 2, area.top(), width, area.height())
    rows = _rows(area.adjusted(0, TITLE, 0, 0), len(boxes))[: len(boxes)]
    spots.draw_heading(
        canvas, area, title if len(rows) == len(boxes) else f"{title}: {len(rows)} of {len(boxes)}"
    )
    for box, line in enumerate(rows):
        row, column = _draw_name(canvas, line, boxes, box, names)
        bar = QRectF(line.left() + 120, line.center().y() - 6, line.width() - 250, 12)
        canvas.bar(bar, float(boxes.scores[box]), box_colour(int(boxes.labels[box])))
        canvas.text(line, f"row {row}, column {column}", SMALL, canvas.theme.muted, align="right")
        canvas.spots.add(line, spot_hit("Click for its arithmetic.", (row, column)))


def _draw_step(
    canvas: Canvas, details: QRectF, trace: Trace, step: SuppressionStep, spot: Pair | None
) -> None:
    candidates, names = suppression_of(trace).candidates, trace.network.class_names
    most, theme = detection_of(trace.network).most_overlap, canvas.theme
    table, working = spots.halves(details)
    canvas.landmarks |= {"rivals": table, "iou": working}
    if not len(step.others):
        spots.draw_heading(canvas, table, "No other box is left")
        return
    order = np.argsort(-step.ious, kind="stable").tolist()
    rows = _rows(table.adjusted(0, TITLE, 0, 0), len(order))
    some = "" if len(rows) == len(order) else f" (top {len(rows)} of {len(order)})"
    spots.draw_heading(canvas, table, f"The others' IoU with it{some}")
    chosen = next((n for n in order if tuple(candidates.cells[step.others[n]]) == spot), order[0])
    for rival, line in zip(order, rows, strict=False):
        if rival == chosen:
            canvas.fill(line.adjusted(-4, 0, 4, 0), theme.tint(theme.amber, 0.16), 4)
        row, column = _draw_name(canvas, line, candidates, int(step.others[rival]), names)
        iou, is_dropped = float(step.ious[rival]), bool(step.dropped[rival])
        bar = QRectF(line.left() + 120, line.center().y() - 6, line.width() - 230, 12)
        canvas.bar(bar, iou, DROPPED if is_dropped else theme.muted)
        canvas.fill(
            QRectF(bar.left() + most * bar.width() - 1, line.top(), 2, line.height()), theme.text
        )
        written = f"{iou:.2f}" if iou >= 0.005 or not iou else "<0.01"
        canvas.text(line.adjusted(0, 0, -66, 0), written, BODY + 1, bold=True, align="right")
        fate, colour = ("dropped", theme.error) if is_dropped else ("stays", theme.muted)
        canvas.text(line, fate, BODY, colour, is_dropped, "right")
        canvas.spots.add(
            line, Hit("Click to see this IoU worked out.", action=("rival", f"{row},{column}"))
        )
    sides = np.tile(trace.input.shape[:0:-1], 2)
    _draw_iou(canvas, working, *(candidates.corners[[step.kept, step.others[chosen]]] * sides))


def _draw_iou(canvas: Canvas, area: QRectF, kept: Array, rival: Array) -> None:
    """The two boxes, given in pixels, with what they share filled in."""
    area = spots.draw_heading(canvas, area, "IoU: intersection over union, in pixels")
    area.setHeight(min(area.height(), 130))
    one, other = (QRectF(QPointF(*box[:2]), QPointF(*box[2:])) for box in (kept, rival))
    both, bounds = one.intersected(other), one.united(other)
    room = fitted(
        QRectF(area.left() + 2, area.top() + 2, 96, area.height() - 4),
        bounds.width(),
        bounds.height(),
    )

    def placed(box: QRectF) -> QRectF:
        zoom = room.width() / bounds.width()
        return QRectF(room.topLeft() + (box.topLeft() - bounds.topLeft()) * zoom, box.size() * zoom)

    for box in (one, other):
        canvas.fill(placed(box), canvas.theme.soft)
    if not both.isEmpty():
        canvas.fill(placed(both), canvas.theme.tint(canvas.theme.amber, 0.55))
    canvas.outline(placed(one), KEPT, 2)
    canvas.outline(placed(other), DROPPED, 2, dashed=True)
    first, second, shared = (
        Shown(box.width() * box.height(), digits=4) for box in (one, other, both)
    )
    union = Shown(first.value + second.value - shared.value, digits=4)
    lines = [
        equation(
            "shared:",
            Shown(both.width(), digits=4),
            "×",
            Shown(both.height(), digits=4),
            "=",
            shared,
        ),
        equation("union:", first, "+", second, "−", shared, "=", union),
        equation("IoU:", shared, "÷", union, "=", Shown(shared.value / union.value)),
    ]
    for line, rect in zip(
        lines, _rows(area.adjusted(112, max(0, area.height() - 78) / 2, 0, 0), 3), strict=False
    ):
        draw_line(canvas, rect, line, LARGE - 1, "left")
