"""Training for an export, and the animation of a run's filters as they emerge."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.network import Network
from cnnviz.core.training import Run, Snapshot
from cnnviz.errors import UserError
from cnnviz.export.animations import LAYER_SECONDS, Animation
from cnnviz.export.arrays import NamedArray, filters_array, layers_with_weights
from cnnviz.export.block import Block
from cnnviz.export.choices import Look
from cnnviz.export.sheets import MARGIN, SHEET
from cnnviz.paint.canvas import Canvas, fitted

FOOTER, NARROWEST = 44, 520
# A larger layer is shrunk to fit.
WIDEST, TALLEST = 1400, 900
# The share of the animation for which the last filters stay.
HOLD = 0.12
SNAPSHOTS = 48


def filters_animation(snapshots: Sequence[Snapshot], layer: str | None, look: Look) -> Animation:
    """Only weights that the run really had."""
    if len(snapshots) < 2:
        raise UserError("Train for a little first: the run has no snapshots to compare yet.")
    layer = layer_to_watch(snapshots[0].network, layer)
    arrays = [filters_array(snapshot.network, layer, look.per_map) for snapshot in snapshots]
    arrays = _on_one_scale(arrays)
    look = msgspec.structs.replace(look, scale=1.0, cell=None)
    blocks = [Block(array, look, SHEET, array.network) for array in arrays]
    width, height = blocks[0].width, blocks[0].height
    footer = FOOTER if look.labels else 0

    def draw(canvas: Canvas, rect: QRectF, share: float, _: float) -> None:
        number = min(len(blocks) - 1, int(share / (1 - HOLD) * len(blocks)))
        canvas.band(rect.top(), rect.bottom(), number, lambda: draw_snapshot(canvas, rect, number))

    def draw_snapshot(canvas: Canvas, rect: QRectF, number: int) -> None:
        room = rect.adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN)
        place = fitted(room.adjusted(0, 0, 0, -footer), width, height)
        with canvas.zoomed(place, place.width() / width):
            blocks[number].draw(canvas, 0, 0)
        if look.labels:
            _draw_progress(canvas, room, snapshots[number], snapshots[-1].step)

    first, zoom = arrays[0], min(1, WIDEST / width, TALLEST / height)
    return Animation(
        width=max(NARROWEST, round(width * zoom)) + 2 * MARGIN,
        height=round(height * zoom) + footer + 2 * MARGIN,
        seconds=LAYER_SECONDS,
        draw=draw,
        title=f"{first.network} · {first.title} during training",
        record=lambda: {
            **first.record,
            "colour_ranges": {first.title: first.colour_range},
            "batches": [snapshot.step for snapshot in snapshots],
        },
    )


def layer_to_watch(network: Network, layer: str | None) -> str:
    """The first with weights, unless one is named. Ask before training, to find a wrong name."""
    with_weights = layers_with_weights(network)
    if not with_weights:
        raise UserError(f"{network.name} has no filters or weights.")
    return filters_array(network, layer or with_weights[0]).layer


def train(run: Run, snapshots: int = SNAPSHOTS, progress: Progress = no_progress) -> None:
    """To the run's end. So many snapshots are added to its own, most of them early on."""
    if run.settings.epochs is None:
        raise UserError("That run has no end: give it a number of epochs.")
    steps = run.settings.epochs * run.steps_per_epoch
    for number in range(1, snapshots + 1):
        due = max(number, round(steps * (number / snapshots) ** 3))
        while run.step < due and not (run.finished or run.divergence):
            progress(run.step / steps)
            run.advance(batches=min(due - run.step, 20))
        run.check()
    if run.divergence:
        raise UserError(run.divergence)


def _on_one_scale(arrays: Sequence[NamedArray]) -> list[NamedArray]:
    """Each filter keeps the widest scale that it ever needs, so that growth shows as growth."""
    histories = zip(*(array.scales for array in arrays), strict=True)
    widest = tuple(max(history, key=lambda scale: scale.high) for history in histories)
    return [replace(array, scales=widest) for array in arrays]


def _draw_progress(canvas: Canvas, room: QRectF, snapshot: Snapshot, steps: int) -> None:
    check, theme = snapshot.check, canvas.theme
    line = QRectF(room.left(), room.bottom() - 32, room.width(), 20)
    canvas.text(line, f"Batch {check.step:,} · epoch {check.epoch:.2f}", bold=True, align="left")
    canvas.text(
        line, f"Validation {snapshot.network.task.measure.name} {check.accuracy:.1%}", align="right"
    )
    bar = QRectF(room.left(), room.bottom() - 6, room.width(), 6)
    canvas.bar(bar, check.step / steps, theme.update)
