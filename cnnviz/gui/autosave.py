"""The rule for all that the user makes: it is on disk within seconds, or the window says not.

Nothing here removes anything. Only the user does that, in My work.
"""

import threading
from collections.abc import Callable, Hashable
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from cnnviz.errors import UserError
from cnnviz.gui.garbage import start_worker
from cnnviz.gui.jobs import describe_bug

# A burst of changes, such as the strokes of one drawing, is written once.
MILLISECONDS_TO_WAIT = 1000
# A full disk is given more of a rest.
MILLISECONDS_TO_RETRY = 5000

# A button's text, and what it does.
Offer = tuple[str, Callable[[], object]]
Write = Callable[[], object]


class Unstored(NamedTuple):
    """Work that is not on disk."""

    # As in a sentence: "the run", "the design".
    what: str
    # Another way to keep it, such as saving it somewhere else.
    rescue: Offer | None = None
    # Why the last try failed, if it did.
    cause: str = ""

    @property
    def sentence(self) -> str:
        return f"cnnviz cannot keep {self.what}. {self.cause}"


class Autosave(QObject):
    """Writes work on a thread of its own, and tries again for as long as that fails."""

    # Work of some kind has failed to be stored, where all of that kind was stored before.
    failed = Signal(object)
    # Something has been written.
    stored = Signal()
    # Some that had failed is safe elsewhere now, or is no longer wanted.
    rescued = Signal()
    _round_ended = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.failures: dict[Hashable, Unstored] = {}
        self._waiting: dict[Hashable, tuple[Write, Unstored]] = {}
        self._writing: dict[Hashable, tuple[Write, Unstored]] = {}
        self._errors: dict[Hashable, Exception] = {}
        self._thread: threading.Thread | None = None
        self._writing_is_done = False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._start_round)
        self._round_ended.connect(self._take_in_round)

    def store(self, key: Hashable, what: str, write: Write, rescue: Offer | None = None) -> None:
        """`write` runs soon on another thread, unless a newer one with its key comes first."""
        self._waiting.pop(key, None)  # They are written in the order of their last changes.
        self._waiting[key] = write, Unstored(what, rescue)
        self._wake()

    def report(self, key: Hashable, what: str, cause: str, rescue: Offer | None = None) -> None:
        """For work that writes itself, such as a run: how its last try went. No cause: well."""
        is_news = all(work.what != what for work in self.failures.values())
        if cause:
            self.failures[key] = Unstored(what, rescue, cause)
            if is_news:
                self.failed.emit(self.failures[key])
        else:
            self.failures.pop(key, None)
            self.stored.emit()

    def forget(self, key: Hashable) -> None:
        """The user has removed this work, or has saved it somewhere else."""
        self._end_round()
        self._waiting.pop(key, None)
        if self.failures.pop(key, None):
            self.rescued.emit()

    def hurry(self) -> None:
        """Begin on what is waiting now, and do not wait for it."""
        if self._thread is None:
            self._start_round()

    def flush(self) -> list[Unstored]:
        """Write all that is waiting, now. Gives what is still not on disk."""
        self._end_round()
        self._start_round()
        self._end_round()
        return list(self.failures.values())

    def close(self) -> None:
        self._waiting.clear()
        self._timer.stop()

    def _wake(self) -> None:
        # It is never put off, or steady drawing would never be stored.
        if self._waiting and not (self._thread or self._timer.isActive()):
            self._timer.start(MILLISECONDS_TO_RETRY if self.failures else MILLISECONDS_TO_WAIT)

    def _start_round(self) -> None:
        self._timer.stop()
        if self._waiting:
            self._writing, self._waiting, self._errors = self._waiting, {}, {}
            self._thread = threading.Thread(target=self._write, name="cnnviz: autosave")
            start_worker(self._thread)

    def _write(self) -> None:
        for key, (write, _) in self._writing.items():
            try:
                write()
            except Exception as error:  # Whatever it is, the rest must still be written.
                self._errors[key] = error
        self._writing_is_done = True
        self._round_ended.emit()

    def _take_in_round(self) -> None:
        # `flush` may have taken it in already, and another may have begun.
        if self._thread and self._writing_is_done:
            self._end_round()

    def _end_round(self) -> None:
        if self._thread is None:
            return
        self._thread.join()
        written, errors = self._writing, self._errors
        self._thread, self._writing, self._errors, self._writing_is_done = None, {}, {}, False
        for key, (write, work) in written.items():
            if key in errors:
                self._waiting.setdefault(key, (write, work))
            self.report(key, work.what, _cause(errors.get(key)), work.rescue)
        self._wake()


def _cause(error: Exception | None) -> str:
    if error is None or isinstance(error, UserError):
        return str(error or "")
    return describe_bug(error)
