"""Ways to pass an exercise without understanding it, for the checker to try."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.course.lessons.claims import Claim, are_near, value_text
from cnnviz.course.lessons.controls import DIALS, turning
from cnnviz.course.lessons.readings import empty_cells, grid_of
from cnnviz.course.lessons.schema import Change, LessonTask
from cnnviz.course.lessons.setups import change_setup
from cnnviz.course.lessons.sheets import cells_of, grids_on
from cnnviz.course.lessons.training import OF_CHOICES
from cnnviz.course.lessons.visit import Visit
from cnnviz.errors import UserError

HUGE = 100
# Smaller whole numbers stand in any text.
TELLING = 20
WRITTEN_NUMBER = re.compile(r"(?<![\w.,])−?\d+(?:,\d{3})*(?:\.\d+)?")


def lazy_way(visit: Visit, seen: str) -> str:
    """The first lazy way that passes, or nothing. `seen` is the text that was just on screen."""
    exercise = visit.step.exercise
    if exercise is None or exercise.obvious or visit.step.is_free_text:
        return ""
    ways: Iterator[str]
    if visit.task:
        ways = (words for words, change in _fiddles(visit, visit.task) if _solves(visit, change))
    else:
        ways = _by_length(visit) if visit.answer is None else _guesses(visit, visit.answer, seen)
    return next(ways, "")


def may_need_only_start(visit: Visit) -> bool:
    """Whether to try training with the settings left alone, which only the window can do."""
    task = visit.task
    if not task or task.obvious or not set(task.solution.train or ()) - {"pace", "panel"}:
        return False
    of_settings = (claim for claim in map(Claim.parse, task.goal) if claim.left in OF_CHOICES)
    return all(claim.holds(visit.start, visit.lesson) for claim in of_settings)


def _by_length(visit: Visit) -> Iterator[str]:
    right = next(text for text in visit.choices if visit.mark([text]).right)
    longest_other = max(len(text) for text in visit.choices if text != right)
    if len(right) > 1.05 * longest_other + 1:
        yield "picking the longest choice"


def _guesses(visit: Visit, answer: Array, seen: str) -> Iterator[str]:
    def passes(values: Array | float) -> bool:
        assert visit.question
        return bool(are_near(np.ravel(values), answer.ravel(), visit.question.within).all())

    if visit.step.fresh:  # One draw in many may look like a guess.
        return
    for guess in (0, 1):
        if passes(guess):
            yield f"typing {guess}" + " in every cell" * (answer.size > 1)
    if answer.size == 1 and (abs(answer.item()) >= TELLING or answer.item() % 1):
        for text in WRITTEN_NUMBER.findall(seen):
            if passes(float(text.replace("−", "-").replace(",", ""))):
                yield f"copying the {text} that has just been on screen"
    hidden = empty_cells(visit.start, visit.lesson)
    for exhibit, grid in grids_on(visit.start, visit.lesson).items():
        is_alike = answer.size > 1 and grid.values.squeeze().shape == answer.squeeze().shape
        is_covered = grid.tensor in hidden or f"Figure/{exhibit.title}" in visit.step.stage.cover
        if is_alike and not is_covered and passes(grid.values):
            yield f"copying {exhibit.title}"


def _fiddles(visit: Visit, task: LessonTask) -> Iterator[tuple[str, Change]]:
    state = visit.start
    for name in state.controls if state.view == "sheet" else ():
        for end in (0, -1) if name in DIALS else ():
            words = f"pulling the slider {DIALS[name].title} to its end"
            yield words, turning(name, DIALS[name].values[end], state)
    if state.plot and state.view == "sheet":
        for cell, ends in zip(state.plot.axes, state.plot.choices.ends, strict=True):
            for end_value in ends:
                yield "dragging the ball to an end", Change(set={str(cell): end_value})
    if not (edit := visit.step.stage.edit):
        return
    grid = grid_of(edit, state, visit.lesson)
    names = [str(cell) for cell in cells_of(grid)]
    for value in (0, 1, -1):
        yield f"typing {value} everywhere", Change(set=dict.fromkeys(names, value))
    values: set[float] = {HUGE, -HUGE}
    solved = replace(state, setup=change_setup(state.setup, task.solution, visit.lesson))
    if np.count_nonzero(grid_of(edit, solved, visit.lesson).values != grid.values) > 1:
        # Its own solution changes several numbers, so one should not be enough.
        values |= {1, -1, *map(float, re.findall(r"[=<>] *(-?\d+\.?\d*)", " ".join(task.goal)))}
    for name in names:
        for each in sorted(values):
            yield f"setting just {name} to {value_text(each)}", Change(set={name: each})


def _solves(visit: Visit, change: Change) -> bool:
    with suppress(UserError):  # The window would refuse it too.
        setup = change_setup(visit.start.setup, change, visit.lesson)
        return visit.mark_state(replace(visit.start, setup=setup)).right
    return False
