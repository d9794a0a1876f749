from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnnviz
from cnnviz.errors import UserError
from cnnviz.files.datasets import from_drawings, load_data, load_drawings, save_drawings
from cnnviz.files.prepare import prepare_drawing
from cnnviz.files.samples import sample

FIRST_VERSION = Path(__file__).with_name("symbols-1.json")
ZERO, FOUR = sample("drawn-0").strokes, sample("drawn-4").strokes


def test_drawings_become_what_the_pad_would_give():
    data = from_drawings({"ring": [ZERO] * 10, "chair": [FOUR] * 10 + [()]})
    assert (data.classes, len(data.train), data.skipped) == (("ring", "chair"), 16, 1)
    assert data.test.labels.tolist() == [0, 0, 1, 1]
    digits = cnnviz.load("digits")
    assert data.preparation.tidy
    np.testing.assert_allclose(data.test.input(3), prepare_drawing(FOUR, digits).x, atol=0.002)


@pytest.mark.parametrize(
    ("drawings", "cause"),
    [
        ({"a": [ZERO] * 3}, "two symbols"),
        ({"a": [ZERO] * 3, "b": [FOUR, ()]}, "Draw 'b'"),
        ({"a": [ZERO] * 3, " ": [FOUR] * 3}, "needs a name"),
    ],
)
def test_too_little_to_train_on(drawings, cause):
    with pytest.raises(UserError, match=cause):
        from_drawings(drawings)


def test_saving_keeps_names_order_and_strokes(tmp_path):
    save_drawings({'☂ "<b>"': [FOUR], "../empty": []}, tmp_path / "mine.json")
    loaded = load_drawings(tmp_path / "mine.json")
    assert list(loaded) == ['☂ "<b>"', "../empty"]
    for stroke, original in zip(loaded['☂ "<b>"'][0], FOUR, strict=True):
        np.testing.assert_allclose(stroke, original, atol=1e-4)


def test_the_first_version_still_loads():
    data = load_data(FIRST_VERSION)
    assert data.classes == ("dash", "bar")
    height, width = np.ptp(np.argwhere(data.train.pictures[0, 0]), axis=0) + 1
    assert height <= 4 < width == 20


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "new.json").write_text('{"version": 2, "other": 1}')
    with pytest.raises(UserError, match=r"new\.json: .*version 2"):
        load_drawings(tmp_path / "new.json")


@given(st.integers(0, 140), st.sampled_from([b"", b"[]", b"1e9", b"\xff", b'"', b"[" * 5000]))
def test_damaged_files_load_or_are_refused(tmp_path, place, text):
    content = FIRST_VERSION.read_bytes()
    (tmp_path / "mine.json").write_bytes(content[:place] + text + content[place + 1 :])
    try:
        data = load_data(tmp_path / "mine.json")
    except UserError as error:
        assert "mine.json" in str(error)
    else:
        assert data.input_shape == (1, 28, 28)
