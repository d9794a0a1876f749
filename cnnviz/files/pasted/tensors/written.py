"""The helper classes in code that cnnviz wrote, read back as the layers that they stand for."""

import ast
import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from cnnviz.core import layers
from cnnviz.core.arrays import Shape
from cnnviz.core.layers import Layer
from cnnviz.core.layers.pool import LocalPooling
from cnnviz.core.layers.resampling import Resampling
from cnnviz.errors import LayerError, UserError
from cnnviz.files.interop.keras import source as keras_source
from cnnviz.files.interop.spelling import layer_of, padding_setting, short
from cnnviz.files.interop.torch import source as torch_source

SOURCES = {"WindowSum": torch_source.HELPERS["WindowSum"], **keras_source.HELPERS}
# Before such a class's name, so that no library's class can be taken for it.
PREFIX = "<cnnviz>."


def is_written_by_cnnviz(definition: ast.ClassDef) -> bool:
    return definition.name in SOURCES and ast.dump(definition) == _outline(definition.name)


def written_layer(name: str, args: list[Any], shape: Shape) -> Layer:
    if name == "Resample":
        return _resampling(shape, args[:2], args[2:])
    size, stride, dilation, (rows, columns), *divisors = args
    window = {"size": short(size), "stride": short(stride), "dilation": short(dilation)}
    if not divisors:
        return layer_of("max_pool", padding=padding_setting((*rows, *columns)), **window)
    whole = layer_of("sum_pool", padding=padding_setting((*rows, *columns)), **window)
    for pool in _pools(window, *rows, *columns):
        with suppress(LayerError):
            is_alike = pool.output_shape([shape]) == whole.output_shape([shape])
            if is_alike and np.all(pool.divisors(pool.window([shape])) == np.array(divisors[0])):
                return pool
    raise UserError("cnnviz has no pooling with these divisors.")


@cache
def _outline(name: str) -> str:
    return ast.dump(ast.parse(SOURCES[name]).body[0])


def _pools(
    window: dict[str, Any], top: int, bottom: int, left: int, right: int
) -> Iterator[LocalPooling]:
    """Rounding up is written as more padding at the far ends, which an average does not count."""
    padding = padding_setting((top, bottom, left, right))
    yield layers.SumPool(padding=padding, **window)
    yield layers.AveragePool(padding=padding, **window)
    yield layers.AveragePool(padding=padding, count_padding=True, **window)
    for below, after in itertools.islice(
        itertools.product(range(bottom + 1), range(right + 1)), 100
    ):
        padding = padding_setting((top, below, left, after))
        yield layers.AveragePool(padding=padding, count_padding=True, ceil_mode=True, **window)


def _resampling(shape: Shape, *tables: list[Any]) -> Layer:
    """Each table has, for every new row or column, the old ones that it takes and their shares."""
    old, new = shape[1:], [len(places) for places, _ in tables]

    def matches(layer: Resampling, axis: int) -> bool:
        ours = layer.shares_along(axis, old[axis], new[axis])
        return all(
            np.shape(given) == part.shape and np.allclose(given, part, atol=1e-6)
            for given, part in zip(tables[axis], ours, strict=True)
        )

    before = [max(0, places.count([0]) - 1) for places, _ in tables]
    margins = [
        max(0, n) for axis in (0, 1) for n in (before[axis], new[axis] - old[axis] - before[axis])
    ]
    options: list[Resampling] = [
        layers.Pad(padding=padding_setting(margins), mode="replicate"),
        layers.AdaptiveAveragePool(size=short(new)),
    ]
    ways: list[Any] = [{}, {"mode": "bilinear"}, {"mode": "bilinear", "align_corners": True}]
    for way in ways:
        options.append(layers.Upsample(size=short(new), **way))
        # A scale such as 1.5 gives other shares than the size to which it leads.
        hundredths = [
            range(-(-100 * n // o), -(-100 * (n + 1) // o)) for o, n in zip(old, new, strict=True)
        ]
        scales = [
            next(
                (n / 100 for n in each if matches(layers.Upsample(scale=n / 100, **way), axis)), 1.0
            )
            for axis, each in enumerate(hundredths)
        ]
        options.append(layers.Upsample(scale=short(scales), **way))
    for layer in options:
        with suppress(LayerError):
            has_size = list(layer.output_shape([shape])[1:]) == new
            if has_size and matches(layer, 0) and matches(layer, 1):
                return layer
    raise UserError("cnnviz has no resampling with these shares.")
