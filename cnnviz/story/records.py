"""What the story works out from the record of one layer, once for each pass."""

from collections.abc import Mapping

from cnnviz.core.arrays import Array
from cnnviz.core.layers import Crop, LayerTrace, Pad
from cnnviz.core.network import Trace
from cnnviz.core.terms import Cell
from cnnviz.core.window import Window
from cnnviz.story.caching import cached_while_alive


def window_of(record: LayerTrace) -> Window:
    window = record.layer.window(record.input_shapes)
    assert window is not None
    return window


@cached_while_alive
def output_channels(record: LayerTrace, channel: int) -> range:
    """The channels of the output that one channel of the input has a part in."""
    shapes, count = record.input_shapes, len(record.output)
    reached = [n for n in range(count) if channel in record.layer.input_channels(n, shapes)]
    return range(reached[0], reached[-1] + 1)


@cached_while_alive
def own_gradients(record: LayerTrace) -> Mapping[str, Array]:
    """What this one use of shared weights adds to their gradients."""
    assert record.output_grad is not None
    return record.layer.backward(record, record.output_grad)[1]


def inner_corner(record: LayerTrace) -> tuple[int, int] | None:
    """For padding and cropping: the row and column at which the smaller map lies in the larger."""
    match record.layer:
        case Pad(sides_added=(top, _, left, _)) | Crop(sides_cut=(top, _, left, _)):
            return top, left
    return None


def has_maps(array: Array) -> bool:
    """Maps of a single cell count as a row of numbers."""
    return array.ndim == 3 and array.size > len(array)


def is_stamped(trace: Trace, cell: Cell) -> bool:
    """Whether it is an output of a transposed convolution."""
    layer, role, _ = cell.tensor
    return role == "output" and layer in trace and trace[layer].layer.stamps
