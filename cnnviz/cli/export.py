"""cnnviz export"""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cnnviz.cli.classes import as_classifier, parse_label
from cnnviz.cli.console import note, progress_bar, say
from cnnviz.cli.inputs import files_in
from cnnviz.cli.loading import network_options
from cnnviz.cli.options import epochs_option, force_option, label_option, look_options, tidy_option
from cnnviz.cli.passes import note_if_no_loss, note_on_gradients, setup_for, story_of, trained_run
from cnnviz.core.conventions import may_be_two_classes
from cnnviz.errors import UserError
from cnnviz.export import choices
from cnnviz.export.choices import Ground, Look
from cnnviz.export.headless import ensure_application
from cnnviz.export.writing import distinct_names, save_files
from cnnviz.files.storage.saving import refuse_existing

if TYPE_CHECKING:
    from cnnviz.core.network import Network
    from cnnviz.export.request import Request
    from cnnviz.workbench.explore.inquiry import Inquiry

# Each with the values of --what and --mode that it goes with.
QUESTION_OPTIONS = {
    "rival": (*choices.ATTRIBUTIONS, "why"),
    **dict.fromkeys(("target", "epsilon", "one_step"), (choices.ADVERSARIAL, "fool")),
    "spot": (*choices.ATTRIBUTIONS, "why", "scores", "suppression"),
    "step": ("suppression",),
    "patches_from": ("detects", "map"),
}


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1)
@click.option("--out", required=True, type=Path, metavar="DIR", help="The folder to write into.")
@click.option(
    "--layer",
    "layers",
    multiple=True,
    metavar="NAME",
    help="A layer, or input for what the network sees. Give it again for more.  [default: all]",
)
@click.option(
    "--format",
    type=click.Choice(choices.PICTURE_FORMATS + choices.RAW_FORMATS, case_sensitive=False),
    default="png",
    show_default=True,
    help="npz and csv hold the exact numbers.",
)
@click.option(
    "--what",
    type=click.Choice(list(choices.ARRAYS)),
    help="From saliency to integrated-gradients: which pixels mattered to a class. features: "
    "pictures made to excite channels. adversarial: the picture, changed to fool the network.  "
    "[default: maps]",
)
@click.option(
    "--map", "channels", multiple=True, type=int, metavar="N", help="Only this map or filter."
)
@click.option("--each-map", is_flag=True, help="A file for each map or filter.")
@click.option("--poster", is_flag=True, help="The whole network on one slide.")
@click.option(
    "--at",
    metavar="POSITION",
    help="Instead, one step as the window shows it: forward/conv1/0/20/10 is map 0, row 20, "
    "column 10. Also loss, backward/pool1 and so on.",
)
@click.option("--rival", metavar="CLASS", help="Explain the lead over this class, not the score.")
@click.option(
    "--spot",
    type=click.IntRange(0),
    nargs=2,
    metavar="ROW COLUMN",
    help="The box's cell or the pixel to ask about.",
)
@click.option("--step", type=click.IntRange(0), metavar="N", help="Of suppression; 0 shows all.")
@click.option("--target", metavar="CLASS", help="The class to fool it into, or any.")
@click.option("--epsilon", metavar="N", help="The most that fooling moves a pixel, such as 4/255.")
@click.option("--one-step", is_flag=True, help="Fool it in one step (FGSM).")
@click.option(
    "--patches-from", metavar="SET", help="The folder or data set for --mode detects or map."
)
@click.option(
    "--training",
    metavar="SET",
    help="Instead, train fresh weights on a data set, such as mnist, and save the charts.",
)
@epochs_option
@look_options
@click.option(
    "--legend/--no-legend", default=None, help="The colour scale.  [default: as the labels]"
)
@click.option("--scale", default=2.0, show_default=True, help="Enlarge a PNG so many times.")
@click.option("--cell", type=int, metavar="PIXELS", help="The side of one cell in a PNG.")
@tidy_option
@label_option
@network_options
@force_option
def command(
    images: tuple[str, ...],
    out: Path,
    format: str,
    training: str | None,
    epochs: int,
    ground: Ground,
    labels: bool,
    per_map: bool,
    legend: bool | None,
    scale: float,
    cell: int | None,
    tidy: bool | None,
    label: str | None,
    network: "Network",
    force: bool,
    **chosen: Any,
) -> None:
    """Save a picture's feature maps, filters or gradients.

    IMAGE is a picture, a folder of pictures, or a sample such as drawn-3. Files are named after
    their layers, and of several pictures each gets a folder of its own. For example:

    \b
      cnnviz export three.jpg --out maps
      cnnviz export drawn-3 --out maps --poster --format pdf
      cnnviz export drawn-3 --out fooled --what adversarial --target 8
    """
    look = Look.of(labels, legend, ground=ground, scale=scale, cell=cell, per_map=per_map)
    ensure_application(windows_may_follow=False)
    from cnnviz.export.request import Request
    from cnnviz.files.samples import samples_for

    asked = {name: chosen.pop(name) for name in QUESTION_OPTIONS}
    if _asks_of_classes(chosen["what"], chosen["mode"]) and may_be_two_classes(network):
        network = as_classifier(network)
    request = Request(inquiry=_inquiry(network, label, **asked), **chosen)
    _check(request, network)
    for name, uses in QUESTION_OPTIONS.items():
        if asked[name] and (request.what or request.mode) not in uses:
            raise UserError(f"--{name.replace('_', '-')} goes with {' or '.join(uses)}.")
    if request.what == choices.FEATURES and not (images or training):
        images = (samples_for(network)[0].id,)  # It only chooses the channels, if --map does not.
    if training and (images or any(chosen.values())):
        raise UserError("--training takes no picture, and no choice of layers, maps or moment.")
    if epochs != 1 and not training:
        raise UserError("--epochs goes with --training.")
    if not (images or training):
        raise UserError("Give a picture, a sample such as drawn-3, or --training.")
    destination = Destination(out, format, look, force)
    if training:
        _export_charts(network, training, epochs, destination)
    elif not _export_pictures(images, network, tidy, request, destination):
        sys.exit(1)


def _asks_of_classes(what: str | None, mode: str | None) -> bool:
    return (what or mode) in (*QUESTION_OPTIONS["rival"], *QUESTION_OPTIONS["target"])


def _inquiry(
    network: "Network",
    label: str | None,
    rival: str | None,
    target: str | None,
    epsilon: str | None,
    one_step: bool,
    patches_from: str | None,
    spot: tuple[int, int] | None,
    step: int | None,
) -> "Inquiry":
    from cnnviz.story.numbers import parse_number
    from cnnviz.workbench.explore.inquiry import ANY_OTHER, Inquiry

    is_any = target == "any" and target not in network.class_names
    return Inquiry(
        label=parse_label(label, network),
        rival=parse_label(rival, network),
        target=ANY_OTHER if is_any else parse_label(target, network),
        epsilon=None if epsilon is None else parse_number(epsilon),
        one_step=one_step,
        pictures=patches_from or "",
        spot=spot,
        step=step,
    )


def _is_moment(request: "Request") -> bool:
    return bool(request.at or request.view or request.mode)


def _check(request: "Request", network: "Network") -> None:
    for layer in request.layers:
        network.architecture.shape_of(layer)  # Refuses a name that is no layer's.
    spot, size = request.inquiry.spot, network.architecture.last.shape[1:]
    if spot and not (len(size) == 2 and spot[0] < size[0] and spot[1] < size[1]):
        raise UserError(f"--spot: {network.name}'s output has no row {spot[0]}, column {spot[1]}.")
    has_maps = request.channels and (request.mode != "detects" or len(request.channels) > 1)
    is_sheet = request.what or has_maps or request.each_map or request.poster
    if is_sheet and _is_moment(request):
        raise UserError("A moment (--at, --view, --mode) takes no --what, --map or --poster.")
    if request.at and request.layers:
        raise UserError("--at names its own layer, so it takes no --layer.")


@dataclass(frozen=True)
class Destination:
    folder: Path
    format: str
    look: Look
    force: bool

    def require_free(self, paths: Iterable[Path]) -> None:
        for path in paths:
            refuse_existing(path, self.force)


def _export_pictures(
    images: tuple[str, ...],
    network: "Network",
    tidy: bool | None,
    request: "Request",
    to: Destination,
) -> bool:
    """Gives whether all were done. A fault of one picture's does not stop the others."""
    from cnnviz.export.stills import contents_of, name_files
    from cnnviz.files.prepare import require_preparation

    medium = require_preparation(network).medium
    pictures = files_in(images, medium)
    folders = [to.folder / name for name in distinct_names([Path(p).stem for p in pictures])]
    if pictures == [images[0]]:
        folders = [to.folder]
    has_gradients = request.what in ("gradients", "filter-gradients")
    is_past_forward = not (request.at or "forward").strip(" /").startswith("forward")
    is_picture = to.format in choices.PICTURE_FORMATS
    teaches = request.inquiry.label is None and is_picture and (has_gradients or is_past_forward)
    is_asked = _asks_of_classes(request.what, request.mode) and not network.architecture.class_count
    right, all_done = None if is_asked else request.inquiry.label, True
    with progress_bar("Exporting") as progress:
        for done, (picture, folder) in enumerate(zip(pictures, folders, strict=True)):

            def within_picture(share: float, done: int = done) -> None:
                progress((done + share) / len(pictures))

            try:
                setup = setup_for(picture, network, right, tidy)
                story = story_of(setup, teaches)
            except UserError as error:
                note(f"Error: {error}")
                all_done = False
                continue
            # A fault here is in the options, and would be the same for every picture.
            request = replace(request, picture=picture)
            if _is_moment(request):
                stills = request.moments(story, to.look)
            else:
                stills = request.sheets(story.trace, to.look, within_picture)
            files = name_files(stills, folder, to.format)
            contents = contents_of(files, to.look)
            try:
                to.require_free(contents)
                save_files(contents, within_picture)
            except UserError as error:
                note(f"Error: {error}")
                all_done = False
                continue
            say("\n".join(map(str, files)))
            if story.is_supposed or (has_gradients and len(pictures) == 1):
                note_on_gradients(story)
            elif has_gradients and done == 0:
                note_if_no_loss(story.trace)
    return all_done


def _export_charts(network: "Network", data: str, epochs: int, to: Destination) -> None:
    from cnnviz.export.stills import contents_of
    from cnnviz.gui.exporting.charts import chart_of_run

    choices.require_one_of("format of a chart", to.format, choices.PICTURE_FORMATS)
    paths = {name: to.folder / f"{name}-chart.{to.format}" for name in choices.CHARTS}
    to.require_free(paths.values())
    # More snapshots would cut some stretches down to a batch or two, whose means jump about.
    run = trained_run(network, data, epochs, snapshots=1)
    files = {path: chart_of_run(run, name) for name, path in paths.items()}
    save_files(contents_of(files, to.look))
    say("\n".join(map(str, files)))
