"""A convolution along one row of numbers, drawn as a signal in time."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.arrays import Array
from cnnviz.course.state import State
from cnnviz.gui.learn.figures.figure import Figure
from cnnviz.paint.canvas import LINE, Canvas, Hit, cell_rect
from cnnviz.paint.grids import Grid, Lookup, draw_grid, worked_grid
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import around_zero
from cnnviz.story.numbers import full, is_exact, number


class SignalPlot(Figure):
    def pick(self, hit: Hit) -> None:
        if hit.step and self.bench.story:
            self.bench.seek(self.bench.story.timeline.segments[0].position(hit.step))

    def move_by(self, across: int, down: int) -> None:
        if story := self.bench.story:
            position = math.ceil(self.bench.playhead.position) + across
            self.bench.seek(min(max(position, 0), story.timeline.segments[0].last))

    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        frame, record = self.bench.frame, next(iter(state.story.trace))
        weight = record.params.get("weight", np.zeros(1))
        fits = weight.ndim == 4 and weight.size == weight.shape[3]
        if not (frame and fits and record.output.size == record.input.size - weight.size + 1):
            return "This view needs one row of numbers and one filter, with no stride or padding."
        signal, taps, output = record.input.ravel(), weight.ravel(), record.output.ravel()
        is_here = frame.segment.first == 0
        at = frame.step if is_here else len(output) - 1
        done = at + (frame.finished or not is_here)
        width, height = rect.width() / len(signal), (rect.height() - 120) / 2
        upper = QRectF(rect.left(), rect.top(), rect.width(), height)
        inset = (len(taps) - 1) / 2 * width
        lower = upper.translated(0, height + 120).adjusted(inset, 0, -inset, 0)
        scale = around_zero("value", signal, output)
        ends = min(0, signal.min(), output.min()), max(1e-6, signal.max(), output.max())

        def step_of(place: int, before: int = 0) -> tuple[int, int, int]:
            return 0, 0, min(max(place - before, 0), len(output) - 1)

        def hits(values: Array, before: int) -> Lookup:
            return lambda _, n: Hit(f"place {n}: {full(values[n])}", step=step_of(n, before))

        cells = _draw_wave(
            canvas, upper, Grid("Input", signal, scale, hits(signal, len(taps) // 2)), ends
        )
        window = mark(canvas, cell_rect(cells, (1, len(signal)), 0, at, 1, len(taps)))
        shown = np.arange(len(output)) < done
        cells = _draw_wave(
            canvas, lower, Grid("Output", output, scale, hits(output, 0), shown), ends
        )
        result = mark(canvas, cell_rect(cells, (1, len(output)), 0, at))
        place = QRectF(0, upper.bottom() + 40, max(width, 40) * len(taps), 36)
        place.moveLeft(
            min(
                max(window.center().x() - place.width() / 2, rect.left()),
                rect.right() - place.width(),
            )
        )
        draw_grid(canvas, place, worked_grid("", taps[None], around_zero("weight", taps), "weight"))
        canvas.line([window.bottomLeft(), place.topLeft()], canvas.theme.amber, 1)
        canvas.line([window.bottomRight(), place.topRight()], canvas.theme.amber, 1)
        below = place.translated(0, 32)
        canvas.text(below, "Filter", 14, bold=True)
        tops = (
            QPointF(place.center().x(), below.bottom()),
            QPointF(result.center().x(), result.top()),
        )
        canvas.line(tops, canvas.theme.amber, 1, dashed=True)
        canvas.landmarks |= {"input": upper, "filter": place, "output": lower}
        if done == at:
            return "Click the signal, or use ← and →, to move the filter."
        pairs = zip(signal[at:].tolist(), taps.tolist(), strict=False)
        terms = [f"{number(value, 2)} × {number(tap, 2)}" for value, tap in pairs]
        terms += [f"bias {number(float(b))}" for b in record.params.get("bias", ()) if b]
        used = [*signal[at : at + len(taps)], *taps, output[at]]
        is_whole = all(is_exact(number(float(value), 2), value) for value in used)
        total = number(float(output[at]), 2)
        return f"{'  +  '.join(terms)}  {'=' if is_whole else '≈'}  {total}"


def _draw_wave(canvas: Canvas, area: QRectF, row: Grid, ends: tuple[float, float]) -> QRectF:
    """A line through the values, over a row of cells. Gives the row's place."""
    theme, count = canvas.theme, len(row.values)
    shown = np.ones(count, bool) if row.shown is None else row.shown
    canvas.text(QRectF(area.left(), area.top(), 200, LINE), row.title, 14, bold=True, align="left")
    plot = area.adjusted(0, LINE + 10, 0, -48)
    cells = QRectF(area.left(), area.bottom() - 36, area.width(), 36)

    def point(place: float, value: float) -> QPointF:
        up = (value - ends[0]) / (ends[1] - ends[0])
        across = (place + 0.5) / count
        return QPointF(plot.left() + across * plot.width(), plot.bottom() - up * plot.height())

    canvas.line([point(-0.5, 0), point(count - 0.5, 0)], theme.border, 1)
    points = [point(place, value) for place, value in enumerate(row.values[shown].tolist())]
    canvas.line(points, theme.forward, 2)
    for each in points if count <= 40 else ():
        canvas.dot(each, theme.forward, 3.5)
    canvas.spots.add_grid(area, (1, count), lambda *at: (row.hit(*at) or Hit())._replace(text=""))
    draw_grid(canvas, cells, row._replace(values=row.values[None], shown=shown[None]), gaps=False)
    return cells
