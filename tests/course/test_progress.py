import json
import shutil
from pathlib import Path

import pytest

from cnnviz.course.lessons.parsing import bundled_lessons, parse_lesson
from cnnviz.course.lessons.progress import CourseProgress, counted_steps, progress_path
from cnnviz.course.lessons.visit import Visit
from cnnviz.errors import UserError
from tests.lessons import STORED, lesson_with


def solve(lesson, number):
    CourseProgress().note_answer(lesson, lesson.steps[number], [], True)


def test_a_version_1_file_is_read():
    shutil.copy(STORED / "progress-1.json", progress_path())
    lesson, progress = bundled_lessons()[2], CourseProgress()
    assert [s.title for s in lesson.steps if progress.is_solved(lesson, s)] == ["Slide one step"]
    assert lesson.steps[progress.place(lesson)].title == "The bias" and progress.is_latest(lesson)


def test_a_version_2_file_is_read():
    shutil.copy(STORED / "progress-2.json", progress_path())
    lesson, progress = bundled_lessons()[2], CourseProgress()
    (step,) = (s for s in lesson.steps if progress.is_solved(lesson, s))
    assert step.title == "Slide one step"
    assert [each.hints for each in progress.effort(lesson, step).submissions] == [0, 1]


def test_the_first_releases_ticks_stay_on_their_own_steps():
    """The file is of a learner who had solved every exercise of that course."""
    stored = json.loads(shutil.copy(STORED / "progress-all-1.json", progress_path()).read_bytes())
    solve(bundled_lessons()[0], 2)  # The file is then written in the present format.
    progress = CourseProgress()
    for lesson in (each for each in bundled_lessons() if each.id in stored["lessons"]):
        record = stored["lessons"][lesson.id]
        titles = {mark for mark in record["solved"] if mark[0].isupper()}
        assert {s.title for s in lesson.steps if progress.is_solved(lesson, s)} == titles
        if lesson.id != "what-a-network-does":
            assert lesson.steps[progress.place(lesson)].title == record["place"][0]


def test_choices_that_are_tried_in_turn_finish_a_step_but_earn_no_mark():
    lesson = bundled_lessons()[2]
    step, visit = lesson.steps[0], Visit(lesson, 0)
    for text in visit.choices * 2:  # The second round is after a Restart.
        CourseProgress().note_answer(lesson, step, [text], visit.mark([text]).right)
    assert CourseProgress().is_done(lesson, step) and CourseProgress().score(lesson)[0] == 0


def test_each_attempt_can_be_marked_again_and_tells_what_help_came_first():
    lesson, progress = bundled_lessons()[2], CourseProgress()
    number = len(lesson.steps) - 1
    step = lesson.steps[number]

    def answer(is_right):
        visit = Visit(lesson, number, seed=progress.effort(lesson, step).seed)
        texts = visit.answer_texts() if is_right else ["99"] * visit.answer.size
        progress.note_answer(lesson, step, texts, is_right)

    progress.note_visit(lesson, step)
    answer(False)
    progress.note_hints(lesson, step, 1)
    progress.note_shown(lesson, step)
    answer(True)
    assert progress.is_done(lesson, step) and not progress.is_solved(lesson, step)
    progress.renew_numbers(lesson, step)
    answer(True)
    assert progress.is_solved(lesson, step)
    kept = CourseProgress().effort(lesson, step).submissions
    assert [(each.hints, each.shown) for each in kept] == [(0, False), (1, True), (0, False)]
    again = [Visit(lesson, number, seed=each.seed).mark(each.answer).right for each in kept]
    assert again == [False, True, True] and kept[0].seed == kept[1].seed != kept[2].seed


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("## Change it", "## A better title"),
        ("Make the largest", "Now make the largest"),
        ("## Predict", "## A new first step\n\nLook.\n\n## Predict"),
    ],
)
def test_it_survives_a_restart_and_an_edit(tmp_path, old, new):
    solve(lesson_with(tmp_path), 1)
    edited, progress = lesson_with(tmp_path, old, new), CourseProgress()
    assert [progress.is_solved(edited, step) for step in edited.exercises] == [False, True]
    assert progress.place(edited) == len(edited.steps) - 1


def test_two_steps_that_ask_in_the_same_words_are_told_apart(tmp_path):
    lesson = lesson_with(tmp_path, "Make the largest number 5.", "What does this one give?")
    solve(lesson, 1)
    progress = CourseProgress()
    assert [progress.is_solved(lesson, step) for step in lesson.steps] == [False, True]
    assert progress.place(lesson) == 1


def test_two_windows_keep_each_others_work(tmp_path):
    lesson, first, second = lesson_with(tmp_path), CourseProgress(), CourseProgress()
    first.note_answer(lesson, lesson.steps[0], [], True)
    second.note_answer(lesson, lesson.steps[1], [], True)
    assert CourseProgress().score(lesson) == (2, 2)


def test_a_damaged_file_is_set_aside(tmp_path):
    progress_path().write_text("{half", encoding="utf-8")
    assert "could not be read" in CourseProgress().damage
    solve(lesson_with(tmp_path), 0)
    assert [p.read_text() for p in progress_path().parent.glob("*damaged*")] == ["{half"]


def test_a_newer_file_is_not_overwritten(tmp_path):
    progress_path().write_text('{"version": 3, "stars": 5}', encoding="utf-8")
    with pytest.raises(UserError, match="newer cnnviz"):
        solve(lesson_with(tmp_path), 0)
    assert "stars" in progress_path().read_text(encoding="utf-8")


def test_the_download_is_not_needed_to_finish_its_lesson():
    lesson = next(each for each in bundled_lessons() if each.id == "famous-networks")
    assert CourseProgress().score(lesson) == (0, len(lesson.exercises) - 1)


def test_a_lesson_file_does_not_lose_the_place_in_the_course(tmp_path):
    lesson = bundled_lessons()[4]
    solve(lesson, 0)
    solve(lesson_with(tmp_path), 0)
    assert CourseProgress().is_latest(lesson)


def test_a_design_after_a_downloaded_network_counts_again():
    stages = 'network = "resnet18-imagenet"', 'input = "cat"', 'design = "lenet5"', ""
    question = '```question\nask = "How many?"\nanswer = 3\n```\n'
    steps = (f"## {n}\n```stage\n{stage}\n```\n{question}" for n, stage in enumerate(stages))
    lesson = parse_lesson("# Mine\n" + "".join(steps), Path("mine.md"))
    assert [step.title for step in counted_steps(lesson)] == ["2", "3"]
