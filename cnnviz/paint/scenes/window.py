"""A filter slides over maps: forward, or turned over the gradient."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import Array, Index
from cnnviz.core.layers import LayerTrace
from cnnviz.core.terms import ArrayRef, Cell, Terms
from cnnviz.core.window import Axis, Window
from cnnviz.paint import grids
from cnnviz.paint.canvas import LINE, SMALL, Hit, cell_rect, text_width
from cnnviz.paint.equations import draw_line
from cnnviz.paint.grids import Grid, draw_row, factor_grid, worked_grid
from cnnviz.paint.leaders import magnify
from cnnviz.paint.legend import LEGEND
from cnnviz.paint.maps import PADDING, Sheet, draw_panel, mark
from cnnviz.paint.scales import for_shares
from cnnviz.paint.scenes import channels
from cnnviz.paint.scenes.colour import slide_in_colour
from cnnviz.paint.scenes.stage import Stage
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.channels import rgb_channels
from cnnviz.story.equations import Line, Shown, equation, product, shown_factor
from cnnviz.story.numbers import number
from cnnviz.story.records import window_of


def slide(stage: Stage) -> None:
    """A convolution going forward, or a transposed one going backward."""
    frame, record = stage.frame, stage.frame.record
    forward = frame.segment.phase == "forward"
    if forward and (rgb := rgb_channels(stage.trace.network, record.name)):
        slide_in_colour(stage, rgb)
        return
    window, first = window_of(record), frame.at[0]
    source = stage.under_window(frame.channel)
    if forward and window.padded != record.input.shape[1:]:
        source = replace(source, title=f"{source.title} + zero border")
    result = stage.filling(frame.cell.tensor, first, f"Feature map {first}" if forward else None)
    title, word = (
        (f"Filter {first}", "channel") if forward else (f"Filter {frame.channel}", "filter")
    )
    _correlate(stage, window, source, result, title, word, stage.shown(frame.cell))


def slide_turned(stage: Stage) -> None:
    frame, record = stage.frame, stage.frame.record
    window, channel = window_of(record), frame.at[0]
    over_spread = Window(
        *(
            Axis(axis.length + axis.span - 1, axis.size, dilation=axis.dilation)
            for axis in (window.rows, window.columns)
        )
    )
    title = f"Gradient {frame.channel}" + (
        " + zero border" if window.stride == (1, 1) else ", spread out"
    )
    source = stage.sheet(
        ArrayRef(record.name, "output_grad"),
        frame.channel,
        title,
        step=lambda at: _middle_tap(window, channel, at),
    )
    source = replace(source, places=_spread_places(window))
    result = stage.filling(frame.cell.tensor, channel)
    # Drawn from the turned filter's own kernel, so that the two ways can really be compared.
    result = replace(result, array=_by_turned_filter(record, channel))
    value = stage.shown(frame.cell)._replace(value=float(result.array[frame.at[1:]]))
    check: Line = ["and stamping gave", stage.shown(frame.cell)]
    _correlate(
        stage,
        over_spread,
        source,
        result,
        f"Filter {frame.channel}, turned",
        "filter",
        value,
        check,
    )


def _middle_tap(window: Window, channel: int, at: Index) -> Index:
    cells = [
        int(np.clip(axis.taps(position)[axis.size // 2], 0, axis.length - 1))
        for axis, position in zip((window.rows, window.columns), at[1:], strict=True)
    ]
    return (channel, *cells)


@lru_cache(maxsize=8)
def _spread_places(window: Window) -> Array:
    numbered = np.arange(np.prod(window.positions)).reshape(window.positions) + 1
    return np.asarray(window.spread(numbered) + PADDING)


@cached_while_alive
def _by_turned_filter(record: LayerTrace, channel: int) -> Array:
    return record.layer.partial(record, "turned", np.ones(record.input.shape, bool), channel)


def _correlate(
    stage: Stage,
    window: Window,
    source: Sheet,
    result: Sheet,
    filter_title: str,
    word: str,
    value: Shown,
    ending: Line | None = None,
) -> None:
    canvas, frame, channel = stage.canvas, stage.frame, stage.frame.filter_slice
    assert frame.explanation is not None
    terms, *bias = frame.explanation.groups
    cells, weights = terms.factors
    assert weights.tensor is not None
    count = len(terms.values)

    on_map = stage.slide_over(source, window)
    target = draw_panel(canvas, stage.right, result)
    written = mark(canvas, target.cells(*frame.place))

    room, strip = channels.split(stage)
    first_weight = weights.cell((channel, 0, 0))
    assert first_weight is not None
    weight_scale = stage.scales.of(weights.tensor, first_weight.at[0])
    scale = for_shares(result.scale, terms.values)
    arrived = grids.arriving(window.size, frame.arrived / (0.7 if strip else 1))
    under = factor_grid("Window", cells, source.scale, (channel,))
    filter = factor_grid(filter_title, weights, weight_scale, (channel,))
    products = worked_grid("Products", terms.values[channel], scale, "product", arrived)
    parts: list[Grid | str] = [under, "×", filter, "=", grids.product_grid(products, under, filter)]
    places = draw_with_term(stage, room, parts, terms, channel)
    canvas.landmarks |= dict(zip(("window", "filter", "products"), places, strict=True))
    stage.mark_selected(places[1], weights, channel)
    if strip:
        sums = terms.values.sum(axis=(1, 2))
        channels.draw_strip(stage, strip, word, terms.values, scale, sums)
    if places[0].left() == places[1].left():  # In a table, the row's name is in the way.
        canvas.outline(places[0], stage.theme.amber, 2)
        stage.lead(places[0].adjusted(-text_width(f"× {filter_title}") - 10, 0, 0, 0), on_map)
    else:
        magnify(canvas, on_map, places[0])

    total = Shown(
        float(terms.values.sum()), label=f"sum of {count} {word}s" if count > 1 else "sum"
    )
    line: Line = [total._replace(value=value.value, quantity=value.quantity, cell=value.cell)]
    if bias:
        line = equation(
            total, "+", shown_factor(bias[0].factors[0], (0,), labelled=True), "=", value
        )
    stage.connect(stage.equation([*line, *(ending or [])]), written)


def draw_with_term(
    stage: Stage, room: QRectF, parts: list[Grid | str], terms: Terms, channel: int
) -> list[QRectF]:
    """A row of grids. Where they are too fine for numbers, the largest product is spelled out."""
    values = terms.values[channel]
    if len(values) == 1 < values.size:  # Rows are easier to multiply one above the other.
        under, filter, products = (part for part in parts if isinstance(part, Grid))
        sign = grids.equals_sign([under, filter, products])
        rows = [
            under,
            filter._replace(title=f"× {filter.title}"),
            products._replace(title=f"{sign} {products.title}"),
        ]
        body = grids.draw_table(
            stage.canvas, room.adjusted(0, -LINE + 4, 0, 0), [""] * values.size, rows, None
        )
        return [cell_rect(body, (3, 1), row, 0) for row in range(3)]
    if (
        room.height() - LINE - LEGEND >= 14 * values.shape[0]
        and room.width() - 60 >= 3 * 34 * values.shape[1]
    ):
        return draw_row(stage.canvas, room, parts)
    places = draw_row(stage.canvas, room.adjusted(0, 0, 0, -18), parts)
    row, column = divmod(int(np.abs(values).argmax()), values.shape[1])
    for place in places:
        mark(stage.canvas, cell_rect(place, values.shape, row, column), stage.theme.text)
    line = equation(*product(terms, (channel, row, column)), "=", Shown(float(values[row, column])))
    foot = QRectF(room.left(), room.bottom() - 16, room.width(), 16)
    draw_line(stage.canvas, foot, ["The marked product:", *line], SMALL + 1)
    return places


def turn(stage: Stage) -> None:
    """The filter turns half a circle. Its numbers stay upright."""
    canvas, frame, record = stage.canvas, stage.frame, stage.frame.record
    tensor, filter = ArrayRef(record.name, "param", "weight"), frame.channel
    weights, scale = record.params["weight"][filter, 0], stage.scales.of(tensor, filter)
    rows, columns = weights.shape

    def hit(row: int, column: int) -> Hit:
        return grids.hit_of(stage.shown(Cell(tensor, (filter, 0, row, column))))

    title = f"Filter {filter}" + (", channel 0" if len(record.input) > 1 else "")
    turned = Grid(
        "Turned 180°",
        weights[::-1, ::-1],
        scale,
        lambda row, column: hit(rows - 1 - row, columns - 1 - column),
    )
    draw_row(canvas, stage.left, [Grid(title, weights, scale, hit)])
    level = stage.right.adjusted(0, 0, 0, -LEGEND)  # The left one has the legend of both.
    draw_row(canvas, level, [turned._replace(shown=np.full(weights.shape, frame.finished))])
    for area in (
        stage.left.translated(stage.left.width(), 0),
        stage.right.translated(-stage.left.width(), 0),
    ):
        canvas.text(area.translated(0, LINE / 2), "→", 24, stage.theme.muted)

    share = frame.arrived
    degrees = 180 * share * share * (3 - 2 * share)
    side = min(56, (stage.above.height() - 4) / float(np.hypot(rows, columns)))
    grid = QRectF(-columns * side / 2, -rows * side / 2, columns * side, rows * side)
    colours = scale.colours(weights, stage.theme)
    painter = canvas.painter
    painter.save()
    painter.translate(stage.above.center())
    painter.rotate(degrees)
    canvas.cells(grid, colours)
    canvas.outline(grid, stage.theme.muted, 1)
    canvas.outline(cell_rect(grid, weights.shape, 0, 0), stage.theme.amber, 2)
    painter.restore()
    spin = np.exp(1j * np.radians(degrees))
    lettered = np.ndindex(weights.shape) if side >= 36 else ()
    for row, column in lettered:
        centre = cell_rect(grid, weights.shape, row, column).center()
        moved = complex(centre.x(), centre.y()) * spin
        place = QRectF(moved.real - 30, moved.imag - 8, 60, 16).translated(stage.above.center())
        canvas.text(
            place,
            number(float(weights[row, column]), 2),
            SMALL,
            grids.ink_on(int(colours[row, column])),
        )
    stage.equation(
        [f"Turned {degrees:.0f}°: the top left weight goes to the bottom right"], always=True
    )
