"""cnnviz classify"""

import math
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from cnnviz.cli.classes import as_classifier
from cnnviz.cli.console import note
from cnnviz.cli.inputs import Answer, answer_each, files_in, input_called
from cnnviz.cli.loading import network_options
from cnnviz.cli.options import json_option, tidy_option
from cnnviz.core.analysis.bottleneck import bottleneck
from cnnviz.core.jit import without_compiler
from cnnviz.core.preparation import UNKNOWN_WORD
from cnnviz.errors import UserError
from cnnviz.story.numbers import number, percent

if TYPE_CHECKING:
    from cnnviz.core.network import Network, Trace
    from cnnviz.files.prepare import Adjustments, Input, Prepared

BLANK = {"picture": "no ink found", "sound": "silent", "text": "no words found"}
NO_RESULT: dict[str, Any] = {"label": None, "probabilities": None}
MOST_NUMBERS = 16
# Plain Python takes so many steps of a kernel's loop in the time that Numba takes to start.
QUICKER_IN_PYTHON = 600_000


@click.command()
@click.argument("images", metavar="FILE...", nargs=-1)
@click.option(
    "--text", "texts", multiple=True, metavar="WORDS", help="A text, for a network that reads them."
)
@network_options
@click.option(
    "--top", type=click.IntRange(1), default=3, show_default=True, help="Classes to show."
)
@tidy_option
@click.option("--invert", is_flag=True, help="Reverse the guess at which is ink and which ground.")
@click.option("--rotate", type=float, default=0, metavar="DEGREES", help="Turn clockwise first.")
@json_option
def command(
    images: tuple[str, ...],
    texts: tuple[str, ...],
    network: "Network",
    top: int,
    tidy: bool | None,
    invert: bool,
    rotate: float,
    as_json: bool,
) -> None:
    """Name the most likely classes of each picture, sound or .txt file, or of all in a folder.

    FILE may also be a sample such as drawn-3.
    An autoencoder has no classes, and gives the numbers in its middle instead.
    """
    from cnnviz.files.prepare import Adjustments, require_preparation

    if not (images or texts):
        raise click.UsageError("Missing argument 'FILE...', or --text.")
    medium = require_preparation(network, "text" if texts else None).medium
    reader = network if bottleneck(network) else as_classifier(network)
    adjustments = Adjustments(rotate=rotate, invert=invert, tidy=tidy)
    inputs = [("file", file) for file in files_in(images, medium)]
    inputs += [("text", text) for text in texts]

    def answer(given: tuple[str, str]) -> Answer:
        kind, name = given
        source = name if kind == "text" else input_called(name, medium)
        trace = _trace(source, name, reader, adjustments)
        result, words = _result(trace, top) if trace else (NO_RESULT, BLANK[medium])
        return {"file": None, kind: name, **result}, f"{name}: {words}"

    is_little = _python_steps(reader) * len(inputs) <= QUICKER_IN_PYTHON
    with without_compiler() if is_little and not reader.architecture.is_large else nullcontext():
        answer_each(inputs, answer, network, as_json)


def _python_steps(network: "Network") -> int:
    """In one pass. Convolutions take next to none, as they are left to NumPy."""
    return sum(
        max(
            node.multiplications,
            math.prod(node.shape) * math.prod(node.window.size if node.window else ()),
        )
        for node in network.architecture
        if not node.layer.has_filters
    )


def _trace(
    source: "Input", name: str, network: "Network", adjustments: "Adjustments"
) -> "Trace | None":
    from cnnviz.files.prepare import prepare_input

    try:
        prepared = prepare_input(source, network, adjustments)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error
    if prepared.blank:
        return None
    if doubt := _doubt_about_words(prepared):
        note(f"{name[:60]}: {doubt}")
    trace = network.trace(prepared.x)
    if trace.overflowed:
        raise UserError(f"{name}: the numbers in {trace.overflowed} grow too large to hold.")
    return trace


def _doubt_about_words(prepared: "Prepared") -> str:
    """What the network could not read of a text, if that makes its answer doubtful."""
    count, length = len(prepared.words), prepared.x.shape[-1]
    if count > length:
        return f"read {prepared.summary}. --input-shape 1,1,{count} reads them all."
    if count and prepared.x.max() <= UNKNOWN_WORD:
        return "the network knows none of these words, so its answer is a guess."
    return ""


def _result(trace: "Trace", top: int) -> Answer:
    if middle := bottleneck(trace.network):
        code = trace[middle.name].output.ravel().tolist()
        miss = float(np.abs(trace.output - trace.input).mean())
        some = ", ".join(map(number, code[:MOST_NUMBERS])) + ", …" * (len(code) > MOST_NUMBERS)
        answer = f"squeezed to {some}; a rebuilt pixel is {number(miss)} off on average"
        return NO_RESULT | {"code": code, "error": miss}, answer
    names, probabilities = trace.network.class_names, trace.probabilities.ravel()
    best = np.argsort(-probabilities, kind="stable")[:top]
    answer = ", ".join(f"{names[unit]} ({percent(probabilities[unit])})" for unit in best)
    return {"label": names[best[0]], "probabilities": probabilities.tolist()}, answer
