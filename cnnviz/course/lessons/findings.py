"""Readings that are worked out from a whole pass: heat maps, masks, boxes and a picture's push."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from cnnviz.core.analysis import attribution
from cnnviz.core.analysis.adversarial import WHITE
from cnnviz.core.analysis.words import word_effects
from cnnviz.core.arrays import Array
from cnnviz.core.boxes import Boxes
from cnnviz.core.network import Network, Trace
from cnnviz.core.tasks import Segmentation
from cnnviz.course.lessons.state import State
from cnnviz.errors import UserError
from cnnviz.files.finding import detection_of
from cnnviz.files.samples import is_sample, sample
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.findings import aim_of, overlap_of, truth_of
from cnnviz.workbench.explore.setup import Setup, input_range


def boxes_of(trace: Trace) -> Boxes:
    return detection_of(trace.network).boxes(trace.output)


def original_of(setup: Setup) -> Array:
    """The input as its sample gives it, before any push, move or change of a pixel."""
    if not is_sample(setup.source_name):
        raise UserError("the input should be a built-in sample.")
    return _prepared(setup.source_name, setup.network)


@cached_while_alive
def effects_of_words(trace: Trace) -> Array:
    """What each word adds to the last class."""
    return word_effects(trace, trace.network.class_count - 1)


@lru_cache(maxsize=1)
def _prepared(name: str, network: Network) -> Array:
    return sample(name).prepared(network).x


@lru_cache(maxsize=3)
def _heat(method: str, trace: Trace) -> Array:
    if trace.architecture.is_large:
        raise UserError('this network is too large for that. Use mode = "why".')
    if method == "occlusion":
        ground, _, _ = input_range(trace.network, trace.input)
        return attribution.occlusion(trace, trace.prediction, ground)
    measure = attribution.saliency if method == "saliency" else attribution.grad_cam
    return measure(trace, trace.prediction)


def _push(state: State) -> float:
    x = state.story.trace.input
    _, low, high = input_range(state.setup.network, x)
    return float(np.abs((x - original_of(state.setup)) / (high - low) * WHITE).max().round())


def _masked(state: State, with_truth: bool = True) -> Trace:
    trace = state.story.trace
    if not isinstance(trace.network.task, Segmentation):
        raise UserError(f"{trace.network.name} gives no mask. Take a network such as roads.")
    if with_truth and truth_of(state.story) is None:
        raise UserError("this input has no true mask. Take a sample such as aerial-0, unmoved.")
    return trace


OF_FINDINGS: dict[str, Callable[[State], Any]] = {
    "saliency": lambda state: _heat("saliency", state.story.trace),
    "occlusion": lambda state: _heat("occlusion", state.story.trace),
    "grad-cam": lambda state: _heat("grad-cam", state.story.trace),
    "original": lambda state: original_of(state.setup),
    "push": _push,
    "mask": lambda state: _masked(state, with_truth=False).answer.astype(np.float64),
    "true mask": lambda state: aim_of(_masked(state)).astype(np.float64),
    "iou": lambda state: overlap_of(_masked(state)).iou,
    "pixel accuracy": lambda state: overlap_of(_masked(state)).accuracy,
    "boxes": lambda state: len(boxes_of(state.story.trace)),
    "least score": lambda state: detection_of(state.setup.network).least_score,
    "most overlap": lambda state: detection_of(state.setup.network).most_overlap,
    "words": lambda state: len(state.outcome.prepared.words if state.outcome.prepared else ()),
}
