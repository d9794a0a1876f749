"""Names that are safe as file names, and writing a set of files all or not at all."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.errors import UserError
from cnnviz.files.saving import saving

# At up to four bytes a letter, this leaves room for an ending within 255 bytes.
LONGEST = 50
# Windows takes these for devices, whatever follows the dot.
DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


def safe_name(name: str) -> str:
    name = re.sub(r"[^\w .-]|\.{2,}", "_", unicodedata.normalize("NFC", name))
    name = name.lstrip(" .-")[:LONGEST].rstrip(" .") or "unnamed"
    return f"_{name}" if DEVICES.match(name) else name


def distinct_names(names: Sequence[str]) -> list[str]:
    """Safe names that differ even where case is ignored. Those that were safe have first pick."""
    chosen: dict[int, str] = {}
    taken: set[str] = set()
    for place in sorted(range(len(names)), key=lambda n: safe_name(names[n]) != names[n]):
        name = stem = safe_name(names[place])
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        chosen[place] = name
        taken.add(name.casefold())
    return [chosen[place] for place in range(len(names))]


def save_files(files: Mapping[Path, Callable[[], bytes]], progress: Progress = no_progress) -> None:
    """No file takes its place until all are written, so Cancel or a full disk changes nothing."""
    folders = {folder for path in files for folder in path.parents if not is_there(folder)}
    try:
        with ExitStack() as stack:
            for done, (path, content) in enumerate(files.items()):
                progress(done / len(files))
                make_room_for(path)
                stack.enter_context(saving(path)).write_bytes(content())
            progress(1)
    except BaseException:
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise


def is_there(path: Path) -> bool:
    """Unlike Path.exists, this does not fail in a folder that may not be read."""
    return os.path.exists(path)  # noqa: PTH110


def make_room_for(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise UserError(f"{path}: a folder has that name.")
    except (FileExistsError, NotADirectoryError):
        raise UserError(f"{path.parent}: it is not a folder.") from None
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror}.") from error
