"""cnnviz summary: a table of a network's layers."""

import click

from cnnviz.cli.options import json_option, print_json
from cnnviz.core.arrays import shape_text
from cnnviz.core.receptive_field import field_sizes
from cnnviz.files.networks import load_design

HEADINGS = ("Layer", "Kind", "Output", "Weights", "Multiplications", "Receptive field")
TEXT_COLUMNS = 3


@click.command()
@click.argument("network")
@json_option
def command(network: str, as_json: bool) -> None:
    """List a network's shapes, weights, multiplications and receptive fields.

    NETWORK is a built-in name, or a .cnnviz, .toml, .onnx, .keras or .h5 file.
    """
    design = load_design(network)
    architecture = design.architecture
    fields = field_sizes(architecture)
    if as_json:
        layers = [
            {
                "name": node.name,
                "kind": node.layer.kind,
                "inputs": node.sources,
                "shape": node.shape,
                "parameters": node.parameters,
                "multiplications": node.multiplications,
                "receptive_field": fields[node.name],
            }
            for node in architecture
        ]
        print_json(
            {
                "input": architecture.input_shape,
                "parameters": architecture.parameters,
                "multiplications": architecture.multiplications,
                "layers": layers,
            }
        )
        return
    rows = [HEADINGS, ("input", "", shape_text(architecture.input_shape), "", "", "")]
    for node in architecture:
        reads = f" of {', '.join(node.layer.inputs)}" if node.layer.inputs else ""
        field = fields[node.name]
        rows.append(
            (
                node.name,
                node.layer.title + (reads if len(node.sources) < 3 else ""),
                shape_text(node.shape),
                f"{node.parameters:,}",
                f"{node.multiplications:,}",
                shape_text(field) if field else "",
            )
        )
    totals = f"{architecture.parameters:,}", f"{architecture.multiplications:,}"
    rows.append(("Total", "", "", *totals, ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.echo(f"{design.name}: {design.description}\n" if design.description else design.name)
    for row in rows:
        cells = (
            text.ljust(width) if column < TEXT_COLUMNS else text.rjust(width)
            for column, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        click.echo("  ".join(cells).rstrip())
