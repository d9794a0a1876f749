"""cnnviz explain"""

import re
from pathlib import Path
from typing import Any

import click
import numpy as np

from cnnviz.cli.options import json_option, label_option, network_options, parse_label, print_json
from cnnviz.core.arrays import shape_text
from cnnviz.core.explain import explain
from cnnviz.core.network import Network
from cnnviz.core.terms import SUM, Cell, Role, Tensor, Working
from cnnviz.errors import UserError
from cnnviz.files.pictures import open_picture
from cnnviz.story.equations import shown_factor
from cnnviz.story.numbers import full
from cnnviz.workbench.setup import Setup, run

KINDS: dict[str, tuple[Role, str]] = {
    "output": ("output", ""),
    "output-grad": ("output_grad", ""),
    "input-grad": ("input_grad", "0"),
    "weight-grad": ("param_grad", "weight"),
    "bias-grad": ("param_grad", "bias"),
}


@click.command("explain")
@click.argument("image", type=click.Path(path_type=Path))
@click.option("--layer", required=True, help="The layer's name.")
@click.option("--at", required=True, metavar="3,5,7", help="The number's index, counted from 0.")
@click.option("--of", type=click.Choice(list(KINDS)), default="output", show_default=True)
@click.option("--input", "slot", type=click.IntRange(1), default=1, help="Which of several inputs.")
@label_option
@network_options
@json_option
def command(
    image: Path,
    layer: str,
    at: str,
    of: str,
    slot: int,
    label: str | None,
    network: Network,
    as_json: bool,
) -> None:
    """Print the arithmetic behind one number.

    Gradients take the network's own answer as the right one, unless --label is given.
    """
    role, key = KINDS[of]
    tensor = Tensor(
        network.architecture[layer].name, role, str(slot - 1) if of == "input-grad" else key
    )
    outcome = run(Setup(network, open_picture(image), label=parse_label(label, network)))
    if outcome.story is None:
        raise UserError(f"{image}: {outcome.problem}")
    trace = outcome.story.trace
    shape = trace.array(tensor).shape
    numbers = re.split(r"[,\s]+", at.strip("[]() "))
    cell = Cell(tensor, tuple(int(n) if n.isascii() and n.isdigit() else -1 for n in numbers))
    if not trace.has(cell):
        last = ",".join(str(side - 1) for side in shape)
        raise UserError(f"--at {at}: {tensor} is {shape_text(shape)}, so its last cell is {last}.")
    working = explain(trace, cell)
    if working is None:
        raise UserError(f"{cell} is given, not worked out: {network.name} has no loss.")
    if tensor.is_gradient and label is None and trace.label is not None:
        click.echo(f"Taking {network.class_names[trace.label]} as the right answer.", err=True)
    terms = _terms(working)
    if as_json:
        print_json({"value": trace.value(cell), "rule": working.rule.name, "terms": terms})
        return
    for term in terms:
        factors = (
            f"{name} ({full(v)})" for name, v in zip(term["names"], term["factors"], strict=True)
        )
        click.echo(f"{full(term['value']):>16}  =  {' × '.join(factors)}")
    joined = "the sum" if working.rule is SUM else working.rule.name
    click.echo(f"{full(trace.value(cell)):>16}  =  {cell}: {joined} of the above")


def _terms(working: Working) -> list[dict[str, Any]]:
    terms = []
    for group in working.groups:
        for term in np.ndindex(group.values.shape):
            factors = [shown_factor(factor, term) for factor in group.factors]
            if working.rule.name == "largest" and factors[0].cell is None:
                continue  # Padding takes no part in a maximum.
            terms.append(
                {
                    "factors": [factor.value for factor in factors],
                    "names": [factor.name for factor in factors],
                    "value": float(group.values[term]),
                }
            )
    return terms
