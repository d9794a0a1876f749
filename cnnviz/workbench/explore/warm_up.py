"""Compiling a trace's kernels ahead of need. After the first start this only reads a cache."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cnnviz.core import layers, passes
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import frozen
from cnnviz.core.layers import conv
from cnnviz.core.layers.base import Family
from cnnviz.core.network import Network
from cnnviz.core.optimizers import TITLES, Optimizer
from cnnviz.core.trace import Recording
from cnnviz.core.update import update
from cnnviz.files.prepare.strokes import draw_strokes

OTHERS: list[list[layers.Layer]] = [
    [layers.ReLU()],
    [layers.MaxPool()],
    [layers.Conv(filters=1)],
    [layers.Flatten(), layers.Softmax()],
    [layers.AveragePool(), layers.Rescale()],
    [layers.BatchNorm(), layers.Dropout(), layers.Add(inputs=("input", "dropout1"))],
    [layers.Flatten(), layers.LogSoftmax()],
    [layers.Upsample(), layers.Multiply(inputs=("up1", "up1"))],
    [layers.Embedding(words=2, channels=2)],
    *([kind()] for kind in layers.KINDS.values() if kind.family is Family.ACTIVATION),
]
# Between them they need most of the tuned kernels that a large network's pass does.
TUNED: list[list[layers.Layer]] = [
    [layers.BatchNorm(), layers.ReLU()],
    [layers.MaxPool()],
    [layers.Conv(filters=8, padding=1)],
    [layers.Conv(filters=4, padding=8), layers.Conv(filters=8), layers.Conv(filters=8, size=1)],
]
ONES = frozen(np.ones((1, 4, 4), np.float32))


def warm_up_first_screen() -> None:
    """The one that a pen move waits for. Meanwhile, the layers of `digits` run on NumPy."""
    draw_strokes((np.array([[0.2, 0.2], [0.8, 0.8]]),), (28, 28), tidy=True)


def warm_up_the_rest(before_each: Callable[[], None]) -> None:
    for step in _steps():
        before_each()
        step()


def _steps() -> Iterator[Callable[[], object]]:
    for network in map(_ending_after, OTHERS):
        yield partial(network.trace, ONES, dropout_seed=0)
        yield partial(network.trace, ONES, 0, dropout_seed=0)
        yield partial(network.trace, ONES, 0, loss="squared_error")
        for name in TITLES:
            yield partial(update, network.trace(ONES, 0), Optimizer(name, 0.1))
    turned = np.empty((1, 1, 1), np.float32)
    yield partial(conv.conv_input_grad_turned, ONES, frozen(ONES[None]), (1, 1), turned)
    for network in map(_ending_after, TUNED):
        blank = Recording(architecture=network.architecture, input=ONES, layers={})
        forward = partial(passes.run_forward, blank, network.params, tuning=passes.Tuning())
        yield forward
        yield partial(passes.backward_from, forward(), "dense1", np.ones(2), passes.Tuning())


def _ending_after(stack: list[layers.Layer]) -> Network:
    ending = layers.Flatten(), layers.Dense(units=2)
    return Network.untrained(Architecture(ONES.shape, [*stack, *ending]))
