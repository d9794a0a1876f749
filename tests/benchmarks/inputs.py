"""Generated inputs for `everything`. Each is made when it is first asked for."""

import shutil
import subprocess
import sys
from functools import cached_property as made_once

import numpy as np
from PIL import Image

import cnnviz
from cnnviz.files.datasets import load_data
from cnnviz.files.samples import sample
from tests import classes, marked, scenes, senses

BLOCK = """
[[layer]]
kind = "conv"
filters = 8
padding = 1
[[layer]]
kind = "relu"
"""
HEAD = """
[[layer]]
kind = "max_pool"
size = 4
[[layer]]
kind = "flatten"
[[layer]]
kind = "dense"
units = 10
[[layer]]
kind = "softmax"
"""
STEP = """
## Step {number}
```stage
network = "digits"
input = "drawn-{digit}"
at = "forward/conv1/0/{number}/10"
```
That window gives {{{{conv1[0, {number}, 10]}}}}.
"""


class Inputs:
    """With `times` = 10, each has ten times the files, pixels, layers, seconds or words."""

    quiz = classes.QUIZ

    def __init__(self, folder, seed, times):
        self.folder, self.seed, self.times = folder, seed, times
        self.side = times**0.5

    def __getitem__(self, name):
        """For command lines: {digit} is that input, and {x12} is 12 or 120."""
        return int(name[1:]) * self.times if name[1:].isdigit() else getattr(self, name)

    def _random(self, name):
        """One input is the same whichever others are asked for."""
        return np.random.default_rng([self.seed, *name.encode()])

    def _saved(self, name, content):
        marked.put(self.folder / name, content)
        return self.folder / name

    def _converted(self, name):
        line = ["convert", self.deep_layers, self.folder / name]
        line += ["--scaling", "0..1", "--ink", "light"] * (not name.endswith(".py"))
        subprocess.run([sys.executable, "-m", "cnnviz", *line], check=True, capture_output=True)
        return self.folder / name

    def _page(self, name, side):
        random = self._random(name)
        page = scenes.squared(sample(f"drawn-{random.integers(10)}").strokes, random)
        return self._saved(name, page.resize((round(side * 4 / 3), round(side))))

    def _sorted(self, name, data, count, suffix, mode="L"):
        """A subfolder for each class."""
        for number in self._random(name).choice(len(data.train), count, replace=True):
            picture = np.squeeze(data.train.pictures[number].transpose(1, 2, 0)).copy()
            picture.flat[:3] = self._noise.integers(0, 8, 3)  # So that few are copies.
            path = f"{name}/{data.classes[data.train.labels[number]]}/{self._noise.bytes(6).hex()}"
            self._saved(f"{path}.{suffix}", Image.fromarray(picture).convert(mode))
        return self.folder / name

    @made_once
    def _noise(self):
        return self._random("noise")

    @made_once
    def mnist(self):
        return load_data("mnist")

    @made_once
    def digit(self):
        return self._page("digit.png", 60 * self.side)

    @made_once
    def photo(self):
        return self._page("photo.jpg", 950 * self.side)

    @made_once
    def aerial(self):
        image = sample(f"aerial-{self.seed % 4}").image
        return self._saved("aerial.jpg", image.resize([round(400 * self.side)] * 2))

    @made_once
    def pages(self):
        for number in range(30 * self.times):
            self._page(f"pages/{number % 2}/{number}.png", 120)
        return self.folder / "pages"

    @made_once
    def few(self):
        return self._sorted("few", self.mnist, 30 * self.times, "png")

    @made_once
    def grey_png(self):
        return self._sorted("grey_png", self.mnist, 2000 * self.times, "png")

    @made_once
    def grey_jpeg(self):
        return self._sorted("grey_jpeg", self.mnist, 2000 * self.times, "jpg")

    def _colour(self, suffix):
        data = load_data("shapes")
        vars(data)["classes"] = cnnviz.load("photos").classes[: len(data.classes)]
        return self._sorted(f"colour_{suffix}", data, 2000 * self.times, suffix, "RGB")

    @made_once
    def colour_png(self):
        return self._colour("png")

    @made_once
    def colour_jpeg(self):
        return self._colour("jpg")

    @made_once
    def zipped(self):
        return shutil.make_archive(self.folder / "zipped", "zip", self.colour_jpeg)

    @made_once
    def _some(self):
        return self.mnist.train.take(self._random("some").permutation(60_000)[: 2000 * self.times])

    @made_once
    def npz(self):
        np.savez_compressed(self.folder / "set.npz", x=self._some.pictures, y=self._some.labels)
        return self.folder / "set.npz"

    @made_once
    def table(self):
        rows = np.column_stack([self._some.labels, self._some.pictures.reshape(-1, 784)])
        return self._saved("set.csv", "\n".join(",".join(map(str, row)) for row in rows.tolist()))

    @made_once
    def boxes(self):
        for number, (picture, _, rows) in enumerate(marked.blocks(200 * self.times, self.seed)):
            self._saved(f"boxes/{number}.png", picture)
            self._saved(f"boxes/{number}.xml", marked.voc_text(rows))
        return self.folder / "boxes"

    @made_once
    def masks(self):
        for number, (picture, mask, _) in enumerate(marked.blocks(200 * self.times, self.seed)):
            self._saved(f"masks/images/{number}.png", picture)
            self._saved(f"masks/masks/{number}.png", mask)
        return self.folder / "masks"

    @made_once
    def sound(self):
        wave = senses.tone(self._random("sound").uniform(200, 900), 3 * self.times, 44_100, 2000)
        return senses.write_files(self.folder, {"s.wav": senses.encoded(wave, 44_100)}) / "s.wav"

    @made_once
    def sounds(self):
        pitches = self._random("sounds").uniform(200, 3000, (200 * self.times, 2))
        files = {
            f"{'rising' if a < b else 'falling'}/{number}.wav": senses.encoded(senses.tone(a, to=b))
            for number, (a, b) in enumerate(pitches)
        }
        return senses.write_files(self.folder / "sounds", files)

    def _words(self, random, count):
        return " ".join(random.choice([*senses.GOOD, *senses.BAD, *senses.THINGS], count))

    @made_once
    def text(self):
        return self._saved("text.txt", self._words(self._random("text"), 1000 * self.times))

    @made_once
    def texts(self):
        random = self._random("texts")
        rows = [f"{self._words(random, 20)},{n % 2}" for n in range(2000 * self.times)]
        return self._saved("texts.csv", "\n".join(["text,label", *rows]))

    @made_once
    def deep_layers(self):
        blocks = BLOCK * (10 * self.times - 2)
        return self._saved("deep.toml", f"version = 1\ninput = [1, 28, 28]\n{blocks}{HEAD}")

    @made_once
    def deep(self):
        return self._converted("deep.cnnviz")

    @made_once
    def onnx(self):
        return self._converted("deep.onnx")

    @made_once
    def script(self):
        return self._converted("deep.py")

    @made_once
    def lesson(self):
        digits = self._random("lesson").integers(10, size=2 * self.times)
        steps = (STEP.format(number=n, digit=digit) for n, digit in enumerate(digits))
        return self._saved("lesson.md", "# Windows\n\nSome windows.\n" + "".join(steps))

    def _handed_in(self, name, trains):
        for number in range(8 * self.times):
            path = self.folder / name / f"Student {number}_assignsubmission_file/a.handin"
            classes.hand_in(path, f"Student {number}", 1000 * self.seed + number, trains)
        return self.folder / name

    @made_once
    def hand_ins(self):
        return self._handed_in("hand_ins", trains=False)

    @made_once
    def trained_hand_ins(self):
        return self._handed_in("trained_hand_ins", trains=True)

    # The rest are for Python's functions.

    @made_once
    def digits(self):
        return cnnviz.load("digits")

    @made_once
    def net(self):
        return cnnviz.load(self.deep)

    @made_once
    def x(self):
        return cnnviz.prepare(self.digit, self.digits)

    @made_once
    def trace(self):
        return self.net.trace(self.x, label=3)

    @made_once
    def split(self):
        return self.mnist.test.take(self._random("split").permutation(10_000)[: 1000 * self.times])

    @property
    def batch(self):
        return self.split.pictures

    @made_once
    def drawings(self):
        random = self._random("drawings")
        return {name: [(random.random((30, 2)),) for _ in range(5 * self.times)] for name in "abcd"}
