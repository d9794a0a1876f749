"""What there is to export, what can be chosen of it, and the files that follow. No widgets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from cnnviz.core.analysis.attribution import grad_cam_layer
from cnnviz.core.analysis.scores import reads_words
from cnnviz.core.analysis.spots import has_spots
from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT, Cell
from cnnviz.errors import UserError
from cnnviz.export.animations import Animation
from cnnviz.export.arrays import layers_with, layers_with_weights, tensor_of
from cnnviz.export.choices import (
    ANIMATION_FORMATS,
    ARRAYS,
    ATTRIBUTIONS,
    FEATURES,
    GROUNDS,
    LAYER_ARRAYS,
    PICTURE_FORMATS,
    RAW_FORMATS,
    VIEWS,
)
from cnnviz.export.moments import address_of
from cnnviz.export.request import Request
from cnnviz.export.stills import Still
from cnnviz.export.writing import safe_name
from cnnviz.gui.exporting.selection import (
    FORMAT_TITLES,
    LAYER_ANIMATION,
    PASS_ANIMATIONS,
    RANGE_ANIMATION,
    SLIDE,
    TRAINING_ANIMATION,
    LayerChoice,
    MapChoice,
    Selection,
)
from cnnviz.gui.slides import Slide
from cnnviz.paint.overview import home_of
from cnnviz.story.frame import Frame

if TYPE_CHECKING:
    from cnnviz.core.training import Snapshot

# Each drop-down list's title and tooltip. The first ones decide what the later ones offer.
FIELDS = {
    "kind": ("What", "What to export"),
    "layer": ("Layer", "Which layer"),
    "map": ("Maps", "All of the layer's maps or filters, or one"),
    "phase": ("Phase", "Which way the numbers flow"),
    "part": ("Part", "One piece of the layer's arithmetic"),
    "start": ("From", "Where on the timeline it begins"),
    "end": ("To", "Where on the timeline it ends"),
    "view": ("Show", "Which part of the window"),
    "still_format": ("Format", "The kind of file"),
    "animation_format": ("Format", "The kind of file"),
    "ground": ("Ground", "The colour of the background"),
}

Plan = Animation | list[Still]
# For each field that applies: the values that it may have, with their titles.
Options = dict[str, dict[Any, str]]


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What the window showed when the dialog was opened."""

    # Explore's step, and what the window adds to every request about it.
    frame: Frame | None = None
    shown: Request = field(default_factory=Request)
    slides: Mapping[str, Slide] = field(default_factory=dict)
    snapshots: Sequence["Snapshot"] = ()
    # The layer whose filters the Train view shows.
    watched: str | None = None

    def kinds(self) -> dict[str, str]:
        kinds = {SLIDE + name: slide.title for name, slide in self.slides.items()}
        if self.frame:
            trace = self.frame.trace
            kinds |= {kind: ARRAYS[kind] for kind in LAYER_ARRAYS if layers_with(kind, trace)}
            if trace.network.class_names:
                kinds |= ATTRIBUTIONS
            if has_spots(trace.network):
                del kinds["grad-cam"]
            if not reads_words(trace.architecture):
                kinds[FEATURES] = ARRAYS[FEATURES]
            kinds |= VIEWS | PASS_ANIMATIONS
        if self.snapshots:
            kinds[TRAINING_ANIMATION] = "Animation: filters during training"
        return kinds

    def options(self, selection: Selection) -> Options:
        options = {"kind": self.kinds(), **_file_options(selection, self._slide(selection))}
        if selection.kind == TRAINING_ANIMATION and self.snapshots:
            options["layer"] = _as_titles(layers_with_weights(self.snapshots[0].network))
        elif self.frame and selection.kind in PASS_ANIMATIONS:
            options |= _animation_options(self.frame, selection)
        elif self.frame and selection.kind in LAYER_ARRAYS:
            options |= _array_options(self.frame.trace, selection)
        elif self.frame and selection.kind == FEATURES:
            options |= _feature_options(self.frame.trace, selection)
        elif self.frame and selection.kind == "grad-cam":
            options["layer"] = _as_titles(_grad_cam_layers(self.frame.trace))
        return {name: offered for name, offered in options.items() if offered}

    def settled(self, selection: Selection) -> Selection:
        """With each field one that can be chosen."""
        if self.frame and selection.kind == LAYER_ANIMATION and selection.layer == LayerChoice.EACH:
            selection = selection.changed(layer=self.frame.segment.layer)
        for name in FIELDS:
            offered = self.options(selection).get(name)
            if offered and selection.value(name) not in offered:
                selection = selection.changed(**{name: next(iter(offered))})
        return selection

    def opened_on(self, selection: Selection, source: str, cell: Cell | None) -> Selection:
        """`source` and `cell` are what "Export this" was asked of, if it was."""
        if self.frame:
            timeline = self.frame.story.timeline
            selection = selection.changed(
                phase=self.frame.segment.phase,
                start=address_of(self.frame),
                end=timeline.segment_address(timeline.segments[-1]),
            )
        if source == "input":
            selection = selection.changed(kind="maps", layer=INPUT)
        elif source == "overview" and cell and self.frame:
            kind = "gradients" if cell.tensor.is_gradient else "maps"
            selection = selection.changed(
                kind="filters" if cell.tensor.role == "param" else kind,
                layer=home_of(self.frame.trace, cell) or cell.tensor.layer,
                map=cell.at[0],
            )
        elif source == TRAINING_ANIMATION:
            selection = selection.changed(kind=source, layer=self.watched)
        elif source:
            selection = selection.changed(kind=source)
        return self.settled(selection.of_kind(selection.kind))

    def plan(self, selection: Selection, progress: Progress = no_progress) -> Plan:
        kind, look = selection.kind, selection.look
        if slide := self._slide(selection):
            table = slide.table() if slide.table else ()
            return [Still(safe_name(slide.title.lower()), lambda _: slide.figure(), table=table)]
        request = self._request(selection)
        if kind == TRAINING_ANIMATION:
            from cnnviz.export.training import filters_animation

            return filters_animation(self.snapshots, next(iter(request.layers), None), look)
        assert self.frame is not None
        if kind in VIEWS:
            return [request.moment(self.frame, look)]
        if kind in ARRAYS:
            return request.sheets(self.frame.trace, look, progress)
        return request.animation(self.frame.story, look)

    def _slide(self, selection: Selection) -> Slide | None:
        return self.slides.get(selection.kind.removeprefix(SLIDE)) if selection.is_slide else None

    def _request(self, selection: Selection) -> Request:
        """Of the selection, only the fields that are offered count."""
        chosen = {name: selection.value(name) for name in self.options(selection)}
        kind, layer, map = selection.kind, chosen.get("layer"), chosen.get("map")
        request = replace(
            self.shown,
            what=kind if kind in ARRAYS else None,
            layers=[layer] if isinstance(layer, str) else [],
            channels=[map] if isinstance(map, int) else [],
            each_map=map == MapChoice.EACH,
            poster=layer == LayerChoice.POSTER,
            view=kind if kind in VIEWS else chosen.get("view"),
            phase=chosen.get("phase"),
            part=chosen.get("part"),
            start=chosen.get("start"),
            end=chosen.get("end"),
        )
        if not selection.is_animation:
            return request
        # An answer belongs to one step, so it cannot be played.
        mode = request.mode if request.mode in ("formula", "code") else None
        return replace(request, mode=mode, answer=None, opened=None, looks_for=None)


def _file_options(selection: Selection, slide: Slide | None) -> Options:
    grounds = {ground: ground.capitalize() for ground in GROUNDS}
    if selection.is_animation:
        if selection.format != "webp":
            del grounds["transparent"]
        titles = {format: FORMAT_TITLES[format] for format in ANIMATION_FORMATS}
        return {"animation_format": titles, "ground": grounds}
    formats = [*PICTURE_FORMATS, *RAW_FORMATS] if selection.kind in ARRAYS else [*PICTURE_FORMATS]
    is_poster = selection.kind in LAYER_ARRAYS and selection.layer == LayerChoice.POSTER
    if is_poster or selection.kind == FEATURES:
        formats.remove("csv")
    if slide and slide.table:
        formats.append("csv")
    titles = {format: FORMAT_TITLES[format] for format in formats}
    return {"still_format": titles, "ground": {} if selection.format in RAW_FORMATS else grounds}


def _array_options(trace: Trace, selection: Selection) -> Options:
    names = layers_with(selection.kind, trace)
    options: Options = {"layer": {each: each.value for each in LayerChoice}}
    options["layer"] |= _as_titles(names)
    if isinstance(selection.layer, str) and selection.layer in names:
        shape = trace.array(tensor_of(selection.kind, selection.layer)).shape
        if len(shape) > 2:
            word = "Filter" if len(shape) == 4 else "Map"
            options["map"] = {each: each.value for each in MapChoice}
            options["map"] |= {number: f"{word} {number}" for number in range(shape[0])}
    return options


def _feature_options(trace: Trace, selection: Selection) -> Options:
    options: Options = {"layer": {LayerChoice.POSTER: "Each stage, on one poster"}}
    options["layer"] |= _as_titles(list(trace.layers))
    if isinstance(selection.layer, str) and selection.layer in trace.layers:
        channels = range(len(trace[selection.layer].output))
        options["map"] = {MapChoice.SHEET: "The four liveliest on this input"}
        options["map"] |= {number: f"Channel {number}" for number in channels}
    return options


def _grad_cam_layers(trace: Trace) -> list[str]:
    """The usual one first."""
    try:
        usual = grad_cam_layer(trace.network.architecture)
    except UserError:  # The preview says why.
        return []
    return [usual, *(record.name for record in trace if record.output.ndim == 3)]


def _animation_options(frame: Frame, selection: Selection) -> Options:
    timeline = frame.story.timeline
    options: Options = {"view": dict(VIEWS)}
    if selection.kind == RANGE_ANIMATION:
        options["start"] = {address_of(frame): "The present step"}
        options["end"] = dict(options["start"])
        for chapter in timeline.chapters:
            title = chapter.phase.capitalize()
            if chapter.phase != "loss":
                title += f": {chapter.name}"
            options["start"][timeline.segment_address(chapter.segments[0])] = title
            options["end"][timeline.segment_address(chapter.segments[-1])] = title
    elif selection.kind == LAYER_ANIMATION:
        own = [segment for segment in timeline.segments if segment.layer == selection.layer]
        options["layer"] = _as_titles(list(frame.trace.layers))
        options["phase"] = {segment.phase: segment.phase.capitalize() for segment in own}
        parts = {
            segment.part: segment.topic.title
            for segment in own
            # The turn of the filter is played with the part that follows it.
            if segment.phase == selection.phase and segment.part != "turn"
        }
        if len(parts) > 1:
            options["part"] = {"": "The main parts"} | parts
    return options


def _as_titles(names: list[str]) -> dict[Any, str]:
    return {name: name for name in names}
