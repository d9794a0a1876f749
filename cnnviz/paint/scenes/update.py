"""The weights move."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.analysis.gradient_check import gradient_of
from cnnviz.core.arrays import Array
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.core.update import Update
from cnnviz.paint.canvas import Hit, cell_rect
from cnnviz.paint.equations import draw_line
from cnnviz.paint.grids import Grid, draw_row, single
from cnnviz.paint.maps import Sheet, mark
from cnnviz.paint.scales import UNCOLOURED, Scale, around_zero, for_shares
from cnnviz.paint.scenes.stage import Stage
from cnnviz.paint.scenes.tables import Neighbourhood
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.equations import Shown, update_lines
from cnnviz.story.numbers import full, rate_text

# Of more weights than this, the panel shows only the current filter or unit.
MOST_CELLS = 20_000


def update(stage: Stage) -> None:
    canvas, frame, step = stage.canvas, stage.frame, stage.frame.story.update
    tensor = frame.cell.tensor
    old, new = stage.trace.array(tensor), step.after.array(tensor)
    gradient = gradient_of(frame.cell).tensor
    scale = _scale_of_both(step, tensor)

    _draw_all_weights(stage, old, new, scale)
    near = Neighbourhood(frame)
    index = near.index

    def grid(title: str, values: Array, scale: Scale, of: Cell | None) -> Grid:
        def hit(row: int, column: int) -> Hit:
            cell_at = near.at(row, column)
            value = full(values[row, column])
            if of is None:
                return Hit(f"{title.lower()} = {value}", step=cell_at)
            cell = Cell(of.tensor, cell_at)
            return Hit(f"{cell} = {value}", cell)

        return Grid(title, values, scale, hit)

    if step.memory.optimizer == "sgd":
        values = stage.trace.array(gradient)[index]
        direction = grid(
            "Gradient",
            values,
            for_shares(stage.scales.of(gradient), values),
            Cell(gradient),
        )
    else:
        values = step.direction(tensor.layer, tensor.key, index)
        title = "Velocity" if step.memory.optimizer == "momentum" else "Mean ÷ size"
        direction = grid(title, values, around_zero("gradient", values), None)
    lines = update_lines(frame)
    area = QRectF(
        stage.rect.left(),
        stage.rect.top(),
        stage.middle.right() - stage.rect.left(),
        stage.rect.height(),
    )
    height = 28 if len(lines) == 1 else 22
    places = draw_row(
        canvas,
        area.adjusted(0, 0, 0, -height * len(lines) - 6),
        [
            grid("Old", old[index], scale, frame.cell),
            "−",
            single("Rate", Shown(step.rate, label="rate"), UNCOLOURED)._replace(
                write=lambda rate, _: rate_text(rate)
            ),
            "×",
            direction,
            "=" if "=" in lines[-1] else "≈",
            grid("New", new[index], scale, None)._replace(shown=near.done),
        ],
    )
    canvas.landmarks |= {"filter": places[0], "products": places[3]}
    for place in (places[0], *places[2:]):
        mark(canvas, cell_rect(place, near.done.shape, *near.here))
    for number, line in enumerate(lines if frame.arrived > 0.3 else ()):
        top = area.bottom() - height * (len(lines) - number)
        draw_line(
            canvas,
            QRectF(area.left(), top, area.width(), height),
            line,
            16 if len(lines) == 1 else 14,
        )


@cached_while_alive
def _scale_of_both(step: Update, tensor: ArrayRef) -> Scale:
    """A large step can take a weight far beyond all the old ones."""
    return around_zero("weight", step.before.array(tensor), step.after.array(tensor))


def _draw_all_weights(stage: Stage, old: Array, new: Array, scale: Scale) -> None:
    frame = stage.frame
    tensor, at = frame.cell
    whole = old.size <= MOST_CELLS
    part = slice(None) if whole else at[0]
    now = np.where(frame.done_mask(part), new[part], old[part])
    title = f"{frame.segment.topic.title}, changing"
    sheet = Sheet(
        title,
        tensor,
        now,
        scale,
        stage.tiles(now.shape, stage.right),
        meaning="now",
        step=lambda at: at,
        channel=None if whole else at[0],
    )
    stage.panel(stage.right, sheet, at)
