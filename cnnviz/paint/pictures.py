"""Numbers that are shown as pictures: filters that read colour, and heat maps over the input."""

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array
from cnnviz.core.terms import PICTURE
from cnnviz.files.prepare import brightness
from cnnviz.paint.scales import Scale, Scales, rgb_colours, saturating
from cnnviz.paint.theme import Theme

# A heat map is drawn with at least this many pixels along its longer side.
SMOOTH_SIDE = 224
# How bright a photo stays where nothing mattered.
DIMMED = 0.18


def rebuilt_colours(scales: Scales, theme: Theme) -> Array:
    """An autoencoder's output, in the colours of its input."""
    output = scales.trace.output
    if scales.input_is_colour:
        return rgb_colours(output)
    return Scale(scales.of(PICTURE).ramp, 0, 1).colours(output.mean(axis=0), theme)


def filter_limits(filters: Array) -> Array:
    """For each filter, the size of weight that gets full colour."""
    sizes = np.abs(filters).reshape(len(filters), -1)
    limits = np.quantile(sizes, 0.98, axis=1, method="nearest")
    # The specks in a dead filter must not be blown up into a pattern.
    return np.asarray(np.maximum(limits, 0.01 * sizes.max() + 1e-30))


def colour_filters(filters: Array, rgb: tuple[int, ...], limits: Array | None = None) -> Array:
    """0xAARRGGBB by filter, row and column: each in full contrast, with grey for 0."""
    limits = filter_limits(filters) if limits is None else limits
    levels = 0.5 + filters[:, rgb] / (2 * limits.reshape(-1, 1, 1, 1))
    return rgb_colours(np.nan_to_num(levels).swapaxes(0, 1))


def heat_over_input(scales: Scales, heat: Array, ramp: str, theme: Theme) -> tuple[Array, Scale]:
    """A smoothed heat map with the input, as 0xAARRGGBB, and the scale for its legend.

    A photo keeps its colours and is lit where the heat is, so no hue can pass for a sign.
    A drawing lies on the colours of the ramp.
    """
    x = scales.trace.input
    times = -(-SMOOTH_SIDE // max(x.shape[1:]))
    smooth = smoothed(heat, x.shape[1] * times, x.shape[2] * times)
    if scales.input_is_photo:
        scale = saturating("light", np.maximum(smooth, 0), 0.93)
        light = DIMMED + (1 - DIMMED) * (smooth / scale.high).clip(0, 1)
        photo = brightness(x, scales.trace.network)
        if len(photo) != 3:
            photo = photo.mean(axis=0, keepdims=True)
        photo = photo.repeat(times, 1).repeat(times, 2)
        return rgb_colours(np.broadcast_to(photo * light, (3, *light.shape))), scale
    scale = saturating(ramp, smooth, 0.99)
    drawing = scales.picture_colours(theme).repeat(times, 0).repeat(times, 1)
    ground, ink, paper = map(_levels, (scale.colours(smooth, theme), drawing, drawing[:1, :1]))
    cover = 0.5 * np.abs(ink - paper).max(axis=0)
    return rgb_colours(ground + cover * (ink - ground)), scale


def smoothed(heat: Array, height: int, width: int) -> Array:
    """Enlarged with no edges between its cells, and never beyond its own range."""
    image = Image.fromarray(np.nan_to_num(heat).astype(np.float32))
    # Single pixels would be specks, so they are first pooled into patches.
    image = image.reduce(max(1, max(heat.shape) // 40))
    enlarged = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    return np.asarray(enlarged.clip(heat.min(), heat.max()))


def _levels(colours: Array) -> Array:
    return np.stack([colours >> shift & 255 for shift in (16, 8, 0)]) / 255
