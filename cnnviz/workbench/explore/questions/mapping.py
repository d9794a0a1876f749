"""The map of deep features, as a question about the network on the bench."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cnnviz.core.arrays import Progress
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import Classification, Regression
from cnnviz.errors import UserError
from cnnviz.files.prepare import scaled
from cnnviz.files.storage.reading import as_text
from cnnviz.workbench.deep_map import (
    MOST_CLASSES,
    DeepMap,
    MapChoices,
    MapPictures,
    deep_map,
    point_count,
)
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Workbench
from cnnviz.workbench.explore.questions.detects import nearest_data_set
from cnnviz.workbench.explore.questions.searching import Part, Question, Search
from cnnviz.workbench.explore.setup import Setup


@dataclass(frozen=True, eq=False)
class MapAnswer:
    deep_map: DeepMap
    choices: MapChoices


def map_question(setup: Setup, choices: MapChoices, source: str = "") -> Question[MapAnswer | None]:
    """It does not depend on the input, so a drawing moves through a map that holds still."""
    network, preparation = setup.network, setup.network.preparation
    if preparation is None or preparation.medium != "picture":
        raise UserError("This network reads no pictures. Train shows the map of any data.")
    if not isinstance(network.task, Classification | Regression):
        raise UserError("The map is for networks that take a picture as a whole.")
    source = source or nearest_data_set(network) or _colour_pictures()

    def pictures(_: object, progress: Progress, __: object) -> MapPictures:
        return _pictures(network, preparation, source, progress)

    def mapped(parts: Mapping[str, Any], progress: Progress, _: object) -> DeepMap | str:
        if isinstance(parts["pictures"], str):
            return parts["pictures"]
        # Dragging an autoencoder's numbers moves the input's ring, and not the pictures.
        undragged = replace(setup, code_shifts=()).live_network
        return deep_map(undragged, parts["pictures"], choices.classes, progress=progress)

    about = source, network.architecture, preparation
    return Question(
        partial(_answer, choices),
        (
            Search("pictures", about, "Reading the pictures", pictures),
            Search(
                "mapped",
                (about, network, setup.off, choices.classes),
                "Placing the pictures",
                mapped,
            ),
        ),
    )


def open_mapped_picture(bench: Workbench, found: DeepMap, number: int) -> None:
    """Exactly as the network read it, so that its ring lies on its point."""
    pictures, network = found.pictures, bench.setup.network
    x = scaled(pictures.split.input(number), network.preparation or Preparation())
    name = pictures.classes[pictures.split.labels[number]]
    label = network.class_names.index(name) if name in network.class_names else None
    commands.open_input(bench, x, f"{name}, from the map", label)


def _colour_pictures() -> str:
    """No photos are bundled, and none are downloaded unasked."""
    from cnnviz.files.datasets.downloads import DOWNLOADS

    return "cifar10" if DOWNLOADS["cifar10"].is_downloaded() else "shapes"


def _answer(
    choices: MapChoices, is_whole: bool, pictures: object = None, mapped: Part[DeepMap] = None
) -> MapAnswer | None:
    return MapAnswer(mapped, choices) if isinstance(mapped, DeepMap) else None


def _pictures(
    network: Network, preparation: Preparation, source: str, progress: Progress
) -> MapPictures:
    from cnnviz.files.datasets.browsing import fair_sample

    count = point_count(network.architecture)
    split, classes = fair_sample(
        source, network.input_shape, preparation, count, MOST_CLASSES, progress
    )
    return MapPictures(split, classes, f"pictures from {as_text(Path(source).name)}")
