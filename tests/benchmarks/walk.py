"""A long random walk over the real window: no exception, hang, stale picture, lost work or leak.

    python -m tests.benchmarks.walk [--actions 20000] [--seed 1] [--kills 10]

First come short walks that each end in kill -9. Every later walk looks for what they made.
Each tenth of the long walk is another user's, who starts with nothing made or downloaded.

It asks glibc and /proc about its memory, so it needs Linux. Workers finish when they finish, so two
walks with one seed begin alike and then part.
"""

import argparse
import ctypes
import faulthandler
import gc
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtWidgets import QApplication

from cnnviz.gui.session import Session
from tests.gui.driving import settle
from tests.gui.holders import largest_arrays
from tests.gui.walking.killing import walk_until_killed
from tests.gui.walking.reach import WANTED
from tests.gui.walking.user import LONGEST_WAIT
from tests.gui.walking.walk import Walk

# From the middle to the end. By the middle, the engine is compiled and the data is loaded.
MOST_GROWTH = 1.1
# In so many actions, a walk must reach every feature.
LONG = 20_000


class MallocInfo(ctypes.Structure):
    """glibc's struct mallinfo2."""

    NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in NAMES.split())


def memory_of(walk, next_home):
    """With a fresh window, so that it is what has leaked and not what is open."""
    walk.restart()
    walk.close()
    os.environ["CNNVIZ_HOME"] = str(next_home)
    walk.ledger.forgive()
    walk.open()
    settle(walk.window)
    walk.check_closed_windows_are_freed()
    glibc = ctypes.CDLL("libc.so.6")
    glibc.malloc_trim(0)
    glibc.mallinfo2.restype = MallocInfo
    malloc = glibc.mallinfo2()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "MB in use": (malloc.uordblks + malloc.hblkhd) >> 20,
        "Thousands of Python objects": sys.getallocatedblocks() // 1000,
        "Widgets": len(QApplication.allWidgets()),
        "Windows' sessions": sum(type(thing) is Session for thing in gc.get_objects()),
        # This counts what has been freed between blocks in use too, so it comes and goes.
        "MB resident": pages * os.sysconf("SC_PAGE_SIZE") >> 20,
    }


def walk_on(walk, actions):
    """Gives the number of faults. After each, it goes on in a fresh window."""
    faults = unchecked = 0
    for _ in range(actions):
        faulthandler.dump_traceback_later(3 * LONGEST_WAIT, exit=True)
        try:
            walk.step()
            if (unchecked := unchecked + 1) >= 25 and not walk.is_on_an_errand:
                unchecked = 0
                walk.check_fully()
            continue
        except Exception:
            print(f"Fault at action {walk.moves.total()}, after {list(walk.recent)}:")
            print(traceback.format_exc(), flush=True)
        faults += 1
        walk.faults.clear()
        # Python keeps the last error that reached Qt, and so the window that it came from.
        sys.last_exc = sys.last_value = sys.last_traceback = None
        walk.ledger.forgive()
        walk.restart()
    return faults


def print_reach(walk):
    """Gives what a long walk should have reached, and this one has not."""
    print("Actions after which each was on show:")
    for heading, wanted in WANTED.items():
        names = dict.fromkeys([*wanted, *(name for own, name in walk.reached if own == heading)])
        print(f"  {heading}:", ", ".join(f"{name} {walk.reached[heading, name]}" for name in names))
    pairs = [(heading, name) for heading, wanted in WANTED.items() for name in wanted]
    missed = [pair for pair in pairs if not walk.reached[pair]]
    print(f"Reached {len(pairs) - len(missed)} of {len(pairs)}. Missed: {missed}")
    return missed


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--actions", type=int, default=LONG)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=10)
    options = parser.parse_args()
    faulthandler.enable()
    memory, faults, ledger = [], 0, None
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CNNVIZ_HOME"] = str(Path(scratch, "home"))
        for kill in range(options.kills):
            ledger = walk_until_killed(1000 * options.seed + kill, Path(scratch), 100, ledger)
        with Walk(options.seed, Path(scratch, "files"), ledger) as walk:
            for tenth in range(1, 11):
                faults += walk_on(walk, options.actions // 10)
                memory.append(memory_of(walk, Path(scratch, f"home {tenth}")))
                print(f"{tenth}/10 after {time.process_time():.0f} s: {memory[-1]}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    print(f"{walk.moves.total():,} actions, {faults} faults: {dict(walk.moves.most_common())}")
    print(f"Made: {walk.ledger.made:,}. Removed: {walk.ledger.removed}.", end=" ")
    print(f"Screens compared: {walk.screens_compared}. Windows freed: {walk.windows_freed}.")
    print("Most processor seconds:", {name: round(s) for name, s in walk.seconds.most_common(12)})
    is_narrow = bool(print_reach(walk)) and options.actions >= LONG
    has_grown = False
    for name in memory[0]:
        figures = [each[name] for each in memory]
        print(f"{name}, after each tenth: {figures}")
        # The least of three, as a cache may hold the last large pass at any one of them.
        has_grown |= name != "MB resident" and min(figures[7:]) > MOST_GROWTH * min(figures[2:5])
    if has_grown:
        print("The most megabytes of arrays are in:", *largest_arrays(), sep="\n  ")
    raise SystemExit(faults > 0 or has_grown or is_narrow)


if __name__ == "__main__":
    main()
