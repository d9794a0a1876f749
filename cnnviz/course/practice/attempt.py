"""A learner's attempt at one exercise, marked cell by cell."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from cnnviz.course.answers import parse_answer
from cnnviz.course.practice.exercise import Exercise, Mistake, Spot
from cnnviz.errors import UserError
from cnnviz.story.numbers import number


class Mark(NamedTuple):
    """What was made of one typed cell."""

    state: Literal["right", "wrong", "unreadable", "shown"]
    explanation: str = ""


class Workings(msgspec.Struct, frozen=True, omit_defaults=True):
    """An attempt as it is stored. Cells are counted in the order of its answers."""

    typed: tuple[str, ...] = ()
    checked: tuple[int, ...] = ()
    shown: tuple[int, ...] = ()
    hints: int = 0
    has_slipped: bool = False
    is_finished: bool = False


class Attempt:
    """A learner's work on one exercise: what is typed, its marks, and the hints taken."""

    def __init__(self, exercise: Exercise) -> None:
        self.exercise, self.answers = exercise, exercise.answers
        self.typed = dict.fromkeys(self.answers, "")
        # Only for cells that were checked or shown, and not changed since.
        self.marks: dict[Spot, Mark] = {}
        self.hints: list[str] = []
        self._shown: set[Spot] = set()
        # A cell has been wrong or shown, even if it is right by now.
        self.has_slipped = False
        self._has_finished = False

    @property
    def open_spots(self) -> list[Spot]:
        done = {spot for spot, mark in self.marks.items() if mark.state in ("right", "shown")}
        return [spot for spot in self.answers if spot not in done]

    @property
    def wrong_spots(self) -> list[Spot]:
        return [spot for spot in self.open_spots if spot in self.marks]

    @property
    def solved(self) -> bool:
        """All right, with no cell shown."""
        return not self.open_spots and not self._shown

    def next_spot(self, here: Spot) -> Spot:
        """Where to go after a check: to a wrong cell, or else on to an empty one."""
        if self.wrong_spots:
            return here if here in self.wrong_spots else self.wrong_spots[0]
        spots = list(self.answers)
        onward = spots[spots.index(here) :] + spots
        return next((spot for spot in onward if spot in self.open_spots), here)

    def type(self, spot: Spot, text: str) -> None:
        if text != self.typed[spot]:
            self.typed[spot] = text
            self.marks.pop(spot, None)

    def check(self) -> None:
        """Empty cells stay unmarked, so that a learner can check as they go."""
        wrong = {}
        for spot in self.open_spots:
            if not self.typed[spot].strip():
                continue
            try:
                value = parse_answer(self.typed[spot], self.answers[spot])
            except UserError as error:
                self.marks[spot] = Mark("unreadable", str(error))
                continue
            if value == self.answers[spot]:
                self.marks[spot] = Mark("right")
            else:
                wrong[spot] = value
        # One cell can match a mistake by chance. The mistake that explains the most cells wins.
        likeliest_first = sorted(
            self.exercise.mistakes, key=lambda mistake: -len(_explained_by(mistake, wrong))
        )
        for spot in wrong:
            fitting = (each for each in likeliest_first if spot in _explained_by(each, wrong))
            mistake = next(fitting, None)
            self.marks[spot] = Mark("wrong", mistake.explanation if mistake else "")
        self.has_slipped |= bool(wrong)
        self._has_finished |= not self.open_spots

    def hint(self) -> None:
        self.hints = self.exercise.hints[: len(self.hints) + 1]

    def show(self, spot: Spot) -> None:
        self.typed[spot] = number(self.answers[spot])
        self.marks[spot] = Mark("shown")
        self._shown.add(spot)
        self.has_slipped = True
        self._has_finished |= not self.open_spots

    def workings(self) -> Workings:
        spots = list(self.answers)
        return Workings(
            tuple(self.typed.values()),
            tuple(number for number, spot in enumerate(spots) if spot in self.marks),
            tuple(number for number, spot in enumerate(spots) if spot in self._shown),
            len(self.hints),
            self.has_slipped,
            self._has_finished,
        )

    def restore(self, workings: Workings) -> None:
        """What had been checked is marked afresh."""
        cells = list(enumerate(zip(self.answers, workings.typed, strict=False)))
        for place, (spot, text) in cells:
            if place in workings.shown:
                self.show(spot)
            elif place in workings.checked:
                self.type(spot, text)
        self.check()
        for _, (spot, text) in cells:
            self.type(spot, text)
        self.hints = self.exercise.hints[: workings.hints]
        self.has_slipped, self._has_finished = workings.has_slipped, workings.is_finished


def _digits(value: float) -> range:
    """The decimals to which someone may have rounded it. A short number is typed in full."""
    if abs(round(value, 2) - value) < 1e-6:
        return range(4, 5)
    return range(0 if abs(value) > 5 else 1, 5)


def _explained_by(mistake: Mistake, typed: dict[Spot, float]) -> set[Spot]:
    """The cells in which someone who made this mistake would have typed just that."""
    spots = set()
    for spot, value in typed.items():
        if spot.grid in mistake.gives:
            given = np.atleast_2d(mistake.gives[spot.grid])[spot.row, spot.column]
            # One that gives 33.33… is typed as 33.3 or 33.
            if any(abs(round(float(given), digits) - value) < 1e-4 for digits in _digits(given)):
                spots.add(spot)
    return spots
