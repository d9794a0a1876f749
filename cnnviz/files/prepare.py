"""From a picture or a drawing to a network's input, with each stage kept to be shown."""

from dataclasses import dataclass

import msgspec
import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array, frozen
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.strokes import Strokes, draw_strokes


class Adjustments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the user changes when a guess is wrong."""

    # Left, top, right and bottom, as fractions of the picture after it is rotated.
    crop: tuple[float, float, float, float] | None = None
    # Degrees, clockwise.
    rotate: float = 0.0
    # Take the opposite of the guess at which is ink and which is ground.
    invert: bool = False
    # None leaves it to the network.
    tidy: bool | None = None


UNADJUSTED = Adjustments()


@dataclass(frozen=True, eq=False)
class Prepared:
    # float32, (C, H, W).
    x: Array
    # There is nothing to classify.
    blank: bool
    # Titles and pictures, from the original to the input.
    stages: tuple[tuple[str, Image.Image], ...]
    summary: str


def prepare_picture(
    image: Image.Image, network: Network, adjustments: Adjustments = UNADJUSTED
) -> Prepared:
    channels, height, width = network.input_shape
    small = image.convert("L").resize((width, height))
    levels = np.asarray(small, np.float32) / 255
    if np.median(levels) > 0.5:
        levels = 1 - levels
    x = _scaled(levels[None], network)
    return Prepared(x, False, (("Original", image), ("Input", small)), f"{width} × {height} pixels")


def prepare_drawing(
    strokes: Strokes, network: Network, adjustments: Adjustments = UNADJUSTED
) -> Prepared:
    _, height, width = network.input_shape
    tidy = _preparation(network).tidy if adjustments.tidy is None else adjustments.tidy
    ink = draw_strokes(strokes, (height, width), tidy)
    x = _scaled(np.zeros((1, height, width)) if ink is None else ink[None], network)
    summary = f"{width} × {height} pixels" + (", cropped and centred" if tidy else "")
    return Prepared(x, ink is None, (), summary)


def brightness(x: Array, network: Network) -> Array:
    """Undo the scaling, to show an input: (C, H, W), from 0 to 1."""
    preparation = network.preparation or Preparation()
    levels = x * np.reshape(preparation.std, (-1, 1, 1)) + np.reshape(preparation.mean, (-1, 1, 1))
    return np.asarray(levels.clip(0, 1), np.float32)


def _preparation(network: Network) -> Preparation:
    if network.preparation is None:
        raise UserError(f"{network.name} does not say how its input was scaled. Use --scaling.")
    return network.preparation


def _scaled(levels: Array, network: Network) -> Array:
    preparation = _preparation(network)
    levels = 1 - levels if preparation.invert else levels
    x = (levels - np.reshape(preparation.mean, (-1, 1, 1))) / np.reshape(
        preparation.std, (-1, 1, 1)
    )
    return frozen(np.broadcast_to(x, network.input_shape).astype(np.float32))
