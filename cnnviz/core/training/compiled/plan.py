"""What the layers share while their program is written: whose values and gradients lie where."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from cnnviz.core.architecture import Architecture, Node, needing_gradients
from cnnviz.core.arrays import Array, Shape
from cnnviz.core.operations import Activate, Correlate, Normalise, Operation, Pool
from cnnviz.core.training.compiled.instructions import Instruction, Task
from cnnviz.core.training.compiled.kernels import cellwise
from cnnviz.core.training.compiled.kernels.plug_ins import activation_code
from cnnviz.core.training.compiled.kernels.updates import update
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.layout import (
    NO_BORDER,
    ONE_OFFSET,
    BatchMaps,
    Border,
    Matrix,
    StoredParam,
    as_channels,
    chunks,
    odd_cache_lines,
    spaced,
    starting_at,
)
from cnnviz.core.training.compiled.patches import is_depthwise, reads_of
from cnnviz.core.training.compiled.program import BatchProgram

# In training, memory begins with the weights and the optimizer's two memories of them.
STATE_ROWS = 3
# A task works on about so many weights.
TASK_WEIGHTS = 32_768
# A scale and an offset.
UNCHANGED = ((1.0, 0.0),)

# Writes a layer's backward calls.
Backward = Callable[[], None]
# It is given the memory, a block, how many of its lanes hold a picture, and a seed.
PythonCall = Callable[[Array, int, int, int], None]


def compiled_operation(node: Node) -> Operation | None:
    """None for a layer that has to run on its own forward and backward."""
    operation = node.layer.operation(node.input_shapes)
    if isinstance(operation, Activate) and activation_code(operation) is None:
        return None
    return operation


class BatchPlan:
    def __init__(
        self, architecture: Architecture, batch_size: int, training: bool, kept: Collection[str]
    ) -> None:
        """The outputs of the `kept` layers will be read, so none of those is optimised away."""
        self.architecture = architecture
        self.training = training
        self.operations = {node.name: compiled_operation(node) for node in architecture}
        self.params: dict[str, dict[str, StoredParam]] = {}
        self.weight_count = 0
        for node in architecture:
            self.params[node.name] = self.params.get(node.owner) or {
                key: self._store(shape) for key, shape in node.param_shapes.items()
            }
        self.state_stride = odd_cache_lines(self.weight_count)
        reserved = self.state_stride * (STATE_ROWS if training else 1)
        self.program = BatchProgram(batch_size, reserved, architecture.multiplications)
        # 1 for each lane that holds a picture.
        self.present = self.program.allocate(len(self.program.blocks) * LANES)
        self.values: dict[str, BatchMaps] = {}
        self.grads: dict[str, BatchMaps] = {}
        # Dropout's factors.
        self.masks: dict[str, BatchMaps] = {}
        # For each use of a dense layer's weights: its output's gradient, and its input.
        self.dense_uses: dict[str, list[tuple[Matrix, Matrix]]] = {}
        # For each owner, where the updates leave parts of its gradient's squared size.
        self.grad_sizes: dict[str, list[int]] = {}
        # Numbers to put in memory before the first step, by where they start.
        self.constants: dict[int, Array] = {}
        self.python_calls: list[PythonCall] = []
        # Which columns of a picture's results hold what is recorded of each layer.
        self.columns: dict[str, slice] = {}
        self.result_width = 0
        # For an owner and a key, where the parts of that array's gradient start.
        self.grad_shares: dict[tuple[str, str], list[int]] = {}
        # Work on those parts that has to wait for every block.
        self.before_updates: list[Task] = []
        # Gradients that have been used, by their shape, border, and the zeros in that border.
        self._spare_grads: dict[tuple[Shape, Border, Border], list[BatchMaps]] = {}
        self._following = dict(zip(architecture.nodes, list(architecture)[1:], strict=False))
        self._kept = kept
        self.needs_grad = needing_gradients(architecture)

    def bias_cancels(self, node: Node) -> bool:
        """Whether all that reads this layer takes off the batch's mean, and its bias with that.

        The bias's gradient is then exactly 0. Adding it up would leave only rounding errors, which
        Adam would enlarge into whole steps.
        """
        readers = [reader for reader, _ in self.architecture.readers(node.name)]
        return bool(readers) and all(
            isinstance(self.operations[reader.name], Normalise) and reader.learns
            for reader in readers
        )

    def fused_activation(self, name: str) -> Node | None:
        """The activation that this layer does on the way, if it is a batch normalisation."""
        fuses = isinstance(self.operations.get(name), Normalise) and name not in self._kept
        return self._following[name] if fuses and isinstance(self._reader(name), Activate) else None

    def is_folded(self, name: str) -> bool:
        """Whether this is a ReLU that the max pooling after it does on the way."""
        operation, following = self.operations.get(name), self._reader(name)
        if not (isinstance(operation, Activate) and operation.is_relu) or name in self._kept:
            return False
        is_max_pool = isinstance(following, Pool) and following.join == "max"
        return is_max_pool and not self.fused_activation(self.architecture[name].sources[0])

    def is_pooled_at_once(self, name: str) -> bool:
        """Whether a pooling is all that reads this output, in the very task that makes it."""
        following = self._reader(name)
        if following is None or self.program.parts > 1:
            return False
        return isinstance(following, Pool) or self.is_folded(self._following[name].name)

    def output(self, name: str, in_scratch: bool = False) -> BatchMaps:
        """Make room for a layer's output. In scratch space it lasts only until the next layer."""
        borders = [
            reads_of(node, operation).border
            for node, _ in self.architecture.readers(name)
            if isinstance(operation := self.operations[node.name], Correlate) and operation.window
        ]
        border = Border(*map(max, zip(NO_BORDER, *borders, strict=True)))
        maps = BatchMaps(as_channels(self.architecture.shape_of(name)), border, scratch=in_scratch)
        self.values[name] = self.program.place(maps)
        return self.values[name]

    def zeros_around_grad(self, name: str) -> Border:
        """The zeros that a layer wants around its output's gradient, to read it the faster."""
        operation = self.operations.get(name)
        if isinstance(operation, Correlate):
            node = self.architecture[name]
            if operation.transposed or is_depthwise(node, operation):
                return reads_of(node, operation, backward=True).border
        return NO_BORDER

    def grad_may_spill(self, name: str, border: Border) -> bool:
        """Whether this gradient can have such a border, for numbers that nothing reads."""
        is_free = name not in self.grads and self.zeros_around_grad(name) == NO_BORDER
        return is_free or border == NO_BORDER

    def grad_to_write(self, name: str, spill: Border = NO_BORDER) -> tuple[BatchMaps, bool]:
        """Where an output's gradient goes, and whether another reader's share is there already."""
        started = name in self.grads
        if not started:
            values, zeros = self.values[name], self.zeros_around_grad(name)
            maps = BatchMaps(values.shape, max(zeros, spill), scratch=values.scratch)
            spare = not maps.scratch and self._spare_grads.get((maps.shape, maps.border, zeros))
            self.grads[name] = spare.pop() if spare else self.program.place(maps)
        return self.grads[name], started

    def grad_to_add_to(self, name: str, spill: Border = NO_BORDER) -> BatchMaps:
        """As grad_to_write, but cleared first unless another reader's share is there."""
        grad, started = self.grad_to_write(name, spill)
        if not started:
            for block in self.program.blocks:
                start = starting_at(grad.block_start(block), grad.matrix.space)
                clear = Instruction(cellwise.fill, (start,), size=grad.block_size)
                self.program.for_block(block, clear)
        return grad

    def release_grad(self, name: str) -> BatchMaps:
        """The next gradient of this layout will take its room, which may still be in the cache.

        A layer that works cell by cell can do this first, and so work in place.
        """
        grad = self.grads.pop(name)
        if not grad.scratch:
            key = grad.shape, grad.border, self.zeros_around_grad(name)
            self._spare_grads.setdefault(key, []).append(grad)
        return grad

    def grad_share(self, node: Node, key: str) -> int:
        """Cleared room for a part of an array's gradient, laid out as the array is.

        The update adds up all the parts, from every shard and every layer that shares the weights.
        """
        size = self.params[node.name][key].size
        start = self.program.allocate(size)
        self.program.at_start([Instruction(cellwise.fill, (starting_at(start),), size=size)])
        self.grad_shares.setdefault((node.owner, key), []).append(start)
        return start

    def share_updates(self) -> list[Task]:
        tasks = []
        for (owner, key), shares in self.grad_shares.items():
            stored = self.params[owner][key]
            for part in chunks(stored.size, TASK_WEIGHTS // 8, LANES):
                parts = replace(starting_at(part.start), rows=np.array(shares))
                start, count = stored.start + part.start, part.stop - part.start
                tasks.append([self.update(owner, start, count, parts)])
        return tasks

    def update(self, owner: str, start: int, count: int, grads: Matrix) -> Instruction:
        """Update a stretch of weights from the sum of these rows of gradients."""
        size = self.program.allocate(1)
        self.grad_sizes.setdefault(owner, []).append(size)
        state = replace(starting_at(start), rows=spaced(STATE_ROWS, self.state_stride))
        return Instruction(update, (state, grads, starting_at(size)), size=count)

    def constant(self, numbers: ArrayLike) -> int:
        flat = np.ravel(numbers)
        start = self.program.allocate(max(1, flat.size))
        self.constants[start] = flat
        return start

    def channel_pairs(self, pairs: Sequence[Sequence[float]], channels: int) -> Matrix:
        """A scale and an offset for each channel, from as many pairs or from one."""
        rows = spaced(channels, 2 if len(pairs) > 1 else 0)
        return Matrix(self.constant(pairs), rows, ONE_OFFSET)

    def _store(self, shape: Shape) -> StoredParam:
        stored = StoredParam(self.weight_count, shape)
        self.weight_count += stored.size
        return stored

    def _reader(self, name: str) -> Operation | None:
        """The operation of the next layer, if it alone reads this one."""
        readers = [reader for reader, _ in self.architecture.readers(name)]
        if readers != [self._following.get(name)]:
            return None
        return self.operations[readers[0].name]
