"""A text as words that flow in lines, each tinted by what it did to the answer."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.core.network import Trace
from cnnviz.core.preparation import UNKNOWN_WORD
from cnnviz.paint.canvas import SMALL, Canvas, Hit, cell_rect, text_width
from cnnviz.paint.grids import ink_on
from cnnviz.paint.scales import Scale
from cnnviz.story.numbers import number
from cnnviz.story.words import words_of

GAP = 4
# Effects below this are all pale, so that a text with no telling word does not seem to have one.
TELLING = 1.0


def effect_scale(effects: Array) -> Scale:
    limit = max(TELLING, float(np.abs(effects).max(initial=0)))
    return Scale("value", -limit, limit)


def draw_words(
    canvas: Canvas,
    rect: QRectF,
    words: Sequence[str],
    x: Array,
    effects: Array | None,
    largest: int,
    with_numbers: bool = False,
) -> None:
    """As large as they fit. One that the network does not know is faint, in a dashed box."""
    theme, below = canvas.theme, 18 * with_numbers
    for size in range(largest, 9, -1):
        places = _flowed(words, rect.width(), size, below)
        if not places or places[-1].bottom() + below <= rect.height():
            break
    places = [place for place in places if place.bottom() + below <= rect.height()]
    down = (rect.height() - places[-1].bottom() - below) / 2 if places else 0
    grounds = None if effects is None else effect_scale(effects).colours(effects, theme).tolist()
    for count, (word, place) in enumerate(zip(words, places, strict=False)):
        box = place.translated(rect.left(), rect.top() + down)
        if count == len(places) - 1 < len(words) - 1:
            canvas.text(box, "…", size, theme.muted)
        elif x.flat[count] == UNKNOWN_WORD:
            canvas.outline(box, theme.muted, 1, 5, dashed=True)
            canvas.text(box, word, size, theme.muted)
            canvas.spots.add(box, Hit(f"“{word}” is not among the words that it knows"))
        elif effects is None or grounds is None:
            canvas.fill(box, theme.soft, 5)
            canvas.text(box, word, size)
        else:
            canvas.fill(box, grounds[count], 5)
            canvas.outline(box, theme.border, 1, 5)
            canvas.text(box, word, size, ink_on(grounds[count]))
            effect = number(float(effects[count]), 2)
            canvas.spots.add(box, Hit(f"“{word}” adds {effect} to the log-odds"))
            if with_numbers:
                canvas.text(
                    QRectF(box.left() - 2, box.bottom(), box.width() + 4, 18), effect, SMALL
                )


def draw_word_list(canvas: Canvas, rect: QRectF, rows: int, trace: Trace) -> None:
    """The words one below the other, each with its number. Where rows are low, only some are."""
    height = rect.height() / rows
    every, size = math.ceil(10.5 / height), int(min(max(10, 0.8 * height), 16))
    for place, word in list(enumerate(words_of(trace)))[::every]:
        line = cell_rect(rect, (rows, 1), place, 0).adjusted(4, 0, -4, 0)
        # Half a pixel would round one way on the screen, and another in a kept layer.
        line = QRectF(line.toRect())
        own = f"{trace.input.flat[place]:g}"
        # A long word is written smaller, if that makes room for its number.
        fitting = (
            each
            for each in range(size, 9, -1)
            if text_width(word, each) + 4 + text_width(own, min(each, SMALL)) <= line.width()
        )
        shared = next(fitting, None)
        canvas.text(line, word, shared or size, align="left")
        if shared:
            canvas.text(line, own, min(shared, SMALL), canvas.theme.muted, align="right")


def draw_sides(canvas: Canvas, rect: QRectF, names: Sequence[str], side: int, size: int) -> None:
    """The legend: which class the warm words speak for, and which the cool ones."""
    against = names[1 - side] if len(names) == 2 else "against"
    grounds = Scale("value", -1, 1).colours(np.array([-0.6, 0.6]), canvas.theme).tolist()
    half, mark = rect.width() / 2, 0.8 * size
    for place, name in enumerate((against, names[side])):
        width = min(text_width(name, size), half - mark - 12)
        left = rect.center().x() + (8 if place else -8 - mark - 5 - width)
        canvas.fill(QRectF(left, rect.center().y() - mark / 2, mark, mark), grounds[place], 3)
        words = QRectF(left + mark + 5, rect.top(), width, rect.height())
        canvas.text(words, name, size, canvas.theme.muted, align="left")


def _flowed(words: Sequence[str], width: float, size: int, below: float) -> list[QRectF]:
    """Each word's box, in lines that are centred."""
    height = round(1.55 * size)
    lines: list[list[QRectF]] = [[]]
    for word in words:
        wide = min(max(text_width(word, size) + 0.6 * size, 2.2 * below), width - 2)
        if lines[-1] and lines[-1][-1].right() + GAP + wide > width - 2:
            lines.append([])
        left = lines[-1][-1].right() + GAP if lines[-1] else 0
        lines[-1].append(QRectF(left, (len(lines) - 1) * (height + GAP + below), wide, height))
    return [box.translated((width - line[-1].right()) / 2, 0) for line in lines for box in line]
