"""The pace of playing: for each segment, a pure function from seconds to a playhead."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cnnviz.core.layers.topic import Scene
from cnnviz.story.frame import Playhead
from cnnviz.story.story import Story
from cnnviz.story.timeline import Segment

# Seconds for one step taken slowly, the first time that its kind of scene is met.
SLOW_SECONDS = {
    Scene.WINDOW: 1.6,
    Scene.FILTER_GRADIENT: 1.4,
    Scene.STAMP: 1.4,
    Scene.DENSE: 1.4,
    Scene.TURN: 3.5,
}
SINGLE_SECONDS = {Scene.LOSS: 3.5, Scene.RESULT: 3.0}


@dataclass(frozen=True)
class Leg:
    """A few steps slowly, the rest of that map faster and faster, then the other maps together."""

    segment: Segment
    start: int
    slow_steps: int
    slow_seconds: float
    run_seconds: float
    together_seconds: float
    story: Story
    rest_seconds: float = 0.25

    @property
    def seconds(self) -> float:
        slow = self.slow_steps * self.slow_seconds
        return slow + self.run_seconds + self.together_seconds + self.rest_seconds

    @property
    def end(self) -> int:
        """The last position of the map in which the leg starts."""
        size, first = self.segment.map_steps, self.segment.first
        return first + ((self.start - first) // size + 1) * size - 1

    def at(self, seconds: float) -> Playhead:
        slow = seconds / self.slow_seconds
        if slow < self.slow_steps:
            return Playhead(self.start - 1 + max(slow, 1e-3), 0.0)
        seconds -= self.slow_steps * self.slow_seconds
        if seconds < self.run_seconds:
            begun = self.start - 1 + self.slow_steps
            steps = (self.end - begun) * (seconds / self.run_seconds) ** 2
            return Playhead(begun + math.floor(steps + 1), 0.0)
        filled = (seconds - self.run_seconds) / (self.together_seconds or 1e-9)
        return Playhead(self.end, min(1.0, filled))

    def calm_at(self, seconds: float) -> Playhead:
        """For reduced motion: whole steps, and then the finished maps, with no race between."""
        if seconds < self.slow_steps * self.slow_seconds:
            return Playhead(math.ceil(self.at(seconds).position), 0.0)
        return Playhead(self.end, 1.0)

    def resting(self) -> Playhead:
        """Where to stop, if nothing follows."""
        return self.story.rest(self.segment, self.end)


def leg(story: Story, segment: Segment, start: int | None = None, patient: bool = False) -> Leg:
    """The first of each kind of scene gets more time, as does any that is `patient`."""
    start = story.opening(segment) if start is None else start
    scene = segment.scene
    patient = patient or _is_first(story, segment)
    if segment.steps == 1:
        return Leg(segment, start, 1, (SLOW_SECONDS | SINGLE_SECONDS).get(scene, 2.0), 0, 0, story)
    left = segment.map_steps - (start - segment.first) % segment.map_steps
    slow_steps = min(left, (3 if scene in SLOW_SECONDS else 2) if patient else 1)
    hurry = 1.0 if patient else 0.6
    run = hurry * min(1.8, 0.2 * math.sqrt(left - slow_steps))
    together = hurry * 0.7 if segment.steps > segment.map_steps else 0.0
    return Leg(segment, start, slow_steps, SLOW_SECONDS.get(scene, 1.0), run, together, story)


def stops(story: Story, segments: Iterable[Segment]) -> Iterator[Segment]:
    """The segments that the tour visits. Side topics are shown once; all can be stepped to."""
    for segment in segments:
        aside = segment.is_aside or segment.scene is Scene.UPDATE
        if not aside or _is_first(story, segment):
            yield segment


def _is_first(story: Story, segment: Segment) -> bool:
    return story.timeline.first_with(segment.phase, segment.scene) == segment
