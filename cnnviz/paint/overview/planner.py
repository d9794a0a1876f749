"""Working out where everything goes in the overview."""

import math
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Pair, Shape
from cnnviz.core.terms import INPUT
from cnnviz.paint.canvas import SMALL, text_width
from cnnviz.paint.flow import Flow, Gaps, Slot
from cnnviz.paint.overview import sizes
from cnnviz.paint.overview.columns import (
    FOOTER,
    INPUT_TITLES,
    LINE,
    MARGIN,
    TITLE,
    TITLE_SIZE,
    Column,
    Layout,
    LayoutRequest,
)
from cnnviz.paint.overview.sizes import GAP, LARGEST, SMALLEST, Rung, is_few
from cnnviz.paint.tiling import Tiling, best_across, tile
from cnnviz.story import stage_words
from cnnviz.story.stages import is_row, stages_of

GAPS, TIGHT_GAPS = Gaps(layers=8, parts=18, stages=26), Gaps(layers=6, parts=12, stages=16)
# For a few stages, all folded: their words keep apart, and maps have their numbers beside them.
WIDE_GAPS, FEW_STAGES = GAPS._replace(stages=38), 4
# A filter's side, against its map's.
FILTER_SHARE, LARGEST_FILTER = 0.4, 60
# More room between one standing pair and the next than within each.
PAIR_GAP = 8
MOST_BARS, BAR_PITCH, NAMED_BAR_PITCH = 12, 14, 34
# Of bars, and of the scores that stand level with them.
LONGEST_PITCH = 38
MOST_UPRIGHT, WORD_WIDTHS = 16, range(76, 150, 12)
# In a tall room, a small network's deep stages show a few of their maps, large.
TALL, MOST_UNCUT, CUT_TO = 320, 8, 4
# The bars' family. No layer can have this name.
BARS = ""


@lru_cache(maxsize=16)
def lay_out(request: LayoutRequest) -> Layout:
    """The most generous layout that fits the width. If none does, the narrowest."""
    if request.paired and not request.opened:
        ways = (_Planner(request._replace(pairs_stand=way)).layout() for way in (False, True))
        layout = max(ways, key=_smallest_twin)
        if _smallest_twin(layout) >= sizes.AMPLE:
            return layout
    return _Planner(request._replace(paired=False)).layout()


def _smallest_twin(layout: Layout) -> float:
    """0 unless there are several in a column, and all fits."""
    columns = [column for column in layout.columns.values() if column.twins[2:]]
    fits = layout.width <= layout.request.width
    return min((column.twins[0].width() for column in columns if fits), default=0)


class _Size(NamedTuple):
    """A column before it has a place."""

    tiling: Tiling
    cells: Pair = (1, 1)
    # The side of the filter beside each map.
    filter: int = 0
    # From each map to its second tile, to the right or else down.
    after: float = 0
    below: float = 0

    @property
    def before(self) -> int:
        return self.filter + GAP if self.filter else 0

    @property
    def spaced(self) -> Tiling:
        beside = self.before + self.after + (2 if self.filter or self.after else 0)
        under = self.below + PAIR_GAP if self.below else 0
        across, down = self.tiling.step_across + beside, self.tiling.step_down + under
        return self.tiling._replace(step_across=across, step_down=down)

    @property
    def width(self) -> float:
        return self.before + self.spaced.extent[0] + self.after


class _Planner:
    """Gives each family of columns its rung, and then each column its place."""

    def __init__(self, request: LayoutRequest) -> None:
        self.request, architecture = request, request.architecture
        self.tree = stages_of(architecture)
        opened = request.opened | set(self.tree.stages[:1] * (len(self.tree.stages) == 1))
        sheets = (group for group in request.opened if group.level == "layer")
        self.sheet = next((group for group in sheets if not is_row(group.shown.shape)), None)
        if self.sheet:
            layer = Slot(self.sheet.shown.name, self.sheet.shown.shape, (self.sheet,))
            self.flow = Flow([[[Slot(INPUT, architecture.input_shape)]], [[layer]]])
        else:
            lanes = (request.height - TITLE - 12) // (LINE + SMALLEST + 2)
            self.flow = Flow.of(self.tree, architecture.input_shape, opened, lanes)
        self.bars = self._answer_slot()
        lines = (2 if request.height >= 200 and not self.sheet else 1) + request.has_third_line
        self.top = TITLE + LINE * lines + 3
        self.floor = max(self.top + SMALLEST, request.height - FOOTER - self.flow.skip_room)
        self.families = {slot: self._family(slot) for slot in self.flow.slots}
        self.ladders = {family: self._ladder(slot) for slot, family in self.families.items()}
        self._width = cache(lambda slot, rung: self._size(slot, rung).width)
        self.words = {slot: self._least_words(slot, False) for slot in self.flow.slots}
        is_plain = not (request.opened or request.paired) and len(self.tree.stages) <= FEW_STAGES
        self.gaps = WIDE_GAPS if is_plain else GAPS
        modest = {
            family: next((rung for rung in ladder if rung.worth >= 34), ladder[-1])
            for family, ladder in self.ladders.items()
        }
        if not self._fits(modest):
            self.gaps = GAPS
            self.words = {slot: self._least_words(slot, True) for slot in self.flow.slots}
        if not self._fits(modest):
            self.gaps = TIGHT_GAPS
            self.words |= {
                slot: SMALLEST for slot in self.flow.slots if slot.path[1:] and not slot.is_layer
            }

    def layout(self) -> Layout:
        rungs = sizes.climb(self.ladders, self._fits)
        widths, inside = self._widths(rungs), self.request.width - 2 * MARGIN
        spare = max(0, inside - self.flow.width(widths, self.gaps))
        extra = min(70, spare // len(widths))
        widths = {slot: width + extra for slot, width in widths.items()}
        lefts, total = self.flow.place(widths, self.gaps)
        left = MARGIN + max(0, inside - total) // 2
        columns = {
            slot: self._column(slot, rungs[family], left + lefts[slot], widths[slot])
            for slot, family in self.families.items()
        }
        evidence = None
        if self.bars and (height := self._evidence_height(rungs[BARS].side)):
            bars = columns[self.bars].content
            evidence = QRectF(bars.left(), self.floor - height, bars.width(), height)
        parts = self.tree, self.flow, columns, self.gaps, self.top, self.floor, self.sheet, evidence
        return Layout(self.request, *parts)

    def _answer_slot(self) -> Slot | None:
        """The bars stand for the last stage, or for its softmax. Scores get bars after them."""
        architecture, last = self.request.architecture, self.flow.sections[-1][0][-1]
        if not self.request.bars or self.sheet:
            return None
        if not last.is_layer or architecture.last.layer.gives == "probabilities":
            return last
        bars = Slot(last.name, last.shape, last.path)
        self.flow = Flow([*self.flow.sections, [[bars]]])
        return bars

    def _family(self, slot: Slot) -> str:
        if not slot.path:
            return INPUT
        if slot is self.bars:
            return BARS
        unit = self.tree.path(slot.name)[-2:][0]
        alike = unit.shown.shape[0] == slot.shape[0] and not is_row(unit.shown.shape)
        is_member = unit.level == "unit" and alike and not is_row(slot.shape)
        return unit.shown.name if is_member else slot.name

    def _least_words(self, slot: Slot, terse: bool) -> float:
        if not slot.path:
            return text_width(INPUT_TITLES[self.request.medium], TITLE_SIZE, True)
        if slot.lanes > 1:
            return text_width(stage_words.operation_words(slot.path[-1].lead)[-1], SMALL)
        title = stage_words.titles(slot.path)[-1 if terse or slot.is_layer else 0]
        if len(slot.path) == 1:
            return min(70, text_width(f"{title} ›", TITLE_SIZE, True) - 12)
        return min(50, text_width(f"{title} ›", SMALL, True) - 6)

    def _ladder(self, slot: Slot) -> list[Rung]:
        room = self.floor - self.top
        if slot is self.bars:
            wanted = 130 if self.request.long_names else 116
            return sizes.ladder_of_widths(range(88, 191, 14), wanted)
        if self._is_upright(slot):
            step = SMALLEST + GAP
            widths = range(SMALLEST, min(slot.shape[0], MOST_UPRIGHT) * step, step)
            return sizes.ladder_of_widths(
                *((widths, 8 * step) if slot.path else (WORD_WIDTHS, 124))
            )
        if not slot.path:
            return sizes.ladder_of_widths(range(44, 130 if self.sheet else 200, 8), 84)
        if is_row(slot.shape):
            return sizes.ladder_of_widths(range(SMALLEST, 101, 12), 52)
        if self.sheet:
            return [Rung(0, 0)]
        if self._has_twins(slot):
            return sizes.ladder_of_some(self._room_for_maps(slot, room), 5, 1, fewest_rows=4)
        if self._wants_all(slot):
            shape = self._offered(slot)
            ladder = sizes.ladder_of_all(
                shape, room, bool(slot.path[1:]) and not self.request.is_still
            )
            if self.request.opened and shape[0] < slot.shape[0]:
                # A stage that is cut short leaves the width to the one that is open.
                return [rung for rung in ladder if rung.side <= sizes.AMPLE]
            return ladder
        return sizes.ladder_of_some(room)

    def _is_upright(self, slot: Slot) -> bool:
        follows = slot.shape[1:] == self.request.architecture.input_shape[1:]
        return bool(self.request.words and follows and not (self.sheet and slot.path))

    def _wants_all(self, slot: Slot) -> bool:
        """Beside layers of many maps, one that showed all of its own would take their room."""
        shape = self.tree.nodes[self.families[slot]].shape
        shapes = [shape, *(stage.shown.shape for stage in self.tree.stages)]
        is_small = shape[0] <= 4 or all(is_row(each) or is_few(each) for each in shapes)
        return is_small and slot.lanes == 1 and not self._has_twins(slot)

    def _offered(self, slot: Slot) -> Shape:
        """The maps that its family may show. In a tall room a folded stage has few, and large."""
        count, *cells = self.tree.nodes[self.families[slot]].shape
        is_tall = self.floor - self.top >= TALL and not (self.request.is_still or self.sheet)
        is_cut = is_tall and not slot.path[1:] and count > MOST_UNCUT and self._wants_all(slot)
        return CUT_TO if is_cut else count, *cells

    def _has_twins(self, slot: Slot) -> bool:
        is_last = slot.path[0] is self.tree.stages[-1]
        return self.request.paired and len(slot.path) == 1 and not is_last

    def _room_for_maps(self, slot: Slot, room: int) -> int:
        shares = self.request.pairs_stand and self._has_twins(slot)
        return max(SMALLEST, (room - 3 * PAIR_GAP) // 2) if shares else room

    def _fits(self, rungs: Mapping[str, Rung]) -> bool:
        return self.flow.width(self._widths(rungs), self.gaps) <= self.request.width - 2 * MARGIN

    def _widths(self, rungs: Mapping[str, Rung]) -> dict[Slot, float]:
        return {
            slot: math.ceil(max(self._width(slot, rungs[family]), self.words[slot]))
            for slot, family in self.families.items()
        }

    def _room(self, slot: Slot) -> tuple[int, int]:
        """The top and the height of its maps. Of two lanes, the lower is a skip and gets less."""
        if slot.lanes == 1:
            return self.top, self.floor - self.top
        top = TITLE + 3
        height = (self.floor if self.flow.skip_room else self.request.height - 6) - top
        cuts = [height * lane // slot.lanes for lane in range(slot.lanes + 1)]
        if slot.lanes == 2:
            cuts[1] = height - max(LINE + SMALLEST + 2, height // 3)
        return top + cuts[slot.lane] + LINE, cuts[slot.lane + 1] - cuts[slot.lane] - LINE - 2

    def _size(self, slot: Slot, rung: Rung) -> _Size:
        _, room = self._room(slot)
        if slot is self.bars:
            return self._bars(slot.shape[0], rung.side)
        if slot.path and is_row(slot.shape):
            return _row_of_numbers(slot.shape[0], rung.side, room)
        if self._is_upright(slot):
            count = min(slot.shape[0], (rung.side + GAP) // (SMALLEST + GAP))
            width, height = SMALLEST if slot.path else rung.side, min(room, 44 * self.request.words)
            tiling = Tiling(count, count, width, height, width + GAP, height)
            return _Size(tiling, (self.request.words, 1))
        cells = slot.shape[1], slot.shape[2]
        if not slot.path:
            return _Size(tile(1, sizes.aspect_of(cells), rung.side, room), cells)
        if self.sheet:
            tiling = self._sheet(slot, room)
        else:
            shape = self._offered(slot)
            tiling = sizes.maps_at(rung, shape, self._room_for_maps(slot, room))
            tiling = _shrunk(tiling, max(cells) / max(shape[1:]))
        if self._has_twins(slot):
            stands = self.request.pairs_stand
            after, below = (0, tiling.height + 1) if stands else (tiling.width + 1, 0)
            return _Size(tiling, cells, 0, after, below)
        share = FILTER_SHARE if tiling.height < sizes.AMPLE or self.sheet else 1.5 * FILTER_SHARE
        side = 3 * round(min(max(12, share * tiling.height), LARGEST_FILTER) / 3)
        return _Size(tiling, cells, side if _shows_filters(slot) else 0)

    def _sheet(self, slot: Slot, room: int) -> Tiling:
        """Every map, running on past the window if need be."""
        count, aspect = slot.shape[0], sizes.aspect_of(slot.shape[1:])
        width = self.request.width - 110.0
        if _shows_filters(slot):
            width /= 1.16 + FILTER_SHARE
        tiling = tile(count, aspect, width, room, GAP, sides=(SMALLEST, LARGEST))
        if tiling.tiles < count:
            tiling = tile(count, aspect, width, room, GAP, sides=(min(room, 40), LARGEST))
        across = max(tiling.across, math.ceil(count / tiling.down))
        return tiling._replace(tiles=count, across=across)

    def _evidence_height(self, width: int) -> int:
        """0 if that would leave the bars too little room."""
        height = round(width / sizes.aspect_of(self.request.architecture.input_shape[1:]))
        fits = self.floor - self.top - height - 2 * LINE >= 4 * NAMED_BAR_PITCH
        return height if self.request.evidence and fits else 0

    def _bars_room(self, width: int) -> int:
        evidence = self._evidence_height(width)
        return self.floor - self.top - (evidence + 2 * LINE if evidence else 0)

    def _bars(self, classes: int, width: int) -> _Size:
        """Every class if all fit, or else the likeliest."""
        named, room = self.request.long_names, self._bars_room(width)
        is_all = not named and classes <= min(MOST_BARS, room // BAR_PITCH + 1)
        count = classes if is_all else max(1, min(classes, 5, room // NAMED_BAR_PITCH))
        pitch = min(room // count, 44 if named else LONGEST_PITCH)
        return _Size(Tiling(count, 1, width, pitch, width, pitch))

    def _column(self, slot: Slot, rung: Rung, left: float, width: float) -> Column:
        size, (top, room) = self._size(slot, rung), self._room(slot)
        if slot is self.bars:
            room = self._bars_room(rung.side)
        tiling = size.spaced
        maps = tiling.rects(
            round(left + (width - size.width) / 2 + size.before),
            round(top + (room - tiling.extent[1] - size.below) / 2),
        )
        side = size.filter
        filters = [
            QRectF(each.left() - size.before, round(each.center().y() - side / 2), side, side)
            for each in maps
            if side
        ]
        twins = [
            each.translated(size.after, size.below) for each in maps if size.after or size.below
        ]
        rect = QRectF(left, TITLE, width, self.request.height - TITLE)
        if slot.lanes > 1:
            rect = QRectF(left, maps[0].top() - LINE, width, tiling.extent[1] + LINE + 2)
        family = self.families[slot]
        is_bars = slot is self.bars
        has_maps = bool(slot.path) and not is_row(slot.shape)
        is_pick = has_maps and len(maps) < slot.shape[0] and not self._wants_all(slot)
        is_upright = not is_bars and self._is_upright(slot)
        kinds = is_bars, is_pick and not is_upright, is_upright
        return Column(slot, rect, maps, size.cells, family, filters, twins, *kinds)


def _shows_filters(slot: Slot) -> bool:
    """A slice of a 1 × 1 filter is a single number, and no picture."""
    node = slot.path[-1].shown
    return slot.is_layer and node.layer.has_filters and math.prod(stage_words.filter_size(node)) > 1


def _shrunk(tiling: Tiling, ratio: float) -> Tiling:
    """Pooled maps are smaller but stay in their rows, so that the eye can follow one along."""
    if ratio >= 1:
        return tiling
    width = max(SMALLEST, round(tiling.width * max(0.62, ratio**0.6)))
    height = round(tiling.height * width / tiling.width)
    return tiling._replace(width=width, height=height, step_across=width + GAP)


def _row_of_numbers(length: int, width: int, room: int) -> _Size:
    """A short row stands upright, and a long one is wrapped into a grid."""
    across = 1 if length <= 16 else best_across(length, 1, width, room)[0]
    down = math.ceil(length / across)
    side = min(width / across, room / down)
    size = max(SMALLEST, round(side * across)), min(room, round(max(side, 1) * down))
    if across == 1:
        size = SMALLEST, min(room, LONGEST_PITCH * down) // down * down
    return _Size(Tiling(1, 1, *size, *size), (down, across))
