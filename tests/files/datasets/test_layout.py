"""Splits and classes from the structure of folders, and copies of pictures."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cnnviz.core.training.sampling import split_off_validation
from cnnviz.errors import UserError
from cnnviz.files.datasets import load_data
from cnnviz.files.datasets.layout import read_layout
from tests.files.datasets.test_folders import fill, zipped


def understood(counts):
    """The training and test pictures of each class. `a|b` in a path stands for both."""
    paths = []
    for pattern, count in counts.items():
        folders = [()]
        for level in pattern.split("/"):
            folders = [(*above, name) for above in folders for name in level.split("|")]
        paths += [(*folder, f"{n}.png") for folder in folders for n in range(count)]
    found = {}
    for file in read_layout(sorted(paths)).files:
        found.setdefault(file.class_name, [0, 0])[file.for_test] += 1
    return {name: tuple(sizes) for name, sizes in found.items()}


@pytest.mark.parametrize(
    ("counts", "train", "test"),
    [
        ({"train_pets/cat|dog": 10, "test_pets/cat|dog": 5}, 10, 5),
        ({"lernen/cat|dog": 10, "abfragen/cat|dog": 5}, 10, 5),
        ({"a/b/训练/x/cat|dog": 10, "a/b/测试/y/cat|dog": 2}, 10, 2),
        ({"TrainSet/cat|dog": 3, "myTestSet/cat|dog": 9}, 3, 9),
        ({"train/cat|dog": 9, "holdout/cat|dog": 3, "unlabelled": 7}, 9, 3),
        ({"entrenamiento/cat|dog": 10, "validación|prueba/cat|dog": 3}, 13, 3),
        ({"训练/cat|dog": 10, "验证|测试/cat|dog": 2}, 10, 4),
        ({"train/cat|dog": 8, "test/cat|dog": 2, "all/cat|dog": 10}, 8, 2),
        ({"cat|dog/train": 10, "cat|dog/test": 5}, 10, 5),
        ({"cat|dog/opplæring": 10, "cat|dog/prøve": 3}, 10, 3),
        ({"cat|dog/train": 10, "cat|dog/val": 2, "cat|dog/test": 3}, 12, 3),
        ({"cat|dog": 10, "prøve/cat|dog": 3}, 10, 3),
        ({"train/cat|dog": 10, "val/Cats|Dogs": 2, "test/cats|dog_": 3}, 12, 3),
        ({"train/cat|dog/images": 10, "test/images": 30}, 10, 0),
        ({"x/train/cat|dog": 4, "x/test/cat|dog": 2, "train/cat|dog": 4, "test/cat|dog": 2}, 4, 2),
        ({"cat/siamese|persian": 5, "dog/pug|husky": 5}, 10, 0),
        ({"cat|dog/images": 5}, 5, 0),
    ],
)
def test_splits_are_told_by_structure(counts, train, test):
    assert understood(counts) == {"cat": (train, test), "dog": (train, test)}


@pytest.mark.parametrize(
    ("counts", "sizes"),
    [
        ({"bus|car|plane": 10, "train/steam|electric": 5}, (10, 0)),
        ({"bus|car|plane|train/red|blue": 5}, (10, 0)),
        ({"train/bus|car|plane|train": 6, "test/bus|car|plane|train": 2}, (6, 2)),
        ({"bus|car|plane|train/train": 6, "bus|car|plane|train/test": 2}, (6, 2)),
    ],
)
def test_a_class_may_be_called_train(counts, sizes):
    assert understood(counts) == dict.fromkeys(["bus", "car", "plane", "train"], sizes)


def test_uneven_classes_and_a_class_with_no_test_folder():
    outer = {"lære/cat": 40, "lære/dog": 20, "prøve/cat": 10, "prøve/dog": 5}
    assert understood(outer) == {"cat": (40, 10), "dog": (20, 5)}
    inner = {"cat|dog/train": 8, "cat|dog/test": 2, "eel": 3, "fox/train": 4}
    assert understood(inner) == {"cat": (8, 2), "dog": (8, 2), "eel": (3, 0), "fox": (4, 0)}


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({"A|B/cat|dog": 5}, "'A' and 'B' have the same subfolders, 'cat' and 'dog'"),
        ({"lære/cat|dog": 9, "prøve": 5}, "may be 'lære' and 'prøve', or else 'cat' and 'dog'"),
        ({"train/cat|dog": 9, "test/cat|Hund": 3}, "'test' has 'Hund', but .* have 'dog'"),
        ({"train/cat|dog": 9, "test/Katze|Hund": 3}, "'Hund' and 'Katze'"),
    ],
)
def test_a_real_doubt_is_named(counts, cause):
    with pytest.raises(UserError, match=cause):
        understood(counts)


def test_the_account_says_what_was_understood(tmp_path):
    fill(tmp_path, {"lære/cat": 6, "lære/dog": 5, "prøve/cats": 2, "prøve/dog": 1, "prøve/eel": 1})
    (tmp_path / "lære/dog/cut.png").write_bytes(b"\x89PNG")
    (tmp_path / "notes.txt").touch()
    assert load_data(tmp_path).account() == [
        "2 classes, in pictures of 3 × 8 × 8: 11 for training and validation, and 3 for the test.",
        "Classes (training + test): cat (6 + 2), dog (5 + 1).",
        "Training pictures are from 'lære'; test pictures from 'prøve'.",
        "In 'prøve', 'cats' is taken for 'cat'.",
        "Skipped 1 of no picture format: 'notes.txt'.",
        "Skipped 1 of a class with no training pictures: 'prøve/eel/0.png'.",
        "Skipped 1 that cannot be read: 'lære/dog/cut.png'.",
    ]


def test_two_spellings_side_by_side_are_pointed_out(tmp_path):
    data = load_data(fill(tmp_path, {"cat": 2, "cats": 2, "a": 2, "A1": 2}))
    assert data.notes == ("'cat' and 'cats' are taken as two classes.",)


def distinct(pictures):
    return {picture.tobytes() for picture in pictures}


def test_copies_of_training_pictures_are_not_test_pictures(tmp_path):
    root = fill(tmp_path, {"train/a": 5, "train/b": 5, "test/a": 2, "test/b": 2})
    shutil.copy(root / "train/a/0.png", root / "test/a/copy.png")
    Image.open(root / "train/b/1.png").convert("RGBA").save(root / "test/a/saved again.tif")
    data = load_data(root)
    assert (len(data.train), len(data.test)) == (10, 4)
    assert "Skipped 2 of the test split, for being the same as a training" in data.account()[-1]


def test_a_test_split_of_nothing_but_copies_is_replaced(tmp_path):
    shutil.copytree(fill(tmp_path / "train", {"a": 10, "b": 10}), tmp_path / "test")
    data = load_data(tmp_path)
    assert (len(data.train), len(data.test), data.test_is_set_aside) == (16, 4, True)
    assert not distinct(data.train.pictures) & distinct(data.test.pictures)


def test_automatic_splits_keep_copies_on_one_side(tmp_path):
    pictures = np.random.default_rng(0).integers(0, 256, (62, 8, 8), np.uint8)
    np.savez(tmp_path / "thrice.npz", x=np.tile(pictures, (3, 1, 1)), y=[0, 1] * 93)
    data = load_data(tmp_path / "thrice.npz")
    learning, validation = split_off_validation(data)
    parts = data.train.pictures[learning], data.train.pictures[validation], data.test.pictures
    assert [len(part) for part in parts] == [120, 30, 36]
    assert sum(len(distinct(part)) for part in parts) == 62


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_a_zip_that_does_not_say_its_encoding(tmp_path, encoding):
    """macOS also spells ä as two characters."""
    names = ["Ka\u0308fer" if encoding == "utf-8" else "Käfer", "café"]
    raw = [name.encode(encoding) for name in names]
    stand_ins = [letter * len(name) for letter, name in zip("QZ", raw, strict=True)]
    path = Path(zipped(fill(tmp_path / "set", dict.fromkeys(stand_ins, 2))))
    content = path.read_bytes()
    for stand_in, name in zip(stand_ins, raw, strict=True):
        content = content.replace(stand_in.encode(), name)
    path.write_bytes(content)
    assert load_data(path).classes == ("café", "Käfer")
