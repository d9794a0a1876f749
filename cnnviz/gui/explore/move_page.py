"""Sliders that shift, rotate, scale and speckle the prepared input."""

from functools import partial

import msgspec
from PySide6.QtWidgets import QWidget

from cnnviz.core.edits import Distortion
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Slider, button, column, label
from cnnviz.story.numbers import number

# The field, its title, its tooltip, the slider's ends, a notch's worth, and its unit.
SLIDERS = (
    ("right", "Right", "Shift the input sideways", (-14, 14), 1, " px"),
    ("down", "Down", "Shift the input up or down", (-14, 14), 1, " px"),
    ("turn", "Rotate", "Turn the input clockwise", (-180, 180), 1, "°"),
    ("scale", "Scale", "Shrink or enlarge the input", (30, 200), 0.01, "%"),
    ("noise", "Noise", "Add random noise to every pixel", (0, 100), 0.01, "%"),
)


def _with_unit(unit: str, value: int) -> str:
    return number(value) + unit


class MovePage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        self.sliders: dict[str, Slider] = {}
        for field, title, tip, ends, notch, unit in SLIDERS:
            write = partial(_with_unit, unit)
            self.sliders[field] = Slider(
                title, tip, ends, partial(self._move, field, notch), write, (46, 48)
            )
            self.sliders[field].released.connect(lambda: self.bench.history.end_gesture())
        self.reset = button(
            "Reset",
            "Put the input back as it was",
            lambda: self.bench.change("Reset the input", distortion=Distortion(), pixels=()),
        )
        hint = label(
            "These act after tidying, which would otherwise undo them.", "muted", wrap=True
        )
        self.setLayout(column(*self.sliders.values(), self.reset, hint, None, spacing=5))
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _move(self, field: str, notch: float, value: int) -> None:
        distortion = msgspec.structs.replace(
            self.bench.setup.distortion, **{field: round(value * notch, 2)}
        )
        self.bench.change("Move the input", field, distortion=distortion)

    def _refresh(self) -> None:
        setup = self.bench.setup
        half = max(1, max(setup.network.input_shape[1:]) // 2)
        for field, _, _, _, notch, unit in SLIDERS:
            slider = self.sliders[field]
            if unit == " px":
                slider.set_ends(-half, half)
            slider.show_value(round(getattr(setup.distortion, field) / notch))
        self.reset.setEnabled(setup.distortion != Distortion() or bool(setup.pixels))
