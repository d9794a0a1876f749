"""The user's designs on disk: all in one JSON file, broken ones included."""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import proxy

import msgspec
from msgspec.structs import replace

from cnnviz.errors import UserError
from cnnviz.files.storage.keeping import (
    alone_with,
    read_json,
    read_to_change,
    set_aside,
    write_json,
)
from cnnviz.files.storage.places import user_folder
from cnnviz.files.storage.reading import Unreadable
from cnnviz.workbench.board import Board
from cnnviz.workbench.board.draft import Draft

VERSION = 2
NULL = msgspec.Raw(b"null")


class DesignEntry(msgspec.Struct):
    """One design in the file."""

    # Decoded only when it is needed, so that one bad design does not take the others with it.
    draft: msgspec.Raw
    changed: float

    def decoded(self) -> Draft:
        try:
            return msgspec.json.decode(self.draft, type=Draft)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise UserError(f"This design cannot be read: {error}.") from error


class DesignsFile(msgspec.Struct):
    """What designs.json holds."""

    version: int = VERSION
    designs: dict[str, DesignEntry] = {}
    # The key of the one that was on the board last, which the next start goes on with.
    on_board: str = ""
    # Version 1 had only these: the design on the board, and all of them with no keys or dates.
    present: msgspec.Raw = NULL
    aside: list[msgspec.Raw] = []


@dataclass(eq=False)
class StoredDesign:
    """This copy of the app's hold on one design."""

    # Empty until it is first written.
    key: str = ""
    on_disk: Draft | None = None

    def write(self, draft: Draft) -> None:
        """One that another copy has changed stays, and ours goes on under a new key."""
        with _changing() as file:
            entry = file.designs.get(self.key)
            key = self.key if entry and _holds(entry, self.on_disk) else secrets.token_hex(8)
            file.designs[key], file.on_board = _entry(draft), key
        self.key, self.on_disk = key, draft


# Is given a key, the design if the work is one, and a function that writes. It may call that later.
Store = Callable[[object, Draft | None, Callable[[], None]], None]


class BoardKeeper:
    """Follows a board, and hands each new state of the user's own designs over to be stored.

    An edit goes on with the same design. Opening another leaves it as it is.
    """

    def __init__(self, board: Board, store: Store) -> None:
        # The board holds its listeners. In a circle, its weights would wait for the collector.
        self._board: Board = proxy(board)
        self._store = store
        # By the draft's id, as two designs may pass through equal states.
        self._pieces: dict[int, tuple[Draft, StoredDesign]] = {}
        self._newest: dict[StoredDesign, Draft] = {}
        self._on_board: StoredDesign | None = None
        board.edit_listeners.append(self._sort_edit)
        board.listeners.append(self._follow)

    def resume(self, on_board: bool) -> None:
        """Go on with the last start's design: at once, or else when the user goes back to it."""
        try:
            file = read_designs()
        except Unreadable:
            raise
        except UserError as error:
            raise UserError(set_aside(designs_path(), error)) from error
        if file.on_board in file.designs and on_board:
            self.open(file.on_board)
        elif file.designs:
            newest = max(file.designs, key=lambda key: file.designs[key].changed)
            with suppress(UserError):  # My work says what is wrong with it.
                self._board.put_aside(self._adopt(newest, file.designs[newest]))

    def open(self, key: str) -> None:
        self._board.open(self._adopt(key, _find(read_designs(), key)))

    def reread(self, key: str) -> None:
        """It has been changed on disk, as by renaming."""
        if self._on_board and self._on_board.key == key:
            self.open(key)
        self.forget(key)

    def forget(self, key: str) -> None:
        """It is no longer on disk as it was, so it is not offered to go back to."""
        aside = self._board.aside and self._piece_of(self._board.aside)
        if aside and aside.key == key:
            self._board.put_aside(None)

    def _adopt(self, key: str, entry: DesignEntry) -> Draft:
        draft = entry.decoded()
        piece = StoredDesign(key, draft)
        self._pieces[id(draft)], self._newest[piece] = (draft, piece), draft
        return draft

    def _piece_of(self, draft: Draft) -> StoredDesign | None:
        return self._pieces[id(draft)][1] if id(draft) in self._pieces else None

    def _sort_edit(self, old: Draft, new: Draft) -> None:
        if piece := self._piece_of(old):
            self._pieces[id(new)] = new, piece

    def _follow(self) -> None:
        draft, future = self._board.draft, [draft for _, draft in self._board.history.future]
        piece = None
        if draft.edited:
            _, piece = self._pieces.setdefault(id(draft), (draft, StoredDesign()))
            self._store_if_new(piece, draft)
        elif future and (undone := self._piece_of(future[-1])):
            # With all of it undone, it is kept as Redo would bring it back.
            self._store_if_new(undone, next(d for d in future if self._piece_of(d) is undone))
        if piece is not self._on_board:
            self._on_board = piece
            self._store(self, None, partial(_note_on_board, piece))

    def _store_if_new(self, piece: StoredDesign, draft: Draft) -> None:
        if self._newest.get(piece) is not draft:
            self._newest[piece] = draft
            self._store(piece, draft, partial(piece.write, draft))


def designs_path() -> Path:
    return user_folder() / "designs.json"


def read_designs() -> DesignsFile:
    return _upgraded(read_json(designs_path(), DesignsFile))


def rename(key: str, name: str) -> None:
    with _changing() as file:
        entry = _find(file, key)
        entry.draft = _entry(replace(entry.decoded(), name=name)).draft


def remove(key: str) -> None:
    with _changing() as file:
        file.designs.pop(key, None)


def _note_on_board(piece: StoredDesign | None) -> None:
    # It is a convenience, and no work is lost without it.
    with suppress(UserError), _changing() as file:
        file.on_board = piece.key if piece else ""


@contextmanager
def _changing() -> Iterator[DesignsFile]:
    with alone_with(designs_path()):
        file = _upgraded(read_to_change(designs_path(), DesignsFile))
        yield file
        write_json(designs_path(), file)


def _upgraded(file: DesignsFile | None) -> DesignsFile:
    if file is None or not (file.aside or file.present != NULL or file.version < VERSION):
        return file or DesignsFile()
    changed, designs, key = designs_path().stat().st_mtime, {}, ""
    for raw in (*file.aside, file.present):
        text = msgspec.json.format(bytes(raw), indent=-1)
        key = "" if raw == NULL else hashlib.sha256(text).hexdigest()[:16]
        if key:
            designs[key] = DesignEntry(raw, changed)
    return DesignsFile(designs=designs, on_board=key)


def _entry(draft: Draft) -> DesignEntry:
    return DesignEntry(msgspec.Raw(msgspec.json.encode(draft)), time.time())


def _holds(entry: DesignEntry, draft: Draft | None) -> bool:
    try:
        return _entry(entry.decoded()).draft == (draft and _entry(draft).draft)
    except UserError:
        return False


def _find(file: DesignsFile, key: str) -> DesignEntry:
    if key not in file.designs:
        raise UserError("That design has been removed, in another window.")
    return file.designs[key]
