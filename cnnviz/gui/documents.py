"""Opening and saving. Reading happens on a worker, and a file that fails changes nothing."""

import io
import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from PIL.Image import Image
from PySide6.QtCore import QBuffer, QMimeData, QObject, Signal
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QMenu, QWidget

from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.network import Network
from cnnviz.core.preparation import medium_of
from cnnviz.errors import UserError
from cnnviz.files import networks, pictures
from cnnviz.files.inputs import TEXT_SUFFIXES, open_input
from cnnviz.files.networks.architectures import Design, save_design
from cnnviz.files.networks.network_file import save_arrays, save_network
from cnnviz.files.ordering import natural_order
from cnnviz.files.prepare import READERS, Input, medium_of_input
from cnnviz.files.sounds import SOUND_SUFFIXES
from cnnviz.files.state_dict import WEIGHT_SUFFIXES
from cnnviz.files.storage.places import asset
from cnnviz.gui.dialogs import ask_to_open, ask_to_save, usual_folder
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.network_opener import NetworkOpener
from cnnviz.gui.session import Session
from cnnviz.gui.settings import write_settings
from cnnviz.gui.widgets import add_item
from cnnviz.workbench import Setup
from cnnviz.workbench.explore import commands, moments, stored
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.keeper import BenchKeeper
from cnnviz.workbench.explore.setup import run
from cnnviz.workbench.explore.stored import StoredMoment

Read = TypeVar("Read")
MOST_RECENT = 10
LESSON_SUFFIXES = (".md", ".lessons", ".handin")
DATA_SUFFIXES = (".zip", ".npz", ".csv", ".tsv", ".tar", ".tgz", ".gz")


def _kind(title: str, suffixes: tuple[str, ...]) -> str:
    return f"{title} ({' '.join(f'*{suffix}' for suffix in suffixes)})"


PICTURES = _kind("Pictures", pictures.PICTURE_SUFFIXES)
INPUTS = {
    "picture": PICTURES,
    "sound": _kind("Sounds", SOUND_SUFFIXES),
    "text": _kind("Texts", TEXT_SUFFIXES),
}
NETWORK_SUFFIXES = (*networks.NETWORK_SUFFIXES, *WEIGHT_SUFFIXES)
NETWORKS = _kind("Networks", (*NETWORK_SUFFIXES, ".zip"))
ANYTHING = _kind(
    "Inputs, networks, moments, lessons and data",
    (
        *pictures.PICTURE_SUFFIXES,
        *SOUND_SUFFIXES,
        *TEXT_SUFFIXES,
        *NETWORK_SUFFIXES,
        moments.SUFFIX,
        *LESSON_SUFFIXES,
        *DATA_SUFFIXES,
    ),
)


class Documents(QObject):
    """The window's way to and from the user's files: dialogs, drops, pastes and recent files."""

    lesson_wanted = Signal(Path)
    data_wanted = Signal(Path)
    moment_changed = Signal()

    def __init__(self, session: Session, window: QWidget) -> None:
        super().__init__(window)
        self.session, self.bench, self.window = session, session.bench, window
        # The moment that was opened or saved last, whose neighbours are the next and the last.
        self.moment: Path | None = None
        self.keeper = BenchKeeper(self.bench, self._store)
        self._opening = {slot: NewestJob(session.jobs) for slot in ("network", "picture")}
        self._networks = NetworkOpener(session, window, partial(self._read, "network"))
        session.input_wanted.connect(lambda medium: self.ask(INPUTS[medium]))

    def ask(self, kinds: str = ANYTHING) -> None:
        ask_to_open(self.window, "Open", f"{kinds};;All files (*)", self.open)

    def open(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if suffix in LESSON_SUFFIXES or _holds_lessons(path):
            self.lesson_wanted.emit(path)
            self._remember(path)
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

    @property
    def slide_show(self) -> list[Path]:
        """The moments in the present one's folder, in the order of their names: 2 before 10."""
        if self.moment is None:
            return []
        # macOS leaves a hidden twin of each file on a memory stick.
        files = self.moment.parent.glob(f"[!.]*{moments.SUFFIX}")
        return sorted({self.moment, *files}, key=lambda file: natural_order(file.stem))

    def next_moment(self, direction: int) -> None:
        files = self.slide_show
        if not (self.moment and files):
            self.session.say("Open or save a moment first.")
        elif 0 <= (place := files.index(self.moment) + direction) < len(files):
            # At once, so that a quick second press goes on from it, and a damaged one is passed.
            self._go_to_moment(files[place])
            self.open(files[place])
        else:
            self.session.say(f"This is the folder's {'last' if direction > 0 else 'first'} moment.")

    def ask_to_save_moment(self, save: Callable[[Path], None] | None = None) -> None:
        """Beside the last one, under a name that is free."""
        files = self.slide_show
        folder = files[0].parent if files else usual_folder(self.window)
        taken = {file.stem for file in folder.glob(f"*{moments.SUFFIX}")}
        name = next(n for count in itertools.count(1) if (n := f"moment {count}") not in taken)
        kinds = {moments.SUFFIX: "Moments"}
        ask_to_save(
            self.window, "Save this moment", name, kinds, save or self.save_moment, str(folder)
        )

    def save_moment(self, path: Path) -> None:
        setup, outcome, place = self.bench.setup, self.bench.outcome, self.bench.place
        self._go_to_moment(path)
        self._write(path, lambda: moments.save_moment(outcome or run(setup), place, path))

    def ask_to_save_network(self, network: Network) -> None:
        ask_to_save(
            self.window,
            "Save the network",
            network.name,
            {".cnnviz": "Networks"},
            lambda path: self._write(path, lambda: save_network(network, path)),
        )

    def save_network(self, network: Network, path: Path, then: Callable[[], None]) -> None:
        """For one that is not on the bench. `then` runs on the worker, once the file is written."""

        def write() -> None:
            save_network(network, path)
            then()

        self._write(path, write)

    def ask_to_export_network(self, form: str, network: Network) -> None:
        from cnnviz.files.networks.converting import save_onnx

        if form == "onnx":
            self._ask_to_export(network.name, ".onnx", "ONNX", partial(save_onnx, network))
        else:
            self.ask_to_export_design(form, networks.design_of(network))

    def ask_to_export_design(self, form: str, design: Design) -> None:
        """In one of the forms that hold no weights: "toml", "keras" or "pytorch"."""
        from cnnviz.files.networks.converting import save_source

        if form == "toml":
            self._ask_to_export(design.name, ".toml", "Architectures", partial(save_design, design))
        else:
            title = {"keras": "Keras source", "pytorch": "PyTorch source"}[form]
            write = partial(save_source, design, framework=form)
            self._ask_to_export(design.name, ".py", title, write)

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

    def _ask_to_export(
        self, name: str, suffix: str, title: str, write: Callable[[Path], None]
    ) -> None:
        ask_to_save(
            self.window,
            f"Export {name[:60]}: {title}",
            name,
            {suffix: title},
            lambda path: self._write(path, partial(write, path)),
        )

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
                if isinstance(source, Path) and not _is_bundled(source):
                    self._remember(source)

        self._opening[slot].start(f"Opening {Path(source).name}", read, finish)

    def _store(self, piece: StoredMoment, setup: Setup, write: Callable[[], None]) -> None:
        autosave, place = self.session.autosave, self.bench.place

        def rescue(path: Path) -> None:
            self._write(
                path,
                lambda: save_arrays(*moments.contents_without_pass(setup, place), path),
                partial(autosave.forget, piece),
            )

        offer = "Save it as a moment…", partial(self.ask_to_save_moment, rescue)
        autosave.store(piece, "your work in Explore", write, offer)

    def _write(
        self, path: Path, write: Callable[[], None], then: Callable[[], None] = lambda: None
    ) -> None:
        if _is_bundled(path):
            self.session.complain(f"{path}: that folder is part of cnnviz. Save it somewhere else.")
            return

        def finish(_: None) -> None:
            self.session.say(f"Saved {path}")
            if path.suffix != ".py":
                self._remember(path)
            then()

        self.session.jobs.start(
            f"Saving {path.name}", lambda _: write(), finish
        ).cancellable = False

    def _use_input(self, name: str, source: Input) -> None:
        """One that the network cannot read brings a bundled network that can."""
        old, medium = self.bench.setup.network, medium_of_input(source)
        if medium != medium_of(old.preparation):
            commands.open_network(self.bench, networks.load_network(READERS[medium]))
            self.session.say(f"{old.name} reads no {medium}s, so this is {READERS[medium]}.")
        commands.open_input(self.bench, source, name)
        self.session.view_wanted.emit("explore")

    def _go_to_moment(self, path: Path) -> None:
        self.moment = path
        self.moment_changed.emit()

    def _use_moment(self, path: Path, moment: tuple[Setup, Place]) -> None:
        self._go_to_moment(path)
        self.keeper.open(f"Open {path.name}", *moment, piece=None)
        self.session.view_wanted.emit("explore")

    def _remember(self, path: Path) -> None:
        settings, name = self.session.settings, str(path.resolve())
        settings.recent = [name, *(old for old in settings.recent if old != name)][:MOST_RECENT]
        # Not worth a message, which would hide the one that says that the file was saved.
        with suppress(UserError):
            write_settings(settings)


def _holds_lessons(path: Path) -> bool:
    """Otherwise a folder or a zip is data. The course is slow to import, and seldom needed."""
    if not (path.is_dir() or path.suffix.lower() == ".zip"):
        return False
    from cnnviz.course.classroom import bundles, lesson_sets

    return lesson_sets.holds_lessons(path) if path.is_dir() else bundles.is_bundle(path)


def _is_bundled(path: Path) -> bool:
    return path.resolve().is_relative_to(asset().resolve())
