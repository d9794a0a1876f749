"""Running a PyTorch module once, and recording what is done to its input.

PyTorch reports every function that a tensor passes through, by the tracing mode on which its own
exporter is built. The module really runs, so loops, `x.size(0)` and `if` on a shape all work.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

# These modules only call a function that is understood by itself.
SEEN_THROUGH = (
    *(nn.Sequential, nn.Identity, nn.Flatten, nn.Unflatten),
    *(nn.Softmax, nn.LogSoftmax, nn.Softmax2d),
)
# These take only a shape or a type from the other tensor, and none of its numbers.
LIKE_ANOTHER = ("to", "type_as", "view_as", "reshape_as", "expand_as")
# These hand a tensor's number to Python, which may then choose what to do by it.
LEAVING = ("__bool__", "__float__", "__int__", "__index__", "item")
WEIGHTS = ("weight", "bias", "running_mean", "running_var")


@dataclass(eq=False)
class Traced:
    """A tensor that depends on the input, at one moment: an operation in place makes another."""

    tensor: torch.Tensor
    # None for the input itself.
    call: "RecordedCall | None" = None
    place: int = 0


@dataclass(eq=False)
class RecordedCall:
    # A module's class, or a function's name.
    kind: str
    # The path to the module that it is, or whose `forward` calls it.
    path: str
    # With each tensor that depends on the input as a Traced.
    args: Any
    keywords: Any
    function: Any = None
    module: nn.Module | None = None
    # The module's own arrays, as they were when it ran.
    tensors: dict[str, torch.Tensor] = field(default_factory=dict)

    @property
    def reads(self) -> list[Traced]:
        return [part for part in leaves((self.args, self.keywords)) if isinstance(part, Traced)]


class Recorder(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __init__(self, start: torch.Tensor) -> None:
        super().__init__()
        self.input = Traced(start)
        self.calls: list[RecordedCall] = []
        # Calls that gave Python one of the input's numbers.
        self.decisions: list[RecordedCall] = []
        self._traced = {id(start): self.input}
        self._paths = [""]
        # The call of the layer that is running, whose inner functions are not recorded.
        self._layer: RecordedCall | None = None

    def traced(self, given: Any) -> Any:
        """Arguments or results, with each tensor that depends on the input as a Traced."""
        return mapped(lambda part: self._traced.get(id(part), part), given)

    @contextmanager
    def watching(self, module: nn.Module) -> Iterator[None]:
        """The user's own hooks stay outside ours, so that what they do is recorded too."""
        with ExitStack() as hooks:
            for path, part in module.named_modules():
                enter = partial(self._enter, path)
                hooks.enter_context(part.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(part.register_forward_hook(self._leave, prepend=True))
            with self:
                yield

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._layer:
            return function(*args, **kwargs)
        kind = getattr(function, "__name__", "")
        kind = function.__self__.__name__ if kind == "__get__" else kind  # A property, such as x.T.
        call = RecordedCall(kind, self._paths[-1], self.traced(args), self.traced(kwargs), function)
        result = function(*args, **kwargs)
        is_constant = kind.endswith("_like") or kind.startswith("new_")
        is_constant |= kind in LIKE_ANOTHER and not isinstance(call.args[0], Traced)
        if is_constant or not call.reads:
            return result
        if kind in LEAVING:
            self.decisions.append(call)
        result = _apart(call, result)
        self._record(call, args[0] if kind == "__setitem__" else result)
        return result

    def _enter(self, path: str, module: nn.Module, args: Any, keywords: Any) -> None:
        self._paths.append(path)
        if _is_layer(module):
            own = [*WEIGHTS, *dict(module.named_parameters()), *dict(module.named_buffers())]
            tensors = {key: getattr(module, key, None) for key in own}
            self._layer = RecordedCall(
                type(module).__name__,
                path,
                self.traced(args),
                self.traced(keywords),
                module=module,
                tensors={key: each for key, each in tensors.items() if torch.is_tensor(each)},
            )

    def _leave(self, module: nn.Module, args: Any, result: Any) -> Any:
        self._paths.pop()
        if (call := self._layer) and call.reads:
            self._record(call, result := _apart(call, result))
        self._layer = None
        return result

    def _record(self, call: RecordedCall, result: Any) -> None:
        """The calls hold their tensors, so that no id is used again."""
        tensors = [part for part in leaves(result) if isinstance(part, torch.Tensor)]
        for place, tensor in enumerate(tensors):
            self._traced[id(tensor)] = Traced(tensor, call, place)
        if tensors:
            self.calls.append(call)


def _is_layer(module: nn.Module) -> bool:
    """One of PyTorch's own, unchanged. A user's class is followed inside, whatever its name."""
    is_theirs = type(module).__module__.startswith("torch.nn.modules")
    is_plain = "forward" not in vars(module) and not list(module.children())
    return is_theirs and is_plain and not isinstance(module, SEEN_THROUGH)


def _apart(call: RecordedCall, result: Any) -> Any:
    """Outside training, dropout gives back the very tensor that it got. A skip connection around
    it must still read the one before it."""
    is_in_place = call.keywords.get("inplace") or getattr(call.module, "inplace", False)
    is_same = isinstance(result, torch.Tensor) and result is call.reads[0].tensor
    is_dropout = "dropout" in call.kind.lower()
    return result.view_as(result) if is_same and is_dropout and not is_in_place else result


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """In evaluation mode, and afterwards as it was, whatever its `forward` keeps or counts."""
    attributes = [(part, dict(vars(part)), dict(part._buffers)) for part in module.modules()]
    buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            module.eval()
            yield
    finally:
        for part, before, own_buffers in attributes:
            vars(part).clear()
            vars(part).update(before)
            part._buffers.update(own_buffers)
        for buffer, numbers in buffers:
            if not torch.equal(buffer, numbers):
                buffer.data.copy_(numbers)


def leaves(given: Any) -> Iterator[Any]:
    """What is in some lists, tuples and dictionaries, however they are nested."""
    if isinstance(given, list | tuple | dict):
        for part in given.values() if isinstance(given, dict) else given:
            yield from leaves(part)
    else:
        yield given


def mapped(function: Callable[[Any], Any], given: Any) -> Any:
    if isinstance(given, dict):
        return {key: mapped(function, part) for key, part in given.items()}
    if isinstance(given, list | tuple):
        parts = [mapped(function, part) for part in given]
        return parts if isinstance(given, list) else tuple(parts)
    return function(given)
