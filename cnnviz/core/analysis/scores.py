"""What the analyses ask of a network before they follow a gradient back to its input."""

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT

# A class's number; or for a box or a pixel, the map, row and column of one score.
Score = int | tuple[int, int, int]


def score_weights(network: Network, label: Score, rival: Score | None = None) -> Array:
    """How much each score counts: 1 for this class's, −1 for a rival's, and 0 for the others.

    Scores are followed, because a sure network's probabilities hardly move at all.
    """
    layer = network.architecture.scores_layer
    weights = np.zeros(network.architecture.shape_of(layer), np.float32)
    params = network.params.get(layer, {})
    is_one_of_two = weights.size == 2 and "weight" in params
    if isinstance(label, int) and is_one_of_two and not params["weight"][label].any():
        rival = 1 - label  # One logit, read as two classes. This one wins as the other falls.
    weights[label] += 1
    if rival is not None:
        weights[rival] -= 1
    return weights


def softmax(scores: Array) -> Array:
    """Along the last axis."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def before_activation(architecture: Architecture, layer: str) -> str:
    """Where a layer's channels were before ReLU, pooling or softmax, which can hide a gradient."""
    node = architecture[layer]
    while (
        not node.param_shapes
        and (node.layer.keeps_scale or node.window or node.layer.gives)
        and node.sources != (INPUT,)
        and [shape[0] for shape in node.input_shapes] == [node.shape[0]]
    ):
        node = architecture[node.sources[0]]
    return node.name


def reads_words(architecture: Architecture) -> bool:
    """Its input is whole numbers that stand for things, so there is nothing between two inputs."""
    return any(layer.reads_numbering for layer in architecture.layers)


def is_grey(network: Network) -> bool:
    """Whether its preparation gives every channel of the input the same picture."""
    preparation = network.preparation
    return bool(preparation and (preparation.tidy or network.input_shape[0] != 3))


def plain_ground(network: Network) -> float | None:
    """The level of the empty page, for a network that reads things on one."""
    preparation = network.preparation
    if preparation and (preparation.tidy or preparation.dark_ground):
        return float(preparation.invert)
    return None
