"""A change's `wait` and `play`: holding a step's arithmetic back, and letting it arrive."""

import math

from PySide6.QtCore import QObject, QVariantAnimation

from cnnviz.course.lessons.schema import Change
from cnnviz.gui.explore.player import Player
from cnnviz.gui.workspace import Workspace
from cnnviz.story import tour
from cnnviz.story.frame import GLIDE

STEP_MILLISECONDS, PULSE_MILLISECONDS = 1600, 3600
# Into a step: the window is in its place, and rounding cannot yet let the first term through.
BEFORE_THE_TERMS = GLIDE - 1e-6


class Playback(QObject):
    """Plays the part of the pass that a step's change asks for."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self.session = workspace, workspace.session
        self.bench = self.session.bench
        self._animation = QVariantAnimation(self, duration=STEP_MILLISECONDS)
        self._animation.valueChanged.connect(self._advance)
        # Where the animation last put the playhead.
        self._position: float | None = None
        # What moves in a figure, such as a nudge along its wires, goes by this.
        self.pulse = QVariantAnimation(self, duration=PULSE_MILLISECONDS)
        self.pulse.setStartValue(0.0)
        self.pulse.setEndValue(1.0)

    @property
    def phase(self) -> float:
        """How far the pulse has got. At rest it is 1."""
        is_running = self.pulse.state() == QVariantAnimation.State.Running
        return float(self.pulse.currentValue()) if is_running else 1.0

    def beat(self) -> None:
        self.pulse.stop()
        if not self.session.settings.reduced_motion:
            self.pulse.start()

    @property
    def player(self) -> Player:
        return self._workspace.explore.player

    @property
    def _is_animating(self) -> bool:
        return self._animation.state() == QVariantAnimation.State.Running

    def start(self, change: Change) -> None:
        frame = self.bench.frame
        if frame is None:
            return
        end = math.ceil(self.bench.playhead.position)
        start = end - 1 + BEFORE_THE_TERMS
        if change.wait:
            self.bench.seek(start)
        elif change.play == "step" and not self.session.settings.reduced_motion:
            self._position = None
            self._animation.setStartValue(start)
            self._animation.setEndValue(float(end))
            self._animation.start()
        elif change.play == "layer":
            self.player.play_segments([frame.segment], end)
        elif change.play == "phase":
            later = frame.story.timeline.after(frame.segment)
            rest = [segment for segment in later if segment.phase == frame.segment.phase]
            self.player.play_segments([frame.segment, *tour.stops(frame.story, rest)], end)

    def stop(self) -> None:
        self._animation.stop()
        self.pulse.stop()
        self.player.pause()

    def skip_to_end(self) -> None:
        if self.phase < 1:
            self.pulse.setCurrentTime(PULSE_MILLISECONDS)
        if self._is_animating:
            self._animation.setCurrentTime(STEP_MILLISECONDS)
        if self.player.playing:
            self.player.advance(3600)

    def _advance(self, position: float) -> None:
        if not self._is_animating:
            return
        if self._position not in (None, self.bench.playhead.position):
            self._animation.stop()  # The learner has moved on.
            return
        self.bench.seek(position)
        self._position = self.bench.playhead.position
