"""The overview, for any network: it fits, nothing collides, and its numbers are the trace's."""

import gc
import math
import weakref
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage

import cnnviz
from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.network import Network
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.files.networks import load_design
from cnnviz.files.networks.architectures import built_in_architectures
from cnnviz.files.networks.pretrained import PRETRAINED
from cnnviz.paint.canvas import cell_rect
from cnnviz.paint.overlay import draw_playhead, draw_sources
from cnnviz.paint.overview import Overview
from cnnviz.paint.overview.columns import LayoutRequest
from cnnviz.paint.overview.heads import heads_of
from cnnviz.paint.overview.planner import lay_out
from cnnviz.paint.scales import Scales
from cnnviz.story.frame import Playhead
from cnnviz.story.numbers import full
from cnnviz.story.stages import stages_of
from cnnviz.story.story import Story
from cnnviz.workbench.explore.sandbox import Sandbox, sandbox_setup
from cnnviz.workbench.explore.setup import run
from tests import strategies
from tests.paint.test_scenes import digits_story, painted, story_of, text_faults

pytestmark = pytest.mark.usefixtures("qapp")

# The overview's size in a window of 1280 × 720.
SIZE = (994, 252)
# The same with the close-up closed.
TALL = (994, 520)
ROOM = QRectF(0, 0, *SIZE)


@cache
def small_trace(name):
    """A large network's layers, with few filters and on a small picture."""
    thin = [
        replace(layer, filters=layer.filters // 16) if isinstance(layer, layers.Conv) else layer
        for layer in load_design(name).architecture.layers
    ]
    network = Network.untrained(Architecture((3, 64, 64), thin))
    return network.trace(strategies.random_input(network), 1)


def overview_at(story, address, size=SIZE, **more):
    frame, network = story.frame_at(story.position(address)), story.trace.network
    opened = stages_of(network.architecture).revealing(frame.segment.layer)
    return Overview(network, Scales(story.trace), size, opened, frame, **more)


def two_branches():
    return story_of(
        (1, 6, 6),
        layers.Conv(filters=2, name="main"),
        layers.Conv(filters=2, name="skip", inputs=("input",)),
        layers.Add(inputs=("main", "skip")),
    )


@pytest.mark.parametrize("name", [*built_in_architectures(), *PRETRAINED])
def test_every_built_in_network_fits_a_small_window_folded_or_open_at_any_layer(name):
    architecture = load_design(name).architecture
    tree, has_bars = stages_of(architecture), bool(architecture.class_count)
    cases = [(SIZE, opened) for opened in {tree.revealing(n) for n in ["", *architecture.nodes]}]
    for size, opened in [*cases, (TALL, frozenset()), (TALL, frozenset(tree.stages[:1]))]:
        layout = lay_out(LayoutRequest(architecture, *size, opened, has_bars, True, True, True))
        assert layout.width <= size[0], opened
        columns = layout.columns.values()
        maps = [rect for column in columns if not column.bars for rect in column.maps]
        assert min(max(rect.width(), rect.height()) for rect in maps) >= 28
        assert all(QRectF(0, 0, *size).contains(rect) for rect in maps)
        assert not any(a.content.intersects(b.content) for a, b in combinations(columns, 2))
        for head in heads_of(layout):
            assert head.text or head.style != "title"


def test_the_bars_follow_the_scores_of_a_network_without_softmax():
    head = [layers.Dense(units=8), layers.ReLU(), layers.Dense(units=3)]
    architecture = Architecture((1, 6, 6), [layers.Conv(filters=2), layers.Flatten(), *head])
    flow = lay_out(LayoutRequest(architecture, *TALL, frozenset(), True, True, True, True)).flow
    *_, scores, bars = flow.slots
    assert [link[:3] for link in flow.links if link.end is bars] == [(scores, bars, "step")]


@pytest.mark.parametrize("size", [(990, 190), SIZE, (1150, 310), (660, 400), TALL])
@pytest.mark.parametrize("name", ["digits", "lenet5", "residual", "dense"])
def test_no_text_collides(name, size):
    network = cnnviz.load(name)
    story = Story(network.trace(np.abs(strategies.random_input(network)), 0))
    for segment in story.timeline.segments[::3]:
        overview = overview_at(story, story.timeline.segment_address(segment), size)
        room = QRectF(0, 0, max(overview.width, size[0]), size[1])
        _, canvas = painted(overview.draw, rect=room)
        assert not text_faults(canvas, room), segment.path


@pytest.mark.parametrize("kind", layers.KINDS)
@settings(max_examples=2)
@given(data=st.data(), share=st.floats(0, 1), together=st.none() | st.floats(0, 1))
def test_any_step_of_any_network_draws_and_names_true_numbers(kind, data, share, together):
    network = data.draw(strategies.networks(containing=kind))
    trace = network.trace(strategies.random_input(network), 1, dropout_seed=1)
    story, scales, tree = Story(trace), Scales(trace), stages_of(network.architecture)
    for number, segment in enumerate(story.timeline.segments):
        position = segment.first - 0.9 + share * (segment.steps - 0.1)
        frame = story.frame_at(Playhead(position, together))
        # In turn: open down to the layer, open to all its maps, and folded.
        opened = [tree.revealing(segment.layer), frozenset(tree.path(segment.layer)), frozenset()]
        overview = Overview(network, scales, SIZE, opened[number % 3], frame)

        def draw(canvas, overview=overview):
            overview.draw(canvas)
            draw_playhead(canvas, overview, True)
            draw_sources(canvas, overview, trace, overview.frame.cell)

        painted(draw, rect=ROOM)
        for column in overview.columns:
            for rect in [] if column.bars else column.maps[-1:] + column.filters[-1:]:
                hit = overview.hit(rect.topLeft() + QPointF(0.1, 0.1))
                assert f"{hit.cell} = {full(trace.value(hit.cell))}" in hit.text


def test_a_pixel_at_row_2_column_20_is_drawn_there():
    network = cnnviz.load("digits")
    x = np.zeros((1, 28, 28))
    x[0, 2, 20] = 1
    overview = Overview(network, Scales(network.trace(x)), (1600, 400))
    image, _ = painted(overview.draw, rect=QRectF(0, 0, 1600, 400))
    (picture,) = overview.column("input").maps
    cell = picture.width() / 28
    # By each screen pixel's centre. Qt gives one that is exactly on an edge to the earlier cell.
    dark = [
        (
            math.ceil((y + 0.5 - picture.top()) / cell) - 1,
            math.ceil((x + 0.5 - picture.left()) / cell) - 1,
        )
        for y in range(int(picture.top()), int(picture.bottom()))
        for x in range(int(picture.left()), int(picture.right()))
        if image.pixelColor(x, y).lightness() < 80
    ]
    assert set(dark) == {(2, 20)}
    hit = overview.hit(picture.topLeft() + QPointF(20.5 * cell, 2.5 * cell))
    assert hit.text == f"input[0, 2, 20] = {full(1)}"


def test_the_first_screen_of_digits_has_a_few_large_maps():
    overview = Overview(cnnviz.load("digits"), None, (900, 500))
    columns = [overview.column(f"relu{n}") for n in (1, 2, 3)]
    assert [len(column.maps) for column in columns] == [8, 4, 4]
    assert all(column.maps[0].width() >= 80 for column in columns)


def test_on_a_slide_all_the_maps_of_digits_fill_the_height_and_shrink_with_depth():
    overview = Overview(cnnviz.load("digits"), None, (1080, 560), is_still=True)
    columns, layout = [overview.column(f"relu{n}") for n in (1, 2, 3)], overview.layout
    assert [len(column.maps) for column in columns] == [8, 16, 32]
    assert all(column.content.height() > 0.97 * (layout.floor - layout.top) for column in columns)
    first, second, third = (column.maps[0].width() for column in columns)
    assert first > 100 and first > second > third


def test_pooled_maps_are_smaller_and_stay_in_their_rows():
    overview = overview_at(digits_story(), "forward/conv1")
    for large, small in zip(
        *(overview.column(name).maps for name in ("relu1", "pool1")), strict=True
    ):
        assert small.width() < large.width()
        assert small.center().y() == pytest.approx(large.center().y(), abs=1)


def test_the_maps_that_vary_most_are_shown_with_their_numbers_and_so_is_the_steps():
    story = story_of((1, 14, 14), layers.Conv(filters=200), layers.BatchNorm(), layers.ReLU())
    variances = [np.var(each) for each in story.trace["relu1"].output]
    flattest = int(np.argmin(variances))
    overview = overview_at(story, f"forward/relu1/{flattest}")
    *liveliest, last = shown = overview.channels_of(overview.column("relu1"))
    assert [variances[n] for n in liveliest] == sorted(variances, reverse=True)[: len(liveliest)]
    assert last == flattest
    _, canvas = painted(overview.draw, rect=ROOM)
    for name in ("conv1", "norm1", "relu1"):
        for channel, rect in zip(shown, overview.column(name).maps, strict=True):
            assert [t for place, t in canvas.texts if rect.contains(place.center())] == [
                str(channel)
            ]
            assert overview.hit(rect.center()).cell.at[0] == channel


def test_a_layer_opens_to_all_its_maps():
    network = story_of((1, 14, 14), layers.Conv(filters=200), layers.ReLU()).trace.network
    opened = frozenset(stages_of(network.architecture).path("relu1"))
    maps = Overview(network, None, SIZE, opened).column("relu1").maps
    assert len(maps) == 200 and maps[0].width() >= 28


def test_branches_lie_side_by_side_and_only_true_connections_are_drawn():
    overview = overview_at(two_branches(), "forward/main")
    main, skip = (overview.column(name).content for name in ("main", "skip"))
    assert main.bottom() < skip.top() and main.left() < skip.center().x() < main.right()
    assert {(link.start.name, link.end.name) for link in overview.layout.flow.links} == {
        *(("input", "main"), ("input", "skip"), ("main", "add1"), ("skip", "add1")),
        ("add1", "softmax1"),
    }


def test_a_branch_shows_no_gradient_before_backward_has_reached_it():
    def gradients_at(address):
        return overview_at(two_branches(), address).gradients & {"input", "main", "skip"}

    assert gradients_at("backward/skip/input") == {"skip"}
    assert gradients_at("backward/main/input") == {"input", "main", "skip"}


def test_sources_that_are_folded_away_light_the_cells_on_show_that_made_them():
    story = digits_story()
    overview = Overview(story.trace.network, Scales(story.trace), SIZE)
    lit = []
    cell = Cell(ArrayRef("relu2"), (5, 7, 7))
    painted(lambda canvas: lit.extend(draw_sources(canvas, overview, story.trace, cell)))
    # Cells 6 to 8 of pool1 are made from cells 12 to 17 of relu1.
    assert lit == [overview.locate("relu1", (n, 12, 12), (n, 17, 17)) for n in range(8)]


def test_the_overview_says_what_it_shows_of_a_colour_input():
    story = run(sandbox_setup(Sandbox(photo="cat", colour=True))).story

    def texts(address):
        _, canvas = painted(overview_at(story, address).draw, rect=ROOM)
        return {text for _, text in canvas.texts}

    assert "bright is high" in texts("forward")
    assert "channel 0" in texts(f"backward/{story.trace.network.layers[0].name}/input")


def test_pointing_gives_all_of_a_colour_and_nothing_past_a_rows_end():
    network = strategies.randomised(Architecture((1, 1, 149), [layers.Flatten()]))
    overview = Overview(network, Scales(network.trace(np.ones((1, 1, 149)))), SIZE)
    column = overview.column("flatten1")
    rows, columns = column.cells
    assert rows * columns > 149
    corner = cell_rect(column.maps[0], column.cells, rows - 1, columns - 1)
    assert overview.hit(corner.center()) is None
    network = strategies.randomised(Architecture((3, 7, 7), [layers.Flatten()]))
    overview = Overview(network, Scales(network.trace(np.arange(147).reshape(3, 7, 7))), SIZE)
    hit = overview.hit(overview.column("input").maps[0].center())
    assert hit.text == "input[0, 3, 3] = 24,  input[1, 3, 3] = 73,  input[2, 3, 3] = 122"


def test_a_name_is_explained_in_plain_words():
    overview = overview_at(digits_story(), "forward/conv1")
    hit = overview.hit(overview.column("relu1").rect.topLeft() + QPointF(30, 6))
    assert layers.ReLU.topics["output"].sentence in hit.text.replace("\n", " ")
    assert hit.action == ("layer", "relu1")


def test_what_a_channel_looks_for_lies_beside_its_map():
    trace, picture = digits_story().trace, QImage(4, 4, QImage.Format_RGB32)
    picture.fill(QColor("#00ff00"))
    overview = Overview(trace.network, Scales(trace), (994, 300), looks_for={})
    column = overview.column("relu2")
    overview.looks_for = {("relu2", overview.channels_of(column)[1]): picture}
    image, _ = painted(overview.draw, rect=QRectF(0, 0, 994, 300))
    is_green = [image.pixelColor(t.center().toPoint()).name() == "#00ff00" for t in column.twins]
    assert is_green == [place == 1 for place in range(len(column.maps))]
    assert column.twins[1].left() > column.maps[1].right() and overview.width <= SIZE[0]
    hit = overview.hit(column.twins[1].center())
    assert (
        hit.action[0] == "detects" and (hit.cell.tensor.layer, hit.cell.at[0]) in overview.looks_for
    )
    assert not overview_at(digits_story(), "forward/conv1", looks_for={}).tiles


def test_in_a_tall_room_those_tiles_lie_below_their_maps_and_both_are_large():
    architecture = load_design("resnet18").architecture
    layout = lay_out(LayoutRequest(architecture, 1012, 605, frozenset(), True, True, paired=True))
    columns = [column for column in layout.columns.values() if column.twins]
    assert len(columns) == 5
    for column in columns:
        tiles = column.maps + column.twins
        assert len(column.maps) >= 4 and min(tile.width() for tile in tiles) >= 56
        assert not any(one.intersects(other) for one, other in combinations(tiles, 2))
        assert layout.top <= column.content.top() < column.twins[-1].bottom() <= layout.floor


def test_a_pass_that_has_been_painted_is_not_kept_alive():
    """With a large network, that would be gigabytes."""
    story = story_of((1, 14, 14), layers.Conv(filters=200), layers.ReLU())
    painted(overview_at(story, "forward/conv1").draw, rect=ROOM)
    kept = [weakref.ref(story.trace), weakref.ref(story.trace.network)]
    del story
    gc.collect()
    assert [each() for each in kept] == [None, None]


def test_on_the_first_screen_numbers_stand_beside_their_maps_and_headings_apart():
    trace = digits_story().trace
    overview = Overview(trace.network, Scales(trace), (842, 500))
    _, canvas = painted(overview.draw)
    second, third = overview.columns[2:4]
    numbers = [
        text for rect, text in canvas.texts if second.maps[0].right() < rect.x() < third.maps[0].x()
    ]
    assert {str(channel) for channel in overview.channels_of(third)} <= set(numbers)
    maps = second.maps + third.maps
    assert not any(rect.intersects(map) for rect, _ in canvas.texts for map in maps)
    _, left, right = [rect for rect, text in canvas.texts if text.startswith("3×3 conv")]
    assert right.left() - left.right() >= 20


@pytest.mark.parametrize("size", [(1130, 440), (1130, 470), (1130, 540)])
def test_in_a_tall_room_an_open_stage_has_filters_large_enough_to_see(size):
    column = overview_at(digits_story(), "forward/conv1", size).column("conv1")
    assert len(column.filters) == 8 and column.filters[0].width() >= 48
