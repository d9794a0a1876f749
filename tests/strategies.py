"""Random layers, architectures and networks that are small enough to check cell by cell."""

import numpy as np
from hypothesis import strategies as st
from msgspec.structs import replace

from cnnviz.core import layers as kinds
from cnnviz.core.architecture import Architecture
from cnnviz.core.network import Network
from cnnviz.errors import UserError


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def paddings(most):
    return st.just("same") | st.just(0) | st.tuples(*[st.integers(0, most)] * 4)


def pools(kind, **more):
    return st.builds(
        kind,
        size=pairs(1, 3),
        stride=st.none() | pairs(1, 3),
        dilation=pairs(1, 2),
        padding=paddings(1),
        ceil_mode=st.booleans(),
        **more,
    )


input_shapes = st.tuples(st.integers(1, 3), st.integers(5, 9), st.integers(5, 9))
convs = st.builds(
    kinds.Conv,
    filters=st.integers(1, 4),
    size=pairs(1, 3),
    stride=pairs(1, 3),
    dilation=pairs(1, 2),
    padding=paddings(2),
    bias=st.booleans(),
)
denses = st.builds(kinds.Dense, units=st.integers(2, 5), bias=st.booleans())
CELLWISE = {
    "relu": st.just(kinds.ReLU()),
    "leaky_relu": st.builds(kinds.LeakyReLU, leak=st.sampled_from([0.01, 0.2])),
    "sigmoid": st.just(kinds.Sigmoid()),
    "tanh": st.just(kinds.Tanh()),
    "dropout": st.builds(kinds.Dropout, rate=st.sampled_from([0.25, 0.5])),
    "rescale": st.just(kinds.Rescale(scale=0.5, offset=-0.25)),
    "batch_norm": st.just(kinds.BatchNorm()),
}
ON_MAPS = CELLWISE | {
    "conv": convs,
    "max_pool": pools(kinds.MaxPool),
    "average_pool": pools(kinds.AveragePool, count_padding=st.booleans()),
    "sum_pool": pools(kinds.SumPool),
    "global_max_pool": st.just(kinds.GlobalMaxPool()),
    "global_average_pool": st.just(kinds.GlobalAveragePool()),
    "global_sum_pool": st.just(kinds.GlobalSumPool()),
}
JOINS = {"add": kinds.Add, "concatenate": kinds.Concatenate}
ENDINGS = {"softmax": kinds.Softmax(), "log_softmax": kinds.LogSoftmax()}


@st.composite
def architectures(draw, containing=None, classifier=True):
    """Convolutions, pools, activations and branches. `containing` is a kind that must occur."""
    shape = draw(input_shapes)
    layers = []

    def fits(*more):
        named = [replace(layer, name=f"n{len(layers) + i}") for i, layer in enumerate(more)]
        try:
            Architecture(shape, layers + named)
        except UserError:
            return False
        layers.extend(named)
        return True

    body = draw(st.lists(st.sampled_from(["conv", "conv", *ON_MAPS, *JOINS]), max_size=4))
    if containing in ON_MAPS | JOINS:
        body.insert(draw(st.integers(0, min(1, len(body)))), containing)
    for kind in body or ["conv"]:
        if kind in JOINS:
            last = layers[-1].name if layers else "input"
            channels = Architecture(shape, layers).last.shape[0] if layers else shape[0]
            branch = kinds.Conv(filters=channels, size=draw(pairs(1, 3)), padding="same")
            fits(branch, JOINS[kind](inputs=(last, f"n{len(layers)}")))
        elif not fits(layer := draw(ON_MAPS[kind])):
            fits(replace(layer, padding="same", dilation=1))
    if classifier:
        fits(kinds.Flatten())
        if draw(st.booleans()):
            fits(draw(denses), draw(st.one_of(*CELLWISE.values())))
        fits(draw(denses))
        ending = containing if containing in ENDINGS else draw(st.sampled_from([*ENDINGS, None]))
        if ending:
            fits(ENDINGS[ending])
    return Architecture(shape, layers)


def randomised(architecture, seed=0):
    """Unlike fresh weights, no bias is 0 and no variance is 1, so a forgotten one shows."""
    random = np.random.default_rng(seed)
    network = Network.untrained(architecture, seed)
    changes = {
        name: {
            key: random.uniform(0.5, 2, values.shape)
            if key == "running_var"
            else values + random.normal(0, 0.2, values.shape)
            for key, values in params.items()
        }
        for name, params in network.params.items()
    }
    return network.with_params(changes)


def networks(containing=None, classifier=True):
    return st.builds(randomised, architectures(containing, classifier), st.integers(0, 1000))


def random_input(network, seed=0):
    return np.random.default_rng(seed).normal(size=network.input_shape).astype(np.float32)
