"""The frozen start of a network gives the same features in every epoch, so it is run only once."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Progress
from cnnviz.core.data import Split
from cnnviz.core.layers import Flatten, Rescale
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.core.training.evaluation import activations

# More features than this are not kept: the pictures go through the whole network each time.
FEATURE_BYTES = 512 * 1024**2


class _Features(NamedTuple):
    body: Network
    values: Array
    # For each picture, whether its row has been worked out.
    known: Array


# They outlive a run, for the next that tries other settings on the same pictures.
_features: WeakKeyDictionary[Split, _Features] = WeakKeyDictionary()


@dataclass(frozen=True)
class FrozenPart:
    """A network's first layers, of which the later ones read nothing but the last output."""

    body: Network

    @classmethod
    def of(cls, network: Network, pictures: int) -> "FrozenPart | None":
        """The longest, if it has weights and so many pictures' features can be kept.

        Dropout between its frozen layers is off, as in a test. Dropout after them still acts.
        """
        nodes = list(network.architecture)
        count = next(place for place, node in enumerate(nodes) if node.learns)
        for place in reversed(range(count)):
            if nodes[place].learned:
                break
            if nodes[place].layer.is_random:
                count = place
        for end in range(count, 0, -1):
            own = {node.name for node in nodes[end:]}
            sources = {source for node in nodes[end:] for source in node.sources} - own
            last = nodes[end - 1]
            if (
                sources == {last.name}
                and all(node.owner in own for node in nodes[end:])
                and any(node.learned for node in nodes[:end])
                and 4 * pictures * math.prod(last.shape) <= FEATURE_BYTES
            ):
                return cls(network.up_to(last.name))
        return None

    def rest_of(self, network: Network) -> Network:
        """Its other layers, as a network that reads the features."""
        last = self.body.architecture.last
        # It changes nothing, and stands where later layers look for the frozen part.
        stand_in = Flatten(name=last.name) if len(last.shape) == 1 else Rescale(name=last.name)
        layers = stand_in, *network.layers[len(self.body.layers) :]
        architecture = Architecture((*last.shape, 1, 1)[:3], layers)
        return replace(network, architecture=architecture, preparation=Preparation())

    def features(self, split: Split, numbers: Array, threads: int, progress: Progress) -> Split:
        """The split, with features in place of these of its pictures, and perhaps of others."""
        last, found = self.body.architecture.last, _features.get(split)
        if not (found and self._gives_the_same_as(found.body)):
            values = np.zeros((len(split), *(*last.shape, 1, 1)[:3]), np.float32)
            found = _features[split] = _Features(self.body, values, np.zeros(len(split), bool))
        missing = np.unique(numbers[~found.known[numbers]])
        if len(missing):
            pictures = split.pictures if len(missing) == len(split) else split.pictures[missing]
            outputs = activations(self.body, pictures, [last.name], threads, progress)[last.name]
            found.values[missing] = outputs.reshape(-1, *found.values.shape[1:])
            found.known[missing] = True
        return Split(found.values, split.labels)

    def _gives_the_same_as(self, other: Network) -> bool:
        own = self.body
        if (own.architecture, own.preparation) != (other.architecture, other.preparation):
            return False
        return all(
            values is other.params[layer][key]
            for layer, params in own.params.items()
            for key, values in params.items()
        )
