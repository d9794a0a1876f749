"""What takes many passes to export: feature pictures, adversarial examples, and whole answers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.analysis.spots import has_spots
from cnnviz.core.arrays import Array, Progress, by_channel
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.export.arrays import NamedArray, joined, stem_of
from cnnviz.export.choices import ADVERSARIAL, ARRAYS, FEATURES, Look
from cnnviz.export.figure import Figure, origin_record
from cnnviz.export.sheets import MARGIN
from cnnviz.export.stills import Still
from cnnviz.files.prepare.round_trip import picture_for
from cnnviz.paint.canvas import LARGE, SMALL, Canvas
from cnnviz.paint.scales import Scale, Scales, rgb_colours
from cnnviz.paint.scenes.detects import draw_levels
from cnnviz.paint.scenes.panels import level_colours
from cnnviz.story.channels import class_name
from cnnviz.story.frame import Frame
from cnnviz.story.stages import stages_of
from cnnviz.workbench.explore.bench import Mode, Place
from cnnviz.workbench.explore.feature_pictures import looks_for, require_channel
from cnnviz.workbench.explore.inquiry import Inquiry
from cnnviz.workbench.explore.questions import Answer, filter_target, question_for
from cnnviz.workbench.explore.questions.detects import detects_question
from cnnviz.workbench.explore.questions.fool import fool_question
from cnnviz.workbench.explore.questions.mapping import map_question
from cnnviz.workbench.explore.setup import Setup

# Unless channels are named: so many of each layer's.
USUAL_COUNT = 4
TILE, GAP, LABEL, HEADING, MOST_ACROSS = 128, 8, 18, 26, 8


class Feature(NamedTuple):
    layer: str
    channel: int
    levels: Array


def feature_stills(
    scales: Scales,
    layers: Sequence[str],
    channels: Sequence[int],
    each_map: bool,
    poster: bool,
    progress: Progress,
) -> list[Still]:
    """With no layers named, the end of each stage. `each_map` gives all of a layer's channels."""
    trace, network = scales.trace, scales.trace.network
    if not layers:
        ends = [stage.shown.name for stage in stages_of(network.architecture).stages]
        most = max(channels, default=0)
        layers = [name for name in ends if network.architecture[name].shape[0] > most] or ends
    wanted = [
        (layer, channel)
        for layer in layers
        for channel in dict.fromkeys(channels) or _liveliest(trace, layer, each_map)
    ]
    for layer, channel in wanted:  # Before any is made, as each may take seconds.
        require_channel(network, layer, channel)
    features: list[Feature] = []

    def within(done: float) -> None:
        progress((len(features) + done) / len(wanted))

    for layer, channel in wanted:
        features.append(Feature(layer, channel, looks_for(network, layer, channel, within)))
    if poster:
        groups = {f"poster-{FEATURES}": features}
    else:
        groups = {}
        for each in features:
            own = f"-map{each.channel}" if channels or each_map else ""
            groups.setdefault(stem_of(network, each.layer, FEATURES) + own, []).append(each)
    return [
        Still(stem, partial(_sheet, scales, group), _arrays(scales, group))
        for stem, group in groups.items()
    ]


def _liveliest(trace: Trace, layer: str, all_of_them: bool) -> list[int]:
    """The maps that vary most on this input, or the units with the largest outputs."""
    cells = by_channel(trace[trace.architecture[layer].name].output)
    if all_of_them:
        return list(range(len(cells)))
    liveliness = cells.std(axis=1) if cells.shape[1] > 1 else cells[:, 0]
    return [int(channel) for channel in np.argsort(-liveliness, kind="stable")[:USUAL_COUNT]]


def _sheet(scales: Scales, features: list[Feature], look: Look) -> Figure:
    """A column for each of several layers, or else rows of one layer's pictures."""
    network, layers = scales.trace.network, list(dict.fromkeys(each.layer for each in features))
    places = [divmod(number, MOST_ACROSS) for number in range(len(features))]
    if len(layers) > 1:
        places = [
            (
                sum(other.layer == each.layer for other in features[:number]),
                layers.index(each.layer),
            )
            for number, each in enumerate(features)
        ]
    rows, columns = (1 + max(axis) for axis in zip(*places, strict=True))
    margin, top, label = (MARGIN, MARGIN + HEADING, LABEL) if look.labels else (0, 0, 0)
    width = columns * (TILE + GAP) - GAP
    class_layers = (network.architecture.scores_layer, network.architecture.last.name)

    def draw(canvas: Canvas) -> None:
        for (layer, channel, levels), (row, column) in zip(features, places, strict=True):
            left = margin + column * (TILE + GAP)
            tile = QRectF(left, top + row * (TILE + label + GAP), TILE, TILE)
            draw_levels(canvas, tile, level_colours(levels, scales, canvas.theme), look.labels)
            if not look.labels:
                continue
            is_class = layer in class_layers and network.class_count
            name = class_name(network, channel) if is_class else str(channel)
            canvas.text(QRectF(left, tile.bottom(), TILE, LABEL), name, SMALL, canvas.theme.muted)
            if row == 0 and (column == 0 or len(layers) > 1):
                head = QRectF(left, MARGIN, TILE if len(layers) > 1 else width, HEADING - 4)
                canvas.text(head, layer, LARGE, bold=True, align="left")

    only = layers[0] if len(layers) == 1 else None
    shown = {layer: [each.channel for each in features if each.layer == layer] for layer in layers}
    return Figure(
        width + 2 * margin,
        top + rows * (TILE + label + GAP) - GAP + margin,
        draw,
        joined(network.name, ARRAYS[FEATURES]),
        {**origin_record(network.name, ""), "layer": only, "shows": FEATURES, "channels": shown},
    )


def _arrays(scales: Scales, features: list[Feature]) -> list[NamedArray]:
    network = scales.trace.network
    return [
        NamedArray(
            values=levels,
            axes=("channel", "row", "column"),
            scales=(Scale("grey", 0, 1),),
            title=f"{layer} {channel}",
            stem=f"{stem_of(network, layer, FEATURES)}-map{channel}",
            what=FEATURES,
            layer=layer,
            network=network.name,
            about=f"what channel {channel} looks for",
        )
        for layer, channel, levels in features
    ]


def adversarial_still(scales: Scales, inquiry: Inquiry, progress: Progress) -> Still:
    """Refused if it fails, as a file of that name would be taken on trust."""
    network = scales.trace.network
    answer = fool_question(scales.trace, inquiry).answered(progress)
    if inquiry.step is None and not answer.has_worked:
        raise UserError(answer.failure)
    attempt = answer.steps[answer.step]
    array = NamedArray(
        values=attempt.x,
        axes=("channel", "row", "column"),
        scales=(Scale("grey", 0, 1),),
        title=ARRAYS[ADVERSARIAL],
        stem=ADVERSARIAL,
        what=ADVERSARIAL,
        layer=INPUT,
        network=network.name,
        about=f"taken for {network.class_names[attempt.probabilities.argmax()]}",
    )
    picture = picture_for(attempt.x, network)

    def figure(look: Look) -> Figure:
        """For a preview, and for Python's `maps`."""
        size = picture.width / look.scale, picture.height / look.scale
        colours = rgb_colours(np.asarray(picture.convert("RGB")).transpose(2, 0, 1) / 255)
        return Figure(
            *size,
            lambda canvas: canvas.cells(QRectF(0, 0, *size), colours),
            array.title,
            array.record,
        )

    return Still(ADVERSARIAL, figure, [array], pixels=picture)


def answer_at(frame: Frame, mode: Mode, inquiry: Inquiry, channel: int | None) -> Answer | None:
    """What the window would show for this question, once it had it all."""
    setup = Setup(frame.trace.network)
    if mode == "map":
        return map_question(setup, inquiry.map, inquiry.pictures).answered()
    if mode == "fool" or (mode == "why" and not has_spots(setup.network)):
        inquiry.require_classes(setup.network)
    elif mode == "detects" and channel is not None and (target := filter_target(frame)):
        require_channel(setup.network, target[0], channel)
        return detects_question(setup, frame.trace, target[0], channel, inquiry.pictures).answered()
    address = frame.story.timeline.segment_address(frame.segment)
    question = question_for(setup, frame, Place(address, mode=mode, inquiry=inquiry))
    return question.answered() if question else None
