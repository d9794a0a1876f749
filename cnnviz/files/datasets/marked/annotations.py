"""Boxes as their files give them, whatever the format."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cnnviz import limits
from cnnviz.core.arrays import Pair
from cnnviz.core.data import LeftOut
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Parts, shown
from cnnviz.files.datasets.splitting import Role


class NamedBox(NamedTuple):
    name: str
    # Left, top, right and bottom.
    corners: tuple[float, ...]
    # The file, and the place in it, for a message.
    source: str


@dataclass
class Annotations:
    format: str
    # Whether corners are shares of the picture's sides, and not pixels.
    in_shares: bool = False
    # By picture.
    boxes: dict[Parts, list[NamedBox]] = field(default_factory=dict)
    # The width and height at which a picture was marked, and its split, where the files say.
    sizes: dict[Parts, Pair] = field(default_factory=dict)
    roles: dict[Parts, Role] = field(default_factory=dict)
    # In the files' own order, if they have one.
    classes: list[str] = field(default_factory=list)
    # The names of pictures that have annotations, and are missing.
    orphans: list[str] = field(default_factory=list)
    # What was skipped, by the reason.
    faults: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    def add(self, picture: Parts, name: str, corners: Iterable[Any], source: str) -> None:
        """A box whose numbers may be text, or missing."""
        name = plain_name(name)
        try:
            left, top, right, bottom = map(number_in, corners)
        except (TypeError, ValueError):
            name = ""
        if not name:
            self.faults["boxes that lack a class or four numbers"].append(source)
            return
        own = self.boxes.setdefault(picture, [])
        own.append(NamedBox(name, (left, top, right, bottom), source))
        if len(own) > limits.BOXES:
            raise UserError(f"{shown(picture)} has more than the limit of {limits.BOXES:,} boxes.")

    def add_size(self, picture: Parts, width: Any, height: Any) -> None:
        """Tools that do not know it write 0, or nothing."""
        try:
            size = round(number_in(width)), round(number_in(height))
        except (TypeError, ValueError, OverflowError):
            return
        if min(size) > 1:
            self.sizes[picture] = size

    def left_out(self) -> list[LeftOut]:
        faults = {"annotations whose picture is missing": self.orphans, **self.faults}
        return [LeftOut(reason, len(found), found[0]) for reason, found in faults.items() if found]


def plain_name(name: str) -> str:
    """Alike however its spaces and accents are stored."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def number_in(value: Any) -> float:
    """Tools that follow the system's language write 0,5."""
    return float(value.replace(",", ".") if isinstance(value, str) else value)
