import ast
from operator import add, mul, sub, truediv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnnviz
from cnnviz import UserError
from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import unravel
from cnnviz.core.explain import origin
from cnnviz.core.network import Network
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.terms import LOSS, PICTURE, ArrayRef, Cell
from cnnviz.core.update import update
from cnnviz.files.samples import sample
from cnnviz.story import code, tour
from cnnviz.story.equations import Shown, update_lines
from cnnviz.story.frame import Focus
from cnnviz.story.story import Story
from tests import strategies


@pytest.fixture(scope="module")
def story():
    network = cnnviz.load("digits")
    return Story(network.trace(sample("drawn-3").prepared(network).x, 8))


def test_an_address_names_a_step(story):
    frame = story.frame_at(story.position("forward/conv1/0/20/10"))
    assert (frame.step, frame.cell) == (20 * 28 + 10, Cell(ArrayRef("conv1"), (0, 20, 10)))
    assert story.frame_at(story.position("backward/pool1/input/2/end")).at == (2, 13, 13)


@given(strategies.networks(), st.floats(0, 1))
def test_every_position_has_an_address_that_leads_back_to_it(network, share):
    story = Story(network.trace(strategies.random_input(network), 0))
    for segment in story.timeline.segments:
        position = segment.first + round(share * (segment.steps - 1))
        assert story.position(story.timeline.address(position)) == position


def test_a_layer_may_have_any_name():
    names = ["/features/0/Conv", "7", "é %41"]
    network = Network.untrained(Architecture((1, 3, 3), [layers.ReLU(name=n) for n in names]))
    story = Story(network.trace(np.ones((1, 3, 3))))
    assert [story.position(story.timeline.address(p)) for p in (4, 13, 22)] == [4, 13, 22]


@pytest.mark.parametrize("address", ["", "sideways", "forward/conv9", "forward/conv1/8", "loss/²"])
def test_a_bad_address_is_refused(story, address):
    with pytest.raises(UserError, match="no position"):
        story.position(address)


def test_the_tour_takes_about_two_minutes_and_visits_every_layer_both_ways(story):
    legs = [tour.leg(story, stop) for stop in tour.stops(story, story.timeline.segments)]
    assert 100 < sum(leg.seconds for leg in legs) < 150
    visited = {(leg.segment.phase, leg.segment.layer) for leg in legs}
    names = story.trace.layers
    assert visited >= {(phase, name) for phase in ("forward", "backward") for name in names}
    for leg in legs:
        frames = [story.frame_at(leg.at(t)) for t in np.linspace(0, leg.seconds, 30)]
        assert {frame.segment.first for frame in frames} == {leg.segment.first}
        assert [frame.progress for frame in frames] == sorted(frame.progress for frame in frames)
        assert frames[-1].progress == 1


def test_the_tour_starts_on_the_ink(story):
    frame = story.frame_at(story.position("forward/conv1"))
    assert frame.explanation.groups[0].factors[0].values.sum() > 1


@given(strategies.networks(), st.integers(0, 10**6))
def test_following_a_number_arrives_at_its_own_arithmetic(network, seed):
    trace = network.trace(strategies.random_input(network), 0)
    story = Story(trace)
    for record in trace:
        tensors = [
            ArrayRef(record.name),
            *(ArrayRef(record.name, "param_grad", k) for k in record.param_grads),
        ]
        if not record.layer.gives:
            tensors.append(ArrayRef(record.name, "output_grad"))
        for tensor in tensors:
            array = trace.array(tensor)
            cell = Cell(tensor, unravel(seed % array.size, array.shape))
            reached = story.frame_at(story.position_of(cell), Focus(cell)).cell
            assert reached.tensor.layer == origin(trace, cell).tensor.layer
            # A dense bias has no step of its own, nor has a cell that no window reaches.
            if tensor.key != "bias" and (trace.value(cell) or not tensor.is_gradient):
                assert reached == origin(trace, cell)


def test_the_largest_terms_lead_down_to_a_pixel_or_up_to_the_loss(story):
    for cell, end in (
        (Cell(ArrayRef("softmax"), (3,)), PICTURE),
        (Cell(ArrayRef("conv1", "param_grad", "weight"), (0, 0, 1, 1)), LOSS),
    ):
        while cell.tensor != end:
            cell = story.chief_source(cell)
            assert story.trace.has(cell)


def test_code_shows_the_running_kernel_with_this_steps_variables(story):
    frame = story.frame_at(story.position("forward/conv2/5/6/7"))
    listing, values = code.listing(frame.segment.topic.kernel), code.variables(frame)
    assert listing.lines[0] == "def conv_forward("
    assert [values[name] for name in ("filter", "row", "column", "channel")] == ["5", "6", "7", "7"]
    conv2 = story.trace["conv2"]
    total = conv2.output[5, 6, 7] - conv2.params["bias"][5]
    assert float(values["total"].replace("−", "-")) == pytest.approx(total, abs=0.005)


def test_every_topic_names_variables_that_its_kernel_has():
    for kind in layers.KINDS.values():
        for topic in kind.topics.values():
            assert {*topic.loops, *topic.inner_loops} <= set(code.listing(topic.kernel).set_on)


@pytest.mark.parametrize("name", ["sgd", "momentum", "adam"])
def test_the_update_equations_hold_as_written(story, name):
    optimizer = Optimizer(name, 0.01)
    first = update(story.trace, optimizer)
    second = Story(first.network.trace(story.trace.input, 5), optimizer, first.memory)
    for line in update_lines(second.frame_at(second.position("update/conv2/weight"))):
        text = " ".join(f"({p.value!r})" if isinstance(p, Shown) else p for p in line)
        for sign, python in {
            "×": "*",
            "÷": "/",
            "−": "-",
            "²": "**2",
            "√": "sqrt",
            "≈": "=",
        }.items():
            text = text.replace(sign, python)
        left, right = (arithmetic(side) for side in text.split("="))
        assert left == pytest.approx(right, rel=1e-4)


def arithmetic(text):
    def value(node):
        match node:
            case ast.Constant():
                return node.value
            case ast.UnaryOp():
                return -value(node.operand)
            case ast.Call():
                return value(node.args[0]) ** 0.5
        signs = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv, ast.Pow: pow}
        return signs[type(node.op)](value(node.left), value(node.right))

    return value(ast.parse(text.strip(), mode="eval").body)


@pytest.mark.parametrize("name", ["result", "weights", "value", "gradient", "loss", "end", "0"])
def test_no_layer_name_captures_a_fixed_address(name):
    stack = [layers.Flatten(), layers.Dense(units=2, name=name)]
    network = strategies.randomised(Architecture((1, 2, 2), stack))
    story = Story(network.trace(np.ones((1, 2, 2)), 0, loss="squared_error"))
    timeline = story.timeline
    assert story.position("update/result") == timeline.length - 1
    for position in range(timeline.length):
        assert story.position(timeline.address(position)) == position
    for segment in timeline.segments:
        assert timeline.read(timeline.segment_address(segment)) == (segment, None)
