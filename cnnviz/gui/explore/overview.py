"""The overview as a widget: it scrolls, zooms, folds, and keeps its maps as a still layer."""

from collections.abc import Hashable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QResizeEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QScrollBar, QSizePolicy

from cnnviz.core.terms import INPUT
from cnnviz.gui.explore.player import Player
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.paint import overlay
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.paint.maps import mark
from cnnviz.paint.overview import Overview

SCROLL_BAR = 10


class OverviewWidget(Painted):
    def __init__(
        self, session: Session, player: Player, roomy: tuple[int, int] = (1130, 300)
    ) -> None:
        super().__init__(session, "Overview of the network")
        self.player, self._roomy = player, roomy
        self.magnification = 1.0
        self.unfolded: frozenset[str] = frozenset()
        # What pointing has lit, as last drawn.
        self.lit: list[QRectF] = []
        self.scroll_bar = QScrollBar(Qt.Orientation.Horizontal, self)
        self.scroll_bar.setSingleStep(40)
        self.scroll_bar.setAccessibleName("Scroll the overview")
        self.scroll_bar.valueChanged.connect(lambda: self.update())
        self._followed = ""
        self.setMinimumHeight(130)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.pass_changed.connect(self._fit)
        session.place_changed.connect(self._follow)
        session.pointed_changed.connect(self.update)
        player.playing_changed.connect(self.update)
        self.clicked.connect(self._fold)

    def zoom(self) -> float:
        return max(1, min(self.width() / self._roomy[0], self.height() / self._roomy[1]))

    @property
    def overview(self) -> Overview:
        width, height = int(self.width() / self.zoom()), int(self.height() / self.zoom())
        architecture, scales = self.bench.setup.network.architecture, self.session.scales
        overview = Overview(architecture, scales, width, height, self.magnification, self.unfolded)
        if overview.width <= width + 1:
            return overview
        return Overview(
            architecture, scales, width, height - SCROLL_BAR, self.magnification, self.unfolded
        )

    def magnify(self, factor: float | None) -> None:
        """None goes back to the size that fits."""
        self.magnification = min(8, max(0.4, self.magnification * factor)) if factor else 1.0
        self._fit()

    def column_rect(self, name: str) -> QRectF:
        return self.overview.column(name).rect.translated(-self.scroll_bar.value(), 0)

    def hit(self, point: QPointF) -> Hit | None:
        overview = self.overview
        return overview.hit(
            point + QPointF(self.scroll_bar.value(), 0), overview.still_for(self.bench.frame)
        )

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        overview, frame, offset = self.overview, self.bench.frame, self.scroll_bar.value()
        still = overview.still_for(frame)

        visible = rect.translated(offset, 0)
        current = frame and (frame.segment.phase, frame.segment.layer)
        layout = overview.columns, overview.class_names, still, offset, current

        def draw_frames(layer: Canvas) -> None:
            layer.painter.translate(-offset, 0)
            if frame:
                overlay.draw_backdrop(layer, overview, frame)
            overview.draw_frames(layer, still, visible)

        def draw_maps(layer: Canvas) -> None:
            layer.painter.drawPixmap(0, 0, self.still("frames", layout, draw_frames))
            layer.painter.translate(-offset, 0)
            overview.draw_numbers(layer, still, visible)

        canvas.painter.drawPixmap(0, 0, self.still("maps", (overview.scales, layout), draw_maps))
        canvas.painter.translate(-offset, 0)
        self.lit = []
        if frame is None:
            return
        overlay.draw_playhead(canvas, overview, frame, still, self.player.playing)
        for name, channel in self.bench.setup.off:
            overlay.draw_switched_off(canvas, overview, name, channel, still)
        if cell := self.session.pointed_cell:
            self.lit = overlay.draw_sources(canvas, overview, frame.trace, cell, still)
            field = overlay.field_of(frame.trace, cell)
            if field is not None:
                overlay.draw_field(canvas, overview.column(INPUT).first, field)
            elif self.hovered and self.hovered.rect:
                mark(canvas, self.hovered.rect, canvas.theme.text)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.session.scales:
            self.session.scales.images.clear()
        self.scroll_bar.setGeometry(0, self.height() - SCROLL_BAR, self.width(), SCROLL_BAR)
        self._fit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turned = event.angleDelta().y() or event.angleDelta().x()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.magnify(1.2 ** (turned / 120))
        else:
            self.scroll_bar.setValue(self.scroll_bar.value() - turned // 2)
        self.hover(None)

    def _fit(self) -> None:
        page = int(self.width() / self.zoom())
        beyond = int(self.overview.width) - page
        self.scroll_bar.setRange(0, max(0, beyond))
        self.scroll_bar.setPageStep(page)
        self.scroll_bar.setVisible(beyond > 1)
        self.update()

    def _follow(self) -> None:
        """Keep the current layer in view, and repaint only if the overlay has changed."""
        frame = self.bench.frame
        if frame is None or not self.isVisible():
            return
        layer = frame.segment.layer or frame.trace.last.name
        if layer != self._followed:
            self._followed = layer
            rect, page = self.overview.column(layer).rect, self.scroll_bar.pageStep()
            left = self.scroll_bar.value()
            if rect.left() < left + 80 or rect.right() >= left + page - 80:
                self.scroll_bar.setValue(int(rect.center().x() - page / 2))
        self.update_if_changed()

    def appearance(self) -> Hashable:
        frame = self.bench.frame
        if frame is None:
            return None
        filling = self.player.playing and frame.segment.phase == "forward"
        filled = frame.done.tobytes() if filling else None
        return frame.segment.first, frame.at[:1], frame.focus, filled

    def _fold(self, hit: Hit) -> None:
        if hit.action and hit.action[0] == "fold":
            self.unfolded ^= {hit.action[1]}
            self._fit()
