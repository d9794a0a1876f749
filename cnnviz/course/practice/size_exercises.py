"""Exercises on sizes and weight counts. The answers are an architecture's own."""

import math

import numpy as np

from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import shape_text
from cnnviz.core.layers import Conv, Dense, Flatten, Layer, MaxPool
from cnnviz.course.practice.exercise import (
    Exercise,
    ExerciseGrid,
    ExerciseStage,
    Mistake,
    Random,
    Solution,
    Spot,
    pick,
)

SIDES = ("Height", "Width")


def output_size(random: Random, level: int) -> Exercise:
    height = int(random.integers(12, 65))
    width = int(random.integers(12, 65)) if level == 3 else height
    size, stride, padding = pick(random, 3, 3, 5, 7), 1, 0
    if level > 1:
        stride, padding = pick(random, 1, 2, 2, 3), pick(random, 0, 1, size // 2)
    filters = pick(random, 4, 6, 8, 16, 32, 64)
    layers: list[Layer] = [Conv(filters=filters, size=size, stride=stride, padding=padding)]
    if level == 3:
        layers.append(MaxPool())
    architecture = Architecture((pick(random, 1, 3, 3), height, width), layers)
    channels, *sides = architecture.last.shape
    windows = [node.window for node in architecture if node.window]
    axes = {
        "Height": [window.rows for window in windows],
        "Width": [window.columns for window in windows],
    }
    solutions = {Spot("Channels"): Solution(f"one map for each filter = {channels}")}
    for title, steps in axes.items():
        solutions[Spot(title)] = Solution(", then ".join(axis.formula() for axis in steps))

    def mistake(
        explanation: str, padded_sides: int = 2, round_up: bool = False, plus: int = 1
    ) -> Mistake:
        lengths = {"Height": height, "Width": width}
        for title, steps in axes.items():
            for axis in steps:
                moves = (lengths[title] - axis.size + padded_sides * axis.before) / axis.stride
                lengths[title] = (math.ceil(moves) if round_up else math.floor(moves)) + plus
        return Mistake(explanation, lengths)

    depth = "The input's channels are added up inside each filter. Each filter makes one map."
    given = architecture.input_shape[0]
    mistakes = [
        mistake("That is rounded up. A window that does not fit is left out.", round_up=True),
        mistake("That counts the moves. Add 1 for the window's first position.", plus=0),
        mistake("Padding goes on both sides, so it counts twice.", padded_sides=1),
        mistake("The padding is missing.", padded_sides=0),
        Mistake(depth, {"Channels": given}),
        Mistake(depth, {"Channels": given * filters}),
    ]
    if level == 3:
        unpooled = dict(zip(SIDES, architecture["conv1"].shape[1:], strict=True))
        mistakes.append(Mistake("That is before the pooling.", unpooled))
    then = ", then 2 × 2 max pooling with stride 2" if level == 3 else ""
    return Exercise(
        "Output size",
        f"{_input(architecture)} It goes through {filters} filters of {size} × {size} with stride "
        f"{stride} and padding {padding}{then}. What comes out?",
        [],
        [_single(*pair) for pair in zip(("Channels", *SIDES), (channels, *sides), strict=True)],
        solutions,
        [
            "Each side becomes ⌊(N − F + 2P) / S⌋ + 1, for an input of N, a window of F, padding "
            "P and stride S. The brackets ⌊ ⌋ round down.",
            "Each filter makes one map, however many channels come in.",
        ],
        mistakes,
        ExerciseStage(architecture),
    )


def weight_count(random: Random, level: int) -> Exercise:
    def conv(*filters: int) -> Conv:
        return Conv(filters=pick(random, *filters), size=pick(random, 3, 5), padding="same")

    side = pick(random, 8, 12, 16, 20) if level == 3 else pick(random, 28, 32, 64)
    layers: list[Layer] = [conv(4, 6, 8, 10)]
    if level == 2:
        layers += [conv(8, 12, 16, 20)]
    elif level == 3:
        layers += [MaxPool(), Flatten(), Dense(units=pick(random, 2, 5, 10))]
    architecture = Architecture((pick(random, 1, 3, 3), side, side), layers)
    nodes = [node for node in architecture if node.parameters or node.window]
    by_title = {node.name if level > 1 else "Weights": node for node in nodes}
    counts = {title: node.parameters for title, node in by_title.items()}
    solutions = {Spot(title): Solution(_working(node)) for title, node in by_title.items()}
    if level > 1:
        parts = " + ".join(map(str, counts.values()))
        solutions[Spot("Total")] = Solution(f"{parts} = {architecture.parameters}")
        counts["Total"] = architecture.parameters
    mistakes = []
    for explanation in _miscounts(nodes[0]):
        wrong = {title: _miscounts(node)[explanation] for title, node in by_title.items()}
        mistakes.append(Mistake(explanation, {"Total": sum(wrong.values()), **wrong}))
    steps = [f"{_describe(node)} ({node.name})" if level > 1 else _describe(node) for node in nodes]
    padded = " The convolution is padded to keep the picture's size." if level == 3 else ""
    return Exercise(
        "Weight count",
        f"{_input(architecture)} It goes through {', then '.join(steps)}.{padded} How many "
        f"weights {'does each layer have' if level > 1 else 'are there'}, biases included?",
        [],
        [_single(title, count) for title, count in counts.items()],
        solutions,
        [
            "One filter has channels × height × width weights, and one bias. Its channels are "
            "those of the layer before it.",
            "A dense unit has a weight for every number that comes in, and one bias."
            if level == 3
            else "The same filter is used at every position, so the picture's size plays no part.",
        ],
        mistakes,
        ExerciseStage(architecture),
    )


def _miscounts(node: Node) -> dict[str, int]:
    """What each likely mistake makes of this layer's count."""
    right = node.parameters
    units, channels, *window = node.param_shapes.get("weight", (0, 0))
    weights = right - units
    return {
        "The biases are missing: one for each filter or unit.": weights,
        "Each filter or unit has a bias of its own.": weights + min(units, 1),
        "Each filter spans all the channels that come in.": (
            weights // channels + units if window else right
        ),
        "A filter has one bias, not one for each channel.": (
            weights + units * channels if window else right
        ),
        "That is one filter or unit. Multiply by how many there are.": right // max(units, 1),
        "The same weights serve every position, so they count once.": (
            right * math.prod(node.shape[1:])
        ),
        "Pooling has no weights: its rule is fixed.": right or 4,
    }


def _working(node: Node) -> str:
    if not node.parameters:
        return "pooling learns nothing = 0"
    weight, bias = node.param_shapes.values()
    if node.window:
        products = f"{weight[0]} filters × ({shape_text(weight[1:])})"
    else:
        products = f"{weight[0]} units × {weight[1]} inputs"
    return f"{products} + {bias[0]} biases = {node.parameters}"


def _describe(node: Node) -> str:
    if node.window is None:
        return f"flattening and a dense layer of {node.shape[0]} units"
    size = shape_text(node.window.size)
    if node.parameters:
        return f"{node.shape[0]} filters of {size}"
    return f"{size} max pooling with stride {node.window.rows.stride}"


def _input(architecture: Architecture) -> str:
    channels, height, width = architecture.input_shape
    plural = "s" if channels > 1 else ""
    return f"A picture has {channels} channel{plural}, and is {height} high and {width} wide."


def _single(title: str, value: int) -> ExerciseGrid:
    return ExerciseGrid(title, np.array([[value]]))
