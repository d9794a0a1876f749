"""What the expressions of pasted code stand for. None of them is a real layer or tensor."""

import ast
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cnnviz.files.pasted.signatures import FUNCTIONS, is_layer

Keywords = dict[str, Any]
SERIALS = itertools.count()


class Problem(NamedTuple):
    """Something that was not understood, and what was done about it."""

    line: int
    text: str

    def __str__(self) -> str:
        return f"Line {self.line}: {self.text}"


class Described:
    def __repr__(self) -> str:
        """For messages, which should not show an address in memory."""
        return f"<{type(self).__name__.lower()}>"


@dataclass(frozen=True)
class Unknown:
    """A name from a library, or a value that only running the code would give."""

    text: str
    line: int = 0

    def __repr__(self) -> str:
        return self.text


@dataclass(eq=False)
class Call:
    """A call of something that the code does not define; perhaps a layer."""

    name: str
    args: list[Any]
    keywords: Keywords
    line: int

    def __repr__(self) -> str:
        return f"{self.name}(…)"

    @property
    def kind(self) -> str:
        """Conv2D for layers.Conv2D. Quoted code, which is no name, stays whole."""
        return self.name if self.name.endswith("`") else self.name.rpartition(".")[2]

    @property
    def given(self) -> list[Any]:
        return [*self.args, *self.keywords.values()]


@dataclass(eq=False, repr=False)
class Tensor(Described):
    """What comes out of a call, or with no sources, the network's input."""

    call: Call
    sources: tuple["Tensor", ...] = ()
    # Set by an operation that works in place, such as nn.ReLU(inplace=True).
    overwritten_by: "Tensor | None" = None
    serial: int = field(default_factory=lambda: next(SERIALS))

    def latest(self) -> "Tensor":
        tensor = self
        while tensor.overwritten_by:
            tensor = tensor.overwritten_by
        return tensor

    def history(self) -> list["Tensor"]:
        """This and all that lead to it, in the order in which the code makes them."""
        found, waiting = {self}, [self]
        while waiting:
            new = set(waiting.pop().sources) - found
            found |= new
            waiting += new
        return sorted(found, key=lambda tensor: tensor.serial)


@dataclass(eq=False, repr=False)
class Chain(Described):
    """A Sequential or a ModuleList."""

    line: int
    items: list[Any] = field(default_factory=list)
    # Where each named item is.
    places: dict[str, int] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Graph(Described):
    """A Keras Model that is made from its inputs and outputs."""

    line: int
    output: Tensor


@dataclass(eq=False, repr=False)
class Scope:
    """The variables of the whole paste, or of one call of a function."""

    outer: "Scope | None" = None
    names: dict[str, Any] = field(default_factory=dict)
    # Names that are declared global or nonlocal.
    shared: set[str] = field(default_factory=set)
    result: Any = None
    # A block that was not followed, from which the function may have returned.
    may_have_returned: ast.stmt | None = None

    def get(self, name: str, default: Any = None) -> Any:
        if name in self.names:
            return self.names[name]
        return self.outer.get(name, default) if self.outer else default

    def set(self, name: str, value: Any) -> None:
        owner = self.outer if self.outer and name in self.shared else self
        owner.names[name] = value


@dataclass(eq=False, repr=False)
class Function(Described):
    definition: ast.FunctionDef
    scope: Scope
    # The class of which it is a method.
    owner: "Class | None" = None


@dataclass(eq=False, repr=False)
class Partial(Described):
    """Something to call, with some arguments given already. A bound method is one."""

    callee: Any
    args: list[Any]
    keywords: Keywords = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Class(Described):
    definition: ast.ClassDef
    scope: Scope
    # Those of its bases that the code defines, and theirs, nearest first.
    ancestors: list["Class"]
    # The names of the others, such as nn.Module.
    library_bases: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)

    def find(self, name: str, default: Any = None, inherited: bool = False) -> Any:
        for each in self.ancestors if inherited else [self, *self.ancestors]:
            if name in each.attributes:
                return each.attributes[name]
        return default

    def is_a(self, ending: str) -> bool:
        return any(base.endswith(ending) for base in self.library_bases)

    @property
    def is_network(self) -> bool:
        has_pass = self.find("forward") or self.find("call")
        return bool(has_pass) or self.is_a("Module") or self.is_a("Sequential")


@dataclass(eq=False, repr=False)
class Instance(Described):
    """An object of a class that the code defines."""

    line: int
    of: Class
    attributes: dict[str, Any] = field(default_factory=dict)
    # Its layers, if its class is a Sequential.
    chain: Chain | None = None


@dataclass(eq=False, repr=False)
class Super(Described):
    """What super() gives in a method of this class."""

    instance: Instance
    below: Class


def is_known(value: Any) -> bool:
    return not isinstance(value, Unknown | Call | Tensor)


def is_part(value: Any) -> bool:
    """A layer, or a model that can serve as one."""
    if isinstance(value, Instance):
        return value.of.is_network
    return isinstance(value, Chain | Graph) or (isinstance(value, Call) and is_layer(value.name))


def holds_parts(value: Any) -> bool:
    return is_part(value) or any(map(is_part, items_of(value) or []))


def truth(value: Any) -> bool | None:
    """What `if value` decides, or None if only running the code would tell."""
    if isinstance(value, Unknown):
        is_operation = is_layer(value.text) or value.text.rpartition(".")[2] in FUNCTIONS
        return True if is_operation and "." in value.text else None
    if isinstance(value, Call | Tensor):
        return True if is_part(value) else None
    return bool(value.items if isinstance(value, Chain) else value)


def items_of(value: Any) -> list[Any] | None:
    """What a loop over it would get, if that is known."""
    if isinstance(value, Instance):
        value = value.chain
    if isinstance(value, Chain):
        return list(value.items)
    return list(value) if isinstance(value, list | tuple | dict) else None


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    """Those among some arguments, or in a list that is one of them."""
    tensors = []
    for value in values:
        items = value if isinstance(value, list | tuple) else [value]
        tensors += [item for item in items if isinstance(item, Tensor)]
    return tensors
