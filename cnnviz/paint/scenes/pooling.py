"""Pooling: a window becomes one number, and that number's gradient is routed back."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Index, frozen
from cnnviz.core.terms import Cell, Factor, Tensor
from cnnviz.paint.canvas import Hit, cell_rect
from cnnviz.paint.grids import Grid, draw_row, factor_grid, single
from cnnviz.paint.maps import draw_margins, draw_panel, draw_window, lead, magnify, mark
from cnnviz.paint.scenes.conv_backward import draw_arriving, gains
from cnnviz.paint.scenes.stage import Stage, nearest_step
from cnnviz.paint.scenes.window import window_of
from cnnviz.story.equations import Line, Shown, equation
from cnnviz.story.numbers import full


def pool(stage: Stage) -> None:
    canvas, frame, record = stage.canvas, stage.frame, stage.frame.record
    window, channel = window_of(record), frame.at[0]
    source = stage.sheet(
        Tensor(record.sources[0]), channel, window=window, step=nearest_step(window, channel)
    )
    panel = draw_panel(canvas, stage.left, source)
    draw_margins(canvas, panel, window)
    on_map = draw_window(canvas, panel, window, *frame.place)
    result = stage.filling(Tensor(record.name), stage.map_of(frame.cell))
    _, written = stage.panel(stage.right, result, frame.at)

    assert frame.working is not None
    cells, *share = frame.working.groups[0].factors
    value = stage.shown(frame.cell)
    word = "Largest" if record.choices is not None else "Average" if share else "Sum"
    parts: list[Grid | str] = [
        _window_grid(stage, "Window", cells),
        "→",
        single(word, value, result.scale, frame.finished),
    ]
    places = draw_row(canvas, stage.above, parts)
    magnify(canvas, on_map, places[0])
    lead(canvas, places[1], written)
    canvas.landmarks["window"] = places[0]
    if frame.arrived > 0.4:
        _mark_winner(stage, places[0])
    total = Shown(float(cells.values.sum()), label="sum")
    line: Line = [f"The {word.lower()} of the window is", value]
    if share:
        line = equation(
            total, "÷", Shown(round(1 / share[0].values.flat[0]), meaning="cells"), "=", value
        )
    stage.equation(line)


def route(stage: Stage) -> None:
    canvas, frame, record = stage.canvas, stage.frame, stage.frame.record
    window, channel = window_of(record), frame.at[0]
    gradient, marked = draw_arriving(stage)
    one = slice(channel, channel + 1)
    choices = None if record.choices is None else record.choices[one]
    alone = replace(record, inputs=(record.input[one],), choices=choices)
    arrived = stage.arrived_gradient(channel)
    this_step = np.zeros_like(arrived)
    this_step[0][frame.at[1:]] = gradient.value
    so_far, routed = (
        record.layer.backward(alone, frozen(part))[0][0][0] for part in (arrived, this_step)
    )

    tensor = frame.cell.tensor
    sheet = stage.sheet(tensor, channel, window=window, step=nearest_step(window, channel))
    complete = frame.done[channel] == frame.segment.map_steps
    panel = draw_panel(
        canvas, stage.left, replace(sheet, array=so_far, meaning="" if complete else "so far")
    )
    draw_margins(canvas, panel, window)
    on_map = draw_window(canvas, panel, window, *frame.place)

    cells = record.layer.output_terms(record, frame.at).groups[0].factors[0]
    assert cells.places is not None
    real = cells.places >= 0
    shares = np.where(real, routed.ravel()[cells.places % routed.size], 0)

    def hit(row: int, column: int) -> Hit:
        cell = cells.cell((row, column))
        receiver = cell and Cell(tensor, cell.at)
        return Hit(f"{receiver} gains {full(shares[row, column])}" if cell else "padding", receiver)

    places = draw_row(
        canvas,
        stage.above,
        [
            _window_grid(stage, "Going forward", cells),
            " ",
            Grid("Each receives", shares, sheet.scale, hit, real & (frame.arrived > 0.6)),
            "←",
            single(
                "Gradient", gradient, stage.scales.of(Tensor(record.name, "output_grad"), channel)
            ),
        ],
    )
    magnify(canvas, on_map, places[0])
    lead(canvas, places[2], marked)
    canvas.landmarks |= {"window": places[0], "products": places[1]}
    for place in places[:2]:
        _mark_winner(stage, place)
    at: Index = frame.cell.at[1:]
    stage.equation(
        [f"Row {at[0]}, column {at[1]}:", *gains(stage, float(routed[at]), float(so_far[at]))]
    )


def _window_grid(stage: Stage, title: str, cells: Factor) -> Grid:
    assert cells.tensor is not None and cells.places is not None
    grid = factor_grid(title, cells, stage.scales.of(cells.tensor, stage.frame.at[0]))
    # A maximum ignores the padding, so it must not look like a 0 that could have won.
    return grid if stage.frame.record.choices is None else grid._replace(shown=cells.places >= 0)


def _mark_winner(stage: Stage, grid: QRectF) -> None:
    record = stage.frame.record
    if record.choices is not None:
        size = window_of(record).size
        row, column = divmod(int(record.choices[stage.frame.at]), size[1])
        mark(
            stage.canvas,
            cell_rect(grid, size, row, column).adjusted(2, 2, -2, -2),
            stage.theme.text,
        )
