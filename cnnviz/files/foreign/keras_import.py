"""A Keras file as an ordinary network."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cnnviz.core import layers
from cnnviz.core.arrays import Array, Shape, shape_text
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.files.foreign import folding, keras_layers
from cnnviz.files.foreign.builder import MALFORMED, Builder, Value, blaming
from cnnviz.files.foreign.keras_file import KerasFile, Place, open_keras
from cnnviz.files.foreign.keras_layers import Settings

MODELS = ("Sequential", "Functional", "Model")
# Arithmetic written straight on tensors, as `x + skip`.
OPERATIONS = {"__operators__.add": "Add", "math.add": "Add", "Add": "Add"}
Entry = dict[str, Any]
Places = tuple[Place, ...]


@np.errstate(all="ignore")  # Weights that are not finite are refused by name.
def read_keras(path: Path) -> Network:
    """Call this inside `reading`."""
    path.open("rb").close()  # Past here, an OSError is h5py's word for damage.
    try:
        with open_keras(path) as file:
            return Importer(file).network(path.stem)
    except UserError:
        raise
    except (*MALFORMED, OSError, RuntimeError) as error:
        raise UserError("it is damaged: its layers or weights cannot be read.") from error


class Importer:
    def __init__(self, file: KerasFile) -> None:
        self.file = file
        self.left_out: list[str] = []
        if file.config["class_name"] not in MODELS:
            raise UserError(
                f"its model is a class of its own, {file.config['class_name']!r}, whose layers "
                "are joined by code that the file does not hold. Export it to ONNX."
            )
        self.sides = _input_sides(file.config)
        settings = [entry["config"] for entry in _all_entries(file.config)]
        self.channels_first = any(s.get("data_format") == "channels_first" for s in settings)
        self.builder = Builder(_picture_shape(self.sides, self.channels_first))

    def network(self, name: str) -> Network:
        cells = self.builder.whole(INPUT).cells
        if len(self.sides) == 3 and not self.channels_first:
            cells = cells.transpose(0, 2, 3, 1)
        output = self._model(self.file.config, Value(INPUT, cells.reshape(1, *self.sides)), ())
        description = f"Imported from Keras {self.file.version[:20]}".strip() + "."
        if self.left_out:
            kinds = ", ".join(dict.fromkeys(self.left_out))
            description += f" Left out, as they act only in training: {kinds}."
        network = self.builder.finish(output, name)
        return replace(network, description=description, training={"imported": "Keras"})

    def _model(self, model: Entry, value: Value, outer: Places) -> Value:
        counts: Counter[str] = Counter()
        placed = {}
        for entry in _entries(model):
            kind, name = entry["class_name"], entry["config"]["name"]
            placed[name] = entry, (*outer, Place(name, kind, counts[kind]))
            counts[kind] += 1
        if model["class_name"] == "Sequential":
            for entry, places in placed.values():
                value = self._layer(entry, [value], places)
            return value
        inputs = list(_tensors(model["config"]["input_layers"]))
        if len(inputs) != 1:
            raise UserError(f"it has {len(inputs)} inputs; cnnviz gives a network one picture.")
        reads = {name: _reads(entry) for name, (entry, _) in placed.items()}
        output = _main_output(list(_tensors(model["config"]["output_layers"])), reads)
        needed, known = _needed([output], reads) | {output}, {inputs[0]: value}
        for name, (entry, places) in placed.items():
            if name in needed and name not in known:
                if len(entry["inbound_nodes"]) > 1:
                    raise UserError(f"{name!r} is used twice; cnnviz's layers share no weights.")
                known[name] = self._layer(entry, [known[read] for read in reads[name]], places)
        return known[output]

    def _layer(self, entry: Entry, values: list[Value], places: Places) -> Value:
        kind, settings = str(entry["class_name"]), entry["config"]
        if kind in MODELS:
            [value] = values
            return self._model(entry, value, places)
        with blaming(
            settings.get("function", kind) if kind == "TFOpLambda" else kind, places[-1].name
        ):
            module = entry.get("module") or "keras"
            if kind == "TFOpLambda" or ".ops" in module:
                kind = (
                    OPERATIONS.get(settings.get("function", kind), "") if len(values) == 2 else ""
                )
            elif not module.startswith(("keras", "tf_keras", "tensorflow")):
                raise UserError("it is a class of its own, and nothing in a file is ever run.")
            if kind in ("Dropout", "BatchNormalization", *keras_layers.TRAINING_ONLY) and _trains(
                entry
            ):
                raise UserError("it is called with training=True, even when it predicts.")
            self.builder.label = places[-1].name
            return self._apply(keras_layers.OTHER_NAMES.get(kind, kind), settings, values, places)

    def _apply(self, kind: str, settings: Settings, values: list[Value], places: Places) -> Value:
        builder, value = self.builder, values[0]
        first = settings.get("data_format") == "channels_first"
        match kind:
            case "InputLayer":
                return value
            case _ if kind in keras_layers.TRAINING_ONLY:
                self.left_out.append(kind)
                return value
            case "Lambda":
                raise UserError("it is code, and nothing in a file is ever run.")
            case "Add":
                return folding.add(builder, values)
            case "Concatenate":
                return folding.concatenate(builder, values, settings.get("axis", -1))
            case "Flatten":
                cells = np.moveaxis(value.cells, 1, -1) if first else value.cells
                return builder.flat(Value(value.source, cells.reshape(1, -1)))
            case "Reshape":
                return builder.rearranged(value, value.cells.reshape(1, *settings["target_shape"]))
            case "Permute":
                return builder.rearranged(value, value.cells.transpose(0, *settings["dims"]))
            case "ZeroPadding2D":
                top, bottom, left, right = keras_layers.margins(settings["padding"])
                margins = [(0, 0), (top, bottom), (left, right)]
                margins.insert(1 if first else 3, (0, 0))
                return builder.padded(value, margins)
            case "Resizing" if value.shape[1 + first :][:2] == (
                settings["height"],
                settings["width"],
            ):
                return value
            case "Rescaling":
                scale, offset = (_numbers(settings.get(k, 0)) for k in ("scale", "offset"))
                if self.channels_first and scale.ndim == 1:
                    raise UserError("cnnviz rescales each channel only where channels come last.")
                return folding.scale_and_shift(builder, value, scale, offset, joins=False)
            case "Normalization":
                return self._normalization(settings, value, places)
        for number, layer in enumerate(keras_layers.plain_layers(kind, settings)):
            builder.label = f"{places[-1].name}_{layer.stem}" if number else places[-1].name
            value = self._plain(layer, settings, value, places)
        return value

    def _plain(
        self, layer: layers.Layer, settings: Settings, value: Value, places: Places
    ) -> Value:
        builder = self.builder
        match layer:
            case layers.Conv():
                kernel, *bias = self._weights(places, 1 + layer.bias)
                params = dict(
                    zip(("weight", "bias"), (kernel.transpose(3, 2, 0, 1), *bias), strict=False)
                )
                return self._sliding(layer, settings, value, params)
            case layers.Dense():
                kernel, *bias = self._weights(places, 1 + layer.bias)
                return folding.dense(builder, value, kernel.T, *bias)
            case layers.BatchNorm():
                keys = ["weight"] * settings.get("scale", True) + ["bias"] * settings.get(
                    "center", True
                )
                keys += layer.statistics
                params = dict(zip(keys, self._weights(places, len(keys)), strict=True))
                ones = np.ones(params["running_mean"].shape)
                [axis] = np.ravel(settings.get("axis", -1)).tolist()
                params = {"weight": ones, "bias": 0 * ones} | params
                return folding.batch_norm(builder, layer, value, axis, **params)
            case layers.Softmax() | layers.LogSoftmax():
                return folding.softmax(
                    builder, layer, value, np.ravel(settings.get("axis", -1)).tolist()
                )
            case layers.Flatten():
                return builder.rearranged(value, value.cells.reshape(1, -1))
            case _ if layer.stem == "pool":
                return self._sliding(layer, settings, value, {})
        return folding.cellwise(builder, layer, value)

    def _sliding(
        self, layer: layers.Layer, settings: Settings, value: Value, params: dict[str, Array]
    ) -> Value:
        if settings.get("data_format") == "channels_first":
            return folding.sliding(self.builder, layer, value, **params)
        maps = Value(value.source, value.cells.transpose(0, 3, 1, 2))
        result = folding.sliding(self.builder, layer, maps, **params)
        return Value(result.source, result.cells.transpose(0, 2, 3, 1))

    def _normalization(self, settings: Settings, value: Value, places: Places) -> Value:
        keras_layers.require_default(settings, invert=False)
        if settings.get("mean") is None:
            mean, variance, _ = self._weights(places, 3)
        else:
            mean, variance = _numbers(settings["mean"]), _numbers(settings["variance"])
        axis = settings.get("axis", -1)
        kept = [] if axis is None else [n % value.cells.ndim for n in np.ravel(axis)]
        shape = [side if n in kept else 1 for n, side in enumerate(value.shape)]
        mean, variance = (v.reshape(shape if v.size > 1 else ()) for v in (mean, variance))
        scale = np.asarray(1 / np.maximum(np.sqrt(variance.astype(np.float64)), 1e-7))
        shift = np.asarray(-mean * scale)
        return folding.scale_and_shift(self.builder, value, scale, shift, joins=False)

    def _weights(self, places: Places, count: int) -> list[Array]:
        weights = self.file.weights(places)
        if len(weights) != count:
            raise UserError(f"the file has {len(weights)} arrays of weights for it, not {count}.")
        return weights


def _entries(model: Entry) -> list[Entry]:
    config = model["config"]
    entries: list[Entry] = config if isinstance(config, list) else config["layers"]
    return entries


def _all_entries(model: Entry) -> Iterator[Entry]:
    for entry in _entries(model):
        yield from _all_entries(entry) if entry["class_name"] in MODELS else [entry]


def _input_sides(model: Entry) -> Shape:
    first: Entry = next(_all_entries(model), {"config": {}})["config"]
    own = model["config"] if isinstance(model["config"], dict) else {}
    built = (model.get("build_config") or {}).get("input_shape") or own.get("build_input_shape")
    for shape in (first.get("batch_shape"), first.get("batch_input_shape"), built):
        if isinstance(shape, list) and all(type(side) is int for side in shape[1:]):
            return tuple(shape[1:])
    raise UserError("it does not say how large its input is. Give its Input a fixed size.")


def _picture_shape(sides: Shape, channels_first: bool) -> Shape:
    if len(sides) == 3:
        return sides if channels_first else (sides[2], *sides[:2])
    if len(sides) == 2:
        return (1, *sides)
    if len(sides) == 1 and (side := math.isqrt(sides[0])) ** 2 == sides[0]:
        return 1, side, side
    raise UserError(f"its input is {shape_text(sides)} numbers, which is not a picture.")


def _tensors(given: Any) -> Iterator[str]:
    """The layers named by every [name, node, output] in some JSON, as Keras 2 or 3 nests them."""
    if isinstance(given, list) and [type(part) for part in given[:3]] == [str, int, int]:
        if given[2] != 0:
            raise UserError(f"it reads a second output of {given[0]!r}; a layer has only one.")
        yield given[0]
        given = given[3:]
    if isinstance(given, list | dict):
        for part in given.values() if isinstance(given, dict) else given:
            yield from _tensors(part)


def _reads(entry: Entry) -> list[str]:
    return list(_tensors(entry.get("inbound_nodes", [])))


def _needed(outputs: list[str], reads: dict[str, list[str]]) -> set[str]:
    """The layers that come before these."""
    needed: set[str] = set()
    for name in reversed(reads):
        needed.update(reads[name] if name in needed or name in outputs else ())
    return needed


def _main_output(outputs: list[str], reads: dict[str, list[str]]) -> str:
    """Of several, the first that no other is made from."""
    earlier = _needed(outputs, reads)
    return [output for output in outputs if output not in earlier][0]  # noqa: RUF015


def _trains(entry: Entry) -> bool:
    for call in entry.get("inbound_nodes", []):
        keywords = call["kwargs"] if isinstance(call, dict) else call[0][-1]
        if isinstance(keywords, dict) and keywords.get("training") is True:
            return True
    return False


def _numbers(setting: Any) -> Array:
    """Keras 3 wraps an array or a tuple in a description of it."""
    if isinstance(setting, dict):
        setting = setting["config"]["value"]
    return np.asarray(setting, np.float64)
