"""Everything that decides a run, and the data and first weights that follow from it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.data import DataSet
from cnnviz.core.edits import with_channels_off
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import Task, likely_task
from cnnviz.core.training import Run, Settings, fresh_network, transfer
from cnnviz.core.training.starting import fitted_to
from cnnviz.errors import UserError
from cnnviz.files.datasets import from_drawings, load_data
from cnnviz.files.datasets.drawings import Drawings

SYMBOLS = "my own symbols"


@dataclass(frozen=True, eq=False)
class Recipe:
    """What a run is made from. Two recipes that are alike give the same run."""

    source: str | Path
    # Only where the source is SYMBOLS.
    drawings: Drawings | None
    network: Network
    # For what is trained.
    name: str
    # Its channels that are switched off.
    off: frozenset[tuple[str, int]]
    # Only the network's layers are used, with random weights. Frozen layers keep theirs.
    fresh: bool
    settings: Settings

    @property
    def is_transfer(self) -> bool:
        return self.fresh and bool(self.network.architecture.frozen)

    def input_for(self, data: DataSet) -> Shape:
        """The size that this data, which is at its own, is trained at."""
        if self.is_transfer:
            return transfer.input_for(self.network.architecture, data)
        return data.input_shape if self.fresh else self.network.input_shape

    def must_refit(self, data: DataSet) -> bool:
        """Weights that are kept need their own size, words' numbers and pitches."""
        own, theirs = self.network.preparation or Preparation(), data.preparation
        reads_alike = (own.text, own.sound) == (theirs.text, theirs.sound)
        keeps_weights = self.is_transfer or not self.fresh
        return self.input_for(data) != data.input_shape or (keeps_weights and not reads_alike)

    @property
    def wanted_task(self) -> Task | None:
        """For data that has both boxes and masks. None where the network would take classes."""
        task = likely_task(self.network.architecture)
        return task if task.habits.architecture else None

    def has_source_of(self, other: "Recipe") -> bool:
        return self.source == other.source and self.drawings is other.drawings

    def has_data_of(self, other: "Recipe") -> bool:
        return self.has_source_of(other) and self.wanted_task == other.wanted_task

    def read_data(
        self, progress: Progress, shape: Shape | None = None, preparation: Preparation | None = None
    ) -> DataSet:
        if self.drawings is not None:
            return from_drawings(self.drawings, SYMBOLS, shape)
        return load_data(self.source, shape, progress, preparation, self.wanted_task)

    def first_weights(self, data: DataSet) -> Network:
        """Where the data has another number of classes, the last layer always starts afresh."""
        architecture, about = self.network.architecture, f"Trained on {data.name}."
        if self.is_transfer:
            seed = self.settings.seed
            return transfer.borrowing(self.network, data, seed, name=self.name, description=about)
        fresh = fresh_network(
            architecture, data, self.settings.seed, name=self.name, description=about
        )
        if self.fresh:
            return fresh
        own = with_channels_off(self.network, sorted(self.off))
        kept = {
            node.name: own.params[node.name]
            for node in fresh.architecture
            if node.param_shapes and node.param_shapes == architecture[node.name].param_shapes
        }
        return replace(fresh.with_params(kept), preparation=own.preparation)


def fitted(network: Network, input_shape: Shape, data: DataSet) -> Architecture | None:
    """Its layers as a run would have them, or None if they cannot work on that data."""
    try:
        return fitted_to(network.architecture, data, input_shape)
    except UserError:
        return None


def began_afresh(run: Run) -> bool:
    """Whether its first weights were its seed's. A saved run has no recipe to say so."""
    first = run.snapshots[0].network
    seeded = fresh_network(first.architecture, run.data, run.settings.seed)
    return all(
        np.array_equal(values, seeded.params[layer][key])
        for layer, params in first.params.items()
        for key, values in params.items()
    )


class DataCache:
    """The data that was read last, as it is and as resized for a network's own weights."""

    def __init__(self) -> None:
        self._read: tuple[Recipe, DataSet] | None = None
        self._resized: dict[tuple[Shape, Preparation | None], DataSet] = {}

    def find(self, recipe: Recipe) -> DataSet | None:
        read = self._read
        return read[1] if read and read[0].has_data_of(recipe) else None

    def read(self, recipe: Recipe, progress: Progress) -> DataSet:
        data = recipe.read_data(progress)
        self._read, self._resized = (recipe, data), {}
        return data

    def resized(self, recipe: Recipe, shape: Shape, progress: Progress) -> DataSet:
        """The data that `find` gives for this recipe, but fitted to its network."""
        wanted = shape, recipe.network.preparation
        if wanted not in self._resized:
            self._resized = {wanted: recipe.read_data(progress, *wanted)}
        return self._resized[wanted]
