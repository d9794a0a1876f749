"""Choosing the input: the pad with its buttons, and what the network sees of it."""

from collections.abc import Hashable
from functools import partial

from PIL.ImageQt import ImageQt
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QIcon, QPixmap, QResizeEvent
from PySide6.QtWidgets import QMenu, QSizePolicy, QWidget

from cnnviz.core.analysis.spots import has_spots
from cnnviz.core.terms import PICTURE, Cell
from cnnviz.files.samples import Sample, misread_samples, samples_for
from cnnviz.gui.explore.adjust_dialog import adjust, open_adjust_dialog
from cnnviz.gui.explore.marked_pad import MarkedPad
from cnnviz.gui.explore.pad import Pad
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import add_item, button, check_box, column, label, literal, menu_button, row
from cnnviz.paint.canvas import Canvas, Hit, cell_rect
from cnnviz.paint.maps import mark
from cnnviz.paint.marks import Marked, draw_marks
from cnnviz.paint.overlay import draw_field, field_of
from cnnviz.story.numbers import full
from cnnviz.workbench.explore import commands


class ShapeHolder(QWidget):
    """Keeps a pad in its shape, or anything else square, and as large as there is room for."""

    def __init__(self, child: Painted) -> None:
        super().__init__()
        self.child = child
        child.setParent(self)
        self.setMinimumSize(110, 110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        child.session.pass_changed.connect(self._place_child)

    def sizeHint(self) -> QSize:
        return self.child.sizeHint()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_child()

    def _place_child(self) -> None:
        aspect = self.child.aspect if isinstance(self.child, Pad) else 1
        width = min(self.width(), round(self.height() * aspect))
        self.child.setGeometry((self.width() - width) // 2, 0, width, round(width / aspect))


class InputPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.pad = MarkedPad(session)
        self.pad.setObjectName("pad")
        self.clear = button(
            "Clear", "Empty the pad (Delete)", lambda: commands.draw(self.bench, ())
        )
        self.clear.setObjectName("clear")
        self.undo = button("Undo", "Take back the last stroke or change (Ctrl+Z)", self.bench.undo)
        self.erase = button("Erase", "Rub out instead of drawing")
        self.erase.setCheckable(True)
        self.erase.toggled.connect(lambda on: setattr(self.pad, "erasing", on))
        self.clear.clicked.connect(lambda: self.erase.setChecked(False))
        opener = button(
            "Open image…",
            "Open a picture; or drop or paste one",
            partial(session.input_wanted.emit, "picture"),
        )
        self.samples = menu_button("Samples", "Try a ready picture", partial(fill_samples, session))
        self.setLayout(
            column(
                ShapeHolder(self.pad),
                row(self.clear, self.undo, self.erase, spacing=4),
                row(opener, self.samples, spacing=4),
                spacing=5,
            )
        )
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.undo.setEnabled(bool(self.bench.history.past))
        self.erase.setEnabled(bool(self.bench.setup.strokes) or self.erase.isChecked())


def fill_samples(session: Session, menu: QMenu) -> None:
    setup = session.bench.setup
    groups: dict[str, QMenu] = {}
    samples = samples_for(setup.network)
    if len({sample.group for sample in samples}) == 1:
        groups[samples[0].group] = menu
    for sample in samples:
        if sample.group not in groups:
            groups[sample.group] = menu.addMenu(literal(sample.group))
        _add_sample(session, groups[sample.group], sample)
    if "MNIST test digits" in groups and not setup.is_heavy:
        misread = menu.addMenu("Misread by this network")
        misread.aboutToShow.connect(partial(_fill_misread, session, misread))


def _fill_misread(session: Session, menu: QMenu) -> None:
    if menu.isEmpty():
        for sample in misread_samples(session.bench.setup.live_network, most=8):
            _add_sample(session, menu, sample)
    if menu.isEmpty():
        add_item(menu, "It reads all the hard ones correctly", lambda: None, enabled=False)


def _add_sample(session: Session, menu: QMenu, sample: Sample) -> None:
    add_item(menu, sample.title, partial(commands.open_sample, session.bench, sample))
    if sample.image:
        thumbnail = sample.image.convert("RGB").resize((32, 32))
        menu.actions()[-1].setIcon(QIcon(QPixmap.fromImage(ImageQt(thumbnail).copy())))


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
