"""What an exercise is made of, and the pieces that all the topics use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Params, Shape
from cnnviz.core.layers import Layer
from cnnviz.core.network import Network
from cnnviz.story.numbers import number

Random = np.random.Generator
Option = TypeVar("Option")


class Spot(NamedTuple):
    """A cell of the grid with this title."""

    grid: str
    row: int = 0
    column: int = 0


@dataclass(frozen=True, eq=False)
class ExerciseGrid:
    """A titled grid of numbers, given or to be filled in."""

    title: str
    # Rows and columns of whole numbers.
    values: Array
    # "value", "weight" or "gradient", for its colour. Empty for a size or a count.
    quantity: str = ""
    # Rings of zeros that are drawn around it.
    padding: int = 0
    # Boxes by name, as left, top, right and bottom. The grid is then only their squared paper.
    boxes: Mapping[str, Array] = field(default_factory=dict)

    @property
    def spots(self) -> list[Spot]:
        return [Spot(self.title, *at) for at in np.ndindex(self.values.shape)]

    def value(self, spot: Spot) -> int:
        """In the spot's row and column, even if that is a spot of another grid."""
        return int(self.values[spot.row, spot.column])


class Solution(NamedTuple):
    """How one cell is worked out, and the cells that go into it."""

    text: str
    uses: frozenset[Spot] = frozenset()


class Mistake(NamedTuple):
    """A common slip, known by the numbers that it gives."""

    explanation: str
    # What someone who makes it gets, by the title of the grid to fill in.
    gives: Mapping[str, Array | float]


class ExerciseStage(NamedTuple):
    """The exercise as a network with its input, for Explore, or as just layers, for Build."""

    network: Network | Architecture
    input: Array | None = None
    address: str = "forward"
    # What comes back to its output, if the exercise gives that.
    gradient: Array | None = None


@dataclass(frozen=True, eq=False)
class Exercise:
    """A generated problem to work out by hand, with its answers and likely mistakes."""

    title: str
    question: str
    givens: list[ExerciseGrid]
    # The grids to fill in, holding the right answers.
    blanks: list[ExerciseGrid]
    solutions: Mapping[Spot, Solution]
    hints: list[str]
    mistakes: list[Mistake] = field(default_factory=list)
    stage: ExerciseStage | None = None

    @property
    def answers(self) -> dict[Spot, int]:
        return {spot: grid.value(spot) for grid in self.blanks for spot in grid.spots}

    def name_of(self, spot: Spot) -> str:
        grid = next(grid for grid in self.blanks if grid.title == spot.grid)
        if grid.values.size == 1:
            return grid.title
        return f"{grid.title}, row {spot.row}, column {spot.column}"


def whole(values: Array | float) -> Array:
    """The engine works in float32, where 0.1 × 30 is a hair away from 3."""
    rounded: Array = np.rint(np.atleast_2d(values))
    assert np.allclose(rounded, values, rtol=0, atol=1e-3), "an exercise must have whole numbers"
    return rounded.astype(np.int64)


def squares_of(box: Array) -> set[tuple[int, int]]:
    """The rows and columns that it covers."""
    left, top, right, bottom = box.tolist()
    return {(row, column) for row in range(top, bottom) for column in range(left, right)}


def pick(random: Random, *options: Option) -> Option:
    return options[random.integers(len(options))]


def network_of(shape: Shape, layers: Iterable[Layer], params: Mapping[str, Params]) -> Network:
    return Network(Architecture(shape, layers), params, "exercise", preparation=None)


def differences(
    result: ExerciseGrid, first: ExerciseGrid, second: ExerciseGrid
) -> dict[Spot, Solution]:
    """The working of a grid that is one other less a second, cell by cell."""
    return {
        spot: Solution(
            f"{number(first.value(spot))} − {signed(second.value(spot))} = "
            f"{number(result.value(spot))}",
            frozenset(spot._replace(grid=grid.title) for grid in (first, second)),
        )
        for spot in result.spots
    }


def signed(value: float) -> str:
    """A number inside a sum or a product, where a bare minus sign would be misread."""
    return f"({number(value)})" if value < 0 else number(value)
