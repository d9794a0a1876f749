"""The loss, and the gradient that backward starts from."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.explain import explain
from cnnviz.core.terms import LOSS, TARGET, ArrayRef, Cell, pick
from cnnviz.paint.grids import arriving, draw_table, equals_sign, worked_grid
from cnnviz.paint.plots import Plot
from cnnviz.paint.scales import around_zero
from cnnviz.paint.scenes.stage import EQUATION, Stage
from cnnviz.paint.scenes.tables import chosen_columns, factor_row, heads_of, stepped
from cnnviz.story.equations import Line, equation, shown_loss, shown_probability, step_lines
from cnnviz.story.numbers import is_hidden, probability

# One in more than this is too long to write out.
LONGEST_ODDS = 1e18


def loss(stage: Stage) -> None:
    frame, trace = stage.frame, stage.trace
    is_value = frame.cell.tensor == LOSS
    by_entropy = trace.loss_name == "cross_entropy"
    area = stage.rect.adjusted(0, 0, -260 if is_value and by_entropy else 0, -EQUATION - 4)
    cells = np.indices(trace.output.shape)
    output = ArrayRef(trace.last.name)
    outputs = pick("output", output, trace.output, *cells)
    if by_entropy:
        outputs = outputs.worked_into(
            "probability", np.exp(trace.log_probabilities).reshape(trace.output.shape)
        )
    targets = pick("target", TARGET, trace.array(TARGET), *cells)
    current = trace.label if is_value else frame.step
    columns = chosen_columns(np.abs(outputs.values) + np.abs(targets.values), area, current)
    scale = around_zero("value", outputs.values, targets.values)
    rows = [
        factor_row(outputs.name, outputs, columns, scale),
        factor_row("target" if is_value else "− target", targets, columns, scale),
    ]
    if by_entropy or trace.last.layer.gives == "probabilities":
        rows[0] = rows[0]._replace(write=probability)

    if is_value:
        explanation = explain(trace, Cell(LOSS))
        assert explanation is not None
        terms = explanation.term_values()[columns][None]
        title = "−target × ln p" if by_entropy else "½ miss²"
        rows.append(
            worked_grid(
                title,
                terms,
                around_zero("value", terms),
                "its share of the loss",
                arriving(terms.shape, frame.arrived),
            )
        )
        line = _value_line(stage)
        if by_entropy:
            _draw_surprise(stage, QRectF(area.right() + 20, area.top(), 240, stage.rect.height()))
    else:
        tensor = frame.cell.tensor
        gradients = factor_row(
            "gradient",
            pick("gradient", tensor, trace.array(tensor), *cells),
            columns,
            around_zero("gradient", trace.array(tensor)),
        )
        gradients = gradients._replace(title=f"{equals_sign([*rows, gradients])} gradient")
        rows.append(stepped(stage, gradients, columns))
        line = step_lines(frame)[0]
    name = heads_of(stage, output)
    marked = None if current is None else columns.tolist().index(current)
    draw_table(stage.canvas, area, [name(column) for column in columns.tolist()], rows, marked)
    stage.equation(line, under=area)


def _value_line(stage: Stage) -> Line:
    trace = stage.trace
    value = shown_loss(trace)
    if trace.loss_name != "cross_entropy" or trace.label is None:
        return equation("loss: all the shares added up", "=", value)
    chance = shown_probability(trace, trace.label)
    if is_hidden(chance.value) and chance.value > 1 / LONGEST_ODDS:
        # Nobody could take the logarithm of ≈0.
        chance = chance._replace(written=f"1 / {float(f'{1 / chance.value:.3g}'):,.0f}")
    return equation("loss: −ln (", chance, ")", "=", value)


def _draw_surprise(stage: Stage, area: QRectF) -> None:
    trace = stage.trace
    if trace.label is None or trace.loss is None:
        return
    losses = np.linspace(0, max(4, np.ceil(trace.loss)), 40)
    plot = Plot(
        stage.canvas, area, "The loss, −ln p", np.array([0, 1]), losses, "p of the right answer"
    )
    plot.line(np.exp(-losses), losses, stage.theme.loss)
    plot.dot(float(np.exp(-trace.loss)), trace.loss)
    stage.canvas.landmarks["chart"] = area
