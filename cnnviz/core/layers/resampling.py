"""What upsampling, padding, cropping and adaptive pooling share.

In all four, an output row is a weighted sum of a few input rows, and likewise a column. A kind only
says which, and in what shares. Backward is the same sum with the shares turned round.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np

from cnnviz import limits
from cnnviz.core.arrays import Array, Index, Pair, Params, Shape, frozen, shape_text
from cnnviz.core.jit import kernel
from cnnviz.core.layers.base import Ends, Family, Gradients, Layer, LayerTrace, Random, Shapes
from cnnviz.core.layers.topic import Scene, Topic, TopicName
from cnnviz.core.operations import AxisShares, Blend
from cnnviz.core.terms import Explanation, Factor, Terms, constant

Both = tuple[AxisShares, AxisShares]


@kernel
def resample(
    source: Array,
    source_rows: Array,
    row_shares: Array,
    source_columns: Array,
    column_shares: Array,
    result: Array,
) -> None:
    """result = the sum of share × source, over a few cells. Forward values, backward gradients."""
    channels, rows, columns = result.shape
    for channel in range(channels):
        for row in range(rows):
            for column in range(columns):
                total = 0.0
                for down in range(row_shares.shape[1]):
                    for across in range(column_shares.shape[1]):
                        share = row_shares[row, down] * column_shares[column, across]
                        if share != 0:
                            y = source_rows[row, down]
                            x = source_columns[column, across]
                            total += share * source[channel, y, x]
                result[channel, row, column] = total


def resampling_topics(forward: str, backward: str) -> Mapping[TopicName, Topic]:
    def topic(steps: str, sentence: str, formula: str) -> Topic:
        loops = ("channel", "row", "column")
        return Topic("Arithmetic", Scene.RESAMPLE, steps, sentence, formula, resample, loops)

    return {
        "output": topic(
            "output", forward, r"\V{y_{k,r,c}} = \sum_{i,j} a_{r,i} \, b_{c,j} \, \V{x_{k,i,j}}"
        ),
        "input": topic(
            "input",
            backward,
            r"\G{\frac{\partial L}{\partial x_{k,i,j}}} = \sum_{r,c} a_{r,i} \, b_{c,j} \,"
            r" \G{\frac{\partial L}{\partial y_{k,r,c}}}",
        ),
    }


def copies_of(places: Array, length: int) -> AxisShares:
    """Each output place copies one input place. One outside the input gives 0."""
    return AxisShares(places[:, None], ((places >= 0) & (places < length))[:, None])


class Resampling(Layer, frozen=True, kw_only=True):
    family = Family.SHAPE

    def sides(self, height: int, width: int) -> Pair:
        """The output's height and width. Raises LayerError if the settings cannot work."""
        raise NotImplementedError

    def shares_along(self, axis: int, before: int, after: int) -> AxisShares:
        """For the rows (axis 0) or the columns (1), whose number goes from before to after."""
        raise NotImplementedError

    def output_shape(self, shapes: Shapes) -> Shape:
        self.require_maps(shapes[0])
        sides = self.sides(*shapes[0][1:])
        self.require(
            all(1 <= side <= limits.SIDE for side in sides),
            f"Its maps would be {shape_text(sides)}.",
            f"Each side must be from 1 to {limits.SIDE:,}.",
        )
        return (shapes[0][0], *sides)

    def letters(self) -> str:
        return "a and b are the shares of input row i in row r, and of input column j in column c."

    def reach(self, wanted: Array, shapes: Shapes) -> list[Array]:
        marks = frozen(wanted.astype(np.float32))
        return [_resampled(marks, _backward_shares(self, shapes[0])) != 0]

    def field_step(self, shapes: Shapes) -> tuple[Fraction, Fraction]:
        (_, height, width), (_, rows, columns) = shapes[0], self.output_shape(shapes)
        return Fraction(height, rows), Fraction(width, columns)

    def field_ends(self, shapes: Shapes) -> tuple[Ends, Ends]:
        def ends(places: Array, shares: Array) -> Ends:
            used = np.where(shares != 0, places, places[:, :1])
            return used.min(axis=1), used.max(axis=1)

        rows, columns = _forward_shares(self, shapes[0])
        return ends(*rows), ends(*columns)

    def operation(self, shapes: Shapes) -> Blend:
        return Blend(*_forward_shares(self, shapes[0]))

    def forward(
        self, inputs: Sequence[Array], params: Params, random: Random
    ) -> tuple[Array, None]:
        return _resampled(inputs[0], _forward_shares(self, inputs[0].shape)), None

    def backward(self, record: LayerTrace, grad: Array) -> Gradients:
        return [_resampled(grad, _backward_shares(self, record.input.shape))], {}

    def output_terms(self, record: LayerTrace, at: Index) -> Explanation:
        rows, columns, shares = _sources(_forward_shares(self, record.input.shape), at)
        return _weighted(record.pick_input(at[0], rows, columns), shares)

    def input_grad_terms(self, record: LayerTrace, slot: int, at: Index) -> Explanation:
        rows, columns, shares = _sources(_backward_shares(self, record.input.shape), at)
        return _weighted(record.pick_grad(at[0], rows, columns), shares)


@lru_cache(maxsize=256)
def _forward_shares(layer: Resampling, shape: Shape) -> Both:
    def along(axis: int) -> AxisShares:
        places, shares = layer.shares_along(axis, shape[1 + axis], sides[axis])
        return AxisShares(frozen(places.astype(np.int64)), frozen(shares.astype(np.float64)))

    sides = layer.sides(*shape[1:])
    return along(0), along(1)


@lru_cache(maxsize=256)
def _backward_shares(layer: Resampling, shape: Shape) -> Both:
    rows, columns = _forward_shares(layer, shape)
    return _turned_round(rows, shape[1]), _turned_round(columns, shape[2])


def _turned_round(forward: AxisShares, length: int) -> AxisShares:
    """For each input place, the output places that it has a share in."""
    outputs, taps = np.nonzero(forward.shares)
    order = np.argsort(forward.places[outputs, taps], kind="stable")
    outputs, taps = outputs[order], taps[order]
    inputs = forward.places[outputs, taps]
    turn = np.arange(len(inputs)) - np.searchsorted(inputs, inputs)
    shape = (length, turn.max(initial=0) + 1)
    places, shares = np.full(shape, -1, np.int64), np.zeros(shape)
    places[inputs, turn], shares[inputs, turn] = outputs, forward.shares[outputs, taps]
    return AxisShares(frozen(places), frozen(shares))


def _resampled(source: Array, shares: Both) -> Array:
    rows, columns = shares
    result = np.empty((len(source), len(rows.places), len(columns.places)), source.dtype)
    resample(source, *rows, *columns, result)
    return result


def _sources(shares: Both, at: Index) -> tuple[Array, Array, Array]:
    """The rows and columns that one cell draws on, and their shares. With none, it is padding."""

    def along(axis: AxisShares, place: int) -> tuple[Array, Array]:
        used = axis.shares[place] != 0
        if not used.any():
            return np.array([-1]), np.array([1.0])
        return axis.places[place, used], axis.shares[place, used]

    (rows, row_shares), (columns, column_shares) = along(shares[0], at[1]), along(shares[1], at[2])
    return rows[:, None], columns, np.outer(row_shares, column_shares)


def _weighted(cells: Factor, shares: Array) -> Explanation:
    if (shares == 1).all():
        return Explanation(Terms(cells))
    return Explanation(Terms(cells, constant("share", shares, cells)))
