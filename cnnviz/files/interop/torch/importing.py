"""A live PyTorch module as an ordinary network, checked against the module itself."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.core.layers import Flatten
from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files.interop.builder import Builder, Value
from cnnviz.files.interop.finishing import finish
from cnnviz.files.interop.layouts import InputLayout
from cnnviz.files.interop.refusals import Lacking, Refusals
from cnnviz.files.interop.torch.calls import as_array, read_call
from cnnviz.files.interop.torch.recording import RecordedCall, Recorder, Traced, evaluating, leaves

# How far the two outputs may differ, as a share of the largest number in the last layer.
TOLERANCE = 2e-4
# Graphics cards and 16-bit numbers round far more.
ROUGH_TOLERANCE = 5e-2


@np.errstate(all="ignore")  # Weights that are not finite are refused by name.
def read_module(module: Any, sides: Shape) -> Network:
    if not isinstance(module, nn.Module):
        raise UserError(
            "Give from_torch a model, such as Net(), with its weights loaded: not its class or its "
            "state dict."
        )
    name = type(module).__name__
    try:
        return _read(module, sides, name)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error


def _read(module: nn.Module, sides: Shape, name: str) -> Network:
    # Refuses a huge input before it is made.
    Architecture(InputLayout().our_shape(sides), [Flatten()])
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise UserError(
            "it is TorchScript, which hides its layers. Give the module it was made from."
        )
    # The wrappers of DataParallel and torch.compile change nothing that is computed.
    module = module.module if isinstance(module, nn.DataParallel) else module
    module = getattr(module, "_orig_mod", module)
    if any(map(nn.parameter.is_lazy, module.state_dict(keep_vars=True).values())):
        module = copy.deepcopy(module)  # Its first run makes its weights.
        module.eval()
        with torch.random.fork_rng(devices=[]):
            _run(module, _example(module, sides, seed=0))
    with evaluating(module):
        recorder = Recorder(_example(module, sides, seed=0))
        with recorder.watching(module):
            outputs = list(leaves(recorder.traced(_run(module, recorder.input.tensor))))
        # On another input, so that nothing that was wrongly taken for a constant can pass.
        example = _example(module, sides, seed=1)
        expected = list(leaves(_run(module, example.clone())))
    number = _main_output(outputs)
    calls = _calls_before(outputs[number], recorder.calls)
    faults = []
    for layout in _layouts(calls, sides):
        try:
            builder = Builder(sides, layout)
            network = _build(builder, recorder, calls, outputs[number], name)
        except UserError as error:
            faults.append(error)
            continue
        _check(network, builder.input, example, expected[number])
        description = f"Imported from PyTorch {torch.__version__.partition('+')[0]}."
        if len(outputs) > 1:
            description += f" Of its {len(outputs)} outputs, this is number {number + 1}."
        return replace(network, description=description, training={"imported": "PyTorch"})
    raise faults[0]


def _example(module: nn.Module, sides: Shape, seed: int) -> torch.Tensor:
    """A batch of one, where the module's weights are. Words for an embedding are whole numbers."""
    random = torch.Generator().manual_seed(seed)
    like = next((each for each in module.parameters() if each.is_floating_point()), torch.zeros(0))
    tables = [part.num_embeddings for part in module.modules() if isinstance(part, nn.Embedding)]
    if tables and len(sides) < 3:
        return torch.randint(min(tables), (1, *sides), generator=random).to(like.device)
    return torch.randn((1, *sides), generator=random).to(like.device, like.dtype)


def _run(module: nn.Module, example: torch.Tensor) -> Any:
    try:
        return module(example)
    except Exception as error:  # Whatever the user's own code raises.
        cause = " ".join(str(error).split())[:300]
        raise UserError(
            f"it fails on a batch of one input of {shape_text(example.shape[1:])}. "
            f"{type(error).__name__}: {cause}"
        ) from error


def _main_output(outputs: list[Any]) -> int:
    """Of several: no list of winners, a row before maps, none that another is made from, and then
    the first."""
    traced = [
        each for each in outputs if isinstance(each, Traced) and each.tensor.is_floating_point()
    ]
    if not traced:
        raise UserError("it gives no tensor of numbers that PyTorch computes from its input.")
    calls = [each.call for each in traced if each.call]
    earlier = {read for call in _ancestors(calls) for read in call.reads}
    return outputs.index(min(traced, key=lambda each: (each in earlier, each.tensor.ndim > 2)))


def _ancestors(calls: list[RecordedCall]) -> set[RecordedCall]:
    found, waiting = set(), list(calls)
    while waiting:
        if (call := waiting.pop()) not in found:
            found.add(call)
            waiting += [read.call for read in call.reads if read.call]
    return found


def _calls_before(output: Traced, calls: list[RecordedCall]) -> list[RecordedCall]:
    needed = _ancestors([output.call] if output.call else [])
    return [call for call in calls if call in needed]


def _layouts(calls: list[RecordedCall], sides: Shape) -> list[InputLayout]:
    """Channels come first, unless the module itself moves them there."""
    kinds = [call.kind.lower() for call in calls if "norm" not in call.kind.lower()]
    has_words = "embedding" in kinds and max(sides) == np.prod(sides)
    is_sequence = has_words or any(kind.endswith("1d") for kind in kinds)
    return [InputLayout(False, is_sequence), InputLayout(True, is_sequence)]


def _build(
    builder: Builder, recorder: Recorder, calls: list[RecordedCall], output: Traced, name: str
) -> Network:
    refusals = Refusals()
    values: dict[RecordedCall | None, Value] = {None: builder.input}
    for call in calls:
        # If it fails, this stands in for it, so that the later calls are looked at too.
        values[call] = values[call.reads[0].call]
        with refusals.noting(call.kind, call.path or "forward"):
            if any(read.place for read in call.reads):
                raise UserError("it reads a second result of a layer, and cnnviz's have one.")
            values[call] = read_call(builder, call, values)
    for call in recorder.decisions:
        with refusals.noting(call.kind, call.path or "forward"):
            raise Lacking(
                "Python reads a number of the picture here, so the layers may depend on it."
            )
    return finish(builder, values[output.call], name, refusals)


def _check(network: Network, start: Value, example: torch.Tensor, expected: torch.Tensor) -> None:
    x = np.empty(start.cells.size, np.float32)
    x[start.cells.ravel()] = as_array(example).ravel()
    trace = network.trace(x.reshape(network.input_shape))
    ours, theirs = trace.output, as_array(expected)
    if theirs.ndim > 2 and ours.ndim == 3 and theirs.squeeze().shape != ours.squeeze().shape:
        ours = ours.transpose(1, 2, 0)  # It ends with its channels last.
    is_exact = expected.device.type == "cpu" and expected.element_size() >= 4
    last = trace[network.layers[-1].name]
    largest = max(float(np.abs(array).max()) for array in (*last.inputs, last.output))
    allowed = largest * (TOLERANCE if is_exact else ROUGH_TOLERANCE)
    error = np.abs(ours.ravel() - theirs.ravel()).max() if ours.size == theirs.size else np.inf
    if not error <= allowed:
        raise UserError(
            f"on a random input, its output and that of the layers read from it differ by "
            f"{error:.2g}. Its forward does something that cnnviz did not follow, such as drawing "
            "random numbers, leaving PyTorch for NumPy, or changing a tensor through a view of it."
        )
