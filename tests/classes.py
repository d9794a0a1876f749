"""Students who take stored/quiz.md, each in a folder of their own, and the marks that are due."""

import os
import random
import secrets
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from cnnviz.core.training import Run
from cnnviz.core.training.starting import fresh_network
from cnnviz.course.classroom import hand_ins, task_work
from cnnviz.course.lessons.parsing import read_lesson
from cnnviz.course.lessons.progress import CourseProgress
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.staging import apply_change
from cnnviz.course.lessons.visit import Visit
from cnnviz.files.datasets import load_data

QUIZ = Path(__file__).parent / "course/stored/quiz.md"
quiz = cache(lambda: read_lesson(QUIZ))


@cache
def run_of(batches):
    start, data = Visit(quiz(), 4).start, load_data("mnist")
    network = fresh_network(start.setup.network.architecture, data, 0)
    run = Run(network, data, start.training.settings, watched=False)
    while run.step < batches:
        run.advance(batches=batches - run.step)
    run.check()
    return run


def hand_in(path, name, seed, trains=False):
    """Gives the marks that are due. Every attempt claims to be right."""
    lesson, dice = quiz(), random.Random(seed)
    typed, choice, task, fresh, training, words = lesson.steps
    with TemporaryDirectory() as home, patch.dict(os.environ, CNNVIZ_HOME=home):
        progress = CourseProgress()

        def answer(step, *cells):
            progress.note_answer(lesson, step, [str(cell) for cell in cells], True)

        def make(step, change=None, run=None):
            start, key = Visit(lesson, lesson.steps.index(step)).start, secrets.token_hex(8)
            state = replace(apply_change(start, change or Change(), lesson), run=run)
            task_work.work_writer(state, start, key)()
            progress.note_answer(lesson, step, [], True, key)

        way = dice.choice(["right", "hinted", "second", "wrong", "shown"])
        if way == "hinted":
            progress.note_hints(lesson, typed, 1)
        if way == "shown":
            progress.note_shown(lesson, typed)
        for text in {"second": ["5", "−1"], "wrong": ["1/2"]}.get(way, ["-1"]):
            answer(typed, text)
        due = [way in ("right", "hinted", "second")]

        picks = dice.choice([["Slanted"], ["Slanted"], ["Level ones", "Slanted"], []])
        for pick in picks:
            answer(choice, pick)
        due.append(picks == ["Slanted"])

        make(task, Change(set={"conv bias": (bias := dice.choice([5, 5, 4]))}))
        due.append(bias == 5)

        progress.note_visit(lesson, fresh)
        x = Visit(lesson, 3, seed=progress.effort(lesson, fresh).seed).start.story.trace.input[0]
        sign = dice.choice([1, -1, -1])
        answer(fresh, *(sign * (x[:-1, :-1] - x[1:, 1:])).astype(int).flat)
        due.append(sign == 1)

        batches = dice.choice([1, 120, 120]) if trains else 0
        if batches:
            make(training, run=run_of(batches))
        due.append(bool(batches) and run_of(batches).checks[-1].accuracy > 0.7)

        answer(words, "=The window has to fit,\nso it stops early.")
        path.parent.mkdir(parents=True, exist_ok=True)
        hand_ins.save_hand_in(hand_ins.hand_in_of(name, [lesson], progress), path)
    return [int(each) for each in due]
