"""Time, size and memory of exports: python -m tests.benchmarks.exporting [quick|long]

Each animation is made in a process of its own, so that its peak memory is its own. Unix only.
"""

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cnnviz
from cnnviz.files.samples import sample

QUICK = ["gif conv1 10 1000", "gif conv1 20 1000", "gif conv1 40 1000"]
QUICK += ["webp conv1 10 1000", "mp4 conv1 10 1000"]
LONG = ["gif tour 120 1180", "webp tour 120 1180", "mp4 tour 120 1180"]
LONG += ["gif tour 4 3840", "mp4 tour 4 3840", "webp tour 4 2500"]


def digits_trace():
    network = cnnviz.load("digits")
    return network.trace(sample("drawn-3").prepared(network).x, label=8)


def sheets(folder):
    trace = digits_trace()
    for format in ("png", "svg", "pdf", "npz", "csv"):
        times = []
        for _ in range(5):
            start = time.perf_counter()
            cnnviz.save_maps(trace, folder, format=format, force=True)
            times.append(time.perf_counter() - start)
        print(
            f"All maps of digits as {format}: {statistics.median(times):.2f} s "
            f"(median of 5; first {times[0]:.2f})",
            flush=True,
        )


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
    with tempfile.TemporaryDirectory() as folder:
        if len(arguments) > 1:
            animation(Path(folder), *arguments)
            return
        if arguments != ["long"]:
            sheets(folder)
    for case in QUICK * (arguments != ["long"]) + LONG * (arguments != ["quick"]):
        if shutil.which("ffmpeg") or not case.startswith("mp4"):
            subprocess.run([sys.executable, "-m", __spec__.name, *case.split()], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
