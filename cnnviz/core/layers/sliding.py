"""The settings that convolution and pooling share, and their checks."""

from functools import lru_cache
from typing import Literal

from cnnviz import limits
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.core.layers.base import Layer
from cnnviz.core.window import Axis, Window

# One number, or rows and columns.
Setting = int | tuple[int, ...]
# Also: top, bottom, left and right; or a name.
Padding = int | tuple[int, ...] | Literal["same", "valid"]


def require_maps(layer: Layer, shape: Shape) -> None:
    layer.require(
        len(shape) == 3,
        f"It needs maps, but gets one row of {shape_text(shape)} numbers.",
        "Move it before the flatten layer.",
    )


@lru_cache(maxsize=4096)
def place_window(
    layer: Layer,
    shape: Shape,
    size: Setting,
    stride: Setting,
    dilation: Setting,
    padding: Padding,
    round_up: bool = False,
) -> Window:
    require_maps(layer, shape)
    sizes = _numbers(layer, "size", size, 2, 1)
    strides = _numbers(layer, "stride", stride, 2, 1)
    dilations = _numbers(layer, "dilation", dilation, 2, 1)
    margins = _numbers(layer, "padding", 0 if isinstance(padding, str) else padding, 4, 0)
    axes = []
    for axis, length in enumerate(shape[1:]):
        before, after = margins[2 * axis : 2 * axis + 2]
        span = dilations[axis] * (sizes[axis] - 1) + 1
        if padding == "same":
            # As Keras does it: ⌈length / stride⌉ positions, with any odd cell at the far end.
            needed = max(0, (length - 1) // strides[axis] * strides[axis] + span - length)
            before, after = needed // 2, needed - needed // 2
        padded = before + length + after
        side = ("tall", "wide")[axis]
        layer.require(
            span <= padded,
            f"Its window is {span} cells {side}, but its input is only {padded}, with padding.",
            "Use a smaller window or more padding, or shrink the maps less before it.",
        )
        layer.require(
            padded <= 3 * limits.SIDE, f"Its padded input is {padded:,} cells {side}.", "Pad less."
        )
        axes.append(
            Axis(length, sizes[axis], strides[axis], dilations[axis], before, after, round_up)
        )
    return Window(*axes)


def _numbers(layer: Layer, name: str, value: Setting, count: int, least: int) -> tuple[int, ...]:
    given = (value,) if isinstance(value, int) else value
    layer.require(
        len(given) in (1, 2, count),
        f"Its {name} has {len(given)} numbers.",
        f"Give one, or rows and columns{', or top, bottom, left and right' if count == 4 else ''}.",
    )
    layer.require(
        all(least <= number <= limits.SIDE for number in given),
        f"Its {name} is {shape_text(given)}.",
        f"Use whole numbers from {least} to {limits.SIDE:,}.",
    )
    return tuple(number for number in given for _ in range(count // len(given)))
