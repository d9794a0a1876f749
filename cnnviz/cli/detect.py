"""cnnviz detect"""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from cnnviz.cli.inputs import Answer, answer_each, files_in, picture_called
from cnnviz.cli.loading import network_options
from cnnviz.cli.options import json_option
from cnnviz.files.storage.reading import reading
from cnnviz.story.numbers import percent

if TYPE_CHECKING:
    from cnnviz.core.network import Network
    from cnnviz.files.finding import Found


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@partial(network_options, default="numbers")
@click.option(
    "--score", type=click.FloatRange(0, 1), help="The least for a box.  [default: the network's]"
)
@click.option(
    "--overlap",
    type=click.FloatRange(0, 1),
    help="Of two boxes with a higher IoU, only the better is kept.  [default: the network's]",
)
@json_option
def command(
    images: tuple[str, ...],
    network: "Network",
    score: float | None,
    overlap: float | None,
    as_json: bool,
) -> None:
    """Find the digits, or other things, in each picture or in every picture in a folder.

    IMAGE may also be a sample such as number-0.
    """
    from cnnviz.files.finding import detect, detection_of, in_reading_order, text_of

    given = {"least_score": score, "most_overlap": overlap}
    changes = {name: value for name, value in given.items() if value is not None}
    network = replace(
        network, stated_task=msgspec.structs.replace(detection_of(network), **changes)
    )
    names = network.class_names

    def answer(file: str) -> Answer:
        image = picture_called(file)
        with reading(Path(file)):
            lines = in_reading_order(detect(image, network), names)
        found = [each for line in lines for each in line]
        boxes, words = [each._asdict() for each in found], f"{file}: {_summary(lines, names)}"
        for label, chance, box in found:
            words += f"\n  {label} ({percent(chance)}) at {', '.join(f'{n:.0f}' for n in box)}"
        return {"file": file, "text": text_of(found, names), "boxes": boxes}, words

    answer_each(files_in(images), answer, network, as_json)


def _summary(lines: list[list["Found"]], names: tuple[str, ...]) -> str:
    """Symbols are read out, line by line. Other things are counted."""
    from cnnviz.files.finding import are_symbols, text_of

    if not lines:
        return "nothing found"
    if are_symbols(names):
        return " / ".join(text_of(line, names) for line in lines)
    counts = Counter(each.label for line in lines for each in line)
    return ", ".join(f"{count} × {label}" for label, count in counts.most_common())
