"""A session with the views that show it. The user has one, and lessons have another."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSize, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from cnnviz.gui.documents import Documents
from cnnviz.gui.session import Session

if TYPE_CHECKING:
    from cnnviz.gui.explore.view import ExploreView
    from cnnviz.gui.window import MainWindow

# Scripts find these widgets by their object names, which must each be used once in a window.
SCRIPTED = ("pad", "clear", "prediction")


class Workspace(QStackedWidget):
    """Holds Explore, Build and Train for one session, and shows one of them.

    The view "train" is the `View` called `TrainView` in `train/view.py`, made when first asked for.
    """

    # Its name, and the view.
    view_made = Signal(str, object)

    def __init__(self, window: "MainWindow", session: Session, is_for_lessons: bool) -> None:
        super().__init__()
        self.main, self.session, self.is_for_lessons = window, session, is_for_lessons
        self.documents = Documents(session, window)
        self.views: dict[str, Any] = {}
        self._scripted: dict[str, QWidget] = {}
        self._has_names = not is_for_lessons
        self.currentChanged.connect(self.updateGeometry)

    def minimumSizeHint(self) -> QSize:
        """A hidden view has all the parts that a lesson's step leaves out, and may not fit."""
        return self.currentWidget().minimumSizeHint() if self.count() else QSize()

    @property
    def explore(self) -> "ExploreView":
        explore: ExploreView = self.view("explore")
        return explore

    def view(self, name: str) -> Any:
        if name not in self.views:
            module = import_module(f"cnnviz.gui.{name}.view")
            self.add_view(name, getattr(module, f"{name.title()}View")(self))
        return self.views[name]

    def add_view(self, name: str, view: QWidget) -> None:
        self.views[name] = view
        self.addWidget(view)
        self._scripted |= {
            each: part for each in SCRIPTED if (part := view.findChild(QWidget, each))
        }
        self.hold_names(self._has_names)
        self.view_made.emit(name, view)

    def show_view(self, name: str) -> None:
        self.setCurrentWidget(view := self.view(name))
        if self.main.workspace is self:
            view.setFocus()

    def hold_names(self, holds: bool) -> None:
        """They belong to the workspace that is on show."""
        self._has_names = holds
        for name, part in self._scripted.items():
            part.setObjectName(name if holds else "")
