"""The legend of a colour scale."""

from functools import lru_cache

from PySide6.QtCore import QRectF

from cnnviz.paint.canvas import SMALL, Canvas, text_width
from cnnviz.paint.scales import LIGHTS, Scale, ramp_image
from cnnviz.story.numbers import NEARLY_ZERO, is_hidden, rate_text, significant

LEGEND = 18
# In a drawing ink is high, and in a photo dark is low, so their legends say which it is.
ENDS = {"ink": ("paper", "ink"), "light": ("dark", "bright")}


def legend_texts(scale: Scale) -> tuple[str, str]:
    """What stands at a scale's low end and at its high end."""
    is_speck = is_hidden(max(-scale.low, scale.high))
    return (NEARLY_ZERO, NEARLY_ZERO) if is_speck else _legend_texts(scale)


@lru_cache(maxsize=256)
def _legend_texts(scale: Scale) -> tuple[str, str]:
    if scale.saturates:
        low, high = (rate_text(abs(end)) if end else "0" for end in (scale.low, scale.high))
        if scale.ramp in LIGHTS:  # A heat map's negative numbers are as dark as its zeros.
            return "≤ 0", f"≥ {high}"
        return f"≤ −{low}" if scale.low else low, f"≥ {high}"
    digits = 3 if max(-scale.low, scale.high) >= 1 else 2
    low, high = (significant(float(f"{end:.6g}"), digits) for end in (scale.low, scale.high))
    return low, high


def worded_texts(scale: Scale) -> tuple[str, str]:
    """For one of ENDS: such as "paper 0" and "1 ink"."""
    (low, high), (below, above) = legend_texts(scale), ENDS[scale.ramp]
    return f"{below} {low}", f"{high} {above}"


def draw_legend(
    canvas: Canvas, rect: QRectF, scale: Scale, texts: tuple[str, str] | None = None
) -> None:
    """One line: the low end, the colours, the high end."""
    low, high = texts or legend_texts(scale)
    canvas.legends.add(scale)
    if texts is None and scale.ramp in ENDS:
        worded = worded_texts(scale)
        if text_width("".join(worded), SMALL) + 26 <= rect.width():
            low, high = worded
    if text_width(low + high, SMALL) + 34 > rect.width() and scale.low == -scale.high:
        low, high = "", high if scale.saturates else f"±{high}"
    left = canvas.text(rect, low, SMALL, canvas.theme.muted, align="left").right() + 5
    right = canvas.text(rect, high, SMALL, canvas.theme.muted, align="right").left() - 5
    bar = QRectF(left, rect.center().y() - 3, right - left, 6)
    canvas.painter.drawImage(bar, ramp_image(scale.ramp, canvas.theme))
    canvas.outline(bar, canvas.theme.border)
