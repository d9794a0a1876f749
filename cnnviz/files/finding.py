"""Boxes and masks for a picture of any size, in the picture's own pixels."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from PIL import Image

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Progress, frozen, no_progress, shape_text
from cnnviz.core.boxes import Boxes
from cnnviz.core.layers import Sigmoid
from cnnviz.core.movements import winners
from cnnviz.core.network import Network, Trace
from cnnviz.core.tasks import Detection
from cnnviz.errors import UserError
from cnnviz.files.pictures import plain_picture
from cnnviz.files.prepare import require_preparation, scaled
from cnnviz.files.prepare.regions import Region, in_picture
from cnnviz.files.prepare.resizing import SIZE_STEP, fit_picture

# A larger input is segmented in pieces of this side, each with a margin so that no seam shows.
PIECE, MARGIN = 512, 64


class Found(NamedTuple):
    """A thing in a picture."""

    label: str
    score: float
    # Left, top, right and bottom, in the picture's pixels.
    box: tuple[float, ...]


def detection_of(network: Network) -> Detection:
    if not isinstance(task := network.task, Detection):
        raise UserError(f"{network.name} is not a trained detector. Try numbers, or train one.")
    return task


def detect(image: Image.Image, network: Network) -> Boxes:
    """Their corners are in the picture's pixels."""
    detection_of(network)
    image, preparation = plain_picture(image), require_preparation(network, "picture")
    step = _size_step(network.architecture)
    fitted = fit_picture(image, network.input_shape, preparation, step=step)
    boxes = _forward(network, fitted.levels).answer
    if fitted.blank:
        boxes = boxes.take(np.zeros(len(boxes), bool))
    return boxes_in_pixels(boxes, fitted.region, image.size)


def boxes_in_pixels(boxes: Boxes, region: Region, size: tuple[int, int]) -> Boxes:
    """From the answer for an input that shows this region, of a picture this wide and high."""
    corners = in_picture(boxes.corners, region).clip(0, 1) * np.tile(size, 2)
    are_inside = (corners[:, :2] < corners[:, 2:]).all(axis=1)
    return replace(boxes, corners=corners).take(np.asarray(are_inside))


def in_reading_order(boxes: Boxes, names: tuple[str, ...]) -> list[list[Found]]:
    """A list for each line of writing."""
    each = zip(boxes.labels, boxes.scores.tolist(), boxes.corners.round(2).tolist(), strict=True)
    found = [Found(names[label], score, tuple(corners)) for label, score, corners in each]
    return [[found[number] for number in line] for line in boxes.lines()]


def are_symbols(names: tuple[str, ...]) -> bool:
    return all(len(name) == 1 for name in names)


def text_of(found: Iterable[Found], names: tuple[str, ...]) -> str:
    """Their labels. Words get spaces between them."""
    return ("" if are_symbols(names) else " ").join(each.label for each in found)


def segment(image: Image.Image, network: Network, progress: Progress = no_progress) -> Array:
    """A class's number for each of the picture's pixels: (H, W)."""
    segment_names(network)
    image, preparation = plain_picture(image), require_preparation(network, "picture")
    # Cropping would leave part of the picture without an answer.
    whole = msgspec.structs.replace(preparation, resize="stretch", tidy=False)
    step = _size_step(network.architecture)
    levels = fit_picture(image, network.input_shape, whole, step=step).levels
    if not preparation.scale or max(levels.shape) <= PIECE + 2 * MARGIN:
        return winners(_scores(network, levels), (image.height, image.width))
    margin, piece = (math.ceil(side / step) * step for side in (MARGIN, PIECE))
    rows, columns = (list(_pieces(side, piece, margin)) for side in levels.shape[1:])
    strips = []
    for number, (down, own_rows) in enumerate(rows):
        progress(number / len(rows))
        strip = []
        for across, own_columns in columns:
            part = levels[:, down, across]
            strip.append(_enlarged(_scores(network, part), part)[:, own_rows, own_columns])
        strips.append(np.concatenate(strip, axis=2))
    return winners(np.concatenate(strips, axis=1), (image.height, image.width))


def segment_names(network: Network) -> tuple[str, ...]:
    """Its classes. Other frameworks' U-Nets often end in bare scores, or in one map for two."""
    shape = network.architecture.last.shape
    if len(shape) < 3 or min(shape[1:]) == 1 or isinstance(network.task, Detection):
        raise UserError(
            f"{network.name} ends in {shape_text(shape)} numbers, not in a class for each pixel. "
            "Try roads, or train a network on masks."
        )
    return network.classes or tuple(map(str, range(max(shape[0], 2))))


def _pieces(side: int, piece: int, margin: int) -> Iterator[tuple[slice, slice]]:
    """Along one side: each piece with its margins, and which part of that is its own."""
    for start in range(0, side, piece):
        before = min(start, margin)
        yield slice(start - before, start + piece + margin), slice(before, before + piece)


def _scores(network: Network, levels: Array) -> Array:
    trace = _forward(network, levels)
    last = trace.last
    scores = last.input if isinstance(last.layer, Sigmoid) else trace.array(trace.scores)
    return scores if len(scores) > 1 else np.concatenate([np.zeros_like(scores), scores])


def _enlarged(scores: Array, like: Array) -> Array:
    """To the size of the input, for a network whose output is coarser."""
    size = like.shape[2], like.shape[1]
    maps = (Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in scores)
    return scores if scores.shape[1:] == like.shape[1:] else np.array(list(maps))


def _forward(network: Network, levels: Array) -> Trace:
    shape = network.input_shape[0], *levels.shape[1:]
    x = scaled(np.broadcast_to(levels, shape), require_preparation(network))
    trace = network.with_input(shape).forward(frozen(x))
    if not np.isfinite(trace.output).all():
        raise UserError(f"the numbers in {trace.overflowed} grow too large to hold.")
    return trace


def _size_step(architecture: Architecture) -> int:
    """Sides that are multiples of this halve evenly all the way down, so that skips fit."""
    widths = [node.shape[2] for node in architecture if len(node.shape) == 3 and node.shape[2] > 1]
    return math.lcm(SIZE_STEP, max(1, round(architecture.input_shape[2] / min(widths))))
