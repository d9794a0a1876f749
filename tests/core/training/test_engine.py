"""The tuned kernels against the plain ones."""

import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from cnnviz.core import layers as kinds
from cnnviz.core import optimizers as updates
from cnnviz.core.architecture import Architecture
from cnnviz.core.losses.cross_entropy import cross_entropy_objective
from cnnviz.core.network import Network
from cnnviz.core.operations import Objective
from cnnviz.core.optimizers import BETAS, EPSILON, MOMENTUM
from cnnviz.core.training import Augmentation, activations, predict
from cnnviz.core.training.compiled import program, winograd
from cnnviz.core.training.compiled.engine import Engine
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.program import SHARDS
from cnnviz.core.training.compiled.threads import with_helpers
from cnnviz.errors import UserError
from tests import strategies

pytestmark = pytest.mark.usefixtures("guard_zones")

KINDS = [*kinds.KINDS, *strategies.WIRINGS]
counts = st.sampled_from([2, 3, LANES - 1, LANES, LANES + 1, 2 * LANES + 3])
losses = st.sampled_from(["cross_entropy", "squared_error"])


def batch_for(network, count, seed=0):
    inputs = np.stack([strategies.random_input(network, [seed, n]) for n in range(count)])
    classes, *cells = network.architecture.last.shape
    return inputs, np.random.default_rng(seed).integers(classes, size=(count, *cells))


def assert_close(actual, expected, tolerance=2e-4):
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max())
    )


def as_if_heavy(heavy=True):
    """Has a small network's blocks cut into parts, as a large one's are."""
    return patch.object(program, "HEAVY", -1 if heavy else math.inf)


def class_for_each_pixel(network):
    classes, *cells = network.architecture.last.shape
    return Objective(cross_entropy_objective, tuple(cells), classes, from_scores=True)


def tuned_step(network, inputs, labels, loss, room=0, frozen=()):
    """After one step from rest, momentum's velocity is the gradient."""
    engine = Engine(network.with_frozen(frozen), len(inputs) + room, training=True, loss=loss)
    engine.feed(inputs, labels)
    results = engine.run(np.arange(len(inputs)), 2, [0.0], optimizer="momentum")
    return engine, results[:, 0], engine.params(1)


class Drawn:
    """Stands in for a random generator, to give plain dropout the engine's mask."""

    def __init__(self, engine, name, picture):
        block, lane = divmod(picture, LANES)
        self.mask = engine.plan.masks[name].view(engine.memory, block)[lane].copy()

    def random(self, shape):
        return (self.mask > 0).reshape(shape) * 1.0


def plain_step(network, inputs, labels, loss, engine, frozen=()):
    """The plain layers in float64, a layer at a time so that batch statistics can be taken."""
    pictures = range(len(inputs))
    values, records = {"input": inputs.astype(float)}, {}
    for node in network.architecture:
        params = {key: array.astype(float) for key, array in network.params[node.name].items()}
        if node.layer.statistics and node.name not in frozen:
            rows = np.moveaxis(values[node.sources[0]], 1, 0).reshape(node.shape[0], -1)
            params |= {"running_mean": rows.mean(axis=1), "running_var": rows.var(axis=1)}
            # Dividing by the spread of numbers that nearly agree magnifies float32's rounding.
            if np.any((rows.std(axis=1) > 1e-9) & (rows.std(axis=1) < 0.02)):
                reject()
        records[node.name] = []
        for picture in pictures:
            given = tuple(values[source][picture] for source in node.sources)
            random = Drawn(engine, node.name, picture) if node.name in engine.plan.masks else None
            output, choices = node.layer.forward(given, params, random)
            record = kinds.LayerTrace(node.layer, node.sources, given, params, output, choices)
            records[node.name].append(record)
        values[node.name] = np.stack([record.output for record in records[node.name]])

    last = network.architecture.last
    target = np.moveaxis(np.eye(last.shape[0])[labels], -1, 1)
    if loss == "squared_error":
        miss = values[last.name] - target
        each, arriving = 0.5 * (miss**2).sum(axis=1), {last.name: miss / len(inputs)}
    else:
        scores = last.sources[0] if last.layer.gives else last.name
        logs = values[scores] - np.logaddexp.reduce(values[scores], axis=1, keepdims=True)
        each = -(logs * target).sum(axis=1).reshape(len(inputs), -1).mean(axis=1)
        arriving = {scores: (np.exp(logs) - target) / labels.size}

    grads = {}
    for node in reversed(list(network.architecture)):
        if node.name not in arriving:
            continue
        back = list(map(node.layer.backward, records[node.name], arriving[node.name]))
        totals = grads.setdefault(node.owner, dict.fromkeys(node.learned, 0))
        for key in node.learned:
            totals[key] += sum(one[1][key] for one in back)
        for slot, source in enumerate(node.sources):
            share = np.stack([one[0][slot] for one in back])
            if node.layer.statistics and node.name not in frozen:
                share = through_statistics(share, values[source], node.layer.epsilon)
            arriving[source] = arriving.get(source, 0) + share
    return each, grads


def through_statistics(direct, inputs, epsilon):
    axes = {"axis": (0, *range(2, inputs.ndim)), "keepdims": True}
    normalised = (inputs - inputs.mean(**axes)) / np.sqrt(inputs.var(**axes) + epsilon)
    return direct - direct.mean(**axes) - normalised * (direct * normalised).mean(**axes)


def assert_same_step(network, count, loss="cross_entropy", room=0, frozen=()):
    inputs, labels = batch_for(network, count)
    if labels.ndim > 1:
        loss = class_for_each_pixel(network)
    engine, each, grads = tuned_step(network, inputs, labels, loss, room, frozen)
    plain_each, plain_grads = plain_step(network, inputs, labels, loss, engine, frozen)
    assert_close(each, plain_each)
    for name, expected in plain_grads.items():
        for key in expected:
            assert_close(grads[name][key], expected[key] * (name not in frozen))
        if expected and name not in frozen:
            size = np.sqrt(sum((values**2).sum() for values in expected.values()))
            assert_close(engine.gradient_sizes()[name], size)
    return engine


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(data=st.data(), count=counts, loss=losses, room=st.sampled_from([0, 0, 1, LANES]))
def test_losses_and_gradients_are_the_plain_kernels(kind, data, count, loss, room):
    network = data.draw(strategies.networks(kind) | strategies.networks(kind, classifier=False))
    with as_if_heavy(data.draw(st.booleans())):
        assert not assert_same_step(network, count, loss, room).slow_layers


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(data=st.data(), count=st.just(1) | counts)
def test_every_output_in_test_mode_is_the_traced_one(kind, data, count):
    network = data.draw(strategies.networks(kind) | strategies.networks(kind, classifier=False))
    inputs, _ = batch_for(network, count)
    found = activations(network, inputs, list(network.architecture.nodes))
    probabilities = predict(network, inputs) if network.class_names else None
    for picture, x in enumerate(inputs):
        trace = network.trace(x)
        for record in trace:
            assert_close(found[record.name][picture], record.output, 2e-5)
        if probabilities is not None:
            assert_close(probabilities[picture], trace.probabilities, 2e-5)


@given(strategies.networks("batch_norm"), st.data())
def test_frozen_layers_stay_as_they_are_and_the_rest_learn_as_ever(network, data):
    owners = data.draw(st.sets(st.sampled_from([node.owner for node in network.architecture])))
    frozen = [node.name for node in network.architecture if node.owner in owners]
    engine = assert_same_step(network, LANES + 1, frozen=frozen)
    engine.run(np.arange(LANES), 1, [0.1], optimizer="adam", decay=0.1)
    for name in frozen:
        np.testing.assert_equal(engine.params()[name], dict(network.params[name]))


def built(shape, *layers):
    head = kinds.Flatten(), kinds.Dense(units=3)
    return strategies.randomised(Architecture(shape, [*layers, *head]))


conv, relu, pool = kinds.Conv(filters=6, size=3, padding=1), kinds.ReLU(), kinds.MaxPool(size=2)
norm, plain_conv = kinds.BatchNorm(), kinds.Conv(filters=6, size=3, padding=1, bias=False)


def depthwise(size=3, **settings):
    return kinds.Conv(filters=6, size=size, padding="same", groups=6, **settings)


SPECIAL = {
    "a U-Net": (
        (2, 12, 8),
        *(plain_conv, norm, relu, pool, plain_conv, norm, relu, pool, plain_conv, norm, relu),
        kinds.ConvTranspose(name="up", filters=5),
        *(kinds.Concatenate(inputs=("up", "relu2")), conv),
        kinds.Upsample(name="larger", scale=2, mode="bilinear"),
        *(kinds.Concatenate(inputs=("larger", "relu1")), conv),
    ),
    "depthwise blocks, which run channel by channel": (
        (2, 9, 8),
        *(conv, norm, kinds.ReLU6(name="wide"), depthwise(), norm, kinds.SiLU(), depthwise(5)),
        *(kinds.Add(inputs=("wide", "conv3")), norm, depthwise(stride=2), relu, pool),
        *(kinds.ConvTranspose(filters=6, size=4, padding=1, groups=6), depthwise(dilation=2), conv),
    ),
    "a stride that leaves cells unread": ((1, 9, 8), conv, depthwise(1, stride=3), conv),
    "one filter with many taps": ((1, 6, 6), conv, kinds.Conv(filters=1, size=3), conv),
    "a normalisation whose input has another reader": (
        (1, 5, 5),
        *(conv, norm, kinds.GELU(), kinds.Multiply(inputs=("conv1", "gelu1"))),
    ),
    "an embedding's weights, used again to score the words": (
        (1, 1, 4),
        *(kinds.Embedding(words=50, channels=3), kinds.GlobalAveragePool(), kinds.Flatten()),
        kinds.Dense(units=50, bias=False, shares="embed1"),
    ),
    "wide 3 × 3 convolutions, shared with one that has a stride": (
        (20, 8, 8),
        *(kinds.Conv(filters=20, size=3, padding=1), kinds.Tanh()),
        *(kinds.Conv(filters=20, size=3, padding=1), kinds.Add(inputs=("tanh1", "conv2"))),
        kinds.Conv(filters=20, size=3, stride=2, shares="conv2"),
    ),
    "a square": ((1, 5, 5), conv, kinds.Multiply(inputs=("conv1", "conv1"))),
    "a shared normalisation": (
        (1, 5, 5),
        *(conv, norm, kinds.Tanh(), kinds.BatchNorm(shares="norm1"), kinds.ELU()),
    ),
    "a shared dense layer": (
        (1, 5, 6),
        *(kinds.Flatten(), kinds.Dense(units=30), relu, kinds.Dense(units=30, shares="dense1")),
    ),
    "tied weights, as in an autoencoder": (
        (2, 6, 6),
        *(kinds.Conv(filters=4, size=2, stride=2, bias=False), kinds.Tanh()),
        kinds.ConvTranspose(filters=2, bias=False, shares="conv1"),
    ),
    "ReLU folded into pooling, with a row left over": (
        (2, 9, 8),
        conv,
        relu,
        pool,
        conv,
        relu,
        pool,
    ),
    "overlapping windows": ((1, 9, 9), conv, relu, kinds.MaxPool(size=3, stride=2, padding=1)),
    "a skip around a folded ReLU": (
        (1, 6, 6),
        *(conv, relu, kinds.MaxPool(size=3, stride=1, padding=1)),
        kinds.Add(inputs=("conv1", "pool1", "conv1")),
    ),
    "a branch that leads nowhere": ((1, 6, 6), conv, conv, kinds.ReLU(inputs=("conv1",))),
    "sums cut into stretches": ((70, 4, 4), kinds.Conv(filters=70, size=3, padding=1), conv),
    "positions cut into stretches": ((1, 20, 19), conv, kinds.BatchNorm(), conv),
    "dense layers shared among tasks": ((3, 11, 11), conv, kinds.Flatten(), kinds.Dense(units=150)),
}


@pytest.mark.parametrize("heavy", [False, True])
@pytest.mark.parametrize("case", SPECIAL)
def test_shortcuts_and_cuts_change_nothing(case, heavy):
    with as_if_heavy(heavy):
        assert_same_step(built(*SPECIAL[case]), LANES + 3)


@pytest.mark.parametrize("case", SPECIAL)
def test_a_step_leaves_nothing_behind_and_threads_change_nothing(case):
    """Gradients take each other's room, and borders have to stay zero."""
    network = built(*SPECIAL[case])
    inputs, labels = batch_for(network, 2 * LANES)
    found = []
    for threads, warm in (1, False), (3, True):
        with as_if_heavy():
            engine = Engine(network, 2 * LANES, training=True, loss="cross_entropy")
        engine.feed(inputs, labels)
        if warm:
            start = engine.copy_weights()
            engine.run(np.arange(2 * LANES), threads, [0.1])
            engine.restart_from(start)
        engine.run(np.arange(LANES + 1), threads, [0.1])
        found.append(engine.weights.tobytes())
    assert found[0] == found[1]


@settings(max_examples=25)
@given(
    sides=strategies.pairs(3, 30),
    padding=strategies.paddings(3),
    dilation=st.just((1, 1)) | strategies.pairs(1, 3),
    bias=st.booleans(),
    frozen=st.sampled_from([(), ("conv1",), ("conv2",)]),
    after=st.sampled_from([kinds.Tanh(), kinds.AveragePool(size=1), norm]),
    heavy=st.booleans(),
)
def test_winograd_s_method_gives_the_same_step(
    sides, padding, dilation, bias, frozen, after, heavy
):
    tried = kinds.Conv(filters=5, size=3, padding=padding, dilation=dilation, bias=bias)
    sides = [max(side, 2 * gap + 1) for side, gap in zip(sides, dilation, strict=True)]
    network = built((2, *sides), conv, kinds.Add(inputs=("conv1", "conv1")), tried, after)
    with as_if_heavy(heavy), patch.object(winograd, "saves_time", lambda _, node, __: node.window):
        assert_same_step(network, LANES + 1, frozen=frozen)


@pytest.mark.parametrize("count", [1, SHARDS * LANES + 5])
def test_the_smallest_batch_and_one_with_several_blocks_a_shard(count):
    assert_same_step(built((1, 4, 4), conv, kinds.BatchNorm(), conv, relu, pool), count)


def test_tied_maxima_send_the_gradient_to_the_first():
    network = built((1, 4, 4), conv, pool).with_params(
        {"conv1": {"weight": np.zeros((6, 1, 3, 3))}}
    )
    assert_same_step(network, 3)


def test_batch_normalisation_s_gradient_is_the_slope_of_the_batch_s_loss():
    network = built((2, 4, 4), conv, kinds.BatchNorm(), kinds.Tanh())
    inputs, labels = batch_for(network, LANES + 3)
    engine, _, grads = tuned_step(network, inputs, labels, "cross_entropy")
    weight = network.params["conv1"]["weight"]
    direction = np.random.default_rng(1).normal(size=weight.shape)
    nudged = (
        network.with_params({"conv1": {"weight": weight + h * direction}}) for h in (1e-3, -1e-3)
    )
    up, down = (plain_step(n, inputs, labels, "cross_entropy", engine)[0].mean() for n in nudged)
    slope = (grads["conv1"]["weight"] * direction).sum()
    assert slope == pytest.approx((up - down) / 2e-3, rel=2e-3)


def test_adam_leaves_a_bias_alone_that_batch_normalisation_cancels():
    network = built((2, 4, 4), conv, norm, relu, kinds.Flatten(), kinds.Dense(units=5), norm)
    engine, _, _ = tuned_step(network, *batch_for(network, LANES + 3), "cross_entropy")
    engine.run(np.arange(LANES), 1, [0.1], optimizer="adam")
    for name in ("conv1", "dense1"):
        np.testing.assert_equal(engine.params()[name]["bias"], network.params[name]["bias"])
        assert (engine.params()[name]["weight"] != network.params[name]["weight"]).any()


def test_running_statistics_move_toward_the_batch_s_and_ignore_spare_lanes():
    network = built((2, 3, 3), kinds.BatchNorm(momentum=0.25))
    inputs, labels = batch_for(network, LANES + 2)
    engine, _, _ = tuned_step(network, inputs + 100, labels, "cross_entropy", room=LANES)
    before, after = network.params["norm1"], engine.params()["norm1"]
    mean, variance = inputs.mean(axis=(0, 2, 3)) + 100, inputs.var(axis=(0, 2, 3), ddof=1)
    assert_close(after["running_mean"], 0.75 * before["running_mean"] + 0.25 * mean, 1e-5)
    assert_close(after["running_var"], 0.75 * before["running_var"] + 0.25 * variance, 1e-5)


def test_a_shared_normalisation_moves_its_statistics_at_each_use():
    twice = kinds.BatchNorm(momentum=0.5, shares="norm1", inputs=("input",))
    network = built((2, 3, 3), kinds.BatchNorm(momentum=0.5), twice)
    inputs, labels = batch_for(network, 5)
    engine, _, _ = tuned_step(network, inputs + 4, labels, "cross_entropy")
    expected = network.params["norm1"]["running_mean"] / 4 + 0.75 * (inputs + 4).mean((0, 2, 3))
    assert_close(engine.params()["norm2"]["running_mean"], expected, 1e-5)


def test_dropout_drops_its_share_anew_for_each_picture_and_step():
    network = built((4, 16, 16), kinds.Dropout(rate=0.2))
    engine, _, _ = tuned_step(network, *batch_for(network, 2 * LANES), "cross_entropy")
    masks = [Drawn(engine, "dropout1", picture).mask for picture in (0, 1, LANES)]
    engine.run(np.arange(2 * LANES), 1, [0.0], steps_before=1)
    masks.append(Drawn(engine, "dropout1", 0).mask)
    assert np.unique(masks).tolist() == [0, 1.25]
    assert np.mean(np.array(masks) == 0) == pytest.approx(0.2, abs=0.02)
    assert np.abs(np.corrcoef(np.reshape(masks, (4, -1))) - np.eye(4)).max() < 0.12


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
def test_updates_are_the_plain_ones(optimizer):
    network = built((1, 5, 5), conv, kinds.Tanh())
    inputs, labels = batch_for(network, 13)
    rates, decay = [0.02, 0.01, 0.03], 0.1
    engine = Engine(network, 5, training=True, loss="cross_entropy")
    engine.feed(inputs, labels)
    engine.run(np.arange(13), 2, rates, optimizer=optimizer, decay=decay)

    memories = {}
    for step, rate in enumerate(rates):
        traces = [network.trace(inputs[n], labels[n]) for n in range(13)[5 * step : 5 * step + 5]]
        for name in ("conv1", "dense1"):
            for key, old in network.params[name].items():
                grad = np.mean([trace[name].param_grads[key] for trace in traces], axis=0)
                weight, grad = old.astype(float).ravel(), (grad + decay * old).astype(float).ravel()
                mean, square = memories.setdefault((name, key), np.zeros((2, old.size)))
                if optimizer == "sgd":
                    updates.sgd_step(weight, grad, rate)
                elif optimizer == "momentum":
                    updates.momentum_step(weight, grad, rate, MOMENTUM, mean)
                else:
                    updates.adam_step(weight, grad, rate, BETAS, EPSILON, step + 1, mean, square)
                network = network.with_params({name: {key: weight.reshape(old.shape)}})
    for name, params in engine.params().items():
        for key, values in params.items():
            assert_close(values, network.params[name][key], 2e-5)


def half_squared_miss(output, target, settings, grad, measures):
    channels, cells = output.shape
    for channel in range(channels):
        for cell in range(cells):
            miss = output[channel, cell] - target[channel * cells + cell]
            grad[channel, cell] = settings[0] * miss
            measures[channel] += miss * miss / 2
    return settings[0] * sum(measures)


def test_a_new_loss_is_one_plain_function():
    network = strategies.randomised(Architecture((1, 4, 5), [kinds.Conv(filters=2, size=3)]))
    inputs, _ = batch_for(network, LANES + 1)
    targets = np.random.default_rng(1).normal(size=(len(inputs), 2, 2, 3))
    loss = Objective(half_squared_miss, (2, 2, 3), measure_count=2, settings=(3.0,))
    engine = Engine(network, len(inputs), training=True, loss=loss)
    engine.feed(inputs, targets)
    results = engine.run(np.arange(len(inputs))[::-1], 2, [0.0], optimizer="momentum")[::-1]
    traces = [
        network.trace(x, target=target, loss="squared_error")
        for x, target in zip(inputs, targets, strict=True)
    ]
    assert_close(results[:, 0], [3 * trace.loss for trace in traces])
    assert_close(results[:, 1:].sum(axis=1), [trace.loss for trace in traces])
    expected = 3 * np.mean([trace["conv1"].param_grads["weight"] for trace in traces], axis=0)
    assert_close(engine.params(1)["conv1"]["weight"], expected)
    with pytest.raises(UserError, match="target of 2 × 2 × 3"):
        engine.feed(inputs, targets[:, :1])
    with pytest.raises(ValueError, match="would not move"):
        engine.run(np.arange(2), 1, [0.0], augmentation=Augmentation(shift=0.1))


@pytest.mark.parametrize("count", [3, SHARDS * LANES + 5])
@pytest.mark.parametrize("kind", [kinds.Conv, kinds.Dense, kinds.MaxPool, kinds.Add, kinds.ReLU])
def test_a_kind_with_no_operation_trains_on_its_own_forward_and_backward(kind, count):
    again = kinds.Conv(filters=6, size=3, padding=1, shares="conv2")
    network = built((1, 4, 4), conv, conv, kinds.Add(inputs=("conv1", "conv2")), relu, pool, again)
    with patch.object(kind, "operation", lambda *_: None):
        engine = assert_same_step(network, count)
    assert engine.slow_layers == tuple(each.name for each in network.layers if type(each) is kind)


def test_what_such_a_layer_raises_reaches_the_caller():
    network = built((1, 4, 4), relu)
    with (
        patch.object(kinds.ReLU, "operation", lambda *_: None),
        patch.object(kinds.ReLU, "forward", side_effect=UserError("No.")),
        pytest.raises(UserError, match="No"),
    ):
        predict(network, batch_for(network, 40)[0], threads=2)


@pytest.mark.parametrize(("kind", "words"), [(np.uint8, 256), (np.int64, 70_000)])
def test_words_are_not_scaled_as_pixels_are(kind, words):
    network = Network.untrained(Architecture((1, 1, 3), [kinds.Embedding(words=words, channels=2)]))
    sentence = np.array([words - 1, 0, 200], kind)
    found = activations(network, sentence.reshape(1, 1, 1, 3), ["embed1"])["embed1"]
    np.testing.assert_equal(found[0, :, 0].T, network.params["embed1"]["weight"][sentence])
    with pytest.raises(UserError, match=f"no word {words}"):
        activations(network, np.full((1, 1, 1, 3), words), ["embed1"])


def test_what_the_kernels_would_trust_is_checked():
    network = built((1, 4, 4), conv)
    engine = Engine(network, 4, training=True, loss="cross_entropy")
    inputs, labels = batch_for(network, 4)
    with pytest.raises(UserError, match="1 × 4 × 3"):
        engine.feed(inputs[..., :3], labels)
    with pytest.raises(UserError, match="3 classes"):
        engine.feed(inputs, labels + 3)
    engine.feed(inputs, labels)
    with pytest.raises(IndexError):
        engine.run(np.array([4]), 1, [0.1])
    with pytest.raises(ValueError, match="rate"):
        engine.run(np.arange(4))


def test_an_interrupt_waits_for_the_work_to_end():
    calls = []

    def work(thread):
        calls.append(thread)
        if len(calls) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        with_helpers(work, 1)
    assert calls == [0, 0]
