"""A mask against the truth, each pixel's own softmax and loss, and the mask after an update."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.analysis.spots import chosen_spot
from cnnviz.core.arrays import Array, Pair
from cnnviz.core.network import Trace
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.core.terms import TARGET
from cnnviz.paint.canvas import SMALL, Canvas
from cnnviz.paint.found import draw_against, draw_answer, draw_input, offer_spots
from cnnviz.paint.legend import LEGEND
from cnnviz.paint.marks import mask_colours
from cnnviz.paint.scales import Scales, saturating
from cnnviz.paint.scenes import spot as spots
from cnnviz.paint.scenes.map_outputs import SHARE, pixel_losses
from cnnviz.paint.scenes.panels import TITLE
from cnnviz.paint.scenes.stage import EQUATION, Stage
from cnnviz.story.equations import Line, Shown, equation, shown_loss, shown_probability
from cnnviz.story.findings import aim_of, answer_text, overlap_of, truth_of
from cnnviz.story.numbers import percent
from cnnviz.story.story import Story


def pixels_sentence(story: Story) -> str:
    trace = story.trace
    if truth_of(story) is None:
        return (
            "Each pixel has a softmax of its own. No true mask is known here, so the loss takes "
            "the answer as right, and shows where the network doubts. Click any pixel."
        )
    overlap, background = overlap_of(trace), trace.network.class_names[0]
    return (
        f"{percent(overlap.accuracy)} of the pixels are right, but calling them all {background} "
        f"would score {percent(overlap.lazy_accuracy)}. IoU counts only the others, and is "
        f"{overlap.iou:.2f}. Click any pixel; the orange line is its receptive field."
    )


def draw_pixels(
    canvas: Canvas, rect: QRectF, story: Story, scales: Scales, wanted: Pair | None
) -> None:
    trace, names, truth = story.trace, story.trace.network.class_names, truth_of(story)
    spot, has_loss = chosen_spot(trace, wanted), aim_of(trace) is not None
    shown = 1 + int(trace.probabilities[1:, *spot].argmax())
    titles = [
        "The answer" if truth is None else "Truth against answer",
        f"Probability of {names[shown]}",
    ]
    titles += ["Each pixel's loss"] * has_loss
    aspect = 1.04 * len(titles) * spots.aspect_of(trace)
    area, details = spots.split(rect, aspect, TITLE + LEGEND + 2)
    rooms = spots.titled_rooms(canvas, area, spots.aspect_of(trace), titles)
    canvas.landmarks |= dict(zip(("mask", "probability", "losses"), rooms, strict=False))
    _draw_judged(canvas, rooms[0], scales, trace, truth)
    spots.mark_field(canvas, rooms[0], trace, spot)
    spots.draw_values(canvas, rooms[1], trace.probabilities[shown], SHARE, "probability")
    if has_loss:
        losses = pixel_losses(trace)
        spots.draw_values(canvas, rooms[2], losses, saturating("value", losses, 0.98), "loss")
    for room in rooms:
        spots.mark_spot(canvas, room, trace, spot)
    first, second = spots.halves(details)
    spots.draw_softmax(canvas, first, trace, spot, "pixel")
    title, lines = _loss_working(trace, spot, truth is not None) if has_loss else ("", [])
    spots.draw_working(canvas, second, title, lines, trace, spot)


def _loss_working(trace: Trace, spot: Pair, is_true: bool) -> tuple[str, list[Line]]:
    label, names = int(aim_of(trace)[spot]), trace.network.class_names
    title, lines = spots.LEFT_OUT, list[Line]()
    if label != IGNORED:
        title = f"It is {'truly' if is_true else 'taken as'} {names[label]}"
        weight = Shown(float(trace.array(TARGET)[label, *spot]), label="weight")
        place = int(np.ravel_multi_index((label, *spot), trace.output.shape))
        chance = shown_probability(trace, place)._replace(label="")
        cost = Shown(float(pixel_losses(trace)[spot]), digits=3)
        lines.append(equation("Its loss:", weight, "× −ln", chance, "=", cost, exact=False))
    overlap = overlap_of(trace)
    if is_true and len(names) == 2 and any(overlap[:3]):
        right, missed, wrong = (Shown(getattr(overlap, n), label=n) for n in overlap._fields[:3])
        counts: Line = [right, "÷ (", right._replace(label=""), "+", missed, "+", wrong, ")"]
        lines.append(equation("IoU:", *counts, "=", Shown(overlap.iou)))
    return title, lines


def _draw_judged(
    canvas: Canvas, room: QRectF, scales: Scales, trace: Trace, truth: Array | None
) -> None:
    """Against the truth, if that is known."""
    draw_input(canvas, room, scales)
    if truth is None:
        draw_answer(canvas, room, trace)
        canvas.text(spots.line_below(room), answer_text(trace), SMALL, canvas.theme.muted)
        return
    draw_against(canvas, room, trace, truth)
    offer_spots(canvas, room, trace)
    spots.draw_verdicts_below(canvas, room)


def loss(stage: Stage) -> None:
    canvas, trace, truth = stage.canvas, stage.trace, truth_of(stage.frame.story)
    titles = (
        ["The truth", "Truth against answer"]
        if truth is not None
        else ["Its answer, taken as right"]
    )
    titles += ["p of the right class", "Weight × −ln p"]
    area = stage.rect.adjusted(0, 0, 0, -EQUATION)
    *pictures, chances, costs = spots.titled_rooms(canvas, area, spots.aspect_of(trace), titles)
    if truth is not None:
        canvas.cells(draw_input(canvas, pictures[0], stage.scales), mask_colours(truth))
    _draw_judged(canvas, pictures[-1], stage.scales, trace, truth)
    losses, weights = pixel_losses(trace), trace.array(TARGET).sum(axis=0, dtype=np.float64)
    right = np.exp(-losses / np.where(weights > 0, weights, np.nan))
    spots.draw_values(canvas, chances, right, SHARE, "p of the right class")
    spots.draw_values(canvas, costs, losses, saturating("value", losses, 0.98), "loss")
    total = Shown(float(losses.sum()), label="all pixels' losses", digits=5)
    count = Shown(
        float(weights.sum()) or 1,
        label="pixels" if (weights == 1).all() else "all their weights",
        digits=5,
    )
    stage.equation(equation(total, "÷", count, "=", shown_loss(trace)))


def before_and_after(stage: Stage, area: QRectF) -> None:
    story = stage.frame.story
    truth, traces = truth_of(story), (stage.trace, story.update.after)
    titles = [
        f"{when}: IoU {overlap_of(trace).iou:.3f}" if truth is not None else when
        for when, trace in zip(("Before", "After"), traces, strict=True)
    ]
    titles.append("How far the loss fell")
    *rooms, last = spots.titled_rooms(stage.canvas, area, spots.aspect_of(stage.trace), titles)
    fall = np.nan_to_num(pixel_losses(traces[0]) - pixel_losses(traces[1]))
    spots.draw_values(stage.canvas, last, fall, saturating("value", fall, 0.98), "fall in the loss")
    for room, trace in zip(rooms, traces, strict=True):
        _draw_judged(stage.canvas, room, stage.scales, trace, truth)
