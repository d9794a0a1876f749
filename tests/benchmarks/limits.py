"""How soon input past each limit is refused, by the real command under a 2 GB memory cap.

python -m tests.benchmarks.limits [WORD]

Each time is the best of three runs, from starting Python to its exit. With a word, only the cases
whose titles hold it are run. It needs Linux and 1.5 GB of temporary space.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from cnnviz.files.samples import sample
from tests.oversize import CASES, DATA, TRAIN, Case, write_case

CAP = 2 * 10**9
SECONDS = 2.0
ORDINARY = (
    "classify seven.png",
    "explain seven.png --layer conv1 --at 0,9,9",
    "export seven.png --out maps",
    "animate seven.png --layer pool3 --phase forward --out pool.gif",
    "summary vgg16",
    "convert digits digits.onnx",
    "classify seven.png --network digits.onnx",
    "train digits --data fashion --epochs 1 --out clothes.cnnviz",
    "evaluate digits --data mnist",
    "lessons",
)


def many_photos(folder):
    """180,000 photos of 12 megapixels: in each of four classes, hard links to one file."""
    pixels = np.asarray(sample("cat").image.resize((4000, 3000)))
    grain = np.random.default_rng(0).integers(0, 12, pixels.shape, np.uint8)
    photo = Image.fromarray(np.minimum(pixels, 243) + grain)
    for name in "abcd":
        (folder / name).mkdir(parents=True)
        photo.save(folder / name / "0.jpg", quality=92)
        for number in range(1, 45_000):
            os.link(folder / name / "0.jpg", folder / name / f"{number}.jpg")


PHOTOS = Case("data: 180,000 photos of 12 megapixels", "photos", many_photos, TRAIN, DATA)


def _children_seconds():
    return os.times().children_user + os.times().children_system


def capped(command, folder):
    """The time taken, the processor's time, and the finished process."""
    began, used = time.perf_counter(), _children_seconds()
    done = subprocess.run(
        [sys.executable, "-m", "cnnviz", *command.split()],
        cwd=folder,
        env=os.environ | {"CNNVIZ_HOME": str(folder / "home")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        capture_output=True,
        text=True,
        timeout=300,
    )
    return time.perf_counter() - began, _children_seconds() - used, done


def refuses(case):
    with tempfile.TemporaryDirectory() as folder:
        command = write_case(case, Path(folder))
        runs = [capped(command, Path(folder)) for _ in range(3)]
    seconds, processor, done = min(runs, key=lambda run: run[0])
    lines = done.stderr.splitlines() or [""]
    good = done.returncode == 1 and len(lines) == 1 and case.cause in lines[0] and seconds < SECONDS
    times = f"{seconds:5.2f} s ({processor:.2f} s of CPU)"
    print(f"{'ok' if good else 'FAIL':4} {times}  {case.title}: {lines[-1][:100]}")
    return good


def works(command, folder):
    *_, done = capped(command, folder)
    print(f"{'FAIL' if done.returncode else 'ok':4} under the cap: cnnviz {command}")
    return not done.returncode


if __name__ == "__main__":
    word = " ".join(sys.argv[1:])
    results = [refuses(case) for case in (*CASES, PHOTOS) if word in case.title]
    with tempfile.TemporaryDirectory() as temporary:
        sample("mnist-test-0").image.save(Path(temporary, "seven.png"))
        results += [works(command, Path(temporary)) for command in ORDINARY if word in "ordinary"]
    sys.exit(not all(results))
