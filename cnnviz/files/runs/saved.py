"""Listing saved runs, and going on with one."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Params, Progress, no_progress
from cnnviz.core.data import DataSet, Split
from cnnviz.core.network import Network
from cnnviz.core.tasks import evident_task
from cnnviz.core.training import Run, RunState, Snapshot
from cnnviz.errors import UserError
from cnnviz.files.datasets import load_data
from cnnviz.files.networks import network_file
from cnnviz.files.networks.architectures import make_layers
from cnnviz.files.networks.network_file import open_stored, stored_array
from cnnviz.files.runs.folder import (
    DATA,
    STATE,
    VERSION,
    RunHeader,
    RunNote,
    claim,
    fingerprint_of,
    read_note,
    remove_snapshots_but,
    run_folder,
    saved_keys,
    snapshot_path,
)
from cnnviz.files.runs.keeper import RunKeeper
from cnnviz.files.storage import versions
from cnnviz.files.storage.reading import reading


@dataclass(frozen=True)
class SavedRun:
    """A run on disk. Only its figures have been read."""

    header: RunHeader
    state: RunState
    note: RunNote

    @property
    def folder(self) -> Path:
        return run_folder(self.state.key)

    def network(self) -> Network:
        """Its newest weights. These can be had even if the data is gone."""
        return network_file.read_network(self.folder / STATE)

    def resume(self, progress: Progress = no_progress) -> RunKeeper:
        """The keeper's run goes on exactly as if it had never stopped."""
        lock = claim(self.folder)
        try:
            # Another window may have trained it on since it was listed.
            saved = read_saved_run(self.state.key)
            run = _read_run(saved, progress)
            # A crash may have left snapshots from after the last save.
            remove_snapshots_but(self.folder, run.snapshots)
            keeper = RunKeeper(run, saved.header.source)
        except BaseException:
            lock.release()
            raise
        keeper._lock, keeper.note = lock, saved.note
        return keeper


def read_saved_run(key: str) -> SavedRun:
    path = run_folder(key) / STATE
    with reading(path, *network_file.FAULTS), open_stored(path) as stored:
        header = _header(stored)
        network = msgspec.json.decode(stored.metadata().get("cnnviz", ""), type=network_file.Header)
        architecture = Architecture(network.input, make_layers(network.layers))
    measure = (network.task or evident_task(architecture)).measure
    pictures, accuracy = network.training.get("amount"), network.training.get(f"test_{measure.key}")
    batches = header.step / header.epoch if header.epoch > 0 else 1
    state = RunState(
        key=key,
        network_name=network.name,
        weights=architecture.parameters,
        data_name=header.data_name,
        # A run that diverged at once has its first weights, which record nothing.
        pictures=pictures if isinstance(pictures, int) else 0,
        steps_per_epoch=max(1, round(min(batches, 2**53))),
        settings=header.settings,
        measure=measure,
        step=header.step,
        seconds=header.seconds,
        curve=header.curve,
        since_check=header.since_check,
        checks=header.checks,
        memories_from=header.memories_from,
        test_accuracy=accuracy if isinstance(accuracy, float) else None,
    )
    return SavedRun(header, state, read_note(key))


def saved_runs() -> list[SavedRun]:
    """Newest first. One that is damaged, or is from a later version, is left alone."""
    found = []
    for key in saved_keys():
        with suppress(UserError):
            found.append(read_saved_run(key))
    return sorted(found, key=lambda saved: -saved.header.saved_at)


def unfinished_runs() -> list[SavedRun]:
    """The saved runs that no copy of the app has open, newest first."""
    found = []
    for saved in saved_runs():
        with suppress(UserError):
            claim(saved.folder).release()
            found.append(saved)
    return found


def _header(stored: Any) -> RunHeader:
    text = (stored.metadata() or {}).get("run", "")
    versions.check_version(text, VERSION)
    header = msgspec.json.decode(text, type=RunHeader)
    points = (*header.curve, header.since_check)
    if header.memories_from > header.step or any(p and p.pictures < 1 for p in points):
        raise UserError("its history is damaged.")
    return header


def _read_run(saved: SavedRun, progress: Progress) -> Run:
    folder, header = saved.folder, saved.header
    with reading(folder / STATE, *network_file.FAULTS), open_stored(folder / STATE) as stored:
        network = network_file.stored_network(stored)
        memories = _read_memory(stored, network, 0), _read_memory(stored, network, 1)
    data = _read_data(folder, header, network, progress)
    if fingerprint_of(data) != header.fingerprint:
        raise UserError(
            f"{header.data_name}: the pictures, or how cnnviz reads them, have changed since this "
            "run began, so it cannot go on."
        )
    snapshots = []
    for check in header.snapshots:
        # A lost snapshot is no reason to lose the run.
        with suppress(UserError):
            earlier = network_file.read_network(snapshot_path(folder, check.step))
            if earlier.architecture == network.architecture:
                snapshots.append(Snapshot(check, earlier))
    return Run(
        network,
        data,
        header.settings,
        progress=progress,
        state=saved.state,
        snapshots=tuple(snapshots),
        optimizer_state=memories,
    )


def _read_memory(stored: Any, network: Network, row: int) -> dict[str, Params]:
    return {
        layer: {
            key: stored_array(stored, f"memory {row}/{layer}/{key}", values.shape)
            for key, values in params.items()
        }
        for layer, params in network.params.items()
        if layer not in network.architecture.frozen
    }


def _read_data(folder: Path, header: RunHeader, network: Network, progress: Progress) -> DataSet:
    if header.source is not None:
        data = load_data(
            header.source, network.input_shape, progress, header.preparation, network.task
        )
        return data.numbered_as(network.classes)
    with reading(folder / DATA, *network_file.FAULTS), open_stored(folder / DATA) as stored:
        train, test = (
            Split(stored.get_tensor(f"{part} pictures"), stored.get_tensor(f"{part} labels"))
            for part in ("train", "test")
        )
    return DataSet(header.data_name, network.classes, train, test, header.preparation)
