"""Fresh numbers: a step's stage, varied by a seed. The same seed gives the same on any machine."""

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from cnnviz.course.lessons.blocks import convert
from cnnviz.course.lessons.claims import Claim
from cnnviz.course.lessons.errors import WordsError, caused_by
from cnnviz.course.lessons.lesson import Lesson, Step
from cnnviz.course.lessons.names import part_of, settable_block
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.staging import apply_change
from cnnviz.course.lessons.state import State

MOST_DRAWS = 200


def fresh_states(staged: State, step: Step, lesson: Lesson, seed: int) -> Iterator[State]:
    """One draw after another, of those in which the block's `expect` holds."""
    dice = random.Random(seed)
    table = dict(step.fresh)
    wanted = convert({"expect": table.pop("expect", [])}, Change).expect
    cells = table.pop("set", {})
    if not isinstance(cells, dict):
        raise WordsError("set =", "write it as in: set = { input = [0, 1, 2] }")
    for _ in range(MOST_DRAWS):
        state = apply_change(staged, convert(_drawn("", table, dice), Change), lesson)
        numbers = {name: _drawn_cells(name, each, state, dice) for name, each in cells.items()}
        state = apply_change(state, convert({"set": numbers}, Change), lesson)
        if all(_holds(claim, state, lesson) for claim in wanted):
            yield state


def _holds(claim: str, state: State, lesson: Lesson) -> bool:
    with caused_by(claim):
        return Claim.parse(claim).holds(state, lesson)


def _drawn(key: str, options: Any, dice: random.Random) -> Any:
    if isinstance(options, dict):
        return {name: _drawn(name, each, dice) for name, each in options.items()}
    if not (isinstance(options, list) and options):
        raise WordsError(f"{key} =", f"{key}: give a list to draw from, such as [1, 2, 3].")
    # Of all its methods, only `random` is promised to stay the same in later Pythons.
    return options[math.floor(dice.random() * len(options))]


def _drawn_cells(name: str, options: Any, state: State, dice: random.Random) -> Any:
    """Each cell is drawn on its own."""
    with caused_by(name):
        block = settable_block(name, state.setup.network.architecture)
        shape = part_of(state.story.trace.array(block.tensor), block.at, name).shape
    drawn = np.empty(shape, object)
    for at in np.ndindex(shape):
        drawn[at] = _drawn(name, options, dice)
    return drawn.tolist()
