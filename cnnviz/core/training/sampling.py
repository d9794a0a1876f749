"""Which pictures a run learns from, and which it keeps back for validation."""

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.errors import UserError

VALIDATION = 5000


def split_off_validation(labels: Array) -> tuple[Array, Array]:
    """The numbers of the training pictures and of the validation pictures.

    The split ignores the run's seed, so runs can be compared. Both parts, and any first few of the
    training pictures, hold the classes in about the same shares as the whole.
    """
    count = len(labels)
    wanted = min(VALIDATION, max(count // 10, min(count // 5, 50), 1))
    shuffled = np.random.default_rng(0).permutation(count)
    sizes = np.bincount(labels)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    rank = np.arange(count) - (np.cumsum(sizes) - sizes)[labels[by_class]]
    # One picture of every class comes first, and is never taken for validation.
    mixed = by_class[np.argsort(rank / sizes[labels[by_class]], kind="stable")]
    kept = max(count - wanted, np.count_nonzero(sizes))
    if kept == count:
        raise UserError("There are too few pictures to train on. Give each class two or more.")
    return mixed[:kept], np.sort(mixed[kept:])


def shuffled(numbers: Array, seed: int, epoch: int) -> Array:
    return np.random.default_rng([seed, epoch]).permutation(numbers)
