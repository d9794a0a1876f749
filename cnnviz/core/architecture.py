"""An ordered list of named layers, with every shape worked out and no weights allocated."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from cnnviz import limits
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.core.layers import Layer
from cnnviz.core.layers.base import Shapes
from cnnviz.core.terms import INPUT
from cnnviz.core.window import Window
from cnnviz.errors import UserError

# In multiplications. Each weight counts as several, since it has to be fetched.
LARGE = 25_000_000


@dataclass(frozen=True)
class Node:
    """A layer in its place."""

    layer: Layer
    sources: tuple[str, ...]
    input_shapes: tuple[Shape, ...]
    shape: Shape
    # The layer whose weights it uses: itself, unless it shares an earlier one's.
    owner: str
    # Its owner's setting: shared weights are frozen for all their users, or for none.
    frozen: bool

    @property
    def name(self) -> str:
        return self.layer.name

    @cached_property
    def param_shapes(self) -> dict[str, Shape]:
        return self.layer.param_shapes(self.input_shapes)

    @property
    def learned(self) -> list[str]:
        """The parameters that have gradients."""
        return [key for key in self.param_shapes if key not in self.layer.statistics]

    @property
    def learns(self) -> bool:
        return bool(self.learned) and not self.frozen

    @cached_property
    def parameters(self) -> int:
        """How many learned numbers it adds to the network. Shared ones count at their owner."""
        own = self.learned if self.owner == self.name else []
        return sum(math.prod(self.param_shapes[key]) for key in own)

    @property
    def multiplications(self) -> int:
        return self.layer.multiplications(self.input_shapes)

    @property
    def window(self) -> Window | None:
        return self.layer.window(self.input_shapes)


def with_names(layers: Iterable[Layer]) -> tuple[Layer, ...]:
    """Call unnamed layers conv1, conv2, and so on."""
    layers = list(layers)
    taken = {layer.name for layer in layers}
    numbers: dict[str, int] = {}
    for place, layer in enumerate(layers):
        while not layers[place].name:
            numbers[layer.stem] = numbers.get(layer.stem, 0) + 1
            if (name := f"{layer.stem}{numbers[layer.stem]}") not in taken:
                layers[place] = replace(layer, name=name)
    return tuple(layers)


def connect(input_shape: Shape, layers: Iterable[Layer]) -> Iterator[Node]:
    """Place named layers one by one, raising LayerError at the first that cannot work."""
    shapes = {INPUT: input_shape}
    placed: dict[str, Node] = {}
    previous = INPUT
    for layer in layers:
        layer.require(layer.name not in shapes, "That name is taken.", "Rename the layer.")
        sources = layer.inputs or (previous,)
        for source in sources:
            layer.require(
                source in shapes,
                f"It reads {source!r}, but no layer before it has that name.",
                'Name an earlier layer, or "input".',
            )
        if layer.many_inputs:
            layer.require(len(sources) > 1, "It has only one input.", "Name two or more inputs.")
        else:
            layer.require(len(sources) == 1, f"It has {len(sources)} inputs.", "Name just one.")
        layer.require(
            not layer.reads_numbering or sources == (INPUT,),
            "It reads words' numbers, which only the network's input holds.",
            "Make it the first layer.",
        )
        input_shapes = tuple(shapes[source] for source in sources)
        shapes[layer.name] = layer.output_shape(input_shapes)
        previous = layer.name
        owner = _owner(layer, input_shapes, placed)
        frozen = placed[owner].frozen if layer.shares else layer.frozen
        placed[layer.name] = Node(layer, sources, input_shapes, shapes[layer.name], owner, frozen)
        yield placed[layer.name]


def _owner(layer: Layer, input_shapes: Shapes, placed: Mapping[str, Node]) -> str:
    if not layer.shares:
        return layer.name
    fix = "Name an earlier layer of the same kind and size, or give it weights of its own."
    shares = f"It shares the weights of {layer.shares!r}"
    layer.require(layer.shares in placed, f"{shares}, but no layer before it has that name.", fix)
    other, needed = placed[layer.shares], layer.param_shapes(input_shapes)
    layer.require(bool(other.param_shapes), f"{shares}, which has none.", fix)
    layer.require(other.param_shapes == needed, f"{shares}, which do not fit it.", fix)
    return other.owner


def needing_gradients(nodes: Iterable[Node]) -> set[str]:
    """The layers that learn, and those that lie between them and the loss."""
    needed: set[str] = set()
    for node in nodes:
        if node.learns or needed.intersection(node.sources):
            needed.add(node.name)
    return needed


class Architecture:
    """Checked when it is made: any architecture that exists is safe to give to the kernels."""

    def __init__(self, input_shape: Iterable[int], layers: Iterable[Layer]) -> None:
        self.input_shape: Shape = tuple(int(side) for side in input_shape)
        if len(self.input_shape) != 3 or not all(1 <= n <= limits.SIDE for n in self.input_shape):
            raise UserError(
                f"The input is {shape_text(self.input_shape) or 'empty'}; it must be channels × "
                f"height × width, each from 1 to {limits.SIDE:,}."
            )
        self.layers = with_names(layers)
        if not 1 <= len(self.layers) <= limits.LAYERS:
            raise UserError(f"It has {len(self.layers):,} layers; 1 to {limits.LAYERS:,} can work.")
        self.nodes = {node.name: node for node in connect(self.input_shape, self.layers)}
        self._check_size()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Architecture) and self._key == other._key

    def __hash__(self) -> int:
        return hash((self.input_shape, len(self.layers)))  # Quick, even for hundreds of layers.

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    def __getitem__(self, name: str) -> Node:
        if name not in self.nodes:
            raise UserError(f"There is no layer {name!r}. The layers are: {', '.join(self.nodes)}.")
        return self.nodes[name]

    @property
    def _key(self) -> tuple[Shape, tuple[Layer, ...]]:
        return self.input_shape, self.layers

    @property
    def last(self) -> Node:
        return self.nodes[self.layers[-1].name]

    @property
    def scores_layer(self) -> str:
        """The one that a last softmax reads, or else the last."""
        return self.last.sources[0] if self.last.layer.gives else self.last.name

    @property
    def class_count(self) -> int | None:
        """None unless the network ends in a row of two or more scores."""
        shape = self.last.shape
        return shape[0] if shape[0] > 1 and math.prod(shape) == shape[0] else None

    @cached_property
    def parameters(self) -> int:
        return sum(node.parameters for node in self)

    @property
    def learning_parameters(self) -> int:
        return sum(node.parameters for node in self if node.learns)

    @cached_property
    def frozen(self) -> tuple[str, ...]:
        """The layers that have weights, and do not learn."""
        return tuple(node.name for node in self if node.learned and node.frozen)

    def with_frozen(self, names: Iterable[str]) -> "Architecture":
        """The weights of just these layers are frozen. All others learn."""
        owners = {self[name].owner for name in names if self[name].learned}
        layers = (replace(layer, frozen=layer.name in owners) for layer in self.layers)
        return Architecture(self.input_shape, layers)

    @cached_property
    def multiplications(self) -> int:
        return sum(node.multiplications for node in self)

    @property
    def is_large(self) -> bool:
        """Whether a pass on the layers' own loops would take longer than a frame or two."""
        return self.multiplications + 8 * self.parameters > LARGE

    def up_to(self, name: str) -> list[Node]:
        """This layer, and those before it."""
        return list(self)[: list(self.nodes).index(self[name].name) + 1]

    def shape_of(self, name: str) -> Shape:
        return self.input_shape if name == INPUT else self[name].shape

    def uses(self, name: str) -> tuple[str, ...]:
        """The layers that have the same weights as this one, the owner first."""
        return tuple(self._uses[self[name].owner])

    @cached_property
    def _uses(self) -> dict[str, list[str]]:
        uses: dict[str, list[str]] = {}
        for node in self:
            uses.setdefault(node.owner, []).append(node.name)
        return uses

    def readers(self, name: str) -> list[tuple[Node, int]]:
        """The layers that read this one, each with which of its inputs that is."""
        return self._readers.get(name, [])

    @cached_property
    def _readers(self) -> dict[str, list[tuple[Node, int]]]:
        readers: dict[str, list[tuple[Node, int]]] = {}
        for node in self:
            for slot, source in enumerate(node.sources):
                readers.setdefault(source, []).append((node, slot))
        return readers

    def _check_size(self) -> None:
        if self.parameters > limits.WEIGHTS:
            raise UserError(f"It has {self.parameters:,} weights; the limit is {limits.WEIGHTS:,}.")
        # A value and a gradient for every cell, and room for the largest padded input.
        cells = 2 * (math.prod(self.input_shape) + sum(math.prod(node.shape) for node in self))
        cells += max(
            (
                (node.shape if node.layer.stamps else node.input_shapes[0])[0]
                * math.prod(node.window.padded)
                for node in self
                if node.window
            ),
            default=0,
        )
        if 4 * cells > limits.RECORDED_BYTES:
            raise UserError(
                f"One pass would record {4 * cells // 1024**2:,} MiB of values; the limit is "
                f"{limits.RECORDED_BYTES // 1024**2:,} MiB."
            )
