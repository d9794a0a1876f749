"""A walk that ends in kill -9, and leaves an account of what it had made."""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from tests.gui.walking.walk import Walk
from tests.killed import kill


def walk_until_killed(seed, folder, actions, ledger=None):
    """In a process of its own, killed three seconds after its last action. Gives the ledger."""
    passed = folder / "ledger.pickle"
    passed.write_bytes(pickle.dumps(ledger))
    command = [sys.executable, "-m", __name__, str(seed), folder / "files", str(actions), passed]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]) as walker:
        is_done = b"done" in map(bytes.rstrip, walker.stdout)
        kill(walker)
    assert is_done, "the walk failed before the kill"
    return pickle.loads(passed.read_bytes())


def _walk_and_wait(seed, folder, actions, passed):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with Walk(int(seed), Path(folder), pickle.loads(Path(passed).read_bytes())) as walk:
        for _ in range(int(actions)):
            walk.step()
        # A short walk may have made nothing, and a kill would then prove nothing.
        for _ in range(500):
            if walk.ledger.owed:
                break
            walk.step()
        rested = time.monotonic() + 3
        while time.monotonic() < rested:
            time.sleep(0.005)
            QApplication.processEvents()
        walk.ledger.forget_readings()
        Path(passed).write_bytes(pickle.dumps(walk.ledger))
        print("done", flush=True)
        time.sleep(60)


if __name__ == "__main__":
    _walk_and_wait(*sys.argv[1:])
