"""Colour can be seen, and means one thing, to any eyes."""

import numpy as np
import pytest

import cnnviz
from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.terms import ArrayRef
from cnnviz.export.choices import Look
from cnnviz.export.request import Request
from cnnviz.export.tiles import tiles_of
from cnnviz.files.samples import sample
from cnnviz.paint.legend import legend_texts
from cnnviz.paint.pictures import colour_filters
from cnnviz.paint.scales import Scale, Scales
from cnnviz.paint.theme import DARK, LIGHT
from tests import strategies

pytestmark = pytest.mark.usefixtures("qapp")

# On linear light, from Machado, Oliveira and Fernandes (2009), at full severity.
EYES = {
    "usual": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
RAMPS = ("value", "weight", "gradient")


def levels(colours):
    return np.stack([colours >> shift & 255 for shift in (16, 8, 0)], axis=-1)


def lab(rgb, eyes="usual"):
    """CIE lightness from 0 to 100, green to red, and blue to yellow."""
    rgb = np.asarray(rgb) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = (linear @ np.transpose(EYES[eyes])).clip(0, 1) @ TO_XYZ.T / TO_XYZ.sum(axis=1)
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def seen(values, theme, eyes):
    """By ramp and value."""
    return lab([levels(Scale(ramp, -1, 1).colours(values, theme)) for ramp in RAMPS], eyes)


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=lambda theme: theme.name)
@pytest.mark.parametrize("eyes", EYES)
def test_no_hue_has_two_signs_in_any_two_palettes(theme, eyes):
    sizes = np.linspace(0.25, 1, 16)
    negative, positive = (seen(s * sizes, theme, eyes).reshape(-1, 3) for s in (-1, 1))
    # In hue and strength alone: lightness gives the size, so it cannot give the sign.
    apart = np.linalg.norm(negative[:, None, 1:] - positive[None, :, 1:], axis=-1)
    assert apart.min() > 12
    if eyes != "tritan":  # Who tell warm from cool by red, and not by yellow.
        assert negative[:, 2].min() > 5 and positive[:, 2].max() < -5


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=lambda theme: theme.name)
def test_zero_has_no_hue_and_larger_numbers_stand_out_more(theme):
    for sign in (-1, 1):
        colours = seen(sign * np.linspace(0, 1, 9), theme, "usual")
        assert np.abs(colours[:, 0, 1:]).max() < 7
        assert (np.diff(np.abs(colours[..., 0] - colours[:, :1, 0])) > 0).all()


def median_darkest(trace, layer):
    """Over the live maps of a default export: the lightness of each one's darkest cell."""
    (still,) = Request(layers=[layer]).sheets(trace, Look())
    tiles = lab(levels(tiles_of(still.arrays[0], 1).colours(LIGHT)))[..., 0]
    live = np.flatnonzero(trace[layer].output.any(axis=(1, 2)))
    median = int(live[np.argsort(tiles[live].min(axis=(1, 2)))[len(live) // 2]])
    # The figure itself is read from a file's pixels.
    return lab(cnnviz.maps(trace, layer, map=median, labels=False, cell=1))[..., 0].min()


@pytest.mark.parametrize("picture", ["drawn-1", "drawn-3", "drawn-7"])
@pytest.mark.parametrize("layer", ["relu1", "relu2", "relu3"])
def test_the_median_live_map_of_a_default_export_is_at_least_mid_dark(picture, layer):
    network = cnnviz.load("digits")
    assert median_darkest(network.trace(sample(picture).prepared(network).x), layer) <= 50


def test_so_it_is_where_channels_differ_as_they_do_in_a_trained_resnet():
    """Its download is left to the `contrast` benchmark."""
    scales, _, after = rescaled(tuple(np.geomspace(0.02, 5, 24).tolist()), 56)
    assert median_darkest(scales.trace, after.layer) <= 50


def rescaled(factors, side=40):
    stack = [layers.Rescale(scale=factors), layers.ReLU()]
    network = strategies.randomised(Architecture((len(factors), side, side), stack))
    x = np.random.default_rng(0).standard_normal(network.input_shape)
    return Scales(network.trace(x)), ArrayRef(network.layers[0].name), ArrayRef("relu1")


def test_a_scale_saturates_near_the_top_and_a_relu_keeps_the_colours_from_zero():
    scales, before, after = rescaled((1.0, 1.0, 1.0))
    scale, values = scales.of(after), scales.trace.array(after)
    assert 0.002 < (values > scale.high).sum() / (values > 0).sum() < 0.07
    assert legend_texts(scale) == ("0", f"≥ {scale.high:g}")
    assert legend_texts(scales.of(before)) == (f"≤ −{scale.high:g}", f"≥ {scale.high:g}")
    old, new = (scales.map_colours(tensor, range(3), LIGHT) for tensor in (before, after))
    assert np.array_equal(old[values > 0], new[values > 0])
    assert not scales.has_own_scales(after)


@pytest.mark.parametrize("side", [12, 40])
def test_maps_of_very_different_ranges_get_a_scale_each(side):
    scales, before, after = rescaled((100.0, 100.0, 100.0, 1.0, 2.0), side)
    darkest = lab(levels(scales.map_colours(after, range(5), LIGHT)))[..., 0].min(axis=(1, 2))
    assert scales.has_own_scales(after) and darkest.max() < 50
    assert scales.of(after, 3).signed == scales.of(before, 3)


def test_one_map_that_the_layers_scale_would_make_solid_gets_its_own_when_seen_alone():
    network = strategies.randomised(Architecture((60, 8, 8), [layers.ReLU()]))
    x = np.random.default_rng(0).standard_normal(network.input_shape)
    x[7] += 9
    scales, tensor = Scales(network.trace(x)), ArrayRef("relu1")
    assert scales.of(tensor, 0) == scales.of(tensor) and scales.of(tensor).high < x[7].min()
    assert len(np.unique(scales.of(tensor, 7).colours(x[7], LIGHT))) > 20


def test_each_colour_filter_has_full_contrast_unless_it_is_dead():
    filters = np.random.default_rng(0).standard_normal((3, 3, 7, 7))
    filters *= np.reshape([1, 0.05, 1e-7], (3, 1, 1, 1))
    filters[0, :, 0, 0] = 9, 0, -9
    strong, weak, dead = levels(colour_filters(filters, (2, 1, 0))).astype(int)
    assert strong[0, 0].tolist() == [0, 128, 255]
    assert np.ptp(weak) > 230 and np.ptp(dead) <= 1
