"""Adversarial examples: a picture is moved along its own gradient until the answer changes.

One step is the fast gradient sign method (FGSM). Many are projected gradient descent (PGD).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cnnviz.core.analysis.scores import is_grey, softmax
from cnnviz.core.arrays import Array, Progress, frozen, no_progress
from cnnviz.core.network import Network
from cnnviz.core.repeated import RepeatedPass

MOST_STEPS = 100
# The search ends once the network is this sure of the wrong answer.
SURE = 0.9
MOMENTUM = 0.75
# A picture file holds whole numbers from 0 to this.
WHITE = 255


class AttackStep(NamedTuple):
    """The picture after one step."""

    x: Array
    probabilities: Array
    # Those of the picture once it has been saved and opened again.
    reopened: Array


class RoundTrip:
    """What saving an input and opening it again does to it. Here, nothing."""

    def forward(self, x: Array) -> Array:
        return x

    def backward(self, gradient: Array) -> Array:
        return gradient

    def restrained(self, levels: Array, start: Array, uphill: Array) -> Array:
        """Levels from 0 to WHITE, less any change since the start that would spoil the trip."""
        return levels


def attack(
    network: Network,
    x: Array,
    wanted: Array,
    epsilon: float,
    low: Array,
    high: Array,
    trip: RoundTrip,
    steps: int = MOST_STEPS,
    progress: Progress = no_progress,
    show: Callable[[list[AttackStep]], None] = lambda _: None,
) -> list[AttackStep]:
    """Every step from x itself to the best. `wanted` is True for each class that would do.

    No pixel moves by more than `epsilon` of the way from `low` to `high`, which are black and
    white. Each step raises the wanted probability both as the picture is and after the round trip.
    """
    runner = RepeatedPass(network, network.architecture.scores_layer)

    def judged(x: Array) -> tuple[Array, Array]:
        """The probabilities, and the gradient of the logarithm of the wanted ones' sum."""
        output = runner.forward(x)
        scores = output.ravel().astype(np.float64)
        slope = softmax(np.where(wanted, scores, -np.inf)) - softmax(scores)
        return softmax(scores), runner.input_gradient(slope.reshape(output.shape).astype(x.dtype))

    one_level, reach = (high - low) / WHITE, epsilon * WHITE
    start = (x - low) / one_level
    least, most = _bounds(start, reach)
    levels, velocity, attempts = start, np.zeros(x.shape), list[AttackStep]()
    heeds_trip = True
    for step in range(steps + 1):
        progress(step / steps)
        if step == MOST_STEPS // 2:  # If both cannot be had, the picture as it is comes first.
            heeds_trip = any(wanted[each.probabilities.argmax()] for each in attempts)
        probabilities, gradient = judged(x)
        reopened = probabilities
        if not np.allclose(again := trip.forward(x), x, 0, 0.01 * one_level.min()):
            reopened, other_gradient = judged(again)
            gradient = gradient + heeds_trip * trip.backward(other_gradient)
        attempts.append(AttackStep(x, probabilities, reopened))
        show(list(attempts))
        is_sure = probabilities @ wanted >= SURE and (reopened @ wanted >= SURE or not heeds_trip)
        if step == steps or is_sure:
            break
        uphill = np.nan_to_num(gradient * one_level)
        if is_grey(network):
            uphill = uphill.sum(axis=0, keepdims=True)
        velocity = MOMENTUM * velocity + uphill / (np.abs(uphill).mean() or 1)
        stride = reach * max(1 / steps, (1 - step / steps) / 6)
        levels = np.clip(levels + stride * np.sign(velocity), least, most)
        whole = trip.restrained(np.rint(levels), start, velocity) if heeds_trip else np.rint(levels)
        x = frozen((low + whole.clip(least, most) * one_level).astype(np.float32))
    best = max(range(len(attempts)), key=lambda step: _merit(attempts[step], wanted))
    return attempts if steps == 1 else attempts[: best + 1]


def _bounds(start: Array, reach: float) -> tuple[Array, Array]:
    """The lowest and the highest whole level within reach. A pixel that has none stays put."""
    slack = 1e-4  # For float32's rounding of levels that were whole.
    least = np.maximum(np.ceil(start - reach - slack), 0)
    most = np.minimum(np.floor(start + reach + slack), WHITE)
    return np.where(least > most, start, least), np.where(least > most, start, most)


def _merit(attempt: AttackStep, wanted: Array) -> tuple[bool, float]:
    """Whether the picture as it is wins; then the wanted class's lead in the worse of its forms."""
    leads = [each[wanted].max() / (each[~wanted].max() + 1e-300) for each in attempt[1:]]
    return bool(leads[0] > 1), min(leads)
