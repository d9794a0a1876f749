"""What moves over the overview: the playhead, and the sources of the number pointed at."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF

from cnnviz.core.analysis.receptive_field import receptive_field
from cnnviz.core.arrays import Array
from cnnviz.core.explain import explain
from cnnviz.core.layers.topic import Scene
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, Cell, Explanation, Factor
from cnnviz.paint.canvas import Canvas, cell_rect
from cnnviz.paint.maps import mark
from cnnviz.paint.overview import Overview, home_of, stepped_channel
from cnnviz.paint.overview.columns import Column
from cnnviz.story.frame import Frame
from cnnviz.story.topics import WITH_FILTER

MOST_LINKS = 12


def draw_playhead(canvas: Canvas, overview: Overview, playing: bool) -> None:
    """Mark the step's map, and veil what the pass has yet to reach."""
    frame, theme = overview.frame, canvas.theme
    for name, channel in overview.off:
        if rect := overview.map_of(name, channel):
            canvas.hatch(rect)
    if frame is None or not frame.segment.layer:
        return
    segment, colour = frame.segment, theme.of_phase(frame.segment.phase)
    for column, opacity in _veiled(overview, frame, playing):
        for rect in [column.content] if column.bars else column.maps + column.filters:
            canvas.fill(rect, theme.panel, opacity=opacity)
    if playing and segment.phase == "forward":
        _cover_unfinished(canvas, overview, frame)
    stepped = stepped_channel(frame)
    if stepped is None:
        return
    name, channel = stepped
    filter = overview.filter_of(name, channel) if name == segment.layer else None
    here = filter if segment.phase == "update" else overview.map_of(name, channel)
    if here is None:
        return
    canvas.outline(here, colour, 2)
    if segment.scene is Scene.DENSE and frame.explanation:
        _link_largest(canvas, overview, frame.explanation, here, colour)
    elif filter and segment.scene in WITH_FILTER and not overview.layout.sheet:
        source = overview.map_of(frame.record.sources[0], frame.channel)
        if source:
            canvas.outline(source, colour, 1)
            _link(canvas, source, filter, colour)


def _veiled(overview: Overview, frame: Frame, playing: bool) -> Iterator[tuple[Column, float]]:
    order, phase = overview.layout.tree.order, frame.segment.phase
    here, home = order[frame.segment.layer], overview.layout.home(frame.segment.layer)
    for column in overview.columns:
        is_ahead = order[column.name] < here and column.name not in overview.gradients
        if phase == "backward" and is_ahead:
            yield column, 0.6
        elif phase == "forward" and playing and order[column.name] > here and column is not home:
            yield column, 0.85


def _cover_unfinished(canvas: Canvas, overview: Overview, frame: Frame) -> None:
    column = overview.column(frame.segment.layer)
    if column is None or column.bars or not frame.segment.fills:
        return
    rows, columns = column.cells
    channels = overview.channels_of(column)
    counts = [int(frame.done.sum())] if column.is_row else frame.done[list(channels)].tolist()
    for rect, done in zip(column.maps, counts, strict=True):
        row, across = divmod(done, columns)
        if across:
            canvas.fill(
                cell_rect(rect, column.cells, row, across, 1, columns - across), canvas.theme.soft
            )
            row += 1
        if row < rows:
            canvas.fill(
                cell_rect(rect, column.cells, row, 0, rows - row, columns), canvas.theme.soft
            )


def _link_largest(
    canvas: Canvas, overview: Overview, explanation: Explanation, here: QRectF, colour: str
) -> None:
    terms = explanation.groups[0]
    for term in np.argsort(-np.abs(terms.values))[:MOST_LINKS].tolist():
        cell = terms.factors[0].cell((term,))
        if cell is None or terms.values[term] == 0:
            continue
        if there := overview.locate(cell.tensor.layer, cell.at):
            _link(canvas, here, there, canvas.theme.tint(colour, 0.6))


def _link(canvas: Canvas, one: QRectF, other: QRectF, colour: str) -> None:
    left, right = sorted((one, other), key=QRectF.left)
    start = QPointF(left.right(), left.center().y())
    canvas.link(start, QPointF(right.left(), right.center().y()), colour)


def field_of(trace: Trace, cell: Cell) -> Array | None:
    """The pixels that can change the value at this cell's place."""
    home = home_of(trace, cell)
    return None if home is None else _field(trace.network.architecture, home, cell.at)


# The overview and the sidebar both ask, and again each time that they are painted.
_field = lru_cache(maxsize=2)(receptive_field)


def draw_sources(canvas: Canvas, overview: Overview, trace: Trace, cell: Cell) -> list[QRectF]:
    """Light a number and the cells that it is made from. Gives what was lit."""
    explanation = explain(trace, cell)
    factors = [
        factor for terms in (explanation.groups if explanation else ()) for factor in terms.factors
    ]
    lit = [rect for factor in factors for rect in _sources(overview, trace, factor)]
    for rect in lit:
        canvas.fill(rect, canvas.theme.amber, opacity=0.3)
    canvas.outlines(lit, canvas.theme.amber)
    home = home_of(trace, cell)
    if home and (here := overview.locate(home, cell.at)):
        mark(canvas, here, canvas.theme.text)
    return lit


def _sources(overview: Overview, trace: Trace, factor: Factor) -> Iterator[QRectF]:
    """What a factor reads. For values that are folded away: the cells on show that made them."""
    if factor.tensor is None or factor.places is None or not (factor.places >= 0).any():
        return
    places, name = factor.places[factor.places >= 0], factor.tensor.layer
    if factor.tensor.role == "param":
        column, node = overview.column(name), trace.network.architecture[name]
        if column and column.filters and factor.tensor.key == "weight":
            read = np.zeros(factor.tensor_shape, bool)
            read.flat[places] = True
            for channel, rect in zip(overview.channels_of(column), column.filters, strict=True):
                if read[node.layer.channel_params(channel, node.input_shapes)["weight"]].any():
                    yield rect
        return
    home = home_of(trace, Cell(factor.tensor))
    if home is None:
        return
    wanted = {home: np.zeros(factor.tensor_shape, bool)}
    wanted[home].flat[places] = True
    while wanted:
        name = max(wanted, key=overview.layout.tree.order.__getitem__)
        cells = wanted.pop(name)
        if column := overview.column(name):
            yield from _boxes(overview, column, cells)
        elif not factor.tensor.is_gradient:
            node = trace.network.architecture[name]
            reached = node.layer.reach(cells, node.input_shapes)
            for source, more in zip(node.sources, reached, strict=True):
                wanted[source] = wanted[source] | more if source in wanted else more


def _boxes(overview: Overview, column: Column, cells: Array) -> Iterator[QRectF]:
    """In each of a column's maps, the box around the marked cells."""
    if column.is_row or column.bars:
        units = np.flatnonzero(cells)
        box = column.content if len(units) > 1 else None
        box = overview.locate(column.name, (int(units[0]),)) if len(units) == 1 else box
        yield from [box] if box else []
        return
    maps = cells.max(axis=0, keepdims=True) if column.name == INPUT else cells
    shown = maps[list(overview.channels_of(column))]
    marks = zip(column.maps, shown.max(axis=2).tolist(), shown.max(axis=1).tolist(), strict=True)
    for rect, rows, columns in marks:
        if True in rows:
            top, left = rows.index(True), columns.index(True)
            height = len(rows) - rows[::-1].index(True) - top
            width = len(columns) - columns[::-1].index(True) - left
            if box := column.box(rect, top, left, height, width):
                yield box


def draw_field(canvas: Canvas, rect: QRectF, field: Array) -> None:
    """Outline exactly the marked pixels of a picture, holes included."""
    height, width = rect.height() / field.shape[0], rect.width() / field.shape[1]
    framed = np.zeros(np.add(field.shape, 2), bool)
    framed[1:-1, 1:-1] = field
    level = [(start, y, end, y) for y, start, end in _edges_between_rows(framed)]
    upright = [(x, start, x, end) for x, start, end in _edges_between_rows(framed.T)]
    lines = [
        QLineF(x1 * width, y1 * height, x2 * width, y2 * height).translated(rect.topLeft())
        for x1, y1, x2, y2 in level + upright
    ]
    canvas.strokes(lines, canvas.theme.amber, 2 if len(lines) < 50 else 0)


def _edges_between_rows(framed: Array) -> Iterator[tuple[int, int, int]]:
    """For each straight edge of a mask in a frame of zeros: its grid line, start and end."""
    is_edge = framed[1:] != framed[:-1]
    lines, ends = np.nonzero(is_edge[:, 1:] != is_edge[:, :-1])
    return zip(lines[::2].tolist(), ends[::2].tolist(), ends[1::2].tolist(), strict=True)
