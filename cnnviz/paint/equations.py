"""An equation on one line, with its numbers coloured like the grids."""

from functools import partial

from PySide6.QtCore import QRectF

from cnnviz.paint.canvas import ALIGNMENTS, LARGE, SMALL, Align, Canvas, text_width
from cnnviz.paint.grids import hit_of
from cnnviz.story.equations import Line, Shown


def draw_line(
    canvas: Canvas, rect: QRectF, line: Line, size: int = LARGE, align: Align = "centre"
) -> QRectF:
    """An equation, shrunk to fit. Each of its numbers can be pointed at."""
    theme = canvas.theme
    canvas.lines.append(line)
    # The labels are given up before the numbers become too small to read.
    for labelled in (True, False):
        words = _words(line, labelled)
        natural = sum(text_width(word, size, bool(shown)) + 0.4 * size for word, shown in words)
        fitted = min(size, int(size * rect.width() / natural))
        if fitted >= SMALL:
            break
    size = max(fitted, 8)
    widths = [text_width(word, size, bool(shown)) for word, shown in words]
    total = sum(widths) + 0.36 * size * (len(words) - 1)
    x = start = rect.left() + ALIGNMENTS[align] * (rect.width() - total)
    for (word, shown), width in zip(words, widths, strict=True):
        place = QRectF(x, rect.top(), width, rect.height())
        canvas.text(
            place,
            word,
            size,
            theme.of_quantity(shown.quantity, shown.value < 0) if shown else theme.muted,
            bool(shown),
        )
        if shown:
            canvas.spots.add_lazily(place.adjusted(-2, 0, 2, 0), partial(hit_of, shown))
        x += width + 0.36 * size
    return QRectF(start, rect.top(), total, rect.height())


def _words(line: Line, labelled: bool) -> list[tuple[str, Shown | None]]:
    """Each piece of text, with the number that it stands for, if it is one."""
    words: list[tuple[str, Shown | None]] = []
    for part in line:
        if isinstance(part, str):
            words.append((part, None))
            continue
        if labelled and part.label:
            words.append((part.label, None))
        follows_sign = bool(words) and words[-1][0] == "≈"
        words.append((part.text.removeprefix("≈") if follows_sign else part.text, part))
    return words
