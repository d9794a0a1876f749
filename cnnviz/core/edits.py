"""Changes that a learner makes by hand to weights and to the input."""

from collections.abc import Iterable

import msgspec
import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, frozen
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT, Cell
from cnnviz.core.warp import Warp
from cnnviz.errors import UserError

CLASSIC_FILTERS: dict[str, Array] = {
    "Horizontal edges": np.array([[-1, -1, -1], [0, 0, 0], [1, 1, 1]]),
    "Vertical edges": np.array([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]]),
    "All edges": np.array([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]]),
    "Sobel, horizontal edges": np.array([[-1, -2, -1], [0, 0, 0], [1, 2, 1]]),
    "Sobel, vertical edges": np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]),
    "Blur": np.full((3, 3), 1 / 9),
    "Sharpen": np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
    "Identity": np.array([[0, 0, 0], [0, 1, 0], [0, 0, 0]]),
}


def require_float32(value: float | Array) -> None:
    if not (np.abs(value) <= np.finfo(np.float32).max).all():
        raise UserError(f"{value} is too large, or not a number.")


def with_cell(array: Array, at: tuple[int | slice, ...], value: float | Array) -> Array:
    require_float32(value)
    changed = array.copy()
    changed[at] = value
    return frozen(changed)


def with_weight(network: Network, cell: Cell, value: float | Array) -> Network:
    layer, _, key = cell.tensor
    if key == "running_var" and np.min(value) < 0:
        raise UserError("A variance cannot be negative.")
    changed = with_cell(network.params[layer][key], cell.at, value)
    return network.with_params({layer: {key: changed}})


def with_classic_filter(network: Network, layer: str, filter: int, name: str) -> Network:
    """The filter, centred in a larger one, applied to the average of the channels. Bias 0."""
    node = network.architecture[layer]
    if not node.layer.has_filters:
        raise UserError(f"{layer} is not a convolution, so it has no filters.")
    height, width = node.param_shapes["weight"][-2:]
    if min(height, width) < 3:
        raise UserError(f"Classic filters need 3 × 3 weights; {layer} has {height} × {width}.")
    channels = len(node.layer.input_channels(filter, node.input_shapes))
    grid = np.zeros((height, width))
    top, left = (height - 3) // 2, (width - 3) // 2
    grid[top : top + 3, left : left + 3] = CLASSIC_FILTERS[name] / channels
    return _with_channel(network, layer, filter, grid)


def _with_channel(network: Network, layer: str, channel: int, weights: float | Array) -> Network:
    """Sets the weights that make one channel, and makes its bias 0."""
    node, params = network.architecture[layer], network.params[layer]
    changes = {
        key: with_cell(params[key], part, weights if key == "weight" else 0.0)
        for key, part in node.layer.channel_params(channel, node.input_shapes).items()
    }
    return network.with_params({layer: changes})


def channel_makers(architecture: Architecture, layer: str, channel: int) -> set[tuple[str, int]]:
    """The nearest layers whose weights make a channel, each with its own number for it.

    After a skip connection there are several. There are none if the input itself is a part of it.
    """
    makers, waiting = set(), {(layer, channel)}
    while waiting:
        layer, channel = waiting.pop()
        if layer == INPUT or architecture[layer].layer.gives:
            return set()
        node = architecture[layer]
        counts = [shape[0] for shape in node.input_shapes]
        if node.learned:
            makers.add((layer, channel))
        elif set(counts) == {node.shape[0]}:
            waiting |= {(source, channel) for source in node.sources}
        elif sum(counts) == node.shape[0]:  # They lie one after another.
            slot = int(np.searchsorted(np.cumsum(counts), channel, "right"))
            waiting.add((node.sources[slot], channel - sum(counts[:slot])))
        else:
            return set()
    return makers


def with_channels_off(network: Network, channels: Iterable[tuple[str, int]]) -> Network:
    """A channel is switched off by making the weights and bias behind it 0."""
    for layer, channel in channels:
        network = _with_channel(network, layer, channel, 0.0)
    return network


class Distortion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Applied to the prepared input, as tidying would otherwise undo it."""

    right: float = 0.0
    down: float = 0.0
    # Degrees, clockwise.
    turn: float = 0.0
    scale: float = 1.0
    # The noise's standard deviation, as a share of the range from black to white.
    noise: float = 0.0

    def __post_init__(self) -> None:
        moves = (self.right, self.down, self.turn)
        if not (
            all(abs(move) <= 1e6 for move in moves)
            and 0.01 <= self.scale <= 100
            and 0 <= self.noise <= 10
        ):
            raise UserError("A shift, turn, scale or noise is out of range.")


def distorted(x: Array, distortion: Distortion, ground: Array, low: Array, high: Array) -> Array:
    """Ground, low and high hold, for each channel, what fills the gaps and the valid range."""
    if distortion == Distortion():
        return x
    moves = distortion.down, distortion.right, distortion.turn, distortion.scale
    moved = ground + Warp(x.shape[1:], x.shape[1:], *moves).forward(x - ground)
    if distortion.noise:
        noise = np.random.default_rng(0).standard_normal(x.shape) * distortion.noise * (high - low)
        moved = np.clip(moved + noise, np.minimum(low, moved), np.maximum(high, moved))
    return frozen(moved.astype(np.float32))
