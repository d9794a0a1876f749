"""The whole network on one screen, folded into stages.

It is drawn in three layers, which change ever more often: the backdrop, then the numbers, and then
the playhead (`paint/overlay.py`).
"""

import weakref
from collections.abc import Collection, Hashable, Mapping
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage

from cnnviz.core.architecture import needing_gradients
from cnnviz.core.arrays import Index
from cnnviz.core.layers.topic import Scene
from cnnviz.core.network import Network, Trace
from cnnviz.core.preparation import medium_of
from cnnviz.core.terms import INPUT, ArrayRef, Cell
from cnnviz.paint.canvas import Canvas, Hit, cell_rect
from cnnviz.paint.overview.answer import (
    answer_names,
    draw_bar,
    evidence_image,
    has_evidence,
    has_long_names,
)
from cnnviz.paint.overview.backdrop import Backdrop
from cnnviz.paint.overview.columns import Column, LayoutRequest
from cnnviz.paint.overview.heads import EVIDENCE, heads_of
from cnnviz.paint.overview.legends import draw_legends
from cnnviz.paint.overview.planner import lay_out
from cnnviz.paint.overview.pointing import number_at
from cnnviz.paint.overview.stacks import (
    Ranking,
    draw_badge,
    draw_stack,
    filters_image,
    maps_image,
    name_maps,
    scales_for,
)
from cnnviz.paint.scales import Scales
from cnnviz.paint.words import draw_word_list
from cnnviz.story.channels import meanings
from cnnviz.story.frame import Frame
from cnnviz.story.stages import Opened
from cnnviz.story.words import words_of

# A layer and one of its channels.
Channel = tuple[str, int]
# The rows for a text grow by so many, so that they hold still while most words are typed.
WORDS_AT_A_TIME = 5


class Overview:
    def __init__(
        self,
        network: Network,
        scales: Scales | None,
        size: tuple[int, int],
        opened: Opened = frozenset(),
        frame: Frame | None = None,
        *,
        ranking: Ranking | None = None,
        off: Collection[Channel] = (),
        looks_for: Mapping[Channel, QImage] | None = None,
        evidence: bool = False,
        is_still: bool = False,
        backward: bool = False,
    ) -> None:
        """Without scales there is no pass, and the maps are empty.

        The ranking of an earlier pass holds the choice of maps still. With `looks_for`, each map of
        a folded stage has a tile beside it, for that picture of what its channel responds to.
        With `evidence`, a classifier of photos shows under its answer where it found that.
        `backward` shows every gradient, where there is no frame to say how far the pass has got.
        """
        self.network, self.scales, self.frame = network, scales, frame
        self.off, self.looks_for, self._backward = off, looks_for, backward
        self.ranking = ranking or (Ranking(scales.trace) if scales else None)
        self.names = answer_names(network)
        bars = bool(self.names), has_long_names(network.classes)
        extras = looks_for is not None, evidence and has_evidence(network)
        medium, words = medium_of(network.preparation), 0
        if medium == "text":
            count = len(words_of(scales.trace)) if scales else 0
            words = min(
                WORDS_AT_A_TIME * (1 + max(count - 1, 0) // WORDS_AT_A_TIME),
                network.input_shape[-1],
            )
        self.layout = lay_out(
            LayoutRequest(
                network.architecture, *size, opened, *bars, *extras, medium, words, is_still
            )
        )
        self.columns = list(self.layout.columns.values())
        self.width = self.layout.width
        self._channels: dict[Column, tuple[int, ...]] = {}

    @cached_property
    def current(self) -> Column | None:
        """The column that the playhead is in. The loss belongs to the last layer's."""
        if self.frame is None:
            return None
        return self.layout.home(self.frame.segment.layer or self.frame.trace.last.name)

    @property
    def frames_key(self) -> Backdrop:
        """All that `draw_frames` depends on."""
        phase = self.frame.segment.phase if self.frame else "forward"
        return Backdrop(self.layout, self.current, phase, self.gradients)

    @property
    def numbers_key(self) -> Hashable:
        """All that `draw_numbers` depends on. It keeps no pass alive."""
        chosen = tuple(self.channels_of(column) for column in self.columns)
        scales = self.scales and weakref.ref(self.scales)
        pictures = (self.looks_for or {}).get
        tiles = tuple(picture.cacheKey() for picture in map(pictures, self.tiles) if picture)
        return self.layout, scales, self.gradients, chosen, tiles

    @cached_property
    def tiles(self) -> dict[Channel, QRectF]:
        """The places for what channels look for."""
        return {
            (column.name, channel): twin
            for column in self.columns
            for channel, twin in zip(self.channels_of(column), column.twins, strict=False)
        }

    def column(self, name: str) -> Column | None:
        """The column that shows this very layer's output."""
        column = self.layout.home(name)
        return column if column and column.name == name else None

    @cached_property
    def gradients(self) -> frozenset[str]:
        """The layers on show that backward has reached. They show gradients instead of values."""
        if self.frame and self.frame.segment.phase == "backward":
            reached = self._reached(self.frame)
        else:
            reached = {column.name for column in self.columns if self._backward}
        if not (reached and self.scales):
            return frozenset()
        trace = self.scales.trace
        if trace.loss_name and trace.architecture.frozen:
            reached &= needing_gradients(trace.architecture)
        if trace.joins_softmax_and_loss:
            reached.discard(trace.last.name)  # Backward jumps over it, straight to the scores.
        return frozenset(n for n in reached if trace.find(ArrayRef(n, "output_grad")) is not None)

    def _reached(self, frame: Frame) -> set[str]:
        segment, order = frame.segment, self.layout.tree.order
        reached = {c.name for c in self.columns if order[c.name] >= order[segment.layer]}
        if segment.tensor.role == "input_grad" or segment.scene is Scene.TURN:
            # An output that also feeds an earlier layer has only a part of its gradient so far.
            readers = self.network.architecture.readers
            for source in frame.record.sources:
                if readers(source)[0][0].name == segment.layer:
                    reached.add(source)
        return reached

    def tensor_of(self, column: Column) -> ArrayRef:
        is_gradient = column.name in self.gradients and not column.bars
        return ArrayRef(column.name, "output_grad" if is_gradient else "output")

    def channels_of(self, column: Column) -> tuple[int, ...]:
        """The channel in each of its maps, or the class in each of its bars."""
        if column not in self._channels:
            self._channels[column] = self._choose(column)
        return self._channels[column]

    def _choose(self, column: Column) -> tuple[int, ...]:
        count = len(column.maps)
        if not (column.is_partial and self.scales and self.ranking):
            return tuple(range(count))
        if column.bars:
            likeliest = np.argsort(-self.scales.trace.log_probabilities, kind="stable")
            return tuple(likeliest[:count].tolist())
        chosen = self.ranking.of(column.family)[:count]
        wanted = [channel for layer, channel in self._pinned if self._shows(column, layer)]
        spare = [place for place, channel in enumerate(chosen) if channel not in wanted]
        for channel in wanted:
            if channel not in chosen and spare:
                chosen[spare.pop()] = channel
        return tuple(chosen)

    @cached_property
    def _pinned(self) -> list[Channel]:
        """Shown however flat they are: the step's channel, and any that are switched off."""
        stepped = stepped_channel(self.frame) if self.frame else None
        is_seen = stepped and self.column(stepped[0])
        return ([stepped] if stepped and is_seen else []) + sorted(self.off)

    def _shows(self, column: Column, layer: str) -> bool:
        """Whether a column's channels are this layer's, perhaps after its activation or pooling."""
        unit = self.layout.tree.path(column.family)[-2:][0]
        if layer != column.family and not (unit.level == "unit" and layer in unit.layers):
            return False
        return self.network.architecture.shape_of(layer)[0] == column.slot.shape[0]

    def map_of(self, name: str, channel: int) -> QRectF | None:
        """The map that stands for a layer's channel, also while that layer is folded away."""
        column = self.layout.home(name)
        if column is None or name == INPUT:
            return column.maps[0] if column else None
        if column.is_row or column.bars:
            return self.locate(name, (channel,))
        channels = self.channels_of(column)
        if self._shows(column, name) and channel in channels:
            return column.maps[channels.index(channel)]
        return None

    def filter_of(self, name: str, channel: int) -> QRectF | None:
        column = self.column(name)
        channels = self.channels_of(column) if column and column.filters else ()
        return column.filters[channels.index(channel)] if column and channel in channels else None

    def locate(self, name: str, at: Index, to: Index | None = None) -> QRectF | None:
        """Where a cell is drawn, or the box from it to another cell of the same map."""
        column, to = self.column(name), to or at
        if column is None:
            return None
        if column.is_row:
            return cell_rect(column.maps[0], column.cells, *divmod(at[0], column.cells[1]))
        channels = (at[0],) if name == INPUT else self.channels_of(column)
        if at[0] not in channels:
            return None
        rect = column.maps[channels.index(at[0])]
        if column.bars:
            return rect
        return column.box(rect, at[1], at[2], to[1] - at[1] + 1, to[2] - at[2] + 1) or None

    def hit(self, point: QPointF) -> Hit | None:
        for head in heads_of(self.layout):
            if head.text and head.rect.contains(point):
                return head.pointed_at
        if self.scales and self.layout.evidence and self.layout.evidence.contains(point):
            return EVIDENCE
        for (layer, channel), tile in self.tiles.items() if self.scales else ():
            if tile.contains(point):
                told = f"What channel {channel} of {layer} looks for.\nClick to see more."
                return Hit(told, Cell(ArrayRef(layer), (channel, 0, 0)), action=("detects", ""))
        column = next((c for c in self.columns if c.rect.contains(point)), None)
        if column is None or self.scales is None:
            return None
        shown = self.tensor_of(column), self.channels_of(column)
        return number_at(point, column, self.scales.trace, *shown)

    def draw(self, canvas: Canvas) -> None:
        """All but the playhead."""
        self.draw_frames(canvas)
        self.draw_numbers(canvas)

    def draw_frames(self, canvas: Canvas) -> None:
        """What does not change with the numbers: panels, words, borders and links."""
        self.frames_key.draw(canvas)

    def draw_numbers(self, canvas: Canvas, with_legends: bool = True) -> None:
        """What changes with the pass: maps, bars and legends."""
        for column in self.columns:
            if column.bars:
                self._draw_bars(canvas, column)
            elif self.scales and column.is_upright and column.name == INPUT:
                draw_word_list(canvas, column.maps[0], column.cells[0], self.scales.trace)
            elif self.scales:
                self._draw_maps(canvas, self.scales, column)
        for channel, tile in self.tiles.items():
            if self.scales and (picture := (self.looks_for or {}).get(channel)):
                canvas.photo(tile, picture)
            else:
                canvas.fill(tile, canvas.theme.soft)
                canvas.text(tile, "…", colour=canvas.theme.muted)
        for column in self.columns:
            if column.twins and self.layout.request.pairs_stand:
                draw_badge(canvas, column.twins[0], "looks for")
        if self.scales and with_legends:
            draw_legends(canvas, self.layout, self.scales, self.tensor_of)
        if self.scales and self.layout.evidence:
            canvas.photo(self.layout.evidence, evidence_image(self.scales, canvas.theme))

    def _draw_maps(self, canvas: Canvas, scales: Scales, column: Column) -> None:
        theme, channels = canvas.theme, self.channels_of(column)
        image = maps_image(
            scales_for(scales, column), column, self.tensor_of(column), channels, theme
        )
        draw_stack(canvas, column.maps, image)
        if column.filters:
            filters = filters_image(scales.trace.network, column.name, channels, theme)
            draw_stack(canvas, column.filters, filters)
        names = meanings(self.network, column.name)
        if names or column.is_partial or (self.layout.sheet and column.name != INPUT):
            name_maps(canvas, column, channels, names, self.layout.room_before(column))

    def _draw_bars(self, canvas: Canvas, column: Column) -> None:
        names, above = self.names, self.layout.request.long_names
        trace = self.scales.trace if self.scales else None
        if trace is None and column.is_partial:
            names = ("",) * len(names)
        shares = trace.probabilities.ravel() if trace else None
        winner = trace.prediction if trace else None
        for row, unit in zip(column.maps, self.channels_of(column), strict=True):
            share = None if shares is None else float(shares[unit])
            draw_bar(canvas, row, names[unit], share, unit == winner, above)


def stepped_channel(frame: Frame) -> Channel | None:
    """The map, or the number of a row, that a step stands on or whose weights it does."""
    cell, segment = frame.stepped, frame.segment
    if cell is None or not segment.layer:
        return None
    if home := home_of(frame.trace, cell):
        return home, cell.at[0]
    layer = frame.record.layer
    by_output = layer.param_axes[cell.tensor.key][0] in ("filter", "unit") or len(cell.at) == 1
    return (segment.layer, cell.at[0]) if by_output else None


def home_of(trace: Trace, cell: Cell) -> str | None:
    """The layer among whose maps a value or its gradient is drawn."""
    layer, role, key = cell.tensor
    if role == "input_grad":
        return trace[layer].sources[int(key)]
    return layer if role in ("output", "output_grad") else None
