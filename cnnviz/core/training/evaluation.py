"""Running a network on many pictures at once, in test mode."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Progress, no_progress, shape_text
from cnnviz.core.data import Split
from cnnviz.core.layers import Conv, Dense, Flatten, MaxPool, ReLU, Rescale, Sigmoid
from cnnviz.core.network import Network
from cnnviz.core.tasks import Detection, Segmentation, Task
from cnnviz.core.tasks.marks import Marks, confusion_of
from cnnviz.core.terms import INPUT
from cnnviz.core.training.compiled.engine import Engine
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.threads import all_cores
from cnnviz.core.training.settings import Augmentation
from cnnviz.errors import UserError

# A batch in test mode holds at most so many pictures, and about so many bytes of maps.
BATCH_PICTURES = 64
BATCH_BYTES = 128 * 1024**2
# A test holds about so many bytes of inputs and outputs at once.
HELD_BYTES = 64 * 1024**2


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a network did on some pictures of a split. The arrays have an entry for each."""

    split: Split
    # Which of the split's pictures they are.
    numbers: Array
    task: Task
    # The names of the confusion matrix's rows and columns.
    outcomes: tuple[str, ...]
    losses: Array
    # As the task's `answers` gives them.
    answers: Sequence[Any]
    marks: Marks

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def class_count(self) -> int:
        return len(self.outcomes)

    @cached_property
    def labels(self) -> Array:
        return self.task.labels_for(self.split.pictures, self.split.labels)[self.numbers]

    @cached_property
    def loss(self) -> float:
        return float(self.losses.mean(dtype=np.float64))

    @property
    def accuracy(self) -> float:
        """The task's own measure, which may be IoU or mAP."""
        return self.marks.score

    @cached_property
    def guesses(self) -> Array:
        """A classifier's."""
        return np.array([guess for guess, _ in self.answers], np.int64)

    @cached_property
    def confidences(self) -> Array:
        """The probability that a classifier gave to its guess."""
        return np.array([confidence for _, confidence in self.answers], np.float32)

    @cached_property
    def confusion(self) -> Array:
        """Counts of pictures, pixels or boxes: a row for each label, a column for each guess."""
        return confusion_of(self.marks.tallies, self.class_count)

    def in_cell(self, label: int, guess: int) -> Array:
        """The entries behind one count of the confusion matrix, highest loss first."""
        entries, labels, guesses, _ = self.marks.tallies.T
        return self._worst_first(entries[(labels == label) & (guesses == guess)])

    def mistakes(self) -> Array:
        """The entries with anything wrong, highest loss first. With no classes, that is all."""
        entries, labels, guesses, _ = self.marks.tallies.T
        wrong = entries[labels != guesses] if self.outcomes else np.arange(len(self))
        return self._worst_first(wrong)

    def picture(self, entry: int) -> Array:
        return self.split.input(int(self.numbers[entry]))

    def _worst_first(self, chosen: Array) -> Array:
        entries = np.unique(chosen)
        return entries[np.argsort(-self.losses[entries], kind="stable")]


class Examiner:
    """Tests weights on some pictures of a split, as often as they change."""

    def __init__(
        self, network: Network, split: Split, numbers: Array, peaks: Sequence[str] = ()
    ) -> None:
        architecture, task = network.architecture, network.task
        self._network, self._split, self._numbers = network, split, numbers
        self._labels = task.labels_for(split.pictures, split.labels)[numbers]
        objective = task.objective(task.loss_for(network.loss), architecture)
        self._measured, last = bool(objective.measure_count), architecture.last
        judged = architecture.scores_layer if objective.from_scores else last.name
        self.engine = Engine(
            network,
            batch_size_for(architecture, len(numbers)),
            loss=objective,
            outputs=[] if self._measured else [judged],
            peaks=[name for name in peaks if name != judged],
        )
        columns = dict(self.engine.columns)
        self._evidence = (
            slice(1, 1 + objective.measure_count) if self._measured else columns.pop(judged)
        )
        self._peak_columns = columns
        # By layer: each channel's largest value in the last test.
        self.peaks: dict[str, Array] = {}

    def test(self, threads: int, progress: Progress) -> Evaluation:
        engine, task, count = self.engine, self._network.task, len(self._numbers)
        shape = self._network.architecture.last.shape
        picture_bytes = 4 * (engine.plan.result_width + math.prod(self._network.input_shape))
        at_once = BATCH_PICTURES * max(1, HELD_BYTES // picture_bytes // BATCH_PICTURES)
        losses, peaks, answers = [], [], list[Any]()
        for first in range(0, count, at_once):
            part = slice(first, first + at_once)
            labels = self._labels[part]
            engine.feed(self._split.pictures[self._numbers[part]], task.targets(labels, shape))
            share = partial(_share_of, progress, first / count, len(labels) / count)
            results = engine.run_all(np.arange(len(labels)), threads, share)
            evidence = results[:, self._evidence]
            answers += task.answers(
                evidence if self._measured else evidence.reshape(-1, *shape), labels
            )
            losses.append(results[:, 0].copy())
            peaks.append(results.max(axis=0))
        highest = np.max(peaks, axis=0)
        self.peaks = {name: highest[columns] for name, columns in self._peak_columns.items()}
        names = self._network.class_names
        marks = task.mark(answers, self._labels, len(names))
        return Evaluation(
            self._split,
            self._numbers,
            task,
            task.outcomes(names),
            np.hstack(losses),
            answers,
            marks,
        )


def _share_of(progress: Progress, before: float, share: float, done: float) -> None:
    progress(min(1, before + share * done))


def batch_size_for(architecture: Architecture, count: int) -> int:
    picture_bytes = 4 * sum(math.prod(node.shape) for node in architecture)
    blocks = max(1, BATCH_BYTES // picture_bytes // LANES)
    return max(1, min(count, BATCH_PICTURES, blocks * LANES))


def relu_layers(architecture: Architecture) -> list[str]:
    """A channel of one of these is dead if its peak is 0 on every picture."""
    return [layer.name for layer in architecture.layers if isinstance(layer, ReLU)]


def evaluate(
    network: Network, split: Split, threads: int | None = None, progress: Progress = no_progress
) -> Evaluation:
    if not len(split):
        raise UserError("There are no pictures to test on.")
    return Examiner(network, split, np.arange(len(split))).test(threads or all_cores(), progress)


def activations(
    network: Network,
    pictures: Array,
    layers: Sequence[str],
    threads: int | None = None,
    progress: Progress = no_progress,
) -> dict[str, Array]:
    """The outputs of these layers, each with the pictures as its first axis.

    Pictures are (N, C, H, W). Bytes are brightness, and are inverted and scaled as the network's
    preparation says. Floats are inputs that have been prepared already, as for a trace.
    """
    pictures = np.asarray(pictures)
    shapes = {name: network.architecture.shape_of(name) for name in layers}
    batch_size = batch_size_for(network.architecture, len(pictures))
    engine = Engine(network, batch_size, outputs=list(shapes))
    engine.feed(pictures)
    results = engine.run_all(np.arange(len(pictures)), threads or all_cores(), progress)
    return {
        name: results[:, engine.columns[name]].reshape(len(pictures), *shape)
        for name, shape in shapes.items()
    }


def predict(
    network: Network, pictures: Array, threads: int | None = None, progress: Progress = no_progress
) -> Array:
    """Each picture's probabilities, as its trace would give them. A classifier's: (N, classes)."""
    last, task = network.architecture.last, network.task
    is_sigmoid = isinstance(last.layer, Sigmoid) and not isinstance(task, Segmentation)
    has_classes = network.class_count and not isinstance(task, Detection)
    if not has_classes and not (is_sigmoid and math.prod(last.shape) == 1):
        raise UserError(
            f"This network ends in {shape_text(last.shape)} numbers, not in a score for each "
            "class. Its outputs are in `activations`."
        )
    name = last.sources[0] if is_sigmoid else network.architecture.scores_layer
    scores = activations(network, pictures, [name], threads, progress)[name]
    if not isinstance(task, Segmentation):
        scores = scores.reshape(len(pictures), math.prod(last.shape))
    if is_sigmoid:
        # A lone one is the probability of the second of two classes.
        return Sigmoid().function(scores if network.class_count else np.hstack([-scores, scores]))
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def preview(pictures: Array, augmentation: Augmentation, seed: int = 0) -> Array:
    """Bytes (N, C, H, W) as training might change them: float32 from 0 to 1."""
    network = Network.untrained(Architecture(pictures.shape[1:], [Rescale()]))
    engine = Engine(network, LANES, outputs=[INPUT])
    engine.feed(pictures)
    results = engine.run(np.arange(len(pictures)), seed=seed, augmentation=augmentation)
    return results[:, engine.columns[INPUT]].reshape(pictures.shape)


def warm_up() -> None:
    """Compile the kernels that most networks use, or load them from the cache.

    An engine compiles any others that it needs when it is made, a fraction of a second each.
    """
    block = Conv(filters=16, padding=1), ReLU(), MaxPool()
    layers = *block, *block, Flatten(), Dense(units=10)
    network = Network.untrained(Architecture((1, 16, 16), layers))
    engine = Engine(network, 2 * LANES, training=True, loss="cross_entropy", peaks=["conv1"])
    engine.feed(np.empty((0, *network.input_shape), np.uint8))
    engine.loader(None)
