"""A restless learner: the question, its marking and the screen never disagree."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from cnnviz.files.samples import sample
from cnnviz.gui.learn.checking import Checker
from cnnviz.gui.learn.keeper import HELD, MOVED, RESTORED
from cnnviz.gui.learn.targets import locate
from cnnviz.workbench.explore import commands
from tests.gui.driving import click, click_at, find_spot, point_at, press, settle, type_into
from tests.gui.learn.test_learn import open_own, open_step
from tests.lessons import TEXT, lesson_with

KEYS = (Qt.Key_Right, Qt.Key_End, Qt.Key_Home, Qt.Key_Space, Qt.Key_F, Qt.Key_Return, Qt.Key_N)


def notice(page):
    return page.keeper.words.text() if page.keeper.isVisible() else ""


def test_clicks_keys_and_pointing_do_not_reveal_what_is_held_back(window, bench, explore, tmp_path):
    page = open_own(window, tmp_path)
    scene, start = explore.closeup.scene, (bench.playhead, bench.place)
    for at in ((0, 1, 1), (0, 0, 1)):
        spot = find_spot(
            scene,
            lambda hit, at=at: hit.cell and hit.cell.tensor.layer == "conv" and hit.cell.at == at,
            8,
        )
        point_at(scene, spot)
        assert not scene.frame.finished and not window.readout.isVisible()
        click_at(scene, spot)
        assert (bench.playhead, bench.place) == start and notice(page) == HELD
    for key in KEYS:
        explore.setFocus()
        press(window, key)
        explore.player.advance(5)
        assert (bench.playhead, bench.place) == start and not explore.player.playing
    type_into(page.card.fields.boxes[0], "-1")
    point_at(scene, spot)
    assert page.card.is_done and window.readout.isVisible() and not notice(page)


def test_a_moved_view_is_named_and_put_back_before_marking(window, bench):
    page = open_step(window, "pictures-are-numbers", "Rows and columns")
    figure = page.director.live_view.figure
    spot = find_spot(figure, lambda hit: hit.cell and hit.cell.at == (0, 9, 7), 6)
    click_at(figure, spot)
    assert notice(page) == MOVED
    click(page.keeper.back)
    assert bench.focus.cell.at == (0, 8, 9) and page.card.fields.boxes[0].hasFocus()
    click_at(figure, spot)
    type_into(page.card.fields.boxes[0], "114")
    assert bench.focus.cell.at == (0, 8, 9) and notice(page) == RESTORED
    assert page.director.overlays.covers.isVisible() and page.card.fields.boxes[0].hasFocus()


def test_another_picture_under_a_question_is_noticed_and_so_is_undo(window, bench):
    page = open_step(window, "what-a-network-does", "Show it a boot")
    commands.open_sample(bench, sample("drawn-2"))
    assert notice(page) == MOVED
    bench.undo()
    assert not notice(page)


def test_build_stays_off_the_layer_whose_numbers_are_covered(window):
    page = open_step(window, "design-your-own", "A first try")
    build = window.view("build")
    table = build.table.viewport()
    spot = table.mapFrom(build, locate(build, "layers/dense/layer").center())
    QTest.mouseClick(table, Qt.LeftButton, pos=spot)
    settle(window)
    assert build.board.selected == "input" and notice(page) == HELD
    build.board.set("dense", units=3)
    assert notice(page) == MOVED
    click(page.keeper.back)
    assert build.board.draft.layer("dense").units == 10


def test_a_teachers_question_follows_its_own_links_but_not_the_keys(
    window, bench, explore, tmp_path
):
    window.show_view("learn")
    view = window.view("learn")
    view.open_lesson(lesson_with(tmp_path, "wait = true", 'play = "step"', TEXT), 0)
    settle(window)
    page = view.player.page
    page.director.playback.skip_to_end()
    page.follow("go", "forward/conv/0/0/0")
    settle(window)
    assert bench.frame.at == (0, 0, 0) and not notice(page)
    explore.setFocus()
    press(window, Qt.Key_End)
    assert notice(page) == MOVED


def test_the_signal_does_not_read_out_what_is_to_come(window, bench, tmp_path):
    text = TEXT.replace("[[1, 2, 0], [0, 1, 3], [2, 1, 1]]", str([1, 2] * 6))
    text = text.replace("2, weight = [[1, 0], [0, -1]]", "[1, 2], weight = [1, -1]")
    page = open_own(window, tmp_path, 'show = ["closeup"]', 'view = "signal"', text=text)
    figure = page.director.live_view.figure
    find_spot(figure, lambda hit: hit.text == "place 3: ?", 8)
    click_at(figure, find_spot(figure, lambda hit: hit.text == "place 8: ?", 8))
    assert not bench.frame.finished and notice(page) == HELD


@pytest.mark.parametrize("way_out", ["key", "tab"])
def test_present_keeps_the_question_and_its_covers(window, way_out):
    page = open_step(window, "what-a-network-does", "Show it a boot")
    window.entries["present"].do()
    settle(window)
    covers = page.director.overlays.covers
    assert window.isFullScreen() and page.card.isVisible() and covers.isVisible()
    if way_out == "key":
        press(window, Qt.Key_Escape)
    else:
        window.show_view("explore")
    assert not window.isFullScreen() and not window.presenting


def test_after_a_wrong_try_with_enter_typing_replaces_it(window):
    page = open_step(window, "convolution", "The bias")
    QTest.keyClicks(window.focusWidget(), "-1")
    press(window, Qt.Key_Return)
    QTest.keyClicks(window.focusWidget(), "4")
    assert page.card.is_done


@pytest.mark.parametrize(
    ("lesson", "step", "wrong", "right"),
    [
        ("filters-find-features", "Blur", ["0.1", "0.12"], "0.11"),
        ("beyond-one-label", "Take out a buzz", ["0.3", "0.34"], "0.33"),
    ],
)
def test_an_average_takes_its_rounded_weight_and_no_neighbour(window, lesson, step, wrong, right):
    page = open_step(window, lesson, step)
    for text in [*wrong, right]:
        assert not page.card.is_done
        for _ in range(9):
            QTest.keyClicks(window.focusWidget(), text)
            press(window, Qt.Key_Return)
        assert page.card.is_done or page.card.feedback.isVisible()
    assert page.card.is_done


def test_the_first_lesson_shows_the_whole_network_and_rests_on_its_answer(window, bench, explore):
    open_step(window, "what-a-network-does", "A program that reads handwriting")
    assert not explore.overview.scroll_bar.isVisible()
    page = open_step(window, "what-a-network-does", "From left to right")
    page.follow("do", "tour")
    settle(window)
    page.director.playback.skip_to_end()
    assert page.card.is_done and bench.frame.at == (3,)


def test_a_lesson_starts_without_the_last_score_or_a_count_of_weights(window):
    open_step(window, "pictures-are-numbers", "On your own")
    click(window.view("learn").player.next)
    assert "You solved" in window.banner.message.text() and window.banner.isVisible()
    click(window.view("learn").home.resume)
    settle(window)
    assert not window.banner.isVisible() and window.network_button.text() == "Network: portrait"


@pytest.mark.parametrize(("within", "count"), [(0.01, 1), (0.005, 0)])
def test_the_checker_warns_of_loose_marking(window, tmp_path, within, count):
    asking = f'within = {within}\nask = "To two decimals: '
    report = Checker(window).check(lesson_with(tmp_path, 'ask = "', asking))
    assert not report.mistakes and len(report.warnings) == count


def test_a_full_screen_window_keeps_its_lessons_text_until_it_presents(window):
    page = open_step(window, "convolution")
    window.showFullScreen()
    settle(window)
    assert page.text.isVisible()
    for is_shown in (False, True):
        window.entries["present"].do()
        settle(window)
        assert page.text.isVisible() == is_shown


def test_a_presented_question_grows_with_the_screen(window, monkeypatch):
    ask = open_step(window, "convolution").card.ask
    # The offscreen display is too small to be filled for real.
    monkeypatch.setattr(type(window), "fills_screen", property(lambda own: own.width() == 1920))
    window.resize(1920, 1080)
    settle(window)
    assert ask.font().pixelSize() == 24
    window.resize(1280, 720)
    settle(window)
    assert ask.font().pixelSize() == 16 and window.width() == 1280


def test_a_page_that_has_ended_changes_nothing(window, bench, tmp_path):
    page = open_own(window, tmp_path)
    window.view("learn").show_map()
    own = bench.setup, bench.place
    page.follow("go", "forward/conv/0/1/1")
    page.card.finished.emit()
    settle(window)
    assert (bench.setup, bench.place) == own


def test_a_question_reopened_after_a_wrong_choice_promises_no_mark(window):
    card = open_step(window, "pooling").card
    assert "can earn the mark" in card.standing.text()
    click(card.options[0])
    assert "earns no mark" in open_step(window, "pooling").card.standing.text()


def test_a_lesson_names_its_runs(window):
    open_step(window, "borrowing-a-network", "From scratch")
    train = window.view("train")
    train.desk.driver.start(batches=1)
    settle(window)
    assert train.trainer.runs.title(train.trainer.run.state.key) == "From scratch, 50"


def test_a_long_prediction_fits_the_sidebar_of_a_lesson(window):
    page = open_step(window, "sound-and-words", "Your own review")
    panel = page.director.explore.sidebar.prediction
    answer = panel.answer
    assert panel.rect().contains(answer.geometry())
    assert not answer.geometry().intersects(panel.why.geometry())
    assert answer.fontMetrics().horizontalAdvance("negative") <= answer.width()


def test_a_step_keeps_its_epochs_after_one_that_borrowed_a_network(window):
    open_step(window, "borrowing-a-network", "Borrowed")
    trainer = window.view("train").trainer
    assert trainer.settings.epochs == 10
    open_step(window, "going-really-deep", "With normalisation")
    assert trainer.settings.epochs == 1


def test_a_step_is_laid_out_before_it_is_first_painted(window):
    player = open_step(window, "what-a-network-does", "Fool it") and window.view("learn").player
    first = {}

    def note_places():
        if (page := player.page) and not first:
            parts = page.text, page.card.ask, *page.card.options
            first.update({part: part.geometry() for part in parts})

    player.changed.connect(note_places)
    player.next.click()
    settle(window)
    assert len(first) == 5 and first == {part: part.geometry() for part in first}
