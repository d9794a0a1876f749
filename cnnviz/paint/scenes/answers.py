"""Answers to the slower questions: nudging, what a filter detects, and why this answer."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array
from cnnviz.core.nudge import NUDGE, gradient_of
from cnnviz.core.terms import PICTURE
from cnnviz.paint.canvas import BODY, LINE, SMALL, Canvas, Hit
from cnnviz.paint.grids import draw_legend, draw_line
from cnnviz.paint.maps import LEGEND
from cnnviz.paint.plots import Plot
from cnnviz.paint.scales import Scale, Scales, around_zero, rgb_colours
from cnnviz.story.equations import Line, Shown, equation, quantity_of
from cnnviz.story.numbers import full, number, rate_text, significant
from cnnviz.workbench.questions import DetectsAnswer, Excerpt, NudgeAnswer, WhyAnswer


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


def draw_why(canvas: Canvas, rect: QRectF, answer: WhyAnswer, scales: Scales) -> None:
    """Each map lies over a faint copy of the input."""
    theme = canvas.theme
    maps = [
        (
            "Saliency",
            "The size of the score's gradient at each pixel.",
            answer.saliency,
            "gradient",
        ),
        (
            "Grad-CAM",
            f"The maps of {answer.grad_cam_layer}, each weighted by its mean gradient.",
            answer.grad_cam,
            "value",
        ),
        (
            "Occlusion",
            "How far the score drops when a patch here is blanked. Red: it rises.",
            answer.occlusion,
            "value",
        ),
    ]
    _, rows, columns = scales.trace.input.shape
    # In grey, so that the picture's own colours cannot pass for the scale's.
    grey = scales.of(PICTURE).colours(scales.trace.input.mean(axis=0), theme)
    slot, tall = rect.width() / 3, rect.height() > 0.32 * rect.width()
    # The words go below each map where there is the height for it, and otherwise beside it.
    below, beside = (44, 0) if tall else (0, 116)
    cell = min(
        (rect.height() - LINE - LEGEND - below) / rows, (slot - max(16, beside + 4)) / columns
    )
    for place, (title, meaning, values, ramp) in enumerate(maps):
        room = QRectF(rect.left() + place * slot, rect.top(), slot - beside, rect.height() - below)
        picture = QRectF(0, 0, cell * columns, cell * rows)
        picture.moveCenter(room.center())
        canvas.text(
            QRectF(picture.center().x() - 80, picture.top() - LINE, 160, LINE), title, bold=True
        )
        canvas.landmarks[title.lower()] = picture
        words = QRectF(picture.right() + 8, rect.top(), 104, rect.height())
        if tall:
            words = QRectF(rect.left() + place * slot + 8, picture.bottom() + LEGEND, slot - 16, 44)
        if values is None:
            missing = "Not worked out yet." if title == "Occlusion" else "It needs feature maps."
            canvas.paragraph(picture, missing, colour=theme.muted, align="centre")
            continue
        canvas.paragraph(words, meaning, BODY, theme.muted, "centre" if tall else "left")
        scale = around_zero(ramp, values)
        if title != "Occlusion":
            scale = Scale(f"{ramp}+", 0, scale.high)
        canvas.cells(picture, scale.colours(values, theme))
        canvas.painter.setOpacity(0.35 if scales.input_is_colour else 0.16)
        canvas.cells(picture, grey)
        canvas.painter.setOpacity(1)
        canvas.outline(picture, theme.border, 1)
        _add_values(canvas, picture, title, values)
        draw_legend(
            canvas, QRectF(picture.center().x() - 75, picture.bottom() + 2, 150, LEGEND - 2), scale
        )


def _add_values(canvas: Canvas, rect: QRectF, title: str, values: Array) -> None:
    canvas.spots.add_grid(
        rect,
        values.shape,
        lambda row, column: Hit(f"{title}[{row}, {column}] = {full(values[row, column])}"),
    )


def draw_detects(canvas: Canvas, rect: QRectF, answer: DetectsAnswer, scales: Scales) -> None:
    theme = canvas.theme
    side = min(rect.height() - LINE - 20, 0.2 * rect.width())
    best = QRectF(rect.right() - side - 30, rect.center().y() - side / 2, side, side)
    canvas.text(
        QRectF(best.left() - 30, best.top() - LINE - 1, side + 60, LINE),
        "An input made to excite it",
        bold=True,
    )
    _draw_excerpt(canvas, best, answer.optimised, scales, "optimised input")
    area = QRectF(rect.left(), best.top(), best.left() - rect.left() - 44, side)
    canvas.text(
        QRectF(
            area.left(),
            area.center().y() - 8 - min(area.width() / 9, side - 20) / 2 - LINE,
            area.width(),
            LINE,
        ),
        "The patches that excite it most",
        bold=True,
    )
    canvas.text(
        QRectF(
            area.left(),
            area.center().y() + min(area.width() / 9, side - 20) / 2 + 12,
            area.width(),
            18,
        ),
        answer.searched,
        SMALL,
        theme.muted,
    )
    slot = area.width() / 9
    tile = min(slot - 6, side - 20)
    for place, excerpt in enumerate(answer.patches):
        square = QRectF(
            area.left() + (place + 0.5) * slot - tile / 2,
            area.center().y() - tile / 2 - 8,
            tile,
            tile,
        )
        _draw_excerpt(canvas, square, excerpt, scales, f"picture {excerpt.patch.picture}")
    canvas.landmarks |= {"left": area, "right": best}


def _draw_excerpt(
    canvas: Canvas, square: QRectF, excerpt: Excerpt, scales: Scales, name: str
) -> None:
    levels, (_, (rows, columns), response) = excerpt
    cell = square.width() / max(levels.shape[1:])
    rect = QRectF(0, 0, cell * levels.shape[2], cell * levels.shape[1])
    rect.moveCenter(square.center())
    grey = Scale(scales.of(PICTURE).ramp.replace("value", "ink"), 0, 1)
    canvas.cells(
        rect,
        rgb_colours(levels)
        if len(levels) == 3
        else grey.colours(levels.mean(axis=0), canvas.theme),
    )
    canvas.outline(rect, canvas.theme.border, 1)
    canvas.text(
        QRectF(square.left() - 3, square.bottom() + 2, square.width() + 6, 16),
        number(response, 2),
        SMALL,
        canvas.theme.forward,
        True,
    )
    place = f"rows {rows.start}–{rows.stop - 1}, columns {columns.start}–{columns.stop - 1}"
    canvas.spots.add(rect, Hit(f"{name}, {place}: output {full(response)}"))
