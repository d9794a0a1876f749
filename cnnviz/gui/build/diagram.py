"""The diagram of volumes, folded into stages as far as it takes to fit its strip."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QScrollBar

from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import describe
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.paint.volumes import MARGIN, Volumes
from cnnviz.workbench.board import Board

# Given more height than this, the diagram is enlarged as far as its width allows, type and all.
TALLEST = 330


class Diagram(Painted):
    def __init__(self, session: Session, board: Board) -> None:
        super().__init__(session, "The layers' outputs, to scale")
        self.board = board
        self.scroller = QScrollBar(Qt.Orientation.Horizontal, self)
        self.scroller.setSingleStep(40)
        describe(self.scroller, "Scroll the diagram", "")
        policy = self.scroller.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.scroller.setSizePolicy(policy)
        self.scroller.valueChanged.connect(lambda: self.update())
        self.clicked.connect(lambda hit: board.select(hit.action[1]))
        self.setMinimumHeight(120)
        self.refresh()

    def refresh(self) -> None:
        height = min(max(120, self.height()), TALLEST)
        self.volumes = Volumes.fitting(self.board.survey, self.width(), height, self.board.selected)
        width = self.volumes.span(self.volumes.flow.slots).width() + 2 * MARGIN
        self._zoom = max(1, min(self.height() / height, self.width() / width))
        self.scroller.setRange(0, int(self.volumes.width) - self.width())
        self.scroller.setPageStep(self.width())
        self.scroller.setVisible(self.scroller.maximum() > 0)
        if chosen := self.volumes.holding(self.board.selected):
            slot = chosen.rect.toRect()
            least = slot.right() + 60 - self.width()
            self.scroller.setValue(min(max(self.scroller.value(), least), slot.left() - 60))
        self.update()

    def zoom(self) -> float:
        return self._zoom

    @property
    def _origin(self) -> QPointF:
        """Where its top left corner lies, once it is centred and scrolled."""
        across = (self.width() / self._zoom - self.width()) / 2 - self.scroller.value()
        return QPointF(across, max(0, self.height() / self._zoom - self.volumes.height) // 2)

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        canvas.painter.translate(self._origin)
        self.volumes.draw(canvas, self.board.selected)
        for name, slot in canvas.landmarks.items():
            canvas.landmarks[name] = slot.translated(self._origin)

    def hit(self, point: QPointF) -> Hit | None:
        return super().hit(point - self._origin)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        self.scroller.setValue(self.scroller.value() - turn.x() - turn.y())
