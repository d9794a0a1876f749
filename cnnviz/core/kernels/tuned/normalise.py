"""Batch normalisation. A row is a channel, across the whole batch.

`present` is 1 in the lanes that hold a picture and 0 in the spare ones, which count for nothing.
"""

import math

from cnnviz.core.kernels.tuned.native import Grid, entry, line, tuned
from cnnviz.core.kernels.tuned.vectors import load, splat, store, total

# The columns of a layer's numbers.
WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VARIANCE, MEAN, SHRINK, WEIGHT_GRAD, BIAS_GRAD = range(8)
# Long sums are carried into float64 this often.
STRETCH = 256


@tuned
def _sums(values: Grid, centre: float, factors: Grid, present: Grid, row: int) -> tuple[float, ...]:
    """Over a channel's cells: Σ 1, Σ factor, Σ (value − centre) × factor, Σ (value − centre)²."""
    count = plain = weighted = squared = 0.0
    source, beside = line(values, row), line(factors, row)
    for first in range(0, values.width, STRETCH):
        counts = plains = weighteds = squareds = splat(0)
        for column in range(first, min(first + STRETCH, values.width)):
            here = load(present.start, present.columns[column])
            factor = load(beside, factors.columns[column]) * here
            away = (load(source, values.columns[column]) - splat(centre)) * here
            counts += here
            plains += factor
            weighteds += away * factor
            squareds += away * away
        count += total(counts)
        plain += total(plains)
        weighted += total(weighteds)
        squared += total(squareds)
    return count, plain, weighted, squared


@tuned
def measure(values: Grid, numbers: Grid, present: Grid, epsilon: float, momentum: float) -> None:
    """Take this batch's statistics, and move the running ones toward them as PyTorch does."""
    for row in range(values.height):
        count, plain, _, _ = _sums(values, 0.0, values, present, row)
        mean = plain / count
        squared = _sums(values, mean, values, present, row)[3]
        entry(numbers, row, MEAN)[0] = mean
        entry(numbers, row, SHRINK)[0] = 1 / math.sqrt(squared / count + epsilon)
        running = entry(numbers, row, RUNNING_MEAN)
        running[0] += momentum * (mean - running[0])
        if count > 1:
            running = entry(numbers, row, RUNNING_VARIANCE)
            running[0] += momentum * (squared / (count - 1) - running[0])


@tuned
def recall(numbers: Grid, epsilon: float) -> None:
    """In test mode the running statistics stand in for the batch's."""
    for row in range(numbers.height):
        entry(numbers, row, MEAN)[0] = entry(numbers, row, RUNNING_MEAN)[0]
        variance = entry(numbers, row, RUNNING_VARIANCE)[0]
        entry(numbers, row, SHRINK)[0] = 1 / math.sqrt(variance + epsilon)


@tuned
def normalise(out: Grid, values: Grid, numbers: Grid) -> None:
    for row in range(out.height):
        mean, bias = splat(entry(numbers, row, MEAN)[0]), splat(entry(numbers, row, BIAS)[0])
        scale = splat(entry(numbers, row, SHRINK)[0] * entry(numbers, row, WEIGHT)[0])
        target, source = line(out, row), line(values, row)
        for column in range(out.width):
            away = load(source, values.columns[column]) - mean
            store(target, out.columns[column], away * scale + bias)


@tuned
def normalise_back(
    out: Grid, values: Grid, numbers: Grid, present: Grid, grads: Grid, add: int
) -> None:
    """Every cell also moved the batch's mean and variance, which gives the two terms taken off."""
    for row in range(values.height):
        mean, shrink = 1.0 * entry(numbers, row, MEAN)[0], entry(numbers, row, SHRINK)[0]
        count, plain, weighted, _ = _sums(values, mean, grads, present, row)
        entry(numbers, row, BIAS_GRAD)[0] = plain
        entry(numbers, row, WEIGHT_GRAD)[0] = weighted * shrink
        scale = splat(shrink * entry(numbers, row, WEIGHT)[0])
        level, slope = splat(plain / count), splat(weighted * shrink * shrink / count)
        target, source, arriving = line(out, row), line(values, row), line(grads, row)
        for column in range(out.width):
            away = load(source, values.columns[column]) - splat(mean)
            grad = (load(arriving, grads.columns[column]) - level - away * slope) * scale
            grad = grad * load(present.start, present.columns[column])
            if add:
                grad += load(target, out.columns[column])
            store(target, out.columns[column], grad)
