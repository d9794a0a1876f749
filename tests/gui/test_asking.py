"""Pointing, clicking, editing, the sandbox, and the slow questions."""

import threading
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

import cnnviz
from cnnviz.core.analysis import attribution
from cnnviz.core.terms import LOSS, PICTURE, ArrayRef, Cell
from cnnviz.files.networks.network_file import save_network
from cnnviz.gui.network_dialog import NetworkDialog
from cnnviz.paint.canvas import Hit
from cnnviz.story.numbers import full
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Place
from tests.gui.driving import choose, click, click_at, find_spot, point_at, press, settle, type_into

WEIGHT = ArrayRef("conv1", "param", "weight")


@pytest.fixture
def scene(explore):
    return explore.closeup.scene


def click_cell(painted, wanted):
    """Click the first number on screen whose cell is as wanted. Gives that cell."""
    point = find_spot(painted, lambda hit: hit.cell and wanted(hit))
    cell = painted.hit(point / painted.zoom()).cell
    click_at(painted, point)
    return cell


def test_pointing_gives_the_value_the_sources_and_the_receptive_field(window, bench, explore):
    cell = Cell(ArrayRef("conv2"), (5, 7, 7))
    before = explore.sidebar.sees.picture.grab().toImage()
    explore.overview.reveal(["pool1", "conv2"])
    overview = explore.overview.overview
    point_at(explore.overview, overview.locate("conv2", cell.at).center())
    value, hint = window.readout.text().splitlines()
    number = full(bench.story.trace.value(cell))
    assert value == f"conv2[5, 7, 7] = {number}  (map 5, row 7, column 7)" and "Orange" in hint
    pool1, maps = explore.overview.column_rect("pool1"), overview.column("pool1").maps
    assert sum(pool1.contains(rect) for rect in explore.overview.lit) == len(maps) > 1
    after = explore.sidebar.sees.picture.grab().toImage()
    changed = [x for x in range(86) for y in range(86) if before.pixel(x, y) != after.pixel(x, y)]
    # Column 7 of conv2 sees input columns 11 to 18, and a pixel here is 3 wide.
    assert (min(changed) / 3, (max(changed) - 1) / 3) == (11, 19)


def test_pointing_at_a_map_moves_the_window_there_until_the_pointer_leaves(bench, explore, scene):
    playhead = bench.playhead
    point_at(
        scene, find_spot(scene, lambda hit: hit.step and hit.cell == Cell(PICTURE, (0, 20, 10)))
    )
    assert scene.frame.at[1:] == (20, 10)
    assert "row 20, column 10" in explore.closeup.heading.shown[1]
    point_at(scene, scene.rect().topLeft())
    assert scene.frame.step == playhead.position


def test_clicking_terms_leads_down_to_a_pixel_and_back_again(window, bench, explore, scene):
    explore.overview.reveal(["conv2"])
    trail = [click_cell(explore.overview, lambda hit: hit.cell.tensor == ArrayRef("conv2"))]
    assert bench.frame.cell == trail[0]
    for layer in ("pool1", "relu1", "conv1"):
        trail.append(click_cell(scene, lambda hit, name=layer: hit.cell.tensor == ArrayRef(name)))
        assert bench.frame.cell == trail[-1]
    assert (
        click_cell(scene, lambda hit: hit.cell.tensor == PICTURE and not hit.step)
        == bench.focus.cell
    )
    for cell in reversed(trail):
        click(explore.closeup.back)
        assert bench.frame.cell == cell
    click(explore.closeup.forward)
    assert bench.frame.cell == trail[1]


def test_enter_follows_a_gradient_up_to_the_loss(window, bench):
    bench.change("Right answer", label=8)
    bench.go(Place("backward/conv1/weight"))
    layers = []
    while bench.frame.cell != Cell(LOSS):
        press(window, Qt.Key_Return)
        layers.append(bench.frame.segment.layer)
        assert len(layers) < 20
    assert layers[:-1] == list(bench.story.trace.layers)[1:]


def test_the_tabs_show_each_part_the_formula_and_the_code(window, bench, explore, scene):
    bench.go(Place("backward/conv2/weight"))
    settle(window)
    tabs, pictures = explore.closeup.tabs.buttons, []
    for name in ("weight", "bias", "input", "formula", "code"):
        click(tabs[name])
        pictures.append(scene.grab().toImage())
        assert name in (bench.frame.segment.part, bench.mode)
    assert all(one != other for one, other in pairwise(pictures))
    click(tabs["turned"])
    assert (bench.frame.segment.part, explore.player.playing) == ("turn", True)
    explore.player.advance(4)
    assert bench.frame.segment.part == "turned"


def test_a_channel_and_a_weight_can_be_picked_in_the_filter_gradient(window, bench, scene):
    bench.go(Place("backward/conv2/weight/4/7/7"))
    click_at(scene, find_spot(scene, lambda hit: hit.channel == 6))
    cell = click_cell(scene, lambda hit: hit.action and hit.cell.at[2:] == (2, 0))
    assert bench.frame.cell == cell == Cell(ArrayRef("conv2", "param_grad", "weight"), (4, 6, 2, 0))
    assert bench.frame.at == (4, 7, 7)


def test_editing_a_weight_changes_everything_downstream_and_undoes(window, bench, explore, scene):
    before = bench.story.trace
    cell = click_cell(scene, lambda hit: hit.cell.tensor == WEIGHT)
    assert window.focusWidget() is explore.editor
    # The box is too narrow for all the digits, and shows the first ones.
    assert explore.editor.cursorPositionAt(QPoint(0, 5)) == 0 and len(explore.editor.text()) > 8
    type_into(explore.editor, "-2,5")
    weight = before["conv1"].params["weight"].copy()
    weight[cell.at] = -2.5
    expected = before.network.with_params({"conv1": {"weight": weight}}).trace(before.input)
    np.testing.assert_array_equal(bench.story.trace["dense"].output, expected["dense"].output)
    bench.follow(cell)
    page = explore.sidebar.show_page("edit")
    type_into(page.value, "two")
    assert "not a number" in window.banner.message.text()
    assert page.value.text() == "−2.5"
    window.entries["undo"].do()
    assert bench.story.trace.value(cell) == before.value(cell)


def test_any_pixel_or_bias_can_be_edited_from_the_keyboard(window, bench, explore):
    press(window, Qt.Key_E)
    page = explore.sidebar.show_page("edit")
    for array, index, value, cell in (
        ("input", "0, 2, 20", 1, Cell(PICTURE, (0, 2, 20))),
        ("dense bias", "7", 99, Cell(ArrayRef("dense", "param", "bias"), (7,))),
    ):
        choose(page.array, array)
        type_into(page.index, index)
        type_into(page.value, str(value))
        assert bench.story.trace.value(cell) == value
    assert explore.sidebar.prediction.answer.text() == "7"


def test_the_menu_swaps_in_a_classic_filter_and_switches_a_channel_off(window, bench, explore):
    def pick(*titles):
        menu = explore.clicks.menu_for("overview", Hit(cell=Cell(ArrayRef("relu1"), (6, 0, 0))))
        for title in titles:
            action = next(action for action in menu.actions() if action.text().startswith(title))
            menu = QMenu.menuInAction(action)
        action.trigger()

    pick("Classic filter", "Sobel, vertical")
    assert bench.story.trace.array(WEIGHT)[6, 0].tolist() == [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]
    pick("Switch conv1 channel 6 off")
    assert not bench.story.trace["pool1"].output[6].any()
    pick("Switch conv1 channel 6 on")
    assert bench.story.trace["pool1"].output[6].any()


def test_the_sliders_move_the_input_and_a_drag_undoes_as_one(window, bench, explore):
    before = bench.story.trace.input
    click(explore.sidebar.tabs.buttons["move"])
    sliders = explore.sidebar.show_page("move").sliders
    for _ in range(3):
        QTest.keyClick(sliders["right"].slider, Qt.Key_Right)
    np.testing.assert_allclose(bench.story.trace.input[..., 3:], before[..., :-3], atol=1e-6)
    for name in ("right", "down", "turn", "scale", "noise"):
        QTest.keyClick(sliders[name].slider, Qt.Key_PageUp)
        assert (bench.story.trace.input != before).any()
        window.entries["undo"].do()
        np.testing.assert_array_equal(bench.story.trace.input, before)


def test_the_sandbox_fills_in_the_formula_and_says_what_is_impossible(window, bench, explore):
    window.entries["sandbox"].do()
    settle(window)
    page = explore.sidebar.show_page("sandbox")
    for name, value in {"height": 32, "width": 32, "stride": 2, "filters": 4}.items():
        page.sliders[name].slider.setValue(value)
    assert page.formula.text() == "⌊(32 − 3 + 2 × 0) / 2⌋ + 1 = 15"
    assert "left over: 1" in page.verdict.text()
    assert bench.story.trace["conv"].output_grad.shape == (4, 15, 15)
    choose(page.source, "Cat")
    QTest.keyClick(page.colour, Qt.Key_Space)
    settle(window)
    assert bench.story.trace.input.shape == (3, 64, 64)
    page.sliders["height"].slider.setValue(2)
    assert "3 cells tall, but its input is only 2" in page.problem.text()
    assert window.size().toTuple() == (1280, 720)


def test_dropout_switches_between_testing_and_training(window, bench, explore):
    commands.open_network(bench, cnnviz.load("colour"))
    settle(window)
    name = next(layer.name for layer in bench.setup.network.layers if layer.kind == "dropout")
    bench.go(Place(f"forward/{name}"))
    settle(window)
    assert bench.story.trace[name].choices is None
    QTest.keyClick(explore.closeup.controls.dropping, Qt.Key_Space)
    settle(window)
    assert bench.story.trace[name].choices.mean() == pytest.approx(0.8, abs=0.03)


def test_nudging_agrees_on_a_weight_and_names_the_kink_on_a_blank_pixel(
    window, bench, explore, scene
):
    bench.change("Right answer", label=8)
    bench.go(Place("backward/conv1/weight"))
    click_at(scene, find_spot(scene, lambda hit: hit.action == ("nudge", "")))
    settle(window)
    nudge = explore.asker.answer.nudge
    assert nudge.measured == pytest.approx(bench.story.trace.value(bench.frame.cell), rel=1e-3)
    bench.follow(Cell(PICTURE, (0, 14, 3)))
    bench.look(mode="nudge")
    settle(window)
    assert "This is a kink" in explore.closeup.caption.shown[0]


def test_why_runs_off_the_gui_thread_for_any_class_and_can_be_cancelled(
    window, bench, explore, monkeypatch, qtbot
):
    click(explore.sidebar.questions.buttons["why"])
    settle(window)
    assert explore.asker.answer.label == 3
    choose(explore.closeup.controls.groups["why"].asked, "8")
    assert explore.asker.answer is None or explore.asker.answer.label == 8
    settle(window)
    expected = attribution.saliency(bench.story.trace, 8)
    np.testing.assert_array_equal(explore.asker.answer.saliency.values, expected)

    def endless(trace, label, ground, progress, *_):
        assert threading.current_thread() is not threading.main_thread()
        while True:
            progress(0.5)

    monkeypatch.setattr(attribution, "occlusion", endless)
    choose(explore.closeup.controls.groups["why"].asked, "5")
    qtbot.waitUntil(lambda: window.activity.title.text().startswith("Blanking"))
    click(window.activity.cancel)
    settle(window)
    assert (explore.asker.answer.label, explore.asker.answer.occlusion) == (5, "Cancelled.")


def test_what_a_filter_detects_is_shown(window, bench, explore, scene):
    bench.go(Place("forward/conv2/3"))
    press(window, Qt.Key_D)
    settle(window)
    assert explore.closeup.heading.shown[:2] == ("What does it detect?", "conv2, filter 3")
    assert len(scene.spots.areas) == 10


def test_an_unknown_scaling_is_asked_for_and_not_guessed(window, bench, tmp_path):
    save_network(replace(bench.setup.network, preparation=None, classes=()), tmp_path / "a.cnnviz")
    window.documents.open(tmp_path / "a.cnnviz")
    settle(window)
    dialog = window.findChild(NetworkDialog)
    click(dialog.use)
    assert bench.story is None and "Choose" in dialog.problem.text()
    choose(dialog.scaling, dialog.scaling.itemText(0))
    choose(dialog.pictures, dialog.pictures.itemText(0))
    dialog.classes.setPlainText("\n".join(f"<b>{n}" for n in range(10)))
    click(dialog.use)
    assert window.explore.sidebar.prediction.answer.text() == "<b>3"


def test_classic_filters_are_offered_only_at_a_convolution(window, bench, explore):
    bench.follow(Cell(PICTURE, (0, 9, 9)))
    page = explore.sidebar.show_page("edit")
    assert page.classic.isEnabled()
    bench.seek(bench.story.position("forward/dense"))
    assert not page.classic.isEnabled()


def test_pointing_just_after_a_change_gives_the_new_number(window, bench, explore):
    picture = explore.sidebar.sees.picture
    point = find_spot(picture, lambda hit: hit.cell == Cell(PICTURE, (0, 2, 20)), step=1)
    commands.set_number(bench, Cell(PICTURE, (0, 2, 20)), 0.5)
    point_at(picture, point)
    assert window.readout.text() == "input[0, 2, 20] = 0.5"
