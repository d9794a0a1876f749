"""A filter on a colour picture: red, green and blue side by side, adding up to one number."""

from dataclasses import replace

from PySide6.QtCore import QRectF

from cnnviz.core.terms import ArrayRef
from cnnviz.paint.canvas import BODY, LINE, SMALL
from cnnviz.paint.equations import draw_line
from cnnviz.paint.grids import draw_grid, factor_grid
from cnnviz.paint.leaders import magnify
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.scenes.stage import EQUATION, Stage
from cnnviz.story.channels import COLOURS
from cnnviz.story.equations import Line, Shown, equation, shown_factor
from cnnviz.story.records import window_of

GAP = 14


def slide_in_colour(stage: Stage, rgb: tuple[int, ...]) -> None:
    canvas, frame, record = stage.canvas, stage.frame, stage.frame.record
    assert frame.explanation is not None
    terms, *bias = frame.explanation.groups
    # The three pictures need the width more than the feature map does.
    stage.right.setLeft(stage.right.right() - min(stage.right.width(), 0.15 * stage.rect.width()))
    result = stage.filling(ArrayRef(record.name), frame.at[0], f"Feature map {frame.at[0]}")
    _, written = stage.panel(stage.right, result, frame.at)

    stage.middle.setLeft(stage.rect.left())
    stage.middle.setRight(stage.right.left() - GAP - 6)
    area = stage.middle.adjusted(0, 0, 0, -EQUATION - 2)
    width = (area.width() - 2 * GAP) / 3
    canvas.landmarks |= {"channels": area, "middle": stage.middle}
    line: Line = []
    for place, (colour, channel) in enumerate(zip(COLOURS, rgb, strict=True)):
        card = QRectF(area.left() + place * (width + GAP), area.top(), width, area.height())
        _draw_channel(stage, card, colour, channel)
        share = float(terms.values[channel].sum())
        added = Shown(share, "value", colour, meaning=f"the {colour} products, added up")
        if frame.arrived >= (place + 1) / 4:
            foot = QRectF(card.left(), card.bottom() - LINE, 0.46 * card.width(), LINE)
            draw_line(canvas, foot, ["adds", added._replace(label="")], 15)
        line += ["+", added]
    if bias:
        line += ["+", shown_factor(bias[0].factors[0], (0,), labelled=True)]
    stage.connect(stage.equation(equation(*line[1:], "=", stage.shown(frame.cell))), written)


def _draw_channel(stage: Stage, card: QRectF, colour: str, channel: int) -> None:
    """Its picture, and beside that its window over its slice of the filter."""
    canvas, frame, record = stage.canvas, stage.frame, stage.frame.record
    assert frame.explanation is not None
    cells, weights = frame.explanation.groups[0].factors
    assert weights.tensor is not None
    window = window_of(record)
    picture = QRectF(card.left(), card.top(), 0.46 * card.width(), card.height() - LINE)
    sheet = stage.under_window(channel)
    on_map = stage.slide_over(replace(sheet, title=colour.capitalize()), window, picture)

    beside = card.adjusted(picture.width() + 8, 0, 0, 0)
    rows, columns = window.size
    tall = min((beside.height() - 2 * LINE - LEGEND + 4) / 2 / rows, beside.width() / columns, 40)
    holds_numbers = tall >= 13 and beside.width() >= 30 * columns
    wide = min(beside.width() / columns, 64) if holds_numbers else tall
    under = QRectF(0, 0, wide * columns, tall * rows)
    under.moveCenter(beside.center())
    under.moveBottom(round(beside.center().y() - LEGEND / 2 + 2))
    slice = under.translated(0, under.height() + LINE - 2)
    scale = stage.scales.of(weights.tensor, frame.at[0])
    for rect, grid in (
        (under, factor_grid("Window", cells, sheet.scale, (channel,))),
        (slice, factor_grid(f"× filter's {colour}", weights, scale, (channel,))),
    ):
        title = QRectF(beside.left() - 6, rect.top() - LINE + 1, beside.width() + 12, LINE - 1)
        canvas.text(title, grid.title, BODY if beside.width() > 110 else SMALL, bold=True)
        draw_grid(canvas, rect, grid)
    draw_legend(canvas, QRectF(beside.left(), slice.bottom() + 1, beside.width(), 15), scale)
    magnify(canvas, on_map, under)
    if channel == frame.channel:
        canvas.landmarks |= {"left": picture, "window": under, "filter": slice}
    stage.mark_selected(slice, weights, channel)
