"""Endless exercises from a seed, and an attempt at one, marked cell by cell."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from cnnviz.course import gradient_exercises, grid_exercises, size_exercises
from cnnviz.course.exercise import Exercise, Mistake, Random, Spot, Stage
from cnnviz.errors import UserError
from cnnviz.story.numbers import number, parse_number
from cnnviz.workbench import Setup, Workbench, pokes

TOPICS: dict[str, Callable[[Random, int], Exercise]] = {
    "convolution": grid_exercises.convolution,
    "pooling": grid_exercises.pooling,
    "output-size": size_exercises.output_size,
    "weight-count": size_exercises.weight_count,
    "filter-gradient": gradient_exercises.filter_gradient,
    "update": gradient_exercises.one_update,
}
LEVELS = {1: "Easy", 2: "Medium", 3: "Hard"}
LAST_SEED = 999_999


def topic_title(topic: str) -> str:
    return topic.replace("-", " ").capitalize()


def exercise(topics: Sequence[str], level: int, seed: int, place: int) -> Exercise:
    """The exercise at a place, from 1, in the endless set with this seed. Topics take turns."""
    if not topics or not TOPICS.keys() >= set(topics):
        raise UserError(f"Choose one or more of the topics: {', '.join(TOPICS)}.")
    if level not in LEVELS or not 0 <= seed <= LAST_SEED or place < 1:
        raise UserError(f"The level is 1, 2 or 3, and the set's number 0 to {LAST_SEED:,}.")
    topic = topics[(place - 1) % len(topics)]
    random = np.random.default_rng([seed, level, place, *topic.encode()])
    return TOPICS[topic](random, level)


def put_on_bench(bench: Workbench, stage: Stage) -> str:
    """A change that can be undone. Gives the view in which to look at it."""
    if stage.input is None:
        pokes.open_network(bench, replace(stage.network))
        return "build"
    setup = Setup(stage.network, stage.input, "the exercise")
    bench.put("Open the exercise", setup, at=stage.address)
    bench.look(mode="arithmetic")
    return "explore"


class Mark(NamedTuple):
    state: Literal["right", "wrong", "unreadable", "shown"]
    explanation: str = ""


class Attempt:
    def __init__(self, exercise: Exercise) -> None:
        self.exercise, self.answers = exercise, exercise.answers
        self.typed = dict.fromkeys(self.answers, "")
        # Only for cells that were checked or shown, and not changed since.
        self.marks: dict[Spot, Mark] = {}
        self.hints: list[str] = []
        self._shown: set[Spot] = set()

    @property
    def open_spots(self) -> list[Spot]:
        done = {spot for spot, mark in self.marks.items() if mark.state in ("right", "shown")}
        return [spot for spot in self.answers if spot not in done]

    @property
    def solved(self) -> bool:
        """All right, with no cell shown."""
        return not self.open_spots and not self._shown

    def type(self, spot: Spot, text: str) -> None:
        if text != self.typed[spot]:
            self.typed[spot] = text
            self.marks.pop(spot, None)

    def check(self) -> None:
        """Empty cells stay unmarked, so that a learner can check as they go."""
        wrong = {}
        for spot in (spot for spot in self.open_spots if self.typed[spot].strip()):
            try:
                value = read_answer(self.typed[spot])
            except UserError as error:
                self.marks[spot] = Mark("unreadable", str(error))
                continue
            if value == self.answers[spot]:
                self.marks[spot] = Mark("right")
            else:
                wrong[spot] = value
        # One cell can match a mistake by chance. The mistake that explains the most cells wins.
        explained = [(m, self._explained_by(m, wrong)) for m in self.exercise.mistakes]
        explained.sort(key=lambda pair: -len(pair[1]))
        for spot in wrong:
            likely = (mistake.explanation for mistake, spots in explained if spot in spots)
            self.marks[spot] = Mark("wrong", next(likely, ""))

    def hint(self) -> None:
        self.hints = self.exercise.hints[: len(self.hints) + 1]

    def show(self, spot: Spot) -> None:
        self.typed[spot], self.marks[spot] = number(self.answers[spot]), Mark("shown")
        self._shown.add(spot)

    def _explained_by(self, mistake: Mistake, wrong: dict[Spot, float]) -> set[Spot]:
        return {
            spot
            for spot, value in wrong.items()
            if spot.grid in mistake.gives
            and abs(np.atleast_2d(mistake.gives[spot.grid])[spot[1:]] - value) < 1e-4
        }


def read_answer(text: str) -> float:
    """Every answer is whole, so here 1,168 and 1 168 can only mean 1168."""
    if re.fullmatch(r"[1-9]\d{0,2}([,\s]\d{3})+", text.strip()):
        return float(re.sub(r"\D", "", text))
    return parse_number(text)
