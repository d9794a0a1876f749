"""An architecture made ready to run on batches: its program, its memory and its threads."""

import math
import os
import threading
import time
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import astuple

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Params, frozen, shape_text
from cnnviz.core.kernels.tuned import loop
from cnnviz.core.kernels.tuned.loop import Call
from cnnviz.core.kernels.tuned.pictures import Changes
from cnnviz.core.kernels.tuned.scores import RECORDED
from cnnviz.core.kernels.tuned.updates import OPTIMIZERS
from cnnviz.core.kernels.tuned.vectors import LANES
from cnnviz.core.losses import LossName
from cnnviz.core.network import Network
from cnnviz.core.optimizers import OptimizerName
from cnnviz.core.preparation import Preparation
from cnnviz.core.terms import INPUT
from cnnviz.core.training.layout import CACHE_LINE, ONE, Maps, Matrix, at, steps
from cnnviz.core.training.plan import Plan
from cnnviz.core.training.program import Instruction
from cnnviz.core.training.settings import Augmentation
from cnnviz.core.training.steps import write_forward
from cnnviz.errors import UserError


def all_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def _aligned_zeros(size: int) -> Array:
    try:
        room = np.zeros(size + CACHE_LINE, np.float32)
    except MemoryError as error:
        raise UserError("There is not enough memory. Use a smaller batch or network.") from error
    skipped = -room.ctypes.data // 4 % CACHE_LINE
    return room[skipped : skipped + size]


class Engine:
    """Holds its own copy of the weights. One caller at a time."""

    def __init__(
        self,
        network: Network,
        batch_size: int,
        *,
        training: bool = False,
        loss: LossName | None = None,
        outputs: Sequence[str] = (),
        peaks: Sequence[str] = (),
    ) -> None:
        """With a loss, each picture's results begin with its loss, guess and confidence.

        Then come the `outputs` of those layers, and each channel's largest value in the `peaks`.
        """
        self.architecture = architecture = network.architecture
        self.plan = plan = Plan(architecture, batch_size, training, outputs)
        self.columns: dict[str, slice] = {}
        self._judges = loss is not None
        self.result_width = RECORDED
        self._write_load(network.preparation or Preparation())
        if INPUT in outputs:
            self._write_record(INPUT, plan.values[INPUT])
        backward = {}
        for node in architecture:
            backward[node.name] = write_forward(plan, node)
            if node.name in outputs:
                self._write_record(node.name, plan.values[node.name])
            elif node.name in peaks:
                self._write_peaks(node.name)
        if loss:
            self._write_loss(architecture, loss == "squared_error")
        if training:
            for name in reversed(backward):
                if name in plan.grads and name in plan.learning:
                    backward[name]()
            plan.program.for_batch(plan.updates)

        self._code = plan.program.encode()
        self.memory = _aligned_zeros(plan.program.size)
        self._scratch = _aligned_zeros(plan.program.scratch_size)
        for start, numbers in plan.constants.items():
            self.memory[start : start + len(numbers)] = numbers
        self.set_params(network.params)
        self.feed(np.empty((0, *architecture.input_shape)))

    @property
    def weights(self) -> Array:
        """All of them, as they lie in memory. Not a copy."""
        return self.memory[: self.plan.weight_count]

    def params(self, row: int = 0) -> dict[str, dict[str, Array]]:
        """A copy of the weights, or with row 1 or 2, of the optimizer's memories of them."""
        return self.params_in(self.memory[row * self.plan.state_stride :])

    def params_in(self, weights: Array) -> dict[str, dict[str, Array]]:
        return {
            name: {key: frozen(stored.view(weights).copy()) for key, stored in params.items()}
            for name, params in self.plan.params.items()
        }

    def restart_from(self, weights: Array) -> None:
        """The optimizer forgets what it has seen."""
        self.memory[: 3 * self.plan.state_stride] = 0
        self.weights[...] = weights

    def set_params(self, params: Mapping[str, Params], row: int = 0) -> None:
        memory = self.memory[row * self.plan.state_stride :]
        for name, arrays in params.items():
            for key, values in arrays.items():
                self.plan.params[name][key].view(memory)[...] = values

    def gradient_sizes(self) -> dict[str, float]:
        """The length of each layer's gradient, weights and bias together, in the last step.

        It is NaN where that step left a weight that is not finite.
        """
        found = self.plan.grad_sizes
        return {
            name: math.sqrt(sum(self.memory[found[name]].tolist()))
            for name in self.architecture.nodes
            if name in found
        }

    def feed(self, pictures: Array, labels: Array | None = None) -> None:
        """Bytes will be scaled as the network's preparation says, and floats taken as they are."""
        if pictures.shape[1:] != self.architecture.input_shape:
            raise UserError(
                f"The pictures are {shape_text(pictures.shape[1:])}, but the network reads "
                f"{shape_text(self.architecture.input_shape)}."
            )
        labels = np.ascontiguousarray(() if labels is None else labels, np.int64)
        classes = self.architecture.class_count or 0
        if self._judges and np.count_nonzero((labels >= 0) & (labels < classes)) != len(pictures):
            raise UserError(
                f"Each picture needs one of the network's {classes} classes as a label."
            )
        kind = np.uint8 if pictures.dtype == np.uint8 else np.float32
        self._pictures, self._labels = np.ascontiguousarray(pictures, kind), labels

    def run(
        self,
        order: Array,
        threads: int = 1,
        rates: Sequence[float] = (),
        *,
        steps_before: int = 0,
        seed: int = 0,
        optimizer: OptimizerName = "sgd",
        decay: float = 0.0,
        augmentation: Augmentation | None = None,
    ) -> Array:
        """Take these of the fed pictures, batch after batch, and give a row of results for each."""
        order = np.ascontiguousarray(order, np.int64)
        # The kernels trust what they are given.
        if not 0 <= min(numbers := order.tolist()) <= max(numbers) < len(self._pictures):
            raise IndexError("no such picture")
        if self.plan.training and len(rates) * self.plan.program.batch_size < len(order):
            raise ValueError("each batch needs a rate")
        results = np.empty((len(order), self.result_width), np.float32)
        rate_array = np.array(rates, np.float64)
        job = loop.Job(
            self._pictures.ctypes.data,
            self._pictures.dtype == np.uint8,
            self._labels.ctypes.data,
            order.ctypes.data,
            len(order),
            results.ctypes.data,
            self.result_width,
            rate_array.ctypes.data,
            int(steps_before),
            int(seed),
            OPTIMIZERS[optimizer],
            float(decay),
            augmentation is not None,
            Changes(*map(float, astuple(augmentation or Augmentation()))),
        )
        self._work(job, threads, (order, rate_array, results))
        return results

    def _work(self, job: loop.Job, threads: int, arrays: tuple[Array, ...]) -> None:
        program = self.plan.program
        # A thread with nothing to do would only spin. Large dense layers have work for many.
        useful = min(threads, max(len(program.shards), self.plan.weight_count // 100_000))
        if len(self._scratch) < useful * program.scratch_size:
            self._scratch = _aligned_zeros(useful * program.scratch_size)
        tables, instructions, constants, tasks = (array.ctypes.data for array in self._code)
        code = loop.Code(
            self.memory.ctypes.data,
            tables,
            instructions,
            constants,
            tasks,
            len(self._code[3]),
            program.batch_size,
            self._scratch.ctypes.data,
            program.scratch_size,
        )
        counters = np.zeros(loop.COUNTERS, np.int64)

        # Holding the arrays keeps them alive even if the caller is interrupted.
        def work(thread: int, held: object = (self, arrays)) -> None:
            while not loop.work(code, job, counters.ctypes.data, thread):
                time.sleep(0)

        helpers = [threading.Thread(target=work, args=(thread,)) for thread in range(1, useful)]
        for helper in helpers:
            helper.start()
        try:
            work(0)
        finally:
            for helper in helpers:
                helper.join()

    def _write_load(self, preparation: Preparation) -> None:
        plan = self.plan
        maps = plan.output(INPUT)
        channels, height, width = maps.shape
        if not {len(preparation.mean), len(preparation.std)} <= {1, channels}:
            raise UserError(f"The network's mean and std do not suit its {channels} channels.")
        mean, std = (
            np.resize(numbers, channels) for numbers in (preparation.mean, preparation.std)
        )
        factor, offset = (-1 / 255, 1) if preparation.invert else (1 / 255, 0)
        # Bytes are red, green and blue, whatever order the network wants them in.
        order = slice(None, None, -1 if preparation.bgr else 1)
        pairs = np.stack([factor / std, (offset - mean) / std], axis=1)[order]
        scales = Matrix(plan.constant(pairs.ravel().tolist()), steps(channels, 2), ONE)
        plan.program.need_scratch(2 * (height + width))
        for block in plan.program.blocks:
            present = at(plan.present + block * LANES)
            grids = maps.of(block), present, scales, maps.of(block)[order, :]
            plan.program.for_block(block, Instruction(Call.LOAD, grids, count=width, block=block))

    def _write_record(self, name: str, maps: Maps) -> None:
        first = self.result_width
        self.result_width += math.prod(maps.shape)
        self.columns[name] = slice(first, self.result_width)
        for block in self.plan.program.blocks:
            call = Instruction(Call.RECORD, (maps.of(block),), count=first, block=block)
            self.plan.program.for_block(block, call)

    def _write_peaks(self, name: str) -> None:
        program, maps = self.plan.program, self.plan.values[name]
        peaks = program.place(Maps.read_by(maps.shape[:1]))
        for block in program.blocks:
            program.for_block(block, Instruction(Call.PEAKS, (peaks.of(block), maps.of(block))))
        self._write_record(name, peaks)

    def _write_loss(self, architecture: Architecture, squared: bool) -> None:
        plan, last = self.plan, architecture.last
        if architecture.class_count is None:
            raise UserError(
                f"The network ends in {shape_text(last.shape)} numbers, not in a score for each "
                "class. End it with flatten, dense and softmax layers."
            )
        scores = last.sources[0] if last.layer.gives else last.name
        # Softmax and cross-entropy go backward in one step.
        grad, _ = plan.grad_to_write(last.name if squared else scores)
        for block in plan.program.blocks:
            grids = grad.of(block), plan.values[last.name].of(block), plan.values[scores].of(block)
            call = Instruction(Call.JUDGE, grids, choice=squared, block=block)
            plan.program.for_block(block, call)
