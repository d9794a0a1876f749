"""Opening files. Reading happens on a worker, and a file that fails changes nothing."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PIL.Image import Image
from PySide6.QtCore import QBuffer, QMimeData, QObject, Signal
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMenu, QWidget

from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.preparation import medium_of
from cnnviz.files import networks, pictures
from cnnviz.files.inputs import open_input
from cnnviz.files.networks.network_file import save_arrays
from cnnviz.files.prepare import READERS, Input, medium_of_input
from cnnviz.gui.dialogs import ask_to_open
from cnnviz.gui.file_kinds import ANYTHING, DATA_SUFFIXES, INPUTS, LESSON_SUFFIXES
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.network_opener import NetworkOpener
from cnnviz.gui.saver import Saver
from cnnviz.gui.session import Session
from cnnviz.gui.slide_show import SlideShow
from cnnviz.gui.widgets import add_item
from cnnviz.workbench import Setup
from cnnviz.workbench.explore import commands, moments, stored
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.keeper import BenchKeeper
from cnnviz.workbench.explore.stored import StoredMoment

Read = TypeVar("Read")


class Documents(QObject):
    """The window's way to the user's files: dialogs, drops, pastes and recent files."""

    lesson_wanted = Signal(Path)
    data_wanted = Signal(Path)

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self.session, self.bench, self.window = session, session.bench, window
        self.saver = Saver(session, window)
        self.slide_show = SlideShow(self.saver)
        self.slide_show.wanted.connect(self.open)
        self.keeper = BenchKeeper(self.bench, self._store)
        self._opening = {slot: NewestJob(session.jobs) for slot in ("network", "picture")}
        self._networks = NetworkOpener(session, window, partial(self._read, "network"))
        session.input_wanted.connect(lambda medium: self.ask(INPUTS[medium]))

    def ask(self, kinds: str = ANYTHING) -> None:
        ask_to_open(self.window, "Open", kinds, self.open)

    def open(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if suffix in LESSON_SUFFIXES or _holds_lessons(path):
            self.lesson_wanted.emit(path)
            self.saver.remember(path)
        elif key := suffix == moments.SUFFIX and stored.key_of(path):
            self.open_piece(key, path.name)
        elif suffix == moments.SUFFIX:
            self._read(
                "network",
                path,
                lambda _: moments.read_moment(path),
                partial(self._use_moment, path),
            )
        elif NetworkOpener.takes(path):
            self.open_network(path)
        elif suffix in DATA_SUFFIXES or path.is_dir():
            self.data_wanted.emit(path)
        else:
            usual = medium_of(self.bench.setup.network.preparation)
            self._read(
                "picture",
                path,
                lambda _: open_input(path, usual),
                partial(self._use_input, path.name),
            )

    def open_network(
        self, source: str | Path, weights: Path | None = None, input_shape: Shape | None = None
    ) -> None:
        self._networks.open(source, weights, input_shape)

    def open_piece(self, key: str, name: str) -> None:
        """One of Explore's in My work. Changes to it are then stored in its place."""

        def use(piece: tuple[Setup, Place, StoredMoment]) -> None:
            self.keeper.open(f"Open {name}", *piece)
            self.session.view_wanted.emit("explore")

        self._opening["network"].start(f"Opening {name}", lambda _: stored.read(key), use)

    def can_take(self, data: QMimeData) -> bool:
        return data.hasImage() or any(url.isLocalFile() for url in data.urls())

    def paste(self) -> None:
        self.take(QGuiApplication.clipboard().mimeData())

    def take(self, data: QMimeData | None) -> None:
        """From a drop or a paste."""
        data = data or QMimeData()
        paths = [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
        if paths:
            for path in self._networks.take_pair(paths)[:2]:
                self.open(path)
        elif data.hasImage():
            image = QImage(data.imageData())

            def read(progress: Progress) -> Image:
                buffer = QBuffer()
                image.save(buffer, "PNG", 90)  # type: ignore[call-overload]
                return pictures.read_picture(io.BytesIO(bytes(buffer.data().data())))

            self._read(
                "picture",
                "the pasted picture",
                read,
                partial(self._use_input, "the pasted picture"),
            )
        else:
            self.session.complain(
                "There is no picture or file on the clipboard, or code for Build."
            )

    def ask_about_input(self) -> None:
        self._networks.ask_about_input()

    def fill_recent(self, menu: QMenu) -> None:
        for name in self.session.settings.recent:
            add_item(menu, name, partial(self.open, Path(name)))
        if menu.isEmpty():
            add_item(menu, "Nothing yet", lambda: None, enabled=False)

    def open_sandbox(self) -> None:
        commands.return_to_sandbox(self.bench)
        self.session.view_wanted.emit("explore")

    def _read(
        self,
        slot: str,
        source: str | Path,
        read: Callable[[Progress], Read],
        use: Callable[[Read], None],
    ) -> None:
        """A newer request for a picture, or for a network, replaces one that is under way."""

        def finish(result: Read) -> None:
            with self.session.attempt():
                use(result)
                if isinstance(source, Path):
                    self.saver.remember(source)

        self._opening[slot].start(f"Opening {Path(source).name}", read, finish)

    def _store(self, piece: StoredMoment, setup: Setup, write: Callable[[], None]) -> None:
        autosave, place = self.session.autosave, self.bench.place

        def rescue(path: Path) -> None:
            self.saver.write(
                path,
                lambda: save_arrays(*moments.contents_without_pass(setup, place), path),
                partial(autosave.forget, piece),
            )

        offer = "Save it as a moment…", partial(self.slide_show.ask_to_save, rescue)
        autosave.store(piece, "your work in Explore", write, offer)

    def _use_moment(self, path: Path, moment: tuple[Setup, Place]) -> None:
        self.slide_show.move_to(path)
        self.keeper.open(f"Open {path.name}", *moment, piece=None)
        self.session.view_wanted.emit("explore")
        self.slide_show.opened.emit()

    def _use_input(self, name: str, source: Input) -> None:
        """One that the network cannot read brings a bundled network that can."""
        old, medium = self.bench.setup.network, medium_of_input(source)
        if medium != medium_of(old.preparation):
            commands.open_network(self.bench, networks.load_network(READERS[medium]))
            self.session.say(f"{old.name} reads no {medium}s, so this is {READERS[medium]}.")
        commands.open_input(self.bench, source, name)
        self.session.view_wanted.emit("explore")


def _holds_lessons(path: Path) -> bool:
    """Otherwise a folder or a zip is data. The course is slow to import, and seldom needed."""
    if not (path.is_dir() or path.suffix.lower() == ".zip"):
        return False
    from cnnviz.course.classroom import bundles, lesson_sets

    return lesson_sets.holds_lessons(path) if path.is_dir() else bundles.is_bundle(path)
