"""An embedding: each word's number picks a row of a table, and sends its gradient back there."""

import numpy as np
from PySide6.QtCore import QRectF

from cnnviz.core.arrays import unravel
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.paint.canvas import BODY, LINE, SMALL, Hit, cell_rect
from cnnviz.paint.grids import Grid, draw_grid, hit_of
from cnnviz.paint.leaders import lead
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.maps import mark
from cnnviz.paint.scenes.stage import EQUATION, Stage
from cnnviz.paint.scenes.tables import page_of
from cnnviz.story.equations import Line, spelled_out
from cnnviz.story.words import words_of

NAMES, ROW, COLUMN = 124, 19, 50


def lookup(stage: Stage) -> None:
    frame, record = stage.frame, stage.frame.record
    forward = frame.segment.phase == "forward"
    words = np.rint(record.input).astype(int).ravel()
    # Only the text's own words are named: the table's other rows are for nobody to browse.
    spelled = dict(zip(words.tolist(), words_of(stage.trace), strict=False))
    if forward:
        channel, here = frame.at[0], [frame.step % words.size]
        word = int(words[here[0]])
    else:
        word, channel = frame.at
        here = np.flatnonzero(words == word).tolist()
    table = ArrayRef(record.name, "param" if forward else "param_grad", "weight")
    sequence = ArrayRef(record.name, "output" if forward else "output_grad")

    area = stage.rect.adjusted(0, 0, 0, -EQUATION - 2)
    area.setWidth(0.47 * area.width())
    count = max(2, int((area.height() - 2 * LINE - LEGEND) // ROW))
    channels = page_of(channel, len(record.output), int((area.width() - NAMES) // COLUMN))
    rows = page_of(word, len(record.params["weight"]), count)
    places = list(page_of(here[0] if here else 0, words.size, count))
    if not set(here) <= set(places):  # A word's places may lie far apart.
        places = sorted([*here, *(place for place in places if place not in here)][:count])

    title = "The table: a row for each word" if forward else "The table's gradient"
    cells = [[Cell(table, (row, k)) for k in channels] for row in rows]
    left = _draw_rows(
        stage,
        area,
        title,
        [f"“{spelled[row]}”: {row}" if row in spelled else f"word {row}" for row in rows],
        cells,
        channels,
    )
    title = "The sequence, looked up" if forward else str(sequence)
    shape = record.output.shape[1:]
    cells = [[Cell(sequence, (k, *unravel(place, shape))) for k in channels] for place in places]
    names = [
        f"“{spelled[words[place]]}”: {words[place]}"
        if words[place] in spelled
        else f"place {place}: word {words[place]}"
        for place in places
    ]
    area.moveRight(stage.rect.right())
    right = _draw_rows(stage, area, title, names, cells, channels)
    stage.canvas.landmarks |= {"left": left, "right": right}

    def marked(body: QRectF, count: int, row: int) -> QRectF:
        grid = (count, len(channels))
        whole = cell_rect(body, grid, row, 0, 1, len(channels))
        stage.canvas.outline(whole, stage.theme.amber, 2)
        mark(stage.canvas, cell_rect(body, grid, row, channel - channels.start), stage.theme.text)
        return whole

    start = marked(left, len(rows), word - rows.start)
    for row, place in enumerate(places):
        if place in here:
            lead(stage.canvas, start, marked(right, len(places), row).adjusted(-NAMES, 0, 0, 0))
    assert frame.explanation is not None
    value, given = stage.shown(frame.cell), Cell(ArrayRef(record.sources[0]), (0, *frame.at[1:]))
    line: Line = [f"Word {word} is not in this sequence, so its row gets", value]
    if forward:
        line = ["Word", stage.shown(given), f"picks its row, whose channel {channel} is", value]
    elif len(here) == 1:
        line = [f"Word {word} stood at just one place, and gets its gradient:", value]
    elif here:
        line = spelled_out(frame.explanation, value)
    stage.equation(line)


def _draw_rows(
    stage: Stage,
    area: QRectF,
    title: str,
    names: list[str],
    cells: list[list[Cell]],
    channels: range,
) -> QRectF:
    """Named rows of one array's cells, with a column for each channel. Gives their place."""
    canvas, frame, tensor = stage.canvas, stage.frame, cells[0][0].tensor
    height = min(32, (area.height() - 2 * LINE - LEGEND) / len(cells)) * len(cells)
    width = min(72, (area.width() - NAMES) / len(channels)) * len(channels)
    body = QRectF(area.center().x() + (NAMES - width) / 2, area.top() + 2 * LINE, width, height)
    index = tuple(np.array([[cell.at for cell in row] for row in cells]).transpose(2, 0, 1))
    is_stepped = tensor == frame.segment.stepped

    def hit(row: int, column: int) -> Hit:
        cell = cells[row][column]
        return hit_of(stage.shown(cell))._replace(step=cell.at if is_stepped else None)

    # Only the step's own number is held back: whole rows are what is looked up.
    shown = np.array([[frame.finished or cell != frame.cell for cell in row] for row in cells])
    values, scale = frame.array(tensor)[index], stage.scales.of(tensor)
    draw_grid(canvas, body, Grid("", values, scale, hit, shown))
    canvas.text(
        QRectF(area.left() + NAMES - 20, area.top(), area.width() - NAMES + 20, LINE),
        title,
        bold=True,
    )
    heads = QRectF(body.left(), body.top() - LINE, width, LINE)
    canvas.text(
        heads.adjusted(-NAMES, 0, -width - 8, 0), "channel", SMALL, stage.theme.muted, align="right"
    )
    for column, channel in enumerate(channels):
        canvas.text(
            cell_rect(heads, (1, len(channels)), 0, column), str(channel), SMALL, stage.theme.muted
        )
    for row, name in enumerate(names):
        place = cell_rect(body, (len(names), 1), row, 0).adjusted(-NAMES, 0, -width - 8, 0)
        canvas.text(place, name, BODY if len(name) < 18 else SMALL - 1, align="right")
    draw_legend(canvas, QRectF(body.center().x() - 80, body.bottom() + 2, 160, LEGEND - 2), scale)
    return body
