"""What follows from a draft: each layer's shape and cost with the working, or why it is broken."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from cnnviz.core.architecture import Architecture, Node, connect
from cnnviz.core.arrays import Pair, Shape, shape_text
from cnnviz.core.layers import Layer
from cnnviz.core.receptive_field import field_sizes
from cnnviz.errors import LayerError, UserError
from cnnviz.workbench.draft import Draft


@dataclass(frozen=True)
class Row:
    layer: Layer
    sources: tuple[str, ...]
    # None for the layer that cannot work, and for those after it.
    node: Node | None = None
    # What one cell spans on the input. None once the maps are flattened.
    field: Pair | None = None
    fault: LayerError | None = None
    # It is not the last layer, yet no layer reads it.
    unread: bool = False

    @property
    def name(self) -> str:
        return self.layer.name


class Survey:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.nodes, self.fault = placed(draft)
        # It reads nothing but the nodes, so it also serves the part of a draft that works.
        fields = field_sizes(self.nodes.values())
        pairs = zip(draft.layers, draft.names, strict=False)
        sources = {layer.name: layer.inputs or (before,) for layer, before in pairs}
        read = {name for names in sources.values() for name in names} | {draft.names[-1]}
        self.rows = {
            layer.name: Row(
                layer,
                sources[layer.name],
                self.nodes.get(layer.name),
                fields.get(layer.name),
                self.fault if self.fault and self.fault.layer == layer.name else None,
                layer.name not in read,
            )
            for layer in draft.layers
        }
        # None unless the whole draft works; then `problem` says why.
        self.architecture: Architecture | None = None
        self.problem = ""
        try:
            self.architecture = draft.design().architecture
        except UserError as error:
            self.problem = str(error) if draft.layers else "There are no layers yet. Add one."

    @cached_property
    def parameters(self) -> int | None:
        """None while a layer is broken: a total of the others would mislead."""
        return None if self.fault else sum(node.parameters for node in self.nodes.values())

    @cached_property
    def multiplications(self) -> int | None:
        return None if self.fault else sum(node.multiplications for node in self.nodes.values())

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Of the input, and of each layer that works."""
        worked_out = {name: node.shape for name, node in self.nodes.items()}
        return {self.draft.names[0]: self.draft.input_shape, **worked_out}


def placed(draft: Draft) -> tuple[dict[str, Node], LayerError | None]:
    """The layers up to the first that cannot work, and why that one cannot."""
    nodes = {}
    try:
        for node in connect(draft.input_shape, draft.layers):
            nodes[node.name] = node
    except LayerError as error:
        return nodes, error
    return nodes, None


def size_working(node: Node) -> list[str]:
    """The formula for the output's size, filled in: two lines where rows and columns differ."""
    if node.window:
        return list(dict.fromkeys((node.window.rows.formula(), node.window.columns.formula())))
    if node.shape == node.input_shapes[0]:
        return []
    if len(node.sources) > 1:
        return [f"{' + '.join(str(shape[0]) for shape in node.input_shapes)} = {node.shape[0]}"]
    if len(node.input_shapes[0]) > len(node.shape):
        return [f"{shape_text(node.input_shapes[0])} = {node.shape[0]}"]
    return []


def weight_working(node: Node) -> str:
    """Such as 8·1·3·3 + 8: each array's sides, in the order in which they are stored."""
    return " + ".join(shape_text(node.param_shapes[key], "·") for key in node.learned)


def multiplication_working(node: Node) -> str:
    """Such as 6,272 × 9: the cells of the output, times the products in each."""
    cells = math.prod(node.shape)
    each, rest = divmod(node.multiplications, cells)
    return f"{cells:,} × {each:,}" if each and not rest else ""


def explanation(row: Row) -> Iterator[tuple[str, str]]:
    """A row's numbers in words, as headings and texts."""
    if (node := row.node) is None:
        return
    given = " and ".join(shape_text(shape) for shape in node.input_shapes)
    lines = [f"In: {given}", f"Out: {shape_text(node.shape)}"]
    working = size_working(node)
    if node.window:
        left, right = "⌈⌉" if node.window.rows.round_up else "⌊⌋"
        lines.append(f"{left}(N − F + 2P) / S{right} + 1")
        if len(working) == 2:
            working = [f"Height: {working[0]}", f"Width: {working[1]}"]
        working.append("for input N, window F, padding P and stride S.")
    yield "Output", "\n".join(lines + working)
    if node.parameters:
        names = {"weight": "weights", "bias": "biases"}
        parts = (f"{shape_text(node.param_shapes[k])} {names.get(k, k)}" for k in node.learned)
        yield "Weights", f"{' + '.join(parts)} = {node.parameters:,}"
    if products := multiplication_working(node):
        cells, each = products.split(" × ")
        yield "Multiplications", f"{cells} outputs × {each} each = {node.multiplications:,}"
    if row.field:
        yield "Receptive field", f"One cell spans {shape_text(row.field)} pixels, padding included."
