"""Which of a layer's maps to show, and their pictures. A column is coloured as one tall image."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from cnnviz.core.architecture import Node
from cnnviz.core.arrays import Array, Index
from cnnviz.core.network import Network, Trace
from cnnviz.core.terms import INPUT, PICTURE, ArrayRef
from cnnviz.paint.canvas import Canvas, edges, text_width
from cnnviz.paint.overview.columns import Column
from cnnviz.paint.overview.sizes import AMPLE
from cnnviz.paint.pictures import colour_filters
from cnnviz.paint.scales import Scales, around_zero, image_of
from cnnviz.paint.theme import Theme
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.channels import rgb_channels

# The size of the type in which a map is named.
BADGE = 11


class Ranking:
    """Each layer's channels, from the map that varies most on one input to the flattest."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._known: dict[str, list[int]] = {}

    def of(self, layer: str) -> list[int]:
        if layer not in self._known:
            variances = self.trace[layer].output.var(axis=(1, 2))
            self._known[layer] = np.argsort(-variances, kind="stable").tolist()
        return self._known[layer]


def scales_for(scales: Scales, column: Column) -> Scales:
    return scales.for_each_map() if column.is_pick else scales


def maps_image(
    scales: Scales, column: Column, tensor: ArrayRef, channels: Sequence[int], theme: Theme
) -> QImage:
    """A column's maps, one below the other."""
    array = scales.trace.array(tensor)
    if tensor == PICTURE:
        return image_of(scales.picture_colours(theme))
    if column.name == INPUT:
        return image_of(scales.of(tensor, 0).colours(array[0], theme))
    if column.is_row:
        # The last row may not be full. What is left of it stays clear.
        colours = np.zeros(math.prod(column.cells), np.uint32)
        colours[: array.size] = scales.of(tensor).colours(array.ravel(), theme)
        return image_of(colours.reshape(column.cells))
    if column.is_upright:
        colours = scales.map_colours(tensor, channels, theme)[:, 0, : column.cells[0], None]
        return _one_below_the_other(colours)
    # No use colouring many more cells than there are pixels.
    skip = max(1, int(min(column.cells) / column.maps[0].height() / 2))
    return _one_below_the_other(scales.map_colours(tensor, channels, theme, skip))


def strongest_slices(network: Network, layer: str, channels: Sequence[int]) -> list[Index]:
    """For each map, where the slice that stands for its filter lies in the weights."""
    weight = network.params[layer]["weight"]
    places = _slices_of(network.architecture[layer], tuple(channels))
    sizes = np.abs(weight.reshape(math.prod(weight.shape[:2]), -1)[places]).sum(axis=2)
    strongest = places[np.arange(len(places)), sizes.argmax(axis=1)]
    return [divmod(place, weight.shape[1]) for place in strongest.tolist()]


@lru_cache(maxsize=32)
def _slices_of(node: Node, channels: tuple[int, ...]) -> Array:
    """For each map, the numbers of its filter's slices among all the layer's."""
    shape = node.param_shapes["weight"][:2]
    numbered = np.arange(math.prod(shape)).reshape(shape)
    owns = [node.layer.channel_params(each, node.input_shapes)["weight"] for each in channels]
    return np.array([numbered[own] for own in owns])


@cached_while_alive
def filters_image(network: Network, layer: str, channels: tuple[int, ...], theme: Theme) -> QImage:
    """In colour, or else each by its strongest slice. A moving pen changes no filter."""
    weight = network.params[layer]["weight"]
    if rgb := rgb_channels(network, layer):
        return _one_below_the_other(colour_filters(weight[list(channels)], rgb))
    slices = np.array([weight[at] for at in strongest_slices(network, layer, channels)])
    return _one_below_the_other(around_zero("weight", slices).colours(slices, theme))


def _one_below_the_other(colours: Array) -> QImage:
    return image_of(colours.reshape(-1, colours.shape[-1]))


def draw_stack(canvas: Canvas, rects: Sequence[QRectF], image: QImage) -> None:
    height = image.height() // len(rects)
    draw, source = canvas.painter.drawImage, QRectF(0, 0, image.width(), height)
    for rect in rects:
        draw(rect, image, source)
        source.translate(0, height)


def name_maps(
    canvas: Canvas, column: Column, channels: Sequence[int], names: Sequence[str], room: float
) -> None:
    """Each by its name, or else its number. Given `room` on their left, numbers hide no cells."""
    first = column.maps[0]
    is_tall = first.height() >= AMPLE and first.left() == column.maps[-1].left()
    is_single = is_tall and column.content.width() == first.width()
    beside = is_single and not names and text_width(str(max(channels)), BADGE) + 20 <= room
    for rect, channel in zip(column.maps, channels, strict=True):
        if beside:
            line = QRectF(rect.left() - room, rect.top() + 4, room - 4, BADGE)
            canvas.text(line, str(channel), BADGE, canvas.theme.muted, align="right")
        elif names:
            fits = text_width(names[channel], BADGE) + 4 <= rect.width()
            draw_badge(canvas, rect, names[channel] if fits else f"#{channel}")
        else:
            draw_badge(canvas, rect, str(channel))


def draw_badge(canvas: Canvas, rect: QRectF, text: str) -> None:
    """On a tab in the top left corner."""
    left, top, width, _ = edges(rect)
    size = BADGE if width >= 48 else BADGE - 2
    badge = QRectF(left, top, round(text_width(text, size)) + 4, size + 1)
    canvas.fill(badge, canvas.theme.panel)
    canvas.text(badge, text, size, canvas.theme.muted)
