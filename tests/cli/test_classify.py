import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import cnnviz
from cnnviz.cli import main
from cnnviz.cli.classes import parse_label
from cnnviz.errors import UserError
from cnnviz.files.networks.network_file import save_network
from cnnviz.files.samples import sample


def classify(*arguments):
    return CliRunner().invoke(main, ["classify", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def seven(tmp_path):
    sample("mnist-test-0").image.save(tmp_path / "seven.png")
    return tmp_path / "seven.png"


def test_good_files_are_done_beside_bad_ones(tmp_path, seven):
    Image.new("L", (90, 90), 255).save(tmp_path / "blank.png")
    (tmp_path / "empty.png").touch()
    result = classify(tmp_path / "empty.png", seven, tmp_path / "blank.png", "gone.png", "--json")
    assert result.exit_code == 1
    first, second = result.stderr.splitlines()
    assert "empty.png: the file is empty" in first
    assert "gone.png: there is no such file" in second
    good, blank = json.loads(result.stdout)
    assert (good["file"], good["label"], blank["label"]) == (str(seven), "7", None)
    expected = cnnviz.load("digits").trace(np.asarray(Image.open(seven))[None] / 255).probabilities
    np.testing.assert_allclose(good["probabilities"], expected, rtol=1e-4)


def test_a_folder_as_text(tmp_path, seven):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "a folder.png").mkdir()
    result = classify(tmp_path, "--top", 2)
    assert result.exit_code == 0
    assert result.stdout.startswith(f"{seven}: 7 (")
    assert result.stdout.count("%") == 2
    assert "100.0%" not in result.stdout and "(0.0%" not in result.stdout


def test_a_network_with_unknown_scaling_asks_for_it(tmp_path, seven):
    digits = cnnviz.load("digits")
    save_network(replace(digits, preparation=None, classes=()), tmp_path / "bare.cnnviz")
    bare = (seven, "--network", tmp_path / "bare.cnnviz")
    refused = classify(*bare)
    assert refused.exit_code == 1
    assert "--scaling" in refused.stderr
    options = ("--scaling", "-1..1", "--ink", "dark", "--classes", ",".join("abcdefghij"))
    (answer,) = json.loads(classify(*bare, *options, "--json").stdout)
    trace = digits.trace(1 - 2 * (np.asarray(Image.open(seven))[None] / 255))
    np.testing.assert_allclose(answer["probabilities"], trace.probabilities, atol=1e-4)
    assert answer["label"] == "abcdefghij"[trace.prediction]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--std", "0"), "std"),
        (("--mean", "half"), "give numbers"),
        (("--scaling", "imagenet"), "3 channels"),
        (("--classes", "a,b"), "2 class names"),
        (("--classes", "names.txt"), "no such file"),
        (("--rotate", "nan"), "degrees"),
    ],
)
def test_a_bad_option_is_one_line(seven, options, cause):
    result = classify(seven, *options)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_label_is_a_name_before_it_is_a_number():
    network = replace(cnnviz.load("digits"), classes=("9", "tabby, Tabby cat", *"cdefghij"))
    assert [parse_label(text, network) for text in ("9", "tabby cat", "4", None)] == [0, 1, 4, None]
    with pytest.raises(UserError, match="0 to 9"):
        parse_label("10", network)


def test_other_peoples_photos(outside_data):
    results = json.loads(classify(outside_data / "photos", "--json").stdout)
    right = [result["label"] == Path(result["file"]).parent.name for result in results]
    assert right == [True] * 132
