"""What there is to export, what has been chosen of it, and the files that follow. No widgets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace as changed

from cnnviz.core.arrays import Progress
from cnnviz.core.attribution import grad_cam_layer
from cnnviz.core.terms import INPUT, Cell
from cnnviz.errors import UserError
from cnnviz.export import films, moments
from cnnviz.export.choices import (
    ARRAYS,
    ATTRIBUTIONS,
    CHARTS,
    FILM_FORMATS,
    LAYER_ARRAYS,
    PICTURE_FORMATS,
    RAW_FORMATS,
    VIEWS,
    Look,
    Pace,
)
from cnnviz.export.films import Film
from cnnviz.export.picking import ROLES, layers_with, layers_with_weights
from cnnviz.export.stills import Still, stills_of
from cnnviz.paint.closeup import Answer
from cnnviz.paint.overlay import home_of
from cnnviz.paint.scales import Scales
from cnnviz.story.story import Frame
from cnnviz.workbench.bench import Mode

if TYPE_CHECKING:
    from cnnviz.core.training import Snapshot

LAYER_FILM, RANGE_FILM, TOUR, TRAINING = "layer film", "range film", "tour", "training filters"
FILMS = {
    LAYER_FILM: "Animation: one layer",
    RANGE_FILM: "Animation: part of the timeline",
    TOUR: "Animation: the whole tour",
}
# In place of a layer's name, and of a map's number.
EVERY_LAYER, POSTER = 0, 1
ALL_MAPS, EACH_MAP = -1, -2


class Remembered(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    kind: str = "maps"
    format: str = "png"
    film_format: str = "gif"
    look: Look = Look()
    pace: Pace = Pace()
    folder: str = ""


class Order(Remembered, frozen=True, kw_only=True):
    layer: str | int = EVERY_LAYER
    map: int = ALL_MAPS
    phase: str = "forward"
    part: str = ""
    start: str = ""
    end: str = ""
    view: str = "closeup"

    @property
    def is_film(self) -> bool:
        return self.kind in FILMS or self.kind == TRAINING

    @property
    def ending(self) -> str:
        return self.film_format if self.is_film else self.format

    def remembered(self) -> Any:
        """A length suits only the animation that it was chosen for."""
        kept = {name: getattr(self, name) for name in Remembered.__struct_fields__}
        return msgspec.to_builtins(kept | {"pace": changed(self.pace, seconds=None)})


@dataclass(frozen=True)
class Subject:
    """What the window showed when the dialog was opened."""

    frame: Frame | None
    mode: Mode = "arithmetic"
    answer: Answer | None = None
    # The class that attributions are of. None: the predicted one.
    label: int | None = None
    off: frozenset[tuple[str, int]] = frozenset()
    unfolded: frozenset[str] = frozenset()
    snapshots: Sequence["Snapshot"] = ()
    charts: Mapping[str, Still] = field(default_factory=dict)

    @property
    def here(self) -> str:
        assert self.frame is not None
        return self.frame.story.timeline.address(self.frame.segment.first + self.frame.step)

    def kinds(self) -> dict[str, str]:
        kinds: dict[str, str] = {}
        if self.frame:
            trace = self.frame.trace
            kinds |= {k: t for k, t in LAYER_ARRAYS.items() if layers_with(k, Scales(trace))}
            kinds |= (ATTRIBUTIONS if trace.network.class_names else {}) | VIEWS | FILMS
        if self.snapshots:
            kinds |= {f"chart:{name}": f"Training: {CHARTS[name].lower()}" for name in self.charts}
            kinds[TRAINING] = "Animation: filters during training"
        return kinds

    def options(self, order: Order, name: str) -> dict[Any, str]:
        """What a field of the order may be, with titles. Empty where it does not apply."""
        kind = order.kind
        if name == "kind":
            return self.kinds()
        if name in ("format", "film_format"):
            raw = RAW_FORMATS[: 1 + (order.layer != POSTER)] * (kind in ARRAYS)
            formats = FILM_FORMATS if order.is_film else PICTURE_FORMATS + raw
            return {f: FORMATS[f] for f in formats if order.is_film == (name == "film_format")}
        if name == "layer" and kind == TRAINING:
            return {layer: layer for layer in layers_with_weights(self.snapshots[0].network)}
        if self.frame is None:
            return {}
        if kind in FILMS:
            return self._film_options(self.frame, order, name)
        trace = self.frame.trace
        if name == "layer" and kind in LAYER_ARRAYS:
            layers = {layer: layer for layer in layers_with(kind, Scales(trace))}
            return {EVERY_LAYER: "Every layer, a file each", POSTER: "Poster of them all"} | layers
        if name == "layer" and kind == "grad-cam":
            with suppress(UserError):
                usual = grad_cam_layer(trace.network.architecture)
                return {n: n for n in [usual, *(r.name for r in trace if r.output.ndim == 3)]}
        if name == "map" and kind in LAYER_ARRAYS and isinstance(order.layer, str):
            shape = trace.array(ROLES[kind]._replace(layer=order.layer)).shape
            word = "Filter" if len(shape) == 4 else "Map"
            if len(shape) > 2:
                each = {number: f"{word} {number}" for number in range(shape[0])}
                return {ALL_MAPS: "All on one sheet", EACH_MAP: "A file each"} | each
        return {}

    def _film_options(self, frame: Frame, order: Order, name: str) -> dict[Any, str]:
        timeline = frame.story.timeline
        if name == "view":
            return dict(VIEWS)
        if order.kind == RANGE_FILM and name in ("start", "end"):
            places = {self.here: "The present step"}
            for chapter in timeline.chapters:
                segment = chapter.segments[-1 if name == "end" else 0]
                places[timeline.segment_address(segment)] = f"{chapter.phase}: {chapter.name}"
            return places
        if order.kind != LAYER_FILM:
            return {}
        own = [segment for segment in timeline.segments if segment.layer == order.layer]
        parts = {s.part: s.topic.title for s in own if s.phase == order.phase and s.part != "turn"}
        options: dict[str, dict[Any, str]] = {
            "layer": {layer: layer for layer in frame.trace.layers},
            "phase": {segment.phase: segment.phase.capitalize() for segment in own},
            "part": {"": "The main parts"} | parts if len(parts) > 1 else {},
        }
        return options.get(name, {})

    def settled(self, order: Order) -> Order:
        """With each field one that can be chosen. The first ones decide the later."""
        current = self.frame and self.frame.segment.layer
        for name in FIELDS:
            options = self.options(order, name)
            if options and getattr(order, name) not in options:
                usual = current if name == "layer" and order.kind == LAYER_FILM else None
                order = changed(order, **{name: usual if usual in options else next(iter(options))})
        return order

    def first_order(self, stored: Any, source: str, cell: Cell | None, per_map: bool) -> Order:
        try:
            order = Order(**msgspec.structs.asdict(msgspec.convert(stored, Remembered)))
        except msgspec.ValidationError:
            order = Order()
        order = changed(order, look=changed(order.look, per_map=per_map))
        if self.frame:
            segment, timeline = self.frame.segment, self.frame.story.timeline
            end = timeline.segment_address(timeline.segments[-1])
            order = changed(order, phase=segment.phase, start=self.here, end=end)
        if source == "input":
            order = changed(order, kind="maps", layer=INPUT)
        elif source == "overview" and cell and self.frame:
            layer, role = home_of(self.frame.trace, cell) or cell.tensor.layer, cell.tensor.role
            kind = "filters" if role == "param" else "gradients" if "grad" in role else "maps"
            order = changed(order, kind=kind, layer=layer, map=cell.at[0])
        elif source:
            order = changed(order, kind=source)
        return self.settled(self.of_kind(order, order.kind))

    def of_kind(self, order: Order, kind: str) -> Order:
        """With the view, the length and the layer that suit it."""
        is_new = kind != order.kind
        pace = changed(order.pace, seconds=None, height=None if is_new else order.pace.height)
        if kind in ("grad-cam", LAYER_FILM) or order.kind == "grad-cam":
            order = changed(order, layer=EVERY_LAYER)
        return changed(
            order, kind=kind, pace=pace, view="closeup" if kind == LAYER_FILM else "both"
        )

    def plan(self, order: Order, progress: Progress) -> Film | list[Still]:
        kind, look = order.kind, order.look
        layer = order.layer if isinstance(order.layer, str) else None
        if kind.startswith("chart:"):
            return [self.charts[kind.removeprefix("chart:")]]
        if kind == TRAINING:
            from cnnviz.export.learning import filters_film

            return filters_film(self.snapshots, layer, look)
        assert self.frame is not None
        story, scales = self.frame.story, Scales(self.frame.trace, look.per_map)
        if kind in ARRAYS:
            layers = [layer] if layer and self.options(order, "layer") else []
            number = order.map if self.options(order, "map") else ALL_MAPS
            is_poster = kind in LAYER_ARRAYS and order.layer == POSTER
            channels, each = [number] * (number >= 0), number == EACH_MAP
            return stills_of(scales, kind, layers, channels, each, is_poster, self.label, progress)
        scene = moments.Scene(scales, labels=look.labels, off=self.off, unfolded=self.unfolded)
        if kind in VIEWS:
            scene = replace(scene, view=kind, mode=self.mode, answer=self.answer)
            return [moments.still_of(scene, self.frame)]
        mode = self.mode if self.mode in ("formula", "code") else "arithmetic"
        scene = replace(scene, view=order.view, mode=mode)
        if kind == LAYER_FILM:
            part = order.part if self.options(order, "part") else None
            return films.layer_film(scene, story, layer, order.phase, part)
        ends = (order.start, order.end) if kind == RANGE_FILM else (None, None)
        return films.range_film(scene, story, *ends)


FIELDS = {
    "kind": ("What", "What to export"),
    "layer": ("Layer", "Which layer"),
    "map": ("Maps", "All of the layer's maps or filters, or one"),
    "phase": ("Phase", "Which way the numbers flow"),
    "part": ("Part", "One piece of the layer's arithmetic"),
    "start": ("From", "Where on the timeline it begins"),
    "end": ("To", "Where on the timeline it ends"),
    "view": ("Show", "Which part of the window"),
    "format": ("Format", "The kind of file"),
    "film_format": ("Format", "The kind of file"),
}
FORMATS = {
    "png": "PNG picture",
    "svg": "SVG drawing",
    "pdf": "PDF document",
    "npz": "NumPy arrays (.npz)",
    "csv": "CSV table",
    "gif": "GIF",
    "webp": "WebP",
    "mp4": "MP4 video",
}


def folder_of(order: Order) -> str:
    """Where the file dialog starts: where the last export went, if that is still there."""
    with suppress(OSError, ValueError):
        return order.folder if order.folder and Path(order.folder).is_dir() else ""
    return ""
