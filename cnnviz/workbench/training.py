"""The Train view's state, without Qt: what to train, the run, and the runs before it.

Methods that take `progress` are slow, wait for one another, and may be called on any thread. The
others are quick. Those that change the bench belong to the bench's thread.
"""

import math
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from cnnviz.core.arrays import Array, Progress, no_progress
from cnnviz.core.conventions import with_softmax_for_sigmoid
from cnnviz.core.data import DataSet
from cnnviz.core.fitting import fit_to_data
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.core.training import Augmentation, Run, Settings, Snapshot
from cnnviz.errors import UserError
from cnnviz.files.prepare import scaled
from cnnviz.files.runs import RunKeeper
from cnnviz.workbench import pokes
from cnnviz.workbench.bench import Workbench
from cnnviz.workbench.earlier_runs import EarlierRuns
from cnnviz.workbench.experiment import Experiment, Summary, end_of
from cnnviz.workbench.recipe import AT, SYMBOLS, Recipe
from cnnviz.workbench.setup import Source
from cnnviz.workbench.symbols import Symbols, symbols_path

__all__ = ["PANELS", "SYMBOLS", "Trainer", "input_of"]

PANELS = ("data", "augmentation", "filters", "gradients", "confusion", "mistakes", "runs")
EPOCHS = 5
NO_RUN = "There is no run yet. Try again once it has begun."
# A few drawings make an epoch of one batch, and need variety to generalise from.
SYMBOL_EPOCHS = 300
SYMBOL_CHANGES = Augmentation(shift=0.06, turn=15, zoom=0.15, slant=0.2, warp=0.035, contrast=0.2)


class Trainer:
    def __init__(self, bench: Workbench, keep: bool = False, threads: int | None = None) -> None:
        """With `keep`, runs and drawings are saved in the user's folder as they are made."""
        self.bench, self.keep, self.threads = bench, keep, threads
        # Told of every change but the run's progress, on the thread that made it.
        self.listeners: list[Callable[[], None]] = []
        self.source: str | Path = "mnist"
        self.settings = Settings(epochs=EPOCHS)
        # False: go on from the weights that are on the bench.
        self.fresh = True
        # Slow motion: the most batches a second.
        self.pace: float | None = None
        self.panel = "filters"
        self.symbols = Symbols(symbols_path() if keep else None)
        self.experiment: Experiment | None = None
        self.earlier = EarlierRuns()
        # The snapshot that is looked at. None follows the newest weights.
        self.viewed: Snapshot | None = None
        self.is_learning = False
        self._loaded: tuple[str | Path, object, DataSet] | None = None
        self._lent: Network | None = None
        self._turn = threading.RLock()
        self._stop = threading.Event()

    @property
    def recipe(self) -> Recipe:
        drawings = self.symbols.drawings if self.source == SYMBOLS else None
        setup = self.bench.setup
        off = frozenset() if self.fresh else setup.off
        return Recipe(self.source, drawings, setup.network, off, self.fresh, self.settings)

    @property
    def data(self) -> DataSet | None:
        """The chosen data, once it is loaded."""
        loaded, recipe, experiment = self._loaded, self.recipe, self.experiment
        known = [loaded] if loaded else []
        # Other data may have been looked at since the run began.
        if experiment:
            known.append((experiment.recipe.source, experiment.recipe.drawings, experiment.data))
        for source, drawings, data in known:
            if source == recipe.source and drawings is recipe.drawings:
                return data
        return None

    @property
    def summary(self) -> Summary | None:
        """The present run's figures."""
        return self.experiment.summary if self.experiment else None

    @property
    def summaries(self) -> list[Summary]:
        """Every run that has learned something, oldest first."""
        present = self.summary
        return [*self.earlier.runs, *([present] if present and present.curve else [])]

    @property
    def changes(self) -> list[str]:
        """What has been chosen differently since the run began, and so needs a new run."""
        if not (experiment := self.experiment):
            return []
        was, now = experiment.recipe, self.recipe
        differences = {
            "data": was.source != now.source or was.drawings is not now.drawings,
            "network": not self._is_network_of(experiment, now.network),
            "starting weights": was.fresh != now.fresh or not was.off >= now.off,
        } | {
            name.replace("_", " "): getattr(was.settings, name) != getattr(now.settings, name)
            for name in Settings.__struct_fields__
            if name not in ("rate", "epochs")
        }
        return [name for name, differs in differences.items() if differs]

    def set(self, **changes: Any) -> None:
        """Any of Settings' fields. The rate and the number of epochs reach the present run."""
        self.settings = Settings(**msgspec.structs.asdict(self.settings) | changes)
        if self.experiment and (self.is_learning or not self.changes):
            self.experiment.follow(self.settings)
        self._tell()

    def choose(self, **changes: Any) -> None:
        """Any of `fresh`, `pace`, `panel` and `viewed`."""
        if changes.get("panel", self.panel) not in PANELS:
            raise UserError(f"The Train view's panels are: {', '.join(PANELS)}.")
        for name, value in changes.items():
            getattr(self, name)
            setattr(self, name, value)
        self._tell()

    def choose_data(self, source: str | Path) -> None:
        """A built-in name, a path, or SYMBOLS. It is loaded when it is needed."""
        if (source == SYMBOLS) != (self.source == SYMBOLS):
            own = source == SYMBOLS
            self.settings = msgspec.structs.replace(
                self.settings,
                epochs=SYMBOL_EPOCHS if own else EPOCHS,
                augmentation=SYMBOL_CHANGES if own else None,
                amount=None,
            )
        self.source = source
        self._tell()

    def load(self, progress: Progress = no_progress, again: bool = False) -> DataSet:
        with self._turn:
            return self._data_of(self.recipe, progress, again)

    def prepare(self, progress: Progress = no_progress) -> Experiment:
        """The present run. If there is none, or the choices have changed, a new one."""
        with self._turn:
            if self.experiment and not self.changes:
                self.experiment.follow(self.settings)
                return self.experiment
            recipe = self.recipe
            data = self._data_of(recipe, progress)
            wanted = recipe.network
            if not recipe.fresh and wanted.input_shape != data.input_shape:
                data = recipe.read_data(progress, wanted.input_shape, wanted.preparation)
            run = Run(recipe.first_weights(data), data, recipe.settings, threads=self.threads)
            progress(1)
            source = None if recipe.source == SYMBOLS else recipe.source
            keeper = RunKeeper(run, source) if self.keep else None
            self._put_away()
            self.experiment = Experiment(run, recipe, self.earlier.next_number, keeper)
            self.experiment.follow(self.settings)
            self._tell()
            return self.experiment

    def train(
        self,
        progress: Progress = no_progress,
        *,
        batches: int | None = None,
        epochs: int | None = None,
        stop: threading.Event | None = None,
    ) -> Experiment:
        """Learn from so many more batches or epochs; or else to the end, and test.

        A run that has reached its end is given more epochs. `stop` and `pause` end this early.
        """
        with self._turn:
            self._stop = stop = stop or threading.Event()
            experiment = self.prepare(progress)
            run = experiment.run
            if not run.step:
                experiment.recipe = replace(experiment.recipe, settings=run.settings)
            until = end_of(run, batches, epochs)
            if until < math.inf and self.settings.epochs:
                needed = math.ceil(until / run.steps_per_epoch)
                self.set(epochs=max(needed, self.settings.epochs))
            elif run.finished:
                self.set(epochs=math.floor(run.epoch) + self.more_epochs)
            self.choose(viewed=None, is_learning=True)
            try:
                experiment.learn(until, stop, lambda: self.pace)
            finally:
                self.is_learning = False
            if run.finished and not run.divergence:
                experiment.test(progress)
            self._tell()
            return experiment

    @property
    def more_epochs(self) -> int:
        """What training on adds to a run that has reached its end."""
        return (self.experiment and self.experiment.recipe.settings.epochs) or EPOCHS

    def pause(self) -> None:
        self._stop.set()

    def test(self, progress: Progress = no_progress) -> float:
        """The newest weights' accuracy on the test pictures."""
        with self._turn:
            accuracy = (self.experiment or self.prepare(progress)).test(progress).accuracy
        self._tell()
        return accuracy

    def reset(self, progress: Progress = no_progress) -> None:
        """The run joins the earlier ones, and the next starts from the beginning."""
        self.pause()
        with self._turn:
            self._put_away()
        self._tell()

    def reopen(self, folder: Path, progress: Progress = no_progress) -> None:
        """Make a saved run the present one. `restore_network` puts its network on the bench."""
        self.pause()
        with self._turn:
            saved = self.earlier.saved_in(folder)
            keeper = saved.resume(progress)
            run = keeper.run
            run.threads = self.threads or run.threads
            self._put_away(sparing=folder)
            self.source, self.settings = saved.header.source or SYMBOLS, run.settings
            self.fresh = True
            recipe = replace(self.recipe, network=run.network)
            self._loaded = recipe.source, recipe.drawings, run.data
            self.experiment = Experiment(run, recipe, self.earlier.take(folder), keeper)
        self._tell()

    def close(self) -> None:
        self.pause()
        with self._turn:
            if self.experiment:
                self.experiment.close()

    def restore_choices(self) -> None:
        """Choose again what the present run began with, so that it can go on."""
        if experiment := self.experiment:
            recipe = experiment.recipe
            self.source, self.fresh = recipe.source, recipe.fresh
            self.settings = experiment.run.settings
            if recipe.source == SYMBOLS:
                # The run keeps the drawings that it began with; the newer ones are not undone.
                experiment.recipe = replace(recipe, drawings=self.symbols.drawings)
            self.restore_network()

    def restore_network(self) -> None:
        if "network" in self.changes:
            self.open_on_bench()
        self._tell()

    @property
    def shown(self) -> tuple[Network, int] | None:
        """The weights that are looked at, and how many batches they have learned from."""
        viewed, experiment = self.viewed, self.experiment
        if viewed:
            return viewed.network, viewed.step
        standing = experiment.standing if experiment else None
        return (standing.network, standing.network_step) if standing else None

    @property
    def trained(self) -> Network | None:
        """The weights on show, as they are saved or exported. None until the run has learned."""
        experiment, shown = self.experiment, self.shown
        if not (experiment and shown and (standing := experiment.standing).step):
            return None
        network = shown[0]
        record = dict(network.training)
        if standing.test and network is standing.network:
            record["test_accuracy"] = standing.test.accuracy
        return replace(network, name=f"{network.name} on {experiment.data.name}", training=record)

    def open_on_bench(
        self,
        snapshot: Snapshot | None = None,
        source: Source | None = None,
        name: str = "",
        label: int | None = None,
    ) -> None:
        """A snapshot, or else the weights on show, and any input. One undo reverts it."""
        if not (chosen := (snapshot.network, snapshot.step) if snapshot else self.shown):
            raise UserError(NO_RUN)
        network, step = chosen
        self._lent = network = replace(network, name=f"{network.name}{AT}batch {step:,}")
        if source is None:
            pokes.open_network(self.bench, network)
        else:
            setup = self.bench.setup.with_network(network).with_source(source, name, label)
            self.bench.put(f"Open {network.name}", setup, at="forward")

    def open_picture(self, number: int, snapshot: Snapshot | None = None) -> None:
        """One of the run's training or validation pictures, exactly as the network read it."""
        if not (experiment := self.experiment):
            raise UserError(NO_RUN)
        data = experiment.data
        x = input_of(data, number, experiment.standing.network)
        label = int(data.train.labels[number])
        self.open_on_bench(snapshot, x, f"{data.name} picture {number}", label)

    def _is_network_of(self, experiment: Experiment, network: Network) -> bool:
        recipe, data = experiment.recipe, experiment.data
        if network is recipe.network or (network is self._lent and experiment.standing.step):
            return True
        try:
            architecture = with_softmax_for_sigmoid(network.architecture)
            fitted = fit_to_data(architecture, data.input_shape, len(data.classes))
        except UserError:
            return False
        return recipe.fresh and fitted == experiment.standing.network.architecture

    def _data_of(self, recipe: Recipe, progress: Progress, again: bool = False) -> DataSet:
        loaded = self._loaded
        if again or not (loaded and loaded[0] == recipe.source and loaded[1] is recipe.drawings):
            if recipe.source == SYMBOLS and self.symbols.lacking:
                raise UserError(self.symbols.lacking)
            self._loaded = loaded = recipe.source, recipe.drawings, recipe.read_data(progress)
            self._tell()
        assert loaded is not None
        return loaded[2]

    def _put_away(self, sparing: Path | None = None) -> None:
        experiment, self.experiment, self.viewed, self._lent = self.experiment, None, None, None
        if experiment and experiment.standing.step:
            experiment.close()
            self.earlier.add(experiment.summary, sparing)

    def _tell(self) -> None:
        for listener in list(self.listeners):
            listener()


def input_of(data: DataSet, number: int, network: Network) -> Array:
    return scaled(data.train.input(number), network.preparation or Preparation())
