"""A training run as pictures: its filters emerging, and its curves."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.training import Run, Snapshot
from cnnviz.errors import UserError
from cnnviz.export.choices import Look
from cnnviz.export.films import LAYER_SECONDS, Film
from cnnviz.export.picking import layers_with_weights, pick_filters
from cnnviz.export.sheets import MARGIN, SHEET, Block
from cnnviz.paint.canvas import Canvas, fitted
from cnnviz.paint.closeup import zoomed
from cnnviz.paint.scales import Scale

FOOTER = 44
# The share of the film for which the last filters stay.
HOLD = 0.12
CHECKS = 48


def filters_film(snapshots: Sequence[Snapshot], layer: str | None, look: Look) -> Film:
    """Only weights that the run really had, all on one scale, so that growth shows as growth."""
    if len(snapshots) < 2:
        raise UserError("Train for a little first: the run has no snapshots to compare yet.")
    layer = layer or layers_with_weights(snapshots[0].network)[0]
    stages = [pick_filters(snapshot.network, layer, look.per_map) for snapshot in snapshots]
    limits = [
        max(scale.high for scale in same) for same in zip(*(s.scales for s in stages), strict=True)
    ]
    scales = tuple(Scale("weight", -limit, limit) for limit in limits)
    look = msgspec.structs.replace(look, scale=1.0, cell=None)
    blocks = [Block(replace(stage, scales=scales), look, SHEET, stage.network) for stage in stages]
    width, height = blocks[0].width, blocks[0].height
    footer = FOOTER * look.labels

    def draw(canvas: Canvas, rect: QRectF, share: float) -> None:
        number = min(len(blocks) - 1, int(share / (1 - HOLD) * len(blocks)))
        room = rect.adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN)
        place = fitted(room.adjusted(0, 0, 0, -footer), width, height)
        with zoomed(canvas, place, place.width() / width):
            blocks[number].draw(canvas, 0, 0)
        if look.labels:
            _draw_progress(canvas, room, snapshots[number], snapshots[-1].step)

    # A large layer is shrunk to a screenful.
    zoom = min(1, 1400 / width, 900 / height)
    size = max(520, round(width * zoom)) + 2 * MARGIN, round(height * zoom) + footer + 2 * MARGIN
    record = {**blocks[0].picked.record, "batches": [snapshot.step for snapshot in snapshots]}
    title = f"{stages[0].network} · {stages[0].title} during training"
    return Film(size, LAYER_SECONDS, draw, title, record)


def train_with_snapshots(run: Run, progress: Progress = no_progress) -> None:
    """To the run's end, with the most snapshots early on, where most changes."""
    if run.settings.epochs is None:
        raise UserError("That run has no end: give it a number of epochs.")
    steps = run.settings.epochs * run.steps_per_epoch
    for number in range(1, CHECKS + 1):
        due = max(number, round(steps * (number / CHECKS) ** 3))
        while run.step < due and not (run.finished or run.divergence):
            progress(run.step / steps)
            run.advance(batches=min(due - run.step, 20))
        run.check()
    if run.divergence:
        raise UserError(run.divergence)


def _draw_progress(canvas: Canvas, room: QRectF, snapshot: Snapshot, steps: int) -> None:
    check, theme = snapshot.check, canvas.theme
    line = QRectF(room.left(), room.bottom() - 32, room.width(), 20)
    canvas.text(line, f"Batch {check.step:,} · epoch {check.epoch:.2f}", bold=True, align="left")
    canvas.text(line, f"Validation accuracy {check.accuracy:.1%}", align="right")
    bar = QRectF(room.left(), room.bottom() - 6, room.width(), 6)
    canvas.fill(bar, theme.soft, 3)
    bar.setWidth(bar.width() * check.step / steps)
    canvas.fill(bar, theme.update, 3)
