"""Boxes and masks on their picture: a label, an answer, or one against the other."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.core.boxes import ious, matched
from cnnviz.core.tasks import Detection, Segmentation, Task
from cnnviz.core.tasks.detection import RIGHT_OVERLAP, true_boxes
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.files.overlays import COLOURS, OPACITY, class_colour
from cnnviz.paint.canvas import SMALL, Canvas, text_width

# Truth against answer. They lie on pictures, so they are the same in both themes.
VERDICTS = {"right": "#1e9bff", "missed": "#ffb000", "wrong": "#f0326e"}
# A box is named if the name is no wider than so many times the box.
WIDEST_NAME = 1.5


class Marked(NamedTuple):
    """What is known of one picture. The label and the answer are as the task has them."""

    task: Task
    names: tuple[str, ...]
    label: Any = None
    answer: Any = None


def draw_marks(canvas: Canvas, place: QRectF, marked: Marked) -> None:
    """Over a picture that lies at this place. A class has nothing to draw."""
    if painter := PAINTERS.get(type(marked.task)):
        painter(canvas, place, marked)


def has_marks(task: Task) -> bool:
    return type(task) in PAINTERS


def draw_verdicts(canvas: Canvas, line: QRectF) -> None:
    """The legend for truth against answer, at the line's right end."""
    right = line.right()
    for word, colour in reversed(VERDICTS.items()):
        room = QRectF(line.left(), line.top(), right - line.left(), line.height())
        left = canvas.text(room, word, colour=canvas.theme.muted, align="right").left()
        canvas.fill(QRectF(left - 14, line.center().y() - 5, 10, 10), colour, 2)
        right = left - 24


def box_rect(place: QRectF, corners: Array) -> QRectF:
    """From shares of the picture's sides."""
    left, top, right, bottom = (corners * ([place.width(), place.height()] * 2)).tolist()
    return QRectF(place.left() + left, place.top() + top, right - left, bottom - top)


def box_colour(label: int) -> str:
    return "#{:02x}{:02x}{:02x}".format(*class_colour(label))


def draw_box(
    canvas: Canvas, place: QRectF, corners: Array, colour: str, name: str = "", dashed: bool = False
) -> None:
    rect = box_rect(place, corners)
    canvas.outline(rect, colour, 1.5, dashed=dashed)
    width = text_width(name, SMALL, True) + 4
    if name and place.width() >= 90 and width <= max(WIDEST_NAME * rect.width(), 14):
        tag = QRectF(min(rect.left(), place.right() - width), 0, width, SMALL + 1)
        tag.moveTop(max(rect.top() - tag.height(), place.top()))
        canvas.fill(tag, colour)
        canvas.text(tag, name, SMALL, "#000000", bold=True)


def _draw_boxes(canvas: Canvas, place: QRectF, marked: Marked) -> None:
    task, names, label, answer = marked
    assert isinstance(task, Detection)
    rows = np.empty((0, 5)) if answer is None else answer.rows()[answer.scores >= task.least_score]
    if label is None or answer is None:
        for row in rows if label is None else true_boxes(label):
            draw_box(canvas, place, row[1:], box_colour(int(row[0])), names[int(row[0])])
        return
    truths = true_boxes(label)
    overlaps = ious(rows[:, 1:], truths[:, 1:])
    matches = matched(overlaps * (rows[:, :1] == truths[:, 0]), RIGHT_OVERLAP)
    for row in np.delete(truths, matches[matches >= 0], axis=0):
        draw_box(canvas, place, row[1:], VERDICTS["missed"], dashed=True)
    for row, match in zip(rows[::-1], matches[::-1], strict=True):
        name, verdict = ("", "right") if match >= 0 else (names[int(row[0])], "wrong")
        draw_box(canvas, place, row[1:], VERDICTS[verdict], name)


def mask_colours(mask: Array) -> Array:
    """0xAARRGGBB to lay over a picture. The background and ignored pixels are clear."""
    table = np.array([_see_through(box_colour(n)) for n in range(len(COLOURS))], np.uint32)
    is_marked = (mask > 0) & (mask != IGNORED)
    return np.asarray(table[(mask.astype(int) - 1) % len(table)] * is_marked)


def verdict_colours(label: Array, answer: Array) -> Array:
    """0xAARRGGBB to lay over a picture: where a mask is right, wrong, or has missed something."""
    cases = [label == IGNORED, (answer > 0) & (answer == label), answer > 0, label > 0]
    colours = [0, *(_see_through(VERDICTS[word]) for word in ("right", "wrong", "missed"))]
    return np.select(cases, colours).astype(np.uint32)


def _see_through(colour: str) -> int:
    """Premultiplied, as the canvas takes it."""
    levels = (round(level * OPACITY) for level in bytes.fromhex(f"ff{colour[1:]}"))
    return int.from_bytes(bytes(levels))


def _draw_mask(canvas: Canvas, place: QRectF, marked: Marked) -> None:
    _, _, label, answer = marked
    # Training masks may be far finer than the screen shows them.
    step = max(1, int(len(answer if label is None else label) / place.height() / 1.5))
    masks = [mask[::step, ::step] for mask in (label, answer) if mask is not None]
    canvas.cells(place, verdict_colours(*masks) if len(masks) == 2 else mask_colours(*masks))


PAINTERS: dict[type[Task], Callable[[Canvas, QRectF, Marked], None]] = {
    Detection: _draw_boxes,
    Segmentation: _draw_mask,
}
