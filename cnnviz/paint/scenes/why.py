"""Why this answer? Four heat maps over the input, and how the score falls as each is followed."""

import math
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

import numpy as np
from PIL import Image
from PySide6.QtCore import QRectF

from cnnviz.core.analysis.attribution import HIDDEN, Deletion
from cnnviz.core.analysis.receptive_field import field_box
from cnnviz.core.analysis.scores import Score
from cnnviz.core.analysis.spots import name_of
from cnnviz.core.arrays import Array
from cnnviz.core.network import Network
from cnnviz.files.prepare import brightness
from cnnviz.paint.canvas import BODY, Canvas, Hit, cell_rect, fitted, fitting
from cnnviz.paint.found import draw_input, offer_spots
from cnnviz.paint.legend import draw_legend
from cnnviz.paint.pictures import heat_over_input, smoothed
from cnnviz.paint.plots import Plot
from cnnviz.paint.scales import Scale, Scales, saturating
from cnnviz.paint.scenes import panels, spot
from cnnviz.paint.theme import Theme
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.channels import first_name
from cnnviz.story.numbers import full, number, percent
from cnnviz.workbench.explore.questions.why import CHANCE, METHODS, Heat, WhyAnswer, ground_of

# A click on a map, which switches between smooth and raw cells.
SWITCH_CELLS = ("cells", "")
CHECK_MEANING = "Each map's favourite pixels are hidden. A fast fall is good."
REGIONS = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)


class MethodWords(NamedTuple):
    method: str
    question: str
    meaning: str
    ramp: str
    # The theme's colour for its curve.
    colour: str


# Occlusion comes first: it is the plainest, and seldom fails the check.
WORDINGS = {
    "occlusion": MethodWords(
        "Occlusion",
        "What would it miss?",
        "How far the score drops when a patch is covered.",
        "value",
        "loss",
    ),
    "grad_cam": MethodWords(
        "Grad-CAM",
        "Where is the evidence?",
        "Where the last maps support this answer.",
        "value",
        "forward",
    ),
    "saliency": MethodWords(
        "Saliency",
        "Which pixels count?",
        "How fast the score moves when one pixel changes.",
        "gradient",
        "backward",
    ),
    "integrated_gradients": MethodWords(
        "Integrated gradients",
        "Each pixel's share?",
        "What it adds to the score, as the picture fades in.",
        "value",
        "update",
    ),
}


# For one box or pixel, in Grad-CAM's place.
FIELD = MethodWords(
    "Receptive field", "What can it see?", "The other maps show just this part.", "value", "amber"
)


def why_subject(answer: WhyAnswer, network: Network) -> str:
    scores = [score for score in (answer.label, answer.rival) if score is not None]
    return " and not ".join(f"“{first_name(name_of(network, score))}”" for score in scores)


def why_sentence(answer: WhyAnswer, network: Network) -> str:
    """In plain words: where the evidence is, by the map that did best in the check."""
    ranked = _best_first(answer)
    heats = [getattr(answer, name) for name in (*ranked, *WORDINGS) if name != CHANCE]
    heat = next((each.values for each in heats if isinstance(each, Heat)), None)
    if heat is None:
        return ""
    subject = why_subject(answer, network)
    if not heat.max() > 0:
        return f"No part of the picture supports {subject}."
    ninths = smoothed(np.maximum(heat, 0), 27, 27).reshape(3, 9, 3, 9).sum(axis=(1, 3))
    row, column = np.unravel_index(ninths.argmax(), (3, 3))
    region = REGIONS[row][column]
    whole = "spectrogram" if network.preparation and network.preparation.sound else "picture"
    found = f"The strongest evidence for {subject} is at the {region} of the {whole}."
    if isinstance(answer.label, tuple):
        found = f"Only the pixels in its receptive field can speak for {subject}."
    if not ranked:
        return f"{found} The methods need not agree."
    if ranked[0] == CHANCE:
        return f"{found} But no method's pixels matter more than random ones."
    return f"{found} The map to trust most here is {WORDINGS[ranked[0]].method}."


def _best_first(answer: WhyAnswer) -> list[str]:
    """The methods and CHANCE, by how fast the score falls as their pixels are hidden."""
    checks = answer.checks if isinstance(answer.checks, dict) else {}
    return sorted(checks, key=lambda n: (np.trapezoid(checks[n].scores, HIDDEN), n != CHANCE))


def draw_why(canvas: Canvas, rect: QRectF, answer: WhyAnswer, scales: Scales, raw: bool) -> None:
    theme, (_, rows, columns) = canvas.theme, scales.trace.input.shape
    has_room = rect.height() > 0.27 * rect.width() and not panels.is_tall(rect)
    below = 90 if has_room else 38
    *rooms, chart = panels.side_by_side(
        rect, [1, 1, 1, 1, 1.25], below, aspect=min(1, columns / rows), wrap_at=3
    )
    checks = answer.checks if isinstance(answer.checks, dict) else {}
    failed = set(dropwhile(lambda name: name != CHANCE, _best_first(answer)))
    for room, (name, words) in zip(rooms, WORDINGS.items(), strict=True):
        is_field = name == "grad_cam" and isinstance(answer.label, tuple)
        words = FIELD if is_field else words
        panels.draw_title(canvas, room, words.question)
        colour = getattr(theme, words.colour)
        line = panels.under(room, 18)
        named = [f"{words.method}: fails the check", f"{words.method}: fails"] * (name in failed)
        method = fitting(named, line.width(), BODY, True) or words.method
        canvas.text(line, method, BODY, colour, bold=True)
        if has_room:
            canvas.paragraph(panels.under(room, 36, 52), words.meaning, align="centre")
        heat, place = getattr(answer, name), room
        if is_field and isinstance(answer.label, tuple):
            place = _draw_field(canvas, room, scales, answer.label)
        elif not isinstance(heat, Heat):
            panels.draw_missing(canvas, room, heat, METHODS[name])
        elif answer.hidden and name in checks:
            place = _draw_hidden(canvas, room, answer, checks[name], scales)
        else:
            colours, scale = _coloured(
                heat, name, scales, theme, raw, isinstance(answer.label, tuple)
            )
            place, whole = _draw_seen(canvas, room, colours, scales, answer.label)
            _add_values(canvas, place, whole, words.method, heat.values)
            margin = max(4, (room.width() - 148) / 2)
            draw_legend(canvas, panels.under(room).adjusted(margin, 0, -margin, 0), scale)
        canvas.landmarks[words.method.lower().replace(" ", "-")] = place
    panels.draw_title(canvas, chart, "Check: which map is best?")
    if has_room:
        canvas.paragraph(panels.under(chart, 36, 52), CHECK_MEANING, align="centre")
    canvas.landmarks["check"] = chart
    if checks:
        _draw_curves(canvas, chart.adjusted(0, -4, 0, 38), answer, checks)
    else:
        reason = answer.checks if isinstance(answer.checks, str) else None
        panels.draw_missing(canvas, chart, reason, "Once the maps are found")


def _draw_hidden(
    canvas: Canvas, room: QRectF, answer: WhyAnswer, check: Deletion, scales: Scales
) -> QRectF:
    trace, theme, is_hidden = scales.trace, canvas.theme, check.order < answer.hidden
    levels = brightness(np.where(is_hidden, ground_of(trace), trace.input), trace.network)
    colours = panels.level_colours(levels, scales, theme)
    if not scales.input_is_photo:  # Hidden paper would look like any other.
        colours = np.where(is_hidden, int(f"ff{theme.tint(theme.amber, 0.3)[1:]}", 16), colours)
    place = HIDDEN.index(answer.hidden)
    left = f"score {number(check.scores[place], 1)}  ·  {percent(check.probabilities[place])}"
    canvas.text(panels.under(room), left)
    return _draw_seen(canvas, room, colours, scales, answer.label)[0]


def _draw_seen(
    canvas: Canvas, room: QRectF, colours: Array, scales: Scales, score: Score
) -> tuple[QRectF, QRectF]:
    """The part of the picture that a score can see. Gives its place, and where all would lie."""
    if not isinstance(score, tuple):
        place = panels.draw_framed(canvas, room, colours)
        return place, place
    rows, columns = _field_box(scales.trace.architecture, scales.trace.scores.layer, score)
    place = fitted(room, columns.stop - columns.start, rows.stop - rows.start)
    zoom, (_, height, width) = place.height() / (rows.stop - rows.start), scales.trace.input.shape
    left, top = place.left() - zoom * columns.start, place.top() - zoom * rows.start
    whole = QRectF(left, top, zoom * width, zoom * height)
    with canvas.clipped(place):
        canvas.cells(whole, colours)
    canvas.outline(place, canvas.theme.border, 1)
    return place, whole


_field_box = lru_cache(maxsize=2)(field_box)


def _draw_field(
    canvas: Canvas, room: QRectF, scales: Scales, score: tuple[int, int, int]
) -> QRectF:
    """Where in the whole picture the other maps lie."""
    place = draw_input(canvas, room, scales)
    offer_spots(canvas, place, scales.trace)
    spot.mark_field(canvas, place, scales.trace, score[1:])
    spot.mark_spot(canvas, place, scales.trace, score[1:])
    canvas.text(panels.under(room), f"row {score[1]}, column {score[2]}", colour=canvas.theme.muted)
    return place


def _draw_curves(
    canvas: Canvas, area: QRectF, answer: WhyAnswer, checks: dict[str, Deletion]
) -> None:
    theme, hidden = canvas.theme, np.array(HIDDEN)
    scores = np.concatenate([check.scores for check in checks.values()])
    title = "Score" if answer.rival is None else "Lead"
    plot = Plot(canvas, area, f"{title} (dashed: by chance)", hidden, scores, "% hidden")
    for name, check in checks.items():
        colour = theme.muted if name == CHANCE else getattr(theme, WORDINGS[name].colour)
        plot.line(hidden, check.scores, colour, 2, dashed=name == CHANCE)
        plot.dot(answer.hidden, check.scores[HIDDEN.index(answer.hidden)], colour)

    def hit(_: int, column: int) -> Hit:
        nearest = min(HIDDEN, key=lambda each: abs(each - column))
        return Hit(f"Click to hide {nearest}% of the picture", action=("ask", f"hidden={nearest}"))

    canvas.spots.add_grid(plot.rect, (1, HIDDEN[-1]), hit)


@cached_while_alive
def _coloured(
    heat: Heat, method: str, scales: Scales, theme: Theme, raw: bool, is_enlarged: bool
) -> tuple[Array, Scale]:
    ramp = WORDINGS[method].ramp
    if not raw:
        # On a large picture, patches would show their edges, and single pixels would be specks.
        side = max(heat.values.shape)
        pooling = math.ceil(side / (12 if method == "occlusion" else 24)) if side > 64 else 1
        pooling = 1 if is_enlarged else pooling
        pooled = np.asarray(Image.fromarray(heat.values.astype(np.float32)).reduce(pooling))
        return heat_over_input(scales, pooled, ramp, theme)
    scale = saturating(ramp, heat.values, 0.99)
    return scale.colours(heat.values, theme), scale


def _add_values(canvas: Canvas, shown: QRectF, rect: QRectF, method: str, values: Array) -> None:
    def hit(row: int, column: int) -> Hit | None:
        if not shown.intersects(cell_rect(rect, values.shape, row, column)):
            return None
        value = f"{method}[{row}, {column}] = {full(values[row, column])}"
        return Hit(f"{value}. Click to switch between smooth and raw cells.", action=SWITCH_CELLS)

    canvas.spots.add_grid(rect, values.shape, hit)
