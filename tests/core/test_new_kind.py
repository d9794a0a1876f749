import numpy as np
import pytest

from cnnviz import UserError
from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import Dense, Flatten, Layer
from cnnviz.core.network import Network
from cnnviz.core.training import predict


class Novel(Layer, frozen=True, kw_only=True, tag="novel"):
    title, stem = "Novelty", "novel"


def test_a_kind_with_no_operation_is_refused_by_name():
    network = Network.untrained(Architecture((1, 2, 2), [Novel(), Flatten(), Dense(units=2)]))
    with pytest.raises(UserError, match=r"novel1: .* no operation for Novelty"):
        predict(network, np.zeros((1, 1, 2, 2), np.float32))
