"""What each chart shows, as plain numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.core.training import Check
from cnnviz.paint.theme import Theme
from cnnviz.story.numbers import percent, significant
from cnnviz.workbench.training import Trainer

# Losses and gradients of 0 have no place on a logarithmic scale.
TINY = 1e-12
MOST_LAYERS = 6
RUN_COLOURS = {
    "light": ("#8d97a8", "#5aa79e", "#b184c0", "#7fa650", "#d4858d", "#a8926a"),
    "dark": ("#8a94a6", "#43a094", "#a27fb3", "#86a85e", "#c07c83", "#a8946e"),
}


@dataclass(frozen=True, eq=False)
class Line:
    epochs: Array
    values: Array
    colour: str
    width: float = 2
    # Its entry in the legend, if it has one.
    name: str = ""
    # The entry begins a new row.
    leads: bool = False


@dataclass(frozen=True, eq=False)
class Plot:
    title: str
    lines: list[Line] = field(default_factory=list)
    end: float = 1
    low: float = 0
    high: float = 1
    is_logarithmic: bool = False
    is_share: bool = False
    # The epoch of the snapshot that is looked at.
    marker: float | None = None


def share(value: float) -> str:
    """Unlike a probability, an accuracy can be exactly 0 or 1."""
    return f"{value:.0%}" if value in (0, 1) else percent(value)


def run_colour(number: int, theme: Theme) -> str:
    colours = RUN_COLOURS[theme.name]
    return colours[(number - 1) % len(colours)]


def shown_check(trainer: Trainer) -> Check | None:
    viewed, experiment = trainer.viewed, trainer.experiment
    return viewed.check if viewed else experiment.standing.checks[-1] if experiment else None


def plot_of(name: str, trainer: Trainer, theme: Theme, close_up: bool) -> Plot:
    """The name is "loss", "accuracy" or "gradients"."""
    if name == "gradients":
        return _gradients(trainer, theme)
    summary, data, check = trainer.summary, trainer.data, shown_check(trainer)
    write = share if name == "accuracy" else lambda value: significant(value, 3)

    def validation(checks: Sequence[Check]) -> tuple[Array, Array]:
        return np.array([c.epoch for c in checks]), np.array([getattr(c, name) for c in checks])

    earlier = trainer.earlier.charted(summary.data_name if summary else data.name if data else "")
    lines = [
        Line(*validation(run.checks), run_colour(run.number, theme), 1.5, f"run {run.number}")
        for run in earlier
    ]
    batches = []
    if summary and check:
        means = [c.training for c in summary.checks if c.training]
        single, mean = (
            (
                np.array([point.step for point in points]) / summary.steps_per_epoch,
                np.array([getattr(point, name) for point in points]),
            )
            for points in (summary.curve, means)
        )
        strength = 0.2 if len(summary.curve) > 100 else 0.45
        batches = [Line(*single, theme.tint(theme.forward, strength), 1)]
        training = write(getattr(check.training, name)) if check.training else ""
        validated = f"validation {write(getattr(check, name))}"
        lines.append(Line(*mean, theme.forward, 2, f"training {training}", leads=True))
        lines.append(Line(*validation(summary.checks), theme.amber, 2, validated))
    end = _end(trainer, [*lines, *batches])
    values = np.concatenate([[], *(line.values for line in lines)])
    if name == "accuracy":
        low, high = _accuracy_floor(lines) if close_up else 0.0, 1.0
    elif close_up:
        low, high = _logarithmic_ends(values)
    else:
        low, high = 0.0, float(values.max(initial=0)) * 1.05 or 1.0
    title = f"{name.capitalize()} by epoch"
    logarithmic = close_up and name == "loss"
    marker = trainer.viewed.check.epoch if trainer.viewed else None
    return Plot(title, batches + lines, end, low, high, logarithmic, name == "accuracy", marker)


def _gradients(trainer: Trainer, theme: Theme) -> Plot:
    summary = trainer.summary
    checks = [check for check in summary.checks if check.gradient_sizes] if summary else []
    names = list(checks[0].gradient_sizes) if checks else []
    # Of a deep network: the first layer, the last, and some between.
    places = np.unique(np.linspace(0, len(names) - 1, min(len(names), MOST_LAYERS)).round())
    colours = theme.backward, theme.forward, theme.update, theme.amber, theme.error, theme.muted
    epochs = np.array([check.epoch for check in checks])
    lines = [
        Line(epochs, np.array([c.gradient_sizes[name] for c in checks]), colour, 1.5, name, not n)
        for n, (name, colour) in enumerate(
            zip((names[int(place)] for place in places), colours, strict=False)
        )
    ]
    low, high = _logarithmic_ends(np.concatenate([[], *(line.values for line in lines)]))
    marker = trainer.viewed.check.epoch if trainer.viewed else None
    return Plot(
        "Gradient size by epoch", lines, _end(trainer, lines), low, high, True, False, marker
    )


def _end(trainer: Trainer, lines: list[Line]) -> float:
    """The axis grows by leaps, so that single batches can be seen and curves hold still."""
    reached = max((line.epochs[-1] for line in lines if len(line.epochs)), default=0)
    planned = (trainer.summary.settings if trainer.summary else trainer.settings).epochs
    if not reached:
        return planned or 1
    power = 10 ** math.floor(math.log10(reached))
    leap = next(step * power for step in (1, 2, 5, 10, 20) if step * power >= reached)
    return float(min(leap, max(planned or math.inf, reached)))


def _logarithmic_ends(values: Array) -> tuple[float, float]:
    values = values[np.isfinite(values) & (values > TINY)]
    if not len(values):
        return 0.1, 3
    high = float(values.max()) * 1.25
    return min(float(values.min()) / 1.4, high / 6), high


def _accuracy_floor(lines: list[Line]) -> float:
    """Leaves out the first steep climb, but never the end of a line."""
    later = [
        line.values[line.epochs >= 0.1 * line.epochs[-1]] for line in lines if len(line.values)
    ]
    lowest = min((float(values.min()) for values in later), default=0)
    return next(
        floor for floor in (0.95, 0.9, 0.8, 0.6, 0.4, 0) if lowest - 0.01 > floor or not floor
    )
