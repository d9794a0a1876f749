"""Puts a lesson's state into the real views, and reads it back from them."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QTimer, QVariantAnimation, Signal
from PySide6.QtWidgets import QWidget

from cnnviz.course.schema import Change
from cnnviz.course.staging import at_slide
from cnnviz.course.state import State
from cnnviz.gui.learn.figures import FIGURES
from cnnviz.gui.learn.figures.figure import FigureView
from cnnviz.gui.learn.pointer import Covers, Rings
from cnnviz.gui.learn.workshops import Workshops
from cnnviz.gui.session import Session
from cnnviz.story import tour
from cnnviz.story.story import GLIDE
from cnnviz.workbench.bench import Shelved

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

STEP_MILLISECONDS = 1600


class Director(QObject):
    # Something that a task may depend on has changed.
    moved = Signal()

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self.window = window
        self.session: Session = window.session
        self.bench = self.session.bench
        self.explore = window.explore
        self.overlays = Covers(self.session, window.stack), Rings(self.session, window.stack)
        # As last presented. None while the user's own work is on the bench.
        self.state: State | None = None
        self.rings: tuple[str, ...] = ()
        self.covers: tuple[str, ...] = ()
        self._shelved: Shelved | None = None
        self._own_looks = "draw", True
        self.workshops = Workshops(window)
        self.workshops.moved.connect(self.moved)
        self._topic: object = None
        self._arrival = QVariantAnimation(self, duration=STEP_MILLISECONDS)
        self._arrival.valueChanged.connect(self._arrive)
        self._arriving_at: float | None = None
        # Landmarks are only known once they are painted, so the rings follow by the clock.
        self._timer = QTimer(self, interval=120)
        self._timer.timeout.connect(self.follow)
        self.session.place_changed.connect(self.moved)

    @property
    def live_view(self) -> QWidget:
        view = self.window.stack.currentWidget()
        assert view is not None
        return view

    def observe(self) -> State | None:
        """The app as it now stands. None while a pass is still being worked out."""
        if self.state is None or self.bench.outcome is None:
            return None
        bench, place = self.bench, self.bench.place
        if bench.story:
            # The bench remembers an address even while the pass is too small to have it.
            place = replace(place, address=bench.story.timeline.address(bench.playhead.position))
        state = replace(self.state, setup=bench.setup, place=place, known=bench.outcome)
        return self.workshops.observe(state)

    def present(self, state: State, change: Change, afresh: bool = False) -> None:
        """`afresh` is for a new step: Undo does not lead back out of it."""
        self._stop()
        if self._shelved is None:
            self._shelved = self.bench.shelve()
            self._own_looks = self.explore.sidebar.page, self.explore.sure.wanted
            self.explore.sure.wanted = False
        self.state = state
        self.workshops.borrow(state)
        if state.setup is not self.bench.setup:
            self.bench.put("The lesson's change", state.setup, at=state.place.address)
        if afresh:
            self.bench.shelve()
            self.covers = ()
        self.workshops.present(state, change, afresh)
        self._show_view(state)
        self.bench.go(state.place)
        self.rings, self.covers = change.point, change.cover or self.covers
        self._topic = self._present_topic()
        self._move(change)
        self._timer.start()
        if self.covers or self.rings:
            # Painted unseen first, so that what must be covered is never on screen without.
            for _ in range(2):
                QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            self.live_view.grab()
        self.follow()

    def point_at(self, target: str) -> None:
        self.rings, self._topic = (target,), self._present_topic()
        self.follow()

    def slide(self, place: int) -> None:
        if self.state and self.state.scan:
            self.state = at_slide(self.state, min(max(place, 0), self.state.scan.places - 1))
            self.bench.put("Slide the window", self.state.setup)
            self.bench.shelve()

    def follow(self) -> None:
        """A close-up's landmarks mean other things in another scene."""
        self._topic = self._topic or self._present_topic()
        elsewhere = self._topic != self._present_topic()
        for overlay, targets in zip(self.overlays, (self.covers, self.rings), strict=True):
            due = [each for each in targets if not (elsewhere and each.startswith("closeup/"))]
            overlay.follow(self.live_view, due)

    def finish_playing(self) -> None:
        if self._arrival.state() == QVariantAnimation.State.Running:
            self._arrival.setCurrentTime(STEP_MILLISECONDS)
        if self.explore.player.playing:
            self.explore.player.advance(3600)

    def give_back(self, closing: bool = False) -> None:
        """The user's own work returns, as it was."""
        self._stop()
        self._timer.stop()
        for overlay in self.overlays:
            overlay.hide()
        self.state, self.rings, self.covers = None, (), ()
        if self._shelved:
            shelved, self._shelved = self._shelved, None
            page, self.explore.sure.wanted = self._own_looks
            self.bench.unshelve(shelved)
            self.explore.sidebar.show_page(page)
        self.workshops.give_back(closing)

    def _show_view(self, state: State) -> None:
        name: str = state.view
        if name in FIGURES:
            name = f"lesson {name}"
            if name not in self.window.views:
                self.window.views[name] = FigureView(FIGURES[state.view](self))
                self.window.stack.addWidget(self.window.views[name])
        elif name == "explore":
            self.explore.show_panels(state.show)
            self.explore.sidebar.show_page(state.page)
        self.window.show_live_view(name)
        self.live_view.update()

    def _present_topic(self) -> object:
        frame = self.bench.frame
        return frame and (frame.segment.path, self.bench.mode)

    def _move(self, change: Change) -> None:
        frame = self.bench.frame
        if frame is None:
            return
        position = math.ceil(self.bench.playhead.position)
        if change.wait:
            self.bench.seek(position - 1 + GLIDE)
        elif change.play == "step" and not self.session.settings.reduced_motion:
            self._arriving_at = None
            self._arrival.setStartValue(position - 1 + GLIDE)
            self._arrival.setEndValue(float(position))
            self._arrival.start()
        elif change.play in ("layer", "phase"):
            later = frame.story.timeline.after(frame.segment) if change.play == "phase" else []
            stops = tour.stops(frame.story, (s for s in later if s.phase == frame.segment.phase))
            self.explore.player.play_segments([frame.segment, *stops], position)

    def _arrive(self, position: float) -> None:
        if self._arrival.state() != QVariantAnimation.State.Running:
            return
        if self._arriving_at not in (None, self.bench.playhead.position):
            self._arrival.stop()  # The learner has moved on.
            return
        self.bench.seek(position)
        self._arriving_at = self.bench.playhead.position

    def _stop(self) -> None:
        self._arrival.stop()
        self.explore.player.pause()
