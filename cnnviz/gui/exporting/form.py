"""The export dialog's choices. Only those that apply are shown."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace as changed
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QWidget

from cnnviz.export import choices
from cnnviz.export.choices import ARRAYS, LAYER_ARRAYS, RAW_FORMATS
from cnnviz.export.films import Film
from cnnviz.gui.exporting.order import FIELDS, TRAINING, Order, Subject
from cnnviz.gui.widgets import Choice, check_box, describe, label

GROUNDS = {ground: ground.capitalize() for ground in choices.GROUNDS}
# The part of the order that it belongs to, its title, tooltip, ends, decimals, step and unit.
NUMBERS: dict[str, tuple[str, str, str, tuple[float, float], int, float, str]] = {
    "scale": ("look", "Scale", "Pixels to one of the window's", choices.SCALES, 2, 0.5, " ×"),
    "width": ("pace", "Width", "The animation's width", choices.WIDTHS, 0, 80, " pixels"),
    "height": ("pace", "Height", "The animation's height", choices.HEIGHTS, 0, 40, " pixels"),
    "seconds": ("pace", "Length", "How long one loop lasts", choices.SECONDS, 1, 1, " s"),
    "fps": ("pace", "Rate", "Frames a second", choices.FRAME_RATES, 0, 5, " frames a second"),
}
TICKS = {
    "labels": ("Labels", "Titles, captions and the maps' numbers"),
    "legend": ("Legend", "The colour scale"),
    "per_map": ("A colour scale for each map", "Faint maps become clear, but cannot be compared"),
}


class Form(QWidget):
    edited = Signal()

    def __init__(self, subject: Subject, order: Order) -> None:
        super().__init__()
        self.subject, self.order = subject, order
        self.choices = {
            name: Choice(title, tip, partial(self._choose, name))
            for name, (title, tip) in FIELDS.items()
        }
        self.ground = Choice("Ground", "What lies behind", partial(self._set, "look", "ground"))
        self.numbers = {name: self._number(name) for name in NUMBERS}
        self.ticks = {
            name: check_box(title, tip, partial(self._set, "look", name))
            for name, (title, tip) in TICKS.items()
        }
        self._rows = rows = QFormLayout(self)
        rows.setContentsMargins(0, 0, 0, 0)
        rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for widget in (*self.choices.values(), self.ground, *self.numbers.values()):
            title = label(widget.accessibleName(), "muted")
            title.setFixedWidth(52)
            rows.addRow(title, widget)
            widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        for tick in self.ticks.values():
            rows.addRow("", tick)
        self.choices["kind"].setMaxVisibleItems(20)
        self.setFixedWidth(320)
        self._show()

    def show_film(self, film: Film) -> None:
        """Fills in what was left to suit the film."""
        pace = self.order.pace
        width, height = film.pixels(pace)
        self._show_numbers(width=width, height=height, seconds=pace.seconds or film.seconds)

    def _number(self, name: str) -> QDoubleSpinBox:
        part, title, tip, ends, decimals, step, unit = NUMBERS[name]
        box = QDoubleSpinBox(decimals=decimals, singleStep=step)
        box.setKeyboardTracking(False)
        box.setRange(*ends)
        box.setSuffix(unit)
        describe(box, title, tip)
        kind: Callable[[float], float] = float if decimals else int
        box.valueChanged.connect(lambda value: self._set(part, name, kind(value)))
        return box

    def _choose(self, name: str, value: Any) -> None:
        if name == "kind":
            self._put(self.subject.of_kind(self.order, value))
        else:
            self._put(changed(self.order, **{name: value}))

    def _set(self, part: str, name: str, value: Any) -> None:
        self._put(
            changed(self.order, **{part: changed(getattr(self.order, part), **{name: value})})
        )

    def _put(self, order: Order) -> None:
        self.order = self.subject.settled(order)
        self._show()
        self.edited.emit()

    def _show(self) -> None:
        order, show = self.order, self._rows.setRowVisible
        for name, choice in self.choices.items():
            options = self.subject.options(order, name)
            choice.show_options(options, getattr(order, name))
            show(choice, bool(options))
        painted, is_chart = order.ending not in RAW_FORMATS, order.kind.startswith("chart:")
        has_sheet = order.kind in ARRAYS or order.kind == TRAINING
        self.ground.show_options(GROUNDS, order.look.ground)
        show(self.ground, painted)
        for name, box in self.numbers.items():
            show(box, order.ending == "png" if name == "scale" else order.is_film)
        self._show_numbers(scale=order.look.scale, fps=order.pace.fps)
        applies = {
            "labels": not is_chart and order.kind != "overview",
            "legend": has_sheet,
            "per_map": not is_chart and (order.kind in LAYER_ARRAYS or order.kind not in ARRAYS),
        }
        for name, tick in self.ticks.items():
            tick.setChecked(getattr(order.look, name))
            show(tick, painted and applies[name])

    def _show_numbers(self, **values: float) -> None:
        for name, value in values.items():
            if self.numbers[name].value() != value:
                with QSignalBlocker(self.numbers[name]):
                    self.numbers[name].setValue(value)
