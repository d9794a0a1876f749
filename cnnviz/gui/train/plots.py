"""What each chart shows, as plain numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.core.losses import LOSSES
from cnnviz.core.tasks import Classification, Measure
from cnnviz.core.training import Point, RunState, Settings, Validation
from cnnviz.paint.theme import Theme
from cnnviz.story.numbers import percent, significant
from cnnviz.workbench.training import Trainer

# Losses and gradients of 0 have no place on a logarithmic scale.
TINY = 1e-12
# None is like the present run's blue.
RUN_COLOURS = {
    "light": ("#12917a", "#b0479f", "#6b7486", "#6a8f1c", "#c2454f", "#7a5fd0"),
    "dark": ("#3cc7ab", "#e08ad2", "#9aa4b6", "#a3c956", "#f08088", "#ab96f5"),
}
# A smoothed curve has at most so many points.
SMOOTH_POINTS = 64
# Each is a mean of the batches around it: within about this share of the batches before it, so
# that the first steep fall keeps its shape, and never of more than this share of the whole run.
EARLY_SPREAD, LATE_SPREAD = 0.15, 0.04
LONGEST_NAME = 22


class ComparedRun(NamedTuple):
    """An earlier run that is on the charts."""

    state: RunState
    title: str
    colour: int


class Charted(NamedTuple):
    """All that the charts show. They are drawn again only when it changes."""

    # The present run's, or else the next one's.
    settings: Settings
    present: RunState | None = None
    title: str = ""
    earlier: tuple[ComparedRun, ...] = ()
    # That of the snapshot which is looked at.
    viewed: Validation | None = None

    @property
    def measure(self) -> Measure:
        runs = self.present, *(run.state for run in self.earlier)
        return next((run.measure for run in runs if run), Classification.measure)

    @property
    def check(self) -> Validation | None:
        """The one whose figures are on show."""
        return self.viewed or (self.present.checks[-1] if self.present else None)


@dataclass(frozen=True, eq=False)
class Line:
    """One curve of a chart."""

    epochs: Array
    values: Array
    colour: str
    width: float = 2
    # Its entry in the legend, if it has one.
    name: str = ""
    # The entry begins a new row.
    leads: bool = False
    dashed: bool = False


@dataclass(frozen=True, eq=False)
class RunPlot:
    """A whole chart: its curves, and the ranges of its axes."""

    title: str
    lines: list[Line] = field(default_factory=list)
    end: float = 1
    low: float = 0
    high: float = 1
    is_logarithmic: bool = False
    is_share: bool = False
    # The epoch of the snapshot that is looked at.
    marker: float | None = None
    # Beside the title.
    note: str = ""


def accuracy_text(value: float) -> str:
    """Unlike a probability, an accuracy can be exactly 0 or 1. R² can be below 0."""
    return f"{value:.0%}".replace("-", "−") if value <= 0 or value == 1 else percent(value)


def run_colour(number: int, theme: Theme) -> str:
    colours = RUN_COLOURS[theme.name]
    return colours[number % len(colours)]


def charted_in(trainer: Trainer) -> Charted:
    present, runs, viewed = trainer.summary, trainer.runs, trainer.viewed
    colours = runs.charted
    earlier = tuple(
        ComparedRun(run, runs.title(run.key), colours[run.key])
        for run in runs.earlier
        if run.key in colours and not trainer.is_present(run.key)
    )
    title = runs.title(present.key) if present and present.step else ""
    settings = present.settings if present else trainer.settings
    return Charted(settings, present, title, earlier, viewed.check if viewed else None)


def plot_of(name: str, charted: Charted, theme: Theme, close_up: bool) -> RunPlot:
    """The name is "loss", "accuracy" or "gradients"."""
    if name == "gradients":
        return _gradients(charted, theme)
    run, compared = charted.present, _earlier_lines(name, charted, theme)
    batches, lines = [], compared + _present_lines(name, charted, theme)
    if run and not compared and _has_training(name, run):
        # The single batches stay in sight behind their smoothed curve.
        pale = theme.tint(theme.forward, 0.16 if len(run.curve) > 100 else 0.4)
        batches.append(Line(*_series(name, run.curve, run), pale, width=1))
    if name == "accuracy":
        low, high = _accuracy_floor(lines) if close_up else 0.0, 1.0
    elif close_up:
        low, high = _logarithmic_ends(lines)
    else:
        low, high = 0.0, float(_values(lines).max(initial=0)) * 1.05 or 1.0
    is_logarithmic = close_up and name == "loss"
    notes = ["log scale"] if is_logarithmic else []
    runs = [each for each in (run, *(e.state for e in charted.earlier)) if each]
    if any(len(each.curve) > 1 and _has_training(name, each) for each in runs):
        notes.append("training dashed, smoothed" if compared else "training smoothed")
    return RunPlot(
        title=f"{charted.measure.title if name == 'accuracy' else 'Loss'} by epoch",
        lines=batches + lines,
        end=_end(charted, batches + lines),
        low=low,
        high=high,
        is_logarithmic=is_logarithmic,
        is_share=name == "accuracy",
        marker=charted.viewed.epoch if charted.viewed else None,
        note=" · ".join(notes),
    )


def _has_training(name: str, run: RunState) -> bool:
    """Only a classifier's measure is known for the batches that it learns from."""
    return name == "loss" or run.measure == Classification.measure


@lru_cache(maxsize=32)
def smoothed(name: str, run: RunState) -> tuple[Array, Array]:
    """The epochs and values of a smooth line through the training batches' losses or accuracies.

    Each value is a weighted mean of batches, and stands at the same mean of their places. So the
    line neither lags nor overshoots, and a straight trend stays straight.
    """
    if not (run.curve and _has_training(name, run)):
        return np.empty(0), np.empty(0)
    steps = np.array([point.step for point in run.curve], float)
    values = np.array([getattr(point, name) for point in run.curve])
    pictures = np.array([point.pictures for point in run.curve])
    # A point stands for all the batches since the one before it.
    steps -= (np.diff(steps, prepend=0) - 1) / 2
    chosen = np.unique((np.linspace(0, 1, SMOOTH_POINTS) ** 1.5 * (len(steps) - 1)).round())
    centres = steps[chosen.astype(int), None]
    spreads = np.minimum(EARLY_SPREAD * centres, max(LATE_SPREAD * steps[-1], 8)).clip(0.1)
    shares = pictures * np.exp(-0.5 * ((steps - centres) / spreads).clip(-9, 9) ** 2)
    shares /= shares.sum(axis=1, keepdims=True)
    return (shares * steps).sum(axis=1) / run.steps_per_epoch, (shares * values).sum(axis=1)


def _series(name: str, points: Sequence[Point | Validation], run: RunState) -> tuple[Array, Array]:
    """Their epochs, and their losses or accuracies."""
    epochs = np.array([point.step for point in points]) / run.steps_per_epoch
    return epochs, np.array([getattr(point, name) for point in points])


def _present_lines(name: str, charted: Charted, theme: Theme) -> list[Line]:
    run, check, is_compared = charted.present, charted.check, bool(charted.earlier)
    if not (run and check):
        return []
    write = accuracy_text if name == "accuracy" else partial(significant, digits=3)
    validation = f"validation {write(getattr(check, name))}"
    # Among others, a run has one colour.
    colour = theme.forward if is_compared else theme.amber
    if not _has_training(name, run):
        title = f"{_short(charted.title)}: " if is_compared and charted.title else ""
        return [Line(*_series(name, run.checks, run), colour, 2, title + validation, leads=True)]
    training = f"training {write(getattr(check.training, name))}" if check.training else "training"
    if is_compared and charted.title:
        training = f"{_short(charted.title)}: {training}"
    return [
        Line(*smoothed(name, run), theme.forward, 2, training, leads=True, dashed=is_compared),
        Line(*_series(name, run.checks, run), colour, 2, validation),
    ]


def _earlier_lines(name: str, charted: Charted, theme: Theme) -> list[Line]:
    lines: list[Line] = []
    for run, title, number in charted.earlier:
        title, colour = _short(title), run_colour(number, theme)
        if charted.present and run.data_name != charted.present.data_name:
            title += f" (on {_short(run.data_name)})"
        if name == "accuracy" and run.measure != charted.measure:
            title += f" ({run.measure.name})"
        if name == "loss" and run.settings.loss != charted.settings.loss:
            title += f" ({LOSSES[run.settings.loss].title.lower()})"
        validation = Line(*_series(name, run.checks, run), colour, 1.5, title, leads=not lines)
        lines += [Line(*smoothed(name, run), colour, 1.5, dashed=True), validation]
    return lines


def _short(title: str) -> str:
    return title if len(title) <= LONGEST_NAME else f"{title[: LONGEST_NAME - 1]}…"


def _gradients(charted: Charted, theme: Theme) -> RunPlot:
    run = charted.present
    checks = [check for check in run.checks if check.gradient_sizes] if run else []
    layers = list(checks[0].gradient_sizes) if checks else []
    colours = theme.backward, theme.forward, theme.update, theme.amber, theme.error, theme.muted
    # Of a deep network: the first layer, the last, and some between.
    places = np.linspace(0, len(layers) - 1, min(len(layers), len(colours))).round().astype(int)
    epochs = np.array([check.epoch for check in checks])
    lines = []
    for place, colour in zip(places, colours, strict=False):
        sizes = np.array([check.gradient_sizes[layers[place]] for check in checks])
        lines.append(Line(epochs, sizes, colour, 1.5, layers[place], leads=place == 0))
    return RunPlot(
        "Gradient size by epoch",
        lines,
        _end(charted, lines),
        *_logarithmic_ends(lines),
        is_logarithmic=True,
        marker=charted.viewed.epoch if charted.viewed else None,
        note="log scale",
    )


def _values(lines: list[Line]) -> Array:
    return np.concatenate([[], *(line.values for line in lines)])


def _end(charted: Charted, lines: list[Line]) -> float:
    """The axis grows by leaps, so that single batches can be seen and curves hold still."""
    reached = max((line.epochs[-1] for line in lines if len(line.epochs)), default=0)
    planned = charted.settings.epochs
    if not reached:
        return planned or 1
    power = 10 ** math.floor(math.log10(reached))
    leap = next(step * power for step in (1, 2, 5, 10, 20) if step * power >= reached)
    return float(min(leap, max(planned or math.inf, reached)))


def _logarithmic_ends(lines: list[Line]) -> tuple[float, float]:
    values = _values(lines)
    values = values[np.isfinite(values) & (values > TINY)]
    if not len(values):
        return 0.1, 3
    high = float(values.max()) * 1.15
    # Never so narrow that fewer than two ticks fall within it.
    return min(float(values.min()) / 1.25, high / 2), high


def _accuracy_floor(lines: list[Line]) -> float:
    """Leaves out the first steep climb, but never the end of a line."""
    later = [
        line.values[line.epochs >= 0.1 * line.epochs[-1]] for line in lines if len(line.values)
    ]
    lowest = min((float(values.min()) for values in later), default=0)
    return next((floor for floor in (0.95, 0.9, 0.8, 0.6, 0.4) if lowest - 0.01 > floor), 0)
