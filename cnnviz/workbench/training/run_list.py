"""The runs before the present one, and what every run is called."""

import threading
from contextlib import suppress

from cnnviz.core.training import RunState
from cnnviz.errors import UserError
from cnnviz.files import runs
from cnnviz.files.runs import RunKeeper, RunNote

# A run that is put away stays on the charts, where it takes the place of the oldest beyond these.
MOST_CHARTED = 3


class RunList:
    """The Runs table. It has no limit, and never deletes a run.

    Its attributes are replaced, never changed, so any thread may read them. Runs go by their keys.
    """

    def __init__(self) -> None:
        # Oldest first.
        self.earlier: tuple[RunState, ...] = ()
        # Those that are on the charts, each with the number of its colour.
        self.charted: dict[str, int] = {}
        self.notes: dict[str, RunNote] = {}
        # Those that could not be saved stay whole in memory.
        self.unsaved: dict[str, RunKeeper] = {}
        self._numbers: dict[str, int] = {}
        self._lock = threading.RLock()

    def title(self, key: str) -> str:
        """The user's name for a run, or else its number."""
        return self.notes.get(key, RunNote()).name or f"Run {self.count_in(key)}"

    def count_in(self, key: str) -> int:
        """Its number, which is the next one if it has none yet."""
        with self._lock:
            return self._numbers.setdefault(key, len(self._numbers) + 1)

    def note(self, key: str, note: RunNote) -> None:
        with self._lock:
            self.notes = self.notes | {key: note}

    def chart(self, key: str, shown: bool = True) -> None:
        with self._lock:
            others = {other: colour for other, colour in self.charted.items() if other != key}
            free = next(
                colour for colour in range(len(others) + 1) if colour not in others.values()
            )
            self.charted = others | {key: self.charted.get(key, free)} if shown else others

    def chart_only_like(self, present: RunState) -> None:
        """Figures on other pictures, or by another measure, cannot be compared."""
        for run in self.earlier:
            if (run.data_name, run.measure) != (present.data_name, present.measure):
                self.chart(run.key, False)

    def add(self, run: RunState, keeper: RunKeeper | None) -> None:
        with self._lock:
            self.earlier = (*(other for other in self.earlier if other.key != run.key), run)
            if keeper and keeper.problem:
                self.unsaved = self.unsaved | {run.key: keeper}
            if len(self.charted) >= MOST_CHARTED:
                self.chart(next(iter(self.charted)), False)
            self.chart(run.key)

    def take(self, key: str) -> None:
        """It has become the present run again, or has been removed."""
        with self._lock:
            self.earlier = tuple(run for run in self.earlier if run.key != key)
            self.unsaved = {other: kept for other, kept in self.unsaved.items() if other != key}
            self.chart(key, False)

    def clear(self) -> None:
        """List none but those that are nowhere else. The rest stay on disk."""
        with self._lock:
            self.earlier = tuple(run for run in self.earlier if run.key in self.unsaved)
            self.charted = {}
            self._numbers = {run.key: number for number, run in enumerate(self.earlier, 1)}

    def find_saved(self) -> None:
        """Bring the list up to date with the disk, where lessons and other windows save too."""
        saved = runs.saved_runs()
        with self._lock:
            gone = {run.key for run in self.earlier if not runs.run_folder(run.key).exists()}
            for key in gone - self.unsaved.keys():
                self.take(key)
            found = {run.key: run for run in self.earlier}
            for each in reversed(saved):
                key = each.state.key
                if key not in found or found[key].step < each.state.step:
                    found[key] = each.state
                self.count_in(key)
                self.note(key, each.note)
            self.earlier = tuple(found.values())

    def save_again(self) -> None:
        for key, keeper in self.unsaved.items():
            with suppress(UserError):
                keeper.close()
                with self._lock:
                    self.unsaved = {k: other for k, other in self.unsaved.items() if k != key}
