"""Arrays and their cells, by the names that the window shows: "conv1 weight gradient[0, 2]"."""

import re

import numpy as np

from cnnviz.core.analysis.gradient_check import gradient_of
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, shape_text
from cnnviz.core.terms import LOSS, PICTURE, TARGET, ArrayRef, Cell
from cnnviz.errors import UserError

# For each axis, a place or a range of places.
Selection = tuple[int | slice, ...]


def tensors_by_name(architecture: Architecture) -> dict[str, ArrayRef]:
    values = [PICTURE]
    for node in architecture:
        values.append(ArrayRef(node.name))
        values += [ArrayRef(node.name, "param", key) for key in node.param_shapes]
    gradients = [gradient_of(Cell(tensor)).tensor for tensor in values]
    return {str(tensor): tensor for tensor in (*values, *gradients, LOSS, TARGET)}


def cell_named(text: str, architecture: Architecture) -> Cell:
    """A number, or with fewer indices than its array has axes, a block of numbers."""
    name, selection = split_selection(text)
    tensor = tensors_by_name(architecture).get(name)
    if tensor is None:
        layers = ", ".join(architecture.nodes)
        raise UserError(f"there is no array {name!r}. The layers are: {layers}.")
    at = tuple(axis for axis in selection if isinstance(axis, int))
    if len(at) < len(selection):
        raise UserError(f"{text} should have only whole numbers in its brackets.")
    return Cell(tensor, at)


def settable_block(name: str, architecture: Architecture) -> Cell:
    block = cell_named(name, architecture)
    require_settable(block.tensor, str(block))
    return block


def require_settable(tensor: ArrayRef, name: str) -> None:
    if tensor != PICTURE and tensor.role != "param":
        raise UserError(f"{name} is worked out, so it cannot be set. Name weights or the input.")


def part_of(array: Array, selection: Selection, name: str) -> Array:
    try:
        return np.asarray(array[selection])
    except IndexError as error:
        shape = shape_text(array.shape) or "one number"
        raise UserError(f"there is no {name}: it is {shape}, counted from 0.") from error


def split_selection(text: str) -> tuple[str, Selection]:
    """The name, and what stands in the brackets after it."""
    name, bracket, rest = text.strip().partition("[")
    if not bracket:
        return name, ()
    axes = [axis.strip() for axis in rest.removesuffix("]").split(",")]
    are_places = all(re.fullmatch(r"\d{1,9}|\d{0,9}:\d{0,9}", axis) for axis in axes)
    if not (are_places and rest.endswith("]")):
        raise UserError(f"{text} should end in a place counted from 0, such as [0, 2, 1].")
    return name.strip(), tuple(_place_or_range(axis) for axis in axes)


def _place_or_range(axis: str) -> int | slice:
    start, colon, stop = axis.partition(":")
    if not colon:
        return int(axis)
    return slice(int(start) if start else None, int(stop) if stop else None)
