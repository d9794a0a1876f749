"""What Keras's layers are in cnnviz. A saved file and pasted code name their settings alike.

Most are read by their spellings. Here are those that Keras does its own way.
"""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from cnnviz.core.arrays import Shape
from cnnviz.core.layers import KINDS, Flatten, Layer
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
    spelled_kinds,
    without_rank,
)

OTHER_NAMES = {
    "Convolution2DTranspose": "Conv2DTranspose",
    "BatchNormalizationV1": "BatchNormalization",
    **{
        f"{other}{rank}": f"{usual}{rank}"
        for rank in ("1D", "2D")
        for other, usual in {
            "Convolution": "Conv",
            "SeparableConvolution": "SeparableConv",
            "MaxPool": "MaxPooling",
            "AvgPool": "AveragePooling",
            "GlobalMaxPool": "GlobalMaxPooling",
            "GlobalAvgPool": "GlobalAveragePooling",
        }.items()
    },
}
# These pass their input on unchanged, except in training.
TRAINING_ONLY = {
    "ActivityRegularization",
    "AlphaDropout",
    "GaussianDropout",
    "GaussianNoise",
    "RandomBrightness",
    "RandomContrast",
    "RandomFlip",
    "RandomHue",
    "RandomRotation",
    "RandomSaturation",
    "RandomShear",
    "RandomTranslation",
    "RandomZoom",
}
PACKAGES = ("keras", "tf_keras", "tensorflow")
OTHER_ACTIVATIONS = {
    "swish": "silu",
    "hard_swish": "hard_silu",
    # Keras keeps tf.nn.softmax and tf.nn.log_softmax under these inner names.
    "softmax_v2": "softmax",
    "log_softmax_v2": "log_softmax",
}
# Words for activations that are also layers, with the settings that the word means.
ACTIVATION_LAYERS: dict[str, tuple[str, Settings]] = {
    "relu": ("ReLU", {}),
    "relu6": ("ReLU", {"max_value": 6}),
    "leaky_relu": ("LeakyReLU", {"negative_slope": 0.2}),
    "elu": ("ELU", {}),
    "softmax": ("Softmax", {}),
}
_SLIDING = "kernel_size strides padding"
# In order, for the layers that have more arguments than their spellings, or no spelling.
ARGUMENTS = {
    "Conv": f"filters {_SLIDING} data_format dilation_rate groups activation use_bias",
    "Conv2DTranspose": f"filters {_SLIDING} output_padding data_format dilation_rate activation "
    "use_bias",
    "DepthwiseConv": f"{_SLIDING} depth_multiplier data_format dilation_rate activation use_bias",
    "SeparableConv": f"filters {_SLIDING} data_format dilation_rate depth_multiplier activation "
    "use_bias",
    "Dense": "units activation use_bias",
    "MaxPooling": "pool_size strides padding data_format",
    "AveragePooling": "pool_size strides padding data_format",
    "GlobalMaxPooling": "data_format keepdims",
    "GlobalAveragePooling": "data_format keepdims",
    "UpSampling": "size data_format interpolation",
    "ZeroPadding": "padding data_format",
    "Cropping": "cropping data_format",
    "SpatialDropout": "rate data_format",
    "Resizing": "height width interpolation crop_to_aspect_ratio pad_to_aspect_ratio antialias",
    "BatchNormalization": "axis momentum epsilon",
    "ReLU": "max_value negative_slope threshold",
    "LeakyReLU": "negative_slope alpha",
    "Softmax": "axis",
    "Concatenate": "axis",
    "Flatten": "data_format",
    "Identity": "",
}


def arguments(kind: str) -> tuple[str, ...] | None:
    """Its arguments in order, or None if cnnviz lacks the layer."""
    if (names := ARGUMENTS.get(without_rank(kind))) is not None:
        return tuple(names.split())
    return spelled_arguments("keras", kind)


def plain_layers(kind: str, settings: Settings, shape: Shape | None = None) -> list[Layer]:
    """Only what the layer computes. Where it keeps its channels is the caller's concern.

    `shape` is cnnviz's for what the layer gets. Only a few layers need it.
    """
    layers = _without_activation(kind, settings, shape)
    return [*layers, *activation(settings.get("activation"))]


def _without_activation(kind: str, settings: Settings, shape: Shape | None) -> list[Layer]:
    get, is_1d = settings.get, kind.endswith("1D")
    require_default(settings, lora_rank=None, quantization_config=None)
    match without_rank(kind):
        case "Conv":
            return _conv(kind, settings)
        case "DepthwiseConv" | "SeparableConv":
            return _separable(kind, settings, shape)
        case "Conv2DTranspose":
            return _transposed(settings)
        case "MaxPooling" | "AveragePooling":
            pool = read_spelled("keras", kind, settings, padding=_padding(settings))
            return [replace(pool, stride=None) if pool.stride == pool.size else pool]
        case "GlobalMaxPooling" | "GlobalAveragePooling":
            pool = read_spelled("keras", kind.replace("1D", "2D"), {})
            return [pool] if get("keepdims") else [pool, Flatten()]
        case "UpSampling":
            if (mode := get("interpolation", "nearest")) not in ("nearest", "bilinear"):
                raise Lacking(f"cnnviz has no {mode!r} upsampling, only nearest and bilinear.")
            size = get("size", 2)
            return [layer_of("upsample", scale=short((1, size) if is_1d else size), mode=mode)]
        case "Resizing":
            return _resizing(settings, shape)
        case "ZeroPadding":
            return [layer_of("pad", padding=padding_setting(margins(get("padding", 1), is_1d)))]
        case "Cropping":
            cut = margins(get("cropping", 1 if is_1d else 0), is_1d)
            return [layer_of("crop", margins=padding_setting(cut))]
        case "SpatialDropout":
            return [read_spelled("keras", "SpatialDropout2D", settings)]
        case "BatchNormalization":
            require_default(settings, renorm=False)
            # Keras's momentum is the share that is kept; cnnviz's the share that moves.
            return [
                read_spelled("keras", kind, settings, momentum=round(1 - get("momentum", 0.99), 9))
            ]
        case "ReLU":
            if leak := get("negative_slope", 0):
                require_default(settings, max_value=None, threshold=0)
                return [layer_of("leaky_relu", leak=leak)]
            require_default(settings, threshold=0)
            return clipping(0, math.inf if get("max_value") is None else settings["max_value"])
        case "LeakyReLU":
            return [read_spelled("keras", kind, {"negative_slope": get("alpha"), **settings})]
        case "Rescaling":
            return [layer_of("rescale", scale=get("scale"), offset=get("offset", 0.0))]
        case "Activation" | "Identity":
            return []
    return [read_spelled("keras", kind, settings)]


def _conv(kind: str, settings: Settings, **ours: Any) -> list[Layer]:
    conv = read_spelled("keras", kind, settings, padding=_padding(settings), **ours)
    if settings.get("padding") == "causal":  # All before, so that no cell sees what follows it.
        conv = replace(conv, padding=(conv.dilation * (conv.size - 1), 0))
    return [conv]


def _separable(kind: str, settings: Settings, shape: Shape | None) -> list[Layer]:
    """Each channel has its own filters. A separable layer then mixes them, 1 × 1."""
    if shape is None:
        raise UserError("the number of channels that it gets is not known.")
    conv, is_separable = f"Conv{kind[-2:]}", kind.startswith("Separable")
    filters = shape[0] * settings.get("depth_multiplier", 1)
    if not is_separable:
        return _conv(conv, settings, filters=filters, groups=shape[0])
    mixing = {key: settings.get(key) for key in ("filters", "use_bias")}
    depthwise = _conv(conv, settings, filters=filters, groups=shape[0], bias=False)
    return [*depthwise, read_spelled("keras", conv, mixing, size=1)]


def _transposed(settings: Settings) -> list[Layer]:
    extra = settings.get("output_padding")
    layer = read_spelled("keras", "Conv2DTranspose", settings, padding=_padding(settings))
    size, stride, dilation = (
        np.broadcast_to(n, 2) for n in (layer.size, layer.stride, layer.dilation)
    )
    span = dilation * (size - 1) + 1
    if layer.padding != "same" and extra is None:
        return [replace(layer, output_padding=short(np.maximum(stride - span, 0).tolist()))]
    if layer.padding != "same" or extra is None:
        return [layer]
    # Keras cuts this much off the two ends together, and the odd cell off the far one.
    cut = span - span % 2 - np.broadcast_to(extra, 2)
    before = np.maximum(cut // 2, 0)
    sides = np.stack([before, np.maximum(cut - before, 0)], axis=1).ravel().tolist()
    added = short(np.maximum(-cut, 0).tolist())
    return [replace(layer, padding=padding_setting(sides), output_padding=added)]


def _resizing(settings: Settings, shape: Shape | None) -> list[Layer]:
    size = settings["height"], settings["width"]
    if shape and shape[1:] == size:
        return []
    switches = dict.fromkeys(("crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias"), False)
    mode = settings.get("interpolation", "bilinear")
    # Keras picks other cells than PyTorch as the nearest, unless each is simply repeated.
    repeats = shape is not None and not np.mod(size, shape[1:]).any()
    require_default(
        settings, **switches, interpolation=mode if mode == "nearest" and repeats else "bilinear"
    )
    return [layer_of("upsample", size=short(size), mode=mode)]


def activation(name: Any) -> list[Layer]:
    if isinstance(name, dict):  # A function or a layer, as Keras saves one.
        is_function = name.get("class_name") == "function"
        called = name.get("config" if is_function else "class_name")
        if not (is_from_keras(name) or str(called).endswith("softmax_v2")):
            raise Lacking(f"cnnviz has no activation {called!r} of your own.")
        if not is_function:
            layers = plain_layers(str(called), name["config"])
            if all(layer.keeps_places and not layer.param_axes for layer in layers):
                return layers
        name = called
    if name in (None, "linear"):
        return []
    name = OTHER_ACTIVATIONS.get(name, name)
    if name in ACTIVATION_LAYERS:
        return plain_layers(*ACTIVATION_LAYERS[name])
    for tag, spelling in spelled_kinds("keras", "Activation").items():
        if spelling.fixed.get("activation") == name:
            return [KINDS[tag]()]
    raise Lacking(f"cnnviz has no activation {name!r}.")


def is_from_keras(entry: Settings) -> bool:
    """Whether a saved class or function is Keras's own. An .h5 file does not name modules."""
    module = entry.get("module", "keras")
    return str(module).partition(".")[0] in PACKAGES


def margins(setting: Any, is_1d: bool = False) -> tuple[int, ...]:
    """ZeroPadding's or Cropping's setting as top, bottom, left and right."""
    if is_1d:
        setting = 0, setting
    rows, columns = (setting, setting) if isinstance(setting, int) else setting
    sides = [(side, side) if isinstance(side, int) else side for side in (rows, columns)]
    (top, bottom), (left, right) = sides
    return top, bottom, left, right


def _padding(settings: Settings) -> Any:
    padding = str(settings.get("padding", "valid")).lower()
    return 0 if padding in ("valid", "causal") else padding
