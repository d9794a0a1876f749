"""Lends the Build and Train views to a lesson, and gives them back with the user's work intact.

The board is shelved, as the bench is. A run cannot be, as it may be going on, so lessons have a
Train view of their own, which saves nothing.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from cnnviz.course.schema import Change
from cnnviz.course.state import State
from cnnviz.course.training import Seen, Training

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

# The name in the window of whichever Train view is not in use.
IDLE = "other train"


class Workshops(QObject):
    moved = Signal()

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self.window = window
        self._own_board: Any = None
        # What was on the board when the last change began.
        self._designed: Any = None
        self._train: Any = None
        # The last step's run, while it is being put away.
        self._stale: object = None
        # The runs of one lesson stay on the charts, to be compared.
        self.is_new_lesson = True

    @property
    def is_training(self) -> bool:
        return self._train is not None and self.window.views.get("train") is self._train

    def borrow(self, state: State) -> None:
        """Before the bench changes, as the board follows the bench."""
        views = self.window.views
        if self._own_board is None and ("build" in views or state.view == "build"):
            build = self.window.view("build")
            self._own_board = build.shelve()
            build.board.listeners.append(self._tell)
        self._designed = self._own_board and views["build"].board.draft
        if state.training and not self.is_training:
            self._train = self._train or self._make_train()
            self._swap()

    def present(self, state: State, change: Change, afresh: bool) -> None:
        if self._own_board and state.draft:
            board = self.window.view("build").board
            is_kept = change.keep and self._designed.edited
            board.open(self._designed if is_kept else state.draft)
            board.select(state.layer if state.layer in board.draft.names else board.selected)
            if afresh and not is_kept:
                board.shelve()
        if not self.is_training:
            return
        if state.training and (afresh or change.train is not None or change.start):
            self._set_up(state.training, change, afresh)
        elif afresh and self._train.is_built:
            self._train.desk.driver.pause()

    def observe(self, state: State) -> State:
        views, current = self.window.views, self.window.stack.currentWidget()
        if self._own_board:
            board = views["build"].board
            state = replace(state, draft=board.draft, layer=board.selected)
        for name in ("explore", "build", "train"):
            if views.get(name) is current:
                state = replace(state, view=name)
        return replace(state, run=self._seen())

    def open_work(self) -> None:
        """Put the weights that the lesson's run has learned on the bench, if they are on show."""
        if self._seen() and self._train.isVisible():
            self._train.trainer.open_on_bench()

    def give_back(self, closing: bool = False) -> None:
        if self._own_board:
            build, own = self.window.view("build"), self._own_board
            self._own_board = None
            build.board.listeners.remove(self._tell)
            build.unshelve(own, keep=True)
            if closing:
                build.closing()
        self.is_new_lesson = True
        # A closing window is going through its views, which must then stay as they are.
        if self.is_training and not closing:
            if self._train.is_built:
                self._train.desk.driver.pause()
            self._swap()

    def _swap(self) -> None:
        views = self.window.views
        pair = {"train": views.pop(IDLE, None), IDLE: views.pop("train", None)}
        views |= {name: view for name, view in pair.items() if view}

    def _make_train(self) -> Any:
        from cnnviz.gui.learn.train_view import LessonTrainView

        self.window.views[IDLE] = view = LessonTrainView(self.window, self._tell)
        self.window.stack.addWidget(view)
        return view

    def _set_up(self, training: Training, change: Change, afresh: bool) -> None:
        """A step that starts a run takes over the learner's, if it is alike. Others begin anew."""
        from cnnviz.gui.train.driver import Task

        driver, trainer = self._train.desk.driver, self._train.trainer
        driver.pause()
        trainer.choose_data(training.source)
        trainer.settings = training.settings
        choices, experiment = training.choices, trainer.experiment
        trainer.choose(fresh=True, panel=choices.panel, pace=choices.pace or None, viewed=None)
        begun = bool(experiment and experiment.standing.step)
        is_kept = begun and not trainer.changes and (change.start is True or not afresh)
        is_kept = is_kept and experiment.summary.settings.rate == training.settings.rate
        if begun and not is_kept:
            self._stale = experiment
            driver.reset()
        if self.is_new_lesson:
            self.is_new_lesson = False
            driver.do(Task("", lambda _: self._train.forget_runs()))
        if change.start is True and not (is_kept and experiment.run.finished):
            driver.start()
        elif change.start is not True and change.start:
            driver.start(batches=change.start)

    def _seen(self) -> Seen | None:
        if not (self.is_training and self._train.is_built):
            return None
        trainer = self._train.trainer
        experiment, viewed = trainer.experiment, trainer.viewed
        if experiment is None or experiment is self._stale:
            return None
        standing, pictures = experiment.standing, len(experiment.run.training_numbers)
        return Seen(experiment.summary, standing, pictures, (viewed or standing).step)

    def _tell(self) -> None:
        self.moved.emit()
