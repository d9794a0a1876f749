"""One network learning from one data set.

One thread at a time may call a run's methods. Any thread may read its attributes and `network`, and
set `rate` and `threads`: what it reads is never changed afterwards, only replaced.
"""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Params, Progress, no_progress
from cnnviz.core.conventions import divides_pixels, with_softmax_for_sigmoid
from cnnviz.core.data import DataSet
from cnnviz.core.fitting import fit_to_data
from cnnviz.core.kernels.tuned.scores import GUESS, LOSS
from cnnviz.core.network import Network
from cnnviz.core.operations import Map
from cnnviz.core.preparation import SCALINGS
from cnnviz.core.training import history, sampling
from cnnviz.core.training.engine import Engine, all_cores
from cnnviz.core.training.evaluation import Evaluation, batch_size_for, evaluate
from cnnviz.core.training.history import Check, Point, Snapshot
from cnnviz.core.training.settings import LARGEST_RATE, RATES, Settings, require
from cnnviz.errors import UserError

# As multiples of the loss at the start: good weights stay below one; past the other, it diverged.
GOOD, RUNAWAY = 2, 100
# A watched run learns from this many pictures for each one that it validates.
BETWEEN_CHECKS = 4
FIRST_CHECK = 8


def fresh_network(architecture: Architecture, data: DataSet, seed: int, **details: Any) -> Network:
    """Random weights, with the input shape and the classes of the data."""
    fitted = fit_to_data(
        with_softmax_for_sigmoid(architecture), data.input_shape, len(data.classes)
    )
    if divides_pixels(architecture):
        details["preparation"] = SCALINGS["0..255"]
    return Network.untrained(fitted, seed, **details)


@dataclass(frozen=True, eq=False)
class Past:
    """What a run needs, besides its weights, to go on exactly where it stopped."""

    step: int
    seconds: float
    # The optimizer's two memories of each weight.
    memories: tuple[Mapping[str, Params], ...]
    curve: tuple[Point, ...]
    since_check: Point | None
    checks: tuple[Check, ...]
    snapshots: tuple[Snapshot, ...]


@dataclass(frozen=True)
class _Weights:
    step: int
    numbers: bytes


class Run:
    def __init__(
        self,
        network: Network,
        data: DataSet,
        settings: Settings,
        *,
        threads: int | None = None,
        watched: bool = True,
        past: Past | None = None,
    ) -> None:
        """Starts from the network's weights. The first run ever made waits for the compiler.

        A run is checked on its validation pictures after each epoch; a watched one, more often.
        """
        self.data, self.settings, self.watched = data, settings, watched
        self.threads = threads or all_cores()
        self._start = network = _taking_after(network, data, settings)
        learning, self.validation_numbers = sampling.split_off_validation(data.train.labels)
        self.training_numbers = learning[: settings.amount]
        self.batch_size = min(settings.batch_size, len(self.training_numbers))
        self.steps_per_epoch = -(-len(self.training_numbers) // self.batch_size)

        self._engine = Engine(network, self.batch_size, training=True, loss=settings.loss)
        self._engine.feed(data.train.pictures, data.train.labels)
        operations = self._engine.plan.operations
        self._checker = Engine(
            network,
            batch_size_for(network.architecture, len(self.validation_numbers)),
            loss=settings.loss,
            peaks=[name for name, operation in operations.items() if operation == Map("relu")],
        )
        self._checker.feed(data.train.pictures, data.train.labels)

        # Batches done, and the seconds that they took.
        self.step, self.seconds = (past.step, past.seconds) if past else (0, 0.0)
        self.curve = past.curve if past else ()
        self.checks = past.checks if past else ()
        self.snapshots = past.snapshots if past else ()
        # What went wrong and what to try. The run stands still until `recover` is called.
        self.divergence: str | None = None
        self._since_check = past.since_check if past else None
        self._order = -1, self.training_numbers, [0]
        self._step_seconds = math.inf
        for row, memory in enumerate(past.memories if past else (), 1):
            self._engine.set_params(memory, row)
        # The newest weights, and the newest whose loss has been seen to be good.
        self._newest = self._proven = _Weights(self.step, self._engine.weights.tobytes())
        # How the newest check went, picture by picture.
        self.validation, dead_channels = self._validate()
        if not math.isfinite(self.validation.loss):
            raise UserError("The network's numbers overflow before training has begun.")
        if not self.checks:
            self._note_check(dead_channels)

    @property
    def rate(self) -> float:
        """The rate before any schedule lowers it."""
        return self.settings.peak_rate

    @rate.setter
    def rate(self, rate: float) -> None:
        require("rate", rate, 0, LARGEST_RATE)
        self.settings = msgspec.structs.replace(self.settings, rate=float(rate))

    @property
    def epoch(self) -> float:
        return self.step / self.steps_per_epoch

    @property
    def finished(self) -> bool:
        return self.settings.epochs is not None and self.epoch >= self.settings.epochs

    @property
    def pictures_seen(self) -> int:
        epochs, steps = divmod(self.step, self.steps_per_epoch)
        return epochs * len(self.training_numbers) + steps * self.batch_size

    @property
    def images_per_second(self) -> float:
        """Shuffling, augmenting and assembling batches are counted; validation is not."""
        return self.pictures_seen / self.seconds if self.seconds else 0.0

    @property
    def network(self) -> Network:
        """A copy with the newest weights, and a record of how it was trained."""
        weights, check = self._newest, self.checks[-1]
        record = msgspec.json.decode(msgspec.json.encode(self.settings)) | {
            "data": self.data.name,
            "rate": self.rate,
            "amount": len(self.training_numbers),
            "steps": weights.step,
            "epochs_done": weights.step / self.steps_per_epoch,
        }
        if check.step == weights.step:
            record["validation_accuracy"] = check.accuracy
        params = self._engine.params_in(np.frombuffer(weights.numbers, np.float32))
        training = record if weights.step else self._start.training
        return replace(self._start, params=params, training=training)

    def advance(self, seconds: float = 0.02, batches: int | None = None) -> None:
        """Learn from so many batches, or else for about so long, with the GIL free.

        It stops early at the end of an epoch and where a check is due, and makes that check.
        """
        if self.finished or self.divergence:
            return
        due = self._next_check()
        count = min(batches or max(1, round(seconds / self._step_seconds)), due - self.step)
        began = time.perf_counter()
        self._learn(count)
        took = time.perf_counter() - began
        self.seconds += took
        self._step_seconds = max(took / count, 1e-6)
        if self.step == due:
            self.check()

    def finish_epoch(self, progress: Progress = no_progress) -> None:
        end = (self.step // self.steps_per_epoch + 1) * self.steps_per_epoch
        while self.step < end and not (self.finished or self.divergence):
            self.advance()
            progress(1 - (end - self.step) / self.steps_per_epoch)

    def check(self) -> None:
        """Validate the newest weights and take a snapshot, unless that has been done."""
        if self.divergence or self.checks[-1].step == self.step:
            return
        validation, dead_channels = self._validate()
        if not validation.loss < RUNAWAY * self._first_loss:
            self._diverge(validation.loss)
            return
        if validation.loss < GOOD * self._first_loss:
            self._proven = self._newest
        self.validation = validation
        self._note_check(dead_channels)

    def test(self, progress: Progress = no_progress) -> Evaluation:
        """The final figure, on pictures that no choice should have been based on."""
        return evaluate(self.network, self.data.test, self.threads, progress)

    def recover(self) -> None:
        """Go on from the last good weights after divergence, presumably at a lower rate."""
        self.divergence = None

    def past(self) -> Past:
        memories = self._engine.params(1), self._engine.params(2)
        lists = self.curve, self._since_check, self.checks, self.snapshots
        return Past(self.step, self.seconds, memories, *lists)

    @property
    def _first_loss(self) -> float:
        """No less than that of blind guessing, in case the run began from trained weights."""
        return max(self.checks[0].loss, math.log(len(self.data.classes)), 2)

    def _next_check(self) -> int:
        epoch_end = (self.step // self.steps_per_epoch + 1) * self.steps_per_epoch
        if not self.watched:
            return epoch_end
        pictures = BETWEEN_CHECKS * len(self.validation_numbers)
        interval = max(FIRST_CHECK, pictures // self.batch_size)
        if self.step < interval:
            # Most changes early, so at first the checks come at 8, 24, 72 … batches.
            early = FIRST_CHECK
            while early <= self.step:
                early *= 3
            return min(epoch_end, interval, early)
        due = (self.step // interval + 1) * interval
        return epoch_end if epoch_end - due < interval // 2 else due

    def _learn(self, count: int) -> None:
        """Uses plain lists, since NumPy gives up the GIL and a busy window is slow to return it."""
        settings, size = self.settings, self.batch_size
        epoch, place = divmod(self.step, self.steps_per_epoch)
        if self._order[0] != epoch:
            order = sampling.shuffled(self.training_numbers, settings.seed, epoch)
            self._order = epoch, order, self.data.train.labels[order].tolist()
        part = slice(place * size, (place + count) * size)
        results = self._engine.run(
            self._order[1][part],
            self.threads,
            [settings.rate_at(self.step + step, self.steps_per_epoch) for step in range(count)],
            steps_before=self.step,
            seed=settings.seed,
            optimizer=settings.optimizer,
            decay=settings.weight_decay,
            augmentation=settings.augmentation,
        )
        points = self._points(results, self._order[2][part])
        limit = RUNAWAY * self._first_loss
        sane = next((n for n, point in enumerate(points) if not point.loss < limit), count)
        if points[0].loss < GOOD * self._first_loss:
            self._proven = self._newest
        self.curve = history.extended(self.curve, points[:sane])
        for point in points[:sane]:
            self._since_check = self._since_check.joined(point) if self._since_check else point
        self.step += min(sane + 1, count)
        if sane < count:
            self._diverge(points[sane].loss)
        elif not math.isfinite(sum(self._engine.gradient_sizes().values())):
            self._diverge(math.nan)
        else:
            self._newest = _Weights(self.step, self._engine.weights.tobytes())

    def _points(self, results: Array, labels: list[int]) -> list[Point]:
        losses = results[:, LOSS].tolist()
        right = [a == b for a, b in zip(results[:, GUESS].tolist(), labels, strict=True)]
        points = []
        for step, first in enumerate(range(0, len(labels), self.batch_size), self.step + 1):
            batch = slice(first, first + self.batch_size)
            size = len(losses[batch])
            points.append(Point(step, size, sum(losses[batch]) / size, sum(right[batch]) / size))
        return points

    def _diverge(self, loss: float) -> None:
        self._newest = self._proven
        self._engine.restart_from(np.frombuffer(self._proven.numbers, np.float32))
        what = f"the loss shot up to {loss:.3g}" if math.isfinite(loss) else "numbers overflowed"
        kept = f"after batch {self._proven.step:,}" if self._proven.step else "the start"
        lower = min(self.rate / 10, RATES[self.settings.optimizer])
        decay = " or less weight decay" if self.settings.weight_decay * self.rate > 1 else ""
        self.divergence = (
            f"Training diverged at batch {self.step:,}: {what}. The weights from {kept} are kept. "
            f"Try a lower rate, such as {lower:.2g}{decay}."
        )

    def _validate(self) -> tuple[Evaluation, dict[str, tuple[int, ...]]]:
        checker, numbers = self._checker, self.validation_numbers
        checker.weights[...] = self._engine.weights
        results = checker.run(numbers, self.threads)
        peaks = results.max(axis=0)
        dead_channels = {
            name: tuple(np.flatnonzero(peaks[columns] == 0).tolist())
            for name, columns in checker.columns.items()
        }
        evaluation = Evaluation.of(self.data.train, numbers, len(self.data.classes), results)
        return evaluation, dead_channels

    def _note_check(self, dead_channels: dict[str, tuple[int, ...]]) -> None:
        check = Check(
            self.step,
            self.epoch,
            self.settings.rate_at(self.step, self.steps_per_epoch),
            self.validation.loss,
            self.validation.accuracy,
            self._since_check,
            self._engine.gradient_sizes() if self._since_check else {},
            dead_channels,
        )
        self._since_check = None
        self.checks = history.thinned((*self.checks, check), history.CHECKS)
        snapshots = (*self.snapshots, Snapshot(check, self.network))
        room = history.snapshot_room(self._start) if self.watched else 2
        self.snapshots = history.thinned(snapshots, room)


def _taking_after(network: Network, data: DataSet, settings: Settings) -> Network:
    """Pictures are fitted as the data's were, but scaled as these weights expect."""
    if not network.architecture.parameters:
        raise UserError("The network has no weights to learn. Add a convolution or a dense layer.")
    if network.architecture.class_count != len(data.classes):
        raise UserError(
            f"The network must end in a score for each of the {len(data.classes)} classes of "
            f"{data.name}. End it with flatten, dense and softmax layers."
        )
    preparation = data.preparation
    if own := network.preparation:
        scaling = {key: getattr(own, key) for key in ("invert", "bgr", "mean", "std")}
        preparation = msgspec.structs.replace(preparation, **scaling)
    return replace(network, classes=data.classes, preparation=preparation, loss=settings.loss)
