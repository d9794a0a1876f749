"""What a channel detects: a picture made to excite it, real patches, and the answer without it."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.architecture import Node
from cnnviz.core.arrays import Array
from cnnviz.core.network import Network
from cnnviz.paint.canvas import BODY, SMALL, Canvas, Hit, fitted, text_width
from cnnviz.paint.pictures import heat_over_input
from cnnviz.paint.scales import Scales, image_of
from cnnviz.paint.scenes import panels
from cnnviz.paint.theme import Theme
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.channels import class_name
from cnnviz.story.numbers import full, number, percent
from cnnviz.workbench.explore.questions.detects import (
    PATCHES,
    Ablation,
    BestPatches,
    DetectsAnswer,
    Patch,
)

# A picture of more pixels a side than this is a photo, and is drawn without hard edges.
FEW_PIXELS = 30
MOST_CLASSES = 4


def detects_subject(answer: DetectsAnswer, network: Network) -> str:
    architecture = network.architecture
    if answer.layer == architecture.scores_layer and architecture.class_count:
        return f"the class “{class_name(network, answer.channel)}”"
    return f"{answer.layer}, {_kind(architecture[answer.layer])} {answer.channel}"


def _kind(node: Node) -> str:
    return "filter" if node.layer.has_filters else "channel" if len(node.shape) == 3 else "unit"


def detects_sentence(answer: DetectsAnswer, network: Network) -> str:
    node = network.architecture[answer.layer]
    made = f"The first picture was made up to suit this one {_kind(node)} of {node.shape[0]:,}."
    if not isinstance(answer.ablation, Ablation):
        return made
    on, off, _ = answer.ablation
    was, now = int(on.argmax()), int(off.argmax())
    name = f"“{class_name(network, was)}”"
    if was != now:
        return f"{made} Without it, {name} becomes “{class_name(network, now)}”."
    if off[was] > on[was] - 0.02:
        return f"{made} Without it, {name} is still {percent(off[was])} (one alone seldom decides)."
    return f"{made} Without it, {name} falls from {percent(on[was])} to {percent(off[was])}."


def draw_detects(canvas: Canvas, rect: QRectF, answer: DetectsAnswer, scales: Scales) -> None:
    theme, output = canvas.theme, scales.trace[answer.layer].output
    has_map = output[0].size > 1
    # Nine patches are three rows where there is the height, and otherwise two.
    across = 3 if rect.height() > 0.25 * rect.width() else 5
    widths = (
        [1, 1.05 if across == 3 else 2, 1, 1] if has_map else [1, 1.05 if across == 3 else 2, 1]
    )
    made, real, *here, lost = panels.side_by_side(rect, widths, 20, 20, wrap_at=2)
    canvas.landmarks |= {"picture": made, "patches": real, "ablation": lost}
    # As lessons have always called them.
    canvas.landmarks |= {"left": real, "right": made}
    panels.draw_title(canvas, made, "What it looks for")
    if isinstance(answer.picture, np.ndarray):
        place = draw_levels(canvas, made, panels.level_colours(answer.picture, scales, theme))
        canvas.spots.add(place, Hit("A picture that was made to raise its output"))
        _, height, width = answer.picture.shape
        canvas.text(panels.under(made), f"{width} × {height} pixels", SMALL, theme.muted)
    else:
        panels.draw_missing(canvas, made, answer.picture, "Growing a picture")
    panels.draw_title(canvas, real, "The best real patches")
    if isinstance(answer.best, BestPatches):
        _draw_patches(canvas, real, answer.best, across, scales)
    else:
        panels.draw_missing(canvas, real, answer.best, "Searching the pictures")
    for room in here:
        canvas.landmarks["here"] = room
        panels.draw_title(canvas, room, "What it finds here")
        panels.draw_framed(canvas, room, _found_here(scales, answer.layer, answer.channel, theme))
        peak = f"largest output {number(output[answer.channel].max(), 2)}"
        canvas.text(panels.under(room), peak, SMALL, theme.muted)
    panels.draw_title(canvas, lost, "The answer without it")
    if isinstance(answer.ablation, Ablation):
        _draw_ablation(canvas, lost, answer.ablation, scales.trace.network)
    else:
        panels.draw_missing(canvas, lost, answer.ablation, "Switching it off")


def draw_levels(canvas: Canvas, room: QRectF, colours: Array, framed: bool = True) -> QRectF:
    """A photo smoothly, and a few pixels with hard edges."""
    rect = fitted(room, *colours.shape[::-1])
    if max(colours.shape) > FEW_PIXELS:
        canvas.photo(rect, image_of(colours))
    else:
        canvas.cells(rect, colours)
    if framed:
        canvas.outline(rect, canvas.theme.border, 1)
    return rect


@cached_while_alive
def _found_here(scales: Scales, layer: str, channel: int, theme: Theme) -> Array:
    heat = np.maximum(scales.trace[layer].output[channel], 0)
    return heat_over_input(scales, heat, "value", theme)[0]


def _draw_patches(
    canvas: Canvas, room: QRectF, best: BestPatches, across: int, scales: Scales
) -> None:
    down = -(-PATCHES // across)
    grid = fitted(room, across, down)
    side = grid.width() / across
    for place, patch in enumerate(best.patches):
        row, column = divmod(place, across)
        square = QRectF(grid.left() + column * side, grid.top() + row * side, side, side)
        _draw_patch(canvas, square.adjusted(1.5, 1.5, -1.5, -1.5), patch, scales)
    canvas.text(
        panels.under(room).adjusted(-24, 0, 24, 0), best.searched, SMALL, canvas.theme.muted
    )


def _draw_patch(canvas: Canvas, square: QRectF, patch: Patch, scales: Scales) -> None:
    rect = draw_levels(canvas, square, panels.level_colours(patch.levels, scales, canvas.theme))
    text, (rows, columns) = number(patch.response, 1), patch.box
    badge = QRectF(square.left(), square.bottom() - 12, text_width(text, 11) + 4, 12)
    canvas.fill(badge, canvas.theme.panel, opacity=0.85)
    canvas.text(badge, text, 11, canvas.theme.forward)
    place = f"rows {rows.start}–{rows.stop - 1}, columns {columns.start}–{columns.stop - 1}"
    canvas.spots.add(rect, Hit(f"{patch.name}, {place}: output {full(patch.response)}"))


def _draw_ablation(canvas: Canvas, room: QRectF, ablation: Ablation, network: Network) -> None:
    """The likeliest classes, each with a pale bar for before and a strong one for after."""
    theme, (on, off, (before, after)) = canvas.theme, ablation
    count = int(np.clip(room.height() // 44, 1, MOST_CLASSES))
    labels = np.argsort(-np.maximum(on, off), kind="stable")[:count].tolist()
    height = min(56, room.height() / len(labels))
    for place, label in enumerate(labels):
        line = QRectF(room.left(), room.top() + place * height + 2, room.width(), 18)
        change = f"{percent(on[label])} → {percent(off[label])}"
        start = canvas.text(line, change, SMALL, align="right").left()
        named = QRectF(line.left(), line.top(), start - line.left() - 4, line.height())
        canvas.text(named, class_name(network, label), BODY, bold=not place, align="left")
        bars = ((on, theme.tint(theme.forward, 0.4)), (off, theme.forward))
        for row, (shares, colour) in enumerate(bars):
            bar = QRectF(line.left(), line.bottom() + 1 + 9 * row, line.width(), 8)
            canvas.fill(bar, theme.soft)
            bar.setWidth(float(shares[label]) * line.width())
            canvas.fill(bar, colour)
    scores = f"winner's score {number(before, 2)} → {number(after, 2)}"
    canvas.text(panels.under(room), scores, SMALL, theme.muted)
