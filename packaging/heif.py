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
COMPILER = [sys.executable, "-m", "ziglang", "cc"] if sys.platform == "win32" else ["cc"]


def without_encoder(files: list[Entry], folder: Path) -> list[Entry]:
    libheif, x265 = (_library(files, name) for name in ("libheif", ENCODER))
    folder.mkdir()
    changed = folder / libheif.name
    changed.write_bytes(libheif.read_bytes().replace(ENCODER.encode(), STAND_IN.encode()))

    called = re.findall(rb"x265_api_get_\d+|x265_cleanup", libheif.read_bytes())
    source, empty = folder / "empty.c", folder / x265.name.replace(ENCODER, STAND_IN)
    source.write_bytes(b"".join(b"void *%s() { return 0; }\n" % name for name in set(called)))
    subprocess.run([*COMPILER, "-shared", "-fPIC", "-o", empty, source], check=True)

    swapped = {str(libheif): str(changed), str(x265): str(empty)}
    return [
        (name.replace(ENCODER, STAND_IN), swapped.get(at, at.replace(ENCODER, STAND_IN)), kind)
        for name, at, kind in files
    ]


def _library(files: list[Entry], start: str) -> Path:
    binaries = (Path(source) for _, source, kind in files if kind == "BINARY")
    return next(binary for binary in binaries if binary.name.startswith(start))
