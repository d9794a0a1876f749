"""Undoing what a block of code did, so that another branch can be tried from the same start."""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

from cnnviz.files.pasted.calls import Call
from cnnviz.files.pasted.values import (
    Chain,
    Class,
    Doubtful,
    Function,
    Instance,
    Method,
    Partial,
    Scope,
    Super,
)

# The old value of a name that a block is the first to set.
MISSING = object()
Container = list[Any] | dict[Any, Any]
HOLDERS = (
    *(Call, list, dict, tuple, Scope, Instance, Class, Chain, Function, Partial, Method),
    *(Super, Doubtful),
)


class Held(NamedTuple):
    """A list or dictionary, with what it held at one moment."""

    container: Container
    contents: Any
    # The scope, object or chain whose names it holds.
    owner: Any

    def restore(self) -> None:
        self.container.clear()
        if isinstance(self.container, dict):
            self.container.update(self.contents)
        else:
            self.container.extend(self.contents)

    @property
    def has_changed(self) -> bool:
        now, then = self.container, self.contents
        if len(now) != len(then) or not all(map(operator.is_, now, then)):
            return True
        return isinstance(now, dict) and not all(map(operator.is_, now.values(), then.values()))


class SavedValues:
    """A copy of every list and dictionary that code could reach from these values."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.held: dict[int, Held] = {}
        self.size = 0
        waiting: list[tuple[Any, Any]] = [(root, None) for root in roots]
        seen = set()
        while waiting:
            value, owner = waiting.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, list | dict):
                self.held[id(value)] = Held(value, value.copy(), owner)
            inner = _inner_values(value)
            self.size += len(inner)
            waiting += [(each, value) for each in inner if isinstance(each, HOLDERS)]

    def undo(self) -> dict[int, Held]:
        """Gives what had changed, as it was before this undid it."""
        changes = {}
        for key, held in self.held.items():
            if held.has_changed:
                changes[key] = held._replace(contents=held.container.copy())
                held.restore()
        return changes


def _inner_values(value: Any) -> Any:
    match value:
        case dict():
            return value.values()
        case list() | tuple():
            return value
        case Scope():
            return value.names, value.outer
        case Instance():
            return value.attributes, value.base, value.of
        case Class():
            return value.attributes, value.ancestors
        case Call():
            return (value.tied,)
        case Chain():
            return (value.layers,)
        case Function():
            return value.scope, value.defaults
        case Partial():
            return value.callee, value.args, value.keywords
        case Method():
            return (value.owner,)
        case Super():
            return (value.instance,)
        case Doubtful():
            return (value.value,)
    return ()
