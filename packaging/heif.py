"""Reading HEIC pictures with no GPL code.

pillow-heif's wheels link libheif to x265, an encoder under the GPL. cnnviz only decodes, so in the
app libheif is linked to an empty library that answers "there is no encoder".
"""

import re
import subprocess
import sys
from pathlib import Path

# A file's place in the app, its place here (or a link's target), and its kind.
Entry = tuple[str, str, str]
# Of one length, so that the name can be changed inside libheif.
ENCODER, STAND_IN = "libx265", "libnone"


def without_encoder(files: list[Entry], folder: Path) -> list[Entry]:
    libheif, x265 = (_library(files, name) for name in ("libheif", ENCODER))
    folder.mkdir()
    changed = folder / libheif.name
    changed.write_bytes(libheif.read_bytes().replace(ENCODER.encode(), STAND_IN.encode()))

    called = re.findall(rb"x265_api_get_\d+|x265_cleanup", libheif.read_bytes())
    empty = folder / x265.name.replace(ENCODER, STAND_IN)
    _compile(empty, sorted({name.decode() for name in called}))

    swapped = {str(libheif): str(changed), str(x265): str(empty)}
    return [
        (name.replace(ENCODER, STAND_IN), swapped.get(at, at.replace(ENCODER, STAND_IN)), kind)
        for name, at, kind in files
    ]


def _compile(library: Path, functions: list[str]) -> None:
    source, code = library.with_name("empty.c"), library.with_name("empty.obj")
    source.write_text("".join(f"void *{name}() {{ return 0; }}\n" for name in functions), "utf-8")
    if sys.platform == "win32":
        # Not `zig cc`, which adds a C runtime that it compiles for this machine's processor.
        zig = sys.executable, "-m", "ziglang"
        subprocess.check_call([*zig, "clang", "-c", "-o", code, source])
        options = "-dll", "-noentry", f"-out:{library}", *(f"-export:{x}" for x in functions)
        subprocess.check_call([*zig, "lld-link", *options, code])
    else:
        subprocess.check_call(["cc", "-shared", "-fPIC", "-o", library, source])


def _library(files: list[Entry], start: str) -> Path:
    binaries = (Path(source) for _, source, kind in files if kind == "BINARY")
    return next(binary for binary in binaries if binary.name.startswith(start))
