"""The input: the pad, pictures, samples and the prediction."""

import gzip
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from PIL.ImageQt import ImageQt
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QFocusEvent, QGuiApplication, QInputDevice, QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QWidget

from cnnviz.files.prepare import Adjustments
from cnnviz.gui.explore.adjust_dialog import AdjustDialog
from tests.gui.driving import LEFT, NONE, choose, click, drag, draw, mouse, point_at, settle
from tests.names import MARKUP

SEVEN = [[(0.25, 0.2), (0.75, 0.2), (0.45, 0.85)]]
ONE = [[(0.5, 0.15), (0.5, 0.85)]]


@pytest.fixture
def pad(window):
    return window.findChild(QWidget, "pad")


def answer(window):
    return window.findChild(QLabel, "prediction").text()


def picture_of_seven():
    image = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(image).line([(120, 40), (190, 40), (145, 160)], "navy", 10)
    return image


def test_the_first_screen_has_a_sample_and_each_public_name_once(window):
    assert answer(window) == "3"
    assert QApplication.activeModalWidget() is None
    for name in (*window.VIEWS, "explore"):
        window.show_view(name)
    window.toggle_presenting()
    settle(window)
    for name in ("pad", "clear", "prediction"):
        assert len(window.findChildren(QWidget, name)) == 1


def test_the_prediction_is_ready_when_the_pen_lifts_and_an_empty_pad_has_none(window, pad):
    draw(pad, SEVEN)
    assert answer(window) == "7"
    click(window.findChild(QAbstractButton, "clear"))
    assert answer(window) == ""
    assert window.session.bench.story is None
    draw(pad, ONE)
    assert answer(window) == "1"


def test_the_maps_follow_the_pen_before_it_lifts_and_a_stroke_undoes_as_one(window, bench, pad):
    click(window.explore.sidebar.input.clear)
    mouse(pad, QEvent.Type.MouseButtonPress, QPointF(50, 40), LEFT, LEFT)
    maps = []
    for point in (QPointF(140, 40), QPointF(90, 160)):
        mouse(pad, QEvent.Type.MouseMove, point, NONE, LEFT)
        settle(window)
        maps.append(bench.story.trace["conv3"].output)
    assert (maps[0] != maps[1]).any()
    mouse(pad, QEvent.Type.MouseButtonRelease, QPointF(90, 160), LEFT)
    click(window.explore.sidebar.input.undo)
    assert bench.setup.strokes == ()


def test_erasing_the_bar_turns_a_seven_into_a_one(window, pad):
    draw(pad, [[(0.2, 0.2), (0.7, 0.2)], [(0.7, 0.2), (0.55, 0.85)]])
    assert answer(window) == "7"
    click(window.explore.sidebar.input.erase)
    draw(pad, [[(x, 0.2) for x in np.linspace(0.15, 0.7, 20)]])
    assert answer(window) == "1"


def test_a_quick_eraser_cuts_what_lies_between_two_events(window, bench, pad):
    draw(pad, [[(0.5, 0.1), (0.5, 0.9)]])
    draw(pad, [[(0.1, 0.5), (0.9, 0.5)]], Qt.RightButton)
    upper, lower = bench.setup.strokes
    assert upper[:, 1].max() < 0.46 and lower[:, 1].min() > 0.54


def test_a_finger_and_the_keyboard_can_draw(window, pad):
    screen = QTest.createTouchDevice(QInputDevice.DeviceType.TouchScreen)
    handle = window.windowHandle()
    top, bottom = (pad.mapTo(window, QPoint(90, y)) for y in (30, 150))
    QTest.touchEvent(handle, screen).press(0, top, handle).commit()
    QTest.touchEvent(handle, screen).move(0, bottom, handle).commit()
    QTest.touchEvent(handle, screen).release(0, bottom, handle).commit()
    assert answer(window) == "1"
    click(window.explore.sidebar.input.clear)
    pad.setFocus()
    for key in [Qt.Key_Right] * 6 + [Qt.Key_Down, Qt.Key_Down, Qt.Key_Left] * 4:
        QApplication.sendEvent(pad, QKeyEvent(QEvent.Type.KeyPress, key, Qt.ShiftModifier))
    QTest.keyRelease(pad, Qt.Key_Shift)
    assert answer(window) == "7"


def test_without_tidying_a_small_drawing_stays_in_its_corner(window, bench, pad):
    draw(pad, [[(0.05, 0.05), (0.25, 0.05), (0.1, 0.3)]])
    assert answer(window) == "7"
    QTest.keyClick(window.explore.sidebar.sees.tidy, Qt.Key_Space)
    ink = bench.story.trace.input[0]
    assert ink[:10, :10].sum() == ink.sum() > 0


@pytest.mark.parametrize("way", ["open", "drop", "paste"])
def test_a_picture_comes_in_by_any_way(window, tmp_path, way):
    path = tmp_path / f"sève {MARKUP}.png"
    picture_of_seven().save(path)
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    if way == "open":
        window.documents.open(path)
    elif way == "drop":
        window.dropEvent(QDropEvent(QPointF(9, 9), Qt.CopyAction, data, LEFT, Qt.NoModifier))
    else:
        QGuiApplication.clipboard().setImage(ImageQt(picture_of_seven()).copy())
        window.entries["paste"].do()
        QGuiApplication.clipboard().clear()
    settle(window)
    assert answer(window) == "7"


@pytest.mark.parametrize("name", ["a.png", "a.cnnviz", "a.moment", "a.onnx", "a.toml"])
def test_a_file_that_cannot_be_read_gives_a_message_and_changes_nothing(
    window, bench, tmp_path, name
):
    (tmp_path / name).write_bytes(b"\x89PNG cut short")
    before = bench.outcome
    window.documents.open(tmp_path / name)
    settle(window)
    assert window.banner.isVisible()
    assert name in window.banner.message.text()
    assert bench.outcome is before


def test_a_sideways_picture_is_mended_in_the_stages_dialog(window, bench, tmp_path):
    both = Image.new("RGB", (600, 200), "white")
    both.paste(picture_of_seven())
    ImageDraw.Draw(both).ellipse((400, 30, 490, 170), outline="navy", width=10)
    both.rotate(90, expand=True).save(tmp_path / "two.png")
    window.documents.open(tmp_path / "two.png")
    settle(window)
    click(window.explore.sidebar.sees.adjust)
    dialog = window.findChild(AdjustDialog)
    click(dialog.quarter)
    settle(window)
    large = dialog.stages.large
    for left, right, digit in ((0, 0.5, "7"), (0.5, 1, "0")):
        corners = (left, 0), (right, 1)
        drag(
            dialog.stages,
            [large.topLeft() + QPointF(x * large.width(), y * large.height()) for x, y in corners],
        )
        settle(window)
        assert answer(window) == digit
    assert [title for title, _ in dialog.stages.images][:: len(dialog.stages.images) - 1] == [
        "Original",
        "Input",
    ]
    dialog.close()


def test_choosing_the_right_answer_sets_the_loss(window, bench):
    choose(window.explore.sidebar.prediction.right, "8")
    trace = bench.story.trace
    assert trace.loss == pytest.approx(-np.log(trace.probabilities[8]), rel=1e-4)


def test_outside_pen_strokes_are_read(window, pad, outside_data):
    """Every tenth digit. The benchmark `pad_accuracy` draws them all."""
    digits = json.loads(gzip.decompress((outside_data / "strokes.json.gz").read_bytes()))[::10]
    right = 0
    for digit in digits:
        window.explore.sidebar.input.clear.click()
        draw(pad, [np.array(stroke) / 500 for stroke in digit["strokes"]])
        right += answer(window) == str(digit["label"])
    assert right / len(digits) >= 0.96


@pytest.mark.parametrize("size", [(1280, 720), (3840, 2160)])
def test_the_answer_is_in_view_and_the_window_can_shrink_again(window, explore, size):
    window.resize(*size)
    settle(window)
    answer = explore.sidebar.prediction.answer
    assert answer.visibleRegion().boundingRect() == answer.rect()
    window.resize(1280, 720)
    settle(window)
    assert window.size().toTuple() == (1280, 720)


def test_a_stroke_by_keyboard_ends_when_the_pad_loses_the_focus(window, bench, pad):
    QApplication.sendEvent(pad, QKeyEvent(QEvent.Type.KeyPress, Qt.Key_Down, Qt.ShiftModifier))
    QApplication.sendEvent(pad, QFocusEvent(QEvent.Type.FocusOut))
    point_at(pad, QPointF(5, 5))
    settle(window)
    assert [len(stroke) for stroke in bench.setup.strokes] == [2]


def test_resetting_the_crop_and_the_turn_leaves_tidying_as_it_was(window, bench):
    bench.change("Adjust", adjustments=Adjustments(rotate=90, invert=True, tidy=False))
    click(window.explore.sidebar.sees.adjust)
    buttons = window.findChild(AdjustDialog).findChildren(QAbstractButton)
    click(next(button for button in buttons if button.text() == "Reset"))
    assert bench.setup.adjustments == Adjustments(tidy=False)
