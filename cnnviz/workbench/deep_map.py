"""The map of deep features: where some pictures lie at each stage of a network."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Progress, no_progress
from cnnviz.core.data import Split
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT
from cnnviz.story.stages import mixes_cells, stages_of

if TYPE_CHECKING:
    from cnnviz.core.analysis.projection import Projection

# As many as have colours that can be told apart.
MOST_CLASSES = 10
# A large network is shown fewer pictures, to stay within about so many multiplications.
FEWEST_POINTS, MOST_POINTS, MULTIPLICATIONS = 200, 1000, 2e11


class MapChoices(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How the map is looked at. Clicks and lessons both set these."""

    # The stage that is shown large, or a layer of it. Empty: all side by side.
    stage: str = ""
    thumbnails: bool = False
    # Only these classes are mapped. Empty: all.
    classes: tuple[str, ...] = ()

    def toggling(self, name: str) -> "MapChoices":
        others = tuple(each for each in self.classes if each != name)
        classes = others if name in self.classes else (*others, name)
        return msgspec.structs.replace(self, classes=classes)


@dataclass(frozen=True, eq=False)
class MapPictures:
    """The pictures that a map can show."""

    split: Split
    classes: tuple[str, ...]
    # Says what they are, such as "test pictures from mnist".
    source: str

    @cached_property
    def labels(self) -> list[int]:
        """Each class that is among them, once."""
        return sorted(set(self.split.labels.tolist()))

    def numbers_of(self, classes: Collection[str]) -> Array:
        """All of them, unless some are of these classes."""
        wanted = [label for label in self.labels if self.classes[label] in classes]
        return np.flatnonzero(np.isin(self.split.labels, wanted or self.labels))


@dataclass(frozen=True, eq=False)
class DeepMap:
    network: Network
    pictures: MapPictures
    # Which of the pictures each point is.
    numbers: Array
    # By the stages' titles, from the input to the answer.
    stages: dict[str, "Projection"]

    @cached_property
    def labels(self) -> Array:
        """Each point's."""
        return self.pictures.split.labels[self.numbers]

    def stage_of(self, name: str) -> str | None:
        """The title of the stage that has this title, or that holds this layer."""
        if name in self.stages:
            return name
        path = stages_of(self.network.architecture).path(name)
        return path[0].title if path and path[0].title in self.stages else None


def deep_map(
    network: Network,
    pictures: MapPictures,
    classes: Collection[str] = (),
    threads: int | None = None,
    progress: Progress = no_progress,
    earlier: DeepMap | None = None,
) -> DeepMap:
    """Each stage is turned to look like the one before it. Or, so that the points hold still in
    training, like its own in an earlier map of the same pictures."""
    # The training engine is slow to import, and Explore opens without it.
    from cnnviz.core.analysis.projection import project

    numbers = pictures.numbers_of(classes)
    chosen, ends = pictures.split.take(numbers), stage_ends(network.architecture)
    found = project(network, chosen.pictures, chosen.labels, list(ends.values()), threads, progress)
    is_alike = earlier and earlier.pictures is pictures and np.array_equal(earlier.numbers, numbers)
    guides = earlier.stages if earlier and is_alike else {}
    stages: dict[str, Projection] = {}
    before = found[0]
    for title, projection in zip(ends, found, strict=True):
        stages[title] = before = projection.turned_like(guides.get(title, before))
    return DeepMap(network, pictures, numbers, stages)


def stage_ends(architecture: Architecture) -> dict[str, str]:
    """For the input and each stage, by title, the layer whose output it hands on."""
    *body, head = stages_of(architecture).stages
    reads_words = architecture.layers[0].reads_numbering
    ends = {} if reads_words else {"Pixels": INPUT}
    ends |= {stage.title: stage.layers[-1] for stage in body}
    # What the last weights read may have been pooled once more. A softmax would hide the scores.
    if body and mixes_cells(head.lead) and head.lead.sources[0] in head.layers:
        ends[body[-1].title] = head.lead.sources[0]
    scores = architecture.scores_layer
    return ends if scores in ends.values() else ends | {head.title: scores}


def point_count(architecture: Architecture, most: int = MOST_POINTS) -> int:
    affordable = MULTIPLICATIONS // max(1, architecture.multiplications)
    return int(min(most, max(FEWEST_POINTS, affordable)))
