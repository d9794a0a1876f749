"""The sandbox: an ordinary small network, of the parts that are ticked, on numbers or a photo."""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from string import ascii_uppercase
from typing import Annotated, Literal

import msgspec
import numpy as np
from PIL import Image

from cnnviz.core import edits
from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Array, Index, Params, frozen
from cnnviz.core.layers import AveragePool, Conv, Dense, Flatten, Layer, MaxPool, ReLU, Softmax
from cnnviz.core.network import Network
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.preparation import Preparation
from cnnviz.core.window import Axis
from cnnviz.errors import UserError
from cnnviz.files.prepare import Adjustments
from cnnviz.files.samples import sample
from cnnviz.story.timeline import Phase
from cnnviz.workbench.explore.setup import Setup

NAME, CONV, DENSE = "sandbox", "conv", "dense"
# The lowest and highest of each setting.
RANGES = {
    "height": (1, 128),
    "width": (1, 128),
    "size": (1, 11),
    "stride": (1, 5),
    "padding": (0, 5),
    "dilation": (1, 4),
    "filters": (1, 64),
    "pool_size": (1, 5),
    "pool_stride": (1, 5),
    "units": (1, 10),
}
# Up to this side, an input of whole numbers is small enough to write the whole pass out.
LARGEST_WRITTEN = 12
# A dense layer with more inputs than this starts with smaller weights, to keep its scores small.
FEW_INPUTS = 16


class Sandbox(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The sandbox's settings. With none given, it is one convolution."""

    # A sample's id, such as "cat". Empty for a grid of whole numbers.
    photo: Annotated[str, msgspec.Meta(max_length=40)] = ""
    colour: bool = False
    height: int = 5
    width: int = 5
    conv: bool = True
    size: int = 3
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    filters: int = 1
    # On whole numbers, the first filter starts as one that finds upright edges.
    edges: bool = False
    relu: bool = False
    pool: Literal["", "max", "average"] = ""
    pool_size: int = 2
    pool_stride: int = 2
    dense: bool = False
    units: int = 2
    # Without a loss, backward starts from a gradient that is given, and there is no update.
    loss: Literal["", "squared_error", "cross_entropy"] = ""
    backward: bool = True
    update: bool = True

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"The sandbox's {name} must be from {low} to {high}")

    @property
    def is_written_out(self) -> bool:
        return not self.photo and max(self.height, self.width) <= LARGEST_WRITTEN

    @property
    def has_classes(self) -> bool:
        return self.dense and self.units > 1

    @property
    def last_phase(self) -> Phase:
        if not self.backward:
            return "loss"
        return "update" if self.update else "backward"

    def axes(self) -> tuple[Axis, Axis]:
        """Even for settings that cannot work, so that the formula can show why."""
        rows, columns = (
            Axis(length, self.size, self.stride, self.dilation, self.padding, self.padding)
            for length in (self.height, self.width)
        )
        return rows, columns

    def layers(self) -> list[Layer]:
        if self.loss == "cross_entropy" and not self.has_classes:
            raise UserError("Cross-entropy needs a dense layer of two or more units.")
        conv = Conv(
            name=CONV,
            filters=self.filters,
            size=self.size,
            stride=self.stride,
            padding=self.padding,
            dilation=self.dilation,
        )
        pooling = AveragePool if self.pool == "average" else MaxPool
        parts: tuple[tuple[object, Layer], ...] = (
            (self.conv, conv),
            (self.relu, ReLU(name="relu")),
            (self.pool, pooling(name="pool", size=self.pool_size, stride=self.pool_stride)),
            (self.dense, Flatten(name="flatten")),
            (self.dense, Dense(name=DENSE, units=self.units)),
            (self.loss == "cross_entropy", Softmax(name="softmax")),
        )
        if layers := [layer for is_wanted, layer in parts if is_wanted]:
            return layers
        raise UserError("The sandbox needs a convolution, ReLU, pooling or a dense layer.")


# With squared error, every gradient is a whole number that can be checked by hand.
WHOLE_CHAIN = Sandbox(
    height=6, width=6, edges=True, relu=True, pool="max", dense=True, loss="squared_error"
)
FIRST_RATE = 0.01


@dataclass(frozen=True)
class TypedNumbers:
    """All that was typed into the sandbox, whether or not it fits the present settings."""

    # By photo.
    pixels: dict[str, dict[Index, float]] = field(default_factory=dict)
    # By `_forms`. There may be more filters or units than are on show.
    weights: dict[object, Params] = field(default_factory=dict)

    def with_those_of(self, setup: Setup) -> "TypedNumbers":
        assert setup.sandbox is not None
        photo = setup.sandbox.photo
        earlier = self.pixels.get(photo, {})
        outside = {at: value for at, value in earlier.items() if not _is_inside(at, setup)}
        weights = dict(self.weights)
        for form, node in _forms(setup).items() if setup.edited else ():
            weights[form] = _followed_by(setup.network.params[node.name], weights.get(form))
        return TypedNumbers(self.pixels | {photo: outside | dict(setup.pixels)}, weights)


def sandbox_setup(sandbox: Sandbox, earlier: Setup | None = None) -> Setup:
    """Raises UserError for impossible settings. Earlier edits are back where they fit."""
    shape = (3 if sandbox.colour else 1, sandbox.height, sandbox.width)
    architecture = Architecture(shape, sandbox.layers())
    pixels, weights = _blocks()
    grid = pixels[: shape[0], : shape[1], : shape[2]]
    params = {CONV: _first_filters(sandbox, weights)}
    if sandbox.dense:
        params[DENSE] = _first_units(*architecture[DENSE].param_shapes["weight"])
    network = Network(
        architecture,
        params,
        NAME,
        classes=tuple(ascii_uppercase[: sandbox.units]) if sandbox.has_classes else (),
        preparation=Preparation() if sandbox.photo else None,
        loss=sandbox.loss or "cross_entropy",
        description="A small network, to play with.",
    )
    if sandbox.photo and sandbox.conv and sandbox.size >= 3:
        for filter, name in zip(range(sandbox.filters), edits.CLASSIC_FILTERS, strict=False):
            network = edits.with_classic_filter(network, CONV, filter, name)
    setup = Setup(
        network,
        frozen(grid.astype(np.float32)),
        optimizer=Optimizer(rate=FIRST_RATE),
        sandbox=sandbox,
        last_phase=sandbox.last_phase,
    )
    if sandbox.photo:
        setup = setup.with_sample(sample(sandbox.photo))
    return _with_edits(setup, earlier) if earlier and earlier.sandbox else setup


@cache
def _blocks() -> tuple[Array, Array]:
    """Inputs and filters are cut from these, so that a number stays put while the sliders move."""
    random = np.random.default_rng(1)
    pixels, weights = random.integers(0, 4, (3, 128, 128)), random.integers(-1, 3, (64, 3, 11, 11))
    return frozen(pixels), frozen(weights)


def _first_filters(sandbox: Sandbox, drawn: Array) -> Params:
    weight = drawn[: sandbox.filters, : 3 if sandbox.colour else 1, : sandbox.size, : sandbox.size]
    if sandbox.photo and sandbox.size >= 3:
        # Weights that do not add up to about 0 would only give brighter copies of the photo.
        weight = (weight - weight.mean(axis=(1, 2, 3), keepdims=True)).round(2)
    elif sandbox.edges and sandbox.size > 1:
        weight = weight.copy()
        weight[0] = np.sign(np.linspace(1, -1, sandbox.size))
    return {"weight": weight, "bias": np.zeros(sandbox.filters)}


def _first_units(units: int, inputs: int) -> Params:
    """Each unit's weights are 1, 0 and −1 in turn, so that they stay put as units are added."""
    weight = 1.0 - np.add.outer(np.arange(units), np.arange(inputs)) % 3
    if inputs > FEW_INPUTS:
        weight /= 10 ** math.floor(math.log10(inputs))
    return {"weight": weight, "bias": np.zeros(units)}


def _with_edits(setup: Setup, earlier: Setup) -> Setup:
    new, old = setup.sandbox, earlier.sandbox
    assert new is not None and old is not None
    typed = (earlier.typed_earlier or TypedNumbers()).with_those_of(earlier)
    pixels = typed.pixels.get(new.photo, {}).items()
    setup = replace(
        setup,
        pixels=tuple(pixel for pixel in pixels if _is_inside(pixel[0], setup)),
        given=earlier.given,
        label=earlier.label if (earlier.label or 0) < len(setup.network.classes) else None,
        optimizer=earlier.optimizer,
        typed_earlier=typed,
    )
    forms = _forms(setup)
    for form, node in forms.items():
        if weights := typed.weights.get(form):
            enough = _followed_by(weights, setup.network.params[node.name])
            fitting = {key: values[: node.shape[0]] for key, values in enough.items()}
            setup = setup.with_weights(setup.network.with_params({node.name: fitting}))
    if bool(new.photo) != bool(old.photo):
        return setup
    counts = {node.name: node.shape[0] for node in forms.values()}
    setup = replace(setup, off=frozenset(p for p in earlier.off if p[1] < counts.get(p[0], 0)))
    has_all_weights = all(
        form in forms and forms[form].shape[0] >= node.shape[0]
        for form, node in _forms(earlier).items()
    )
    if has_all_weights or not (earlier.edited or earlier.off):
        setup = replace(setup, origin=earlier.origin)
    if new.photo != old.photo:
        return setup
    if new.photo:
        source, adjustments = earlier.source, earlier.adjustments
        # A saved moment has only what the network saw of its picture, which fits no other size.
        if isinstance(source, np.ndarray) and source.shape != setup.network.input_shape:
            source, adjustments = _as_picture(source), Adjustments()
        setup = replace(
            setup, source=source, source_name=earlier.source_name, adjustments=adjustments
        )
    return replace(setup, distortion=earlier.distortion)


def _forms(setup: Setup) -> dict[object, Node]:
    """The layers with weights, each under what its filters or units must have in common to fit.

    Those for photos start as classic filters, and so are kept apart.
    """
    is_photo = bool(setup.sandbox and setup.sandbox.photo)
    weighted = (node for node in setup.network.architecture if node.learned)
    return {(is_photo, node.param_shapes["weight"][1:]): node for node in weighted}


def _is_inside(pixel: Index, setup: Setup) -> bool:
    return all(np.less(pixel, setup.network.input_shape))


def _followed_by(filters: Params, others: Params | None) -> Params:
    """These filters, and then those of the others that come after them."""
    rest = others or filters
    return {key: np.concatenate([own, rest[key][len(own) :]]) for key, own in filters.items()}


def _as_picture(x: Array) -> Image.Image:
    pixels = (x.clip(0, 1) * 255).round().astype(np.uint8)
    return Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
