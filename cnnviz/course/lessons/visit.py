"""One visit to a step: its stage, its words with the numbers filled in, and the marking."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cnnviz.core.arrays import Array, Progress, no_progress
from cnnviz.core.terms import Cell
from cnnviz.course.answers import parse_answer
from cnnviz.course.lessons.claims import Claim, are_near, escape_markdown, fill_readings, value_text
from cnnviz.course.lessons.errors import caused_by
from cnnviz.course.lessons.fresh import fresh_states
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.loading import as_boxes, numbers_of, shaped
from cnnviz.course.lessons.readings import grid_of, read
from cnnviz.course.lessons.schema import LessonQuestion, LessonTask
from cnnviz.course.lessons.sheets import can_type_into, cells_of
from cnnviz.course.lessons.staging import apply_change, state_at
from cnnviz.course.lessons.state import State
from cnnviz.errors import UserError


class Verdict(NamedTuple):
    """Whether an answer is right, and what to say about it."""

    right: bool
    # Markdown. Empty if there is nothing to say.
    say: str = ""
    # For a typed answer: True at each field that is wrong.
    wrong_cells: Array | None = None
    # False for an answer that is unfinished or cannot be read.
    is_attempt: bool = True


class Visit:
    """One showing of a step: its stage, its words filled in, and the marking of its answers."""

    def __init__(
        self, lesson: Lesson, number: int, progress: Progress = no_progress, seed: int = 0
    ) -> None:
        """Raises LessonError or NeedsDownload. It may take a while, so the window uses a worker.

        The seed decides the numbers of a step that has fresh ones.
        """
        self.lesson = lesson
        self.step = step = lesson.steps[number]
        self.question = step.exercise if isinstance(step.exercise, LessonQuestion) else None
        self.task = step.exercise if isinstance(step.exercise, LessonTask) else None
        # The stage, and what a question's answer makes of it.
        self.start = self.end = state_at(lesson, number, progress)
        # What must be typed, as rows and columns. None for a choice or a task.
        self.answer: Array | None = None
        self.answer_is_shape = False
        # The cells of the sheet that it is typed into. With none, it has boxes beside the text.
        self.answer_cells: list[Cell] = []
        # What each of the question's likely slips gives.
        self.slips: list[Array] = []
        if step.fresh:
            self._draw_fresh_numbers(seed, progress)
        else:
            self._set_question(self.start, progress)
        with step.source.locating_errors():
            self.text = fill_readings(step.text, self.start, lesson)
        with step.exercise_source.locating_errors():
            self.ask = fill_readings(step.exercise.ask, self.start, lesson) if step.exercise else ""

    @property
    def answer_reading(self) -> str:
        """Empty where the answer is written out, or is a choice."""
        answer = self.question.answer if self.question else None
        return answer.partition("=")[0].strip() if isinstance(answer, str) else ""

    @property
    def choices(self) -> list[str]:
        return (
            [self.plain(choice.text) for choice in self.question.choices] if self.question else []
        )

    def fill(self, text: str, state: State | None = None) -> str:
        """From the stage, or from a state that the learner made. A dash is a missing number."""
        return fill_readings(text, state or self.start, self.lesson, missing="–")

    def plain(self, text: str, state: State | None = None) -> str:
        """Filled in, for where Markdown is not read."""
        return re.sub(r"\\(\W|_)", r"\1", self.fill(text, state))

    def answer_texts(self) -> list[str]:
        """What Show me types. Each is rounded only as far as would still be marked right."""
        assert self.question and self.answer is not None
        texts = []
        for value in self.answer.flat:
            text = value_text(value)
            if not are_near(np.array(parse_answer(text, value)), value, self.question.within):
                text = f"{value:.6g}".replace("-", "−")
            texts.append(text)
        return texts

    def mark(self, answer: Sequence[str]) -> Verdict:
        """An answer as progress stores it: what was typed in each box, or a choice's text."""
        if self.step.is_free_text:
            is_written = bool("".join(answer).strip())
            return Verdict(is_written, "" if is_written else "Write your answer first.")
        if self.answer is not None and len(answer) == self.answer.size:
            return self.mark_typed(answer)
        if len(answer) == 1 and answer[0] in self.choices:
            return self.mark_choice(self.choices.index(answer[0]))
        return Verdict(False, "That is no answer to this question.", is_attempt=False)

    def mark_typed(self, fields: Sequence[str]) -> Verdict:
        """The fields are in reading order."""
        assert self.question and self.answer is not None
        if not all(field.strip() for field in fields):
            ask_again = "Fill in every cell first." if len(fields) > 1 else "Type a number."
            return Verdict(False, ask_again, is_attempt=False)
        try:
            typed = [parse_answer(*pair) for pair in zip(fields, self.answer.flat, strict=True)]
        except UserError as error:
            return Verdict(False, escape_markdown(str(error)), is_attempt=False)
        given, within = np.reshape(typed, self.answer.shape), self.question.within
        wrong = ~are_near(given, self.answer, within)
        if not wrong.any():
            if are_near(given, self.answer).all():
                return Verdict(True)
            exact = value_text(self.answer, "precise")
            # What was typed for a whole number has more digits than the answer, not fewer.
            is_whole = are_near(self.answer.round(), self.answer).all()
            lead = "Near enough to" if is_whole else "More exactly, it is"
            return Verdict(True, f"{lead} {exact}.")
        for slip, gives in zip(self.question.wrong, self.slips, strict=True):
            if are_near(given, gives, within).all():
                return Verdict(False, self.fill(slip.say), wrong)
        if wrong.size > 1:
            red = "one" if wrong.sum() == 1 else "ones"
            say = f"{wrong.size - wrong.sum()} of {wrong.size} right. Look again at the red {red}."
        else:
            # With the number, so that a second wrong answer is seen to have been marked.
            advice = "Try again, or take a hint." if self.question.hints else "Try again."
            say = f"Not {escape_markdown(fields[0].strip())}. {advice}"
        return Verdict(False, say, wrong)

    def mark_choice(self, number: int) -> Verdict:
        assert self.question
        choice = self.question.choices[number]
        say = choice.say or ("" if choice.right else "Not that one.")
        return Verdict(choice.right, self.fill(say))

    def mark_state(self, state: State) -> Verdict:
        assert self.task
        if self._all_hold(self.task.goal, state):
            return Verdict(True)
        for wrong_turn in self.task.wrong:
            if self._all_hold(wrong_turn.when, state):
                return Verdict(False, self.fill(wrong_turn.say, state))
        return Verdict(False)

    def _all_hold(self, claims: Sequence[str], state: State) -> bool:
        """A claim that cannot even be read, as with an empty pad, does not hold."""
        try:
            return all(Claim.parse(claim).holds(state, self.lesson) for claim in claims)
        except UserError:
            return False

    def _draw_fresh_numbers(self, seed: int, progress: Progress) -> None:
        """Draws are passed over in which a likely slip, or a guess of zeros, would be right."""
        with self.step.source_of("fresh").locating_errors():
            for state in fresh_states(self.start, self.step, self.lesson, seed):
                self._set_question(state, progress)
                if self.task and self.mark_state(state).right:
                    continue
                if self.answer is None or not self.question:
                    return
                guesses, within = [np.zeros(1), *self.slips], self.question.within
                if not any(are_near(each, self.answer, within).all() for each in guesses):
                    return
            raise UserError("no draw meets expect and has an answer that differs from each slip.")

    def _set_question(self, state: State, progress: Progress) -> None:
        self.start = self.end = state
        if not (question := self.question):
            return
        with self.step.exercise_source.locating_errors():
            self.end = apply_change(replace(state, blank=()), question.then, self.lesson, progress)
            if question.answer is None:
                return
            with caused_by("answer ="):
                value = self._value_of(self.answer_reading or question.answer)
                self.answer_is_shape = isinstance(value, tuple)
                values = numbers_of(value)
                self.answer_cells = self._cells_on_sheet(values)
                if self.answer_cells:
                    self.answer = values.reshape(-1, values.shape[-1] if values.ndim else 1)
                    self.start = replace(state, blank=(*state.blank, self.answer_reading))
                else:
                    self.answer = as_boxes(values, "the answer")
            with caused_by("wrong ="):
                shape = values.shape if self.answer_cells else self.answer.shape
                slips = (shaped(self._value_of(slip.answer), shape) for slip in question.wrong)
                self.slips = [slip.reshape(self.answer.shape) for slip in slips]

    def _value_of(self, answer: object) -> object:
        if not isinstance(answer, str):
            return answer
        if re.search("[<>]", answer):
            raise UserError("an answer is one value. To allow others near it, add within.")
        value = read(answer, self.end, self.lesson)
        if isinstance(value, str):
            raise UserError(f"{answer} is text, and only numbers can be typed. Offer choices.")
        return value

    def _cells_on_sheet(self, values: Array) -> list[Cell]:
        """The answer's cells, unless the sheet lacks them or they are of a change to come."""
        if self.start.view != "sheet" or not self.answer_reading:
            return []
        try:
            grid = grid_of(self.answer_reading, self.start, self.lesson)
        except UserError:
            return []
        is_there = np.array_equal(grid.values, values) and can_type_into(
            grid, self.start, self.lesson
        )
        return cells_of(grid) if is_there else []
