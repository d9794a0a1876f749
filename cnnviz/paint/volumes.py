"""A network's volumes to scale: a box for each stack of maps, and a bar for each row of numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen, QPolygonF

from cnnviz.core.architecture import Node
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.core.terms import INPUT
from cnnviz.paint.canvas import BODY, SMALL, Canvas, Hit, text_width
from cnnviz.paint.flow import Anchor, Flow, Gaps, Link, Slot, draw_link
from cnnviz.paint.theme import Theme
from cnnviz.story import stage_words
from cnnviz.story.stages import Level, mixes_cells
from cnnviz.workbench.board.survey import Survey

# How far a map's width runs to the right and up, for each cell, against its height.
SLANT_RIGHT, SLANT_UP = 0.34, 0.26
# Heights: the stages' titles, a line of a label, and the least for a lane.
TITLE, LINE, LANE = 21, 14, 26
GAPS = Gaps(layers=12, parts=14, stages=24)
# The most that a box's width may run to the right, and that its channels may take.
DEEPEST, THICKEST = 120, 50
BAR_WIDTH, LONGEST_LABEL, MOST_SPARE, MARGIN = 7, 124, 60, 8
COLOURS = "Teal layers have weights; blue ones have none."


class Detail(NamedTuple):
    """How far a diagram is unfolded."""

    levels: tuple[Level, ...]
    # A unit gets a box for each shape in it, such as its pooled maps, and not just one.
    every_shape: bool
    terse: bool
    # How many of the groups around the selected layer are open, if not all.
    reveals: int | None = None


# From the fullest to the most folded.
DETAILS: tuple[Detail, ...] = (
    Detail(("run", "block"), True, False),
    Detail(("run", "block"), True, True),
    Detail(("run", "block"), False, True),
    Detail(("run",), False, True),
    Detail((), False, True),
)
# Where even that is too wide, the selected layer is shown only by the group that holds it.
LAST_RESORTS = tuple(Detail((), False, True, reveals) for reveals in (2, 1, 0))
# No piece of a run takes less room than this, with its label and its gap.
NARROWEST = 30


@dataclass
class Volume:
    # The layers that it stands for. A click selects the first.
    names: Sequence[str]
    # None for a broken layer.
    shape: Shape | None
    # Its name, what it does, and its shape; or on a lane a single line.
    label: Sequence[str]
    told: str
    has_weights: bool = False
    # All its room, and the box in that.
    rect: QRectF = field(default_factory=QRectF)
    box: QRectF = field(default_factory=QRectF)

    @property
    def anchor(self) -> Anchor:
        return Anchor(self.box, self.rect)


class Volumes:
    """Laid out for a height. It spreads to fill the width, and is wider if it has to be."""

    def __init__(
        self, survey: Survey, width: float, height: float, detail: Detail, selected: str = ""
    ) -> None:
        self.survey, self.height = survey, height
        tree = survey.stages
        opened = tree.down_to(*detail.levels).union(tree.path(selected)[:-1][: detail.reveals])
        opened -= tree.down_to("unit")
        self.flow = Flow.of(tree, survey.draft.input_shape, opened, int((height - TITLE) / LANE))
        if survey.faults:
            self.flow = Flow([*self.flow.sections, *([[Slot(name, ())]] for name in survey.faults)])
        self.volumes = {
            slot: list(_volumes(slot, detail, detail.every_shape or selected in slot.layers))
            for slot in self.flow.slots
        }
        self.floor = height - self.flow.skip_room - 2
        self._choose_scales()
        needed = self._place(0)
        count = sum(map(len, self.volumes.values()))
        spare = min(max(0.0, width - needed) // count, MOST_SPARE)
        self.width = max(width, needed)
        self._place(spare, (self.width - needed - spare * count) // 2)

    @classmethod
    def fitting(cls, survey: Survey, width: float, height: float, selected: str = "") -> "Volumes":
        """In the most detail that fits, which opens the way to the selected layer first."""
        # A deep network is slow to lay out unfolded, so first see whether that has a chance.
        runs = survey.stages.down_to("run")
        pieces = sum(part not in runs for run in runs for part in run.parts)
        if pieces * NARROWEST > width:
            details = DETAILS[-1:]
        elif cls(survey, width, height, DETAILS[2], selected).width > width:
            details = DETAILS[3:]
        else:
            details = DETAILS
        for detail in (*details, *LAST_RESORTS):
            volumes = cls(survey, width, height, detail, selected)
            if volumes.width <= width:
                break
        return volumes

    @property
    def legend(self) -> str:
        apart = [] if self.channel == self.cell else ["channels"]
        if any(len(volume.shape or ()) == 1 for volume in self):
            apart.append("flat rows")
        return f"To scale; {' and '.join(apart)} have their own." if apart else "To scale."

    def __iter__(self) -> Iterator[Volume]:
        return (volume for volumes in self.volumes.values() for volume in volumes)

    def holding(self, name: str) -> Volume | None:
        return next((volume for volume in self if name in volume.names), None)

    def span(self, slots: Sequence[Slot]) -> QRectF:
        rects = (volume.rect for slot in slots for volume in self.volumes[slot])
        return reduce(QRectF.united, rects)

    def sides(self, volume: Volume) -> tuple[float, float, float]:
        """In pixels: thickness, height, and the width that runs into the page."""
        if volume.shape is None:
            return 30, 34, 0
        if len(volume.shape) == 1:
            return BAR_WIDTH, max(1.5, volume.shape[0] * self.number), 0
        channels, rows, columns = volume.shape
        return max(1, channels * self.channel), max(1, rows * self.cell), columns * self.cell

    def draw(self, canvas: Canvas, selected: str = "", slots: Sequence[Slot] = ()) -> None:
        """All of it, or only some slots."""
        theme, slots = canvas.theme, slots or self.flow.slots
        self._draw_stages(canvas, slots)
        if chosen := self.holding(selected):
            canvas.fill(chosen.rect.adjusted(-4, 0, 4, 0), theme.tint(theme.forward, 0.18), 7)
        for link in self.flow.links:
            if link.start in slots and link.end in slots:
                draw_link(canvas, link, self._ends(link), self.floor)
        for slot in slots:
            for one, other in pairwise(self.volumes[slot]):
                draw_link(canvas, Link(slot, slot, "step"), (one.anchor, other.anchor), self.floor)
            for volume in self.volumes[slot]:
                self._draw_box(canvas, volume)
                self._draw_label(canvas, volume)
                canvas.landmarks.update(dict.fromkeys(volume.names, volume.rect))
                canvas.spots.add(volume.rect, Hit(volume.told, action=("layer", volume.names[0])))

    def _room(self, slot: Slot) -> tuple[float, float, float]:
        """The top and the height of a slot, and how much of that its label takes."""
        if slot.lanes == 1:
            return TITLE, self.floor - TITLE, 3 * LINE + 3
        height = (self.floor - TITLE) / slot.lanes
        return TITLE + slot.lane * height, height, LINE

    def _choose_scales(self) -> None:
        """Pixels for a cell of a map, for a channel, and for a number of a row."""
        cells: list[float] = []
        numbers, channels = [], [1]
        for slot, volumes in self.volumes.items():
            _, height, label = self._room(slot)
            room = max(8, height - label - 3)
            for shape in (volume.shape for volume in volumes if volume.shape):
                if len(shape) == 1:
                    numbers.append(room / shape[0])
                    continue
                channels.append(shape[0])
                cells += room / (shape[1] + SLANT_UP * shape[2]), DEEPEST / SLANT_RIGHT / shape[2]
        self.cell, self.number = min(cells), min(numbers, default=1)
        self.channel = min(self.cell, THICKEST / max(channels))

    def _place(self, spare: float, left: float = 0) -> float:
        """Give each volume this much more room than it needs. Returns the width of all."""
        for slot, volumes in self.volumes.items():
            top, height, label = self._room(slot)
            for volume in volumes:
                thickness, tall, depth = self.sides(volume)
                volume.box = QRectF(0, 0, thickness + SLANT_RIGHT * depth, tall + SLANT_UP * depth)
                name, *others = volume.label
                words = [
                    text_width(name, SMALL, slot.lanes == 1),
                    *(text_width(t, SMALL) for t in others),
                ]
                words += [text_width("Answer", BODY, True) - 14] if len(slot.path) == 1 else []
                width = max(volume.box.width(), min(max(words), LONGEST_LABEL) - 6)
                volume.rect = QRectF(0, top, round(width + spare + 1), height)
        widths = {
            slot: sum(volume.rect.width() + GAPS.layers for volume in volumes) - GAPS.layers
            for slot, volumes in self.volumes.items()
        }
        lefts, total = self.flow.place(widths, GAPS)
        for slot, volumes in self.volumes.items():
            x, (top, height, label) = left + MARGIN + lefts[slot], self._room(slot)
            for volume in volumes:
                volume.rect.moveLeft(x)
                volume.box.moveCenter(QPointF(volume.rect.center().x(), top + (height + label) / 2))
                x = volume.rect.right() + GAPS.layers
        return total + 2 * MARGIN

    def _ends(self, link: Link) -> tuple[Anchor, Anchor]:
        """A skip may leave a unit before its last layer, and arrive after the first."""
        start, end = self.volumes[link.start][-1], self.volumes[link.end][0]
        if link.kind == "skip":
            pairs = (
                (source, node.name)
                for node in link.end.path[-1].nodes
                for source in node.sources
                if source in link.start.layers
            )
            source, reader = next(pairs)
            start, end = self.holding(source) or start, self.holding(reader) or end
        return start.anchor, end.anchor

    def _draw_stages(self, canvas: Canvas, slots: Sequence[Slot]) -> None:
        theme, staged = canvas.theme, [slot for slot in slots if slot.path]
        for stage, run in groupby(staged, lambda slot: slot.path[0]):
            span = self.span(list(run)).adjusted(-MARGIN, 0, MARGIN, 0)
            panel = QRectF(span.left(), 0, span.width(), self.height)
            canvas.fill(panel, stage_colour(theme), 8)
            # In a broken design, the last stage that works is not yet the answer.
            if not (self.survey.faults and stage is staged[-1].path[0]):
                panel.setHeight(TITLE)
                panel.adjust(-3, 0, 3, 0)
                titles = stage_words.titles((stage,))
                is_wide = text_width(titles[0], BODY, True) <= panel.width()
                canvas.text(panel, titles[0 if is_wide else -1], BODY, theme.forward, True)

    def _draw_label(self, canvas: Canvas, volume: Volume) -> None:
        theme, is_lane = canvas.theme, len(volume.label) == 1
        top = volume.box.top() - LINE - 1 if is_lane else volume.rect.top()
        line = QRectF(volume.rect.left() - 4, top, volume.rect.width() + 8, LINE)
        name, *others = volume.label
        canvas.text(line, name, SMALL, None if volume.shape else theme.error, not is_lane)
        for number, text in enumerate(others, 1):
            canvas.text(line.translated(0, number * LINE), text, SMALL, theme.muted)

    def _draw_box(self, canvas: Canvas, volume: Volume) -> None:
        theme, rect = canvas.theme, volume.box
        if volume.shape is None:
            canvas.outline(rect, theme.error, 1.5, 4, dashed=True)
            canvas.text(rect, "?", 20, theme.error, bold=True)
            return
        colour = theme.update if volume.has_weights else theme.forward
        colour = theme.muted if volume.names[0] == INPUT else colour
        thickness, height, depth = self.sides(volume)
        front = QRectF(rect.left(), rect.bottom() - height, thickness, height)
        back = QPointF(SLANT_RIGHT * depth, -SLANT_UP * depth)
        corner, top, bottom = front.topRight(), front.topLeft(), front.bottomRight()
        canvas.painter.setPen(QPen(QColor(colour), 1, j=Qt.PenJoinStyle.RoundJoin))
        for points, strength in (
            ([top, top + back, corner + back, corner], 0.16),
            ([corner, corner + back, bottom + back, bottom], 0.3),
            ([top, corner, bottom, front.bottomLeft()], 0.55),
        ):
            canvas.painter.setBrush(QColor(theme.tint(colour, strength)))
            canvas.painter.drawPolygon(QPolygonF(points))


def stage_colour(theme: Theme) -> str:
    return theme.tint(theme.muted, 0.06)


def _volumes(slot: Slot, detail: Detail, every_shape: bool) -> Iterator[Volume]:
    if not slot.path:
        size = shape_text(slot.shape, "×") or "broken"
        yield Volume([slot.name], slot.shape or None, (slot.name, "", size), f"{slot.name}: {size}")
        return
    group = slot.path[-1]
    if group.level in ("run", "block"):
        title = group.title if len(slot.path) > 1 else stage_words.contents(group)[-1]
        sizes = next((words for words in stage_words.filter_words(group) if len(words) <= 13), "")
        label = title, sizes, shape_text(slot.shape, "×")
        yield Volume(group.layers, slot.shape, label, stage_words.explained(group), True)
        return
    for nodes in _by_shape(group.nodes) if every_shape and slot.lanes == 1 else [group.nodes]:
        lead = next(filter(mixes_cells, nodes), nodes[0])
        names = [lead.name, *(node.name for node in nodes if node is not lead)]
        words, size = stage_words.operation_words(lead), shape_text(lead.shape, "×")
        is_terse = detail.terse or slot.lanes > 1
        does = words[1 if is_terse and len(words) > 2 else 0]
        name = stage_words.short_name(slot.path, lead.name) if detail.terse else lead.name
        lines = [name, "" if does == name else does, size]
        if slot.lanes > 1:
            lines = [f"{words[-1] if slot.lanes > 2 else does}, {lead.shape[0]}"]
        told = f"{', '.join(node.name for node in nodes)}: {size}"
        yield Volume(names, lead.shape, lines, told, lead.parameters > 0)


def _by_shape(nodes: Sequence[Node]) -> list[list[Node]]:
    """Layers that only change numbers one by one share the box of the layer before."""
    runs = [[nodes[0]]]
    for node in nodes[1:]:
        if node.shape == runs[-1][-1].shape and not (node.window or mixes_cells(node)):
            runs[-1].append(node)
        else:
            runs.append([node])
    return runs
