"""A seeded random walk over the real window, and all that must hold along the way."""

import gc
import sys
import threading
import time
import weakref
from collections import Counter, deque
from contextlib import ExitStack
from unittest import mock

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, qInstallMessageHandler
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

import cnnviz
from cnnviz.core.analysis.spots import has_spots
from cnnviz.gui.session import Session
from cnnviz.gui.train.driver import Driver
from cnnviz.story.findings import answer_text
from cnnviz.workbench.explore.setup import run
from tests.gui.driving import settle, stale_pictures
from tests.gui.holders import holders_of
from tests.gui.walking.errands import ERRANDS
from tests.gui.walking.ledger import Ledger
from tests.gui.walking.material import write_material
from tests.gui.walking.reach import on_show
from tests.gui.walking.stand_ins import outside_world
from tests.gui.walking.user import LONGEST_WAIT, SIZE, Chance, User

# The chances, at each action, of setting out on an errand and of closing in mid-work.
ERRAND, CLOSING = 1 / 24, 1 / 500
# How Qt's warnings begin when it is used on the wrong thread, or paints where it must not.
MISUSE = ("QObject::", "QBasicTimer::", "QPainter::", "QPaintDevice:", "QBackingStore::")


class Walk:
    def __init__(self, seed, folder, ledger=None):
        """With a ledger, it goes on from an earlier walk in the same user's folder."""
        self.random, self.folder, self.ledger = Chance(seed), folder, ledger or Ledger()
        self.moves, self.reached, self.seconds = Counter(), Counter(), Counter()
        self.recent, self.faults = deque(maxlen=40), []
        self.screens_compared = self.windows_freed = 0
        self._errand, self._closed = None, []
        if not folder.exists():
            folder.mkdir()
            write_material(folder)

    def __enter__(self):
        self._exits = ExitStack()
        for patch in (
            outside_world(self.folder),
            mock.patch.object(sys, "excepthook", lambda _, error, __: self.faults.append(error)),
            mock.patch.object(threading, "excepthook", lambda a: self.faults.append(a.exc_value)),
            self.ledger.watching(),
        ):
            self._exits.enter_context(patch)
        self._exits.callback(qInstallMessageHandler, qInstallMessageHandler(self._hear_qt))
        gc.callbacks.append(self._hear_collector)
        self._exits.callback(gc.callbacks.remove, self._hear_collector)
        self.open()
        return self

    def __exit__(self, *error):
        with self._exits:
            self.close()

    @property
    def window(self):
        return self.user.window

    @property
    def is_on_an_errand(self):
        return self._errand is not None

    def open(self):
        self.user = User(cnnviz.show(), self.random, self.folder)
        self.window.resize(*SIZE)
        self.ledger.check(self.window)
        self.ledger.forget_readings()

    def close(self):
        window, self._errand = self.window, None
        self.ledger.expect_runs_of(window)
        self.ledger.forget_readings()
        sessions, drivers = window.findChildren(Session), window.findChildren(Driver)
        parts = window, *sessions, *(s.bench for s in sessions), *(d.trainer for d in drivers)
        assert window.close(), window.banner.message.text()
        self._closed.append([weakref.ref(part) for part in parts])
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def restart(self):
        self.close()
        self.open()
        return "close in mid-work"

    def step(self):
        began = time.process_time()
        name = self._move() or "nothing"
        self.recent.append(name)
        QApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        self.moves[name.partition(":")[0]] += 1
        self.seconds[name] += time.process_time() - began
        self.reached.update(on_show(self.window))
        self.check_cheaply()

    def _move(self):
        if self.random.random() < CLOSING:
            return self.restart()
        is_free = not (self._errand or QApplication.activeModalWidget())
        if is_free and self.random.random() < ERRAND:
            errand = self.random.deal(ERRANDS.elements())
            self._come_to_rest()
            self.window.show_own_view("explore")
            self._errand = errand(self.user)
        if self._errand and (name := next(self._errand, None)):
            return name
        self._errand = None
        return self.user.any_move()

    def check_cheaply(self):
        if self.faults:
            raise AssertionError(f"after {self.recent}") from self.faults.pop()
        window, bench = self.window, self.window.session.bench
        network, shown = bench.setup.network, window.explore.sidebar.prediction.answer.text()
        answers = bench.story and network.architecture.class_count and not bench.setup.sandbox
        wanted = network.class_names[bench.story.trace.prediction] if answers else ""
        if bench.story and has_spots(network):
            wanted = answer_text(bench.story.trace)
        assert shown == wanted, (shown, wanted)
        assert bench.outcome is None or bench.outcome.setup is bench.setup
        needed = window.minimumSizeHint()
        assert needed.width() <= SIZE[0] and needed.height() <= SIZE[1], _tallest_parts(window)

    def check_fully(self):
        """Nothing hangs, is lost or stays; the numbers are the setup's; the screen is fresh."""
        began, window, bench = time.process_time(), self.window, self.window.session.bench
        window.resize(*SIZE)
        self._come_to_rest()
        assert not window.session.autosave.flush()
        self.ledger.check(window)
        self.check_closed_windows_are_freed()
        if bench.story:
            fresh = run(bench.setup).story.trace
            np.testing.assert_allclose(bench.story.trace.output, fresh.output, rtol=1e-3, atol=1e-4)
        if not (QApplication.activeModalWidget() or window.session.jobs.running):
            self._compare_screens()
        self.seconds["full checks"] += time.process_time() - began

    def check_closed_windows_are_freed(self):
        closed, self._closed = self._closed, []
        if closed:
            gc.unfreeze()
            gc.collect()
        if held := {id(part()) for parts in closed for part in parts if part() is not None}:
            chains = "\n".join(holders_of(lambda thing: id(thing) in held))
            raise AssertionError(f"A closed window is held:\n{chains}")
        self.windows_freed += len(closed)

    def _compare_screens(self):
        self.screens_compared += 1
        if stale_pictures(self.window):
            # Train is built, and its charts and a lesson's rings are moved, by the clock.
            QTest.qWait(600)
            settle(self.window)
            stale = stale_pictures(self.window)
            assert not stale, f"{stale} stale after {self.recent}"

    def _come_to_rest(self):
        """Stops all that could go on for long. Whatever is left must end by itself."""
        window, deadline = self.window, time.monotonic() + LONGEST_WAIT
        window.explore.player.pause()
        # A long job may not have reported yet, or may be waiting its turn.
        while window.session.jobs.running and time.monotonic() < deadline:
            for driver in window.findChildren(Driver):
                if driver.is_running:
                    driver.pause()
            for job in window.session.jobs.running:
                if job.cancellable and job.done is not None:
                    job.cancel()
            time.sleep(0.005)
            QApplication.processEvents()
        settle(window, 1)

    def _hear_qt(self, kind, context, message):
        if message.startswith(MISUSE):
            self.faults.append(RuntimeError(message))

    def _hear_collector(self, phase, details):
        if (thread := threading.current_thread().name).startswith("cnnviz"):
            self.faults.append(RuntimeError(f"Garbage was collected on {thread}"))


def _tallest_parts(window):
    hints = [(part, part.minimumSizeHint()) for part in [window, *window.findChildren(QWidget)]]
    return [
        (type(part).__name__, part.isVisible(), hint.toTuple(), part.minimumSize().toTuple())
        for part, hint in hints
        if max(hint.height(), part.minimumHeight()) > SIZE[1] / 3
    ]
