import os
import time

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QCoreApplication, QEvent, QPointF, Qt, QUrl
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton, QToolTip, QWidget

import cnnviz
from cnnviz.core.arrays import no_progress
from cnnviz.course.lessons.parsing import bundled_lessons, read_lesson
from cnnviz.course.lessons.progress import CourseProgress, progress_path
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.visit import Visit
from cnnviz.files.networks import pretrained
from cnnviz.files.samples import sample
from cnnviz.gui.learn import _read_course
from cnnviz.gui.learn.card_picture import card_picture, on_dark
from cnnviz.gui.learn.checking import Checker
from cnnviz.gui.learn.markup import markup
from cnnviz.gui.learn.targets import locate
from cnnviz.gui.train.work import Runs
from tests.gui.driving import click, click_at, draw, find_spot, press, settle, type_into
from tests.lessons import STORED, TEXT, lesson_with, line_of, write
from tests.training import weights_of
from tests.workbench.test_stored_designs import designs
from tests.workbench.test_stored_work import pieces

OWN = [[(0.3, 0.2), (0.6, 0.5), (0.3, 0.8)]]


def open_step(window, id, title=None):
    window.show_view("learn")
    view = window.view("learn")
    lesson = next(lesson for lesson in view.lessons if lesson.id == id)
    view.open_lesson(lesson, [step.title for step in lesson.steps].index(title) if title else 0)
    settle(window)
    return view.player.page


def open_own(window, folder, old="", new="", number=0, text=TEXT):
    """A step of a teacher's lesson in the first format."""
    window.show_view("learn")
    window.view("learn").open_lesson(lesson_with(folder, old, new, text), number)
    settle(window)
    return window.view("learn").player.page


def named(parent, text):
    return next(b for b in parent.findChildren(QPushButton) if b.text() == text and b.isVisible())


def test_the_offer_of_a_lesson_stays_until_it_is_taken_or_dismissed(qapp):
    def start_again(window=None):
        if window:
            window.close()
        settle(again := cnnviz.show())
        return again

    window = start_again(start_again())
    window.session.say("Saved.")
    window.banner.dismiss()
    click(named(window.banner, "Start lesson 1"))
    settle(window)
    learn = window.view("learn")
    assert learn.player.page.visit.lesson.id == "what-a-network-does"
    learn.open_lesson(learn.lessons[2], 1)
    settle(window)
    window = start_again(window)
    assert named(window.banner, "Go on with lesson 3") and not window.is_learning
    click(named(window.banner, "×"))
    window = start_again(window)
    assert not window.banner.isVisible()
    window.close()


def test_lessons_that_are_read_once_share_nothing_that_they_open():
    first, second = bundled_lessons()[2], bundled_lessons()[2]
    Visit(first, 0)
    assert first.loaded and not second.loaded and first.steps is second.steps


def test_a_question_is_refused_explained_and_then_played(window, bench, tmp_path):
    page = open_own(window, tmp_path)
    card, player = page.card, window.view("learn").player
    assert not bench.frame.finished and not page.after.isVisible()
    type_into(card.fields.boxes[0], "5")
    assert "One weight is" in card.feedback.toPlainText() and not card.is_done
    click(card.hint)
    assert "Only two weights" in card.hints.toPlainText()
    type_into(card.fields.boxes[0], "-1,0")
    page.director.playback.skip_to_end()
    assert card.is_done and page.after.isVisible() and bench.frame.finished
    assert CourseProgress().score(page.visit.lesson)[0] == 1
    press(window, Qt.Key_Return)
    settle(window)
    assert player.page.visit.step.title == "Change it"


def test_show_me_finishes_a_task_but_does_not_count(window, bench):
    page = open_step(window, "stride-and-padding", "One formula")
    click(page.card.show_me)
    settle(window)
    assert page.card.is_done and bench.setup.sandbox.stride == 3
    assert CourseProgress().score(page.visit.lesson)[0] == 0


def test_tasks_watch_the_real_controls(window, explore):
    page = open_step(window, "stride-and-padding", "One formula")
    sliders = page.director.figure.dials.sliders
    assert [name for name, each in sliders.items() if each.isVisible()] == ["stride", "padding"]
    sliders["stride"].slider.setValue(3)
    assert "too long" in page.card.feedback.toPlainText() and not page.card.is_done
    sliders["stride"].slider.setValue(2)
    sliders["padding"].slider.setValue(1)
    assert page.card.is_done

    page = open_step(window, "what-a-network-does", "Draw your own")
    draw(explore.sidebar.input.pad, sample("drawn-7").strokes)
    assert page.card.is_done


def test_boxes_beside_the_text_edit_what_no_sheet_shows(window, bench, tmp_path):
    page = open_own(window, tmp_path, '"conv bias"\n', '"conv weight"\n', 1)
    QTest.keyClicks(window.focusWidget(), "2")
    QTest.mouseClick(page.editor.boxes[3], Qt.MouseButton.LeftButton)
    QTest.keyClicks(window.focusWidget(), "1/4")
    settle(window)
    assert bench.setup.network.params["conv"]["weight"][0, 0].tolist() == [[2, 0], [0, 0.25]]


def test_wait_holds_back_every_term_even_on_a_photo(window, bench, tmp_path):
    open_own(window, tmp_path)
    assert bench.frame.arrived == 0
    text = TEXT.replace("numbers = [[1, 2, 0], [0, 1, 3], [2, 1, 1]]", "shape = [1, 9, 9]")
    open_own(window, tmp_path, "wait = true", 'wait = true\ninput = "cat"', text=text)
    assert bench.frame.arrived == 0


def test_enter_goes_to_an_empty_box_and_never_gives_the_answer_away(window, bench, tmp_path):
    window.activateWindow()
    card = open_own(window, tmp_path, '"conv[0, 0, 1] = -1"', '"conv"').card
    type_into(card.fields.boxes[0], "1")
    assert window.focusWidget() is card.fields.boxes[1]
    card.feedback.setFocus()
    press(window, Qt.Key_Return)
    assert not bench.frame.finished
    card.hint.setFocus()
    press(window, Qt.Key_Return)
    press(window, Qt.Key_Return)
    assert card.hints.isVisible() and not card.is_done


def test_a_new_step_has_nothing_to_undo(window, bench):
    page = open_step(window, "gradient-descent", "Again and again")
    click(page.director.figure.dials.step)
    assert bench.history.past
    open_step(window, "gradient-descent", "What has it learned?")
    assert not bench.history.past


def test_a_step_shows_only_the_parts_that_it_names(window):
    open_step(window, "training", "Batches and epochs")
    parts = window.view("train").landmarks
    settings = ["pictures", "batch size", "rate", "seed", "start", "status", "loss chart"]
    assert [name for name in settings if parts[name].isVisible()] == ["pictures", "batch size"]
    open_step(window, "training", "Watch the filters grow")
    assert [name for name in settings if parts[name].isVisible()] == ["start", "status"]


def test_a_named_part_comes_back_when_the_view_makes_it_anew(window):
    open_step(window, "cheaper-convolutions", "Split into groups")
    build = window.view("build")
    for layer, fields in (("input", []), ("conv", ["groups"])):
        build.board.select(layer)
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        settle(window)
        assert [key for key, field in build.editor.fields.items() if field.isVisible()] == fields


def test_no_key_leads_past_a_steps_last_phase(window, bench, explore):
    open_step(window, "what-a-network-does", "From left to right")
    explore.setFocus()
    for key in (Qt.Key_End, Qt.Key_Right, Qt.Key_PageDown):
        press(window, key)
        assert bench.frame.segment.path == ["forward", "softmax"]
    click(window.view("learn").player.take)
    assert window.session.bench.story.timeline.find("update")


def test_the_bar_names_the_design_that_is_on_show(window):
    page = open_step(window, "famous-networks", "VGG-16")
    assert window.network_button.text() == "Network: vgg16"
    page.apply(Change(design="zfnet"))
    settle(window)
    assert window.network_button.text() == "Network: zfnet"
    window.show_view("build")
    assert window.network_button.text() == "Network: digits · 8,778 weights"


def test_a_design_goes_on_from_the_challenge_to_the_last_step(window):
    open_step(window, "design-your-own", "The challenge")
    board = window.view("build").board
    board.set("conv1", filters=5)
    window.view("build").send("train")
    settle(window)
    click(window.view("learn").player.next)
    settle(window)
    assert board.draft.layer("conv1").filters == 5


def test_designs_that_a_step_replaces_are_kept(window):
    open_step(window, "design-your-own", "More layers, fewer weights")
    build, player = window.view("build"), window.view("learn").player
    build.board.add("conv")
    first = build.board.draft
    open_step(window, "design-your-own", "The challenge")
    build.board.set("conv1", filters=5)
    second = build.board.draft
    for way in (player.next, player.back):
        click(way)
        settle(window)
    assert build.board.aside == second
    # They reach the disk with the lesson still open.
    window.session.autosave.flush()
    assert designs() == [first, second]


def test_a_colour_photo_is_shown_beside_its_channels(window):
    open_step(window, "channels", "A filter for a colour")
    view = window.on_show
    photo = view.grab(locate(view, "Figure/photo")).toImage()
    suit = photo.pixelColor(photo.width() * 13 // 64, photo.height() * 47 // 64)
    assert suit.red() > suit.green() > suit.blue() > 0


def test_settings_that_changed_while_hidden_do_not_overlap(window):
    open_step(window, "design-your-own", "More layers, fewer weights")
    build = window.view("build")
    build.board.add("relu")
    settle(window)
    for title in ("Too small", "The challenge"):
        open_step(window, "design-your-own", title)
    QTest.qWait(50)
    assert build.editor.name.geometry().bottom() < build.editor.kind.geometry().top()


def test_a_step_in_train_has_a_way_back_from_explore(window):
    open_step(window, "training", "Many pictures")
    player = window.view("learn").player
    assert not player.way_back.isVisible()
    window.session.view_wanted.emit("explore")
    click(named(player, "‹ Back to Train"))
    assert window.on_show is window.views["train"] and window.is_learning
    assert not player.way_back.isVisible()


def test_a_link_leaves_the_focus_in_the_answer(window, tmp_path):
    page = open_own(window, tmp_path, '"conv[0, 0, 1] = -1"', '"conv"')
    page.card.fields.start_at(1)
    page.follow("go", "forward/conv/0/0/0")
    settle(window)
    assert window.focusWidget() is page.card.fields.boxes[1]


def test_a_finer_answer_is_not_called_less_exact(window):
    visit = open_step(window, "gradients", "The slope of the loss").visit
    assert visit.mark_typed(["6.045"])[:2] == (True, "Near enough to 6.")


def test_finish_passes_over_a_lesson_that_is_complete(window):
    view = window.view("learn")
    for step in view.lessons[3].exercises:
        view.progress.note_answer(view.lessons[3], step, [], True)
    open_step(window, "convolution", "On your own")
    click(view.player.next)
    assert view.home.resume.text() == "Start lesson 5"


def test_a_change_that_shrinks_the_pass_finds_the_nearest_place(window, bench):
    page = open_step(window, "stride-and-padding", "A border of zeros")
    page.follow("go", "forward/conv/0/2/2")
    settle(window)
    page.apply(Change(sandbox={"stride": 3}))
    settle(window)
    assert bench.frame.at == (0, 0, 0) and bench.setup.sandbox.stride == 3


def test_the_maps_of_a_long_network_are_as_many_as_fit(window):
    window.resize(1366, 768)
    page = open_step(window, "convolution", "A row on your own")
    page.apply(Change(network="digits", view="maps", blank=()))
    settle(window)
    figure = page.director.live_view.figure
    for layer in ("input", "conv1", "pool2"):
        maps = figure.to_pixels(figure.landmarks[layer])
        assert maps.width() >= 14 and figure.rect().contains(maps)


@pytest.mark.parametrize(("view", "words"), [("signal", "one row"), ("pixels", "needs a picture")])
def test_a_figure_says_when_the_network_does_not_suit_it(window, view, words):
    page = open_step(window, "relu", "Two layers in a row")
    page.apply(Change(view=view))
    settle(window)
    assert words in page.director.live_view.figure.accessibleDescription()


def test_finish_leads_on_to_the_next_lesson_even_with_exercises_left(window):
    open_step(window, "convolution", "On your own")
    view = window.view("learn")
    click(view.player.next)
    assert view.home.resume.text() == "Start lesson 4"
    press(window, Qt.Key.Key_Return)
    settle(window)
    assert view.player.lesson.id == "filters-find-features"


def test_a_lesson_left_at_its_end_reopens_at_what_is_unsolved(window):
    open_step(window, "what-a-network-does", "On your own")
    view = window.view("learn")
    view.show_map()
    click(view.map.cards[0])
    settle(window)
    assert view.player.page.visit.step.title == "Puzzle: a scrawl"


def test_the_build_tab_stays_in_a_step_that_designs_and_trains(window):
    page = open_step(window, "design-your-own", "The challenge")
    for name in ("train", "build"):
        window.show_view(name)
        settle(window)
        assert window.on_show is window.views[name]
        assert window.is_learning and window.view("learn").player.page is page
    window.show_view("explore")
    assert not window.is_learning


def test_links_move_the_view_and_terms_explain_themselves(window, bench):
    page = open_step(window, "relu", "In the digit reader")
    page.text.anchorClicked.emit(QUrl("do:deeper"))
    settle(window)
    assert "after the second convolution" in page.director.figure.landmarks
    assert 'href="term:convolution"' in page.text.toHtml()
    page.text.highlighted.emit(QUrl("term:convolution"))
    assert "Sliding a filter" in QToolTip.text()
    QToolTip.hideText()


def test_an_answer_is_covered_from_the_first_frame_until_it_is_given(window):
    page = open_step(window, "what-a-network-does", "Show it a boot")
    covers = page.director.overlays.covers
    page.director.start_step(page.visit)
    covered = locate(page.director.live_view, "Figure/probability")
    assert covers.isVisible() and covers.rects == [covered]
    click(page.card.show_me)
    assert not covers.isVisible()


def test_the_figures_answer_to_mouse_and_keys(window, bench):
    page = open_step(window, "pictures-are-numbers", "A grid of brightness")
    figure = page.director.live_view.figure
    click_at(figure, find_spot(figure, lambda hit: hit.cell and hit.cell.at == (0, 8, 7), 6))
    assert not page.card.is_done
    page.director.live_view.setFocus()
    press(window, Qt.Key_Down)
    grey = np.asarray(sample("mnist-test-0").image)[9, 7]
    assert page.card.is_done and str(grey) in page.card.status.toPlainText()

    page = open_step(window, "beyond-one-label", "Slide the whole network")
    figure = page.director.live_view.figure
    strip = figure.to_pixels(figure.landmarks["picture"])
    click_at(figure, QPointF(strip.left() + 0.7 * strip.width(), strip.center().y()))
    assert page.card.is_done and bench.story.trace.prediction == 4


def test_own_work_is_never_touched(window):
    bench, explore, changes = window.session.bench, window.explore, []
    draw(explore.sidebar.input.pad, OWN)
    bench.step(5)
    bench.listeners.append(changes.append)
    open_step(window, "pooling", "Keep the largest")
    assert window.session.bench.setup.network.name == "max"
    window.show_view("explore")
    assert not changes and window.on_show is explore and bench.history.past
    assert all(explore.panels[name].isVisible() for name in ("sidebar", "overview", "closeup"))


def test_menus_and_scripts_reach_the_workspace_on_show(window):
    own = window.session.bench.setup
    open_step(window, "what-a-network-does", "Draw your own")
    for is_lesson in (True, False):
        found = [window.findChildren(QWidget, name) for name in ("pad", "clear", "prediction")]
        assert [[each.isVisible() for each in named] for named in found] == [[True]] * 3
        before = window.session.bench.setup
        draw(found[0][0], OWN)
        window.entries["undo"].do()
        assert window.session.bench.setup is before and (before is own) != is_lesson
        window.entries["theme dark" if is_lesson else "theme light"].do()
        themes = window.own.session.theme, window.view("learn").director.session.theme
        assert {theme.name for theme in themes} == {"dark" if is_lesson else "light"}
        window.show_view("explore")


def test_closing_in_a_lesson_keeps_the_users_drawing(window):
    draw(window.explore.sidebar.input.pad, OWN)
    open_step(window, "pooling", "Keep the largest")
    window.close()
    assert pieces()[0].strokes[0] == pytest.approx(np.array(OWN[0]), abs=0.01)


def test_a_lessons_run_outlasts_the_explore_tab_and_is_saved(window):
    page = open_step(window, "design-your-own", "The challenge")
    window.view("build").send("train")
    settle(window)
    train = window.view("train")
    click(train.landmarks["one batch"])
    settle(window)
    run, weights = train.trainer.run, weights_of(train.trainer.run.network)
    click(window.tabs.buttons["explore"])
    click(window.tabs.buttons["learn"])
    settle(window)
    assert window.view("learn").player.page is page and window.on_show is train
    assert train.trainer.run is run and run.step == 1
    (item,) = Runs(window).items()
    assert "in the lesson “Design your own" in item.about
    Runs(window).open(item)
    assert window.view("train").desk and not window.is_learning
    settle(window)
    assert window.on_show is not train and weights_of(window.on_show.trainer.run.network) == weights


def test_a_lessons_state_can_be_taken_to_explore_and_undone(window):
    bench = window.session.bench
    own = bench.setup
    open_step(window, "pooling", "Keep the largest")
    click(window.view("learn").player.take)
    assert not window.is_learning and bench.setup.network.name == "max"
    bench.undo()
    assert bench.setup is own


def test_own_design_and_run_are_untouched_by_lessons(window):
    window.show_view("build")
    board = window.view("build").board
    board.add("dropout")
    draft = board.draft
    window.show_view("train")
    own = window.view("train")
    own.desk.driver.start(batches=2)
    settle(window)
    run = own.trainer.run

    page = open_step(window, "design-your-own", "More layers, fewer weights")
    for kind in ("conv", "relu", "max_pool"):
        assert not page.card.is_done
        window.view("build").board.add(kind)
    assert page.card.is_done
    page = open_step(window, "training", "Many pictures")
    for _ in range(5):
        assert not page.card.is_done
        click(window.view("train").landmarks["one batch"])
        settle(window)
    assert page.card.is_done
    # The run that met the goal must not meet it again for the next visit.
    assert not open_step(window, "training", "Many pictures").card.is_done

    window.show_view("train")
    assert window.on_show is own and own.trainer.run is run
    assert run.step == 2 and not own.trainer.changes and board.draft is draft
    settle(window)
    assert [each.step for each in own.trainer.summaries] == [5, 2]


def test_the_download_is_offered_and_can_be_skipped(window, monkeypatch):
    monkeypatch.setattr(pretrained, "download", lambda *_: pytest.fail("it downloaded"))
    assert open_step(window, "famous-networks", "Cat or dog?") is None
    view = window.view("learn")
    assert named(view, "Download it")
    click(named(view, "Skip this step"))
    settle(window)
    assert view.player.page.visit.step.title == "Recap"


def test_the_download_button_does_nothing_once_its_step_is_left(window, monkeypatch):
    open_step(window, "famous-networks", "Cat or dog?")
    monkeypatch.setattr(pretrained.Pretrained, "load", lambda *_: None)
    player = window.view("learn").player
    fetch = named(player, "Download it")
    player.go(0)
    fetch.click()
    assert not any(job.title.startswith("Downloading") for job in window.session.jobs.running)
    settle(window)
    assert player.area.widget() is player.page


def test_a_teachers_file_reloads_and_recovers_from_a_mistake(window, tmp_path):
    def save(old, new):
        path = write(tmp_path, old, new)
        os.utime(path, ns=(time.time_ns(), time.time_ns()))
        QTest.qWait(600)
        settle(window)
        return path

    window.documents.open(write(tmp_path))
    settle(window)
    player = window.view("learn").player
    click(player.next)
    path = save("wait = true", "wait = ture")
    assert player.page is None and f"line {line_of(path, 'ture')}" in player.problem
    save("Make the largest", "Bring the largest")
    assert player.page.card.ask.toPlainText() == "Bring the largest number 5."


def test_a_lessons_markup_stays_text_and_inside_its_folder(window, tmp_path):
    lesson, theme = lesson_with(tmp_path), window.session.theme
    Image.new("RGB", (40, 20), "red").save(tmp_path / "own picture.png")
    text = '<img src="a.png"> [web](https://example.org) ![](<own picture.png>) costs $5 or $6'
    made = markup(text, lesson, theme)
    assert made.html.count("<img") == len(made.images) == 1 and "<a" not in made.html
    assert "$5 or $6" in made.html
    with pytest.raises(ValueError, match="own folder"):
        markup("![](../other.png)", lesson, theme)


def test_the_checker_passes_a_sound_lesson_and_records_nothing(window):
    report = Checker(window).check(read_lesson(STORED / "lesson-1.md"))
    assert not report.mistakes and not progress_path().exists()


SPOILED = [
    ('"closeup/window"', '"window"', "Did you mean 'closeup/window'"),
    ("{{conv[0, 0, 0] = 0}}", "{{loss}", "not closed"),
    ('"closeup/window"', '"closeup/widow"', "nothing called"),
    ('point = ["closeup/window"]', 'point = ["pad"]', "nothing called"),
    ("{{conv[0, 0, 0] = 0}}", "{{conv[0, 0, 0] = 4}}", "the engine gives 0"),
    ("conv[0, 0, 1] = -1", "conv[0, 0, 1] = -2", "the engine gives −1"),
    ("{ answer = 5,", "{ answer = -1,", "marked right"),
    ("go:forward/conv/0/0/0", "go:forward/pool", "no position"),
    ("go:forward/conv/0/0/0", "do:nothing", "no 'nothing'"),
    ("$2 - 3$", r"$\frac{2$", "cannot be typeset"),
    ("largest conv = 5", "largest conv = 0", "already met"),
    ("largest conv = 5", "largest conv = 6", "the engine gives 5"),
    ("largest conv = 5", "largest cnov = 5", "no reading"),
    ("conv bias < 0", "conv bias < -3", "does not bring up"),
    ("## Change it", "## Three\n\n##Change it", "needs a space"),
    ('"conv[0, 0, 1] = -1"', "0.123456", "too many decimals"),
    ("It is {{largest conv}}", "It is {{biggest conv}}", "no reading"),
]


def test_the_checker_finds_each_kind_of_mistake_on_its_line(window, tmp_path):
    checker = Checker(window)
    for old, new, cause in SPOILED:
        lesson = lesson_with(tmp_path, old, new)
        (mistake,) = checker.check(lesson).mistakes
        assert cause in mistake and f"line {line_of(lesson.path, new.splitlines()[-1])}:" in mistake


def test_the_checker_reads_a_wrong_turn_that_has_no_example(window, tmp_path):
    text = TEXT.replace('example = { set = { "conv bias" = -1 } }', "")
    lesson = lesson_with(tmp_path, "conv bias < 0", "conv bais < 0", text)
    (mistake,) = Checker(window).check(lesson).mistakes
    assert f"line {line_of(lesson.path, 'bais')}: there is no reading" in mistake


def test_a_large_design_is_taken_to_explore_once_it_has_weights(window, monkeypatch):
    bench = window.session.bench
    monkeypatch.setattr("cnnviz.gui.build.view.QUICK_TO_DRAW", 0)
    own = bench.setup
    open_step(window, "design-your-own", "More layers, fewer weights")
    board = window.view("build").board
    board.add("dropout")
    designed = board.survey.architecture
    click(window.view("learn").player.take)
    settle(window)
    assert not window.is_learning and bench.setup.network.architecture == designed
    bench.undo()
    assert bench.setup is own


def test_the_checker_warns_of_an_unknown_command_in_a_formula(window, tmp_path):
    lesson = lesson_with(tmp_path, "$2 - 3$", r"$\fraq{2}{3} + \frac{\V{x}}{\pi}$")
    report = Checker(window).check(lesson)
    (warning,) = report.warnings
    assert warning.endswith(r"unknown command \fraq.") and not report.mistakes


def strict(folder, *pairs):
    text = TEXT.replace("version = 1", "version = 2")
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return lesson_with(folder, text=text)


def test_a_lazy_way_fails_a_lesson_and_only_warns_of_one_in_the_first_format(window, tmp_path):
    checker, lazy = Checker(window), ("largest conv = 5", "largest conv >= 5")
    assert not checker.check(strict(tmp_path)).mistakes
    (mistake,) = checker.check(strict(tmp_path, *lazy)).mistakes
    assert "passed by setting just conv bias[0] to 100" in mistake
    report = checker.check(lesson_with(tmp_path, *lazy))
    assert not report.mistakes and "passed by setting" in report.warnings[0]


def test_the_checker_finds_an_answer_that_the_step_before_had_on_screen(window, tmp_path):
    path = tmp_path / "epochs.md"
    stage = 'view = "train"\ntrain = { pictures = 640, batch_size = 32 }'
    question = '```question\nask = "How many batches?"\nanswer = 20\n```'
    steps = (
        f'## Look\n```stage\n{stage}\n```\n## Ask\n```stage\ncover = ["status"]\n```\n{question}'
    )
    path.write_text(f"# Epochs\n```lesson\nversion = 2\n```\n{steps}", encoding="utf-8")
    (mistake,) = Checker(window).check(read_lesson(path)).mistakes
    assert "copying the 20 that has just been on screen" in mistake


def test_the_checker_fails_on_a_target_that_is_only_partly_in_view(window, tmp_path):
    def check(title):
        """A long title pushes the bars over the sheet's left edge."""
        stage = f'sheet = [["probability", "input as {title}"]]\npoint = ["Figure/probability"]'
        lesson = lesson_with(tmp_path, text=f"# Bars\n## Look\n```stage\n{stage}\n```")
        return Checker(window).check(lesson).mistakes

    window.resize(1280, 720)
    assert not check("digit")
    assert "'Figure/probability' is not wholly in view" in check("m" * 52)[0]


def test_the_checker_wants_what_the_text_quotes_on_the_sheet(window, tmp_path):
    lesson = strict(
        tmp_path, 'show = ["closeup"]', 'sheet = [["input"]]', "closeup/window", "Figure"
    )
    assert "quotes conv, which the sheet lacks" in Checker(window).check(lesson).mistakes[0]


def test_the_whole_window_takes_a_theme_that_is_chosen_in_a_lesson(window):
    open_step(window, "convolution")
    for name, is_dark in (("dark", True), ("light", False)):
        window.entries[f"theme {name}"].do()
        settle(window)
        bar = window.tabs.parentWidget().grab().toImage()
        assert (bar.pixelColor(4, 4).lightness() < 128) == is_dark


def test_a_cards_picture_goes_dark_with_the_theme_but_for_its_photo():
    pixels = np.full((60, 120, 3), 255, np.uint8)
    pixels[10:50, 5:45] = np.random.default_rng(0).integers(0, 200, (40, 40, 3))
    pixels[30, 60:110] = 0
    dark = on_dark(pixels, "#102030")
    assert np.array_equal(dark[10:50, 5:45], pixels[10:50, 5:45])
    assert dark[0, 0].tolist() == [16, 32, 48] and dark[30, 80].tolist() == [255] * 3


def test_a_diagram_that_is_alone_fills_the_stage_and_can_still_be_clicked(window):
    window.show_view("learn")
    learn = window.view("learn")
    learn.open_lesson(next(e for e in learn.lessons if e.id == "cheaper-convolutions"), 2)
    settle(window)
    build = learn.director.live_view
    place = locate(build, "diagram/input")
    assert place.height() > 0.7 * build.height()
    QTest.mouseClick(build.diagram, Qt.LeftButton, pos=build.diagram.mapFrom(build, place.center()))
    assert build.board.selected == "input"


def test_the_course_map_opens_no_picture_that_was_read_ahead(window, monkeypatch):
    _read_course(window.session.theme, no_progress)
    monkeypatch.setattr("cnnviz.gui.learn.card_picture.open_picture", pytest.fail)
    window.show_view("learn")
    assert all(card_picture(each, window.session.theme) for each in window.view("learn").lessons)
