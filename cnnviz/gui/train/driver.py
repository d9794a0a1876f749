"""Runs the trainer's slow steps on a worker, one by one, and tells the widgets of changes."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from cnnviz.core.arrays import Progress
from cnnviz.core.network import Network
from cnnviz.core.training import BatchTooLarge, Evaluation, Run, Snapshot, all_cores, warm_up
from cnnviz.errors import UserError
from cnnviz.files.runs import read_saved_run
from cnnviz.gui.garbage import freeze_what_is_loaded
from cnnviz.gui.jobs import Job, NewestJob
from cnnviz.gui.session import Session
from cnnviz.gui.train.latest import Latest
from cnnviz.workbench.explore import commands
from cnnviz.workbench.training import SYMBOLS, Trainer
from cnnviz.workbench.training.watching import Watch, WatchedPass, trace_watched

FRAME_MILLISECONDS = 100
# In multiplications a picture. A larger network is not made ready until Start is pressed.
READY_AHEAD = 20_000_000
# A larger one's pass on the watched picture is worked out on a worker.
LOOK_AT_ONCE = 2_000_000


class Errand(NamedTuple):
    """One of the trainer's slow steps, waiting for its turn."""

    title: str
    work: Callable[[Progress], object]
    # On the GUI thread, if the work succeeds.
    then: Callable[[], object] | None = None
    cancellable: bool = True
    # The key of the run that it opens.
    run: str = ""
    # Nobody asked for it: it makes ready ahead for these choices.
    ahead_for: Hashable = None


class Failure(NamedTuple):
    """Why a task failed."""

    text: str
    # A batch size with which it would not have.
    batch_size: int | None = None
    # The key of a run that could not be reopened.
    run: str = ""


class Driver(QObject):
    """Joins a `Trainer` to the window: its slow steps queue here, and run on a worker.

    It holds nothing of a run. The widgets read the trainer whenever `changed` is emitted.
    """

    changed = Signal()
    _trainer_changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        # One core is left for the window.
        self.trainer = Trainer(session.bench, keep=True, threads=max(1, all_cores() - 1))
        self.watch = Watch()
        # It stays until the choices change.
        self.problem: Failure | None = None
        self.is_ready = self.is_shown = self._has_saved_settings = False
        # From Start until the run stands still again.
        self._stop: threading.Event | None = None
        # Running, and not for just a batch or an epoch.
        self._goes_to_end = False
        self._tasks: deque[Errand] = deque()
        self._job: Job | None = None
        # The job's task, and how it went. The worker sets these, unless it is cancelled.
        self._outcome: tuple[Errand, Failure | None] | None = None
        # The choices that were last made ready for, so that a failure is not repeated.
        self._tried: Hashable = None
        # False in a lesson, which lists only the runs that are made in it.
        self.lists_saved_runs = True
        self._listing = NewestJob(session.jobs, one_at_a_time=True)
        self._watched_pass = Latest[tuple[object, WatchedPass]](session, self.changed.emit)
        self._results = Latest[Evaluation](session, self.changed.emit)
        self._frames = QTimer(self, interval=FRAME_MILLISECONDS)
        self._frames.timeout.connect(self.changed)
        self._trainer_changed.connect(self.catch_up)
        self.trainer.listeners.append(self._trainer_changed.emit)
        session.jobs.changed.connect(self._go_on)
        session.pass_changed.connect(self.catch_up)

    @property
    def is_running(self) -> bool:
        return self._stop is not None and not self._stop.is_set()

    @property
    def is_running_to_end(self) -> bool:
        return self.is_running and self._goes_to_end

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    @property
    def is_drawing_symbols(self) -> bool:
        """Whether the pad is for adding to my own symbols."""
        return self.trainer.source == SYMBOLS and self.trainer.panel == "data"

    @property
    def shown(self) -> tuple[Run, Network, int] | None:
        """The run, its weights on show and their batch. None while a worker replaces the run."""
        run, shown = self.trainer.run, self.trainer.shown
        if run and shown and run is self.trainer.run:
            return run, *shown
        return None

    def watched_number(self, run: Run) -> int:
        """The watched validation picture's, in the training split."""
        return int(run.validation_numbers[self.watch.picture % len(run.validation_numbers)])

    def age_of(self, step: int) -> str:
        """For a heading over weights that have learned from so many batches."""
        return "untrained" if self.trainer.is_untrained_at(step) else f"batch {step:,}"

    @property
    def watched_pass(self) -> WatchedPass | None:
        """The watched picture's pass. A large network's may lag, and says which batch it is of."""
        if not (shown := self.shown):
            return None
        run, network, step = shown
        drawing, number = self.watch.drawing, self.watched_number(run)
        subject = run, number, tuple(stroke.tobytes() for stroke in drawing)
        self._watched_pass.get(
            (subject, shown),
            lambda: (subject, trace_watched(network, step, run.data, number, drawing)),
            slow=network.architecture.multiplications > LOOK_AT_ONCE,
        )
        answered, watched = self._watched_pass.value or (None, None)
        return watched if answered == subject else None

    @property
    def results(self) -> tuple[Snapshot, Evaluation] | None:
        """The snapshot on show, or else the last, with how it did on each validation picture."""
        run, viewed = self.trainer.run, self.trainer.viewed
        if not run:
            return None
        last = run.results
        if viewed is None or viewed is last[0]:
            return last
        found = self._results.get(viewed, partial(run.validation_of, viewed), slow=True)
        return (viewed, found) if found else None

    def begin(self) -> None:
        title = "Compiling the training engine, on first use only"
        if self.lists_saved_runs:
            # Before any run begins, so that the numbers go on from those of the saved ones.
            self._tasks.appendleft(Errand("", lambda _: self.trainer.runs.find_saved()))
        self._tasks.appendleft(Errand(title, lambda _: _compile(), cancellable=False))
        self.is_ready = True
        if trouble := self.trainer.symbols.damage or self.trainer.symbols.problem:
            self.session.complain(trouble)
        self._go_on()

    def list_saved_runs(self) -> None:
        """Lessons and other windows may have added some."""
        if self.is_ready and self.lists_saved_runs:
            runs = self.trainer.runs
            self._listing.start("", lambda _: runs.find_saved(), lambda _: self.changed.emit())

    def do(self, task: Errand) -> None:
        """If it fails or is cancelled, so are those that wait behind it."""
        self._tasks.append(task)
        self._go_on()

    def start(self, batches: int | None = None, epochs: int | None = None) -> None:
        trainer = self.trainer
        self._goes_to_end = not (batches or epochs)
        if self._goes_to_end:
            self.pause()
        # Presses of One batch that come faster than batches are all carried out.
        if self._stop is None or self._stop.is_set():
            self._stop = threading.Event()
        self.problem = None
        if trainer.keep and not self._has_saved_settings:
            # After a crash the run is to be offered, not again what a first start offers.
            self._has_saved_settings = True
            self.session.save_settings()
        if self.is_drawing_symbols and not trainer.symbols.lacking:
            trainer.panel = "filters"
        self._tasks.append(Errand("Making the run ready", trainer.prepare))
        self.do(Errand("", partial(trainer.train, batches=batches, epochs=epochs, stop=self._stop)))
        self._frames.start()
        self.changed.emit()

    def pause(self) -> None:
        if self._stop:
            self._stop.set()
        self.changed.emit()

    def toggle(self) -> None:
        if self.is_running:
            self.pause()
        else:
            self.start()

    def reset(self) -> None:
        self.pause()
        self._tried = None
        self.do(Errand("Putting the run away", self.trainer.reset, cancellable=False))

    def clear_list(self) -> None:
        """In its turn, as a run that is being put away would otherwise come back."""
        self.do(Errand("", lambda _: self.trainer.runs.clear(), cancellable=False))

    def test(self) -> None:
        self.do(Errand("Testing", self.trainer.test))
        self._frames.start()

    def reopen(self, key: str) -> None:
        self.pause()
        work = partial(self.trainer.reopen, key)
        self.do(Errand("Opening the run", work, self.trainer.restore_network, run=key))

    def explore(self, key: str) -> None:
        """Open an earlier run's last weights in Explore. This works even if its data is gone."""
        session, keeper = self.session, self.trainer.runs.unsaved.get(key)

        def read(progress: Progress) -> Network:
            return keeper.run.copied[0] if keeper else read_saved_run(key).network()

        def show(network: Network) -> None:
            commands.open_network(session.bench, network)
            session.view_wanted.emit("explore")

        session.jobs.start("Opening the network", read, show)

    def choose_data(self, source: str | Path) -> None:
        """A file or folder is read afresh, as it may have changed."""
        trainer = self.trainer
        if isinstance(source, Path) and source == trainer.source and not self.is_running:
            self.reset()
            self.do(Errand(f"Loading {source.name}", partial(trainer.load, again=True)))
        self._tried = None
        trainer.choose_data(source)
        trainer.choose(panel="data")

    def change_symbols(self, change: Callable[[], object]) -> None:
        with self.session.attempt():
            change()
        self.catch_up()

    def store(self) -> None:
        """Come to rest at once, and try again to save what is not on disk."""
        self._tasks.clear()
        self.pause()
        if self._job and self._job.cancellable and not self.trainer.is_learning:
            self._job.cancel()
        self.trainer.store()
        self.trainer.symbols.store()

    def catch_up(self) -> None:
        """Load what has been chosen and show its first weights, unless that would replace a run."""
        trainer, is_idle = self.trainer, not (self._job or self._tasks)
        if self.is_ready and self.is_shown and is_idle and self._choices != self._tried:
            self._tried, self.problem = self._choices, None
            if not trainer.run or trainer.changes:
                title = f"Loading {Path(trainer.source).name}"
                self.do(Errand(title, self._make_ready, ahead_for=self._tried))
        self.changed.emit()

    def close(self) -> None:
        self.is_ready = False
        self._tasks.clear()
        self._frames.stop()
        self.pause()
        if self._job:
            self._job.cancel()
        self.trainer.listeners.clear()
        self.trainer.close()

    @property
    def _choices(self) -> Hashable:
        recipe = self.trainer.recipe
        return recipe.source, id(recipe.drawings), recipe.network, recipe.fresh, recipe.settings

    def _make_ready(self, progress: Progress) -> None:
        trainer, untouched = self.trainer, not self.trainer.has_learned
        is_small = trainer.recipe.network.architecture.multiplications < READY_AHEAD
        try:
            if not (trainer.source == SYMBOLS and trainer.symbols.lacking):
                data = trainer.load(progress)
                # Resizing every picture for the network is slow too, so it waits for Start.
                fits = trainer.recipe.input_for(data) == data.input_shape
                if untouched and is_small and fits:
                    trainer.prepare(progress)
        finally:
            if untouched and trainer.changes:
                trainer.reset()

    def _go_on(self) -> None:
        """Once the job has ended, see to its outcome and launch the next task."""
        if not self.is_ready or self._job in self.session.jobs.running:
            return
        ended, (task, failure) = self._job, self._outcome or (None, None)
        self._job = self._outcome = None
        # That earlier choices could not work is no reason to drop a press of Start.
        if task and task.ahead_for not in (None, self._choices):
            failure = None
        if ended and (failure or not task):
            self._tasks.clear()
            self.problem = failure
        elif task and task.then:
            task.then()
        # That may have launched one itself.
        if self._job:
            return
        if self._tasks:
            self._launch(self._tasks.popleft())
        elif ended:
            self._stop = None
            self._frames.stop()
            self.catch_up()

    def _launch(self, task: Errand) -> None:
        def work(progress: Progress) -> None:
            try:
                task.work(progress)
                self._outcome = task, None
            except BatchTooLarge as error:
                self._outcome = task, Failure(str(error), error.fitting)
            except UserError as error:
                self._outcome = task, Failure(str(error), run=task.run)

        self._job = self.session.jobs.start(task.title, work, patience=0.3)
        self._job.cancellable = task.cancellable
        self.changed.emit()


@cache
def _compile() -> None:
    warm_up()
    freeze_what_is_loaded()
