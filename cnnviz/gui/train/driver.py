"""Runs the trainer's slow steps on a worker, one by one, and tells the widgets of changes."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from functools import cache, partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from cnnviz.core.arrays import Progress
from cnnviz.core.training import Evaluation, Snapshot, all_cores, warm_up
from cnnviz.errors import UserError
from cnnviz.gui.jobs import Job
from cnnviz.gui.session import Session
from cnnviz.gui.train import stop_offering
from cnnviz.gui.train.view import without_full_collections
from cnnviz.workbench.training import SYMBOLS, Trainer
from cnnviz.workbench.watching import Sight, Watch, look

Value = TypeVar("Value")
FRAME_MILLISECONDS = 100
# In multiplications a picture. A larger network is not made ready until Start is pressed.
READY_AHEAD = 20_000_000
# A larger one's pass on the watched picture is worked out on a worker.
LOOK_AT_ONCE = 2_000_000


class Task(NamedTuple):
    title: str
    work: Callable[[Progress], object]
    then: Callable[[], object] | None = None
    cancellable: bool = True


class Latest(Generic[Value]):
    """The answer to the newest question. Slow ones are worked out one at a time on a worker."""

    def __init__(self, session: Session, on_answer: Callable[[], object]) -> None:
        self.session, self.on_answer = session, on_answer
        self.value: Value | None = None
        self._answered: Hashable = None
        self._working = False

    def get(self, key: Hashable, work: Callable[[], Value], slow: bool) -> Value | None:
        """None while it is on its way. `value` then still holds the answer before."""
        if key != self._answered and not slow:
            self._answered, self.value = key, work()
        elif key != self._answered and not self._working:
            self._working = True
            done = partial(self._accept, key)
            self.session.jobs.start("", lambda _: work(), done, partial(self._fail, key))
        return self.value if key == self._answered else None

    def _accept(self, key: Hashable, value: Value | None) -> None:
        self._answered, self.value, self._working = key, value, False
        self.on_answer()

    def _fail(self, key: Hashable, text: str) -> None:
        self.session.complain(text)
        self._accept(key, None)


class Driver(QObject):
    changed = Signal()
    _told = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        # One core is left for the window.
        self.trainer = Trainer(session.bench, keep=True, threads=max(1, all_cores() - 1))
        self.watch = Watch()
        # Why the last piece of work failed, until the choices change.
        self.problem = ""
        self.is_ready = self.is_shown = False
        # From Start until the run stands still again.
        self._stop: threading.Event | None = None
        # Running, and not for just a batch or an epoch.
        self._is_open_ended = False
        self._tasks: deque[Task] = deque()
        self._job: Job | None = None
        self._succeeded: Task | None = None
        self._fault = ""
        self._tried: Hashable = None
        self._saved: Hashable = None
        self._sight = Latest[tuple[object, Sight]](session, self.changed.emit)
        self._results = Latest[Evaluation](session, self.changed.emit)
        self._frames = QTimer(self, interval=FRAME_MILLISECONDS)
        self._frames.timeout.connect(self.changed)
        self._told.connect(self.catch_up, Qt.ConnectionType.AutoConnection)
        self.trainer.listeners.append(self._told.emit)
        session.jobs.changed.connect(self._go_on)
        session.pass_changed.connect(self.catch_up)

    @property
    def is_running(self) -> bool:
        return self._stop is not None and not self._stop.is_set()

    @property
    def is_flat_out(self) -> bool:
        return self.is_running and self._is_open_ended

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    @property
    def is_collecting(self) -> bool:
        """Whether the pad is for adding to my own symbols."""
        return self.trainer.source == SYMBOLS and self.trainer.panel == "data"

    @property
    def sight(self) -> Sight | None:
        """The watched picture's pass. A large network's may lag, and says which batch it is of."""
        experiment, shown, drawing = self.trainer.experiment, self.trainer.shown, self.watch.drawing
        if not (experiment and shown):
            return None
        numbers, architecture = experiment.run.validation_numbers, shown[0].architecture
        number = int(numbers[self.watch.picture % len(numbers)])
        subject = experiment, number, tuple(stroke.tobytes() for stroke in drawing)
        self._sight.get(
            (subject, shown),
            lambda: (subject, look(*shown, experiment.data, number, drawing)),
            slow=architecture.multiplications > LOOK_AT_ONCE,
        )
        seen = self._sight.value
        return seen[1] if seen and seen[0] == subject else None

    @property
    def results(self) -> tuple[Snapshot, Evaluation] | None:
        """The snapshot on show, or else the last, with how it did on each validation picture."""
        experiment, viewed = self.trainer.experiment, self.trainer.viewed
        if not experiment:
            return None
        standing = experiment.standing
        if viewed is None or viewed is standing.snapshots[-1]:
            return standing.snapshots[-1], standing.validation
        found = self._results.get(viewed, partial(experiment.validation_of, viewed), slow=True)
        return (viewed, found) if found else None

    def begin(self) -> None:
        title = "Compiling the training engine, on first use only"
        self._tasks.appendleft(Task("", lambda _: self.trainer.earlier.find_saved()))
        self._tasks.appendleft(Task(title, lambda _: _compile(), cancellable=False))
        self.is_ready = True
        if self.trainer.symbols.damage:
            self.session.complain(self.trainer.symbols.damage)
        self._go_on()

    def do(self, task: Task) -> None:
        """If it fails or is cancelled, so are those that wait behind it."""
        self._tasks.append(task)
        self._go_on()

    def start(self, batches: int | None = None, epochs: int | None = None) -> None:
        trainer = self.trainer
        self._is_open_ended = not (batches or epochs)
        if self._is_open_ended:
            self.pause()
        # Presses of One batch that come faster than batches are all carried out.
        self._stop = stop = self._stop if self._stop and self.is_running else threading.Event()
        self.problem = ""
        if self.is_collecting and not trainer.symbols.lacking:
            trainer.panel = "filters"
        self._tasks.append(Task("Making the run ready", trainer.prepare))
        self.do(Task("", partial(trainer.train, batches=batches, epochs=epochs, stop=stop)))
        self._frames.start()
        self.changed.emit()

    def pause(self) -> None:
        if self._stop:
            self._stop.set()
        self.changed.emit()

    def toggle(self) -> None:
        self.pause() if self.is_running else self.start()

    def reset(self) -> None:
        self.pause()
        self._tried = None
        self.do(Task("Putting the run away", self.trainer.reset, cancellable=False))

    def test(self) -> None:
        self.do(Task("Testing", self.trainer.test))

    def reopen(self, folder: Path) -> None:
        self.pause()
        work = partial(self.trainer.reopen, folder)
        self.do(Task("Opening the run", work, self.trainer.restore_network))

    def choose_data(self, source: str | Path) -> None:
        """A file or folder is read afresh, as it may have changed."""
        trainer = self.trainer
        if isinstance(source, Path) and source == trainer.source and not self.is_running:
            self.reset()
            self.do(Task(f"Loading {source.name}", partial(trainer.load, again=True)))
        self._tried = None
        trainer.choose_data(source)
        trainer.choose(panel="data")

    def note_saved(self, step: int) -> None:
        self._saved = self.trainer.experiment, step

    def catch_up(self) -> None:
        """Load what has been chosen and show its first weights, unless that would replace a run."""
        trainer = self.trainer
        if self.is_ready and self.is_shown and not (self._job or self._tasks):
            recipe, experiment = trainer.recipe, trainer.experiment
            key = recipe.source, id(recipe.drawings), recipe.network, recipe.fresh, recipe.settings
            if key != self._tried:
                self._tried, self.problem = key, ""
                if not experiment or trainer.changes:
                    self.do(Task(f"Loading {Path(recipe.source).name}", self._make_ready))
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
        experiment = self.trainer.experiment
        if experiment and self._saved == (experiment, experiment.run.step):
            stop_offering(self.session)

    def _make_ready(self, progress: Progress) -> None:
        trainer, experiment = self.trainer, self.trainer.experiment
        untouched = not (experiment and experiment.standing.step)
        is_small = trainer.recipe.network.architecture.multiplications < READY_AHEAD
        try:
            if not (trainer.source == SYMBOLS and trainer.symbols.lacking):
                shape = trainer.load(progress).input_shape
                # Resizing every picture for the network is slow too, so it waits for Start.
                fits = trainer.fresh or trainer.recipe.network.input_shape == shape
                if untouched and is_small and fits:
                    trainer.prepare(progress)
        finally:
            if untouched and trainer.changes:
                trainer.reset()

    def _go_on(self) -> None:
        if not self.is_ready or self._job in self.session.jobs.running:
            return
        ended, done = self._job, self._succeeded
        self._job = self._succeeded = None
        if ended and not done:
            self._tasks.clear()
            self.problem, self._fault = self._fault, ""
        if done and done.then:
            done.then()
        if self._job:
            return
        if self._tasks:
            self._launch(self._tasks.popleft())
        elif ended:
            self._stop = None
            self._frames.stop()
            self.catch_up()

    def _launch(self, task: Task) -> None:
        def work(progress: Progress) -> None:
            try:
                task.work(progress)
                self._succeeded = task
            except UserError as error:
                self._fault = str(error)

        # Starting a job announces it, which must not start the next.
        self.is_ready = False
        self._job = self.session.jobs.start(task.title, work, patience=0.3)
        self._job.cancellable, self.is_ready = task.cancellable, True


@cache
def _compile() -> None:
    with without_full_collections():
        warm_up()
