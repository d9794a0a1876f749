"""An architecture made ready to run on batches: its program, its memory and its threads."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import asdict

from cnnviz.core.arrays import Array, Params, Progress, frozen, shape_text
from cnnviz.core.network import Network
from cnnviz.core.operations import Objective
from cnnviz.core.optimizers import OptimizerName
from cnnviz.core.terms import INPUT
from cnnviz.core.trace import LossName
from cnnviz.core.training.compiled.compiling import plan_for
from cnnviz.core.training.compiled.kernels.batches import JOB, BatchJob
from cnnviz.core.training.compiled.kernels.pictures import load_augmented, load_bytes, load_floats
from cnnviz.core.training.compiled.kernels.updates import OPTIMIZERS
from cnnviz.core.training.compiled.layout import aligned_zeros
from cnnviz.core.training.compiled.plan import STATE_ROWS
from cnnviz.core.training.settings import Augmentation
from cnnviz.errors import UserError

# Large dense layers have work for one more thread with each so many weights.
WEIGHTS_PER_THREAD = 100_000
# Progress is reported after about this many multiplications.
BETWEEN_REPORTS = 2_000_000_000
QUICK_COPY_BYTES = 8 * 1024**2
# See kernels.batches.call_python.
_PYTHON_FUNCTION = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)


def _zeros(size: int) -> Array:
    try:
        return aligned_zeros(size)
    except MemoryError as error:
        raise UserError("There is not enough memory. Use a smaller batch or network.") from error


def _bytes_or_floats(values: Array) -> Array:
    return np.ascontiguousarray(values, np.uint8 if values.dtype == np.uint8 else np.float32)


def _check_targets(loss: Objective, targets: Array, count: int) -> None:
    fits = targets.shape == (count, *loss.target_shape)
    if loss.target_shape and not fits:
        raise UserError(
            f"Each picture needs a target of {shape_text(loss.target_shape)}, but {count:,} "
            f"pictures have {shape_text(targets.shape)} numbers."
        )
    if not fits or (loss.classes and not 0 <= targets.min() <= targets.max() < loss.classes):
        raise UserError(
            f"Each picture needs one of the network's {loss.classes} classes as a label."
        )


class Engine:
    """Holds its own copy of the weights. One caller at a time."""

    def __init__(
        self,
        network: Network,
        batch_size: int,
        *,
        training: bool = False,
        loss: Objective | LossName | None = None,
        outputs: Sequence[str] = (),
        peaks: Sequence[str] = (),
    ) -> None:
        """The options are those of `plan_for`."""
        self.architecture = network.architecture
        if isinstance(loss, str):
            loss = network.task.objective(loss, self.architecture)
        self._loss = loss
        self.plan = plan = plan_for(
            network, batch_size, training=training, loss=loss, outputs=outputs, peaks=peaks
        )
        # Which columns of a picture's results hold the outputs and the peaks, by layer.
        self.columns = plan.columns
        # The layers that have no operation, and run on their own forward and backward.
        self.slow_layers = tuple(name for name, each in plan.operations.items() if each is None)
        self._code = plan.program.encode()
        self.memory = _zeros(plan.program.size)
        self._scratch = _zeros(0)
        for start, numbers in plan.constants.items():
            self.memory[start : start + len(numbers)] = numbers
        self.set_params(network.params)
        self.feed(np.empty((0, *network.input_shape)))

    @property
    def weights(self) -> Array:
        """All of them, as they lie in memory. Not a copy."""
        return self.memory[: self.plan.weight_count]

    def copy_weights(self) -> Array:
        """NumPy gives up the GIL to copy, and a busy window is slow to return it. Copying to bytes
        keeps the GIL, which is better unless that takes long enough to stall the window."""
        if self.weights.nbytes > QUICK_COPY_BYTES:
            return self.weights.copy()
        return np.frombuffer(self.weights.tobytes(), np.float32)

    def params(self, row: int = 0) -> dict[str, dict[str, Array]]:
        """A copy of the weights, or with row 1 or 2, of the optimizer's memories of them."""
        return self.params_in(self.memory[row * self.plan.state_stride :])

    def params_in(self, weights: Array) -> dict[str, dict[str, Array]]:
        """A copy, by layer, of numbers that are laid out as `weights` is."""
        copies = {
            name: {key: frozen(stored.view(weights).copy()) for key, stored in params.items()}
            for name, params in self.plan.params.items()
            if self.architecture[name].owner == name
        }
        return {node.name: copies[node.owner] for node in self.architecture}

    def restart_from(self, weights: Array) -> None:
        """The optimizer forgets what it has seen."""
        self.memory[: STATE_ROWS * self.plan.state_stride] = 0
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
            node.name: math.sqrt(sum(self.memory[found[node.owner]].tolist()))
            for node in self.architecture
            if node.owner in found
        }

    def feed(self, pictures: Array, targets: Array | None = None) -> None:
        """Bytes will be scaled as the network's preparation says, and floats taken as they are.

        So are word numbers for an embedding, of whatever type.
        """
        if pictures.shape[1:] != self.architecture.input_shape:
            raise UserError(
                f"The pictures are {shape_text(pictures.shape[1:])}, but the network reads "
                f"{shape_text(self.architecture.input_shape)}."
            )
        for node, _ in self.architecture.readers(INPUT):
            if node.layer.reads_numbering:
                pictures = pictures.astype(np.float32, copy=False)
                node.layer.check_input(pictures)
        if pictures.dtype.kind in "iu" and pictures.dtype != np.uint8:
            # As a CSV table of 0 … 255 gives them. Taken as prepared, they would not be scaled.
            raise UserError(
                f"The pictures are {pictures.dtype}. Give uint8 for pixels of 0 to 255, or floats "
                "for inputs that are prepared."
            )
        targets = np.asarray(() if targets is None else targets)
        if self._loss and len(pictures):
            _check_targets(self._loss, targets, len(pictures))
        self._pictures, self._targets = _bytes_or_floats(pictures), _bytes_or_floats(targets)

    def loader(self, augmentation: Augmentation | None) -> int:
        """The address of the kernel that reads the fed pictures. Asking for it compiles it."""
        if self._pictures.dtype != np.uint8:
            return load_floats.address
        return (load_augmented if augmentation else load_bytes).address

    def run(
        self,
        order: Array,
        threads: int = 1,
        rates: Sequence[float] = (),
        *,
        steps_before: int = 0,
        memories_from: int = 0,
        seed: int = 0,
        optimizer: OptimizerName = "sgd",
        decay: float = 0.0,
        augmentation: Augmentation | None = None,
    ) -> Array:
        """Take these of the fed pictures, batch after batch, and give a row of results for each."""
        order = np.ascontiguousarray(order, np.int64)
        # The kernels trust what they are given.
        numbers = order.tolist()
        if min(numbers) < 0 or max(numbers) >= len(self._pictures):
            raise IndexError("no such picture")
        if self.plan.training and len(rates) * self.plan.program.batch_size < len(order):
            raise ValueError("each batch needs a rate")
        if augmentation and self._loss and self._loss.target_shape:
            raise ValueError("the targets would not move with the pictures")
        results = np.empty((len(order), self.plan.result_width), np.float32)
        rate_array = np.array(rates, np.float64)
        failures: list[BaseException] = []
        python = self._python_function(failures) if self.slow_layers else None
        job = BatchJob(
            pictures=self._pictures.ctypes.data,
            loader=self.loader(augmentation),
            height=self._pictures.shape[2],
            width=self._pictures.shape[3],
            targets=self._targets.ctypes.data,
            targets_are_bytes=self._targets.dtype == np.uint8,
            target_size=math.prod(self._targets.shape[1:]),
            order=order.ctypes.data,
            picture_count=len(order),
            batch_size=self.plan.program.batch_size,
            results=results.ctypes.data,
            result_width=self.plan.result_width,
            python=ctypes.cast(python or 0, ctypes.c_void_p).value or 0,
            rates=rate_array.ctypes.data,
            steps_before=int(steps_before),
            steps_remembered=int(steps_before - memories_from),
            seed=int(seed),
            optimizer=OPTIMIZERS[optimizer],
            decay=float(decay),
            **asdict(augmentation or Augmentation()),
        )
        packed, steps = np.array(tuple(job), JOB), math.ceil(len(order) / job.batch_size)
        held = self, self._pictures, self._targets, packed, order, rate_array, results, python
        spaces = self.memory.ctypes.data, 0
        self._code.run(spaces, self._scratch_for(threads), held, steps, packed.ctypes.data)
        if failures:
            raise failures[0]
        return results

    def run_all(self, order: Array, threads: int, progress: Progress) -> Array:
        """As `run` in test mode, but a few batches at a time, so that it can be cancelled."""
        batch_size = self.plan.program.batch_size
        batch_work = batch_size * max(1, self.architecture.multiplications)
        count = batch_size * max(1, BETWEEN_REPORTS // batch_work)
        results = np.empty((len(order), self.plan.result_width), np.float32)
        for first in range(0, len(order), count):
            part = slice(first, first + count)
            results[part] = self.run(order[part], threads)
            progress(min(1, part.stop / len(order)))
        return results

    def _scratch_for(self, threads: int) -> Array:
        """A row for each thread that has work. One with nothing to do would only spin."""
        program = self.plan.program
        tasks = len(program.shards) * program.parts
        useful = min(threads, max(tasks, self.plan.weight_count // WEIGHTS_PER_THREAD))
        if len(self._scratch) < useful * program.scratch_size:
            self._scratch = _zeros(useful * program.scratch_size)
        return self._scratch[: useful * program.scratch_size].reshape(useful, -1)

    def _python_function(self, failures: list[BaseException]) -> Any:
        def call_python(number: int, block: int, lanes: int, seed: int) -> None:
            """Compiled code cannot pass an exception on, so it waits for the end of the job."""
            try:
                if not failures:
                    self.plan.python_calls[number](self.memory, block, lanes, seed)
            except BaseException as failure:
                failures.append(failure)

        return _PYTHON_FUNCTION(call_python)
