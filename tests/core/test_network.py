import math
import subprocess
import sys

import numpy as np
import pytest

from cnnviz import UserError
from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.network import Network
from cnnviz.files.networks import load_design


def grid(text):
    return np.array([[int(digit) for digit in row] for row in text.split()], np.float32)


def single(layer, shape, **params):
    network = Network.untrained(Architecture(shape, [layer]))
    return network.with_params({network.layers[0].name: params})


def test_a_convolution_worked_by_hand():
    conv = layers.Conv(filters=1, padding=1, stride=2)
    network = single(conv, (1, 5, 5), weight=grid("201 100 011")[None, None])
    output = network.trace(grid("22333 01303 23013 33212 33023")[None]).output
    assert output.tolist() == [[[1, 5, 6], [7, 8, 3], [3, 10, 4]]]


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (layers.MaxPool(), [[8, 4], [5, 4]]),
        (layers.SumPool(), [[13, 9], [13, 8]]),
        (layers.AveragePool(), [[3.25, 2.25], [3.25, 2]]),
        (layers.GlobalMaxPool(), [[8]]),
        (layers.GlobalSumPool(), [[43]]),
        (layers.GlobalAveragePool(), [[43 / 16]]),
    ],
)
def test_pooling_worked_by_hand(layer, expected):
    trace = single(layer, (1, 4, 4)).trace(grid("1234 2811 1341 4512")[None])
    assert trace.output.tolist() == [expected]


def test_digits_has_the_stated_layers_and_weights():
    architecture = load_design("digits").architecture
    names = "conv1 relu1 pool1 conv2 relu2 pool2 conv3 relu3 pool3 flatten dense softmax"
    assert " ".join(architecture.nodes) == names
    assert architecture.parameters == 8778


@pytest.mark.parametrize("ending", [[], [layers.Softmax()], [layers.LogSoftmax()]])
def test_every_ending_gives_the_same_probabilities_loss_and_gradient(ending):
    network = Network.untrained(Architecture((1, 1, 3), [layers.Flatten(), *ending]))
    trace = network.trace(np.log([[[1, 2, 5]]]), label=1)
    np.testing.assert_allclose(trace.probabilities, [1 / 8, 2 / 8, 5 / 8], rtol=1e-6)
    assert trace.loss == pytest.approx(math.log(4))
    np.testing.assert_allclose(trace.input_grad.ravel(), [1 / 8, -6 / 8, 5 / 8], rtol=1e-6)


def test_cross_entropy_is_stable_at_both_extremes():
    network = Network.untrained(Architecture((1, 1, 2), [layers.Flatten(), layers.Softmax()]))
    wrong = network.trace([[[1000, 0]]], label=1)
    assert wrong.loss == 1000
    assert wrong.input_grad.ravel().tolist() == [1, -1]
    assert wrong.overflowed is None
    sure = network.trace([[[40, 0]]], label=0)
    assert sure.loss == pytest.approx(math.exp(-40), rel=1e-6, abs=0)
    assert sure.input_grad[0, 0, 0] == pytest.approx(-math.exp(-40), rel=1e-6, abs=0)


def test_squared_error_is_half_the_sum():
    trace = single(layers.Flatten(), (1, 1, 2)).trace(
        [[[1, 4]]], target=[0, 1], loss="squared_error"
    )
    assert trace.loss == 5


def test_dropout_is_off_unless_seeded_and_rescales_what_it_keeps():
    network, x = single(layers.Dropout(rate=0.75), (1, 40, 40)), np.ones((1, 40, 40))
    assert (network.trace(x).output == 1).all()
    dropped = network.trace(x, dropout_seed=1).output
    assert set(dropped.ravel()) == {0, 4}
    assert dropped.mean() == pytest.approx(1, abs=0.1)
    assert (network.trace(x, dropout_seed=1).output == dropped).all()


def test_a_trace_cannot_be_changed_afterwards():
    x = np.ones((1, 3, 3), np.float32)
    trace = single(layers.Conv(filters=1), x.shape).trace(x, gradient=("conv1", [[[1]]]))
    x[:] = 7
    assert (trace.input == 1).all()
    for array in (trace.output, trace["conv1"].params["weight"], trace["conv1"].input_grad):
        assert array.dtype == np.float32
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"x": np.zeros((2, 2))}, "should be 1 × 1 × 2"),
        ({"x": [[[math.nan, 0]]]}, "not finite"),
        ({"x": [[[0, 0]]], "label": 2}, "from 0 to 1"),
        ({"x": [[[0, 0]]], "label": -1}, "from 0 to 1"),
        ({"x": [[[0, 0]]], "target": [1, 1]}, "add up to 1"),
        ({"x": [[[0, 0]]], "gradient": ("nowhere", [1, 1])}, "no layer"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(UserError, match=cause):
        single(layers.Flatten(), (1, 1, 2)).trace(**arguments)


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        ([layers.Conv(filters=1, size=9)], "9 cells tall"),
        ([layers.Conv(filters=1, stride=0)], "stride is 0"),
        ([layers.Conv(filters=1, padding=(1, 2, 3))], "3 numbers"),
        ([layers.Conv(filters=0)], "0 filters"),
        ([layers.MaxPool(padding=2)], "nothing but padding"),
        ([layers.Dense(units=2)], "flatten layer before"),
        ([layers.Flatten(), layers.MaxPool()], "needs maps"),
        ([layers.ReLU(inputs=("later",))], "no layer before it"),
        ([layers.ReLU(name="a"), layers.ReLU(name="a")], "name is taken"),
        ([layers.MaxPool(), layers.Add(inputs=("input", "pool1"))], "differ in shape"),
        ([layers.Flatten(), layers.Dense(units=4_000_000)], "limit is 200,000,000"),
        ([layers.Conv(filters=1, padding=20_000)], "limit is 2,048 MiB"),
        ([layers.ReLU()] * 1001, "1,001 layers"),
    ],
)
def test_an_architecture_that_cannot_work_says_why(stack, cause):
    with pytest.raises(UserError, match=cause):
        Architecture((1, 8, 8), stack)


def test_importing_the_package_loads_neither_qt_nor_numba():
    check = "import cnnviz, sys; print({'numba', 'PySide6'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


def test_squared_error_keeps_the_tiny_gradients_of_a_sure_network():
    network = Network.untrained(Architecture((1, 1, 2), [layers.Flatten(), layers.Softmax()]))
    trace = network.trace([[[20, 0]]], label=0, loss="squared_error")
    # With q the other class's probability, the loss is q² and its slope is ∓2q²(1 − q).
    q = 1 / (1 + math.exp(20))
    assert trace.loss == pytest.approx(q * q, rel=1e-5, abs=0)
    np.testing.assert_allclose(trace.input_grad.ravel(), [-2 * q * q, 2 * q * q], rtol=1e-5)
