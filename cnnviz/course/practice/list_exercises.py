"""Exercises on lists of numbers: dense layers with ReLU, squared error, and normalisation."""

import numpy as np

from cnnviz.core.arrays import Array, frozen
from cnnviz.core.layers import Dense, Flatten, Layer, ReLU
from cnnviz.core.network import Trace
from cnnviz.core.terms import LOSS, ArrayRef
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
    whole,
)
from cnnviz.course.practice.traces import TraceGrids, uneven_numbers
from cnnviz.story.numbers import number

# By level: the number of inputs, and then of each layer's units.
WIDTHS = {1: (3, 2), 2: (4, 3), 3: (3, 3, 2)}
UNIT_HINT = "A unit has one row of weights. Multiply it by the list, add up, and add its bias."
# Whole numbers with a mean of 0 and a spread of 1.
NORMALISED = ((1, 1, -1, -1), (2, -1, -1, 0, 0, 0), (-2, 1, 1, 0, 0, 0), (1, 1, 1, -1, -1, -1))


def dense(random: Random, level: int) -> Exercise:
    trace = _random_pass(random, WIDTHS[level], has_relu=level > 1)
    sheet = TraceGrids(trace)
    givens = [*sheet.grids("Input", ArrayRef("list")), *_weights_of(sheet, "dense", "")]
    blanks = sheet.grids("Output", ArrayRef("dense"), rows=WIDTHS[level][1])
    x, weights, biases = (grid.values for grid in givens)
    output = blanks[0].values
    mistakes = [
        Mistake("The bias is missing. Add it after the products.", {"Output": output - biases}),
        Mistake(
            "That leaves out the weights' minus signs.", {"Output": abs(weights) @ x.T + biases}
        ),
    ]
    question, hints = (
        "Each row of weights is one unit of a dense layer. Work out its output",
        [UNIT_HINT],
    )
    solutions = {}
    if level > 1:
        blanks += sheet.grids("After ReLU", ArrayRef("relu"), rows=len(output))
        for spot in blanks[1].spots:
            text = f"max(0, {number(blanks[0].value(spot))}) = {number(blanks[1].value(spot))}"
            solutions[spot] = Solution(text, frozenset({spot._replace(grid="Output")}))
        mistakes += [
            Mistake("ReLU turns a negative number into 0.", {"After ReLU": gives})
            for gives in (output, abs(output))
        ]
        question += ", and apply ReLU"
        hints.append("ReLU turns negative numbers into 0, and keeps the rest.")
    if level == 3:
        givens += _weights_of(sheet, "scores", "Second ")
        blanks += sheet.grids("Scores", ArrayRef("scores"), rows=WIDTHS[level][2])
        unbent = givens[-2].values @ output + givens[-1].values
        mistakes.append(Mistake("The second layer reads what ReLU gives.", {"Scores": unbent}))
        question += ". A second layer turns that into scores"
    solutions |= sheet.solutions(ArrayRef("dense"), ArrayRef("scores"))
    stage = ExerciseStage(trace.network, trace.input, "forward/dense")
    return Exercise(
        "Dense layer", f"{question}.", givens, blanks, solutions, hints, mistakes, stage
    )


def squared_error(random: Random, level: int) -> Exercise:
    count = 2 if level == 1 else 3
    trace = _random_pass(random, (3, count), has_relu=False)
    # Two odd errors or none, so that half the sum of their squares is whole.
    errors = random.permutation(
        [*random.choice(pick(random, (-3, -1, 1, 3), (-4, -2, 2, 4)), 2), pick(random, -2, 0, 2)][
            :count
        ]
    )
    trace = trace.network.trace(trace.input, target=trace.output + errors, loss="squared_error")
    sheet = TraceGrids(trace)
    [output] = sheet.grids("Output", ArrayRef("dense"), rows=count)
    target = ExerciseGrid("Target", whole(trace.output + errors).T, "value")
    error = ExerciseGrid("Error", target.values - output.values, "value")
    loss = ExerciseGrid("Loss", whole(trace.array(LOSS)), "value")
    givens, blanks = [output, target], [error, loss]
    solutions = differences(error, target, output)
    squares = " + ".join(f"{signed(each)}×{signed(each)}" for each in errors.tolist())
    solutions[Spot("Loss")] = Solution(
        f"½ ({squares}) = {loss.values.item()}", frozenset(error.spots)
    )
    mistakes = [
        Mistake("That is output − target. The error is target − output.", {"Error": -error.values}),
        Mistake("That is the sum of the squares. Now halve it.", {"Loss": 2 * loss.values}),
        Mistake("It is a sum, and not a mean.", {"Loss": loss.values / count}),
        Mistake("Square each error before you add.", {"Loss": errors.sum() ** 2 / 2}),
    ]
    question = "Each error is target − output, and the loss is Σ ½ error²."
    hints = ["Square each error, add the squares up, and halve that."]
    if level > 1:
        blanks += sheet.grids("Output gradient", ArrayRef("dense", "output_grad"), rows=count)
        solutions |= differences(blanks[-1], output, target)
        hints.append("An output's gradient is output − target.")
        mistakes.append(Mistake(hints[-1], {"Output gradient": error.values}))
    if level == 3:
        givens = [*sheet.grids("Input", ArrayRef("list")), *_weights_of(sheet, "dense", ""), target]
        blanks.insert(0, output)
        solutions |= sheet.solutions(ArrayRef("dense"))
        question = f"A dense layer makes the output. {question}"
        hints.insert(0, UNIT_HINT)
    return Exercise("Squared error", question, givens, blanks, solutions, hints, mistakes)


def normalisation(random: Random, level: int) -> Exercise:
    normal = random.permutation(pick(random, *NORMALISED))
    if level == 1:
        normal = random.choice([-3, -2, -1, 0, 1, 2, 3], 4, replace=False)
    centre, width = int(random.integers(3, 10)), pick(random, 2, 3, 4)
    x = centre + width * normal
    batch, mean, spread, result = (
        ExerciseGrid(title, whole(values), "value")
        for title, values in {
            "Batch": x,
            "Mean": centre,
            "Spread": width,
            "Normalised": normal,
        }.items()
    )
    givens, blanks, solutions = [batch, mean, spread], [result], {}
    for spot in result.spots:
        text = f"({number(batch.value(spot))} − {centre}) / {width} = {number(result.value(spot))}"
        uses = frozenset({spot._replace(grid="Batch"), Spot("Mean"), Spot("Spread")})
        solutions[spot] = Solution(text, uses)
    mistakes = [
        Mistake("That is only centred. Now divide by the spread.", {"Normalised": x - centre}),
        Mistake("Take away the mean first.", {"Normalised": x / width}),
        Mistake("That is the mean less the number. Turn it round.", {"Normalised": -normal}),
    ]
    question = "Normalise one channel: take away the mean, and divide by the spread."
    hints = ["A number below the mean becomes negative."]
    if level > 1:
        givens, blanks = [batch], [mean, spread, result]
        numbers = " + ".join(map(signed, x.tolist()))
        squares = " + ".join(f"{signed(each)}²" for each in (x - centre).tolist())
        solutions[Spot("Mean")] = Solution(
            f"({numbers}) / {len(x)} = {centre}", frozenset(batch.spots)
        )
        solutions[Spot("Spread")] = Solution(
            f"√(({squares}) / {len(x)}) = {width}", frozenset([*batch.spots, Spot("Mean")])
        )
        mistakes.append(Mistake("That is the variance. Take its root.", {"Spread": width**2}))
        question += " The spread is the root of the mean of the squared distances from the mean."
        hints.insert(0, "For the spread: take away the mean, square, average, and take the root.")
    if level == 3:
        weight, bias = pick(random, -2, 2, 3), pick(random, -1, 1, 2)
        givens += [
            ExerciseGrid("Weight", whole(weight), "weight"),
            ExerciseGrid("Bias", whole(bias), "weight"),
        ]
        blanks.append(output := ExerciseGrid("Output", whole(weight * normal + bias), "value"))
        for spot in output.spots:
            text = f"{signed(result.value(spot))}×{signed(weight)} + {signed(bias)}"
            text += f" = {number(output.value(spot))}"
            uses = frozenset({spot._replace(grid="Normalised"), Spot("Weight"), Spot("Bias")})
            solutions[spot] = Solution(text, uses)
        mistakes.append(Mistake("The bias is missing.", {"Output": weight * normal}))
        question += " Then multiply by the layer's weight, and add its bias."
    return Exercise("Batch normalisation", question, givens, blanks, solutions, hints, mistakes)


def _random_pass(random: Random, widths: tuple[int, ...], has_relu: bool) -> Trace:
    """Through one or two dense layers. The first gives numbers of both signs."""
    layers: list[Layer] = [Flatten(name="list"), Dense(name="dense", units=widths[1])]
    layers += [ReLU(name="relu")] if has_relu else []
    layers += [Dense(name="scores", units=units) for units in widths[2:]]
    while True:
        params: dict[str, dict[str, Array]] = {
            name: {
                "weight": uneven_numbers(random, (units, inputs)),
                "bias": random.choice([-2, -1, 1, 2], units),
            }
            for name, inputs, units in zip(("dense", "scores"), widths, widths[1:], strict=False)
        }
        x = frozen(random.integers(1, 5, (1, 1, widths[0])).astype(np.float32))
        trace = network_of(x.shape, layers, params).trace(x)
        if trace["dense"].output.min() < 0 < trace["dense"].output.max():
            return trace


def _weights_of(sheet: TraceGrids, layer: str, lead: str) -> list[ExerciseGrid]:
    """A dense layer's weights and biases, with a row for each unit."""
    units = len(sheet.trace[layer].output)
    return [
        *sheet.grids(f"{lead}weights".capitalize(), ArrayRef(layer, "param", "weight")),
        *sheet.grids(f"{lead}biases".capitalize(), ArrayRef(layer, "param", "bias"), rows=units),
    ]
