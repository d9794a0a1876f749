"""Where in real pictures a channel responds most."""

import math

import numpy as np

from cnnviz.core.analysis.receptive_field import Box, field_box, field_sizes
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Index, unravel
from cnnviz.core.network import Network

# A receptive field of up to this many pixels a side is shown whole.
WHOLE_FIELD = 49


def strongest_cells(
    network: Network, layer: str, channel: int, pictures: Array
) -> tuple[Array, Array]:
    """For each of the pictures (bytes, N first): the map's largest value, and its flat place."""
    from cnnviz.core.training import activations  # Imports Numba, which the first screen must not.

    maps = activations(network.up_to(layer), pictures, [layer])[layer][:, channel]
    cells = maps.reshape(len(maps), -1)
    return cells.max(axis=1), cells.argmax(axis=1)


def patch_box(architecture: Architecture, layer: str, channel: int, place: int) -> Box:
    """A cell's receptive field or, of a large one, the middle.

    Few roads lead from a field's edge: the part that counts grows as the square root of the depth.
    """
    shape, field = architecture[layer].shape, field_sizes(architecture)[layer]
    at: Index = (channel, *unravel(place, shape[1:])) if shape[1:] else (channel,)
    if not field or max(field) <= WHOLE_FIELD or shape[1:] == (1, 1):
        return field_box(architecture, layer, at)

    def middle(axis: int) -> slice:
        whole = architecture.input_shape[axis]
        side = min(whole, field[axis - 1], round(math.sqrt(WHOLE_FIELD * field[axis - 1])))
        first = round((at[axis] + 0.5) / shape[axis] * whole - side / 2)
        first = int(np.clip(first, 0, whole - side))
        return slice(first, first + side)

    return middle(1), middle(2)
