"""A piece of a lesson's text, as tall as it needs to be."""

import html
import math
from typing import Any

from PySide6.QtCore import QEvent, Qt, QUrl, Signal
from PySide6.QtGui import QCursor, QImage, QWheelEvent
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QTextBrowser, QToolTip

from cnnviz.course.lessons.glossary import glossary
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.errors import UserError
from cnnviz.gui.learn.markup import Markup, markup, split_link
from cnnviz.gui.session import Session
from cnnviz.paint.theme import MONO, Theme


def style_of(theme: Theme) -> str:
    return f"""
        p, li {{ margin-top: 0; margin-bottom: 8px; line-height: 108%; }}
        p.formula {{ line-height: 100%; }}
        li {{ margin-bottom: 3px; }}
        ul, ol {{ margin-top: 0; margin-bottom: 6px; }}
        ol {{ margin-left: 10px; }}
        strong, th {{ font-weight: 600; }}
        table {{ margin-bottom: 8px; border-collapse: collapse; }}
        td, th {{ border: 1px solid {theme.border}; padding: 2px 6px; }}
        code, pre {{ font-family: "{MONO}"; font-size: 15px; white-space: pre-wrap; }}
        a.link {{ color: {theme.forward}; text-decoration: underline; }}
        a.term {{ color: {theme.text}; text-decoration: none;
                  background-color: {theme.tint(theme.forward, 0.09)}; }}
    """


def scrolling(name: str) -> QScrollArea:
    """An area that scrolls only up and down, and that the Tab key reaches."""
    area = QScrollArea(widgetResizable=True)
    area.setAccessibleName(name)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return area


class Prose(QTextBrowser):
    """A lesson's Markdown, with its formulas, links and glossary terms."""

    # A link's scheme, and what follows it.
    followed = Signal(str, str)

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(openLinks=False)
        self.session = session
        self.markdown = ""
        self._lesson: Lesson | None = None
        self._images: dict[str, QImage] = {}
        self.setAccessibleName(name)
        self.setStyleSheet("QTextBrowser { border: none; background: transparent }")
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.document().setDocumentMargin(0)
        self.document().setIndentWidth(18)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.anchorClicked.connect(self._follow)
        self.highlighted.connect(self._explain)
        session.look_changed.connect(self._write)
        self.hide()

    def show_text(self, markdown: str, lesson: Lesson | None = None) -> None:
        if (markdown, lesson) != (self.markdown, self._lesson):
            self.markdown, self._lesson = markdown, lesson
            self._write()
        self.setVisible(bool(markdown))

    def loadResource(self, kind: int, name: QUrl | str) -> Any:
        """Never None, or Qt would go and read a file of that name."""
        return self._images.get(QUrl(name).toString(), QImage(1, 1, QImage.Format.Format_Mono))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        return event.type() == QEvent.Type.ToolTip or super().viewportEvent(event)

    def _write(self) -> None:
        theme = self.session.theme
        try:
            made = markup(self.markdown, self._lesson, theme, self.devicePixelRatioF())
        except UserError as error:
            made = Markup(html.escape(str(error)), {}, [])
        self._images = made.images
        self.document().clear()
        self.document().setDefaultStyleSheet(style_of(theme))
        self.setHtml(made.html)
        self._fit()

    def _fit(self) -> None:
        self.setFixedHeight(math.ceil(self.document().size().height()) + 2)

    def _follow(self, url: QUrl) -> None:
        scheme, rest = split_link(url.toString())
        if scheme == "term":
            self._explain(url)
        else:
            self.followed.emit(scheme, rest)

    def _explain(self, url: QUrl) -> None:
        scheme, name = split_link(url.toString())
        if scheme != "term":
            QToolTip.hideText()
            return
        term = glossary()[name.lower()]
        place = QCursor.pos() if self.underMouse() else self.mapToGlobal(self.cursorRect().center())
        text = f"<p><b>{html.escape(term.name)}</b>: {html.escape(term.meaning)}</p>"
        QToolTip.showText(place, text, self, msecShowTime=60_000)
