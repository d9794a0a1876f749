"""Small line plots inside a scene."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.arrays import Array
from cnnviz.paint.canvas import LINE, SMALL, Canvas, edges, text_width
from cnnviz.story.numbers import significant


class Plot:
    """A frame with its title and the ends of its ranges. Lines are then added in data units."""

    def __init__(
        self, canvas: Canvas, area: QRectF, title: str, xs: Array, ys: Array, x_name: str = ""
    ) -> None:
        self.canvas = canvas
        theme = canvas.theme
        self.xs, self.ys = _range(xs), _range(ys)
        low, high = (significant(float(f"{end:.6g}"), _digits(*self.ys)) for end in self.ys)
        margin = max(text_width(low, SMALL), text_width(high, SMALL)) + 6
        self.rect = rect = area.adjusted(margin, LINE + 2, -2, -17)
        canvas.text(QRectF(area.left(), area.top(), area.width(), LINE), title, colour=theme.muted)
        for text, top in ((high, rect.top() - 2), (low, rect.bottom() - 12)):
            canvas.text(
                QRectF(area.left(), top, margin - 5, 14), text, SMALL, theme.muted, align="right"
            )
        under = QRectF(rect.left(), rect.bottom() + 2, rect.width(), 15)
        first, last = (significant(float(f"{end:.6g}"), _digits(*self.xs)) for end in self.xs)
        left = canvas.text(under, first, SMALL, theme.muted, align="left").right()
        right = canvas.text(under, last, SMALL, theme.muted, align="right").left()
        if text_width(x_name, SMALL) < right - left - 12:
            canvas.text(QRectF(left, under.top(), right - left, 15), x_name, SMALL, theme.muted)
        canvas.outline(rect, theme.border, 1)
        if self.ys[0] < 0 < self.ys[1]:
            canvas.line([self.point(x, 0) for x in self.xs], theme.border, 1)
        if self.xs[0] < 0 < self.xs[1]:
            canvas.line([self.point(0, y) for y in self.ys], theme.border, 1)

    def point(self, x: float, y: float) -> QPointF:
        left, top, width, height = edges(self.rect)
        across = (x - self.xs[0]) / (self.xs[1] - self.xs[0])
        up = (y - self.ys[0]) / (self.ys[1] - self.ys[0])
        return QPointF(left + across * width, top + height - up * height)

    def line(
        self, xs: Array, ys: Array, colour: str, width: float = 2, dashed: bool = False
    ) -> None:
        points = map(self.point, np.asarray(xs).tolist(), np.asarray(ys).tolist())
        with self.canvas.clipped(self.rect.adjusted(-2, -2, 2, 2)):
            self.canvas.line(points, colour, width, dashed)

    def tangent(self, x: float, y: float, slope: float) -> None:
        xs = x + np.array([-0.3, 0.3]) * (self.xs[1] - self.xs[0])
        if slope:  # It ends at the plot's frame.
            xs = xs.clip(*sorted(x + (end - y) / slope for end in self.ys))
        self.line(xs, y + slope * (xs - x), self.canvas.theme.backward, 2, dashed=True)

    def dot(self, x: float, y: float, colour: str | None = None) -> None:
        self.canvas.dot(self.point(x, y), colour or self.canvas.theme.amber)


def draw_running_total(canvas: Canvas, area: QRectF, title: str, terms: Array, done: int) -> None:
    """A staircase of the sum of the first terms, dark as far as it has got."""
    totals = np.append(0, np.cumsum(terms))
    plot = Plot(canvas, area, title, np.array([0, len(terms)]), totals, "positions")
    jumps = np.flatnonzero(terms) + 1
    jumps = jumps[:: 1 + len(jumps) // 60]
    corners = np.unique(np.concatenate([[0, done, len(terms)], jumps - 1, jumps]))
    colour = canvas.theme.backward
    for part, shade in (
        (corners[corners >= done], canvas.theme.tint(colour, 0.35)),
        (corners[corners <= done], colour),
    ):
        plot.line(part, totals[part], shade, 1)
    plot.dot(done, totals[done])


def _range(values: Array) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    if not np.isfinite(high - low):
        return -1, 1
    return (low, high) if high - low > 1e-9 * abs(high) else (low - 1, high + 1)


def _digits(low: float, high: float) -> int:
    """Enough to tell the two ends apart."""
    return int(np.clip(2.5 + np.log10(max(abs(low), abs(high)) / (high - low)), 2, 6))
