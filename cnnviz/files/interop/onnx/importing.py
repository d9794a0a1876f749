"""An ONNX file as an ordinary network."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx

from cnnviz import limits
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Shape
from cnnviz.core.layers import Reshape
from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files.interop.builder import Builder, Value
from cnnviz.files.interop.finishing import finish
from cnnviz.files.interop.layouts import InputLayout
from cnnviz.files.interop.onnx import constants as onnx_constants
from cnnviz.files.interop.onnx import file as onnx_file
from cnnviz.files.interop.onnx import operators as onnx_operators
from cnnviz.files.interop.onnx.constants import ON_CONSTANTS, REARRANGING, Operator
from cnnviz.files.interop.onnx.exporting import onnx_model
from cnnviz.files.interop.refusals import MALFORMED, Lacking, Refusals
from cnnviz.files.networks.architectures import make_layers
from cnnviz.files.storage.reading import as_text

FAULTS = (*MALFORMED, msgspec.MsgspecError, onnx.checker.ValidationError, onnx.defs.SchemaError)


@np.errstate(all="ignore")  # Weights that are not finite are refused by name.
def read_onnx(path: Path, input_shape: Shape | None = None) -> Network:
    """Call this inside `reading`."""
    try:
        return _read(path, input_shape)
    except UserError:
        raise
    except FAULTS as error:
        raise UserError("it is damaged: it does not follow ONNX's rules.") from error


def _read(path: Path, input_shape: Shape | None) -> Network:
    model, name = onnx_file.open_model(path), as_text(path.stem)
    details = onnx_file.details_of(model)
    graph = OnnxGraph(model, path.parent, is_ours=details is not None)
    written = _as_written(model, graph, details, name) if details and not input_shape else None
    network = written or graph.network(name, input_shape)
    if details is not None:
        known = msgspec.structs.asdict(details)
        del known["version"], known["layers"]
        return replace(network, **known)
    description = "Imported from ONNX."
    if len(model.graph.output) > 1:
        description += f" Of its {len(model.graph.output)} outputs, this is {graph.output!r}."
    return replace(network, description=description, training={"imported": "ONNX"})


def _as_written(
    model: onnx.ModelProto, graph: "OnnxGraph", details: onnx_file.Details, name: str
) -> Network | None:
    """The layers that cnnviz noted in the file, if writing them again gives this very graph."""
    with suppress(UserError, KeyError):
        architecture = Architecture(graph.sides, make_layers(details.layers))
        params = {
            node.name: {key: graph.stored[f"{node.owner}.{key}"] for key in node.param_shapes}
            for node in architecture
        }
        network = Network(architecture, params, name)
        again = onnx_model(network).graph
        again.name = model.graph.name
        arrays = [array for own in params.values() for array in own.values()]
        if again == model.graph and all(np.isfinite(array).all() for array in arrays):
            return network
    return None


class OnnxGraph:
    def __init__(self, model: onnx.ModelProto, folder: Path, is_ours: bool) -> None:
        """In a file that cnnviz wrote, the nodes have the layers' names."""
        self.folder, self.is_ours = folder, is_ours
        self.output = onnx_file.main_output(model.graph)
        self.opset = onnx_file.opset_of(model)
        self.nodes = onnx_file.nodes_before(model.graph, [self.output])
        used = {name for node in self.nodes for name in node.input}
        self.input, self.batch, self.sides = onnx_file.picture_input(model.graph, used)
        self.stored = {
            tensor.name: onnx_file.read_tensor(tensor, folder)
            for tensor in model.graph.initializer
            if tensor.name in used
        }
        tables = [self.stored.get(n.input[0]) for n in self.nodes if n.op_type == "Gather"]
        self.reads_words = any(table is not None and table.ndim == 2 for table in tables)
        # How many nodes the last attempt got through before its first fault.
        self._reached = 0

    def network(self, name: str, input_shape: Shape | None) -> Network:
        """The file does not say where its channels are, but only one way will fit its layers.
        Another may do so by reshaping the input, and is taken only if there is no better."""
        faults: dict[int, UserError] = {}
        reshaping: list[Network] = []
        for layout in self._layouts():
            self._reached = 0
            try:
                sides = layout.sides(self.sides, input_shape)
            except UserError:
                if not (faults or reshaping):
                    raise
                continue
            try:
                network = self._build(name, sides, layout)
            except UserError as error:
                # Without its traceback, which holds that attempt's arrays.
                faults.setdefault(self._reached, UserError(str(error)))
                continue
            if not _begins_by_reshaping(network):
                return network
            reshaping.append(network)
        if reshaping:
            return reshaping[0]
        raise faults[max(faults)]

    def _layouts(self) -> list[InputLayout]:
        """The likeliest first."""
        if len(self.sides) == 1:
            return [InputLayout(is_sequence=self.reads_words or self._slides_along_rows())]
        first, last = self.sides[0], self.sides[-1]
        if len(self.sides) == 2:
            likely_last = bool(last) and (not first or last < first)
            sequences = [InputLayout(likely_last, True), InputLayout(not likely_last, True)]
            one_map = InputLayout()
            return [*sequences, one_map] if self._slides_along_rows() else [one_map, *sequences]
        likely_last = last in (1, 3, 4) and first not in (1, 3) and not self.is_ours
        return [InputLayout(likely_last), InputLayout(not likely_last)]

    def _slides_along_rows(self) -> bool:
        """Whether its filters are 1-D, or one row high as tf2onnx writes those."""
        filters = [self.stored.get(node.input[1]) for node in self.nodes if "Conv" in node.op_type]
        shapes = [each.shape[2:-1] for each in filters if each is not None]
        return bool(shapes) and all(shape in ((), (1,)) for shape in shapes)

    def _build(self, name: str, sides: Shape, layout: InputLayout) -> Network:
        builder, refusals = Builder(sides, layout), Refusals()
        known: dict[str, Any] = {**self.stored, self.input: builder.input}
        # For each constant, the stored array that it is, perhaps copied or transposed.
        origins = {name: name for name in self.stored}
        constants = 0
        for node in self.nodes:
            kind = node.op_type
            if node.domain not in onnx_file.DOMAINS:
                kind = f"{node.domain}.{kind}"
            # If it fails, this stands in for it, so that the later nodes are looked at too.
            reads = [known[name] for name in node.input if isinstance(known.get(name), Value)]
            result: Value | Array = [*reads, builder.input][0]
            with refusals.noting(kind, node.name or node.output[0]):
                if kind not in ON_CONSTANTS and not onnx_operators.is_known(kind):
                    raise Lacking("cnnviz has no such layer.")
                builder.label = node.name if self.is_ours else ""
                builder.origin = self._origin(node, origins) if reads else None
                result = self._apply(builder, node, known)
            known |= dict.fromkeys(node.output[: None if refusals else 1], result)
            if kind in (*REARRANGING, "Cast") and node.input and node.input[0] in origins:
                origins[node.output[0]] = origins[node.input[0]]
            self._reached += not refusals
            if isinstance(result, np.ndarray):
                constants += result.size
            if constants > limits.WEIGHTS:
                raise UserError(f"it has more weights than the limit of {limits.WEIGHTS:,}.")
        if not isinstance(known.get(self.output), Value):
            refusals.raise_any()
            raise UserError(f"its output {self.output!r} is not made of layers' values.")
        return finish(builder, known[self.output], name, refusals)

    def _origin(self, node: onnx.NodeProto, origins: Mapping[str, str]) -> Hashable:
        """Exporters store equal arrays once, so those that training has not yet changed from all
        0 or all 1 are no sign that two layers share their weights."""
        names = tuple(origins[name] for name in node.input if name in origins)
        if node.op_type != "BatchNormalization":
            names = names[:1]
        is_varied = any(self.stored[name].size and np.ptp(self.stored[name]) for name in names)
        return names if is_varied else None

    def _apply(
        self, builder: Builder, node: onnx.NodeProto, known: Mapping[str, Any]
    ) -> Value | Array:
        if missing := [name for name in node.input if name and name not in known]:
            raise UserError(f"it reads {missing[0]!r}, which cnnviz does not compute.")
        inputs: list[Any] = [known[name] if name else None for name in node.input]
        attributes = onnx_file.attributes_of(node, self.folder)
        if node.op_type == "BatchNormalization" and any(node.output[1:]):
            attributes["training_mode"] = 1  # Before opset 14, only its outputs say so.
        if node.op_type == "CastLike":  # All that cnnviz computes is float32.
            given, dtype = inputs[0], getattr(inputs[1], "dtype", np.float32)
            return given if isinstance(given, Value) else given.astype(dtype)
        name = node.name or node.output[0]
        operator = Operator(
            node.op_type, inputs, attributes, self.opset, name, self.batch, self.reads_words
        )
        if not any(isinstance(given, Value) for given in inputs):
            return onnx_constants.evaluate(operator)
        if operator.kind == "Shape":
            batch, *sides = inputs[0].shape
            return onnx_constants.shape_of(operator, (self.batch * batch, *sides))
        return onnx_operators.apply(builder, operator)


def _begins_by_reshaping(network: Network) -> bool:
    for node in network.architecture:
        if isinstance(node.layer, Reshape) or node.parameters:
            return not node.parameters
    return False
