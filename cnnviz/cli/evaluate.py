"""cnnviz evaluate"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import click
import numpy as np

from cnnviz.cli.classes import as_classifier, note_on_answers
from cnnviz.cli.console import note, print_json, progress_bar, say
from cnnviz.cli.inputs import load_with_progress
from cnnviz.cli.loading import input_options
from cnnviz.cli.options import data_option, json_option, threads_option
from cnnviz.core.arrays import Array
from cnnviz.errors import UserError

if TYPE_CHECKING:
    from cnnviz.core.data import DataSet, Split
    from cnnviz.core.network import Network

# With more classes than this, the commonest confusions are listed instead of the matrix.
MATRIX_CLASSES = 30
MOST_CONFUSIONS = 20


@click.command()
@click.argument("network")
@data_option
@click.option("--all", "everything", is_flag=True, help="Test on all of the set's pictures.")
@threads_option
@json_option
@input_options
def command(
    network: "Network", source: str, everything: bool, threads: int | None, as_json: bool
) -> None:
    """Show a network's accuracy, IoU or mAP, and its confusion matrix, on a test set."""
    from cnnviz.core.training import evaluate
    from cnnviz.files.prepare import require_preparation

    loaded = network
    # A network for maps is no classifier, but has a measure of its own.
    if math.prod(network.architecture.last.shape[1:]) == 1:
        network = as_classifier(network)
    require_preparation(network)
    data = load_with_progress(source, network, only_test=not everything)
    network = network.with_input(data.input_shape)
    test = data.train.joined(data.test) if everything else data.test
    if network.class_count:
        test = _in_its_numbers(test, data, network)
    with progress_bar("Testing") as progress:
        result = evaluate(network, test, threads, progress)
    if np.isnan(result.losses).any():
        raise UserError(f"{network.name}: its numbers overflow on these pictures.")
    note_on_answers(loaded)
    if data.test_is_set_aside and not everything:
        note(
            f"{source} has no test split, so this is the fifth that training sets aside. If the "
            f"network never met them, --all tests all {len(data.train) + len(data.test):,}."
        )
    measure = result.task.measure
    if as_json:
        print_json({measure.key: result.accuracy, "count": len(result)})
        return
    say(f"{measure.title}: {result.accuracy:.2%} of {len(result):,} {data.preparation.medium}s")
    titles = [" ".join(name.split()) for name in result.outcomes]
    if result.marks.by_class is not None:
        for title, score in zip(titles, result.marks.by_class, strict=False):
            say(f"{'–' if np.isnan(score) else f'{score:.2%}':>9}  {title}")
    if titles:
        describe = _matrix if len(titles) <= MATRIX_CLASSES else _commonest_confusions
        say("\n".join(["", *describe(result.confusion, titles)]))


def _in_its_numbers(split: "Split", data: "DataSet", network: "Network") -> "Split":
    """With each class numbered as the network's output for it."""
    from cnnviz.core.training.starting import units_for

    if type(data.task) is not type(network.task):
        raise UserError(
            f"{data.name} gives classes to {data.task.counted}, but {network.name} gives them to "
            f"{network.task.counted}."
        )
    units, names = units_for(data, network), network.class_names
    if other := [f"{own} is {names[unit]}" for own, unit in units.items() if own != names[unit]]:
        more = ", …" if len(other) > MATRIX_CLASSES else ""
        note(f"  For {network.name}, {', '.join(other[:MATRIX_CLASSES])}{more}.")
    return replace(split, labels=data.task.renumbered(split.labels, np.array([*units.values()])))


def _matrix(confusion: Array, names: list[str]) -> Iterator[str]:
    yield "Rows are the right answer, columns the guess."
    rows = [["", *(name[:7] for name in names)]]
    rows += [[name, *map(str, counts)] for name, counts in zip(names, confusion, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(text.rjust(width) for text, width in zip(row, widths, strict=True))


def _commonest_confusions(confusion: Array, names: list[str]) -> Iterator[str]:
    yield "The commonest mistakes:"
    wrong = confusion - np.diag(confusion.diagonal())
    count = min(MOST_CONFUSIONS, np.count_nonzero(wrong))
    for cell in np.argsort(-wrong, axis=None, kind="stable")[:count]:
        label, guess = divmod(int(cell), len(names))
        yield f"{wrong[label, guess]:6}  {names[label]} taken for {names[guess]}"
