"""A strip with a chip for each channel that a filter spans. Clicking one shows it in full."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.paint.canvas import SMALL, Hit, text_width
from cnnviz.paint.scales import Scale
from cnnviz.paint.scenes.stage import Stage
from cnnviz.story.numbers import full, number

HEIGHT = 42
THUMBNAIL = 18


def split(stage: Stage, channels: int) -> tuple[QRectF, QRectF | None]:
    """The room for the grids, and for the strip if there are several channels."""
    above = stage.above
    if channels == 1:
        return above, None
    strip = QRectF(above.left(), above.bottom() - HEIGHT + 3, above.width(), HEIGHT)
    stage.canvas.landmarks["channels"] = strip
    return above.adjusted(0, 0, 0, -HEIGHT - 2), strip


def draw_strip(
    stage: Stage,
    rect: QRectF,
    word: str,
    count: int,
    slices: Callable[[slice], Array],
    scale: Scale,
    sums: Array | None = None,
) -> None:
    """Each channel's slice, and its partial sum if given. Those that do not fit share a chip."""
    canvas, theme, current = stage.canvas, stage.theme, stage.frame.channel
    caption = f"Each {word}"
    start = text_width(caption, SMALL) + 10
    canvas.text(
        QRectF(rect.left(), rect.top(), start, HEIGHT), caption, SMALL, theme.muted, align="left"
    )
    fit = int((rect.width() - start) // (54 if sums is not None else 44))
    page = count if count <= fit else max(1, fit - 2)
    first = current // page * page
    shown = slice(first, min(count, first + page))
    width = min(84, (rect.width() - start) / (count if page == count else page + 2))
    colours = scale.colours(slices(shown), theme)
    for place, channel in enumerate(range(count)[shown]):
        chip = QRectF(rect.left() + start + place * width, rect.top(), width - 3, HEIGHT - 2)
        canvas.fill(chip, theme.tint(theme.amber, 0.16) if channel == current else theme.soft, 4)
        label = text_width(str(channel), SMALL) + 4
        left = round(chip.center().x() - (label + THUMBNAIL) / 2)
        top = chip.top() + 3 if sums is not None else chip.center().y() - THUMBNAIL / 2
        canvas.text(
            QRectF(left, top, label, THUMBNAIL), str(channel), SMALL, theme.muted, align="left"
        )
        canvas.cells(QRectF(left + label, top, THUMBNAIL, THUMBNAIL), colours[place])
        told = f"{word} {channel}"
        if sums is not None:
            told += f" adds {full(sums[channel])}"
            _draw_sum(stage, chip, float(sums[channel]), channel == current)
        if channel == current:
            canvas.outline(chip, theme.amber, 1.5, 4)
        canvas.spots.add(chip, Hit(told, channel=channel))
    if page < count:
        chip = QRectF(
            rect.left() + start + len(colours) * width, rect.top(), 2 * width - 3, HEIGHT - 2
        )
        canvas.outline(chip, theme.border, 1, 4)
        others = f"{count - len(colours)} others"
        upper = chip if sums is None else chip.adjusted(0, 3, 0, THUMBNAIL + 3 - chip.height())
        canvas.text(upper, f"{others} ›", SMALL, theme.muted)
        if sums is not None:
            rest = float(np.delete(sums, shown).sum())
            _draw_sum(stage, chip, rest, False)
            others += f" add {full(rest)}"
        canvas.spots.add(
            chip, Hit(f"{others}. Click for the next ones.", channel=shown.stop % count)
        )


def _draw_sum(stage: Stage, chip: QRectF, value: float, current: bool) -> None:
    if stage.frame.arrived < (0.7 if current else 1):
        return
    text = number(value)
    if text_width(text, SMALL, current) > chip.width() - 2:
        text = number(value, 2)
    stage.canvas.text(
        QRectF(chip.left(), chip.bottom() - 18, chip.width(), 16), text, SMALL, bold=current
    )
