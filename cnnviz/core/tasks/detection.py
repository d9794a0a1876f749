"""Detection: boxes round things. Each cell of the output's grid proposes one.

The maps are a score for "nothing", a score for each class, and the box (see losses.detection).
A label is rows of class, left, top, right and bottom, as shares of the picture's sides. In a
data set, rows of class −1 fill each picture's up to the same number.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Params, Shape
from cnnviz.core.boxes import Boxes, average_precision, ious, matched, suppressed
from cnnviz.core.jit import kernel
from cnnviz.core.losses.detection import BOX_MAPS, detection_loss, log_probabilities
from cnnviz.core.operations import Objective
from cnnviz.core.tasks.base import Habits, Task
from cnnviz.core.tasks.marks import Marks, Measure, mean_of_known, tallied
from cnnviz.core.trace import LossName, Recording
from cnnviz.errors import UserError

NO_BOX = -1
# A box is right if it overlaps a true one of its class by this IoU.
RIGHT_OVERLAP = 0.5
# mAP ranks the boxes by score, so it takes in far less likely ones than an answer does.
LEAST_RANKED = 0.01
# Suppression compares each candidate with every other.
MOST_CANDIDATES = 3000
# A box that augmentation has moved out of the picture, but for this share of it, is forgotten.
LEAST_IN_VIEW = 0.3


class Detection(Task, frozen=True, tag="detection"):
    # A cell's box is a candidate from this score up.
    least_score: float = 0.25
    # Of two candidates that overlap by more than this IoU, only the better is kept.
    most_overlap: float = 0.45

    title = "Detection"
    losses = ("detection",)
    wanted = "a grid with scores and a box in each cell"
    advice = "End it with a 1 × 1 convolution and no softmax, as the built-in detector does."
    measure = Measure("map50", "mAP@0.5", "AP")
    counted = "boxes"
    habits = Habits(
        batch_size=16, rate_factor=5, augments=True, pixels=800_000_000, architecture="detector"
    )

    def __post_init__(self) -> None:
        if not (0 <= self.least_score <= 1 and 0 <= self.most_overlap <= 1):
            raise UserError("The least score and the most overlap are each from 0 to 1.")

    def suits(self, shape: Shape) -> bool:
        return len(shape) == 3 and self.class_count(shape) > 0 and shape[1:] != (1, 1)

    def class_count(self, shape: Shape) -> int:
        return shape[0] - 1 - BOX_MAPS

    def head_width(self, input_shape: Shape, class_count: int) -> int:
        return 1 + class_count + BOX_MAPS

    def first_head(self, drawn: Params) -> Params:
        """Nearly every cell is empty, and no box is wild. To learn that first would take long."""
        head = {**drawn, "weight": drawn["weight"] / 10}
        if "bias" in head:
            classes = self.class_count(head["bias"].shape)
            head["bias"] = np.array([math.log(20 * classes), *[0] * classes, 0, 0, 1, 1])
        return head

    def outcomes(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        return (*classes, "nothing")

    def encode(self, label: Any, shape: Shape) -> Array:
        count = self.class_count(shape)
        problem = UserError(
            f"The label should be a list of boxes, each a class from 0 to {count - 1} and then "
            "left, top, right and bottom as shares of the picture's sides."
        )
        try:
            rows = np.array(label.rows() if isinstance(label, Boxes) else label, np.float64)
        except (TypeError, ValueError) as error:
            raise problem from error
        if rows.shape != (0,) and rows.shape[1:] != (5,):
            raise problem
        rows = true_boxes(rows.reshape(-1, 5))
        classes, corners = rows[:, 0], rows[:, 1:]
        are_boxes = (corners[:, :2] < corners[:, 2:]).all() and (abs(corners - 0.5) < 1).all()
        if not (are_boxes and np.isin(classes, np.arange(count)).all()):
            raise problem
        return np.asarray(self.targets([rows], shape)[0])

    def probabilities(self, recording: Recording) -> Array:
        """Each class's, at each cell. What they leave of 1 is that of "nothing"."""
        return np.exp(log_probabilities(recording.output)[1:]).astype(recording.output.dtype)

    def decode(self, recording: Recording) -> Boxes:
        return self.boxes(recording.output)

    def candidates(self, output: Array, least_score: float | None = None) -> Boxes:
        """Each cell's box, with its likeliest class, if that scores enough."""
        chances = np.exp(log_probabilities(output)[1:])
        scores = chances.max(axis=0)
        least = self.least_score if least_score is None else least_score
        cells = np.argwhere(scores >= least)
        cells = cells[np.argsort(-scores[*cells.T], kind="stable")[:MOST_CANDIDATES]]
        numbers = output[-BOX_MAPS:, *cells.T].T.astype(np.float64)
        centres = cells[:, ::-1] + 0.5 + numbers[:, :2]
        halves = np.exp(numbers[:, 2:].clip(-10, 10)) / 2
        corners = np.hstack([centres - halves, centres + halves]) / np.tile(scores.shape[::-1], 2)
        boxes = Boxes(chances[:, *cells.T].argmax(0), corners.clip(0, 1), scores[*cells.T], cells)
        return boxes.take(np.asarray((boxes.corners[:, :2] < boxes.corners[:, 2:]).all(axis=1)))

    def boxes(self, output: Array, least_score: float | None = None) -> Boxes:
        """The candidates that suppression leaves."""
        return suppressed(self.candidates(output, least_score), self.most_overlap)

    def objective(self, loss: LossName, architecture: Architecture) -> Objective:
        return Objective(detection_loss, architecture.last.shape)

    def targets(self, labels: Sequence[Array] | Array, shape: Shape) -> Array:
        targets, count = np.zeros((len(labels), *shape), np.float32), self.class_count(shape)
        for rows, target in zip(labels, targets, strict=True):
            boxes = true_boxes(rows).astype(np.float64)
            # The kernel writes to the map that a box's class names.
            if not all(0 <= label < count for label in boxes[:, 0].tolist()):
                raise UserError(f"Each box needs one of the network's {count} classes.")
            assign_boxes(boxes, target)
        return targets

    def moved(self, label: Array, movement: Array, shape: Shape) -> Array:
        rows = np.array(label, np.float64)
        move_boxes(rows, np.array(movement))
        return true_boxes(rows)

    def answers(self, evidence: Array, labels: Array) -> list[Boxes]:
        return [self.boxes(output, min(LEAST_RANKED, self.least_score)) for output in evidence]

    def mark(self, answers: Sequence[Boxes], labels: Array, class_count: int) -> Marks:
        are_right, tallies = [], []
        for picture, (found, rows) in enumerate(zip(answers, map(true_boxes, labels), strict=True)):
            classes, table = rows[:, 0].astype(np.int64), ious(found.corners, rows[:, 1:])
            are_alike = found.labels[:, None] == classes
            are_right.append(matched(table * are_alike, RIGHT_OVERLAP) >= 0)
            shown = found.scores >= self.least_score
            matches = matched(table[shown], RIGHT_OVERLAP)
            # The class after the last is "nothing", which a match of −1 picks.
            missed = np.delete(classes, matches[matches >= 0])
            truths = np.append(np.append(classes, class_count)[matches], missed)
            guesses = np.append(found.labels[shown], np.full(len(missed), class_count))
            tallies.append(tallied(picture, truths, guesses, class_count + 1))
        scores = np.concatenate([found.scores for found in answers])
        guessed = np.concatenate([found.labels for found in answers])
        right, precisions = np.concatenate(are_right), np.full(class_count, np.nan)
        for label, count in enumerate(self.class_sizes(labels, class_count)):
            if count:
                own = guessed == label
                precisions[label] = average_precision(scores[own], right[own], count)
        return Marks(mean_of_known(precisions), np.concatenate(tallies), precisions)

    def class_sizes(self, labels: Array, class_count: int) -> Array:
        classes = true_boxes(labels.reshape(-1, 5))[:, 0].astype(np.int64)
        return np.bincount(classes, minlength=class_count)

    def renumbered(self, labels: Array, numbers: Array) -> Array:
        changed = labels.copy()
        changed[..., 0] = np.append(numbers, NO_BOX)[labels[..., 0].astype(np.int64)]
        return changed


def true_boxes(rows: Array) -> Array:
    """Without the rows that only fill."""
    return np.asarray(rows[rows[:, 0] != NO_BOX])


def stacked_boxes(labels: Sequence[Array], room: int = 1) -> Array:
    """The pictures' boxes as one array, for a data set, with room for at least so many in each."""
    stacked = np.full((len(labels), max(room, *map(len, labels)), 5), NO_BOX, np.float32)
    for own, rows in zip(stacked, labels, strict=True):
        own[: len(rows)] = rows
    return stacked


@kernel
def move_boxes(rows: Array, movement: Array) -> None:
    """A turned box is drawn round the ellipse within it, as things seldom fill their corners."""
    (a, b, shift_x), (c, d, shift_y) = movement
    # The movement leads from the result to the original, so boxes go by its inverse.
    determinant = a * d - b * c
    a, b, c, d = d / determinant, -b / determinant, -c / determinant, a / determinant
    for row in rows:
        _, left, top, right, bottom = row
        x, y = (left + right) / 2 - shift_x, (top + bottom) / 2 - shift_y
        x, y = a * x + b * y, c * x + d * y
        across = math.hypot(a * (right - left), b * (bottom - top))
        down = math.hypot(c * (right - left), d * (bottom - top))
        row[1], row[2] = max(x - across / 2, 0), max(y - down / 2, 0)
        row[3], row[4] = min(x + across / 2, 1), min(y + down / 2, 1)
        if max(row[3] - row[1], 0) * max(row[4] - row[2], 0) <= LEAST_IN_VIEW * across * down:
            row[0] = NO_BOX


@kernel
def assign_boxes(rows: Array, target: Array) -> None:
    """The cells near a box's centre should see it. A cell near several takes the nearest."""
    maps, height, width = target.shape
    target[0] = 1
    nearest = np.full((height, width), np.inf)
    for label, left, top, right, bottom in rows:
        x, y = (left + right) / 2 * width, (top + bottom) / 2 * height
        across, down = (right - left) * width, (bottom - top) * height
        # In cells: the middle half of the box, but at least one cell and at most three.
        reach_x, reach_y = min(max(across / 4, 0.7), 1.5), min(max(down / 4, 0.7), 1.5)
        for row in range(max(int(y) - 2, 0), min(int(y) + 3, height)):
            for column in range(max(int(x) - 2, 0), min(int(x) + 3, width)):
                off_x, off_y = x - (column + 0.5), y - (row + 0.5)
                distance = math.hypot(off_x, off_y)
                is_near = abs(off_x) <= reach_x and abs(off_y) <= reach_y
                if is_near and distance < nearest[row, column]:
                    nearest[row, column] = distance
                    target[:, row, column] = 0
                    target[1 + int(label), row, column] = 1
                    box = off_x, off_y, math.log(across), math.log(down)
                    for number in range(BOX_MAPS):
                        target[maps - BOX_MAPS + number, row, column] = box[number]
