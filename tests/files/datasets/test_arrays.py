import gzip
import hashlib
import io
import shutil
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from cnnviz.core.preparation import CLOTHES, HANDWRITING
from cnnviz.errors import UserError
from cnnviz.files.datasets import load_data
from cnnviz.files.datasets.bundled import bundled_split
from cnnviz.files.datasets.shapes import SHAPES, draw_shapes

SOME = bundled_split("mnist", "t10k").take(slice(120))
X, Y = SOME.pictures[:, 0], SOME.labels


def idx(array):
    shape = struct.pack(f">{array.ndim}I", *array.shape)
    return bytes([0, 0, 8, array.ndim]) + shape + array.astype(np.uint8).tobytes()


def from_npz(folder, **arrays):
    np.savez(folder / "set.npz", **arrays)
    return load_data(folder / "set.npz")


def assert_is_the_digits(data):
    assert (data.classes, data.preparation) == (tuple("0123456789"), HANDWRITING)
    np.testing.assert_array_equal(data.train.pictures, SOME.pictures[:100])
    np.testing.assert_array_equal(data.test.pictures, SOME.pictures[100:])
    np.testing.assert_array_equal(data.test.labels, Y[100:])


def test_mnist_has_its_published_sums():
    data = load_data("mnist")
    arrays = (
        data.train.pictures[:, 0],
        data.train.labels,
        data.test.pictures[:, 0],
        data.test.labels,
    )
    sums = [hashlib.md5(idx(array)).hexdigest()[:8] for array in arrays]
    assert sums == ["6bbc9ace", "a25bea73", "2646ac64", "27ae3e4e"]


def test_fashion_is_balanced():
    data = load_data("fashion")
    assert np.bincount(data.train.labels).tolist() == [1000] * 10
    assert np.bincount(data.test.labels).tolist() == [200] * 10
    assert data.classes[data.test.labels[0]] == "Ankle boot"


def test_shapes_are_the_same_each_time_and_are_what_they_are_called():
    shapes = draw_shapes(60, 0)
    np.testing.assert_array_equal(shapes.pictures, draw_shapes(60, 0).pictures)
    # The share of the smallest circle round it that each shape fills, from geometry.
    shares = {
        "circle": 1,
        "square": 0.64,
        "triangle": 0.41,
        "star": 0.42,
        "cross": 0.59,
        "ring": 0.56,
    }
    found = np.zeros(len(SHAPES))
    for picture, label in zip(shapes.pictures.astype(float), shapes.labels, strict=True):
        apart = np.abs(picture - picture[:, :1, :1]).sum(axis=0)
        cells = np.argwhere(apart > apart.max() / 2)
        radius = np.linalg.norm(cells - cells.mean(axis=0), axis=1).max() + 0.3
        found[label] += len(cells) / (np.pi * radius**2) / 10
    np.testing.assert_allclose(found, [shares[name] for name in SHAPES], atol=0.1)


@pytest.mark.parametrize(
    "pictures",
    [X, X[..., None], X[:, None], X.reshape(-1, 784), X / 255, X / 127.5 - 1, X.astype(int), ~X],
    ids=["plain", "last", "first", "flat", "0..1", "-1..1", "int64", "dark ink"],
)
def test_npz_pictures_in_any_layout_and_range(tmp_path, pictures):
    arrays = {"x_train": pictures[:100], "x_test": pictures[100:]}
    assert_is_the_digits(from_npz(tmp_path, **arrays, y_train=Y[:100], y_test=Y[100:]))


@pytest.mark.parametrize(
    "labels", [Y[:, None], np.eye(10)[Y], Y * 1.0, Y.astype(str), Y.astype("S")]
)
def test_npz_labels_in_any_form(tmp_path, labels):
    arrays = {"train_labels": labels[:100], "test_labels": labels[100:]}
    assert_is_the_digits(from_npz(tmp_path, **arrays, train_images=X[:100], X_test=X[100:]))


def test_npz_with_colour_names_and_no_test_split(tmp_path):
    pictures = np.zeros((20, 4, 6, 3), np.uint8)
    pictures[10:, 1, 5, 2] = 255
    names = ["unused", "empty", "blue dot"]
    data = from_npz(tmp_path, x=pictures, y=[1] * 10 + [2] * 10, class_names=names)
    assert (data.classes, data.input_shape) == (("empty", "blue dot"), (3, 4, 6))
    assert data.test.labels.tolist() == [0, 0, 1, 1]
    assert data.test.pictures[:, 2, 1, 5].tolist() == [0, 0, 255, 255]


def test_clothes_are_not_taken_for_handwriting(tmp_path):
    clothes = bundled_split("fashion", "t10k").take(slice(100))
    assert from_npz(tmp_path, x=clothes.pictures, y=clothes.labels).preparation == CLOTHES


def test_arrays_are_fitted_to_another_input(tmp_path):
    plain = from_npz(tmp_path, x=X, y=Y)
    larger = load_data(tmp_path / "set.npz", (3, 56, 56))
    shrunk = larger.test.pictures.reshape(-1, 3, 28, 2, 28, 2).mean(axis=(3, 5))
    assert np.abs(shrunk - plain.test.pictures).mean() < 6


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"weights": X}, "should hold x_train"),
        ({"x_train": X}, "labels are missing"),
        ({"x": X, "y": Y[:5]}, "120 train pictures but 5 labels"),
        ({"x": X, "y": Y + 0.5}, "whole numbers"),
        ({"x": X * np.nan, "y": Y}, "not finite"),
        ({"x": X[:, 0], "y": Y}, "120 × 28"),
        ({"x": X, "y": Y * 0}, "one class"),
        ({"x": X, "y": Y.astype(object)}, "pickled"),
        ({"x": X, "y": Y, "x_test": X[:, :9], "y_test": Y}, "differ in size"),
    ],
)
def test_a_bad_npz_is_named_with_its_cause(tmp_path, arrays, cause):
    with pytest.raises(UserError, match=f"set.npz: .*{cause}"):
        from_npz(tmp_path, **arrays)


@pytest.mark.parametrize(("count", "cause"), [(10**7, "limit"), (10**6, "cut short")])
def test_headers_that_claim_too_much(tmp_path, count, cause):
    header = io.BytesIO()
    described = {"descr": "|u1", "fortran_order": False, "shape": (count, 28, 28)}
    np.lib.format.write_array_header_1_0(header, described)
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as archive:
        archive.writestr("x_train.npy", header.getvalue())
    (tmp_path / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, count, 28, 28))
    for source in (tmp_path / "set.npz", tmp_path):
        with pytest.raises(UserError, match=cause):
            load_data(source)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("{}-{}-idx{}-ubyte.gz", gzip.compress),
        ("{}-{}-idx{}-ubyte.gz", bytes),
        ("my-digits-{}-{}.idx{}-ubyte", bytes),
    ],
)
def test_idx_by_folder_zip_or_any_of_its_files(tmp_path, name, pack):
    folder = tmp_path / "set" / "raw"
    folder.mkdir(parents=True)
    for part, chosen in (("train", slice(100)), ("t10k", slice(100, None))):
        (folder / name.format(part, "images", 3)).write_bytes(pack(idx(X[chosen])))
        (folder / name.format(part, "labels", 1)).write_bytes(pack(idx(Y[chosen])))
    archive = shutil.make_archive(str(folder.parent), "zip", folder.parent)
    for source in (folder.parent, archive, *folder.iterdir()):
        assert_is_the_digits(load_data(source))


def test_emnist_s_pictures_are_set_upright(tmp_path):
    for part, chosen in (("train", slice(100)), ("test", slice(100, None))):
        by_columns = idx(X[chosen].swapaxes(1, 2))
        (tmp_path / f"emnist-digits-{part}-images-idx3-ubyte").write_bytes(by_columns)
        (tmp_path / f"emnist-digits-{part}-labels-idx1-ubyte").write_bytes(idx(Y[chosen]))
    assert_is_the_digits(load_data(tmp_path))


def test_an_unknown_source_lists_the_built_in_ones():
    with pytest.raises(UserError, match="mnist, fashion, shapes"):
        load_data("minst")


def assert_usable_or_refused(source):
    try:
        data = load_data(source)
    except UserError:
        return
    for split in (data.train, data.test):
        assert split.pictures.dtype == np.uint8
        assert split.pictures.shape == (len(split), *data.input_shape)
        assert 0 <= split.labels.min() <= split.labels.max() < len(data.classes)


CHANGES = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=3)


@settings(max_examples=100)
@given(CHANGES, st.sampled_from(["npz", "npy", "idx", "idx.gz"]))
def test_damaged_files_load_or_are_refused(tmp_path, changes, kind):
    def damaged(content):
        content = bytearray(content)
        for place, byte in changes:
            content[place % len(content)] = byte
        return bytes(content)

    x, y = X[:4, :3, :3], np.array([0, 0, 1, 1])
    if kind.startswith("idx"):
        source = tmp_path / "images.idx"
        source.write_bytes(damaged(gzip.compress(idx(x), mtime=0) if "gz" in kind else idx(x)))
        (tmp_path / "labels.idx").write_bytes(idx(y))
    else:
        source = tmp_path / "set.npz"
        np.savez_compressed(source, x=x, y=y)
        with zipfile.ZipFile(source) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        if kind == "npz":
            source.write_bytes(damaged(source.read_bytes()))
        else:
            with zipfile.ZipFile(source, "w") as archive:
                archive.writestr("x.npy", damaged(members["x.npy"]))
                archive.writestr("y.npy", members["y.npy"])
    assert_usable_or_refused(source)


ARRAYS = numpy_strategies.arrays(
    st.sampled_from(["u1", "i8", "f2", "f8", "?", "U1", "S1", "c8"]),
    st.lists(st.sampled_from([0, 1, 3, 4]), max_size=3).map(lambda sides: (4, *sides))
    | st.just(()),
)


@settings(max_examples=150)
@given(ARRAYS, ARRAYS, st.just({}) | st.fixed_dictionaries({"classes": ARRAYS}))
def test_any_arrays_load_or_are_refused(tmp_path, x, y, more):
    np.savez(tmp_path / "set.npz", x=x, y=y, **more)
    assert_usable_or_refused(tmp_path / "set.npz")


@pytest.mark.parametrize(
    ("folders", "is_one_set"),
    [(("MNIST/raw", "FashionMNIST/raw"), False), ((".", "train-images-idx3-ubyte"), True)],
    ids=["torchvision", "kaggle"],
)
def test_idx_files_of_the_same_name_in_two_folders(tmp_path, folders, is_one_set):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "train-images.idx3-ubyte").write_bytes(idx(X))
        (tmp_path / folder / "train-labels.idx1-ubyte").write_bytes(idx(Y))
    if is_one_set:
        assert load_data(tmp_path).classes == tuple("0123456789")
    else:
        with pytest.raises(UserError, match="several sets"):
            load_data(tmp_path)
