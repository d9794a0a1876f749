"""Each stage from the original picture to the input, with crop, rotate and invert."""

import math
from typing import Any

import msgspec
from PIL.ImageQt import ImageQt
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QMouseEvent, QPainter
from PySide6.QtWidgets import QDialog, QSizePolicy, QWidget

from cnnviz.gui.dialogs import open_dialog
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Slider, button, check_box, column, label, row
from cnnviz.paint.canvas import LINE, Canvas, fitted
from cnnviz.story.findings import answer_text

SIDES = ("Left", "Top", "Right", "Bottom")


def open_adjust_dialog(session: Session, parent: QWidget) -> None:
    outcome = session.bench.outcome
    if outcome and outcome.prepared and outcome.prepared.stages:
        open_dialog(AdjustDialog(session, parent.window()))
    else:
        session.say("Draw or open a picture first. This input has nothing to adjust.")


def adjust(session: Session, title: str, gesture: object = None, **changes: Any) -> None:
    adjustments = msgspec.structs.replace(session.bench.setup.adjustments, **changes)
    session.bench.change(title, gesture, adjustments=adjustments)


class Stages(Painted):
    """The uncropped picture, large, to drag a crop on; then every stage in order."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Stages from the original to the input")
        self.images: list[tuple[str, QImage]] = []
        self.large = QRectF()
        self._drag: tuple[QPointF, QPointF] | None = None
        self.setMinimumSize(760, 340)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.CrossCursor)
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        outcome = self.bench.outcome
        if outcome:
            stages = outcome.prepared.stages if outcome.prepared else ()
            self.images = [(title, ImageQt(image).copy()) for title, image in stages]
        self.update()

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        theme = canvas.theme
        # Faded while the next ones are worked out.
        canvas.painter.setOpacity(1 if self.bench.outcome else 0.4)
        left = QRectF(10, 8, 0.4 * rect.width(), rect.height() - 16)
        uncropped = dict(self.images).get("Rotated") or dict(self.images).get("Original")
        self.large = QRectF()
        if uncropped:
            self.large = self._draw_stage(canvas, left, "Drag a box to crop", uncropped)
            crop = self._dragged() or self.bench.setup.adjustments.crop
            if crop:
                corners = [
                    QPointF(x * self.large.width(), y * self.large.height())
                    for x, y in (crop[:2], crop[2:])
                ]
                canvas.outline(QRectF(*corners).translated(self.large.topLeft()), theme.amber, 2)
        room = rect.adjusted(left.right() + 20 if uncropped else 10, 8, -10, -8)
        rows = 1 if len(self.images) <= 3 else 2
        across = max(1, math.ceil(len(self.images) / rows))
        width, height = room.width() / across, room.height() / rows
        for place, (title, image) in enumerate(self.images):
            down, along = divmod(place, across)
            area = QRectF(
                room.left() + along * width, room.top() + down * height, width - 8, height - 6
            )
            numbered = f"{place + 1}. {title}" if len(self.images) > 1 else title
            self._draw_stage(canvas, area, numbered, image)

    def _draw_stage(self, canvas: Canvas, area: QRectF, title: str, image: QImage) -> QRectF:
        place = fitted(area.adjusted(0, LINE, 0, 0), image.width(), image.height())
        canvas.text(QRectF(area.left(), place.top() - LINE, area.width(), LINE), title)
        canvas.painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, image.width() > place.width()
        )
        canvas.painter.drawImage(place, image)
        canvas.outline(place, canvas.theme.border, 1)
        return place

    def _dragged(self) -> tuple[float, float, float, float] | None:
        if self._drag is None or self.large.isEmpty():
            return None
        box = (
            QRectF(*self._drag)
            .normalized()
            .intersected(self.large)
            .translated(-self.large.topLeft())
        )
        if min(box.width(), box.height()) < 6:
            return None
        width, height = self.large.width(), self.large.height()
        return (
            max(0, box.left() / width),
            max(0, box.top() / height),
            min(1, box.right() / width),
            min(1, box.bottom() / height),
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag = event.position(), event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            self._drag = self._drag[0], event.position()
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        crop, self._drag = self._dragged(), None
        if crop:
            adjust(self.session, "Crop", crop=crop)


class AdjustDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.session = session
        self.setWindowTitle("From the picture to the input")
        self.stages = Stages(session)
        self.rotate = Slider(
            "Rotate",
            "Turn the picture clockwise",
            (-180, 180),
            lambda degrees: adjust(session, "Rotate", "rotate", rotate=degrees),
            lambda degrees: f"{degrees}°",
            (46, 40),
        )
        self.margins = [
            Slider(
                side,
                f"Crop the {side.lower()} edge",
                (0, 95),
                lambda _: self._crop(),
                lambda share: f"{share}%",
                (46, 34),
            )
            for side in SIDES
        ]
        self.quarter = button("Quarter turn", "Turn 90° clockwise", self._turn)
        self.invert = check_box(
            "Invert",
            "Swap which is ink and which is ground",
            lambda on: adjust(session, "Invert", invert=on),
        )
        reset = button(
            "Reset",
            "No crop, turn or inversion",
            lambda: adjust(session, "Reset", crop=None, rotate=0, invert=False),
        )
        self.verdict = label(kind="title")
        close = button("Close", "Keep these changes", self.accept, "primary")
        self.setLayout(
            column(
                self.stages,
                row(*self.margins, spacing=16),
                row(self.rotate, self.quarter, self.invert, reset, spacing=12),
                row(self.verdict, None, close),
                margins=12,
                spacing=8,
            )
        )
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _turn(self) -> None:
        degrees = (self.session.bench.setup.adjustments.rotate + 270) % 360 - 180
        adjust(self.session, "Rotate", rotate=degrees, crop=None)

    def _crop(self) -> None:
        left, top, right, bottom = (margin.slider.value() / 100 for margin in self.margins)
        if left + right < 0.98 and top + bottom < 0.98:
            adjust(self.session, "Crop", "crop", crop=(left, top, 1 - right, 1 - bottom))

    def _refresh(self) -> None:
        bench = self.session.bench
        adjustments, names = bench.setup.adjustments, bench.setup.network.class_names
        left, top, right, bottom = adjustments.crop or (0, 0, 1, 1)
        for margin, share in zip(self.margins, (left, top, 1 - right, 1 - bottom), strict=True):
            margin.show_value(round(100 * share))
        self.rotate.show_value(round(adjustments.rotate))
        self.invert.setChecked(adjustments.invert)
        answer = f"Prediction: {answer_text(bench.story.trace)}" if bench.story and names else ""
        self.verdict.setText(answer or (bench.outcome.problem if bench.outcome else ""))
