"""What PyTorch's layers are in cnnviz. Live modules and pasted code name their settings alike.

Most are read by their spellings. Here are those that PyTorch does its own way.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from cnnviz.core.arrays import Array, Shape, shape_text
from cnnviz.core.layers import KINDS, BatchNorm, Layer
from cnnviz.errors import UserError
from cnnviz.files.interop.refusals import Lacking
from cnnviz.files.interop.spelling import (
    Settings,
    clipping,
    layer_of,
    padding_setting,
    read_spelled,
    require_default,
    short,
    spelled_arguments,
    spelling_of,
    without_rank,
)

_POOL = "kernel_size stride padding"
# In order, for the classes that have more arguments than their spellings, or no spelling.
ARGUMENTS = {
    "Conv": f"in_channels out_channels {_POOL} dilation groups bias padding_mode",
    "MaxPool": f"{_POOL} dilation return_indices ceil_mode",
    "AvgPool": f"{_POOL} ceil_mode count_include_pad divisor_override",
    "AdaptiveAvgPool": "output_size",
    "AdaptiveMaxPool": "output_size return_indices",
    "BatchNorm": "num_features eps momentum affine track_running_stats",
    "Embedding": "num_embeddings embedding_dim padding_idx max_norm",
    "Dropout": "p inplace",
    "ZeroPad": "padding",
    "ConstantPad": "padding value",
    "ReflectionPad": "padding",
    "ReplicationPad": "padding",
    "Upsample": "size scale_factor mode align_corners recompute_scale_factor antialias",
    "UpsamplingNearest": "size scale_factor",
    "UpsamplingBilinear": "size scale_factor",
    "Hardtanh": "min_val max_val inplace",
    "Flatten": "start_dim end_dim",
    "Unflatten": "dim unflattened_size",
    "Identity": "",
}
# Functions whose class is not simply their name in capitals. F.pad has no class in PyTorch.
FUNCTION_CLASSES = {
    "interpolate": "Upsample",
    "upsample_nearest": "UpsamplingNearest2d",
    "upsample_bilinear": "UpsamplingBilinear2d",
    "pad": "Pad",
}
# After the tensor, for the functions whose arguments are not those of their class.
FUNCTION_ARGUMENTS = {
    "max_pool": f"{_POOL} dilation ceil_mode return_indices",
    "dropout": "p training inplace",
    "pad": "pad mode value",
}
PAD_MODES = {
    **dict.fromkeys(("ZeroPad", "ConstantPad", "constant"), "zeros"),
    **dict.fromkeys(("ReflectionPad", "reflect"), "reflect"),
    **dict.fromkeys(("ReplicationPad", "replicate"), "replicate"),
}
WIDTHS = ("in_channels", "in_features", "num_features")


def argument_names(kind: str) -> tuple[str, ...] | None:
    """The arguments of this class in order, or None if cnnviz lacks it."""
    eager = kind.removeprefix("Lazy")
    if (listed := ARGUMENTS.get(without_rank(eager))) is not None:
        names = tuple(listed.split())
    elif (spelled := spelled_arguments("torch", eager)) is not None:
        names = (*spelled, "inplace")
    else:
        return None
    return tuple(name for name in names if kind == eager or name not in WIDTHS)


def class_of_function(name: str) -> str | None:
    """MaxPool2d for max_pool2d. None for a function that is given weights, such as conv2d."""
    if name in FUNCTION_CLASSES:
        return FUNCTION_CLASSES[name]
    spellings = [spelling_of(kind, "torch") for kind in KINDS.values() if not kind.param_axes]
    classes = [each.name for each in spellings if each] + ["Hardtanh", "Dropout1d"]
    classes += [f"Adaptive{how}Pool1d" for how in ("Avg", "Max")]
    return next((each for each in classes if each.lower() == name.replace("_", "")), None)


def function_arguments(name: str) -> tuple[str, ...]:
    """After the tensor, for a function that has a class."""
    if listed := FUNCTION_ARGUMENTS.get(without_rank(name)):
        return tuple(listed.split())
    return argument_names(class_of_function(name) or "") or ()


def torch_layers(
    kind: str, settings: Settings, shape: Shape, is_sequence: bool = False
) -> list[Layer]:
    """`shape` is cnnviz's for what it gets. A sequence is (C, L) to PyTorch, and (C, 1, L) here."""
    kind, get = kind.removeprefix("Lazy"), settings.get
    is_sequence = is_sequence or kind.endswith("1d")
    require_default(settings, return_indices=False)
    match plain := without_rank(kind):
        case "Conv":
            return _conv(kind, settings, shape)
        case "ConvTranspose":
            require_default(settings, padding_mode="zeros")
        case "MaxPool":
            return [read_spelled("torch", kind, {**settings, "stride": get("stride") or None})]
        case "AvgPool":
            return _average_pool(kind, {**settings, "stride": get("stride") or None}, is_sequence)
        case "AdaptiveAvgPool" | "AdaptiveMaxPool":
            return _adaptive_pool(plain, get("output_size"), shape, is_sequence)
        case "BatchNorm":
            require_default(settings, track_running_stats=True)
            kind = "BatchNorm2d"
        case "Embedding":
            require_default(settings, max_norm=None)
        case "Dropout" if kind != plain:
            kind = "Dropout" if len(shape) == 1 else "Dropout2d"
        case "Softmax" | "LogSoftmax":
            last = -1 if len(shape) == 1 else -2 if is_sequence else -3
            return [
                read_spelled(
                    "torch", plain, {"dim": 1 if get("dim") in (None, last) else get("dim")}
                )
            ]
        case "Pad":
            return _pad(settings["pad"], get("mode", "constant"), get("value"), is_sequence)
        case _ if plain in PAD_MODES:
            padding = settings["padding"]
            sides = [padding] * (2 if is_sequence else 4) if isinstance(padding, int) else padding
            return _pad(sides, plain, get("value"), is_sequence)
        case "Upsample":
            return _upsample(settings, shape, is_sequence)
        case "UpsamplingNearest":
            return _upsample(settings, shape, False)
        case "UpsamplingBilinear":
            return _upsample({**settings, "mode": "bilinear", "align_corners": True}, shape, False)
        case "Hardtanh":
            return clipping(get("min_val", -1.0), get("max_val", 1.0))
        case "Flatten":
            require_default(settings, start_dim=1, end_dim=-1)
        case "Identity":
            return []
    return [read_spelled("torch", kind, settings)]


def torch_shapes(layer: Layer, shapes: Sequence[Shape]) -> dict[str, Shape]:
    """The shapes that its weights have in PyTorch, where a 1-D filter has no rows."""
    return {
        key: (*shape[:2], shape[3]) if layer.along_a_row and len(shape) == 4 else shape
        for key, shape in layer.param_shapes(shapes).items()
    }


def torch_params(
    layer: Layer, shapes: Sequence[Shape], tensors: Mapping[str, Array]
) -> dict[str, Array]:
    """A layer's weights, from its module's own entries in a state dict."""
    if isinstance(layer, BatchNorm):  # With affine=False, it neither scales nor shifts.
        tensors = {"weight": np.ones(shapes[0][0]), "bias": np.zeros(shapes[0][0]), **tensors}
    for key, shape in torch_shapes(layer, shapes).items():
        if key not in tensors or tensors[key].shape != shape:
            raise UserError(f"its {key} should be {shape_text(shape)}.")
    return {key: tensors[key].reshape(shape) for key, shape in layer.param_shapes(shapes).items()}


def _conv(kind: str, settings: Settings, shape: Shape) -> list[Layer]:
    conv = read_spelled("torch", kind, settings)
    conv = replace(conv, padding=0) if conv.padding == "valid" else conv
    mode = settings.get("padding_mode", "zeros")
    if mode == "zeros" or conv.padding == 0:
        return [conv]
    window = conv.window([shape])
    sides = window.columns.before, window.columns.after, window.rows.before, window.rows.after
    return [*_pad(sides, mode, 0, False), replace(conv, padding=0)]


def _average_pool(kind: str, settings: Settings, is_sequence: bool) -> list[Layer]:
    pool = read_spelled("torch", kind, settings)
    divisor = settings.get("divisor_override")
    if divisor is None or is_sequence:
        return [replace(pool, count_padding=pool.count_padding and pool.padding != 0)]
    window = {key: getattr(pool, key) for key in ("size", "stride", "padding", "ceil_mode")}
    dividing = [] if divisor == 1 else [layer_of("rescale", scale=1 / divisor)]
    return [layer_of("sum_pool", **window), *dividing]


def _adaptive_pool(kind: str, size: Any, shape: Shape, is_sequence: bool) -> list[Layer]:
    wanted = (1, short(size)) if is_sequence else (size, size) if isinstance(size, int) else size
    if short(wanted) == 1:
        return [layer_of("global_average_pool" if "Avg" in kind else "global_max_pool")]
    sides = tuple(old if new is None else new for old, new in zip(shape[1:], wanted, strict=True))
    if "Avg" in kind:
        return [layer_of("adaptive_average_pool", size=short(sides))]
    window, left_over = np.divmod(shape[1:], np.maximum(sides, 1))
    if left_over.any():
        raise Lacking(f"cnnviz cannot cut {shape_text(shape[1:])} evenly into {shape_text(sides)}.")
    return [layer_of("max_pool", size=short(window.tolist()))]


def _pad(sides: Sequence[int], mode: str, value: Any, is_sequence: bool) -> list[Layer]:
    """PyTorch gives the last axis first. A margin below 0 is cut off."""
    if mode not in PAD_MODES or value:
        raise Lacking(f"cnnviz cannot pad with {f'{value}' if value else f'the mode {mode!r}'}.")
    if any(sides[2 if is_sequence else 4 :]):
        raise Lacking("cnnviz pads only the height and the width.")
    left, right, top, bottom = [*sides, 0, 0][:4]
    added = [max(side, 0) for side in (top, bottom, left, right)]
    cut = [max(-side, 0) for side in (top, bottom, left, right)]
    padding = layer_of("pad", padding=padding_setting(added), mode=PAD_MODES[mode])
    cropping = layer_of("crop", margins=padding_setting(cut))
    return [layer for layer, margins in ((padding, added), (cropping, cut)) if any(margins)]


def _upsample(settings: Settings, shape: Shape, is_sequence: bool) -> list[Layer]:
    require_default(settings, antialias=False)
    mode = settings.get("mode", "nearest")
    size, scale = settings.get("size"), settings.get("scale_factor")
    if mode not in ("nearest", "linear" if is_sequence else "bilinear"):
        raise Lacking(f"cnnviz has no {mode!r} upsampling, only nearest and bilinear.")
    if is_sequence:
        size, scale = (None if each is None else (1, short(each)) for each in (size, scale))
    if scale is not None and settings.get("recompute_scale_factor"):
        size, scale = [math.floor(side) for side in np.multiply(shape[1:], scale)], None
    mode = "nearest" if mode == "nearest" else "bilinear"
    return [
        read_spelled(
            "torch", "Upsample", {**settings, "size": size, "scale_factor": scale, "mode": mode}
        )
    ]
