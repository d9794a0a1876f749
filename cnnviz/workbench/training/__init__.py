"""The Train view's state, without Qt: what to train, the run, and the runs before it."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.data import DataSet
from cnnviz.core.network import Network
from cnnviz.core.training import Run, RunState, Settings, Snapshot, transfer
from cnnviz.errors import UserError
from cnnviz.files.runs import RunKeeper, RunNote, read_saved_run
from cnnviz.workbench.deep_map import MapChoices
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Workbench
from cnnviz.workbench.explore.setup import Label, Source
from cnnviz.workbench.training.pacing import Pacer, end_of
from cnnviz.workbench.training.plan import EPOCHS, Plan
from cnnviz.workbench.training.recipe import SYMBOLS, DataCache, Recipe, began_afresh, fitted
from cnnviz.workbench.training.run_list import RunList
from cnnviz.workbench.training.symbols import Symbols, symbols_path
from cnnviz.workbench.training.watching import input_of, label_of

__all__ = ["PANELS", "SYMBOLS", "Trainer"]

PANELS = ("data", "augmentation", "filters", "map", "gradients", "confusion", "mistakes", "runs")
NO_RUN = "There is no run yet. Try again once it has begun."


class Trainer:
    """Turns the choices of the Train view into runs: starts, pauses, saves and reopens them.

    Methods that take `progress` are slow, wait for one another, and may be called on any thread.
    The others are quick. Those that change the bench belong to the bench's thread.
    """

    def __init__(self, bench: Workbench, keep: bool = False, threads: int | None = None) -> None:
        """With `keep`, runs and drawings are saved in the user's folder as they are made."""
        self.bench, self.keep, self.threads = bench, keep, threads
        # Told of every change but the run's progress, on the thread that made it.
        self.listeners: list[Callable[[], None]] = []
        self._plan = Plan()
        # False: go on from the weights that are on the bench.
        self.fresh = True
        # Slow motion: the most batches a second.
        self.pace: float | None = None
        self.panel = "filters"
        self.map = MapChoices()
        self.symbols = Symbols(symbols_path() if keep else None)
        self.run: Run | None = None
        self.runs = RunList()
        # The title of the lesson in which runs are now made, if any.
        self.lesson = ""
        # What that lesson calls them. With no name, they go by their numbers.
        self.run_name = ""
        # The snapshot that is looked at. None follows the newest weights.
        self.viewed: Snapshot | None = None
        # While the run learns or is tested.
        self.pacer: Pacer | None = None
        self.is_learning = False
        # By the name that a snapshot was given on the bench: the name of its network.
        self._snapshots_of: dict[str, str] = {}
        # What the present run was made from, and what saves it.
        self._began_with = self.recipe
        self._keeper: RunKeeper | None = None
        self._data = DataCache()
        # The snapshot that was last put on the bench. That is no change of network.
        self._opened: Network | None = None
        self._lock = threading.RLock()
        self._stop = threading.Event()

    @property
    def source(self) -> str | Path:
        return self._plan.source

    @property
    def settings(self) -> Settings:
        return self._plan.settings

    @property
    def recipe(self) -> Recipe:
        drawings = self.symbols.drawings if self.source == SYMBOLS else None
        setup = self.bench.setup
        off = frozenset() if self.fresh else setup.off
        name = self._snapshots_of.get(setup.network.name, setup.network.name)
        return Recipe(self.source, drawings, setup.network, name, off, self.fresh, self.settings)

    @property
    def data(self) -> DataSet | None:
        """The chosen data, once it is loaded."""
        recipe, run = self.recipe, self.run
        data = self._data.find(recipe)
        # Other data may have been looked at since the run began.
        if data is None and run and self._began_with.has_data_of(recipe):
            return run.data
        return data

    @property
    def architecture(self) -> Architecture:
        """What Start would train: the open network, fitted to the data once that is loaded."""
        network, run, data = self.bench.setup.network, self.run, self.data
        if run and not self.changes:
            return run.copied[0].architecture
        if data is None:
            return network.architecture
        return fitted(network, self.recipe.input_for(data), data) or network.architecture

    @property
    def summary(self) -> RunState | None:
        """The present run's figures."""
        run = self.run
        return run.state if run else None

    @property
    def has_learned(self) -> bool:
        """Whether there is a present run, and it has met a batch."""
        present = self.summary
        return present is not None and present.step > 0

    def is_untrained_at(self, step: int) -> bool:
        """Whether the present run's weights are still random after so many batches."""
        began = self._began_with
        return not step and (began.fresh or not began.network.training)

    @property
    def summaries(self) -> list[RunState]:
        """Every run that has learned something, with the present one last."""
        present, earlier = self.summary, list(self.runs.earlier)
        if not (present and present.step):
            return earlier
        return [*(run for run in earlier if run.key != present.key), present]

    @property
    def unsaved(self) -> list[RunKeeper]:
        """Of the runs that could not be saved. Each says why."""
        keepers = *self.runs.unsaved.values(), self._keeper
        return [keeper for keeper in keepers if keeper and keeper.problem]

    @property
    def changes(self) -> list[str]:
        """The fields of the recipe and of its settings that the present run does not follow."""
        if not (run := self.run):
            return []
        was, now = self._began_with, self.recipe
        differences = {
            "source": not was.has_source_of(now),
            "network": not self._is_network_of(run),
            "fresh": was.fresh != now.fresh or not was.off >= now.off,
        }
        for name in Settings.__struct_fields__:
            if name not in ("rate", "epochs"):
                differences[name] = getattr(was.settings, name) != getattr(now.settings, name)
        return [name for name, differs in differences.items() if differs]

    def set(self, **changes: Any) -> None:
        """Any of Settings' fields. The rate and the number of epochs reach the present run."""
        self._plan.set(**changes)
        if (run := self.run) and (self.is_learning or not self.changes):
            # A run at rest keeps the rate that it learned at: the new one may be for the next run.
            self._pass_on_settings(run, rate_too=self.is_learning or not run.step)
        self._notify()

    def prescribe(self, settings: Settings) -> None:
        """All the settings at once. Their epochs hold, however many pictures the data has."""
        self._plan.prescribe(settings)

    def choose(self, **changes: Any) -> None:
        """Any of `fresh`, `pace`, `panel`, `map` and `viewed`."""
        if changes.get("panel", self.panel) not in PANELS:
            raise UserError(f"The Train view's panels are: {', '.join(PANELS)}.")
        for name, value in changes.items():
            if name not in ("fresh", "pace", "panel", "map", "viewed"):
                raise TypeError(f"{name} cannot be chosen")
            setattr(self, name, value)
        self._notify()

    def choose_data(self, source: str | Path) -> None:
        """A built-in name, a path, or SYMBOLS. It is loaded when it is needed."""
        self._plan.choose_data(source, self.bench.setup.network.architecture)
        self._plan.suit_epochs(self.data)
        self._notify()

    def freeze(self, layers: Iterable[str]) -> None:
        """Just these, in the network on the bench. From scratch too, they keep their weights."""
        network = self.bench.setup.network
        changed = network.with_frozen(layers)
        if changed.architecture != network.architecture:
            self.bench.change("Freeze" if changed.architecture.frozen else "Thaw", network=changed)
        self._notify()

    def borrow(self) -> None:
        """Choose transfer learning: a new last layer on the bench's network, with the rest frozen,
        and settings that suit that."""
        network = self.bench.setup.network
        transfer.require_trained(network)
        frozen = transfer.all_but_the_head(network.architecture)
        self.fresh = True
        self._plan.borrow(network.architecture)
        self._plan.suit_epochs(self.data)
        self.freeze(frozen)

    def load(self, progress: Progress = no_progress, again: bool = False) -> DataSet:
        with self._lock:
            return self._data_of(self.recipe, progress, again)

    def prepare(self, progress: Progress = no_progress) -> Run:
        """The present run. If there is none, or the choices have changed, a new one."""
        with self._lock:
            if self.run and not self.changes:
                return self.run
            recipe = self.recipe
            data = self._data_of(recipe, progress)
            # New data may have brought settings of its own.
            recipe = replace(recipe, settings=self.settings)
            if recipe.must_refit(data):
                data = self._data.resized(recipe, recipe.input_for(data), progress)
            if not recipe.fresh:
                data = data.numbered_as(recipe.network.classes)
            network = recipe.first_weights(data)
            run = Run(network, data, recipe.settings, threads=self.threads, progress=progress)
            source = None if recipe.source == SYMBOLS else recipe.source
            self._put_away()
            self._make_present(run, recipe, RunKeeper(run, source) if self.keep else None)
            # These may have been changed in the meantime.
            self._pass_on_settings(run, rate_too=True)
            self._notify()
            return run

    def train(
        self,
        progress: Progress = no_progress,
        *,
        batches: int | None = None,
        epochs: int | None = None,
        stop: threading.Event | None = None,
    ) -> Run:
        """Learn from so many more batches or epochs; or else to the end, and test.

        A run that has reached its end is given more epochs. `stop` and `pause` end this early.
        """
        with self._lock:
            self._stop = stop = stop or threading.Event()
            run = self.prepare(progress)
            self._pass_on_settings(run, rate_too=False)
            if not run.step:
                # "Train on" adds as many epochs as the run began with.
                self._began_with = replace(self._began_with, settings=run.settings)
                self._note(run.state.key, lesson=self.lesson)
                if self.run_name:
                    self._note(run.state.key, name=self.run_name)
                self.runs.count_in(run.state.key)
            until = end_of(run, batches, epochs)
            chosen = self._plan.chosen_epochs or self.settings.epochs
            if until < math.inf and self.settings.epochs:
                needed = math.ceil(until / run.steps_per_epoch)
                self.set(epochs=max(needed, self.settings.epochs))
            elif run.finished:
                more = self._began_with.settings.epochs or EPOCHS
                self.set(epochs=math.floor(run.epoch) + more)
            self.viewed, self.is_learning, self._plan.chosen_epochs = None, True, chosen
            with self._at_work(Pacer(run, stop, until)) as pacer:
                self._pass_on_settings(run, rate_too=True)
                self._notify()
                pacer.learn(lambda: self.pace, lambda: self._save(RunKeeper.save_if_due))
            if run.finished and not run.divergence:
                with self._at_work(Pacer(run, stop)) as pacer:
                    pacer.test(progress)
            self._notify()
            return run

    def pause(self) -> None:
        self._stop.set()

    def test(self, progress: Progress = no_progress) -> float | None:
        """The newest weights' accuracy on the test pictures, or None if that is cancelled."""
        with self._lock:
            self._stop = threading.Event()
            run = self.run or self.prepare(progress)
            with self._at_work(Pacer(run, self._stop)) as pacer:
                pacer.test(progress)
        self._notify()
        return run.test_accuracy

    def reset(self, progress: Progress = no_progress) -> None:
        """The run joins the earlier ones, and the next starts from the beginning."""
        self.pause()
        with self._lock:
            self._plan.restore_epochs()
            self._put_away()
        self._notify()

    def reopen(self, key: str, progress: Progress = no_progress) -> None:
        """Make an earlier run the present one. `restore_network` puts its network on the bench."""
        self.pause()
        with self._lock:
            if self.is_present(key):
                return
            keeper = self.runs.unsaved.get(key) or read_saved_run(key).resume(progress)
            run = keeper.run
            run.threads = self.threads or run.threads
            self.runs.take(key)
            self.runs.note(key, keeper.note)
            self._put_away()
            self._plan.go_back_to(run, keeper.source or SYMBOLS)
            self.fresh = began_afresh(run)
            self._make_present(run, replace(self.recipe, network=run.network), keeper)
        self._notify()

    def is_present(self, key: str) -> bool:
        present = self.summary
        return present is not None and present.key == key

    def rename(self, key: str, name: str) -> None:
        """With no name, the run goes by its number again. `write_note` renames it on disk."""
        self._note(key, name=name)
        self._notify()

    def store(self) -> None:
        """Pause, and try again to save every run that is not on disk. `unsaved` has the rest."""
        self.pause()
        with self._lock:
            self._save(RunKeeper.save)
            self.runs.save_again()

    def close(self) -> None:
        self.pause()
        with self._lock:
            self._save(RunKeeper.close)

    def restore_choices(self) -> None:
        """Choose again what the present run began with, so that it can go on."""
        if run := self.run:
            recipe = self._began_with
            self._plan.go_back_to(run, recipe.source)
            self.fresh = recipe.fresh
            if recipe.source == SYMBOLS:
                # The run keeps the drawings that it began with; the newer ones are not undone.
                self._began_with = replace(recipe, drawings=self.symbols.drawings)
            self.restore_network()

    def restore_network(self) -> None:
        """Unless the run began from scratch, Reset needs its first weights to go back to."""
        if (run := self.run) and not self._is_network_of(run):
            self.open_on_bench(None if self.fresh else run.snapshots[0])
        self._notify()

    @property
    def shown(self) -> tuple[Network, int] | None:
        """The weights that are looked at, and how many batches they have learned from."""
        viewed, run = self.viewed, self.run
        if viewed:
            return viewed.network, viewed.step
        return run.copied if run else None

    @property
    def trained(self) -> Network | None:
        """The weights on show, as they are saved or exported. None until the run has learned."""
        run, shown = self.run, self.shown
        if not (run and shown and run.step):
            return None
        network, _ = shown
        return replace(network, name=f"{network.name} on {run.data.name}")

    def open_on_bench(
        self,
        snapshot: Snapshot | None = None,
        source: Source | None = None,
        name: str = "",
        label: Label = None,
    ) -> None:
        """A snapshot, or else the weights on show, and any input. One undo reverts it."""
        chosen = (snapshot.network, snapshot.step) if snapshot else self.shown
        if chosen is None:
            raise UserError(NO_RUN)
        network, step = chosen
        title = f"{network.name} @ batch {step:,}"
        self._snapshots_of[title] = network.name
        self._opened = network = replace(network, name=title)
        if source is None:
            commands.open_network(self.bench, network)
        else:
            setup = self.bench.setup.with_network(network).with_source(source, name, label)
            self.bench.put(f"Open {network.name}", setup, at="forward")

    def open_picture(self, number: int, snapshot: Snapshot | None = None) -> None:
        """One of the run's training or validation pictures, exactly as the network read it."""
        if not (run := self.run):
            raise UserError(NO_RUN)
        data = run.data
        x = input_of(data, number, run.copied[0])
        label = label_of(data, number, run.copied[0])
        self.open_on_bench(snapshot, x, f"{data.name} picture {number}", label)

    def _is_network_of(self, run: Run) -> bool:
        """Whether the network on the bench is the one that this run trains."""
        network, recipe, data = self.bench.setup.network, self._began_with, run.data
        if network is recipe.network or (network is self._opened and run.step):
            return True
        if not recipe.fresh or recipe.is_transfer:
            return False
        return fitted(network, data.input_shape, data) == run.copied[0].architecture

    def _pass_on_settings(self, run: Run, rate_too: bool) -> None:
        chosen = self.settings
        # A falling rate cannot do without an end.
        if chosen.epochs or run.settings.schedule == "constant":
            run.settings = run.settings.changed(epochs=chosen.epochs)
        if rate_too and chosen.optimizer == run.settings.optimizer:
            run.settings = run.settings.changed(rate=chosen.rate)

    @contextmanager
    def _at_work(self, pacer: Pacer) -> Iterator[Pacer]:
        """Afterwards the run is at rest, with its newest weights on show and on disk."""
        self.pacer = pacer
        try:
            yield pacer
        finally:
            pacer.run.copy_out()
            self._save(RunKeeper.save)
            self.pacer, self.is_learning = None, False

    def _data_of(self, recipe: Recipe, progress: Progress, again: bool = False) -> DataSet:
        data = None if again else self._data.find(recipe)
        if data is None:
            if recipe.source == SYMBOLS and self.symbols.lacking:
                raise UserError(self.symbols.lacking)
            data = self._data.read(recipe, progress)
        self._plan.suit(data)
        self._notify()
        return data

    def _make_present(self, run: Run, recipe: Recipe, keeper: RunKeeper | None) -> None:
        self._began_with, self._keeper = recipe, keeper
        self.run = run
        self.runs.chart_only_like(run.state)

    def _put_away(self) -> None:
        if (run := self.run) and run.step:
            self._save(RunKeeper.close)
            self.runs.add(run.state, self._keeper)
        self.run = self.viewed = self._keeper = self._opened = self._plan.chosen_epochs = None

    def _note(self, key: str, **changes: str) -> None:
        note = msgspec.structs.replace(self.runs.notes.get(key, RunNote()), **changes)
        self.runs.note(key, note)
        for keeper in (self._keeper, *self.runs.unsaved.values()):
            if keeper and keeper.run.state.key == key:
                keeper.note = note

    def _save(self, save: Callable[[RunKeeper], None]) -> None:
        """A full disk is no reason to stop learning. The keeper remembers what went wrong."""
        if self._keeper and self._keeper.run.step:
            with suppress(UserError):
                save(self._keeper)

    def _notify(self) -> None:
        for listener in list(self.listeners):
            listener()
