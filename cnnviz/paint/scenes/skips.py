"""A U-Net as a U: the maps shrink down one side and grow up the other, and skips run across."""

from itertools import groupby, pairwise

from PySide6.QtCore import QLineF, QPointF, QRectF

from cnnviz.core.analysis.skips import Skip, skips_of
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import shape_text
from cnnviz.core.network import Trace
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.paint.canvas import BODY, LARGE, SMALL, Canvas, Hit, fitted
from cnnviz.paint.found import draw_answer, draw_input
from cnnviz.paint.scales import Scales, saturating
from cnnviz.story.findings import answer_text, overlap_of, truth_of
from cnnviz.story.numbers import counted, full
from cnnviz.story.story import Story

WORDS = 32
# Each level's maps are drawn at this share of the size of those above.
SHRINK = 0.8


def skips_sentence(story: Story) -> str:
    text = (
        "Going down, the maps shrink and each cell sees further. Going up they grow again, and a "
        "skip brings back the fine detail that was lost. Click a skip to cut it."
    )
    if any(skip.is_cut for skip in skips_of(story.trace.architecture)):
        text = (
            "A cut skip brings only zeros, so the way up has just the coarse maps to go by. The "
            "network learned with its skips, and has not been trained again. Click to mend it."
        )
    return text


def _stations(architecture: Architecture) -> list[list[str]]:
    """The layers that follow one another at each size of map, up to the scores."""
    head = architecture.scores_layer
    nodes = [node for node in architecture.up_to(head)[:-1] if len(node.shape) == 3]
    nodes = [node for node in nodes if node.shape[-1] > 1]
    return [[node.name for node in run] for _, run in groupby(nodes, lambda node: node.shape[1:])]


def draw_skips(canvas: Canvas, rect: QRectF, story: Story, scales: Scales) -> None:
    trace, architecture = story.trace, story.trace.architecture
    runs = _stations(architecture)
    widths = [architecture[run[-1]].shape[-1] for run in runs]
    levels = [sorted(set(widths), reverse=True).index(width) for width in widths]
    first, *rooms, last = _rooms(rect, [0, *levels, 0], trace)
    draw_input(canvas, first, scales)
    _draw_words(canvas, first, "Picture", shape_text(trace.input.shape[1:]))
    for run, room in zip(runs, rooms, strict=True):
        _draw_maps(canvas, room, trace, run[-1])
    draw_answer(canvas, draw_input(canvas, last, scales), trace)
    is_judged = truth_of(story) is not None
    _draw_words(
        canvas,
        last,
        "Answer",
        f"IoU {overlap_of(trace).iou:.2f}" if is_judged else answer_text(trace),
    )
    for one, other in pairwise([first, *rooms, last]):
        _draw_way(canvas, one, other)
    homes = {name: room for run, room in zip(runs, rooms, strict=True) for name in run}
    for skip in skips_of(architecture):
        if skip.source in homes and skip.join in homes:
            _draw_skip(canvas, homes[skip.source], homes[skip.join], skip, architecture)


def _rooms(rect: QRectF, levels: list[int], trace: Trace) -> list[QRectF]:
    """In a low rect the levels overlap in height, and stand further apart instead."""
    deepest, rooms = max(levels), []
    heights = sum(SHRINK**level for level in range(deepest + 1))
    stacked = (rect.height() - WORDS * (deepest + 1)) / heights
    lean = 0.78 if stacked >= 90 else 1
    steps = [0, *(1 if one == other else lean for one, other in pairwise(levels))]
    pitch = rect.width() / (sum(steps) + 1)
    side = max(8, min(pitch - 26, max(stacked, 0.42 * rect.height())))
    drop = (rect.height() - WORDS - side * (1 + SHRINK**deepest) / 2) / max(1, deepest)
    for place, level in enumerate(levels):
        square = QRectF(0, 0, side * SHRINK**level, side * SHRINK**level)
        across = rect.left() + pitch * (0.5 + sum(steps[: place + 1]))
        square.moveCenter(QPointF(across, rect.top() + WORDS + side / 2 + level * drop))
        rooms.append(fitted(square, *trace.input.shape[:0:-1]))
    return rooms


def _draw_words(canvas: Canvas, room: QRectF, title: str, note: str) -> None:
    line = QRectF(room.left() - 13, room.top() - WORDS, room.width() + 26, WORDS / 2)
    canvas.text(line, title, BODY, bold=True)
    canvas.text(line.translated(0, WORDS / 2 - 1), note, SMALL, canvas.theme.muted)


def _draw_maps(canvas: Canvas, room: QRectF, trace: Trace, layer: str) -> None:
    """The one that varies most stands for them all."""
    maps = trace[layer].output
    channel = int(maps.var(axis=(1, 2)).argmax())
    canvas.cells(
        room, saturating("value", maps[channel], 0.98).colours(maps[channel], canvas.theme)
    )
    canvas.outline(room, canvas.theme.muted, 1)
    _draw_words(canvas, room, shape_text(maps.shape[1:]), f"1 of {counted(len(maps), 'map')}")

    def hit(row: int, column: int) -> Hit:
        cell = Cell(ArrayRef(layer), (channel, row, column))
        return Hit(f"{cell} = {full(trace.value(cell))}", cell)

    canvas.spots.add_grid(room, maps.shape[1:], hit)
    canvas.landmarks[layer] = room


def _draw_way(canvas: Canvas, one: QRectF, other: QRectF) -> None:
    """Straight on, or down and then across, or across and then up."""
    start, end = (
        QPointF(one.right() + 3, one.center().y()),
        QPointF(other.left() - 3, other.center().y()),
    )
    points = [start, end]
    if other.center().y() > one.center().y() + 1:
        down = QPointF(min(one.center().x(), other.left() - 16), max(end.y(), one.bottom() + 8))
        points = [QPointF(down.x(), one.bottom() + 3), down, QPointF(end.x(), down.y())]
    elif other.center().y() < one.center().y() - 1:
        up = QPointF(max(other.center().x(), one.right() + 16), max(start.y(), other.bottom() + 12))
        points = [QPointF(start.x(), up.y()), up, QPointF(up.x(), other.bottom() + 3)]
    _draw_arrow(canvas, points, canvas.theme.muted, 2)


def _draw_arrow(canvas: Canvas, points: list[QPointF], colour: str, width: float) -> None:
    canvas.line(points, colour, width)
    back = QLineF(points[-1], points[-2]).angle()
    one, other = (QLineF.fromPolar(4 + 2 * width, back + turn).p2() for turn in (-30, 30))
    canvas.line([points[-1] + one, points[-1], points[-1] + other], colour, width)


def _draw_skip(
    canvas: Canvas, start: QRectF, end: QRectF, skip: Skip, architecture: Architecture
) -> None:
    theme, level = canvas.theme, start.top() + 0.25 * start.height()
    ends = [QPointF(start.right() + 4, level), QPointF(end.left() - 5, level)]
    band = QRectF(ends[0], ends[1]).adjusted(0, -24, 0, 10)
    if skip.is_cut:
        canvas.line(ends, theme.error, 2, dashed=True)
    else:
        _draw_arrow(canvas, ends, theme.update, 4)
    text = "cut" if skip.is_cut else f"skip: {counted(architecture[skip.source].shape[0], 'map')}"
    colour = theme.error if skip.is_cut else theme.update
    canvas.text(
        band.adjusted(0, 0, 0, -14), text, LARGE if band.width() > 130 else SMALL, colour, True
    )
    told = f"From {skip.source} to {skip.join}. Click to {'mend' if skip.is_cut else 'cut'} it."
    canvas.spots.add(band, Hit(told, action=("mend" if skip.is_cut else "cut", skip.join)))
    canvas.landmarks[skip.join] = band
