"""Small JSON files that the app keeps for the user, such as settings and progress."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from cnnviz.files.reading import reading
from cnnviz.files.saving import save_bytes

Kept = TypeVar("Kept", bound=msgspec.Struct)


def read_kept(path: Path, kind: type[Kept]) -> tuple[Kept, str]:
    """What is stored, or else the defaults. A damaged file is set aside, and the text says so."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind), ""
    except (FileNotFoundError, NotADirectoryError):
        return kind(), ""
    except (OSError, msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        aside = path.with_name(f"{path.stem}.damaged-{time.time_ns()}{path.suffix}")
        with suppress(OSError):
            path = path.rename(aside)
        return kind(), f"A saved file could not be read ({error}). It is kept as {path}."


def write_kept(path: Path, value: msgspec.Struct) -> None:
    with reading(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    save_bytes(path, msgspec.json.format(msgspec.json.encode(value)))
