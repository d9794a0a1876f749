"""Saving moments, and going through those of a folder as slides."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cnnviz.files.ordering import natural_order
from cnnviz.gui.dialogs import ask_to_save, usual_folder
from cnnviz.gui.saver import Saver
from cnnviz.workbench.explore.moments import SUFFIX, save_moment
from cnnviz.workbench.explore.setup import run


class SlideShow(QObject):
    # The present moment is another.
    moved = Signal()
    # Its file is to be opened.
    wanted = Signal(Path)
    # It is now on the bench.
    opened = Signal()

    def __init__(self, saver: Saver) -> None:
        super().__init__(saver.window)
        self._saver, self._session = saver, saver.session
        # The moment that was opened or saved last, whose neighbours are the next and the last.
        self.present: Path | None = None

    @property
    def files(self) -> list[Path]:
        """The moments in the present one's folder, in the order of their names: 2 before 10."""
        if self.present is None:
            return []
        # macOS leaves a hidden twin of each file on a memory stick.
        files = self.present.parent.glob(f"[!.]*{SUFFIX}")
        return sorted({self.present, *files}, key=lambda file: natural_order(file.stem))

    def move_to(self, path: Path) -> None:
        self.present = path
        self.moved.emit()

    def turn(self, direction: int) -> None:
        files, say = self.files, self._session.say
        if self.present is None:
            say("Open or save a moment first.")
        elif 0 <= (place := files.index(self.present) + direction) < len(files):
            # At once, so that a quick second press goes on from it, and a damaged one is passed.
            self.move_to(files[place])
            self.wanted.emit(files[place])
        else:
            say(f"This is the folder's {'last' if direction > 0 else 'first'} moment.")

    def ask_to_save(self, save: Callable[[Path], None]) -> None:
        """Beside the last one, under a name that is free."""
        window = self._saver.window
        folder = self.present.parent if self.present else usual_folder(window)
        taken = {file.stem for file in folder.glob(f"*{SUFFIX}")}
        name = next(n for count in itertools.count(1) if (n := f"moment {count}") not in taken)
        ask_to_save(window, "Save this moment", name, {SUFFIX: "Moments"}, save, str(folder))

    def save(self, path: Path, at_a_step: bool = True) -> None:
        bench = self._session.bench
        setup, outcome, place = bench.setup, bench.outcome, bench.place
        self._saver.write(
            path,
            lambda: save_moment(outcome or run(setup), place, path, at_a_step),
            partial(self.move_to, path),
        )
