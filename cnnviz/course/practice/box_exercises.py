"""Exercises on how much boxes overlap: intersection over union."""

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.course.practice.exercise import (
    Exercise,
    ExerciseGrid,
    Mistake,
    Random,
    Solution,
    Spot,
    squares_of,
    whole,
)

# The squared paper's rows and columns.
PAPER = (6, 9)
QUESTIONS = {
    1: "Count the squares that lie in both boxes, and those that lie in either.",
    2: "Each box is given by its edges. Find the area that the two share, and the area that they "
    "cover together.",
    3: "A is the true box, and B and C are guesses. Each is given by its centre and size, as a "
    "detector gives them. Compare each guess with A.",
}
HINTS = [
    "The boxes share what lies right of both left edges and left of both right edges; and "
    "likewise downward.",
    "Union = one area + the other − the shared area, which would otherwise count twice.",
]


def iou(random: Random, level: int) -> Exercise:
    boxes = dict(zip("ABC", _random_boxes(random, level), strict=False))
    givens = _given_grids(boxes, level)
    blanks, solutions, mistakes = [], dict[Spot, Solution](), []
    for name in list(boxes)[1:]:
        titles = ["Shared area", "Union", "IoU in %"]
        if level == 3:
            titles = [f"Shared with {name}", f"Union with {name}", f"IoU with {name} in %"]
        truth, guess = boxes["A"], boxes[name]
        (across, down), areas = _shared_sides(truth, guess), (_area(truth), _area(guess))
        shared = across * down
        union = sum(areas) - shared
        percent = 100 * shared // union
        blanks += [
            ExerciseGrid(title, whole(value), "value")
            for title, value in zip(titles, (shared, union, percent), strict=True)
        ]
        if level == 1:
            in_truth, in_guess = _squares(truth), _squares(guess)
            uses = [in_truth & in_guess, in_truth | in_guess]
        else:
            named = (grid for grid in givens if grid.title[0] in ("A", name))
            uses = [frozenset(spot for grid in named for spot in grid.spots)] * 2
        steps = (
            Solution(f"{across}×{down} = {shared}", uses[0]),
            Solution(f"{areas[0]} + {areas[1]} − {shared} = {union}", uses[1]),
            Solution(f"100 × {shared} / {union} = {percent}", frozenset(map(Spot, titles[:2]))),
        )
        solutions |= dict(zip(map(Spot, titles), steps, strict=True))
        for words, gives in _slips(truth, guess, level):
            mistakes.append(Mistake(words, dict(zip(titles, gives, strict=True))))
    hints = {1: HINTS[1:], 2: HINTS, 3: ["An edge lies half the size from the centre.", *HINTS]}
    return Exercise(
        "IoU",
        f"{QUESTIONS[level]} Intersection over union (IoU) is the shared area ÷ the union.",
        givens,
        blanks,
        solutions,
        hints[level],
        mistakes,
    )


def _random_boxes(random: Random, level: int) -> list[Array]:
    """Corners. Each later box overlaps the first in part, by a whole percentage."""
    room = np.array(PAPER[::-1] if level == 1 else (14, 14))

    def box() -> Array:
        # With even sides, the centre is whole too.
        sides = 2 * random.integers(1, 5, 2) if level == 3 else random.integers(2, 5 + level, 2)
        corner = random.integers(0, room - sides + 1)
        return np.concatenate([corner, corner + sides])

    def suits(first: Array, other: Array) -> bool:
        shared, areas = np.prod(_shared_sides(first, other)), (_area(first), _area(other))
        return bool(1 < shared < min(areas) and 100 * shared % (sum(areas) - shared) == 0)

    while True:
        first = box()
        others = {
            tuple(other): other for other in (box() for _ in range(30)) if suits(first, other)
        }
        if len(others) >= (count := 2 if level == 3 else 1):
            return [first, *list(others.values())[:count]]


def _given_grids(boxes: dict[str, Array], level: int) -> list[ExerciseGrid]:
    if level == 1:
        return [ExerciseGrid("Boxes", np.zeros(PAPER, int), "value", boxes=boxes)]
    words = "left, top, right, bottom" if level == 2 else "x, y, width, height"
    return [
        ExerciseGrid(f"{name}: {words}", whole(box if level == 2 else _centred(box)), "value")
        for name, box in boxes.items()
    ]


def _slips(truth: Array, guess: Array, level: int) -> list[tuple[str, tuple[float, float, float]]]:
    """What each likely mistake makes of the shared area, the union and the IoU."""

    def results(one: Array, other: Array) -> tuple[float, float, float]:
        shared = float(np.prod(_shared_sides(one, other)))
        union = _area(one) + _area(other) - shared
        return shared, union, 100 * shared / union

    shared, union, _ = results(truth, guess)
    both = _area(truth) + _area(guess)
    around = _area(np.append(np.minimum(truth, guess)[:2], np.maximum(truth, guess)[2:]))
    unions = {
        "That counts the shared area twice. Take it away once.": both,
        "That leaves the shared area out. It is part of the union.": union - shared,
        "That is the box around both. The union is only what they cover.": around,
    }
    slips = [(words, (shared, area, 100 * shared / area)) for words, area in unions.items()]
    for box in (truth, guess):
        words = "That divides by one box's area. Divide by the union."
        slips.append((words, (shared, union, 100 * shared / _area(box))))
    slips += [
        ("That is right as a share. Multiply it by 100.", (shared, union, shared / union)),
        (
            "That is upside down. The shared area goes on top.",
            (shared, union, 100 * union / shared),
        ),
    ]
    if level > 1:
        longer = (box + np.array([0, 0, 1, 1]) for box in (truth, guess))
        slips.append(("That adds 1 to each side. From 2 to 5 is 3 wide.", results(*longer)))
    if level == 3:
        moved = (box + np.tile(_centred(box)[2:] // 2, 2) for box in (truth, guess))
        slips.append(("That takes x and y for a corner. They are the centre.", results(*moved)))
    return slips


def _shared_sides(one: Array, other: Array) -> list[int]:
    sides = np.minimum(one, other)[2:] - np.maximum(one, other)[:2]
    return [max(0, int(side)) for side in sides]


def _area(box: Array) -> int:
    return int((box[2] - box[0]) * (box[3] - box[1]))


def _centred(box: Array) -> Array:
    return np.concatenate([(box[:2] + box[2:]) // 2, box[2:] - box[:2]])


def _squares(box: Array) -> frozenset[Spot]:
    return frozenset(Spot("Boxes", *square) for square in squares_of(box))
