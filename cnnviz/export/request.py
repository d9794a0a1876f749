"""What is wanted of a pass. Python, the command line and the dialog each fill in a request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from urllib.parse import quote

from PySide6.QtGui import QImage

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.network import Trace
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.export import probes, sheets
from cnnviz.export.animations import Animation, layer_animation, phase_animation, range_animation
from cnnviz.export.arrays import NamedArray, attribution_array, layer_array, layers_with
from cnnviz.export.choices import (
    ADVERSARIAL,
    ARRAYS,
    ATTRIBUTIONS,
    FEATURES,
    MODES,
    QUESTION_MODES,
    Look,
    require_one_of,
)
from cnnviz.export.figure import Figure
from cnnviz.export.moments import Staging, still_of
from cnnviz.export.posters import stages_poster
from cnnviz.export.stills import Still, summary_of
from cnnviz.paint.overview import Channel
from cnnviz.paint.scales import Scales
from cnnviz.story.frame import Frame
from cnnviz.story.stages import Opened, stages_of
from cnnviz.story.story import Story
from cnnviz.workbench.explore.bench import Mode
from cnnviz.workbench.explore.inquiry import Inquiry
from cnnviz.workbench.explore.questions import Answer

MOST_ON_A_POSTER = 16


@dataclass(frozen=True, kw_only=True)
class Request:
    """Gives sheets of arrays, moments, or an animation. None stands for whatever suits."""

    # With none: all that have such an array, and on a poster the input too.
    layers: Sequence[str] = ()
    # The name of the picture that went in, if it has one.
    picture: str = ""

    # Of sheets. `what` is one of ARRAYS.
    what: str | None = None
    channels: Sequence[int] = ()
    each_map: bool = False
    poster: bool = False

    # The classes of an attribution or an adversarial example, and a question's other choices.
    inquiry: Inquiry = field(default_factory=Inquiry)

    # Of moments and animations. `at`, `start` and `end` are addresses on the timeline.
    view: str | None = None
    mode: Mode | None = None
    at: str | None = None
    phase: str | None = None
    part: str | None = None
    start: str | None = None
    end: str | None = None

    # What only the window has: a question's answer, channels that are off, open stages, tiles.
    answer: Answer | None = None
    off: frozenset[tuple[str, int]] = frozenset()
    opened: Opened | None = None
    looks_for: Mapping[Channel, QImage] | None = None

    def sheets(self, trace: Trace, look: Look, progress: Progress = no_progress) -> list[Still]:
        what, named = self.what or "maps", list(dict.fromkeys(self.layers))
        require_one_of("array", what, ARRAYS)
        scales = _scales(trace, look)
        if what == FEATURES:
            how = self.channels, self.each_map, self.poster
            return probes.feature_stills(scales, named, *how, progress)
        if what == ADVERSARIAL:
            return [probes.adversarial_still(scales, self.inquiry, progress)]
        if what in ATTRIBUTIONS:
            sources: Sequence[str | None] = named or [None]
            arrays = [attribution_array(scales, what, at, self.inquiry, progress) for at in sources]
        else:
            names = named or _every_layer(trace, what, with_input=self.poster)
            arrays = [layer_array(scales, what, layer) for layer in names]
        arrays = [replace(array, picture=self.picture) for array in arrays]
        if channels := dict.fromkeys(self.channels):
            if not named:  # Layers without such a map are left out, unless that leaves none.
                arrays = [array for array in arrays if array.count > max(channels)] or arrays
            arrays = [array.one(channel) for array in arrays for channel in channels]
        elif self.each_map:
            arrays = [one for array in arrays for one in array.split()]
        if not self.poster:
            return [Still(array.stem, partial(sheets.sheet, array), [array]) for array in arrays]
        heading = f"{trace.network.name} · {ARRAYS[what]}"
        is_whole = not (named or self.channels or self.each_map or what in ATTRIBUTIONS)
        shown = _first_of_each_stage(trace, arrays) if is_whole else arrays

        def figure(look: Look) -> Figure:
            if is_whole and what in ("maps", "gradients") and look.labels and not look.cell:
                return stages_poster(scales, what, look, heading, summary_of(trace), self.picture)
            return sheets.poster(shown, look, heading, summary_of(trace))

        return [Still("poster" if what == "maps" else f"poster-{what}", figure, arrays)]

    def moments(self, story: Story, look: Look) -> list[Still]:
        """One for each layer that is named, or else the one `at` an address."""
        addresses = [f"forward/{quote(layer, safe='')}" for layer in dict.fromkeys(self.layers)]
        positions = map(story.position, addresses or [self.at or "forward"])
        return [self.moment(story.frame_at(position), look) for position in positions]

    def moment(self, frame: Frame, look: Look) -> Still:
        asked = self
        if self.mode in QUESTION_MODES and self.answer is None:
            channel = next(iter(self.channels), None)
            asked = replace(self, answer=probes.answer_at(frame, self.mode, self.inquiry, channel))
        return still_of(asked._staging(frame.trace, look, "closeup"), frame)

    def animation(self, story: Story, look: Look) -> Animation:
        """A layer; a whole phase; a range; or with none of these, the tour."""
        require_one_of("mode of an animation", self.mode or MODES[0], MODES)
        layer = next(iter(self.layers), None)
        if (self.start or self.end) and (layer or self.phase):
            raise UserError("Give a layer or a phase, or else a range; not both.")
        if layer or self.phase == "loss":
            scene = self._staging(story.trace, look, "closeup")
            return layer_animation(scene, story, layer, self.phase or "forward", self.part)
        if self.part:
            raise UserError("A part belongs to a layer: name the layer too.")
        scene = self._staging(story.trace, look, "both")
        if self.phase:
            return phase_animation(scene, story, self.phase)
        return range_animation(scene, story, self.start, self.end)

    def _staging(self, trace: Trace, look: Look, usual_view: str) -> Staging:
        return Staging(
            _scales(trace, look),
            self.view or usual_view,
            self.mode or "arithmetic",
            answer=self.answer,
            labels=look.labels,
            off=self.off,
            opened=self.opened,
            looks_for=self.looks_for,
            picture=self.picture,
        )


def _scales(trace: Trace, look: Look) -> Scales:
    if trace.overflowed:
        raise UserError(f"The numbers in {trace.overflowed} are too large for float32.")
    return Scales(trace, look.per_map)


def _first_of_each_stage(trace: Trace, arrays: list[NamedArray]) -> list[NamedArray]:
    """Of more than a poster can hold."""
    if len(arrays) <= MOST_ON_A_POSTER:
        return arrays
    tree = stages_of(trace.architecture)
    stages = groupby(arrays, lambda array: tree.path(array.layer)[:1])
    return [next(alike) for _, alike in stages]


def _every_layer(trace: Trace, what: str, with_input: bool) -> list[str]:
    names = [name for name in layers_with(what, trace) if with_input or name != INPUT]
    if not names:
        has_weights = "filter" not in what or layers_with("filters", trace)
        cause = "this pass went only forward" if has_weights else "this network has no weights"
        raise UserError(f"There are no {ARRAYS[what].lower()}: {cause}.")
    return names
