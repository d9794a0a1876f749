"""The selected number: change it, or ask about it. Every number can be reached here by keyboard."""

import re
from functools import partial

from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from cnnviz.core.analysis.gradient_check import can_nudge, gradient_of
from cnnviz.core.arrays import shape_text
from cnnviz.core.edits import CLASSIC_FILTERS
from cnnviz.core.network import Trace
from cnnviz.core.terms import LOSS, PICTURE, ArrayRef, Cell
from cnnviz.errors import UserError
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import (
    Choice,
    add_item,
    button,
    check_box,
    column,
    describe,
    label,
    menu_button,
    row,
)
from cnnviz.story.frame import Focus
from cnnviz.story.numbers import full, parse_number
from cnnviz.story.story import Story
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.questions import filter_target, nudge_target


class EditPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.array = Choice("Array", "Which array the number is in", self._pick_array)
        self.index, self.value = QLineEdit(), QLineEdit()
        describe(
            self.index, "Index", "The number's place, counted from 0. Press Enter to select it."
        )
        describe(self.value, "Value", "Weights, biases and pixels can be changed. Press Enter.")
        self.index.returnPressed.connect(self._pick_index)
        self.value.editingFinished.connect(self._set_value)
        self.source = button(
            "Where from?", "Go to this number's arithmetic", lambda: self._follow(False)
        )
        self.gradient = button(
            "Gradient", "Go to this number's gradient", lambda: self._follow(True)
        )
        self.nudge = button(
            "Check by nudging",
            "Measure this number's gradient the slow way",
            lambda: self.bench.look(mode="nudge"),
        )
        self.classic = menu_button(
            "Classic filter", "Swap in a well-known filter", partial(fill_classic_filters, session)
        )
        self.on = check_box("On", "Switch this channel on or off", self._switch)
        self.detects = button(
            "What does it detect?",
            "Pictures that excite this channel most",
            lambda: self.bench.look(mode="detects"),
        )
        titles = label("Index", "muted"), label("Value", "muted")
        for title in titles:
            title.setFixedWidth(38)
        self.setLayout(
            column(
                self.array,
                row(titles[0], self.index),
                row(titles[1], self.value),
                row(self.source, self.gradient, spacing=4),
                self.nudge,
                row(self.classic, self.on),
                self.detects,
                None,
                spacing=4,
            )
        )
        self._shown: tuple[Story, Cell] | None = None
        session.place_changed.connect(self.refresh)

    @property
    def cell(self) -> Cell | None:
        frame = self.bench.frame
        return (frame.focus.cell or frame.cell) if frame else None

    def showEvent(self, event: object) -> None:
        self.refresh()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        frame, cell = self.bench.frame, self.cell
        self.setEnabled(frame is not None)
        if frame is None or cell is None:
            self._shown = None
            self.value.clear()
            return
        trace, target = frame.trace, filter_target(frame)
        # These may follow the step while the selected number stays.
        self.nudge.setEnabled(nudge_target(frame) is not None)
        for control in (self.on, self.detects):
            control.setEnabled(target is not None)
        self.on.setChecked(target is not None and not commands.is_off(self.bench.setup, *target))
        self.classic.setEnabled(bool(target and trace[target[0]].layer.has_filters))
        if self._shown == (frame.story, cell):
            return
        # Passes with one timeline have the same arrays.
        listed = self._shown and (self._shown[0].timeline, self._shown[1].tensor)
        if listed != (frame.story.timeline, cell.tensor):
            names = {tensor: str(tensor) for tensor in (*_arrays(trace), cell.tensor)}
            self.array.show_options(names, cell.tensor)
        self._shown = frame.story, cell
        if (index := ", ".join(map(str, cell.at))) != self.index.text():
            self.index.setText(index)
        self.value.setText(full(trace.value(cell)))
        self.value.setReadOnly(not can_nudge(cell))
        self.source.setEnabled(frame.story.position_of(cell) is not None)
        self.gradient.setEnabled(
            cell.tensor.role in ("output", "param") and trace.has(gradient_of(cell))
        )

    def start_typing(self) -> None:
        self.refresh()
        self.value.setFocus()
        self.value.selectAll()

    def _select(self, cell: Cell) -> None:
        self.bench.look(focus=Focus(cell))

    def _pick_array(self, tensor: ArrayRef) -> None:
        if self.bench.story:
            self._select(Cell(tensor, (0,) * self.bench.story.trace.array(tensor).ndim))

    def _pick_index(self) -> None:
        story, cell = self.bench.story, self.cell
        if story and cell:
            with self.session.attempt():
                wanted = Cell(
                    cell.tensor, tuple(map(int, re.findall(r"-?[0-9]{1,9}", self.index.text())))
                )
                if not story.trace.has(wanted):
                    shape = shape_text(story.trace.array(cell.tensor).shape) or "one number"
                    raise UserError(f"There is no {wanted}: it is {shape}, counted from 0.")
                self._select(wanted)

    def _set_value(self) -> None:
        # The cell whose value was being edited, which a click may just have moved on from.
        if self._shown and self.value.isModified():
            cell = self._shown[1]
            self.value.setModified(False)
            self._shown = None
            with self.session.attempt():
                commands.set_number(self.bench, cell, parse_number(self.value.text()))
            self.refresh()
            self.value.selectAll()  # The next number replaces it.

    def _follow(self, to_gradient: bool) -> None:
        if cell := self.cell:
            self.bench.follow(gradient_of(cell) if to_gradient else cell)

    def _switch(self, on: bool) -> None:
        if (frame := self.bench.frame) and (target := filter_target(frame)):
            commands.switch_channel(self.bench, *target, on)


def fill_classic_filters(
    session: Session, menu: QMenu, target: tuple[str, int] | None = None
) -> None:
    frame = session.bench.frame
    target = target or (filter_target(frame) if frame else None)

    def use(name: str) -> None:
        with session.attempt():
            if target:
                commands.use_classic_filter(session.bench, *target, name)

    for name in CLASSIC_FILTERS:
        add_item(menu, name, partial(use, name))


def _arrays(trace: Trace) -> list[ArrayRef]:
    tensors = [PICTURE]
    for record in trace:
        tensors += [ArrayRef(record.name, "param", key) for key in record.params]
        tensors.append(ArrayRef(record.name))
    gradients = [gradient_of(Cell(tensor)).tensor for tensor in tensors]
    return [tensor for tensor in (*tensors, LOSS, *gradients) if trace.find(tensor) is not None]
