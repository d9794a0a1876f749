"""The weights move, and the same picture goes through again."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array, Index
from cnnviz.core.nudge import gradient_of
from cnnviz.core.terms import TARGET, Cell, Tensor
from cnnviz.paint.canvas import BODY, LINE, SMALL, Hit, cell_rect
from cnnviz.paint.grids import Grid, arriving, draw_line, draw_row, draw_table, single, worked_grid
from cnnviz.paint.maps import Sheet, mark
from cnnviz.paint.scales import UNCOLOURED, Scale, around_zero
from cnnviz.paint.scenes.dense import chosen_columns, heads_of
from cnnviz.paint.scenes.stage import Stage
from cnnviz.story.captions import loss_text
from cnnviz.story.equations import Shown, update_lines
from cnnviz.story.numbers import full, percent, rate_text
from cnnviz.story.others import on_other_pictures

# Of more weights than this, the panel shows only the current filter or unit.
MOST_CELLS = 20_000


def update(stage: Stage) -> None:
    canvas, frame, step = stage.canvas, stage.frame, stage.frame.story.update
    tensor, at = frame.cell
    old, new = stage.trace.array(tensor), step.after.array(tensor)
    gradient = gradient_of(frame.cell).tensor
    scale = stage.scales.of(tensor)

    whole = old.size <= MOST_CELLS
    part = slice(None) if whole else at[0]
    now = np.where(frame.done_mask(part), new[part], old[part])
    title = f"{tensor}s, changing" if tensor.key == "weight" else f"{tensor}es, changing"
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

    index, here = _neighbourhood(old.shape, at)
    order = np.ravel_multi_index(index, old.shape)
    moved = (order < frame.step) | ((order == frame.step) & frame.finished)

    def grid(title: str, values: Array, scale: Scale, of: Cell | None) -> Grid:
        def hit(row: int, column: int) -> Hit:
            cell_at = tuple(int(axis[row, column]) for axis in index)
            cell = of and Cell(of.tensor, cell_at)
            return Hit(
                f"{cell or title.lower()} = {full(values[row, column])}",
                cell,
                None if of else cell_at,
            )

        return Grid(title, values, scale, hit)

    if step.memory.optimizer == "sgd":
        direction = grid(
            "Gradient",
            stage.trace.array(gradient)[index],
            stage.scales.of(gradient),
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
            "=",
            grid("New", new[index], scale, None)._replace(shown=moved),
        ],
    )
    canvas.landmarks |= {"filter": places[0], "products": places[3]}
    for place in (places[0], *places[2:]):
        mark(canvas, cell_rect(place, order.shape, *here))
    for number, line in enumerate(lines if frame.arrived > 0.3 else ()):
        top = area.bottom() - height * (len(lines) - number)
        draw_line(
            canvas,
            QRectF(area.left(), top, area.width(), height),
            line,
            16 if len(lines) == 1 else 14,
        )


def _neighbourhood(shape: tuple[int, ...], at: Index) -> tuple[tuple[Array, ...], Index]:
    """The indices of a small grid of weights around one, and that one's place in the grid."""
    sides = (1, 1, 5, 5) if len(shape) == 4 else (3, 3) if len(shape) == 2 else (4,)
    firsts = [
        max(0, min(a // side * side, n - side)) for a, side, n in zip(at, sides, shape, strict=True)
    ]
    ranges = [
        np.arange(first, min(n, first + side))
        for first, side, n in zip(firsts, sides, shape, strict=True)
    ]
    grid_shape = (len(ranges[-2]), len(ranges[-1])) if len(shape) > 1 else (len(ranges[0]), 1)
    index = tuple(axis.reshape(grid_shape) for axis in np.meshgrid(*ranges, indexing="ij"))
    offsets = [a - first for a, first in zip(at, firsts, strict=True)]
    return index, tuple(offsets[-2:]) if len(shape) > 1 else (offsets[0], 0)


def result(stage: Stage) -> None:
    canvas, theme, frame = stage.canvas, stage.theme, stage.frame
    step = frame.story.update
    assert step.before.loss is not None and step.after.loss is not None
    left = QRectF(stage.rect.left(), stage.rect.top(), 300, stage.rect.height())
    largest = max(step.before.loss, step.after.loss, 1e-300)
    middle = left.center().y()
    canvas.text(
        QRectF(left.left(), middle - 90, left.width(), LINE),
        "Loss",
        BODY + 2,
        bold=True,
        align="left",
    )
    for top, name, value, colour, share in (
        (middle - 60, "before", step.before.loss, theme.muted, 1.0),
        (
            middle + 8,
            f"after, at rate {rate_text(step.rate)}",
            step.after.loss,
            theme.update if step.lowers_loss else theme.error,
            frame.arrived,
        ),
    ):
        line = QRectF(left.left(), top, left.width() - 30, 26)
        canvas.text(line, name, colour=theme.muted, align="left")
        bar = QRectF(line.left(), top + 30, line.width(), 14)
        canvas.fill(bar, theme.soft, 4)
        length = (step.before.loss + (value - step.before.loss) * share) / largest
        if np.isfinite(length):
            canvas.fill(QRectF(bar.left(), bar.top(), max(2, bar.width() * length), 14), colour, 4)
        if share == 1:
            canvas.text(
                line,
                loss_text(step.before if name == "before" else step.after),
                20,
                colour,
                True,
                "right",
            )
        canvas.spots.add(line.united(bar), Hit(f"loss {name} = {full(value)}"))
    if (others := on_other_pictures(step)) and frame.finished:
        text = "Of {} other samples, {} were right; now {}.".format(*others)
        colour = theme.error if others.harmed else theme.muted
        canvas.text(
            QRectF(left.left(), middle + 68, left.width(), LINE), text, colour=colour, align="left"
        )
    canvas.landmarks["left"] = left
    area = stage.rect.adjusted(left.width() + 10, 0, 0, 0)
    # Squared error on bare scores aims at the scores themselves, not at their softmax.
    if stage.trace.loss_name == "squared_error" and stage.trace.last.layer.gives != "probabilities":
        _draw_outputs(stage, area)
    elif stage.trace.network.class_names:
        _draw_probabilities(stage, area)


def _draw_outputs(stage: Stage, area: QRectF) -> None:
    trace = stage.trace
    arrays = {
        "output before": trace.output,
        "output after": stage.frame.story.update.after.output,
        "target": trace.array(TARGET),
    }
    columns = chosen_columns(trace.output, area, trace.label)
    scale = around_zero("value", *arrays.values())
    rows = [
        worked_grid(name, array.ravel()[columns][None], scale, name)
        for name, array in arrays.items()
    ]
    rows[1] = rows[1]._replace(shown=arriving(rows[1].values.shape, stage.frame.arrived))
    name = heads_of(stage, Tensor(trace.last.name))
    stage.canvas.landmarks["right"] = area
    draw_table(stage.canvas, area, [name(column) for column in columns.tolist()], rows, None)


def _draw_probabilities(stage: Stage, area: QRectF) -> None:
    canvas, theme, frame, trace = stage.canvas, stage.theme, stage.frame, stage.trace
    before, after = trace.probabilities, frame.story.update.after.probabilities
    canvas.landmarks["right"] = area
    columns = chosen_columns(before + after, area, trace.label).tolist()
    canvas.text(
        QRectF(area.left(), area.top(), area.width(), LINE),
        "Probabilities",
        BODY + 2,
        bold=True,
        align="left",
    )
    body = area.adjusted(48, LINE + 6, 0, -3 * 17 - 2)
    name, width = heads_of(stage, trace.scores), body.width() / len(columns)
    for line, (title, colour) in enumerate(
        (("class", theme.muted), ("before", theme.muted), ("after", theme.update))
    ):
        canvas.text(
            QRectF(area.left(), body.bottom() + 2 + 17 * line, 46, 17),
            title,
            SMALL,
            colour,
            align="left",
        )
    for place, unit in enumerate(columns):
        slot = QRectF(body.left() + place * width, body.top(), width, body.height())
        moving = before[unit] + (after[unit] - before[unit]) * frame.arrived
        bar = min(20, width / 2 - 6)
        for offset, value, colour in (
            (-bar - 1, before[unit], theme.muted),
            (1, moving, theme.update),
        ):
            height = max(1, float(np.nan_to_num(value)) * slot.height())
            canvas.fill(
                QRectF(slot.center().x() + offset, slot.top(), bar, slot.height()), theme.soft
            )
            canvas.fill(
                QRectF(slot.center().x() + offset, slot.bottom() - height, bar, height), colour
            )
        right = unit == trace.label
        texts = (
            name(unit) + " ✓" * right,
            percent(before[unit]),
            percent(after[unit]) * frame.finished,
        )
        for line, (text, colour) in enumerate(
            zip(texts, (theme.text, theme.muted, theme.update), strict=True)
        ):
            canvas.text(
                QRectF(slot.left(), slot.bottom() + 2 + 17 * line, width, 17),
                text,
                SMALL,
                colour,
                right,
            )
        canvas.spots.add(
            slot, Hit(f"{name(unit)}: {full(before[unit])} before, {full(after[unit])} after")
        )
