"""Full screen for a projector: large text, one panel at a time, driven by keys or a clicker."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import ShortLabel, Tabs, button, column, holder, row, set_kind
from cnnviz.paint.canvas import Canvas, Hit

if TYPE_CHECKING:
    from cnnviz.export.figure import Figure
    from cnnviz.gui.view import View


class BasePresenter(QFrame):
    """What every presenter has: panels to go through, a black screen, and the way out."""

    left = Signal()
    # Whether the view must stay on show underneath, to keep its figures up to date.
    needs_view = False

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("kind", "bar")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.panel = ""
        self.panels: list[str] = []
        self.tabs = Tabs()
        self.tabs.picked.connect(self.show_panel)
        self.keys = ShortLabel("muted", Qt.AlignmentFlag.AlignHCenter)

    def lay_out(self, *parts: QWidget, stretched: QWidget) -> None:
        leave = button("Leave (Esc)", "Back to the ordinary window", self.left.emit)
        footer = row(self.tabs, self.keys, leave)
        footer.setStretch(1, 1)
        layout = column(*parts, footer, margins=(24, 12, 24, 8))
        layout.setStretchFactor(stretched, 1)
        self.content = holder(layout)
        self.setLayout(column(self.content))

    def offer(self, panels: Mapping[str, tuple[str, str]]) -> None:
        """Each panel's key, title and tooltip."""
        self.panels = list(panels)
        self.tabs.show_tabs(panels, self.panel)

    def show_panel(self, name: str) -> None:
        self.panel = name
        self.tabs.select(name)

    def turn_page(self, direction: int) -> None:
        """What a clicker's two buttons do."""
        self.focusNextPrevChild(direction > 0)

    def blank(self, is_blank: bool) -> None:
        """Black, so that the projector goes dark."""
        self.content.setVisible(not is_blank)
        set_kind(self, "blank" if is_blank else "bar")
        self.update()

    def focusNextPrevChild(self, forward: bool) -> bool:
        if self.isHidden():  # Qt also asks when it takes the focus away.
            return False
        place = self.panels.index(self.panel) + (1 if forward else -1)
        self.show_panel(self.panels[place % len(self.panels)])
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, is_blank = event.key(), self.content.isHidden()
        if is_blank or key in (Qt.Key.Key_B, Qt.Key.Key_Period):
            self.blank(not is_blank)
        elif key in (Qt.Key.Key_PageDown, Qt.Key.Key_Down):
            self.turn_page(1)
        elif key in (Qt.Key.Key_PageUp, Qt.Key.Key_Up):
            self.turn_page(-1)
        elif 0 <= key - Qt.Key.Key_1 < min(9, len(self.panels)):
            self.show_panel(self.panels[key - Qt.Key.Key_1])
        elif key == Qt.Key.Key_Escape:
            self.left.emit()
        else:
            event.ignore()

    def showEvent(self, event: object) -> None:
        self.blank(False)


class Screen(Painted):
    """A figure, as large as fits."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Slide")
        self.figure: Figure | None = None
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def zoom(self) -> float:
        if self.figure is None:
            return 1.0
        return min(self.width() / self.figure.width, self.height() / self.figure.height) or 1.0

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        if self.figure:
            canvas.painter.translate(self._corner())
            self.figure.draw(canvas)

    def hit(self, point: QPointF) -> Hit | None:
        return super().hit(point - self._corner())

    def _corner(self) -> QPointF:
        size = QPointF(self.figure.width, self.figure.height) if self.figure else QPointF()
        return (self.from_pixels(QPointF(self.width(), self.height())) - size) * 0.5


class SlidePresenter(BasePresenter):
    """A view's slides. The view goes on working underneath, and gets the other keys."""

    needs_view = True

    def __init__(self, view: "View") -> None:
        super().__init__()
        self.view, self.sheet = view, Screen(view.session)
        self.lay_out(self.sheet, stretched=self.sheet)
        self.keys.setText("  ·  ".join(filter(None, (view.presenting_keys, "B: blank"))))
        self.sheet.clicked.connect(self._click)
        view.slides_changed.connect(self._refresh)

    def show_panel(self, name: str) -> None:
        super().show_panel(name)
        if bring := self.view.slides()[name].bring:
            bring()
        self._refresh()

    def showEvent(self, event: object) -> None:
        super().showEvent(event)
        self.offer({key: (slide.title, "") for key, slide in self.view.slides().items()})
        self.tabs.setVisible(len(self.panels) > 1)
        self.show_panel(self.view.slide_on_show())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        if not event.isAccepted() and self.view.presenting_keys:
            QCoreApplication.sendEvent(self.view, event)

    def _refresh(self) -> None:
        if self.isVisible() and (slide := self.view.slides().get(self.panel)):
            self.sheet.figure = slide.figure()
            self.sheet.update()

    def _click(self, hit: Hit) -> None:
        if click := self.view.slides()[self.panel].click:
            click(hit)
