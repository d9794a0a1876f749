"""Writing files so that a crash, a full disk or Cancel never harms what is there."""

import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cnnviz.errors import UserError
from cnnviz.files.storage.places import exists
from cnnviz.files.storage.staging import staging_in

# Seconds between tries at moving a file that is in use.
PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6)


class AlreadyExists(UserError):
    """A file that must not be replaced has the name."""


def refuse_existing(path: Path, force: bool = False) -> None:
    if not force and exists(path):
        raise AlreadyExists(f"{path}: it already exists. Use --force to replace it.")


@contextmanager
def saving(path: Path, replace: bool = True) -> Iterator[Path]:
    """Gives a temporary path to write to, which takes the real one's place if all goes well.

    Without `replace`, it raises AlreadyExists if a file has the name by then.
    """
    try:
        with staging_in(path.parent) as folder:
            temporary = folder / f"{secrets.token_hex(4)}{path.suffix}"
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # A private file stays private.
                temporary.chmod(path.stat().st_mode | stat.S_IWUSR)
            if replace:
                move(temporary, path)
            else:
                _move_to_free_name(temporary, path)
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror or error}.") from error


def move(source: Path, target: Path) -> None:
    """Windows moves and replaces nothing that is open, as new files briefly are in a virus scan."""
    for pause in PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    try:
        source.replace(target)
    except PermissionError as error:
        raise PermissionError("it is open in another program, or protected") from error


def _move_to_free_name(temporary: Path, path: Path) -> None:
    try:
        path.hardlink_to(temporary)  # Unlike a rename, this fails if the name is taken.
    except OSError:  # It is, or this is a memory stick, which has no links.
        refuse_existing(path)
        move(temporary, path)


def save_bytes(path: Path, content: bytes) -> None:
    with saving(path) as temporary:
        temporary.write_bytes(content)
