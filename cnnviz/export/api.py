"""The plain functions that `cnnviz` offers, and how things show themselves in a notebook."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL.Image import Image
from PySide6.QtCore import QRectF

from cnnviz.core.layers import LayerTrace
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT
from cnnviz.core.trace import Trace
from cnnviz.errors import UserError
from cnnviz.export import moments, sheets
from cnnviz.export.choices import ATTRIBUTIONS, PICTURE_FORMATS, Look, Pace, require_one_of
from cnnviz.export.figure import Figure, encode, to_image
from cnnviz.export.films import Film, film_of, sandbox_with
from cnnviz.export.headless import ensure_application
from cnnviz.export.picking import layers_with_weights, pick_filters, pick_output
from cnnviz.export.stills import Still, files_for, stills_of, verdict
from cnnviz.export.video import save_film
from cnnviz.export.writing import is_there, save_files
from cnnviz.paint.canvas import LARGE, Canvas
from cnnviz.paint.closeup import zoomed
from cnnviz.paint.overview import Overview
from cnnviz.paint.overview import Still as StillLayer
from cnnviz.paint.scales import Scales
from cnnviz.story.numbers import significant
from cnnviz.story.story import Story
from cnnviz.workbench.bench import Mode
from cnnviz.workbench.sandbox import sandbox_setup
from cnnviz.workbench.setup import run

if TYPE_CHECKING:
    from cnnviz.core.training import Run

Where = str | PathLike[str]
NOTEBOOK = Look(scale=1.25)


def maps(
    trace: Trace,
    layer: str | None = None,
    *,
    what: str = "maps",
    map: int | None = None,
    label: int | None = None,
    **look: Any,
) -> Image:
    """One map, one layer as a sheet, or with no layer the whole network as a poster.

    `what` is maps, gradients, filters, filter-gradients, saliency, grad-cam or occlusion. The
    last three are of the class `label`, or else of the predicted one. The other options are
    ground, labels, legend, scale, cell and per_map.
    """
    chosen = look_of(look)
    (still,) = stills_of(
        Scales(_sound(trace), chosen.per_map),
        what,
        [] if layer is None else [layer],
        [] if map is None else [map],
        poster=layer is None and what not in ATTRIBUTIONS,
        label=label,
    )
    return to_image(still.figure(chosen), chosen)


def save_maps(
    trace: Trace,
    folder: Where,
    layers: str | Sequence[str] = (),
    *,
    format: str = "png",
    what: str = "maps",
    map: int | None = None,
    each_map: bool = False,
    poster: bool = False,
    label: int | None = None,
    force: bool = False,
    **look: Any,
) -> list[Path]:
    """As `cnnviz export` does: files named after their layers, in png, svg, pdf, npz or csv."""
    chosen = look_of(look)
    names = [layers] if isinstance(layers, str) else layers
    scales, channels = Scales(_sound(trace), chosen.per_map), [] if map is None else [map]
    stills = stills_of(scales, what, names, channels, each_map, poster, label)
    files = files_for(stills, Path(folder).expanduser(), format, chosen)
    for path in files:
        _target(path, force)
    save_files(files)
    return list(files)


def moment(
    trace: Trace,
    at: str = "forward",
    *,
    view: str = "closeup",
    mode: Mode = "arithmetic",
    **look: Any,
) -> Image:
    """The closeup, the overview or both, at a position such as forward/conv1/0/20/10."""
    chosen = look_of(look)
    return to_image(_moment(trace, at, view, mode, chosen).figure(chosen), chosen)


def save_moment(
    trace: Trace,
    path: Where,
    at: str = "forward",
    *,
    view: str = "closeup",
    mode: Mode = "arithmetic",
    force: bool = False,
    **look: Any,
) -> Path:
    """The same as a .png, .svg or .pdf file."""
    chosen = look_of(look)
    return save_figure(_moment(trace, at, view, mode, chosen).figure(chosen), path, chosen, force)


def animate(
    trace: Trace,
    path: Where,
    layer: str | None = None,
    phase: str | None = None,
    *,
    part: str | None = None,
    start: str | None = None,
    end: str | None = None,
    view: str | None = None,
    mode: Mode | None = None,
    force: bool = False,
    **options: Any,
) -> Path:
    """Write a .gif, .webp or .mp4 of a layer, a phase, a range, or else the whole tour.

    The other options are seconds, fps, width, height, ground, labels and per_map.
    """
    pace, look = _pace(options), look_of(options)
    film = film_of(Story(_sound(trace)), look, layer, phase, part, start, end, view, mode)
    return _save_film(film, path, look, pace, force)


def animate_training(
    run: "Run", path: Where, layer: str | None = None, *, force: bool = False, **options: Any
) -> Path:
    """Write the filters of a run's snapshots. A run that has not begun is trained first."""
    from cnnviz.export.learning import filters_film, train_with_snapshots

    pace, look = _pace(options), look_of(options)
    _target(path, force)
    if not run.step:
        train_with_snapshots(run)
    return _save_film(filters_film(run.snapshots, layer, look), path, look, pace, force)


def sandbox(**sizes: Any) -> Trace:
    """A pass through the window's sandbox: one layer, called conv, forward and backward.

    Its settings are height, width, size, stride, padding, dilation, filters, colour and photo.
    """
    outcome = run(sandbox_setup(sandbox_with(sizes)))
    if outcome.story is None:
        raise UserError(outcome.problem)
    return outcome.story.trace


def notebook_png(shown: object) -> bytes | None:
    """None leaves the notebook to show the text instead."""
    ensure_application()
    try:
        match shown:
            case Trace() if not shown.overflowed:
                figure = _whole(shown.network, Scales(shown))
            case Network():
                figure = _whole(shown, None)
            case LayerTrace():
                figure = sheets.sheet(pick_output(shown), NOTEBOOK)
            case _:
                return None
        return encode(figure, "png", NOTEBOOK)
    except UserError:  # Too large to draw.
        return None


def _whole(network: Network, scales: Scales | None) -> Figure:
    """The overview under a heading. Without a pass its maps are empty, and filters follow."""
    margin, top, height = moments.MARGIN, 46, 320
    overview = Overview(network.architecture, scales, 1100, height)
    note = verdict(scales) if scales else f"{network.architecture.parameters:,} weights"
    if scales and scales.trace.loss is not None:
        note += f" · loss {significant(scales.trace.loss)}"
    first = [name for name in layers_with_weights(network)[:1] if not scales]
    blocks = [
        sheets.Block(pick_filters(network, name), NOTEBOOK, (1100, 130))
        for name in first
        if network.architecture[name].sources == (INPUT,) and network.architecture[name].window
    ]
    width = max(1100, overview.width)

    def draw(canvas: Canvas) -> None:
        line = QRectF(margin, 10, width, 26)
        line.setLeft(canvas.text(line, network.name, LARGE, None, True, "left").right() + 12)
        canvas.text(line, note, colour=canvas.theme.muted, align="left")
        with zoomed(canvas, QRectF(margin, top, width, height), 1) as room:
            overview.draw_still(canvas, StillLayer(), room)
        for block in blocks:
            block.draw(canvas, margin, top + height)

    below = sum(block.height for block in blocks) + margin
    record = {"network": network.name, "layer": None, "shows": "overview"}
    return Figure(width + 2 * margin, top + height + below, draw, network.name, record)


def look_of(options: dict[str, Any]) -> Look:
    ensure_application()
    return Look(**{"legend": options.get("labels", True), **options})


def _pace(options: dict[str, Any]) -> Pace:
    """Takes its own out of the options."""
    return Pace(**{name: options.pop(name) for name in Pace.__struct_fields__ if name in options})


def _sound(trace: Trace) -> Trace:
    if trace.overflowed:
        raise UserError(f"The numbers in {trace.overflowed} are too large for float32.")
    return trace


def _moment(trace: Trace, at: str, view: str, mode: Mode, look: Look) -> Still:
    story = Story(_sound(trace))
    scene = moments.Scene(Scales(trace, look.per_map), view, mode, labels=look.labels)
    return moments.still_of(scene, story.frame_at(story.position(at)))


def _target(where: Where, force: bool) -> Path:
    path = Path(where).expanduser()
    if is_there(path) and not force:
        raise UserError(f"{path}: it already exists. Pass force=True to replace it.")
    return path


def save_figure(figure: Figure, where: Where, look: Look, force: bool) -> Path:
    path = _target(where, force)
    format = path.suffix.lower().removeprefix(".")
    require_one_of("file's ending", format, PICTURE_FORMATS)
    save_files({path: lambda: encode(figure, format, look)})
    return path


def _save_film(film: Film, where: Where, look: Look, pace: Pace, force: bool) -> Path:
    path = _target(where, force)
    save_film(film, path, look, pace)
    return path
