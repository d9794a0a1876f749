"""Decides what on the bench is the user's own work, and when one piece of it ends.

A drawing, a typed text, a recording, changed weights and typed pixels are work. A change that adds
to them goes on with the same piece, which is stored again. A change that drops any of them, such as
Clear or opening another network, leaves that piece as it is, and the next thing that is made begins
a new one.
"""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary, proxy, ref

import numpy as np
from msgspec.structs import replace

from cnnviz.workbench.explore.bench import Change, Place, Workbench
from cnnviz.workbench.explore.setup import Setup, Source
from cnnviz.workbench.explore.stored import StoredMoment

# Is given a piece, its newest state, and a function that writes that. It may call that later.
Store = Callable[[StoredMoment, Setup, Callable[[], None]], None]


class BenchKeeper:
    """Follows a workbench, and hands each new state of the user's work over to be stored."""

    def __init__(self, bench: Workbench, store: Store) -> None:
        # The bench holds its listeners. In a circle, its arrays would wait for the collector.
        self._bench: Workbench = proxy(bench)
        self._store = store
        # For the setups that Undo can still reach.
        self._pieces: WeakKeyDictionary[Setup, StoredMoment] = WeakKeyDictionary()
        self._newest: WeakKeyDictionary[StoredMoment, ref[Setup]] = WeakKeyDictionary()
        self._opened: Setup | None = None
        bench.edit_listeners.append(self._sort_edit)
        bench.listeners.append(self._follow)

    def open(self, title: str, setup: Setup, place: Place, piece: StoredMoment | None) -> None:
        """Put a stored piece on the bench, or a moment from a file. Neither is new work."""
        if piece:
            self._pieces[setup], self._newest[piece] = piece, ref(setup)
        self._opened = setup
        self._bench.put(title, setup, at=place.address)
        self._opened = None
        if place.inquiry:  # A moment names no folder, so the one that was chosen stays.
            self._bench.inquiry = replace(place.inquiry, pictures=self._bench.inquiry.pictures)
        self._bench.look(focus=place.focus, mode=place.mode)

    def store_place(self) -> None:
        """Before closing. Stepping about alone is not worth a write each time."""
        piece = self._pieces.get(self._bench.setup)
        if piece and piece.edits and self._bench.setup.has_work:
            self._hand_over(piece, self._bench.setup)

    def _sort_edit(self, old: Setup, new: Setup) -> None:
        if new is self._opened or new in self._pieces:
            return
        piece = None if _drops_work(old, new) else self._pieces.get(old)
        if _adds_work(old, new):
            piece = piece or StoredMoment()
            piece.edits += 1
        if piece:
            self._pieces[new] = piece

    def _follow(self, change: Change) -> None:
        if change != "pass":
            return
        present = self._bench.setup
        if present.has_work:
            self._store_if_new(present)
            return
        # With all of it undone, it is kept as Redo would bring it back.
        future = [setup for _, setup in self._bench.history.future]
        if future and (piece := self._pieces.get(future[-1])):
            ahead = (each for each in future if self._pieces.get(each) is piece and each.has_work)
            self._store_if_new(next(ahead, present))

    def _store_if_new(self, setup: Setup) -> None:
        piece = self._pieces.get(setup)
        if piece and setup.has_work:
            newest = self._newest.get(piece)
            if newest is None or newest() is not setup:
                self._hand_over(piece, setup)

    def _hand_over(self, piece: StoredMoment, setup: Setup) -> None:
        self._newest[piece] = ref(setup)
        self._store(piece, setup, partial(piece.write, setup, self._bench.place, piece.edits))


def _drops_work(old: Setup, new: Setup) -> bool:
    # Of a picture, a stored piece has the only copy of what the network saw.
    is_stored_picture = isinstance(old.source, np.ndarray) and not old.sandbox
    return (
        new.origin is not old.origin
        or (old.has_own_input and not (new.has_own_input and _goes_on(old.source, new.source)))
        or (is_stored_picture and new.source is not old.source)
        or not dict(old.pixels).keys() <= dict(new.pixels).keys()
        or not dict(old.given).keys() <= dict(new.given).keys()
    )


def _goes_on(old: Source, new: Source) -> bool:
    """Strokes are added and words are mended, but a text may be typed over, as a recording is."""
    if isinstance(old, str) and isinstance(new, str):
        words, kept = set(old.split()), set(old.split()) & set(new.split())
        if len(words) == 1 and not kept:  # The first word changes a key at a time.
            return bool(new.strip()) and abs(len(new) - len(old)) <= 1
        return 2 * len(kept) >= len(words) - 1
    return (isinstance(old, tuple) and isinstance(new, tuple)) or new is old


def _adds_work(old: Setup, new: Setup) -> bool:
    if old.sandbox and new.sandbox and new.sandbox is not old.sandbox:
        return False  # Its settings only bring back what was typed before, and is stored.
    return (
        (new.edited and new.network is not old.network)
        or (new.has_own_input and new.source is not old.source)
        or not new.off <= old.off
        or not set(new.pixels) <= set(old.pixels)
        or not set(new.given) <= set(old.given)
    )
