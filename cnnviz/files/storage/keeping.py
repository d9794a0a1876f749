"""Small JSON files that the app keeps for the user, such as settings and progress."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import filelock
import msgspec
from msgspec.structs import asdict, fields

from cnnviz.errors import UserError
from cnnviz.files.storage.reading import Unreadable, reading
from cnnviz.files.storage.saving import save_bytes

Kept = TypeVar("Kept", bound=msgspec.Struct)

# What this copy of the app last read or saved, by which its own changes are told from another's.
# It is held as JSON, which is far quicker to make than a deep copy.
_known: dict[Path, bytes] = {}


class _Stamp(msgspec.Struct):
    """All that is sure to be the same in a later format."""

    version: int = 1


def read_kept(path: Path, kind: type[Kept]) -> tuple[Kept, str]:
    """What is stored, or else the defaults and a text that says why."""
    problem = ""
    try:
        value = read_json(path, kind) or kind()
    except Unreadable as error:
        value, problem = kind(), str(error)
    except UserError as error:
        value, problem = kind(), set_aside(path, error)
    _known[path] = msgspec.json.encode(value)
    return value, problem


def write_kept(path: Path, value: msgspec.Struct) -> None:
    """Saves what has changed since the last read or write, and keeps other copies' changes."""
    kind, ours = type(value), asdict(value)
    with alone_with(path):
        on_disk = read_to_change(path, kind)
        old = asdict(msgspec.json.decode(_known[path], type=kind) if path in _known else kind())
        theirs = asdict(on_disk) if on_disk else old
        merged = kind(**{key: _merged(old[key], ours[key], theirs[key]) for key in ours})
        write_json(path, merged)
    _known[path] = msgspec.json.encode(value)


def read_json(path: Path, kind: type[Kept]) -> Kept | None:
    """None if there is no file. Raises Unreadable, or another UserError if it is damaged."""
    with reading(path, msgspec.MsgspecError, UnicodeError, RecursionError):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (FileNotFoundError, NotADirectoryError):
            return None
        ours = next(field.default for field in fields(kind) if field.name == "version")
        if msgspec.json.decode(text, type=_Stamp).version > ours:
            raise Unreadable("a newer cnnviz wrote it, so it is left unchanged.")
        return msgspec.json.decode(text, type=kind)


def read_to_change(path: Path, kind: type[Kept]) -> Kept | None:
    """As `read_json`, but a damaged file is set aside. If this returns, writing loses nothing."""
    try:
        return read_json(path, kind)
    except Unreadable:
        raise
    except UserError as error:
        problem = set_aside(path, error)
        if path.exists():
            raise UserError(problem) from error
        return None


def write_json(path: Path, value: msgspec.Struct) -> None:
    save_bytes(path, msgspec.json.format(msgspec.json.encode(value)))


def set_aside(path: Path, damage: UserError) -> str:
    """Move a damaged file out of the way of a new one. Gives the text that tells the user."""
    with suppress(OSError):
        path = path.rename(path.with_stem(f"{path.stem}.damaged-{time.time_ns()}"))
    return f"A saved file could not be read ({damage}). It is kept as {path.name}."


@contextmanager
def alone_with(path: Path) -> Iterator[None]:
    """Keep other copies of the app out while a file or folder is read, changed and written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock"), timeout=2):
            yield
    except OSError as error:
        cause = error.strerror or "another cnnviz is writing it"
        raise UserError(f"{path}: cannot write it: {cause}.") from error


def _merged(old: Any, ours: Any, theirs: Any) -> Any:
    """A list, such as the recent files, gains what the other copy added. Otherwise ours wins."""
    if ours == old:
        return theirs
    if isinstance(ours, list | tuple):
        return [*ours, *(item for item in theirs if item not in old and item not in ours)]
    if isinstance(ours, dict):
        removed = old.keys() - ours.keys()
        changed = {key: item for key, item in ours.items() if (key, item) not in old.items()}
        return {key: item for key, item in theirs.items() if key not in removed} | changed
    return ours
