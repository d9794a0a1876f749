"""Marking one step of a hand-in afresh, against the teacher's copy of the lesson."""

import shutil
import zipfile
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, cast

import msgspec

from cnnviz.core.arrays import Progress
from cnnviz.course.classroom import archives, task_work
from cnnviz.course.classroom.collecting import Received
from cnnviz.course.lessons.claims import QUOTE
from cnnviz.course.lessons.lesson import Lesson, Step
from cnnviz.course.lessons.progress import Effort, Submission, earning_attempt
from cnnviz.course.lessons.visit import Verdict, Visit
from cnnviz.errors import Cancelled, UserError
from cnnviz.files.networks.network_file import read_network

if TYPE_CHECKING:
    from cnnviz.course.classroom.networks import NetworkTester

BETWEEN_CELLS = " | "


@dataclass
class StepMark:
    """How one student did at one step."""

    is_earned: bool = False
    attempts: int = 0
    # Right at the first attempt, with no help.
    is_right_at_once: bool = False
    # The help taken before the answer that counts: the one that earned the mark, or else the last.
    hints: int = 0
    is_shown: bool = False
    answer: str = ""
    # Where the numbers are the student's own.
    right_answer: str = ""
    # The wrong answers, or where the numbers are fresh, what the lesson said to them.
    slips: list[str] = field(default_factory=list)
    # Of the network that was trained for a task.
    test_score: float | None = None
    weights: int | None = None
    problem: str = ""

    @property
    def is_tried(self) -> bool:
        return bool(self.attempts or self.hints or self.is_shown)

    @property
    def help(self) -> str:
        hints = f"{self.hints} hint{'s' * (self.hints != 1)}" if self.hints else ""
        return ", ".join(filter(None, [hints, "solution shown" * self.is_shown]))


class StepMarker:
    """Marks the whole class's work on one step. A fault in the lesson itself raises at once."""

    def __init__(self, lesson: Lesson, step: Step, progress: Progress) -> None:
        self.lesson, self.step, self._progress = lesson, step, progress
        self.number = lesson.steps.index(step)
        self._visit = Visit(lesson, self.number, progress, seed=1)
        self._seed = 1

    def mark(self, effort: Effort, received: Received) -> StepMark:
        mark = StepMark()
        figures: list[StepMark] = []
        attempts = []
        for attempt in effort.submissions:
            figures.append(own := StepMark())
            try:
                is_right = self._is_right(attempt, received, own)
            except Cancelled:
                raise
            except Exception as error:  # Whatever one hand-in holds, the rest must be marked.
                lead = "" if isinstance(error, UserError) else "it cannot be marked: "
                is_right, own.problem = False, archives.one_line(f"{lead}{error}")[:300]
            attempts.append(msgspec.structs.replace(attempt, right=is_right))
        earning = None if self.step.is_free_text else earning_attempt(self.step, attempts)
        if attempts:
            mark = figures[attempts.index(earning) if earning else -1]
            first = attempts[0]
            mark.attempts, mark.is_earned = len(attempts), earning is not None
            mark.is_right_at_once = first is earning and not first.hints
            mark.slips = [slip for each in figures for slip in each.slips]
            problems = (each.problem for each in figures if each.problem and not earning)
            mark.problem = next(problems, "")
        counted: list[Submission | Effort] = [earning] if earning else [effort, *attempts]
        if self.step.is_free_text:
            counted = [attempts[-1] if attempts else effort]
        mark.hints = max(each.hints for each in counted)
        mark.is_shown = any(each.shown for each in counted)
        return mark

    def _visit_for(self, seed: int) -> Visit:
        if self.step.fresh and seed != self._seed:
            self._visit, self._seed = Visit(self.lesson, self.number, self._progress, seed), seed
        return self._visit

    def _is_right(self, attempt: Submission, received: Received, mark: StepMark) -> bool:
        """Mark one attempt, and fill in `mark` with what it shows."""
        visit = self._visit_for(attempt.seed)
        if visit.task:
            return self._meets_goal(visit, attempt, received, mark)
        mark.answer = BETWEEN_CELLS.join(each.strip() for each in attempt.answer)
        verdict = visit.mark(attempt.answer)
        if self.step.is_free_text:
            return verdict.right
        if self.step.fresh and visit.answer is not None:
            mark.right_answer = BETWEEN_CELLS.join(visit.answer_texts())
        if not verdict.is_attempt:
            raise UserError("the answer does not fit the question as your copy has it.")
        if not verdict.right and (
            slip := _known_slip(visit, verdict) if self.step.fresh else mark.answer
        ):
            mark.slips.append(archives.one_line(slip))
        return verdict.right

    def _meets_goal(
        self, visit: Visit, attempt: Submission, received: Received, mark: StepMark
    ) -> bool:
        assert visit.task
        if not attempt.work:
            if attempt.right and not attempt.shown:
                raise UserError("it says that the task was done, but does not hold the work.")
            return False
        with TemporaryDirectory() as folder:
            state_file, trained_file = _copied_out(received, attempt.work, Path(folder))
            try:
                state = task_work.read_work(state_file, visit.start)
                trained = read_network(trained_file) if trained_file.exists() else None
            except UserError as error:
                raise UserError(
                    f"its work cannot be read: {str(error).partition(': ')[2]}"
                ) from error
        readings = {}
        if trained and state.training:
            validate = "validation" in (goal := " ".join(visit.task.goal)) or "confusion" in goal
            measured = self._tester.readings(trained, state.training.source, validate)
            readings = {**state.run_readings, **measured}
            mark.test_score = cast(float, measured["test accuracy"])
            mark.weights = trained.architecture.parameters
        state = replace(state, run_readings=readings)
        mark.answer = visit.plain(visit.task.status, state)
        return visit.mark_state(state).right

    @cached_property
    def _tester(self) -> "NetworkTester":
        # The training engine is slow to import, and most lessons do without it.
        from cnnviz.course.classroom.networks import NetworkTester

        return NetworkTester(self._progress)


def _known_slip(visit: Visit, verdict: Verdict) -> str:
    """The lesson's advice for this slip, with the student's own numbers left out."""
    assert visit.question
    advice = [each.say for each in visit.question.wrong] + [e.say for e in visit.question.choices]
    return next((QUOTE.sub("…", say) for say in advice if visit.fill(say) == verdict.say), "")


def _copied_out(received: Received, work: str, folder: Path) -> list[Path]:
    """Unpack one task's files, under names of our own and not the hand-in's."""
    files = [folder / f"work{suffix}" for suffix in task_work.SUFFIXES]
    with archives.expecting_damage(), received.open() as zipped, zipfile.ZipFile(zipped) as archive:
        for file in files:
            if (name := work + file.suffix) in archive.namelist():
                with archive.open(name) as packed, file.open("wb") as copy:
                    shutil.copyfileobj(packed, copy)
    return files
