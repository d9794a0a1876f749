"""Charts: pyqtgraph draws the axes and lines, under a painted title and legend."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.gui.painted import Painted
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.plots import (
    SMOOTH_POINTS,
    TINY,
    Line,
    RunPlot,
    accuracy_text,
    charted_in,
    plot_of,
)
from cnnviz.gui.widgets import column
from cnnviz.paint.canvas import BODY, Canvas, Hit, text_width
from cnnviz.paint.theme import Theme, font
from cnnviz.story.numbers import significant

ROW = 19
DOT = 7


class ChartAxis(pg.AxisItem):  # type: ignore[misc]
    picture: Any

    def boundingRect(self) -> QRectF:
        """With room for the labels at both ends, which would otherwise be left out."""
        return QRectF(super().boundingRect()).adjusted(-14, -9, 14, 9)

    def paint(self, painter: QPainter, *_: Any) -> None:
        """pyqtgraph would replay a QPicture, which changes size with the device's resolution."""
        painter.setFont(self.style["tickFont"])
        # It empties `picture` whenever the axis changes, so the layout can be kept there.
        if self.picture is None:
            self.picture = self.generateDrawSpecs(painter)
        if self.picture:
            painter.save()
            self.drawPicture(painter, *self.picture)
            painter.restore()


class BarePlot(pg.GraphicsView):  # type: ignore[misc]
    """A PlotItem's parts without its menus, which take long to build."""

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.box = pg.ViewBox(enableMouse=False, enableMenu=False)
        self.box.disableAutoRange()
        self.left, self.bottom = (
            ChartAxis("left", linkView=self.box),
            ChartAxis("bottom", linkView=self.box),
        )
        self.grid = pg.GraphicsLayout()
        self.grid.setContentsMargins(0, 8, 14, 0)
        self.grid.setSpacing(0)
        self.grid.addItem(self.left, 0, 0)
        self.grid.addItem(self.box, 0, 1)
        self.grid.addItem(self.bottom, 1, 1)
        self.setCentralItem(self.grid)
        for axis in (self.left, self.bottom):
            axis.setStyle(tickFont=font(BODY), tickLength=0, hideOverlappingLabels=False)
            axis.setZValue(-1000)
        self.left.setWidth(52)
        self.left.setGrid(255)
        self.bottom.setHeight(20)
        self.marker = pg.InfiniteLine()
        self.box.addItem(self.marker, ignoreBounds=True)
        self.curves: list[Any] = []
        self._frame: object = None

    def show_plot(self, plot: RunPlot, theme: Theme) -> None:
        frame = plot.end, plot.low, plot.high, plot.is_logarithmic, theme, self.size()
        if frame != self._frame:
            self._frame = frame
            self._show_frame(plot, theme)
        while len(self.curves) < len(plot.lines):
            self.curves.append(pg.PlotCurveItem(skipFiniteCheck=True))
            self.box.addItem(self.curves[-1], ignoreBounds=True)
        for curve in self.curves[len(plot.lines) :]:
            curve.hide()
        for curve, line in zip(self.curves, plot.lines, strict=False):
            self._show_line(curve, line, plot)
        self.marker.setVisible(plot.marker is not None)
        self.marker.setValue(plot.marker or 0)

    def _show_line(self, curve: Any, line: Line, plot: RunPlot) -> None:
        epochs, width = line.epochs, line.width
        values = np.log10(line.values.clip(TINY)) if plot.is_logarithmic else line.values
        if len(values) == 1:
            # A dot, as a very short and thick line.
            epochs, values, width = epochs + np.array([0, plot.end / 1000]), values.repeat(2), DOT
        is_thick = width > 1
        # A cosmetic pen's width is in the screen's own pixels. Hairlines stay: they are quick.
        pixels = width * self.devicePixelRatioF() if is_thick else 1
        pen = pg.mkPen(line.colour, width=pixels, cosmetic=True)
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        is_dashed = line.dashed and len(line.values) > 1
        if is_dashed:
            pen.setDashPattern([2, 3])
        # One long, wide path is far slower to draw than its pieces, but their joints show.
        is_in_pieces = is_thick and not is_dashed and len(values) > SMOOTH_POINTS
        curve.setSegmentedLineMode("on" if is_in_pieces else "off")
        curve.setData(epochs, values, pen=pen, antialias=is_thick)
        curve.show()

    def _show_frame(self, plot: RunPlot, theme: Theme) -> None:
        self.setBackground(theme.panel)
        self.marker.setPen(pg.mkPen(theme.text, style=Qt.PenStyle.DashLine))
        for axis in (self.left, self.bottom):
            axis.setPen(theme.border)
            axis.setTextPen(theme.text)
        # As many ticks as have room for their labels.
        most = min(8, max(2, (self.height() - 28) // 26))
        low, high = plot.low, plot.high
        if plot.is_logarithmic:
            ticks = [(math.log10(at), _tick(at)) for at in _logarithmic_ticks(low, high, most)]
            low, high = math.log10(low), math.log10(high)
        else:
            write = (lambda at: f"{at:.0%}") if plot.is_share else _tick
            ticks = [(at, write(at)) for at in _even_ticks(low, high, most, plot.is_share)]
            high += 0.02 * (high - low)
        self.left.setTicks([ticks])
        across = _even_ticks(0, plot.end, min(10, max(2, (self.width() - 60) // 60)))
        self.bottom.setTicks([[(at, _tick(at)) for at in across]])
        self.box.setRange(xRange=(0, plot.end * 1.005), yRange=(low, high), padding=0)


class Heading(Painted):
    def __init__(self, driver: Driver) -> None:
        super().__init__(driver.session, "Legend")
        self.plot = RunPlot("")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        draw_heading(canvas, rect, self.plot)


class Chart(QWidget):
    """Pointing reads off the figures, and dragging goes through the snapshots."""

    menu_wanted = Signal(object, object)

    def __init__(self, driver: Driver, name: str) -> None:
        super().__init__()
        self.driver, self.trainer, self.name = driver, driver.trainer, name
        self.heading, self.graph = Heading(driver), BarePlot()
        self.setLayout(column(self.heading, self.graph, spacing=0))
        self.setAccessibleName(f"Chart of {name}")
        self.setMinimumSize(200, 120)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMouseTracking(True)
        self._contents: object = None

    @property
    def plot(self) -> RunPlot:
        return self.heading.plot

    def refresh(self) -> None:
        trainer, theme = self.trainer, self.driver.session.theme
        close_up = self.driver.watch.close_up
        contents = charted_in(trainer), close_up, theme, self.size()
        if contents != self._contents:
            self._contents = contents
            self.heading.plot = plot = plot_of(self.name, charted_in(trainer), theme, close_up)
            self.heading.setFixedHeight(heading_height(plot, self.width()))
            self.heading.update()
            self.graph.show_plot(plot, theme)
            self.setAccessibleDescription(", ".join(line.name for line in plot.lines if line.name))

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        """Laid out afresh for a slide or a file, with its text as text."""
        close_up = self.driver.watch.close_up
        draw_plot(
            canvas, rect, plot_of(self.name, charted_in(self.trainer), canvas.theme, close_up)
        )

    def resizeEvent(self, event: object) -> None:
        self.refresh()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not (run := self.trainer.run):
            return
        point = self.graph.mapToScene(self.graph.mapFrom(self, event.position().toPoint()))
        epoch, snapshots = self.graph.box.mapSceneToView(point).x(), run.snapshots
        if event.buttons() & Qt.MouseButton.LeftButton:
            nearest = min(snapshots, key=lambda each: abs(each.check.epoch - epoch))
            self.trainer.choose(viewed=None if nearest is snapshots[-1] else nearest)
        check = min(run.checks, key=lambda each: abs(each.epoch - epoch))
        figures = check.gradient_sizes
        if self.name != "gradients":
            points = {"training": check.training, "validation": check}
            figures = {name: getattr(at, self.name) for name, at in points.items() if at}
            figures = {name: value for name, value in figures.items() if value is not None}
        write = accuracy_text if self.name == "accuracy" else significant
        lines = [f"{name} {write(value)}" for name, value in list(figures.items())[:12]]
        place = f"epoch {check.epoch:.2f}, batch {check.step:,}, rate {check.rate:.3g}"
        self.driver.session.point_at(Hit("\n".join([place, *lines])))

    def leaveEvent(self, event: QEvent) -> None:
        self.driver.session.point_at(None)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_wanted.emit(None, event.globalPos())


def draw_plot(canvas: Canvas, rect: QRectF, plot: RunPlot) -> None:
    """On whatever ground is there already."""
    painter, theme = canvas.painter, replace(canvas.theme, panel="#00000000")
    painter.save()
    draw_heading(canvas, rect, plot)
    room = rect.adjusted(0, heading_height(plot, rect.width()), 0, 0)
    source = QRectF(QPointF(), room.size())
    graph = BarePlot()
    graph.resize(room.size().toSize())
    graph.grid.setGeometry(source)
    graph.grid.layout.activate()
    graph.show_plot(plot, theme)
    # Not every SVG viewer knows pyqtgraph's pens, whose width ignores the axes' scales. So the
    # lines are drawn here, in the picture's own units.
    for item in (*graph.curves, graph.marker):
        item.hide()
    graph.scene().prepareForPaint()
    painter.setBrush(Qt.BrushStyle.NoBrush)
    graph.scene().render(painter, room, source)
    painter.translate(room.topLeft())
    painter.setClipRect(graph.box.sceneBoundingRect())
    place = graph.box.mapViewToScene
    for curve, line in zip(graph.curves, plot.lines, strict=True):
        points = map(QPointF, *(values.tolist() for values in curve.getData()))
        canvas.line(map(place, points), line.colour, line.width, line.dashed)
    if plot.marker is not None:
        ends = (QPointF(plot.marker, y) for y in graph.box.viewRange()[1])
        canvas.line(map(place, ends), theme.text, 1, dashed=True)
    graph.deleteLater()
    canvas.restore()


def heading_height(plot: RunPlot, width: float) -> int:
    return round(max([2 * ROW, *(place.bottom() for place in _legend_places(plot, width))]))


def draw_heading(canvas: Canvas, rect: QRectF, plot: RunPlot) -> None:
    title = QRectF(rect.left(), rect.top(), rect.width(), ROW)
    title.setLeft(canvas.text(title, plot.title, 14, bold=True, align="left").right() + 8)
    if plot.note and title.width() > 30:
        canvas.text(title, plot.note, colour=canvas.theme.muted, align="left")
    named = [line for line in plot.lines if line.name]
    for line, place in zip(named, _legend_places(plot, rect.width()), strict=True):
        place.translate(rect.topLeft())
        for left, width in ((0, 5), (8, 5)) if line.dashed else ((0, 13),):
            dash = QRectF(place.left() + left, place.center().y() - 1.5, width, 3)
            canvas.fill(dash, line.colour, 1.5)
        canvas.text(place.adjusted(17, 0, 0, 0), line.name, align="left")


def _legend_places(plot: RunPlot, width: float) -> list[QRectF]:
    places, left, top = [], 0.0, 0
    for line in (line for line in plot.lines if line.name):
        # Room for the widest digits, so that changing figures do not shake the legend.
        even = line.name.translate(str.maketrans("123456789", "000000000"))
        length = min(width, 19 + max(text_width(even, BODY), text_width(line.name, BODY)))
        if left + length > width or line.leads:
            left, top = 0, top + ROW
        places.append(QRectF(left, top, length, ROW))
        left += length + 10
    return places


def _tick(value: float) -> str:
    if value and not 0.0001 <= value < 100_000:
        return (
            f"{value:.1e}".replace(".0e", "e")
            .replace("e-0", "e-")
            .replace("e+0", "e")
            .replace("-", "−")
        )
    return f"{value:.6g}"


def _even_ticks(low: float, high: float, most: int, whole_percent: bool = False) -> list[float]:
    """About `most` round numbers, 1, 2 or 5 times a power of ten apart."""
    rough = (high - low) / most
    if whole_percent:
        rough = max(rough, 0.01)
    power = 10 ** math.floor(math.log10(rough))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough * 0.999)
    return [n * step for n in range(math.ceil(low / step - 1e-6), int(high / step + 1e-6) + 1)]


def _logarithmic_ticks(low: float, high: float, most: int) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    is_narrow = high < 8 * low
    for steps in [(1, 1.5, 2, 3, 4, 5, 7)] if is_narrow else [(1, 2, 5), (1, 3), (1,)]:
        ticks = [at for power in powers for n in steps if low <= (at := n * 10.0**power) <= high]
        if len(ticks) <= most + 1:
            break
    every = max(1, math.ceil(len(ticks) / (most + 1)))
    return ticks[::every]
