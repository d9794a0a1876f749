"""Where bundled files and the user's own are kept."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[2]


def bundled(folder: str) -> Path:
    """`assets` or `lessons`: inside the package once installed, and beside it in a clone."""
    installed = PACKAGE / folder
    return installed if installed.is_dir() else PACKAGE.parent / folder


def asset(*parts: str) -> Path:
    return bundled("assets").joinpath(*parts)


def user_folder() -> Path:
    """Settings, progress and unfinished runs. CNNVIZ_HOME moves it."""
    import platformdirs  # Slow to import, and the quickest commands do not need it.

    return Path(os.environ.get("CNNVIZ_HOME") or platformdirs.user_data_dir("cnnviz", False))


def exists(path: Path | str) -> bool:
    """Unlike Path.exists, this does not fail in a folder that may not be read."""
    return os.path.exists(path)  # noqa: PTH110
