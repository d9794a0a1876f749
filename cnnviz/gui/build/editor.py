"""The selected layer's settings, and its numbers in words. The form follows the layer's fields."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QCheckBox,
    QFormLayout,
    QLineEdit,
    QMenu,
    QScrollArea,
    QWidget,
)

from cnnviz.core.arrays import shape_text
from cnnviz.core.layers import Layer
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.gui.widgets import (
    Choice,
    MenuField,
    check_box,
    column,
    describe,
    holder,
    label,
    literal,
    show_text,
)
from cnnviz.workbench.board import Board
from cnnviz.workbench.board.draft import LONGEST_NAME
from cnnviz.workbench.board.fixes import could_share
from cnnviz.workbench.board.layer_settings import Setting, families, settings_of
from cnnviz.workbench.board.survey import explanation

SIDES = [
    Setting(key, frozenset({int}), about=f"The input's {key}")
    for key in ("channels", "height", "width")
]
MOST_NOTES = 5
MOST_KINDS_SHOWN = 20
ABOUT_INPUT = (
    "A grey picture has 1 channel, and a colour one 3. In training, the data sets the input's "
    "shape and the number of classes."
)


class Stepper(QAbstractSpinBox):
    """A setting to type, or to step with the arrows."""

    def __init__(self, setting: Setting, on_change: Callable[[Callable[[], Any]], None]) -> None:
        """`on_change` is given a function that works out the new value, or raises UserError."""
        super().__init__()
        self.setting, self._on_change = setting, on_change
        self.value: Any = None
        # What the arrows start from where the value is no number.
        self.start: Any = None
        describe(self, setting.title, setting.about)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.editingFinished.connect(self._typed)

    def show_value(self, value: Any) -> None:
        self.value = value
        show_text(self.lineEdit(), self.setting.text(value))

    def stepEnabled(self) -> QAbstractSpinBox.StepEnabledFlag:
        return self.StepEnabledFlag.StepUpEnabled | self.StepEnabledFlag.StepDownEnabled

    def stepBy(self, steps: int) -> None:
        self._typed()
        start = self.start if self.value is None else self.value
        self._on_change(lambda: self.setting.stepped(start, steps))

    def _typed(self) -> None:
        if self.text() != self.setting.text(self.value):
            self._on_change(lambda: self.setting.parse(self.text()))


class LayerEditor(QScrollArea):
    def __init__(self, board: Board) -> None:
        super().__init__(widgetResizable=True)
        self.board = board
        self.fields: dict[str, Any] = {}
        self._kind: str | None = None
        self.name = QLineEdit(maxLength=LONGEST_NAME)
        describe(self.name, "Layer name", "Layers that read this one follow a new name")
        self.name.editingFinished.connect(self._rename)
        self.kind = Choice("Kind", "Make it another kind of layer", self._change_kind)
        self.kind.setMaxVisibleItems(MOST_KINDS_SHOWN)
        self.weights = Choice(
            "Weights",
            "A layer may use an earlier one's weights, which then learn from both",
            self._share,
        )
        self.reads = MenuField("Reads", "The layers whose output it takes", self._fill_sources)
        self.form = QFormLayout(verticalSpacing=4, horizontalSpacing=8)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for title, widget in {
            "Name": self.name,
            "Kind": self.kind,
            "Reads": self.reads,
            "Weights": self.weights,
        }.items():
            self.form.addRow(label(title, "muted"), widget)
            widget.installEventFilter(self)
        self.error = label(kind="error", wrap=True)
        self.notes = [
            (label(kind="title"), label(kind="muted", wrap=True)) for _ in range(MOST_NOTES)
        ]
        notes = [column(heading, text, spacing=1) for heading, text in self.notes]
        self._contents = column(
            self.form, self.error, *notes, None, spacing=8, margins=(0, 0, 4, 0)
        )
        self.setWidget(holder(self._contents))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def refresh(self) -> None:
        board, name = self.board, self.board.selected
        layer = None if name == INPUT else board.draft.layer(name)
        if self._kind != (layer.kind if layer else INPUT):
            self._build(layer)
        self.error.hide()
        if layer is None:
            values = dict(zip(self.fields, board.draft.input_shape, strict=True))
            notes = [("The input", ABOUT_INPUT)]
        else:
            show_text(self.name, name)
            kinds = (each for family in families().values() for each in family.items())
            self.kind.show_options({key: kind.title for key, kind in kinds}, layer.kind)
            self._show_weights(layer)
            sources = ", ".join(board.draft.sources(name))
            self.reads.show_value(sources)
            describe(self.reads, "Reads", f"It takes the output of {sources}")
            values = {key: getattr(layer, key) for key in self.fields}
            notes = [*explanation(board.survey.rows[name])]
            notes.append(("What it does", layer.topics["output"].sentence))
        for key, field in self.fields.items():
            if isinstance(field, QCheckBox):
                field.setChecked(bool(values[key]))
            else:
                field.start = values.get("size")
                field.show_value(values[key])
        notes += [("", "")] * (MOST_NOTES - len(notes))
        for labels, texts in zip(self.notes, notes, strict=True):
            for each, text in zip(labels, texts, strict=True):
                each.setText(text)
                each.setVisible(bool(text))

    def commit(self) -> None:
        """Enter what is being typed, for a key such as Ctrl+S that leaves the focus there."""
        for field in (self.name, *self.fields.values()):
            if field.hasFocus() and not isinstance(field, QCheckBox):
                field.editingFinished.emit()

    def showEvent(self, event: object) -> None:
        """A form that grew while it was hidden would keep the room that the shorter one had."""
        self._contents.invalidate()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Scrolling past a field must not change it, and Undo there must reach the design."""
        if watched not in (self.name, self.kind, self.weights, *self.fields.values()):
            return super().eventFilter(watched, event)
        assert isinstance(watched, QWidget)
        passes = event.type() == QEvent.Type.Wheel and not watched.hasFocus()
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            keys = QKeySequence.StandardKey
            typing = any(line.isModified() for line in self.findChildren(QLineEdit))
            passes = not typing and (event.matches(keys.Undo) or event.matches(keys.Redo))
        if passes:
            event.ignore()
        return passes

    def _build(self, layer: Layer | None) -> None:
        self._kind = layer.kind if layer else INPUT
        old, self.fields = self.fields, {}
        for gone in old.values():
            gone.blockSignals(True)
            taken: Any = self.form.takeRow(gone)
            for item in (taken.labelItem, taken.fieldItem):
                if item and (widget := item.widget()):
                    widget.hide()
                    widget.deleteLater()
        for widget in (self.name, self.kind, self.reads, self.weights):
            self.form.setRowVisible(widget, layer is not None)
        before: QWidget = self.weights
        for setting in settings_of(type(layer)) if layer else SIDES:
            field: QWidget
            if bool in setting.takes:
                field = check_box(setting.title, setting.about, partial(self._switch, setting.key))
                self.form.addRow(label(), field)
            else:
                field = Stepper(setting, partial(self._change, setting.key))
                self.form.addRow(label(setting.title, "muted"), field)
            field.installEventFilter(self)
            self.setTabOrder(before, field)
            self.fields[setting.key] = before = field

    def _show_weights(self, layer: Layer) -> None:
        """Offered only where there is a choice."""
        others = filter(None, [layer.shares, *could_share(self.board.survey, layer.name)])
        options = {"": "Its own"} | {name: f"Those of {name}" for name in others}
        self.weights.show_options(options, layer.shares)
        self.form.setRowVisible(self.weights, len(options) > 1)

    def _share(self, owner: str) -> None:
        self._change("shares", lambda: owner)

    def _try(self, change: Callable[[], object]) -> None:
        try:
            change()
        except UserError as error:
            self.refresh()
            self.error.setText(str(error))
            self.error.show()
            self.ensureWidgetVisible(self.error)

    def _change(self, key: str, value: Callable[[], Any]) -> None:
        board, name = self.board, self.board.selected
        if name == INPUT:
            sides = dict(zip(self.fields, board.draft.input_shape, strict=True))
            self._try(lambda: board.set_input((sides | {key: value()}).values()))
        else:
            self._try(lambda: board.set(name, **{key: value()}))

    def _switch(self, key: str, on: bool) -> None:
        self._change(key, lambda: on)

    def _rename(self) -> None:
        if self.name.isModified():
            self.name.setModified(False)
            self._try(lambda: self.board.rename(self.board.selected, self.name.text().strip()))

    def _change_kind(self, kind: str) -> None:
        self._try(lambda: self.board.set_kind(self.board.selected, kind))

    def _fill_sources(self, menu: QMenu) -> None:
        """Nearest first. A joining layer reads all that are ticked, in the order of ticking."""
        board, name = self.board, self.board.selected
        sources, many = board.draft.sources(name), board.draft.layer(name).many_inputs
        earlier = board.draft.names[: board.draft.place(name)]
        for other in reversed(earlier):
            shape = board.survey.shapes.get(other)
            action = menu.addAction(literal(f"{other}\t{shape_text(shape or ())}"))
            action.setCheckable(True)
            action.setChecked(other in sources)
            if not many:
                inputs = [other]
            elif other in sources:
                inputs = [each for each in sources if each != other]
            else:
                inputs = [*sources, other]
            named = () if inputs == earlier[-1:] else tuple(inputs)
            action.triggered.connect(lambda _=False, named=named: board.set(name, inputs=named))
