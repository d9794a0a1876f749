"""What a network that reads texts answers: which words decided, and which a channel likes."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.network import Trace
from cnnviz.paint.canvas import BODY, LARGE, LINE, Canvas, cell_rect
from cnnviz.paint.words import draw_sides, draw_words
from cnnviz.story.numbers import number
from cnnviz.story.words import words_of
from cnnviz.workbench.explore.questions.words import Favourites, LikesAnswer, WordsAnswer


def why_sentence(answer: WordsAnswer, trace: Trace) -> str:
    asked = trace.network.class_names[answer.label]
    how = f"Each number is how much less sure of “{asked}” it is without that word (in log-odds)."
    if not isinstance(answer.effects, np.ndarray):
        return how
    names, words = trace.network.class_names, words_of(trace)
    # Of two classes, what speaks against one speaks for the other.
    is_other = len(names) == 2 and answer.label != trace.prediction
    effects = -answer.effects if is_other else answer.effects
    name = names[trace.prediction if is_other else answer.label]
    best = [n for n in np.argsort(-effects)[:2].tolist() if effects[n] > max(effects.max() / 2, 0)]
    if not best:
        return f"No word here speaks for “{name}”. {how}"
    listed = " and ".join(f"“{words[n]}”" for n in best)
    return f"{listed} did most for “{name}”. {how}"


def draw_why(canvas: Canvas, rect: QRectF, answer: WordsAnswer, trace: Trace) -> None:
    effects = answer.effects if isinstance(answer.effects, np.ndarray) else None
    body = rect.adjusted(20, 0, -20, -LINE - 8)
    draw_words(canvas, body, words_of(trace), trace.input, effects, 30, with_numbers=True)
    foot = QRectF(rect.left(), rect.bottom() - LINE - 4, rect.width(), LINE)
    draw_sides(canvas, foot, trace.network.class_names, answer.label, LARGE)


LIKES = "Each word was read all by itself. Its bar is the channel's largest output for it."


def draw_likes(canvas: Canvas, rect: QRectF, answer: LikesAnswer) -> None:
    if not isinstance(answer.favourites, Favourites):
        return
    (words, tried), theme = answer.favourites, canvas.theme
    foot = QRectF(rect.left(), rect.bottom() - LINE, rect.width(), LINE)
    canvas.text(foot, tried, BODY, theme.muted)
    longest = max((abs(response) for _, response in words), default=0) or 1
    rows = -(-len(words) // 2)
    for count, (word, response) in enumerate(words):
        line = cell_rect(rect.adjusted(0, 0, 0, -LINE - 4), (rows, 2), count % rows, count // rows)
        start = QPointF(line.left() + 0.4 * line.width(), line.center().y() - 8)
        bar = QRectF(start.x(), start.y(), 0.45 * line.width() * abs(response) / longest, 16)
        canvas.text(line.adjusted(0, 0, -0.6 * line.width() - 10, 0), word, 20, align="right")
        canvas.fill(bar, theme.of_quantity("value", response < 0), 4)
        after = QRectF(bar.right() + 6, line.top(), 60, line.height())
        canvas.text(after, number(response, 2), BODY, theme.muted, align="left")
