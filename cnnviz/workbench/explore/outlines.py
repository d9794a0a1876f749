"""What a list shows of each stored piece of Explore's work. Only the files' headers are read."""

import textwrap
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from cnnviz.errors import UserError
from cnnviz.files.networks.network_file import FAULTS, open_stored
from cnnviz.files.prepare.strokes import Strokes
from cnnviz.files.storage.places import user_folder
from cnnviz.files.storage.reading import reading
from cnnviz.story.numbers import counted
from cnnviz.workbench.explore import moments, shared_arrays, stored

PieceKind = Literal["drawing", "text", "recording", "edits", "sandbox"]


@dataclass(frozen=True)
class PieceOutline:
    """Enough of a piece to recognise it by."""

    key: str
    changed: float
    size: int
    kind: PieceKind = "edits"
    name: str = ""
    about: str = ""
    strokes: Strokes = ()
    shared: frozenset[str] = frozenset()
    problem: str = ""


class _Named(msgspec.Struct):
    name: str


def outlines(kind: PieceKind | None = None) -> list[PieceOutline]:
    """A shared array's size is divided among the pieces that use it, so the sizes add up."""
    found, names, shares, folder = [], stored.given_names(), {}, user_folder()
    with reading(folder):
        for key in stored.all_keys():
            with suppress(FileNotFoundError):  # Another copy of the app has just removed it.
                found.append(_outline_or_problem(folder / key, key))
    for digest, users in Counter(digest for each in found for digest in each.shared).items():
        with suppress(OSError):
            shares[digest] = shared_arrays.path_of(digest).stat().st_size // users
    return [
        replace(
            each,
            name=names.get(each.key, each.name),
            size=each.size + sum(shares.get(digest, 0) for digest in each.shared),
        )
        for each in found
        if kind in (None, each.kind)
    ]


def _outline_or_problem(path: Path, key: str) -> PieceOutline:
    file = path.stat()
    try:
        return _outline(path, key, file.st_mtime, file.st_size, file.st_ino)
    except UserError as error:
        problem = f"Cannot be opened: {str(error).removeprefix(f'{path}: ')}"
        return PieceOutline(key, file.st_mtime, file.st_size, name=path.name, problem=problem)


@lru_cache(maxsize=10_000)
def _outline(path: Path, key: str, changed: float, size: int, inode: int) -> PieceOutline:
    """The inode is new at each save, so the cache holds even where times are coarse."""
    with reading(path, *FAULTS), open_stored(path) as file:
        header, moment = stored.header_of(file), moments.header_of(file)
        network = msgspec.json.decode(file.metadata().get("cnnviz", ""), type=_Named).name
    drawn = [] if moment.source_name else moment.strokes or []
    counts = {
        "stroke": len(drawn),
        "typed pixel": len(moment.pixels),
        "typed target": len(moment.given),
        "switched-off channel": len(moment.off),
    }
    parts = ["changed weights"] if moment.edited else []
    parts += [counted(count, what) for what, count in counts.items() if count]
    kind: PieceKind
    if sandbox := moment.sandbox:
        source = header.picture or moment.source_name or "whole numbers"
        kind, name = "sandbox", f"Sandbox, {source}"
        parts += [f"a filter of {sandbox.size} × {sandbox.size}"] * sandbox.conv
    elif moment.edited or moment.off or moment.pixels:
        kind, name = "edits", f"{network}, edited"
    elif moment.text is not None:
        kind, name = "text", f"Text for {network}"
        parts.append(f"“{textwrap.shorten(moment.text, 80, placeholder='…')}”")
    elif moment.strokes is None and not moment.source_name:
        kind, name = "recording", f"Recording for {network}"
        parts.append("its spectrogram")
    else:
        kind, name = "drawing", f"Drawing for {network}"
    strokes = tuple(np.array(stroke, np.float32) for stroke in drawn)
    about = ", ".join(parts)
    return PieceOutline(
        key, changed, size, kind, name, about, strokes, frozenset(header.shared.values())
    )
