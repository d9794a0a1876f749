"""What the exercises on small networks share: random layers, and their traces as grids."""

import numpy as np

from cnnviz.core.arrays import Array, Index, frozen
from cnnviz.core.explain import explain
from cnnviz.core.layers import Conv
from cnnviz.core.network import Network, Trace
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.course.practice.exercise import (
    ExerciseGrid,
    Random,
    Solution,
    Spot,
    network_of,
    pick,
    signed,
    whole,
)
from cnnviz.story.numbers import number

OUTPUT, ARRIVING = ArrayRef("conv"), ArrayRef("conv", "output_grad")
FILTER, BIAS = ArrayRef("conv", "param", "weight"), ArrayRef("conv", "param", "bias")
FILTER_GRAD = ArrayRef("conv", "param_grad", "weight")
BIAS_GRAD = ArrayRef("conv", "param_grad", "bias")


class TraceGrids:
    """Lays a trace's arrays out as titled grids, and remembers which cell went where."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.spots: dict[Cell, Spot] = {}

    def grids(
        self,
        title: str,
        tensor: ArrayRef,
        padding: int = 0,
        each: str = "{title}, channel {number}",
        rows: int | None = None,
    ) -> list[ExerciseGrid]:
        """A grid for each channel, named by `each`. With `rows`, several numbers take so many."""
        array = self.trace.array(tensor)
        quantity = "weight" if tensor.key else "value"
        if tensor.is_gradient:
            quantity = "gradient"
        channels: list[Index] = list(np.ndindex(array.shape[:-2]))
        grids = []
        for place, channel in enumerate(channels):
            name = each.format(title=title, number=place) if len(channels) > 1 else title
            values = whole(array[channel])
            if rows and values.size > 1:
                values = values.reshape(rows, -1)
            grid = ExerciseGrid(name, values, quantity, padding)
            for at, spot in zip(np.ndindex(array[channel].shape), grid.spots, strict=True):
                self.spots[Cell(tensor, (*channel, *at))] = spot
            grids.append(grid)
        return grids

    def solutions(
        self, *tensors: ArrayRef, form: str = "{}", joint: str = " + ", with_padding: bool = True
    ) -> dict[Spot, Solution]:
        """The engine's own terms, written out."""
        solutions = {}
        for cell in (cell for cell in self.spots if cell.tensor in tensors):
            explanation, terms, uses = explain(self.trace, cell), [], set()
            assert explanation is not None
            for group in explanation.groups:
                # An average's share of each cell is left to the form, as a division.
                factors = [factor for factor in group.factors if factor.tensor]
                for term in np.ndindex(group.values.shape):
                    if not with_padding and not all(factor.cell(term) for factor in factors):
                        continue
                    terms.append("×".join(signed(factor.values.item(term)) for factor in factors))
                    uses |= {factor.cell(term) for factor in factors}
            result = number(whole(self.trace.array(cell.tensor)[cell.at]).item())
            used = frozenset(spot for each, spot in self.spots.items() if each in uses)
            solutions[self.spots[cell]] = Solution(
                f"{form.format(joint.join(terms))} = {result}", used
            )
        return solutions


def random_convolution(
    random: Random, layer: Conv, shape: Index, largest_pixel: int
) -> tuple[Network, Array]:
    """The network, and its input."""
    weight = uneven_numbers(random, layer.param_shapes([shape])["weight"])
    params = {"weight": weight}
    if layer.bias:
        params["bias"] = np.array([pick(random, -2, -1, 1, 2, 3)])
    x = frozen(random.integers(0, largest_pixel + 1, shape).astype(np.float32))
    return network_of(shape, [layer], {"conv": params}), x


def uneven_numbers(random: Random, shape: Index) -> Array:
    """Small numbers of both signs that look different when turned, so that mistakes show."""
    while True:
        values = random.choice([-2, -1, -1, 0, 1, 1, 2], shape)
        if values.min() < 0 < values.max() and (values != values[..., ::-1, ::-1]).any():
            return values


def sliding_text(layer: Conv) -> str:
    padding = f"{layer.padding} ring of zero padding" if layer.padding else "no padding"
    return f"stride {layer.stride} and {padding}"
