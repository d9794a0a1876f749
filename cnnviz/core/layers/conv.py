"""Convolution: filters slide over the input. Strictly it is cross-correlation, as everywhere."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cnnviz.core.arrays import Array, Index, Pair, Params, Shape, as_slice, frozen
from cnnviz.core.jit import impatient, kernel
from cnnviz.core.layers import im2col
from cnnviz.core.layers.base import Gradients, LayerTrace, Random, Shapes, register
from cnnviz.core.layers.filtering import Filtering, conv_bias_grad
from cnnviz.core.layers.sliding import place_window
from cnnviz.core.layers.spelling import Spelling, renamed
from cnnviz.core.layers.topic import Scene, Topic, TopicName
from cnnviz.core.operations import Correlate
from cnnviz.core.terms import Explanation, Terms
from cnnviz.core.window import Window

POSITION = ("filter", "row", "column")
TAP = ("channel", "down", "across")


@kernel
def conv_forward(
    padded: Array, weight: Array, bias: Array, stride: Pair, dilation: Pair, output: Array
) -> None:
    """output = bias + the sum of window × filter, over all channels."""
    filters, rows, columns = output.shape
    _, channels, height, width = weight.shape
    for filter in range(filters):
        for row in range(rows):
            for column in range(columns):
                total = 0.0
                for channel in range(channels):
                    for down in range(height):
                        for across in range(width):
                            y = row * stride[0] + down * dilation[0]
                            x = column * stride[1] + across * dilation[1]
                            total += padded[channel, y, x] * weight[filter, channel, down, across]
                output[filter, row, column] = total + bias[filter]


@kernel
def conv_weight_grad(
    padded: Array, output_grad: Array, stride: Pair, dilation: Pair, weight_grad: Array
) -> None:
    """Every position adds its window × the gradient that came back to it."""
    filters, rows, columns = output_grad.shape
    _, channels, height, width = weight_grad.shape
    for filter in range(filters):
        for row in range(rows):
            for column in range(columns):
                gradient = output_grad[filter, row, column]
                if gradient == 0:
                    continue
                for channel in range(channels):
                    for down in range(height):
                        for across in range(width):
                            y = row * stride[0] + down * dilation[0]
                            x = column * stride[1] + across * dilation[1]
                            share = padded[channel, y, x] * gradient
                            weight_grad[filter, channel, down, across] += share


@kernel
def conv_input_grad(
    output_grad: Array, weight: Array, stride: Pair, dilation: Pair, padded_grad: Array
) -> None:
    """Every output gradient stamps its filter back onto the window that it came from."""
    filters, rows, columns = output_grad.shape
    _, channels, height, width = weight.shape
    for filter in range(filters):
        for row in range(rows):
            for column in range(columns):
                gradient = output_grad[filter, row, column]
                if gradient == 0:
                    continue
                for channel in range(channels):
                    for down in range(height):
                        for across in range(width):
                            y = row * stride[0] + down * dilation[0]
                            x = column * stride[1] + across * dilation[1]
                            share = gradient * weight[filter, channel, down, across]
                            padded_grad[channel, y, x] += share


@kernel
def conv_input_grad_turned(spread: Array, weight: Array, dilation: Pair, input_grad: Array) -> None:
    """The same gradient as a convolution: the filter, turned 180°, slides over the gradient."""
    channels, rows, columns = input_grad.shape
    filters, _, height, width = weight.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(columns):
                total = 0.0
                for filter in range(filters):
                    for down in range(height):
                        for across in range(width):
                            y = row + down * dilation[0]
                            x = column + across * dilation[1]
                            turned = weight[filter, channel, height - 1 - down, width - 1 - across]
                            total += spread[filter, y, x] * turned
                input_grad[channel, row, column] = total


def correlate(maps: Array, weight: Array, bias: Array, window: Window, groups: int = 1) -> Array:
    """Slide the filters over the maps. Each group of filters sees only its own group of maps."""
    padded = window.pad(maps)
    if _is_large(weight.shape, window):
        return im2col.correlate(padded, weight, bias, window, groups)
    output = np.empty((len(weight), *window.positions), maps.dtype)
    for channels, filters in _groups(len(maps), len(weight), groups):
        arrays = padded[channels], weight[filters], bias[filters]
        conv_forward(*arrays, *_unsigned(window), output[filters])
    return output


def filter_gradient(maps: Array, grad: Array, window: Window, groups: int = 1) -> Array:
    """Add up the window at each position, times the gradient there."""
    padded, shape = window.pad(maps), (len(grad), len(maps) // groups, *window.size)
    if _is_large(shape, window):
        return im2col.filter_gradient(padded, grad, window, groups)
    weight_grad = np.zeros(shape)
    for channels, filters in _groups(len(maps), len(grad), groups):
        arrays = padded[channels], grad[filters]
        conv_weight_grad(*arrays, *_unsigned(window), weight_grad[filters])
    return weight_grad


def stamp(grad: Array, weight: Array, window: Window, groups: int = 1) -> Array:
    """Add each filter, times the gradient at each position, to the window at that position."""
    if _is_large(weight.shape, window):
        return window.crop(im2col.stamp(grad, weight, window, groups))
    padded = np.zeros((groups * weight.shape[1], *window.padded))
    for channels, filters in _groups(len(padded), len(weight), groups):
        arrays = grad[filters], weight[filters]
        conv_input_grad(*arrays, *_unsigned(window), padded[channels])
    return window.crop(padded)


def _groups(channels: int, filters: int, groups: int) -> Iterator[tuple[slice, slice]]:
    wide, many = channels // groups, filters // groups
    for group in range(groups):
        yield slice(group * wide, (group + 1) * wide), slice(group * many, (group + 1) * many)


@lru_cache(maxsize=256)
def _unsigned(window: Window) -> tuple[Any, Any]:
    """Its stride and dilation. The compiled loops then need not allow for negative indices."""
    kind = np.uint16 if max(*window.stride, *window.dilation, *window.padded) < 2**16 else int
    return tuple(map(kind, window.stride)), tuple(map(kind, window.dilation))


def _is_large(weight_shape: Shape, window: Window) -> bool:
    """As plain Python, before they are compiled, the loops are a thousand times slower."""
    multiplications = math.prod((*weight_shape, *window.positions))
    return multiplications * (1000 if impatient() else 1) > im2col.LARGE


@register
class Conv(Filtering, frozen=True, kw_only=True, tag="conv"):
    title = "Convolution"
    gist = "slide filters"
    stem = "conv"
    param_axes = {"weight": ("filter", "channel", "row", "column"), "bias": ("filter",)}
    spellings = {
        "torch": Spelling(
            "Conv2d",
            width="in_channels",
            filters="out_channels",
            size="kernel_size",
            stride="stride",
            padding="padding",
            dilation="dilation",
            groups="groups",
            bias="bias",
        ),
        "keras": Spelling(
            "Conv2D",
            filters="filters",
            size="kernel_size",
            stride="strides",
            padding="padding",
            dilation="dilation_rate",
            groups="groups",
            bias="use_bias",
        ),
        "onnx": Spelling(
            "Conv",
            size="kernel_shape",
            stride="strides",
            padding="pads",
            dilation="dilations",
            groups="group",
        ),
    }
    topics = {
        "output": Topic(
            "Arithmetic",
            Scene.WINDOW,
            "output",
            "Each number under the window is multiplied by the weight in the same place. "
            "The sum is large where the input looks like the filter.",
            r"\V{y_{f,r,c}} = \sum_{k,i,j} \V{x_{k,\,sr+di,\,sc+dj}} \cdot \W{w_{f,k,i,j}}"
            r" + \W{b_f}",
            conv_forward,
            POSITION,
            TAP,
        ),
        "weight": Topic(
            "Filter gradient",
            Scene.FILTER_GRADIENT,
            "output",
            "The same weights were used at every position, so every position adds its share: "
            "the window there, times the gradient that came back to it.",
            r"\G{\frac{\partial L}{\partial w_{f,k,i,j}}} = \sum_{r,c} \V{x_{k,\,sr+di,\,sc+dj}}"
            r" \cdot \G{\frac{\partial L}{\partial y_{f,r,c}}}",
            conv_weight_grad,
            POSITION,
            TAP,
        ),
        "bias": Topic(
            "Bias",
            Scene.RUNNING_TOTAL,
            "output",
            "The bias was added at every position, so its gradient is the sum of the whole map's.",
            r"\G{\frac{\partial L}{\partial b_f}} = \sum_{r,c}"
            r" \G{\frac{\partial L}{\partial y_{f,r,c}}}",
            conv_bias_grad,
            POSITION,
        ),
        "input": Topic(
            "Input gradient",
            Scene.STAMP,
            "output",
            "Each gradient scales the filter and stamps it back where its window stood. "
            "Where stamps overlap, they add up.",
            r"\G{\frac{\partial L}{\partial x_{k,\,sr+di,\,sc+dj}}} \;\text{gains}\;\;"
            r" \G{\frac{\partial L}{\partial y_{f,r,c}}} \cdot \W{w_{f,k,i,j}}",
            conv_input_grad,
            POSITION,
            TAP,
        ),
        "turned": Topic(
            "Turned filter",
            Scene.TURNED,
            "input",
            "Seen from one input cell, the stamps arrive in reverse order. So the filter, turned "
            "180°, slides over the padded gradient and gives the same result as stamping.",
            r"\G{\frac{\partial L}{\partial x_{k,r,c}}} = \sum_{f,i,j} \G{g_{f,\,r+di,\,c+dj}}"
            r" \cdot \W{w_{f,\,k,\,H-1-i,\,W-1-j}}",
            conv_input_grad_turned,
            ("channel", "row", "column"),
            ("filter", "down", "across"),
        ),
    }

    def window(self, shapes: Shapes) -> Window:
        return place_window(self, shapes[0], self.size, self.stride, self.dilation, self.padding)

    def output_shape(self, shapes: Shapes) -> Shape:
        window = self.window(shapes)
        self.check_filters(shapes[0][0])
        return (self.filters, *window.positions)

    def param_shapes(self, shapes: Shapes) -> dict[str, Shape]:
        weight = (self.filters, shapes[0][0] // self.groups, *self.window(shapes).size)
        return {"weight": weight, "bias": (self.filters,)} if self.bias else {"weight": weight}

    def reach(self, wanted: Array, shapes: Shapes) -> list[Array]:
        reached = self.window(shapes).reach(self.by_group(wanted))
        return [np.repeat(reached, shapes[0][0] // self.groups, axis=0)]

    def operation(self, shapes: Shapes) -> Correlate:
        return Correlate(self.window(shapes), self.groups)

    def forward(
        self, inputs: Sequence[Array], params: Params, random: Random
    ) -> tuple[Array, None]:
        window = self.window([inputs[0].shape])
        return correlate(
            inputs[0], params["weight"], self.biases(params), window, self.groups
        ), None

    def backward(self, record: LayerTrace, grad: Array) -> Gradients:
        window = self.window(record.input_shapes)
        input_grad = stamp(grad, record.params["weight"], window, self.groups)
        weight_grad = filter_gradient(record.input, grad, window, self.groups)
        return [input_grad], self.with_bias_grad(weight_grad, grad)

    def partial(self, record: LayerTrace, part: TopicName, arrived: Array, first: int) -> Array:
        shapes, grad = record.input_shapes, record.output_grad
        window = self.window(shapes)
        assert grad is not None
        if part == "bias":
            return np.asarray(np.sum(grad[first] * arrived[first], dtype=np.float64))
        if part == "weight":
            maps = record.input[as_slice(self.input_channels(first, shapes))]
            so_far = frozen(grad[first] * arrived[first])
            return np.asarray(filter_gradient(maps, so_far[None], window)[0])
        filters = as_slice(self.filters_of(first, shapes))
        weight = record.params["weight"]
        slices = frozen(weight[filters, first % weight.shape[1], None])
        if part == "input":
            return np.asarray(stamp(frozen(grad[filters] * arrived[filters]), slices, window)[0])
        turned = np.empty((1, *shapes[0][1:]), grad.dtype)
        conv_input_grad_turned(window.spread(grad[filters]), slices, window.dilation, turned)
        return np.asarray(turned[0] * arrived[first])

    def output_terms(self, record: LayerTrace, at: Index) -> Explanation:
        window = self.window(record.input_shapes)
        filter, row, column = at
        seen = self.input_channels(filter, record.input_shapes)
        channel, down, across = np.indices((len(seen), *window.size), sparse=True)
        y, x = window.rows.taps(row)[down], window.columns.taps(column)[across]
        products = Terms(
            record.pick_input(seen.start + channel, y, x),
            record.pick_param("weight", filter, channel, down, across),
        )
        return self.with_bias_term(products, record, filter)

    def input_grad_terms(self, record: LayerTrace, slot: int, at: Index) -> Explanation:
        """The terms are laid out as the turned filter meets them."""
        window = self.window(record.input_shapes)
        channel, y, x = at
        seeing = self.filters_of(channel, record.input_shapes)
        filter, down, across = np.indices((len(seeing), *window.size), sparse=True)
        filter, down, across = seeing.start + filter, np.flip(down), np.flip(across)
        row, column = window.rows.users(y)[down], window.columns.users(x)[across]
        in_group = channel % record.params["weight"].shape[1]
        return Explanation(
            Terms(
                record.pick_grad(filter, row, column),
                record.pick_param("weight", filter, in_group, down, across),
            )
        )

    def param_grad_terms(self, record: LayerTrace, key: str, at: Index) -> Explanation:
        window = self.window(record.input_shapes)
        row, column = np.indices(window.positions, sparse=True)
        gradient = record.pick_grad(at[0], row, column)
        if key == "bias":
            return Explanation(Terms(gradient))
        filter, in_group, down, across = at
        channel = self.input_channels(filter, record.input_shapes)[in_group]
        y, x = window.rows.taps(row)[..., down], window.columns.taps(column)[..., across]
        return Explanation(Terms(record.pick_input(channel, y, x), gradient))


@register
class Conv1d(Conv, frozen=True, kw_only=True, tag="conv1d"):
    title = "1-D convolution"
    along_a_row = True
    spellings = renamed(Conv.spellings, torch="Conv1d", keras="Conv1D")
