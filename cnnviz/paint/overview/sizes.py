"""How large the overview's maps are, and how many are shown.

Each column has a ladder of ever wider ways to be drawn. The column that is worst off climbs a rung,
again and again, until nothing more fits.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from cnnviz.core.arrays import Shape
from cnnviz.paint.tiling import Tiling

GAP = 4
# No map is smaller or larger than this.
SMALLEST, LARGEST = 28, 260
# Below this side, a photo's map is better enlarged than given neighbours.
AMPLE = 52
# A layer with no more maps than this, nor cells in all, can show them all.
FEW_MAPS, FEW_CELLS = 36, 17_000

Key = TypeVar("Key", bound=Hashable)


class Rung(NamedTuple):
    # How well off a column is here: about the side of a map that would be as good.
    worth: float
    # Of a square map of the same area. For a column without maps, its width.
    side: int
    across: int = 1
    down: int = 1

    @property
    def width(self) -> int:
        return self.across * (self.side + GAP)


def climb(
    ladders: Mapping[Key, Sequence[Rung]], fits: Callable[[dict[Key, Rung]], bool]
) -> dict[Key, Rung]:
    """Those that are equally well off climb together, so that alike stages look alike."""
    reached = {key: ladder[0] for key, ladder in ladders.items()}
    above = {key: list(ladder[1:]) for key, ladder in ladders.items() if ladder[1:]}
    while above:
        # Judged with the next rung, so that a long step waits for the others' short ones.
        standing = {key: reached[key].worth * rest[0].worth for key, rest in above.items()}
        worst = min(standing.values())
        higher = {key: above[key].pop(0) for key in above if standing[key] == worst}
        is_room = fits(reached | higher)
        if is_room:
            reached |= higher
        above = {k: rest for k, rest in above.items() if rest and (is_room or k not in higher)}
    return reached


def is_few(shape: Shape) -> bool:
    return shape[0] <= 4 or (shape[0] <= FEW_MAPS and math.prod(shape) <= FEW_CELLS)


def ladder_of_widths(widths: Iterable[int], wanted: int) -> list[Rung]:
    """For what is no stack of maps. Past the width that it wants, it mostly gets what is left."""
    return [Rung(40 * (width / wanted) ** (1 if width < wanted else 4), width) for width in widths]


@lru_cache(maxsize=64)
def ladder_of_some(
    room: int, most_rows: int = 8, most_across: int = 6, fewest_rows: int = 3
) -> list[Rung]:
    """For a choice among many maps: a few large ones, which fill the height in whole rows."""
    fewest_rows = min(fewest_rows, max(1, (room + GAP) // (AMPLE + GAP)))
    filling = [_filling(room, rows) for rows in range(fewest_rows, most_rows + 1)]
    sides = {min(side, LARGEST) for side in filling if side >= SMALLEST}
    rungs = [Rung(side, side, 1, most_rows) for side in range(SMALLEST, min(sides or [0]), 4)]
    rungs += [
        Rung(side * across**0.6, side, across, most_rows)
        for side in sides or [SMALLEST]
        for across in range(1, most_across + 1 if side >= AMPLE or side == max(sides or [0]) else 2)
    ]
    return _ascending(rungs)


@lru_cache(maxsize=64)
def ladder_of_all(shape: Shape, room: int, is_open: bool) -> list[Rung]:
    """For a layer of few maps. Showing them all comes before any map's being large."""
    count, *cells = shape
    stretch = math.sqrt(aspect_of(cells))
    readable = min(max(SMALLEST, min(cells)), 48)
    grids = {(across, math.ceil(count / across)) for across in range(1, count + 1)}
    sized = {(min(int(_filling(room, down) * stretch), LARGEST), a, down) for a, down in grids}
    tallest = int(_filling(room, count) * stretch)
    sized |= {(side, 1, count) for side in range(readable, min(tallest, LARGEST), 8)}
    if is_open and tallest >= AMPLE:  # In a very tall room, two abreast need not fill the height.
        down = math.ceil(count / 2)
        widest = min(int(_filling(room, down) * stretch), LARGEST)
        sized |= {(side, 2, down) for side in range(3 * tallest // 2, widest, 8)}
    # The more maps there are, the smaller each may be.
    worth = math.sqrt(max(1, count / 8))
    whole = _ascending(Rung(size[0] * worth, *size) for size in sized if size[0] >= readable)
    some = [rung._replace(worth=rung.worth / 10) for rung in ladder_of_some(room)]
    narrower = [rung for rung in some if not whole or rung.width < whole[0].width]
    return narrower + whole


@lru_cache(maxsize=1024)
def maps_at(rung: Rung, shape: Shape, room: int) -> Tiling:
    """As many of a layer's maps as the rung and the height allow."""
    count, *cells = shape
    aspect = aspect_of(cells)
    height = max(1, min(room, int(rung.side / math.sqrt(aspect))))
    width = max(round(height * aspect), SMALLEST if aspect >= 1 else 1)
    down = max(1, min(rung.down, (room + GAP) // (height + GAP)))
    across = min(rung.across, math.ceil(count / down))
    return Tiling(min(count, across * down), across, width, height, width + GAP, height + GAP)


def aspect_of(cells: Sequence[int]) -> float:
    """Width over height. A signal, which is one cell high, is stretched into a strip."""
    rows, columns = cells
    return min(max(columns / rows, 1 / 3), 4)


def _filling(room: int, rows: int) -> int:
    """The height at which so many rows fill the room."""
    return (room + GAP) // rows - GAP


def _ascending(rungs: Iterable[Rung]) -> list[Rung]:
    """Without any that is no better than a narrower one."""
    ladder: list[Rung] = []
    for rung in sorted(rungs, key=lambda rung: (rung.width, -rung.worth)):
        if not ladder or rung.worth > ladder[-1].worth:
            ladder.append(rung)
    return ladder
