"""What each kind's scene shows, against numbers worked out here."""

from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtSvg import QSvgRenderer

from cnnviz.core import layers
from cnnviz.core.layers.topic import Scene
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.paint.closeup import draw_closeup, words_for
from cnnviz.paint.formulas import formula_svg
from cnnviz.paint.scales import Scales
from cnnviz.paint.scenes import PAINTERS
from cnnviz.paint.theme import LIGHT
from cnnviz.story import code, timeline
from cnnviz.story.equations import Shown
from cnnviz.story.frame import Focus
from tests.paint.test_scenes import ROOM, STORIES, closeup, painted, story_of, text_faults

pytestmark = pytest.mark.usefixtures("qapp")


def last_numbers(story, address):
    """Those in the scene's equation."""
    line = closeup(story, story.position(address))[1].lines[-1]
    return [part.value for part in line if isinstance(part, Shown)]


def test_every_scene_has_a_painter():
    assert set(PAINTERS) == set(Scene)


def test_a_filter_shows_only_the_channels_of_its_group():
    story = story_of((6, 5, 5), layers.Conv(filters=4, groups=2))
    record, position = story.trace["conv1"], story.position("forward/conv1/3/1/2")
    frames = [story.frame_at(position, Focus(channel=channel)) for channel in (3, 5, 6)]
    assert [frame.channel for frame in frames] == [3, 5, 3]
    assert "channels 3 to 5" in words_for(frames[0]).sentence
    assert code.variables(frames[0])["filter"] == "1", "the kernel is given one group"
    _, canvas = painted(
        partial(draw_closeup, rect=ROOM, frame=frames[1], scales=Scales(story.trace))
    )
    under, weight = (
        canvas.spots.at(canvas.landmarks[name].center()) for name in ("window", "filter")
    )
    assert under.cell == Cell(ArrayRef("input"), (5, 2, 3))
    assert weight.cell == Cell(ArrayRef("conv1", "param", "weight"), (3, 2, 1, 1))
    products = record.input[3:, 1:4, 2:5] * record.params["weight"][3]
    assert last_numbers(story, "forward/conv1/3/1/2")[0] == pytest.approx(products.sum(), abs=1e-6)
    assert story.frame_at(story.position("backward/conv1/turned/4/0/0")).channels == range(2, 4)


def test_a_transposed_convolution_starts_from_its_bias_and_adds_stamps():
    story = story_of((1, 2, 2), layers.ConvTranspose(filters=1, size=3, output_padding=1))
    record, stamped = story.trace["up1"], np.zeros((6, 6))
    stamped += record.params["bias"][0]
    for row, column in np.ndindex(2, 2):
        stamp = record.input[0, row, column] * record.params["weight"][0, 0]
        stamped[2 * row : 2 * row + 3, 2 * column : 2 * column + 3] += stamp
        address = f"forward/up1/0/{row}/{column}"
        marked = story.frame_at(story.position(address)).cell.at[1:]
        assert last_numbers(story, address)[-1] == pytest.approx(stamped[marked], abs=1e-6)
    # The middle cell is under all four stamps, and is finished by the last.
    assert story.position_of(Cell(ArrayRef("up1"), (0, 2, 2))) == story.position(address)


def test_a_click_on_any_output_of_a_transposed_convolution_shows_that_very_cell():
    story = story_of((4, 2, 2), layers.ConvTranspose(filters=4, size=1, stride=2, groups=2))
    record, scales = story.trace["up1"], Scales(story.trace)
    for at in np.ndindex(record.output.shape):
        cell = Cell(ArrayRef("up1"), at)
        for focus in (Focus(cell), Focus(cell, story.chief_channel(cell))):
            frame = story.frame_at(story.position_of(cell), focus)
            assert frame.cell == cell and frame.channel == at[0]
        _, canvas = painted(partial(draw_closeup, rect=ROOM, frame=frame, scales=scales))
        words, *_, value = canvas.lines[-1]
        assert value.value == pytest.approx(record.output[at], abs=1e-6)
        assert words.startswith("No stamp") == (1 in at[1:]) and not text_faults(canvas)


@pytest.mark.parametrize("layer", [layers.Crop(), layers.Pad(padding=2, mode="reflect")])
def test_close_views_of_a_margin_show_the_same_cells_before_and_after(layer):
    story = story_of((1, 9, 9), replace(layer, name="edge"))
    _, canvas = closeup(story, story.position("forward/edge"))
    before, after = (
        {story.trace.value(hit(*at).cell) for at in np.ndindex(shape)}
        for _, shape, hit in canvas.spots.grids[-2:]
    )
    assert before < after or after < before or (before == after and isinstance(layer, layers.Pad))


def test_each_use_of_shared_weights_shows_its_own_share_and_then_they_add_up():
    first = layers.Conv(filters=1, padding=1, name="a")
    story = story_of((1, 4, 4), first, layers.Tanh(), replace(first, name="b", shares="a"))
    shares = [story.trace[name].output_grad.sum() for name in "ab"]
    for name, share in zip("ab", shares, strict=True):
        assert last_numbers(story, f"backward/{name}/bias/end")[-1] == pytest.approx(share, 1e-4)
    total = "backward/a/bias-total/0"
    assert last_numbers(story, total) == pytest.approx([*shares, sum(shares)], 1e-4)
    assert story.position_of(Cell(ArrayRef("b", "param_grad", "bias"), (0,))) == story.position(
        total
    )
    assert story.timeline.find("update", "a") and not story.timeline.find("update", "b")


def test_a_gate_collects_from_its_whole_map():
    story = STORIES["resampling and gates"]()
    record = story.trace["multiply1"]
    kept = int(np.abs(record.inputs[1]).sum(axis=(1, 2)).argmax())
    collected = (record.output_grad[kept] * record.inputs[1][kept]).sum()
    assert last_numbers(story, f"backward/multiply1/input/{kept}")[-1] == pytest.approx(
        collected, 1e-4
    )
    cell = Cell(ArrayRef("kept", "input_grad", "0"), (kept, 1, 2))
    assert story.frame_at(story.position_of(cell)).cell == cell


@pytest.mark.parametrize(
    "name", ["digits", "branches", "words", "groups, stamps and shared weights"]
)
def test_the_generic_scene_draws_any_layers_step(name, monkeypatch):
    story = STORIES[name]()
    for kind in {type(layer) for layer in story.trace.network.layers}:
        plain = {part: topic._replace(scene=Scene.TERMS) for part, topic in kind.topics.items()}
        monkeypatch.setattr(kind, "topics", plain)
    story.timeline = timeline.Timeline(story.trace)
    generic = [segment for segment in story.timeline.segments if segment.scene is Scene.TERMS]
    assert len(generic) > 8
    for segment in generic:
        for position in (story.opening(segment), segment.last):
            frame, canvas = story.frame_at(position), closeup(story, position)[1]
            assert not text_faults(canvas), segment.path
            assert canvas.lines[-1][-1].value == pytest.approx(
                frame.explanation.recompute(), 1e-3, 1e-6
            )


@pytest.mark.parametrize("kind", layers.KINDS)
def test_every_formula_is_typeset_and_every_kernel_has_the_variables_named(kind):
    for topic in layers.KINDS[kind].topics.values():
        assert QSvgRenderer(formula_svg(topic.formula, LIGHT)).isValid()
        assert {*topic.loops, *topic.inner_loops} <= set(code.listing(topic.kernel).set_on)
