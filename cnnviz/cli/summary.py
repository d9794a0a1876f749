"""cnnviz summary: a table of a network's layers."""

from pathlib import Path

import click

from cnnviz.cli.console import print_json, say
from cnnviz.cli.loading import note_on_code, source_options
from cnnviz.cli.options import json_option
from cnnviz.core.analysis.receptive_field import field_sizes
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.files.networks import load_design

HEADINGS = ("Layer", "Kind", "Output", "Weights", "Multiplications", "Receptive field")
TEXT_COLUMNS = 3
MOST_INPUTS_NAMED = 2


@click.command()
@click.argument("network")
@source_options
@json_option
def command(network: str, weights: Path | None, input_shape: Shape | None, as_json: bool) -> None:
    """List a network's shapes, weights, multiplications and receptive fields.

    NETWORK is a built-in name, or a .cnnviz, .toml, .onnx, .keras, .h5, .py or .ipynb file.
    """
    design = load_design(network, weights, input_shape)
    if as_json:
        note_on_code(network, design.description)
        print_json(_facts(design.architecture))
    else:
        say(f"{design.name}: {design.description}\n" if design.description else design.name)
        _print_table(_rows(design.architecture))


def _facts(architecture: Architecture) -> dict[str, object]:
    fields = field_sizes(architecture)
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
    return {
        "input": architecture.input_shape,
        "parameters": architecture.parameters,
        "multiplications": architecture.multiplications,
        "layers": layers,
    }


def _rows(architecture: Architecture) -> list[tuple[str, ...]]:
    fields = field_sizes(architecture)
    rows = [HEADINGS, ("input", "", shape_text(architecture.input_shape), "", "", "")]
    for node in architecture:
        kind = node.layer.title
        if 0 < len(node.layer.inputs) <= MOST_INPUTS_NAMED:
            kind += f" of {', '.join(node.layer.inputs)}"
        counts = f"{node.parameters:,}", f"{node.multiplications:,}"
        field = shape_text(fields[node.name] or ())
        rows.append((node.name, kind, shape_text(node.shape), *counts, field))
    totals = f"{architecture.parameters:,}", f"{architecture.multiplications:,}"
    return [*rows, ("Total", "", "", *totals, "")]


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            text.ljust(width) if column < TEXT_COLUMNS else text.rjust(width)
            for column, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        say("  ".join(cells).rstrip())
