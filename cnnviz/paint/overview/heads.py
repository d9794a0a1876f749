"""The words above the overview's columns, and what pointing at them or clicking them does."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from PySide6.QtCore import QRectF

from cnnviz.core.arrays import shape_text
from cnnviz.paint.canvas import SMALL, Hit, fitting, text_width
from cnnviz.paint.overview.columns import INPUT_TITLES, LINE, TITLE, TITLE_SIZE, Column, Layout
from cnnviz.story import stage_words
from cnnviz.story.numbers import counted
from cnnviz.story.stages import Group

INPUT_TIPS = {
    "picture": "What goes into the network: a number for each pixel.",
    "sound": "What goes into the network: how loud each pitch is at each moment.",
    "text": "What goes into the network: each word's number in its vocabulary.",
}
BARS_TIP = "How likely the network thinks each class is.\nThe longest bar is its answer."

FINDS_TIP = "The map: strong colour where this channel finds its pattern in the picture."
LOOKS_TIP = "A picture that was changed bit by bit, until this channel's map was as high as can be."
EVIDENCE = Hit(
    "The picture, lit where the last maps speak for the answer (Grad-CAM).\nClick to see more.",
    action=("why", ""),
)


class Head(NamedTuple):
    rect: QRectF
    text: str
    size: int
    style: Literal["title", "name", "note", "link"]
    hit: Hit
    # It takes the playhead's colour while that is in this group.
    group: Group | None = None
    # Its tip begins by explaining this group, which is slow to write and seldom read.
    explains: Group | None = None

    @property
    def pointed_at(self) -> Hit:
        if self.explains is None:
            return self.hit
        lines = stage_words.explained(self.explains), self.hit.text
        return self.hit._replace(text="\n".join(filter(None, lines)))


@lru_cache(maxsize=16)
def heads_of(layout: Layout) -> list[Head]:
    picture, *columns = layout.columns.values()
    heads = list(_picture_heads(layout, picture))
    if layout.sheet:
        return [*heads, *_sheet_heads(layout, layout.sheet, columns[0])]
    for stage in layout.tree.stages:
        heads += _stage_heads(layout, stage)
    for column in columns:
        heads += _column_heads(layout, column)
        heads += () if layout.request.pairs_stand else _twin_heads(column)
    if place := layout.evidence:
        line = QRectF(place.left() - 8, place.top() - LINE - 3, place.width() + 16, LINE)
        text = fitting(["Where the evidence is", "The evidence"], line.width(), SMALL)
        heads.append(Head(line, text, SMALL, "note", EVIDENCE))
    if layout.request.is_still:
        return [_without_offer(head) for head in heads]
    return heads


def _without_offer(head: Head) -> Head:
    style = "note" if head.style == "link" else head.style
    text = head.text.removesuffix(" ›").removesuffix(" ‹")
    return head._replace(text="" if head.text == "all ›" else text, style=style)


def _toggle(layout: Layout, group: Group, told: str) -> Hit:
    return Hit(told, action=("toggle", str(layout.tree.numbers[group])))


def _opener(layout: Layout, group: Group) -> Hit:
    return _toggle(layout, group, "Click to open it.")


def _line(column: Column, number: int, margin: float) -> QRectF:
    """Words may stand out into the gaps on either side."""
    rect = column.rect
    return QRectF(rect.left() - margin, rect.top() + number * LINE, rect.width() + 2 * margin, LINE)


def _picture_heads(layout: Layout, column: Column) -> Iterator[Head]:
    channels, *cells = shape = column.slot.shape
    title = QRectF(column.rect.left(), 1, column.rect.width(), TITLE - 1)
    is_signal = cells[0] == 1
    medium = layout.request.medium
    name, tip = INPUT_TITLES[medium], Hit(INPUT_TIPS[medium])
    yield Head(
        title, "Input" if is_signal and medium == "picture" else name, TITLE_SIZE, "title", tip
    )
    sizes = shape if channels > 1 else tuple(cells)
    wordings = shape_text(sizes), shape_text(sizes, "×"), shape_text(tuple(cells), "×")
    line = _line(column, 0, 8)
    yield Head(line, fitting(wordings, line.width(), SMALL), SMALL, "note", tip)


def _sheet_heads(layout: Layout, layer: Group, column: Column) -> Iterator[Head]:
    node = layer.shown
    hit = _toggle(layout, layer, "Click to go back to the stages.")
    text = f"‹  {node.name}: {stage_words.map_words(node.shape, node.shape[0])[0]}"
    left = column.content.left()
    width = min(text_width(text, TITLE_SIZE, True) + 2, layout.request.width - left)
    yield Head(QRectF(left, 1, width, TITLE - 1), text, TITLE_SIZE, "title", hit, layer, layer)
    note = "Click the title to go back to the stages."
    yield Head(
        QRectF(left, TITLE, text_width(note, SMALL) + 2, LINE),
        note,
        SMALL,
        "note",
        hit,
        None,
        layer,
    )


def _stage_heads(layout: Layout, stage: Group) -> Iterator[Head]:
    """Its title. An open stage also names what is open within it, and each name folds that."""
    margin = layout.gaps.parts // 2
    span = layout.spans[stage].adjusted(-margin, 1, margin, 0)
    span.setHeight(TITLE - 1)
    titles = stage_words.titles((stage,))
    slots = [slot for slot in layout.columns if slot.path[:1] == (stage,)]
    if not stage.children or len(layout.tree.stages) == 1:
        text = fitting(titles, span.width(), TITLE_SIZE, True)
        yield Head(span, text, TITLE_SIZE, "title", Hit(), stage, stage)
    elif len(slots[0].path) == 1:
        text = fitting([f"{title} ›" for title in titles], span.width(), TITLE_SIZE, True)
        yield Head(span, text, TITLE_SIZE, "title", _opener(layout, stage), stage, stage)
    else:
        paths = {slot.path[:end] for slot in slots for end in range(1, len(slot.path))}
        ordered = sorted(paths, key=lambda path: layout.tree.numbers[path[-1]])
        crumbs = [(path[-1], f"{stage_words.short_name(path)} ‹") for path in ordered]
        widths = [text_width(text, TITLE_SIZE, True) + 14 for _, text in crumbs]
        while len(widths) > 1 and sum(widths) > span.width():
            widths.pop()
        left = span.center().x() - sum(widths) / 2
        for (group, text), width in zip(crumbs, widths, strict=False):
            hit = _toggle(layout, group, "Click to fold it.")
            rect = QRectF(left, 1, width, TITLE - 1)
            yield Head(rect, text, TITLE_SIZE, "title", hit, group, group)
            left += width


def _column_heads(layout: Layout, column: Column) -> Iterator[Head]:
    slot, group = column.slot, column.slot.path[-1]
    gaps = layout.gaps
    margin = (gaps.layers - 2 if slot.unit else gaps.parts - 2) // 2
    first, second = _line(column, 0, margin), _line(column, 1, margin)
    width = first.width()
    amounts = stage_words.map_words(slot.shape, len(column.maps))
    if column.bars:
        classes = slot.shape[0]
        likeliest = f"top {len(column.maps)} of {classes:,}"
        amounts = [likeliest if column.is_partial else f"{classes} probabilities"]
    lower = Head(second, fitting(amounts, width, SMALL), SMALL, "note", Hit())
    if column.bars and layout.home(slot.name) is not column:
        upper = Head(first, "probabilities", SMALL, "note", Hit(BARS_TIP))
        lower = lower if column.is_partial else lower._replace(text="")
    elif slot.is_layer:
        node = group.shown
        hit = Hit("Click to go there.", action=("layer", node.name))
        names = stage_words.titles(slot.path) if len(slot.path) > 1 else [node.name]
        wordings = [f"{name}: {stage_words.gist(node)}" for name in names[:2]] + names
        if slot.lanes > 1:
            wordings = stage_words.operation_words(node)
        upper = Head(first, fitting(wordings, width, SMALL, True), SMALL, "name", hit, group, group)
        if not column.is_row and not column.bars:
            told = f"Click to see {counted(slot.shape[0], 'map')} large, by themselves."
            text = fitting([f"{amount} ›" for amount in amounts] + ["all ›"], width, SMALL)
            lower = Head(second, text, SMALL, "link", _toggle(layout, group, told))
    elif len(slot.path) == 1:
        text = fitting(stage_words.contents(group), width, SMALL)
        upper = Head(first, text, SMALL, "note", _opener(layout, group), None, group)
    else:
        names = stage_words.titles(slot.path)
        if group.level == "unit":
            operations = stage_words.operation_words(group.lead)
            names = operations if slot.lanes > 1 else [*operations[:-1], *names, operations[-1]]
        text = fitting([f"{name} ›" for name in names] + names, width, SMALL, True)
        upper = Head(first, text, SMALL, "name", _opener(layout, group), group, group)
    yield upper
    if slot.lanes == 1 and layout.top - LINE * layout.request.has_third_line > second.bottom():
        if not lower.hit.text:
            told = BARS_TIP if column.bars else _choice_told(column)
            lower = lower._replace(hit=upper.hit._replace(text=told))
        yield lower
    if layout.request.is_still and slot.lanes == 1:
        sizes = fitting(stage_words.filter_words(group), width, SMALL)
        yield Head(_line(column, 2, margin), sizes, SMALL, "note", Hit())


def _twin_heads(column: Column) -> Iterator[Head]:
    for place, twin in enumerate(column.twins):
        if twin.top() == column.twins[0].top():
            for rect, wordings, told in (
                (column.maps[place], ["finds here", "finds"], FINDS_TIP),
                (twin, ["looks for", "seeks"], LOOKS_TIP),
            ):
                line = QRectF(rect.left() - 1, rect.top() - LINE - 2, rect.width() + 2, LINE)
                yield Head(line, fitting(wordings, line.width(), SMALL), SMALL, "note", Hit(told))


def _choice_told(column: Column) -> str:
    amount = stage_words.map_words(column.slot.shape, len(column.maps))[0]
    told = f"{amount}, as they come out of {column.name}."
    if column.is_partial:
        told += "\nThey are those that vary most on this input. Each shows its number."
    return told
