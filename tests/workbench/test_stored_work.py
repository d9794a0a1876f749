"""What is made in Explore is stored, and no later change of the bench takes it away."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cnnviz
from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import Conv, Dense, Flatten
from cnnviz.core.network import Network
from cnnviz.core.terms import PICTURE, ArrayRef, Cell
from cnnviz.files.networks.network_file import save_arrays
from cnnviz.files.samples import sample
from cnnviz.workbench import Workbench
from cnnviz.workbench.explore import commands, shared_arrays, stored
from cnnviz.workbench.explore.keeper import BenchKeeper
from cnnviz.workbench.explore.outlines import outlines
from cnnviz.workbench.explore.sandbox import Sandbox

DIGITS = cnnviz.load("digits")
WEIGHT = Cell(ArrayRef("conv1", "param", "weight"), (0, 0, 1, 1))
SANDBOX_WEIGHT = Cell(ArrayRef("conv", "param", "weight"), (2, 0, 1, 1))
PIXEL = Cell(PICTURE, (0, 4, 4))
STORED = Path(__file__).parent


def start(network=DIGITS):
    """As the window does, but each write is done at once."""
    bench = Workbench(commands.first_setup(network))
    bench.keeper = BenchKeeper(bench, lambda piece, setup, write: write())
    return bench


def line(number):
    return np.array([[0.2, 0.1], [0.3 + number / 1000, 0.9]])


def pieces():
    return [stored.read(key)[0] for key in stored.all_keys()]


def weights_on_disk():
    params = (setup.network.params for setup in pieces())
    return [each["conv1"]["weight"][WEIGHT.at] for each in params if "conv1" in each]


def drawings_on_disk():
    return sorted([each.tolist() for each in setup.strokes] for setup in pieces() if setup.strokes)


def doodle(bench, count=200):
    for number in range(count):
        commands.draw(bench, (line(number),))


REPLACING = {
    "random weights": commands.randomise,
    "a classic filter": lambda bench: commands.use_classic_filter(bench, "conv1", 0, "Blur"),
    "an update": commands.keep_update,
    "the same network": lambda bench: commands.open_network(bench, DIGITS),
    "the sandbox": lambda bench: commands.open_sandbox(bench, Sandbox()),
    "lenet5, and 201 strokes": lambda bench: (
        commands.open_network(bench, cnnviz.load("lenet5")),
        doodle(bench, 201),
    ),
    "twelve later starts": lambda _: [doodle(start(), 1) for _ in range(12)],
    "undo": lambda bench: bench.undo(),
}


@pytest.mark.parametrize("then", REPLACING)
def test_a_typed_weight_outlasts(then):
    bench = start()
    commands.set_number(bench, WEIGHT, 1.25)
    REPLACING[then](bench)
    assert weights_on_disk().count(1.25) == 1


def test_looking_around_stores_nothing():
    bench = start()
    commands.open_sample(bench, sample("drawn-7"))
    commands.open_network(bench, cnnviz.load("lenet5"))
    bench.change("Right answer", label=3)
    commands.open_sandbox(bench, Sandbox(photo="cat", height=16, width=16))
    assert not pieces()


@pytest.mark.parametrize("again", [commands.randomise, commands.keep_update])
def test_the_same_command_again_is_the_same_piece(again):
    bench = start(DIGITS.with_random_weights())
    for _ in range(3):
        again(bench)
    assert weights_on_disk() == [bench.story.trace.value(WEIGHT)]


def test_each_drawing_is_one_piece_with_all_its_strokes():
    bench, lines = start(), [line(number) for number in range(5)]
    commands.draw(bench, (lines[0],))
    commands.draw(bench, (lines[0], lines[1]))
    commands.draw(bench, ())
    commands.draw(bench, (lines[2],))
    commands.open_sample(bench, sample("mnist-test-4"))
    commands.draw(bench, (lines[3],))
    commands.draw(bench, (lines[3], lines[4]))
    bench.undo()
    assert drawings_on_disk() == [[lines[n].tolist() for n in ns] for ns in ([0, 1], [2], [3])]


def test_a_drawing_that_is_wholly_undone_is_kept_whole():
    bench = start()
    commands.draw(bench, (line(0),))
    commands.draw(bench, (line(0), line(1)))
    bench.undo()
    bench.undo()
    assert drawings_on_disk() == [[line(0).tolist(), line(1).tolist()]]


def test_typed_pixels_outlast_a_new_input():
    bench = start()
    commands.set_number(bench, PIXEL, 0.75)
    commands.open_sample(bench, sample("drawn-7"))
    commands.set_number(bench, PIXEL, 0.5)
    assert sorted(setup.pixels[0][1] for setup in pieces()) == [0.5, 0.75]


def test_edits_are_kept_though_the_network_cannot_read_the_picture():
    bench = start()
    commands.open_sample(bench, sample("mnist-test-4"))
    commands.open_network(bench, replace(DIGITS, preparation=None))
    commands.switch_channel(bench, "conv1", 2, False)
    assert bench.outcome.prepared is None
    assert [setup.off for setup in pieces()] == [{("conv1", 2)}]


@pytest.mark.parametrize(
    "away",
    [
        {"photo": "astronaut", "height": 64, "width": 64},
        {"size": 5},
        {"filters": 1},
        {"height": 3},
        {"colour": True},
    ],
)
def test_the_sandboxs_numbers_come_back_and_are_on_disk(away):
    bench = start()
    commands.open_sandbox(bench, Sandbox(filters=3))
    commands.set_number(bench, SANDBOX_WEIGHT, 17)
    commands.set_number(bench, PIXEL, 23)
    for sandbox in (Sandbox(**{"filters": 3} | away), Sandbox(filters=3)):
        commands.open_sandbox(bench, sandbox)
        (piece,) = pieces()
        assert piece.network.params["conv"]["weight"][SANDBOX_WEIGHT.at] == 17
        assert piece.pixels == ((PIXEL.at, 23),)
    assert [bench.story.trace.value(cell) for cell in (SANDBOX_WEIGHT, PIXEL)] == [17, 23]


def test_a_typed_filter_stays_for_another_photo():
    bench = start()
    commands.open_sandbox(bench, Sandbox(photo="cat", filters=3))
    commands.set_number(bench, SANDBOX_WEIGHT, 17)
    commands.open_sandbox(bench, Sandbox(photo="coffee", filters=3))
    assert (bench.story.trace.value(SANDBOX_WEIGHT), bench.setup.source_name) == (17, "coffee")


def reopened(key):
    bench = start()
    bench.keeper.open("Open", *stored.read(key))
    return bench


def test_opened_work_goes_on_in_its_place_unless_another_copy_changed_it():
    commands.set_number(start(), WEIGHT, 1)
    (key,) = stored.all_keys()
    stored.rename(key, "mine")
    first, second = reopened(key), reopened(key)
    commands.set_number(first, WEIGHT, 2)
    assert weights_on_disk() == [2] and outlines()[0].name == "mine"
    commands.set_number(second, WEIGHT, 3)
    commands.set_number(first, WEIGHT, 4)
    assert sorted(weights_on_disk()) == [3, 4]


def test_removed_work_stays_away_until_more_is_made():
    bench = start()
    commands.set_number(bench, WEIGHT, 1)
    stored.remove(*stored.all_keys())
    bench.change("Right answer", label=3)
    bench.keeper.store_place()
    assert not pieces()
    commands.set_number(bench, WEIGHT, 2)
    assert weights_on_disk() == [2]


def large_network():
    layers = [Conv(name="conv1", filters=4, size=3), Flatten(), Dense(units=100), Dense(units=10)]
    return Network.untrained(Architecture((1, 28, 28), layers))


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_large_network_is_written_once_and_goes_with_its_last_piece(user_folder):
    network = large_network()
    bench, whole = start(network), 4 * network.architecture.parameters
    doodle(bench, 1)
    arrays = {path: path.stat().st_mtime_ns for path in user_folder.rglob("*.safetensors")}
    for number in range(10):
        commands.draw(bench, ())
        commands.draw(bench, (line(number),))
    commands.set_number(bench, WEIGHT, 1.25)
    assert arrays == {path: path.stat().st_mtime_ns for path in user_folder.rglob("*.safetensors")}
    assert whole < bytes_in(user_folder) < 1.1 * whole
    assert sum(each.size for each in outlines()) == pytest.approx(bytes_in(user_folder), abs=20)
    *others, last = stored.all_keys()
    for key in others:
        stored.remove(key)
    dense = network.layers[2].name
    assert np.array_equal(
        pieces()[0].network.params[dense]["weight"], network.params[dense]["weight"]
    )
    stored.remove(last)
    assert bytes_in(user_folder) == 0


def test_arrays_that_no_piece_uses_go_unless_a_newer_piece_might(user_folder):
    bench = start(large_network())
    for _ in range(3):
        commands.randomise(bench)
    (used,) = shared_arrays.all_digests()
    shared_arrays.share_large({"left by a kill": np.ones(50_000, np.float32)})
    save_arrays({}, {"work": '{"version": 2}'}, user_folder / "explore" / "newer.moment")
    stored.drop_unused_arrays()
    assert len(shared_arrays.all_digests()) == 2
    assert ["Update cnnviz" in each.problem for each in outlines() if each.problem] == [True]
    stored.remove("explore/newer.moment")
    assert shared_arrays.all_digests() == {used}


def test_the_first_releases_unsaved_work_is_listed_and_so_is_a_damaged_file(user_folder):
    (user_folder / "unsaved").mkdir()
    shutil.copy(STORED / "version-1.moment", user_folder / "unsaved" / "1700000000000000000.moment")
    (user_folder / "unsaved" / "2.moment").write_bytes(b"cut sh")
    sound, damaged = sorted(outlines(), key=lambda each: each.key)
    assert (sound.kind, sound.problem) == ("sandbox", "") and "damaged" in damaged.problem
    assert reopened(sound.key).story.trace.output.shape[1:] == (3, 3)


def test_version_1_of_a_piece_with_shared_arrays_opens(user_folder):
    shutil.copytree(STORED / "explore-1", user_folder / "explore")
    (outline,) = outlines()
    assert (outline.name, outline.about) == ("été", "changed weights, a filter of 3 × 3")
    assert reopened(outline.key).story.trace.value(SANDBOX_WEIGHT) == 17


@pytest.mark.parametrize("over", [" ", "a warm and lovely film"])
def test_one_word_grows_in_its_piece_but_is_not_typed_over(over):
    bench = start(cnnviz.load("sentiment"))
    for text in ("d", "du", "dul", "dull", over):
        commands.write(bench, text)
    assert sorted(piece.source for piece in pieces()) == [over, "dull"]
