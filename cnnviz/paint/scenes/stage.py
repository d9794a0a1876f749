"""What all scenes share: a panel on each side, and the arithmetic between them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.arrays import Array, Index, Shape
from cnnviz.core.layers.topic import Scene
from cnnviz.core.terms import INPUT, ArrayRef, Cell, Factor
from cnnviz.core.window import Axis, Window
from cnnviz.paint.canvas import LINE, Canvas, cell_rect
from cnnviz.paint.equations import draw_line
from cnnviz.paint.grids import Grid, draw_grid, single
from cnnviz.paint.leaders import curve_between, draw_leader
from cnnviz.paint.legend import LEGEND, draw_legend
from cnnviz.paint.maps import (
    Panel,
    Sheet,
    box_around,
    draw_margins,
    draw_panel,
    draw_window,
    mark,
    padded,
    tiled,
)
from cnnviz.paint.scales import UNCOLOURED, Scale, Scales, around_zero
from cnnviz.story.channels import channel_name
from cnnviz.story.equations import Line, Shown, shown_cell
from cnnviz.story.frame import Frame
from cnnviz.story.records import has_maps, window_of

GUTTER = 22
EQUATION = 28
SMALLEST_PANEL = 132
# The smaller of two maps is never drawn at less than this share of the larger one's side.
SMALLEST_SHARE = 0.45
# The width at which a scene's numbers can be read: for each column of the filter, and the rest.
MIDDLES = {
    Scene.WINDOW: (114, 60),
    Scene.TURNED: (114, 60),
    Scene.STAMP: (84, 132),
    Scene.FILTER_GRADIENT: (80, 248),
}
# Where maps have one row, these leave the width to them.
ALONG_A_SIGNAL = (Scene.WINDOW, Scene.TURNED, Scene.POOL, Scene.CURVE)


class Stage:
    def __init__(self, canvas: Canvas, rect: QRectF, frame: Frame, scales: Scales) -> None:
        self.canvas, self.rect, self.frame, self.scales = canvas, rect, frame, scales
        self.theme, self.trace = canvas.theme, frame.trace
        side = _panel_side(rect, frame)
        self.left = QRectF(rect.left() + 8, rect.top(), side, rect.height())
        self.right = QRectF(rect.right() - side - 8, rect.top(), side, rect.height())
        self.middle = rect.adjusted(side + 8 + GUTTER, 0, -side - 8 - GUTTER, 0)
        # The middle, less a line at its foot for the equation.
        self.above = self.middle.adjusted(0, 0, 0, -EQUATION - 4)
        canvas.landmarks |= {"left": self.left, "right": self.right, "middle": self.middle}

    def sheet(
        self,
        tensor: ArrayRef,
        channel: int | None = None,
        title: str | None = None,
        step: Callable[[Index], Index | None] | None = None,
    ) -> Sheet:
        """One map of a tensor. Without maps, the whole of it."""
        array = self.frame.array(tensor)
        if channel is None or array.ndim != 3:
            title, scale, meaning = title or self.name(tensor), self.scales.of(tensor), ""
            if tensor == self.frame.segment.tensor and self.frame.is_one_use:
                scale, meaning = around_zero("gradient", array), "from this use"
            return Sheet(title, tensor, array, scale, tiled(array.shape), None, meaning, step)
        places = np.arange(array[0].size).reshape(array.shape[1:])
        title = title or self.name(tensor, channel)
        scale = self.scales.of(tensor, channel)
        return Sheet(title, tensor, array[channel], scale, places, step=step, channel=channel)

    def under_window(self, channel: int) -> Sheet:
        """A map that the window moves over, padded. Pointing moves the window."""
        frame, record = self.frame, self.frame.record
        window, tensor = window_of(record), frame.windowed
        sheet = self.sheet(tensor, channel, step=nearest_step(window, frame.at[0]))
        zeros = record.layer.counts_padding() and tensor != frame.segment.tensor
        return replace(sheet, places=padded(window), zero_padded=zeros)

    def draw_stepped(self, area: QRectF, title: str) -> tuple[Grid, QRectF]:
        """The map that the steps run over. Gives this step's number, and its mark on the map."""
        cell = self.frame.stepped
        assert cell is not None
        sheet = self.sheet(cell.tensor, self.map_of(cell), step=lambda at: at)
        return single(title, self.shown(cell), sheet.scale), self.panel(area, sheet, cell.at)[1]

    def sides(self, sources: list[Factor], whole: bool = False) -> tuple[list[QRectF], QRectF]:
        """Sources on the side that they come from, the result on the other. Gives their marks."""
        frame, cell, marks = self.frame, self.frame.cell, []
        forward = frame.segment.phase == "forward"
        source_area, result_area = (self.left, self.right) if forward else (self.right, self.left)
        sources = sources[:2]
        for place, factor in enumerate(sources):
            tensor = factor.tensor
            assert tensor is not None
            is_alike = frame.segment.fills and factor.tensor_shape == frame.segment.shape
            sheet = self.sheet(
                tensor,
                None if whole else self.map_of_factor(factor),
                f"From {tensor.layer}" if tensor.role == "input_grad" else None,
                step=(lambda at: at) if is_alike else None,
            )
            area = cell_rect(source_area, (len(sources), 1), place, 0)
            panel = draw_panel(self.canvas, area, self._spread_over(area, sheet))
            marks.append(box_around(self.canvas, panel, factor) or panel.rect)
        channel = None if whole else self.map_of(cell)
        result = self.sheet(cell.tensor, channel)
        if frame.segment.fills:
            is_sum = cell.tensor.role == "output_grad"
            result = self.filling(cell.tensor, channel, "Their sum" if is_sum else None)
        return marks, self.panel(result_area, self._spread_over(result_area, result), cell.at)[1]

    def _spread_over(self, area: QRectF, sheet: Sheet) -> Sheet:
        """A whole stack of maps is tiled to suit its panel."""
        return (
            replace(sheet, places=self.tiles(sheet.array.shape, area))
            if has_maps(sheet.array)
            else sheet
        )

    def scale_of(self, factor: Factor) -> Scale:
        if factor.tensor and not factor.derived:
            return self.scales.of(factor.tensor, self.map_of_factor(factor))
        if factor.values.size == 1:
            return UNCOLOURED
        scale = around_zero("value", factor.values)
        # Fixed shares are neither values nor weights.
        return (
            scale if factor.tensor or factor.values.min() < 0 else Scale("grey", 0, 2 * scale.high)
        )

    def in_proportion(self) -> None:
        """Shrink the panel of the layer's smaller side, so that the change of size is seen."""
        record = self.frame.record
        sides = [max(array.shape[1:]) for array in (record.input, record.output)]
        for area, side in zip((self.left, self.right), sides, strict=True):
            room = area.height() - LINE - LEGEND
            wanted = min(area.width(), room) * max(SMALLEST_SHARE, side / max(sides))
            area.adjust(0, (room - wanted) / 2, 0, (wanted - room) / 2)

    def slide_over(self, sheet: Sheet, window: Window, area: QRectF | None = None) -> QRectF:
        """Draw a padded sheet with the window on it. Gives the window's place."""
        panel = draw_panel(self.canvas, area or self.left, sheet)
        draw_margins(self.canvas, panel, window, self.frame.record.layer.stamps)
        if (cell := self.frame.unstamped) and (place := panel.locate(cell.at)):
            mark(self.canvas, place, self.theme.text)
        return draw_window(self.canvas, panel, window, *self.frame.place)

    def mark_selected(self, rect: QRectF, weights: Factor, channel: int) -> None:
        """Mark the weight that was clicked, if it is in this slice of a filter."""
        cell = self.frame.focus.cell
        if cell and cell.tensor == weights.tensor and weights.cell((channel, *cell.at[2:])) == cell:
            mark(self.canvas, cell_rect(rect, weights.values.shape[1:], *cell.at[2:]))

    def filling(self, tensor: ArrayRef, channel: int | None, title: str | None = None) -> Sheet:
        """The tensor that the steps run over, as far as they have got."""
        sheet = self.sheet(tensor, channel, title, step=lambda at: at)
        return replace(
            sheet,
            done=self.frame.done_mask(slice(None) if sheet.channel is None else sheet.channel),
        )

    def map_of(self, cell: Cell) -> int | None:
        """The map to show for a cell. Maps of a single cell are better seen all together."""
        return cell.at[0] if has_maps(self.trace.array(cell.tensor)) else None

    def map_of_factor(self, factor: Factor) -> int | None:
        """The map that holds the last of a factor's cells. If all are padding, the step's own."""
        assert factor.tensor is not None and factor.places is not None
        array, last = self.trace.array(factor.tensor), int(factor.places.max(initial=-1))
        if not has_maps(array):
            return None
        return last // array[0].size if last >= 0 else self.frame.at[0] % len(array)

    def name(self, tensor: ArrayRef, channel: int | None = None) -> str:
        many = channel is not None and len(self.trace.array(tensor)) > 1
        which = f", map {channel}" if many else ""
        if tensor.role == "input_grad":
            sources = self.trace[tensor.layer].sources
            source = sources[int(tensor.key)]
            # Where there are other paths, this is only a share of that layer's gradient.
            is_whole = len(sources) == len(self.trace.architecture.readers(source)) == 1
            return f"{source} gradient{which}" if is_whole else f"To {source}{which}"
        if tensor.role in ("param", "param_grad"):
            return str(tensor)
        if tensor.is_gradient:
            return f"{tensor}{which}"
        name = "Input" if tensor.layer == INPUT else tensor.layer
        if channel is None or not many:
            return name
        return f"{name}, {channel_name(self.trace.network, tensor.layer, channel)}"

    def panel(
        self, area: QRectF, sheet: Sheet, marked: Index | None = None
    ) -> tuple[Panel, QRectF]:
        """Draw a sheet and mark a cell of it. Gives the mark, or else the whole panel's place."""
        panel = draw_panel(self.canvas, area, sheet)
        place = None if marked is None else panel.locate(marked)
        return panel, mark(self.canvas, place) if place else panel.rect

    def tiles(self, shape: Shape, area: QRectF) -> Array:
        """Places for a whole array, laid out to fill a panel."""
        return tiled(shape, round(area.width() / (area.height() - LINE - LEGEND), 1))

    def matrix(self, area: QRectF, grid: Grid) -> QRectF:
        """A titled grid, stretched to fill the area."""
        rows, columns = grid.values.shape
        rect = QRectF(
            0, 0, min(area.width(), 64 * columns), min(area.height() - LINE - LEGEND, 40 * rows)
        )
        rect.moveCenter(area.center())
        title = QRectF(area.left(), rect.top() - LINE - 1, area.width(), LINE)
        self.canvas.text(title, grid.title, colour=self.theme.muted)
        draw_grid(self.canvas, rect, grid, gaps=False)
        draw_legend(
            self.canvas,
            QRectF(area.center().x() - 90, rect.bottom() + 2, 180, LEGEND - 2),
            grid.scale,
        )
        return rect

    def equation(self, line: Line, always: bool = False, under: QRectF | None = None) -> QRectF:
        """At the foot, under the middle or another part, once the step's terms have arrived."""
        under = under or self.middle
        rect = QRectF(under.left(), self.rect.bottom() - EQUATION, under.width(), EQUATION)
        self.canvas.landmarks["equation"] = rect
        return draw_line(self.canvas, rect, line) if always or self.frame.finished else rect

    def connect(self, equation: QRectF, marked: QRectF) -> None:
        """Join the equation to a cell in a side panel, by way of the gutter between them."""
        if not self.frame.finished:
            return
        to_right = marked.left() > equation.left()
        gutter = self.middle.right() + GUTTER / 2 if to_right else self.middle.left() - GUTTER / 2
        start = equation.right() + 6 if to_right else equation.left() - 6
        end = marked.left() if to_right else marked.right()
        low, high = equation.center().y(), marked.center().y()
        corners = (start, low), (gutter, low), (gutter, high), (end, high)
        draw_leader(self.canvas, [QPointF(*corner) for corner in corners])

    def lead(self, box: QRectF, marked: QRectF) -> None:
        """Join a box in the middle to a cell in a side panel."""
        if marked.left() > box.left():
            start, edge, end = box.right() + 3, min(self.right.left(), marked.left()), marked.left()
        else:
            start, edge, end = (
                box.left() - 3,
                max(self.left.right(), marked.right()),
                marked.right(),
            )
        level = marked.center().y()
        curve = curve_between(QPointF(start, box.center().y()), QPointF(edge, level))
        draw_leader(self.canvas, [*curve, QPointF(end, level)])

    def shown(self, cell: Cell, label: str = "") -> Shown:
        return shown_cell(self.frame, cell, label)


def _panel_side(rect: QRectF, frame: Frame) -> float:
    """The maps give way to the numbers of a wide filter, such as LeNet's 5 × 5."""
    side = max(160, min(rect.height() - LINE - LEGEND, 0.21 * rect.width()))
    if frame.segment.scene in ALONG_A_SIGNAL and frame.record.input.shape[1:-1] == (1,):
        return 0.25 * rect.width()
    needed = width_for_numbers(frame)
    if 0 < needed <= rect.width():
        return min(side, SMALLEST_PANEL + (rect.width() - needed) / 2)
    return side


def width_for_numbers(frame: Frame) -> int:
    """The least in which a filter's numbers can be read. 0 for a scene without a filter."""
    if frame.segment.scene not in MIDDLES:
        return 0
    each_column, the_rest = MIDDLES[frame.segment.scene]
    middle = each_column * window_of(frame.record).size[1] + the_rest
    return middle + 2 * (SMALLEST_PANEL + GUTTER + 8)


def nearest_step(window: Window, first: int) -> Callable[[Index], Index]:
    """For a cell of the input, the step whose window is centred nearest to it."""

    def nearest(axis: Axis, cell: int) -> int:
        start = cell + axis.before - (axis.span - 1) / 2
        return min(max(round(start / axis.stride), 0), axis.positions - 1)

    return lambda at: (first, nearest(window.rows, at[1]), nearest(window.columns, at[2]))
