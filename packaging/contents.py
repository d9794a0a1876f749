"""What the packaged app holds, and the notices that must go with it.

PyInstaller takes whatever it can find. This leaves out what cnnviz never uses, what is under the
GPL alone, and on Linux what every desktop has.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent

# Python links the first three to GPL libraries. The rest are only optional to cnnviz's libraries.
UNUSED_MODULES = """
    readline _gdbm _dbm curses sqlite3 tkinter IPython matplotlib scipy torch onnxruntime pytest
    setuptools hypothesis mypy rich numba.tests numba.np.ufunc.tbbpool numba.np.ufunc.omppool
    PySide6.QtNetwork PySide6.QtTest PySide6.QtUiTools
""".split()  # noqa: SIM905
# All under the LGPL. Others, such as the virtual keyboard and Lottie, are under the GPL alone.
QT_LIBRARIES = re.compile(
    "Core|Gui|Widgets|Svg|DBus|OpenGL|OpenGLWidgets|XcbQpa|WaylandClient|WlShellIntegration"
    "|WaylandEglClientHwIntegration"
)
QT_PLUGINS = re.compile(
    r"platforms/(lib)?q(xcb|wayland|windows|cocoa|offscreen)|(iconengines|imageformats)/(lib)?qsvg"
    r"|imageformats/(lib)?q(jpeg|gif|ico)|platforminputcontexts/lib(compose|ibus)|platformthemes/"
    r"|styles/|wayland-(shell-integration|decoration-client)/"
)
# Qt needs these, and a Linux desktop often lacks them. xkbcommon's two halves must match.
QT_SYSTEM_LIBRARIES = [
    *(f"libxcb-{name}" for name in ("cursor", "icccm", "image", "keysyms", "render-util", "util")),
    *("libxcb-xkb", "libxkbcommon", "libxkbcommon-x11"),
]
# Their versions differ from one Linux to the next.
PYTHON_SYSTEM_LIBRARIES = ["libssl", "libcrypto", "libffi", "libbz2", "liblzma"]
GPL_BINARIES = re.compile("x26[45]|readline|gdbm")
NOTICE_FILES = re.compile("licen[cs]|copying|notice", re.IGNORECASE)


def is_wanted(name: str, source: str) -> bool:
    """Whether a file goes in. `name` is its place in the app, and `source` its place here."""
    name = Path(name).as_posix()
    if "/plugins/" in name and name.startswith("PySide6/"):
        return bool(QT_PLUGINS.match(name.partition("/plugins/")[2]))
    if library := re.search(r"(?:^|/)(?:lib)?Qt6?([A-Z]\w+)", name):
        return bool(QT_LIBRARIES.fullmatch(library[1]))
    if name.startswith("PySide6/"):
        return "/translations/" not in name and not name.endswith("opengl32sw.dll")
    if _is_from_linux(source):
        return _library(name) in QT_SYSTEM_LIBRARIES + PYTHON_SYSTEM_LIBRARIES
    return True


def path_without_other_programs() -> str:
    """PyInstaller looks for DLLs along Windows's PATH, where Java may offer an old C++ runtime."""
    roots = sys.base_prefix, sys.prefix, os.environ["SYSTEMROOT"]
    folders = os.environ["PATH"].split(os.pathsep)
    return os.pathsep.join(x for x in folders if any(map(Path(x).is_relative_to, roots)))


def check_binaries(names: list[str]) -> None:
    if found := [name for name in names if GPL_BINARIES.search(Path(name).name)]:
        raise SystemExit(f"These are under the GPL, and must stay out of the app: {found}")
    missing = set(QT_SYSTEM_LIBRARIES) - set(map(_library, names))
    if sys.platform == "linux" and missing:
        raise SystemExit(f"Install Qt's libraries, as docs/install.md says. Missing: {missing}")


def write_notices(folder: Path, sources: Iterable[str]) -> None:
    """Gather the notices of all that the app's files come from."""
    shutil.copytree(HERE / "licences", folder)
    assets = HERE.parent / "assets"
    _copy([assets / "README.md", *assets.glob("*/*LICENSE*")], folder / "cnnviz")
    python = [Path(sys.base_prefix), Path(sysconfig.get_path("stdlib"))]
    _copy([file for place in python for file in place.glob("LICENSE*.txt")], folder / "Python")
    used = set(map(Path, sources))
    for library in metadata.distributions():
        files = [Path(str(file.locate())) for file in library.files or ()]
        if library.name != "cnnviz" and not used.isdisjoint(files):
            _write_notice(library, files, folder / library.name)
    for source in filter(_is_from_linux, sources):
        owner = subprocess.check_output(["dpkg", "--search", f"*/{Path(source).name}"], text=True)
        package = owner.partition(":")[0]
        _copy([Path("/usr/share/doc", package, "copyright")], folder / package)


def _write_notice(library: metadata.Distribution, files: list[Path], folder: Path) -> None:
    fields = "Name Version Author Author-email License License-Expression Home-page Project-URL"
    facts = [f"{key}: {x}\n" for key in fields.split() for x in library.metadata.get_all(key, [])]
    folder.mkdir()
    (folder / "ABOUT.txt").write_text("".join(facts), "utf-8")
    for file in files:
        inside = file.relative_to(str(library.locate_file(""))).as_posix()
        if NOTICE_FILES.search(inside) and file.suffix not in (".py", ".pyc"):
            # Numbered, as a library may hold several files called LICENSE.
            shutil.copyfile(file, folder / f"{len(list(folder.iterdir()))}-{file.name}")


def _copy(files: list[Path], folder: Path) -> None:
    if not files:
        raise SystemExit(f"The licence of {folder.name} was not found.")
    folder.mkdir(exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)


def _is_from_linux(source: str) -> bool:
    """Whether a file is one of the system's shared libraries, other than Python itself."""
    is_shared = re.match(r"(/usr)?/lib(64)?/([\w-]+-linux-gnu/)?lib[^/]+$", source)
    return bool(is_shared) and "libpython" not in source


def _library(name: str) -> str:
    return Path(name).name.partition(".")[0]
