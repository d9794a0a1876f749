"""Animations: pure functions from a share of their length to a picture."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

import msgspec
from PySide6.QtCore import QRectF

from cnnviz.errors import UserError
from cnnviz.export.choices import HEIGHTS, PHASES, WIDTHS, Look, Pace, require_one_of
from cnnviz.export.figure import Figure, Record
from cnnviz.export.moments import SIZES, Scene
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.scales import Scales
from cnnviz.story import tour
from cnnviz.story.story import Frame, Playhead, Story
from cnnviz.story.timeline import Segment
from cnnviz.workbench.bench import Mode
from cnnviz.workbench.sandbox import Sandbox

LAYER_SECONDS = 10.0
# The last picture stays this long before the loop begins again.
HOLD_SECONDS = 0.8
# In a map of up to this many cells, the window stops at every one.
SMALL_MAP = 25
# Faster than this many steps a second, the products could not be seen arriving.
FASTEST_GLIDE = 3


@dataclass(frozen=True)
class Film:
    # The size and the length that suit it. It is never laid out in less room than this.
    size: tuple[int, int]
    seconds: float
    # Given the room, and how far the film has got from 0 to 1.
    draw: Callable[[Canvas, QRectF, float], object]
    title: str
    record: Record

    def pixels(self, pace: Pace) -> tuple[int, int]:
        """A side that is not given follows the other, within the limits."""
        across, down = self.size
        width = pace.width or round((pace.height or down) * across / down)
        height = pace.height or round(width * down / across)
        return min(width, WIDTHS[1]), min(height, HEIGHTS[1])

    def frames(self, pace: Pace) -> int:
        return max(2, round((pace.seconds or self.seconds) * pace.fps))

    def figure(self, share: float, pace: Pace) -> tuple[Figure, float]:
        """One frame, and the scale at which it has the size that was asked for."""
        width, height = self.pixels(pace)
        scale = min(width / self.size[0], height / self.size[1])
        room = QRectF(0, 0, width / scale, height / scale)

        def draw(canvas: Canvas) -> None:
            self.draw(canvas, room, share)

        return Figure(room.width(), room.height(), draw, self.title, self.record), scale


@dataclass(frozen=True)
class Stretch:
    """Every step from one to another, evenly."""

    start: int
    end: int

    @property
    def seconds(self) -> float:
        return min(LAYER_SECONDS, 1.4 * (self.end - self.start + 1))

    def at(self, seconds: float) -> Playhead:
        steps = self.end - self.start + 1
        position = self.start - 1 + max(1e-3, steps * min(1, seconds / self.seconds))
        return Playhead(math.ceil(position) if steps > FASTEST_GLIDE * self.seconds else position)


Piece = tour.Leg | Stretch


def film_of(
    story: Story,
    look: Look,
    layer: str | None = None,
    phase: str | None = None,
    part: str | None = None,
    start: str | None = None,
    end: str | None = None,
    view: str | None = None,
    mode: Mode | None = None,
) -> Film:
    """A layer; a whole phase; a range; or with none of these, the tour."""
    if (start or end) and (layer or phase):
        raise UserError("Give a layer or a phase, or else a range; not both.")
    is_close = bool(layer) or phase == "loss"
    if part and not is_close:
        raise UserError("A part belongs to a layer: name the layer too.")
    view = view or ("closeup" if is_close else "both")
    scales = Scales(story.trace, look.per_map)
    scene = Scene(scales, view, mode or "arithmetic", labels=look.labels)
    if is_close:
        return layer_film(scene, story, layer, phase or "forward", part)
    if phase:
        segments_of(story, None, phase)
    return range_film(scene, story, phase or start, phase or end)


def sandbox_with(sizes: Mapping[str, Any]) -> Sandbox:
    """Numbers may be given as text."""
    for name in sizes:
        require_one_of("sandbox's setting", name, Sandbox.__struct_fields__)
    try:
        return msgspec.convert(sizes, Sandbox, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{str(error).replace('`$.', '`')}.") from error


def layer_film(
    scene: Scene, story: Story, layer: str | None, phase: str, part: str | None = None
) -> Film:
    """Side topics, such as the bias, are left out unless they are named."""
    segments = segments_of(story, layer, phase)
    if part:
        require_one_of("part", part, list(dict.fromkeys(s.part for s in segments)))
        wanted = ("turn", part) if part == "turned" else (part,)
        segments = [segment for segment in segments if segment.part in wanted]
    else:
        segments = [s for s in segments if s.part not in ("bias", "turn", "turned")] or segments
    legs = [_patient_leg(story, segment) for segment in segments]
    film = _film(scene, story, legs, f"{layer} · {phase}" if layer else phase, layer)
    return replace(film, seconds=LAYER_SECONDS)


def segments_of(story: Story, layer: str | None, phase: str) -> list[Segment]:
    require_one_of("phase", phase, PHASES)
    of_phase = [segment for segment in story.timeline.segments if segment.phase == phase]
    if not of_phase:
        cause = "give it a label" if story.trace.network.class_names else "the network has no loss"
        raise UserError(f"This pass has no {phase} phase: {cause}.")
    if layer is None or phase == "loss":
        return of_phase
    story.trace.network.architecture[layer]
    if not any(segment.layer == layer for segment in of_phase):
        reason = "has no weights to update" if phase == "update" else "gets no gradient"
        raise UserError(f"{layer} {reason}.")
    # An update ends with what it did to the loss.
    return [segment for segment in of_phase if segment.layer in (layer, "")]


def range_film(scene: Scene, story: Story, start: str | None, end: str | None) -> Film:
    """The tour between two addresses. One with no index stands for all that it names."""
    timeline = story.timeline
    first, first_at = timeline.read(start) if start else (timeline.segments[0], None)
    last, last_at = timeline.read(end) if end else (timeline.segments[-1], None)
    if end and last_at is None:
        words = [unquote(word) for word in end.strip().strip("/").split("/")]
        last = [s for s in timeline.segments if s.path[: len(words)] == words][-1]
    begin = None if first_at is None else first.position(first_at)
    finish = last.last if last_at is None else last.position(last_at)
    if (first.first if begin is None else begin) > finish:
        raise UserError(f"{end} comes before {start}.")
    between = [s for s in timeline.segments if first.first <= s.first <= last.first]
    visited = {first.first, last.first, *(stop.first for stop in tour.stops(story, between))}
    pieces: list[Piece] = []
    for segment in (s for s in between if s.first in visited):
        opening = begin if segment is first else None
        if segment is last and last_at is not None:
            pieces.append(Stretch(segment.first if opening is None else opening, finish))
        else:
            pieces.append(tour.leg(story, segment, opening))
    title = f"{start or 'start'} to {end or 'end'}" if start or end else "tour"
    return _film(scene, story, pieces, title, None)


def _patient_leg(story: Story, segment: Segment) -> tour.Leg:
    leg = tour.leg(story, segment, patient=True)
    if 1 < segment.map_steps <= SMALL_MAP and segment.topic.scene in ("window", "pool", "stamp"):
        start = leg.end - segment.map_steps + 1
        return replace(leg, start=start, slow_steps=segment.map_steps, run_seconds=0)
    return leg


def _film(
    scene: Scene, story: Story, pieces: Sequence[Piece], title: str, layer: str | None
) -> Film:
    scene = replace(scene, playing=True)
    starts = [0.0, *accumulate(piece.seconds for piece in pieces)]
    seconds = starts.pop() + HOLD_SECONDS

    def frame_at(share: float) -> Frame:
        number = bisect_right(starts, share * seconds) - 1
        return story.frame_at(pieces[number].at(share * seconds - starts[number]))

    return Film(
        SIZES[scene.view],
        seconds,
        lambda canvas, rect, share: scene.draw(canvas, rect, frame_at(share)),
        f"{story.trace.network.name} · {title}",
        scene.record([story.frame_at(piece.at(0)) for piece in pieces], layer=layer, plays=title),
    )
