"""Try an installed cnnviz away from the checkout: it must find all its own files and libraries.

python tests/installed.py           # the wheel that this Python has installed
python tests/installed.py FOLDER    # the packaged app, whose two programs are in FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

os.environ["QT_QPA_PLATFORM"] = "offscreen"

import cnnviz
from cnnviz.files.samples import sample
from cnnviz.files.storage.places import asset, bundled

KERAS = Path(__file__).resolve().parent / "files" / "interop" / "saved" / "branches_3_16_0.keras"
IS_PACKAGED = len(sys.argv) > 1
PROGRAMS = Path(sys.argv[1]).resolve() if IS_PACKAGED else Path(sys.executable).parent
PICTURE = "sept été.png"
TRAIN = ("train", "digits", "--data", "mnist", "--epochs", 1, "--amount", 4000)


def command(*arguments, program="cnnviz"):
    alone = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    line = [PROGRAMS / program, *map(str, arguments)]
    return subprocess.check_output(line, text=True, env=alone | {"PATH": ""})


def result(*arguments):
    return json.loads(command(*arguments, "--json"))


def try_inputs():
    assert result("classify", PICTURE)[0]["label"] == "7"
    assert result("detect", PICTURE)[0]["text"] == "7"
    three = asset("samples", "spoken-3.ogg")
    assert result("classify", three, "--network", "spoken")[0]["label"] == "3"
    with Image.open(PICTURE) as seven:
        pillow_heif.from_pillow(seven.convert("RGB").resize((112, 112))).save("seven.heic")
    assert result("classify", "seven.heic")[0]["label"] == "7"


def try_networks():
    command("convert", "digits", "digits.onnx")
    assert result("classify", PICTURE, "--network", "digits.onnx")[0]["label"] == "7"
    assert result("summary", KERAS)["parameters"] == cnnviz.load(KERAS).architecture.parameters
    assert result("summary", "resnet18")["parameters"] == 11_689_512


def try_exports():
    command("export", PICTURE, "--out", "maps", "--format", "svg")
    assert Path("maps", "conv1.svg").exists()
    net = cnnviz.load("digits")
    trace = net.trace(cnnviz.prepare(PICTURE, net))
    for mode in ("code", "formula"):
        command("export", PICTURE, "--out", mode, "--at", "forward/conv1/0/9/9", "--mode", mode)
        with Image.open(next(Path(mode).glob("*.png"))) as made:
            expected = cnnviz.moment(trace, "forward/conv1/0/9/9", mode=mode)
            assert np.array_equal(made.convert("RGB"), expected.convert("RGB")), mode


def try_training(cache):
    assert result(*TRAIN, "--out", "mine.cnnviz")["test_accuracy"] > 0.8
    compiled = {file: file.stat().st_mtime_ns for file in cache.rglob("*.nb?")}
    assert compiled
    # The other program, started in another folder, compiles nothing again.
    with chdir("maps"):
        command(*TRAIN, "--out", "again.cnnviz", program="cnnviz-window")
        assert Path("again.cnnviz").exists()
    assert compiled == {file: file.stat().st_mtime_ns for file in cache.rglob("*.nb?")}


def try_lessons():
    """Between them, these play in the real window's Learn, Explore, Build and Train."""
    assert len(result("lessons")) == 30
    command("lessons", "check", *bundled("lessons").glob("1[68]*.md"))


def try_python():
    assert "site-packages" in cnnviz.__file__
    window = cnnviz.show()
    assert window.explore.sidebar.prediction.answer.text() == "3"
    for name in window.VIEWS:
        window.show_view(name)
        assert not window.grab().isNull()
    window.close()


def main(folder):
    os.environ["CNNVIZ_HOME"] = str(folder / "home")
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    sample("mnist-test-0").image.save(PICTURE)
    try_inputs()
    try_networks()
    try_exports()
    try_training(folder / "kernels")
    try_lessons()
    if not IS_PACKAGED:
        try_python()
    print(f"The installed {command('--version').strip()} works.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(Path(scratch))
