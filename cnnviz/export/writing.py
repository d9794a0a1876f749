"""Names that are safe as file names, and writing a set of files all or not at all."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.errors import UserError
from cnnviz.files.storage.places import exists
from cnnviz.files.storage.saving import saving

# At up to four bytes a letter, this leaves room for an ending within 255 bytes.
LONGEST = 50
# Windows takes these for devices, whatever follows the dot.
DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)

# For each file, a function that makes its bytes, so that only one is in memory at a time.
Contents = Mapping[Path, Callable[[], bytes]]


def safe_name(name: str) -> str:
    name = re.sub(r"[^\w .-]|\.{2,}", "_", unicodedata.normalize("NFC", name))
    name = name.lstrip(" .-")[:LONGEST].rstrip(" .") or "unnamed"
    return f"_{name}" if DEVICES.match(name) else name


def distinct_names(names: Sequence[str]) -> list[str]:
    """Safe names that differ even where case is ignored. Those that were safe have first pick."""
    chosen = [safe_name(name) for name in names]
    taken: set[str] = set()
    for place in sorted(range(len(names)), key=lambda n: chosen[n] != names[n]):
        stem, number = chosen[place], 1
        while chosen[place].casefold() in taken:
            number += 1
            chosen[place] = f"{stem}-{number}"
        taken.add(chosen[place].casefold())
    return chosen


def save_files(files: Contents, progress: Progress = no_progress) -> None:
    """No file takes its place until all are written, so Cancel or a full disk changes nothing."""
    with ExitStack() as stack:
        for done, (path, content) in enumerate(files.items()):
            progress(done / len(files))
            stack.enter_context(saving_with_folders(path)).write_bytes(content())
        progress(1)


@contextmanager
def saving_with_folders(path: Path) -> Iterator[Path]:
    """As `saving`, and makes any missing folders, which go again if the file is not written."""
    missing = [folder for folder in path.parents if not exists(folder)]
    try:
        _make_folders(path)
        with saving(path) as temporary:
            yield temporary
    except BaseException:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise


def _make_folders(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise UserError(f"{path}: a folder has that name.")
    except (FileExistsError, NotADirectoryError):
        raise UserError(f"{path.parent}: it is not a folder.") from None
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror}.") from error
