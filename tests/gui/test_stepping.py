"""Playing, stepping and seeking; the update; presenting."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QApplication, QPushButton

import cnnviz
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.files.samples import sample
from cnnviz.files.storage.places import asset
from cnnviz.gui.painted import Painted
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.story import numbers
from cnnviz.story.others import on_other_pictures
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Place
from tests.gui.driving import LEFT, NONE, choose, click, mouse, press, settle, stale_pictures


def address(bench):
    return bench.story.timeline.address(bench.playhead.position)


def test_play_runs_from_the_filter_to_a_lower_loss(window, bench, explore):
    bench.change("Right answer", label=8)
    click(explore.timeline.buttons["play"])
    phases = []
    while explore.player.playing:
        explore.player.advance(0.7)
        explore.closeup.scene.repaint()
        explore.overview.repaint()
        phases.append(bench.frame.segment.phase)
    assert list(dict.fromkeys(phases)) == ["forward", "loss", "backward", "update"]
    assert address(bench) == "update/result"
    assert bench.story.update.after.loss < bench.story.trace.loss


def test_space_plays_with_a_real_clock_and_pauses_on_a_whole_step(window, bench, explore, qtbot):
    start = bench.playhead.position
    explore.player.speed = 8
    press(window, Qt.Key_Space)
    qtbot.waitUntil(lambda: bench.playhead.position > start + 1)
    press(window, Qt.Key_Space)
    assert not explore.player.playing
    assert bench.frame.alpha == 1


def test_reduced_motion_shows_only_finished_steps(window, bench, explore):
    window.entries["reduced_motion"].do()
    explore.player.play()
    for _ in range(100):
        explore.player.advance(0.13)
        assert bench.frame.alpha == 1


def test_the_keys_step_either_way(window, bench):
    bench.go(Place("forward/conv1/0/20/10"))
    for key, modifier, expected in [
        (Qt.Key_Right, Qt.NoModifier, "forward/conv1/0/20/11"),
        (Qt.Key_Right, Qt.ShiftModifier, "forward/conv1/1/20/11"),
        (Qt.Key_Left, Qt.NoModifier, "forward/conv1/1/20/10"),
        (Qt.Key_PageDown, Qt.NoModifier, "forward/relu1/"),
        (Qt.Key_PageUp, Qt.NoModifier, "forward/conv1/"),
        (Qt.Key_End, Qt.NoModifier, "update/result"),
        (Qt.Key_Home, Qt.NoModifier, "forward/conv1/0/0/0"),
        (Qt.Key_Left, Qt.NoModifier, "forward/conv1/0/0/0"),
    ]:
        press(window, key, modifier)
        assert address(bench).startswith(expected)


def test_dragging_the_timeline_reaches_every_chapter_and_stops_playback(window, bench, explore):
    widget = explore.timeline.track
    explore.player.play()
    reached = set()
    mouse(widget, QEvent.Type.MouseButtonPress, QPointF(3, 27), LEFT, LEFT)
    for x in range(0, widget.width(), 3):
        mouse(widget, QEvent.Type.MouseMove, QPointF(x, 27), NONE, LEFT)
        reached.add(bench.story.timeline.chapter_of(bench.frame.segment))
    assert reached == set(bench.story.timeline.chapters)
    assert not explore.player.playing


@pytest.mark.parametrize("offer", ["misread", "other", "untrained"])
def test_a_sure_network_offers_something_worth_watching(window, bench, explore, offer):
    choose(explore.sidebar.prediction.right, "3")
    assert not explore.sure.isVisible()
    bench.go(Place("backward/conv1"))
    click(getattr(explore.sure, offer))
    settle(window)
    assert bench.story.trace.loss > 0.5
    assert bench.frame.segment.phase == "backward"
    assert not explore.sure.isVisible()


def test_an_update_can_be_kept_repeated_and_undone_and_the_bundled_file_stays(
    window, bench, explore
):
    bundled = asset("networks", "digits.cnnviz")
    content, controls = bundled.read_bytes(), explore.closeup.controls
    bench.go(Place("update/result"))
    settle(window)
    click(controls.random)
    losses = [bench.story.trace.loss]
    for button in (controls.repeat, controls.repeat, controls.keep):
        promised = bench.story.update.after.loss
        click(button)
        losses.append(bench.story.trace.loss)
        assert losses[-1] == promised < losses[-2]
    assert bench.frame.segment.phase == "forward"
    press(window, Qt.Key_End)
    click(controls.undo)
    assert bench.story.trace.loss == losses[2]
    window.documents.slide_show.save(bundled)
    settle(window)
    assert bundled.read_bytes() == content


def test_a_large_rate_overshoots_and_says_so(window, bench, explore):
    bench.go(Place("update/result"))
    settle(window)
    bench.change("Right answer", label=8)
    choose(explore.closeup.controls.optimizer, "Momentum")
    assert bench.story.update.lowers_loss
    choose(explore.closeup.controls.rate, "Rate 1")
    seven = sample("drawn-7").prepared(bench.setup.network).x
    assert bench.story.update.network.trace(seven).prediction == 8
    assert "overshot" in explore.closeup.caption.shown[0]


def test_the_loss_can_be_switched_and_softmax_then_has_its_own_step(window, bench, explore):
    bench.change("Right answer", label=8)
    bench.go(Place("loss"))
    settle(window)
    choose(explore.closeup.controls.loss, "Squared error")
    trace = bench.story.trace
    assert trace.loss == pytest.approx(((np.eye(10)[8] - trace.output) ** 2).sum() / 2)
    assert (
        bench.story.timeline.find("backward", "softmax").topic.kernel.__name__ == "softmax_backward"
    )


def test_presenting_is_driven_by_a_clicker(window, bench, explore):
    window.entries["present"].do()
    settle(window)
    presenter = window.presenter
    assert window.isFullScreen()
    assert not explore.isVisible()
    assert presenter.scene.isVisible() and not presenter.overview.isVisible()
    for layer in ("conv1", "relu1"):
        press(window, Qt.Key_PageDown)
        explore.player.advance(60)
        assert (bench.frame.segment.layer, explore.player.playing) == (layer, False)
    press(window, Qt.Key_PageUp)
    assert bench.frame.segment.layer == "conv1"
    press(window, Qt.Key_2)
    assert presenter.overview.isVisible() and not presenter.scene.isVisible()
    press(window, Qt.Key_Tab)
    assert presenter.panel == "closeup"
    press(window, Qt.Key_B)
    assert not presenter.scene.isVisible()
    press(window, Qt.Key_B)
    press(window, Qt.Key_Escape)
    assert explore.isVisible() and not window.isFullScreen()


def test_saved_moments_are_a_slide_show(window, bench, tmp_path):
    places = ["forward/pool1/2/3/4", "backward/conv2/turned/1/5/6", "update/result"]
    for number, place in enumerate(places):
        bench.change("Right answer", label=number)
        bench.go(Place(place))
        window.documents.slide_show.save(tmp_path / f"{number}.moment")
        settle(window)
    window.entries["present"].do()
    for key, number in ((Qt.Key_BracketLeft, 1), (Qt.Key_BracketLeft, 0), (Qt.Key_BracketRight, 1)):
        press(window, key)
        settle(window)
        assert (address(bench), bench.story.trace.label) == (places[number], number)
        assert window.presenting


def test_a_sure_network_goes_backward_from_the_runner_up_and_says_so(bench, explore):
    runner_up = np.argsort(bench.story.trace.log_probabilities)[-2]
    bench.go(Place("backward"))
    assert bench.story.trace.label == runner_up != 3 and explore.sure.isVisible()
    assert explore.sure.text.text().endswith(f" {runner_up}.")
    assert bench.story.update.after.loss < 0.9 * bench.story.trace.loss


def test_the_loss_on_the_timeline_follows_the_right_answer(window, bench, explore):
    bench.change("Right answer", label=5)
    bench.go(Place("backward/conv2/weight/0/7/7"))
    settle(window)
    track = explore.timeline.track
    place = track.rect().translated(track.mapTo(window, track.rect().topLeft()))
    before = window.backingStore().paintDevice().copy(place)
    choose(explore.sidebar.prediction.right, "8")
    settle(window)
    assert window.backingStore().paintDevice().copy(place) != before


def test_clearing_the_pad_first_of_all_empties_the_timeline(window):
    click(window.findChild(QPushButton, "clear"))
    settle(window)
    assert not stale_pictures(window)


def test_the_overview_follows_a_return_to_where_it_was_before_it_was_hidden(window, bench):
    bench.go(Place("forward/pool1/0/0/0"))
    settle(window)
    window.show_view("build")
    bench.go(Place("forward/conv2/0/0/0"))
    window.show_view("explore")
    settle(window)
    bench.go(Place("forward/pool1/0/0/0"))
    settle(window)
    assert not stale_pictures(window)


def test_a_wrong_label_at_the_automatic_rate_does_not_blame_the_rate(window, bench, explore):
    bench.change("Right answer", label=8)
    bench.go(Place("update/result"))
    settle(window)
    assert on_other_pictures(bench.story.update).harmed
    assert "small steps" in explore.closeup.caption.shown[0]


def test_a_tab_of_the_layer_before_does_nothing(window, bench, explore):
    bench.go(Place("backward/conv2/weight"))
    bias = explore.closeup.tabs.buttons["bias"]
    bench.go(Place("backward/relu1"))
    bias.click()
    assert bench.place.address == "backward/relu1"


def test_pointing_at_a_number_of_another_pass_lights_nothing(window, explore):
    window.session.point_at(Hit("elsewhere", Cell(ArrayRef("conv9"), (0, 0, 0))))
    settle(window)
    assert not explore.overview.lit


def test_a_number_of_another_pass_has_no_questions_in_its_menu(explore):
    menu = explore.clicks.menu_for(
        "closeup", Hit("elsewhere", Cell(ArrayRef("conv1"), (0, 99, 99)))
    )
    assert [action.text() for action in menu.actions()] == ["Export this…"]


def test_a_change_is_painted_whole_though_a_corner_was_repainted_first(window, bench, explore):
    with QSignalBlocker(window.session):
        bench.go(Place("backward"))
    track = explore.timeline.track
    track.repaint(0, 0, 5, 5)
    track.update_if_changed()
    settle(window)
    assert "Timeline" not in stale_pictures(window)


def test_a_change_made_during_a_repaint_is_painted_next(window):
    """As a worker can make one."""

    class Racing(Painted):
        state = "#000000"

        def appearance(self):
            return self.state

        def draw(self, canvas, rect):
            canvas.fill(rect, self.state)
            self.state = "#ff0000"

    racing = Racing(window.session, "Racing")
    racing.setParent(window)
    racing.show()
    QApplication.processEvents()
    racing.state = "#000000"
    racing.repaint()
    racing.update_if_changed()
    settle(window)
    assert "Racing" not in stale_pictures(window)


def test_a_five_by_five_filter_keeps_its_numbers_on_a_small_projector(window, bench):
    commands.open_network(bench, cnnviz.load("lenet5"))
    bench.go(Place("forward/conv2"))
    window.toggle_presenting()
    settle(window)
    scene = window.presenter.scene
    scene.resize(1232, 460)
    with QPainter(image := QImage(scene.size(), QImage.Format_RGB32)) as painter:
        canvas = Canvas(painter, window.session.theme)
        scene.draw(canvas, QRectF(QPoint(), image.size().toSizeF() / scene.zoom()))
    frame, texts = bench.frame, [text for _, text in canvas.texts]
    weights = frame.record.params["weight"][frame.at[0], frame.channel]
    assert all(numbers.number(weight, 2) in texts for weight in weights.ravel().tolist())
