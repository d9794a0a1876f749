import re
from collections import Counter

import pytest
from PySide6.QtCore import QRectF

from cnnviz.export.choices import Look
from cnnviz.export.diagram import diagram
from cnnviz.export.figure import encode
from cnnviz.files.networks import load_design
from cnnviz.files.networks.architectures import built_in_architectures
from cnnviz.files.networks.pretrained import PRETRAINED
from cnnviz.paint.volumes import Volumes
from cnnviz.workbench.board.draft import Draft
from cnnviz.workbench.board.survey import Survey
from tests.paint.test_scenes import painted, text_faults


def surveyed(name):
    return Survey(Draft.of(load_design(name)))


def test_volumes_are_to_scale(qapp):
    volumes = Volumes.fitting(surveyed("digits"), 1200, 200)
    first, second = (volumes.sides(volumes.holding(name)) for name in ("relu1", "conv2"))
    assert [b / a for a, b in zip(first, second, strict=True)] == pytest.approx([2, 0.5, 0.5])
    flat, dense = (volumes.sides(volumes.holding(name))[1] for name in ("flatten", "dense"))
    assert flat / dense == pytest.approx(288 / 10)


@pytest.mark.parametrize("name", built_in_architectures())
def test_every_layer_has_a_place_and_no_labels_collide(qapp, name):
    survey = surveyed(name)
    for selected in ["", *survey.draft.names[::9]]:
        volumes = Volumes.fitting(survey, 1200, 170, selected)
        room = QRectF(0, 0, volumes.width, 170)
        _, canvas = painted(lambda canvas, volumes=volumes: volumes.draw(canvas), rect=room)
        assert sorted(canvas.landmarks) == sorted(survey.draft.names)
        assert all(each.rect.contains(each.box) for each in volumes)
        assert not text_faults(canvas, room)
        assert volumes.width == 1200


@pytest.mark.parametrize("name", PRETRAINED)
def test_a_deep_network_fits_a_laptop_whichever_layer_is_selected(qapp, name):
    survey = surveyed(name)
    for selected in survey.draft.names[::7]:
        volumes = Volumes.fitting(survey, 1240, 140, selected)
        assert volumes.width == 1240 and volumes.holding(selected)


@pytest.mark.parametrize("name", built_in_architectures())
def test_the_diagram_is_a_slide_that_gives_the_size_of_every_filter(qapp, name):
    survey = surveyed(name)
    figure = diagram(survey)
    assert figure.width <= 1280 and figure.width * 9 == figure.height * 16
    _, canvas = painted(figure.draw, rect=QRectF(0, 0, figure.width, figure.height))
    written = " ".join(text for _, text in canvas.texts)
    sizes = Counter(
        "{}×{}".format(*node.param_shapes["weight"][2:])
        for node in survey.nodes.values()
        if len(node.param_shapes.get("weight", ())) == 4
    )
    assert all(len(re.findall(rf"\b{size}[ ,]", written)) >= n for size, n in sizes.items())
    assert "…" not in written


def test_the_diagram_is_exported_with_its_text(qapp):
    text = encode(diagram(surveyed("lenet5")), "svg", Look()).decode()
    assert "16×10×10" in text and "61,706 weights" in text
