"""Other frameworks' operations as cnnviz's layers. Each is exact, or it is refused."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from cnnviz.core.arrays import Array
from cnnviz.core.layers import (
    Add,
    AveragePool,
    BatchNorm,
    Concatenate,
    Conv,
    Dense,
    Layer,
    MaxPool,
    ReLU,
    Rescale,
    Sigmoid,
)
from cnnviz.errors import UserError
from cnnviz.files.foreign.builder import Builder, Value
from cnnviz.files.foreign.keras_layers import short

# Batch normalisation with these statistics only multiplies and adds.
NO_MEAN, NO_VARIANCE = 0.0, 1 - BatchNorm().epsilon


def cellwise(builder: Builder, layer: Layer, value: Value) -> Value:
    _refuse_padding(value)
    builder.spend(value.cells.size)
    return Value(builder.add(layer, [value.source]), value.cells)


def sliding(builder: Builder, layer: Layer, value: Value, **params: Array) -> Value:
    """A convolution or a pooling of (1, C, H, W). Zeros put around it become its padding."""
    source, margins = builder.maps(value)
    if any(margins):
        layer = _with_margins(builder, layer, source, value, margins)
    return builder.whole(builder.add(layer, [source], **params))


def _with_margins(
    builder: Builder, layer: Layer, source: str, value: Value, margins: tuple[int, ...]
) -> Layer:
    if not isinstance(layer, Conv | MaxPool | AveragePool):
        raise UserError("cnnviz cannot pad before this layer.")
    window = layer.window([value.shape[1:]])
    own = window.rows.before, window.rows.after, window.columns.before, window.columns.after
    layer = replace(layer, padding=padding_setting(np.add(own, margins).tolist()))
    if isinstance(layer, AveragePool):
        if any(own) and not layer.count_padding:
            raise UserError("cnnviz cannot count some padding in an average and not the rest.")
        layer = replace(layer, count_padding=True)
    # Padding never wins in cnnviz; a zero can, but changes nothing unless numbers are negative.
    feeding = builder.layer_of(Value(source, value.cells))
    if isinstance(layer, MaxPool) and not isinstance(feeding, ReLU | Sigmoid):
        raise UserError("cnnviz pads with zeros before max pooling only after a ReLU.")
    if layer.window([builder.shape_of(source)]).positions != window.positions:
        raise UserError("its last window would hold nothing but padding.")
    return layer


def padding_setting(margins: Sequence[int]) -> int | tuple[int, ...]:
    """Top, bottom, left and right, in the fewest numbers."""
    top, bottom, left, right = margins
    setting: int | tuple[int, ...] = short(
        (top, left) if (top, left) == (bottom, right) else margins
    )
    return setting


def dense(builder: Builder, value: Value, weight: Array, bias: Array | None = None) -> Value:
    """The weight is (out, in), with its inputs in the value's order."""
    if value.cells.size != value.shape[-1]:
        raise UserError("it works on each row of a map; cnnviz needs the maps flattened first.")
    if weight.shape[1:] != value.shape[-1:]:
        raise UserError(f"its weights do not fit the {value.cells.size:,} numbers that it gets.")
    _refuse_padding(value)
    source = builder.flat_unnamed(value).source
    weight = np.take(weight, np.argsort(value.cells.ravel()), axis=1)
    params = {"weight": weight} | ({} if bias is None else {"bias": bias})
    row = builder.whole(
        builder.add(Dense(units=len(weight), bias=bias is not None), [source], **params)
    )
    return Value(row.source, row.cells.reshape(*value.shape[:-1], -1))


def softmax(builder: Builder, layer: Layer, value: Value, axes: Sequence[int]) -> Value:
    if math.prod(value.shape[axis] for axis in axes) != value.cells.size:
        raise UserError("cnnviz takes a softmax only over one whole row of scores.")
    return cellwise(builder, layer, builder.flat_unnamed(value))


def batch_norm(
    builder: Builder, layer: BatchNorm, value: Value, axis: int, **params: Array
) -> Value:
    if any(values.shape != (value.shape[axis],) for values in params.values()):
        raise UserError(f"its weights do not fit the {value.shape[axis]:,} channels that it gets.")
    along = [-1 if n == axis % value.cells.ndim else 1 for n in range(value.cells.ndim)]
    if value.cells.ndim <= 2:
        value = builder.flat_unnamed(value)
    ordered = {key: _by_channel(builder, value, v.reshape(along)) for key, v in params.items()}
    builder.spend(value.cells.size)
    return Value(builder.add(layer, [value.source], **ordered), value.cells)


def scale_and_shift(
    builder: Builder, value: Value, scale: Array, shift: Array, joins: bool = True
) -> Value:
    """value × scale + shift, for constants. A shift joins the layer before it where it can."""
    if value.cells.ndim <= 2:
        value = builder.flat_unnamed(value)
    scale, shift = _by_channel(builder, value, scale), _by_channel(builder, value, shift)
    before = builder.layer_of(value)
    uniform = (scale == scale[0]).all() and (shift == shift[0]).all()
    only_shifts = (scale == 1).all()
    if joins and before is not None:
        params = builder.steps[value.source].params
        joined: Layer | None = None
        if isinstance(before, Conv | Dense) and only_shifts:
            joined = replace(before, bias=True)
            params = params | {"bias": params.get("bias", 0) + shift}
        elif isinstance(before, BatchNorm) and (only_shifts or not uniform):
            joined = before
            params = params | {"weight": params["weight"] * scale}
            params["bias"] = params["bias"] * scale + shift
        elif isinstance(before, Rescale) and only_shifts and uniform:
            joined = replace(before, offset=before.offset + float(shift[0]))
        if joined is not None:
            builder.spend(value.cells.size // 4)
            return Value(builder.add(joined, before.inputs, **params), value.cells)
    if uniform:
        return cellwise(builder, Rescale(scale=float(scale[0]), offset=float(shift[0])), value)
    mean, variance = np.full(len(scale), NO_MEAN), np.full(len(scale), NO_VARIANCE)
    params = {"weight": scale, "bias": shift, "running_mean": mean, "running_var": variance}
    builder.spend(value.cells.size)
    return Value(builder.add(BatchNorm(), [value.source], **params), value.cells)


def add(builder: Builder, values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    values = _alike(builder, values)
    if not all(np.array_equal(value.cells, values[0].cells) for value in values):
        raise UserError("cnnviz adds only tensors of the same shape and order.")
    builder.spend(values[0].cells.size)
    return Value(builder.add(Add(), [value.source for value in values]), values[0].cells)


def concatenate(builder: Builder, values: Sequence[Value], axis: int) -> Value:
    if len(values) == 1:
        return values[0]
    values = _alike(builder, values)
    if any(value.shape[axis] != builder.shape_of(value.source)[0] for value in values):
        raise UserError("cnnviz joins maps only along their channels.")
    builder.spend(sum(value.cells.size for value in values))
    starts = np.cumsum([0, *(value.cells.size for value in values)], dtype=np.int32)
    cells = np.concatenate(
        [v.cells + start for v, start in zip(values, starts, strict=False)], axis
    )
    return Value(builder.add(Concatenate(), [value.source for value in values]), cells)


def _alike(builder: Builder, values: Sequence[Value]) -> list[Value]:
    for value in values:
        _refuse_padding(value)
    return [builder.flat_unnamed(value) if value.cells.ndim <= 2 else value for value in values]


def _by_channel(builder: Builder, value: Value, constant: Array) -> Array:
    """One number for each channel of the source, from a constant that is broadcast on the value."""
    _refuse_padding(value)
    channels = builder.shape_of(value.source)[0]
    extra = constant.ndim - value.cells.ndim
    if extra > 0 or np.broadcast_shapes(constant.shape, value.shape) != value.shape:
        raise UserError("its constant would change the shape of the maps.")
    if constant.size == 1:
        return np.full(channels, constant.item(), np.float64)
    spread = np.broadcast_to(constant, value.shape)
    channel = value.cells // (value.cells.size // channels)
    numbers = np.empty(channels, constant.dtype)
    numbers[channel] = spread
    if not np.array_equal(numbers[channel], spread, equal_nan=True):
        raise UserError("its constant differs from place to place; cnnviz has one a channel.")
    return numbers


def _refuse_padding(value: Value) -> None:
    if value.is_padded:
        raise UserError("cnnviz pads only just before a convolution or a pooling.")
