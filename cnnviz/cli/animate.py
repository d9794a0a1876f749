"""cnnviz animate"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cnnviz.cli.classes import parse_label
from cnnviz.cli.console import progress_bar, say
from cnnviz.cli.loading import network_options
from cnnviz.cli.options import epochs_option, force_option, label_option, look_options, tidy_option
from cnnviz.cli.passes import note_on_gradients, setup_for, story_of, trained_run
from cnnviz.errors import UserError
from cnnviz.export.choices import ANIMATION_FORMATS, PHASES, Ground, Look, VideoOptions, format_of
from cnnviz.export.headless import ensure_application
from cnnviz.files.storage.saving import refuse_existing

if TYPE_CHECKING:
    from cnnviz.core.network import Network
    from cnnviz.export.animations import Animation
    from cnnviz.workbench.explore.setup import Setup


@click.command()
@click.argument("image", required=False)
@click.option("--out", required=True, type=Path, metavar="FILE", help="A .gif, .webp or .mp4.")
@click.option("--layer", metavar="NAME", help="One layer.  [default: the whole tour]")
@click.option(
    "--phase",
    type=click.Choice(PHASES),
    help="Of the layer, or else of the whole network.  [default: forward, for a layer]",
)
@click.option(
    "--part",
    metavar="PART",
    help="One piece of the layer's backward or update phase: weight, bias, input or turned.",
)
@click.option(
    "--from",
    "start",
    metavar="POSITION",
    help="Where a range begins: forward/conv1/0/20/10 is map 0, row 20, column 10.",
)
@click.option(
    "--to", "end", metavar="POSITION", help="Where it ends, such as forward/pool1 or backward."
)
@click.option(
    "--sandbox",
    metavar="SIZES",
    help="Instead, one convolution, such as height=7,width=7,size=3,stride=2,padding=1. "
    "On IMAGE if there is one, or else on whole numbers.",
)
@click.option(
    "--training",
    metavar="SET",
    help="Instead, train fresh weights on a data set, such as mnist, and show the filters emerge.",
)
@epochs_option
@click.option("--size", metavar="W[xH]", help="In pixels, such as 800 or 1280x720.")
@click.option(
    "--seconds", type=float, help="The length.  [default: 10 for a layer, or the tour's own pace]"
)
@click.option("--fps", default=25, show_default=True, help="Frames a second.")
@look_options
@tidy_option
@label_option
@network_options
@force_option
def command(
    image: str | None,
    out: Path,
    sandbox: str | None,
    training: str | None,
    epochs: int,
    size: str | None,
    seconds: float | None,
    fps: int,
    ground: Ground,
    labels: bool,
    per_map: bool,
    tidy: bool | None,
    label: str | None,
    network: "Network",
    force: bool,
    **chosen: Any,
) -> None:
    """Animate a layer, a range of the timeline or the whole tour.

    IMAGE is a picture, or a sample such as drawn-3. For example:

    \b
      cnnviz animate three.jpg --layer conv1 --out conv1.gif
      cnnviz animate --sandbox height=7,width=7,stride=2 --out stride.gif
    """
    look = Look.of(labels, ground=ground, per_map=per_map)
    video = VideoOptions(seconds=seconds, fps=fps, **_size(size))
    ensure_application(windows_may_follow=False)
    from cnnviz.export.video import check_format, save_animation

    check_format(format_of(out, ANIMATION_FORMATS), look)
    refuse_existing(out, force)
    if label and (training or sandbox is not None):
        raise UserError("--label is a picture's right answer; --sandbox and --training take none.")
    if epochs != 1 and not training:
        raise UserError("--epochs goes with --training.")
    if training:
        layer = chosen.pop("layer")
        if image or sandbox is not None or any(chosen.values()):
            raise UserError("--training takes --network, --layer and --epochs, and no picture.")
        animation = _of_training(network, training, epochs, layer, look)
    elif sandbox is not None:
        setup = _sandbox_setup(sandbox, image)
        if not (chosen["layer"] or chosen["start"] or chosen["end"]):
            chosen["layer"] = setup.network.layers[0].name
        animation = _of_pass(setup, look, chosen)
    elif image:
        setup = setup_for(image, network, parse_label(label, network), tidy)
        animation = _of_pass(setup, look, chosen, teaches=label is None)
    else:
        raise UserError("Give a picture, a sample such as drawn-3, --sandbox or --training.")
    with progress_bar("Animating") as progress:
        save_animation(animation, out, look, video, progress)
    say(out)


def _of_pass(
    setup: "Setup", look: Look, chosen: dict[str, Any], teaches: bool = False
) -> "Animation":
    from cnnviz.export.request import Request

    layer = chosen.pop("layer")
    last = chosen["phase"] or ("forward" if layer else chosen["end"] or "update")
    has_gradients = not last.strip(" /").startswith("forward")
    story = story_of(setup, teaches and has_gradients)
    request = Request(layers=[layer] if layer else [], picture=setup.source_name, **chosen)
    animation = request.animation(story, look)
    if story.is_supposed or chosen["phase"] in ("backward", "update"):
        note_on_gradients(story)
    return animation


def _of_training(
    network: "Network", data: str, epochs: int, layer: str | None, look: Look
) -> "Animation":
    from cnnviz.export.training import SNAPSHOTS, filters_animation, layer_to_watch

    layer = layer_to_watch(network, layer)
    run = trained_run(network, data, epochs, SNAPSHOTS)
    return filters_animation(run.snapshots, layer, look)


def _size(text: str | None) -> dict[str, int]:
    if text is None:
        return {}
    found = re.fullmatch(r"\s*(?P<width>[0-9]{1,9})\s*([xX×]\s*(?P<height>[0-9]{1,9})\s*)?", text)
    if not found:
        raise UserError(f"--size {text}: give a width, or a width and height such as 1280x720.")
    return {side: int(digits) for side, digits in found.groupdict().items() if digits}


def _sandbox_setup(text: str, image: str | None) -> "Setup":
    from cnnviz.export.api import sandbox_with
    from cnnviz.workbench.explore.sandbox import sandbox_setup

    # Any photo gives the network that reads pictures; the user's then takes its place.
    sizes = {"photo": "cat", "height": "28", "width": "28"} if image else {}
    for setting in re.sub(r"\s*=\s*", "=", text).replace(",", " ").split():
        name, equals, value = setting.partition("=")
        sizes[name] = value if equals else "true"
    sandbox = sandbox_with(sizes)
    setup = sandbox_setup(sandbox)
    if image:
        picture = setup_for(image, setup.network, None, None)
        setup = setup.with_source(picture.source, picture.source_name)
    return setup
