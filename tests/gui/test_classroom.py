"""Preparing a class and presenting it: moments, dialogs by keyboard, and large text."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QImage, QPainter, QScreen
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QPushButton, QSlider

import cnnviz
from cnnviz.core.architecture import Architecture
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.gui import banner, text_size
from cnnviz.gui.network_dialog import NetworkDialog
from cnnviz.gui.settings import Preferences, peek_settings, read_settings, write_settings
from cnnviz.paint.canvas import Canvas
from cnnviz.story.numbers import number
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Place
from tests.core.test_one_sigmoid import one_sigmoid
from tests.gui.driving import find_spot, point_at, press, settle


def file_dialog(window):
    (dialog,) = [each for each in window.findChildren(QFileDialog) if each.isVisible()]
    return dialog


def save_moments(window, folder, names):
    for label, name in enumerate(names):
        window.session.bench.change("Right answer", label=label)
        window.documents.slide_show.save(folder / f"{name}.moment")
        settle(window)


def test_moments_follow_in_the_order_that_people_count(window, bench, tmp_path):
    save_moments(window, tmp_path, ["part 1", "Part 2", "part 10"])
    (tmp_path / "._part 1.moment").write_bytes(b"a Mac's twin")
    window.entries["present"].do()
    assert "moment 3 of 3" in window.presenter.keys.text()
    for label in (1, 0):
        press(window, Qt.Key_BracketLeft)
        settle(window)
        assert bench.story.trace.label == label
        assert f"moment {label + 1} of 3" in window.presenter.keys.text()
    press(window, Qt.Key_BracketLeft)
    assert "first moment" in window.banner.message.text()


def test_a_damaged_moment_does_not_end_the_show(window, bench, tmp_path):
    save_moments(window, tmp_path, "abc")
    (tmp_path / "b.moment").write_bytes(b"damaged")
    for _ in range(2):
        window.entries["last moment"].do()
        settle(window)
    assert bench.story.trace.label == 0


def test_the_next_moment_is_offered_a_free_name_beside_the_last(window, tmp_path):
    save_moments(window, tmp_path, ["moment 1"])
    window.entries["save"].do()
    assert Path(file_dialog(window).selectedFiles()[0]) == tmp_path / "moment 2.moment"


def test_a_blank_screen_is_black_and_still(window, explore):
    window.entries["present"].do()
    press(window, Qt.Key_Space)
    assert explore.player.playing
    press(window, Qt.Key_B)
    assert not explore.player.playing
    assert window.grab().toImage().pixelColor(200, 200).name() == "#000000"
    window.entries["present"].do()
    window.entries["present"].do()
    assert window.presenter.scene.isVisible()


def test_an_opened_picture_is_shown_and_its_folder_remembered(window, explore, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    Image.linear_gradient("L").save(folder / "a.png")
    window.show_view("build")
    window.entries["open"].do()
    file_dialog(window).fileSelected.emit(str(folder / "a.png"))
    settle(window)
    assert explore.isVisible()
    window.close()
    again = cnnviz.show()
    again.entries["save network"].do()
    assert Path(file_dialog(again).directory().absolutePath()) == folder
    again.close()


@pytest.mark.parametrize("on_cancel", [False, True])
def test_enter_presses_the_primary_button_or_the_focused_one(window, bench, on_cancel):
    window.documents.ask_about_input()
    dialog = window.findChild(NetworkDialog)
    (cancel,) = [each for each in dialog.findChildren(QPushButton) if each.text() == "Cancel"]
    QTest.keyClick(cancel if on_cancel else dialog.scaling, Qt.Key_Return)
    assert not dialog.isVisible()
    assert bench.setup.edited != on_cancel


@pytest.mark.parametrize("words", [1, 8, 18])
def test_a_message_hides_no_control(window, words):
    window.show_view("build")
    window.session.complain("words " * words, [("Do something", print)])
    settle(window)
    for each in window.desk.findChildren(QPushButton):
        # The band that holds its text. A tab's top is blank.
        place = QRect(
            each.mapTo(window, QPoint(0, each.height() // 2 - 10)), QSize(each.width(), 20)
        )
        assert not (each.isVisible() and place.intersects(window.banner.geometry())), each.text()


def test_adjusting_bare_numbers_gives_a_message_and_no_empty_dialog(window):
    window.entries["sandbox"].do()
    settle(window)
    window.entries["adjust"].do()
    assert not window.findChildren(QDialog)
    assert "nothing to adjust" in window.banner.message.text()


def test_a_text_size_is_kept_only_if_the_window_would_fit(window, monkeypatch):
    monkeypatch.setattr(QScreen, "size", lambda _: QSize(3840, 2160))
    text_size.greet(window)
    assert "Text size" in window.banner.message.text()
    window.entries["text size 200"].do()
    monkeypatch.setattr(QScreen, "size", lambda _: QSize(1366, 768))
    window.entries["text size 150"].do()
    assert "would not fit" in window.banner.message.text()
    assert read_settings()[0].text_size == 200
    monkeypatch.setattr(text_size, "in_use", 200)
    monkeypatch.setattr(QScreen, "size", lambda _: QSize(960, 540))
    window.banner.dismiss()
    text_size.greet(window)
    assert "Use 150%" in [each.text() for each in window.banner.findChildren(QPushButton)]


def test_the_text_size_scales_the_next_start(user_folder):
    write_settings(Preferences(text_size=150))
    code = "from cnnviz.gui.start import application; print(application().devicePixelRatio())"
    environment = {key: value for key, value in os.environ.items() if key != text_size.VARIABLE}
    assert float(subprocess.check_output([sys.executable, "-c", code], env=environment)) == 1.5
    (user_folder / "settings.json").write_text("{", encoding="utf-8")
    assert peek_settings().text_size == 100
    assert "could not be read" in read_settings()[1]


def test_offers_at_the_start_take_turns(qapp, user_folder, monkeypatch):
    monkeypatch.setattr(QScreen, "size", lambda _: QSize(3840, 2160))
    user_folder.mkdir(exist_ok=True)
    (user_folder / "settings.json").write_text("{")
    window = cnnviz.show()
    settle(window)
    said = []
    while window.banner.isVisible():
        said.append(window.banner.message.text())
        press(window, Qt.Key_Escape)
    window.close()
    assert ["settings" in said[0], "Text size" in said[1], "New to" in said[2]] == [True] * 3


def test_a_message_moves_aside_for_a_longer_network_name(window, bench):
    window.session.complain("words " * 9)
    commands.open_network(bench, replace(bench.setup.network, name="W" * 24))
    settle(window)
    button = window.network_button
    place = QRect(button.mapTo(window, QPoint(0, 4)), button.size())
    assert not place.intersects(window.banner.geometry())


@pytest.mark.parametrize("title", ["&Play or pause", "&Formula", "&Open the stage further"])
def test_a_menu_entry_for_explore_is_disabled_elsewhere(window, title):
    window.show_view("build")
    (action,) = [a for a in window.findChildren(QAction) if a.text().startswith(title)]
    assert not action.isEnabled()
    window.show_view("explore")
    assert action.isEnabled()


def test_tiny_gradients_are_written_out_and_explained_on_a_small_projector(window, bench):
    bench.change("Right answer", label_is_chosen=True)
    bench.go(Place("backward/conv2/weight/3/13/13"))
    window.toggle_presenting()
    settle(window)
    scene = window.presenter.scene
    with QPainter(image := QImage(scene.size(), QImage.Format_RGB32)) as painter:
        canvas = Canvas(painter, window.session.theme)
        scene.draw(canvas, QRectF(QPoint(), image.size().toSizeF() / scene.zoom()))
    gradients = bench.story.trace["conv2"].param_grads["weight"][3, bench.frame.channel]
    texts = [text for _, text in canvas.texts]
    assert all(number(value, 2) in texts for value in gradients.ravel().tolist())
    assert "nearly zero" in window.presenter.heading.shown[1]


def test_words_and_pad_grow_with_the_window_and_shrink_back(window, explore):
    def sizes():
        settle(window)
        return explore.closeup.caption.zoom(), explore.sidebar.input.pad.width(), window.height()

    small = sizes()
    window.resize(3000, 1800)
    zoom, pad, _ = sizes()
    assert zoom > 1.8 and pad > 2 * small[1]
    window.resize(1280, 720)
    assert sizes() == small


def test_a_clicker_plays_every_topic_and_rests_on_something_to_read(window, bench, explore):
    bench.change("Right answer", label=8)
    window.toggle_presenting()
    rests = {}
    while "update/result" not in rests:
        press(window, Qt.Key_PageDown)
        explore.player.advance(60)
        rests[bench.story.timeline.segment_address(bench.frame.segment)] = bench.frame
    assert next(iter(rests)) == "forward/conv1"
    assert all(frame.progress == 1 for frame in rests.values())
    pooled, pool = rests["forward/pool1"], bench.story.trace["pool1"].output
    assert pool[pooled.at] == pool[pooled.at[0]].max() > 0
    assert rests["forward/softmax"].at == (3,)
    summed = rests["backward/conv1/weight"]
    shares, here = summed.explanation.groups[0].values.ravel(), summed.step % 784
    assert shares[here] != 0 and not shares[here + 1 :].any()


def test_the_arrow_keys_move_a_slider_that_was_clicked(window, bench, explore):
    slider = explore.sidebar.show_page("move").findChild(QSlider)
    settle(window)
    QTest.mouseClick(slider, Qt.LeftButton)
    place = bench.place
    press(window, Qt.Key_Right)
    assert slider.value() == 1 and bench.place == place


def test_a_picture_that_is_hidden_lets_go_of_what_was_pointed_at(window, explore):
    point_at(explore.overview, find_spot(explore.overview, lambda hit: hit.cell))
    assert window.session.pointed
    explore.overview.hide()
    assert window.session.pointed is None


def test_following_a_number_shows_the_channel_that_enter_goes_to(window, bench):
    cell = Cell(ArrayRef("conv3"), (18, 3, 4))
    bench.follow(cell)
    layer = bench.story.trace["conv3"]
    products = abs(layer.input[:, 2:5, 3:6] * layer.params["weight"][18])
    assert bench.frame.channel == products.max(axis=(1, 2)).argmax()
    assert bench.story.chief_source(cell).at[0] == bench.frame.channel


def test_one_sigmoid_can_be_read_as_two_classes(window, bench):
    commands.open_network(bench, one_sigmoid())
    (p,) = bench.story.trace.output
    (offer,) = [b for b in window.banner.findChildren(QPushButton) if "two classes" in b.text()]
    offer.click()
    assert bench.story.trace.probabilities[1] == pytest.approx(p, rel=1e-4)
    assert bench.story.trace.loss is not None


def test_an_imported_logit_can_be_read_as_two_classes(window, bench):
    whole = one_sigmoid()
    architecture = Architecture(whole.input_shape, whole.layers[:-1])
    params = {node.name: whole.params[node.name] for node in architecture}
    logit = replace(whole, architecture=architecture, params=params, training={"imported": "ONNX"})
    commands.open_network(bench, logit)
    (score,) = bench.story.trace.output
    assert "If that is a logit" in window.banner.message.text()
    (offer,) = [b for b in window.banner.findChildren(QPushButton) if "two classes" in b.text()]
    offer.click()
    assert bench.story.trace.probabilities[1] == pytest.approx(1 / (1 + np.exp(-score)), rel=1e-4)


def test_a_name_with_a_dot_gets_its_suffix_and_replaces_nothing_unasked(window, tmp_path):
    def save():
        window.entries["save network"].do()
        dialog = QApplication.activeModalWidget()
        dialog.selectFile(str(tmp_path / "best.v0.5"))
        dialog.accept()
        settle(window)

    save()
    (saved,) = tmp_path.glob("best*")
    assert saved.name == "best.v0.5.cnnviz"
    saved.write_bytes(b"old")
    save()
    assert saved.read_bytes() == b"old"
    assert "already exists" in QApplication.activeModalWidget().windowTitle()


def test_an_error_that_has_been_read_goes_when_the_user_moves_on(window, bench, monkeypatch):
    window.session.complain("That did not work.")
    bench.change("Right answer", label=8)
    assert window.banner.isVisible()
    monkeypatch.setattr(banner, "READING_SECONDS", 0)
    window.session.complain("Nor did that.")
    settle(window)
    assert window.banner.isVisible()
    bench.change("Right answer", label=7)
    assert not window.banner.isVisible()


def test_each_moment_opens_as_it_was_saved_whole_or_at_a_step(window, bench, explore, tmp_path):
    def save(name):
        window.entries["save"].do()
        (dialog := file_dialog(window)).fileSelected.emit(str(tmp_path / f"{name}.moment"))
        dialog.close()
        settle(window)

    def turn(entry):
        window.entries[entry].do()
        settle(window)

    save("1 the first step")
    explore.close_detail()
    save("2 the whole network")
    window.entries["sandbox"].do()
    save("3 the whole sandbox")
    for entry, has_closeup in (("last", 0), ("last", 1), ("next", 0), ("next", 0)):
        turn(f"{entry} moment")
        assert explore.closeup.isVisible() == has_closeup
    window.entries["present"].do()
    for panel in ("overview", "closeup"):
        turn("last moment")
        assert window.presenter.panel == panel


def test_a_file_that_is_opened_over_the_course_map_gets_the_whole_window(window, explore, tmp_path):
    save_moments(window, tmp_path, "a")
    window.show_view("learn")
    window.documents.open(tmp_path / "a.moment")
    settle(window)
    assert explore.sidebar.isVisible() and not window.is_learning
