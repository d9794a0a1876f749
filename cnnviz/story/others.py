"""What an update does to other pictures.

A huge step on one picture seldom raises that picture's loss: the network just gives its answer
to everything. The overshoot shows only on the others.
"""

from functools import lru_cache
from typing import NamedTuple

from cnnviz.core.update import Update
from cnnviz.files.samples import samples_for

MOST_MULTIPLICATIONS = 3_000_000


class Others(NamedTuple):
    pictures: int
    right_before: int
    right_after: int

    @property
    def harmed(self) -> bool:
        return self.right_before - self.right_after >= 0.2 * self.pictures


@lru_cache(maxsize=1)
def on_other_pictures(update: Update) -> Others | None:
    """One sample of each class, where the network is small and there are such samples."""
    old = update.before.network
    if old.preparation is None or old.architecture.multiplications > MOST_MULTIPLICATIONS:
        return None
    labelled = {sample.label_for(old): sample for sample in samples_for(old)}
    inputs = {label: s.prepared(old).x for label, s in labelled.items() if label is not None}
    if len(inputs) < 2:
        return None
    before, after = (
        sum(network.trace(x).prediction == label for label, x in inputs.items())
        for network in (old, update.network)
    )
    return Others(len(inputs), before, after)
