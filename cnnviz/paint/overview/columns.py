"""What a layout of the overview is: a column of a few large maps for each slot of the flow."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from PySide6.QtCore import QRectF

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Pair
from cnnviz.core.preparation import Medium
from cnnviz.core.terms import INPUT
from cnnviz.paint.canvas import cell_rect
from cnnviz.paint.flow import Flow, Gaps, Slot
from cnnviz.story.stages import Group, Opened, StageTree, is_row

# Heights: a stage's title, a line of words below it, and the legends.
TITLE, LINE, FOOTER = 23, 15, 25
TITLE_SIZE = 14
MARGIN = 9
INPUT_TITLES = {"picture": "Picture", "sound": "Sound", "text": "Words"}


class LayoutRequest(NamedTuple):
    """All that decides a layout."""

    architecture: Architecture
    width: int
    height: int
    opened: Opened
    # The last stage ends in a bar for each class.
    bars: bool = False
    # The classes' names are words, which stand above their bars.
    long_names: bool = False
    # Where there is room, each map has a second tile beside it, for what its channel looks for.
    paired: bool = False
    # Where there is room, the picture is shown again under the bars, lit where the evidence is.
    evidence: bool = False
    medium: Medium = "picture"
    # Of a text: so many of its places stand one below the other, and each map upright beside them.
    words: int = 0
    # For a file: nothing offers to open, and each column gives its filters' sizes.
    is_still: bool = False
    # The second tile lies below its map. In a tall room that leaves both larger.
    pairs_stand: bool = False

    @property
    def has_third_line(self) -> bool:
        return (self.paired and not self.pairs_stand) or self.is_still


@dataclass(frozen=True, eq=False)
class Column:
    slot: Slot
    # All of it, with its words and its legend.
    rect: QRectF
    # The maps; or a row of numbers, as one map; or the bars.
    maps: list[QRectF]
    # Rows and columns of cells in each.
    cells: Pair
    # The layer that decides which channels are shown, so that a unit's layers show the same.
    family: str
    # Left of each map its filter, and next to it what it looks for. Either may be empty.
    filters: list[QRectF]
    twins: list[QRectF]
    # It shows the classes' probabilities.
    bars: bool
    # Its maps are the liveliest few of many, which would be solid colour on the layer's scale.
    is_pick: bool
    # Its maps are of one row, and stand upright: a cell is level with its word.
    is_upright: bool = False

    def box(self, map: QRectF, row: int, column: int, rows: int = 1, columns: int = 1) -> QRectF:
        """Where some cells of one of its maps lie. Places past a text's end are not drawn."""
        if self.is_upright:
            return cell_rect(map, self.cells, column, 0, columns).intersected(map)
        return cell_rect(map, self.cells, row, column, rows, columns)

    @cached_property
    def name(self) -> str:
        return self.slot.name

    @cached_property
    def is_row(self) -> bool:
        return self.name != INPUT and is_row(self.slot.shape) and not self.bars

    @cached_property
    def is_partial(self) -> bool:
        """Only some of its maps or bars are drawn."""
        return self.name != INPUT and not self.is_row and len(self.maps) < self.slot.shape[0]

    @cached_property
    def content(self) -> QRectF:
        tiles = self.filters + self.maps + self.twins
        corners = QRectF(tiles[0].topLeft(), (self.twins or self.maps)[-1].bottomRight())
        corners.setTop(self.maps[0].top())
        corners.setRight(max(each.right() for each in tiles))
        return corners


@dataclass(frozen=True, eq=False)
class Layout:
    request: LayoutRequest
    tree: StageTree
    flow: Flow
    columns: dict[Slot, Column]
    gaps: Gaps
    # Where the maps begin and end. Skips run below them.
    top: int
    floor: int
    # The layer that has the whole overview to itself, if any.
    sheet: Group | None
    # The place for the evidence, if it has one.
    evidence: QRectF | None

    @cached_property
    def width(self) -> float:
        return max(column.rect.right() for column in self.columns.values()) + MARGIN

    def home(self, layer: str) -> Column | None:
        """The column in which a layer is shown, or is folded away."""
        slot = self.flow.homes.get(layer)
        return self.columns[slot] if slot else None

    def room_before(self, column: Column) -> float:
        """The clear width to the left of a folded stage's maps. 0 within an open one."""
        slots = self.flow.slots
        before = self.columns[slots[slots.index(column.slot) - 1]]
        is_clear = len(column.slot.path) == 1 and len(before.slot.path) <= 1
        return column.content.left() - before.content.right() if is_clear else 0

    @cached_property
    def spans(self) -> dict[Group, QRectF]:
        """For each group on show, the full height over its columns."""
        spans: dict[Group, QRectF] = {}
        for slot, column in self.columns.items():
            strip = QRectF(column.rect.left(), 0, column.rect.width(), self.request.height)
            spans |= {group: strip.united(spans.get(group, strip)) for group in slot.path}
        return spans
