"""Folding a network into stages, from its graph and the sizes of its maps alone.

A layer with weights and what follows it is a *unit*. Branches that meet again are a *block*. A run
of units or blocks that work at one size is a *stage*. Each is a Group, and so is a single layer.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal, TypeVar

from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Shape
from cnnviz.core.terms import INPUT

# Maps count as another size when their side changes by more than this.
SAME_SIZE = 0.7
# A skip over more layers with weights than this is no block, but a long skip between stages.
LONGEST_BRANCH = 8
# Longer rows are bundled, so that each level fits a screen.
MOST_STAGES, MOST_PARTS = 9, 6

Level = Literal["layer", "unit", "block", "run"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Group:
    """Layers that can be shown as one. Groups with the same layers are equal."""

    layers: tuple[str, ...]
    level: Level = field(compare=False)
    nodes: tuple[Node, ...] = field(compare=False, repr=False)
    # The layer whose maps stand for the group while it is folded.
    shown: Node = field(compare=False, repr=False)
    title: str = field(compare=False, default="")
    # What it opens into: first any branches, side by side, and then its parts in a row.
    branches: tuple[tuple["Group", ...], ...] = field(compare=False, default=(), repr=False)
    parts: tuple["Group", ...] = field(compare=False, default=(), repr=False)

    def __hash__(self) -> int:
        """A stage may have hundreds of layers, and is often looked up."""
        return hash((self.layers[0], len(self.layers)))

    @property
    def children(self) -> tuple["Group", ...]:
        return (*(part for branch in self.branches for part in branch), *self.parts)

    @cached_property
    def lead(self) -> Node:
        """Its first layer with weights, or else its first."""
        return next(filter(mixes_cells, self.nodes), self.nodes[0])

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The layers outside it that it reads."""
        own = set(self.layers)
        return tuple(name for node in self.nodes for name in node.sources if name not in own)

    @cached_property
    def is_frozen(self) -> bool:
        """It has weights, and none of them learn."""
        return {node.frozen for node in self.nodes if node.learned} == {True}

    def walk(self) -> Iterator["Group"]:
        """Itself and every group within it."""
        yield self
        for child in self.children:
            yield from child.walk()


# The groups that are open. An open layer shows all its maps.
Opened = frozenset[Group]


class StageTree:
    """A network's stages in order, and the way down from them to each layer."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.order = {name: place for place, name in enumerate((INPUT, *self.nodes))}
        self.stages = _stages(_pieces(list(self.nodes.values()))) if self.nodes else ()
        self.groups = [group for stage in self.stages for group in stage.walk()]
        self.numbers = {group: number for number, group in enumerate(self.groups)}

    def path(self, layer: str) -> tuple[Group, ...]:
        """The groups that hold a layer, from its stage down to the layer itself."""
        return self._paths.get(layer, ())

    def revealing(self, *layers: str) -> Opened:
        """What must be open for these layers to be seen."""
        return frozenset(group for layer in layers for group in self.path(layer)[:-1])

    def on_show(self, opened: Opened) -> dict[str, tuple[Group, ...]]:
        """For each layer, the way from its stage down to the first group that is not open."""
        paths: dict[str, tuple[Group, ...]] = {}
        waiting: list[tuple[Group, ...]] = [(stage,) for stage in self.stages]
        for path in waiting:
            if path[-1] in opened:
                waiting += [(*path, child) for child in path[-1].children]
            else:
                paths |= dict.fromkeys(path[-1].layers, path)
        return paths

    def down_to(self, *levels: Level) -> Opened:
        """Every group of these levels."""
        return frozenset(group for group in self.groups if group.level in levels)

    @cached_property
    def _paths(self) -> dict[str, tuple[Group, ...]]:
        paths: dict[str, tuple[Group, ...]] = {}
        for group in self.groups:
            for layer in group.layers:
                paths[layer] = (*paths.get(layer, ()), group)
        return paths


@lru_cache(maxsize=8)
def stages_of(architecture: Architecture) -> StageTree:
    return StageTree(architecture)


def mixes_cells(node: Node) -> bool:
    """Whether it has filters or a matrix, and not just a weight for each channel."""
    return any(len(axes) > 1 for axes in node.layer.param_axes.values())


def is_row(shape: Shape) -> bool:
    """One number for each channel, as after a dense layer or global pooling."""
    return math.prod(shape) == shape[0]


def _side(shape: Shape) -> int:
    return max(shape[1:], default=1)


def _layer(node: Node) -> Group:
    return Group((node.name,), "layer", (node,), node, node.name)


def _group(
    level: Level, parts: Sequence[Group], shown: Node, branches: Sequence[Sequence[Group]] = ()
) -> Group:
    if len(parts) == 1 and not branches:
        return parts[0]
    inside = [*(part for branch in branches for part in branch), *parts]
    nodes = tuple(node for part in inside for node in part.nodes)
    layers = tuple(node.name for node in nodes)
    return Group(layers, level, nodes, shown, "", tuple(map(tuple, branches)), tuple(parts))


def _unit(nodes: Sequence[Node]) -> Group:
    """It is shown by its last maps before any pooling: as a rule, those of its activation."""
    working = next(filter(mixes_cells, nodes), nodes[0] if len(nodes[0].sources) > 1 else nodes[-1])
    alike = [node for node in nodes if node.shape == working.shape]
    shown = next((node for node in reversed(alike) if not node.layer.is_random), working)
    unit = _group("unit", [_layer(node) for node in nodes], shown)
    return replace(unit, title=unit.lead.name)


@dataclass
class _Piece:
    """A unit or a block while it is being found."""

    # A block's begin with the layer that joins its branches.
    nodes: list[Node]
    branches: list[list[Node]] = field(default_factory=list)

    @property
    def is_waiting(self) -> bool:
        """So far it only prepares the input of some layer with weights."""
        pools = any(node.window and not is_row(node.shape) for node in self.nodes)
        return not (self.branches or pools or any(map(mixes_cells, self.nodes)))

    def group(self) -> Group:
        unit = _unit(self.nodes)
        if not self.branches:
            return unit
        branches = [
            [piece.group() for piece in _chained(_Piece([node]) for node in branch)]
            for branch in self.branches
        ]
        if len(branches) == 2:
            # A skip's own layers lie below the main road.
            branches.sort(key=len, reverse=True)
        return _group("block", [unit], unit.shown, branches)


def _pieces(nodes: list[Node]) -> list[Group]:
    """The network as a row of units and blocks."""
    found: list[_Piece] = []
    waiting = [nodes]
    while waiting:
        for *inside, last in _stretches(waiting.pop()):
            branches = _branches(inside)
            if _is_block(branches, last):
                found.append(_Piece([last], branches))
            else:
                found.append(_Piece([last]))
                waiting += branches
    order = {node.name: place for place, node in enumerate(nodes)}
    found.sort(key=lambda piece: order[piece.nodes[0].name])
    return [piece.group() for piece in _chained(found)]


def _stretches(nodes: list[Node]) -> Iterator[list[Node]]:
    """Cut after every layer that no connection passes by."""
    last_read = {source: place for place, node in enumerate(nodes) for source in node.sources}
    own = {node.name for node in nodes}
    start, reach = 0, max(place for name, place in last_read.items() if name not in own)
    for place, node in enumerate(nodes):
        if reach <= place:
            yield nodes[start : place + 1]
            start = place + 1
        reach = max(reach, last_read.get(node.name, 0))


def _branches(nodes: list[Node]) -> list[list[Node]]:
    """The connected components of these layers, in the order in which they begin."""
    order = {node.name: place for place, node in enumerate(nodes)}
    branches: list[set[str]] = []
    for node in nodes:
        joined = [names for names in branches if not names.isdisjoint(node.sources)]
        branches = [names for names in branches if names.isdisjoint(node.sources)]
        branches.append({node.name}.union(*joined))
    places = sorted(sorted(order[name] for name in names) for names in branches)
    return [[nodes[place] for place in branch] for branch in places]


def _is_block(branches: list[list[Node]], join: Node) -> bool:
    """A U-Net's skips are too long for that: they pass over far smaller maps."""
    weighted = max((sum(map(mixes_cells, branch)) for branch in branches), default=0)
    if len(join.sources) < 2 or not 1 <= weighted <= LONGEST_BRANCH:
        return False
    smallest = SAME_SIZE * min(_side(branches[0][0].input_shapes[0]), _side(join.shape))
    shapes = (node.shape for branch in branches for node in branch)
    return all(is_row(shape) or _side(shape) >= smallest for shape in shapes)


def _chained(pieces: Iterable[_Piece]) -> list[_Piece]:
    """Single layers join the piece before them, unless they begin something new."""
    chain: list[_Piece] = []
    for piece in pieces:
        node = piece.nodes[0]
        follows = chain and not piece.branches and chain[-1].nodes[-1].name in node.sources
        if follows and (chain[-1].is_waiting or not _begins_unit(node)):
            chain[-1].nodes.append(node)
        else:
            chain.append(piece)
    return chain


def _begins_unit(node: Node) -> bool:
    """Padding, enlarging, stacking and flattening prepare for the next weights."""
    before = node.input_shapes[0]
    grows = math.prod(node.shape) > math.prod(before)
    return mixes_cells(node) or grows or is_row(node.shape) != is_row(before)


def _stages(pieces: list[Group]) -> tuple[Group, ...]:
    """The last piece gives the answer, and is a stage of its own."""
    if len(pieces) == 1:
        return (replace(pieces[0], title="Stage 1"),)
    *body, head = pieces
    has_maps = not all(is_row(piece.shown.shape) for piece in body)
    runs: list[list[Group]] = []
    first_block = next((piece for piece in body if piece.level == "block"), None)
    for piece in body:
        if runs and has_maps and piece is not first_block and _same_size(runs[-1][-1], piece):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    has_stem = first_block not in (None, body[0])
    if len(runs) > MOST_STAGES:
        runs = [[piece for run in some for piece in run] for some in _shared(runs, MOST_PARTS)]
    titles = ["Stem"] * has_stem + [f"Stage {number + 1}" for number in range(len(runs))]
    stages = [
        replace(_run(_numbered(run)), title=title) for run, title in zip(runs, titles, strict=False)
    ]
    is_answer = is_row(head.nodes[-1].shape)
    return (*stages, replace(head, title="Answer" if is_answer else "Output"))


def _same_size(one: Group, other: Group) -> bool:
    """An embedding and a bottleneck each end a stage, as what they make is worth seeing."""
    is_bottleneck = is_row(other.shown.shape) and other.shown.shape[0] >= 8 * one.shown.shape[0]
    if one.lead.layer.reads_numbering or (is_row(one.shown.shape) and is_bottleneck):
        return False
    small, large = sorted(_side(piece.shown.shape) for piece in (one, other))
    return small >= SAME_SIZE * large


def _numbered(pieces: list[Group]) -> list[Group]:
    numbers = itertools.count(1)
    return [
        replace(piece, title=f"Block {next(numbers)}") if piece.level == "block" else piece
        for piece in pieces
    ]


def _run(pieces: Sequence[Group]) -> Group:
    """Too many pieces for one row are bundled into shorter runs."""
    if len(pieces) > MOST_PARTS:
        bundles = _shared(pieces, min(MOST_PARTS, math.ceil(len(pieces) / MOST_PARTS)))
        pieces = [replace(_run(some), title=f"Part {n}") for n, some in enumerate(bundles, 1)]
    return _group("run", pieces, pieces[-1].shown)


def _shared(items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    """Cut into so many stretches of nearly equal length."""
    return [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]
