"""What stages and layers are called. Each list runs from the fullest wording to the shortest."""

import math
import textwrap

from cnnviz.core.architecture import Node
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.story.numbers import counted
from cnnviz.story.stages import Group, is_row, mixes_cells
from cnnviz.story.topics import SNOWFLAKE


def filter_size(node: Node) -> tuple[int, ...]:
    """The rows and columns of its filters or its pooling window. Empty if it has neither."""
    if node.layer.has_filters:
        return node.param_shapes["weight"][-2:]
    return node.window.size if node.window and not is_row(node.shape) else ()


def operation_words(node: Node) -> list[str]:
    """Such as "3×3 conv, stride 2"."""
    stem, size = node.layer.stem, shape_text(filter_size(node), "×")
    if not size:
        return [stem]
    stride = max(node.window.stride) if node.window and mixes_cells(node) else 1
    if node.layer.stamps:
        return [f"{size} transposed conv", f"{size} transposed", size]
    if stride > 1:
        return [f"{size} {stem}, stride {stride}", f"{size}, stride {stride}", size]
    return [f"{size} {stem}", size if mixes_cells(node) else stem]


def filter_words(group: Group) -> list[str]:
    """Such as "1×1, 3×3 filters". Empty for a group without any."""
    sizes = sorted({filter_size(node) for node in group.nodes if node.layer.has_filters})
    texts = [shape_text(size, "×") for size in sizes]
    if not texts:
        return []
    return [f"{', '.join(texts)} filters", ", ".join(texts), f"up to {texts[-1]}", texts[-1]]


def short_name(path: tuple[Group, ...], layer: str = "") -> str:
    """A group's title or a layer's name, less the words that begin all the names of its block."""
    title = layer or path[-1].title
    block = next((group for group in path[:-1] if group.level == "block"), None)
    if block is None:
        return title
    for end in range(len(title) - 1, 0, -1):
        if not title[end - 1].isalnum() and all(
            n.startswith(title[: end - 1]) for n in block.layers
        ):
            return title[end:]
    return title


def titles(path: tuple[Group, ...]) -> list[str]:
    plain = _plain_titles(path)
    if path[-1].is_frozen:
        return [*(f"{SNOWFLAKE} {title}" for title in plain), plain[-1]]
    return plain


def _plain_titles(path: tuple[Group, ...]) -> list[str]:
    group = path[-1]
    if group.title not in group.layers:
        number = group.title.rpartition(" ")[2]
        return list(dict.fromkeys([group.title, number]))
    names = [group.title, short_name(path)]
    return list(dict.fromkeys(names if len(names[-1]) <= 8 else [*names, group.lead.layer.stem]))


def contents(group: Group) -> list[str]:
    """What a folded group holds."""
    pieces = _pieces(group)
    if all(piece.level == "block" for piece in pieces):
        kinds = {_block_kind(piece) for piece in pieces}
        kind = kinds.pop() if len(kinds) == 1 else "block"
        return [counted(len(pieces), kind), counted(len(pieces), "block")]
    if len(pieces) == 1:
        stems = [node.layer.stem for node in group.nodes]
        wordings = operation_words(group.lead)
        sized = [wordings[0] if node is group.lead else node.layer.stem for node in group.nodes]
        return [", ".join(sized), ", ".join(stems), *wordings]
    leads = list(filter(mixes_cells, group.nodes)) or [group.lead]
    count = len(leads)
    if len({node.layer.title for node in leads}) > 1:
        listed = [", ".join(operation_words(node)[0] for node in leads)] if count <= 3 else []
        each_once = ", ".join(dict.fromkeys(node.layer.stem for node in leads))
        return [*listed, each_once, counted(len(group.layers), "layer")]
    title, stem = leads[0].layer.title.lower(), leads[0].layer.stem
    sizes = {shape_text(filter_size(node), "×") for node in leads}
    if sizes == {""}:
        return [f"{count} {title} layers", f"{count} × {stem}"]
    size = f" of {sizes.pop()}" if len(sizes) == 1 else ""
    return [counted(count, title) + size, counted(count, title), counted(count, stem)]


def map_words(shape: Shape, shown: int) -> list[str]:
    """Such as "4 of 64 maps, 56 × 56"."""
    if is_row(shape):
        return [counted(shape[0], "number"), f"{shape[0]:,}"]
    count, size = shape[0], shape_text(shape[1:])
    tight = shape_text(shape[1:], "×")
    if shown < count:
        part = f"{shown} of {count:,}"
        sized = [f"{part} maps, {size}", f"{part} maps, {tight}", f"{part}, {tight}"]
        return [*sized, f"{part} maps", part, tight]
    maps = counted(count, "map")
    return [f"{maps} of {size}", f"{maps}, {tight}", size, tight]


def gist(node: Node) -> str:
    """What a layer does, in two or three words."""
    return node.layer.gist or node.layer.title


def explained(group: Group) -> str:
    """What a group does, for someone who has never seen a network."""
    before, after = group.nodes[0].input_shapes[0], group.nodes[-1].shape
    shown = group.shown
    between = f" After {shown.name}: {amount(shown.shape)}." if shown.shape != after else ""
    change = f"In: {amount(before)}.{between} Out: {amount(after)}."
    if group.is_frozen:
        change += " It is frozen: its weights do not learn."
    if group.level == "layer":
        layer = group.nodes[0].layer
        return _wrapped(f"{layer.name}: {layer.title}", layer.topics["output"].sentence, change)
    pieces = _pieces(group)
    if blocks := [piece for piece in pieces if piece.level == "block"]:
        does = _BLOCKS[_block_kind(blocks[-1])]
    else:
        steps = [f"{gist(node)} ({node.name})" for node in pieces[0].nodes]
        does = f"In turn: {', '.join(steps)}."
        if len(pieces) > 1:
            does += f" Then {counted(len(pieces) - 1, 'more round')} like that."
    return _wrapped(f"{group.title}: {contents(group)[0]}", does, change)


_BLOCKS = {
    "residual block": "A residual block works out a change to its input, and adds that to the "
    "input, which skips past its layers.",
    "Inception block": "An Inception block looks at its input in several ways side by side, and "
    "stacks all the maps that they make.",
    "block": "In a block the maps take several roads, which then meet again.",
}


def _block_kind(block: Group) -> str:
    join = block.parts[0].nodes[0]
    if all(shape == join.shape for shape in join.input_shapes):
        return "residual block"
    stacks = sum(shape[0] for shape in join.input_shapes) == join.shape[0]
    return "Inception block" if stacks and len(block.branches) > 2 else "block"


def _pieces(group: Group) -> list[Group]:
    """The units or blocks of a run, however they are bundled."""
    if group.level != "run":
        return [group]
    return [piece for part in group.parts for piece in _pieces(part)]


def amount(shape: Shape) -> str:
    """Such as "8 maps of 28 × 28"."""
    return map_words(shape, math.prod(shape))[0]


def _wrapped(*paragraphs: str) -> str:
    return "\n".join(textwrap.fill(paragraph, 64) for paragraph in paragraphs)
