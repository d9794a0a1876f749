"""The files in a folder, a zip or a tar, listed and opened in the same way."""

import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from cnnviz.core.arrays import Progress
from cnnviz.core.data import LeftOut
from cnnviz.errors import UserError
from cnnviz.files.datasets.splitting import check_size
from cnnviz.files.storage.reading import as_text

# A file's folders, then its name. Hundreds of thousands of Path objects would take seconds.
Parts = tuple[str, ...]

# What unpacking raises on damaged bytes.
UNPACKING_FAULTS = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError),
    *(EOFError, NotImplementedError, UnicodeError),
)
# Pictures hardly shrink in a zip. What shrinks by more than this is a bomb, if it is also large.
PACKING = 100
# Windows would change line ends, and elsewhere a pipe would wait for ever.
READ_AT_ONCE = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
UTF8_FLAG = 0x800
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")


@dataclass(frozen=True)
class Files:
    # Sorted.
    paths: list[Parts]
    open: Callable[[Parts], IO[bytes]]

    @contextmanager
    def unpacked(self, path: Parts) -> Iterator[IO[bytes]]:
        """As `open`, and what is in a .gz."""
        with self.open(path) as file:
            is_packed = path[-1].lower().endswith(".gz")
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file

    def read(self, path: Parts, most: int) -> bytes:
        """Its first bytes."""
        with self.open(path) as file:
            return file.read(most)


@dataclass(frozen=True)
class FilesOnDisk(Files):
    folder: str

    def read(self, path: Parts, most: int) -> bytes:
        """Making a Path and a file object would take four times as long as a small file's bytes."""
        descriptor = os.open(os.sep.join((self.folder, *path)), READ_AT_ONCE)  # noqa: PTH118
        try:
            return os.read(descriptor, most)
        finally:
            os.close(descriptor)


def shown(path: Parts) -> str:
    return as_text("/".join(path))


def skipping(reason: str, paths: Sequence[Parts]) -> list[LeftOut]:
    """The entry for these files in a data set's account, if there are any."""
    return [LeftOut(reason, len(paths), shown(paths[0]))] if paths else []


def files_at(folder: Path, paths: list[Parts]) -> Files:
    def open_file(parts: Parts) -> IO[bytes]:
        path = folder.joinpath(*parts)
        if not path.is_file():  # Opening a pipe would wait for ever.
            raise UserError("it is not an ordinary file.")
        return path.open("rb")

    return FilesOnDisk(sorted(paths), open_file, str(folder))


def files_in_folder(folder: Path, progress: Progress) -> Files:
    paths: list[Parts] = []
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        progress(0)
        # Links to folders are followed, but not round in a circle.
        if (real := Path(parent).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        inside = Path(parent).relative_to(folder).parts
        paths += [(*inside, name) for name in sorted(names)]
    return files_at(folder, paths)


def files_in_zip(archive: zipfile.ZipFile) -> Files:
    """Nothing is unpacked to the disk."""
    members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    if any(member.flag_bits & 1 for member in members):
        raise UserError("it is locked with a password. Unpack it, and give the folder.")
    largest = max((member.file_size for member in members), default=0)
    bombs = [member for member in members if member.file_size > PACKING * member.compress_size]
    check_size(max(largest, sum(member.file_size for member in bombs)))
    by_path = {_parts_of(member): member for member in members}
    return Files(sorted(filter(None, by_path)), lambda parts: archive.open(by_path[parts]))


def files_in_tar(path: Path, progress: Progress) -> Files:
    """A packed tar can only be read from start to end, so its files are kept in memory."""
    contents: dict[Parts, bytes] = {}
    size, length = 0, path.stat().st_size
    with path.open("rb") as file, tarfile.open(fileobj=file) as archive:
        for member in archive:
            progress(file.tell() / length)
            check_size(size := size + max(member.size, tarfile.BLOCKSIZE))
            if member.isfile() and (content := archive.extractfile(member)):
                contents[PurePosixPath(member.name).parts] = content.read()
    return Files(sorted(filter(None, contents)), lambda parts: io.BytesIO(contents[parts]))


def _parts_of(member: zipfile.ZipInfo) -> Parts:
    name = member.filename
    if not member.flag_bits & UTF8_FLAG:
        # macOS and Info-ZIP write UTF-8 and do not say so. Code page 437 hardly ever passes for it.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    # Older Windows tools separate folders with backslashes.
    return PurePosixPath(name.replace("\\", "/")).parts
