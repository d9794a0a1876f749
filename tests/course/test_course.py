"""The bundled lessons as writing. `cnnviz lessons check` plays them."""

import re
from functools import partial
from operator import itemgetter

import pytest

from cnnviz.course.lessons.claims import QUOTE
from cnnviz.course.lessons.glossary import glossary, term_of, term_pattern
from cnnviz.course.lessons.parsing import bundled_lessons
from cnnviz.course.lessons.schema import LessonQuestion, LessonTask
from cnnviz.course.lessons.visit import Visit

LESSONS = bundled_lessons()


def words_of(step):
    """In the order in which the learner meets them."""
    exercise, parts = step.exercise, [step.text]
    if exercise:
        parts += [exercise.ask, *exercise.hints, *(wrong.say for wrong in exercise.wrong)]
        parts += [f"{choice.text} {choice.say}" for choice in getattr(exercise, "choices", ())]
    return re.sub(r"\]\([^)]*\)|\$\$.*?\$\$", "]", QUOTE.sub("", "\n".join([*parts, step.after])))


def test_there_are_thirty_with_ids_of_their_own():
    assert len({lesson.id for lesson in LESSONS}) == 30


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.id)
def test_each_is_hands_on(lesson):
    assert len(lesson.steps) >= 5 and len(lesson.exercises) >= 2 and lesson.summary
    for step in lesson.steps:
        assert "stage" in step.blocks, step.title
        exercise = step.exercise
        if isinstance(exercise, LessonQuestion):
            assert exercise.wrong or exercise.choices, step.title
            assert all(choice.say or choice.right for choice in exercise.choices), step.title
        assert not isinstance(exercise, LessonTask) or step.after, step.title


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.id)
def test_each_opens_with_a_puzzle_and_closes_with_a_recap_and_fresh_numbers(lesson):
    first, *_, recap, last = lesson.steps
    assert first.title.startswith("Puzzle: ") and first.exercise
    assert recap.title == "Recap" and last.fresh and isinstance(last.exercise, LessonQuestion)
    assert lesson.is_strict and lesson.header.chapter and lesson.header.picture


def test_a_rounded_answer_passes_and_its_neighbours_do_not():
    """The lesson writes its answer with as many decimals as it asks for."""
    for lesson in LESSONS:
        for number, step in enumerate(lesson.steps):
            if getattr(step.exercise, "within", 0) and not step.fresh:
                visit, written = Visit(lesson, number), step.exercise.answer.split("= ")[1]
                last_place = 10 ** -len(written.partition(".")[2])
                tries = [f"{float(written) + off * last_place:g}" for off in (-1, 0, 1)]
                assert [text for text in tries if visit.mark_typed([text]).right] == [written]


@pytest.mark.parametrize(
    "pick",
    [
        *(itemgetter(place) for place in (0, 1, -1)),
        *(partial(end, key=lambda choice: len(choice.text)) for end in (min, max)),
    ],
)
def test_no_rule_of_thumb_picks_most_right_choices(pick):
    questions = [step.exercise for lesson in LESSONS for step in lesson.exercises]
    picked = [pick(q.choices).right for q in questions if getattr(q, "choices", ())]
    assert sum(picked) < 0.45 * len(picked)


def test_no_term_is_used_before_the_step_that_explains_it():
    """A term is in bold where it is explained, and a step brings two at most."""
    explained, early = set(), []
    for lesson in LESSONS:
        for step in lesson.steps:
            words, known = words_of(step), len(explained)
            for bold in re.findall(r"\*\*(.+?)\*\*", words, re.DOTALL):
                explained |= {term_of(found) for found in term_pattern().finditer(bold)}
            assert len(explained) - known <= 2, step.title
            used = {term_of(found) for found in term_pattern().finditer(words)}
            early += [(lesson.id, step.title, term.name) for term in used - explained]
    assert not early
    assert explained == set(glossary().values())
