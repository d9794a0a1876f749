"""The map of deep features: every stage side by side, or one of them large."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QPainter

from cnnviz.core.arrays import Array
from cnnviz.core.network import Network, Trace
from cnnviz.core.terms import INPUT
from cnnviz.files.prepare import brightness
from cnnviz.paint.canvas import BODY, LARGE, SMALL, Canvas, Hit, text_width
from cnnviz.paint.scales import Scale, rgb_colours
from cnnviz.paint.theme import Theme
from cnnviz.paint.tiling import tile
from cnnviz.story.channels import first_name
from cnnviz.story.numbers import percent
from cnnviz.workbench.deep_map import DeepMap, MapChoices

if TYPE_CHECKING:
    from cnnviz.core.analysis.projection import Projection

# The actions of a click: with a picture's number, a stage's title or "", or a class's name.
OPEN_PICTURE, CHOOSE_STAGE, CHOOSE_CLASS = MAP_ACTIONS = "map picture", "map stage", "map class"
# For ten classes. Each is also named where it lies, for eyes that confuse some.
CLASS_COLOURS = {
    "light": "#1f6fd0 #e8710a #1e9640 #d62839 #8a4fd3 #8c5a3c #e252b0 #59636f #a59a00 #00a3b4",
    "dark": "#5aa7ff #ff9c40 #4fd06f #ff6470 #b78cff #c99672 #ff8fd8 #b6c0cd #ddd23c #35d6e6",
}
HEAD, FOOT, GAP = 22, 20, 8
# How near to a point counts as pointing at it.
REACH = 9
LONGEST_NAME = 14
THUMBNAILS_TIP = "Show the pictures themselves, one for each part of the map"
MAP_SENTENCE = (
    "Each point is a picture, placed by what a stage makes of it and flattened to a plane (PCA). "
    "The percentage is how many lie nearest to one of their own class, before flattening."
)


@dataclass(frozen=True)
class _Plot:
    """One stage's plane, laid on a rect."""

    deep_map: DeepMap
    projection: "Projection"
    rect: QRectF

    def spots(self, points: Array) -> Array:
        """From the rect's corner. The few that lie far out are brought to its edge."""
        low, high = self.projection.corners
        shares = ((points - low) / np.maximum(high - low, 1e-30)).clip(-0.02, 1.02)
        size = np.array([self.rect.width(), self.rect.height()])
        return np.asarray((0.06 + 0.88 * shares) * size)


def class_colour(label: int, deep_map: DeepMap, theme: Theme) -> str:
    return CLASS_COLOURS[theme.name].split()[deep_map.pictures.labels.index(label)]


def after_click(choices: MapChoices, hit: Hit) -> MapChoices:
    action, argument = hit.action or ("", "")
    if action == CHOOSE_STAGE:
        return replace(choices, stage=argument)
    return choices.toggling(argument) if action == CHOOSE_CLASS else choices


def draw_deep_map(
    canvas: Canvas, rect: QRectF, deep_map: DeepMap, look: MapChoices, trace: Trace | None = None
) -> None:
    """The trace's input is marked among the pictures."""
    chosen, titles = deep_map.stage_of(look.stage), list(deep_map.stages)
    room = rect.adjusted(0, 0, 0, -FOOT)
    if chosen:
        others = QRectF(room.left(), room.top(), max(150, 0.26 * room.width()), room.height())
        large = room.adjusted(others.width() + 2 * GAP, 0, 0, 0)
        for title, place in zip(titles, _places(others, len(titles), 16), strict=False):
            _draw_small(canvas, place, deep_map, title, title == chosen)
        _draw_stage(canvas, large, deep_map, chosen, look, trace)
    else:
        for title, place in zip(titles, _places(room, len(titles), HEAD), strict=False):
            _draw_stage(canvas, place, deep_map, title, replace(look, stage=""), trace)
    _draw_key(canvas, QRectF(rect.left(), rect.bottom() - FOOT + 2, rect.width(), FOOT), deep_map)


def _places(room: QRectF, count: int, head: float) -> list[QRectF]:
    """A grid of nearly square plots with their headings, stretched to fill the room."""
    tiling = tile(count, 1, room.width(), room.height(), GAP, head)
    width = (room.width() + GAP) / tiling.across
    height = min((room.height() + GAP) / tiling.down, 1.7 * width)
    top = room.center().y() - (tiling.down * height - GAP) / 2
    return [
        QRectF(room.left() + column * width, top + row * height, width - GAP, height - GAP)
        for row, column in (divmod(number, tiling.across) for number in range(count))
    ]


def _draw_small(canvas: Canvas, rect: QRectF, deep_map: DeepMap, title: str, chosen: bool) -> None:
    theme, plot = canvas.theme, _Plot(deep_map, deep_map.stages[title], rect.adjusted(0, 16, 0, 0))
    heading = QRectF(rect.left() - 3, rect.top(), rect.width() + 6, 15)
    canvas.text(heading, title, SMALL, theme.forward if chosen else None, chosen)
    _draw_pictures(canvas, plot, False, is_small=True)
    canvas.outline(plot.rect, theme.forward if chosen else theme.border, 2 if chosen else 1, 6)
    told = "Click to see all the stages side by side." if chosen else f"Click to enlarge {title}."
    canvas.spots.add(rect, Hit(told, action=(CHOOSE_STAGE, "" if chosen else title)))


def _draw_stage(
    canvas: Canvas,
    rect: QRectF,
    deep_map: DeepMap,
    title: str,
    look: MapChoices,
    trace: Trace | None,
) -> None:
    theme, projection = canvas.theme, deep_map.stages[title]
    plot = _Plot(deep_map, projection, rect.adjusted(0, HEAD, 0, 0))
    heading = QRectF(rect.left() + 2, rect.top(), rect.width() - 4, HEAD - 2)
    size = LARGE if rect.width() >= 150 else SMALL
    figure = percent(projection.agreement)
    if look.stage:
        figure = f"{figure} lie nearest to their own class"
    worded = f"‹ {title}" if look.stage else f"{title} ›" if size == LARGE else title
    heading.setLeft(canvas.text(heading, worded, size, None, True, "left").right() + size / 2)
    if np.ptp(deep_map.labels) and text_width(figure, size) <= heading.width() + GAP / 2:
        canvas.text(heading.adjusted(0, 0, GAP, 0), figure, size, theme.muted, align="left")
    told = (
        f"{title}: {len(projection.mean):,} numbers a picture, from {projection.layer}"
        f"{', averaged' if projection.pooling else ''}. The plane shows "
        f"{percent(projection.variance_shown)} of their variance."
    )
    canvas.spots.add(rect, Hit(told, action=(CHOOSE_STAGE, "" if look.stage else title)))
    canvas.landmarks[title] = plot.rect
    canvas.outline(plot.rect, theme.border, 1, 6)
    shown = _draw_pictures(canvas, plot, look.thumbnails)
    canvas.spots.areas.append((plot.rect, lambda point: _picture_at(plot, shown, point)))
    if not look.thumbnails:
        _draw_class_names(canvas, plot, shown)
    if trace:
        _draw_marker(canvas, plot, trace, bool(look.stage) or projection.layer == INPUT)


class _Shown(NamedTuple):
    """A stage's pictures as they were painted."""

    image: QImage
    numbers: Array
    spots: Array
    reach: float
    # Of each class that has gathered: its label, and the middle of its points.
    middles: list[tuple[int, Array]]


# A thousand points take too long to paint at every move of the pen. A stage that is shown large
# is also shown small.
_painted: WeakKeyDictionary["Projection", dict[bool, tuple[object, _Shown]]] = WeakKeyDictionary()


def _draw_pictures(canvas: Canvas, plot: _Plot, thumbnails: bool, is_small: bool = False) -> _Shown:
    ratio = max(1.0, canvas.painter.deviceTransform().m11())
    key = plot.rect.width(), plot.rect.height(), ratio, canvas.theme, thumbnails
    known = _painted.get(plot.projection, {}).get(is_small)
    if known is None or known[0] != key:
        known = key, _paint_pictures(plot, canvas.theme, ratio, thumbnails)
        _painted.setdefault(plot.projection, {})[is_small] = known
    canvas.painter.drawImage(plot.rect, known[1].image)
    return known[1]


def _paint_pictures(plot: _Plot, theme: Theme, ratio: float, thumbnails: bool) -> _Shown:
    deep_map, spots = plot.deep_map, plot.spots(plot.projection.points)
    labels, numbers, split = deep_map.labels, np.arange(len(spots)), deep_map.pictures.split
    colours = {label: class_colour(label, deep_map, theme) for label in set(labels.tolist())}
    image = QImage((plot.rect.size() * ratio).toSize(), QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(Qt.GlobalColor.transparent)
    area, reach = plot.rect.width() * plot.rect.height(), float(REACH)
    with QPainter(image) as painter:
        painter.scale(ratio, ratio)
        canvas = Canvas(painter, theme)
        if thumbnails and split.pictures.dtype == np.uint8:
            side = float(np.clip(np.sqrt(area / min(len(spots) * 3, 150)), 20, 56))
            numbers, spots = _one_to_a_cell(spots, plot.rect, side)
            reach = side / 2
            for number, (x, y) in zip(numbers.tolist(), spots.tolist(), strict=True):
                box = QRectF(x - reach, y - reach, side, side).adjusted(1.5, 1.5, -1.5, -1.5)
                levels = split.input(int(deep_map.numbers[number]))
                _draw_picture(canvas, box, levels, deep_map.network)
                canvas.outline(box, colours[int(labels[number])], 2)
        else:
            radius = float(np.clip(0.27 * np.sqrt(area / len(spots)), 1, 5))
            for label, (x, y) in zip(labels.tolist(), spots.tolist(), strict=True):
                canvas.dot(QPointF(x, y), colours[label], radius)
    return _Shown(image, numbers, spots, reach, _gatherings(spots, labels[numbers]))


def _gatherings(spots: Array, labels: Array) -> list[tuple[int, Array]]:
    """The classes that hold their own middle. A name amid a mixture would mislead."""
    found, classes = [], np.unique(labels).tolist()
    for label in classes:
        own = labels == label
        middle = np.median(spots[own], axis=0)
        nearest = np.argsort(np.hypot(*(spots - middle).T))[: max(1, own.sum() // 2)]
        # A third of the way from its share of all the points to having the place to itself.
        if own[nearest].mean() >= (1 + 2 * own.mean()) / 3:
            found.append((label, middle))
    return found


def _one_to_a_cell(spots: Array, rect: QRectF, side: float) -> tuple[Array, Array]:
    """Of the pictures in each cell of a grid the one nearest to its middle, and that middle."""
    size = np.array([rect.width(), rect.height()])
    counts = np.maximum(1, size // side)
    cells = np.minimum(spots / size * counts, counts - 1).astype(int)
    middles = (cells + 0.5) * size / counts
    order = np.argsort(np.hypot(*(spots - middles).T), kind="stable")
    _, firsts = np.unique(cells[order], axis=0, return_index=True)
    return order[firsts], middles[order[firsts]]


def _draw_picture(canvas: Canvas, box: QRectF, levels: Array, network: Network) -> None:
    if len(levels) == 3:
        colours = rgb_colours(levels)
    else:
        ramp = "ink" if network.preparation and network.preparation.tidy else "light"
        colours = Scale(ramp, 0, 1).colours(np.asarray(levels.mean(axis=0)), canvas.theme)
    canvas.painter.save()
    canvas.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    canvas.picture(box, colours)
    canvas.restore()


def _picture_at(plot: _Plot, shown: _Shown, point: QPointF) -> Hit | None:
    offset = point - plot.rect.topLeft()
    distances = np.abs(shown.spots - [offset.x(), offset.y()]).max(axis=1)
    nearest = int(distances.argmin())
    if distances[nearest] > shown.reach:
        return None
    deep_map, (x, y) = plot.deep_map, shown.spots[nearest]
    number = int(deep_map.numbers[shown.numbers[nearest]])
    name = deep_map.pictures.classes[deep_map.pictures.split.labels[number]]
    box = QRectF(x - shown.reach, y - shown.reach, 2 * shown.reach, 2 * shown.reach)
    box.translate(plot.rect.topLeft())
    return Hit(f"{name}. Click to open it.", action=(OPEN_PICTURE, str(number)), rect=box)


def _short(name: str) -> str:
    name = first_name(name)
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"


def _draw_class_names(canvas: Canvas, plot: _Plot, shown: _Shown) -> None:
    """In the middle of each class, unless another name is there."""
    size = LARGE if min(plot.rect.width(), plot.rect.height()) >= 130 else BODY
    taken: list[QRectF] = []
    for label, (x, y) in shown.middles:
        name = _short(plot.deep_map.pictures.classes[label])
        box = QRectF(0, 0, text_width(name, size, True) + 8, size + 3)
        box.moveCenter(plot.rect.topLeft() + QPointF(x, y))
        box.moveLeft(min(max(box.left(), plot.rect.left()), plot.rect.right() - box.width()))
        if not any(box.intersects(other) for other in taken):
            taken.append(box)
            colour = class_colour(label, plot.deep_map, canvas.theme)
            canvas.fill(box.adjusted(-1.5, -1.5, 1.5, 1.5), canvas.theme.panel, 6)
            canvas.fill(box, colour, 5)
            canvas.text(box, name, size, canvas.theme.panel, True)


def _draw_marker(canvas: Canvas, plot: _Plot, trace: Trace, pictured: bool) -> None:
    """A ring at the input's own place, perhaps with its picture beside it."""
    theme, rect = canvas.theme, plot.rect
    x, y = plot.spots(np.nan_to_num(plot.projection.place(trace)))
    spot = rect.topLeft() + QPointF(x, y)
    side = float(np.clip(0.2 * min(rect.width(), rect.height()), 24, 56))
    # Outward, where it hides fewest points.
    box = QRectF(0, 0, side, side)
    away = QPointF(np.sign(x - rect.width() / 2) or 1, np.sign(y - rect.height() / 2) or 1)
    box.moveCenter(spot + away * (side / 2 + 7))
    if not rect.contains(box):
        box.moveCenter(spot - away * (side / 2 + 7))
    if pictured and plot.deep_map.pictures.split.pictures.dtype == np.uint8:
        canvas.line([spot, box.center()], theme.text, 2)
        _draw_picture(canvas, box, brightness(trace.input, trace.network), trace.network)
        canvas.outline(box, theme.text, 2)
    for colour, radius in (
        (theme.panel, 12.5),
        (theme.text, 10),
        (theme.panel, 6),
        (theme.text, 3),
    ):
        canvas.dot(spot, colour, radius * min(1, side / 34))
    canvas.landmarks["marker"] = QRectF(spot.x() - 8, spot.y() - 8, 16, 16)


def _draw_key(canvas: Canvas, line: QRectF, deep_map: DeepMap) -> None:
    """The classes' colours, and then what the pictures are, as far as there is room."""
    theme, pictures, mapped = canvas.theme, deep_map.pictures, set(deep_map.labels.tolist())
    names = {label: _short(pictures.classes[label]) for label in pictures.labels}
    squeeze = min(1, line.width() / sum(text_width(name) + 26 for name in names.values()))
    for label, name in names.items():
        box = QRectF(line.left(), line.top(), (text_width(name) + 26) * squeeze, line.height())
        strength = 1 if label in mapped else 0.3
        colour = theme.tint(class_colour(label, deep_map, theme), strength)
        canvas.dot(QPointF(box.left() + 6, box.center().y()), colour)
        colour = theme.tint(theme.text, strength)
        canvas.text(box.adjusted(14, 0, -2, 0), name, colour=colour, align="left")
        told = f"{pictures.classes[label]}. Click a few classes to map them by themselves."
        canvas.spots.add(box, Hit(told, action=(CHOOSE_CLASS, pictures.classes[label])))
        canvas.landmarks[f"class {pictures.classes[label]}"] = box
        line.setLeft(box.right())
    about = f"{len(deep_map.numbers):,} {pictures.source}"
    if len(mapped) < len(pictures.classes):
        about += f", {len(mapped)} of {len(pictures.classes):,} classes"
    if text_width(about) <= line.width():
        canvas.text(line, about, colour=theme.muted, align="right")
