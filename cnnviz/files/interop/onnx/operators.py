"""What ONNX's operators are in cnnviz, when they work on the picture.

Those that are listed here need more than their spellings say. Any other is read by its spelling.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx

from cnnviz.core import layers
from cnnviz.errors import UserError
from cnnviz.files.interop import arranging, folding
from cnnviz.files.interop.builder import Builder, Value
from cnnviz.files.interop.onnx import constants, windows
from cnnviz.files.interop.onnx.constants import REARRANGING, Operator
from cnnviz.files.interop.refusals import Lacking
from cnnviz.files.interop.spelling import padding_setting, read_spelled, spelled_kinds

REDUCTIONS = {
    "ReduceMean": layers.GlobalAveragePool(),
    "ReduceMax": layers.GlobalMaxPool(),
    "ReduceSum": layers.GlobalSumPool(),
}
TRAINING_MODE = "it was exported in training mode. Call model.eval() before exporting."
# Padding with a number is subtracting it, padding with 0 and adding it, which rounds a little.
LARGEST_FILL = 16
WHOLE_NUMBERS = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)


def is_known(kind: str) -> bool:
    return kind in ON_VALUES or bool(spelled_kinds("onnx", kind))


def apply(builder: Builder, operator: Operator) -> Value:
    if operator.kind in ON_VALUES:
        return ON_VALUES[operator.kind](builder, operator)
    if not is_known(operator.kind):
        raise Lacking("cnnviz has no layer that does this to a picture's values.")
    return _by_spelling(builder, operator)


def _by_spelling(builder: Builder, operator: Operator, **ours: Any) -> Value:
    """The operator's schema names its inputs. Those that are no settings are its weights."""
    schema = onnx.defs.get_schema(operator.kind, onnx.defs.onnx_opset_version())
    known = {
        name
        for spelling in spelled_kinds("onnx", operator.kind).values()
        for name in (*spelling.settings.values(), *spelling.fixed)
    }
    value, settings, weights = operator.data, dict(operator.attributes), []
    for name, given in settings.items():
        usual = schema.attributes[name].default_value
        if name not in known and not (usual.type and given == constants.attribute_value(usual)):
            raise Lacking(f"cnnviz cannot do {name}={given!r}.")
    for formal, given in zip(schema.inputs[1:], operator.inputs[1:], strict=False):
        if given is not None and formal.name in known:
            settings[formal.name] = given.tolist()
        elif given is not None:
            weights.append(given)
    layer = read_spelled("onnx", operator.kind, settings, **ours)
    params = dict(zip(layer.param_axes, weights, strict=True))
    return folding.apply(builder, layer, value, 1, **params)


def _rearrange(builder: Builder, operator: Operator) -> Value:
    return arranging.rearranged(builder, operator.data, partial(constants.rearrange, operator))


def _slice(builder: Builder, operator: Operator) -> Value:
    return arranging.picked(builder, operator.data, "cropped", partial(constants.sliced, operator))


def _repeat(builder: Builder, operator: Operator) -> Value:
    value, numbers = operator.data, operator.inputs[1].tolist()
    if operator.kind == "Tile":
        builder.count(value.cells.size * math.prod(numbers) // 4)
        return arranging.picked(builder, value, "repeated", lambda cells: np.tile(cells, numbers))
    if len(numbers) == value.cells.ndim and numbers[0] == operator.batch:
        numbers[0] = 1
    shape = np.broadcast_shapes(value.shape, numbers)
    return arranging.picked(builder, value, "repeated", partial(np.broadcast_to, shape=shape))


def _gather(builder: Builder, operator: Operator) -> Value:
    """A table's rows for the words' numbers, or else some cells of the picture's values."""
    (table, index), axis = operator.inputs, operator.attributes.get("axis", 0)
    if isinstance(index, Value):
        if isinstance(table, Value) or table.ndim != 2 or axis != 0:
            raise Lacking("cnnviz looks up only whole rows of a stored table.")
        layer = layers.Embedding(words=len(table), channels=table.shape[1])
        return folding.embedding(builder, layer, index, weight=table)
    builder.count(table.cells.size // table.shape[axis] * index.size // 4)
    how: Any = "repeated" if index.size > table.shape[axis] else "cropped"
    return arranging.picked(builder, table, how, lambda cells: np.take(cells, index, axis))


def _reduce(builder: Builder, operator: Operator) -> Value:
    axes = operator.setting("axes", 1, ())
    keeps = bool(operator.attributes.get("keepdims", 1))
    return folding.reduce(builder, REDUCTIONS[operator.kind], operator.data, axes, keeps)


def _dense(builder: Builder, operator: Operator) -> Value:
    value, weight, get = operator.data, operator.inputs[1], operator.attributes.get
    if get("transA") or weight.ndim != 2:
        raise UserError("cnnviz multiplies only a row of inputs by a table of weights.")
    weight = weight if get("transB") else weight.T
    if get("alpha", 1) != 1:
        weight = weight * get("alpha")
    bias = operator.input(2)
    if bias is not None:
        bias = np.broadcast_to(bias * get("beta", 1), (1, len(weight)))[0]
    return folding.dense(builder, value, weight, bias)


def _arithmetic(builder: Builder, operator: Operator) -> Value:
    left, right = operator.inputs
    is_whole = any(
        not isinstance(side, Value) and side.dtype.kind in "iu" for side in (left, right)
    )
    if is_whole and (operator.kind == "Div" or not operator.reads_words):
        raise UserError("it computes in whole numbers; cnnviz computes in float32.")
    return folding.arithmetic(builder, operator.kind, left, right)


def _formula(builder: Builder, operator: Operator) -> Value:
    return folding.function(builder, operator.kind, operator.name, *operator.inputs)


def _join(builder: Builder, operator: Operator) -> Value:
    if not all(isinstance(value, Value) for value in operator.inputs):
        raise UserError("cnnviz cannot join a constant to a layer's output.")
    if operator.kind == "Sum":
        return folding.add(builder, operator.inputs)
    return folding.concatenate(builder, operator.inputs, operator.attributes["axis"])


def _batch_norm(builder: Builder, operator: Operator) -> Value:
    if operator.attributes.pop("training_mode", None):
        raise Lacking(TRAINING_MODE)
    operator.attributes.pop("spatial", None)  # The weights' shapes show it.
    # ONNX's momentum is the share that is kept; cnnviz's the share that moves.
    moved = round(1 - operator.attributes.get("momentum", 0.9), 6)
    return _by_spelling(builder, operator, momentum=moved)


def _softmax(builder: Builder, operator: Operator) -> Value:
    value = operator.data
    # Before opset 13 it took all axes from the named one on, and the default differed.
    if operator.opset < 13:
        axes = list(range(value.cells.ndim))[operator.attributes.get("axis", 1) :]
    else:
        axes = [operator.attributes.get("axis", -1)]
    layer = layers.Softmax() if operator.kind == "Softmax" else layers.LogSoftmax()
    return folding.softmax(builder, layer, value, axes)


def _log(builder: Builder, operator: Operator) -> Value:
    return folding.logarithm(builder, operator.data)


def _negate(builder: Builder, operator: Operator) -> Value:
    return folding.rescale(builder, operator.data, -1.0)


def _dropout(builder: Builder, operator: Operator) -> Value:
    if operator.setting("training_mode", 2):
        raise Lacking(TRAINING_MODE)
    rate = round(float(operator.setting("ratio", 1, 0.5)), 7)
    return folding.cellwise(builder, layers.Dropout(rate=rate), operator.data)


def _hard_sigmoid(builder: Builder, operator: Operator) -> Value:
    value, get = operator.data, operator.attributes.get
    steepness, middle = get("alpha", 0.2), get("beta", 0.5)
    if middle != 0.5 or steepness <= 0:
        return folding.clip(builder, folding.rescale(builder, value, steepness, middle), 0, 1)
    is_usual = math.isclose(steepness, 1 / 6, rel_tol=1e-6)
    layer = layers.HardSigmoid() if is_usual else layers.HardSigmoid(steepness=steepness)
    return folding.cellwise(builder, layer, value)


def _clip(builder: Builder, operator: Operator) -> Value:
    if operator.kind == "Clip":
        low, high = operator.setting("min", 1, -math.inf), operator.setting("max", 2, math.inf)
        return folding.clip(builder, operator.data, np.ravel(low).item(), np.ravel(high).item())
    value, *bounds = sorted(operator.inputs, key=lambda given: not isinstance(given, Value))
    if len(bounds) != 1 or isinstance(bounds[0], Value) or bounds[0].size != 1:
        raise Lacking("cnnviz compares a layer's output only with one constant.")
    bound = bounds[0].item()
    low, high = (bound, math.inf) if operator.kind == "Max" else (-math.inf, bound)
    return folding.clip(builder, value, low, high)


def _pad(builder: Builder, operator: Operator) -> Value:
    mode, fill = operator.attributes.get("mode", "constant"), operator.setting("value", 2, 0)
    value, pads = operator.data, operator.setting("pads", 1)
    if not any(pads):
        return value
    if mode not in ("constant", "reflect", "edge"):
        raise Lacking(f"cnnviz has no {mode!r} padding.")
    axes = operator.setting("axes", 3, range(value.cells.ndim))
    margins = [(0, 0)] * value.cells.ndim
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        margins[axis] = before, after
    if mode == "constant":
        return _constant_pad(builder, value, margins, np.ravel(fill).item())
    axis = arranging.channel_axis(builder, value)
    axis = -axis if any(margins[axis]) else axis
    if any(margins[0]) or any(margins.pop(axis)):
        raise UserError("cnnviz pads only the height and width of maps.")
    sides = padding_setting([*margins[-2], *margins[-1]])
    layer = layers.Pad(padding=sides, mode="reflect" if mode == "reflect" else "replicate")
    return folding.on_maps(builder, layer, value, axis)


def _constant_pad(
    builder: Builder, value: Value, margins: list[tuple[int, int]], fill: float
) -> Value:
    if not fill:
        return arranging.zero_padded(builder, value, margins)
    if not abs(fill) <= LARGEST_FILL:
        raise Lacking(f"cnnviz cannot pad with {fill:g}.")
    padded = arranging.zero_padded(builder, folding.rescale(builder, value, 1.0, -fill), margins)
    return folding.rescale(builder, padded, 1.0, fill)


def _cast(builder: Builder, operator: Operator) -> Value:
    wanted, value = operator.attributes["to"], operator.data
    # Before the embedding, all numbers are whole already.
    is_for_words = wanted in WHOLE_NUMBERS and operator.reads_words
    is_for_words &= not any(step.params for step in builder.steps.values())
    if wanted not in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE) and not is_for_words:
        raise UserError("it rounds numbers; cnnviz computes in float32.")
    return value


ON_VALUES: dict[str, Callable[[Builder, Operator], Value]] = {
    "BatchNormalization": _batch_norm,
    "Log": _log,
    "Neg": _negate,
    "Dropout": _dropout,
    "HardSigmoid": _hard_sigmoid,
    "Pad": _pad,
    "Cast": _cast,
    "Slice": _slice,
    "Gather": _gather,
    **dict.fromkeys(REARRANGING, _rearrange),
    **dict.fromkeys(("Expand", "Tile"), _repeat),
    **dict.fromkeys(("Conv", "ConvTranspose", "MaxPool", "AveragePool"), windows.sliding),
    **dict.fromkeys(("Resize", "Upsample"), windows.resize),
    **dict.fromkeys(REDUCTIONS, _reduce),
    **dict.fromkeys(("Gemm", "MatMul"), _dense),
    **dict.fromkeys(folding.FUNCTIONS, _formula),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _arithmetic),
    **dict.fromkeys(("Sum", "Concat"), _join),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("Clip", "Min", "Max"), _clip),
}
