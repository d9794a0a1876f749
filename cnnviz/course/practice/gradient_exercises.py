"""Exercises on the backward pass: a filter's gradient, and one update."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cnnviz.core.arrays import Array, frozen
from cnnviz.core.layers import Conv
from cnnviz.core.network import Trace
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.terms import PICTURE
from cnnviz.core.update import update
from cnnviz.course.practice.exercise import (
    Exercise,
    ExerciseGrid,
    ExerciseStage,
    Mistake,
    Random,
    Solution,
    differences,
    network_of,
    pick,
    signed,
    whole,
)
from cnnviz.course.practice.traces import (
    ARRIVING,
    BIAS,
    BIAS_GRAD,
    FILTER,
    FILTER_GRAD,
    OUTPUT,
    TraceGrids,
    random_convolution,
    sliding_text,
    uneven_numbers,
)
from cnnviz.story.numbers import number

RATE = 0.1


def filter_gradient(random: Random, level: int) -> Exercise:
    side, stride = {1: (3, 1), 2: (4, 1), 3: (5, 2)}[level]
    size = pick(random, 2, 3) if level == 2 else side - stride
    layer = Conv(name="conv", filters=1, size=size, stride=stride)
    channels = 2 if level == 3 else 1
    network, x = random_convolution(random, layer, (channels, side, side), largest_pixel=3)
    arriving = uneven_numbers(random, network.architecture.last.shape)

    def gradients(arriving: Array) -> Trace:
        return network.trace(x, gradient=("conv", arriving))

    sheet = TraceGrids(gradients(arriving))
    givens = [*sheet.grids("Input", PICTURE), *sheet.grids("Output gradient", ARRIVING)]
    filters = sheet.grids("Filter gradient", FILTER_GRAD)
    blanks = [*filters, *sheet.grids("Bias gradient", BIAS_GRAD)]

    def mistake(explanation: str, arriving: Array) -> Mistake:
        grads = gradients(arriving)["conv"].param_grads
        return Mistake(explanation, _by_title(blanks, [*grads["weight"][0], grads["bias"]]))

    first = np.arange(arriving.size).reshape(arriving.shape) == 0
    mistakes = [
        mistake(
            "That turns the gradient round. Turning belongs to the input's gradient only.",
            arriving[:, ::-1, ::-1],
        ),
        mistake("That is the first position's share alone. Add all.", arriving * first),
        mistake("That is the mean over the positions. Their shares add up.", arriving / first.size),
        mistake("The sign is wrong. The minus comes later, in the update.", -arriving),
        mistake("That leaves out the gradient's minus signs.", abs(arriving)),
    ]
    apart = ""
    if stride > 1:
        apart = f" So the inputs that one weight met lie {stride} apart."
        near = x[:, :-1, :-1]
        slow = network_of(near.shape, [Conv(name="conv", filters=1, size=size)], network.params)
        grads = slow.trace(frozen(near.copy()), gradient=("conv", arriving)).array(FILTER_GRAD)
        words = (
            f"That takes neighbouring inputs. The stride is {stride}, so they lie that far apart."
        )
        mistakes.append(Mistake(words, _by_title(filters, list(grads[0]))))
    return Exercise(
        "Filter gradient",
        f"A {size} × {size} filter slid over the input with {sliding_text(layer)}.{apart} This "
        "gradient came back to its output. Find the gradient of each weight and of the bias.",
        givens,
        blanks,
        sheet.solutions(FILTER_GRAD, BIAS_GRAD),
        [
            "A weight met one input at each position: the marked ones. Multiply each by the "
            "gradient that came back to that position, and add.",
            "The bias was added at every position, so its gradient is the output gradient's sum.",
        ],
        mistakes,
        ExerciseStage(network, x, "backward/conv/weight", arriving),
    )


def one_update(random: Random, level: int) -> Exercise:
    layer = Conv(name="conv", filters=1, size=2)
    while True:
        network, x = random_convolution(random, layer, (1, 3, 3), largest_pixel=1)
        # Errors in tens, so that a tenth of each gradient is whole.
        target = network.trace(x).output - 10 * uneven_numbers(random, (1, 2, 2))
        trace = network.trace(x, target=target, loss="squared_error")
        step = update(trace, Optimizer("sgd", RATE))
        if step.lowers_loss and np.count_nonzero(trace.array(FILTER_GRAD)) > 2:
            break
    sheet, after = TraceGrids(trace), TraceGrids(step.after)
    old = [*sheet.grids("Filter", FILTER), *sheet.grids("Bias", BIAS)]
    grads = [*sheet.grids("Filter gradient", FILTER_GRAD), *sheet.grids("Bias gradient", BIAS_GRAD)]
    new = [*after.grids("New filter", FILTER), *after.grids("New bias", BIAS)]
    solutions = {}
    for before, grad, moved in zip(old, grads, new, strict=True):
        for spot in moved.spots:
            weight, slope, result = (grid.value(spot) for grid in (before, grad, moved))
            uses = frozenset(spot._replace(grid=grid.title) for grid in (before, grad))
            text = f"{number(weight)} − {RATE} × {signed(slope)} = {number(result)}"
            solutions[spot] = Solution(text, uses)

    def mistake(explanation: str, kept: float, rate: float) -> Mistake:
        """Each weight becomes kept × weight − rate × gradient."""
        pairs = zip(old, grads, strict=True)
        values = [kept * weight.values - rate * grad.values for weight, grad in pairs]
        return Mistake(explanation, _by_title(new, values))

    task = f"take one step of gradient descent with a rate of {RATE}."
    exercise = Exercise(
        "One update",
        task.capitalize(),
        [*old, *grads],
        new,
        solutions,
        ["New weight = weight − rate × gradient. A negative gradient makes the weight grow."],
        [
            mistake("That goes uphill. Subtract the step, so that the loss falls.", 1, -RATE),
            mistake(f"The rate is missing. Multiply the gradient by {RATE} first.", 1, 1),
            mistake("That is only the step. Add it to the old weight.", 0, RATE),
            mistake("That is rate × gradient. Subtract it from the old weight.", 0, -RATE),
        ],
    )
    if level == 1:
        return exercise
    inputs, arriving = sheet.grids("Input", PICTURE), sheet.grids("Output gradient", ARRIVING)
    exercise = replace(
        exercise,
        question=f"The filter slid over the input with stride 1. Find its gradients, then {task}",
        givens=[*inputs, *old, *arriving],
        blanks=[*grads, *new],
        solutions=solutions | sheet.solutions(FILTER_GRAD, BIAS_GRAD),
        hints=[
            "A weight's gradient adds input × output gradient over the four positions. The "
            "bias's is the output gradient's sum.",
            *exercise.hints,
        ],
    )
    if level == 2:
        return exercise
    return _from_the_target(
        exercise, sheet, ExerciseGrid("Target", whole(target[0]), "value"), task
    )


def _from_the_target(
    exercise: Exercise, sheet: TraceGrids, target: ExerciseGrid, task: str
) -> Exercise:
    """The same exercise, begun two steps earlier: with the forward pass and the loss."""
    *givens, arriving = exercise.givens
    [output] = sheet.grids("Output", OUTPUT)
    solutions = {**exercise.solutions, **sheet.solutions(OUTPUT)}
    solutions |= differences(arriving, output, target)
    backward = "The gradient of ½ (target − output)² is output − target, not target − output."
    return replace(
        exercise,
        question="The filter slides with stride 1, and the loss is Σ ½ (target − output)². Go "
        f"forward, go backward, and {task}",
        givens=[*givens, target],
        blanks=[output, arriving, *exercise.blanks],
        solutions=solutions,
        hints=["Convolve first. Then each output's gradient is output − target.", *exercise.hints],
        mistakes=[
            *exercise.mistakes,
            Mistake(backward, {arriving.title: -arriving.values}),
            Mistake("The bias is missing.", {"Output": output.values - givens[-1].values}),
        ],
    )


def _by_title(grids: list[ExerciseGrid], values: list[Array]) -> Mapping[str, Array]:
    return {grid.title: each for grid, each in zip(grids, values, strict=True)}
