"""From one pasted call to cnnviz's layers."""

import reprlib
from dataclasses import dataclass, field
from typing import Any

from cnnviz.core.layers import Add, Concatenate, Flatten, Layer
from cnnviz.errors import UserError
from cnnviz.files.architectures import make_layer
from cnnviz.files.foreign import keras_layers
from cnnviz.files.foreign.keras_layers import require_default, short
from cnnviz.files.pasted.signatures import FUNCTIONS, INPUTS, KERAS, KERAS_KINDS, TORCH
from cnnviz.files.pasted.values import Call, Flow, Unknown

SHAPES = ("shape", "input_shape", "batch_shape", "batch_input_shape", "input_dim")
# What a PyTorch layer says that it is given, which cnnviz works out for itself.
WIDTHS = ("in_channels", "in_features", "num_features")
HARMLESS = ("name", "dtype", "device", "seed", "batch_size", "inplace", "training")
USUAL_CLASSES = 10


@dataclass
class Translated:
    layers: list[Layer] = field(default_factory=list)
    name: str = ""
    # Without the batch, in the order in which Keras has it.
    shape: Any = None
    channels_first: bool = False
    # Zeros to put around the maps: top, bottom, left and right.
    margins: tuple[int, ...] = ()
    # A Reshape's new shape.
    reshape: Any = None
    width: Any = None
    notes: list[str] = field(default_factory=list)


def translate(call: Call, is_torch: bool, result: Translated) -> None:
    """Fills in the result. What it has found stays there if it then raises UserError."""
    kind = keras_layers.OTHER_NAMES.get(call.kind, call.kind)
    if call.name.startswith("operator."):
        result.layers = _arithmetic(kind, *call.args)
    elif kind in ("add", "concatenate", "cat", "concat"):
        axis = [*call.args[1:], *call.keywords.values()]
        axis = [number for number in axis if isinstance(number, int)] or [0 if is_torch else -1]
        if kind != "add" and axis[0] not in ((1, -3) if is_torch else (-1, 3)):
            raise UserError("cnnviz joins maps only along their channels.")
        result.layers = [Add() if kind == "add" else Concatenate()]
    elif kind in ("view", "reshape"):
        _view(call.args[1:], result)
    elif kind in FUNCTIONS:
        kind, names = FUNCTIONS[kind]
        settings = _settings(call, f"tensor {names}", result)
        if kind == "LeakyReLU" and not is_torch:
            settings.setdefault("negative_slope", 0.2)
        result.layers = _torch(kind, settings, result)
    elif kind in TORCH and (is_torch or kind not in KERAS):
        result.layers = _torch(kind, _settings(call, TORCH[kind], result), result)
    else:
        result.layers = _keras(kind, call, result)


def _settings(call: Call, order: str, result: Translated) -> dict[str, Any]:
    names = order.split()
    if len(call.args) > len(names):
        raise UserError(f"it has {len(call.args)} arguments, and {len(names)} are understood.")
    settings = dict(zip(names, call.args, strict=False)) | call.keywords
    if isinstance(settings.get("name"), str):
        result.name = settings["name"]
    for key, value in list(settings.items()):
        if key in WIDTHS:
            result.width = value
        elif key in (*SHAPES, *HARMLESS, "tensor", "activation"):
            continue
        elif key not in names:
            result.notes.append(f"{key}={_text(value)} is left out.")
        elif key in ("units", "out_features") and _is_unknown(value):
            result.notes.append(f"{_text(value)} is not set here, so {USUAL_CLASSES} is used.")
            settings[key] = USUAL_CLASSES
        elif _is_unknown(value):
            raise UserError(f"{key} is {_text(value)}, which is not set here.")
    return settings


def _keras(kind: str, call: Call, result: Translated) -> list[Layer]:
    given = ({"shape": call.args[0]} if kind in INPUTS and call.args else {}) | call.keywords
    for key in SHAPES:
        if (shape := given.get(key)) is not None:
            has_batch = key.startswith("batch") and isinstance(shape, list | tuple)
            result.shape = shape[1:] if has_batch else shape
    if kind in keras_layers.TRAINING_ONLY:
        raise UserError("it acts only in training, and cnnviz has no such layer.")
    if kind not in KERAS_KINDS:
        raise UserError("cnnviz has no such layer.")
    settings = _settings(call, KERAS[kind], result)
    if call.kind == "Convolution2D" and [type(arg) for arg in call.args] == [int] * 3:
        result.notes.append("its third number is read as the stride. In Keras 1 it was the width.")
    result.channels_first = settings.get("data_format") == "channels_first"
    if settings.get("axis", -1) not in (-1, 3) and (kind, settings["axis"]) != ("Softmax", 1):
        result.notes.append(f"axis={_text(settings['axis'])} is taken to mean the channels.")
    if kind == "ZeroPadding2D":
        result.margins = keras_layers.margins(settings.get("padding", 1))
    elif kind == "Reshape":
        result.reshape = tuple(settings["target_shape"])
    elif kind not in INPUTS:
        bend = _activation(settings.pop("activation", None), result)
        return [*keras_layers.plain_layers(kind, settings), *bend]
    return []


def _activation(given: Any, result: Translated) -> list[Layer]:
    """A layer is still worth having when its activation is not understood."""
    try:
        if isinstance(given, Call):
            return _keras(given.kind, given, Translated(notes=result.notes))
        name = given.text.rpartition(".")[2] if isinstance(given, Unknown) else given
        return keras_layers.activation(name if name is None else _text(name).strip("'"))
    except UserError as error:
        result.notes.append(f"{error} The activation is left out.")
        return []


def _torch(kind: str, settings: dict[str, Any], result: Translated) -> list[Layer]:
    get = settings.get
    window = {"size": short(get("kernel_size")), "padding": short(get("padding", 0))}
    pool = window | {"stride": short(get("stride")), "ceil_mode": get("ceil_mode", False)}
    dilation = {"dilation": short(get("dilation", 1))}
    made: dict[str, Any]
    match kind.removeprefix("Lazy"):
        case "Conv2d":
            require_default(settings, groups=1, padding_mode="zeros")
            made = {"kind": "conv", "filters": get("out_channels"), **window, **dilation}
            made |= {"stride": short(get("stride", 1)), "bias": get("bias", True)}
        case "Linear":
            made = {"kind": "dense", "units": get("out_features"), "bias": get("bias", True)}
        case "MaxPool2d":
            require_default(settings, return_indices=False)
            made = {"kind": "max_pool", **pool, **dilation}
        case "AvgPool2d":
            require_default(settings, divisor_override=None)
            counts = get("count_include_pad", True) and window["padding"] != 0
            made = {"kind": "average_pool", **pool, "count_padding": counts}
        case "AdaptiveAvgPool2d" | "AdaptiveMaxPool2d":
            if (size := short(get("output_size"))) != 1:
                raise UserError(
                    f"cnnviz pools only to 1 × 1. Maps of size {_text(size)} need no pooling."
                )
            made = {"kind": "global_average_pool" if "Avg" in kind else "global_max_pool"}
        case "BatchNorm1d" | "BatchNorm2d":
            made = {"kind": "batch_norm", "epsilon": get("eps", 1e-5)}
            made["momentum"] = get("momentum", 0.1)
        case "LeakyReLU":
            made = {"kind": "leaky_relu", "leak": get("negative_slope", 0.01)}
        case "Softmax" | "LogSoftmax":
            if get("dim") not in (None, 1, -1):
                raise UserError(f"dim={_text(get('dim'))} is not the classes.")
            made = {"kind": "softmax" if kind == "Softmax" else "log_softmax"}
        case "Dropout" | "Dropout2d":
            if kind == "Dropout2d":
                result.notes.append("it drops whole channels; here it drops single cells.")
            made = {"kind": "dropout", "rate": get("p", 0.5)}
        case "Flatten":
            require_default(settings, start_dim=1, end_dim=-1)
            made = {"kind": "flatten"}
        case "ZeroPad2d":
            require_default(settings, mode="constant", value=0)
            sides = settings["padding"]
            left, right, top, bottom = (sides,) * 4 if isinstance(sides, int) else sides
            result.margins = top, bottom, left, right
            return []
        case "Identity":
            return []
        case _:
            made = {"kind": kind.lower()}
    return [make_layer(made)]


def _view(shape: list[Any], result: Translated) -> None:
    shape = list(shape[0]) if len(shape) == 1 and isinstance(shape[0], list | tuple) else shape
    if len(shape) == 2:
        result.layers = [Flatten()]
    else:
        result.reshape, result.channels_first = tuple(shape[1:]), True


def _arithmetic(sign: str, left: Any, right: Any) -> list[Layer]:
    if sign == "Add" and isinstance(left, Flow) and isinstance(right, Flow):
        return [Add()]
    number = left if sign in ("Add", "Mult") and isinstance(right, Flow) else right
    if not isinstance(number, int | float) or sign not in ("Add", "Sub", "Mult", "Div"):
        raise UserError("this arithmetic is not understood.")
    if sign in ("Add", "Sub"):
        return [make_layer({"kind": "rescale", "offset": number if sign == "Add" else -number})]
    return [make_layer({"kind": "rescale", "scale": number if sign == "Mult" else 1 / number})]


def _is_unknown(value: Any, depth: int = 2) -> bool:
    if isinstance(value, list | tuple):
        return not depth or len(value) > 4 or any(_is_unknown(item, depth - 1) for item in value)
    return not isinstance(value, int | float | str | None)


def _text(value: Any) -> str:
    return reprlib.repr(value)
