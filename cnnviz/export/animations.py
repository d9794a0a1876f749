"""Animations: pure functions from a share of their length to a picture."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate
from urllib.parse import unquote

from PySide6.QtCore import QRectF

from cnnviz.core.layers.topic import Scene
from cnnviz.errors import UserError
from cnnviz.export.choices import HEIGHTS, PHASES, WIDTHS, VideoOptions, require_one_of
from cnnviz.export.figure import Figure, Record
from cnnviz.export.moments import SIZES, Staging
from cnnviz.paint.canvas import Canvas
from cnnviz.story import tour
from cnnviz.story.frame import Playhead
from cnnviz.story.story import Story
from cnnviz.story.timeline import Segment

LAYER_SECONDS, STEP_SECONDS = 10.0, 1.4
# The last picture stays this long before the loop begins again.
HOLD_SECONDS = 0.8
# In a map of up to this many cells, the window stops at every one.
SMALL_MAP = 25
# Faster than this many steps a second, the products could not be seen arriving.
FASTEST_GLIDE = 3
# A stage or block that would be open for fewer seconds stays folded, or the picture would flicker.
SHORTEST_OPEN = 0.5
SLIDING = (Scene.WINDOW, Scene.POOL, Scene.STAMP)
SIDE_TOPICS = ("bias", "turn", "turned")


@dataclass(frozen=True)
class Animation:
    # The size and the length that suit it. It is never laid out in less room than this.
    width: int
    height: int
    seconds: float
    # Given the room, how far the animation has got from 0 to 1, and how many seconds it is given.
    draw: Callable[[Canvas, QRectF, float, float], object]
    title: str
    # Ask after painting: it has the colour ranges of the frames so far.
    record: Callable[[], Record]

    def pixels(self, video: VideoOptions) -> tuple[int, int]:
        """A side that is not given follows the other, within the limits."""
        width = video.width or round((video.height or self.height) * self.width / self.height)
        height = video.height or round(width * self.height / self.width)
        return min(width, WIDTHS[1]), min(height, HEIGHTS[1])

    def frame_count(self, video: VideoOptions) -> int:
        return max(2, round((video.seconds or self.seconds) * video.fps))

    def figure(self, share: float, video: VideoOptions) -> tuple[Figure, float]:
        """One frame, and the scale at which it has the size that was asked for."""
        width, height = self.pixels(video)
        scale = min(width / self.width, height / self.height)
        room = QRectF(0, 0, width / scale, height / scale)

        def draw(canvas: Canvas) -> None:
            self.draw(canvas, room, share, video.seconds or self.seconds)

        return Figure(room.width(), room.height(), draw, self.title, {}), scale


@dataclass(frozen=True)
class EvenSteps:
    """Every step from one position to another, at one speed. It plays as a leg of the tour does."""

    segment: Segment
    start: int
    end: int

    @property
    def steps(self) -> int:
        return self.end - self.start + 1

    @property
    def seconds(self) -> float:
        return min(LAYER_SECONDS, STEP_SECONDS * self.steps)

    def at(self, seconds: float) -> Playhead:
        done = self.steps * min(1, seconds / self.seconds)
        # A step is under way from just after the position before it.
        position = self.start - 1 + max(1e-3, done)
        glides = self.steps / self.seconds <= FASTEST_GLIDE
        return Playhead(position if glides else math.ceil(position))


Leg = tour.Leg | EvenSteps


def phase_animation(scene: Staging, story: Story, phase: str) -> Animation:
    _segments_of(story, None, phase)  # Refuses a phase that the pass lacks.
    return range_animation(scene, story, phase, phase)


def layer_animation(
    scene: Staging, story: Story, layer: str | None, phase: str, part: str | None = None
) -> Animation:
    """Side topics, such as the bias, are left out unless they are named."""
    segments = _segments_of(story, layer, phase)
    if part:
        parts = dict.fromkeys(segment.part for segment in segments)
        require_one_of(f"part of this {phase} phase", part, parts)
        wanted = ("turn", "turned") if part == "turned" else (part,)
        segments = [segment for segment in segments if segment.part in wanted]
    else:
        segments = [segment for segment in segments if segment.part not in SIDE_TOPICS] or segments
    legs = [_slow_leg(story, segment) for segment in segments]
    title = f"{layer} · {phase}" if layer else phase
    return replace(_animation(scene, story, legs, title, layer), seconds=LAYER_SECONDS)


def range_animation(scene: Staging, story: Story, start: str | None, end: str | None) -> Animation:
    """The tour between two addresses. One with no index stands for all that it names."""
    timeline = story.timeline
    first, first_index = timeline.read(start) if start else (timeline.segments[0], None)
    last, last_index = timeline.read(end) if end else (timeline.segments[-1], None)
    if end and last_index is None:
        last = _last_segment(story, end)
    begin = first.first if first_index is None else first.position(first_index)
    finish = last.last if last_index is None else last.position(last_index)
    if begin > finish:
        raise UserError(f"{end} comes before {start}.")
    between = [each for each in timeline.segments if first.first <= each.first <= last.first]
    visited = {stop.first for stop in (first, last, *tour.stops(story, between))}
    legs: list[Leg] = []
    for segment in between:
        if segment is last and last_index is not None:
            legs.append(EvenSteps(segment, max(begin, segment.first), finish))
        elif segment is first and first_index is not None:
            legs.append(tour.leg(story, segment, begin))
        elif segment.first in visited:
            legs.append(tour.leg(story, segment))
    title = f"{start or 'start'} to {end or 'end'}" if start or end else "tour"
    return _animation(scene, story, legs, title, None)


def _last_segment(story: Story, address: str) -> Segment:
    """Of all that an address such as backward/conv2 names."""
    words = [unquote(word) for word in address.strip().strip("/").split("/")]
    return [each for each in story.timeline.segments if each.path[: len(words)] == words][-1]


def _segments_of(story: Story, layer: str | None, phase: str) -> list[Segment]:
    require_one_of("phase", phase, PHASES)
    of_phase = [segment for segment in story.timeline.segments if segment.phase == phase]
    if not of_phase:
        cause = "give it a label" if story.trace.network.class_names else "the network has no loss"
        raise UserError(f"This pass has no {phase} phase: {cause}.")
    if layer:
        story.trace.network.architecture[layer]  # Refuses a name that is no layer's.
    if not layer or phase == "loss":
        return of_phase
    if not any(segment.layer == layer for segment in of_phase):
        reason = "has no weights to update" if phase == "update" else "gets no gradient"
        raise UserError(f"{layer} {reason}.")
    # An update ends with what it did to the loss, which belongs to no layer.
    return [segment for segment in of_phase if segment.layer in (layer, "")]


def _slow_leg(story: Story, segment: Segment) -> tour.Leg:
    leg = tour.leg(story, segment, patient=True)
    if 1 < segment.map_steps <= SMALL_MAP and segment.scene in SLIDING:
        start = leg.end - segment.map_steps + 1
        return replace(leg, start=start, slow_steps=segment.map_steps, run_seconds=0)
    return leg


def _animation(
    scene: Staging, story: Story, legs: Sequence[Leg], title: str, layer: str | None
) -> Animation:
    *starts, end = accumulate((leg.seconds for leg in legs), initial=0.0)
    seconds = end + HOLD_SECONDS
    visits = len({(leg.segment.phase, leg.segment.layer) for leg in legs})

    @cache
    def paced(length: float) -> Staging:
        return replace(scene, playing=True, fewest_open=SHORTEST_OPEN * visits / length)

    def draw(canvas: Canvas, rect: QRectF, share: float, length: float) -> None:
        now = share * seconds
        number = bisect_right(starts, now) - 1
        paced(length).draw(canvas, rect, story.frame_at(legs[number].at(now - starts[number])))

    record = partial(scene.record, layer=layer, plays=title)
    width, height = SIZES[scene.view]
    return Animation(width, height, seconds, draw, f"{story.trace.network.name} · {title}", record)
