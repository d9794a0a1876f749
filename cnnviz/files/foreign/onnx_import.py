"""An ONNX file as an ordinary network."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx

from cnnviz import limits
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Shape, shape_text
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.files.foreign import onnx_constants, onnx_file
from cnnviz.files.foreign.builder import MALFORMED, Builder, Value, blaming
from cnnviz.files.foreign.onnx_constants import ON_CONSTANTS, REARRANGING, Operator
from cnnviz.files.foreign.onnx_export import onnx_model
from cnnviz.files.foreign.onnx_operators import ON_VALUES


@np.errstate(all="ignore")  # Weights that are not finite are refused by name.
def read_onnx(path: Path) -> Network:
    """Call this inside `reading`."""
    try:
        return _read(path)
    except UserError:
        raise
    except (*MALFORMED, msgspec.MsgspecError, onnx.checker.ValidationError) as error:
        raise UserError("it is damaged: it does not follow ONNX's rules.") from error


def _read(path: Path) -> Network:
    model = onnx_file.open_model(path)
    details, output = onnx_file.details_of(model), onnx_file.main_output(model.graph)
    graph = Graph(model, output, path.parent, keeps_names=details is not None)
    faults = []
    for shape, channels_last in _layouts(graph.sides[1:], is_ours=details is not None):
        try:
            network = graph.build(shape, channels_last, path.stem)
            break
        except UserError as error:
            faults.append((graph.reached, str(error)))
    else:
        written = _as_written(model, graph, details, path.stem) if details else None
        if written is None:
            raise UserError(max(faults, key=lambda fault: fault[0])[1])
        network = written
    if details is not None:
        known = msgspec.structs.asdict(details)
        del known["version"], known["layers"]
        return replace(network, **known)
    description = "Imported from ONNX."
    if len(model.graph.output) > 1:
        description += f" Of its {len(model.graph.output)} outputs, this is {output!r}."
    return replace(network, description=description, training={"imported": "ONNX"})


def _as_written(
    model: onnx.ModelProto, graph: "Graph", details: onnx_file.Details, name: str
) -> Network | None:
    """The layers that cnnviz noted in the file, if writing them again gives this very graph."""
    with suppress(UserError, KeyError):
        architecture = Architecture(graph.sides[1:], details.layers)
        params = {
            node.name: {key: graph.stored[f"{node.name}.{key}"] for key in node.param_shapes}
            for node in architecture
        }
        network = Network(architecture, params, name)
        again = onnx_model(network).graph
        again.name = model.graph.name
        if again == model.graph:
            return network
    return None


def _layouts(sides: list[int], is_ours: bool) -> list[tuple[Shape, bool]]:
    """What the input may be as (C, H, W), and whether its channels come last; likeliest first.

    The file does not say, but its first convolution or pooling works with only one of them.
    """
    if len(sides) == 3:
        first, last = (tuple(sides), False), ((sides[2], *sides[:2]), True)
        looks_last = sides[2] in (1, 3, 4) and sides[0] not in (1, 3) and not is_ours
        return [last, first] if looks_last else [first, last]
    side = math.isqrt(sides[0])
    if len(sides) == 2 or (len(sides) == 1 and side * side == sides[0]):
        return [((1, *sides) if len(sides) == 2 else (1, side, side), False)]
    raise UserError(f"its input is {shape_text(tuple(sides))} numbers, which is not a picture.")


class Graph:
    def __init__(
        self, model: onnx.ModelProto, output: str, folder: Path, keeps_names: bool
    ) -> None:
        self.output, self.folder, self.keeps_names = output, folder, keeps_names
        self.opset = onnx_file.opset_of(model)
        self.nodes = onnx_file.nodes_before(model.graph, [output])
        kinds = [
            node.op_type if node.domain in onnx_file.DOMAINS else f"{node.domain}.{node.op_type}"
            for node in self.nodes
        ]
        if unknown := sorted({*kinds} - {*ON_VALUES, *ON_CONSTANTS}):
            names = ", ".join(map(repr, unknown[:8]))
            raise UserError(f"it uses {names}, for which cnnviz has no layer.")
        used = {name for node in self.nodes for name in node.input}
        self.input, self.sides = onnx_file.picture_input(model.graph, used)
        self.stored = {
            tensor.name: onnx_file.read_tensor(tensor, folder)
            for tensor in model.graph.initializer
            if tensor.name in used
        }
        # How many nodes the last attempt got through.
        self.reached = 0

    def build(self, shape: Shape, channels_last: bool, name: str) -> Network:
        self.reached = 0
        builder = Builder(shape)
        cells = builder.whole(INPUT).cells
        cells = cells.transpose(0, 2, 3, 1) if channels_last else cells.reshape(1, *self.sides[1:])
        known: dict[str, Any] = {**self.stored, self.input: Value(INPUT, cells)}
        made = 0
        for node in self.nodes:
            with blaming(node.op_type, node.name or node.output[0]):
                builder.label = node.name if self.keeps_names else ""
                result = known[node.output[0]] = self._apply(builder, node, known)
            self.reached += 1
            made += result.size if isinstance(result, np.ndarray) else 0
            if made > limits.WEIGHTS:
                raise UserError(f"it has more weights than the limit of {limits.WEIGHTS:,}.")
        if not isinstance(known.get(self.output), Value):
            raise UserError(f"its output {self.output!r} is not made of layers' values.")
        return builder.finish(known[self.output], name)

    def _apply(
        self, builder: Builder, node: onnx.NodeProto, known: Mapping[str, Any]
    ) -> Value | Array:
        if missing := [name for name in node.input if name and name not in known]:
            raise UserError(f"it reads {missing[0]!r}, which cnnviz does not compute.")
        inputs: list[Any] = [known[name] if name else None for name in node.input]
        attributes = onnx_file.attributes_of(node, self.folder)
        if node.op_type == "BatchNormalization" and any(node.output[1:]):
            attributes["training_mode"] = 1  # Before opset 14, only its outputs say so.
        operator = Operator(node.op_type, inputs, attributes, self.opset)
        if not any(isinstance(given, Value) for given in inputs):
            return onnx_constants.evaluate(operator)
        value, batch = inputs[0], self.sides[0]
        if operator.kind == "Shape":
            return onnx_constants.shape_of(operator, (batch * value.shape[0], *value.shape[1:]))
        if operator.kind in REARRANGING:
            return builder.rearranged(value, onnx_constants.rearrange(operator, value.cells, batch))
        if operator.kind not in ON_VALUES:
            raise UserError("cnnviz has no layer that does this to a picture's values.")
        return ON_VALUES[operator.kind](builder, operator)
