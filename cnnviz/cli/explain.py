"""cnnviz explain"""

from contextlib import suppress
from typing import Any

import click
import numpy as np

from cnnviz.cli.classes import parse_label
from cnnviz.cli.console import note, print_json, say
from cnnviz.cli.loading import network_options
from cnnviz.cli.options import json_option, label_option, tidy_option
from cnnviz.cli.passes import note_on_gradients, setup_for, story_of
from cnnviz.core.arrays import shape_text
from cnnviz.core.explain import explain
from cnnviz.core.network import Network, Trace
from cnnviz.core.terms import SUM, ArrayRef, Cell, Explanation, Role
from cnnviz.errors import UserError
from cnnviz.story.numbers import NEARLY_ZERO, SPECK, full

# The role and the key of each tensor that --of can name.
KINDS: dict[str, tuple[Role, str]] = {
    "output": ("output", ""),
    "output-grad": ("output_grad", ""),
    "input-grad": ("input_grad", "0"),
    "weight-grad": ("param_grad", "weight"),
    "bias-grad": ("param_grad", "bias"),
}


@click.command("explain")
@click.argument("image", required=False)
@click.option("--text", metavar="WORDS", help="In place of IMAGE, for a network that reads texts.")
@click.option("--layer", required=True, metavar="NAME", help="The layer, such as conv1.")
@click.option(
    "--at",
    required=True,
    metavar="3,5,7",
    help="The number's index, counted from 0. In a map: channel, row, column.",
)
@click.option(
    "--of",
    type=click.Choice(list(KINDS)),
    default="output",
    show_default=True,
    help="Which of the layer's arrays holds the number.",
)
@click.option(
    "--input",
    "input_number",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="For input-grad, where the layer has several inputs: which one, from 1.",
)
@tidy_option
@label_option
@network_options
@json_option
def command(
    image: str | None,
    text: str | None,
    layer: str,
    at: str,
    of: str,
    input_number: int,
    tidy: bool | None,
    label: str | None,
    network: Network,
    as_json: bool,
) -> None:
    """Print the arithmetic behind one number.

    IMAGE is a picture, a sound, a .txt file, or a sample such as drawn-3. For example:

    \b
      cnnviz explain three.jpg --layer conv2 --at 3,5,7
    """
    from cnnviz.workbench.explore.setup import Setup

    sources = network.architecture[layer].sources
    if input_number > len(sources):
        raise UserError(f"--input {input_number}: {layer} reads only {', '.join(sources)}.")
    role, key = KINDS[of]
    tensor = ArrayRef(layer, role, str(input_number - 1) if of == "input-grad" else key)
    right = parse_label(label, network)
    if image is not None and text is None:
        setup = setup_for(image, network, right, tidy)
    elif image is None and text is not None:
        setup = Setup(network, text, label=right)
    else:
        raise click.UsageError("Give either IMAGE or --text.")
    story = story_of(setup, teaches=tensor.is_gradient and label is None and not as_json)
    trace = story.trace
    cell = _cell_at(trace, tensor, at)
    explanation = explain(trace, cell)
    if explanation is None:
        raise UserError(f"{cell} is given, not worked out: {network.name} has no loss.")
    if tensor.is_gradient:
        note_on_gradients(story)
    if tensor.is_gradient and label is None and trace.label is not None and not story.is_supposed:
        note(f"Taking {network.class_names[trace.label]} as the right answer.")
    terms = _terms(explanation)
    if as_json:
        print_json({"value": trace.value(cell), "rule": explanation.rule.name, "terms": terms})
        return

    def written(value: float) -> str:
        return NEARLY_ZERO if story.hides_specks and 0 < abs(value) < SPECK else full(value)

    for term in terms:
        factors = zip(term["names"], term["factors"], strict=True)
        product = " × ".join(f"{name} ({written(value)})" for name, value in factors)
        say(f"{written(term['value']):>16}  =  {product}")
    rule = "the sum" if explanation.rule is SUM else explanation.rule.name
    say(f"{written(trace.value(cell)):>16}  =  {cell}: {rule} of the above")


def _cell_at(trace: Trace, tensor: ArrayRef, text: str) -> Cell:
    shape = trace.array(tensor).shape
    with suppress(ValueError):
        cell = Cell(tensor, tuple(map(int, text.strip("[]() ").replace(",", " ").split())))
        if trace.has(cell):
            return cell
    last = ",".join(str(side - 1) for side in shape)
    raise UserError(
        f"--at {text}: give a number for each side of {tensor}, which is {shape_text(shape)}. "
        f"Its last cell is {last}."
    )


def _terms(explanation: Explanation) -> list[dict[str, Any]]:
    from cnnviz.story.equations import shown_factor

    terms = []
    for group in explanation.groups:
        for term in np.ndindex(group.values.shape):
            factors = [shown_factor(factor, term) for factor in group.factors]
            if explanation.rule.skips_padding and factors[0].cell is None:
                continue
            terms.append(
                {
                    "factors": [factor.value for factor in factors],
                    "names": [factor.name for factor in factors],
                    "value": float(group.values[term]),
                }
            )
    return terms
