"""“What the network sees”: the prepared input, and the ways to change how it is prepared."""

from collections.abc import Hashable
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.analysis.spots import has_spots
from cnnviz.core.terms import PICTURE, Cell
from cnnviz.gui.explore.adjust_dialog import adjust, open_adjust_dialog
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, check_box, column, label, row
from cnnviz.paint.canvas import Canvas, Hit, cell_rect
from cnnviz.paint.maps import mark
from cnnviz.paint.marks import Marked, draw_marks
from cnnviz.paint.overlay import draw_field, field_of
from cnnviz.story.numbers import full


class InputPicture(Painted):
    """The input, with the receptive field of whatever is pointed at."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "What the network sees")
        session.pass_changed.connect(self.update_if_changed)
        session.pointed_changed.connect(self.update_if_changed)

    def appearance(self) -> Hashable:
        """A changed weight leaves it as it is, unless boxes or a mask lie on it."""
        story, network = self.bench.story, self.bench.setup.network
        pixels: Hashable = hash(story.trace.input.tobytes()) if story else None
        pixels = story if has_spots(network) else pixels
        return pixels, network.preparation, network.architecture, self.session.pointed_cell

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        scales = self.session.scales
        place = rect.adjusted(1, 1, -1, -1)
        if scales:
            trace = scales.trace
            place = canvas.picture(place, scales.picture_colours(canvas.theme))

            def hit(row: int, across: int) -> Hit:
                values = ", ".join(map(full, trace.input[:3, row, across].tolist()))
                cell = Cell(PICTURE, (0, row, across))
                name = str(cell) if len(trace.input) == 1 else f"input[:, {row}, {across}]"
                return Hit(f"{name} = {values}", cell)

            if has_spots(trace.network):
                draw_marks(
                    canvas,
                    place,
                    Marked(trace.network.task, trace.network.class_names, answer=trace.answer),
                )
            canvas.spots.add_grid(place, trace.input.shape[1:], hit)
        canvas.outline(place, canvas.theme.border, 1)
        cell = self.session.pointed_cell
        if scales and cell and cell.tensor == PICTURE:
            mark(canvas, cell_rect(place, scales.trace.input.shape[1:], *cell.at[1:]))
        elif scales and cell and (field := field_of(scales.trace, cell)) is not None:
            draw_field(canvas, place, field)


class Sees(QWidget):
    """The input as the network gets it, with the ways to change how it is prepared."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        self.picture = InputPicture(session)
        self.summary = label(kind="muted", wrap=True)
        self.summary.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.summary.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.tidy = check_box(
            "Tidy up input",
            "Find the ink, crop it and centre it, as in the training pictures",
            lambda on: adjust(session, "Tidy up input", tidy=None if on else False),
        )
        self.adjust = button(
            "Adjust…",
            "See each stage, and crop, rotate or invert",
            partial(open_adjust_dialog, session, self),
            "flat",
        )
        beside = column(self.summary, self.tidy, spacing=2)
        beside.setStretch(0, 1)
        self.setLayout(
            column(
                row(label("What the network sees", "title"), None, self.adjust, spacing=0),
                row(self.picture, beside, spacing=8),
                spacing=2,
            )
        )
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        setup, outcome = self.bench.setup, self.bench.outcome
        preparation, prepared = setup.network.preparation, outcome and outcome.prepared
        self.summary.setText(prepared.summary if prepared else "")
        adjustable = bool(prepared and prepared.stages)
        self.adjust.setEnabled(adjustable)
        self.tidy.setVisible(bool(preparation and preparation.tidy))
        self.tidy.setEnabled(adjustable)
        self.tidy.setChecked(setup.adjustments.tidy is not False)
