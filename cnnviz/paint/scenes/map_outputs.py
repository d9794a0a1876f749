"""The loss and the result of a network that ends in maps: its output beside its target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array, Index, frozen
from cnnviz.core.losses.detection import BOX_MAPS, log_probabilities
from cnnviz.core.network import Trace
from cnnviz.core.terms import TARGET, ArrayRef
from cnnviz.paint.canvas import cell_rect
from cnnviz.paint.maps import Sheet
from cnnviz.paint.scales import Scale, around_zero, saturating
from cnnviz.paint.scenes.stage import EQUATION, Stage
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.channels import channel_name
from cnnviz.story.equations import shown_loss, step_lines

SHARE = Scale("value", -1, 1).from_zero


def gradient(stage: Stage) -> None:
    frame, channel = stage.frame, stage.frame.at[0]
    filling = stage.filling(frame.cell.tensor, channel, "Gradient")
    sheets = [*_output_and_target(stage, channel), filling]
    steps = [replace(sheet, step=lambda at: at) for sheet in sheets]
    _draw_side_by_side(stage, _above_equation(stage), steps, "−→", frame.at)
    stage.equation(step_lines(frame)[0])


def loss(stage: Stage) -> None:
    trace, area = stage.trace, _above_equation(stage)
    by_entropy = trace.loss_name == "cross_entropy"
    shares = pixel_losses(trace)
    title = "Loss at each pixel, −ln p" if by_entropy else "½ miss² at each cell"
    cost = _worked(title, shares, saturating("value", shares, 0.98))
    if by_entropy:
        right = _worked("p of the right class", np.exp(-shares), SHARE)
        _draw_side_by_side(
            stage, area, [_classes("Right class", trace.array(TARGET)), right, cost], "→→"
        )
    else:
        _draw_side_by_side(stage, area, [*_output_and_target(stage, _worst_map(trace)), cost], "−→")
    how = "their average" if by_entropy else "all of them added up"
    stage.equation([f"The loss is {how}:", shown_loss(trace)])


def outputs_before_and_after(stage: Stage, area: QRectF) -> None:
    trace, channel = stage.trace, _worst_map(stage.trace)
    arrays = {
        "Output before": trace.output[channel],
        "Output after": stage.frame.story.update.after.output[channel],
        "Target": trace.array(TARGET)[channel],
    }
    scale = _scale_of(*arrays.values())
    sheets = [_worked(title, values, scale) for title, values in arrays.items()]
    _draw_side_by_side(stage, area, sheets, "→ ")


def _above_equation(stage: Stage) -> QRectF:
    return stage.rect.adjusted(0.1 * stage.rect.width(), 0, -0.1 * stage.rect.width(), -EQUATION)


@cached_while_alive
def pixel_losses(trace: Trace) -> Array:
    """Added up over the channels. In cross-entropy, a class's weight stands in the target."""
    target = trace.array(TARGET)
    if trace.loss_name == "cross_entropy":
        return frozen(-(target * trace.log_probabilities).sum(axis=0))
    return frozen((0.5 * np.square(target - trace.output, dtype=np.float64)).sum(axis=0))


@cached_while_alive
def _worst_map(trace: Trace) -> int:
    return int(np.abs(trace.output - trace.array(TARGET)).sum(axis=(1, 2)).argmax())


def _output_and_target(stage: Stage, channel: int) -> list[Sheet]:
    """One map of each, on one scale."""
    trace = stage.trace
    which = (
        f", {channel_name(trace.network, trace.last.name, channel)}"
        if len(trace.output) > 1
        else ""
    )
    output = stage.sheet(ArrayRef(trace.last.name), channel, f"Output{which}")
    is_cell_score = trace.loss_name == "detection" and channel < len(trace.output) - BOX_MAPS
    if trace.loss_name == "cross_entropy" or is_cell_score:
        logarithms = log_probabilities(trace.output) if is_cell_score else trace.log_probabilities
        probabilities = np.exp(logarithms[channel])
        output = replace(
            output, title=f"Probability{which}", array=probabilities, meaning="as a probability"
        )
    target = stage.sheet(TARGET, channel, f"Target{which}")
    scale = _scale_of(output.array, target.array)
    return [replace(sheet, scale=scale) for sheet in (output, target)]


def _scale_of(*maps: Array) -> Scale:
    scale = around_zero("value", *maps)
    return scale if any(values.min() < 0 for values in maps) else scale.from_zero


def _classes(title: str, scores: Array) -> Sheet:
    return _worked(
        title, scores.argmax(axis=0).astype(float), Scale("grey", 0, max(1, len(scores) - 1))
    )


def _worked(title: str, values: Array, scale: Scale) -> Sheet:
    """A map that is no array of the pass."""
    return Sheet(
        title, None, values, scale, np.arange(values.size).reshape(values.shape), meaning=title
    )


def _draw_side_by_side(
    stage: Stage, area: QRectF, sheets: Sequence[Sheet], signs: str, marked: Index | None = None
) -> None:
    for place, sheet in enumerate(sheets):
        slot = cell_rect(area, (1, len(sheets)), 0, place)
        stage.panel(slot.adjusted(14, 0, -14, 0), sheet, marked)
        if place:
            sign = QRectF(slot.left() - 12, slot.center().y() - 12, 24, 24)
            stage.canvas.text(sign, signs[place - 1], 19, stage.theme.muted)
