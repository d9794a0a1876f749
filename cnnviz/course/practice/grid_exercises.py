"""Exercises on a sliding window: convolution and pooling. The answers are a trace's own."""

from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np

from cnnviz.core.arrays import Array, frozen
from cnnviz.core.layers import AveragePool, Conv, Layer, MaxPool, SumPool
from cnnviz.core.network import Trace
from cnnviz.core.terms import PICTURE, ArrayRef
from cnnviz.course.practice.exercise import (
    Exercise,
    ExerciseStage,
    Mistake,
    Random,
    Solution,
    Spot,
    network_of,
    pick,
    whole,
)
from cnnviz.course.practice.traces import (
    BIAS,
    FILTER,
    OUTPUT,
    TraceGrids,
    random_convolution,
    sliding_text,
)


class Sizes(NamedTuple):
    input: int
    window: int
    stride: int
    padding: int = 0


# By level.
CONVOLUTIONS = {
    1: [Sizes(3, 2, 1), Sizes(4, 3, 1), Sizes(4, 2, 1)],
    2: [Sizes(5, 3, 2), Sizes(4, 2, 2), Sizes(3, 3, 1, padding=1), Sizes(4, 3, 2, padding=1)],
    3: [Sizes(5, 3, 2), Sizes(4, 3, 2, padding=1)],
}
POOLINGS = {1: ["max"], 2: ["average", "average", "sum"], 3: ["max", "max", "sum"]}
HARD_POOLINGS = [Sizes(5, 3, 2), Sizes(4, 2, 1), Sizes(5, 2, 2)]
POOLS = {"max": MaxPool, "average": AveragePool, "sum": SumPool}
POOL_RESULTS = {"max": "largest number", "average": "average", "sum": "sum"}


def convolution(random: Random, level: int) -> Exercise:
    side, size, stride, padding = pick(random, *CONVOLUTIONS[level])
    layer = Conv(name="conv", filters=1, size=size, stride=stride, padding=padding)
    channels = 2 if level == 3 else 1
    network, x = random_convolution(random, layer, (channels, side, side), largest_pixel=3)
    params = network.params["conv"]
    sheet = TraceGrids(network.trace(x))
    givens = [
        *sheet.grids("Input", PICTURE, padding),
        *sheet.grids("Filter", FILTER),
        *sheet.grids("Bias", BIAS),
    ]
    blanks = sheet.grids("Output", OUTPUT)
    weight, bias = params["weight"], params["bias"]
    rows, columns = blanks[0].values.shape

    def mistake(explanation: str, layer: Layer = layer, **changes: Array) -> Mistake:
        other = network_of(x.shape, [layer], {"conv": {**params, **changes}})
        return Mistake(explanation, {"Output": other.trace(x).output[0, :rows, :columns]})

    mistakes = [
        mistake("The bias is missing. Add it once, after the products.", bias=0 * bias),
        mistake(
            "That is with the filter flipped. A CNN does not flip it: each weight multiplies the "
            "number in its own place.",
            weight=weight[..., ::-1, ::-1],
        ),
        mistake("That adds the bias to every product. Add it only once.", bias=bias * weight.size),
        mistake("That has the filter's rows and columns swapped.", weight=weight.swapaxes(2, 3)),
        mistake("That leaves out the filter's minus signs.", weight=abs(weight)),
        Mistake(
            "A convolution keeps negative results. Making them 0 is ReLU's job.",
            {"Output": np.maximum(blanks[0].values, 0)},
        ),
    ]
    if stride != 1:
        slow = msgspec.structs.replace(layer, stride=1)
        mistakes.append(mistake(f"That moves the window by 1. The stride is {stride}.", slow))
    if channels > 1:
        first = weight * np.array([1, 0])[:, None, None]
        mistakes += [
            mistake("That is channel 0 alone. Add the products of both channels.", weight=first),
            mistake("That adds the bias for each channel. A filter has just one.", bias=2 * bias),
        ]
    solutions = sheet.solutions(OUTPUT)
    window = layer.window([x.shape])
    for spot, (text, uses) in solutions.items():
        # Padding is no cell of the trace, yet it lies under the window too.
        titles = (grid.title for grid in givens[:channels])
        taps = product(titles, window.rows.taps(spot.row), window.columns.taps(spot.column))
        solutions[spot] = Solution(text, uses | {Spot(*at) for at in taps})
    products = "products of both channels" if channels > 1 else "products"
    return Exercise(
        "Convolution",
        f"Slide the filter over the input, with {sliding_text(layer)}. Fill in the output.",
        givens,
        blanks,
        solutions,
        [
            "Lay the filter on the marked cells. Multiply each number by the weight on it.",
            f"Add all {weight.size} {products}, then the bias.",
        ],
        mistakes,
        ExerciseStage(network, x, "forward/conv/0/0/0"),
    )


def pooling(random: Random, level: int) -> Exercise:
    kind = pick(random, *POOLINGS[level])
    sizes = Sizes(pick(random, 4, 4, 6), window=2, stride=2)
    if level == 3:
        sizes = pick(random, *HARD_POOLINGS)
    side, size, stride, _ = sizes
    x = random.integers(-6 if level == 3 else 0, 10, (1, side, side))

    def pooled(kind: str, x: Array, stride: int = stride) -> Trace:
        layer = POOLS[kind](name="pool", size=size, stride=stride)
        return network_of(x.shape, [layer], {}).trace(x)

    if kind == "average":
        # Each window's first cell makes up the sum to a multiple of four.
        x[:, ::2, ::2] += -whole(pooled("sum", x).output) % 4
    sheet = TraceGrids(pooled(kind, x))
    givens, blanks = sheet.grids("Input", PICTURE), sheet.grids("Output", ArrayRef("pool"))
    rows, columns = blanks[0].values.shape

    def mistake(explanation: str, output: Array) -> Mistake:
        return Mistake(explanation, {"Output": output[0, :rows, :columns]})

    result = POOL_RESULTS[kind]
    mistakes = [
        mistake(f"That is the window's {words}, not its {result}.", pooled(other, x).output)
        for other, words in POOL_RESULTS.items()
        if other != kind
    ]
    by_one = pooled(kind, x, stride=1).output
    mistakes.append(mistake(f"That moves the window by 1. The stride is {stride}.", by_one))
    if kind == "max":
        lowest = -pooled(kind, -x).output
        mistakes.append(mistake("That is the lowest. Signs count: 1 is above −5.", lowest))
    form = {"max": "largest of {}", "average": f"({{}}) / {size * size}", "sum": "{}"}[kind]
    return Exercise(
        "Pooling",
        f"Apply {kind} pooling with a {size} × {size} window and stride {stride}.",
        givens,
        blanks,
        sheet.solutions(ArrayRef("pool"), form=form, joint=", " if kind == "max" else " + "),
        [
            f"Take the {result} of the marked cells.",
            f"For the next output, the window moves by {stride}. Cells that no whole window "
            "reaches are left out.",
        ],
        mistakes,
        ExerciseStage(sheet.trace.network, frozen(x.astype(np.float32)), "forward/pool/0/0/0"),
    )
