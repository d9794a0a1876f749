"""A long random walk over the real window: no exception, hang, stale picture or growing memory.

    python -m tests.benchmarks.walk [--actions 20000] [--seed 1]

It reads its memory from /proc, so it needs Linux. Workers finish when they finish, so two walks
with one seed begin alike and then part.
"""

import argparse
import ctypes
import faulthandler
import gc
import os
import tempfile
import traceback
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from tests.gui.driving import settle
from tests.gui.walking import Walk


def resident_megabytes(walk):
    """With a fresh window, so that it is what has leaked and not what is open."""
    walk.restart(None)
    settle(walk.window)
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--actions", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    faulthandler.enable()
    memory, faults = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CNNVIZ_HOME"] = str(Path(scratch, "home"))
        with Walk(options.seed, Path(scratch)) as walk:
            for number in range(1, options.actions + 1):
                faulthandler.dump_traceback_later(150, exit=True)
                try:
                    walk.step()
                    if number % 25 == 0:
                        walk.check_fully()
                except Exception:
                    faults += 1
                    print(f"Fault at action {number}:\n{traceback.format_exc()}")
                    walk.faults.clear()
                    walk.restart(None)
                if number % (options.actions // 10) == 0:
                    memory.append(resident_megabytes(walk))
    faulthandler.cancel_dump_traceback_later()
    print(f"{options.actions:,} actions, {faults} faults: {dict(walk.counts.most_common())}")
    print(f"Longest action: {walk.longest[0]:.2f} s ({walk.longest[1]})")
    windows = sum(type(thing).__name__ == "Session" for thing in gc.get_objects())
    print(f"Windows' sessions still in memory: {windows}")
    print(f"Resident MB after each tenth: {memory}")
    raise SystemExit(faults > 0)


if __name__ == "__main__":
    main()
