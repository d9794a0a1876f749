"""A network as it flows from left to right, with some of its stages open.

The overview and the diagram of volumes both stand their pictures in these slots and join them with
these links.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPen, QPolygonF

from cnnviz.core.arrays import Shape
from cnnviz.core.terms import INPUT
from cnnviz.paint.canvas import Canvas
from cnnviz.story.stages import Group, Opened, StageTree

# Skips that lie within each other run this far apart, on up to so many levels.
SKIP_STEP, MOST_LEVELS = 6, 5


@dataclass(frozen=True, eq=False)
class Slot:
    """The place of the input, or of a group that is not open."""

    # The layer whose output is shown here.
    name: str
    shape: Shape
    # From its stage down to its own group. Empty for the input.
    path: tuple[Group, ...] = ()
    # Which of a block's branches it lies on, and how many those are.
    lane: int = 0
    lanes: int = 1

    @property
    def layers(self) -> tuple[str, ...]:
        return self.path[-1].layers if self.path else (self.name,)

    @property
    def is_layer(self) -> bool:
        return bool(self.path) and self.path[-1].level == "layer"

    @cached_property
    def unit(self) -> Group | None:
        """The open unit that it is a layer of."""
        inside = self.is_layer and len(self.path) > 1 and self.path[-2].level == "unit"
        return self.path[-2] if inside else None


class Link(NamedTuple):
    start: Slot
    end: Slot
    # A step goes to the next slot, a branch into or out of a lane, and a skip past other slots.
    kind: Literal["step", "branch", "skip"]
    # Of a skip: 1 for the innermost.
    level: int = 0


class Gaps(NamedTuple):
    """The room between layers of one unit, between other neighbours, and between stages."""

    layers: float
    parts: float
    stages: float


# Lanes side by side, each a row of slots. Outside a block there is one lane of one slot.
Section = list[list[Slot]]


class Flow:
    def __init__(self, sections: list[Section]) -> None:
        self.sections = sections
        self.slots = [slot for section in sections for lane in section for slot in lane]
        self.homes: dict[str, Slot] = {}
        for slot in reversed(self.slots):
            self.homes |= dict.fromkeys(slot.layers, slot)
        self.links = self._links()
        self._gaps: dict[Gaps, dict[Slot, float]] = {}

    @classmethod
    def of(cls, tree: StageTree, input_shape: Shape, opened: Opened, most_lanes: int) -> "Flow":
        """More branches than `most_lanes` stand in one row."""
        sections = [[[Slot(INPUT, input_shape)]]]
        for stage in tree.stages:
            sections += _sections((stage,), opened, most_lanes)
        return cls(sections)

    @property
    def skip_room(self) -> int:
        """The height that the skips need."""
        levels = max((link.level for link in self.links), default=0)
        return SKIP_STEP * (levels + 1) if levels else 0

    def place(self, widths: Mapping[Slot, float], gaps: Gaps) -> tuple[dict[Slot, float], float]:
        """Each slot's left edge, and the width of all. Short lanes are centred."""
        lefts: dict[Slot, float] = {}
        x, before = 0.0, self._gaps_before(gaps)
        for section in self.sections:
            spans = [sum(before[slot] + widths[slot] for slot in lane) for lane in section]
            for lane, span in zip(section, spans, strict=True):
                left = x + (max(spans) - span) // 2
                for slot in lane:
                    lefts[slot] = left + before[slot]
                    left = lefts[slot] + widths[slot]
            x += max(spans)
        return lefts, x

    def width(self, widths: Mapping[Slot, float], gaps: Gaps) -> float:
        """As `place` would give it. A planner asks this many times."""
        before = self._gaps_before(gaps)
        return sum(
            max([sum([before[slot] + widths[slot] for slot in lane]) for lane in section])
            for section in self.sections
        )

    def _gaps_before(self, gaps: Gaps) -> dict[Slot, float]:
        if gaps not in self._gaps:
            before = {other: _gap(one, other, gaps) for one, other in pairwise(self.slots)}
            for left, right in pairwise(self.sections):
                if len(left) > 1 or len(right) > 1:
                    before |= {lane[0]: gaps.stages for lane in right}
            self._gaps[gaps] = {self.slots[0]: 0.0, **before}
        return self._gaps[gaps]

    def _sources(self, slot: Slot) -> tuple[str, ...]:
        """A layer's second slot, such as the bars after the scores, reads its first."""
        if self.homes[slot.name] is not slot:
            return (slot.name,)
        return slot.path[-1].sources if slot.path else ()

    def _links(self) -> list[Link]:
        kinds: dict[tuple[Slot, Slot], Literal["step", "branch"]] = {}
        for left, right in pairwise(self.sections):
            for ends in ((one[-1], other[0]) for one in left for other in right):
                kinds[ends] = "step" if len(left) == len(right) == 1 else "branch"
        for lane in (lane for section in self.sections for lane in section):
            kinds |= dict.fromkeys(pairwise(lane), "step")
        joined = dict.fromkeys(
            (self.homes[source], slot)
            for slot in self.slots
            for source in self._sources(slot)
            if source in self.homes and self.homes[source] is not slot
        )
        links = [Link(*ends, kinds[ends]) for ends in joined if ends in kinds]
        order = {slot: place for place, slot in enumerate(self.slots)}
        # The level of the lowest skip that passes behind each slot.
        taken = [0] * len(order)
        skips = (ends for ends in joined if ends not in kinds)
        for start, end in sorted(skips, key=lambda ends: abs(order[ends[1]] - order[ends[0]])):
            first, last = sorted((order[start], order[end]))
            level = min(MOST_LEVELS, 1 + max(taken[first:last]))
            taken[first:last] = [level] * (last - first)
            links.append(Link(start, end, "skip", level))
        return links


def _gap(one: Slot, other: Slot, gaps: Gaps) -> float:
    if one.path[:1] != other.path[:1]:
        return gaps.stages
    return gaps.layers if one.unit and one.unit == other.unit else gaps.parts


def _sections(path: tuple[Group, ...], opened: Opened, most_lanes: int) -> Iterator[Section]:
    group = path[-1]
    if group not in opened or not group.children:
        yield [[Slot(group.shown.name, group.shown.shape, path)]]
        return
    in_lanes = 1 < len(group.branches) <= most_lanes
    if in_lanes:
        yield [
            [
                Slot(slot.name, slot.shape, slot.path, lane, len(group.branches))
                for part in branch
                for [[slot]] in _sections((*path, part), opened, 1)
            ]
            for lane, branch in enumerate(group.branches)
        ]
    for part in group.parts if in_lanes else group.children:
        yield from _sections((*path, part), opened, most_lanes)


class Anchor(NamedTuple):
    """An end of a link: the picture that it touches, and all the room of that picture's slot."""

    picture: QRectF
    room: QRectF


def draw_link(
    canvas: Canvas, link: Link, ends: tuple[Anchor, Anchor], floor: float, backward: bool = False
) -> None:
    """Join the pictures in two slots. Skips run below the floor, and branches fan out."""
    theme, (start, start_room), (end, end_room) = canvas.theme, *ends
    leaves = QPointF(start.right() + 3, start.center().y())
    arrives = QPointF(end.left() - 3, end.center().y())
    if link.kind == "skip":
        leaves = QPointF(start.center().x() + 5, start.bottom() + 2)
        arrives = QPointF(end.center().x() - 5, end.bottom() + 2)
        path = _underpass(leaves, arrives, floor + SKIP_STEP * (link.level + 0.5))
    elif link.kind == "branch":
        # The curve keeps to the gap beside the single slot, clear of words and of other lanes.
        bend = start_room.right() + 2 if link.end.lanes > 1 else end_room.left() - 22
        after = bend + 16
        path = QPainterPath(leaves)
        path.lineTo(bend, leaves.y())
        middle = (bend + after) / 2
        path.cubicTo(middle, leaves.y(), middle, arrives.y(), after, arrives.y())
        path.lineTo(arrives)
    else:
        middle, half = (leaves.x() + arrives.x()) / 2, min(6, (arrives.x() - leaves.x()) / 2)
        leaves, arrives = QPointF(middle - half, leaves.y()), QPointF(middle + half, leaves.y())
        path = QPainterPath(leaves)
        path.lineTo(arrives)
    colour = QColor(theme.muted if link.kind == "step" else theme.text)
    canvas.painter.strokePath(path, QPen(colour, 1.2 if link.kind == "step" else 1.4))
    along = QPointF(0, -1) if link.kind == "skip" else QPointF(-1 if backward else 1, 0)
    tip, across = (leaves if backward else arrives) + along, QPointF(along.y(), along.x())
    canvas.painter.setPen(Qt.PenStyle.NoPen)
    canvas.painter.setBrush(colour)
    base = tip - along * 6
    canvas.painter.drawPolygon(QPolygonF([tip, base + across * 3.2, base - across * 3.2]))


def _underpass(start: QPointF, end: QPointF, level: float) -> QPainterPath:
    """Down, across and up again, with round corners."""
    path, radius = QPainterPath(start), 6
    path.lineTo(start.x(), level - radius)
    path.quadTo(start.x(), level, start.x() + radius, level)
    path.lineTo(end.x() - radius, level)
    path.quadTo(end.x(), level, end.x(), level - radius)
    path.lineTo(end)
    return path
