"""Work that would stall the window runs on a thread, reports progress and can be cancelled."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from cnnviz.core.arrays import Progress
from cnnviz.errors import Cancelled, UserError

Result = TypeVar("Result")


def soon(owner: QObject, act: Callable[[], object]) -> None:
    """As QTimer.singleShot(0), which never lets go of `act` if its owner is deleted first."""
    timer = QTimer(owner, singleShot=True)
    timer.timeout.connect(act)
    timer.timeout.connect(timer.deleteLater)
    timer.start(0)


@dataclass(eq=False)
class Job:
    # Shown with a progress bar. A job without a title is not shown.
    title: str
    # Quick jobs end before anyone needs to hear of them.
    shown_from: float
    # The share that is done, or None until the work says.
    done: float | None = None
    cancelled: bool = False
    cancellable: bool = True
    on_cancel: Callable[[], None] | None = None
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
            except Exception as caught:
                error = caught
            with suppress(RuntimeError):  # The window has gone.
                self._ended.emit((job, result, error, on_result, on_error))

        job.thread = threading.Thread(target=run, name=f"cnnviz: {title}", daemon=True)
        self.running.append(job)
        job.thread.start()
        # Later, as the caller may be painting, and a progress bar repaints as soon as it is set.
        soon(self, self.changed.emit)
        return job

    def close(self) -> None:
        for job in self.running:
            job.cancelled = True
        for job in self.running:
            job.thread.join(timeout=10)
        self.changed.emit()

    def _finish(self, ending: Any) -> None:
        job, result, error, on_result, on_error = ending
        self.running.remove(job)
        self.changed.emit()
        if job.cancelled or isinstance(error, Cancelled):
            return
        if isinstance(error, MemoryError):
            error = UserError("There is not enough memory for that.")
        if error is None:
            on_result(result)
        elif isinstance(error, UserError):
            (on_error or self.failed.emit)(str(error))
        else:
            raise error
