"""Colour scales: which colour a number gets."""

from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QColor, QImage

from cnnviz.core.arrays import Array, frozen
from cnnviz.core.layers import LayerTrace
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, PICTURE, ArrayRef
from cnnviz.files.prepare import brightness
from cnnviz.paint.spread import FEW, Spread, largest, rounded
from cnnviz.paint.theme import Theme
from cnnviz.story.channels import colour_names
from cnnviz.story.equations import quantity_of
from cnnviz.story.records import has_maps
from cnnviz.story.words import follows_words

LEVELS = 255
ARGB = QImage.Format.Format_ARGB32_Premultiplied
LIGHTS = {"light": "#ffffff", "red": "#ff3030", "green": "#30e030", "blue": "#4070ff"}


class Scale(NamedTuple):
    # "value", "weight" or "gradient", with zero in the middle; the upper half of one, such as
    # "value+"; "ink", for a drawing; "grey", which looks the same; or one of LIGHTS.
    ramp: str
    low: float
    high: float
    # Numbers beyond its ends get the ends' colours, and its legend says so.
    saturates: bool = False

    @property
    def signed(self) -> "Scale":
        """The whole scale of which this may be the upper half. The colours are the same."""
        if not self.ramp.endswith("+"):
            return self
        return Scale(self.ramp[:-1], -self.high, self.high, self.saturates)

    @property
    def from_zero(self) -> "Scale":
        """The upper half of a signed scale."""
        return Scale(f"{self.signed.ramp}+", 0, self.high, self.saturates)

    def colours(self, values: Array, theme: Theme) -> Array:
        """0xAARRGGBB for each value."""
        ramp, low, high, _ = self.signed
        return _looked_up(colour_table(ramp, theme), values, low, high)


# For a fixed number, such as a rate, that belongs on no scale.
UNCOLOURED = Scale("value", -1e30, 1e30)


def around_zero(ramp: str, *arrays: Array) -> Scale:
    """A scale that reaches the largest of the numbers."""
    limit = largest(*arrays)
    return Scale(ramp, -limit, limit)


def scale_for(ramp: str, array: Array) -> Scale:
    """For an array that is met alone, without its pass."""
    if array.size <= FEW:
        return around_zero(ramp, array)
    limit = Spread(array).limit
    return Scale(ramp, -limit, limit, saturates=True)


def saturating(ramp: str, values: Array, share: float) -> Scale:
    """Up to a percentile of the sizes, and from 0 unless some number is below it."""
    sizes = np.abs(values)
    limit = rounded(max(float(np.quantile(sizes, share)), 0.3 * float(sizes.max())))
    if ramp in LIGHTS:
        return Scale(ramp, 0, limit, saturates=True)
    scale = Scale(ramp, -limit, limit, saturates=True)
    return scale if values.min() < 0 else scale.from_zero


def for_shares(total: Scale, shares: Array) -> Scale:
    """For the shares of a sum: their own, but never so fine that specks look important."""
    least = float(f"{total.high / 4:.1g}")
    return around_zero(total.signed.ramp, shares, np.array(least))


@cache
def colour_table(ramp: str, theme: Theme) -> Array:
    if ramp.endswith("+"):
        return colour_table(ramp[:-1], theme)[LEVELS // 2 + np.arange(LEVELS) // 2]
    if ramp in ("ink", "grey"):
        stops, places = [theme.panel, theme.text], [0.0, 1.0]
    elif ramp in LIGHTS:
        stops, places = ["#000000", LIGHTS[ramp]], [0.0, 1.0]
    else:
        ends = getattr(theme, f"{ramp}_ends")
        stops, places = [*ends[:3], theme.neutral, *ends[3:]], [0, 0.17, 0.36, 0.5, 0.64, 0.83, 1]
    table = np.full(LEVELS, 0xFF000000, np.uint32)
    for shift in (16, 8, 0):
        channel = [QColor(stop).rgb() >> shift & 255 for stop in stops]
        levels = np.interp(np.linspace(0, 1, LEVELS), places, channel)
        table |= levels.round().astype(np.uint32) << shift
    return table


@np.errstate(invalid="ignore")
def _looked_up(table: Array, values: Array, low: Array | float, high: Array | float) -> Array:
    levels = (values.astype(float) - low) * ((LEVELS - 1) / (high - low)) + 0.5
    colours: Array = table.take(levels.astype(int), mode="clip")
    return colours


def image_of(colours: Array) -> QImage:
    height, width = colours.shape
    data = np.ascontiguousarray(colours, np.uint32).data
    return QImage(data, width, height, 4 * width, ARGB).copy()


@cache
def ramp_image(ramp: str, theme: Theme) -> QImage:
    return image_of(colour_table(ramp, theme).reshape(1, LEVELS))


def rgb_colours(levels: Array) -> Array:
    """0xAARRGGBB from (3, H, W) levels between 0 and 1."""
    red, green, blue = (levels.clip(0, 1) * 255 + 0.5).astype(np.uint32)
    return np.asarray(np.uint32(0xFF000000) | red << 16 | green << 8 | blue)


def _averages_many(record: LayerTrace) -> bool:
    """Each cell then gets so small a share of the gradient that on one scale it would be blank."""
    return record.choices is None and record.input.size > 9 * record.output.size


class Scales:
    """The scale of every array in a trace.

    A convolution shares its scale with its activation and pooling, so ReLU visibly removes the red.
    """

    def __init__(self, trace: Trace, per_map: bool = False) -> None:
        self.trace, self.per_map = trace, per_map
        self.groups: dict[str, list[str]] = {INPUT: [INPUT]}
        for record in trace:
            source = record.sources[0]
            shares = record.layer.keeps_scale and source != INPUT and not _averages_many(record)
            self.groups[record.name] = self.groups[source] if shares else []
            self.groups[record.name].append(record.name)
        self._owns: dict[ArrayRef, bool] = {}
        self._known: dict[tuple[ArrayRef, int | None], Scale] = {}
        self._spreads: dict[ArrayRef, Spread] = {}
        self._leasts: dict[ArrayRef, float] = {}
        self._pictures: dict[Theme, Array] = {}
        self._each_map: Scales | None = None

    def for_each_map(self) -> "Scales":
        """The same pass with a scale for each map. The two share what they have measured."""
        if not (self.per_map or self._each_map):
            twin = copy(self)
            twin.per_map, twin._owns, twin._known = True, {}, {}
            self._each_map = twin
        return self._each_map or self

    @property
    def input_is_colour(self) -> bool:
        return bool(colour_names(self.trace.network))

    @property
    def input_is_photo(self) -> bool:
        """Bright is then high. In a drawing, ink is."""
        return self.input_is_colour or self.of(PICTURE).ramp == "light"

    def picture_colours(self, theme: Theme) -> Array:
        """The input as one picture."""
        network, x = self.trace.network, self.trace.input
        if theme not in self._pictures:
            self._pictures[theme] = frozen(
                rgb_colours(brightness(x, network))
                if self.input_is_colour
                else self.of(PICTURE).colours(x[0] if len(x) == 1 else x.mean(axis=0), theme)
            )
        return self._pictures[theme]

    def of(self, tensor: ArrayRef, channel: int | None = None) -> Scale:
        """Give the channel if just one map, or one filter, is drawn."""
        if (tensor, channel) not in self._known:
            self._known[tensor, channel] = self._work_out(tensor, channel)
        return self._known[tensor, channel]

    def has_own_scales(self, tensor: ArrayRef) -> bool:
        """Whether each map has a scale of its own: as asked, or as their ranges differ widely."""
        if tensor not in self._owns:
            self._owns[tensor] = self._needs_own_scales(tensor)
        return self._owns[tensor]

    def _needs_own_scales(self, tensor: ArrayRef) -> bool:
        array = self.trace.array(tensor)
        if tensor.role in ("param", "param_grad"):
            return self.per_map and array.ndim > 2
        if tensor == PICTURE or not has_maps(array) or self._is_probability_maps(tensor):
            return False
        # A text's maps are mostly the blank after its end, which would set their percentiles.
        is_large = array.size > FEW and not follows_words(self.trace, array)
        return self.per_map or (is_large and self._spread(tensor).is_uneven)

    def map_colours(
        self, tensor: ArrayRef, channels: Sequence[int], theme: Theme, skip: int = 1
    ) -> Array:
        """0xAARRGGBB by map, row and column, of every `skip`th row and column."""
        maps = self.trace.array(tensor)[list(channels), ::skip, ::skip]
        if tensor != PICTURE and not self.has_own_scales(tensor):
            return self.of(tensor).colours(maps, theme)
        scales = [self.of(tensor, channel).signed for channel in channels]
        if tensor == PICTURE:  # Its channels have ramps of their own.
            return np.stack([each.colours(maps[n], theme) for n, each in enumerate(scales)])
        highs = np.array([scale.high for scale in scales])[:, None, None]
        return _looked_up(colour_table(scales[0].ramp, theme), maps, -highs, highs)

    def ranges_used(self) -> dict[str, list[float]]:
        """The ends of each scale that has been asked for, by its array's or its map's name."""
        ranges = self._each_map.ranges_used() if self._each_map else {}
        for (tensor, channel), scale in list(self._known.items()):
            is_own = channel is not None and (self.per_map or scale != self.of(tensor))
            ranges[f"{tensor}[{channel}]" if is_own else str(tensor)] = [scale.low, scale.high]
        return ranges

    def _work_out(self, tensor: ArrayRef, channel: int | None) -> Scale:
        if tensor == PICTURE:
            return self._of_picture(channel)
        quantity, array = quantity_of(tensor), self.trace.array(tensor)
        ramp = "value" if quantity == "plain" else quantity
        if tensor.role in ("param", "param_grad"):
            is_own = array.ndim > 2 and (self.per_map or tensor.role == "param")
            if channel is not None and is_own:
                return around_zero(ramp, array[channel])
            return scale_for(ramp, array)
        if self._is_probability_maps(tensor):
            return Scale("value+", 0, 1)
        if channel is not None and not self.has_own_scales(tensor):
            shared = self.of(tensor)
            # Seen alone, a map that the layer's scale would make one solid colour gets its own.
            own = array[channel]
            if not (shared.saturates and has_maps(array) and own.sum() > shared.high * own.size):
                return shared
        names = self._names(tensor)
        if channel is not None and array[channel].size <= FEW and self.per_map:
            scale = around_zero(ramp, array[channel])
        elif self.trace.array(names[0]).size <= FEW or follows_words(self.trace, array):
            scale = around_zero(ramp, array, *map(self.trace.array, names))
        else:
            spread = self._spread(tensor)
            limit = spread.limit if channel is None else spread.limits[channel]
            scale = Scale(ramp, -limit, limit, saturates=True)
        return scale.from_zero if tensor.role == "output" and self._least(tensor) >= 0 else scale

    def _is_probability_maps(self, tensor: ArrayRef) -> bool:
        record = self.trace.layers.get(tensor.layer) if tensor.role == "output" else None
        return bool(record and record.layer.gives == "probabilities" and has_maps(record.output))

    def _least(self, tensor: ArrayRef) -> float:
        if tensor not in self._leasts:
            self._leasts[tensor] = float(self.trace.array(tensor).min())
        return self._leasts[tensor]

    def _names(self, tensor: ArrayRef) -> list[ArrayRef]:
        """Of the arrays that share this one's scale. The first of them sets it."""
        if tensor.role == "input_grad":
            source = ArrayRef(self.trace[tensor.layer].sources[int(tensor.key)], "output_grad")
            return self._names(source) or [tensor]
        group = self.groups.get(tensor.layer, [""])
        if tensor.role == "output":
            return list(map(ArrayRef, group))
        names = (ArrayRef(name, *tensor[1:]) for name in group)
        return [name for name in names if self.trace.find(name) is not None]

    def _spread(self, tensor: ArrayRef) -> Spread:
        if tensor in self._spreads:
            return self._spreads[tensor]
        array, (first, *later) = self.trace.array(tensor), self._names(tensor)
        if tensor == first:
            is_cut = any(self._least(name) == 0 for name in later[:2])
            spread = Spread(array, positive_matters=is_cut)
        else:
            spread = self._spread(first)
            # Tanh and sigmoid squash their input, and would be pale on its scale.
            is_squashed = 0 < max(float(array.max()), -self._least(tensor)) < 0.5 * spread.limit
            is_regrouped = array.ndim == 3 and len(array) != len(self.trace.array(first))
            if is_squashed or is_regrouped or (array.ndim == 3 and not spread.has_maps):
                spread = Spread(array)
        self._spreads[tensor] = spread
        return spread

    def _of_picture(self, channel: int | None) -> Scale:
        x, preparation = self.trace.input, self.trace.network.preparation
        if preparation is None or preparation.text:
            scale = around_zero("value", x)
            return scale if x.min() < 0 else Scale("grey", 0, scale.high)
        mean, std = (
            numbers[(channel or 0) % len(numbers)]
            for numbers in (preparation.mean, preparation.std)
        )
        ramp = "ink" if preparation.tidy and not preparation.invert else "light"
        if self.input_is_colour and channel is not None:
            ramp = colour_names(self.trace.network)[channel]
        low, high = -mean / std + 0.0, (1 - mean) / std
        shown, slack = x if channel is None else x[channel], 1e-3 * (high - low)
        # Pixels set by hand may lie beyond black or white.
        if channel is not None or len(x) == 1:
            if shown.min() < low - slack:
                return around_zero("value", x)
            high = high if shown.max() < high + slack else float(shown.max())
        return Scale(ramp, low, high)
