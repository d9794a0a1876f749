"""At the start, the window runs the kernels as plain Python."""

import json
import subprocess
import sys

import numpy as np
import pytest

import cnnviz
from cnnviz.core import jit, layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.losses import cross_entropy as losses
from cnnviz.files.samples import sample
from cnnviz.story.story import Story
from tests import strategies


def test_the_loss_is_a_python_float(monkeypatch):
    """Comparing a NumPy float gives a NumPy bool, which Qt refuses."""
    monkeypatch.setattr(losses, "cross_entropy", losses.cross_entropy.__wrapped__)
    network = cnnviz.load("digits")
    trace = network.trace(cnnviz.prepare(sample("mnist-test-4").image, network), label=4)
    assert not isinstance(trace.loss, np.generic)
    assert isinstance(Story(trace).is_sure, bool)


def test_one_small_picture_is_classified_without_numba(tmp_path):
    sample("mnist-test-4").image.save(file := tmp_path / "4.png")
    program = (
        "import sys; from cnnviz.cli import main; main(sys.argv[1:], standalone_mode=False); "
        "assert 'numba' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, "classify", file, "--json"])
    network = cnnviz.load("digits")
    compiled = network.trace(cnnviz.prepare(file, network)).probabilities
    assert json.loads(printed)[0]["probabilities"] == pytest.approx(compiled, rel=1e-4)


@pytest.mark.parametrize(
    "pooling",
    [
        layers.MaxPool(),
        layers.MaxPool(size=(3, 2), stride=(2, 1), padding=1, dilation=(1, 2), ceil_mode=True),
        layers.GlobalMaxPool(),
    ],
)
def test_the_stand_ins_give_what_their_kernels_do(monkeypatch, pooling):
    stack = layers.Conv(filters=3), layers.ReLU(), pooling, layers.Flatten(), layers.Dense(units=4)
    network, tried = strategies.randomised(Architecture((2, 10, 9), stack)), set()

    def compared(kernel):
        def run(*arguments):
            copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
            kernel(*arguments)
            jit._stand_ins[kernel](*copies)
            for ours, theirs in zip(copies, arguments, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-6)
            tried.add(kernel)

        return run

    kernels = {kernel for kernel in jit._stand_ins if hasattr(kernel, "__wrapped__")}
    for kernel in kernels:
        monkeypatch.setattr(f"{kernel.__module__}.{kernel.__name__}", compared(kernel))
    network.trace(strategies.random_input(network), label=1)
    assert tried == kernels
    x = np.array([-np.inf, -2, 0, 0.5, np.inf], np.float32)
    for function in jit._stand_ins.keys() - kernels:
        ours, theirs = jit._stand_ins[function](x), jit.each_cell(function, x)
        np.testing.assert_array_equal(ours, theirs, strict=True)
