"""Where everything goes in the overview: a column for each layer, with maps that shrink."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Pair, Shape, shape_text
from cnnviz.core.terms import INPUT
from cnnviz.paint.canvas import BODY, SMALL, text_width

HEADER, FOOTER = 40, 28
GAP = 2
# Between blocks there is room for an arrow.
SPACING, BLOCK_SPACING = 6, 16
# A layer with more channels than fit in a few stacks is folded.
MOST_STACKS, SCROLLING_STACKS = 4, 2
MOST_BARS = 12
SMALLEST_SIDE, SCROLLING_SIDE, LARGEST_SIDE = 24, 48, 220
NARROWEST_COLUMN, LONGEST_NAME = 30, 130


@dataclass(frozen=True, eq=False)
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
    starts_block: bool
    # Only some of its maps are drawn.
    folded: bool
    # Probabilities, drawn as bars.
    bars: bool = False

    @cached_property
    def maps(self) -> list[QRectF]:
        places = (divmod(place, self.across) for place in range(self.count))
        return [self.first.translated(x * self.pitch.x(), y * self.pitch.y()) for y, x in places]

    @cached_property
    def filters(self) -> list[QRectF]:
        side = self.filter_side
        return [
            QRectF(beside.left() - side - GAP, round(beside.center().y() - side / 2), side, side)
            for beside in self.maps
            if side
        ]


def shape_label(shape: Shape, folded: bool) -> str:
    text = shape_text(shape, "×")
    return f"{text} ›" if folded else text


@lru_cache(maxsize=8)
def lay_out(
    architecture: Architecture, width: int, height: int, zoom: float, unfolded: frozenset[str]
) -> tuple[Column, ...]:
    """The largest maps that fit the width, if any do; then zoomed."""
    room = max(24, height - HEADER - FOOTER)
    size = _fitting_size(architecture, width, room)
    size = size._replace(side=min(room, size.side * zoom))
    spare = max(0, width - _place(architecture, size, room, unfolded)[-1].rect.right())
    count = len(architecture.layers) + 1
    extra = min(60, spare // count)
    return _place(architecture, size, room, unfolded, (spare - extra * count) // 2, extra)


class _Size(NamedTuple):
    # The side of a map as large as the input.
    side: float
    # A layer that needs more stacks than this is folded.
    stacks: int


def _fitting_size(architecture: Architecture, width: int, room: int) -> _Size:
    """Showing every layer comes first, then showing every map, and then size."""
    may_fit = len(architecture.layers) * NARROWEST_COLUMN < width
    for stacks in range(MOST_STACKS, 0, -1) if may_fit else ():
        fitting = []
        for side in range(min(room, SMALLEST_SIDE), min(room, LARGEST_SIDE) + 1, 2):
            columns = _place(architecture, _Size(side, stacks), room, frozenset())
            if columns[-1].rect.right() <= width:
                fitting.append((not any(column.folded for column in columns), side))
            elif columns[-1].rect.right() > 1.1 * width:
                break
        if fitting:
            return _Size(max(fitting)[1], stacks)
    largest = max(_shrinkage(node.shape, architecture) for node in architecture)
    return _Size(min(room, SCROLLING_SIDE / max(largest, 0.5)), SCROLLING_STACKS)


def _shrinkage(shape: Shape, architecture: Architecture) -> float:
    """A map's side over the input's. Not quite in proportion, or the last would be specks."""
    share = max(shape[1:], default=1) / max(architecture.input_shape[1:])
    return float(0.15 + 0.85 * min(1, share) ** 0.85)


@dataclass(frozen=True)
class _Stack:
    """How a column's maps are arranged."""

    cells: Pair
    width: int
    height: int
    count: int = 1
    across: int = 1
    # From one row of maps to the next.
    pitch: float = 0


def _row_of_numbers(length: int, room: int, bars: bool) -> _Stack:
    stacks = 1 if length <= room // 4 else math.ceil(math.sqrt(length * 24 / room))
    rows = -(-length // stacks)
    return _Stack(
        (rows, stacks), 72 if bars else min(48, max(18, 3 * stacks)), min(room, 26 * rows)
    )


def _maps(shape: Shape, longest: float, room: int, most_stacks: int | None) -> _Stack:
    count, rows, columns = shape
    width, height = (max(5, round(longest * n / max(rows, columns))) for n in (columns, rows))
    down = max(1, (room + GAP) // (height + GAP))
    across = -(-count // down)
    if most_stacks and across > most_stacks:
        across, count = most_stacks, most_stacks * down
    elif count % across and count % (across + 1) == 0:
        across += 1  # No ragged last row.
    pitch = min(room // -(-count // across), height + 14)
    return _Stack((rows, columns), width, height, count, across, max(pitch, height + GAP))


def _place(
    architecture: Architecture,
    size: _Size,
    room: int,
    unfolded: frozenset[str],
    x: float = 0,
    extra: float = 0,
) -> tuple[Column, ...]:
    _, *picture = architecture.input_shape
    stack = _maps((1, *picture), max(size.side, min(room, 56)), room, None)
    columns = [_column(INPUT, architecture.input_shape, stack, x, room, extra)]
    for node in architecture:
        layer, shape, before = node.layer, node.shape, stack
        bars = layer.gives == "probabilities" and shape[0] <= min(MOST_BARS, room // 10)
        filter_side = 0
        if math.prod(shape) == shape[0]:
            stack = _row_of_numbers(shape[0], room, bars)
        else:
            longest = size.side * _shrinkage(shape, architecture)
            stack = _maps(shape, longest, room, None if node.name in unfolded else size.stacks)
            follows = layer.keeps_scale and node.sources == (columns[-1].name,)
            if follows and before.count > 1 and stack.height <= before.height:
                # The maps of a block stand in the same rows, so the eye can follow one along.
                stack = replace(stack, count=before.count, across=before.across, pitch=before.pitch)
            if len(node.param_shapes.get("weight", ())) == 4:
                filter_side = min(max(9, 3 * round(stack.height / 9)), 45, stack.height + 1)
        x = columns[-1].rect.right() + (BLOCK_SPACING if filter_side else SPACING)
        column = _column(
            node.name, shape, stack, x, room, extra, filter_side, not layer.keeps_scale
        )
        columns.append(replace(column, bars=bars))
    return tuple(columns)


def _column(
    name: str,
    shape: Shape,
    stack: _Stack,
    x: float,
    room: int,
    extra: float,
    filter_side: int = 0,
    starts_block: bool = False,
) -> Column:
    beside = filter_side + GAP if filter_side else 0
    pitch = QPointF(beside + stack.width + GAP * (2 if filter_side else 1), stack.pitch)
    content = (stack.across - 1) * pitch.x() + beside + stack.width
    folded = len(shape) == 3 and name != INPUT and stack.pitch > 0 and stack.count < shape[0]
    words = max(
        min(text_width(name, BODY, True), LONGEST_NAME),
        text_width(shape_label(shape, folded), SMALL),
        # Room for a legend.
        54 if starts_block else 0,
    )
    rect = QRectF(x, 0, math.ceil(max(content, words) + 4 + extra), room + HEADER + FOOTER)
    height = (-(-stack.count // stack.across) - 1) * stack.pitch + stack.height
    left, top = rect.center().x() - content / 2 + beside, HEADER + (room - height) / 2
    first = QRectF(round(left), round(top), stack.width, stack.height)
    return Column(
        name,
        shape,
        rect,
        first,
        pitch,
        stack.across,
        stack.count,
        filter_side,
        stack.cells,
        starts_block,
        folded,
    )
