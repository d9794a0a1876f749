"""One network learning from one data set."""

import math
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import msgspec
import numpy as np

from cnnviz.core.arrays import Array, Params, Progress, no_progress
from cnnviz.core.data import DataSet, Split
from cnnviz.core.network import Network
from cnnviz.core.tasks import Classification
from cnnviz.core.training import history
from cnnviz.core.training.batches import Feeder
from cnnviz.core.training.compiled.compiling import fitting_batch_size
from cnnviz.core.training.compiled.engine import Engine
from cnnviz.core.training.compiled.program import BatchTooLarge
from cnnviz.core.training.compiled.threads import all_cores
from cnnviz.core.training.evaluation import Evaluation, Examiner, evaluate, relu_layers
from cnnviz.core.training.frozen_part import FrozenPart
from cnnviz.core.training.history import Point, RunState, Snapshot, Validation
from cnnviz.core.training.sampling import split_off_validation
from cnnviz.core.training.settings import Settings
from cnnviz.core.training.starting import adapted_to
from cnnviz.errors import UserError

# As multiples of the loss at the start: good weights stay below one; past the other, it diverged.
GOOD, RUNAWAY = 2, 100
# A watched run learns from this many pictures for each one that it validates.
BETWEEN_CHECKS = 4

DeadChannels = dict[str, tuple[int, ...]]


class _Weights(NamedTuple):
    step: int
    # Laid out as in the engine.
    array: Array


def _for_crops(network: Network, side: int | None) -> Network:
    """The same weights on squares of this side, if they can work on them."""
    channels, *size = network.input_shape
    if side and side < min(size):
        with suppress(UserError):
            return network.with_input((channels, side, side))
    return network


class Run:
    """Trains a network on a data set, some batches at a time, and validates it as it goes.

    One thread at a time may call its methods. Any thread may read its attributes, and set
    `settings`, `rate` and `threads`: what it reads is never changed afterwards, only replaced.
    """

    def __init__(
        self,
        network: Network,
        data: DataSet,
        settings: Settings,
        *,
        threads: int | None = None,
        watched: bool = True,
        progress: Progress = no_progress,
        state: RunState | None = None,
        snapshots: tuple[Snapshot, ...] = (),
        optimizer_state: Sequence[Mapping[str, Params]] = (),
    ) -> None:
        """Starts from the network's weights. The first run ever made waits for the compiler.

        A run is checked on its validation pictures after each epoch; a watched one, more often.
        Here and in `advance` and `check`, `progress` is the check's, and may cancel it.
        With another run's last three arguments, it goes on exactly where that one stopped.
        """
        self.data, self.watched = data, watched
        self.threads = threads or all_cores()
        self._start = network = adapted_to(network, data, settings.loss)
        self.task, settings = network.task, settings.changed(loss=network.loss)
        learning, self.validation_numbers = split_off_validation(data)
        self.training_numbers = learning[: settings.amount]
        # A frozen part that always meets the same pictures is run once. The engine has the rest.
        is_steady = self.task == Classification() and not settings.augmentation
        self._frozen_part = FrozenPart.of(network, len(data.train)) if is_steady else None
        learner = _for_crops(network, data.crop)
        # An epoch takes as many crops of a picture as would cover it.
        crops = round(math.prod(network.input_shape) / math.prod(learner.input_shape))
        epoch_numbers = self.training_numbers.repeat(crops)
        self.pictures_per_epoch = len(epoch_numbers)
        self.batch_size = min(settings.batch_size, self.pictures_per_epoch)
        self.steps_per_epoch = math.ceil(self.pictures_per_epoch / self.batch_size)

        used = np.concatenate([self.training_numbers, self.validation_numbers])
        self._inputs = self._inputs_for(data.train, used, progress)
        learner = self._after_frozen_part(learner)
        objective = self.task.objective(settings.loss, learner.architecture)
        try:
            self._engine = Engine(learner, self.batch_size, training=True, loss=objective)
        except BatchTooLarge:
            fitting = fitting_batch_size(learner, self.batch_size, objective)
            raise BatchTooLarge(self.batch_size, fitting) from None
        assembles = (objective.target_shape or data.variation) and not self._frozen_part
        ready = None if assembles else self._inputs
        self._feeder = Feeder(self._engine, data, self.task, epoch_numbers, ready)
        if not assembles:
            self._engine.loader(settings.augmentation)  # Compiling is no part of the time taken.
        examined = learner if self._frozen_part else network
        peaks = relu_layers(examined.architecture)
        self._examiner = Examiner(examined, self._inputs, self.validation_numbers, peaks)

        state = state or RunState(
            key=secrets.token_hex(8),
            network_name=network.name,
            weights=network.architecture.parameters,
            data_name=data.name,
            pictures=0,
            steps_per_epoch=1,
            settings=settings,
        )
        pictures = len(self.training_numbers)
        self.state = state = replace(
            state,
            settings=settings,
            pictures=pictures,
            steps_per_epoch=self.steps_per_epoch,
            measure=self.task.measure,
        )
        self.snapshots = snapshots
        self._replacing_state = threading.Lock()
        # The last batch's. Unknown until this run has learned from one that did not diverge.
        self._gradient_sizes: dict[str, float] = {}
        self._step_seconds = math.inf
        for row, memory in enumerate(optimizer_state, 1):
            self._engine.set_params(memory, row)
        # The newest weights, and the newest whose loss has been seen to be good.
        self._newest = self._proven = _Weights(state.step, self._engine.copy_weights())

        if snapshots:
            # The run may have been saved some batches after its last snapshot.
            self._examiner.engine.set_params(self._unfrozen(snapshots[-1].network.params))
        validation, dead_channels = self._validate(progress)
        if not math.isfinite(validation.loss):
            raise UserError("The network's numbers overflow before training has begun.")
        if snapshots:
            # The last snapshot, and how it did picture by picture.
            self.results = snapshots[-1], validation
        else:
            self.state = self._note_check(state, validation, dead_channels)
        self.copy_out()

    @property
    def settings(self) -> Settings:
        return self.state.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if settings.augmentation and self._frozen_part:
            raise UserError("This run has kept its frozen layers' outputs, so it cannot augment.")
        with self._replacing_state:
            if settings != self.state.settings:
                self.state = replace(self.state, settings=settings)

    @property
    def rate(self) -> float:
        """The rate before any schedule lowers it."""
        return self.settings.peak_rate

    @rate.setter
    def rate(self, rate: float) -> None:
        self.settings = self.settings.changed(rate=float(rate))

    @property
    def step(self) -> int:
        return self.state.step

    @property
    def seconds(self) -> float:
        """Spent on learning, without validation."""
        return self.state.seconds

    @property
    def epoch(self) -> float:
        return self.state.epoch

    @property
    def finished(self) -> bool:
        return self.state.finished

    @property
    def divergence(self) -> str | None:
        """While there is one, the run stands still until `recover` is called."""
        return self.state.divergence

    @property
    def curve(self) -> tuple[Point, ...]:
        return self.state.curve

    @property
    def checks(self) -> tuple[Validation, ...]:
        return self.state.checks

    @property
    def test_accuracy(self) -> float | None:
        return self.state.test_accuracy

    @property
    def validation(self) -> Evaluation:
        """How the last snapshot did, picture by picture."""
        return self.results[1]

    @property
    def why_slow(self) -> str:
        """A sentence for the user, if some layers have no compiled operation."""
        names = self._engine.slow_layers
        if not names:
            return ""
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        return f"Training is slow: {listed} cannot be compiled, so pictures go through one by one."

    @property
    def epoch_end(self) -> int:
        """The batch that ends the present epoch."""
        return self._end_of_epoch(self.step)

    @property
    def pictures_seen(self) -> int:
        epochs, steps = divmod(self.step, self.steps_per_epoch)
        return epochs * self.pictures_per_epoch + steps * self.batch_size

    @property
    def images_per_second(self) -> float:
        """Shuffling, augmenting and assembling batches are counted; validation is not."""
        return self.pictures_seen / self.seconds if self.seconds else 0.0

    @property
    def network(self) -> Network:
        """A copy with the newest weights, and a record of how it was trained."""
        return self._network_at(self.state)

    def copy_out(self) -> None:
        """Bring `copied` up to date: weights to look at, and the batches that they learned from.

        A large network takes a while to copy, which a window cannot wait for at every frame.
        """
        self.copied = self.network, self._newest.step

    def optimizer_state(self) -> tuple[Mapping[str, Params], ...]:
        """The two numbers that the optimizer remembers of each weight that learns."""
        return self._unfrozen(self._engine.params(1)), self._unfrozen(self._engine.params(2))

    def advance(
        self, seconds: float = 0.02, batches: int | None = None, progress: Progress = no_progress
    ) -> None:
        """Learn from so many batches, or else for about so long, with the GIL free.

        It stops early at the end of an epoch and where a check is due, and makes that check.
        """
        if self.finished or self.divergence:
            return
        due = self._next_check(self.step)
        count = min(batches or max(1, round(seconds / self._step_seconds)), due - self.step)
        count = self._feeder.most_batches(count)
        began = time.perf_counter()
        state = self._learn(self.state, count)
        took = time.perf_counter() - began
        self._step_seconds = max(took / count, 1e-6)
        state = replace(state, seconds=state.seconds + took)
        try:
            if state.step == due:
                state = self._check(state, progress)
        finally:
            # Only now, so that nobody sees an epoch's end with the figures from before it.
            self._publish(state)

    def finish_epoch(self, progress: Progress = no_progress) -> None:
        """Here the progress is the epoch's."""
        end = self.epoch_end
        while self.step < end and not (self.finished or self.divergence):
            self.advance()
            progress(1 - (end - self.step) / self.steps_per_epoch)

    def check(self, progress: Progress = no_progress) -> None:
        """Validate the newest weights and take a snapshot, unless that has been done."""
        self._publish(self._check(self.state, progress))

    def test(self, progress: Progress = no_progress) -> Evaluation:
        """The final figure, on pictures that no choice should have been based on."""
        test, network = self.data.test, self._after_frozen_part(self.network)
        inputs = self._inputs_for(test, np.arange(len(test)), progress)
        result = replace(evaluate(network, inputs, self.threads, progress), split=test)
        self._publish(replace(self.state, test_accuracy=result.accuracy))
        return result

    def recover(self) -> None:
        """Go on from the last good weights after divergence, presumably at a lower rate."""
        if self.divergence:
            self._publish(replace(self.state, divergence=None))

    def validation_of(self, snapshot: Snapshot, progress: Progress = no_progress) -> Evaluation:
        """Only the last snapshot's results are kept, so an earlier one is tried again.

        Unlike the other methods, this may be called while the run goes on.
        """
        last, validation = self.results
        if snapshot is last:
            return validation
        network = self._after_frozen_part(snapshot.network)
        examiner = Examiner(network, self._inputs, self.validation_numbers)
        return replace(examiner.test(1, progress), split=self.data.train)

    def _after_frozen_part(self, network: Network) -> Network:
        return self._frozen_part.rest_of(network) if self._frozen_part else network

    def _inputs_for(self, split: Split, numbers: Array, progress: Progress) -> Split:
        """What the engine reads of these pictures: themselves, or the frozen part's features."""
        part = self._frozen_part
        return part.features(split, numbers, self.threads, progress) if part else split

    def _unfrozen(self, params: Mapping[str, Params]) -> dict[str, Params]:
        frozen = set(self._start.architecture.frozen)
        return {name: own for name, own in params.items() if name not in frozen}

    def _publish(self, state: RunState) -> None:
        """Another thread may have changed the settings meanwhile."""
        with self._replacing_state:
            if state is not self.state:
                self.state = replace(state, settings=self.state.settings)

    def _network_at(self, state: RunState) -> Network:
        weights, check = self._newest, state.checks[-1]
        record = msgspec.to_builtins(state.settings) | {
            "data": self.data.name,
            "rate": state.settings.peak_rate,
            "amount": len(self.training_numbers),
            "steps": weights.step,
            "epochs_done": weights.step / self.steps_per_epoch,
        }
        if check.step == weights.step:
            record[f"validation_{state.measure.key}"] = check.accuracy
        # Another thread may ask while the weights are ahead of the state.
        if state.test_accuracy is not None and weights.step <= state.step:
            record[f"test_{state.measure.key}"] = state.test_accuracy
        params = {**self._start.params, **self._unfrozen(self._engine.params_in(weights.array))}
        training = record if weights.step else self._start.training
        return replace(self._start, params=params, training=training)

    @property
    def _first_loss(self) -> float:
        """No less than that of blind guessing, in case the run began from trained weights."""
        return max(self.checks[0].loss, math.log(len(self.data.classes)), 2)

    def _end_of_epoch(self, step: int) -> int:
        return (step // self.steps_per_epoch + 1) * self.steps_per_epoch

    def _next_check(self, step: int) -> int:
        """The regular ones depend on the settings alone. `check` may add others between them."""
        if not self.watched:
            return self._end_of_epoch(step)
        interval = BETWEEN_CHECKS * len(self.validation_numbers) // self.batch_size
        return history.next_check(step, self.steps_per_epoch, interval)

    def _learn(self, state: RunState, count: int) -> RunState:
        """Uses plain lists, since NumPy gives up the GIL and a busy window is slow to return it."""
        settings = state.settings
        served = self._feeder.serve(state.step, count, settings, self.threads)
        results = self._engine.run(
            served.numbers,
            self.threads,
            [settings.rate_at(state.step + step, self.steps_per_epoch) for step in range(count)],
            steps_before=state.step,
            memories_from=state.memories_from,
            seed=settings.seed,
            optimizer=settings.optimizer,
            decay=settings.weight_decay,
            augmentation=served.augmentation,
        )
        points = self._points(results, served.labels)
        limit = RUNAWAY * self._first_loss
        sane = list(takewhile(lambda point: point.loss < limit, points))
        # A batch's loss is that of the weights before its update.
        if points[0].loss < GOOD * self._first_loss:
            self._proven = self._newest
        mean = None if self._next_check(state.step - 1) == state.step else state.since_check
        for point in sane:
            mean = mean.joined(point) if mean else point
        state = replace(
            state,
            # The batch that diverged counts as done.
            step=state.step + min(len(sane) + 1, count),
            curve=history.extended(state.curve, sane),
            since_check=mean,
            test_accuracy=None,
        )
        self._gradient_sizes = self._engine.gradient_sizes()
        if len(sane) < count:
            return self._diverge(state, points[len(sane)].loss)
        if not math.isfinite(sum(self._gradient_sizes.values())):
            return self._diverge(state, math.nan)
        self._newest = _Weights(state.step, self._engine.copy_weights())
        return state

    def _points(self, results: Array, labels: Array) -> list[Point]:
        losses = results[:, 0].tolist()
        scores = self.task.batch_scores(results[:, 1:], labels)
        points = []
        for step, first in enumerate(range(0, len(losses), self.batch_size), self.step + 1):
            batch = slice(first, first + self.batch_size)
            size = len(losses[batch])
            score = sum(scores[batch]) / size if scores else None
            points.append(Point(step, size, sum(losses[batch]) / size, score))
        return points

    def _diverge(self, state: RunState, loss: float) -> RunState:
        self._newest, self._gradient_sizes = self._proven, {}
        self._engine.restart_from(self._proven.array)
        what = "numbers overflowed"
        if math.isfinite(loss):
            what = "the loss shot up to " + (f"{loss:,.0f}" if loss < 1e6 else f"{loss:.3g}")
        kept = f"after batch {self._proven.step:,}" if self._proven.step else "the start"
        decay = " or less weight decay" if self.settings.weight_decay * self.rate > 1 else ""
        divergence = (
            f"Training diverged at batch {state.step:,}: {what}. The weights from {kept} are kept. "
            f"Try a lower rate, such as {self.settings.safer_rate:g}{decay}."
        )
        return replace(state, divergence=divergence, memories_from=state.step, test_accuracy=None)

    def _check(self, state: RunState, progress: Progress) -> RunState:
        if state.divergence or state.checks[-1].step == state.step:
            return state
        checker = self._examiner.engine
        if checker.architecture is self._engine.architecture:
            checker.weights[...] = self._engine.weights
        else:
            checker.set_params(self._engine.params())
        validation, dead_channels = self._validate(progress)
        if not validation.loss < RUNAWAY * self._first_loss:
            return self._diverge(state, validation.loss)
        if validation.loss < GOOD * self._first_loss:
            self._proven = self._newest
        return self._note_check(state, validation, dead_channels)

    def _validate(self, progress: Progress) -> tuple[Evaluation, DeadChannels]:
        """Try the weights that the examiner holds."""
        evaluation = replace(self._examiner.test(self.threads, progress), split=self.data.train)
        dead_channels = {
            name: tuple(np.flatnonzero(peaks == 0).tolist())
            for name, peaks in self._examiner.peaks.items()
        }
        return evaluation, dead_channels

    def _note_check(
        self, state: RunState, validation: Evaluation, dead_channels: DeadChannels
    ) -> RunState:
        check = Validation(
            step=state.step,
            epoch=state.epoch,
            rate=self.settings.rate_at(state.step, self.steps_per_epoch),
            loss=validation.loss,
            accuracy=validation.accuracy,
            training=state.since_check,
            gradient_sizes=self._gradient_sizes,
            dead_channels=dead_channels,
        )
        state = replace(state, checks=history.thinned((*state.checks, check), history.CHECKS))
        snapshot = Snapshot(check, self._network_at(state))
        room = history.snapshot_room(self._start) if self.watched else 2
        self.snapshots = history.thinned((*self.snapshots, snapshot), room)
        self.results = snapshot, validation
        return state
