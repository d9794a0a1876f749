"""Start, pause and step, and a line on how the run stands."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QPushButton, QWidget

from cnnviz.core.tasks import Classification
from cnnviz.gui.icons import icon
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.widgets import (
    ShortLabel,
    Slider,
    button,
    column,
    label,
    row,
)
from cnnviz.story.numbers import counted

# Batches a second, at each notch of the slider. The notch after the last is full speed.
SLOW_PACES = (1, 2, 5, 10, 20, 50, 100, 200, 500)
PACES = (*SLOW_PACES, None)


def _pace_text(pace: int | None) -> str:
    return "full speed" if pace is None else f"{counted(pace, 'batch', 'batches')}/s"


def speed_text(per_second: float, medium: str) -> str:
    """Two digits, as the rest would only flicker."""
    rounded = float(f"{per_second:.2g}")
    figure = f"{rounded:g}" if rounded < 10 else f"{rounded:,.0f}"
    return f"{figure} {medium}s a second"


def time_left_text(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s left"
    minutes = seconds / 60
    return f"{minutes:.0f} min left" if minutes < 90 else f"{minutes / 60:,.1f} hours left"


class RunControls(QWidget):
    """The row of buttons over the charts, and the line of status below it."""

    def __init__(self, driver: Driver, finish_typing: Callable[[], None]) -> None:
        super().__init__()
        self.driver, self.trainer = driver, driver.trainer

        def control(text: str, tip: str, act: Callable[[], None], kind: str = "") -> QPushButton:
            """It first takes in any number that was typed but not entered."""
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
        driver, trainer, run = self.driver, self.trainer, self.trainer.run
        begun = trainer.has_learned
        if driver.is_running:
            text = "Pause"
        elif begun and trainer.changes:
            text = "New run"
        elif run and run.finished:
            text = "Train on"
        else:
            text = "Resume" if begun else "Start"
        if (text, theme := driver.session.theme) != self._look:
            self._look = text, theme
            self.start.setText(text)
            self.start.setAccessibleName(text)
            self.start.setIcon(icon("pause" if driver.is_running else "play", theme.panel))
        self.batch.setEnabled(not driver.is_running_to_end)
        self.epoch.setEnabled(not driver.is_running_to_end)
        self.reset.setEnabled(begun)
        pace = trainer.pace
        self.speed.show_value(bisect_left(SLOW_PACES, pace) if pace else len(SLOW_PACES))
        result = self._test_result()
        self.result.setText(result)
        self.test.setVisible(begun and not (result or driver.is_busy))
        self.status.setText(self._status())

    def _test_result(self) -> str:
        run = self.trainer.run
        if not run or (accuracy := run.test_accuracy) is None:
            return ""
        title = "Test of the newest" if self.trainer.viewed else "Test"
        if (measure := run.task.measure) != Classification.measure:
            return f"{title}: {measure.name} {accuracy:.2%} on {len(run.data.test):,}"
        return f"{title}: {accuracy:.2%} of {len(run.data.test):,} right"

    def _status(self) -> str:
        run = self.trainer.run
        # One that has not begun is about to be replaced if the choices have changed.
        if not run or (not run.step and self.trainer.changes):
            return "Getting ready…" if self.driver.is_busy else "No run yet."
        step = run.step
        if not (step or self.trainer.is_learning):
            batches = counted(run.steps_per_epoch, "batch", "batches")
            pictures = counted(len(run.training_numbers), run.data.preparation.medium)
            ready = "Untrained, so it only guesses" if self.trainer.is_untrained_at(0) else "Ready"
            return f"{ready}. An epoch is {pictures}, in {batches}."
        epoch = f"epoch {step / run.steps_per_epoch:.2f}"
        if run.settings.epochs:
            epoch += f" of {run.settings.epochs:,}"
        parts = [
            self.trainer.runs.title(run.state.key),
            epoch,
            f"batch {step:,}",
            *self._activity(),
        ]
        return " · ".join(parts)

    def _activity(self) -> list[str]:
        """A large network takes seconds over each batch, and must not seem to hang."""
        if not (pacer := self.trainer.pacer):
            return []
        for doing, done in (("validating", pacer.validating), ("testing", pacer.testing)):
            if done is not None:
                return [f"{doing}, {done:.0%} done"]
        if not self.trainer.is_learning:
            return []
        if not self.driver.is_running:
            return ["pausing…"]
        speed, left = pacer.speed.pictures_per_second, pacer.seconds_left
        if not speed:
            return ["learning…"]
        text = speed_text(speed, pacer.run.data.preparation.medium)
        return [text, time_left_text(left)] if left else [text]
