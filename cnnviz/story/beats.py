"""One sentence of the narrated tour, with what is on show and what moves while it is read."""

from dataclasses import dataclass
from typing import Literal

from cnnviz.story import tour
from cnnviz.story.frame import Playhead
from cnnviz.story.rehearsal import Rehearsal
from cnnviz.story.story import Story
from cnnviz.story.timeline import Segment

# 160 words a minute, after a moment to find the sentence and another to look at the picture.
SECONDS_A_WORD, SECONDS_TO_LOOK = 60 / 160, 2.0
SECONDS_AN_UPDATE = 1.6

# The network at rest, at the playhead, or opened there; the close-up; or a rehearsal's bars.
Sight = Literal["whole", "stages", "layers", "closeup", "rehearsal"]
SpotView = Literal["scores", "suppression", "skips"]


@dataclass(frozen=True, eq=False)
class Beat:
    """It plays as a leg of the silent tour does."""

    chapter: str
    sentence: str
    shown: Sight
    leg: tour.Leg
    # The part of the leg that it plays, in the leg's seconds.
    part: tuple[float, float]
    # The picture's landmark beyond which nothing has been spoken of yet.
    up_to: str = ""
    rehearsal: Rehearsal | None = None
    # In place of the leg's own place to stop.
    stop: Playhead | None = None
    # How many of the rehearsal's updates are done when it begins, and when it ends.
    updates: tuple[int, int] = (0, 0)
    # What the close-up shows in place of the step, and at which step of suppression.
    question: SpotView | None = None
    step: int | None = None
    # Or the result of another pass's update.
    supposed: Story | None = None

    @property
    def segment(self) -> Segment:
        return self.leg.segment

    @property
    def seconds(self) -> float:
        reading = SECONDS_TO_LOOK + SECONDS_A_WORD * len(self.sentence.split())
        (start, end), (before, after) = self.part, self.updates
        return max(reading, end - start + SECONDS_AN_UPDATE * (after - before) + SECONDS_TO_LOOK)

    def at(self, seconds: float) -> Playhead:
        start, end = self.part
        share = self._share(seconds)
        return self.leg.at(start + share * (end - start)) if share < 1 else self.resting()

    def calm_at(self, seconds: float) -> Playhead:
        return self.resting()

    def resting(self) -> Playhead:
        if self.stop:
            return self.stop
        return self.leg.resting() if self.part[1] >= self.leg.seconds else self.leg.at(self.part[1])

    def updates_at(self, seconds: float) -> float:
        start, end = self.updates
        return start + self._share(seconds) * (end - start)

    def _share(self, seconds: float) -> float:
        """The movement leaves time to look at where it ends."""
        return min(1.0, seconds / (self.seconds - SECONDS_TO_LOOK))
