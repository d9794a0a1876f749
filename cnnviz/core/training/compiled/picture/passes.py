"""Passes over one picture. They record what core/passes.py would, layer by layer."""

import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from weakref import WeakKeyDictionary

import numpy as np

from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Array, Params, Shape, frozen
from cnnviz.core.layers import LayerTrace
from cnnviz.core.terms import INPUT, ArrayRef
from cnnviz.core.training.compiled.picture.arrays import LayerArrays
from cnnviz.core.training.compiled.picture.layer_calls import add_up, winners_of, writer_for
from cnnviz.core.training.compiled.picture.program import PictureProgram
from cnnviz.core.training.compiled.picture.rooms import Rooms
from cnnviz.core.training.compiled.threads import all_cores

# A program, and the layers that it does. Then comes one that is left to its own code, or the end.
Stretch = tuple[PictureProgram, list[Node], Node | None]
# So many architectures keep their programs and their memory, for as long as they are in use.
REMEMBERED = 3

_known: WeakKeyDictionary[Architecture, tuple[dict[Hashable, list[Stretch]], Rooms]]
_known = WeakKeyDictionary()
_lock = threading.Lock()


def forward(
    architecture: Architecture,
    x: Array,
    params: Mapping[str, Params],
    last: str,
    plain: Callable[[Node, tuple[Array, ...]], LayerTrace],
    threads: int | None,
) -> dict[str, LayerTrace]:
    stretches, rooms = _remembered(architecture, last, partial(_forward, architecture, last))
    arrays, outputs, records = {ArrayRef(INPUT): x}, {INPUT: x}, {}
    for program, nodes, after in stretches:
        for node in nodes:
            _put(arrays, node.name, params[node.owner])
        program.run(arrays, rooms, threads or all_cores())
        for node in nodes:
            name, winners = node.name, arrays.get(winners_of(node.name))
            outputs[name] = arrays[ArrayRef(name)]
            records[name] = LayerTrace(
                node.layer,
                node.sources,
                tuple([outputs[source] for source in node.sources]),
                params[node.owner],
                outputs[name],
                # No cell wins in a window that holds only NaN.
                None if winners is None else frozen(winners.astype(np.int32).clip(0)),
                tuned=True,
            )
        if after:
            records[after.name] = plain(after, tuple(outputs[source] for source in after.sources))
            arrays[ArrayRef(after.name)] = outputs[after.name] = records[after.name].output
    return records


def backward(
    architecture: Architecture,
    records: dict[str, LayerTrace],
    start: tuple[str, Array],
    plain: Callable[[LayerTrace, Array], LayerTrace],
    threads: int | None,
    param_grads: bool,
) -> Array:
    """Adds the gradients to the records, and gives that of the input."""
    first, gradient = start
    writing = partial(_backward, architecture, first, param_grads)
    stretches, rooms = _remembered(architecture, (first, param_grads), writing)
    arrays = {ArrayRef(first, "output_grad"): gradient}
    for program, nodes, after in stretches:
        for node in nodes:
            record = records[node.name]
            _put(arrays, node.name, record.params)
            arrays.update(zip(map(ArrayRef, node.sources), record.inputs, strict=True))
            if record.choices is not None:
                arrays[winners_of(node.name)] = record.choices.astype(np.float32)
        program.run(arrays, rooms, threads or all_cores())
        for node in nodes:
            name, keys = node.name, node.learned if param_grads else ()
            records[name] = records[name].with_gradients(
                arrays[ArrayRef(name, "output_grad")],
                tuple([arrays[ref] for ref in _input_grads(node)]),
                MappingProxyType({key: arrays[ArrayRef(name, "param_grad", key)] for key in keys}),
            )
        if after:
            record = plain(records[after.name], arrays[ArrayRef(after.name, "output_grad")])
            records[after.name] = record
            arrays.update(zip(_input_grads(after), record.input_grads, strict=True))
    return arrays[ArrayRef(INPUT, "output_grad")]


def _put(arrays: dict[ArrayRef, Array], name: str, params: Params) -> None:
    for key, values in params.items():
        arrays[ArrayRef(name, "param", key)] = values


def _input_grads(node: Node) -> list[ArrayRef]:
    return [ArrayRef(node.name, "input_grad", str(slot)) for slot in range(len(node.sources))]


def forget() -> None:
    with _lock:
        _known.clear()


def _remembered(
    architecture: Architecture, key: Hashable, write: Callable[[], Iterator[Stretch]]
) -> tuple[list[Stretch], Rooms]:
    with _lock:
        programs, rooms = _known.get(architecture) or _known.setdefault(architecture, ({}, Rooms()))
        for oldest in list(_known)[:-REMEMBERED]:
            del _known[oldest]
    if key not in programs:
        programs[key] = list(write())
    return programs[key], rooms


def _forward(architecture: Architecture, last: str) -> Iterator[Stretch]:
    program, nodes = PictureProgram(), list[Node]()
    for node in architecture.up_to(last):
        if writer := writer_for(node):
            writer(LayerArrays(program, node), node.layer.operation(node.input_shapes)).forward()
            program.work += node.multiplications
            nodes.append(node)
        else:
            yield program.finished(), nodes, node
            program, nodes = PictureProgram(), []
    yield program.finished(), nodes, None


def _backward(architecture: Architecture, first: str, param_grads: bool) -> Iterator[Stretch]:
    program, nodes = PictureProgram(), list[Node]()
    shares: dict[str, list[ArrayRef]] = {}
    for node in reversed(architecture.up_to(first)):
        if node.name != first:
            _join(program, node.name, node.shape, shares.get(node.name, []))
        for source, share in zip(node.sources, _input_grads(node), strict=True):
            shares.setdefault(source, []).append(share)
        if writer := writer_for(node):
            layer = LayerArrays(program, node, param_grads)
            writer(layer, node.layer.operation(node.input_shapes)).backward()
            program.work += node.multiplications
            nodes.append(node)
        else:
            yield program.finished(), nodes, node
            program, nodes = PictureProgram(), []
    _join(program, INPUT, architecture.input_shape, shares[INPUT])
    yield program.finished(), nodes, None


def _join(program: PictureProgram, name: str, shape: Shape, shares: Sequence[ArrayRef]) -> None:
    """An output's gradient is the sum of what its readers send back."""
    ref = ArrayRef(name, "output_grad")
    if len(shares) == 1:
        program.reuse(ref, shares[0])
        return
    out, terms = program.write(ref, shape), [program.read(share, shape) for share in shares]
    # A branch that leads nowhere has no effect.
    add_up(program, out, terms or [program.filled(0, shape[0] * out.cells)], shape[0])
