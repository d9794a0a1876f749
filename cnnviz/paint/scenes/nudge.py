"""Check by nudging: the measured slope beside backpropagation's."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.analysis.gradient_check import NUDGE, gradient_of
from cnnviz.core.terms import PICTURE
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.paint.equations import draw_line
from cnnviz.paint.plots import Plot
from cnnviz.story.equations import Line, Shown, equation, quantity_of
from cnnviz.story.numbers import full, rate_text, significant
from cnnviz.workbench.explore.questions.nudge import NudgeAnswer


def draw_nudge(canvas: Canvas, rect: QRectF, answer: NudgeAnswer) -> None:
    theme, nudge = canvas.theme, answer.nudge
    down, here, up = nudge.losses
    left = QRectF(rect.left(), rect.center().y() - 100, 0.52 * rect.width(), 200)
    size = Shown(2 * NUDGE, written=f"{2 * NUDGE:.6f}", meaning="the whole nudge")
    lines: list[Line] = [
        [
            f"{nudge.cell} is",
            Shown(nudge.value, quantity_of(nudge.cell.tensor), cell=nudge.cell, digits=4),
            f"and is nudged by {NUDGE:.6f} each way.",
        ],
        ["Nudged down, the loss is", Shown(down, meaning="loss", written=significant(down, 11))],
        ["Nudged up, the loss is", Shown(up, meaning="loss", written=significant(up, 11))],
        equation(
            "Measured:",
            Shown(up - down, label="rise", digits=5),
            "÷",
            size,
            "=",
            Shown(nudge.measured, "gradient", meaning="measured slope", digits=5),
        ),
        [
            "Backpropagation:",
            Shown(nudge.backprop, "gradient", cell=gradient_of(nudge.cell), digits=5),
        ],
    ]
    for place, line in enumerate(lines):
        draw_line(
            canvas,
            QRectF(left.left(), left.top() + 32 * place, left.width(), 30),
            line,
            14 if place < 3 else 17,
            "left",
        )
    verdict = "They agree." if nudge.agrees else "They differ."
    foot = QRectF(left.left(), left.top() + 164, left.width(), 30)
    canvas.text(foot, verdict, 17, theme.update if nudge.agrees else theme.loss, True, "left")

    area = rect.adjusted(left.width() + 24, 0, 0, 0)
    what = "pixel" if nudge.cell.tensor == PICTURE else nudge.cell.tensor.key
    title = f"The loss against this {what}, with its tangent" + (
        " and the step" if answer.step else ""
    )
    plot = Plot(canvas, area, title, nudge.values, nudge.curve, what)
    plot.line(nudge.values, nudge.curve, theme.loss)
    plot.tangent(nudge.value, here, nudge.backprop)
    if answer.step:
        new, rate = answer.step
        landing = float(np.interp(new, nudge.values, nudge.curve))
        plot.line(np.array([nudge.value, new, new]), np.array([here, here, landing]), theme.update)
        plot.dot(new, landing, theme.update)
        told = f"At rate {rate_text(rate)} the update moves this {what} to {full(new)} (teal dot)."
        canvas.spots.add(plot.rect, Hit(told))
    plot.dot(nudge.value, here)
    canvas.landmarks |= {"left": left, "chart": area}


def nudge_sentence(answer: NudgeAnswer) -> str:
    nudge = answer.nudge
    if nudge.agrees:
        return (
            "A gradient is a slope. Running the whole network twice measures it for one number; "
            "backpropagation gets the same answer for every number in one pass."
        )
    if nudge.kink is None:
        return "This slope is so small that float32 rounding shows in it."
    layer = nudge.kink
    return (
        f"This is a kink: in {layer.name}, {layer.kink}, so the loss has one slope to the left "
        "and another to the right. Backpropagation takes one side; nudging averages the two."
    )
