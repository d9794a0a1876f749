"""The equations that the scenes draw are read back as written, and their arithmetic is checked."""

import ast
import math
import re
from decimal import Decimal
from operator import add, mul, sub, truediv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.network import Network
from cnnviz.core.optimizers import Optimizer
from cnnviz.paint.closeup import draw_closeup
from cnnviz.paint.scales import Scales
from cnnviz.story.equations import Shown, step_lines
from cnnviz.story.frame import Playhead
from cnnviz.story.story import Story
from cnnviz.workbench.explore.sandbox import Sandbox, sandbox_setup
from cnnviz.workbench.explore.setup import run
from tests import strategies
from tests.paint.test_scenes import ROOM, STORIES, closeup, painted

pytestmark = pytest.mark.usefixtures("qapp")

SPELLINGS = {"×": "*", "÷": "/", "−": "-", "²": "**2", "√": "sqrt"}
SPELLINGS |= {"Leaky ReLU": "leaky", "Hard s": "hard_s"}
OPERATORS = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv, ast.Pow: pow}
FUNCTIONS = {
    "sqrt": lambda x: math.sqrt(max(x, 0)),
    "ln": math.log,
    "exp": math.exp,
    "largest": lambda *values: max(values),
    "ReLU": lambda x: max(x, 0),
    "Sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "Tanh": math.tanh,
    "ReLU6": lambda x: min(max(x, 0), 6),
    "SiLU": lambda x: x / (1 + math.exp(-x)),
    "hard_swish": lambda x: x * min(max(x + 3, 0), 6) / 6,
}
NUMBER = r"(?<![\w.])(?<!\*\*)\d+(?:\.\d+)?(?:e-?\d+)?"


def worked_out(text, functions):
    def value(node):
        match node:
            case ast.Constant():
                return node.value
            case ast.UnaryOp():
                return -value(node.operand)
            case ast.Call():
                return functions[node.func.id](*map(value, node.args))
        return OPERATORS[type(node.op)](value(node.left), value(node.right))

    return value(ast.parse(text.strip(), mode="eval").body)


def check(written, functions=FUNCTIONS):
    """With =, it must be exact. With ≈, within what rounding each number's last digit can do."""
    text = re.sub(r", and [\d,]+ more", "", written.split(":")[-1])
    for sign, python in SPELLINGS.items():
        text = text.replace(sign, python)
    left, right = re.split("[=≈]", text)
    miss = f"({left}) - ({right})"
    found, allowed = worked_out(miss, functions), 0
    for match in re.finditer(NUMBER, miss):
        value = float(match[0])
        # Whole numbers may be rounded too, but only by float32.
        last_digit = 0 if match[0].isdigit() else 10.0 ** Decimal(match[0]).as_tuple().exponent
        wrong_by = 1e-12 * value if "=" in text else 0.6 * last_digit + 1e-5 * value
        moves = [
            f"{miss[: match.start()]}{value + by!r}{miss[match.end() :]}"
            for by in (wrong_by, -wrong_by)
        ]
        allowed += max(abs(worked_out(moved, functions) - found) for moved in moves)
    # Float32 has no numbers much smaller than this.
    assert abs(found) <= allowed + (0 if "=" in text else 1e-37), written


def equations_on(canvas):
    for line in canvas.lines:
        numbers = sum(isinstance(part, Shown) for part in line)
        if numbers > 1 and ("=" in line or "≈" in line):
            yield " ".join(f"({p.text})" if isinstance(p, Shown) else p for p in line)


def products_on(canvas):
    """Window × filter = products, cell by cell, from the lettering in the grids."""
    if not {"window", "filter", "products"} <= set(canvas.landmarks):
        return
    window, filter, products = (canvas.landmarks[name] for name in ("window", "filter", "products"))
    gap = filter.united(products).adjusted(filter.width(), 0, -products.width(), 0)
    if products.left() == filter.left():  # They stand one above the other.
        gap = products.adjusted(-90, 0, -products.width(), 0)
    *grids, (sign,) = (
        [text for rect, text in canvas.texts if place.contains(rect.center())]
        for place in (window, filter, products, gap)
    )
    for one, other, product in zip(*grids, strict=False):
        yield f"({one}) × ({other}) {sign[0]} {product}"


def with_settings(layer):
    def gelu(x):
        if layer.approximate == "tanh":
            return x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
        return x / 2 * math.erfc(-x / math.sqrt(2))

    return {
        "leaky": lambda x: x if x > 0 else layer.leak * x,
        "ELU": lambda x: x if x > 0 else layer.alpha * math.expm1(x),
        "GELU": gelu,
        "hard_sigmoid": lambda x: min(max(layer.steepness * x + 0.5, 0), 1),
    }


def check_every_segment(story, share=1.0, together=None, alpha=1.0):
    scales, count = Scales(story.trace), 0
    for segment in story.timeline.segments:
        record = story.trace.layers.get(segment.layer)
        functions = FUNCTIONS | with_settings(record and record.layer)
        for step in (story.opening(segment), segment.first + round(share * (segment.steps - 1))):
            frame = story.frame_at(Playhead(step - 1 + alpha, together))

            def draw(canvas, frame=frame):
                draw_closeup(canvas, ROOM, frame, scales)

            canvas = painted(draw)[1]
            # The Formula tab's lines, without the cost of typesetting.
            canvas.lines += step_lines(frame)
            for written in (*equations_on(canvas), *products_on(canvas)):
                check(written, functions)
                count += 1
    return count


@pytest.mark.parametrize(
    "written", ["2 × 3 = 7", "0.333 × 3 = 1", "1.20 + 1.20 ≈ 2.43", "largest (0, −1) = −1"]
)
def test_the_check_catches_a_false_equation(written):
    with pytest.raises(AssertionError):
        check(written)


@pytest.mark.parametrize("kind", [*layers.KINDS, "groups", "shared"])
@settings(max_examples=3)
@given(
    data=st.data(),
    share=st.floats(0, 1),
    together=st.none() | st.floats(0, 1),
    alpha=st.sampled_from([0.35, 0.6, 1.0]),
)
def test_every_drawn_equation_holds_on_any_network(kind, data, share, together, alpha):
    network = data.draw(strategies.networks(containing=kind))
    loss = data.draw(st.sampled_from(["cross_entropy", "squared_error"]))
    optimizer = Optimizer(data.draw(st.sampled_from(["sgd", "momentum", "adam"])))
    x = strategies.random_input(network)
    if data.draw(st.booleans()):
        x = x.round()  # Ties, zeros and exact equations.
    story = Story(network.trace(x, 1, loss=loss, dropout_seed=1), optimizer)
    assert check_every_segment(story, share, together, alpha) >= len(network.layers)


@pytest.mark.parametrize("name", STORIES)
def test_every_drawn_equation_holds_on_real_and_large_networks(name):
    assert check_every_segment(STORIES[name]()) > 20


def test_whole_numbers_are_exact_and_say_so():
    sandbox = Sandbox(height=9, width=14, stride=3, padding=2, dilation=2, colour=True, filters=2)
    story = run(sandbox_setup(sandbox)).story
    assert check_every_segment(story, 0.4, 0.5) > 20
    for segment in story.timeline.segments:
        canvas = closeup(story, story.opening(segment))[1]
        hits = [find(rect.center()) for rect, find in canvas.spots.areas]
        said = [text for _, text in canvas.texts] + [hit.text for hit in hits if hit]
        assert not [text for text in said if "≈" in text]


def story_on(x, *stack, label=0, optimizer=None):
    network = strategies.randomised(Architecture(x.shape, [*stack, layers.Flatten()]))
    return Story(network.trace(x, label), optimizer)


@pytest.mark.parametrize("kind", [layers.MaxPool, layers.AveragePool])
def test_padding_that_a_pool_ignores_is_not_written_as_zero(kind):
    story = story_on(-1.0 - np.arange(9).reshape(1, 3, 3), kind(size=2, padding=1))
    assert check_every_segment(story, 0)
    canvas = closeup(story, story.position("forward/pool1/0/0/0"))[1]
    assert "0" not in [text for _, text in canvas.texts]


def test_a_probability_too_small_for_a_float_is_not_written_as_zero():
    network = strategies.randomised(Architecture((1, 1, 2), [layers.Flatten(), layers.Softmax()]))
    story = Story(network.trace(np.array([[[0.0, 900.0]]]), 0))
    said = " ".join(text for _, text in closeup(story, story.position("loss/value"))[1].texts)
    assert "−ln ( probability exp(−900) ) ≈ 900" in said
    said = " ".join(
        text for _, text in closeup(story, story.position("forward/softmax1/1"))[1].texts
    )
    assert "≈ (1 − exp(−900))" in said


def test_a_step_that_float32_rounds_away_is_not_called_exact():
    network = Network.untrained(
        Architecture((1, 1, 1), [layers.Flatten(), layers.Dense(units=2)]), 0
    ).with_params({"dense1": {"weight": np.full((2, 1), 3)}})
    trace = network.trace(np.ones((1, 1, 1)), 0, loss="squared_error")
    assert check_every_segment(Story(trace, Optimizer("sgd", 1e-9)))


def test_a_sure_softmax_shows_what_keeps_it_from_1():
    architecture = Architecture((1, 1, 3), [layers.Flatten(), layers.Softmax()])
    story = Story(Network.untrained(architecture).trace([[[0, 20, 0]]], label=1))
    (line,) = step_lines(story.frame_at(story.position("forward/softmax1/1")))
    others = f"{2 * math.exp(-20):.2e}".replace("e-09", "e−9")
    texts = [part.text for part in line if isinstance(part, Shown)]
    assert texts == ["1", f"(1 + {others})", f"(1 − {others})"]
