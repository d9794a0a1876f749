"""A curve along which a number is dragged, and a landscape with the paths of optimizers."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PIL import Image
from PySide6.QtCore import QPointF, QRectF, QSizeF

from cnnviz.core.analysis.gradient_check import gradient_of
from cnnviz.core.arrays import Array, Progress
from cnnviz.core.network import Trace
from cnnviz.core.optimizers import TITLES, Optimizer
from cnnviz.course.lessons.plots import LessonPlot, name_of
from cnnviz.course.lessons.readings import update_of
from cnnviz.course.lessons.state import State
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.learn.figures.sheet.pieces import LABEL_SIZE, Piece
from cnnviz.gui.learn.figures.sheet.sources import Sources, short
from cnnviz.gui.painted import Painted
from cnnviz.paint.canvas import Canvas, Hit, text_width
from cnnviz.paint.scales import Scale
from cnnviz.story.numbers import rate_text

DRAG = ("drag", "")
# A landscape is drawn as so many bands of height, on a picture with so many dots across.
BANDS, DOTS = 14, 420


class Surveyor:
    """Works out a plot's heights and paths on workers, whenever what they depend on changes."""

    def __init__(self, figure: Painted) -> None:
        self.figure = figure
        self.heights: Array | None = None
        # A landscape's bands, from 0 at its lowest, as a picture.
        self.bands: Array | None = None
        self.paths: dict[Optimizer, Array] = {}
        self._survey, self._descent = (
            NewestJob(figure.session.jobs, one_at_a_time=True) for _ in range(2)
        )
        self._ground: Hashable = None
        self._start: object = None

    @property
    def paths_are_old(self) -> bool:
        return self._descent.is_busy

    def follow(self, state: State) -> None:
        plot, story = state.plot, state.outcome.story
        is_on_show = any(each.reading == "plot" for each in state.exhibits)
        if not (is_on_show and plot and story and plot.fits(story.trace)):
            return
        trace, ground = story.trace, plot.ground_of(story.trace)
        if ground != self._ground:
            self._ground, self.heights, self.bands, self.paths = ground, None, None, {}
            self._survey.start(
                "Plotting", lambda progress: _survey(plot, trace, progress), self._show
            )
        optimizers = [
            Optimizer(name, update_of(state).rate if rate == "rate" else rate)
            for name, rate in plot.choices.paths.items()
        ]
        start = ground, plot.place_in(trace), optimizers, plot.choices.steps

        def descend(progress: Progress) -> dict[Optimizer, Array]:
            return {each: plot.descend(trace, each, progress) for each in optimizers}

        if start != self._start:
            self._start = start
            self._descent.start("", descend, self._show_paths)

    def _show(self, found: tuple[Array, Array | None]) -> None:
        self.heights, self.bands = found
        self.figure.update()

    def _show_paths(self, paths: dict[Optimizer, Array]) -> None:
        self.paths = paths
        self.figure.update()


def _survey(plot: LessonPlot, trace: Trace, progress: Progress) -> tuple[Array, Array | None]:
    heights = np.nan_to_num(plot.survey(trace, progress))
    if len(plot.axes) == 1:
        return heights, None
    upright = Image.fromarray(heights[0].T[::-1].astype(np.float32))
    # Its outermost points lie on the frame, and not half a cell inside it.
    inner = (0.5, 0.5, upright.width - 0.5, upright.height - 0.5)
    smooth = np.asarray(upright.resize((DOTS, DOTS), Image.Resampling.BICUBIC, inner))
    # By the square root, as a valley's floor would otherwise be one wide band.
    shares = np.sqrt((smooth - smooth.min()) / (np.ptp(smooth) or 1))
    return heights, np.minimum(shares * BANDS, BANDS - 1).astype(int)


@dataclass(frozen=True)
class Axes:
    """Turns a plot's numbers into places, and back."""

    rect: QRectF
    xs: tuple[float, float]
    ys: tuple[float, float]

    def point(self, x: float, y: float) -> QPointF:
        across, up = ((v - low) / (high - low) for v, (low, high) in ((x, self.xs), (y, self.ys)))
        rect = self.rect
        return QPointF(rect.left() + across * rect.width(), rect.bottom() - up * rect.height())

    def numbers_at(self, point: QPointF) -> tuple[float, float]:
        across = (point.x() - self.rect.left()) / self.rect.width()
        up = (self.rect.bottom() - point.y()) / self.rect.height()
        return float(np.interp(across, (0, 1), self.xs)), float(np.interp(up, (0, 1), self.ys))

    def draw(self, canvas: Canvas, x_name: str, y_name: str, has_lines: bool) -> None:
        theme, rect = canvas.theme, self.rect
        for x in _ticks(*self.xs):
            foot = self.point(x, self.ys[0])
            canvas.text(QRectF(foot.x() - 40, foot.y() + 4, 80, 18), short(x), 14, theme.muted)
            if has_lines:
                canvas.line([foot, self.point(x, self.ys[1])], theme.soft if x else theme.border, 1)
        for y in _ticks(*self.ys):
            start = self.point(self.xs[0], y)
            beside = QRectF(start.x() - 56, start.y() - 9, 50, 18)
            canvas.text(beside, short(y), 14, theme.muted, align="right")
            if has_lines:
                canvas.line(
                    [start, self.point(self.xs[1], y)], theme.soft if y else theme.border, 1
                )
        canvas.outline(rect, theme.border, 1)
        canvas.text(
            QRectF(rect.left(), rect.bottom() + 24, rect.width(), 20), x_name, 16, bold=True
        )
        above = QRectF(rect.left() - 40, rect.top() - 28, rect.width(), 20)
        canvas.text(above, y_name, 16, bold=True, align="left")


def round_step(span: float, count: int) -> float:
    """A step of 1, 2 or 5 times a power of ten, that cuts the span into about so many."""
    power = 10.0 ** math.floor(math.log10(span / count))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= span / count * 0.999)


def _ticks(low: float, high: float) -> list[float]:
    step = round_step(high - low, 7)
    counts = range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)
    return [round(count * step, 9) for count in counts]


class PlotPiece(Piece):
    """The step's plot, with a ball where the network now stands."""

    is_elastic = True

    def __init__(
        self, plot: LessonPlot, surveyor: Surveyor, sources: Sources, phase: float, has_slope: bool
    ) -> None:
        """`phase` is how far along their paths the optimizers are, from 0 to 1."""
        self.plot, self.surveyor, self.sources, self.trace = plot, surveyor, sources, sources.trace
        self.phase, self.has_slope = phase, has_slope
        self.axes: Axes | None = None

    def size(self, unit: float) -> QSizeF:
        return QSizeF(max(6 * unit, 380), max(4 * unit, 290))

    def draw(self, canvas: Canvas) -> None:
        canvas.landmarks["plot"] = self.rect
        heights, bands, plot = self.surveyor.heights, self.surveyor.bands, self.plot
        if heights is None:
            canvas.text(self.rect, "Running the network at every point…", 16, canvas.theme.muted)
            return
        frame, ends = self.rect.adjusted(50, 32, -14, -46), plot.choices.ends
        if bands is None:
            low, high = min(0.0, float(heights.min())), float(heights.max())
            self.axes = axes = Axes(frame, ends[0], (low, high + 0.06 * (high - low) or 1))
            names = [name_of(cell) for cell in plot.heights]
            axes.draw(canvas, plot.axis_names[0], names[0] if len(names) == 1 else "", True)
        else:
            self.axes = axes = Axes(frame, *ends)
            _draw_bands(canvas, frame, bands)
            axes.draw(canvas, plot.axis_names[0], plot.axis_names[1], has_lines=False)
        canvas.spots.add(frame, Hit(action=DRAG))
        canvas.painter.save()
        canvas.painter.setClipRect(frame.adjusted(-12, -12, 12, 12))
        if bands is None:
            self._draw_curves(canvas, axes, heights)
        self._draw_paths(canvas, axes)
        self._draw_balls(canvas, axes)
        canvas.restore()
        self._draw_key(canvas, frame)

    def _colours(self, canvas: Canvas) -> list[str]:
        return [canvas.theme.forward, canvas.theme.error, canvas.theme.text]

    def _draw_curves(self, canvas: Canvas, axes: Axes, heights: Array) -> None:
        for curve, colour in zip(heights.tolist(), self._colours(canvas), strict=False):
            canvas.line(map(axes.point, self.plot.ticks[0].tolist(), curve), colour, 3)
        if self.has_slope:
            cell = self.plot.axes[0]
            x, y = self.trace.value(cell), self.trace.value(self.plot.heights[0])
            slope, reach = self.trace.value(gradient_of(cell)), (axes.xs[1] - axes.xs[0]) / 5
            ends = (axes.point(x + way, y + way * slope) for way in (-reach, reach))
            canvas.line(ends, canvas.theme.backward, 2.5, dashed=True)

    def _path_colours(self, canvas: Canvas) -> list[str]:
        colours = self._colours(canvas)
        return colours if len(self.plot.axes) == 2 else [*colours[1:], canvas.theme.update]

    def _draw_paths(self, canvas: Canvas, axes: Axes) -> None:
        paths = self.surveyor.paths.values()
        for stops, colour in zip(paths, self._path_colours(canvas), strict=False):
            colour = canvas.theme.tint(colour, 0.4) if self.surveyor.paths_are_old else colour
            reached = stops[: 1 + math.ceil(self.phase * self.plot.choices.steps), :2]
            points = [axes.point(*stop) for stop in reached.tolist()]
            for start, end in pairwise(points):
                canvas.line([start, end], colour, 2.5)
                canvas.dot(end, colour, 4)
            canvas.dot(points[-1], colour, 7)

    def _draw_balls(self, canvas: Canvas, axes: Axes) -> None:
        theme, place = canvas.theme, self.plot.place_in(self.trace)
        known = [cell for cell in self.plot.heights if not self.sources.is_empty(cell)]
        balls = [place] if len(place) == 2 else [(*place, self.trace.value(c)) for c in known]
        if len(place) == 1:
            upright = [axes.point(place[0], end) for end in axes.ys]
            canvas.line(upright, theme.amber, 1, dashed=True)
        for ball in balls:
            canvas.dot(axes.point(*ball), theme.panel, 12)
            canvas.dot(axes.point(*ball), theme.amber, 10)

    def _draw_key(self, canvas: Canvas, frame: QRectF) -> None:
        """Above the frame, from its right."""
        lines: list[tuple[str, str]] = []
        if len(self.plot.heights) > 1:
            lines += zip(map(name_of, self.plot.heights), self._colours(canvas), strict=False)
        for each, colour in zip(self.surveyor.paths, self._path_colours(canvas), strict=False):
            lines.append((f"{TITLES[each.name]}, rate {rate_text(each.rate or 0)}", colour))
        right = frame.right()
        for words, colour in reversed(lines):
            width = text_width(words, LABEL_SIZE, True)
            canvas.text(QRectF(right - width, frame.top() - 28, width, 20), words, 15, colour, True)
            right -= width + 20


def _draw_bands(canvas: Canvas, frame: QRectF, bands: Array) -> None:
    """Like a map of hills: palest where the loss is lowest, with a line between two bands."""
    is_edge = np.diff(bands, axis=0, prepend=bands[:1]) | np.diff(bands, prepend=bands[:, :1])
    shades = bands + 1.5 * (is_edge != 0)
    canvas.cells(frame, Scale("grey", 0, 2.2 * BANDS).colours(shades, canvas.theme))
