"""Saving a run's weights or my own symbols to a file that the user chooses."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cnnviz.core.network import Network
from cnnviz.core.training import Run
from cnnviz.files.datasets.drawings import SUFFIX, Drawings, save_drawings
from cnnviz.files.storage.reading import as_text
from cnnviz.gui.autosave import Unstored
from cnnviz.gui.dialogs import ask_to_save
from cnnviz.gui.documents import Documents
from cnnviz.gui.train.driver import Driver


class Copies(QObject):
    """Asks where to save, and tells the window of work that is neither stored nor copied."""

    _written = Signal()

    def __init__(self, driver: Driver, documents: Documents, parent: QWidget) -> None:
        super().__init__(parent)
        self.driver, self.trainer, self.session = driver, driver.trainer, driver.session
        self._documents, self._parent = documents, parent
        # Each run's key, with the batch of the weights that were saved.
        self._runs: set[tuple[str, int]] = set()
        self._drawings: Drawings | None = None
        self._reported: set[Hashable] = set()
        driver.changed.connect(self.report)
        self._written.connect(self.report)

    @property
    def has_present_run(self) -> bool:
        return self.trainer.run is not None and self._has(self.trainer.run)

    def ask_to_save_run(self) -> None:
        """The weights that are on show."""
        shown, network = self.driver.shown, self.trainer.trained
        if shown and network:
            run, _, step = shown
            self._ask_to_save(run, network, step)

    def ask_to_save_drawings(self) -> None:
        def save(path: Path) -> None:
            with self.session.attempt():
                drawings = self.trainer.symbols.drawings
                save_drawings(drawings, path)
                self._drawings = drawings
                self.session.say(f"Saved {path}")
            self.report()

        ask_to_save(
            self._parent.window(), "Save the drawings", "symbols", {SUFFIX: "Drawings"}, save
        )

    def report(self) -> None:
        """The window then warns, and does not close over that work at the first try."""
        at_risk: dict[Hashable, Unstored] = {}
        for keeper in self.trainer.unsaved:
            if not self._has(run := keeper.run):
                title = self.trainer.runs.title(run.state.key)
                rescue = f"Save {title}…", partial(self._ask_to_save_newest, run)
                at_risk[run.state.key] = Unstored("the run", rescue, keeper.problem)
        symbols = self.trainer.symbols
        if not symbols.are_stored and symbols.drawings is not self._drawings:
            rescue_symbols = "Save the symbols…", self.ask_to_save_drawings
            at_risk[symbols] = Unstored("the symbols", rescue_symbols, symbols.problem)
        for key in self._reported - at_risk.keys():
            self.session.autosave.forget(key)
        for key, work in at_risk.items():
            self.session.autosave.report(key, work.what, work.cause, work.rescue)
        self._reported = set(at_risk)

    def _has(self, run: Run) -> bool:
        return (run.state.key, run.copied[1]) in self._runs

    def _ask_to_save_newest(self, run: Run) -> None:
        self._ask_to_save(run, *run.copied)

    def _ask_to_save(self, run: Run, network: Network, step: int) -> None:
        def note() -> None:
            self._runs.add((run.state.key, step))
            self._written.emit()

        def save(path: Path) -> None:
            self._documents.saver.save_network(
                replace(network, name=as_text(path.stem)), path, note
            )

        kinds = {".cnnviz": "Networks"}
        ask_to_save(self._parent.window(), "Save the network", network.name, kinds, save)
