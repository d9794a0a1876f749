"""The engine's functions on networks that nothing was tuned to: a small one, and one ten times it.

    python -m tests.benchmarks.engine_functions [WORD]...

Each row gives the processor time, on one core where the system lets a process choose.
"""

import os
import sys
import time
from functools import partial

import numpy as np

from cnnviz.core import layers as kinds
from cnnviz.core.analysis import attribution
from cnnviz.core.analysis.adversarial import RoundTrip, attack
from cnnviz.core.analysis.features import feature_picture
from cnnviz.core.analysis.gradient_check import nudge
from cnnviz.core.architecture import Architecture
from cnnviz.core.data import DataSet, Split
from cnnviz.core.explain import explain
from cnnviz.core.network import Network
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import Classification, Detection, Segmentation
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.core.training import Augmentation, Run, Settings, evaluate, fresh_network
from cnnviz.core.update import update

SHAPE, CLASSES, PICTURES = (3, 44, 52), 7, 150
BLACK, WHITE = np.zeros((3, 1, 1), np.float32), np.ones((3, 1, 1), np.float32)


def body(width):
    return [
        *(kinds.Conv(filters=width, size=5, stride=2, padding=2), kinds.BatchNorm(), kinds.ELU()),
        *(kinds.Conv(filters=2 * width, padding=1), kinds.LeakyReLU(), kinds.AveragePool()),
        *(kinds.Conv(filters=3 * width, padding=1), kinds.ReLU()),
    ]


def classifier(width):
    head = kinds.MaxPool(), kinds.Flatten(), kinds.Dense(units=5 * width), kinds.Tanh()
    return Architecture(SHAPE, [*body(width), *head, kinds.Dense(units=CLASSES), kinds.Softmax()])


def data_for(task):
    random = np.random.default_rng(0)
    pictures = random.integers(0, 256, (PICTURES, *SHAPE), np.uint8)
    labels = np.arange(PICTURES) % CLASSES
    if isinstance(task, Segmentation):
        labels = random.integers(0, CLASSES, (PICTURES, *SHAPE[1:]), np.uint8)
    elif isinstance(task, Detection):
        corners = random.uniform(0, 0.7, (PICTURES, 4, 2))
        labels = np.dstack([labels[:, None].repeat(4, 1), corners, corners + 0.3])
    split = Split(pictures, labels)
    return DataSet("noise", tuple("abcdefg"), split, split, Preparation(), task=task)


def on_one_picture(width):
    network = Network.untrained(classifier(width))
    x = np.random.default_rng(0).random(SHAPE, np.float32)
    trace, weight = network.trace(x, 1), (1, 1, 1, 1)
    wanted = np.arange(CLASSES) == trace.probabilities.argmin()
    return {
        "forward": partial(network.trace, x),
        "forward and backward": partial(network.trace, x, 1),
        "explain": partial(explain, trace, Cell(ArrayRef("conv2", "param_grad", "weight"), weight)),
        "update, Adam": partial(update, trace, Optimizer("adam")),
        "gradient check": partial(nudge, trace, Cell(ArrayRef("conv2", "param", "weight"), weight)),
        "saliency": partial(attribution.saliency, trace, 1),
        "Grad-CAM": partial(attribution.grad_cam, trace, 1),
        "integrated gradients": partial(attribution.integrated_gradients, trace, 1, BLACK),
        "occlusion": partial(attribution.occlusion, trace, 1, BLACK),
        "feature picture": partial(feature_picture, network, "conv3", 0, BLACK, WHITE),
        "fooling": partial(attack, network, x, wanted, 0.01, BLACK, WHITE, RoundTrip(), 20),
    }


def on_many(width):
    last = kinds.Conv(filters=3, size=1)
    rebuilding = Architecture(SHAPE, [*body(width), kinds.Upsample(scale=4), last])
    cases = {
        "classes": (classifier(width), Classification()),
        "boxes": (Architecture(SHAPE, [*body(width), last]), Detection()),
        "masks": (Architecture(SHAPE, [*rebuilding.layers, kinds.Softmax()]), Segmentation()),
        "autoencoder": (rebuilding, Classification()),
    }
    for name, (architecture, task) in cases.items():
        data = data_for(task)
        network = fresh_network(architecture, data, 0)
        start = partial(Run, network, data, threads=1, watched=False)
        changes = Augmentation.suited_to(data)
        yield f"{name}: evaluate {PICTURES}", partial(evaluate, network, data.test, 1)
        yield f"{name}: start a run", partial(start, Settings())
        yield f"{name}: an epoch", start(Settings()).finish_epoch
        yield f"{name}: an epoch, augmented", start(Settings(augmentation=changes)).finish_epoch


def milliseconds(work):
    work()
    began = time.process_time()
    work()
    return 1000 * (time.process_time() - began)


def main(*words):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    small, large = (on_one_picture(width) | dict(on_many(width)) for width in (11, 38))
    print("Multiplications:", *(f"{classifier(width).multiplications:,}" for width in (11, 38)))
    for name in small:
        if not words or any(word in name for word in words):
            times = (f"{milliseconds(each[name]):8.1f} ms" for each in (small, large))
            print(f"{name:36}", *times, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
