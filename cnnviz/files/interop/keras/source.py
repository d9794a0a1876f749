"""An architecture as Keras 3 code, with channels last."""

import math
from collections.abc import Sequence

import numpy as np

from cnnviz.core import layers
from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Shape
from cnnviz.core.layers.activations.base import Activation
from cnnviz.core.layers.pool import LocalPooling, Pooling
from cnnviz.core.layers.resampling import Resampling
from cnnviz.core.layers.sliding import place_window
from cnnviz.errors import UserError
from cnnviz.files.interop import sliding
from cnnviz.files.interop.source import (
    Identifiers,
    SourceParts,
    call,
    heading,
    is_chain,
    reads_words,
    sequence_test,
    spelled_call,
)
from cnnviz.files.interop.spelling import cannot_write, short
from cnnviz.files.networks.architectures import Design

WINDOW_POOL = '''class WindowPool(layers.Layer):
    """Pooling that Keras has no layer for: each window's largest, or its sum over a divisor."""

    def __init__(self, size, stride, dilation, padding, divisors=None, **others):
        super().__init__(**others)
        self.size, self.stride, self.dilation = size, stride, dilation
        self.padding, self.divisors = padding, divisors

    def call(self, x):
        fill = float("-inf") if self.divisors is None else 0.0
        x = keras.ops.pad(x, [(0, 0), *self.padding, (0, 0)], constant_values=fill)
        rows, columns = (
            [slice(tap * gap, length - (size - 1 - tap) * gap, step) for tap in range(size)]
            for length, size, step, gap in zip(x.shape[1:3], self.size, self.stride, self.dilation)
        )
        cells = keras.ops.stack([x[:, row, column] for row in rows for column in columns])
        if self.divisors is None:
            return keras.ops.max(cells, axis=0)
        return keras.ops.sum(cells, axis=0) / keras.ops.array(self.divisors, x.dtype)[..., None]

'''
RESAMPLE = '''class Resample(layers.Layer):
    """Resizing that Keras has no layer for. Each new row, and column, is shares of old ones."""

    def __init__(self, rows, row_shares, columns, column_shares, **others):
        super().__init__(**others)
        self.tables = ((rows, row_shares), (columns, column_shares))

    def call(self, x):
        for places, shares in self.tables:
            cells = keras.ops.take(x, keras.ops.array(places), axis=1)
            x = keras.ops.einsum("nrtck,rt->ncrk", cells, keras.ops.array(shares, x.dtype))
        return x

'''
HELPERS = {"WindowPool": WINDOW_POOL, "Resample": RESAMPLE}
RESERVED = ("keras", "layers", "model", *HELPERS)


def keras_source(design: Design) -> str:
    architecture = design.architecture
    names = Identifiers(architecture, RESERVED.__contains__)
    writer = KerasWriter(architecture)
    made = {node.name: writer.parts(node) for node in architecture}
    for node in architecture:
        if made[node.name].main != made[node.owner].main:
            raise UserError(
                f"{node.name}: it shares {node.owner}'s weights, but not its settings. In Keras, "
                "the two would have to be one layer."
            )
    # Keras's own names for unnamed layers could be those of ours, so all get a name.
    named = {name: _named(parts, names[name], names) for name, parts in made.items()}
    sides = writer.sides(architecture.input_shape)
    start = call(
        "keras.Input", shape=sides[:-1] if reads_words(architecture) else sides, name="inputs"
    )
    if is_chain(architecture):
        every = [part for parts in named.values() for part in parts.in_order]
        body = ["model = keras.Sequential([", *(f"    {part}," for part in (start, *every)), "])"]
    else:
        body = [f"inputs = {start}", *_functional(architecture, named, names)]
    body += [
        f'model.get_layer("{names[node.name]}").trainable = False'
        for node in architecture
        if node.parameters and node.frozen
    ]
    used = {parts.main.partition("(")[0] for parts in made.values()}
    helpers = [code for name, code in HELPERS.items() if name in used]
    lines = [*heading(design), "import keras", "from keras import layers", "\n" if helpers else ""]
    ending = ["", 'if __name__ == "__main__":', "    model.summary()", ""]
    return "\n".join([*lines, *helpers, *body, *ending])


def _functional(
    architecture: Architecture, made: dict[str, SourceParts], names: Identifiers
) -> list[str]:
    owners = dict.fromkeys(node.owner for node in architecture if node.owner != node.name)
    shared = {owner: names.fresh(f"shared_{names[owner]}") for owner in owners}
    lines = [f"{variable} = {made[owner].main}" for owner, variable in shared.items()]
    for node in architecture:
        result = ", ".join(names[source] for source in node.sources)
        result = f"[{result}]" if node.layer.many_inputs else result
        parts = made[node.name]
        for part in parts._replace(main=shared.get(node.owner, parts.main)).in_order:
            result = f"{part}({result})"
        lines.append(f"{names[node.name]} = {result}")
    return [*lines, f"model = keras.Model(inputs, {names[architecture.last.name]})"]


def _named(parts: SourceParts, name: str, names: Identifiers) -> SourceParts:
    def with_name(part: str, name: str) -> str:
        return f'{part[:-1]}{"" if part.endswith("()") else ", "}name="{name}")'

    before, after = (
        tuple(with_name(part, names.fresh(f"{name}_{side}")) for part in some)
        for side, some in (("before", parts.before), ("after", parts.after))
    )
    return SourceParts(with_name(parts.main, name), before, after)


class KerasWriter:
    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        self.is_sequence = sequence_test(architecture)

    def sides(self, shape: Shape) -> Shape:
        return (*shape[2 if self.is_sequence(shape) else 1 :], shape[0])

    def parts(self, node: Node) -> SourceParts:
        layer, given = node.layer, node.input_shapes[0]
        rank = "1D" if self.is_sequence(given) else "2D"
        match layer:
            case layers.Flatten() if self._order_matters(node):
                return SourceParts(spelled_call(node, "keras"), self._channels_first(given))
            case layers.Flatten():
                return SourceParts(spelled_call(node, "keras"))
            case layers.Reshape():
                return self._reshape(node)
            case layers.Embedding() if not reads_words(self.architecture):
                return SourceParts(
                    spelled_call(node, "keras"), (_reshaping(self.sides(given)[:-1]),)
                )
            case layers.ChannelDropout():
                return SourceParts(spelled_call(node, "keras", f"SpatialDropout{rank}"))
            case layers.GlobalMaxPool() | layers.GlobalAveragePool() if rank == "1D":
                return SourceParts(spelled_call(node, "keras").replace("2D", rank))
            case layers.Conv1d():
                return _conv(node, layer)
            case LocalPooling() if layer.along_a_row and (pool := self._usual_pool(node)):
                return pool
        if layer.keeps_places:
            return SourceParts(_cellwise(node))
        # It needs a height, which sequences are written without.
        before = (_reshaping((1, *self.sides(given))),) if self.is_sequence(given) else ()
        after = (_reshaping(self.sides(node.shape)),) if self.is_sequence(node.shape) else ()
        return self._on_maps(node).between(before, after)

    def _on_maps(self, node: Node) -> SourceParts:
        match layer := node.layer:
            case layers.Conv():
                return _conv(node, layer)
            case layers.ConvTranspose():
                return _transposed(node)
            case layers.GlobalMaxPool() | layers.GlobalAveragePool():
                return SourceParts(spelled_call(node, "keras"))
            case Pooling():
                return self._usual_pool(node) or _any_pool(node)
            case Resampling():
                return SourceParts(_resampling(node))
        return SourceParts(spelled_call(node, "keras"))

    def _usual_pool(self, node: Node) -> SourceParts | None:
        layer, window, padding = node.layer, sliding.window_of(node), _padding_name(node)
        if window.dilation != (1, 1) or not isinstance(layer, layers.MaxPool | layers.AveragePool):
            return None
        source = self.architecture.nodes.get(node.sources[0])
        after_relu = source is not None and isinstance(source.layer, layers.ReLU)
        by_max = isinstance(layer, layers.MaxPool)
        # Keras's own padding is never counted in an average.
        if padding == "same" and isinstance(layer, layers.AveragePool) and layer.count_padding:
            padding = None
        if not (padding or (after_relu if by_max else sliding.divides_by_size(node))):
            return None
        size, stride = (_for_axes(node, pair) for pair in (window.size, window.stride))
        pool = spelled_call(
            node,
            "keras",
            size=size,
            stride=None if stride == size else stride,
            padding="same" if padding == "same" else 0,
            dilation=None,
            ceil_mode=None,
            count_padding=None,
        )
        return SourceParts(pool, () if padding else (_zero_padding(node),))

    def _reshape(self, node: Node) -> SourceParts:
        """cnnviz fills one map after another, so the channels come first and are then moved."""
        before, sides = self._channels_first(node.input_shapes[0]), self.sides(node.shape)
        if not _is_layered(node.shape):
            return SourceParts(_reshaping(sides), before)
        moving = call("layers.Permute", (*range(2, len(sides) + 1), 1))
        return SourceParts(_reshaping((sides[-1], *sides[:-1])), before, (moving,))

    def _channels_first(self, shape: Shape) -> tuple[str, ...]:
        rank = len(self.sides(shape))
        return (call("layers.Permute", (rank, *range(1, rank))),) if _is_layered(shape) else ()

    def _order_matters(self, flatten: Node) -> bool:
        """Keras flattens maps with their channels last. To a dense layer that is all the same."""
        reached = {flatten.name}
        for node in self.architecture:
            layer = node.layer
            if reached.intersection(node.sources) and not isinstance(layer, layers.Dense):
                is_uniform = isinstance(layer, layers.Rescale) and not layer.by_channel
                any_order = Activation | layers.Dropout | layers.BatchNorm | layers.Concatenate
                if not (is_uniform or isinstance(layer, any_order)):
                    return True
                reached.add(node.name)
        return self.architecture.last.name in reached


def _is_layered(shape: Shape) -> bool:
    """Whether its cells come in another order when its channels are last."""
    return 1 < shape[0] < math.prod(shape)


def _reshaping(sides: Shape) -> str:
    return call("layers.Reshape", sides)


def _cellwise(node: Node) -> str:
    match layer := node.layer:
        case layers.BatchNorm():
            return spelled_call(node, "keras", momentum=round(1 - layer.momentum, 9))
        case layers.LeakyReLU() if layer.leak < 0:
            return _activation(f"keras.ops.where(x > 0, x, {layer.leak} * x)")
        case layers.GELU(approximate="tanh"):
            return _activation("keras.ops.gelu(x, approximate=True)")
        case layers.HardSigmoid() if layer.steepness != layers.HardSigmoid().steepness:
            return _activation(f"keras.ops.clip({layer.steepness} * x + 0.5, 0, 1)")
        case layers.Rescale():  # Keras needs its scale, even if that is 1.
            offset = {"offset": short(layer.offset)} if layer.offset else {}
            return call("layers.Rescaling", short(layer.scale), **offset)
    return spelled_call(node, "keras")


def _activation(expression: str) -> str:
    return f"layers.Activation(lambda x: {expression})"


def _conv(node: Node, layer: layers.Conv) -> SourceParts:
    window, padding = sliding.window_of(node), _padding_name(node)
    # Keras takes a stride or gaps but not both, so every position is computed and some are kept.
    in_two_steps = window.stride != (1, 1) and window.dilation != (1, 1)
    if in_two_steps and padding == "same":
        padding = None
    size, stride, dilation = (
        _for_axes(node, n) for n in (window.size, window.stride, window.dilation)
    )
    conv = spelled_call(
        node,
        "keras",
        size=size,
        stride=1 if in_two_steps else stride,
        padding="same" if padding == "same" else 0,
        dilation=dilation,
    )
    keeping = call(f"layers.MaxPooling{'1D' if layer.along_a_row else '2D'}", 1, stride)
    return SourceParts(conv, () if padding else (_zero_padding(node),), (keeping,) * in_two_steps)


def _transposed(node: Node) -> SourceParts:
    window, cut = sliding.window_of(node), sliding.cut_off(node)
    if window.stride != (1, 1) and window.dilation != (1, 1):
        raise cannot_write(node.layer, "keras", "dilation")
    is_enlarged = node.shape[1:] == tuple(np.multiply(node.input_shapes[0][1:], window.stride))
    steps = window.size, window.stride, window.dilation
    same = place_window(node.layer, node.shape, *steps, "same")
    if is_enlarged and max(cut) > 0 and cut[::2] == (same.rows.before, same.columns.before):
        return SourceParts(spelled_call(node, "keras", padding="same", output_padding=0))
    conv = spelled_call(node, "keras", padding=0, output_padding=0)
    # Left to itself, Keras adds what a stride wider than the filters leaves over.
    usual = [max(0, axis.stride - axis.span) for axis in (window.rows, window.columns)]
    if (added := [max(0, -side) for side in cut[1::2]]) != usual:
        conv = f"{conv[:-1]}, output_padding={short(added)})"
    kept = [max(0, side) for side in cut]
    return SourceParts(conv, after=(_around("layers.Cropping2D", kept),) * any(kept))


def _any_pool(node: Node) -> SourceParts:
    window = sliding.window_of(node)
    top, bottom, left, right = sliding.margins(window)
    geometry = window.size, window.stride, window.dilation, ((top, bottom), (left, right))
    divisors = "" if isinstance(node.layer, layers.MaxPool) else f", {sliding.divisors_text(node)}"
    return SourceParts(f"WindowPool({', '.join(map(repr, geometry))}{divisors})")


def _resampling(node: Node) -> str:
    layer = node.layer
    assert isinstance(layer, Resampling)
    match layer:
        case layers.Crop():
            return _around("layers.Cropping2D", layer.sides_cut)
        case layers.Pad(mode="zeros"):
            return _around("layers.ZeroPadding2D", layer.sides_added)
        case layers.Pad(mode="reflect"):
            sides = [(0, 0), layer.sides_added[:2], layer.sides_added[2:], (0, 0)]
            return f'layers.Lambda(lambda x: keras.ops.pad(x, {sides}, mode="reflect"))'
        case layers.AdaptiveAveragePool() if size := sliding.even_windows(node):
            return call("layers.AveragePooling2D", short(size))
        case layers.Upsample() if layer.mode == "nearest" or not layer.align_corners:
            if scales := sliding.whole_scales(node):
                mode = {} if layer.mode == "nearest" else {"interpolation": layer.mode}
                return call("layers.UpSampling2D", short(scales), **mode)
            if layer.mode == "bilinear" and layer.size is not None:
                return call("layers.Resizing", *node.shape[1:])
    lengths = zip(node.input_shapes[0][1:], node.shape[1:], strict=True)
    tables = [layer.shares_along(axis, *each) for axis, each in enumerate(lengths)]
    lists = [(places.tolist(), shares.astype(float).round(8).tolist()) for places, shares in tables]
    return call("Resample", *lists[0], *lists[1])


def _for_axes(node: Node, pair: tuple[int, int]) -> int | tuple[int, int]:
    return pair[1] if node.layer.along_a_row or pair[0] == pair[1] else pair


def _padding_name(node: Node) -> str | None:
    """Keras's word for this padding, if it has one."""
    window = sliding.window_of(node)
    steps = (_for_axes(node, pair) for pair in (window.size, window.stride, window.dilation))
    same = place_window(node.layer, node.input_shapes[0], *steps, "same")
    margins = sliding.margins(window)
    if not any(margins):
        return "valid"
    return "same" if margins == sliding.margins(same) else None


def _zero_padding(node: Node) -> str:
    margins = sliding.margins(sliding.window_of(node))
    if node.layer.along_a_row:
        return call("layers.ZeroPadding1D", short(margins[2:]))
    return _around("layers.ZeroPadding2D", margins)


def _around(function: str, margins: Sequence[int]) -> str:
    top, bottom, left, right = margins
    even = top == bottom == left == right
    return call(function, top if even else ((top, bottom), (left, right)))
