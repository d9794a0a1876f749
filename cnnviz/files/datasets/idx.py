"""IDX, the format of MNIST and its relatives: a short header, then the bytes of an array."""

import gzip
import math
import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import IO, Any, TypeVar, cast

import numpy as np

from cnnviz.core.arrays import Array, Shape
from cnnviz.errors import UserError
from cnnviz.files.datasets.splitting import check_size

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# train-images-idx3-ubyte.gz, t10k-labels.idx1-ubyte, emnist-letters-test-images-idx3-ubyte
NAME = re.compile(r"(?=.*(?:idx|ubyte))(.*?)(train|test|t10k|)[-_.]?(image|label)s?[-_.].*", re.I)

File = TypeVar("File", bound=PurePath)


def read_idx(file: IO[bytes]) -> Array:
    file, shape, kind = _after_header(file)
    return np.frombuffer(_exactly(file, math.prod(shape) * kind.itemsize), kind).reshape(shape)


def idx_size(file: IO[bytes]) -> int:
    """In bytes, from the header alone."""
    _, shape, kind = _after_header(file)
    return math.prod(shape) * kind.itemsize


def _after_header(file: IO[bytes]) -> tuple[IO[bytes], Shape, np.dtype[Any]]:
    """The file may be gzipped, whatever its name says: browsers often unpack what they save."""
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if zipped:
        file = cast(IO[bytes], gzip.GzipFile(fileobj=file))
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in TYPES or not 1 <= magic[3] <= 4:
        raise UserError("it is not an IDX file.")
    shape = tuple(int(side) for side in np.frombuffer(_exactly(file, 4 * magic[3]), ">u4"))
    if 0 in shape:
        raise UserError("it is empty.")
    kind = np.dtype(TYPES[magic[2]])
    check_size(math.prod(shape) * kind.itemsize)
    return file, shape, kind


def idx_sets(files: Iterable[File]) -> dict[str, dict[str, File]]:
    """The IDX files among these, by the start of their names and then as x_train, y_test, …"""
    sets: dict[str, dict[str, File]] = {}
    for file in files:
        if named := NAME.fullmatch(file.name):
            axis = "x" if named[3].lower() == "image" else "y"
            part = "test" if named[2].lower() in ("test", "t10k") else "train"
            sets.setdefault(named[1], {}).setdefault(f"{axis}_{part}", file)
    return sets


def _exactly(file: IO[bytes], size: int) -> bytearray:
    # Piece by piece, so that a header which lies costs no memory.
    content = bytearray()
    while len(content) < size:
        piece = file.read(min(size - len(content), 1 << 22))
        if not piece:
            raise UserError("it is cut short.")
        content += piece
    return content
