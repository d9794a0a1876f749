import numpy as np
import pytest

from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import Conv
from cnnviz.core.network import Network
from cnnviz.paint.pictures import heat_over_input
from cnnviz.paint.scales import Scales
from cnnviz.paint.theme import LIGHT


@pytest.mark.parametrize("channels", [1, 2, 3, 64])
def test_a_photo_of_any_channels_is_lit_where_the_heat_is(channels):
    network = Network.untrained(Architecture((channels, 56, 56), [Conv(filters=1, size=1)]))
    x = np.random.default_rng(0).uniform(0.4, 0.6, network.input_shape).astype(np.float32)
    scales, heat = Scales(network.trace(x)), np.array([[1.0, 0], [0, 0]])
    assert scales.input_is_photo
    blue = heat_over_input(scales, heat, "value", LIGHT)[0] & 255
    assert blue[:40, :40].mean() > 3 * blue[-40:, -40:].mean()
