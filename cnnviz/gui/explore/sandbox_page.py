"""The sandbox's parts and their sliders, with the size formula filled in."""

from functools import partial
from typing import Any

import msgspec
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QScrollArea, QWidget

from cnnviz.core.arrays import shape_text
from cnnviz.errors import LayerError, UserError
from cnnviz.files.samples import PHOTOS, sample
from cnnviz.gui.explore.prediction import Detail, SidebarPanel
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Choice, Part, Slider, check_box, column, holder, label, row
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.sandbox import RANGES, Sandbox
from cnnviz.workbench.explore.setup import Source

TITLES = {
    "height": ("Height", "The input's rows: N in the formula"),
    "width": ("Width", "The input's columns: N in the formula"),
    "size": ("Filter", "The filter's side: F in the formula"),
    "stride": ("Stride", "How far the window moves each time: S in the formula"),
    "padding": ("Padding", "Rows and columns of zeros on each side: P in the formula"),
    "dilation": ("Dilation", "How far apart the filter's cells are spread"),
    "filters": ("Filters", "How many filters, and so how many output maps"),
    "pool_size": ("Window", "The side of the patch that becomes one number"),
    "pool_stride": ("Step", "How far pooling's window moves each time: its stride"),
    "units": ("Units", "How many numbers the dense layer gives"),
}
PARTS = {
    "conv": ("Convolution", "Slide filters over the input"),
    "relu": ("ReLU", "Turn negative numbers into 0"),
    "pool": ("Pooling", "Shrink each patch to one number"),
    "dense": ("Dense", "Flatten the maps, and weigh all their numbers together"),
    "loss": ("Loss", "Compare with a target. Without it, backward starts from a typed gradient."),
    "backward": ("Backward", "Work out the gradients"),
    "update": ("Update", "Move the weights against their gradients. It needs a loss and backward."),
}
POOLINGS = {"max": "Largest", "average": "Average"}
LOSSES = {"squared_error": "Squared error", "cross_entropy": "Cross-entropy"}
LARGEST_GRID = 40
# Before each part.
GAP = 8
# In the list of inputs, the picture that the user opened.
OWN = "own picture"


class SandboxPage(SidebarPanel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        # What the controls say, which the bench follows only if it is possible.
        self.wanted = Sandbox()
        self._own: tuple[Source, str] | None = None
        self.source = Choice("Input", "A grid of whole numbers, or a photo", self._pick_source)
        self.colour = check_box(
            "RGB", "Three channels: red, green and blue", lambda on: self._change(None, colour=on)
        )
        self.sliders = {
            field: Slider(title, tip, RANGES[field], partial(self._slide, field), widths=(54, 26))
            for field, (title, tip) in TITLES.items()
        }
        for slider in self.sliders.values():
            slider.released.connect(lambda: self.bench.history.end_gesture())
        self.parts: dict[str, QCheckBox] = {
            name: check_box(title, tip, partial(self._tick, name))
            for name, (title, tip) in PARTS.items()
        }
        self.pooling = Choice(
            "Kind of pooling", "What is kept of each patch", lambda it: self._change(None, pool=it)
        )
        self.loss = Choice(
            "Kind of loss",
            "Cross-entropy adds a softmax, and needs a dense layer",
            self._pick_loss,
        )
        self.right = Choice(
            "Right answer", "The class that should win", partial(commands.choose_label, self.bench)
        )
        self.formula, self.verdict = label(), label(kind="muted", wrap=True)
        self.problem = label(kind="error", wrap=True)
        sliders, parts = self.sliders, self.parts
        conv = [sliders[name] for name in ("size", "stride", "padding", "dilation", "filters")]
        rule = label("Size: ⌊(N − F + 2P) / S⌋ + 1", "muted")
        # The settings of each part, which are shown while it is ticked.
        self._settings = {
            "conv": _group(*conv, rule, self.formula, self.verdict),
            "pool": _group(sliders["pool_size"], sliders["pool_stride"]),
            "dense": sliders["units"],
        }
        self._right_line = _group(_line(label("Right answer", "muted"), self.right))
        self._later_parts = _group(
            *(GAP, parts["relu"]),
            *(GAP, _line(parts["pool"], self.pooling), self._settings["pool"]),
            *(GAP, parts["dense"], self._settings["dense"]),
            *(GAP, _line(parts["loss"], self.loss), self._right_line),
            *(GAP, _line(parts["backward"], parts["update"])),
        )
        for box in parts.values():
            box.setStyleSheet("QCheckBox { font-weight: 600 }")
        top = row(self.source, self.colour)
        top.setStretch(0, 1)
        controls = sliders["height"], sliders["width"], GAP, parts["conv"], self._settings["conv"]
        scrolling = QScrollArea(widgetResizable=True)
        scrolling.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scrolling.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scrolling.setWidget(_group(top, *controls, self._later_parts, None))
        self.setLayout(column(scrolling, self.problem))
        self.setMinimumHeight(360)
        session.pass_changed.connect(self._follow_bench)
        self._follow_bench()

    def show_detail(self, detail: Detail, factor: float) -> None:
        """A lesson has only the convolution's controls."""
        for part in (self._later_parts, self.parts["conv"]):
            part.setVisible(detail != "lesson")
        for name in ("pool", "loss", "backward"):
            self.parts[name].setFixedWidth(round(96 * min(factor, 1.4)))

    def _pick_source(self, photo: str) -> None:
        if photo == OWN and self._own:
            commands.open_input(self.bench, *self._own)
            return
        side = 64 if photo else 6
        same_kind = bool(photo) == bool(self.wanted.photo)
        self._change(None, photo=photo, **({} if same_kind else {"height": side, "width": side}))
        if photo == self.wanted.photo != "" and self.bench.setup.source_name != photo:
            commands.open_sample(self.bench, sample(photo))

    def _pick_loss(self, loss: str) -> None:
        """Cross-entropy begins with the class that scores least, as that has most to teach."""
        self._change(None, loss=loss)
        story = self.bench.story
        if story and story.trace.label is not None and self.bench.setup.label is None:
            commands.choose_label(self.bench, int(story.trace.log_probabilities.argmin()))

    def _slide(self, field: str, value: int) -> None:
        self._change(field, **{field: value})

    def _tick(self, part: str, is_on: bool) -> None:
        kinds = {"pool": "max", "loss": "squared_error"}
        changes: dict[str, Any] = {part: (kinds[part] if is_on else "") if part in kinds else is_on}
        if part == "dense" and self.wanted.loss:
            changes["loss"] = kinds["loss"]
        self._change(None, **changes)

    def _change(self, gesture: str | None, **changes: Any) -> None:
        self.wanted = msgspec.structs.replace(self.wanted, **changes)
        try:
            commands.open_sandbox(self.bench, self.wanted, gesture)
        except UserError as error:
            reason = f"{error.layer}: {error.reason}" if isinstance(error, LayerError) else error
            self._show(f"Impossible. {reason} The view keeps the last setting that worked.")

    def _follow_bench(self) -> None:
        setup = self.bench.setup
        if setup.sandbox:
            self.wanted = setup.sandbox
            if setup.sandbox.photo and setup.source_name not in PHOTOS:
                self._own = setup.source, setup.source_name
            self._show("")

    def _show(self, problem: str) -> None:
        wanted, setup = self.wanted, self.bench.setup
        sources = {"": "Whole numbers", **PHOTOS} | ({OWN: self._own[1]} if self._own else {})
        is_own = wanted.photo and setup.source_name not in PHOTOS
        self.source.show_options(sources, OWN if is_own else wanted.photo and setup.source_name)
        self.colour.setChecked(wanted.colour)
        for field, slider in self.sliders.items():
            if field in ("height", "width"):
                slider.set_ends(
                    1,
                    RANGES[field][1] if wanted.photo else max(LARGEST_GRID, getattr(wanted, field)),
                )
            slider.show_value(getattr(wanted, field))
        self._show_parts()
        rows, columns = wanted.axes()
        self.formula.setText("\n".join(dict.fromkeys(axis.formula() for axis in (rows, columns))))
        notes = [
            f"The output is {shape_text((wanted.filters, rows.positions, columns.positions))}."
        ]
        if wanted.dilation > 1:
            notes.append(f"Spread out, the filter spans F = {rows.span}.")
        if rows.left_over or columns.left_over:
            notes.append(f"Rows left over: {rows.left_over}. Columns: {columns.left_over}.")
        self.verdict.setText("" if problem else " ".join(notes))
        self.problem.setText(problem)
        self.problem.setVisible(bool(problem))

    def _show_parts(self) -> None:
        wanted, setup = self.wanted, self.bench.setup
        can_update = bool(wanted.loss and wanted.backward and (wanted.conv or wanted.dense))
        for name, box in self.parts.items():
            box.setChecked(bool(getattr(wanted, name)) and (name != "update" or can_update))
        self.parts["update"].setEnabled(can_update)
        for name, settings in self._settings.items():
            settings.setVisible(bool(getattr(wanted, name)))
        self._right_line.setVisible(wanted.loss == "cross_entropy")
        self.pooling.show_options(POOLINGS, wanted.pool)
        self.pooling.setVisible(bool(wanted.pool))
        self.loss.show_options(LOSSES, wanted.loss)
        self.loss.setVisible(bool(wanted.loss))
        self.right.show_options(dict(enumerate(setup.network.classes)), setup.label or 0)


def _group(*parts: Part) -> QWidget:
    return holder(column(*parts, spacing=3))


def _line(first: QWidget, second: QWidget) -> Part:
    line = row(first, second, None)
    line.setStretch(1, 100)
    return line
