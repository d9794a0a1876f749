"""From a design to a network with weights, keeping whatever still fits."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Progress, frozen, no_progress
from cnnviz.core.conventions import divides_pixels
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.files.architectures import Design
from cnnviz.files.networks import load_network, trained_networks
from cnnviz.workbench import pokes
from cnnviz.workbench.bench import Workbench


def known_networks(bench: Workbench) -> list[Network]:
    """The one on the bench, then those that Undo there would bring back."""
    setups = [bench.setup, *(setup for _, setup in reversed(bench.history.past))]
    return list(dict.fromkeys(setup.network for setup in setups if not setup.sandbox))


def with_same_layers(architecture: Architecture, known: Sequence[Network]) -> Network | None:
    """The first whose weights fit as they are. The layers' names do not matter."""
    wanted, seen = _wiring(architecture), set()
    for network in known:
        other = network.architecture
        if id(other) not in seen and len(other.layers) == len(architecture.layers):
            seen.add(id(other))
            if _wiring(other) == wanted:
                return network
    return None


def build_network(
    design: Design, known: Sequence[Network], progress: Progress = no_progress
) -> Network:
    """With a known network's weights if its layers are the same, and otherwise random ones."""
    architecture = design.architecture
    if design.name in trained_networks():
        known = [*known, load_network(design.name)]
    if same := with_same_layers(architecture, known):
        if (same.architecture, same.name) == (architecture, design.name):
            return same
        params = dict(zip(architecture.nodes, same.params.values(), strict=True))
        return replace(same, architecture=architecture, params=params, name=design.name)
    # Layer by layer, so that it can report and be cancelled.
    random, params, done = np.random.default_rng(0), {}, 0
    for node in architecture:
        progress(done / max(1, architecture.parameters))
        drawn = node.layer.initial_params(node.input_shapes, random)
        params[node.name] = {key: frozen(array.astype(np.float32)) for key, array in drawn.items()}
        done += node.parameters
    network = Network(architecture, params, design.name, description=design.description)
    # The same kind of picture: as many channels, and not a thumbnail in place of a photo.
    channels, height, _ = architecture.input_shape
    for like in known:
        if like.input_shape[0] == channels and 0.25 < like.input_shape[1] / height < 4:
            same_classes = like.architecture.class_count == architecture.class_count
            preparation = like.preparation or Preparation()
            if divides_pixels(like.architecture):
                preparation = preparation.with_scaling("0..1")
            classes = like.classes if same_classes else ()
            network = replace(network, classes=classes, preparation=preparation, loss=like.loss)
            break
    if divides_pixels(architecture):
        preparation = (network.preparation or Preparation()).with_scaling("0..255")
        return replace(network, preparation=preparation)
    return network


def is_on_bench(bench: Workbench, design: Design) -> bool:
    network = bench.setup.network
    return (network.name, network.architecture) == (design.name, design.architecture)


def put_on_bench(bench: Workbench, design: Design) -> None:
    """At once. The window does the same in two steps, with the weights drawn on a worker."""
    if not is_on_bench(bench, design):
        pokes.open_network(bench, build_network(design, known_networks(bench)))


def _wiring(architecture: Architecture) -> object:
    places = {name: place for place, name in enumerate(architecture.nodes)}
    return architecture.input_shape, [
        (
            msgspec.structs.replace(node.layer, name="", inputs=()),
            [places.get(source) for source in node.sources],
        )
        for node in architecture
    ]
