"""What a student is likely to type in a notebook works, or gets a plain message."""

import numpy as np
import pytest

import cnnviz
from cnnviz.core.training import predict


def test_weights_can_be_given_as_a_list():
    network = cnnviz.load("digits").with_params({"conv1": {"bias": list(range(8))}})
    np.testing.assert_array_equal(
        network.trace(np.zeros((1, 28, 28)))["conv1"].output[:, 9, 9], range(8)
    )


def test_an_array_with_no_name_is_refused():
    network = cnnviz.load("digits")
    with pytest.raises(cnnviz.UserError, match='"weight"'):
        network.with_params({"conv1": np.zeros((8, 1, 3, 3))})
    with pytest.raises(cnnviz.UserError, match="with its layer"):
        network.trace(np.zeros((1, 28, 28)), gradient=np.ones(10))


def test_a_label_can_be_an_array_of_one_number():
    network, x = cnnviz.load("digits"), np.zeros((1, 28, 28))
    assert network.trace(x, label=np.array(3)).loss == network.trace(x, label=3).loss
    for label in (np.array(3.5), np.array([3, 4]), np.array(10), "3"):
        with pytest.raises(cnnviz.UserError, match="from 0 to 9"):
            network.trace(x, label=label)


def test_pictures_can_be_a_list_but_not_whole_numbers_that_would_go_unscaled():
    network = cnnviz.load("digits")
    picture = np.random.default_rng(0).integers(0, 256, (1, 28, 28))
    [probabilities] = predict(network, [picture.astype(np.uint8)])
    assert probabilities == pytest.approx(network.trace(picture / 255).probabilities, abs=1e-5)
    with pytest.raises(cnnviz.UserError, match="Give uint8"):
        predict(network, picture[None])
