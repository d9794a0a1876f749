"""One run as the Train view knows it: what was asked for, how it stands, and what is left of it."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.data import DataSet
from cnnviz.core.network import Network
from cnnviz.core.training import Check, Evaluation, Point, Run, Settings, Snapshot, evaluate
from cnnviz.errors import UserError
from cnnviz.files.runs import RunKeeper, SavedRun
from cnnviz.workbench.recipe import Recipe

# Long enough that waiting for the GIL costs little, short enough that Pause seems immediate.
STRETCH = 0.04
SECONDS_BETWEEN_SLOW_CHECKS = 0.4


@dataclass(frozen=True, eq=False)
class Standing:
    """A run at one instant. Another thread can read it while the run goes on."""

    step: int
    curve: tuple[Point, ...]
    checks: tuple[Check, ...]
    snapshots: tuple[Snapshot, ...]
    # How the last snapshot did, picture by picture.
    validation: Evaluation
    # The newest weights that have been copied out, and the batches that they have learned from.
    network: Network
    network_step: int
    # On the test pictures. None until asked for, and again once the weights move on.
    test: Evaluation | None = None

    @property
    def before_overfitting(self) -> Snapshot | None:
        """The best snapshot, if validation has got clearly worse since and training has not."""
        best, last = min(self.snapshots, key=lambda each: each.check.loss), self.checks[-1]
        has_risen = last.loss > 1.2 * best.check.loss + 0.05
        is_by_heart = last.training and last.training.loss < 0.7 * best.check.loss
        return best if has_risen and is_by_heart else None


@dataclass(frozen=True, eq=False)
class Summary:
    """What is needed to chart a run and compare it with others."""

    number: int
    network_name: str
    architecture: Architecture
    data_name: str
    settings: Settings
    steps_per_epoch: int
    seconds: float
    curve: tuple[Point, ...]
    checks: tuple[Check, ...]
    test_accuracy: float | None = None
    # Where the whole run is saved, if it is.
    folder: Path | None = None

    @classmethod
    def of_saved(cls, saved: SavedRun, number: int) -> "Summary":
        header, network = saved.header, saved.network()
        return cls(
            number,
            network.name,
            network.architecture,
            header.data_name,
            header.settings,
            max(1, round(header.step / header.epoch)) if header.epoch > 0 else 1,
            header.seconds,
            header.curve,
            header.checks,
            folder=saved.folder,
        )

    @property
    def weights(self) -> int:
        return self.architecture.parameters

    @property
    def epochs(self) -> float:
        return self.checks[-1].epoch

    @property
    def validation_accuracy(self) -> float:
        return self.checks[-1].accuracy

    @property
    def training_accuracy(self) -> float | None:
        """Over the batches between the last two checks."""
        training = self.checks[-1].training
        return training.accuracy if training else None


class Experiment:
    """One thread at a time calls `learn`, `test` and `close`. Any may use the rest."""

    def __init__(self, run: Run, recipe: Recipe, number: int, keeper: RunKeeper | None) -> None:
        self.run, self.recipe, self.number, self.keeper = run, recipe, number, keeper
        # Why the run could not be saved the last time, if it could not.
        self.save_problem = ""
        # Pictures a second by the clock, validation and slow motion included.
        self.speed = 0.0
        # The rate at which it last diverged.
        self.diverged_at = 0.0
        self._copy_due = 0.0
        self.standing = Standing(
            run.step, run.curve, run.checks, run.snapshots, run.validation, run.network, run.step
        )

    @property
    def data(self) -> DataSet:
        return self.run.data

    @property
    def summary(self) -> Summary:
        run, standing = self.run, self.standing
        return Summary(
            self.number,
            standing.network.name,
            standing.network.architecture,
            run.data.name,
            run.settings,
            run.steps_per_epoch,
            run.seconds,
            standing.curve,
            standing.checks,
            standing.test.accuracy if standing.test else None,
            self.keeper.folder if self.keeper else None,
        )

    @property
    def is_stuck(self) -> bool:
        """After a fair try, it does no better on its training pictures than an even guess."""
        last = self.standing.checks[-1]
        if not (last.training and last.step >= 200 and last.epoch >= 1):
            return False
        even = math.log(len(self.data.classes))
        return self.run.settings.loss == "cross_entropy" and last.training.loss > 0.99 * even

    def follow(self, settings: Settings) -> None:
        """Take over the two settings that can change during a run."""
        own = self.run.settings
        epochs = own.epochs if own.schedule == "cosine" and not settings.epochs else settings.epochs
        rate = settings.rate if settings.optimizer == own.optimizer else own.rate
        self.run.settings = msgspec.structs.replace(own, rate=rate, epochs=epochs)

    def learn(
        self, until: float, stop: threading.Event, pace: Callable[[], float | None] = lambda: None
    ) -> None:
        """Up to that batch, or the run's end. `pace` gives the most batches a second, if any."""
        run = self.run
        run.recover()
        began = checked = stepped = time.perf_counter()
        seen, owed = run.pictures_seen, 1.0
        while run.step < until and not (run.finished or run.divergence or stop.is_set()):
            limit, now = pace(), time.perf_counter()
            if limit is None:
                # An epoch's end always ends a stretch. Any other goal has to be counted to.
                counted = until < math.inf and until % run.steps_per_epoch
                run.advance(STRETCH, int(until - run.step) if counted else None)
                if time.perf_counter() - now < STRETCH / 10:
                    # Tiny epochs are mostly Python, which would starve the window of the GIL.
                    time.sleep(0.0005)
            elif (owed := min(owed + (now - stepped) * limit, 1 + STRETCH * limit)) >= 1:
                before = run.step
                run.advance(batches=int(min(owed, until - run.step)))
                owed -= run.step - before
                if now - checked > SECONDS_BETWEEN_SLOW_CHECKS:
                    run.check()
                    checked = time.perf_counter()
            else:
                stop.wait(0.01)
            stepped = now
            if run.step != self.standing.step:
                self._publish()
                self._save(RunKeeper.save_if_due)
                if now - began > 0.5:
                    now = time.perf_counter()
                    self.speed = (run.pictures_seen - seen) / (now - began)
                    began, seen = now, run.pictures_seen
        run.check()
        if run.divergence:
            self.diverged_at = run.rate
        self._copy_due, self.speed = 0.0, 0.0
        self._publish()
        if run.step:
            self._save(RunKeeper.save)

    def test(self, progress: Progress = no_progress) -> Evaluation:
        test = self.standing.test or self.run.test(progress)
        self.standing = replace(self.standing, test=test)
        return test

    def validation_of(self, snapshot: Snapshot, progress: Progress = no_progress) -> Evaluation:
        """Only the last snapshot's results are kept, so an earlier one is tried again."""
        standing = self.standing
        if snapshot is standing.snapshots[-1]:
            return standing.validation
        train, numbers = self.data.train, self.run.validation_numbers
        tried = evaluate(snapshot.network, train.take(numbers), 1, progress)
        return replace(tried, split=train, numbers=numbers)

    def close(self) -> None:
        self._save(RunKeeper.close)

    def _publish(self) -> None:
        run, old, began = self.run, self.standing, time.perf_counter()
        network, network_step = old.network, old.network_step
        if began >= self._copy_due:
            network = run.network
            # After divergence the weights are from an earlier batch.
            network_step = network.training.get("steps", 0) if run.step else 0
            # Copying a large network must not take the time that it needs to learn.
            self._copy_due = began + max(2 * STRETCH, 30 * (time.perf_counter() - began))
        test = old.test if run.step == old.step else None
        lists = run.curve, run.checks, run.snapshots
        self.standing = Standing(run.step, *lists, run.validation, network, network_step, test)

    def _save(self, how: Callable[[RunKeeper], None]) -> None:
        """A full disk is no reason to stop learning."""
        try:
            if self.keeper:
                how(self.keeper)
            if how is not RunKeeper.save_if_due:
                self.save_problem = ""
        except UserError as error:
            self.save_problem = str(error)


def end_of(run: Run, batches: int | None, epochs: int | None) -> float:
    """The batch at which so many more are done. An epoch that has begun counts as one."""
    if batches is not None:
        return run.step + batches
    if epochs is not None:
        return (run.step // run.steps_per_epoch + epochs) * run.steps_per_epoch
    return math.inf
