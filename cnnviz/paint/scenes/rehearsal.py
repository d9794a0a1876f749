"""For the tour: one picture, and the answer's bars as they move with each update."""

import math

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.paint.canvas import Canvas
from cnnviz.paint.scales import Scales
from cnnviz.story.channels import class_name
from cnnviz.story.numbers import counted, percent
from cnnviz.story.rehearsal import Rehearsal, rough_loss
from cnnviz.story.words import words_of

SIZE = (900, 380)
MOST_BARS, PITCH = 4, 56
# The share of each update's time for which the bars move. Then they can be read.
MOVING = 0.5


def draw_rehearsal(
    canvas: Canvas, rect: QRectF, rehearsal: Rehearsal, updates: float, with_loss: bool
) -> None:
    """After so many updates. Between two, the bars glide, and the numbers are the earlier ones."""
    theme, traces = canvas.theme, rehearsal.traces
    glided = min(1.0, updates % 1 / MOVING)
    done = math.floor(updates) + (glided == 1)
    trace, following = traces[done], traces[math.ceil(updates)]
    lengths = trace.probabilities + glided * (following.probabilities - trace.probabilities)
    area = QRectF(0, 0, *SIZE)
    area.moveCenter(rect.center())

    room = QRectF(area.left() + 20, area.top() + 50, 280, 280)
    if words := words_of(trace):
        canvas.paragraph(room, " ".join(words), 24, align="centre")
    else:
        canvas.outline(canvas.picture(room, Scales(trace).picture_colours(theme)), theme.border, 1)
    line = QRectF(area.left() + 350, area.top() + 14, area.width() - 370, 36)
    title = f"After {counted(done, 'step')}" if done else "Before learning"
    canvas.text(line, title, 24, theme.update if done else None, True, "left")
    if with_loss:
        canvas.text(line, f"loss {rough_loss(trace)}", 24, theme.loss, True, "right")

    highest = np.max([each.probabilities for each in traces], axis=0)
    highest[trace.label] = 1
    units = sorted(np.argsort(-highest)[:MOST_BARS].tolist())
    names = [class_name(trace.network, unit) for unit in units]
    indent = 40 if max(map(len, names)) <= 2 else 170
    for place, (unit, name) in enumerate(zip(units, names, strict=True)):
        row = line.translated(0, 74 + place * (PITCH + 8))
        is_right, wins = unit == trace.label, unit == trace.prediction
        canvas.text(row.adjusted(0, 0, indent - row.width() - 6, 0), name, 22, None, wins, "left")
        bar = row.adjusted(indent, 0, -96, 0)
        canvas.fill(bar, theme.soft, 4)
        if is_right:
            note = QRectF(bar.left(), bar.top() - 22, bar.width(), 20)
            aim = f"suppose {name} is right" if rehearsal.is_supposed else "the right answer"
            canvas.text(note, aim, 14, theme.update, True, "left")
        bar.setWidth(max(2.0, float(lengths[unit]) * bar.width()))
        canvas.fill(bar, theme.update if is_right else theme.muted, 4)
        canvas.text(row, percent(trace.probabilities[unit]), 22, None, wins, "right")
