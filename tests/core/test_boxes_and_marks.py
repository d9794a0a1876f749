"""Suppression, reading order, IoU and mAP, against answers worked out in other ways."""

import numpy as np
import pytest
from PIL import Image

from cnnviz import UserError
from cnnviz.core.boxes import Boxes, ious, suppressed, suppression_steps
from cnnviz.core.movements import STILL, warped_picture, winners
from cnnviz.core.tasks import Detection, Segmentation
from cnnviz.core.tasks.detection import stacked_boxes
from cnnviz.core.tasks.marks import confusion_of


def boxes_of(corners, labels=None, scores=None):
    count = len(corners)
    labels = np.zeros(count, int) if labels is None else np.array(labels)
    scores = np.linspace(1, 0.5, count) if scores is None else np.array(scores)
    return Boxes(labels, np.reshape(corners, (-1, 4)).astype(float), scores, np.zeros((count, 2)))


def random_corners(count, seed):
    random = np.random.default_rng(seed)
    low = random.integers(0, 12, (count, 2))
    return np.hstack([low, low + random.integers(1, 9, (count, 2))])


def test_iou_is_that_of_the_pixels():
    corners = random_corners(12, 0)
    filled = np.zeros((len(corners), 20, 20), bool)
    for own, (left, top, right, bottom) in zip(filled, corners, strict=True):
        own[top:bottom, left:right] = True
    wanted = [[(one & other).sum() / (one | other).sum() for other in filled] for one in filled]
    np.testing.assert_allclose(ious(corners, corners), wanted)


@pytest.mark.parametrize("overlap", [0, 0.2, 0.45, 1])
def test_each_step_of_suppression_keeps_the_best_that_is_left(overlap):
    boxes = boxes_of(random_corners(40, 1))
    table, left = ious(boxes.corners, boxes.corners), list(range(len(boxes)))
    steps = suppression_steps(boxes, overlap)
    for step in steps:
        assert [step.kept, *step.others] == left
        assert step.dropped.tolist() == [table[step.kept, n] > overlap for n in left[1:]]
        np.testing.assert_array_equal(step.ious, table[step.kept, left[1:]])
        left = step.others[~step.dropped].tolist()
    assert not left
    kept = boxes.corners[[step.kept for step in steps]]
    np.testing.assert_array_equal(suppressed(boxes, overlap).corners, kept)


@pytest.mark.parametrize(
    ("places", "lines"),
    [
        ([], []),
        ([(24, 12), (0, 0), (12, 6), (36, 18)], [[1, 2, 0, 3]]),
        ([(0, 15), (12, 16), (5, 0), (17, 1)], [[2, 3], [0, 1]]),
        ([(30, 0), (0, 20), (15, 40)], [[1, 2, 0]]),
        ([(1, 30), (2, 0), (0, 15)], [[1], [2], [0]]),
    ],
    ids=["none", "sloping", "two lines", "scattered", "a column"],
)
def test_reading_order(places, lines):
    assert boxes_of([(x, y, x + 10, y + 10) for x, y in places]).lines() == lines


def test_a_target_decodes_to_its_own_boxes():
    rows = np.array([[2, 0.1, 0.2, 0.2, 0.5], [0, 0.4, 0.1, 0.95, 0.9], [1, 0, 0.9, 0.04, 1]])
    output = Detection().encode(rows, (8, 12, 16))
    output[:4] *= 20
    assert len(Detection().candidates(output)) > len(rows)
    found = Detection().boxes(output).rows()
    np.testing.assert_allclose(found[np.argsort(found[:, 0])], rows[[1, 2, 0]], atol=1e-6)


@pytest.mark.parametrize(
    "label", [3, "x", [[0, 0, 0, 1]], [[3, 0, 0, 1, 1]], [[0, 0.5, 0, 0.5, 1]], [[0, 4, 4, 9, 9]]]
)
def test_a_label_that_is_no_boxes_is_refused(label):
    with pytest.raises(UserError, match="list of boxes"):
        Detection().encode(label, (8, 4, 4))


def test_map_counts_a_second_box_and_a_wrong_class_as_wrong():
    one, two, far = [0, 0, 0.2, 0.2], [0.5, 0.5, 0.8, 0.8], [0.8, 0, 1, 0.2]
    labels = stacked_boxes([np.array([[0, *one], [0, *two]]), np.array([[1, *one]])])
    answers = [
        boxes_of([one, one, two], [0, 0, 0], [0.9, 0.8, 0.1]),
        boxes_of([one, far], [0, 2], [0.7, 0.6]),
    ]
    marks = Detection().mark(answers, labels, 3)
    # Class 0 ranks right, wrong, wrong, right: a precision of 1 up to half, and of ½ after that.
    np.testing.assert_allclose(marks.by_class, [(51 + 50 / 2) / 101, 0, np.nan])
    assert marks.score == pytest.approx(marks.by_class[0] / 2)
    wanted = [[1, 0, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0], [1, 0, 1, 0]]
    assert confusion_of(marks.tallies, 4).tolist() == wanted


def test_iou_leaves_out_the_background_ignored_pixels_and_absent_classes():
    labels = np.array([[[0, 1, 1, 255]], [[2, 2, 0, 0]]], np.uint8)
    marks = Segmentation().mark(np.array([[[1, 1, 0, 2]], [[2, 2, 0, 0]]]), labels, 4)
    np.testing.assert_allclose(marks.by_class, [2 / 4, 1 / 3, 1, np.nan])
    assert marks.score == pytest.approx(2 / 3)


def test_winners_blend_the_scores_before_choosing():
    scores = np.array([[[0, 0]], [[-1, 4]]], np.float32)
    assert winners(scores, (1, 8)).tolist() == [[0, 0, 0, 1, 1, 1, 1, 1]]


@pytest.mark.parametrize("size", [(9, 13), (1, 5), (4, 1)])
def test_a_picture_is_warped_as_pillow_would(size):
    picture = np.random.default_rng(0).integers(0, 256, (2, *size), np.uint8)
    movement = np.array([[0.6, -0.2, 0.3], [0.25, 0.5, 0.1]])
    in_pixels = movement * [[size[1]], [size[0]]] / [20, 10, 1]
    for channel, found in zip(picture, warped_picture(picture, movement, (10, 20)), strict=True):
        how = Image.Transform.AFFINE, in_pixels.ravel(), Image.Resampling.BILINEAR
        wanted = Image.fromarray(channel.astype(np.float32)).transform((20, 10), *how)
        np.testing.assert_allclose(found, wanted, atol=0.51)
    np.testing.assert_array_equal(warped_picture(picture, STILL, size), picture)
