"""Freeing memory without crashing or stalling the window, and all of it when the window closes."""

import gc
import threading
from functools import cache

from PySide6.QtCore import QCoreApplication, QObject, QTimer, SignalInstance

from cnnviz.core.passes import free_spare_memory

# Far more new objects than any work makes between two ticks of the clock. So Python collects by
# itself only where no event loop runs, as during a long cell in a notebook.
RARELY = 1_000_000
MILLISECONDS_TO_TICK = 100

_USUAL = gc.get_threshold()
_workers: list[threading.Thread] = []


def start_worker(thread: threading.Thread) -> None:
    """Start a thread, and until it ends, collect garbage only on the GUI thread.

    Python collects on whichever thread makes an object next. A worker would then destroy a closed
    dialog's Qt objects, and PySide edits its one table of connections for that, with no lock.
    """
    gc.set_threshold(RARELY)
    _workers.append(thread)
    thread.start()
    if not _clock().isActive():
        _clock().start()


def freeze_what_is_loaded() -> None:
    """Importing and compiling make many objects that last. A search of them all for garbage would
    stall the window for a tenth of a second, so searches skip them until a window closes."""
    gc.freeze()


def free_when_deleted(window: QObject) -> None:
    """Have a closing window and all its parts let go of what they hold, such as weights.

    Qt deletes only its own half of each. Python's half stays for as long as anything names any
    part: a notebook's variable, an error's traceback, or a closure that PySide has kept.
    """
    parts = [window, *window.findChildren(QObject)]

    def empty() -> None:
        for part in parts:
            # PySide6 6.8 writes to a signal when its source is freed, so signals must stay.
            for name, held in list(vars(part).items()):
                if not isinstance(held, SignalInstance):
                    del vars(part)[name]
        free_spare_memory()
        gc.unfreeze()
        _collect_new_garbage()

    # Qt deletes children in order, so by then no part can get another event.
    QObject(window).destroyed.connect(empty)


@cache
def _clock() -> QTimer:
    clock = QTimer(QCoreApplication.instance(), interval=MILLISECONDS_TO_TICK)
    clock.timeout.connect(_collect_new_garbage)
    return clock


def _collect_new_garbage() -> None:
    gc.collect(1)
    _workers[:] = [thread for thread in _workers if thread.is_alive()]
    if not _workers:
        gc.set_threshold(*_USUAL)
        _clock().stop()
