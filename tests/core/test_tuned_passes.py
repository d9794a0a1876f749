"""One picture on the tuned kernels, against the layers' own loops."""

import gc
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnviz.core import architecture, repeated
from cnnviz.core import layers as kinds
from cnnviz.core.architecture import Architecture
from cnnviz.core.training.compiled.picture import passes as tuned
from cnnviz.core.training.compiled.picture import program
from tests import strategies

pytestmark = pytest.mark.usefixtures("guard_zones")


def as_if_large():
    return patch.object(architecture, "LARGE", -1)


def assert_close(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, np.float32)
    assert not actual.flags.writeable
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * max(1, abs(expected).max()))


def assert_same_pass(network, start=None, seed=None):
    """Each layer is given the tuned pass's own inputs, so that no rounding can cross a kink."""
    x, start = strategies.random_input(network), start or network.layers[-1].name
    gradient = np.random.default_rng(1).normal(size=network.architecture[start].shape)
    with as_if_large(), patch.object(program, "WORK_PER_THREAD", 1):
        trace = network.trace(x, gradient=(start, gradient), dropout_seed=seed)
    random = None if seed is None else np.random.default_rng(seed)
    arriving, param_grads = {start: gradient}, {}
    for record in trace:
        output, choices = record.layer.forward(record.inputs, record.params, random)
        assert_close(record.output, output)
        np.testing.assert_equal(record.choices, choices)
    reached = network.architecture.up_to(start)
    for node in reversed(reached):
        record = trace[node.name]
        assert_close(record.output_grad, arriving.get(node.name, np.zeros(node.shape)))
        input_grads, own = record.layer.backward(record, record.output_grad)
        for source, ours, plain in zip(node.sources, record.input_grads, input_grads, strict=True):
            assert_close(ours, plain)
            arriving[source] = arriving.get(source, 0) + ours
        for key, grad in own.items():
            param_grads[node.owner, key] = param_grads.get((node.owner, key), 0) + grad
    assert_close(trace.input_grad, arriving["input"])
    for node in reached:
        assert list(trace[node.name].param_grads) == node.learned
        for key, grad in trace[node.name].param_grads.items():
            assert_close(grad, param_grads[node.owner, key])
    return trace


@pytest.mark.parametrize("kind", [*kinds.KINDS, *strategies.WIRINGS])
@settings(max_examples=4)
@given(data=st.data(), seed=st.sampled_from([None, 3]))
def test_every_kind_gives_the_same_pass(kind, data, seed):
    network = data.draw(strategies.networks(kind) | strategies.networks(kind, classifier=False))
    names = list(network.architecture.nodes)
    assert_same_pass(network, data.draw(st.none() | st.sampled_from(names)), seed)


@settings(max_examples=120)
@given(
    layer=strategies.convs | strategies.transposed | strategies.pools(kinds.MaxPool),
    groups=st.sampled_from([1, 1, 3, 13]),
    each=strategies.pairs(1, 2) | strategies.pairs(1, 30),
    sides=strategies.pairs(1, 9) | strategies.pairs(14, 20),
)
def test_any_window_over_any_channels_gives_the_same_pass(layer, groups, each, sides):
    if groups > 1:
        each = 1 + each[0] // 4, 1 + each[1] // 4
    if layer.has_filters:
        layer = strategies.replace(layer, filters=groups * each[1], groups=groups)
    stack = strategies.Stack((groups * each[0], *sides))
    strategies.fit(stack, layer)
    stack.fits(kinds.Tanh())
    assert assert_same_pass(strategies.randomised(Architecture(stack.input_shape, stack.layers)))


def conv(filters, size=3, **settings):
    return kinds.Conv(filters=filters, size=size, padding=size // 2, **settings)


norm, relu = kinds.BatchNorm(), kinds.ReLU()
LARGE = {
    "residual blocks": (
        (3, 45, 48),
        *(conv(20, 7, stride=2), norm, relu, kinds.MaxPool(size=3, stride=2, padding=1)),
        *(conv(70, stride=2), norm, relu, conv(70), norm),
        *(conv(70, 1, stride=2, inputs=("pool1",)), kinds.Add(inputs=("norm3", "conv4")), relu),
        *(kinds.GlobalAveragePool(), kinds.Flatten(), kinds.Dense(units=37)),
    ),
    "depthwise blocks with a gate": (
        (5, 40, 44),
        *(conv(30, 1), norm, kinds.ReLU6(), conv(30, 5, groups=30), kinds.SiLU()),
        *(kinds.GlobalAveragePool(), conv(7, 1), conv(30, 1), kinds.Sigmoid()),
        *(kinds.Multiply(inputs=("silu1", "sigmoid1")), conv(30, stride=2, groups=30), conv(9, 1)),
    ),
    "a U-Net": (
        (1, 16, 24),
        *(conv(14), relu, kinds.MaxPool(), conv(14), kinds.ConvTranspose(name="up", filters=14)),
        *(kinds.Concatenate(inputs=("up", "relu1", "up")), conv(2), kinds.Rescale(scale=(2, 3))),
    ),
    "dense layers as convolutions": (
        (40, 3, 3),
        *(kinds.Conv(filters=150, size=3), relu, conv(150, 1), kinds.Flatten()),
        kinds.Dense(units=3),
    ),
    "a branch that leads nowhere": ((1, 6, 6), conv(20), conv(20), kinds.ReLU(inputs=("conv1",))),
}


def built(case):
    shape, *layers = LARGE[case]
    return strategies.randomised(Architecture(shape, layers))


@pytest.mark.parametrize("case", LARGE)
def test_whole_networks_give_the_same_pass_on_tuned_kernels_alone(case):
    assert all(record.tuned for record in assert_same_pass(built(case)))


def test_a_small_network_keeps_to_its_own_loops():
    network = built("residual blocks")
    assert not any(record.tuned for record in network.trace(strategies.random_input(network)))


def test_what_is_kept_of_a_pass_is_never_written_over():
    network = built("residual blocks")

    def corner(seed):
        trace = network.trace(strategies.random_input(network, seed), label=0)
        kept = trace["relu1"].output[3, :2], trace["conv2"].param_grads["weight"].ravel()[:5]
        return kept, [each.copy() for each in kept]

    with as_if_large(), ThreadPoolExecutor(3) as threads:
        together, alone = list(threads.map(corner, range(9))), list(map(corner, range(9)))
    for (kept, copied), (kept_alone, _) in zip(together, alone, strict=True):
        np.testing.assert_equal(list(kept), copied)
        np.testing.assert_equal(kept, kept_alone)


def test_memory_is_used_again_and_goes_with_the_network():
    network = strategies.randomised(Architecture((1, 5, 3), [conv(2, name="only here")]))
    with as_if_large():
        places = {network.trace(np.ones((1, 5, 3))).output.ctypes.data for _ in range(4)}
    assert len(places) == 1
    del network
    gc.collect()
    assert not any("only here" in each.nodes for each in tuned._known)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_repeated_pass_gives_what_a_trace_does(threads):
    network = built("depthwise blocks with a gate")
    with patch.object(repeated, "WORTH_TUNING", 0):
        runner = repeated.RepeatedPass(network, "multiply1", threads)
    for seed in range(2):
        x = strategies.random_input(network, seed)
        output = runner.forward(x)
        trace = network.trace(x, gradient=("multiply1", output))
        assert_close(output, trace["multiply1"].output)
        assert_close(runner.input_gradient(output), trace.input_grad)
