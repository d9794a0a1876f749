"""cnnviz segment"""

import io
import itertools
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np
from PIL import Image

from cnnviz.cli.console import progress_bar
from cnnviz.cli.inputs import Answer, answer_each, files_in, picture_called
from cnnviz.cli.loading import network_options
from cnnviz.cli.options import force_option, json_option
from cnnviz.errors import UserError
from cnnviz.export.writing import save_files
from cnnviz.files.storage.reading import reading
from cnnviz.files.storage.saving import refuse_existing
from cnnviz.story.numbers import percent

if TYPE_CHECKING:
    from cnnviz.core.network import Network

OVERLAY = "-overlay"


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@click.option("--out", required=True, type=Path, metavar="DIR", help="The folder to write to.")
@partial(network_options, default="roads")
@force_option
@json_option
def command(
    images: tuple[str, ...], out: Path, network: "Network", force: bool, as_json: bool
) -> None:
    """Find the roads, or give any class to each pixel, in pictures of any size.

    IMAGE is a picture, a folder, or a sample such as aerial-0. For each it writes STEM.png,
    whose values are the classes' numbers, and STEM-overlay.png.
    """
    from cnnviz.files.finding import segment, segment_names
    from cnnviz.files.overlays import overlaid

    names, files = segment_names(network), list(dict.fromkeys(files_in(images)))
    outputs = _outputs(files, out, force)

    def answer(file: str) -> Answer:
        image, (plain, overlay) = picture_called(file), outputs[file]
        with reading(Path(file)), progress_bar("Segmenting") as progress:
            mask = segment(image, network, progress)
        pictures = {plain: Image.fromarray(mask), overlay: overlaid(image, mask)}
        save_files({path: partial(_png, picture) for path, picture in pictures.items()})
        counts = {names[n]: int(np.count_nonzero(mask == n)) for n in range(mask.max() + 1)}
        shares = {name: count / mask.size for name, count in counts.items() if count}
        found = ", ".join(f"{name} {percent(s) if s < 1 else '100%'}" for name, s in shares.items())
        result = {"file": file, "mask": str(plain), "overlay": str(overlay), "shares": shares}
        return result, f"{file}: {found}. Saved {plain} and {overlay.name}"

    answer_each(files, answer, network, as_json)


def _outputs(files: Sequence[str], folder: Path, force: bool) -> dict[str, tuple[Path, Path]]:
    """Pictures with the same stem get a number after it. No picture is ever written over."""
    outputs, taken = {}, set[str]()
    originals = {os.path.realpath(file).casefold() for file in files}
    for file in files:
        own = Path(file).stem
        stems = itertools.chain([own], (f"{own}-{number}" for number in itertools.count(2)))
        stem = next(s for s in stems if taken.isdisjoint({s.casefold(), s.casefold() + OVERLAY}))
        taken |= {stem.casefold(), stem.casefold() + OVERLAY}
        outputs[file] = folder / f"{stem}.png", folder / f"{stem}{OVERLAY}.png"
        for path in outputs[file]:
            if os.path.realpath(path).casefold() in originals:
                raise UserError(f"{path}: that is one of the pictures. Give --out another folder.")
            refuse_existing(path, force)
    return outputs


def _png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=2)
    return file.getvalue()
