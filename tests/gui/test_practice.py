from itertools import combinations, product

import pytest
from PySide6.QtCore import QRectF, Qt

from cnnviz.course.practice import TOPICS
from cnnviz.course.practice.drill import Drill
from cnnviz.gui.practice.worksheet_dialog import WorksheetDialog
from tests.gui.driving import choose, click, press, settle, type_into


@pytest.fixture
def view(window):
    window.activateWindow()
    window.show_view("learn")
    click(window.view("learn").home.practice)
    settle(window)
    return window.view("practice")


@pytest.fixture
def said(window):
    heard = []
    window.session.said.connect(lambda text, _, offers: heard.append((text, dict(offers))))
    return heard


def test_an_exercise_is_done_from_the_keyboard(window, view):
    first, *others = view.attempt.answers.values()
    bias = view.attempt.exercise.givens[-1].values.item()
    type_into(window.focusWidget(), str(first - bias))
    assert "bias is missing" in view.advice.text() and "1 to correct" in view.verdict.text()
    for answer in (first, *others):
        type_into(window.focusWidget(), str(answer))
    assert view.tally.text() == "1 solved"
    press(window, Qt.Key_Return)
    assert view.title.text() == "2. Pooling"
    press(window, Qt.Key_Down)
    press(window, Qt.Key_Right)
    assert window.focusWidget().accessibleName() == "Output, row 1, column 1"
    click(view.buttons["previous"])
    assert next(iter(view.sheet.fields.values())).text() == str(first)


def test_typing_goes_on_in_another_topic(window, view):
    view.go_to(topic="input-gradient")
    assert window.focusWidget().accessibleName() == "Input gradient, row 0, column 0"


def test_hints_and_show_me(window, view):
    choose(view.topic, "Output size")
    click(view.buttons["hint"])
    assert "N − F + 2P" in view.hints.text()
    for _ in range(3):
        click(view.buttons["show"])
    assert view.advice.text().startswith("Width: ⌊") and view.tally.text() == ""
    assert [int(f.text()) for f in view.sheet.fields.values()] == [*view.attempt.answers.values()]


def test_every_kind_fits_beside_a_lesson_and_opens_live_and_back(window, bench, view, said):
    window.resize(1280, 720)
    before = bench.setup
    for topic, level in product(TOPICS, (1, 2, 3)):
        view.go_to(topic=topic, level=level)
        settle(window)
        rects = view.sheet.places.rects.values()
        assert all(QRectF(view.sheet.rect()).contains(rect) for rect in rects)
        assert not any(a.intersects(b) for a, b in combinations(rects, 2))
        if view.buttons["open"].isVisible():
            click(view.buttons["open"])
            settle(window)
            assert window.on_show is not view and bench.story
            said[-1][1]["Back to Practice"]()
            assert window.on_show is view and bench.setup is before
    assert view.minimumSizeHint().width() <= 940


def test_back_to_practice_works_from_another_tab(window, bench, view, said):
    before = bench.setup
    click(view.buttons["open"])
    window.show_view("build")
    said[-1][1]["Back to Practice"]()
    assert window.is_learning and view.isVisible() and bench.setup is before


def test_an_answer_key_is_replaced_only_when_asked(window, view, said, tmp_path):
    key = tmp_path / "quiz-key.pdf"
    key.write_text("mine")
    click(view.buttons["worksheet"])
    view.findChild(WorksheetDialog).save_as(tmp_path / "quiz.pdf")
    settle(window)
    assert list(tmp_path.iterdir()) == [key] and key.read_text() == "mine"
    said[-1][1]["Replace it"]()
    settle(window)
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"%PDF"] * 2


def test_a_missed_exercise_is_kept_and_can_be_done_again(window, view):
    answers = view.attempt.answers
    click(view.buttons["show"])
    click(view.buttons["next"])
    window.session.autosave.flush()
    assert [each.key.topic for each in Drill().missed] == ["convolution"]
    click(view.buttons["missed"])
    assert view.title.text() == "Once more: Convolution"
    for answer in answers.values():
        type_into(window.focusWidget(), str(answer))
    assert view.tally.text() == "1 solved" and not view.buttons["missed"].isVisible()


def test_the_bar_exports_the_worksheet_and_not_the_hidden_pass(window, view, said):
    click(window.export_button)
    window.findChild(WorksheetDialog).reject()
    window.view("learn").show_map()
    click(window.export_button)
    assert said[-1][0] == "There is nothing to export here."
