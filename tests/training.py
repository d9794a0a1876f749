"""A small problem that a small network learns in a moment."""

import numpy as np

from cnnviz.core import layers as kinds
from cnnviz.core.architecture import Architecture
from cnnviz.core.data import DataSet, Split
from cnnviz.core.preparation import Preparation
from cnnviz.core.training import Run, Settings, fresh_network

SMALL = Architecture(
    (1, 28, 28),
    [
        kinds.Conv(filters=4, size=3, padding=1),
        kinds.BatchNorm(),
        kinds.ReLU(),
        kinds.MaxPool(size=2),
        kinds.Dropout(rate=0.1),
        kinds.Flatten(),
        kinds.Dense(units=10),
        kinds.Softmax(),
    ],
)


def bars(count=300):
    """Noisy 8 × 8 pictures with a bar lying, standing, or missing."""
    random = np.random.default_rng(0)
    labels = np.arange(count + 60) % 3
    pictures = random.integers(0, 90, (len(labels), 1, 8, 8), np.uint8)
    for picture, label in zip(pictures, labels, strict=True):
        if label < 2:
            (picture[0].T if label else picture[0])[random.integers(1, 7)] = 255
    whole = Split(pictures, labels)
    train, test = whole.take(slice(count)), whole.take(slice(count, None))
    return DataSet("bars", ("lying", "standing", "none"), train, test, Preparation(resize="pad"))


def start(data=None, threads=1, watched=True, **chosen):
    data, settings = data or bars(), Settings(**chosen)
    network = fresh_network(SMALL, data, settings.seed)
    return Run(network, data, settings, threads=threads, watched=watched)


def finish(run, **stride):
    while not (run.finished or run.divergence):
        run.advance(**stride)
    return run


def weights_of(network):
    return b"".join(
        array.tobytes() for layer in network.params.values() for array in layer.values()
    )
