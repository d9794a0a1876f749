"""What all the views share: the workbench, the theme, background jobs and messages."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import TracebackType
from typing import Any

from PySide6.QtCore import QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from cnnviz.core.arrays import Progress
from cnnviz.core.jit import compiling
from cnnviz.core.network import Network
from cnnviz.core.terms import Cell
from cnnviz.errors import UserError
from cnnviz.gui.autosave import Autosave, Offer, Unstored
from cnnviz.gui.garbage import freeze_what_is_loaded
from cnnviz.gui.jobs import Jobs, NewestJob, describe_bug
from cnnviz.gui.settings import Preferences, read_settings, write_settings
from cnnviz.paint.canvas import Hit
from cnnviz.paint.formulas import formula_svg
from cnnviz.paint.scales import Scales
from cnnviz.paint.theme import DARK, LIGHT, THEMES, Theme
from cnnviz.workbench import Outcome, Workbench
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Change
from cnnviz.workbench.explore.warm_up import warm_up_first_screen, warm_up_the_rest

__all__ = ["Offer", "Session"]

# So long after the last pass, the user has probably lifted the pen.
QUIET_SECONDS = 0.5
# During a drag, a slow pass starts only after so many seconds without a move.
DRAG_PAUSE = 0.04


class Session(QObject):
    """What one workspace's views share. They hear of each other's changes through its signals."""

    # More than the numbers: see `Setup.kind`. It comes before that setup's `pass_changed`.
    kind_changed = Signal()
    pass_changed = Signal()
    place_changed = Signal()
    # The theme, or a setting that changes how things are drawn.
    look_changed = Signal()
    pointed_changed = Signal()
    # The text, whether it is an error, and offers.
    said = Signal(str, bool, object)
    suggested = Signal(str, object)
    # "learn", "explore", "build" or "train".
    view_wanted = Signal(str)
    # The user wants to choose a file: a "picture", a "sound" or a "text".
    input_wanted = Signal(str)

    _kernels_are_ready = False

    settings: Preferences
    jobs: Jobs
    autosave: Autosave

    def __init__(self, parent: QObject, network: Network, beside: "Session | None" = None) -> None:
        """One beside another has its own bench, but that one's settings, jobs and messages."""
        super().__init__(parent)
        self._beside = beside
        if beside:
            self.settings, self.jobs, self.autosave = beside.settings, beside.jobs, beside.autosave
            self.said.connect(beside.said)
            self.suggested.connect(beside.suggested)
            beside.look_changed.connect(self._change_look)
        else:
            self.settings, self.settings_damage = read_settings()
            self.jobs = Jobs(self)
            self.jobs.failed.connect(self.complain)
            self.autosave = Autosave(self)
            self.autosave.failed.connect(self._say_unstored)
            QGuiApplication.styleHints().colorSchemeChanged.connect(self._change_look)
        self.pointed: Hit | None = None
        # Where on the screen it was pointed at, if an event said so.
        self.pointer: QPoint | None = None
        self._scales: Scales | None = None
        self._pass = NewestJob(self.jobs, one_at_a_time=True)
        self._last_pass = self._last_change = 0.0
        needs_kernels = not (Session._kernels_are_ready or compiling.is_set())
        if needs_kernels:
            compiling.set()
        try:
            self.bench = Workbench(commands.first_setup(network, not beside), self._run_pass)
        finally:
            if needs_kernels:
                self._compile()
        self._kind = self.bench.setup.kind
        self.bench.listeners.append(self._relay)
        self.theme = self._choose_theme()

    @property
    def scales(self) -> Scales | None:
        story, per_map, kept = self.bench.story, self.settings.scale_per_map, self._scales
        if story is None:
            self._scales = None
        elif not kept or kept.trace is not story.trace or kept.per_map != per_map:
            self._scales = Scales(story.trace, per_map)
        return self._scales

    @property
    def pointed_cell(self) -> Cell | None:
        """The number under the pointer, unless it is of some other pass than the bench's."""
        cell, story = self.pointed and self.pointed.cell, self.bench.story
        return cell if cell and story and story.trace.has(cell) else None

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing has been drawn, stepped or pointed at just now."""
        return time.monotonic() > self._last_change + QUIET_SECONDS

    def say(self, text: str, offers: Sequence[Offer] = ()) -> None:
        self.said.emit(text, False, offers)

    def suggest(self, text: str, offers: Sequence[Offer]) -> None:
        """Nobody asked for this message, so it waits until the one on show is closed."""
        self.suggested.emit(text, offers)

    def complain(self, text: str, offers: Sequence[Offer] = ()) -> None:
        self.said.emit(text, True, offers)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A fault of the user's inside becomes a message in the window."""
        try:
            yield
        except UserError as error:
            self.complain(str(error))

    def report_bug(
        self, kind: type[BaseException], error: BaseException, trail: TracebackType | None
    ) -> None:
        traceback.print_exception(kind, error, trail)
        self.complain(describe_bug(error))

    def point_at(self, hit: Hit | None, pointer: QPoint | None = None) -> None:
        if hit != self.pointed:
            self.pointed, self.pointer, self._last_change = hit, pointer, time.monotonic()
            self.pointed_changed.emit()

    def set_look(self, **changes: Any) -> None:
        for name, value in changes.items():
            setattr(self.settings, name, value)
        self.save_settings()
        (self._beside or self)._change_look()

    def save_settings(self) -> None:
        with self.attempt():
            write_settings(self.settings)

    def _choose_theme(self) -> Theme:
        if self.settings.theme != "system":
            return THEMES[self.settings.theme]
        return DARK if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT

    def _change_look(self) -> None:
        self.theme = self._choose_theme()
        self.look_changed.emit()

    def _relay(self, change: Change) -> None:
        self._last_change = time.monotonic()
        if change == "pass":
            self._last_pass = self._last_change
            self.point_at(None)
            before, self._kind = self._kind, self.bench.setup.kind
            if self._kind != before:
                self.kind_changed.emit()
            self.pass_changed.emit()
        self.place_changed.emit()

    def _run_pass(self, work: Callable[[], Outcome], accept: Callable[[Outcome], None]) -> None:
        def fail(text: str) -> None:
            self.bench.give_up(text)
            self.complain(text, [("Undo", self.bench.undo)])

        def give_up() -> None:
            self.bench.give_up()

        is_in_drag = self._pass.is_busy

        def run(progress: Progress) -> Outcome:
            if is_in_drag:  # The next move would make it useless, and it would slow the painting.
                time.sleep(DRAG_PAUSE)
                progress(0)
            return work()

        self._pass.start("Running the network", run, accept, fail, give_up)

    def _say_unstored(self, work: Unstored) -> None:
        offers = [work.rescue] if work.rescue else []
        self.complain(work.sentence, offers)

    def _compile(self) -> None:
        first_screen = threading.Event()
        QTimer.singleShot(150, self, first_screen.set)

        def give_way(progress: Progress) -> None:
            """Compiling holds the GIL, so the rest waits while the user draws."""
            progress(0)
            while time.monotonic() < self._last_pass + QUIET_SECONDS:
                time.sleep(QUIET_SECONDS / 10)
                progress(0)

        def work(progress: Progress) -> None:
            try:
                # Until then, it would only take the GIL from the window that is being built.
                first_screen.wait(timeout=1.5)
                warm_up_first_screen()
                job.title = ""
                warm_up_the_rest(lambda: give_way(progress))
                give_way(progress)
                formula_svg("x", LIGHT)  # The first one reads a font, which would stall the window.
                freeze_what_is_loaded()
                Session._kernels_are_ready = True
            finally:
                compiling.clear()

        job = self.jobs.start("Compiling the engine, on the first start only", work, patience=2.5)
        job.cancellable = False
