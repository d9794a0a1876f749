"""What channels are called."""

from cnnviz.core.analysis.spots import detects, has_spots, score_names
from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT

COLOURS = ("red", "green", "blue")


def colour_names(network: Network, layer: str = INPUT) -> tuple[str, ...]:
    """Of a layer's channels, in their order. Empty unless they are still a picture's colours."""
    if network.preparation is None or network.input_shape[0] != 3:
        return ()
    while layer != INPUT:
        node = network.architecture[layer]
        if node.param_shapes or len(node.sources) > 1 or node.shape[:-2] != (3,):
            return ()
        layer = node.sources[0]
    return COLOURS[::-1] if network.preparation.bgr else COLOURS


def meanings(network: Network, layer: str) -> tuple[str, ...]:
    """What each of a detector's or a segmenter's last maps stands for. Empty for other layers."""
    architecture = network.architecture
    is_last = layer in (architecture.last.name, architecture.scores_layer)
    if not (is_last and network.classes and has_spots(network)):
        return ()
    names = tuple(f"“{name[:12]}”" for name in score_names(network))
    return names + ("across", "down", "ln width", "ln height") * detects(network)


def channel_name(network: Network, layer: str, channel: int) -> str:
    """Such as "red" or "map 3", for a channel of a layer's output."""
    if names := colour_names(network, layer) or meanings(network, layer):
        return names[channel]
    return f"channel {channel}" if layer == INPUT else f"map {channel}"


def rgb_channels(network: Network, layer: str) -> tuple[int, ...]:
    """Which slices of a layer's filters read red, green and blue. Empty if they do not."""
    node = network.architecture[layer]
    names, shape = colour_names(network, node.sources[0]), node.param_shapes.get("weight", ())
    if not names or not node.layer.has_filters or node.layer.stamps or shape[1] != 3:
        return ()
    return tuple(names.index(colour) for colour in COLOURS)


def class_name(network: Network, label: int) -> str:
    return first_name(network.class_names[label])


def first_name(names: str) -> str:
    """ImageNet gives a class several names: "tabby, tabby cat"."""
    return names.split(", ")[0]
