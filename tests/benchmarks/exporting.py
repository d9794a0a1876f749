"""Time, size and memory of long and large animations: python -m tests.benchmarks.exporting

Each animation is made in a process of its own, so that its peak memory is its own. Unix only.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cnnviz
from cnnviz.files.samples import sample

LONG = ["gif tour 120 1180", "webp tour 120 1180", "mp4 tour 120 1180"]
LONG += ["gif tour 4 3840", "mp4 tour 4 3840", "webp tour 4 2500"]


def digits_trace():
    network = cnnviz.load("digits")
    return network.trace(sample("drawn-3").prepared(network).x, label=8)


def animation(folder, ending, layer, seconds, width):
    trace, path, animate = digits_trace(), folder / f"film.{ending}", cnnviz.animate
    start = time.perf_counter()
    animate(trace, path, None if layer == "tour" else layer, seconds=int(seconds), width=int(width))
    took = time.perf_counter() - start
    unit = 1024**2 if sys.platform == "darwin" else 1024
    own, helper = (
        resource.getrusage(who).ru_maxrss / unit
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(
        f"{layer}, {seconds} s of {ending}, {width} wide: {took:.1f} s, "
        f"{path.stat().st_size / 1e6:.2f} MB, peak memory {own:.0f} MiB"
        + f" and ffmpeg's at most {helper:.0f} MiB"
        * (ending == "mp4")
    )


def main(arguments):
    if arguments:
        with tempfile.TemporaryDirectory() as folder:
            animation(Path(folder), *arguments)
        return
    for case in LONG:
        if shutil.which("ffmpeg") or not case.startswith("mp4"):
            subprocess.run([sys.executable, "-m", __spec__.name, *case.split()], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
