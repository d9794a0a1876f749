"""Endless exercises from a seed."""

from collections.abc import Callable, Sequence

import numpy as np

from cnnviz.core.jit import without_compiler
from cnnviz.course.practice import (
    box_exercises,
    chain_exercises,
    gradient_exercises,
    grid_exercises,
    list_exercises,
    size_exercises,
    stamp_exercises,
)
from cnnviz.course.practice.attempt import Attempt as Attempt
from cnnviz.course.practice.exercise import Exercise, Random
from cnnviz.errors import UserError

TOPICS: dict[str, Callable[[Random, int], Exercise]] = {
    "convolution": grid_exercises.convolution,
    "pooling": grid_exercises.pooling,
    "output-size": size_exercises.output_size,
    "weight-count": size_exercises.weight_count,
    "filter-gradient": gradient_exercises.filter_gradient,
    "update": gradient_exercises.one_update,
    "chain-rule": chain_exercises.chain_rule,
    "input-gradient": stamp_exercises.input_gradient,
    "transposed-convolution": stamp_exercises.transposed_convolution,
    "iou": box_exercises.iou,
    "dense-layer": list_exercises.dense,
    "squared-error": list_exercises.squared_error,
    "batch-normalisation": list_exercises.normalisation,
}
LEVELS = {1: "Easy", 2: "Medium", 3: "Hard"}
LAST_SEED = 999_999


def topic_title(topic: str) -> str:
    return "IoU" if topic == "iou" else topic.replace("-", " ").capitalize()


def exercise(topics: Sequence[str], level: int, seed: int, place: int) -> Exercise:
    """The exercise at a place, from 1, in the endless set with this seed. Topics take turns."""
    if not topics or not TOPICS.keys() >= set(topics):
        raise UserError(f"Choose one or more of the topics: {', '.join(TOPICS)}.")
    if level not in LEVELS or not 0 <= seed <= LAST_SEED or place < 1:
        raise UserError(f"The level is 1, 2 or 3, and the set's number 0 to {LAST_SEED:,}.")
    topic = topics[(place - 1) % len(topics)]
    random = np.random.default_rng([seed, level, place, *topic.encode()])
    with without_compiler():
        return TOPICS[topic](random, level)
