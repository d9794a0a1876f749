"""Boxes and masks from the command line, in the files' own pixels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

import cnnviz
from cnnviz.cli import main
from cnnviz.core.boxes import ious
from cnnviz.core.tasks import Detection
from cnnviz.files import finding
from cnnviz.files.aerial import aerial_picture
from cnnviz.files.networks.network_file import save_network
from cnnviz.files.prepare import prepare_drawing
from cnnviz.files.prepare.regions import in_picture
from cnnviz.files.prepare.tidying.morphology import connected_components
from cnnviz.files.samples import NUMBERS, sample, samples_for
from cnnviz.workbench import Workbench
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.moments import read_moment, save_moment
from tests.marked import blocks, put, voc_text


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in line else result.output


def written(lines, size, height, pen=0.05, paper=235, ink=30):
    """Each line is its left, its top and its digits. Gives the page and the digits' boxes."""
    page, boxes = Image.new("L", size, paper), []
    for left, top, text in lines:
        for digit in text:
            strokes = sample(f"drawn-{digit}").strokes
            low, high = np.vstack(strokes).min(axis=0), np.vstack(strokes).max(axis=0)
            scale, width = height / (high - low)[1], max(2, round(pen * height))
            for stroke in strokes:
                points = ((stroke - low) * scale + (left, top)).ravel().tolist()
                ImageDraw.Draw(page).line(points, ink, width, "curve")
            right = left + (high - low)[0] * scale
            boxes.append(
                np.add([left, top, right, top + height], np.array([-1, -1, 1, 1]) * width / 2)
            )
            left = right + 0.25 * height
    return page, np.array(boxes)


@pytest.mark.parametrize(
    ("lines", "size", "height", "look"),
    [
        ([(20, 12, "2068")], (150, 50), 26, {}),
        ([(2100, 300, "957")], (3000, 2000), 110, {"pen": 0.04}),
        ([(30, 40, "58"), (60, 230, "9043")], (600, 400), 120, {"paper": 20, "ink": 240}),
        ([(20, 25, "23456789023456789023")], (1300, 110), 60, {"pen": 0.1}),
    ],
    ids=["tiny", "far away", "chalk in two lines", "long"],
)
def test_a_number_is_read_with_boxes_in_the_file_s_own_pixels(lines, size, height, look):
    page, boxes = written(lines, size, height, **look)
    page.save("page.png")
    [result] = run("detect page.png --json")
    assert result["file"] == "page.png" and result["text"] == "".join(text for *_, text in lines)
    assert ious([each["box"] for each in result["boxes"]], boxes).diagonal().min() > 0.6


def test_a_row_of_ones_is_not_taken_for_ruled_lines():
    page = Image.new("L", (260, 120), 255)
    for left in range(30, 240, 40):
        ImageDraw.Draw(page).line([left + 4, 15, left, 105], 0, 5)
    levels = cnnviz.prepare(page, cnnviz.load("numbers"))[0]
    assert len(connected_components(levels > 0.5)) == 6


def test_the_samples_are_read_and_an_empty_pad_has_no_box():
    network = cnnviz.load("numbers")
    for each, text in zip(samples_for(network), NUMBERS, strict=True):
        prepared = each.prepared(network)
        boxes = network.trace(prepared.x).answer
        [line] = boxes.lines()
        assert "".join(map(str, boxes.labels[line])) == text
        corners, points = (
            in_picture(boxes.corners, prepared.region),
            np.vstack(each.strokes),
        )
        assert corners[:, :2].min(axis=0) == pytest.approx(points.min(axis=0), abs=0.09)
        assert corners[:, 2:].max(axis=0) == pytest.approx(points.max(axis=0), abs=0.09)
    assert not len(network.trace(np.zeros(network.input_shape)).answer)


def test_thresholds_bad_files_and_wrong_networks():
    written([(20, 20, "48")], (200, 120), 80)[0].save("a.png")
    Path("b.png").write_text("no picture")
    assert len(run("detect a.png --overlap 1 --json")[0]["boxes"]) > 2
    assert run("detect a.png b.png --score 1 --json", 1) == [
        {"file": "a.png", "text": "", "boxes": []}
    ]
    assert run("detect a.png").startswith("a.png: 48\n  4 (")
    assert "not a trained detector" in run("detect a.png --network digits", 1)
    assert "not in a class for each pixel" in run("segment a.png --out o --network numbers", 1)
    assert "cnnviz detect" in run("classify a.png --network numbers", 1)
    assert "cnnviz segment" in run("classify a.png --network roads", 1)


def test_roads_are_found_at_any_size_and_nothing_is_written_over():
    picture, roads = aerial_picture(0)
    picture.crop((0, 0, 201, 143)).save("town.png")
    picture.resize((3, 1)).save("town.jpg")
    first, second = run("segment town.png town.jpg --out masks --json")
    found, roads = np.asarray(Image.open("masks/town.png")), roads[:143, :201]
    assert (found & roads).sum() / (found | roads).sum() > 0.55
    assert first["shares"]["road"] == found.mean() and Image.open(second["mask"]).size == (3, 1)
    changed = np.asarray(Image.open("masks/town-overlay.png")) != np.asarray(Image.open("town.png"))
    np.testing.assert_array_equal(changed.any(axis=2), found)
    assert "--force" in run("segment town.png --out masks", 1)
    assert "one of the pictures" in run("segment town.png --out . --force", 1)


def test_pieces_leave_no_seams(monkeypatch):
    picture = Image.fromarray(np.hstack([aerial_picture(seed)[0] for seed in range(2)]))
    whole = cnnviz.segment(picture, network := cnnviz.load("roads"))
    monkeypatch.setattr(finding, "PIECE", 64)
    assert whole.any() and np.mean(cnnviz.segment(picture, network) != whole) < 1e-4


@pytest.mark.parametrize(("option", "mirrors"), [("", True), ("--no-mirror", False)])
def test_masks_are_mirrored_unless_that_is_overruled(option, mirrors, monkeypatch):
    for n, (picture, mask, _) in enumerate(blocks(10)):
        put(Path(f"set/images/{n}.png"), picture)
        put(Path(f"set/masks/{n}.png"), mask)
    chosen = []

    def stop(network, data, settings, **more):
        chosen.append(settings.augmentation)
        raise cnnviz.UserError("That is enough.")

    monkeypatch.setattr("cnnviz.core.training.Run", stop)
    run(f"train unet --data set --classes ground,box,bar --out a.cnnviz {option}", 1)
    assert chosen[0].mirror == mirrors and chosen[0].zoom


def test_the_data_and_the_network_decide_the_task():
    for n, (picture, mask, rows) in enumerate(blocks(30)):
        split = "train" if n < 24 else "test"
        put(Path(f"set/{split}/images/{n}.png"), picture)
        put(Path(f"set/{split}/masks/{n}.png"), mask)
        put(Path(f"set/{split}/images/{n}.xml"), voc_text(rows))
    for architecture, key in {"detector": "map50", "unet": "iou"}.items():
        line = f"train {architecture} --data set --epochs 25 --threads 1 --out {key}.cnnviz --json"
        score = run(line)[f"test_{key}"]
        assert score > 0.2
        assert run(f"evaluate {key}.cnnviz --data set --json") == {key: score, "count": 6}
    run("segment set/test/images --network iou.cnnviz --out found")
    found, true = (
        np.array([Image.open(f"{folder}/{n}.png") for n in range(24, 30)])
        for folder in ("found", "set/test/masks")
    )
    shares = [
        ((found == n) & (true == n)).sum() / ((found == n) | (true == n)).sum() for n in (1, 2)
    ]
    assert np.mean(shares) == pytest.approx(score, abs=0.005)
    assert "built-in detector" in run("train digits --data set --out no.cnnviz", 1)
    assert "classes to boxes, but digits" in run("evaluate digits --data set", 1)


def test_files_and_onnx_keep_the_task():
    numbers = cnnviz.load("numbers")
    save_network(replace(numbers, stated_task=Detection(least_score=0.6)), Path("strict.cnnviz"))
    run("convert strict.cnnviz strict.onnx")
    run("convert roads roads.onnx")
    assert cnnviz.load("strict.onnx").task == Detection(least_score=0.6)
    assert cnnviz.load("strict.onnx").preparation == numbers.preparation
    assert cnnviz.load("roads.onnx").task.weights == cnnviz.load("roads").task.weights != ()


@pytest.mark.parametrize("name", ["numbers", "roads"])
def test_a_moment_keeps_the_task(name):
    network = cnnviz.load(name)
    bench = Workbench(commands.first_setup(network))
    save_moment(bench.outcome, bench.place, Path("kept.moment"))
    setup, _ = read_moment(Path("kept.moment"))
    assert setup.network.task == network.task
    assert setup.network.preparation == network.preparation


def test_samples_are_taken_by_name_unless_a_file_has_it():
    results = run("detect number-0 number-1 number-2 number-3 drawn-7 --json")
    assert [result["text"] for result in results] == [*NUMBERS, "7"]
    run("segment aerial-0 --out masks")
    found, true = np.asarray(Image.open("masks/aerial-0.png")), sample("aerial-0").mask[1]
    assert (found & true).sum() > 0.4 * (found | true).sum()
    assert run("classify drawn-3 --json")[0]["label"] == "3"
    assert "spoken-1 is not a picture" in run("detect spoken-1", status=1)
    written([(20, 20, "58")], (200, 100), 50)[0].save("number-0", "PNG")
    assert run("detect number-0 --json")[0]["text"] == "58"


@pytest.mark.parametrize("count", [3, 4, 5])
@pytest.mark.parametrize("gap", [0.3, 0.4, 0.5])
def test_bare_ones_close_together_are_counted_on_a_page_and_on_the_pad(count, gap):
    network, places = cnnviz.load("numbers"), 1 + 0.5 * gap * np.arange(count)
    strokes, page = (
        tuple(np.array([[x, 0.25], [x, 0.75]]) for x in places),
        Image.new("L", (600, 200)),
    )
    for stroke in strokes:
        ImageDraw.Draw(page).line((200 * stroke).ravel().tolist(), 255, 6)
    found = cnnviz.detect(page, network)
    assert [each.label for each in found] == ["1"] * count
    assert [(each.box[0] + each.box[2]) / 400 for each in found] == pytest.approx(places, abs=0.05)
    prepared = prepare_drawing(strokes, network)
    corners = in_picture(network.trace(prepared.x).answer.corners, prepared.region)
    assert sorted(corners[:, ::2].mean(axis=1)) == pytest.approx(places, abs=0.05)
