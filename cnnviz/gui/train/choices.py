"""The panel at the left: what to train, and how."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QGridLayout,
    QLabel,
    QLineEdit,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QWidget,
)

from cnnviz.core.arrays import shape_text
from cnnviz.core.losses import LOSSES
from cnnviz.core.tasks import Classification
from cnnviz.core.training import Augmentation
from cnnviz.core.training.settings import LARGEST_BATCH
from cnnviz.core.training.starting import task_for
from cnnviz.gui.train.data_choice import DataChoice
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.freezing import fill_freezing, frozen_text
from cnnviz.gui.widgets import (
    Choice,
    MenuField,
    ShortLabel,
    check_box,
    describe,
    label,
    plain_tip,
)
from cnnviz.story.numbers import parse_number
from cnnviz.workbench.training import SYMBOLS

OPTIMIZERS = {"sgd": "SGD: plain steps", "momentum": "Momentum", "adam": "Adam: adaptive"}
# The notches of the rate's slider within each power of ten.
MARKS = (1, 1.5, 2, 3, 5, 7)
NOTCHES = len(MARKS)


class Count(QSpinBox):
    """`on_pick` hears only the user, and a typed number only when it is complete."""

    def __init__(
        self, name: str, tip: str, ends: tuple[int, int], on_pick: Callable[[int], object]
    ) -> None:
        super().__init__()
        self.setKeyboardTracking(False)
        describe(self, name, tip)
        self.setRange(*ends)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.valueChanged.connect(on_pick)

    def show_value(self, value: int) -> None:
        if value != self.value():
            with QSignalBlocker(self):
                self.setValue(value)


class NumberField(QLineEdit):
    """A number as people type it."""

    def __init__(self, name: str, tip: str, on_enter: Callable[[str], object]) -> None:
        super().__init__()
        describe(self, name, tip)
        self._on_enter = on_enter
        self.editingFinished.connect(self.finish)

    def finish(self) -> None:
        if self.isModified():
            self.setModified(False)
            self._on_enter(self.text())

    def show_value(self, value: float) -> None:
        if not self.isModified() and self.text() != f"{value:g}":
            self.setText(f"{value:g}")


class Choices(QWidget):
    """The form for the data and the settings of the next run."""

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.driver, self.trainer, self.session = driver, driver.trainer, driver.session
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 6, 0, 0)
        self._grid.setSpacing(6)
        self._grid.setColumnStretch(1, 1)
        self.parts: dict[str, QWidget] = {}
        self._titles: dict[QWidget, QLabel] = {}
        self._shown: object = None

    def add_what(self) -> None:
        self.network, self.weights = ShortLabel(), ShortLabel()
        self.fitted = ShortLabel()
        self.fitted.setToolTip(
            plain_tip("The input and the last layer are changed to suit the data")
        )
        self.start = Choice(
            "Start from",
            "From scratch the weights are random. Or go on from those of the network that is open.",
            lambda fresh: self.trainer.choose(fresh=fresh),
        )
        self.frozen = MenuField(
            "Frozen",
            "Frozen layers keep their weights, also from scratch, while the others learn",
            partial(fill_freezing, self.driver),
        )
        self.network.elide = Qt.TextElideMode.ElideMiddle
        self.data = DataChoice(self.driver)
        self.amount = Count(
            "Pictures",
            "How many of the training pictures to learn from. 0 is all of them.",
            (0, 10**8),
            lambda count: self._set(amount=count or None),
        )
        self.amount.setSpecialValueText("all")
        self.amount.setSingleStep(100)
        self.augment = check_box(
            "Augment the pictures",
            "Change each at random whenever it is shown: shift, turn and stretch a picture",
            self._augment,
        )
        self._add("", label("What to train", "title"))
        self._add("Network", self.network)
        self._add("In, out", self.fitted)
        self._add("Weights", self.weights)
        self._add("Frozen", self.frozen)
        self._add("Start from", self.start)
        self._add("Data", self.data)
        self._add("Pictures", self.amount)
        self._add("", self.augment, "augment")

    def add_how(self) -> None:
        self.optimizer = Choice(
            "Optimizer",
            "The rule that turns gradients into steps. SGD steps straight downhill, Momentum keeps "
            "some of its last step, and Adam sizes each weight's step for itself. "
            "Each brings its usual rate.",
            lambda name: self._set(optimizer=name, rate=None),
        )
        tip = "How large each step is. It can change during a run."
        self.rate = NumberField("Learning rate", tip, partial(self._type, "rate"))
        self.rate_slider = QSlider(Qt.Orientation.Horizontal)
        self.rate_slider.setPageStep(NOTCHES)
        self.rate_slider.setRange(-5 * NOTCHES, NOTCHES)
        self.rate_slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        describe(self.rate_slider, "Learning rate", tip)
        self.rate_slider.valueChanged.connect(self._slide_rate)
        self.schedule = Choice(
            "Schedule",
            "Keep the rate, or lower it to 0 along a cosine by the last epoch",
            lambda name: self._set(schedule=name),
        )
        self.batch_size = Count(
            "Batch size",
            "How many pictures go into one update",
            (1, LARGEST_BATCH),
            lambda size: self._set(batch_size=size),
        )
        self.epochs = Count(
            "Epochs",
            "Stop and test after so many passes over the pictures. 0 goes on until you pause.",
            (0, 10**6),
            lambda count: self._set(epochs=count or None),
        )
        self.epochs.setSpecialValueText("no end")
        self.loss = Choice("Loss", "How wrongness is measured", lambda name: self._set(loss=name))
        self.decay = NumberField(
            "Weight decay",
            "Pulls every weight toward 0, against overfitting. Try 0.001.",
            partial(self._type, "weight_decay"),
        )
        self.seed = Count(
            "Seed",
            "Decides the first weights and every shuffle. The same seed gives the same run.",
            (0, 2**31 - 1),
            lambda seed: self._set(seed=seed),
        )
        self._grid.setRowMinimumHeight(self._grid.rowCount(), 12)
        self._add("", label("How", "title"))
        self._add("Optimizer", self.optimizer)
        self._add("Learning rate", self.rate, "rate")
        self._add("", self.rate_slider)
        self._add("Schedule", self.schedule)
        self._add("Batch size", self.batch_size)
        self._add("Epochs", self.epochs)
        self._add("Loss", self.loss)
        self._add("Weight decay", self.decay)
        self._add("Seed", self.seed)
        self._grid.setRowStretch(self._grid.rowCount(), 1)

    def learn_my_classes(self) -> None:
        """Transfer learning, on the user's own data. If none is chosen, it asks for some."""
        trainer, preparation = self.trainer, self.trainer.bench.setup.network.preparation
        with self.session.attempt():
            trainer.borrow()
            if isinstance(trainer.source, Path) or trainer.source == SYMBOLS:
                self.session.say("All but the last layer is frozen. Press Start.")
            elif preparation and preparation.tidy:
                self.driver.choose_data(SYMBOLS)
                self.session.say(
                    "All but the last layer is frozen. Draw your symbols, then press Start.",
                    [("Use a folder…", self.data.ask_for_folder)],
                )
            else:
                self.session.say(
                    "All but the last layer is frozen. Choose your data, with a subfolder for "
                    "each class, then press Start.",
                    [
                        ("A folder…", self.data.ask_for_folder),
                        ("A zip…", self.data.ask_for_file),
                    ],
                )

    def finish_typing(self) -> None:
        """Buttons do not take the focus, so a number that was typed but not entered counts now."""
        for count in self.findChildren(Count):
            count.interpretText()
        for number in self.findChildren(NumberField):
            number.finish()

    def refresh(self) -> None:
        trainer, settings, source = self.trainer, self.trainer.settings, self.trainer.source
        network, run = trainer.bench.setup.network, trainer.run
        shown = settings, source, trainer.fresh, network, run, trainer.data
        if shown == self._shown:
            return
        self._shown = shown
        fitted = trainer.architecture
        self.network.setText(network.name)
        self.network.setToolTip(plain_tip(f"{network.name}. Change it in Build, or under Network."))
        learning = f"{fitted.learning_parameters:,} of " if fitted.frozen else ""
        self.weights.setText(f"{learning}{fitted.parameters:,}")
        self.weights.setToolTip(learning and f"{learning}{fitted.parameters:,} weights learn")
        self.frozen.show_value(frozen_text(network.architecture))
        ends = fitted.input_shape, fitted.last.shape
        times = " × " if len(fitted.last.shape) == 1 else "×"
        self.fitted.setText(" → ".join(shape_text(shape, times) for shape in ends))
        scratch = "the frozen part" if fitted.frozen else "scratch"
        self.start.show_options({True: scratch, False: "its weights"}, trainer.fresh)
        self.data.refresh()
        nouns = f"{trainer.data.preparation.medium if trainer.data else 'picture'}s"
        self._titles[self.amount].setText(nouns.capitalize())
        self.augment.setText(f"Augment the {nouns}")
        self.amount.show_value(settings.amount or 0)
        self.augment.setChecked(settings.augmentation is not None)
        self.optimizer.show_options(OPTIMIZERS, settings.optimizer)
        self.rate.show_value(settings.peak_rate)
        with QSignalBlocker(self.rate_slider):
            self.rate_slider.setValue(round(NOTCHES * math.log10(settings.peak_rate or 1e-9)))
        self.schedule.show_options({"constant": "constant", "cosine": "falling"}, settings.schedule)
        self.batch_size.show_value(settings.batch_size)
        self.epochs.show_value(settings.epochs or 0)
        task = task_for(fitted, trainer.data) if trainer.data else Classification()
        losses = {name: LOSSES[name].title for name in task.losses}
        self.loss.show_options(losses, task.loss_for(settings.loss))
        self.decay.show_value(settings.weight_decay)
        self.seed.show_value(min(settings.seed, self.seed.maximum()))

    def _add(self, title: str, part: QWidget, name: str = "") -> None:
        line = self._grid.rowCount()
        if title:
            self._titles[part] = label(title, "muted")
            self._grid.addWidget(self._titles[part], line, 0)
            self._grid.addWidget(part, line, 1)
        else:
            self._grid.addWidget(part, line, 0, 1, 2)
        if name or title:
            self.parts[name or title.lower()] = part

    def _set(self, **changes: Any) -> None:
        with self.session.attempt():
            self.trainer.set(**changes)
        self._show_again()

    def _slide_rate(self, notch: int) -> None:
        power, mark = divmod(notch, NOTCHES)
        # Read from text, so that it is the very number that could be typed.
        self._set(rate=float(f"{MARKS[mark]}e{power}"))

    def _type(self, name: str, text: str) -> None:
        with self.session.attempt():
            self.trainer.set(**{name: parse_number(text)})
        self._show_again()

    def _show_again(self) -> None:
        """What was refused must not stay on show."""
        self._shown = None
        self.refresh()

    def _augment(self, on: bool) -> None:
        data = self.trainer.data
        suited = Augmentation.suited_to(data) if data else Augmentation(shift=0.08, turn=8)
        self._set(augmentation=suited if on else None)
        if on:
            self.trainer.choose(panel="augmentation")
