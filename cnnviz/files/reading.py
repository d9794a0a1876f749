"""What all readers share: errors that name the file, and small text files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cnnviz import limits
from cnnviz.errors import UserError


@contextmanager
def reading(path: Path, *faults: type[Exception]) -> Iterator[None]:
    """Turn a failure to read, or any of a library's given faults, into one line with the path."""
    expected: tuple[type[Exception], ...] = (UserError, *faults)
    try:
        yield
    except FileNotFoundError as error:
        raise UserError(f"{path}: there is no such file.") from error
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror or error}.") from error
    except expected as error:
        raise UserError(f"{path}: {error}") from error


def read_text(path: Path) -> str:
    """Call this inside `reading`."""
    if path.stat().st_size > limits.TEXT_FILE_BYTES:
        raise UserError(f"it is larger than the limit of {limits.TEXT_FILE_BYTES // 1024**2} MiB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(
            "it is not UTF-8 text. Save it again with UTF-8 as the encoding."
        ) from error
