"""Writing a run as it goes."""

import time
from pathlib import Path

import msgspec
import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.core.data import DataSet
from cnnviz.core.training import Run, RunState
from cnnviz.errors import UserError
from cnnviz.files.datasets import is_named
from cnnviz.files.networks.network_file import save_network
from cnnviz.files.runs.folder import (
    DATA,
    NOTE,
    STATE,
    VERSION,
    RunHeader,
    RunNote,
    fingerprint_of,
    lock_of,
    remove_snapshots_but,
    run_folder,
    snapshot_path,
    write_note,
)

SECONDS_BETWEEN_SAVES = 5.0
# However large the network or slow the disk, saving takes about this share of the time at most.
SAVING_SHARE = 0.05


class RunKeeper:
    """Saves one run as it goes.

    Call its methods from the thread that advances the run, or while none does.
    """

    def __init__(self, run: Run, source: str | Path | None) -> None:
        """`source` is what the data was loaded from. Without one, it is saved with the run."""
        self.run, self.folder = run, run_folder(run.state.key)
        # A name stays as it is. A path must hold from any working folder.
        if source is not None and not is_named(source):
            source = Path(source).resolve()
        self.source = None if source is None else str(source)
        self.note = RunNote()
        # Why the last try at saving failed, if it did.
        self.problem = ""
        self._fingerprint = fingerprint_of(run.data)
        self._lock = lock_of(self.folder)
        self._due = 0.0
        self._saved_state: RunState | None = None

    def save_if_due(self) -> None:
        """Cheap enough to call after every advance."""
        if self.run.step and time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        """Does nothing if nothing has changed, as a large network takes a while."""
        state, began = self.run.state, time.monotonic()
        if state is self._saved_state:
            return
        try:
            self._write(state)
            self._saved_state, self.problem = state, ""
        except (OSError, UserError) as error:
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            self.problem = f"{self.folder.parent}: cannot save the run: {cause}."
            raise UserError(self.problem) from error
        finally:
            now = time.monotonic()
            self._due = now + max(SECONDS_BETWEEN_SAVES, (now - began) / SAVING_SHARE)

    def close(self) -> None:
        """Save the run, and leave it to be offered at the next start."""
        try:
            if self.run.step:
                self.save()
        finally:
            self._lock.release(force=True)

    def _write(self, state: RunState) -> None:
        run, network = self.run, self.run.network
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._lock.is_locked:
            self._lock.acquire(timeout=2)
        if self.source is None and not (self.folder / DATA).exists():
            save_network(network, self.folder / DATA, _data_arrays(run.data))
        if self.note != RunNote() and not (self.folder / NOTE).exists():
            write_note(state.key, self.note)
        for snapshot in run.snapshots:
            path = snapshot_path(self.folder, snapshot.step)
            if not path.exists():
                save_network(snapshot.network, path)
        header = RunHeader(
            VERSION,
            data_name=run.data.name,
            source=self.source,
            fingerprint=self._fingerprint,
            preparation=run.data.preparation,
            settings=state.settings,
            step=run.step,
            epoch=run.epoch,
            finished=run.finished,
            seconds=state.seconds,
            saved_at=time.time(),
            curve=state.curve,
            memories_from=state.memories_from,
            since_check=state.since_check,
            checks=state.checks,
            snapshots=tuple(snapshot.check for snapshot in run.snapshots),
        )
        memories = {
            f"memory {row}/{layer}/{key}": np.nan_to_num(values)
            for row, memory in enumerate(run.optimizer_state())
            for layer, params in memory.items()
            for key, values in params.items()
        }
        metadata = {"run": msgspec.json.encode(header).decode()}
        save_network(network, self.folder / STATE, memories, metadata)
        remove_snapshots_but(self.folder, run.snapshots)


def _data_arrays(data: DataSet) -> dict[str, Array]:
    return {
        "train pictures": data.train.pictures,
        "train labels": data.train.labels,
        "test pictures": data.test.pictures,
        "test labels": data.test.labels,
    }
