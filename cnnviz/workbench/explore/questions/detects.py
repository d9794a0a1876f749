"""What does it detect? A picture that excites a channel, real patches, and what is lost without."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from cnnviz.core import edits
from cnnviz.core.analysis.attribution import grad_cam_layer
from cnnviz.core.analysis.patches import patch_box, strongest_cells
from cnnviz.core.analysis.receptive_field import Box
from cnnviz.core.analysis.scores import before_activation, score_weights
from cnnviz.core.arrays import Array, Progress, by_channel
from cnnviz.core.network import Network, Trace
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.prepare import brightness, scaled
from cnnviz.files.samples import PHOTOS, sample, samples_for
from cnnviz.files.storage.reading import as_text
from cnnviz.story.frame import Frame
from cnnviz.workbench.explore.commands import channel_of, is_off
from cnnviz.workbench.explore.feature_pictures import looks_for
from cnnviz.workbench.explore.questions.searching import Part, Question, Search, Show
from cnnviz.workbench.explore.setup import Setup

PATCHES = 9
# The bundled pictures are searched only so far. Those that the user chooses are searched whole.
USUAL_MULTIPLICATIONS = 4e10


class Patch(NamedTuple):
    response: float
    # Of the picture that it is from.
    name: str
    box: Box
    # Brightness from 0 to 1, (C, H, W).
    levels: Array


class BestPatches(NamedTuple):
    patches: list[Patch]
    # Says which pictures were searched.
    searched: str


class Ablation(NamedTuple):
    """Each class's probability with a channel, and with it switched off."""

    on: Array
    off: Array
    # The first winner's score in each case. It moves even where a sure probability does not.
    scores: tuple[float, float]


@dataclass(frozen=True, eq=False)
class DetectsAnswer:
    layer: str
    channel: int
    is_whole: bool
    ablation: Part[Ablation] = None
    picture: Part[Array] = None
    best: Part[BestPatches] = None


def filter_target(frame: Frame, only_focus: bool = False) -> tuple[str, int] | None:
    """The channel, unit or class that the learner means, as it is before its activation."""
    architecture = frame.trace.network.architecture
    for cell in (frame.focus.cell, None if only_focus else frame.cell):
        if (
            cell
            and cell.at
            and cell.tensor.layer in architecture.nodes
            and cell.tensor.role != "input_grad"
        ):
            target = before_activation(architecture, cell.tensor.layer)
            channel = channel_of(architecture, cell)
            if edits.channel_makers(architecture, target, channel):
                return target, channel
    return None


def liveliest_channel(trace: Trace) -> tuple[str, int] | None:
    """Of the last layer of filters, the channel that responds most to this input."""
    architecture = trace.architecture
    filtering = [node.name for node in architecture if node.layer.has_filters]
    if not filtering:
        return None
    with suppress(UserError):  # Past any normalisation and skip, where there are such maps.
        filtering.append(before_activation(architecture, grad_cam_layer(architecture)))
    return filtering[-1], int(by_channel(trace[filtering[-1]].output).max(axis=1).argmax())


def detects_question(
    setup: Setup, trace: Trace, layer: str, channel: int, pictures: str = ""
) -> Question[DetectsAnswer]:
    """What a channel looks for is asked with all channels on, so it outlives switching one off."""
    network = setup.network

    def ablation(*_: object) -> Ablation | str:
        if not network.architecture.class_count:
            return "This network has no classes to lose."
        makers = edits.channel_makers(network.architecture, layer, channel)
        if not makers:
            return "No weights make this channel, so it cannot be switched off."
        was_off = is_off(setup, layer, channel)
        switched = edits.with_channels_off(
            network, setup.off - makers if was_off else setup.off | makers
        )
        other = switched.forward(trace.input, trace.dropout_seed)
        on, off = (other, trace) if was_off else (trace, other)
        weights = score_weights(network, on.prediction)
        before, after = (float(np.sum(weights * each.array(each.scores))) for each in (on, off))
        return Ablation(on.probabilities.ravel(), off.probabilities.ravel(), (before, after))

    def picture(_: object, progress: Progress, show: Show[Array]) -> Array | str:
        try:
            return looks_for(network, layer, channel, progress, show)
        except UserError as error:
            return str(error)

    def best(_: object, progress: Progress, show: Show[BestPatches]) -> BestPatches | str:
        if not network.preparation or network.preparation.text:
            return "This network reads no pictures."
        return best_patches(network, network.preparation, layer, channel, pictures, progress, show)

    about = network, layer, channel
    return Question(
        partial(DetectsAnswer, layer, channel),
        (
            Search("ablation", (about, trace), "Switching the channel off", ablation),
            Search("picture", about, "Growing a picture", picture),
            Search("best", (about, pictures), "Searching the pictures", best),
        ),
    )


def best_patches(
    network: Network,
    preparation: Preparation,
    layer: str,
    channel: int,
    source: str,
    progress: Progress,
    show: Show[BestPatches],
) -> BestPatches:
    """At most one from each picture, the strongest first."""
    best, count = list[Patch](), 0
    batches, kind = _pictures_to_search(network, preparation, layer, source, progress)
    for pictures, names in batches:
        responses, places = strongest_cells(network, layer, channel, pictures)
        for number in np.argsort(-responses, kind="stable")[:PATCHES].tolist():
            if len(best) < PATCHES or responses[number] > best[-1].response:
                box = patch_box(network.architecture, layer, channel, places[number])
                seen = brightness(scaled(pictures[number] / 255, preparation), network)
                best.append(Patch(float(responses[number]), names[number], box, seen[:, *box]))
                best = sorted(best, key=lambda patch: -patch.response)[:PATCHES]
        count += len(pictures)
        show(found := BestPatches(list(best), f"Of {count:,} {kind}"))
    if not count:
        raise UserError(f"{as_text(source)}: none of its pictures can be read.")
    return found


def _pictures_to_search(
    network: Network, preparation: Preparation, layer: str, source: str, progress: Progress
) -> tuple[Iterator[tuple[Array, list[str]]], str]:
    """Unless the user has chosen: the training set, or the nearest thing, called what it is."""
    from cnnviz.files.datasets.browsing import browse, fitted_batches

    architecture = network.architecture
    cells = max(np.prod(architecture[layer].shape), np.prod(network.input_shape))
    how = network.input_shape, preparation, int(np.clip(4e6 // cells, 32, 4096)), progress
    if preparation.sound:
        return _sample_sounds(network), "sample sounds"
    if source:
        return browse(source, *how), f"pictures from {as_text(Path(source).name)}"
    if name := nearest_data_set(network):
        most = max(100, int(USUAL_MULTIPLICATIONS // max(1, architecture.multiplications)))
        kind = "training pictures" if name == _trained_on(network) else "pictures"
        return browse(name, *how, most), f"{kind} from {name}"
    if preparation.scale:
        aerial = [(each.title, each.image) for each in samples_for(network) if each.image]
        turned = [image.rotate(90 * turn) for _, image in aerial for turn in range(4)]
        titles = [title for title, _ in aerial for _ in range(4)]
        return fitted_batches(titles, turned.__getitem__, *how), "turns of the aerial samples"
    crops = [
        (photo, count, down, across)
        for photo in PHOTOS
        for count in (1, 2, 3)
        for down, across in np.ndindex(count, count)
    ]
    names = [photo for photo, *_ in crops]
    return fitted_batches(names, lambda n: _crop(*crops[n]), *how), "crops of the sample photos"


def _sample_sounds(network: Network) -> Iterator[tuple[Array, list[str]]]:
    samples = samples_for(network)
    levels = np.array([brightness(each.prepared(network).x, network) for each in samples])
    yield np.rint(255 * levels).astype(np.uint8), [each.title for each in samples]


def nearest_data_set(network: Network) -> str | None:
    """The bundled set that it learned from, or else one that its samples are from."""
    from cnnviz.files.datasets import BUILT_IN

    ids = " ".join(found.id for found in samples_for(network))
    alike = next((name for name in ("mnist", "fashion") if f"{name}-test" in ids), None)
    return _trained_on(network) if _trained_on(network) in BUILT_IN else alike


def _trained_on(network: Network) -> str:
    return str(network.training.get("data", "")).split("+")[0]


def _crop(photo: str, count: int, down: int, across: int) -> Image.Image:
    """One of count × count parts, each of which overlaps half of the next."""
    image = sample(photo).image
    assert image is not None
    half_width, half_height = image.width // (count + 1), image.height // (count + 1)
    left, top = across * half_width, down * half_height
    return image.crop((left, top, left + 2 * half_width, top + 2 * half_height))
