"""The only clock: it moves the playhead along the tour."""

import math
import time
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from cnnviz.gui.session import Session
from cnnviz.story import tour
from cnnviz.story.beats import Beat
from cnnviz.story.frame import Playhead
from cnnviz.story.timeline import Segment


class Player(QObject):
    playing_changed = Signal()
    ticked = Signal()
    # It has played all that it was given.
    ended = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session, self.bench = session, session.bench
        self.speed = 1.0
        # What it is playing, or is paused in, and how far into that it is.
        self.leg: tour.Leg | Beat | None = None
        self._ahead: Iterator[Segment] = iter(())
        self.seconds = self._last_tick = 0.0
        self._playhead: Playhead | None = None
        self._timer = QTimer(self, interval=16, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        session.pass_changed.connect(self.stop)
        session.place_changed.connect(self._yield_to_user)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    @property
    def has_playhead(self) -> bool:
        """Whether the playhead is where the player last put it."""
        return self.bench.playhead == self._playhead

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        else:
            self.play()

    def play(self) -> None:
        """The tour, from here. From the very end, it starts again."""
        story, frame = self.bench.story, self.bench.frame
        if story is None or frame is None:
            return
        if self.leg is None:
            timeline, segment = story.timeline, frame.segment
            start: int | None = segment.first + frame.step
            if segment is timeline.segments[-1] and (frame.progress == 1 or frame.together == 1):
                segment, start = timeline.segments[0], None
            elif frame.together == 1:
                segment, start = next(tour.stops(story, timeline.after(segment)), segment), None
            self._ahead = tour.stops(story, timeline.after(segment))
            self.leg, self.seconds = tour.leg(story, segment, start), 0.0
        self._start()

    def play_segments(self, segments: Sequence[Segment], start: int | None = None) -> None:
        """Just these, unhurried, and then stop."""
        if self.bench.story and segments:
            self._ahead = iter(segments[1:])
            self.leg, self.seconds = tour.leg(self.bench.story, segments[0], start, True), 0.0
            self._start()

    def play_leg(self, leg: Beat, playing: bool) -> None:
        """Just this. If it is not to play, it is shown as it ends."""
        self._ahead, self.leg, self.seconds = iter(()), leg, 0.0 if playing else leg.seconds
        if playing:
            self._start()
        else:
            self._seek(leg.resting())

    def pause(self) -> None:
        """A step that is half shown is finished, so that its arithmetic can be read."""
        if self.playing:
            self._timer.stop()
            position, together = self.bench.playhead
            if not (isinstance(self.leg, Beat) and self.leg.up_to):
                self._seek(Playhead(math.ceil(position), together))
            self.playing_changed.emit()

    def stop(self) -> None:
        self.leg = None
        if self.playing:
            self._timer.stop()
            self.playing_changed.emit()

    def advance(self, seconds: float) -> None:
        story = self.bench.story
        if story is None or self.leg is None:
            return
        if self.leg.segment.phase == "update" and self.bench.update_is_pending:
            seconds = 0  # A worker is on it.
        self.seconds += seconds
        while self.seconds >= self.leg.seconds:
            following = next(self._ahead, None)
            if following is None:
                self._seek(self.leg.resting())
                self.stop()
                self.ended.emit()
                return
            self.seconds -= self.leg.seconds
            self.leg = tour.leg(story, following)
        position, together = self.leg.at(self.seconds)
        if self.session.settings.reduced_motion:
            position, together = self.leg.calm_at(self.seconds)
        self._seek(Playhead(position, together))
        self.ticked.emit()

    def _start(self) -> None:
        if self.bench.mode not in ("arithmetic", "formula", "code"):
            self._playhead = self.bench.playhead
            self.bench.look(mode="arithmetic")
        self._last_tick = time.perf_counter()
        self._timer.start()
        self.advance(0)
        self.playing_changed.emit()

    def _tick(self) -> None:
        now = time.perf_counter()  # On Windows, monotonic() may move only every 16 ms.
        # After a stall, carry on from where it was instead of leaping ahead.
        elapsed, self._last_tick = min(now - self._last_tick, 0.1), now
        self.advance(elapsed * self.speed)

    def _seek(self, playhead: Playhead) -> None:
        self._playhead = playhead
        if playhead != self.bench.playhead:
            self.bench.seek(playhead)

    def _yield_to_user(self) -> None:
        if self.leg and not self.has_playhead:
            self.stop()
