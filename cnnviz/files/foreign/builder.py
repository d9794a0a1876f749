"""Building a network from another framework's graph, one operation at a time.

Frameworks transpose, reshape and pad, and cnnviz has no such layers. So a tensor of theirs is
held as a layer's name and an array, in the tensor's own shape, that says which of the layer's
cells stands in each place. Rearranging a tensor is then rearranging that array, and the next
layer with weights takes the new order into them.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from cnnviz import limits
from cnnviz.core.architecture import Architecture, with_names
from cnnviz.core.arrays import Array, Shape, frozen, shape_text
from cnnviz.core.layers import Flatten, Layer
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT
from cnnviz.errors import LayerError, UserError

PADDING = -1
# What Python and NumPy raise when a file's settings are not what its format promises.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True, eq=False)
class Value:
    source: str
    # Flat places in the source's output, or PADDING. The batch's axis has length 1.
    cells: Array

    @property
    def shape(self) -> Shape:
        return self.cells.shape

    @property
    def is_padded(self) -> bool:
        return not _is_counting(self.cells) and bool(self.cells.min() == PADDING)


@dataclass(frozen=True, eq=False)
class Step:
    """A layer under the name that it should have, if any, reading other steps by their keys."""

    layer: Layer
    shape: Shape
    params: dict[str, Array]


class Builder:
    def __init__(self, input_shape: Shape) -> None:
        Architecture(input_shape, [Flatten()])  # Refuses an impossible or huge input.
        self.input_shape = input_shape
        self.steps: dict[str, Step] = {}
        # The name for the next layer.
        self.label = ""
        self._cells = 0
        self._counting = frozen(np.arange(1, dtype=np.int32))

    def shape_of(self, source: str) -> Shape:
        return self.input_shape if source == INPUT else self.steps[source].shape

    def layer_of(self, value: Value) -> Layer | None:
        return self.steps[value.source].layer if value.source in self.steps else None

    def spend(self, cells: int) -> None:
        self._cells += cells
        if 8 * self._cells > limits.RECORDED_BYTES:
            raise UserError(
                f"one pass would record more than the limit of "
                f"{limits.RECORDED_BYTES // 1024**2:,} MiB of values."
            )

    def whole(self, source: str) -> Value:
        """A layer's output in its own order: (1, C, H, W) or (1, N)."""
        shape = self.shape_of(source)
        self.spend(math.prod(shape))
        if math.prod(shape) > self._counting.size:
            self._counting = frozen(np.arange(math.prod(shape), dtype=np.int32))
        return Value(source, self._counting[: math.prod(shape)].reshape(1, *shape))

    def add(self, layer: Layer, sources: Sequence[str], **params: Array) -> str:
        """Steps that the output turns out not to need are dropped at the end."""
        if len(self.steps) > 4 * limits.LAYERS:
            raise UserError(f"there are more layers than the limit of {limits.LAYERS:,}.")
        shapes = [self.shape_of(source) for source in sources]
        shape = layer.output_shape(shapes)
        for key, wanted in layer.param_shapes(shapes).items():
            if params[key].shape != wanted:
                given = shape_text(params[key].shape)
                raise UserError(f"its {key} is {given}, but should be {shape_text(wanted)}.")
            params[key] = frozen(params[key].astype(np.float32, copy=False))
            if not np.isfinite(params[key]).all():
                raise UserError(f"its {key} holds numbers that are not finite.")
        if (params.get("running_var", np.zeros(1)) < 0).any():
            raise UserError("its variance is negative.")
        key = f"step {len(self.steps)}"
        layer = replace(layer, name=layer.name or self.label, inputs=tuple(sources))
        self.steps[key], self.label = Step(layer, shape, params), ""
        return key

    def flat(self, value: Value) -> Value:
        """The same cells, from a layer that gives one row."""
        if len(self.shape_of(value.source)) == 1:
            return value
        return Value(self.add(Flatten(), [value.source]), value.cells)

    def flat_unnamed(self, value: Value) -> Value:
        """For a layer that needs a flatten layer before it, and keeps the name for itself."""
        label, self.label = self.label, ""
        value, self.label = self.flat(value), label
        return value

    def rearranged(self, value: Value, cells: Array) -> Value:
        if not np.may_share_memory(cells, value.cells):
            self.spend(cells.size // 4)
        moved = Value(value.source, cells)
        return self.flat(moved) if cells.ndim <= 2 < value.cells.ndim else moved

    def padded(self, value: Value, margins: Sequence[tuple[int, int]]) -> Value:
        if min(map(min, margins)) < 0:
            raise UserError("cnnviz cannot crop maps.")
        self.spend(math.prod(n + sum(m) for n, m in zip(value.shape, margins, strict=True)))
        return Value(value.source, np.pad(value.cells, margins, constant_values=PADDING))

    def maps(self, value: Value) -> tuple[str, tuple[int, ...]]:
        """The layer whose maps these are as (1, C, H, W), and the zeros on their four sides."""
        source, layer = value.source, self.layer_of(value)
        if isinstance(layer, Flatten):
            source = layer.inputs[0]
        shape = self.shape_of(source)
        if value.cells.ndim == 4 and len(shape) == 3 and value.shape[:2] == (1, shape[0]):
            corner = int((value.cells[0, 0] == 0).argmax()) if value.is_padded else 0
            top, left = divmod(corner, value.shape[3])
            inner = value.cells[0, :, top : top + shape[1], left : left + shape[2]]
            if inner.shape == shape and in_order(inner):
                bottom, right = value.shape[2] - top - shape[1], value.shape[3] - left - shape[2]
                return source, (top, bottom, left, right)
        raise UserError(
            f"it reads {shape_text(shape)} numbers rearranged as {shape_text(value.shape[1:])}, "
            "and cnnviz rearranges maps only to flatten them."
        )

    def finish(self, output: Value, name: str) -> Network:
        if output.source == INPUT:
            raise UserError("it has no layers that compute anything.")
        is_row = len(self.shape_of(output.source)) == 1
        channels_last = not is_row and in_order(np.moveaxis(output.cells, -1, 1))
        if not (channels_last or in_order(output.cells)):
            raise UserError("it ends by padding or reordering its output, which cnnviz cannot do.")
        needed = {output.source}
        for key, step in reversed(self.steps.items()):
            needed.update(step.layer.inputs if key in needed else ())
        steps = {key: step for key, step in self.steps.items() if key in needed}
        layers = with_names(_with_safe_names([step.layer for step in steps.values()]))
        names = {INPUT: INPUT} | {key: layer.name for key, layer in zip(steps, layers, strict=True)}
        joined = []
        for previous, layer in zip(names, layers, strict=False):
            reads = () if layer.inputs == (previous,) else tuple(names[k] for k in layer.inputs)
            joined.append(replace(layer, inputs=reads))
        params = {names[key]: step.params for key, step in steps.items()}
        return Network(Architecture(self.input_shape, joined), params, name, preparation=None)


@contextmanager
def blaming(kind: str, name: str) -> Iterator[None]:
    """Names the file's own layer in any error."""
    where = f"{kind if kind.isprintable() else repr(kind)} {name!r}"
    try:
        yield
    except LayerError as error:
        raise UserError(f"{where}: {error.reason}") from error
    except UserError as error:
        raise UserError(f"{where}: {error}") from error
    except MALFORMED as error:
        raise UserError(f"{where}: its settings or weights do not fit what it gets.") from error


def _is_counting(cells: Array) -> bool:
    """Most are views of one read-only 0, 1, 2, …, so that a huge network is refused quickly."""
    return not cells.flags.writeable


def in_order(cells: Array) -> bool:
    if _is_counting(cells):
        return bool(cells.flags.c_contiguous)
    flat = cells.ravel()
    return bool(flat[0] == 0 and (flat[1:] > flat[:-1]).all())


def _with_safe_names(layers: list[Layer]) -> list[Layer]:
    """Names go into addresses and file names, so they keep only letters, digits, _ and -."""
    taken = {INPUT}
    for place, layer in enumerate(layers):
        name = re.sub(r"[^\w-]+", "_", layer.name)[:60]
        layers[place] = replace(layer, name="" if name in taken else name)
        taken.add(name)
    return layers
