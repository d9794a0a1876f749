"""Running the layers forward and backward. Each step takes a trace and gives a fuller one."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cnnviz.core.architecture import Architecture, Node
from cnnviz.core.arrays import Array, Params, Shape, as_maps, frozen, shape_text
from cnnviz.core.layers import LayerTrace
from cnnviz.core.layers.base import Gradients
from cnnviz.core.losses import CROSS_ENTROPY, LOSSES, require_loss
from cnnviz.core.tasks import Classification, Task, evident_task
from cnnviz.core.terms import INPUT, TARGET
from cnnviz.core.trace import LossName, Recording
from cnnviz.errors import UserError

Pass = TypeVar("Pass", bound=Recording)


class Tuning(NamedTuple):
    """Has a pass run on the tuned kernels, as one through a large network does unasked."""

    # None: as many as there are cores.
    threads: int | None = None
    param_grads: bool = True


def checked(values: ArrayLike, shape: Shape, what: str) -> Array:
    """A read-only float32 copy of an array that came from outside."""
    try:
        array = np.array(values, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise UserError(f"The {what} should be an array of {shape_text(shape)} numbers.") from error
    if as_maps(array.shape) == shape:
        array = array.reshape(shape)
    if array.shape != shape:
        given = shape_text(array.shape) or "one number"
        raise UserError(f"The {what} is {given}, but should be {shape_text(shape)}.")
    if not np.isfinite(array).all():
        raise UserError(f"The {what} holds numbers that are not finite.")
    return frozen(array)


@np.errstate(over="ignore", invalid="ignore")  # Recording.overflowed reports it.
def run_forward(
    trace: Pass,
    params: Mapping[str, Params],
    stop_at: str | None = None,
    tuning: Tuning | None = None,
) -> Pass:
    """Runs in the input's precision. For float64, give float64 params too."""
    seed, architecture = trace.dropout_seed, trace.architecture
    random = None if seed is None else np.random.default_rng(seed)
    last = stop_at or architecture.last.name

    def through(node: Node, inputs: tuple[Array, ...]) -> LayerTrace:
        output, choices = node.layer.forward(inputs, params[node.owner], random)
        output, choices = _recorded(trace, output), None if choices is None else frozen(choices)
        return LayerTrace(node.layer, node.sources, inputs, params[node.owner], output, choices)

    if tuning := tuning or _usual_tuning(trace):
        from cnnviz.core.training.compiled.picture import passes as tuned  # Imports Numba.

        records = tuned.forward(architecture, trace.input, params, last, through, tuning.threads)
    else:
        outputs, records = {INPUT: trace.input}, {}
        for node in architecture.up_to(last):
            records[node.name] = through(node, tuple(outputs[source] for source in node.sources))
            outputs[node.name] = records[node.name].output
    return replace(trace, layers=MappingProxyType(records))


def _recorded(trace: Recording, values: Array) -> Array:
    return frozen(values.astype(trace.input.dtype, copy=False))


def _usual_tuning(trace: Recording) -> Tuning | None:
    """The layers' own loops are the more exact, and are quick enough for a small network."""
    return Tuning() if trace.architecture.is_large and trace.input.dtype == np.float32 else None


def with_loss(
    trace: Pass, name: LossName, label: Any, target: ArrayLike | None, task: Task | None = None
) -> Pass:
    """Give a target, or a label for the task to encode: a class's number, a mask or boxes."""
    require_loss(name)
    shape = trace.output.shape
    if label is None:
        assert target is not None
        wanted = checked(target, shape, "target")
        LOSSES[name].check(wanted)
    else:
        task = task or evident_task(trace.architecture)
        wanted = checked(task.encode(label, shape), shape, "target")
        if name not in task.losses:
            LOSSES[name].check(wanted)
    number = int(label) if isinstance(task, Classification) and label is not None else None
    return _judged(replace(trace, label=number, loss_name=name), wanted)


def with_loss_of(trace: Pass, other: Recording) -> Pass:
    """Another forward pass, judged as that one was."""
    alike = replace(trace, label=other.label, loss_name=other.loss_name)
    return _judged(alike, other.array(TARGET))


def _judged(trace: Pass, target: Array) -> Pass:
    assert trace.loss_name is not None
    target = frozen(target.astype(trace.input.dtype))
    return replace(trace, target=target, loss=float(LOSSES[trace.loss_name].value(trace, target)))


def backward(trace: Pass) -> Pass:
    """Go backward from the trace's loss."""
    assert trace.loss_name is not None
    return _backward(trace, trace.last.name, frozen(LOSSES[trace.loss_name].output_grad(trace)))


def backward_from(
    trace: Pass, layer: str, gradient: ArrayLike, tuning: Tuning | None = None
) -> Pass:
    """Go backward from any gradient at any layer's output. Later layers get none."""
    given = checked(gradient, trace.architecture[layer].shape, "gradient")
    plain = replace(trace, label=None, target=None, loss_name=None, loss=None)
    return _backward(plain, layer, _recorded(trace, given), tuning)


@np.errstate(over="ignore", invalid="ignore")
def _backward(trace: Pass, start: str, gradient: Array, tuning: Tuning | None = None) -> Pass:
    def through(record: LayerTrace, grad: Array) -> LayerTrace:
        if record.name == start and trace.joins_softmax_and_loss:
            gradients: Gradients = [CROSS_ENTROPY.score_grad(trace)], {}
        else:
            gradients = record.layer.backward(record, grad)
        input_grads = tuple(_recorded(trace, values) for values in gradients[0])
        param_grads = {key: _recorded(trace, values) for key, values in gradients[1].items()}
        return record.with_gradients(grad, input_grads, MappingProxyType(param_grads))

    names = list(trace.layers)
    reached = names.index(start) + 1
    records = dict(trace.layers)
    for name in names[reached:]:
        records[name] = records[name].with_gradients(None, (), {})
    if tuning := tuning or _usual_tuning(trace):
        from cnnviz.core.training.compiled.picture import passes as tuned  # Imports Numba.

        input_grad = tuned.backward(
            trace.architecture, records, (start, gradient), through, *tuning
        )
    else:
        arriving = {start: gradient}
        for name in reversed(names[:reached]):
            # A branch that leads nowhere has no effect.
            grad = arriving[name] if name in arriving else np.zeros_like(records[name].output)
            records[name] = record = through(records[name], frozen(grad))
            for source, share in zip(record.sources, record.input_grads, strict=True):
                arriving[source] = arriving[source] + share if source in arriving else share
        input_grad = frozen(arriving[INPUT])
    if not tuning or tuning.param_grads:
        _add_up_shared_gradients(trace.architecture, records)
    layers = MappingProxyType(records)
    return replace(trace, layers=layers, start=(start, gradient), input_grad=input_grad)


def free_spare_memory() -> None:
    """Tuned passes keep theirs for the next, as long as any cache names the architecture."""
    if tuned := sys.modules.get("cnnviz.core.training.compiled.picture.passes"):
        tuned.forget()


def _add_up_shared_gradients(architecture: Architecture, records: dict[str, LayerTrace]) -> None:
    """A weight that several layers use gets the sum of what each of them sends it."""
    for owner in {node.owner for node in architecture if node.owner != node.name}:
        uses = [records[name] for name in architecture.uses(owner) if name in records]
        uses = [record for record in uses if record.param_grads]
        totals = {
            key: frozen(np.sum([record.param_grads[key] for record in uses], axis=0))
            for key in (architecture[owner].learned if uses else ())
        }
        for record in uses:
            records[record.name] = replace(record, param_grads=MappingProxyType(totals))
