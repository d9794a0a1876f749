"""One visit to a step: its stage, its words with the numbers filled in, and the marking."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cnnviz.core.arrays import Array, Progress, no_progress
from cnnviz.course.lesson import Lesson, about
from cnnviz.course.opening import numbers_of, shaped
from cnnviz.course.readings import Claim, filled, is_near, read
from cnnviz.course.schema import Question, Task
from cnnviz.course.staging import changed, state_at
from cnnviz.course.state import State
from cnnviz.errors import UserError
from cnnviz.story.numbers import parse_number


class Verdict(NamedTuple):
    right: bool
    # Markdown. Empty if there is nothing to say.
    say: str = ""
    # For a typed answer: True at each field that is wrong.
    wrong_cells: Array | None = None


class Visit:
    def __init__(self, lesson: Lesson, number: int, progress: Progress = no_progress) -> None:
        """Raises Mistake, or NeedsDownload. It may take a while, so the window uses a worker."""
        self.lesson, self.number, self.step = lesson, number, lesson.steps[number]
        step = self.step
        self.question = step.exercise if isinstance(step.exercise, Question) else None
        self.task = step.exercise if isinstance(step.exercise, Task) else None
        self.start = self.end = state_at(lesson, number, progress)
        # What must be typed, as rows and columns. None for a choice or a task.
        self.answer: Array | None = None
        self.answer_is_shape = False
        with step.source.blamed():
            self.text = self.fill(step.text, self.start)
        with step.exercise_source.blamed():
            if self.question:
                self.end = changed(self.start, self.question.then, lesson, progress)
                if self.question.answer is not None:
                    with about("answer ="):
                        self.answer = self._answer(self.question)
            self.ask = self.fill(step.exercise.ask, self.start) if step.exercise else ""

    def fill(self, text: str, state: State) -> str:
        """Readings that name nothing are mistakes; claims are left to the checker."""
        return filled(text, state, self.lesson, claims=False)

    def plain(self, text: str) -> str:
        """Filled in, for where Markdown is not read."""
        return re.sub(r"\\(\W|_)", r"\1", self.loosely(text, self.start))

    def mark_typed(self, fields: Sequence[str]) -> Verdict:
        """The fields are in reading order."""
        assert self.question and self.answer is not None
        if not all(field.strip() for field in fields):
            return Verdict(
                False, "Fill in every box first." if len(fields) > 1 else "Type a number."
            )
        try:
            typed = [_typed(*pair) for pair in zip(fields, self.answer.flat, strict=True)]
        except UserError as error:
            return Verdict(False, re.sub(r"([^\w\s])", _escaped, str(error)))
        return self.mark_numbers(np.reshape(typed, self.answer.shape))

    def mark_numbers(self, given: Array) -> Verdict:
        assert self.question and self.answer is not None
        within = self.question.within
        pairs = zip(given.flat, self.answer.flat, strict=True)
        wrong = np.reshape([not is_near(*pair, within) for pair in pairs], given.shape)
        if not wrong.any():
            return Verdict(True)
        for slip in self.question.wrong:
            if is_near(given, shaped(slip.answer, given.shape), within):
                return Verdict(False, self.fill(slip.say, self.start), wrong)
        say = "Not yet. Try again, or take a hint." if self.question.hints else "Not yet."
        if wrong.size > 1:
            red = "one" if wrong.sum() == 1 else "ones"
            say = f"{wrong.size - wrong.sum()} of {wrong.size} right. Look again at the red {red}."
        return Verdict(False, say, wrong)

    def mark_choice(self, number: int) -> Verdict:
        assert self.question
        choice = self.question.choices[number]
        say = choice.say or ("" if choice.right else "Not that one.")
        return Verdict(choice.right, self.fill(say, self.start))

    def mark_state(self, state: State) -> Verdict:
        """A goal that cannot even be read, as with an empty pad, is not met."""
        assert self.task
        if self._all_hold(self.task.goal, state):
            return Verdict(True)
        for detour in self.task.wrong:
            if self._all_hold(detour.when, state):
                return Verdict(False, self.loosely(detour.say, state))
        return Verdict(False)

    def loosely(self, text: str, state: State) -> str:
        """For a state that the learner made, in which anything may be missing."""
        return filled(text, state, self.lesson, claims=False, missing="–")

    def _all_hold(self, claims: Sequence[str], state: State) -> bool:
        try:
            return all(Claim.parse(claim).holds(state, self.lesson) for claim in claims)
        except UserError:
            return False

    def _answer(self, question: Question) -> Array:
        if isinstance(question.answer, str):
            value = read(question.answer.partition("=")[0], self.end, self.lesson)
            self.answer_is_shape = isinstance(value, tuple)
            values = numbers_of(value)
        else:
            values = numbers_of(question.answer)
        values = np.atleast_2d(values.squeeze())
        if values.ndim > 2 or max(values.shape) > 5:
            raise UserError("the answer is too large to type: 5 × 5 numbers fit.")
        for slip in question.wrong:
            with about("wrong ="):
                shaped(slip.answer, values.shape)
        return values


def _escaped(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found[0].isascii() else found[0]


def _typed(text: str, answer: float) -> float:
    """Also 50%, and 1,792 or 1 792 where the answer is a count in the thousands."""
    text = text.strip()
    if answer % 1 == 0 and re.fullmatch(r"[1-9]\d{0,2}([, ]\d{3})+", text) and answer >= 100:
        return float(re.sub("[, ]", "", text))
    if text.endswith("%") and abs(answer) <= 1:
        return _typed(text[:-1], 0.5) / 100
    if answer % 1 and text.count(",") == 1:
        return parse_number(text.replace(",", "."))
    return parse_number(text.removesuffix("%"))
