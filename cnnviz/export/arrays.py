"""Which numbers an export holds: one array, with its names and its colour scale."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from cnnviz.core.analysis import attribution
from cnnviz.core.analysis.spots import has_spots, name_of
from cnnviz.core.arrays import Array, Progress, no_progress, shape_text
from cnnviz.core.layers import LayerTrace, Softmax
from cnnviz.core.network import Network, Trace
from cnnviz.core.terms import INPUT, PICTURE, ArrayRef
from cnnviz.errors import UserError
from cnnviz.export.choices import ATTRIBUTIONS
from cnnviz.export.figure import Record, origin_record
from cnnviz.export.writing import distinct_names
from cnnviz.paint.pictures import filter_limits
from cnnviz.paint.scales import Scale, Scales, around_zero, saturating, scale_for
from cnnviz.story.channels import colour_names, rgb_channels
from cnnviz.workbench.explore.inquiry import Inquiry
from cnnviz.workbench.explore.questions.why import classes_asked, heat_map

# By the number of axes.
VALUE_AXES = {1: ("unit",), 3: ("channel", "row", "column")}


@dataclass(frozen=True, eq=False, kw_only=True)
class NamedArray:
    values: Array
    axes: tuple[str, ...]
    # One for each of the first axis, or one for all.
    scales: tuple[Scale, ...]
    title: str
    # Its file's name, without the ending.
    stem: str
    # One of ARRAYS.
    what: str
    layer: str
    network: str = ""
    # The name of the picture that went in, if it has one.
    picture: str = ""
    # Such as "Convolution".
    kind: str = ""
    # Such as "right answer 8".
    about: str = ""
    # Set if this is just one map or filter of the layer.
    channel: int | None = None
    # For a row of numbers that has one for each class.
    classes: tuple[str, ...] = ()
    # For a colour picture: its channels' names.
    colours: tuple[str, ...] = ()
    # For filters that read a colour picture: which of their channels are red, green and blue.
    rgb_channels: tuple[int, ...] = ()
    # For an attribution: the pass over whose input it is smoothed.
    overlay: Scales | None = None

    @property
    def note(self) -> str:
        return joined(self.kind, shape_text(self.values.shape), self.about)

    @property
    def record(self) -> Record:
        """Of the numbers, however they are coloured."""
        record: dict[str, Any] = {
            **origin_record(self.network, self.picture),
            "layer": self.layer,
            "shows": self.what,
            "shape": self.values.shape,
        }
        if self.channel is not None:
            record["channel"] = self.channel
        if self.about:
            record["about"] = self.about
        return record

    @property
    def colour_range(self) -> list[float] | list[list[float]]:
        ranges = [[scale.low, scale.high] for scale in self.scales]
        return ranges[0] if len(ranges) == 1 else ranges

    @property
    def is_probabilities(self) -> bool:
        return self.what == "maps" and self.kind == Softmax.title

    @property
    def has_filters(self) -> bool:
        return {"filter", "channel", "row"} <= set(self.axes)

    @property
    def count(self) -> int:
        """How many maps or filters it can be split into."""
        return len(self.values) if self.values.ndim > 2 else 0

    def one(self, channel: int) -> "NamedArray":
        word = "filter" if self.has_filters else "map"
        if not 0 <= channel < self.count:
            has = f"{word}s 0 to {self.count - 1}" if self.count else "no separate maps"
            raise UserError(f"There is no {word} {channel}: {self.title} has {has}.")
        return replace(
            self,
            title=f"{self.title}, {word} {channel}",
            stem=f"{self.stem}-{word}{channel}",
            values=self.values[channel],
            axes=self.axes[1:],
            scales=self.scales if len(self.scales) == 1 else (self.scales[channel],),
            channel=int(channel),  # JSON takes no NumPy integer.
            rgb_channels=(),
            colours=(),
        )

    def split(self) -> list["NamedArray"]:
        """Each of its maps or filters, or itself if it has none."""
        return [self.one(channel) for channel in range(self.count)] or [self]


def joined(*phrases: str) -> str:
    return " · ".join(phrase for phrase in phrases if phrase)


def tensor_of(what: str, layer: str) -> ArrayRef:
    return {
        "maps": ArrayRef(layer, "output"),
        "gradients": ArrayRef(layer, "output_grad"),
        "filters": ArrayRef(layer, "param", "weight"),
        "filter-gradients": ArrayRef(layer, "param_grad", "weight"),
    }[what]


def layers_with(what: str, trace: Trace) -> list[str]:
    """The input first, if it has such an array."""
    names = [INPUT, *trace.layers]
    return [name for name in names if trace.find(tensor_of(what, name)) is not None]


def layers_with_weights(network: Network) -> list[str]:
    return [node.name for node in network.architecture if "weight" in node.param_shapes]


def layer_array(scales: Scales, what: str, layer: str) -> NamedArray:
    trace, network = scales.trace, scales.trace.network
    if what == "filters":
        return filters_array(network, layer, scales.per_map)
    if what == "filter-gradients":
        _weight_of(network, layer)
    kind = "" if layer == INPUT else network.architecture[layer].layer.title
    tensor = tensor_of(what, layer)
    values = trace.find(tensor)
    if values is None:
        raise UserError(f"This pass did not go backward through {layer}, so it has no gradient.")
    has_maps = values.ndim > 2 and values[0].size > 1
    if scales.has_own_scales(tensor) or (has_maps and tensor == PICTURE):
        colour_scales = tuple(scales.of(tensor, channel) for channel in range(len(values)))
    else:
        colour_scales = (scales.of(tensor),)
    is_weights = what == "filter-gradients"
    is_scores = layer in (trace.scores.layer, trace.last.name) and not is_weights
    about = ""
    if tensor.is_gradient and network.class_names and trace.label is not None:
        about = f"right answer {network.class_names[trace.label]}"
    return NamedArray(
        values=values,
        axes=trace[layer].layer.param_axes["weight"] if is_weights else VALUE_AXES[values.ndim],
        scales=colour_scales,
        title=str(tensor),
        stem=stem_of(network, layer, what),
        what=what,
        layer=layer,
        network=network.name,
        kind=kind,
        about=about,
        classes=network.class_names if is_scores and values.size == len(values) else (),
        colours=colour_names(network) if layer == INPUT else (),
    )


def filters_array(network: Network, layer: str, per_map: bool = False) -> NamedArray:
    """These need no pass."""
    weight, node = _weight_of(network, layer), network.architecture[layer]
    is_convolution = node.layer.has_filters
    if rgb := rgb_channels(network, layer):
        scales = [Scale("weight", -limit, limit, True) for limit in filter_limits(weight).tolist()]
    elif per_map and is_convolution:
        scales = [around_zero("weight", filter) for filter in weight]
    else:
        scales = [scale_for("weight", weight)]
    return NamedArray(
        values=weight,
        axes=node.layer.param_axes["weight"],
        scales=tuple(scales),
        title=f"{layer} filters" if is_convolution else f"{layer} weights",
        stem=stem_of(network, layer, "filters"),
        what="filters",
        layer=layer,
        network=network.name,
        kind=node.layer.title,
        rgb_channels=rgb,
    )


def output_array(record: LayerTrace) -> NamedArray:
    """For a layer that is met without its pass."""
    return NamedArray(
        values=record.output,
        axes=VALUE_AXES[record.output.ndim],
        scales=(scale_for("value", record.output),),
        title=record.name,
        stem=record.name,
        what="maps",
        layer=record.name,
        kind=record.layer.title,
    )


def attribution_array(
    scales: Scales,
    what: str,
    layer: str | None,
    inquiry: Inquiry,
    progress: Progress = no_progress,
) -> NamedArray:
    """Of the inquiry's class, or else of the predicted one."""
    trace, network = scales.trace, scales.trace.network
    if not network.class_count:
        raise UserError(f"{ATTRIBUTIONS[what]} needs class scores, and {network.name} has none.")
    label, rival = classes_asked(trace, inquiry)
    stem, kind = what, ""
    if what == "grad-cam" and not has_spots(network):
        layer = network.architecture[layer or attribution.grad_cam_layer(network.architecture)].name
        values = attribution.grad_cam(trace, label, layer, rival)
        stem, kind = stem_of(network, layer, what), f"from {layer}"
    elif layer not in (None, INPUT):
        raise UserError(f"{ATTRIBUTIONS[what]} is a map of the input, so it takes no layer.")
    else:
        values = heat_map(trace, what.replace("-", "_"), label, rival, progress)
    against = "" if rival is None else f", and not {name_of(network, rival)}"
    where = f", at row {label[1]}, column {label[2]}" if isinstance(label, tuple) else ""
    return NamedArray(
        values=values,
        axes=("row", "column"),
        scales=(saturating("gradient" if what == "saliency" else "value", values, 0.99),),
        title=ATTRIBUTIONS[what],
        stem=stem,
        what=what,
        layer=layer or INPUT,
        network=network.name,
        kind=kind,
        about=f"for class {name_of(network, label)}{against}{where}",
        overlay=scales,
    )


def _weight_of(network: Network, layer: str) -> Array:
    if layer == INPUT or "weight" not in network.architecture[layer].param_shapes:
        raise UserError(f"{layer} has no filters or weights.")
    return network.params[layer]["weight"]


def stem_of(network: Network, layer: str, what: str) -> str:
    """Told apart from every other layer's, so that it does not depend on which are exported."""
    stem = _stems((INPUT, *network.architecture.nodes))[layer]
    return stem if what == "maps" else f"{stem}-{what}"


@lru_cache(maxsize=1)
def _stems(layers: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(layers, distinct_names(layers), strict=True))
