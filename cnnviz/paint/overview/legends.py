"""The legends under the overview's columns: one for each run of them that shares a scale."""

from collections.abc import Callable, Hashable
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import QRectF

from cnnviz.core.terms import INPUT, PICTURE, ArrayRef
from cnnviz.paint.canvas import SMALL, Canvas, fitting, text_width
from cnnviz.paint.legend import ENDS, legend_texts, worded_texts
from cnnviz.paint.overview.columns import FOOTER, MARGIN, Column, Layout
from cnnviz.paint.overview.stacks import scales_for
from cnnviz.paint.scales import Scale, Scales, ramp_image


class _Coloured(NamedTuple):
    column: Column
    tensor: ArrayRef
    scale: Scale
    # Each of its maps has a scale of its own.
    is_own: bool

    @property
    def shared(self) -> Hashable:
        """Equal for neighbours that need only one legend."""
        slot, scale = self.column.slot, self.scale.signed
        if slot.lanes > 1:
            return None
        if self.is_own:  # Folded stages say that together.
            return slot.path[:1] if slot.path[1:] else (), scale.ramp
        return slot.path[:1], scale


def draw_legends(
    canvas: Canvas, layout: Layout, scales: Scales, tensor_of: Callable[[Column], ArrayRef]
) -> None:
    def coloured(column: Column) -> _Coloured:
        tensor = tensor_of(column)
        is_own = column.name != INPUT and scales_for(scales, column).has_own_scales(tensor)
        return _Coloured(column, tensor, scales.of(tensor), is_own)

    columns = (coloured(column) for column in layout.columns.values() if not column.bars)
    for shared, alike in groupby(columns, lambda each: each.shared):
        if shared is None:
            continue
        first, *_ = run = list(alike)
        left, right = first.column.content.left(), run[-1].column.content.right()
        right = min(right, layout.request.width - MARGIN) if layout.sheet else right
        bar = QRectF(left, layout.request.height - FOOTER + 6, right - left, 4)
        scale = min((each.scale for each in run), key=lambda each: each.low)
        if first.column.name == INPUT and first.column.is_upright:
            continue  # Its words are written, not coloured.
        if first.column.name == INPUT:
            _draw_picture_legend(canvas, bar, scales, first.tensor)
        elif first.is_own:
            wordings = ["each map on its own scale", "each on its own scale", "own scales"]
            if all(each.column.is_partial for each in run):
                start = "" if scale.low else " from 0"
                wordings.insert(0, f"The maps that vary most here, {wordings[1]}{start}")
            _draw_legend(canvas, bar, scale, None, wordings)
        else:
            _draw_legend(canvas, bar, scale, legend_texts(scale))


def _draw_picture_legend(canvas: Canvas, bar: QRectF, scales: Scales, tensor: ArrayRef) -> None:
    """It says whether dark is high, as in a drawing, or low, as in a photo."""
    line = bar.adjusted(-MARGIN + 1, 5, MARGIN - 1, 15)
    if tensor == PICTURE and scales.input_is_colour:
        wordings = ["bright is high", "bright: high"]
        canvas.text(line, fitting(wordings, line.width(), SMALL), SMALL, canvas.theme.muted)
        return
    scale = scales.of(tensor, 0)
    if len(scales.trace.input) > 1 and tensor != PICTURE:
        # Gradients cannot be mixed into one colour picture.
        _draw_legend(canvas, bar, scale, None, ["channel 0"])
    elif scale.ramp in ENDS:
        worded = worded_texts(scale)
        is_wide = text_width("".join(worded), SMALL) + 8 <= bar.width()
        _draw_legend(canvas, bar, scale, worded if is_wide else ENDS[scale.ramp])
    else:
        _draw_legend(canvas, bar, scale, legend_texts(scale))


def _draw_legend(
    canvas: Canvas,
    bar: QRectF,
    scale: Scale,
    ends: tuple[str, str] | None,
    wordings: list[str] | None = None,
) -> None:
    """The colours, and below them the numbers at their ends, or else some words."""
    canvas.fill(bar.adjusted(-1, -1, 1, 1), canvas.theme.border)
    canvas.painter.drawImage(bar, ramp_image(scale.ramp, canvas.theme))
    line, muted = bar.adjusted(0, 5, 0, 15), canvas.theme.muted
    if ends and text_width("".join(ends), SMALL) + 8 <= line.width():
        canvas.text(line, ends[0], SMALL, muted, align="left")
        canvas.text(line, ends[1], SMALL, muted, align="right")
        return
    line.adjust(-4, 0, 4, 0)
    if ends:
        wordings = [ends[1], ends[1].replace(" ", "")]
        if scale.low == -scale.high:
            both = f"±{ends[1].removeprefix('≥ ')}"
            wordings = [f"{both} or more", both] if scale.saturates else [both]
    canvas.text(line, fitting(wordings or [], line.width(), SMALL), SMALL, muted)
