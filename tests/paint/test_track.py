"""The timeline's track folds into the same stages as the overview."""

import pytest

from cnnviz.paint.track import Track
from cnnviz.story.stages import stages_of
from cnnviz.story.story import Story
from tests.paint.test_overview import small_trace
from tests.paint.test_scenes import digits_story, painted, text_faults

pytestmark = pytest.mark.usefixtures("qapp")


def track_at(story, segment, width=760):
    tree = stages_of(story.trace.network.architecture)
    return Track(story.timeline, tree, width, segment.phase, tree.revealing(segment.layer))


def test_only_the_playheads_stage_is_open():
    story = digits_story()
    track = track_at(story, story.timeline.find("backward", "relu2"))
    assert [mark.names[0] for mark in track.marks] == [
        *("Stage 1", "Stage 2", "Stage 3", "Answer", "loss"),
        *("Answer", "Stage 3", "pool2", "relu2", "conv2", "Stage 1", "weights", "result"),
    ]


@pytest.mark.parametrize("name", ["resnet18", "googlenet"])
def test_the_playheads_layer_is_named_within_its_own_mark(name):
    story = Story(small_trace(name))
    for segment in story.timeline.segments[::13]:
        track = track_at(story, segment)
        _, canvas = painted(track.draw_ahead)
        assert not text_faults(canvas)
        mark = track.mark_at(track.x_of(story.frame_at(segment.first)) + 0.01)
        assert segment in mark.segments
        if segment.phase in ("forward", "backward"):
            assert mark.path[-1].layers == (segment.layer,)
            below = mark.rect.translated(0, 17)
            (name,) = [text for rect, text in canvas.texts if below.contains(rect)]
            assert name in mark.names
