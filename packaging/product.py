"""What all three systems are told about the app."""

import runpy
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK, DIST = ROOT / "build" / "app", ROOT / "dist"
ICON = str(WORK / "icon.png")
VERSION: str = runpy.run_path(str(ROOT / "cnnviz" / "version.py"))["__version__"]
# The endings that a double click opens in cnnviz, and what such a file is called.
FILE_TYPES = {
    "cnnviz": "cnnviz network",
    "moment": "cnnviz moment",
    "lessons": "cnnviz lessons",
    "handin": "cnnviz hand-in",
}


def mac_file_types() -> list[dict[str, object]]:
    return [
        {
            "CFBundleTypeExtensions": [ending],
            "CFBundleTypeName": title,
            "CFBundleTypeRole": "Editor",
            "LSHandlerRank": "Owner",
        }
        for ending, title in FILE_TYPES.items()
    ]
