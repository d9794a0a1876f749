"""Masks, boxes and autoencoders go through the same run as classes do."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from cnnviz import UserError
from cnnviz.core import layers as kinds
from cnnviz.core.analysis.gradient_check import nudge
from cnnviz.core.architecture import Architecture
from cnnviz.core.data import Split
from cnnviz.core.explain import explain
from cnnviz.core.losses.cross_entropy import cross_entropy_objective
from cnnviz.core.movements import warped_picture
from cnnviz.core.tasks import Detection, Regression, Segmentation
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.core.terms import LOSS, ArrayRef, Cell
from cnnviz.core.training import Augmentation, Run, Settings, evaluate, fresh_network
from cnnviz.core.training.batches import assembled, random_movement
from tests.marked import GRIDDED, HEIGHT, PIXELWISE, REBUILDING, WIDTH, marked_blocks
from tests.training import SMALL, bars, finish, weights_of


def masks():
    data = marked_blocks(Segmentation(weights=(1, 3, 2)))
    data.train.labels[:, :2] = IGNORED
    return data


CASES = {
    "masks": (PIXELWISE, masks),
    "boxes": (GRIDDED, lambda: marked_blocks(Detection())),
    "rebuilding": (REBUILDING, bars),
}
each_task = pytest.mark.parametrize(("architecture", "make"), CASES.values(), ids=CASES)


def traced(network, split, number):
    label = network.task.labels_for(split.pictures, split.labels)[number]
    return network.trace(split.input(number), label)


@each_task
def test_a_step_of_training_is_the_mean_of_its_traces(architecture, make):
    data = make()
    plain = [layer for layer in architecture.layers if not isinstance(layer, kinds.BatchNorm)]
    network = fresh_network(Architecture(data.input_shape, plain), data, 0)
    run = Run(network, data, Settings(optimizer="sgd", rate=0.01, amount=5))
    traces = [traced(run.network, data.train, n) for n in run.training_numbers]
    run.advance(batches=1)
    assert run.curve[0].loss == pytest.approx(np.mean([t.loss for t in traces]), rel=1e-5)
    grad = np.mean([trace["conv1"].param_grads["weight"] for trace in traces], axis=0)
    step = network.params["conv1"]["weight"] - run.network.params["conv1"]["weight"]
    np.testing.assert_allclose(step / 0.01, grad, rtol=1e-3, atol=2e-5)


@each_task
def test_the_loss_and_its_gradient_are_explained_and_measured(architecture, make):
    data = make()
    trace = traced(fresh_network(architecture, data, 0), data.train, 0)
    assert explain(trace, Cell(LOSS)).recompute() == pytest.approx(trace.loss, rel=1e-6)
    start = ArrayRef(trace.scores.layer, "output_grad")
    for at in list(np.ndindex(trace.output.shape))[::5]:
        wanted = pytest.approx(trace.value(Cell(start, at)), rel=1e-4, abs=1e-9)
        assert explain(trace, Cell(start, at)).recompute() == wanted
    head = trace.scores.layer if trace.scores.layer != "sigmoid1" else "conv2"
    for unit in range(len(trace.output)):
        assert nudge(trace, Cell(ArrayRef(head, "param", "bias"), (unit,)), points=2).agrees


@each_task
def test_it_learns_and_records_its_own_measure(architecture, make):
    data = make()
    network = fresh_network(architecture, data, 0)
    settings = Settings.suited_to(data, network.task).changed(epochs=40, rate=0.03)
    run = finish(Run(network, data, settings, threads=1, watched=False), batches=10)
    assert run.checks[0].accuracy < 0.4 and run.test().accuracy > 0.85
    assert run.network.training[f"test_{run.task.measure.key}"] == run.test_accuracy
    assert run.network.task == network.task


def test_threads_and_strides_do_not_change_what_is_learned_from_crops():
    data = replace(masks(), crop=12)
    settings = Settings(epochs=1, augmentation=Augmentation(turn=30, mirror=True))
    runs = [Run(fresh_network(PIXELWISE, data, 0), data, settings, threads=n) for n in (1, 2)]
    one, other = finish(runs[0], batches=1), finish(runs[1], batches=5)
    assert weights_of(one.network) == weights_of(other.network)
    assert one.pictures_seen == 5 * len(one.training_numbers)
    assert one.network.input_shape == data.input_shape
    again = evaluate(one.network, data.train.take(one.validation_numbers))
    assert again.loss == pytest.approx(one.checks[-1].loss)


def test_masks_move_with_their_pictures():
    data, shapes = masks(), ((1, 16, 16), (3, 16, 16))
    changes = Augmentation(shift=0.2, turn=180, zoom=0.3, slant=0.3, mirror=True)
    random = np.random.default_rng(0)
    pictures, moved = assembled(data, data.task, np.arange(50), shapes, changes, random)
    for label, level in enumerate((10, 255, 130)):
        assert np.mean(abs(pictures[:, 0][moved == label] - float(level)) < 60) > 0.8
    assert (moved == IGNORED).any()


def test_boxes_move_with_their_pictures():
    rows, columns = np.mgrid[:120, :160] + 0.5
    oval = np.hypot((columns - 70) / 30, (rows - 50) / 12) < 1
    box = np.array([[0, 40 / 160, 38 / 120, 100 / 160, 62 / 120]])
    changes = Augmentation(shift=0.1, turn=180, zoom=0.3, slant=0.3, mirror=True)
    random = np.random.default_rng(0)
    for _ in range(20):
        movement = random_movement(changes, oval.shape, oval.shape, random)
        moved = warped_picture(255 * oval[None].astype(np.uint8), movement, oval.shape)
        ys, xs = np.nonzero(moved[0] > 127)
        [[_, *corners]] = Detection().moved(box, movement, (6, 15, 20)) * [1, 160, 120, 160, 120]
        assert corners == pytest.approx([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=1.5)


def test_inputs_that_are_no_pictures_vary_in_their_own_way():
    pictures = bars()
    train = Split(pictures.train.pictures.astype(np.float32), pictures.train.labels)
    asked = []

    def variation(numbers, random):
        asked.extend(numbers)
        return train.pictures[numbers] + random.random()

    data = replace(pictures, train=train, variation=variation)
    assert data.train.input(0).max() == 255
    for changes in (None, Augmentation(shift=0.1)):
        assert not asked
        run = Run(fresh_network(SMALL, data, 0), data, Settings(epochs=1, augmentation=changes))
        finish(run)
    assert sorted(asked) == sorted(run.training_numbers)


def test_layers_that_cannot_do_the_data_s_task_are_refused():
    assert fresh_network(REBUILDING, bars(), 0).task == Regression()
    assert fresh_network(REBUILDING, masks(), 0).architecture.last.shape == (3, HEIGHT, WIDTH)
    with pytest.raises(UserError, match="as unet does"):
        fresh_network(SMALL, masks(), 0)
    with pytest.raises(UserError, match="built-in detector"):
        fresh_network(SMALL, marked_blocks(Detection()), 0)
    with pytest.raises(UserError, match="one score for each class"):
        fresh_network(GRIDDED, bars(), 0)


@pytest.mark.parametrize("label", [-50, 40])
def test_a_box_of_a_class_that_the_network_lacks_is_refused(label):
    data = marked_blocks(Detection())
    data.test.labels[-1, 0, 0] = label
    with pytest.raises(UserError, match="Each box needs one of the network's"):
        evaluate(fresh_network(GRIDDED, data, 0), data.test)


def test_a_negative_class_in_a_mask_is_ignored_by_the_loss():
    """PyTorch's -100 would be an index far outside the gradient."""
    grad, none = np.zeros((2, 2)), np.empty(0)
    loss = cross_entropy_objective(np.zeros((2, 2)), np.array([1, -100]), np.zeros(1), grad, none)
    assert loss == pytest.approx(np.log(2))
    np.testing.assert_allclose(grad, [[0.5, 0], [-0.5, 0]])


def test_a_large_network_s_gradient_check_draws_the_same_curve():
    data = masks()
    trace = traced(fresh_network(PIXELWISE, data, 0), data.train, 0)
    cell = Cell(ArrayRef(trace.network.layers[0].name, "param", "weight"), (0, 0, 0, 0))
    with patch("cnnviz.core.architecture.LARGE", -1):
        quick = nudge(trace, cell, points=5)
    assert quick.agrees
    np.testing.assert_allclose(quick.curve, nudge(trace, cell, points=5).curve, rtol=1e-5)
