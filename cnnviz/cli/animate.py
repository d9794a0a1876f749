"""cnnviz animate"""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cnnviz.cli.export import look_options, progress_bar, setup_for, story_of, trained_run
from cnnviz.cli.options import force_option, label_option, network_options, parse_label
from cnnviz.errors import UserError
from cnnviz.export.choices import PHASES, Look, Pace
from cnnviz.export.headless import ensure_application
from cnnviz.files.saving import refuse_existing

if TYPE_CHECKING:
    from cnnviz.core.network import Network
    from cnnviz.workbench.setup import Setup


@click.command()
@click.argument("image", required=False)
@click.option("--out", required=True, type=Path, metavar="FILE", help="A .gif, .webp or .mp4.")
@click.option("--layer", metavar="NAME", help="One layer.  [default: the whole tour]")
@click.option("--phase", type=click.Choice(PHASES), help="[default: forward, for a layer]")
@click.option("--part", help="One piece of the layer's phase: weight, bias, input or turned.")
@click.option("--from", "start", metavar="POSITION", help="Such as forward/conv1/0/20/10.")
@click.option("--to", "end", metavar="POSITION", help="Such as forward/pool1, or backward.")
@click.option(
    "--sandbox",
    metavar="SIZES",
    help="One convolution, such as height=7,width=7,size=3,stride=2,padding=1. "
    "On IMAGE if there is one, or else on whole numbers.",
)
@click.option("--training", metavar="SET", help="Train fresh weights, and show the filters emerge.")
@click.option("--epochs", default=1, show_default=True, help="For --training.")
@click.option("--size", metavar="W[xH]", help="In pixels.")
@click.option("--seconds", type=float, help="[default: 10 for a layer, or the tour's own pace]")
@click.option("--fps", default=25, show_default=True, help="Frames a second.")
@look_options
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
    ground: Any,
    labels: bool,
    per_map: bool,
    tidy: bool | None,
    label: str | None,
    network: "Network",
    force: bool,
    **chosen: Any,
) -> None:
    """Animate a layer, a range of the timeline or the whole tour.

    IMAGE is a picture, or a sample such as drawn-3. Backward takes the network's own answer as
    the right one, unless --label is given.
    """
    look = Look(ground=ground, labels=labels, legend=labels, per_map=per_map)
    pace = Pace(seconds=seconds, fps=fps, **_size(size))
    ensure_application(windows_may_follow=False)
    from cnnviz.export.films import film_of
    from cnnviz.export.video import film_format, save_film

    film_format(out, look)
    if not force:
        refuse_existing(out)
    if training:
        from cnnviz.export.learning import filters_film
        from cnnviz.export.picking import pick_filters

        layer = chosen.pop("layer")
        if image or sandbox is not None or any(chosen.values()):
            raise UserError("--training takes --network, --layer and --epochs, and no picture.")
        if layer:
            pick_filters(network, layer)  # A wrong name is found before training, not after.
        film = filters_film(trained_run(network, training, epochs).snapshots, layer, look)
    else:
        if sandbox is not None:
            setup = _sandbox(sandbox, image)
            if not (chosen["start"] or chosen["end"]):
                chosen["layer"] = chosen["layer"] or setup.network.layers[0].name
        elif image:
            setup = setup_for(image, network, parse_label(label, network), tidy)
        else:
            raise UserError("Give a picture, a sample such as drawn-3, --sandbox or --training.")
        story = story_of(setup, image or "sandbox")
        if story.is_sure and chosen["phase"] in ("backward", "update"):
            click.echo(
                "The network is sure of this picture, so its gradients are nearly zero. "
                "Another --label gives more to see.",
                err=True,
            )
        film = film_of(story, look, **chosen)
    with progress_bar("Animating") as progress:
        save_film(film, out, look, pace, progress)
    click.echo(click.format_filename(out))


def _size(text: str | None) -> dict[str, int]:
    if text is None:
        return {}
    found = re.fullmatch(r"\s*(?P<width>[0-9]{1,9})\s*([xX×]\s*(?P<height>[0-9]{1,9})\s*)?", text)
    if not found:
        raise UserError(f"--size {text}: give a width, or a width and height such as 1280x720.")
    return {side: int(digits) for side, digits in found.groupdict().items() if digits}


def _sandbox(text: str, image: str | None) -> "Setup":
    from cnnviz.export.films import sandbox_with
    from cnnviz.workbench.sandbox import sandbox_setup

    pairs = (part.partition("=") for part in re.findall(r"[^,\s]+", re.sub(r"\s*=\s*", "=", text)))
    sizes = {name: value if equals else "true" for name, equals, value in pairs}
    # Any photo gives the network that reads pictures; the user's then takes its place.
    sandbox = sandbox_with({"photo": "cat", "height": 28, "width": 28} | sizes if image else sizes)
    setup = sandbox_setup(sandbox)
    if image:
        setup = replace(setup_for(image, setup.network, None, None), sandbox=sandbox)
    return setup
