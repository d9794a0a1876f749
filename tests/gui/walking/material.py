"""The files that a walk finds in its folder: a small one of each kind that cnnviz opens."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image

from cnnviz.core import layers as kinds
from cnnviz.core.architecture import Architecture
from cnnviz.course.classroom.bundles import save_bundle
from cnnviz.files.networks.network_file import save_network
from cnnviz.files.samples import sample
from tests.classes import QUIZ, hand_in
from tests.core.test_one_sigmoid import one_sigmoid
from tests.files.datasets.test_folders import fill
from tests.files.test_teachable import export
from tests.lessons import STORED
from tests.marked import blocks, put, voc_text
from tests.names import MARKUP
from tests.senses import encoded, glides, review_files, tone, write_files
from tests.strategies import randomised
from tests.workbench.material import save_bars

SCRIPT = """
from torch import nn
model = nn.Sequential(nn.Conv2d(1, 2, 5, 4), nn.GELU(), nn.Flatten(), nn.Linear(72, 3))
model(torch.zeros(1, 1, 28, 28))
"""
WEIGHTS = {"0.weight": (2, 1, 5, 5), "0.bias": (2,), "3.weight": (3, 72), "3.bias": (3,)}


def write_material(folder):
    for write in (_inputs, _networks, _data, _lessons):
        write(folder)


def random_weights(shapes):
    """As the content of a .safetensors file."""
    random = np.random.default_rng(0)
    return safetensors.numpy.save(
        {name: random.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    )


def _inputs(folder):
    put(folder / "four.png", sample("mnist-test-4").image.resize((90, 70)))
    put(folder / "cat.jpg", sample("cat").image)
    put(folder / "blank.png", Image.new("L", (30, 20), 255))
    contents = {"broken.png": b"\x89PNG", "names.txt": "<b>no\n=yes\n"}
    write_files(folder, contents | {"word.wav": encoded(tone(300, to=900))})


def _networks(folder):
    save_network(one_sigmoid(), folder / "one sigmoid.cnnviz")
    layers = [
        kinds.Conv(filters=3, size=(2, 5), stride=2, padding=1, dilation=2),
        kinds.BatchNorm(),
        kinds.Dropout(rate=0.5),
        kinds.AveragePool(size=2),
    ]
    no_classifier = randomised(Architecture((3, 17, 30), layers))
    save_network(replace(no_classifier, preparation=None), folder / "no classifier.cnnviz")
    write_files(folder, {"script.py": SCRIPT, "script.safetensors": random_weights(WEIGHTS)})
    export(folder / "teachable")


def _data(folder):
    save_bars(folder)
    fill(folder / "pets", {f"{MARKUP}cats": 12, "dogs & 10": 9})
    for number, (picture, mask, rows) in enumerate(blocks(24)):
        put(folder / f"masks/images/{number}.png", picture)
        put(folder / f"masks/masks/{number}.png", mask)
        put(folder / f"boxes/{number}.png", picture)
        put(folder / f"boxes/{number}.xml", voc_text(rows))
    sounds = {f"{name}/{number}.wav": wave for number, (name, wave) in enumerate(glides(12))}
    write_files(folder / "sounds", sounds)
    review_files(folder / "texts")


def _lessons(folder):
    shutil.copy(Path(__file__).parents[3] / "lessons" / "08-pooling.md", folder)
    shutil.copy(STORED / "lesson-1.md", folder)
    save_bundle(QUIZ, folder / "quiz.lessons", "Quiz")
    for seed, name in enumerate(("Ada", "=<b>Bo")):
        hand_in(folder / "hand-ins" / f"{seed}.handin", name, seed)
