"""A small network all at once, with its numbers written in: values, and going back, gradients."""

from PySide6.QtCore import QRectF

from cnnviz.core.analysis.receptive_field import fields_by_layer
from cnnviz.core.terms import INPUT, PICTURE
from cnnviz.course.lessons.state import State
from cnnviz.gui.learn.figures.figure import LessonFigure
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.chain.row import ROOMY, ChainRow
from cnnviz.paint.scales import Scales


class MapsFigure(LessonFigure):
    """A small network's whole pass, with its numbers written out."""

    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        trace, cell = state.story.trace, state.place.focus.cell
        scales = self.session.scales or Scales(trace)
        if state.frame.segment.phase == "backward":
            upper = rect.adjusted(0, 0, 0, -rect.height() / 2)
            row = ChainRow(canvas, upper, scales, ROOMY)
            row.draw(upper, backward=False)
            row.draw(upper.translated(0, upper.height()), backward=True)
            return "Above, the values on their way forward. Below, their gradients on the way back."
        reach = {}
        if cell and cell.tensor.role == "output":
            reach = fields_by_layer(trace.network.architecture, cell.tensor.layer, cell.at)
        ChainRow(canvas, rect, scales, ROOMY).draw(rect, backward=False, reach=reach)
        if not reach or (cell and cell.tensor == PICTURE):
            return "Click a cell to outline everything that it is worked out from."
        rows, columns = reach[INPUT].any(axis=(0, 2)).sum(), reach[INPUT].any(axis=(0, 1)).sum()
        return f"{cell} depends on {rows} × {columns} pixels of the input, and on no others."
