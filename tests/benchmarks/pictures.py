"""Accuracy of preparing pictures: python -m tests.benchmarks.pictures

The figures for other people's files need CNNVIZ_TEST_DATA.
"""

import itertools
import os
from pathlib import Path

import numpy as np

import cnnviz
from cnnviz.files.datasets import load_data
from cnnviz.files.pictures import PICTURE_SUFFIXES, open_picture
from cnnviz.files.prepare import Adjustments, prepare_picture
from cnnviz.files.samples import sample
from tests import scenes

# Tidying was never tuned on the pictures of this seed.
HELD_OUT_SEED = 2027


def close_photos(answer, digits):
    """MNIST test digits that the network gets right at their own size, enlarged and soft."""
    random, test = np.random.default_rng(HELD_OUT_SEED), load_data("mnist").test
    some = random.permutation(len(test))[:1000]
    known = (n for n in some if digits.trace(test.input(n)).prediction == test.labels[n])
    for scene in scenes.CLOSE_PHOTOS:
        numbers = itertools.islice(known, 100)
        wrong = sum(answer(scene(test.pictures[n, 0], random)) != test.labels[n] for n in numbers)
        print(f"Enlarged MNIST digits, {scene.__name__}: {wrong} of 100 misread")


def main():
    digits = cnnviz.load("digits")
    random = np.random.default_rng(0)

    def answer(image, **adjustments):
        prepared = prepare_picture(image, digits, Adjustments(**adjustments))
        return None if prepared.blank else digits.trace(prepared.x).prediction

    drawn = [sample(f"drawn-{digit}") for digit in range(10)]
    right = [answer(s(one.strokes, random)) == one.label for s in scenes.SCENES for one in drawn]
    print(f"Generated pictures of {len(scenes.SCENES)} kinds: {sum(right)} of {len(right)} right")
    blank = [answer(scene((), random)) is None for scene in scenes.PHOTOS for _ in range(5)]
    print(f"Generated empty pages: {sum(blank)} of {len(blank)} called blank")
    close_photos(answer, digits)

    if not os.environ.get("CNNVIZ_TEST_DATA"):
        return
    outside = Path(os.environ["CNNVIZ_TEST_DATA"])
    photos = sorted(outside.glob("photos/*/*"))
    for title, tidy in (("tidied", True), ("only shrunk", False)):
        count = sum(answer(open_picture(p), tidy=tidy) == int(p.parent.name) for p in photos)
        print(f"Photos, {title}: {count} of {len(photos)} right ({count / len(photos):.1%})")
    files = [p for p in outside.glob("formats/*/*") if p.suffix in (*PICTURE_SUFFIXES, ".mpo")]
    print(f"Formats: {len([cnnviz.prepare(path, digits) for path in files])} files prepared")


if __name__ == "__main__":
    main()
