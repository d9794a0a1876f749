"""Start and pause, how the run stands, what needs the user's attention, and the snapshots."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QPushButton, QSlider, QWidget

from cnnviz.core.network import Network
from cnnviz.core.training import RATES, Augmentation, Snapshot
from cnnviz.gui.dialogs import ask_to_save
from cnnviz.gui.icons import icon
from cnnviz.gui.session import Offer
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.widgets import (
    ShortLabel,
    Slider,
    button,
    check_box,
    column,
    describe,
    label,
    row,
    set_kind,
)
from cnnviz.workbench.experiment import Experiment
from cnnviz.workbench.training import SYMBOLS

# Batches a second.
PACES = (1, 2, 5, 10, 20, 50, 100, 200, 500, None)


def _pace_text(pace: int | None) -> str:
    return "full speed" if pace is None else f"{pace} batch{'es' * (pace > 1)}/s"


class Transport(QWidget):
    def __init__(self, driver: Driver, finish_typing: Callable[[], None]) -> None:
        super().__init__()
        self.driver, self.trainer = driver, driver.trainer

        def control(text: str, tip: str, act: Callable[[], None], kind: str = "") -> QPushButton:
            made = button(text, tip, finish_typing, kind)
            made.clicked.connect(lambda: act())
            return made

        self.start = control("Start", "Start or pause training (Space)", driver.toggle, "primary")
        self.start.setFixedWidth(112)
        self.batch = control(
            "One batch", "Learn from one more batch (B)", partial(driver.start, batches=1)
        )
        self.epoch = control(
            "One epoch", "Learn to the end of this epoch (E)", partial(driver.start, epochs=1)
        )
        self.reset = control(
            "Reset", "Go back to the first weights. This run stays on the charts.", driver.reset
        )
        self.speed = Slider(
            "Speed",
            "Slow motion, down to one batch a second",
            (0, len(PACES) - 1),
            lambda notch: self.trainer.choose(pace=PACES[notch]),
            lambda notch: _pace_text(PACES[notch]),
            (42, 92),
        )
        self.speed.setMaximumWidth(330)
        self.status, self.result = ShortLabel("muted"), label(kind="title")
        self.test = button(
            "Test now", "The final figure, on pictures that were never used", driver.test, "flat"
        )
        top = row(self.start, self.batch, self.epoch, self.reset, 8, self.speed, None)
        top.setStretch(5, 1)
        bottom = row(self.status, self.result, self.test)
        bottom.setStretch(0, 1)
        self.status.setFixedHeight(24)
        self.setLayout(column(top, bottom, spacing=3))
        self._look: object = None

    def refresh(self) -> None:
        driver, trainer, experiment = self.driver, self.trainer, self.trainer.experiment
        begun = bool(experiment and experiment.standing.step)
        if driver.is_running:
            text = "Pause"
        elif begun and trainer.changes:
            text = "New run"
        else:
            finished = experiment and experiment.run.finished
            text = "Train on" if finished else "Resume" if begun else "Start"
        if (text, theme := driver.session.theme) != self._look:
            self._look = text, theme
            self.start.setText(text)
            self.start.setAccessibleName(text)
            self.start.setIcon(icon("pause" if driver.is_running else "play", theme.panel))
        self.batch.setEnabled(not driver.is_flat_out)
        self.epoch.setEnabled(not driver.is_flat_out)
        self.reset.setEnabled(begun)
        slower = [
            notch for notch, pace in enumerate(PACES[:-1]) if (pace or 0) < (trainer.pace or 1e9)
        ]
        self.speed.show_value(len(slower))
        test = experiment.standing.test if experiment else None
        title = "Test of the newest" if trainer.viewed else "Test"
        self.result.setText(f"{title}: {test.accuracy:.2%} of {len(test):,} right" if test else "")
        self.test.setVisible(begun and not test and not driver.is_running)
        self.status.setText(self._status())

    def _status(self) -> str:
        experiment = self.trainer.experiment
        if not experiment:
            return "Getting ready…" if self.driver.is_busy else "No run yet."
        run, step = experiment.run, experiment.standing.step
        if not step:
            batches = f"{run.steps_per_epoch:,} batch" + "es" * (run.steps_per_epoch > 1)
            return f"Ready. An epoch is {len(run.training_numbers):,} pictures, in {batches}."
        parts = [
            f"Run {experiment.number}",
            f"epoch {step / run.steps_per_epoch:.2f}"
            + f" of {run.settings.epochs}" * bool(run.settings.epochs),
            f"batch {step:,}",
        ]
        if experiment.speed:
            parts.append(f"{float(f'{experiment.speed:.2g}'):,.0f} pictures a second")
        return " · ".join(parts)


class Notice(QFrame):
    """Divergence, overfitting, a fault, or choices that the present run does not have."""

    def __init__(self, driver: Driver, in_lesson: Callable[[], bool]) -> None:
        super().__init__()
        self._in_lesson = in_lesson
        self.driver, self.trainer = driver, driver.trainer
        self.message = label(wrap=True)
        self.buttons = [button("", "", partial(self._take, n)) for n in range(2)]
        layout = row(self.message, *self.buttons, margins=(12, 4, 6, 4))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._offers: list[Offer] = []
        self.hide()

    def refresh(self) -> None:
        text, kind, self._offers = self._state()
        self.message.setText(text)
        self.setVisible(bool(text))
        if text:
            set_kind(self, kind)
        for number, each in enumerate(self.buttons):
            title = self._offers[number][0] if number < len(self._offers) else ""
            if title != each.text():
                each.setText(title)
                describe(each, title, title)
            each.setVisible(bool(title))

    def _state(self) -> tuple[str, str, list[Offer]]:
        driver, trainer, experiment = self.driver, self.trainer, self.trainer.experiment
        keep: Offer = ("Keep to this run", trainer.restore_choices)
        if driver.problem:
            is_behind = experiment and experiment.standing.step and trainer.changes
            return driver.problem, "complaint", [keep] if is_behind else []
        is_lacking = trainer.source == SYMBOLS and trainer.symbols.lacking
        if is_lacking and not driver.is_collecting and (not experiment or trainer.changes):
            draw = partial(trainer.choose, panel="data")
            return trainer.symbols.lacking, "notice", [("Draw symbols", draw)]
        if not (experiment and experiment.standing.step):
            return "", "notice", []
        if changes := trainer.changes:
            listed = ", ".join(changes[:-1]) + " and " * (len(changes) > 1) + changes[-1]
            offers = [keep]
            if driver.is_running:
                offers.insert(0, ("New run", driver.start))
            return f"You changed the {listed}, which needs a new run.", "notice", offers
        if (divergence := experiment.run.divergence) and not driver.is_running:
            # The rate that diverged, which the user may have lowered since.
            lower = min(experiment.diverged_at / 10, RATES[trainer.settings.optimizer])
            rate = float(f"{lower:.2g}")
            return (
                divergence,
                "complaint",
                [
                    (f"Go on at {rate:g}", partial(self._try_rate, rate, False)),
                    ("Start again", partial(self._try_rate, rate, True)),
                ],
            )
        # A lesson lets the learner find out what is wrong.
        if experiment.save_problem or driver.is_running or self._in_lesson():
            return experiment.save_problem, "complaint", []
        return self._advice(experiment)

    def _advice(self, experiment: Experiment) -> tuple[str, str, list[Offer]]:
        trainer = self.trainer
        offers: list[Offer]
        if experiment.is_stuck:
            offers = [("Show gradients", partial(trainer.choose, panel="gradients"))]
            return (
                "It still only guesses. Try another rate, or look for dead channels.",
                "notice",
                offers,
            )
        if not (best := experiment.standing.before_overfitting):
            return "", "notice", []
        offers = [("Show that epoch", partial(trainer.choose, viewed=best))]
        if not trainer.settings.augmentation:
            offers.append(
                ("Augment", partial(self._augment, Augmentation.suited_to(experiment.data)))
            )
        text = f"Overfitting: the validation loss was lowest at epoch {best.check.epoch:.1f}."
        return f"{text} Augmentation, decay or dropout may help.", "notice", offers

    def _augment(self, changes: Augmentation) -> None:
        self.trainer.set(augmentation=changes)
        self.driver.start()

    def _try_rate(self, rate: float, again: bool) -> None:
        if again:
            self.driver.reset()
        self.trainer.set(rate=rate)
        self.driver.start()

    def _take(self, number: int) -> None:
        if number < len(self._offers):  # An offer may be withdrawn between press and release.
            self._offers[number][1]()


class Snapshots(QWidget):
    """The slider's right end follows the run."""

    def __init__(
        self, driver: Driver, save: Callable[[Network, Path, Callable[[], None]], None]
    ) -> None:
        super().__init__()
        self.driver, self.trainer, self._save = driver, driver.trainer, save
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(5)
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        describe(self.slider, "Snapshot", "Drag back through the run. The right end is the newest.")
        self.slider.valueChanged.connect(self._view)
        self.place = label()
        self.place.setFixedWidth(92)
        self.open = button("Open in Explore", "Step through a pass with these weights", self._open)
        self.save = button(
            "Save…", "Save these weights as a network file (Ctrl+S)", self._ask_to_save
        )
        self.close_up = check_box(
            "Close-up",
            "Loss on a logarithmic scale, and only the upper part of accuracy",
            self._magnify,
        )
        parts = label("Snapshot", "muted"), self.slider, self.place, self.open, self.save
        self.setLayout(row(*parts, 6, self.close_up))
        self._snapshots: tuple[Snapshot, ...] = ()

    def refresh(self) -> None:
        experiment, viewed = self.trainer.experiment, self.trainer.viewed
        # The notches hold still under the pointer.
        if not (self.slider.isSliderDown() and experiment):
            self._snapshots = snapshots = experiment.standing.snapshots if experiment else ()
            last = max(1, len(snapshots) - 1)
            with QSignalBlocker(self.slider):
                self.slider.setRange(0, last)
                earlier = sum(each.step < viewed.step for each in snapshots) if viewed else last
                self.slider.setValue(earlier)
        self.slider.setEnabled(len(self._snapshots) > 1)
        self.place.setText(f"batch {viewed.step:,}" if viewed else "newest")
        self.open.setEnabled(experiment is not None)
        self.save.setEnabled(bool(experiment and experiment.standing.step))
        self.close_up.setChecked(self.driver.watch.close_up)

    def _view(self, notch: int) -> None:
        is_earlier = notch < len(self._snapshots) - 1
        self.trainer.choose(viewed=self._snapshots[notch] if is_earlier else None)

    def _magnify(self, on: bool) -> None:
        self.driver.watch.close_up = on
        self.driver.changed.emit()

    def _open(self) -> None:
        """With the picture that is on the Train view's pad."""
        sight, drawing = self.driver.sight, self.driver.watch.drawing
        # A worker may have put the run away since the button was last refreshed.
        with self.driver.session.attempt():
            if sight and sight.number is not None:
                self.trainer.open_picture(sight.number)
            else:
                self.trainer.open_on_bench(source=drawing or None)
            self.driver.session.view_wanted.emit("explore")

    def _ask_to_save(self) -> None:
        shown, network = self.trainer.shown, self.trainer.trained
        if not (network and shown):
            return
        step = shown[1]

        def save(path: Path) -> None:
            self._save(
                replace(network, name=path.stem), path, partial(self.driver.note_saved, step)
            )

        ask_to_save(self.window(), "Save the network", network.name, {".cnnviz": "Networks"}, save)
