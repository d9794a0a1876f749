"""The strip under a sheet, with just the sliders that its step uses."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QWidget

from cnnviz.course.lessons.controls import DIALS, UPDATE, turning
from cnnviz.course.lessons.readings import read
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.setups import change_setup
from cnnviz.course.lessons.state import State
from cnnviz.gui.widgets import Slider, button, row
from cnnviz.paint.canvas import text_width

if TYPE_CHECKING:
    from cnnviz.gui.learn.director import Director

TYPE_SIZE = 17


class Dials(QWidget):
    """A step's sliders and Update button. Each makes the same change that a lesson could."""

    def __init__(self, director: "Director") -> None:
        super().__init__()
        self.director, self.bench = director, director.bench
        self.sliders: dict[str, Slider] = {}
        for name, dial in DIALS.items():
            widths = round(text_width(dial.title, TYPE_SIZE)) + 10, 64
            ends, on_move = (0, len(dial.values) - 1), partial(self._turn, name)
            slider = self.sliders[name] = Slider(
                dial.title, dial.tip, ends, on_move, dial.text_at, widths
            )
            slider.setMaximumWidth(640)
            slider.hide()
            slider.released.connect(lambda: self.bench.history.end_gesture())
        tip = "Move every weight one step against its gradient"
        self.step = button("Update", tip, partial(self._make, Change(updates=1), None), "primary")
        layout = row(None, *self.sliders.values(), self.step, None, margins=6, spacing=28)
        for slider in self.sliders.values():
            layout.setStretchFactor(slider, 100)
        self.setLayout(layout)
        self.setStyleSheet(f"* {{ font-size: {TYPE_SIZE}px }}")

    def follow(self, state: State) -> None:
        names = state.controls
        self.setVisible(bool(names))
        self.step.setVisible(UPDATE in names)
        # Make room before taking it, or the window would grow.
        for name, slider in sorted(self.sliders.items(), key=lambda pair: pair[0] in names):
            slider.setVisible(name in names)
            if name in names and state.outcome.story:
                value = np.asarray(read(name, state, self.director.lesson))
                slider.show_value(int(np.abs(np.array(DIALS[name].values) - value).argmin()))

    def _turn(self, name: str, notch: int) -> None:
        if state := self.director.observe():
            self._make(turning(name, DIALS[name].values[notch], state), name)

    def _make(self, change: Change, gesture: object) -> None:
        bench, focus = self.bench, self.bench.focus
        with self.director.session.attempt():
            bench.put("Change", change_setup(bench.setup, change, self.director.lesson), gesture)
        if focus.cell and not bench.focus.cell:  # The map has shrunk from under the window.
            corner = focus.cell._replace(at=(0,) * len(focus.cell.at))
            bench.look(focus=focus._replace(cell=corner))
