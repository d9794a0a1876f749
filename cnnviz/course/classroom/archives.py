"""What bundles and hand-ins share: each is a zip that begins with a manifest in JSON."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from cnnviz import limits
from cnnviz.core.arrays import Progress
from cnnviz.errors import UserError
from cnnviz.files.storage.versions import check_version

Manifest = TypeVar("Manifest", bound=msgspec.Struct)
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, msgspec.MsgspecError),
    *(EOFError, LookupError, ValueError, RuntimeError, OverflowError),
)
FIRST_NAME_AT = 30
# One part of a path that means the same on every system, and leads neither up nor to a device.
PLAIN_NAME = re.compile(
    r'(?!(con|prn|aux|nul|com\d|lpt\d) *(\.|$))[^\x00-\x1f\\:*?"<>|]{1,200}(?<![. ])', re.IGNORECASE
)


@contextmanager
def expecting_damage() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except DAMAGE as error:
        raise UserError("it is damaged or cut short.") from error


def check_name(name: str) -> None:
    if not all(PLAIN_NAME.fullmatch(part) for part in name.split("/")):
        raise UserError(f"{name[:80]!r} cannot be a file's name in its folder on every system.")


def check_sizes(sizes: list[int], most_bytes: int) -> None:
    if len(sizes) > limits.BUNDLE_FILES:
        raise UserError(f"it holds more than the limit of {limits.BUNDLE_FILES:,} files.")
    if sum(sizes) > most_bytes:
        raise UserError(f"it holds more than the limit of {most_bytes // 1024**2:,} MiB.")


def check_packing(member: zipfile.ZipInfo) -> None:
    """Refuse all but stored and deflated members: others may unpack without bound."""
    if member.flag_bits & 1 or member.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):
        raise UserError("it is locked with a password, or packed in an unusual way.")


def begins_with(file: IO[bytes], manifest: str) -> bool:
    """Whether a zip's first member has this name, even if the zip is cut short."""
    file.seek(0)
    return file.read(FIRST_NAME_AT + len(manifest))[FIRST_NAME_AT:] == manifest.encode()


def write_archive(
    path: Path, name: str, manifest: msgspec.Struct, files: Mapping[str, Path], progress: Progress
) -> None:
    """Write the manifest first, laid out in lines so that its sender can read it."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(name, msgspec.json.format(msgspec.json.encode(manifest)))
        for number, (inside, file) in enumerate(files.items()):
            progress(number / len(files))
            archive.write(file, inside, compresslevel=1)


def read_manifest(
    archive: zipfile.ZipFile, name: str, kind: type[Manifest], version: int, most_bytes: int
) -> Manifest:
    """Check the archive's sizes and packing, and then read its manifest."""
    members = archive.infolist()
    check_sizes([member.file_size for member in members], most_bytes)
    check_sizes([archive.getinfo(name).file_size], limits.MANIFEST_BYTES)
    for member in members:
        check_packing(member)
    with archive.open(name) as file:
        text = file.read(limits.MANIFEST_BYTES + 1).decode()
    check_version(text, version)
    return msgspec.json.decode(text, type=kind)


def one_line(text: str) -> str:
    """Someone else's words, with nothing that could steer a terminal."""
    joiners = "\u200c\u200d"  # Persian and Indic names need them.
    return "".join(c for c in " ".join(text.split()) if c.isprintable() or c in joiners)
