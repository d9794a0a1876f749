"""What the steps of a program share while it is written: whose values lie where."""

from collections.abc import Collection
from dataclasses import replace

from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Shape
from cnnviz.core.kernels.tuned.loop import Call
from cnnviz.core.kernels.tuned.vectors import LANES
from cnnviz.core.operations import Correlate, Map, Pool
from cnnviz.core.training.layout import Maps, Matrix, Stored, at, odd_lines, steps
from cnnviz.core.training.program import Instruction, Program, Task


class Plan:
    def __init__(
        self, architecture: Architecture, batch_size: int, training: bool, kept: Collection[str]
    ) -> None:
        """The outputs of the `kept` layers will be read, so none of those is optimised away."""
        self.architecture = architecture
        self.training = training
        self.operations = {
            node.name: node.layer.operation(node.input_shapes) for node in architecture
        }
        self.params: dict[str, dict[str, Stored]] = {}
        self.weight_count = 0
        for node in architecture:
            self.params[node.name] = {
                key: self._store(shape) for key, shape in node.param_shapes.items()
            }
        # In training, the optimizer's two memories of the weights come right after them.
        self.state_stride = odd_lines(self.weight_count)
        self.program = Program(batch_size, self.state_stride * (3 if training else 1))
        # 1 for each lane that holds a picture.
        self.present = self.program.allocate(len(self.program.blocks) * LANES)
        self.values: dict[str, Maps] = {}
        self.grads: dict[str, Maps] = {}
        # Dropout's factors.
        self.masks: dict[str, Maps] = {}
        self.updates: list[Task] = []
        # For each layer, where the updates leave parts of its gradient's squared size.
        self.grad_sizes: dict[str, list[int]] = {}
        # Numbers to put in memory before the first step, by where they start.
        self.constants: dict[int, list[float]] = {}
        self._following = dict(zip(architecture.nodes, list(architecture)[1:], strict=False))
        self._kept = kept
        self.learning = self._learning()

    def folded(self, name: str) -> bool:
        """Whether this is a ReLU that the max pooling after it does on the way."""
        operation = self.operations.get(name) == Map("relu") and self._handed_to(name)
        return isinstance(operation, Pool) and operation.join == "max" and name not in self._kept

    def output(self, name: str, fleeting: bool = False) -> Maps:
        """Make room for a layer's output. A fleeting one is kept only until it has been pooled."""
        windows = [
            operation.window
            for reader, _ in self.architecture.readers(name)
            if isinstance(operation := self.operations[reader.name], Correlate) and operation.window
        ]
        maps = Maps.read_by(self.architecture.shape_of(name), windows)
        self.values[name] = self.program.place(replace(maps, scratch=fleeting))
        return self.values[name]

    def pooled_at_once(self, name: str) -> bool:
        operation = self._handed_to(name)
        return isinstance(operation, Pool) or bool(
            operation and self.folded(self._following[name].name)
        )

    def grad_to_write(self, name: str) -> tuple[Maps, bool]:
        """Where an output's gradient goes, and whether another reader's share is there already."""
        started = name in self.grads
        if not started:
            self.grads[name] = self.program.place(self.values[name])
        return self.grads[name], started

    def grad_to_add_to(self, name: str) -> Maps:
        grad, started = self.grad_to_write(name)
        for block in () if started else self.program.blocks:
            start = at(grad.block_start(block), grad.scratch)
            self.program.for_block(block, Instruction(Call.CLEAR, (start,), count=grad.block_size))
        return grad

    def update(self, node: Node, start: int, count: int, grads: Matrix) -> Instruction:
        """Update a stretch of weights from the sum of these rows of gradients."""
        size = self.program.allocate(1)
        self.grad_sizes.setdefault(node.name, []).append(size)
        state = replace(at(start), rows=steps(3, self.state_stride))
        return Instruction(Call.UPDATE, (state, grads, at(size)), count=count)

    def constant(self, numbers: list[float]) -> int:
        start = self.program.allocate(len(numbers))
        self.constants[start] = numbers
        return start

    def _store(self, shape: Shape) -> Stored:
        stored = Stored(self.weight_count, shape)
        self.weight_count += stored.size
        return stored

    def _handed_to(self, name: str) -> object:
        """The operation of the next layer, if it alone reads this one."""
        readers = [reader for reader, _ in self.architecture.readers(name)]
        return readers == [self._following.get(name)] and self.operations[readers[0].name]

    def _learning(self) -> set[str]:
        """The layers whose output depends on weights. No other needs a gradient."""
        learning: set[str] = set()
        for node in self.architecture:
            if node.learned or learning.intersection(node.sources):
                learning.add(node.name)
        return learning
