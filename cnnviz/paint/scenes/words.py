"""Scenes of a network that reads texts, in which each place is labelled with its word."""

from PySide6.QtCore import QRectF

from cnnviz.core.network import Trace
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.paint import grids
from cnnviz.paint.canvas import BODY, SMALL, Hit, cell_rect, text_width
from cnnviz.paint.grids import Grid, draw_grid, hit_of, single
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import for_shares
from cnnviz.paint.scenes.stage import EQUATION, Stage
from cnnviz.story.equations import Shown, equation, shown_factor
from cnnviz.story.frame import Frame
from cnnviz.story.records import window_of
from cnnviz.story.words import follows_words, words_of

# The heights of a row of words and of a row of numbers, and the width of the rows' names.
WORDS, NUMBERS, NAMES = 24, 26, 74
BAND = WORDS + NUMBERS + 6
NARROWEST, WIDEST = 46, 130
MOST_TAPS = 7


def slides_along_words(frame: Frame) -> bool:
    """Whether this is a plain filter, going forward over every word in turn."""
    record = frame.record
    if frame.segment.phase != "forward" or not follows_words(frame.trace, record.input):
        return False
    axis = window_of(record).columns
    is_whole = record.params["weight"].shape[1] == len(record.input)
    return is_whole and axis.stride == axis.dilation == 1 and axis.size <= MOST_TAPS


def slide(stage: Stage) -> None:
    """Each word stands above its column of numbers, and its window's sum below them."""
    canvas, frame, record, theme = stage.canvas, stage.frame, stage.frame.record, stage.theme
    axis, (filter, _, step) = window_of(record).columns, frame.at
    assert frame.explanation is not None
    terms, *bias = frame.explanation.groups
    source, result = ArrayRef(record.sources[0]), frame.cell.tensor

    area = stage.rect.adjusted(0, 0, -2 * (34 * axis.size + 34), -EQUATION - 2)
    taps = range(step - axis.before, step - axis.before + axis.size)
    slots = _draw_places(stage, area, taps, -axis.before)
    top, bottom = area.top() + WORDS + 2, area.bottom() - NUMBERS - 8
    done, scale = frame.done_mask(filter)[0], stage.scales.of(result, filter)
    for place, slot in slots.items():
        column = QRectF(slot.left() + 2, top, slot.width() - 4, bottom - top)
        if 0 <= place < axis.length:
            _draw_column(stage, column, source, place)
        else:
            canvas.outline(column, theme.muted, 1, dashed=True)
            canvas.text(column, "zeros", SMALL, theme.muted)
        if 0 <= (at := place + axis.before - axis.size // 2) < axis.positions:
            cell = Cell(result, (filter, 0, at))
            below = QRectF(column.left(), bottom + 8, column.width(), NUMBERS)
            _draw_number(stage, below, cell, filter, bool(done[at]), cell.at)
            canvas.spots.add(slot, Hit(step=cell.at))
            if at == step:
                canvas.landmarks["right"] = mark(canvas, below)
    names = QRectF(area.left(), top, NAMES - 8, bottom - top)
    canvas.paragraph(names, f"{len(record.input)} numbers for each", SMALL, theme.muted, "right")
    below = QRectF(area.left(), bottom + 8, NAMES - 8, NUMBERS)
    canvas.text(below, f"Map {filter}", BODY, bold=True, align="right")
    window = _glided(slots, taps, step - frame.place[1])
    window.setBottom(bottom + 2)
    canvas.outline(window, theme.amber, 3, 4)
    canvas.landmarks["window"] = window

    weights = terms.factors[1]
    assert weights.tensor is not None
    products = terms.values[:, 0]
    arrived = grids.arriving(products.shape[::-1], frame.arrived).T
    parts = {
        "×": Grid(
            f"Filter {filter}",
            weights.values[:, 0],
            stage.scales.of(weights.tensor, filter),
            lambda channel, tap: hit_of(shown_factor(weights, (channel, 0, tap))),
        ),
        "=": grids.worked_grid(
            "Products", products, for_shares(scale, products), "product", arrived
        ),
    }
    room = QRectF(area.right(), top, stage.rect.right() - area.right(), bottom - top + NUMBERS - 10)
    for place, (sign, grid) in enumerate(parts.items()):
        slot = cell_rect(room, (1, 2), 0, place)
        body = slot.adjusted(30, 0, -4, 0)
        canvas.text(slot.adjusted(0, 0, 30 - slot.width(), 0), sign, 19, theme.muted)
        canvas.text(QRectF(body.left(), area.top(), body.width(), WORDS), grid.title, bold=True)
        draw_grid(canvas, body, grid)
        draw_legend(
            canvas,
            QRectF(slot.left() + 14, body.bottom() + 2, slot.width() - 14, LEGEND - 2),
            grid.scale,
        )
        canvas.landmarks[("filter", "products")[place]] = body

    line: list[Shown | str] = []
    for tap, share in zip(taps, products.sum(axis=0).tolist(), strict=True):
        line += [Shown(share, label=_word_at(stage.trace, tap)[:14]), "+"]
    line = [*line, shown_factor(bias[0].factors[0], (0,), labelled=True)] if bias else line[:-1]
    stage.equation(equation(*line, "=", stage.shown(frame.cell)), under=stage.rect)


def map_under_words(frame: Frame) -> Cell | None:
    """Of the maps that a step works on, a cell of one that has a place for each word."""
    trace, segment = frame.trace, frame.segment
    if segment.phase not in ("forward", "backward") or segment.layer not in trace:
        return None
    record = frame.record
    if record.layer.reads_numbering:
        return None
    if (cell := frame.stepped) and follows_words(trace, trace.array(cell.tensor)):
        return cell if cell.tensor.role not in ("param", "param_grad") else None
    if follows_words(trace, record.input) and len(record.output) == len(record.input):
        channel = frame.at[0]
        # Pooling over the whole text: the place that matters is its largest.
        place = int(record.input[channel].argmax())
        return Cell(ArrayRef(record.sources[0]), (channel, 0, place))
    return None


def draw_band(stage: Stage, cell: Cell) -> None:
    """The words above one map's numbers, with this cell marked."""
    frame, (channel, _, here) = stage.frame, cell.at
    slots = _draw_places(stage, stage.rect, range(here, here + 1), 0)
    is_stepped = cell == frame.stepped
    is_filling = is_stepped and frame.segment.fills
    for place, slot in slots.items():
        own = Cell(cell.tensor, (channel, 0, place))
        is_done = not is_filling or bool(frame.done_mask(channel)[0, place])
        below = slot.adjusted(2, WORDS, -2, NUMBERS)
        _draw_number(stage, below, own, channel, is_done, own.at if is_stepped else None)
    stage.canvas.outline(slots[here].adjusted(0, 0, 0, NUMBERS + 2), stage.theme.amber, 2, 4)
    name = QRectF(stage.rect.left(), stage.rect.top() + WORDS, NAMES - 8, NUMBERS)
    title = f"Map {channel}"
    stage.canvas.text(name, title, SMALL, stage.theme.muted, align="right")


def _word_at(trace: Trace, place: int) -> str:
    words = words_of(trace)
    return words[place] if 0 <= place < len(words) else "start" if place < 0 else "end"


def _draw_places(stage: Stage, area: QRectF, wanted: range, first: int) -> dict[int, QRectF]:
    """A row of as many words as fit, with the wanted ones among them. Gives each one's slot."""
    count, room = len(words_of(stage.trace)), area.width() - NAMES
    last = max(min(count, stage.trace.input.size - 1 - first), wanted[-1])
    words = {place: _word_at(stage.trace, place) for place in range(first, last + 1)}
    widths = {
        place: min(max(text_width(word, BODY + 1, True) + 8, NARROWEST), WIDEST, room / len(wanted))
        for place, word in words.items()
    }
    places = list(words)
    # The row holds still until the window nears its end.
    while sum(widths[p] for p in places if p <= wanted[-1] + 1) > room and places[0] < wanted[0]:
        places.pop(0)
    while sum(widths[p] for p in places) > room and places[-1] > wanted[-1]:
        places.pop()
    zoom = min(1.5, room / sum(widths[place] for place in places))
    slots, left = {}, area.left() + NAMES
    for place in places:
        slots[place] = QRectF(left, area.top(), zoom * widths[place], WORDS)
        is_word, left = 0 <= place < count, slots[place].right()
        size, colour = (BODY + 1, None) if is_word else (SMALL, stage.theme.muted)
        text = words[place] if is_word else f"({words[place]})"
        stage.canvas.text(slots[place], text, size, colour, is_word and place in wanted)
    return slots


def _glided(slots: dict[int, QRectF], taps: range, behind: float) -> QRectF:
    """The window, which may still be this share of the way back at its last step's place."""
    now = slots[taps[0]].united(slots[taps[-1]])
    if taps[0] - 1 in slots:
        now.adjust(-behind * slots[taps[0] - 1].width(), 0, -behind * slots[taps[-1]].width(), 0)
    return now


def _draw_column(stage: Stage, rect: QRectF, tensor: ArrayRef, place: int) -> None:
    def hit(channel: int, _: int) -> Hit:
        return hit_of(stage.shown(Cell(tensor, (channel, 0, place))))

    values = stage.trace.array(tensor)[:, :, place]
    draw_grid(stage.canvas, rect, Grid("", values, stage.scales.of(tensor), hit), gaps=False)


def _draw_number(
    stage: Stage,
    rect: QRectF,
    cell: Cell,
    channel: int,
    is_done: bool,
    step: tuple[int, ...] | None,
) -> None:
    shown = stage.shown(cell)
    grid = single("", shown, stage.scales.of(cell.tensor, channel), is_done)
    draw_grid(stage.canvas, rect, grid._replace(hit=lambda *_: hit_of(shown)._replace(step=step)))
