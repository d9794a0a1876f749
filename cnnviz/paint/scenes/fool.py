"""Fool it: the original, plus a change, gives another answer."""

import math

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.analysis.adversarial import WHITE
from cnnviz.core.arrays import Array
from cnnviz.core.network import Network
from cnnviz.files.prepare import brightness
from cnnviz.paint.canvas import BODY, LARGE, SMALL, Canvas, Hit, text_width
from cnnviz.paint.legend import draw_legend
from cnnviz.paint.plots import Plot
from cnnviz.paint.scales import Scale, Scales, rgb_colours
from cnnviz.paint.scenes import panels
from cnnviz.story.channels import class_name
from cnnviz.story.numbers import number, percent
from cnnviz.workbench.explore.questions.fool import FoolAnswer

GAP = 34


def fool_subject(answer: FoolAnswer, network: Network) -> str:
    if answer.target is None:
        return "into any other answer"
    return f"into “{class_name(network, answer.target)}”"


def fool_sentence(answer: FoolAnswer, network: Network) -> str:
    if not answer.steps:
        return ""
    first, attempt = answer.steps[0], answer.steps[answer.step]
    if answer.target == answer.original:
        return "That is the network's answer already. Choose another class."
    if answer.step < len(answer.steps) - 1 or not answer.is_whole:
        return "The weights stay as they are. Each step moves every pixel along its own gradient."
    moved = np.abs(brightness(attempt.x, network) - brightness(first.x, network)).max()
    most = f"No pixel moved by more than {_in_levels(moved)} of the way from black to white"
    allowed = _in_levels(answer.epsilon)
    most += "." if allowed == _in_levels(moved) else f", though {allowed} was allowed."
    saved = int(attempt.reopened.argmax())
    name = f"“{class_name(network, saved)}” ({percent(attempt.reopened[saved])})"
    if answer.has_worked:
        return f"Fooled. {most} Saved as PNG, it would still be {name}."
    advice = "Try a greater strength" + (", or many steps." if len(answer.steps) == 2 else ".")
    if answer.is_fooled_by(int(attempt.probabilities.argmax())):
        return f"Fooled, but saved as PNG and opened again it is {name}. {advice}"
    return f"Not fooled {fool_subject(answer, network)}. {most} {advice}"


def _in_levels(change: float) -> str:
    return f"{math.ceil(WHITE * change - 1e-3)}/{WHITE}"


def draw_fool(canvas: Canvas, rect: QRectF, answer: FoolAnswer, scales: Scales) -> None:
    network, theme = scales.trace.network, canvas.theme
    aspect = min(1, network.input_shape[2] / network.input_shape[1])
    left, middle, right, chart = panels.side_by_side(rect, [1, 1, 1, 1.1], 26, GAP, aspect, 3)
    canvas.landmarks |= {"original": left, "change": middle, "result": right, "steps": chart}
    before = brightness(scales.trace.input, network)
    panels.draw_title(canvas, left, "The original")
    panels.draw_framed(canvas, left, panels.level_colours(before, scales, theme))
    _draw_answer(canvas, left, network, scales.trace.probabilities.ravel(), theme.forward)
    if not answer.steps:
        reason = answer.attempts if isinstance(answer.attempts, str) else None
        panels.draw_missing(canvas, middle.united(right), reason, "Following the gradient")
        return
    attempt = answer.steps[answer.step]
    after = brightness(attempt.x, network)
    for room, sign in ((left, "+"), (middle, "=")):
        canvas.text(QRectF(room.right(), room.top(), GAP, room.height()), sign, 28, theme.muted)
    reach = float(np.abs(brightness(answer.steps[-1].x, network) - before).max())
    _draw_change(canvas, middle, after - before, max(reach, 1 / WHITE))
    panels.draw_title(canvas, right, f"After step {answer.step}")
    panels.draw_framed(canvas, right, panels.level_colours(after, scales, theme))
    has_changed = attempt.probabilities.argmax() != answer.original
    colour = theme.error if has_changed else theme.forward
    _draw_answer(canvas, right, network, attempt.probabilities, colour)
    panels.draw_title(canvas, chart, "Step by step")
    _draw_steps(canvas, chart.adjusted(0, -4, 0, 26), answer, network)


def _draw_answer(
    canvas: Canvas, room: QRectF, network: Network, probabilities: Array, colour: str
) -> None:
    winner, line = int(probabilities.argmax()), panels.under(room, 0, 24)
    text = f"“{class_name(network, winner)}”  {percent(probabilities[winner])}"
    sizes = (size for size in (LARGE + 3, LARGE) if text_width(text, size, True) <= line.width())
    canvas.text(line, text, next(sizes, SMALL), colour, bold=True)


def _draw_change(canvas: Canvas, room: QRectF, change: Array, reach: float) -> None:
    """`reach` is the size of change that gets full colour."""
    line = panels.under(room, 0, 24)
    if len(change) == 3:
        title = f"The change, × {number(round(0.5 / reach, 1), 1)}"
        panels.draw_framed(canvas, room, rgb_colours(0.5 + change / (2 * reach)))
        canvas.text(line, "grey is no change", BODY, canvas.theme.muted)
    else:
        title, scale = "The change, enlarged", Scale("value", -reach, reach)
        panels.draw_framed(canvas, room, scale.colours(change.mean(axis=0), canvas.theme))
        end, margin = _in_levels(reach), max(4, (room.width() - 170) / 2)
        draw_legend(canvas, line.adjusted(margin, 0, -margin, 0), scale, (f"−{end}", end))
    panels.draw_title(canvas, room, title)


def _draw_steps(canvas: Canvas, area: QRectF, answer: FoolAnswer, network: Network) -> None:
    """The first answer's probability falls, and the wanted one's rises."""
    theme, shares = canvas.theme, np.array([step.probabilities for step in answer.steps])
    steps, last = np.arange(len(shares)), max(1, len(shares) - 1)
    others = np.where(np.arange(shares.shape[1]) == answer.original, -1, shares[-1])
    risen = int(others.argmax()) if answer.target is None else answer.target
    plot = Plot(
        canvas, area, "", np.array([0, last]), np.array([0, 100]), "probability (%) by step"
    )
    key = QRectF(plot.rect.left(), area.top() + 2, plot.rect.width() / 2 - 2, 18)
    for label, colour, is_first in (
        (answer.original, theme.forward, True),
        (risen, theme.error, False),
    ):
        plot.line(steps, 100 * shares[:, label], colour, 2.5)
        plot.dot(answer.step, 100 * shares[answer.step, label], colour)
        room = key if is_first else key.translated(key.width() + 4, 0)
        name = f"“{class_name(network, label)}”"
        canvas.text(room, name, SMALL, colour, True, "left" if is_first else "right")

    def hit(_: int, half: int) -> Hit:
        step = (half + 1) // 2
        return Hit(f"Click to see step {step}", action=("ask", f"step={step}"))

    canvas.spots.add_grid(plot.rect, (1, 2 * last), hit)
