"""The scenes for boxes and masks: their equations hold, and their words do not collide."""

import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

import cnnviz
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.files.samples import sample
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.closeup import SMALLEST, draw_closeup
from cnnviz.paint.scales import Scales
from cnnviz.paint.theme import LIGHT
from cnnviz.story.story import Story
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.questions.spots import SpotAnswer
from cnnviz.workbench.explore.setup import run
from tests.paint.test_equations import check, equations_on
from tests.paint.test_scenes import closeup, text_faults

LOSSES = ["loss", "update/result"]
SHOWN = {
    "numbers": [
        *[("scores", SpotAnswer(spot)) for spot in (None, (0, 0))],
        *[("suppression", SpotAnswer(step=step)) for step in (0, 1, 3, 99)],
        *LOSSES,
        *(f"loss/gradient{at}" for at in ("", "/0/0/0", "/13/4/9", "/12/0/0")),
    ],
    "roads": [
        *[("scores", SpotAnswer(spot)) for spot in (None, (0, 127))],
        ("skips", SpotAnswer()),
        *LOSSES,
        "backward/softmax",
        "backward/softmax/input/1/62/64",
    ],
}


@pytest.mark.parametrize("name", SHOWN)
def test_every_scene_fits_and_adds_up(qapp, name):
    story = run(commands.first_setup(cnnviz.load(name))).story
    scales, image, count = Scales(story.trace), QImage(1, 1, QImage.Format_RGB32), 0
    for shown in SHOWN[name]:
        at, asked = (shown, ()) if isinstance(shown, str) else ("forward", shown)
        for size in (SMALLEST, (1130, 290), (820, 520)):
            with QPainter(image) as painter:
                canvas, room = Canvas(painter, LIGHT), QRectF(0, 0, *size)
                draw_closeup(canvas, room, story.frame_at(story.position(at)), scales, *asked)
            assert text_faults(canvas, room) == [], (shown, size)
            for written in equations_on(canvas):
                check(written)
                count += 1
    assert count > 15


def test_a_pixel_that_is_left_out_has_no_probability_of_being_right(qapp):
    network = cnnviz.load("roads")
    mask = np.ones(network.input_shape[1:], np.uint8)
    mask[0] = IGNORED
    story = Story(network.trace(sample("aerial-1").prepared(network).x, mask))
    *_, (_, _, chance_at), _ = closeup(story, story.position("loss"))[1].spots.grids
    assert chance_at(0, 5).text == "This pixel is left out of the loss"
    meaning, chance = chance_at(1, 5).text.replace("−", "-").split(" = ")
    assert meaning == "p of the right class at row 1, column 5"
    assert float(chance) == pytest.approx(story.trace.probabilities[1, 1, 5], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "picture", "mode"),
    [("numbers", "number-2", "suppression"), ("roads", "aerial-1", "scores")],
)
def test_a_pass_that_went_only_forward_can_be_pictured(qapp, name, picture, mode):
    network = cnnviz.load(name)
    trace = network.trace(sample(picture).prepared(network).x)
    pictures = [cnnviz.moment(trace, mode=mode, spot=(n, 9), step=n, scale=1) for n in (0, 4)]
    assert pictures[0].tobytes() != pictures[1].tobytes()
    assert trace._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(cnnviz.UserError, match=r"Try (numbers|roads)"):
        cnnviz.moment(trace, mode="skips" if name == "numbers" else "suppression")
