"""The chain rule, back through two dense layers. Each row of the grids is one path."""

import numpy as np

from cnnviz.core.arrays import Array, frozen
from cnnviz.core.layers import Dense, Flatten, Layer, ReLU
from cnnviz.core.network import Trace
from cnnviz.core.terms import ArrayRef
from cnnviz.course.practice.exercise import (
    Exercise,
    ExerciseGrid,
    ExerciseStage,
    Mistake,
    Random,
    Solution,
    Spot,
    differences,
    network_of,
    pick,
    signed,
)
from cnnviz.course.practice.traces import TraceGrids
from cnnviz.story.numbers import number

QUESTIONS = {
    1: "Hidden = input × first weight, and output = hidden × second weight.",
    2: "Each row is a path: hidden = input × first weight. The output adds up hidden × second "
    "weight over both paths.",
    3: "Each row of first weights makes one hidden number from the two inputs. After ReLU, each is "
    "multiplied by its second weight, and they add up to the output. The loss is "
    "½ (target − output)².",
}
GIVEN = {
    "Input": ArrayRef("list"),
    "First weight": ArrayRef("hidden", "param", "weight"),
    "Hidden": ArrayRef("hidden"),
    "After ReLU": ArrayRef("relu"),
    "Second weight": ArrayRef("output", "param", "weight"),
    "Output": ArrayRef("output"),
}
GRADIENTS = {
    "Output gradient": ArrayRef("output", "output_grad"),
    "Second weight gradient": ArrayRef("output", "param_grad", "weight"),
    "After ReLU gradient": ArrayRef("relu", "output_grad"),
    "Hidden gradient": ArrayRef("hidden", "output_grad"),
    "First weight gradient": ArrayRef("hidden", "param_grad", "weight"),
    "Input gradient": ArrayRef("list", "output_grad"),
}
SLIPS = {
    "added": "That adds the two numbers. Along a path, slopes are multiplied.",
    "local": "That is this step's slope alone. Multiply it by the gradient that comes back.",
    "swapped": "That uses the number's own value. Use the number that it was multiplied by.",
    "one path": "That is one path alone. The input feeds them all, so add them up.",
    "open": "That goes through a ReLU whose input was negative. There the gradient stops.",
    "clipped": "That stops a negative gradient. ReLU goes by the sign of its input.",
    "backward": "That starts from target − output. The output's gradient is output − target.",
}


def chain_rule(random: Random, level: int) -> Exercise:
    """The level is the number of paths."""
    trace, arriving = _random_pass(random, level), pick(random, -3, -2, 2, 3)
    network, x = trace.network, trace.input
    if level == 3:
        target = trace.output - arriving
        trace = network.trace(x, target=target, loss="squared_error")
    else:
        trace = network.trace(x, gradient=("output", np.array([arriving])))
    sheet, grids = TraceGrids(trace), dict[str, ExerciseGrid]()
    for title, tensor in (GIVEN | GRADIENTS).items():
        if tensor.layer in trace:
            [grids[title]] = sheet.grids(title, tensor, rows=1 if tensor.layer == "list" else level)
    givens = [grid for title, grid in grids.items() if title in GIVEN]
    blanks = [grid for title, grid in grids.items() if title in GRADIENTS]
    solutions = sheet.solutions(*(GRADIENTS[grid.title] for grid in blanks[1:]))
    hints = [
        "A number's gradient is what it was multiplied by × the gradient of the result. Work "
        "back from the output."
    ]
    if level > 1:
        hints.append("The input reaches the output by every path. Multiply along each, and add.")
    if level == 3:
        givens.append(ExerciseGrid("Target", grids["Output"].values - arriving, "value"))
        solutions |= _through_loss_and_relu(grids, givens[-1])
        hints.insert(0, "The output's gradient is output − target.")
        hints.append("ReLU passes a gradient on where its input was positive, and stops the rest.")
    else:
        givens.append(blanks.pop(0))
    return Exercise(
        "Chain rule",
        f"{QUESTIONS[level]} Work back from the output, and find the gradients.",
        givens,
        blanks,
        solutions,
        hints,
        [Mistake(words, _with_slip(grids, slip)) for slip, words in _slips_at(level).items()],
        ExerciseStage(network, x, "backward/output", np.array([arriving])),
    )


def _random_pass(random: Random, paths: int) -> Trace:
    """With three paths there are two inputs, and a ReLU that closes just one path."""
    inputs = 2 if paths == 3 else 1
    layers: list[Layer] = [
        Flatten(name="list"),
        Dense(name="hidden", units=paths, bias=False),
        *([ReLU(name="relu")] if paths == 3 else []),
        Dense(name="output", units=1, bias=False),
    ]
    while True:
        x = random.choice([1, 2, 3] if paths == 3 else [2, 3, 4, 5], inputs, replace=False)
        first = random.choice([-2, -1, 1, 2] if paths == 3 else [-3, -2, 2, 3], (paths, inputs))
        if paths < 3 or sorted(np.sign(first @ x)) == [-1, 1, 1]:
            break
    second = random.choice([-3, -2, -1, 2, 3, 4], (1, paths), replace=False)
    params = {"hidden": {"weight": first}, "output": {"weight": second}}
    network = network_of((1, 1, inputs), layers, params)
    return network.trace(frozen(x.reshape(1, 1, -1).astype(np.float32)))


def _through_loss_and_relu(
    grids: dict[str, ExerciseGrid], target: ExerciseGrid
) -> dict[Spot, Solution]:
    solutions = differences(grids["Output gradient"], grids["Output"], target)
    for spot in grids["Hidden gradient"].spots:
        hidden, arriving = grids["Hidden"], grids["After ReLU gradient"]
        slope = int(hidden.value(spot) > 0)
        solutions[spot] = Solution(
            f"ReLU was given {number(hidden.value(spot))}, so its slope is {slope}, and "
            f"{slope}×{signed(arriving.value(spot))} = {number(grids[spot.grid].value(spot))}",
            frozenset(spot._replace(grid=grid.title) for grid in (hidden, arriving)),
        )
    return solutions


def _slips_at(level: int) -> dict[str, str]:
    return dict(list(SLIPS.items())[: {1: 3, 2: 4, 3: len(SLIPS)}[level]])


def _with_slip(grids: dict[str, ExerciseGrid], slip: str) -> dict[str, Array]:
    """The backward pass of someone who makes this mistake all the way."""
    given = {title: grid.values for title, grid in grids.items()}

    def back(own: Array, partner: Array, gradient: Array) -> Array:
        """The gradient of a number that was multiplied by its partner."""
        own, partner, gradient = np.broadcast_arrays(own, partner, gradient)
        slipped = {"added": partner + gradient, "local": partner, "swapped": own * gradient}
        return np.asarray(slipped.get(slip, partner * gradient))

    x, first, second = given["Input"], given["First weight"], given["Second weight"]
    passed = given.get("After ReLU", given["Hidden"])
    output_grad = given["Output gradient"] * (-1 if slip == "backward" else 1)
    hidden_grad = passed_grad = back(passed, second, output_grad)
    if "After ReLU" in given and slip != "open":
        hidden_grad = passed_grad * ((passed_grad if slip == "clipped" else passed) > 0)
    paths = back(x, first, hidden_grad)
    gradients = (
        output_grad,
        back(second, passed, output_grad),
        passed_grad,
        hidden_grad,
        back(first, x, hidden_grad),
        paths[[passed.argmax()]] if slip == "one path" else paths.sum(axis=0, keepdims=True),
    )
    return dict(zip(GRADIENTS, gradients, strict=True))
