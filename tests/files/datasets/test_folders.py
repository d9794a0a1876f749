import os
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

import cnnviz
from cnnviz import limits
from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import Flatten
from cnnviz.core.network import Network
from cnnviz.core.preparation import HANDWRITING, Preparation
from cnnviz.errors import Cancelled, UserError
from cnnviz.files.datasets import folders, load_data
from cnnviz.files.networks.network_file import save_network
from cnnviz.files.samples import sample
from tests import scenes


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def fill(root, counts):
    """Colour noise. Every picture's first byte is the number of its folder in `counts`."""
    random = np.random.default_rng(0)
    for mark, (folder, count) in enumerate(counts.items()):
        for number in range(count):
            pixels = random.integers(0, 256, (8, 8, 3), np.uint8)
            pixels[0, 0, 0] = mark
            save(Image.fromarray(pixels), root / folder / f"{number}.png")
    return root


def contents(data, split):
    """Which folders, by number, gave pictures to which classes."""
    marks = split.pictures[:, 0, 0, 0].tolist()
    return {(mark, data.classes[label]) for mark, label in zip(marks, split.labels, strict=True)}


def zipped(folder):
    return shutil.make_archive(str(folder), "zip", folder)


def test_a_fifth_of_each_class_is_for_testing_and_a_zip_gives_the_same(tmp_path):
    root = fill(tmp_path / "set", {"10": 20, "2": 10, "train": 2})
    data, from_zip = load_data(root), load_data(zipped(root))
    assert (data.name, data.classes, data.input_shape) == ("set", ("2", "10", "train"), (3, 8, 8))
    assert np.bincount(data.test.labels).tolist() == [2, 4, 1]
    assert contents(data, data.train) == {(0, "10"), (1, "2"), (2, "train")}
    assert len({each.tobytes() for each in (*data.train.pictures, *data.test.pictures)}) == 32
    np.testing.assert_array_equal(data.test.pictures, from_zip.test.pictures)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "test"),
        ("outer/inner/Training", "outer/inner/Validation"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("training_set", "test_set"),
        ("Train Dataset", "Test Dataset"),
        ("train_dir", "test_dir"),
        ("train", "test1"),
        (".", "test"),
        ("pets", "test"),
    ],
)
def test_given_splits_are_kept(tmp_path, train, test):
    names = (f"{train}/a", f"{train}/b", f"{test}/a", f"{test}/b/deeper", f"{test}/unknown")
    data = load_data(fill(tmp_path, dict.fromkeys(names, 3)))
    assert contents(data, data.train) == {(0, "a"), (1, "b")}
    assert contents(data, data.test) == {(2, "a"), (3, "b")}
    assert data.skipped == 3


def test_validation_joins_training_where_there_is_a_test_folder(tmp_path):
    data = load_data(fill(tmp_path, {"train/a": 1, "train/b": 1, "val/a": 1, "test/b": 1}))
    assert contents(data, data.train) == {(0, "a"), (1, "b"), (2, "a")}
    assert contents(data, data.test) == {(3, "b")}


def test_an_unlabelled_test_folder_is_skipped(tmp_path):
    data = load_data(fill(tmp_path, {"train/a": 5, "train/b": 5, "test": 4}))
    assert (data.classes, len(data.train), len(data.test), data.skipped) == (("a", "b"), 8, 2, 4)


def test_a_copy_of_the_set_inside_itself_is_no_class(tmp_path):
    names = ("flowers/rose", "flowers/tulip", "flowers/flowers/rose", "flowers/flowers/tulip")
    data = load_data(fill(tmp_path, dict.fromkeys(names, 5)))
    assert contents(data, data.train) == {(0, "rose"), (1, "tulip")} and data.skipped == 10


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_network_can_be_saved_with_names_that_were_not_utf8(tmp_path):
    """As unzip leaves the folders of a zip from Windows."""
    root = fill(tmp_path / os.fsdecode(b"th\xe9"), {os.fsdecode(b"caf\xe9"): 2, "tea": 2})
    data = load_data(root)
    network = replace(cnnviz.load("digits"), description=f"{data.name} {data.classes[0]}")
    save_network(network, tmp_path / "saved.cnnviz")
    assert cnnviz.load(tmp_path / "saved.cnnviz").description == r"th\xe9 caf\xe9"


def test_stray_and_unreadable_files_are_counted(tmp_path):
    counts = {"pets/cat": 5, "pets/dog": 5, "__MACOSX/pets/cat": 2, "pets/.checkpoints": 1, ".": 1}
    root = fill(tmp_path / "set", counts)
    (root / "pets/empty").mkdir()
    (root / "pets/cat/Thumbs.db").write_bytes(b"x")
    (root / "pets/dog/cut.png").write_bytes((root / "0.png").read_bytes()[:70])
    for source in (root, zipped(root)):
        data = load_data(source)
        assert (data.classes, len(data.train), data.skipped) == (("cat", "dog"), 8, 6)


def test_a_zip_with_backslashes(tmp_path):
    root = fill(tmp_path / "set", {"a": 2, "b": 2})
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        for path in root.glob("*/*"):
            archive.writestr(f"set\\{path.parent.name}\\{path.name}", path.read_bytes())
    assert load_data(tmp_path / "old.zip").classes == ("a", "b")


def assert_prepared_alike(data, root):
    architecture = Architecture(data.input_shape, [Flatten(name="flatten")])
    network = Network(architecture, {}, preparation=data.preparation)
    stored = np.concatenate([data.train.pictures, data.test.pictures]) / 255
    for path in root.glob("*/*"):
        assert np.abs(stored - cnnviz.prepare(path, network)).max(axis=(1, 2, 3)).min() < 0.003


def test_scans_of_handwriting_are_tidied_as_a_new_picture_would_be(tmp_path):
    random = np.random.default_rng(0)
    kinds = (scenes.dark_on_light, scenes.hairline, scenes.black_on_transparent, scenes.ruled)
    for digit in "37":
        for scene in kinds:
            image = scene(sample(f"drawn-{digit}").strokes, random)
            save(image, tmp_path / digit / f"{scene.__name__}.png")
    data = load_data(tmp_path)
    assert (data.input_shape, data.preparation) == ((1, 28, 28), HANDWRITING)
    assert_prepared_alike(data, tmp_path)


def test_photos_of_any_size_keep_their_colour(tmp_path):
    for name in ("cat", "coffee"):
        for number, size in enumerate([(200, 90), (70, 120), (100, 100)]):
            save(sample(name).image.resize(size), tmp_path / name / f"{number}.png")
    data = load_data(tmp_path)
    assert (data.input_shape, data.preparation) == ((3, 64, 64), Preparation())
    assert_prepared_alike(data, tmp_path)
    padded = Preparation(resize="pad")
    fitted = load_data(tmp_path, (1, 20, 30), preparation=padded.with_scaling("mnist"))
    assert (fitted.input_shape, fitted.preparation) == ((1, 20, 30), padded)
    assert_prepared_alike(fitted, tmp_path)


@pytest.mark.parametrize(
    "ways",
    [[("red", 0.5), ("blue", 0.5)], [("black", 0.25), ("black", 0.75)]],
    ids=["ink", "place"],
)
def test_tidying_never_removes_what_tells_the_classes_apart(tmp_path, ways):
    for name, (colour, across) in zip("ab", ways, strict=True):
        for digit in range(4):
            ink = scenes.cover(sample(f"drawn-{digit}").strokes, (48, 48), 22, 2, (across, 0.5))
            image = scenes.painted(ink, ImageColor.getrgb(colour))
            save(image, tmp_path / name / f"{digit}.png")
    assert not load_data(tmp_path).preparation.tidy


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({}, "no pictures"),
        ({".": 4}, "subfolder for each class"),
        ({"cat": 4}, "only one class"),
        ({"train": 4, "test1": 4}, "not by class"),
        ({"train/train": 4, "test/test": 4}, "only one class"),
        ({"cat": 1, "dog": 1}, "one picture of each"),
    ],
)
def test_a_folder_that_cannot_be_trained_on(tmp_path, counts, cause):
    with pytest.raises(UserError, match=cause):
        load_data(fill(tmp_path, counts))


def test_too_much_once_resized(tmp_path):
    with pytest.raises(UserError, match="limit is 2 GiB"):
        load_data(fill(tmp_path, {"a": 4, "b": 4}), (3, 10_000, 10_000))


def test_too_many_photos_are_refused_after_a_look_at_two(tmp_path, monkeypatch):
    root = fill(tmp_path, {"a": 20, "b": 20})
    monkeypatch.setattr(limits, "DATA_SET_BYTES", 39 * 3 * 8 * 8)
    read = Mock(wraps=folders.read_if_possible)
    monkeypatch.setattr(folders, "read_if_possible", read)
    with pytest.raises(UserError, match="limit"):
        load_data(root)
    assert read.call_count == 2


def test_a_zip_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DATA_SET_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(4):
            archive.writestr(f"{number}/a.webp", bytes(400_000))
    with pytest.raises(UserError, match="limit"):
        load_data(tmp_path / "bomb.zip")


def test_loading_can_be_cancelled(tmp_path):
    def cancel_late(done):
        if done > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        load_data(fill(tmp_path, {"a": 4, "b": 4}), progress=cancel_late)


@given(st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=4))
def test_damaged_zips_load_or_are_refused(tmp_path, changes):
    path = Path(zipped(fill(tmp_path / "set", {"a": 3, "b": 3})))
    content = bytearray(path.read_bytes())
    for place, byte in changes:
        content[-1 - place] = byte
    path.write_bytes(content)
    try:
        data = load_data(path)
    except UserError as error:
        assert "set.zip" in str(error)
    else:
        assert len(data.train) and len(data.test)


def test_cats_and_dogs(outside_data):
    data = load_data(outside_data / "cats-and-dogs.zip")
    assert (data.classes, data.input_shape) == (("cat", "dog"), (3, 32, 32))
    assert np.bincount(data.test.labels).tolist() == [300, 300]


@pytest.mark.parametrize("change", ["remove", "rename", "add"])
def test_changing_a_picture_moves_at_most_one_other_into_the_test_split(tmp_path, change):
    root = fill(tmp_path / "pets", {"cat": 100, "dog": 100})
    learned = {picture.tobytes() for picture in load_data(root).train.pictures}
    if change == "remove":
        (root / "cat/0.png").unlink()
    elif change == "rename":
        (root / "cat/0.png").rename(root / "cat/tom.png")
    else:
        save(Image.new("RGB", (8, 8), "red"), root / "cat/!.png")
    tested = {picture.tobytes() for picture in load_data(root).test.pictures}
    assert len(tested) == 40 and len(tested & learned) <= (change != "rename")


def test_the_split_is_the_same_at_any_size(tmp_path):
    root = fill(tmp_path / "pets", {"cat": 30, "dog": 30})
    small, large = (load_data(root, (3, side, side)).test.pictures for side in (8, 16))
    assert np.corrcoef(small.ravel(), large[..., ::2, ::2].ravel())[0, 1] > 0.8


def test_a_test_folder_may_differ_in_capitals(tmp_path):
    root = fill(tmp_path / "pets", {"Train/Cat": 3, "Train/dog": 3, "Test/cat": 2, "Test/dog": 2})
    data = load_data(root)
    assert contents(data, data.test) == {(2, "Cat"), (3, "dog")} and not data.skipped


def test_so_may_a_validation_folder_that_joins_training(tmp_path):
    data = load_data(fill(tmp_path, {"train/Cat": 1, "train/Dog": 1, "val/cat": 1, "test/dog": 1}))
    assert contents(data, data.train) == {(0, "Cat"), (1, "Dog"), (2, "Cat")}


def test_only_the_test_pictures_are_fitted_if_asked_and_they_are_the_same(tmp_path):
    root = fill(tmp_path / "set", {"a": 23, "b": 13})
    (root / "a/cut.png").write_bytes((root / "a/1.png").read_bytes()[:60])
    Image.open(root / "b/2.png").save(root / "b/copy.bmp")
    whole, part = (load_data(root, (3, 6, 6), only_test=only) for only in (False, True))
    assert part.account() == whole.account() and not len(part.train.pictures)
    np.testing.assert_array_equal(part.test.pictures, whole.test.pictures)
    np.testing.assert_array_equal(part.test.labels, whole.test.labels)
