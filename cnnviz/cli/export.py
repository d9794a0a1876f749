"""cnnviz export"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from tqdm import tqdm

from cnnviz.cli.classify import pictures_in
from cnnviz.cli.options import Command, force_option, label_option, network_options, parse_label
from cnnviz.core.arrays import Progress
from cnnviz.errors import UserError
from cnnviz.export import choices
from cnnviz.export.choices import Look
from cnnviz.export.headless import ensure_application
from cnnviz.export.writing import distinct_names, save_files
from cnnviz.files.saving import refuse_existing

if TYPE_CHECKING:
    from cnnviz.core.network import Network
    from cnnviz.core.training import Run
    from cnnviz.export.stills import Still
    from cnnviz.story.story import Story
    from cnnviz.workbench.setup import Setup


def look_options(command: Command) -> Command:
    """Those that cnnviz animate has too."""
    for option in (
        click.option("--tidy/--no-tidy", default=None, help="Crop and centre the ink, or not."),
        click.option("--per-map", is_flag=True, help="Give each map its own colour scale."),
        click.option("--labels/--no-labels", default=True, help="Titles and captions."),
        click.option("--ground", type=click.Choice(choices.GROUNDS), default="light"),
        click.option("--mode", type=click.Choice(choices.MODES), help="What the close-up shows."),
        click.option("--view", type=click.Choice(list(choices.VIEWS)), help="Part of the window."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1)
@click.option("--out", required=True, type=Path, metavar="DIR", help="The folder to write into.")
@click.option("--layer", "layers", multiple=True, metavar="NAME", help="Or input.  [default: all]")
@click.option(
    "--format",
    type=click.Choice(choices.PICTURE_FORMATS + choices.RAW_FORMATS, case_sensitive=False),
    default="png",
    show_default=True,
)
@click.option("--what", type=click.Choice(list(choices.ARRAYS)), help="[default: maps]")
@click.option("--map", "channels", multiple=True, type=int, help="Only this map or filter.")
@click.option("--each-map", is_flag=True, help="A file for each map or filter.")
@click.option("--poster", is_flag=True, help="All the layers in one file.")
@click.option("--at", metavar="POSITION", help="A moment instead, such as forward/conv1/0/20/10.")
@click.option("--training", metavar="SET", help="Instead, train fresh weights and save the charts.")
@click.option("--epochs", default=1, show_default=True, help="For --training.")
@look_options
@click.option("--legend/--no-legend", default=None, help="[default: with the labels]")
@click.option("--scale", default=2.0, show_default=True, help="Enlarge a PNG so many times.")
@click.option("--cell", type=int, metavar="PIXELS", help="The side of one cell in a PNG.")
@label_option
@network_options
@force_option
def command(
    images: tuple[str, ...],
    out: Path,
    format: str,
    label: str | None,
    network: "Network",
    tidy: bool | None,
    force: bool,
    training: str | None,
    epochs: int,
    **chosen: Any,
) -> None:
    """Save the feature maps of a picture, in files named after their layers.

    IMAGE is a picture, a folder of pictures, or a sample such as drawn-3. Of several pictures,
    each gets a folder of its own. Gradients take the network's own answer as the right one,
    unless --label is given.
    """
    chosen["legend"] = chosen["labels"] if chosen["legend"] is None else chosen["legend"]
    look = Look(**{name: chosen.pop(name) for name in Look.__struct_fields__})
    number = parse_label(label, network)
    _check(network, **chosen)
    if bool(images) == bool(training) or (training and any(chosen.values())):
        raise UserError("Give a picture, or else --training with no choice of layers or maps.")
    ensure_application(windows_may_follow=False)
    if training:
        _export_charts(partial(trained_run, network, training, epochs), out, format, look, force)
        return
    from cnnviz.export.stills import files_for

    files = [file for image in images for file in pictures_in(image)]
    folders = [out / name for name in distinct_names([Path(file).stem for file in files])]
    if files == [images[0]]:
        folders = [out]
    failed = False
    with progress_bar("Exporting") as progress:
        for done, (file, folder) in enumerate(zip(files, folders, strict=True)):

            def within(share: float, done: int = done) -> None:
                progress((done + share) / len(files))

            try:
                story = story_of(setup_for(file, network, number, tidy), file)
            except UserError as error:
                failed = _report(error)
                continue
            # A fault here is in the options, and would be the same for every picture.
            wanted = files_for(_stills(story, look, number, **chosen), folder, format, look)
            try:
                for path in () if force else wanted:
                    refuse_existing(path)
                save_files(wanted, within)
            except UserError as error:
                failed = _report(error)
                continue
            with tqdm.external_write_mode():
                click.echo("\n".join(map(click.format_filename, wanted)))
    if failed:
        sys.exit(1)


def setup_for(image: str, network: "Network", label: int | None, tidy: bool | None) -> "Setup":
    """A file comes before a sample of the same name."""
    from dataclasses import replace

    from cnnviz.files.pictures import open_picture
    from cnnviz.files.prepare import Adjustments
    from cnnviz.files.samples import PHOTOS, SETS, sample
    from cnnviz.workbench.setup import Setup

    setup = Setup(network, adjustments=Adjustments(tidy=tidy))
    is_sample = image in PHOTOS or image.rpartition("-")[0] in ("drawn", *SETS)
    if is_sample and "." not in image and not os.path.exists(image):  # noqa: PTH110
        setup = setup.with_sample(sample(image))
        return setup if label is None else replace(setup, label=label)
    return setup.with_source(open_picture(image), image, label)


def story_of(setup: "Setup", name: str) -> "Story":
    from cnnviz.workbench.setup import run

    outcome = run(setup)
    if outcome.story is None:
        raise UserError(f"{name}: {outcome.problem.removesuffix(' Try Undo.')}")
    return outcome.story


def trained_run(network: "Network", source: str, epochs: int) -> "Run":
    from cnnviz.cli.evaluate import load_with_progress
    from cnnviz.core.training import Run, Settings, fresh_network
    from cnnviz.export.learning import train_with_snapshots

    settings, data = Settings(epochs=epochs), load_with_progress(source)
    fresh = fresh_network(network.architecture, data, settings.seed, name=network.name)
    run = Run(fresh, data, settings)
    with progress_bar("Training") as progress:
        train_with_snapshots(run, progress)
    return run


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    shape = "{desc} {percentage:3.0f}% {bar} {remaining}"
    with tqdm(total=1.0, desc=title, bar_format=shape, delay=1, leave=False, disable=None) as bar:

        def progress(done: float) -> None:
            bar.update(min(done, 0.999) - bar.n)

        yield progress


def _export_charts(
    train: Callable[[], "Run"], out: Path, format: str, look: Look, force: bool
) -> None:
    from cnnviz.export.stills import files_for
    from cnnviz.gui.exporting.charts import chart_of_run

    choices.require_one_of("format of a chart", format, choices.PICTURE_FORMATS)
    for name in () if force else choices.CHARTS:
        refuse_existing(out / f"{name}-chart.{format}")
    run = train()
    files = files_for([chart_of_run(run, name) for name in choices.CHARTS], out, format, look)
    save_files(files)
    click.echo("\n".join(map(click.format_filename, files)))


def _check(network: "Network", layers: tuple[str, ...], **chosen: Any) -> None:
    for layer in layers:
        network.architecture.shape_of(layer)
    is_moment = any(chosen[name] for name in ("at", "view", "mode"))
    if is_moment and any(chosen[name] for name in ("what", "channels", "each_map", "poster")):
        raise UserError("A moment (--at, --view, --mode) takes no --what, --map or --poster.")
    if chosen["at"] and layers:
        raise UserError("--at names its own layer, so it takes no --layer.")


def _stills(
    story: "Story",
    look: Look,
    label: int | None,
    at: str | None,
    view: str | None,
    mode: Any,
    what: str | None,
    **chosen: Any,
) -> list["Still"]:
    from urllib.parse import quote

    from cnnviz.export import moments
    from cnnviz.export.stills import stills_of
    from cnnviz.paint.scales import Scales

    scales = Scales(story.trace, look.per_map)
    if not (at or view or mode):
        return stills_of(scales, what or "maps", label=label, **chosen)
    scene = moments.Scene(scales, view or "closeup", mode or "arithmetic", labels=look.labels)
    openings = [f"forward/{quote(layer, safe='')}" for layer in dict.fromkeys(chosen["layers"])]
    frames = (story.frame_at(story.position(address)) for address in openings or [at or "forward"])
    return [moments.still_of(scene, frame) for frame in frames]


def _report(error: UserError) -> bool:
    tqdm.write(f"Error: {click.format_filename(str(error))}", sys.stderr)
    return True
