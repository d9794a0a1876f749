"""The main window: a bar, and four views that share one network and one input."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QCoreApplication, QEvent, QSize, Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QMainWindow, QStackedWidget, QWidget

from cnnviz.core.arrays import Progress
from cnnviz.core.network import Network
from cnnviz.files.networks import load_network
from cnnviz.files.storage.staging import clear_leftovers
from cnnviz.gui import actions, picker, text_size
from cnnviz.gui.activity import Activity
from cnnviz.gui.banner import Banner
from cnnviz.gui.dialogs import open_dialog
from cnnviz.gui.documents import Documents
from cnnviz.gui.explore.view import ExploreView
from cnnviz.gui.garbage import free_when_deleted
from cnnviz.gui.jobs import soon
from cnnviz.gui.readout import Readout
from cnnviz.gui.session import Session
from cnnviz.gui.style import apply_theme
from cnnviz.gui.unstored import UnstoredWarning
from cnnviz.gui.view import Command, NetworkLabel, View
from cnnviz.gui.widgets import (
    Tabs,
    button,
    card,
    column,
    holder,
    label,
    menu_button,
    row,
)
from cnnviz.gui.workspace import Workspace
from cnnviz.paint.canvas import Hit
from cnnviz.workbench.explore.stored import drop_unused_arrays


class MainWindow(QMainWindow):
    """Holds the views, and passes the menus' commands to the one on show.

    The views belong to a `Workspace`: the user's own, or during a lesson the lessons'.
    `session`, `documents`, `explore`, `views` and `view` are those of the one on show.
    Learn is a panel that stands beside whichever view its lesson talks about.
    """

    view_changed = Signal()

    VIEWS = {  # noqa: RUF012
        "learn": ("Learn", "Thirty hands-on lessons"),
        "explore": ("Explore", "Step through a pass, number by number"),
        "build": ("Build", "Design a network"),
        "train": ("Train", "Watch a network learn"),
    }

    def __init__(self, network: Network | None = None) -> None:
        super().__init__()
        self.setWindowTitle("cnnviz")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAcceptDrops(True)
        session = Session(self, network or load_network("digits"))
        self._theme = session.theme
        apply_theme(self, self._theme)
        self.own = self.workspace = Workspace(self, session, is_for_lessons=False)
        self._workspaces = [self.own]
        self._learn: Any = None
        self._shown_workspace = QStackedWidget()
        self.body = row(self._shown_workspace, spacing=0)
        self._top = self._bar()
        self.desk = holder(column(self._top, self.body, spacing=0))
        # The one that is on show, and those that have been made, by their views.
        self.presenter: Any = None
        self._presenters: dict[View, QWidget] = {}
        self._unstored = UnstoredWarning(session)
        # A presenter lies over the desk.
        self._screens = QGridLayout()
        self._screens.setContentsMargins(0, 0, 0, 0)
        self._screens.addWidget(self.desk, 0, 0)
        self.setCentralWidget(holder(self._screens))
        self.banner, self.readout = Banner(session, self, self.activity), Readout(self)
        self._take_in(self.own)
        self.own.view("explore")
        self.entries: dict[str, actions.Entry] = {}
        for title, items in actions.menus(self).items():
            actions.fill(self, self.menuBar().addMenu(title), items)
        # So that keys still work while presenting, when the menu bar is hidden.
        self.addActions(
            [action for action in self.menuBar().findChildren(QAction) if action.shortcut()]
        )

        self._shown_workspace.currentChanged.connect(self.view_changed)
        self.view_changed.connect(self.name_network)
        session.look_changed.connect(self._restyle)
        self.name_network()
        if not self.restoreGeometry(QByteArray(session.settings.geometry)):
            # A small screen must also have room for the title bar.
            self.resize(QSize(1440, 900).boundedTo(self.screen().availableSize() - QSize(4, 36)))
        self.explore.setFocus()
        soon(self, self._greet)

    def _bar(self) -> QWidget:
        self.tabs = Tabs("tab", spacing=2)
        self.tabs.show_tabs(self.VIEWS, "explore")
        self.tabs.picked.connect(self.show_view)
        self.activity = Activity(self.session)
        self.network_button = menu_button("Network", picker.TIP, partial(picker.fill_picker, self))
        self.export_button = button(
            "Export…", "Save maps, pictures or animations (Ctrl+E)", self._export_what_is_shown
        )
        present = button("Present", "Full screen, for a projector (F5)", self.toggle_presenting)
        layout = row(
            label("cnnviz", "brand"),
            36,
            self.tabs,
            self.activity,
            self.network_button,
            button("My work", "All that you have made (Ctrl+Shift+O)", self.show_my_work),
            self.export_button,
            present,
            margins=(16, 0, 8, 0),
        )
        layout.setStretch(3, 1)
        return card(layout, "bar")

    @property
    def session(self) -> Session:
        return self.workspace.session

    @property
    def documents(self) -> Documents:
        return self.workspace.documents

    @property
    def explore(self) -> ExploreView:
        return self.workspace.explore

    @property
    def views(self) -> dict[str, Any]:
        return self.workspace.views

    def view(self, name: str) -> Any:
        if name != "learn":
            return self.workspace.view(name)
        if self._learn is None:
            self._learn = import_module("cnnviz.gui.learn.view").LearnView(self)
            self.body.insertWidget(0, self._learn)
        return self._learn

    def make_lessons_workspace(self) -> Workspace:
        session = Session(self, load_network("digits"), beside=self.own.session)
        self._workspaces.append(workspace := Workspace(self, session, is_for_lessons=True))
        self._take_in(workspace)
        return workspace

    def show_workspace(self, workspace: Workspace) -> None:
        if workspace is not self.workspace:
            self.workspace = workspace
            for each in self._workspaces:
                each.hold_names(each is workspace)
            self._shown_workspace.setCurrentWidget(workspace)

    @property
    def is_learning(self) -> bool:
        return self._learn is not None and not self._learn.isHidden()

    @property
    def on_show(self) -> Any:
        """The view that commands act on."""
        return self.workspace.currentWidget()

    @property
    def presenting(self) -> bool:
        return self.presenter is not None

    def show_view(self, name: str) -> None:
        """As the tabs do."""
        if self.presenting:
            self.toggle_presenting()
        if name == "learn":
            self.view("learn").enter()
        elif self.is_learning and self._learn.lends(name):
            self.show_live_view(name)
        else:
            self.show_own_view(name)
        self.tabs.select("learn" if self.is_learning else name)

    def show_own_view(self, name: str) -> None:
        """The user's. A lesson is hidden, and waits as it is."""
        self._stop_presenting()
        if self.is_learning:
            self._learn.leave()
        self.show_live_view(name)
        self.tabs.select(name)

    def show_live_view(self, name: str) -> None:
        """Change the view on the right, and leave a lesson where it is."""
        self.banner.drop_if_outdated()
        self.workspace.show_view(name)

    def toggle_presenting(self) -> None:
        view = self.on_show
        if self.presenter:
            self.presenter.hide()
            self.presenter = None
        elif self.is_learning:
            self._learn.present(not self.fills_screen)
            return
        elif view is self.explore and view.guide.beat:
            view.present_tour()
            return
        elif view is self.explore or view.slides():
            self.presenter = self._presenters.get(view) or self._make_presenter(view)
            self.presenter.show()
        else:
            self.session.say(view.nothing_to_show)
            return
        self.desk.setVisible(not self.presenter or self.presenter.needs_view)
        self.set_full_screen(self.presenting)
        (self.presenter or view).setFocus()
        self.view_changed.emit()

    @property
    def fills_screen(self) -> bool:
        """To present. A Mac's green button also makes it full, but only to give it room."""
        return self._top.isHidden()

    def set_full_screen(self, is_full: bool) -> None:
        """Without the menus and the bar."""
        for part in (self.menuBar(), self._top):
            part.setVisible(not is_full)
        # A window that its layout resizes afterwards would no longer count as full.
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        state, full = self.windowState(), Qt.WindowState.WindowFullScreen
        self.setWindowState(state | full if is_full else state & ~full)
        self.banner.hide()

    def _stop_presenting(self) -> None:
        """A view or a lesson, if either fills the screen."""
        if self.presenting or (self.is_learning and self.fills_screen):
            self.toggle_presenting()

    def _make_presenter(self, view: View) -> QWidget:
        presenter = view.make_presenter()
        presenter.left.connect(self.toggle_presenting)
        self._screens.addWidget(presenter, 0, 0)
        self._presenters[view] = presenter
        return presenter

    def export(self, source: str = "", hit: Hit | None = None) -> None:
        import_module("cnnviz.gui.exporting.actions").open_export(self, source, hit)

    def _export_what_is_shown(self) -> None:
        if (command := self.commands().get("export")) and command.enabled:
            self.do("export")
        else:
            self.session.say("There is nothing to export here.")

    def commands(self) -> dict[str, Command]:
        commands: dict[str, Command] = self.on_show.commands()
        return commands

    def do(self, id: str) -> None:
        """Carry out one of the commands of the view on show, if it has that one now."""
        command = self.commands().get(id)
        if command and command.enabled:
            with self.session.attempt():
                command.do()

    def show_my_work(self, only: str = "") -> None:
        from cnnviz.gui.my_work.dialog import MyWorkDialog

        open_dialog(MyWorkDialog(self, only))

    def copy(self) -> None:
        import_module("cnnviz.gui.exporting.actions").copy_closeup(self)

    def learn_my_classes(self) -> None:
        self._go_to("train")
        self.view("train").learn_my_classes()

    def resizeEvent(self, event: object) -> None:
        self.banner.place()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            if self.is_learning and self.fills_screen:
                self.toggle_presenting()
            self.banner.dismiss()
            (self.workspace.currentWidget() or self).setFocus()
        elif isinstance(self.focusWidget(), QLineEdit):
            return  # It hands Enter on after acting on it.
        else:
            for entry in self.entries.values():
                if entry.answers(event):
                    entry.do()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if self.documents.can_take(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.documents.take(event.mimeData())
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.explore.player.pause()
        self._stop_presenting()
        if self._learn:
            self._learn.player.keep_work()
        if not self._keep_work():
            event.ignore()
            return
        if self._learn:
            self._learn.closing()
        for view in self._all_views():
            view.closing()
        self.session.autosave.close()
        self.session.jobs.close()
        self.session.settings.geometry = bytes(self.saveGeometry().data())
        self.session.save_settings()
        self.activity.blockSignals(True)  # Qt resizes and hides it while deleting the window.
        free_when_deleted(self)

    def _keep_work(self) -> bool:
        """False if the user should first get the chance to save it somewhere else."""
        for view in self._all_views():
            view.store_work()
        for workspace in self._workspaces:
            workspace.documents.keeper.store_place()
        return self._unstored.may_close()

    def _all_views(self) -> list[View]:
        return [view for workspace in self._workspaces for view in workspace.views.values()]

    def _take_in(self, workspace: Workspace) -> None:
        session, documents = workspace.session, workspace.documents
        self._shown_workspace.addWidget(workspace)
        workspace.currentChanged.connect(self.view_changed)
        session.view_wanted.connect(partial(self._go_to_view_of, workspace))
        session.pass_changed.connect(self.name_network)
        session.pass_changed.connect(self.banner.drop_if_outdated)
        session.pointed_changed.connect(partial(self.readout.follow, session))
        documents.lesson_wanted.connect(self._open_lesson)
        documents.data_wanted.connect(self._open_data)

    def _go_to_view_of(self, workspace: Workspace, name: str) -> None:
        """A job or an offer may outlast the lesson that it came from, or be taken up in one."""
        if workspace is self.workspace:
            self._go_to(name)
        elif workspace is self.own:
            self.show_own_view(name)
        else:
            workspace.show_view(name)

    def _go_to(self, name: str) -> None:
        if self.workspace.is_for_lessons and name != "learn":
            self.show_live_view(name)
        elif not (self.presenting and self.on_show is self.views.get(name)):
            self.show_view(name)

    def _open_lesson(self, path: Path) -> None:
        self.show_view("learn")
        self._learn.open_path(path)

    def _open_data(self, path: Path) -> None:
        self._go_to("train")
        self.view("train").open_data(path)

    def _greet(self) -> None:
        """Offers for the start, such as lesson 1 or an unfinished run. They take turns."""
        if self.session.settings_damage:
            self.session.complain(self.session.settings_damage)
        self.session.jobs.start("", _tidy_user_folder)
        text_size.greet(self)
        for name in ("learn", "train"):
            import_module(f"cnnviz.gui.{name}").greet(self)

    def name_network(self) -> None:
        """Bring the bar up to date with the network of the view on show."""
        if self.on_show:
            named = self.on_show.network_label()
            # A lesson's step may ask for the number of weights, or not have explained it.
            is_bare = self.workspace.is_for_lessons
            picker.name_network(self.network_button, NetworkLabel(named.name) if is_bare else named)

    def _restyle(self) -> None:
        # The user's own, as the lessons' session hears of a change only after this.
        if self._theme != self.own.session.theme:
            self._theme = self.own.session.theme
            apply_theme(self, self._theme)


def _tidy_user_folder(progress: Progress) -> None:
    """Of what a kill or a full disk has left. None of it is the user's work."""
    clear_leftovers()
    drop_unused_arrays()
