"""Work that would stall the window runs on a thread, reports progress and can be cancelled."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from cnnviz.core.arrays import Progress
from cnnviz.errors import Cancelled, UserError
from cnnviz.gui.garbage import start_worker

Result = TypeVar("Result")


def soon(owner: QObject, act: Callable[[], object]) -> None:
    """As QTimer.singleShot(0), which never lets go of `act` if its owner is deleted first."""
    timer = QTimer(owner, singleShot=True)
    timer.timeout.connect(act)
    timer.timeout.connect(timer.deleteLater)
    timer.start(0)


@dataclass(eq=False)
class Job:
    """One piece of work on a thread, as the progress bar and its Cancel button see it."""

    # Shown with a progress bar. A job without a title is not shown.
    title: str
    # Quick jobs end before anyone needs to hear of them.
    shown_from: float
    # The share that is done, or None until the work says.
    done: float | None = None
    cancelled: bool = False
    cancellable: bool = True
    on_cancel: Callable[[], object] | None = None
    # Called once its thread has ended, however that came about, and before the other callbacks.
    on_end: Callable[[], None] | None = None
    thread: threading.Thread = field(init=False)

    def progress(self, done: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.done = done

    def cancel(self) -> None:
        """The work stops at its next report, and its result is dropped in any case."""
        if not self.cancelled:
            self.cancelled = True
            if self.on_cancel:
                self.on_cancel()


class Jobs(QObject):
    """Starts jobs, and brings their results back to the GUI thread."""

    changed = Signal()
    failed = Signal(str)
    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.running: list[Job] = []
        self._ended.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        title: str,
        work: Callable[[Progress], Result],
        on_result: Callable[[Result], object] = lambda _: None,
        on_error: Callable[[str], object] | None = None,
        patience: float = 0.1,
    ) -> Job:
        """The callbacks run on the GUI thread. Errors go to the window's banner by default."""
        job = Job(title, time.monotonic() + patience)

        def run() -> None:
            result, error = None, None
            try:
                result = work(job.progress)
            except BaseException as caught:
                error = caught
            with suppress(RuntimeError):  # The window has gone.
                self._ended.emit((job, result, error, on_result, on_error))

        job.thread = threading.Thread(target=run, name=f"cnnviz: {title}", daemon=True)
        self.running.append(job)
        start_worker(job.thread)
        # Later, as the caller may be painting, and a progress bar repaints as soon as it is set.
        soon(self, self.changed.emit)
        return job

    def close(self) -> None:
        for others in self.findChildren(Jobs):
            others.close()
        for job in self.running:
            job.cancelled, job.on_end = True, None
        for job in self.running:
            # One that cannot be cancelled is saving something, which leaving would cut off.
            job.thread.join(timeout=10 if job.cancellable else 600)
        self.changed.emit()

    def _finish(self, ending: Any) -> None:
        job, result, error, on_result, on_error = ending
        job.thread.join()  # It sent this as its last act, but may not have ended yet.
        self.running.remove(job)
        if isinstance(error, Cancelled):
            job.cancel()
        if job.on_end:
            job.on_end()
        self.changed.emit()
        if job.cancelled:
            return
        if isinstance(error, MemoryError):
            error = UserError("There is not enough memory for that.")
        if error is None:
            on_result(result)
        elif isinstance(error, UserError):
            (on_error or self.failed.emit)(str(error))
        else:
            if on_error:  # Whoever waits for it must hear that it is not coming.
                on_error(describe_bug(error))
            raise error


class NewestJob:
    """A place for one job, where only the newest counts.

    Starting another stops the one before, and none of that one's callbacks is called. Of the
    newest, exactly one is: `on_result`, `on_error` (also for a bug), or `on_cancel` if the user
    presses Cancel. With `one_at_a_time`, it starts only once the old one's thread has ended, so
    that heavy work does not pile up during a drag.
    """

    def __init__(self, jobs: Jobs, one_at_a_time: bool = False) -> None:
        self._jobs, self._one_at_a_time = jobs, one_at_a_time
        self._job: Job | None = None
        self._waiting: Callable[[], None] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a result is still to come."""
        return bool(self._waiting or (self._job and not self._job.cancelled))

    def start(
        self,
        title: str,
        work: Callable[[Progress], Result],
        on_result: Callable[[Result], object],
        on_error: Callable[[str], object] | None = None,
        on_cancel: Callable[[], object] | None = None,
        patience: float = 0.1,
    ) -> None:
        def begin() -> None:
            self._job = job = self._jobs.start(title, work, on_result, on_error, patience)
            job.on_cancel, job.on_end = on_cancel, partial(self._end, job)

        self.cancel()
        if self._job and self._one_at_a_time:
            self._waiting = begin
        else:
            begin()

    def cancel(self) -> None:
        """Nobody wants the result any more, so no callback is called."""
        self._waiting = None
        if self._job:
            self._job.cancelled = True

    def _end(self, job: Job) -> None:
        if job is self._job:
            begin, self._job, self._waiting = self._waiting, None, None
            if begin:
                begin()


def describe_bug(error: BaseException) -> str:
    return f"Something went wrong inside cnnviz ({type(error).__name__}: {error})."
