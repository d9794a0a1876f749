"""What the expressions of pasted code stand for. None of them is a real layer or tensor."""

import ast
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Scope = dict[str, Any]


class Problem(NamedTuple):
    """Something that was not understood, and what was done about it."""

    line: int
    text: str

    def __str__(self) -> str:
        return f"Line {self.line}: {self.text}"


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
    keywords: dict[str, Any]
    line: int

    def __repr__(self) -> str:
        return f"{self.name}(…)"

    @property
    def kind(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(eq=False, repr=False)
class Flow:
    """The numbers that come out of a call, or with no sources, the network's input."""

    call: Call
    sources: tuple["Flow", ...] = ()


@dataclass(eq=False, repr=False)
class Chain:
    """A Sequential."""

    items: list[Any]
    line: int


@dataclass(eq=False, repr=False)
class Module:
    """An instance of a class that the code defines."""

    attributes: Scope
    line: int


@dataclass(eq=False, repr=False)
class Function:
    definition: ast.FunctionDef
    scope: Scope
    bound: list[Any] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Class:
    definition: ast.ClassDef
    scope: Scope

    def methods(self) -> dict[str, Function]:
        written = [node for node in self.definition.body if isinstance(node, ast.FunctionDef)]
        return {node.name: Function(node, self.scope) for node in written}


def flows_in(values: Any) -> list[Flow]:
    """Those among some arguments, or in a list that is one of them."""
    lists = [value if isinstance(value, list | tuple) else [value] for value in values]
    return [item for items in lists for item in items if isinstance(item, Flow)]
