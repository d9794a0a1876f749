"""cnnviz train"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from cnnviz.cli.classes import class_names
from cnnviz.cli.console import note, print_json, progress_bar, say
from cnnviz.cli.inputs import load_with_progress
from cnnviz.cli.loading import source_options
from cnnviz.cli.options import data_option, force_option, json_option, threads_option
from cnnviz.cli.train_output import Output
from cnnviz.core.arrays import Shape
from cnnviz.core.pairing import listed
from cnnviz.errors import UserError
from cnnviz.files.storage.reading import as_text

if TYPE_CHECKING:
    from cnnviz.core.data import DataSet
    from cnnviz.core.network import Network
    from cnnviz.core.training import Run, Settings

# Ctrl-C, kill, a closed terminal, and Ctrl-Break. No system has all four.
SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@click.command()
@click.argument("architecture", metavar="ARCH")
@source_options
@data_option
@click.option("--out", required=True, type=Path, metavar="FILE", help="The .cnnviz file to write.")
@click.option(
    "--transfer", is_flag=True, help="Keep and freeze its weights, and train a new last layer."
)
@click.option("--epochs", type=int, help="Passes over the pictures.  [default: 5; more for few]")
@click.option("--batch-size", type=int, help="Pictures to an update.  [default: 32, or 16]")
@click.option(
    "--optimizer", type=click.Choice(["sgd", "momentum", "adam"]), default="adam", show_default=True
)
@click.option("--rate", type=float, help="The learning rate.  [default: suits the optimizer]")
@click.option(
    "--schedule",
    type=click.Choice(["cosine", "constant"]),
    default="cosine",
    show_default=True,
    help="cosine eases the rate in, then lowers it to 0 by the end.",
)
@click.option(
    "--loss",
    type=click.Choice(["cross_entropy", "squared_error"]),
    help="For a classifier.  [default: cross_entropy]",
)
@click.option(
    "--weight-decay", type=float, help="Add this × weight to each gradient.  [default: 0, or 0.01]"
)
@click.option(
    "--augment/--no-augment",
    default=None,
    help="Vary the examples at random.  [default: for all but pictures with a class]",
)
@click.option("--turn", type=float, metavar="DEGREES", help="Turn them by up to so much.")
@click.option(
    "--mirror/--no-mirror",
    default=None,
    help="Swap left and right at random.  [default: for boxes and masks, unless of writing]",
)
@click.option("--classes", metavar="NAMES", help="Names for the data's classes, in its order.")
@click.option("--amount", type=int, help="Learn from only this many pictures.")
@threads_option
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same weights.")
@force_option
@json_option
def command(
    architecture: str,
    weights: Path | None,
    input_shape: Shape | None,
    source: str,
    out: Path,
    transfer: bool,
    augment: bool | None,
    turn: float | None,
    mirror: bool | None,
    classes: str | None,
    threads: int | None,
    force: bool,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Train a network from fresh weights, or only a new last layer.

    ARCH is a built-in name, a TOML file or a network file. It takes its input shape, its
    classes and its task from the data. Ctrl-C, kill or a closed terminal stops it, and what it has
    learned is saved.
    """
    from cnnviz.core.tasks import likely_task
    from cnnviz.core.training import Run, Settings, fresh_network
    from cnnviz.core.training.transfer import WEIGHT_DECAY, borrowing
    from cnnviz.files.networks import load_design

    output = Output(out, force)
    chosen = {name: value for name, value in chosen.items() if value is not None}
    # Checked before the data is read, though the usual settings depend on that.
    Settings(epochs=1).changed(**chosen)
    design = load_design(architecture, weights, input_shape)
    lender = None
    if transfer or design.architecture.frozen:
        lender = _lender(architecture, weights, input_shape, transfer)
        data = _data_for(lender, source, keeps_size=input_shape is not None)
    else:
        data = load_with_progress(source, task=likely_task(design.architecture))
    if classes is not None:
        data = _renamed(data, classes)
    if transfer:
        chosen.setdefault("weight_decay", WEIGHT_DECAY)
    try:
        about = {
            "name": as_text(out.stem),
            "description": f"{design.name}, trained on {data.name}.",
        }
        if lender:
            network = borrowing(lender, data, chosen["seed"], **about)
            counts = network.architecture.learning_parameters, network.architecture.parameters
            _say("{:,} of {:,} weights learn. The others are frozen.".format(*counts))
        else:
            network = fresh_network(design.architecture, data, chosen["seed"], **about)
        settings = _settings(network, data, chosen, augment, turn, mirror)
        with progress_bar("Running the frozen layers" if lender else "Validating") as progress:
            run = Run(network, data, settings, threads=threads, watched=False, progress=progress)
    except UserError as error:
        raise UserError(f"{architecture} on {source}: {error}") from error

    if run.why_slow:
        note(run.why_slow)

    with _noting_signals() as signals:
        _train(run, signals)
        if not run.network.training:
            if run.divergence:
                raise UserError(
                    "Training diverged at once, and nothing was saved. "
                    f"Try a lower rate, such as {run.settings.safer_rate:g}."
                )
            raise UserError("Stopped before the first batch. Nothing saved.")
        # Before anything slow: whoever sent a signal may not wait long.
        output.save(run.network)
    if run.divergence:
        raise UserError(f"{run.divergence} The kept weights are in {output.path}.")
    if not run.finished:
        _say(f"Stopped after {run.epoch:.2f} epochs, and saved {output.path}.")
    # Only after Ctrl-C is anyone still waiting for figures.
    if set(signals) <= {signal.SIGINT}:
        _test(run, output, as_json)
    if output.problem:
        _say(f"Error: {output.problem} The network is saved as {output.path} instead.")
    if signals and not (run.finished and signals == [signal.SIGINT]):
        sys.exit(128 + signals[0])
    if output.problem:
        sys.exit(1)


def _renamed(data: "DataSet", names: str) -> "DataSet":
    classes = class_names(names)
    if len(classes) != len(data.classes):
        raise UserError(
            f"--classes gives {len(classes)} names, but {data.name} has {len(data.classes)} "
            f"classes: {listed(data.classes)}."
        )
    return replace(data, classes=classes)


def _lender(source: str, weights: Path | None, shape: Shape | None, transfer: bool) -> "Network":
    """The network whose frozen layers are kept."""
    from cnnviz.core.training.transfer import all_but_the_head, require_trained
    from cnnviz.files.networks import load_network

    network = load_network(source, weights=weights, input_shape=shape)
    if transfer:
        require_trained(network)
    if network.preparation is None:
        raise UserError(
            f"{source}: it does not say how pictures were scaled for it. First save it as a "
            ".cnnviz file, with cnnviz convert and --scaling."
        )
    return network.with_frozen(all_but_the_head(network.architecture)) if transfer else network


def _data_for(lender: "Network", source: str, keeps_size: bool) -> "DataSet":
    from cnnviz.core.training.transfer import input_for
    from cnnviz.files.datasets import load_data

    if not keeps_size:
        with progress_bar("Looking at the pictures") as progress:
            own = load_data(source, progress=progress, only_test=True)
        lender = lender.with_input(input_for(lender.architecture, own))
    return load_with_progress(source, lender)


def _settings(
    network: "Network",
    data: "DataSet",
    chosen: dict[str, Any],
    augment: bool | None,
    turn: float | None,
    mirror: bool | None,
) -> "Settings":
    """What the user has chosen, and for the rest, what suits the task."""
    from cnnviz.core.training import Augmentation, Settings

    task = network.task
    settings = Settings.suited_to(data, task, chosen["optimizer"]).changed(**chosen)
    if settings.loss not in task.losses:
        raise UserError(f"{task.title} has a loss of its own. Leave out --loss.")
    augments = settings.augmentation is not None if augment is None else augment
    changes = Augmentation.suited_to(data) if augments else Augmentation()
    given: dict[str, Any] = {"mirror": mirror, "turn": turn}
    given = {name: value for name, value in given.items() if value is not None}
    changes = Augmentation(**msgspec.structs.asdict(changes) | given)
    return settings.changed(augmentation=None if changes == Augmentation() else changes)


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """A signal is added to the list, so that it never cuts an update or a save short."""
    signals: list[int] = []
    numbers = [getattr(signal, name) for name in SIGNALS if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda number, _: signals.append(number))
        for number in numbers
        # nohup asks for training to go on.
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _say(text: str) -> None:
    """A terminal or pipe that has closed is no reason to lose the run."""
    with suppress(OSError):
        note(text)


def _train(run: "Run", signals: list[int]) -> None:
    total = (run.settings.epochs or 1) * run.pictures_per_epoch
    with progress_bar("Training") as progress:
        while not (run.finished or run.divergence or signals):
            run.advance(seconds=0.2)
            progress(run.pictures_seen / total)
            check = run.checks[-1]
            if check.step == run.step and check.training:
                name, score = run.task.measure.name, check.training.accuracy
                _say(
                    f"Epoch {check.epoch:.0f}: loss {check.training.loss:.4f}"
                    + ("" if score is None else f", {name} {score:.2%}")
                    + f"; validation loss {check.loss:.4f}, {name} {check.accuracy:.2%}"
                )


def _test(run: "Run", output: Output, as_json: bool) -> None:
    with progress_bar("Validating") as progress:
        run.check(progress)
    if run.divergence:
        output.save(run.network)
        raise UserError(f"{run.divergence} The kept weights are in {output.path}.")
    with progress_bar("Testing") as progress:
        test = run.test(progress)
    # Again, now that it records its accuracies.
    output.save(run.network)
    key, name = run.task.measure.key, run.task.measure.name
    if as_json:
        print_json({f"test_{key}": test.accuracy, "images_per_second": run.images_per_second})
    else:
        say(f"Test {name}: {test.accuracy:.2%} of {len(test):,} {run.data.preparation.medium}s")
        say(f"Speed: {run.images_per_second:,.0f} {run.data.preparation.medium}s a second")
        say(f"Saved {output.path}")
