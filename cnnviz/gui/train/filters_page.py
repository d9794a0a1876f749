"""One layer's filters as they emerge from noise, beside its maps of the watched picture."""

import math
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from cnnviz.core.architecture import Node
from cnnviz.core.arrays import Array, Index, Shape, shape_text, unravel
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT
from cnnviz.core.training import Snapshot
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.scene import NO_RUN, TrainScene
from cnnviz.gui.train.tiles import TITLE, arrange, draw_placeholder, draw_title
from cnnviz.gui.widgets import Choice, check_box, column, label, row
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.maps import tiled
from cnnviz.paint.pictures import colour_filters
from cnnviz.paint.scales import scale_for
from cnnviz.story.channels import COLOURS, colour_names, rgb_channels
from cnnviz.story.numbers import full

MOST_TILES = 64
MOST_SLICES = 16
# Of a row of numbers.
MOST_CELLS = 1024
# A sequence's map is drawn as a strip, no thinner than this.
WIDEST_ASPECT = 6


def watched_layer(network: Network, wanted: str) -> str:
    nodes = network.architecture.nodes
    if wanted in nodes:
        return wanted
    # An embedding's table has thousands of rows, and is no picture.
    weighted = [node for node in nodes.values() if node.parameters]
    return min(weighted, key=lambda node: node.layer.reads_numbering).name


def filter_layer(network: Network, layer: str) -> str | None:
    """The nearest layer with filters, at this one or before it."""
    while (
        layer != INPUT and len(network.architecture[layer].layer.param_axes.get("weight", ())) < 2
    ):
        layer = network.architecture[layer].sources[0]
    return None if layer == INPUT else layer


def _parts(node: Node) -> list[tuple[int | slice, ...]]:
    """For each of the layer's first channels, the part of its weights that makes that channel."""
    channels = range(min(node.shape[0], MOST_TILES))
    return [node.layer.channel_params(each, node.input_shapes)["weight"] for each in channels]


def _index_in_whole(part: tuple[int | slice, ...], index: Index) -> Index:
    """Where a cell of `array[part]` lies in the array."""
    within = iter(index)
    taken = [at if isinstance(at, int) else (at.start or 0) + next(within) for at in part]
    return (*taken, *within)


def _picture_shape(network: Network, layer: str, shape: Shape) -> Shape:
    """How one channel's weights are best seen.

    A dense unit that reads flattened maps has a weight for each cell, and so a picture. A 1-D
    filter is one picture, with a row for each channel that it reads.
    """
    architecture, node = network.architecture, network.architecture[layer]
    source = node.sources[0]
    while len(shape) == 1 and source != INPUT and not architecture[source].param_shapes:
        source = architecture[source].sources[0]
        if math.prod(architecture.shape_of(source)) != shape[0]:
            break
        shape = architecture.shape_of(source)
    is_sequence = len(shape) == 3 and shape[1] == 1 and shape[2] > 1
    return (1, shape[0], shape[2]) if is_sequence else shape


def draw_stack(
    canvas: Canvas,
    room: QRectF,
    values: Array,
    shape: Shape,
    ramp: str,
    name_of: Callable[[int, Index], str],
    rgb: tuple[int, ...] = (),
) -> int:
    """A tile for each of the first rows of `values`, seen in that shape. Gives how many fit.

    `name_of` names a cell of a tile. For colour, `rgb` says which slices are red, green and blue.
    """
    theme, own_shape = canvas.theme, values.shape[1:]
    shown = (min(shape[0], MOST_SLICES if len(shape) == 3 else MOST_CELLS), *shape[1:])
    rows = values[:MOST_TILES].reshape(-1, math.prod(shape))[:, : math.prod(shown)]
    scale = scale_for(ramp, rows)
    scale = scale.from_zero if ramp == "value" and rows.min() >= 0 else scale
    places = np.arange(math.prod(shown[1:])).reshape(shown[1:]) if rgb else tiled(shown)
    if rgb:
        colours = colour_filters(rows.reshape(-1, *shown), rgb)
    else:
        ground = np.uint32(QColor(theme.panel).rgb())
        colours = np.where(places >= 0, scale.colours(rows, theme)[:, places.clip(0)], ground)

    def hit(tile: int, down: int, across: int) -> Hit | None:
        if (place := int(places[down, across])) < 0:
            return None
        # A colour stands for a number in each of three channels.
        cells = range(place, math.prod(shown), places.size) if rgb else [place]
        names = (name_of(tile, unravel(cell, own_shape)) for cell in cells)
        pairs = zip(names, rows[tile, cells], strict=True)
        return Hit("\n".join(f"{name} = {full(value)}" for name, value in pairs))

    aspect = min(places.shape[1] / places.shape[0], WIDEST_ASPECT)
    # Fewer tiles, rather than cells too small to see.
    sides = max(28, min(56, 1.5 * places.shape[1]), 12 * aspect), 150
    gap = 9 if len(rows) <= 16 else 5
    rects = arrange(room.adjusted(1, 0, -1, -LEGEND - 2), len(rows), aspect, sides, 0, gap)
    for tile, rect in enumerate(rects):
        canvas.cells(rect, colours[tile])
        canvas.spots.add_grid(rect, places.shape, partial(hit, tile))
    canvas.outlines(rects, theme.tint(theme.muted, 0.7))
    legend = QRectF(room.left(), rects[-1].bottom() + 4, min(room.width(), 200), LEGEND - 2)
    if rgb:
        legend.setWidth(room.width())
        text = "In colour, each on its own scale; grey is 0"
        canvas.text(legend, text, colour=theme.muted, align="left")
    else:
        draw_legend(canvas, legend, scale)
    return len(rects)


def _note(age: str, shown: int, count: int) -> str:
    return f"{age} · {shown:,} of {count:,}" if shown < count else age


class Filters(TrainScene):
    """A tile for each channel of the chosen layer, with the weights that make it."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "Filters")

    def appearance(self) -> Hashable:
        return self.trainer.shown, self.watch.layer, self.watch.movement

    def draw(self, canvas: Canvas, rect: QRectF, snapshot: Snapshot | None = None) -> None:
        if not (shown := self.driver.shown):
            draw_placeholder(canvas, rect, NO_RUN)
            return
        run, network, step = shown
        if snapshot:
            network, step = snapshot.network, snapshot.step
        layer = filter_layer(network, watched_layer(network, self.watch.layer))
        if layer is None:
            draw_placeholder(canvas, rect, "No filters come before this layer.")
            return
        node = network.architecture[layer]
        parts, name = _parts(node), f"{node.owner} weight"
        weights = np.stack([network.params[layer]["weight"][part] for part in parts])
        title = f"{layer} {'filters' if node.layer.has_filters else 'weights'}"
        if self.watch.movement:
            first = run.snapshots[0].network.params[layer]["weight"]
            weights -= np.stack([first[part] for part in parts])
            name, title = f"change in {name}", f"Change in {layer}"
        shape, rgb = _picture_shape(network, layer, weights.shape[1:]), rgb_channels(network, layer)
        if not node.layer.has_filters and shape == network.input_shape:
            names = colour_names(network)
            rgb = tuple(names.index(colour) for colour in COLOURS) if names else ()
        rgb = rgb if len(shape) == 3 and shape[0] == len(COLOURS) else ()

        def name_of(tile: int, index: Index) -> str:
            return f"{name}{list(_index_in_whole(parts[tile], index))}"

        room = rect.adjusted(0, TITLE, 0, 0)
        drawn = draw_stack(canvas, room, weights, shape, "weight", name_of, rgb)
        note = _note(self.driver.age_of(step), drawn, node.shape[0])
        if node.owner != layer:
            note += f" · shared with {node.owner}"
        if len(shape) == 3 and shape[0] > 1 and not rgb:
            some = f"{MOST_SLICES} of " if shape[0] > MOST_SLICES else ""
            note += f" · {some}{shape[0]} slices"
        elif len(shape) == 1 and shape[0] > MOST_CELLS:
            note += f" · the first {MOST_CELLS:,} of each"
        draw_title(canvas, rect, title, note)


class FilterMaps(TrainScene):
    """What the chosen layer makes of the picture on the pad."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "Maps of the watched picture")

    def appearance(self) -> Hashable:
        return self.driver.watched_pass, self.watch.layer

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        if not (watched := self.driver.watched_pass):
            return
        layer = watched_layer(watched.trace.network, self.watch.layer)
        output, room = watched.trace[layer].output, rect.adjusted(0, TITLE, 0, 0)
        age, are_maps = self.driver.age_of(watched.step), output.ndim == 3

        def name_of(tile: int, index: Index) -> str:
            return f"{layer} output{[tile, *index] if are_maps else list(index)}"

        if watched.trace.overflowed:
            draw_placeholder(canvas, rect, "These numbers are too large for float32.")
        elif are_maps:
            drawn = draw_stack(canvas, room, output, (1, *output.shape[1:]), "value", name_of)
            draw_title(canvas, rect, f"{layer} maps", _note(age, drawn, len(output)))
        else:
            draw_stack(canvas, room, output[None], output.shape, "value", name_of)
            note = _note(age, min(MOST_CELLS, len(output)), len(output))
            draw_title(canvas, rect, f"{layer} output", note)


class FiltersPage(QWidget):
    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.driver = driver
        self.filters, self.maps = Filters(driver), FilterMaps(driver)
        self.layer = Choice(
            "Layer", "Whose filters and maps are shown", partial(self._set, "layer")
        )
        self.layer.setMinimumWidth(200)
        self.movement = check_box(
            "Only what was learned",
            "Subtract the first weights, to see how far each has moved",
            partial(self._set, "movement"),
        )
        scenes = row(self.filters, self.maps, spacing=18)
        layout = column(scenes, row(label("Layer", "muted"), self.layer, 8, self.movement, None))
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        shown, watch = self.driver.trainer.shown, self.driver.watch
        nodes = shown[0].architecture if shown else ()
        options = {node.name: f"{node.name} · {shape_text(node.shape, '×')}" for node in nodes}
        if not self.layer.view().isVisible():
            self.layer.show_options(options, shown and watched_layer(shown[0], watch.layer))
        self.movement.setChecked(watch.movement)
        self.filters.refresh()
        self.maps.refresh()

    def _set(self, name: str, value: object) -> None:
        setattr(self.driver.watch, name, value)
        self.refresh()
