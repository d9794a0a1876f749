"""Presenting a lesson: its text grows with the screen, and gives way to a figure."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QKeySequence, QShortcut

from cnnviz.gui.learn.figures.figure import FigureView

if TYPE_CHECKING:
    from cnnviz.gui.learn.view import LearnView

WIDTH, TYPE_SIZE = 384, 16
KEYS = "Page Down: next step    F6: the text    Esc: leave"


class Lectern(QObject):
    """Sets the width and the type of the lesson's panel.

    While a figure is presented, the panel keeps only choices and boxes to answer in. Without
    those it is gone, and the question stands over the figure.
    """

    def __init__(self, view: "LearnView") -> None:
        super().__init__(view)
        self.view, self.player = view, view.player
        self.wants_text = False
        self._zoom = 0.0
        acts = {
            Qt.Key.Key_PageDown: self.player.next.click,
            Qt.Key.Key_PageUp: self.player.back.click,
            Qt.Key.Key_F6: self._toggle_text,
        }
        self._keys = [QShortcut(QKeySequence(key), view, act) for key, act in acts.items()]
        self.player.changed.connect(self.arrange)
        self.arrange()

    def arrange(self) -> None:
        main, page = self.view.main, self.player.page
        is_presenting, card = main.fills_screen, page and page.card
        for key in self._keys:
            key.setEnabled(is_presenting)
        zoom = max(1, min(main.width() / 1280, main.height() / 720)) if is_presenting else 1
        self._enlarge(zoom)
        stage = main.on_show if isinstance(main.on_show, FigureView) else None
        is_folded = bool(is_presenting and page and stage and not self.wants_text)
        is_gone = is_folded and not (page and page.has_inputs)
        if page:
            page.text.setVisible(bool(page.text.markdown) and not is_folded)
        if stage:
            words = [card.ask, card.hints, card.feedback] if card and not card.is_done else []
            lines = [each.toPlainText() for each in words if each.markdown]
            done = [card.heading.text()] if card and card.is_done else []
            title = "  ".join([page.visit.step.title, *done]) if page else ""
            stage.show_headline("\n".join(lines or [title]) if is_gone else "", KEYS, zoom)
        # Its minimum does not grow, or the window could not shrink back.
        self.view.setMinimumWidth(0 if is_gone else WIDTH)
        self.view.setMaximumWidth(0 if is_gone else round(WIDTH * zoom))

    def _enlarge(self, zoom: float) -> None:
        if round(zoom, 1) != self._zoom:
            self._zoom = round(zoom, 1)
            self.view.pages.setStyleSheet(
                f"""* {{ font-size: {round(13 * zoom)}px }}
                Prose, OptionButton QLabel {{ font-size: {round(TYPE_SIZE * zoom)}px }}
                QLabel[kind="title"] {{ font-size: {round(15 * zoom)}px }}
                QLabel[kind="step"], QLabel[kind="brand"] {{ font-size: {round(19 * zoom)}px }}"""
            )

    def _toggle_text(self) -> None:
        self.wants_text = not self.wants_text
        self.arrange()
