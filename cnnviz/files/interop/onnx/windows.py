"""ONNX's operators that slide a window, or that resize maps."""

from dataclasses import replace
from typing import Any

import numpy as np

from cnnviz import limits
from cnnviz.core.arrays import Array
from cnnviz.core.layers import Upsample
from cnnviz.core.window import Axis
from cnnviz.errors import UserError
from cnnviz.files.interop import arranging, folding
from cnnviz.files.interop.builder import Builder, Value
from cnnviz.files.interop.onnx.constants import Operator
from cnnviz.files.interop.refusals import Lacking
from cnnviz.files.interop.spelling import (
    padding_setting,
    read_spelled,
    require_default,
    short,
    spelled_kinds,
)

MODES: dict[str, Any] = {"nearest": "nearest", "linear": "bilinear", "bilinear": "bilinear"}
# Attributes with a number for each axis, and the number that does nothing.
FOR_EACH_AXIS = {"kernel_shape": 1, "strides": 1, "dilations": 1, "output_padding": 0}


def sliding(builder: Builder, operator: Operator) -> Value:
    """A convolution, a transposed one or a pooling, along one axis or two."""
    value, weight, bias = operator.data, operator.input(1), operator.input(2)
    size = operator.attributes["kernel_shape"] if weight is None else list(weight.shape[2:])
    if len(size) > 2:
        raise Lacking(f"it is {len(size)}-dimensional; cnnviz slides only over 1-D and 2-D maps.")
    given: dict[str, Any] = {key: [neutral] * len(size) for key, neutral in FOR_EACH_AXIS.items()}
    given |= operator.attributes | {"kernel_shape": size}
    sides = _padding(replace(operator, attributes=given), value.shape[2:])
    if _is_a_column(builder, value, given, sides):  # As tf2onnx writes some 1-D layers.
        turned = {key: given[key][::-1] for key in FOR_EACH_AXIS}
        turned |= {"auto_pad": "NOTSET", "pads": [0, sides[0], 0, sides[1]]}
        inputs = [_turned(each) for each in operator.inputs]
        made = sliding(builder, replace(operator, inputs=inputs, attributes=given | turned))
        return made.with_cells(made.cells.swapaxes(2, 3))
    if len(size) == 1:
        given |= {key: [neutral, *given[key]] for key, neutral in FOR_EACH_AXIS.items()}
        sides, weight = [0, 0, *sides], weight if weight is None else weight[:, :, None]
    ours: dict[str, Any] = {"padding": padding_setting(sides)}
    if weight is not None:
        filters = (
            len(weight) if operator.kind == "Conv" else weight.shape[1] * given.get("group", 1)
        )
        ours |= {"filters": filters, "bias": bias is not None}
    elif "SAME" in given.get("auto_pad", ""):
        ours["ceil_mode"] = False
    if operator.kind == "ConvTranspose":
        # A margin below 0 at the far end is more output there.
        extra = np.add(given["output_padding"], np.maximum(0, np.negative(sides[1::2])))
        sides[1::2] = np.maximum(0, sides[1::2]).tolist()
        ours |= {"padding": padding_setting(sides), "output_padding": short(extra.tolist())}
    elif builder.layout.is_sequence and _is_flat(value.shape[2:-1], given, sides, axis=0):
        given |= {key: given[key][1] for key in FOR_EACH_AXIS}
        ours |= {"padding": short(sides[2:]), "kind": [*spelled_kinds("onnx", operator.kind)][1]}
    layer = read_spelled("onnx", operator.kind, given, **ours)
    params = {} if weight is None else folding.weights(weight, bias)
    return folding.on_maps(builder, layer, value, 1, **params)


def _is_flat(lengths: tuple[int, ...], given: dict[str, Any], sides: list[int], axis: int) -> bool:
    """Whether the maps and the window are one cell across on this axis."""
    is_thin = lengths in ((), (1,)) and given["kernel_shape"][axis] == 1
    return is_thin and not any(sides[2 * axis : 2 * axis + 2])


def _is_a_column(builder: Builder, value: Value, given: dict[str, Any], sides: list[int]) -> bool:
    is_long = builder.layout.is_sequence and value.cells.ndim == 4 and value.shape[2] > 1
    return is_long and _is_flat(value.shape[3:], given, sides, axis=1)


def _turned(given: Any) -> Any:
    if isinstance(given, Value):
        return given.with_cells(given.cells.swapaxes(2, 3))
    return given.swapaxes(2, 3) if given is not None and given.ndim == 4 else given


def _padding(operator: Operator, lengths: tuple[int, ...]) -> list[int]:
    """Before and after, for each axis in turn."""
    get: Any = operator.attributes.get
    steps = get("kernel_shape"), get("strides"), get("dilations")
    axes = [Axis(*numbers) for numbers in zip(lengths, *steps, strict=True)]
    way = get("auto_pad") or "NOTSET"
    if way not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise UserError(f"there is no auto_pad {way!r}.")
    if way == "VALID" or (way == "NOTSET" and not get("output_shape")):
        pads = get("pads") if way == "NOTSET" and get("pads") else [0] * 2 * len(axes)
        return [pads[place + end] for place in range(len(axes)) for end in (0, len(axes))]
    sides: list[int] = []
    for place, axis in enumerate(axes):
        if operator.kind == "ConvTranspose":
            wanted = get("output_shape", [])[-len(axes) :] or [a.length * a.stride for a in axes]
            full = (axis.length - 1) * axis.stride + axis.span + get("output_padding")[place]
            needed = full - wanted[place]
            if needed < 0 and not get("output_shape"):
                raise Lacking("runtimes differ on auto_pad with this stride. Give it pads.")
        else:
            needed = _needed_for_same(operator, axis)
        less, more = max(0, needed // 2), needed - max(0, needed // 2)
        sides += (less, more) if way == "SAME_UPPER" or needed < 0 else (more, less)
    return sides


def _needed_for_same(operator: Operator, axis: Axis) -> int:
    """The padding that gives length ÷ stride positions, rounded up."""
    last_start = (axis.length - 1) // axis.stride * axis.stride
    needed = last_start + axis.span - axis.length
    # For pools, onnxruntime takes padding below 0 as a crop, and leaves the gaps out of its sum.
    if operator.kind != "Conv" and (needed < -1 or axis.span > axis.size):
        raise UserError("runtimes differ on auto_pad with this stride or dilation. Give it pads.")
    return max(needed, 0)


def resize(builder: Builder, operator: Operator) -> Value:
    """ONNX has dozens of ways to place the new cells, of which many agree at usual sizes. It is
    read if some upsampling layer takes the same shares of the same cells."""
    get = operator.attributes.get
    mode = MODES.get(get("mode", "nearest"))
    if mode is None:
        raise Lacking(f"cnnviz has no {get('mode')!r} resizing, only nearest and linear.")
    require_default(operator.attributes, antialias=0)
    value = operator.data
    scales, sizes = _new_size(operator, value)
    changed = np.flatnonzero(np.not_equal(scales, 1))
    axis = 1 if changed.size and changed[-1] == len(sizes) - 1 else -1
    if axis == -1 and 1 not in changed:
        axis = arranging.channel_axis(builder, value)
    if scales[0] != 1 or scales[axis] != 1:
        raise UserError("cnnviz resizes only the height and width of maps.")
    lengths = arranging.channels_first(value, axis).shape[2:]
    scales, sizes = ([1, *np.delete(each, [0, axis]).tolist()][-2:] for each in (scales, sizes))
    wanted = [_places(operator, *numbers) for numbers in zip(lengths, sizes, scales, strict=True)]
    by_scale, by_size = {"scale": short(scales)}, {"size": short(sizes)}
    is_whole = all(float(scale).is_integer() for scale in scales)
    for how in (by_scale, by_size) if is_whole else (by_size, by_scale):
        for align_corners in (False, True):
            layer = Upsample(**how, mode=mode, align_corners=align_corners)
            if _resamples_so(layer, lengths, wanted):
                return folding.on_maps(builder, layer, value, axis)
    raise UserError(
        f"at this size, {get('coordinate_transformation_mode', 'half_pixel')!r} takes other cells "
        "than PyTorch's upsampling does, which is the one that cnnviz has."
    )


def _is_old(resize: Operator) -> bool:
    """Before opset 11 it had only scales, and one way to place the new cells."""
    return resize.kind == "Upsample" or resize.opset < 11


def _new_size(operator: Operator, value: Value) -> tuple[list[float], list[int]]:
    """The scale and the new length of every axis."""
    is_old = _is_old(operator)
    given_scales = operator.setting("scales", 1 if is_old else 2)
    given_sizes = None if is_old else operator.setting("sizes", 3)
    scales, sizes = [1.0] * value.cells.ndim, list(value.shape)
    axes = operator.attributes.get("axes", range(value.cells.ndim))
    policy = operator.attributes.get("keep_aspect_ratio_policy", "stretch")
    if given_sizes and policy != "stretch":
        ratios = [size / sizes[axis] for axis, size in zip(axes, given_sizes, strict=True)]
        scale = min(ratios) if policy == "not_larger" else max(ratios)
        for axis in axes:
            scales[axis], sizes[axis] = scale, int(sizes[axis] * scale + 0.5)
        return scales, sizes
    for axis, number in zip(axes, given_sizes or given_scales, strict=True):
        if not given_sizes:
            scales[axis], sizes[axis] = float(str(np.float32(number))), int(sizes[axis] * number)
        elif axis != 0:  # The batch stays as it is.
            scales[axis], sizes[axis] = number / sizes[axis], number
    return scales, sizes


def _places(operator: Operator, before: int, after: int, scale: float) -> Array:
    """For each new cell, the place among the old cells that it is taken from."""
    if not 0 < after <= limits.SIDE:
        raise UserError(f"it makes maps with a side of {after:,}.")
    is_old, get = _is_old(operator), operator.attributes.get
    way = "asymmetric" if is_old else get("coordinate_transformation_mode", "half_pixel")
    cells, middles = np.arange(after), (np.arange(after) + 0.5) / scale - 0.5
    ways = {
        "asymmetric": cells / scale,
        "half_pixel": middles,
        "pytorch_half_pixel": middles * (after > 1),
        "half_pixel_symmetric": middles + before / 2 * (1 - after / (scale * before)),
        "tf_half_pixel_for_nn": middles + 0.5,
        "align_corners": cells * (before - 1) / max(1, scale * before - 1),
    }
    if way not in ways:
        raise Lacking(f"cnnviz has no {way!r} resizing.")
    places = ways[way].round(9)
    if get("mode", "nearest") == "nearest":
        places = {
            "floor": np.floor(places),
            "ceil": np.ceil(places),
            "round_prefer_floor": np.ceil(places - 0.5),
            "round_prefer_ceil": np.floor(places + 0.5),
        }["floor" if is_old else get("nearest_mode", "round_prefer_floor")]
    return np.asarray(np.clip(places, 0, before - 1))


def _resamples_so(layer: Upsample, lengths: tuple[int, ...], wanted: list[Array]) -> bool:
    if layer.sides(*lengths) != tuple(map(len, wanted)):
        return False
    for axis, (before, places) in enumerate(zip(lengths, wanted, strict=True)):
        cells, shares = layer.shares_along(axis, before, len(places))
        if not np.allclose((cells * shares).sum(axis=1), places, rtol=1e-7, atol=1e-6):
            return False
    return True
