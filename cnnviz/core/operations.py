"""What layers and tasks ask of the compiled training loop, which knows no layer kinds and no loss.

A layer's `operation` is one of these. Its shapes and weights are the layer's own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cnnviz.core.arrays import Array, Shape
from cnnviz.core.window import Window


@dataclass(frozen=True)
class Correlate:
    """Multiply by "weight" and add "bias", if there is one. With no window, a dense layer."""

    window: Window | None
    groups: int = 1
    # Each input cell stamps a filter on the output. The window then slides over the output, and
    # the weights are (inputs, outputs ÷ groups, rows, columns).
    transposed: bool = False


@dataclass(frozen=True)
class Pool:
    window: Window
    join: Literal["max", "average", "sum"]
    count_padding: bool = False


@dataclass(frozen=True)
class Activate:
    """A function of each cell. Both functions take x and then the settings.

    They may use arithmetic, comparisons, `if`, `min`, `max`, `abs`, `math`, and other functions
    that keep to the same.
    """

    function: Callable[..., float]
    slope: Callable[..., float]
    settings: tuple[float, ...] = ()
    # It is max(0, x), which a max pooling can do on the way, and whose channels can die.
    is_relu: bool = False


@dataclass(frozen=True)
class Affine:
    """x × scale + offset, with one such pair for all channels, or one for each."""

    pairs: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Drop:
    """In training, set a random share of the cells to 0, and enlarge the rest."""

    rate: float
    whole_channels: bool = False


@dataclass(frozen=True)
class ToProbabilities:
    """Softmax across the channels, at each cell. A row of units is one cell."""

    logarithm: bool = False


@dataclass(frozen=True)
class Normalise:
    epsilon: float
    momentum: float


@dataclass(frozen=True)
class Copy:
    """Lay the inputs' channels end to end, or add the inputs up. One input may change its shape."""

    add: bool = False


@dataclass(frozen=True)
class Gate:
    """Multiply two inputs. Either may have one number a channel, which is spread over the map."""


class AxisShares(NamedTuple):
    """Output place i along an axis is Σk shares[i, k] × input[places[i, k]].

    Where a share is 0, its place may be any number.
    """

    places: Array
    shares: Array


@dataclass(frozen=True, eq=False)
class Blend:
    """Each output row is a weighted sum of a few input rows, and likewise each column."""

    rows: AxisShares
    columns: AxisShares


@dataclass(frozen=True)
class LookUp:
    """Replace each cell of one map by the row of "weight" (words, channels) that it numbers.

    A cell is rounded to the nearest whole number. One that numbers no row gives zeros.
    """


Operation = (
    Correlate
    | Pool
    | Activate
    | Affine
    | Drop
    | ToProbabilities
    | Normalise
    | Copy
    | Gate
    | Blend
    | LookUp
)


@dataclass(frozen=True)
class Objective:
    """A loss, as plain loops over one example, which the training loop compiles and calls.

        kernel(output, target, settings, grad, measures) -> the example's loss

    All five are float32 arrays. `output` and `grad` are (channels, cells), and the rest are flat.
    The kernel is given zeros in `grad` and `measures`. It fills in the loss's gradient, and
    whatever else the task wants to know of the example, such as the guess.
    """

    kernel: Callable[[Array, Array, Array, Array, Array], float]
    # That of one example's target. A label has none.
    target_shape: Shape = ()
    # If not 0, targets are class numbers, and the kernel can trust them to be below this.
    classes: int = 0
    measure_count: int = 0
    # Where the network ends in a softmax, `output` and `grad` are those of the layer before it.
    from_scores: bool = False
    settings: tuple[float, ...] = ()
