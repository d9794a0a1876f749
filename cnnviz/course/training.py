"""What a lesson sets in the Train view, and what it can read of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from cnnviz.core.optimizers import OptimizerName
from cnnviz.course.lesson import Lesson, convert
from cnnviz.course.schema import Table
from cnnviz.errors import UserError

if TYPE_CHECKING:
    from cnnviz.core.training import Point, Settings
    from cnnviz.workbench.experiment import Standing, Summary


class Choices(Table, frozen=True, kw_only=True):
    data: str = "mnist"
    panel: Literal[
        "data", "augmentation", "filters", "gradients", "confusion", "mistakes", "runs"
    ] = "filters"
    # Slow motion: batches a second. 0 is full speed.
    pace: Annotated[int, msgspec.Meta(ge=0)] = 0
    # 0 is all of them.
    pictures: int = 0
    augment: bool = False
    epochs: int = 1
    batch_size: int = 32
    optimizer: OptimizerName = "adam"
    rate: float | None = None
    seed: int = 0


@dataclass(frozen=True)
class Training:
    choices: Choices
    source: str | Path
    settings: "Settings"


@dataclass(frozen=True, eq=False)
class Seen:
    """A run as it stands in the window."""

    summary: "Summary"
    standing: "Standing"
    pictures: int
    # The batch of the snapshot on show.
    snapshot: int


def training_of(earlier: Training | None, table: dict[str, Any], lesson: Lesson) -> Training:
    # The training engine is slow to import, and most lessons do without it.
    from cnnviz.core.training import Augmentation, Settings
    from cnnviz.files.datasets import BUILT_IN, load_data

    choices = convert(msgspec.to_builtins(earlier.choices if earlier else {}) | table, Choices)
    source = choices.data if choices.data in BUILT_IN else lesson.file(choices.data)
    key = "augmentation", choices.data
    if choices.augment and key not in lesson.opened:
        lesson.opened[key] = Augmentation.suited_to(load_data(source))
    settings = Settings(
        seed=choices.seed,
        optimizer=choices.optimizer,
        rate=choices.rate,
        batch_size=choices.batch_size,
        augmentation=lesson.opened[key] if choices.augment else None,
        amount=choices.pictures or None,
        epochs=choices.epochs,
    )
    return Training(choices, source, settings)


def _lately(run: Seen) -> "Point":
    if (point := run.summary.checks[-1].training) is None:
        raise UserError("the run has not learned from any pictures yet.")
    return point


def _test_accuracy(run: Seen) -> float:
    if run.summary.test_accuracy is None:
        raise UserError("the run has not been tested yet.")
    return run.summary.test_accuracy


OF_RUN: dict[str, Callable[[Seen], Any]] = {
    "batches": lambda run: run.standing.step,
    "epochs": lambda run: run.standing.step / run.summary.steps_per_epoch,
    "batches in an epoch": lambda run: run.summary.steps_per_epoch,
    "pictures": lambda run: run.pictures,
    "snapshot": lambda run: run.snapshot,
    "augmented": lambda run: int(run.summary.settings.augmentation is not None),
    "run rate": lambda run: run.summary.settings.peak_rate,
    "run weights": lambda run: run.summary.weights,
    "training loss": lambda run: _lately(run).loss,
    "training accuracy": lambda run: _lately(run).accuracy,
    "validation loss": lambda run: run.summary.checks[-1].loss,
    "lowest validation loss": lambda run: min(check.loss for check in run.summary.checks),
    "validation accuracy": lambda run: run.summary.validation_accuracy,
    "test accuracy": _test_accuracy,
    "confusion": lambda run: run.standing.validation.confusion,
}
