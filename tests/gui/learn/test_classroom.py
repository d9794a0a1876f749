import csv

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from cnnviz.course.classroom.grading import grade
from cnnviz.course.lessons.schema import Change
from cnnviz.gui.learn.hand_in_dialog import HandInDialog
from tests.classes import QUIZ
from tests.gui.driving import click, settle
from tests.gui.learn.test_learn import named


def go(window, number):
    window.view("learn").player.go(number)
    settle(window)
    return window.view("learn").player.page


def hand_in(window, path):
    click(named(window.view("learn").player, "Hand in…"))
    dialog = window.findChild(HandInDialog)
    assert not dialog.save.isEnabled() and not dialog.warning.isVisible()
    QTest.keyClicks(dialog.name, "<b>Ada")
    dialog.save_as(path)
    settle(window)


def test_from_a_bundle_to_the_marks(window, tmp_path):
    window.documents.open(QUIZ.with_name("quiz-1.lessons"))
    settle(window)
    learn = window.view("learn")
    assert len(learn.map.added_cards) == 1 and "teacher's" in learn.home.resume.text()
    click(learn.home.resume)
    settle(window)
    card = learn.player.page.card
    click(card.hint)
    for text in ("5", "-1"):
        card.fields.fill([text])
        click(card.check)
    click(go(window, 1).card.show_me)
    for number, change in ((2, Change(set={"conv bias": 5})), (4, Change(start=True))):
        go(window, number).apply(change)
        settle(window)
        assert learn.player.page.card.is_done
    box = go(window, 5).card.writing.box
    QTest.keyClicks(box, "It must fit.")
    QTest.keyClick(box, Qt.Key_Return)
    go(window, 0)
    assert go(window, 5).card.writing.text == "It must fit.\n"
    hand_in(window, tmp_path / "ada.handin")

    (tmp_path / "broken.handin").write_text("?")
    learn.classroom.mark(tmp_path)
    settle(window)
    view = window.on_show
    assert view.summary.text() == "Marked 1 student on Quiz on filters. 1 file could not be read."
    assert "broken.handin" in view.remarks.toPlainText()
    assert "It must fit." in view.students.answers.toPlainText()
    view.save_as(tmp_path / "marks.csv")
    settle(window)
    [row] = csv.DictReader((tmp_path / "marks.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row[key] for key in row if key.endswith(": mark")] == ["1", "0", "1", "0", "1"]
    assert [row[key] for key in row if key.endswith(": help")][:2] == ["1 hint", "solution shown"]
    assert (row["Name"], row["1 One window: attempts"]) == ("<b>Ada", "2")
    assert float(row["5 Train one: test score"]) > 0.7


def test_work_short_of_the_goal_and_words_changed_after_the_answer(window, tmp_path):
    window.documents.open(QUIZ)
    settle(window)
    go(window, 2).apply(Change(set={"conv bias": 3}))
    settle(window)
    card = go(window, 5).card
    click(card.check)
    assert not card.is_done
    QTest.keyClicks(card.writing.box, "Mine")
    click(card.check)
    assert "wholly" in window.view("learn").player.page.after.markdown
    QTest.keyClicks(card.writing.box, ", mended")
    hand_in(window, tmp_path / "a.handin")
    task, *_, words = (step.marks[0] for step in grade(tmp_path).steps[2:])
    assert (task.is_earned, task.attempts, task.answer) == (False, 1, "The largest is 3.")
    assert (words.answer, words.attempts, words.help) == ("Mine, mended", 2, "solution shown")
