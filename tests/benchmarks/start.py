"""From launching the process to a window with a prediction, with and without compiled kernels.

Then a first training, as a whole process.

python -m tests.benchmarks.start
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise

# The app as the command starts it, with a timer that notes each turn of its event loop.
WATCHED = """
import json, sys, time
from cnnviz.cli import main
from cnnviz.gui import start
from PySide6.QtCore import QTimer

ticks, progress, waiting, opened = [], set(), [], start.open_window

def open_and_watch():
    window = opened()
    def tick():
        explore = window.explore
        if explore.overview._drawn and explore.sidebar.prediction.answer.text():
            ticks.append(time.time())
        progress.add(window.activity.title.text())
        if any(job.title.startswith("Compiling") for job in window.session.jobs.running):
            waiting.append(time.time())
        if len(ticks) > 20 and not window.session.jobs.running:
            print(json.dumps([ticks, waiting[-1], sorted(progress)]))
            window.close()
    QTimer(window, interval=5, timeout=tick).start()
    return window

start.open_window = open_and_watch
main([])
"""


def launch(cache):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"CNNVIZ_HOME": home, "NUMBA_CACHE_DIR": cache}
        began = time.time()
        ticks, ready, progress = json.loads(
            subprocess.check_output([sys.executable, "-c", WATCHED], env=environment)
        )
    longest = max(later - earlier for earlier, later in pairwise(ticks))
    return ticks[0] - began, 1000 * longest, ready - began, ticks[-1] - began, any(progress)


def command(cache, *arguments):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"CNNVIZ_HOME": home, "NUMBA_CACHE_DIR": cache}
        began = time.perf_counter()
        line = [sys.executable, "-m", "cnnviz", *arguments]
        subprocess.run(line, env=environment, check=True, capture_output=True, cwd=home)
        return time.perf_counter() - began


def commands():
    with tempfile.TemporaryDirectory() as cache:
        train = ["train", "digits", "--data=mnist", "--epochs=1", "--amount=64", "--out=a.cnnviz"]
        first, later = (command(cache, *train) for _ in range(2))
        print(
            f"train digits on 64 pictures: {first:.1f} s with nothing compiled, then {later:.1f} s"
        )


def main():
    with tempfile.TemporaryDirectory() as cache:
        for name, runs in (("first start", 1), ("later starts", 5)):
            results = [launch(cache) for _ in range(runs)]
            usable, longest, ready, done, shown = map(statistics.median, zip(*results, strict=True))
            print(
                f"{name}: usable after {usable:.2f} s; longest pause after that {longest:.0f} ms; "
                f"the pen's kernels ready after {ready:.1f} s, and all after {done:.1f} s; "
                f"progress {'shown' if shown else 'not needed'}"
            )


if __name__ == "__main__":
    main()
    commands()
