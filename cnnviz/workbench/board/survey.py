"""What follows from a draft: each layer's shape and cost with the working, or why it is broken."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from cnnviz.core.analysis.receptive_field import field_sizes
from cnnviz.core.architecture import Architecture, Node, connect
from cnnviz.core.arrays import Pair, Shape, shape_text
from cnnviz.core.layers import Layer
from cnnviz.core.terms import INPUT
from cnnviz.errors import LayerError, UserError
from cnnviz.story.stages import StageTree
from cnnviz.workbench.board.draft import Draft

# Two sizes of maps and two of rows, to try a layer on while its real input is not known.
STAND_INS = (((3, 64, 64), (5, 96, 96)), ((7,), (11,)))


@dataclass(frozen=True)
class Row:
    layer: Layer
    sources: tuple[str, ...]
    # None for a layer that cannot work, and for those that depend on one.
    node: Node | None
    # What one cell spans on the input. None once the maps are flattened.
    field: Pair | None
    fault: LayerError | None
    # The first broken layer that it depends on, if any.
    waits_for: str | None
    # It is not the last layer, yet no layer reads it.
    unread: bool

    @property
    def name(self) -> str:
        return self.layer.name


class Diagnosis:
    """Which layers work. A fault is named only if mending the others would not mend it too."""

    def __init__(self, draft: Draft) -> None:
        self.nodes: dict[str, Node] = {}
        self.waits_for: dict[str, str] = {}
        found: dict[str, LayerError | None] = {}
        layers = remaining = draft.wired()
        while fault := self._connect(draft.input_shape, remaining):
            found[fault.layer] = fault
            remaining = self._not_needing(fault.layer, remaining)
        for layer in layers:
            if layer.name in self.waits_for:
                found[layer.name] = _own_fault(layer)
        # In the order of the layers.
        self.faults = {name: error for name in draft.names if (error := found.get(name))}

    def _connect(self, input_shape: Shape, layers: list[Layer]) -> LayerError | None:
        try:
            for node in connect(input_shape, layers):
                self.nodes[node.name] = node
        except LayerError as error:
            return error
        return None

    def _not_needing(self, broken: str, layers: list[Layer]) -> list[Layer]:
        lost = {broken}
        for layer in layers:
            if layer.name not in lost and lost.intersection((*layer.inputs, layer.shares)):
                lost.add(layer.name)
                self.waits_for[layer.name] = broken
        return [layer for layer in layers if layer.name not in lost]


class Survey(Diagnosis):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self.draft = draft
        fields = field_sizes(self.nodes.values())
        sources = {layer.name: layer.inputs for layer in draft.wired()}
        read = {name for names in sources.values() for name in names} | {draft.names[-1]}
        self.rows = {
            layer.name: Row(
                layer,
                sources[layer.name],
                node=self.nodes.get(layer.name),
                field=fields.get(layer.name),
                fault=self.faults.get(layer.name),
                waits_for=self.waits_for.get(layer.name),
                unread=layer.name not in read,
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

    @property
    def fault(self) -> LayerError | None:
        """The first."""
        return next(iter(self.faults.values()), None)

    @cached_property
    def parameters(self) -> int | None:
        """None while a layer is broken: a total of the others would mislead."""
        return None if self.faults else sum(node.parameters for node in self.nodes.values())

    @property
    def frozen_parameters(self) -> int:
        return sum(node.parameters for node in self.nodes.values() if node.frozen)

    @cached_property
    def multiplications(self) -> int | None:
        return None if self.faults else sum(node.multiplications for node in self.nodes.values())

    @cached_property
    def stages(self) -> StageTree:
        """Of the layers that work."""
        return StageTree(self.nodes.values())

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Of the input, and of each layer that works."""
        worked_out = {name: node.shape for name, node in self.nodes.items()}
        return {INPUT: self.draft.input_shape, **worked_out}


def _own_fault(layer: Layer) -> LayerError | None:
    """What is wrong whatever its input will be, such as a dropout rate of 2."""
    alone = replace(layer, inputs=(INPUT,) * len(layer.inputs), shares="")
    certain = None
    for pair in STAND_INS:
        errors = []
        for shape in pair:
            try:
                next(connect(shape, [alone]))
            except LayerError as error:
                errors.append(error)
            else:
                return None
        # Otherwise the reason is about the stand-in.
        if errors[0].reason == errors[1].reason:
            certain = certain or errors[0]
    return certain


def size_working(node: Node) -> list[str]:
    """The formula for the output's size, filled in: two lines where rows and columns differ."""
    lines = node.layer.size_formula(node.input_shapes)
    return list(dict.fromkeys(lines[-1:] if node.layer.along_a_row else lines))


def weight_working(node: Node) -> str:
    """Such as 8 × 1 × 3 × 3 + 8: each array's sides, in the order in which they are stored."""
    if node.owner != node.name:
        return f"those of {node.owner}"
    return " + ".join(shape_text(node.param_shapes[key]) for key in node.learned)


def multiplication_working(node: Node) -> str:
    """Such as 6,272 × 9: the cells of the output, times the products in each."""
    cells = math.prod(node.shape)
    each, rest = divmod(node.multiplications, cells)
    return f"{cells:,} × {each:,}" if each and not rest else ""


def explanation(row: Row) -> Iterator[tuple[str, str]]:
    """A row's numbers in words, as headings and texts."""
    if row.fault:
        yield "It cannot work", f"{row.fault.reason} {row.fault.fix}"
    elif row.waits_for:
        yield "Output", f"Not known until {row.waits_for} is mended."
    if (node := row.node) is None:
        return
    lines = [f"In: {shape_text(shape)}" for shape in node.input_shapes]
    lines.append(f"Out: {shape_text(node.shape)}")
    working = size_working(node)
    if len(working) == 2:
        working = [f"Height: {working[0]}", f"Width: {working[1]}"]
    if node.window and node.layer.stamps:
        lines.append("(N − 1) × S + F − 2P")
        working.append("for input N, stride S, stamp F and padding P, plus any output padding.")
    elif node.window:
        rounds_up = node.window.rows.round_up
        lines.append("⌈(N − F + 2P) / S⌉ + 1" if rounds_up else "⌊(N − F + 2P) / S⌋ + 1")
        working.append("for input N, window F, padding P and stride S.")
    yield "Output", "\n".join(lines + working)
    if node.parameters:
        names = {"weight": "weights", "bias": "biases"}
        shapes = node.param_shapes
        parts = (f"{shape_text(shapes[key])} {names.get(key, key)}" for key in node.learned)
        frozen = "\nThey are frozen: training leaves them as they are." if node.frozen else ""
        yield "Weights", f"{' + '.join(parts)} = {node.parameters:,}{frozen}"
    elif node.owner != node.name:
        yield "Weights", f"It uses those of {node.owner}. Their gradient is the sum over all uses."
    if products := multiplication_working(node):
        cells, each = products.split(" × ")
        yield "Multiplications", f"{cells} outputs × {each} each = {node.multiplications:,}"
    if row.field:
        yield "Receptive field", f"One cell spans {shape_text(row.field)} pixels, padding included."
