"""What the window remembers between starts."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from cnnviz.files.keeping import read_kept, write_kept
from cnnviz.files.places import user_folder


class Settings(msgspec.Struct, kw_only=True):
    version: int = 1
    theme: Literal["system", "light", "dark"] = "system"
    reduced_motion: bool = False
    scale_per_map: bool = False
    geometry: bytes = b""
    recent: list[str] = []
    # What a view or a dialog remembers, under its name.
    choices: dict[str, Any] = {}


def _path() -> Path:
    return user_folder() / "settings.json"


def read_settings() -> tuple[Settings, str]:
    """The settings, and a message if they were damaged."""
    return read_kept(_path(), Settings)


def write_settings(settings: Settings) -> None:
    write_kept(_path(), settings)
