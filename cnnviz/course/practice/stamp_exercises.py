"""Exercises in which numbers stamp a filter: the input gradient, and transposed convolution."""

import numpy as np

from cnnviz.core.arrays import Array, frozen
from cnnviz.core.layers import Conv, ConvTranspose
from cnnviz.core.terms import INPUT, PICTURE, ArrayRef
from cnnviz.course.practice.exercise import (
    Exercise,
    ExerciseStage,
    Mistake,
    Random,
    network_of,
    pick,
)
from cnnviz.course.practice.traces import (
    ARRIVING,
    BIAS,
    FILTER,
    OUTPUT,
    TraceGrids,
    random_convolution,
    uneven_numbers,
)

INPUT_GRAD = ArrayRef(INPUT, "output_grad")
# By level: the stamp's side, and the stride.
STAMPS = {1: (2, 2), 2: (3, 1), 3: (3, 2)}


def input_gradient(random: Random, level: int) -> Exercise:
    side, size = (3, 2) if level == 1 else (4, pick(random, 2, 3))
    layer = Conv(name="conv", filters=2 if level == 3 else 1, size=size, bias=False)
    network, x = random_convolution(random, layer, (1, side, side), largest_pixel=3)
    arriving = uneven_numbers(random, network.architecture.last.shape)
    sheet = TraceGrids(network.trace(x, gradient=("conv", arriving)))
    givens = [
        *sheet.grids("Filter", FILTER, each="{title} {number}"),
        *sheet.grids("Output gradient", ARRIVING, each="{title} {number}"),
    ]
    blanks = sheet.grids("Input gradient", INPUT_GRAD)
    filters = network.params["conv"]["weight"][:, 0]
    slips = _slips(arriving, filters, stride=1)
    slips["The sign is wrong. The minus comes later, in the update."] = -blanks[0].values
    if level == 3:
        alone = _stamps(arriving[:1], filters[:1], stride=1).sum(axis=0)
        slips["That is filter 0 alone. Both filters read the input, so add both."] = alone
    slid = f"Two {size} × {size} filters" if level == 3 else f"A {size} × {size} filter"
    return Exercise(
        "Input gradient",
        f"{slid} slid over a {side} × {side} input with stride 1 and no padding, and this "
        "gradient came back to the output. Find the gradient of each input number.",
        givens,
        blanks,
        sheet.solutions(INPUT_GRAD, with_padding=False),
        [
            "Multiply the filter by one output gradient, and stamp that where the window stood. "
            "Do so for each, and add where the stamps overlap.",
            "For one cell: multiply each marked gradient by the weight that lay on this cell when "
            "that output was made, and add.",
        ],
        [Mistake(words, {"Input gradient": gives}) for words, gives in slips.items()],
        ExerciseStage(network, x, "backward/conv/input", arriving),
    )


def transposed_convolution(random: Random, level: int) -> Exercise:
    size, stride = STAMPS[level]
    layer = ConvTranspose(name="conv", filters=1, size=size, stride=stride, bias=level == 3)
    params = {"weight": uneven_numbers(random, (1, 1, size, size))}
    bias = pick(random, -2, -1, 1, 2) if layer.bias else 0
    if layer.bias:
        params["bias"] = np.array([bias])
    x = frozen(random.choice([-1, 1, 2, 3, 4], (1, 2, 2), replace=False).astype(np.float32))
    network = network_of(x.shape, [layer], {"conv": params})
    sheet = TraceGrids(network.trace(x))
    givens = [*sheet.grids("Input", PICTURE), *sheet.grids("Filter", FILTER)]
    blanks, filters = sheet.grids("Output", OUTPUT), params["weight"][0]
    slips = {words: gives + bias for words, gives in _slips(x, filters, stride).items()}
    if layer.bias:
        givens += sheet.grids("Bias", BIAS)
        unbiased = blanks[0].values - bias
        covers = _stamps(np.ones_like(x), np.ones_like(filters), stride).sum(axis=0)
        slips["The bias is missing. Add it once to every cell."] = unbiased
        slips["That adds the bias with each stamp. Add it only once."] = unbiased + bias * covers
    then = " Then add the bias." if layer.bias else ""
    return Exercise(
        "Transposed convolution",
        f"Each input number multiplies the filter and stamps it on the output, with stride {stride}"
        f".{then} Fill in the output.",
        givens,
        blanks,
        sheet.solutions(OUTPUT, with_padding=False),
        [
            f"The top left number's stamp lies in the top left corner. The next lies {stride} "
            "further on.",
            "Multiply each marked input by the weight that its stamp puts on this cell, and add.",
        ],
        [Mistake(words, {"Output": gives}) for words, gives in slips.items()],
        ExerciseStage(network, x, "forward/conv"),
    )


def _slips(numbers: Array, filters: Array, stride: int) -> dict[str, Array]:
    """What each likely mistake makes of the sum of the stamps."""

    def total(filters: Array) -> Array:
        return np.asarray(_stamps(numbers, filters, stride).sum(axis=0))

    stamps = _stamps(numbers, filters, stride)
    covers = _stamps(np.ones_like(numbers), np.ones_like(filters), stride)
    last = len(covers) - 1 - covers[::-1].argmax(axis=0)
    one_alone = "That is one stamp alone. Where stamps overlap, add them all."
    slips = {
        "That has the filter turned the wrong way. A stamp is the filter just as it is.": total(
            filters[:, ::-1, ::-1]
        ),
        one_alone: np.take_along_axis(stamps, last[None], axis=0)[0],
        "That is the first stamp alone. The others add to it.": np.take_along_axis(
            stamps, covers.argmax(axis=0)[None], axis=0
        )[0],
        "That is the mean of the stamps. They add up.": total(filters) / covers.sum(axis=0),
        "That has the filter's rows and columns swapped.": total(filters.swapaxes(1, 2)),
        "That leaves out the filter's minus signs.": total(abs(filters)),
        "The weights are missing. Each number stamps the filter times itself.": total(
            np.ones_like(filters)
        ),
    }
    if stride > 1:
        crowded = _stamps(numbers, filters, stride=1).sum(axis=0)
        words = f"That moves the stamp by 1. The stride is {stride}."
        slips[words] = np.pad(crowded, (0, stamps.shape[-1] - len(crowded)))
    return slips


def _stamps(numbers: Array, filters: Array, stride: int) -> Array:
    """Each number's stamp, on a map of its own."""
    size = filters.shape[-1]
    side = (numbers.shape[-1] - 1) * stride + size
    stamps = np.zeros((numbers.size, side, side))
    for stamp, (channel, row, column) in zip(stamps, np.ndindex(numbers.shape), strict=True):
        top, left = row * stride, column * stride
        stamp[top : top + size, left : left + size] = (
            numbers[channel, row, column] * filters[channel]
        )
    return stamps
