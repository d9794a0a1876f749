"""Everything in the menus, with its key, as one table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QKeyCombination, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu

from cnnviz.gui import text_size
from cnnviz.gui.file_kinds import NETWORKS, PICTURES
from cnnviz.gui.keys import DELETE, DELETE_KEYS
from cnnviz.gui.view import Command
from cnnviz.gui.widgets import live_menu
from cnnviz.version import __version__

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow


class Entry(NamedTuple):
    """A line of a menu."""

    id: str
    title: str
    # Keys without Ctrl, Alt or an F work in Explore, where the focused control has no use for them.
    key: str
    do: Callable[[], object]
    # For an entry with a tick: whether it has one now.
    ticked: Callable[[], bool] | None = None
    # Whether the view on show decides what it does. Otherwise it is the same in every view.
    is_the_views: bool = False

    @property
    def has_plain_key(self) -> bool:
        return bool(self.key) and not any(part in self.key for part in ("Ctrl", "Alt", "F5", "F1"))

    def answers(self, event: QKeyEvent) -> bool:
        """Whether this is its plain key. Some keyboards need Shift or AltGr to type a bracket."""
        if not self.has_plain_key:
            return False
        if self.key == DELETE:
            return event.key() in DELETE_KEYS
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        pressed = QKeySequence(QKeyCombination(modifiers, Qt.Key(event.key())))
        typed = not self.key.isalpha() and self.key == event.text()
        return typed or pressed == QKeySequence(self.key)


# None is a separator. A pair is a submenu: its title, and its entries or a function that fills it.
Item = Entry | tuple[str, Sequence[Entry] | Callable[[QMenu], None]] | None


def menus(window: "MainWindow") -> dict[str, list[Item]]:
    session, settings = window.session, window.session.settings

    def command(id: str, title: str, key: str = "") -> Entry:
        return Entry(id, title, key, partial(window.do, id), is_the_views=True)

    def theme(name: str, title: str) -> Entry:
        return Entry(
            f"theme {name}",
            title,
            "",
            partial(session.set_look, theme=name),
            lambda: settings.theme == name,
        )

    def size(percent: int) -> Entry:
        return Entry(
            f"text size {percent}",
            f"{percent}%",
            "",
            partial(text_size.choose, window, percent),
            lambda: settings.text_size == percent,
        )

    def switch(name: str, title: str) -> Entry:
        return Entry(
            name,
            title,
            "",
            lambda: session.set_look(**{name: not getattr(settings, name)}),
            lambda: getattr(settings, name),
        )

    def mode(name: str, title: str, key: str) -> Entry:
        return command(name, title, key)._replace(ticked=lambda: window.session.bench.mode == name)

    def export_as(form: str, title: str) -> Entry:
        return command(f"export {form}", title)

    def view(number: int, name: str) -> Entry:
        return Entry(
            name, f"&{name.capitalize()}", f"Ctrl+{number}", partial(window.show_view, name)
        )

    return {
        "&File": [
            Entry("open", "&Open…", "Ctrl+O", lambda: window.documents.ask()),
            Entry("open picture", "Open a &picture…", "", lambda: window.documents.ask(PICTURES)),
            Entry("open network", "Open a &network…", "", lambda: window.documents.ask(NETWORKS)),
            ("Open &recent", lambda menu: window.documents.fill_recent(menu)),
            Entry("my work", "My &work…", "Ctrl+Shift+O", window.show_my_work),
            None,
            command("save", "Sa&ve…", "Ctrl+S"),
            command("save network", "&Save the network…", "Ctrl+Shift+S"),
            None,
            command("export", "&Export…", "Ctrl+E"),
            (
                "Export the network &as",
                [
                    export_as("onnx", "&ONNX…"),
                    export_as("keras", "&Keras source…"),
                    export_as("pytorch", "&PyTorch source…"),
                    export_as("toml", "&Architecture file…"),
                ],
            ),
            None,
            Entry("quit", "&Quit", "Ctrl+Q", window.close),
        ],
        "&Edit": [
            command("undo", "&Undo", "Ctrl+Z"),
            command("redo", "&Redo", "Ctrl+Shift+Z"),
            None,
            command("copy", "&Copy the close-up", "Ctrl+Shift+C"),
            command("paste", "&Paste a picture", "Ctrl+V"),
            command("clear pad", "C&lear the pad", DELETE),
            command("adjust", "Crop, rotate or &invert…"),
            command("edit number", "&Edit the selected number", "E"),
            None,
            command("input and classes", "Input &and classes…"),
            command("random weights", "Random &weights"),
        ],
        "&View": [
            *(view(number, name) for number, name in enumerate(window.VIEWS, 1)),
            command("present", "&Present", "F5"),
            None,
            command("steps", "Step by step, or bac&k", "S"),
            mode("arithmetic", "&Arithmetic", "A"),
            mode("formula", "&Formula", "F"),
            mode("code", "&Code", "C"),
            mode("nudge", "Check by &nudging", "N"),
            mode("detects", "What does it &detect?", "D"),
            mode("why", "&Why this answer?", "W"),
            mode("fool", "Fool &it", "I"),
            mode("map", "&Map of deep features", "M"),
            mode("scores", "Scores of each cell or pi&xel", "G"),
            mode("suppression", "Suppression of boxes", "X"),
            mode("skips", "The &U and its skips", "U"),
            None,
            command("zoom in", "&Open the stage further", "Ctrl++"),
            command("zoom out", "Fold it a&gain", "Ctrl+-"),
            command("zoom to fit", "Fold e&very stage", "Ctrl+0"),
            switch("scale_per_map", "A colour &scale for each map"),
            switch("reduced_motion", "&Reduced motion"),
            ("Text si&ze", [size(percent) for percent in text_size.SIZES]),
            (
                "T&heme",
                [
                    theme("system", "Follow the &system"),
                    theme("light", "&Light"),
                    theme("dark", "&Dark"),
                ],
            ),
        ],
        "&Go": [
            command("tour", "Take the &tour", "T"),
            command("play", "&Play or pause", "Space"),
            command("step on", "Next step", "Right"),
            command("step back", "Previous step", "Left"),
            command("map on", "Next filter", "Shift+Right"),
            command("map back", "Previous filter", "Shift+Left"),
            command("layer on", "Next layer", "PgDown"),
            command("layer back", "Previous layer", "PgUp"),
            command("channel", "Next input channel", "K"),
            command("start", "The start", "Home"),
            command("end", "The end", "End"),
            None,
            command("follow", "To the largest term's &source", "Return"),
            command("back", "&Back", "Alt+Left"),
            command("forward", "&Forward", "Alt+Right"),
            None,
            command("next moment", "Next saved moment", "]"),
            command("last moment", "Previous saved moment", "["),
        ],
        "&Help": [
            Entry("course", "The &course", "F1", partial(window.show_view, "learn")),
            Entry("sandbox", "The &sandbox", "", lambda: window.documents.open_sandbox()),
            Entry("about", "&About cnnviz", "", partial(session.say, ABOUT)),
        ],
    }


ABOUT = (
    f"cnnviz {__version__}: a debugger for convolutional networks. Digits from MNIST, by Yann "
    "LeCun, Corinna Cortes and Christopher Burges. Set in Inter, by Rasmus Andersson."
)


def fill(window: "MainWindow", menu: QMenu, items: Sequence[Item]) -> None:
    """Build a menu, and note each entry in the window under its id."""
    lines: dict[QAction, Entry] = {}
    for item in items:
        if item is None:
            menu.addSeparator()
        elif isinstance(item, Entry):
            window.entries[item.id] = lines[_add(menu, item)] = item
        elif isinstance(item[1], Sequence):
            fill(window, menu.addMenu(item[0]), item[1])
        else:
            live_menu(menu.addMenu(item[0]), item[1])

    def refresh(is_open: bool) -> None:
        commands = window.commands()
        for action, entry in lines.items():
            command = commands.get(entry.id) if entry.is_the_views else Command(entry.do)
            _show(action, entry, command, is_open)

    refresh(False)
    menu.aboutToShow.connect(partial(refresh, True))
    menu.aboutToHide.connect(partial(refresh, False))
    window.view_changed.connect(partial(refresh, False))


def _add(menu: QMenu, entry: Entry) -> QAction:
    action = QAction(entry.title, menu)
    action.triggered.connect(lambda: entry.do())
    menu.addAction(action)
    if not entry.has_plain_key:
        action.setShortcut(QKeySequence(entry.key))
    action.setCheckable(entry.ticked is not None)
    return action


def _show(action: QAction, entry: Entry, command: Command | None, is_open: bool) -> None:
    """A closed menu is not kept up to date, so its keys stay on wherever they may apply."""
    action.setEnabled(command is not None and (command.enabled or not is_open))
    title = (command and command.title) or entry.title
    if entry.has_plain_key:
        title += f"\t{QKeySequence(entry.key).toString(QKeySequence.SequenceFormat.NativeText)}"
    action.setText(title)
    if entry.ticked:
        action.setChecked(entry.ticked())
