"""The Train view as lessons use it: it neither saves its runs nor lists the user's."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cnnviz.gui.train.view import View
from cnnviz.workbench.earlier_runs import EarlierRuns
from cnnviz.workbench.symbols import Symbols

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow


class UnsavedRuns(EarlierRuns):
    def find_saved(self) -> None:
        """Those on disk are the user's own."""


class LessonTrainView(View):
    def __init__(self, window: "MainWindow", on_change: Callable[[], None]) -> None:
        super().__init__(window)
        self._on_change = on_change
        self.when_built(self._set_apart)

    def forget_runs(self) -> None:
        self.trainer.earlier = UnsavedRuns()

    def _set_apart(self) -> None:
        trainer = self.trainer
        trainer.keep, trainer.earlier, trainer.symbols = False, UnsavedRuns(), Symbols(None)
        self.desk.driver.changed.connect(self._on_change)
