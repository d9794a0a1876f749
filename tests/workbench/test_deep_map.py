"""The map of deep features, against traces of single pictures and NumPy's SVD."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import cnnviz
from cnnviz.core import layers as kinds
from cnnviz.core.analysis.projection import MOST_FEATURES, project
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import no_progress
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.datasets.browsing import fair_sample
from cnnviz.files.datasets.bundled import DIGITS, bundled_split
from cnnviz.files.networks import load_design
from cnnviz.workbench.deep_map import MapChoices, MapPictures, deep_map, stage_ends
from cnnviz.workbench.explore.questions.mapping import map_question
from cnnviz.workbench.explore.setup import Setup


@pytest.fixture(scope="module")
def pictures():
    return MapPictures(bundled_split("mnist", "t10k").take(slice(200)), DIGITS, "digits")


def test_it_is_pca_of_what_each_stage_gives(pictures):
    network = cnnviz.load("digits")
    found = deep_map(network, pictures, ("4", "7", "9"))
    assert set(found.labels) == {4, 7, 9}
    traces = [network.trace(pictures.split.input(number)) for number in found.numbers]
    for projection in list(found.stages.values())[1:]:
        features = np.array([trace[projection.layer].output.ravel() for trace in traces], float)
        left, sizes, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
        expected, ours = left[:, :2] * sizes[:2], projection.points
        # Whichever way the plane is turned.
        np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-3 * sizes[0] ** 2)
        assert projection.variance_shown == pytest.approx(sum(sizes[:2] ** 2) / sum(sizes**2), 1e-3)
        apart = np.linalg.norm(features[:, None] - features, axis=2) + 1e9 * np.eye(len(features))
        assert projection.agreement == np.mean(found.labels[apart.argmin(axis=1)] == found.labels)
        np.testing.assert_allclose(projection.place(traces[5]), ours[5], atol=1e-3)
    assert found.stages["Answer"].agreement > found.stages["Pixels"].agreement + 0.1


def test_dragging_an_autoencoders_numbers_does_not_move_the_pictures():
    setup = Setup(cnnviz.load("autoencoder"))
    found = map_question(replace(setup, code_shifts=((0, 9.0),)), MapChoices()).answered().deep_map
    trace = setup.network.trace(found.pictures.split.input(found.numbers[5]))
    for projection in found.stages.values():
        np.testing.assert_allclose(projection.place(trace), projection.points[5], atol=1e-3)


def test_a_map_is_turned_like_an_earlier_one(pictures):
    network = cnnviz.load("digits")
    earlier = deep_map(network, pictures)
    answer = earlier.stages["Answer"]
    answer.points[:] = answer.points[:, ::-1].copy()
    later = deep_map(network, pictures, earlier=earlier)
    np.testing.assert_allclose(later.stages["Answer"].points, answer.points, atol=1e-2)


@pytest.mark.parametrize("shape", [(3, 45, 70), (2, 1, 3000)])
def test_large_maps_are_averaged_alike_for_the_points_and_the_ring(shape):
    network = Network.untrained(Architecture(shape, [kinds.Conv(filters=5, size=1), kinds.ReLU()]))
    inputs = np.random.default_rng(0).random((6, *shape), np.float32)
    for projection in project(network, inputs, np.arange(6) % 2, ["input", "relu1"]):
        assert MOST_FEATURES / 4 < len(projection.mean) <= MOST_FEATURES
        place = projection.place(network.trace(inputs[2]))
        np.testing.assert_allclose(place, projection.points[2], atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 9])
def test_few_pictures_and_a_single_dead_unit_still_give_points(count):
    network = Network.untrained(Architecture((1, 2, 2), [kinds.Flatten(), kinds.Dense(units=1)]))
    blank = np.zeros((count, 1, 2, 2), np.uint8)
    [projection] = project(network, blank, np.zeros(count, int), ["dense1"])
    assert np.array_equal(projection.turned_like(projection).points, np.zeros((count, 2)))


def test_the_last_stage_is_what_the_last_layer_reads():
    ends = stage_ends(load_design("resnet18").architecture)
    assert list(ends.values())[-3:] == ["block3b_relu2", "flatten", "dense"]


def test_pictures_come_from_each_class_in_turn_or_from_no_class(tmp_path):
    with zipfile.ZipFile(tmp_path / "pets.zip", "w") as archive:
        for name, grey, count in (("dogs", 200, 9), ("cats", 50, 2)):
            Image.new("L", (9, 9), grey).save(tmp_path / "one.png")
            for number in range(count):
                archive.write(tmp_path / "one.png", f"{name}/{number}.png")
        archive.writestr("cats/broken.png", "no picture")
    how = (3, 4, 4), Preparation(), 7, 10, no_progress
    split, classes = fair_sample(str(tmp_path / "pets.zip"), *how)
    assert classes == ("cats", "dogs") and np.bincount(split.labels).tolist() == [2, 4]
    assert split.pictures[:, 2, 0, 0].tolist() == [(50, 200)[label] for label in split.labels]
    assert fair_sample(str(tmp_path), *how)[1] == (tmp_path.name,)
    (tmp_path / "one.png").write_text("no picture")
    with pytest.raises(UserError, match="none of its pictures can be read"):
        fair_sample(str(tmp_path), *how)
