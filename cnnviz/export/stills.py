"""From a request for maps to the files that answer it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.export import raw, sheets
from cnnviz.export.choices import (
    ARRAYS,
    ATTRIBUTIONS,
    PICTURE_FORMATS,
    RAW_FORMATS,
    Look,
    require_one_of,
)
from cnnviz.export.figure import Figure, encode
from cnnviz.export.picking import Picked, layers_with, pick
from cnnviz.paint.scales import Scales
from cnnviz.story.numbers import percent


@dataclass(frozen=True)
class Still:
    """One file to be."""

    stem: str
    figure: Callable[[Look], Figure]
    # Empty for a scene, which has no raw form.
    arrays: Sequence[Picked] = ()

    def content(self, format: str, look: Look) -> bytes:
        self.check(format)
        if format == "npz":
            return raw.npz_bytes(self.arrays)
        if format == "csv":
            return raw.csv_bytes(self.arrays[0])
        return encode(self.figure(look), format, look)

    def check(self, format: str) -> None:
        require_one_of("format", format, PICTURE_FORMATS + RAW_FORMATS * bool(self.arrays))
        if format == "csv" and len(self.arrays) > 1:
            raise UserError("A CSV file holds one layer. For the whole network, use npz.")


def stills_of(
    scales: Scales,
    what: str = "maps",
    layers: Sequence[str] = (),
    channels: Sequence[int] = (),
    each_map: bool = False,
    poster: bool = False,
    label: int | None = None,
    progress: Progress = no_progress,
) -> list[Still]:
    """With no layers named: all that have such an array, and on a poster the input too."""
    require_one_of("array", what, ARRAYS)
    names: Sequence[str | None] = list(dict.fromkeys(layers))
    if not layers:
        found = [name for name in layers_with(what, scales) if poster or name != INPUT]
        names = [None] if what in ATTRIBUTIONS else found
    if not names:
        lacks = "went only forward" if "gradients" in what else "has no weights"
        raise UserError(f"There are no {ARRAYS[what].lower()}: this pass {lacks}.")
    arrays = [pick(scales, what, name, label, progress) for name in names]
    if channels:
        # Of layers that were not asked for by name, those without such a map are left out.
        able = [a for a in arrays if layers or a.count > max(channels)] or arrays
        arrays = [picked.one(channel) for picked in able for channel in dict.fromkeys(channels)]
    elif each_map:
        arrays = [one for a in arrays for one in [*map(a.one, range(a.count))] or [a]]
    if not poster:
        return [Still(picked.stem, partial(sheets.sheet, picked), [picked]) for picked in arrays]
    heading = f"{scales.trace.network.name} · {ARRAYS[what]}"
    figure = partial(sheets.poster, arrays, heading=heading, note=verdict(scales))
    return [Still("poster" if what == "maps" else f"poster-{what}", figure, arrays)]


def files_for(
    stills: Sequence[Still], folder: Path, format: str, look: Look
) -> dict[Path, Callable[[], bytes]]:
    for still in stills:
        still.check(format)
    files = {folder / f"{s.stem}.{format}": partial(s.content, format, look) for s in stills}
    if len({path.name.casefold() for path in files}) < len(stills):
        raise UserError("Two of these would get the same file name. Export them one at a time.")
    return dict(files)


def verdict(scales: Scales) -> str:
    trace, network = scales.trace, scales.trace.network
    words = f"{network.architecture.parameters:,} weights"
    if not network.class_names:
        return words
    share = percent(float(trace.probabilities.ravel()[trace.prediction]))
    return f"{words} · prediction {network.class_names[trace.prediction]} ({share})"
