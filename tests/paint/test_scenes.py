"""Every scene, for any network: it draws, nothing collides, and its numbers are the trace's."""

import gc
import re
import weakref
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter

import cnnviz
from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.files.samples import sample
from cnnviz.paint import grids
from cnnviz.paint.canvas import Canvas, cell_rect
from cnnviz.paint.closeup import SMALLEST, draw_closeup, words_for
from cnnviz.paint.scales import Scales
from cnnviz.paint.theme import DARK, LIGHT
from cnnviz.story.captions import symbols
from cnnviz.story.frame import Focus, Playhead
from cnnviz.story.numbers import number
from cnnviz.story.story import Story
from tests import strategies

pytestmark = pytest.mark.usefixtures("qapp")

# The close-up's room in a window of 1280 × 720.
ROOM = QRectF(0, 0, 982, 215)


def painted(draw, theme=LIGHT, rect=ROOM):
    image = QImage(rect.size().toSize(), QImage.Format_RGB32)
    image.fill(QColor(theme.panel))
    with QPainter(image) as painter:
        canvas = Canvas(painter, theme)
        draw(canvas)
    return image, canvas


def closeup(story, position, mode="arithmetic"):
    frame = story.frame_at(position)
    return painted(lambda canvas: draw_closeup(canvas, ROOM, frame, Scales(story.trace), mode))


def text_faults(canvas, room=ROOM):
    texts = [(rect, text) for rect, text in canvas.texts if text.strip()]
    faults = [f"cut short: {text}" for _, text in texts if text.endswith("…") and text != "…"]
    faults += [
        f"outside: {t}" for rect, t in texts if not room.adjusted(-2, -2, 2, 2).contains(rect)
    ]
    return faults + [
        f"{first!r} over {second!r}"
        for (one, first), (other, second) in combinations(texts, 2)
        if one.adjusted(0.5, 0.5, -0.5, -0.5).intersects(other)
    ]


def digits_story(label=8, optimizer="sgd", loss=None):
    network = cnnviz.load("digits")
    x = sample("drawn-3").prepared(network).x
    return Story(network.trace(x, label, loss=loss), Optimizer(optimizer))


def sample_story(name, picture):
    network = cnnviz.load(name)
    return Story(network.trace(sample(picture).prepared(network).x, 2))


def story_of(shape, *stack):
    ending = [layers.Flatten(), layers.Dense(units=3), layers.Softmax()]
    network = strategies.randomised(Architecture(shape, [*stack, *ending]))
    return Story(network.trace(strategies.random_input(network), 1, dropout_seed=0))


def story_of_maps(last, **start):
    network = strategies.randomised(Architecture((2, 6, 8), [layers.Conv(filters=3), last]))
    return Story(network.trace(strategies.random_input(network), **start))


STORIES = {
    "segmentation": lambda: story_of_maps(layers.Softmax(), label=np.arange(24).reshape(4, 6) % 3),
    "autoencoder": lambda: story_of_maps(layers.Sigmoid(), target=np.ones((3, 4, 6))),
    "digits": digits_story,
    "sure": lambda: digits_story(3, "momentum"),
    "adam, squared error": lambda: digits_story(8, "adam", "squared_error"),
    "7 × 7 filter": lambda: story_of((3, 20, 20), layers.Conv(filters=4, size=7, stride=2)),
    "64 channels": lambda: story_of((64, 8, 8), layers.Conv(filters=64), layers.AveragePool()),
    "non-square": lambda: story_of((2, 9, 40), layers.Conv(filters=2, size=(3, 5)), layers.Tanh()),
    "colour": lambda: sample_story("colour", "cat"),
    "groups, stamps and shared weights": lambda: story_of(
        (6, 5, 5),
        layers.Conv(filters=6, padding=1, groups=2),
        layers.Conv(filters=6, padding=1, groups=2, shares="conv1"),
        layers.ConvTranspose(filters=6, size=3, padding=1, output_padding=1, groups=6),
    ),
    "resampling and gates": lambda: story_of(
        (9, 5, 6),
        layers.Upsample(mode="bilinear"),
        layers.Crop(),
        layers.Pad(padding=2, mode="reflect"),
        layers.ChannelDropout(name="kept"),
        layers.AdaptiveAveragePool(size=1),
        layers.HardSigmoid(name="gate"),
        layers.Multiply(inputs=("gate", "kept")),
    ),
    "words": lambda: story_of(
        (1, 1, 30),
        layers.Embedding(words=500, channels=12),
        layers.Conv1d(filters=2, size=5),
        layers.MaxPool1d(),
    ),
    "few numbers": lambda: story_of((1, 7, 7), layers.Conv(filters=1), layers.MaxPool()),
    "branches": lambda: story_of(
        (2, 6, 6),
        layers.BatchNorm(),
        layers.Dropout(),
        layers.Add(inputs=("input", "dropout1")),
        layers.Concatenate(inputs=("add1", "norm1")),
        layers.GlobalAveragePool(),
    ),
}


@pytest.mark.parametrize("mode", ["arithmetic", "formula", "code"])
@pytest.mark.parametrize("name", STORIES)
def test_no_text_is_clipped_or_overlaps(name, mode):
    story = STORIES[name]()
    faults = {
        story.timeline.address(position): found
        for segment in story.timeline.segments
        for position in (story.opening(segment), segment.last)
        if (found := text_faults(closeup(story, position, mode)[1]))
    }
    assert not faults


@pytest.mark.parametrize("kind", [*layers.KINDS, "groups", "shared"])
@settings(max_examples=3)
@given(data=st.data(), share=st.floats(0, 1), together=st.none() | st.floats(0, 1))
def test_any_step_of_any_network_draws_and_names_true_numbers(kind, data, share, together):
    network = data.draw(strategies.networks(containing=kind, classifier=data.draw(st.booleans())))
    loss = data.draw(st.sampled_from(["cross_entropy", "squared_error"]))
    start = {"label": 1, "loss": loss}
    if not network.architecture.class_count:
        start = {"target": np.ones(network.architecture.last.shape), "loss": "squared_error"}
    trace = network.trace(strategies.random_input(network), **start, dropout_seed=1)
    story, scales = Story(trace), Scales(trace)
    for segment in story.timeline.segments:
        position = segment.first - 0.9 + share * (segment.steps - 0.1)
        frame = story.frame_at(Playhead(position, together))

        def draw(canvas, frame=frame):
            for mode in ("code", "arithmetic"):
                draw_closeup(canvas, ROOM, frame, scales, mode)
                assert words_for(frame, mode).sentence
            assert frame.trace.has(frame.cell) and symbols(frame)

        _, canvas = painted(draw, DARK)
        for rect, find in canvas.spots.areas:
            for point in (rect.center(), rect.topLeft(), rect.bottomRight()):
                hit = find(point)
                if hit and hit.step:
                    assert segment.first <= segment.position(hit.step) <= segment.last
                if hit and hit.cell:
                    assert trace.has(hit.cell)
                    story.position_of(hit.cell)
                    if plain := re.fullmatch(re.escape(f"{hit.cell} = ") + "(.*)", hit.text):
                        shown = float(plain[1].replace("−", "-"))
                        assert shown == pytest.approx(trace.value(hit.cell), 1e-5, 1e-6)


@pytest.mark.parametrize("name", STORIES)
def test_no_line_crosses_a_number(name, monkeypatch):
    lines, strokes, line = [], Canvas.strokes, Canvas.line

    def watch_line(canvas, points, *rest, **named):
        points = list(points)
        lines.extend(QLineF(*ends) for ends in pairwise(points))
        line(canvas, points, *rest, **named)

    monkeypatch.setattr(Canvas, "strokes", lambda *a: lines.extend(a[1]) or strokes(*a))
    monkeypatch.setattr(Canvas, "line", watch_line)
    story, crossed = STORIES[name](), set()
    for segment in story.timeline.segments:
        for position in (segment.first, story.opening(segment), segment.last):
            lines.clear()
            texts = closeup(story, position)[1].texts
            points = np.reshape([line.toTuple() for line in lines], (-1, 2, 2))
            along = np.linspace(0, 1, 60)[:, None, None]
            x, y = (points[:, 0] + along * (points[:, 1] - points[:, 0])).reshape(-1, 2).T
            for rect, text in texts:
                left, top, right, bottom = rect.adjusted(1, 1, -1, -1).getCoords()
                is_crossed = ((left < x) & (x < right) & (top < y) & (y < bottom)).any()
                if is_crossed and re.search(r"\d", text):
                    crossed.add((story.timeline.address(position), text))
    assert not crossed


@pytest.mark.parametrize("bgr", [False, True])
def test_red_green_and_blue_stand_side_by_side_and_add_up(bgr):
    network = cnnviz.load("colour")
    network = replace(network, preparation=msgspec.structs.replace(network.preparation, bgr=bgr))
    story = Story(network.trace(sample("cat").prepared(network).x))
    _, canvas = closeup(story, story.position("forward/conv1/6/9/25"))
    titles = sorted((rect.left(), text) for rect, text in canvas.texts if text.istitle())
    assert [text for _, text in titles][::2] == ["Red", "Green", "Blue"]
    record, order = story.trace["conv1"], -1 if bgr else 1
    products = record.input[:, 8:11, 24:27] * record.params["weight"][6]
    *shares, bias, total = (part.value for part in canvas.lines[-1] if not isinstance(part, str))
    assert shares == pytest.approx(products.sum(axis=(1, 2))[::order], abs=1e-6)
    assert sum(shares) + bias == pytest.approx(total, abs=1e-6)


def test_seeking_in_any_order_gives_the_same_picture():
    story = digits_story()
    random = np.random.default_rng(0)
    positions = [s.first + random.uniform(-0.9, s.steps - 1) for s in story.timeline.segments]
    in_order = [closeup(story, position)[0] for position in positions]
    again = digits_story()
    for place in random.permutation(len(positions)):
        assert closeup(again, positions[place])[0] == in_order[place]


def test_the_window_scene_writes_the_hand_worked_numbers():
    network = cnnviz.load("digits")
    x = np.zeros((1, 28, 28))
    x[0, 2, 20] = 2
    weight = np.zeros((8, 1, 3, 3))
    weight[0, 0, 0, 2] = 7
    edited = network.with_params({"conv1": {"weight": weight, "bias": np.full(8, 3)}})
    story = Story(edited.trace(x))
    _, canvas = closeup(story, story.position("forward/conv1/0/3/19"))
    assert "sum 14 + bias 3 = 17" in " ".join(text for _, text in canvas.texts)


def test_zero_is_neutral_and_a_block_shares_one_scale():
    scales = Scales(digits_story().trace)
    pooled = scales.of(ArrayRef("pool2"))
    assert pooled.low == 0
    assert scales.of(ArrayRef("conv2")) == pooled.signed != scales.of(ArrayRef("conv1"))
    for tensor in (
        ArrayRef("conv2"),
        ArrayRef("conv2", "output_grad"),
        ArrayRef("conv2", "param", "bias"),
    ):
        for theme in (LIGHT, DARK):
            assert scales.of(tensor).colours(np.zeros(1), theme)[0] == QColor(theme.neutral).rgb()


def test_an_update_of_bare_scores_under_squared_error_shows_the_scores():
    network = strategies.randomised(
        Architecture((1, 2, 2), [layers.Flatten(), layers.Dense(units=2)])
    )
    story = Story(network.trace(np.ones((1, 2, 2)), 0, loss="squared_error"))
    texts = [text for _, text in closeup(story, story.position("update/result"))[1].texts]
    assert number(story.update.after.output[0].item()) in texts
    assert "Probabilities" not in texts


@pytest.mark.parametrize("name", STORIES)
def test_the_colours_of_every_grid_in_a_row_have_a_legend(name, monkeypatch):
    used, draw_grid = set(), grids.draw_grid

    def watch(canvas, rect, grid, gaps=True):
        if min(grid.values.shape) > 1:
            used.add(grid.scale)
        draw_grid(canvas, rect, grid, gaps)

    monkeypatch.setattr(grids, "draw_grid", watch)
    story, seen = STORIES[name](), 0
    for segment in story.timeline.segments:
        used.clear()
        _, canvas = closeup(story, story.opening(segment))
        assert used <= canvas.legends, segment.path
        seen += len(used)
    assert seen


def test_a_five_by_five_filter_shows_its_weights_on_a_small_screen():
    story = story_of((1, 28, 28), layers.Conv(filters=2, size=5))
    _, canvas = closeup(story, story.position("forward/conv1/0/9/9"))
    texts = [text for _, text in canvas.texts]
    weights = story.trace["conv1"].params["weight"][0].ravel().tolist()
    assert all(number(weight, 2) in texts for weight in weights)


@pytest.mark.parametrize("name", ["digits", "sure"])
def test_no_text_is_clipped_or_overlaps_in_the_narrowest_room(name):
    story, room = STORIES[name](), QRectF(0, 0, SMALLEST[0] - 4, 250)
    faults = {}
    for segment in story.timeline.segments:
        draw = partial(draw_closeup, rect=room, frame=story.frame_at(segment.last))
        _, canvas = painted(partial(draw, scales=Scales(story.trace)), rect=room)
        if found := text_faults(canvas, room):
            faults[story.timeline.segment_address(segment)] = found
    assert not faults


def test_the_legend_of_an_update_reaches_the_new_weights():
    story = Story(digits_story().trace, Optimizer("sgd", 1))
    _, canvas = closeup(story, story.position("update/conv1/weight/end"))
    (legend,) = [scale for scale in canvas.legends if scale.ramp == "weight"]
    old = story.trace["conv1"]
    new = old.params["weight"] - old.param_grads["weight"]
    assert legend.high == pytest.approx(abs(new).max()) and legend.high > 5


@pytest.mark.parametrize("name", STORIES)
def test_no_number_lies_beyond_the_ends_of_its_legend_unless_that_says_so(name, monkeypatch):
    drawn, lettering = [], grids._lettering
    monkeypatch.setattr(grids, "_lettering", lambda *a: drawn.append(a[0]) or lettering(*a))
    story, beyond = STORIES[name](), set()
    for segment in story.timeline.segments:
        for position in np.linspace(segment.first, segment.last, 4).round():
            drawn.clear()
            closeup(story, position)
            for grid in (grid for grid in drawn if not grid.scale.saturates):
                values = grid.values if grid.shown is None else grid.values[grid.shown]
                slack = 1e-3 * (grid.scale.high - grid.scale.low)
                if ((values < grid.scale.low - slack) | (values > grid.scale.high + slack)).any():
                    beyond.add((story.timeline.segment_address(segment), grid.title))
    assert not beyond


def test_a_global_average_does_not_leave_the_gradients_before_it_blank():
    story = story_of((1, 14, 14), layers.Conv(filters=2), layers.Tanh(), layers.GlobalAveragePool())
    scales = Scales(story.trace)
    largest = np.abs(story.trace["tanh1"].output_grad).max()
    assert scales.of(ArrayRef("tanh1", "output_grad")).high <= 1.3 * largest


def test_the_weight_that_is_selected_is_marked_in_its_filter():
    story = digits_story()
    weight = Cell(ArrayRef("conv1", "param", "weight"), (0, 0, 2, 1))
    pictures = []
    for focus in (Focus(), Focus(weight)):
        frame = story.frame_at(story.position("forward/conv1/0/13/16"), focus)
        draw = partial(draw_closeup, rect=ROOM, frame=frame, scales=Scales(story.trace))
        image, canvas = painted(draw)
        pictures.append(np.frombuffer(image.constBits(), np.uint32).reshape(215, -1).copy())
    rows, columns = np.nonzero(pictures[0] != pictures[1])
    assert rows.size
    middle = QPointF(columns.mean(), rows.mean())
    assert cell_rect(canvas.landmarks["filter"], (3, 3), 2, 1).contains(middle)


def test_a_pass_that_has_been_painted_is_not_kept_alive():
    """With a large network, that would be gigabytes."""
    network = cnnviz.load("digits")
    story = Story(network.trace(np.abs(strategies.random_input(network)), 0))
    for segment in story.timeline.segments:
        closeup(story, segment.last)
    watched = [weakref.ref(story.update), *map(weakref.ref, story.trace)]
    del story
    gc.collect()
    assert not any(each() for each in watched)
