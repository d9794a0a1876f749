"""The plain functions that `cnnviz` offers for pictures and animations."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from PIL.Image import Image

from cnnviz.core.network import Trace
from cnnviz.errors import UserError
from cnnviz.export.choices import (
    ANIMATION_FORMATS,
    ATTRIBUTIONS,
    Look,
    VideoOptions,
    format_of,
    require_one_of,
)
from cnnviz.export.figure import to_image
from cnnviz.export.headless import ensure_application
from cnnviz.export.request import Request
from cnnviz.export.stills import Still, contents_of, name_files
from cnnviz.export.video import check_format, save_animation
from cnnviz.export.writing import save_files
from cnnviz.files.storage.places import exists
from cnnviz.story.story import Story
from cnnviz.workbench.explore.bench import Mode
from cnnviz.workbench.explore.inquiry import Inquiry
from cnnviz.workbench.explore.sandbox import Sandbox, sandbox_setup
from cnnviz.workbench.explore.setup import run

if TYPE_CHECKING:
    from cnnviz.core.training import Run

AnyPath = str | PathLike[str]


def maps(
    trace: Trace,
    layer: str | None = None,
    *,
    what: str = "maps",
    map: int | None = None,
    label: int | None = None,
    **options: Any,
) -> Image:
    """One map, one layer as a sheet, or with no layer the whole network as a poster.

    `what` is maps, gradients, filters, filter-gradients or features; or a heat map of the class
    `label`, against any `rival`: saliency, grad-cam, occlusion or integrated-gradients. The other
    options are ground, labels, legend, scale, cell and per_map.
    """
    inquiry, look = _inquiry_and_look(label=label, **options)
    (still,) = Request(
        what=what,
        layers=_listed(layer),
        channels=_listed(map),
        poster=layer is None and what not in ATTRIBUTIONS,
        inquiry=inquiry,
    ).sheets(trace, look)
    return to_image(still.figure(look), look)


def save_maps(
    trace: Trace,
    folder: AnyPath,
    layers: str | Sequence[str] = (),
    *,
    format: str = "png",
    what: str = "maps",
    map: int | None = None,
    each_map: bool = False,
    poster: bool = False,
    label: int | None = None,
    force: bool = False,
    **options: Any,
) -> list[Path]:
    """As `cnnviz export` does: files named after their layers, in png, svg, pdf, npz or csv."""
    inquiry, look = _inquiry_and_look(label=label, **options)
    stills = Request(
        what=what,
        layers=[layers] if isinstance(layers, str) else layers,
        channels=_listed(map),
        each_map=each_map,
        poster=poster,
        inquiry=inquiry,
    ).sheets(trace, look)
    files = name_files(stills, Path(folder).expanduser(), format)
    _save(files, look, force)
    return list(files)


def moment(
    trace: Trace,
    at: str = "forward",
    *,
    view: str = "closeup",
    mode: Mode = "arithmetic",
    **options: Any,
) -> Image:
    """The closeup, the overview or both, at a position such as forward/conv1/0/20/10."""
    inquiry, look = _inquiry_and_look(**options)
    (still,) = Request(at=at, view=view, mode=mode, inquiry=inquiry).moments(Story(trace), look)
    return to_image(still.figure(look), look)


def save_moment(
    trace: Trace,
    path: AnyPath,
    at: str = "forward",
    *,
    view: str = "closeup",
    mode: Mode = "arithmetic",
    force: bool = False,
    **options: Any,
) -> Path:
    """The same as a .png, .svg or .pdf file."""
    inquiry, look = _inquiry_and_look(**options)
    (still,) = Request(at=at, view=view, mode=mode, inquiry=inquiry).moments(Story(trace), look)
    return save_still(still, path, look, force)


def animate(
    trace: Trace,
    path: AnyPath,
    layer: str | None = None,
    phase: str | None = None,
    *,
    part: str | None = None,
    start: str | None = None,
    end: str | None = None,
    view: str | None = None,
    mode: Mode | None = None,
    seconds: float | None = None,
    fps: int = 25,
    width: int | None = None,
    height: int | None = None,
    force: bool = False,
    **options: Any,
) -> Path:
    """Write a .gif, .webp or .mp4 of a layer, a phase, a range, or else the whole tour.

    The other options are ground, labels and per_map.
    """
    video = VideoOptions(seconds=seconds, fps=fps, width=width, height=height)
    look = look_of(options)
    target = _animation_path(path, look, force)
    request = Request(
        layers=_listed(layer), phase=phase, part=part, start=start, end=end, view=view, mode=mode
    )
    save_animation(request.animation(Story(trace), look), target, look, video)
    return target


def animate_training(
    run: "Run",
    path: AnyPath,
    layer: str | None = None,
    *,
    seconds: float | None = None,
    fps: int = 25,
    width: int | None = None,
    height: int | None = None,
    force: bool = False,
    **options: Any,
) -> Path:
    """Write the filters of a run's snapshots. A run that has not begun is trained first."""
    from cnnviz.export.training import filters_animation, layer_to_watch, train

    video = VideoOptions(seconds=seconds, fps=fps, width=width, height=height)
    look = look_of(options)
    target, layer = _animation_path(path, look, force), layer_to_watch(run.network, layer)
    if not run.step:
        train(run)
    save_animation(filters_animation(run.snapshots, layer, look), target, look, video)
    return target


def sandbox(**sizes: Any) -> Trace:
    """A pass through the window's sandbox: one layer, called conv, forward and backward.

    Its settings are height, width, size, stride, padding, dilation, filters, colour and photo;
    and for the later parts relu, pool, pool_size, pool_stride, dense, units and loss.
    """
    outcome = run(sandbox_setup(sandbox_with(sizes)))
    if outcome.story is None:
        raise UserError(outcome.problem)
    return outcome.story.trace


def sandbox_with(sizes: Mapping[str, Any]) -> Sandbox:
    """Numbers may be given as text, or as NumPy's."""
    for name in sizes:
        require_one_of("sandbox's setting", name, Sandbox.__struct_fields__)
    plain = {name: np.asarray(value).tolist() for name, value in sizes.items()}
    try:
        return msgspec.convert(plain, Sandbox, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{str(error).replace('`$.', '`')}.") from error


def _inquiry_and_look(**options: Any) -> tuple[Inquiry, Look]:
    asked = {name: options.pop(name) for name in Inquiry.__struct_fields__ if name in options}
    return Inquiry(**asked), look_of(options)


def look_of(options: Mapping[str, Any]) -> Look:
    """Also starts Qt, as painting follows."""
    ensure_application()
    return Look.of(**options)


def save_still(still: Still, path: AnyPath, look: Look, force: bool) -> Path:
    target = Path(path).expanduser()
    _save({target: still}, look, force)
    return target


def _save(files: Mapping[Path, Still], look: Look, force: bool) -> None:
    contents = contents_of(files, look)
    for path in contents:
        _refuse_existing(path, force)
    save_files(contents)


def _animation_path(path: AnyPath, look: Look, force: bool) -> Path:
    target = Path(path).expanduser()
    check_format(format_of(target, ANIMATION_FORMATS), look)
    _refuse_existing(target, force)
    return target


def _refuse_existing(path: Path, force: bool) -> None:
    if exists(path) and not force:
        raise UserError(f"{path}: it already exists. Pass force=True to replace it.")


def _listed(choice: Any) -> list[Any]:
    return [] if choice is None else [choice]
