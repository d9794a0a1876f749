"""Architectures as TOML files that people can write."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import AnyLayer
from cnnviz.files.places import asset
from cnnviz.files.reading import read_text, reading


class Document(msgspec.Struct, forbid_unknown_fields=True):
    input: tuple[int, ...]
    layer: tuple[AnyLayer, ...]
    version: int = 1
    description: str = ""


@dataclass(frozen=True)
class Design:
    """An architecture with what its file says about it."""

    name: str
    architecture: Architecture
    description: str = ""


def built_in_architectures() -> dict[str, Path]:
    return {path.stem: path for path in sorted(asset("architectures").glob("*.toml"))}


def read_design(path: Path) -> Design:
    with reading(path, msgspec.MsgspecError):
        document = msgspec.toml.decode(read_text(path), type=Document)
        return Design(path.stem, Architecture(document.input, document.layer), document.description)
