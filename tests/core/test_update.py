import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.network import Network
from cnnviz.core.optimizers import TITLES, Optimizer
from cnnviz.core.update import update
from cnnviz.errors import UserError
from tests import strategies


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # The loss is ½ w², so the gradient is w. Two steps at rate 0.1 from 2, by hand.
        ("sgd", [1.8, 1.62]),
        ("momentum", [1.8, 1.8 - 0.1 * (0.9 * 2 + 1.8)]),
        ("adam", [1.9, 1.9 - 0.1 * (0.37 / 0.19) / (0.007606 / 0.001999) ** 0.5]),
    ],
)
def test_two_steps_worked_by_hand(name, expected):
    layer = layers.Conv(filters=1, size=1, bias=False)
    network = Network.untrained(Architecture((1, 1, 1), [layer]), loss="squared_error")
    network, memory = network.with_params({"conv1": {"weight": np.full((1, 1, 1, 1), 2)}}), None
    for weight in expected:
        step = update(network.trace([[[1]]], target=[[[0]]]), Optimizer(name, 0.1), memory)
        network, memory = step.network, step.memory
        assert network.params["conv1"]["weight"].item() == pytest.approx(weight)
        assert step.after.loss == pytest.approx(weight**2 / 2)


@given(strategies.networks(), st.sampled_from(list(TITLES)))
def test_the_picked_rate_lowers_the_loss_and_leaves_the_old_network_alone(network, name):
    x = strategies.random_input(network)
    trace = network.trace(x, label=1)
    assume(any(abs(grad).max() > 1e-4 for r in trace for grad in r.param_grads.values()))
    step = update(trace, Optimizer(name))
    assert step.network.trace(x, label=1).loss == step.after.loss < trace.loss
    assert network.trace(x, label=1).loss == trace.loss


def test_another_network_s_memory_is_refused():
    small, large = (
        Network.untrained(Architecture((1, 1, 1), [layers.Conv(filters=filters, size=1)]))
        for filters in (2, 900)
    )
    memory = update(small.trace([[[1]]], 0), Optimizer("adam", 0.1)).memory
    with pytest.raises(UserError, match="another network"):
        update(large.trace([[[1]]], 0), Optimizer("adam", 0.1), memory)
