"""What the expressions of pasted code stand for. None of them is a real layer or tensor."""

import ast
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cnnviz.files.pasted.calls import Call, Described, Keywords, Origin, Unknown
from cnnviz.files.pasted.tensors.signals import Signal

SERIALS = itertools.count()
# The last item of a list to which code that was not followed may have added.
UNKNOWN_REST = Unknown("a list that only running the code would fill")


@dataclass(eq=False, repr=False)
class Tensor(Described):
    """What comes out of a call, or with no sources, an input."""

    call: Call
    sources: tuple["Tensor", ...]
    signal: Signal
    serial: int = field(default_factory=lambda: next(SERIALS))

    @property
    def is_example(self) -> bool:
        """Made from numbers such as torch.zeros(1, 1, 28, 28), to try a model or to measure it."""
        return self.signal.layout.batch is not None


@dataclass(eq=False, repr=False)
class Chain(Described):
    """A Sequential, a ModuleList or a ModuleDict."""

    line: int
    kind: str
    framework: str
    # As in PyTorch, a layer with no name is kept under its number.
    layers: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Graph(Described):
    """A Keras Model that is made from its inputs and outputs."""

    line: int
    inputs: list[Tensor]
    # A tensor, or a list or dictionary of them.
    outputs: Any


@dataclass(eq=False, repr=False)
class Scope:
    """The variables of the whole paste, or of one call of a function."""

    outer: "Scope | None" = None
    names: dict[str, Any] = field(default_factory=dict)
    # Names that are declared global or nonlocal, each with the scope that has it.
    shared: dict[str, "Scope"] = field(default_factory=dict)
    result: Any = None
    # A block that may or may not have returned from the function, or left the present loop.
    may_have_returned: ast.stmt | None = None
    may_have_left_loop: bool = False

    def holder(self, name: str) -> "Scope":
        """The nearest scope that has this name, or else the outermost."""
        return self if name in self.names or not self.outer else self.outer.holder(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self.shared.get(name, self).holder(name).names.get(name, default)

    def set(self, name: str, value: Any) -> None:
        self.shared.get(name, self).names[name] = value


@dataclass(eq=False, repr=False)
class Doubtful(Described):
    """A variable that a block may have changed. That is a problem only once it is read."""

    value: Any
    line: int
    problem: str


@dataclass(eq=False, repr=False)
class Function(Described):
    definition: ast.FunctionDef
    scope: Scope
    # The values of its arguments' defaults.
    defaults: Keywords
    # The class of which it is a method.
    owner: "Class | None" = None
    # The last names of its decorators from libraries, such as "staticmethod".
    marks: tuple[str, ...] = ()


@dataclass(eq=False, repr=False)
class Partial(Described):
    """Something to call, with some arguments given already. A bound method is one."""

    callee: Any
    args: list[Any]
    keywords: Keywords = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Method(Described):
    """One that a tensor, a list or a layer has from Python or from its library."""

    owner: Any
    name: str


@dataclass(eq=False, repr=False)
class Class(Described):
    definition: ast.ClassDef
    # Those of its bases that the code defines, and theirs, nearest first.
    ancestors: list["Class"]
    # The others, such as nn.Module.
    library_bases: list[Unknown]
    attributes: dict[str, Any] = field(default_factory=dict)

    def find(self, name: str, default: Any = None, above: "Class | None" = None) -> Any:
        line = [self, *self.ancestors]
        for each in line[line.index(above) + 1 :] if above in line else line:
            if name in each.attributes:
                return each.attributes[name]
        return default

    @property
    def forward(self) -> Any:
        """The method that runs it as a model: PyTorch's `forward`, or Keras's `call`."""
        return self.find("forward") or self.find("call")


@dataclass(eq=False, repr=False)
class Instance(Described):
    """An object of a class that the code defines."""

    line: int
    of: Class
    # Whose model or layer it is. Empty for any other object.
    framework: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)
    # What it is to its library, if its class derives from a Sequential or a layer.
    base: Chain | Graph | Call | None = None


@dataclass(eq=False, repr=False)
class Super(Described):
    """What super() gives in a method of this class."""

    instance: Instance
    below: Class


Model = Chain | Graph | Instance


def plain_object(attributes: Keywords) -> Instance:
    """Such as argparse's namespace."""
    definition: Any = ast.parse("class Namespace: pass").body[0]
    return Instance(0, Class(definition, [], []), attributes=attributes)


def is_known(value: Any) -> bool:
    return not isinstance(value, Unknown | Call | Tensor | Method)


def is_part(value: Any) -> bool:
    """A layer, or a model that can serve as one."""
    if isinstance(value, Instance):
        return bool(value.framework)
    return isinstance(value, Chain | Graph) or (isinstance(value, Call) and value.makes_layer)


def is_model(value: Any) -> bool:
    return isinstance(value, Model) and is_part(value)


def is_in_model(value: Any) -> bool:
    """A part of a model, though which one is not known."""
    return isinstance(value, Unknown) and value.origin is Origin.MODEL


def is_network(value: Any) -> bool:
    """Whether it is, or holds, a part or a tensor that passes through the network."""
    return any(
        is_part(each)
        or isinstance(each, Doubtful)
        or (isinstance(each, Tensor) and not each.is_example)
        for each in within(value)
    )


def truth(value: Any) -> bool | None:
    """What `if value` decides, or None if only running the code would tell."""
    if isinstance(value, Unknown):
        return True if value.is_from_framework else None
    if isinstance(value, Call):
        return True if is_part(value) else None
    if isinstance(base_of(value), Chain):
        return bool(items_of(value))
    if isinstance(value, list) and items_of(value) is None:
        return None
    is_plain = isinstance(
        value, Model | Function | Class | Partial | int | float | str | list | tuple | dict
    )
    return bool(value) if is_plain or value is None else None


def items_of(value: Any) -> list[Any] | None:
    """What a loop over it would get, if that is known."""
    value = base_of(value)
    if isinstance(value, Chain):
        return list(value.layers if value.kind == "ModuleDict" else value.layers.values())
    if isinstance(value, list | tuple | dict | str):
        return None if any(item is UNKNOWN_REST for item in value) else list(value)
    return None


def within(value: Any) -> Iterator[Any]:
    """It, and what is in its lists, tuples and dictionaries at any depth, in order."""
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        if not isinstance(value, list | tuple | dict):
            yield value
        elif id(value) not in seen:
            seen.add(id(value))
            waiting += reversed(value.values() if isinstance(value, dict) else value)


def tensors_in(value: Any) -> list[Tensor]:
    return [each for each in within(value) if isinstance(each, Tensor)]


def history(ends: Iterable[Tensor], starts: Iterable[Tensor] = ()) -> list[Tensor]:
    """These and all that lead to them, back to the starts, in the order in which they are made."""
    found, stops = set(ends), set(starts)
    waiting = list(found - stops)
    while waiting:
        new = set(waiting.pop().sources) - found
        found |= new
        waiting += new - stops
    return sorted(found, key=lambda tensor: tensor.serial)


def base_of(part: Any) -> Any:
    """What a part is to its library. For the code's own class, that is what it derives from."""
    return part.base if isinstance(part, Instance) else part


def children(part: Any) -> dict[str, Any]:
    """The parts that PyTorch registers directly under this one, by name."""
    if isinstance(part, Instance):
        own = {name: value for name, value in part.attributes.items() if is_part(value)}
        return children(part.base) | own
    return dict(part.layers) if isinstance(part, Chain) else {}


def parts_of(model: Any) -> list[Any]:
    """It and every part that it holds at any depth, be it in a plain list."""
    found: dict[Any, None] = {}
    waiting = [model]
    while waiting:
        for part in within(waiting.pop()):
            if is_part(part) and part not in found:
                found[part] = None
                match part:
                    case Instance():
                        waiting.append([part.base, part.attributes])
                    case Chain():
                        waiting.append(part.layers)
                    case Graph():
                        tensors = history(tensors_in(part.outputs), part.inputs)
                        waiting.append([each.call for each in tensors if each not in part.inputs])
    return list(found)
