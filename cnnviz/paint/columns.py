"""Where everything goes in the overview: a column for each layer, with maps that shrink."""

import math
from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.core.terms import INPUT
from cnnviz.paint.canvas import BODY, SMALL, text_width

HEADER, FOOTER = 40, 28
GAP = 2
# Between blocks there is room for an arrow.
SPACING, BLOCK_SPACING = 6, 16
# A layer with more channels than fit in this many stacks is folded.
MOST_STACKS = 4
MOST_BARS = 12


@dataclass(frozen=True)
class Column:
    name: str
    shape: Shape
    # The whole column, header and footer included.
    rect: QRectF
    # The first map. A row of numbers is drawn as one map.
    first: QRectF
    # From one map to the next, across and down.
    pitch: QPointF
    across: int
    # How many maps are drawn at once.
    count: int
    # The side of the filter drawn beside each map, or 0.
    filter_side: float
    # Rows and columns of cells in a map.
    cells: tuple[int, int]
    bars: bool
    starts_block: bool

    @property
    def folded(self) -> bool:
        return len(self.shape) == 3 and self.name != INPUT and 1 < self.count < self.shape[0]

    def map_rect(self, place: int) -> QRectF:
        row, column = divmod(place, self.across)
        return self.first.translated(column * self.pitch.x(), row * self.pitch.y())

    def filter_rect(self, place: int) -> QRectF:
        beside, side = self.map_rect(place), self.filter_side
        return QRectF(beside.left() - side - GAP, round(beside.center().y() - side / 2), side, side)


@lru_cache(maxsize=8)
def lay_out(
    architecture: Architecture, width: int, height: int, zoom: float, unfolded: frozenset[str]
) -> tuple[Column, ...]:
    """The largest maps that fit the width, if any do; then zoomed."""
    room = max(24, height - HEADER - FOOTER)
    sides = sorted({room // rows - GAP for rows in range(1, 7)}, reverse=True)
    sides = [side for side in sides if side >= 26] or [room]
    most = max(side for side in sides if side <= 220) if min(sides) <= 220 else 220
    tried = {side: _place(architecture, min(side, most), room, frozenset()) for side in sides}
    fitting = [side for side, columns in tried.items() if columns[-1].rect.right() <= width]
    whole = [side for side in fitting if not any(column.folded for column in tried[side])]
    side = min(most, (whole or fitting or [min(sides, key=lambda side: abs(side - 56))])[0])
    columns = _place(architecture, min(room, side * zoom), room, unfolded)
    spare = max(0, width - columns[-1].rect.right())
    extra = min(60, spare // len(columns))
    margin = (spare - extra * len(columns)) // 2
    return _place(architecture, min(room, side * zoom), room, unfolded, margin, extra)


def _place(
    architecture: Architecture,
    side: float,
    room: int,
    unfolded: frozenset[str],
    x: float = 0,
    extra: float = 0,
) -> tuple[Column, ...]:
    longest = max(architecture.input_shape[1:])
    columns: list[Column] = []
    for node in (None, *architecture):
        name, shape = (node.name, node.shape) if node else (INPUT, architecture.input_shape)
        starts_block = bool(node and not node.layer.keeps_scale)
        bars = bool(
            node and node.layer.gives == "probabilities" and shape[0] <= min(MOST_BARS, room // 11)
        )
        filter_side, across, count, pitch_down = 0.0, 1, 1, 0.0
        if node and math.prod(shape) == shape[0]:
            stacks = 1 if shape[0] <= room // 4 else math.ceil(math.sqrt(shape[0] * 24 / room))
            cells = (-(-shape[0] // stacks), stacks)
            size = (72 if bars else min(48, max(18, 3 * stacks)), min(room, 26 * cells[0]))
        else:
            cells = shape[1], shape[2]
            # Not quite in proportion, or the last maps would be specks.
            shrink = min(1, max(cells) / longest) ** 0.7 * (
                side if node else max(side, min(room, 56))
            )
            size = tuple(max(5, round(shrink * n / max(cells))) for n in reversed(cells))  # type: ignore[assignment]
            down = max(1, (room + GAP) // (size[1] + GAP))
            count = shape[0] if node else 1
            across = -(-count // down)
            before = columns[-1] if columns else None
            if (
                node
                and before
                and not starts_block
                and before.shape[0] == shape[0]
                and len(columns) > 1
                and before.count > 1
            ):
                # The maps of a block stand in the same rows, so the eye can follow one along.
                across, count, pitch_down = before.across, before.count, before.pitch.y()
            elif name not in unfolded and across > MOST_STACKS:
                across, count = MOST_STACKS, MOST_STACKS * down
            if node and len(node.param_shapes.get("weight", ())) == 4:
                filter_side = min(max(9, 3 * round(size[1] / 9)), 45, size[1] + GAP - 1)
        rows = -(-count // across)
        pitch = QPointF(
            size[0] + GAP + (filter_side + 2 * GAP if filter_side else 0),
            max(size[1] + GAP, pitch_down or min(room // rows, size[1] + 10)),
        )
        content = across * pitch.x() - GAP
        label = max(
            min(text_width(name, BODY, True), 110), text_width(shape_text(shape, "×"), SMALL)
        )
        x += (BLOCK_SPACING if starts_block and filter_side else SPACING) if node else 0
        rect = QRectF(
            x,
            0,
            math.ceil(max(content, label, 54 * starts_block) + 4 + extra),
            room + HEADER + FOOTER,
        )
        left = round(
            rect.center().x() - content / 2 + pitch.x() - GAP - size[0] - GAP * bool(filter_side)
        )
        top = HEADER + round((room - (rows - 1) * pitch.y() - size[1]) / 2)
        first = QRectF(left, top, *size)
        columns.append(
            Column(
                name,
                shape,
                rect,
                first,
                pitch,
                across,
                count,
                filter_side,
                cells,
                bars,
                starts_block,
            )
        )
        x = rect.right()
    return tuple(columns)
