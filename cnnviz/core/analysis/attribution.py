"""Why this answer? Maps of which pixels mattered to one class's score, and a check of them.

Given a rival class, each explains how far the score is above the rival's instead.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cnnviz.core import passes
from cnnviz.core.analysis.receptive_field import receptive_field
from cnnviz.core.analysis.scores import Score, plain_ground, score_weights, softmax
from cnnviz.core.analysis.spots import score_names
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Progress, Shape, frozen, no_progress
from cnnviz.core.network import Trace
from cnnviz.core.repeated import RepeatedPass
from cnnviz.errors import UserError

# The percentages of the picture that a check hides.
HIDDEN = (0, 2, 5, 10, 15, 20, 30, 40, 50)


def score_gradients(trace: Trace, label: Score, rival: Score | None = None) -> Trace:
    weights = score_weights(trace.network, label, rival)
    return passes.backward_from(trace, trace.scores.layer, weights)


def seen_by(trace: Trace, label: Score) -> Array:
    """(H, W): the receptive field of a box's or a pixel's score. A class's is all the picture."""
    if isinstance(label, tuple):
        return receptive_field(trace.architecture, trace.scores.layer, label)
    return np.ones(trace.input.shape[1:], bool)


def saliency(trace: Trace, label: Score, rival: Score | None = None) -> Array:
    """(H, W): the size of the score's gradient at each pixel, the largest over the channels."""
    gradient = score_gradients(trace, label, rival).input_grad
    assert gradient is not None
    return np.asarray(np.abs(gradient).max(axis=0))


def grad_cam_layer(architecture: Architecture) -> str:
    """The last maps that still say where things are, before any final pooling."""
    maps = [
        node.name
        for node in architecture
        if len(node.shape) == 3 and node.shape[1:] != (1, 1) and (node.learned or not node.window)
    ]
    if not maps:
        raise UserError("Grad-CAM needs feature maps, and this network has none.")
    # Dropout after the last pooling is no new map; step back to what fed the pooling.
    for name in reversed(maps):
        node = architecture[name]
        source = architecture.nodes.get(node.sources[0])
        if not (source and source.window and not source.learned and node.layer.keeps_scale):
            return name
    return maps[-1]


def grad_cam(
    trace: Trace, label: Score, layer: str | None = None, rival: Score | None = None
) -> Array:
    """At the layer's own size: its maps, each weighted by its mean gradient, added, then ReLU."""
    layer = layer or grad_cam_layer(trace.network.architecture)
    arriving = {trace.scores.layer: score_weights(trace.network, label, rival)}
    for record in reversed(list(trace)):  # No further back than need be: the overview waits for it.
        if record.name == layer:
            break
        if record.name in arriving:
            shares, _ = record.layer.backward(record, frozen(arriving[record.name]))
            for source, share in zip(record.sources, shares, strict=True):
                arriving[source] = (arriving.get(source, 0) + share).astype(np.float32)
    if layer not in arriving or trace[layer].output.ndim != 3:
        raise UserError(f"Grad-CAM needs feature maps before the scores; {layer} has none.")
    weights = arriving[layer].mean(axis=(1, 2), dtype=np.float32)
    return np.asarray(np.maximum(np.tensordot(weights, trace[layer].output, 1), 0))


def integrated_gradients(
    trace: Trace,
    label: Score,
    ground: Array,
    progress: Progress = no_progress,
    rival: Score | None = None,
) -> Array:
    """(H, W): each pixel's share of the score's rise, as the picture fades in from blank ground."""
    runner, weights = _runner(trace), score_weights(trace.network, label, rival)
    steps = 128 if _is_small(trace) else 32
    way, total = trace.input - ground, np.zeros(trace.input.shape)
    for step in range(steps):
        progress(step / steps)
        runner.forward(ground + (step + 0.5) / steps * way)
        total += runner.input_gradient(weights)
    return np.asarray((way * total / steps).sum(axis=0), np.float32)


def occlusion(
    trace: Trace,
    label: Score,
    ground: Array,
    progress: Progress = no_progress,
    rival: Score | None = None,
    show: Callable[[Array], None] = lambda _: None,
) -> Array:
    """(H, W): how far the score drops, on average, when a patch over this pixel is blanked.

    Each round lays patches side by side over the whole picture, and `show` gets the map so far.
    """
    runner, weights = _runner(trace), score_weights(trace.network, label, rival)
    _, height, width = trace.input.shape
    # Large networks get a coarser grid, as each patch costs a whole forward pass.
    seen = seen_by(trace, label)
    side = int(max(seen.any(axis=0).sum(), seen.any(axis=1).sum()))
    stride = max(1, -(-side // (28 if _is_small(trace) else 12)))
    size = stride * max(2, side // 7 // stride)
    rounds = [
        (down, across) for down in range(0, size, stride) for across in range(0, size, stride)
    ]
    scores, drops = runner.forward(trace.input), np.zeros((height, width), np.float32)
    for done, (down, across) in enumerate(rounds):
        tops, lefts = range(-down, height, size), range(-across, width, size)
        for number, (row, column) in enumerate(np.ndindex(len(tops), len(lefts))):
            progress((done + number / (len(tops) * len(lefts))) / len(rounds))
            top, left = tops[row], lefts[column]
            patch = np.s_[..., max(top, 0) : top + size, max(left, 0) : left + size]
            if seen[patch].any() and (trace.input[patch] != ground).any():
                covered = trace.input.copy()
                covered[patch] = ground
                drops[patch] += np.sum(weights * (scores - runner.forward(covered)))
        show(drops / (done + 1))
    return drops / len(rounds)


class Deletion(NamedTuple):
    """The check of one map: what is left of the score as the places that it names are hidden."""

    # (H, W): the percentage of the picture that is hidden before each pixel is.
    order: Array
    # For each of HIDDEN.
    scores: Array
    probabilities: Array


def deletion(
    trace: Trace,
    heats: list[Array | None],
    label: Score,
    ground: Array,
    progress: Progress = no_progress,
    rival: Score | None = None,
) -> list[Deletion]:
    """For each heat map. None hides places by chance, which a useful map must beat."""
    runner, weights = _runner(trace), score_weights(trace.network, label, rival).ravel()
    # All maps hide the same squares. On a photo, small scattered ones harm any score, as noise.
    size, squares = trace.input.shape[1:], 8 if plain_ground(trace.network) is None else 28
    squares = 28 if isinstance(label, tuple) else squares
    checks: list[Deletion] = []
    for heat in heats:
        order, rows = _hiding_order(heat, size, max(1, max(size) // squares)), list[Array]()
        for percent in HIDDEN:
            progress((len(checks) + len(rows) / len(HIDDEN)) / len(heats))
            rows.append(runner.forward(np.where(order < percent, ground, trace.input)).ravel())
        scores = np.array(rows, np.float64)
        checks.append(Deletion(order, scores @ weights, _probabilities(trace, scores, label)))
    return checks


def _probabilities(trace: Trace, rows: Array, label: Score) -> Array:
    """From a row of all the scores for each pass."""
    if not isinstance(label, tuple):
        return softmax(rows)[:, label]
    maps, (unit, row, column) = rows.reshape(len(rows), *trace.output.shape), label
    return softmax(maps[:, : len(score_names(trace.network)), row, column])[:, unit]


def _hiding_order(heat: Array | None, size: Shape, side: int) -> Array:
    heat = np.zeros(size) if heat is None else heat
    for axis, length in enumerate(size):
        starts = np.arange(0, length, side)
        spread = np.apply_along_axis(_stretched, axis, heat, length)
        heat = np.add.reduceat(spread, starts, axis)
    chance = np.random.default_rng(0).random(heat.size)
    ranks = np.lexsort((chance, -heat.ravel())).argsort().reshape(heat.shape)
    percents = 100 * (ranks + 0.5) / ranks.size
    return np.asarray(percents.repeat(side, 0).repeat(side, 1)[: size[0], : size[1]])


def _stretched(line: Array, length: int) -> Array:
    middles = (np.arange(length) + 0.5) * len(line) / length - 0.5
    return np.asarray(np.interp(middles, np.arange(len(line)), line))


def _runner(trace: Trace) -> RepeatedPass:
    return RepeatedPass(trace.network, trace.network.architecture.scores_layer)


def _is_small(trace: Trace) -> bool:
    return trace.network.architecture.multiplications < 20_000_000
