"""A wire diagram: a nudge travels from one number to the loss, and is multiplied on the way."""

from PySide6.QtCore import QPointF, QRectF, QSizeF

from cnnviz.core.analysis.gradient_check import gradient_of
from cnnviz.core.terms import LOSS, Cell
from cnnviz.course.lessons.wires import Wire, gains, wires_from
from cnnviz.gui.learn.figures.sheet.pieces import Piece
from cnnviz.gui.learn.figures.sheet.sources import Sources, short
from cnnviz.paint.canvas import Canvas, Hit, text_width

NUDGE = 0.01
REPLAY = ("replay", "")
NODE, PITCH = QSizeF(64, 44), 124


class WiresPiece(Piece):
    """Each number on the way has its name above it, and below it how far the nudge moves it."""

    is_elastic = True

    def __init__(self, start: Cell, sources: Sources, phase: float) -> None:
        """`phase` is how far the nudge has travelled, from 0 to 1."""
        self.start, self.sources, self.trace, self.phase = start, sources, sources.trace, phase
        self.layers = wires_from(self.trace, start)
        self.gains = gains(self.layers)
        ends = ([wire.end for wire in wires] for wires in self.layers)
        self.columns = [[start], *(list(dict.fromkeys(cells)) for cells in ends)]
        # The loss's change is the gradient in all but name.
        self.hides_total = sources.is_empty(gradient_of(start))

    def size(self, unit: float) -> QSizeF:
        return QSizeF(130 * len(self.columns), PITCH * max(map(len, self.columns)))

    def draw(self, canvas: Canvas) -> None:
        canvas.landmarks["wires"] = self.rect
        canvas.spots.add(self.rect, Hit(action=REPLAY))
        travelled = self.phase * len(self.layers)
        for number, wires in enumerate(self.layers):
            for wire in wires:
                self._draw_wire(canvas, wire, travelled - number)
        for number, cells in enumerate(self.columns):
            for cell in cells:
                self._draw_node(canvas, cell, has_arrived=travelled >= number)

    def _centre(self, cell: Cell) -> QPointF:
        number = next(n for n, cells in enumerate(self.columns) if cell in cells)
        cells, rect = self.columns[number], self.rect
        pitch = min(rect.height() / len(cells), 1.5 * PITCH)
        inner = min(rect.width() - 190, 300 * len(self.layers))
        return QPointF(
            rect.center().x() + inner * (number / len(self.layers) - 0.5),
            rect.center().y() + pitch * (cells.index(cell) - (len(cells) - 1) / 2),
        )

    def _hides_slope(self, wire: Wire) -> bool:
        return wire.end.tensor == LOSS and self.sources.is_empty(gradient_of(wire.start))

    def _draw_wire(self, canvas: Canvas, wire: Wire, travelled: float) -> None:
        theme, half = canvas.theme, QPointF(NODE.width() / 2, 0)
        start, end = self._centre(wire.start) + half, self._centre(wire.end) - half
        is_live = self.gains[wire.start] * wire.slope != 0
        canvas.line([start, end], theme.muted, 2.5 if is_live else 1, dashed=not is_live)
        if 0 < travelled < 1 and self.gains[wire.start]:
            # Its size shows the multiplication, which happens halfway.
            gain = self.gains[wire.start] * (wire.slope if travelled > 0.5 else 1)
            radius = min(6 * abs(gain) ** 0.5, 20)
            canvas.dot(start + (end - start) * travelled, theme.amber, radius)
        words = "× ?" if self._hides_slope(wire) else f"× {short(wire.slope)}"
        chip = QRectF(0, 0, text_width(words, 18, True) + 14, 30)
        chip.moveCenter((start + end) * 0.5)
        colour = theme.backward if wire.end.tensor == LOSS else theme.update
        canvas.fill(chip, theme.panel, 8)
        canvas.outline(chip, colour, 1.5, 8)
        canvas.text(chip, words, 18, colour, True)

    def _draw_node(self, canvas: Canvas, cell: Cell, has_arrived: bool) -> None:
        theme, box = canvas.theme, QRectF(QPointF(), NODE)
        box.moveCenter(self._centre(cell))
        canvas.fill(box, theme.soft, 8)
        canvas.outline(box, theme.amber if cell == self.start else theme.muted, 2, 8)
        canvas.text(box, "?" if self.sources.is_empty(cell) else short(self.trace.value(cell)), 20)
        line = QRectF(box.center().x() - 110, box.top() - 25, 220, 22)
        is_crowded = len(self.columns) > 4 and len(cell.at) > 1
        if box.center().y() > self.rect.center().y() + 1:  # Above, the wires are in the way.
            line.moveTop(box.bottom() + 26)
        canvas.text(line, str(cell.tensor if is_crowded else cell), 16, bold=True)
        if has_arrived:
            line.moveTop(box.bottom() + 4)
            for words in self._change_of(cell):
                canvas.text(line, words, 17, theme.loss, True)
                line.translate(0, 22)

    def _change_of(self, cell: Cell) -> list[str]:
        """Where paths meet, their shares come first."""
        arriving = [wire for wires in self.layers for wire in wires if wire.end == cell]
        if cell.tensor == LOSS and (self.hides_total or any(map(self._hides_slope, arriving))):
            return ["moves by ?"]
        total = _signed(NUDGE * self.gains[cell])
        if len(arriving) < 2:
            return [f"nudge {total}" if cell == self.start else total]
        shares = (_signed(NUDGE * self.gains[wire.start] * wire.slope) for wire in arriving)
        return [*shares, f"= {total}"]


def _signed(change: float) -> str:
    return f"{change:+.3g}".replace("-", "−") if change else "0"
