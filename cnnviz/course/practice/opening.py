"""Opening an exercise as a network, in Explore or in Build."""

from cnnviz.core.arrays import Array
from cnnviz.core.layers import Dense, Flatten
from cnnviz.core.network import Network
from cnnviz.course.practice.exercise import ExerciseStage, network_of
from cnnviz.workbench import Setup, Workbench
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.setup import given_gradient


def put_on_bench(bench: Workbench, stage: ExerciseStage) -> str:
    """A change that can be undone. Gives the view in which to look at it."""
    network = stage.network
    if not isinstance(network, Network):
        about = "From a practice exercise."
        commands.open_network(bench, Network.untrained(network, name="exercise", description=about))
        return "build"
    assert stage.input is not None
    if stage.gradient is not None:
        network = _sending_back(network, stage.gradient)
    bench.put("Open the exercise", Setup(network, stage.input, "the exercise"), at=stage.address)
    bench.look(mode="arithmetic")
    return "explore"


def _sending_back(network: Network, gradient: Array) -> Network:
    """Explore starts backward from its own numbers. A last layer turns them into this gradient."""
    flatten = [Flatten(name="flatten")] if gradient.ndim > 1 else []
    layers = [node.layer for node in network.architecture]
    layers += [*flatten, Dense(name="dense", units=1, bias=False)]
    dense = {"weight": gradient.reshape(1, -1) / given_gradient((1,))}
    return network_of(network.input_shape, layers, {**network.params, "dense": dense})
