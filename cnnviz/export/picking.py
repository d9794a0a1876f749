"""Which numbers an export holds: one array, with its names and its colour scale."""

from dataclasses import dataclass, replace

import numpy as np

from cnnviz.core import attribution
from cnnviz.core.arrays import Array, Progress, no_progress, shape_text
from cnnviz.core.layers import LayerTrace
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT, PICTURE, Tensor
from cnnviz.errors import UserError
from cnnviz.export.choices import ARRAYS, ATTRIBUTIONS, require_one_of
from cnnviz.export.figure import Record
from cnnviz.export.writing import distinct_names
from cnnviz.paint.scales import Scale, Scales, around_zero
from cnnviz.workbench.setup import input_range

ROLES = {
    "maps": Tensor("", "output"),
    "gradients": Tensor("", "output_grad"),
    "filters": Tensor("", "param", "weight"),
    "filter-gradients": Tensor("", "param_grad", "weight"),
}


@dataclass(frozen=True, eq=False)
class Picked:
    network: str
    layer: str
    # One of ARRAYS.
    what: str
    title: str
    # Its file's name, without the ending.
    stem: str
    values: Array
    axes: tuple[str, ...]
    # One for each of the first axis, or one for all.
    scales: tuple[Scale, ...]
    kind: str = ""
    # Set if this is just one map or filter of the layer.
    channel: int | None = None
    # For a row of numbers that has one for each class.
    classes: tuple[str, ...] = ()
    # For filters that read a colour picture: which of their channels are red, green and blue.
    lights: tuple[int, ...] = ()
    # Gives the input, which is shown faintly over an attribution.
    over: Scales | None = None
    about: str = ""

    @property
    def note(self) -> str:
        return " · ".join(filter(None, [self.kind, shape_text(self.values.shape), self.about]))

    @property
    def record(self) -> Record:
        ranges = [[scale.low, scale.high] for scale in self.scales]
        return {
            "network": self.network,
            "layer": self.layer,
            "shows": self.what,
            "shape": self.values.shape,
            **({} if self.channel is None else {"channel": self.channel}),
            **({"about": self.about} if self.about else {}),
            "colour_ranges": {self.title: ranges[0] if len(ranges) == 1 else ranges},
        }

    @property
    def count(self) -> int:
        """How many maps or filters it can be split into."""
        return len(self.values) if self.values.ndim > 2 else 0

    def one(self, channel: int) -> "Picked":
        word = "filter" if self.values.ndim == 4 else "map"
        if not 0 <= channel < self.count:
            has = f"{word}s 0 to {self.count - 1}" if self.count else "no separate maps"
            raise UserError(f"There is no {word} {channel}: {self.title} has {has}.")
        return replace(
            self,
            title=f"{self.title}, {word} {channel}",
            stem=f"{self.stem}-{word}{channel}",
            values=self.values[channel],
            axes=self.axes[1:],
            scales=(self.scales[channel % len(self.scales)],),
            channel=channel,
            lights=(),
        )


def layers_with(what: str, scales: Scales) -> list[str]:
    """The input first, if it has such an array."""
    trace = scales.trace
    if what in ATTRIBUTIONS:
        return []
    names = [INPUT, *trace.layers]
    return [name for name in names if trace.find(ROLES[what]._replace(layer=name)) is not None]


def layers_with_weights(network: Network) -> list[str]:
    return [node.name for node in network.architecture if "weight" in node.param_shapes]


def pick(
    scales: Scales,
    what: str,
    layer: str | None,
    label: int | None = None,
    progress: Progress = no_progress,
) -> Picked:
    """An attribution is of the class `label`, or else of the predicted one."""
    require_one_of("array", what, ARRAYS)
    trace, network = scales.trace, scales.trace.network
    if what in ATTRIBUTIONS:
        return _attribution(scales, what, layer, label, progress)
    assert layer is not None
    kind = "" if layer == INPUT else network.architecture[layer].layer.title
    tensor = ROLES[what]._replace(layer=layer)
    if tensor.key and (layer == INPUT or "weight" not in trace[layer].params):
        raise UserError(f"{layer} has no filters or weights.")
    values = trace.find(tensor)
    if values is None:
        raise UserError(f"This pass did not go backward through {layer}, so it has no gradient.")
    if what == "filters":
        return pick_filters(network, layer, scales.per_map)
    apart = values.ndim > 2 and values[0].size > 1 and (scales.per_map or tensor == PICTURE)
    is_scores = not tensor.key and layer in (trace.scores.layer, trace.last.name)
    return Picked(
        network.name,
        layer,
        what,
        str(tensor),
        _stem(network, layer, what),
        values,
        _axes(values, bool(tensor.key)),
        tuple(scales.of(tensor, n) for n in range(len(values))) if apart else (scales.of(tensor),),
        kind,
        classes=network.class_names if is_scores and values.ndim == 1 else (),
        about=_right_answer(scales) if tensor.is_gradient else "",
    )


def pick_filters(network: Network, layer: str, per_map: bool = False) -> Picked:
    """These need no pass."""
    node = network.architecture[layer]
    weight = network.params[layer].get("weight")
    if weight is None:
        raise UserError(f"{layer} has no filters or weights.")
    lights: tuple[int, ...] = ()
    reads_colour = network.input_shape[0] == 3 and node.sources == (INPUT,)
    if weight.ndim == 4 and reads_colour and network.preparation:
        lights = (2, 1, 0) if network.preparation.bgr else (0, 1, 2)
    parts = weight if per_map and weight.ndim == 4 else [weight]
    return Picked(
        network.name,
        layer,
        "filters",
        f"{layer} {'filters' if weight.ndim == 4 else 'weights'}",
        _stem(network, layer, "filters"),
        weight,
        _axes(weight, True),
        tuple(around_zero("weight", part) for part in parts),
        node.layer.title,
        lights=lights,
    )


def pick_output(record: LayerTrace) -> Picked:
    """For a layer that is met without its pass."""
    name, values = record.name, record.output
    scales = (around_zero("value", values),)
    return Picked("", name, "maps", name, name, values, _axes(values), scales, record.layer.title)


def _attribution(
    scales: Scales, what: str, layer: str | None, label: int | None, progress: Progress
) -> Picked:
    trace, network = scales.trace, scales.trace.network
    if not network.class_names:
        raise UserError(f"{ARRAYS[what]} needs class scores, and {network.name} has none.")
    label = trace.prediction if label is None else label
    if not 0 <= label < len(network.class_names):
        raise UserError(f"{network.name} has no class number {label}.")
    stem, kind = what, ""
    if what == "grad-cam":
        layer = network.architecture[layer or attribution.grad_cam_layer(network.architecture)].name
        values, stem = attribution.grad_cam(trace, label, layer), _stem(network, layer, what)
        kind = f"from {layer}"
    elif layer not in (None, INPUT):
        raise UserError(f"{ARRAYS[what]} is a map of the input, so it takes no layer.")
    elif what == "saliency":
        values = attribution.saliency(trace, label)
    else:
        ground = input_range(network, trace.input)[0].astype(np.float32)
        values = attribution.occlusion(trace, label, ground, progress)
    scale = around_zero("gradient" if what == "saliency" else "value", values)
    return Picked(
        network.name,
        layer or INPUT,
        what,
        ARRAYS[what],
        stem,
        values,
        ("row", "column"),
        (scale,),
        kind,
        over=scales,
        about=f"for class {network.class_names[label]}",
    )


def _stem(network: Network, layer: str, what: str) -> str:
    """Told apart from every other layer's, so that it does not depend on which are exported."""
    names = [INPUT, *network.architecture.nodes]
    stem = distinct_names(names)[names.index(layer)]
    return stem if what == "maps" else f"{stem}-{what}"


def _axes(values: Array, of_weights: bool = False) -> tuple[str, ...]:
    return {
        1: ("channel",) if of_weights else ("unit",),
        2: ("unit", "input"),
        3: ("channel", "row", "column"),
        4: ("filter", "channel", "row", "column"),
    }[values.ndim]


def _right_answer(scales: Scales) -> str:
    label, names = scales.trace.label, scales.trace.network.class_names
    return f"right answer {names[label]}" if names and label is not None else ""
