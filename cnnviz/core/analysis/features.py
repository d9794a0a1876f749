"""Feature visualisation: a picture made by gradient ascent to excite one channel.

Ascent on bare pixels finds static. As in Olah, Mordvintsev and Schubert's "Feature Visualization"
(2017), the unknowns are waves instead, and the picture must work however it is jiggled.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cnnviz.core.analysis.receptive_field import field_box, field_sizes
from cnnviz.core.analysis.scores import (
    before_activation,
    is_grey,
    plain_ground,
    score_weights,
)
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Progress, Shape, no_progress, unravel
from cnnviz.core.layers.base import Family
from cnnviz.core.network import Network
from cnnviz.core.optimizers import BETAS, EPSILON, adam_step
from cnnviz.core.repeated import RepeatedPass
from cnnviz.core.warp import Warp
from cnnviz.errors import UserError

STEPS, RATE = 100, 0.1
# Of a channel's picture; and of a class's or a unit's, which must be near the size of a real one.
LONGEST_SIDE, LONGEST_WHOLE_SIDE = 128, 192
# In a whole picture, waves of more cycles a pixel than this fade out, so that halving loses little.
FINEST = 0.22
# The most that a step shifts the picture, as a share of its side; turns it; and scales it.
SHIFT, TURN, SCALE, ZOOM = 0.06, 10, 0.1, 1.5
# The square root of the covariance of red, green and blue in photos. Its columns are brightness,
# orange against blue, and purple against green.
PHOTO_COLOURS = np.array([[0.26, 0.09, 0.02], [0.27, 0, -0.05], [0.27, -0.09, 0.03]]) / 0.46
# What a cell below 0 counts for. With nothing, a channel that starts silent would stay so.
LEAK = 0.1
# On a plain ground: the rate, and the cost of ink beside a gradient whose usual size is 1.
INK_RATE, INK_COST = 0.25, 0.25
BENDING = (Family.ACTIVATION, Family.POOLING, Family.JOIN)


class Waves:
    """A picture as Fourier coefficients. Long waves weigh most, as they do in photos."""

    def __init__(
        self, size: Shape, colours: Array, finest: float, random: np.random.Generator
    ) -> None:
        """`colours` has a row for each of the picture's channels, and a column for each mix."""
        self.size, self.colours = size, colours.astype(np.float32)
        frequency = np.hypot(np.fft.fftfreq(size[0])[:, None], np.fft.rfftfreq(size[1]))
        fading = np.exp(-((frequency / finest) ** 2))
        self.weights = (0.25 * fading / np.maximum(frequency, 1 / max(size))).astype(np.float32)
        # Each real part is followed by its imaginary part.
        self.unknowns = random.normal(0, 0.01, 2 * colours.shape[1] * frequency.size)
        self.unknowns = self.unknowns.astype(np.float32)

    def forward(self) -> Array:
        """Brightness, which a sigmoid keeps between 0 and 1."""
        spectrum = self.unknowns.view(np.complex64).reshape(-1, *self.weights.shape)
        mixes = np.fft.irfft2(spectrum * self.weights, self.size, norm="ortho")
        self.levels = 0.5 + 0.5 * np.tanh(np.einsum("cm,mhw->chw", self.colours, mixes) / 2)
        return np.asarray(self.levels)

    def backward(self, gradient: Array) -> Array:
        """But for a factor of 2 at most frequencies, which Adam ignores."""
        gradient = (gradient * self.levels * (1 - self.levels)).astype(np.float32)
        mixes = np.einsum("cm,chw->mhw", self.colours, gradient)
        spectrum = np.fft.rfft2(mixes, norm="ortho") * self.weights
        return np.asarray(spectrum.ravel().view(np.float32))


def feature_picture(
    network: Network,
    layer: str,
    channel: int,
    low: Array,
    high: Array,
    progress: Progress = no_progress,
    show: Callable[[Array], None] = lambda _: None,
    threads: int | None = None,
) -> Array:
    """(C, H, W), where 0 stands for the input value `low` and 1 for `high`.

    `show` is given the picture as it grows.
    """
    layer = before_activation(network.architecture, layer)
    size = _picture_size(network.architecture, layer)
    front = network.up_to(layer)
    if not any(each.family in BENDING for each in front.layers):
        return _template(front, _wanted(network, front, channel), high - low)
    with suppress(UserError):  # Otherwise the picture is stretched to the one size that fits.
        front = _at_size(front, size)
    runner, seen = RepeatedPass(front, layer, threads), front.input_shape[1:]
    wanted, ground = _wanted(network, front, channel), plain_ground(network)
    rest, rate = (0.5, RATE) if ground is None else (ground, INK_RATE)
    random = np.random.default_rng(0)
    waves = Waves(size, _colours(network), FINEST if wanted[0].size == 1 else math.inf, random)
    mean, square = np.zeros_like(waves.unknowns), np.zeros_like(waves.unknowns)
    for step in range(STEPS):
        progress(step / STEPS)
        levels = waves.forward()
        show(levels)
        jiggle = _jiggle(size, seen, random)
        output = runner.forward(low + (rest + jiggle.forward(levels - rest)) * (high - low))
        gradient = runner.input_gradient(wanted * np.where(output > 0, 1, LEAK).astype(np.float32))
        uphill = jiggle.backward(np.nan_to_num(gradient * (high - low), posinf=0, neginf=0))
        uphill /= math.sqrt(np.mean(uphill**2)) or 1
        if ground is not None:
            uphill -= INK_COST * (1 - 2 * ground)
        descent = -waves.backward(uphill)
        adam_step(waves.unknowns, descent, rate, BETAS, EPSILON, step + 1, mean, square)
    return waves.forward()


def _jiggle(size: Shape, seen: Shape, random: np.random.Generator) -> Warp:
    """From the picture to what the network sees of it in one step."""
    down, right, turn = random.uniform(-1, 1, 3)
    # A photo's class is also zoomed into, or its best parts gather at the edges.
    scale = random.uniform(1 - SCALE, ZOOM if max(size) > LONGEST_SIDE else 1 + SCALE)
    shift = SHIFT * seen[0] * down, SHIFT * seen[1] * right
    return Warp(size, seen, *shift, TURN * turn * (min(size) > 1), scale)


def _wanted(network: Network, front: Network, channel: int) -> Array:
    """How much each cell of the front's last layer counts."""
    last = front.architecture.last
    if last.name == network.architecture.scores_layer and network.architecture.class_count:
        return score_weights(network, channel)
    wanted = np.zeros(last.shape, np.float32)
    wanted[channel] = 1
    return wanted


def _template(front: Network, wanted: Array, span: Array) -> Array:
    """Before the first bend a cell's gradient is the same on any picture, so it needs no search.

    It is the filter, or a dense unit's weights, with grey for 0.
    """
    layer, middle = front.layers[-1].name, tuple(side // 2 for side in wanted.shape[1:])
    one_cell = np.zeros_like(wanted)
    one_cell[:, *middle] = wanted[:, *middle]
    gradient = front.trace(np.zeros(front.input_shape), gradient=(layer, one_cell)).input_grad
    box = field_box(front.architecture, layer, unravel(int(one_cell.argmax()), wanted.shape))
    seen = (span * gradient)[:, *box]
    if is_grey(front):
        seen = np.broadcast_to(seen.sum(axis=0), seen.shape)
    return np.asarray(0.5 + seen / (2 * np.abs(seen).max() or 1))


def _at_size(front: Network, size: Shape) -> Network:
    architecture = Architecture((front.input_shape[0], *size), front.layers)
    if architecture.last.shape[0] != front.architecture.last.shape[0]:
        raise UserError("At that size its units would be others.")
    return Network(architecture, front.params, preparation=front.preparation)


def _picture_size(architecture: Architecture, layer: str) -> Shape:
    """A few receptive fields, so that an early layer's small pattern is seen large."""
    whole = architecture.input_shape[1:]
    field = field_sizes(architecture)[layer]
    if field and math.prod(architecture[layer].shape[1:]) > 1:
        return tuple(
            min(side, LONGEST_SIDE, max(12, 2 * seen))
            for side, seen in zip(whole, field, strict=True)
        )
    return tuple(math.ceil(side * min(1, LONGEST_WHOLE_SIDE / max(whole))) for side in whole)


def _colours(network: Network) -> Array:
    channels, preparation = network.input_shape[0], network.preparation
    if is_grey(network):
        return np.ones((channels, 1))
    if channels != 3:
        return np.eye(channels)
    return np.asarray(PHOTO_COLOURS[:: -1 if preparation and preparation.bgr else 1])
