"""Where both programs of the packaged app begin: `cnnviz`, and `cnnviz-window` with no console."""

import os
import sys
from pathlib import Path

import platformdirs

from cnnviz import cli, launcher

program = Path(sys.executable)
# Numba's cache is valid for one executable. Both programs name the same, and so share it.
sys.executable = str(program.with_stem("cnnviz"))
# Not beside the source: that may be read-only, and on a Mac a new file breaks the signature.
os.environ.setdefault("NUMBA_CACHE_DIR", platformdirs.user_cache_dir("cnnviz", False))
# Programs that cnnviz starts, such as ffmpeg, must find the system's libraries and not ours.
os.environ.pop("LD_LIBRARY_PATH", None)
if "LD_LIBRARY_PATH_ORIG" in os.environ:
    os.environ["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH_ORIG"]

if program.stem == "cnnviz":
    cli.main()
else:
    launcher.main()
