"""What a block of code might do, judged by looking at it and not by following it."""

import ast
from collections.abc import Iterator
from typing import Any

from cnnviz.files.pasted.expressions import attribute
from cnnviz.files.pasted.signatures import LOOKING, is_layer
from cnnviz.files.pasted.values import (
    Call,
    Chain,
    Class,
    Function,
    Partial,
    Scope,
    Tensor,
    Unknown,
    is_part,
)

# Methods that change a list, a dictionary or a Sequential.
CHANGING = {"add", "add_module", "append", "extend", "insert", "update", "setdefault"}
CHANGING |= {"pop", "remove", "clear", "reverse", "sort"}


def changes_network(block: ast.stmt, scope: Scope) -> bool:
    """Whether it might make, use or move layers. A training loop uses only the whole model."""
    for node in _working_parts(block):
        value = look_up(node, scope)
        if isinstance(value, Tensor) or (isinstance(value, Call) and is_part(value)):
            return True
    for place in changed_in_place(block):
        value = look_up(place, scope)
        if isinstance(value, Chain) or (isinstance(value, list) and any(map(is_part, value))):
            return True
    return makes_layers(block, scope)


def makes_layers(code: ast.stmt, scope: Scope) -> bool:
    """Itself, or through the functions and classes that it calls."""
    for part, its_scope in with_callees(code, scope):
        for callee in _callees(part, its_scope):
            while isinstance(callee, Partial):
                callee = callee.callee
            match callee:
                case Class() if callee.is_network:
                    return True
                case Unknown(name) if is_layer(name) or name.endswith((".add", ".add_module")):
                    return True
    return False


def with_callees(block: ast.stmt, scope: Scope) -> list[tuple[ast.stmt, Scope]]:
    """This code, then the paste's own definitions that it may call, each with a scope for it."""
    found = {block: scope}
    waiting = [block]
    while waiting:
        code = waiting.pop()
        for callee in _callees(code, found[code]):
            names = {}
            if isinstance(callee, Partial):
                names = {"self": callee.args[0]} if callee.args else {}
                callee = callee.callee
            if isinstance(callee, Function | Class) and callee.definition not in found:
                found[callee.definition] = Scope(callee.scope, names, _globals(callee.definition))
                waiting.append(callee.definition)
    return list(found.items())


def assigned(block: ast.stmt) -> list[ast.expr]:
    places = nodes_in(block, ast.Name | ast.Attribute)
    return [place for place in places if isinstance(place.ctx, ast.Store)]


def changed_in_place(block: ast.stmt) -> list[ast.expr]:
    owners = []
    for node in ast.walk(block):
        match node:
            case ast.Subscript(owner, _, ast.Store() | ast.Del()) | ast.AugAssign(owner):
                owners.append(owner)
            case ast.Call(ast.Attribute(owner, method)) if method in CHANGING:
                owners.append(owner)
    return owners


def nodes_in(code: ast.AST, kind: Any) -> list[Any]:
    return [node for node in ast.walk(code) if isinstance(node, kind)]


def look_up(node: ast.AST, scope: Scope) -> Any:
    """The value of a name such as `self.pool`. Nothing is called to find it."""
    match node:
        case ast.Name(name):
            return scope.get(name, Unknown(name))
        case ast.Attribute(owner, name):
            return attribute(look_up(owner, scope), name, scope)
    return None


def _callees(code: ast.stmt, scope: Scope) -> list[Any]:
    return [look_up(call.func, scope) for call in nodes_in(code, ast.Call)]


def _globals(code: ast.stmt) -> set[str]:
    return {name for node in nodes_in(code, ast.Global | ast.Nonlocal) for name in node.names}


def _working_parts(block: ast.stmt) -> Iterator[ast.AST]:
    """Its nodes, apart from those that only look at a tensor or at a layer's weights."""
    waiting: list[ast.AST] = [block]
    while waiting:
        match node := waiting.pop():
            case ast.Assert() | ast.Raise():
                pass
            case ast.Attribute(_, name) | ast.Call(ast.Name(name)) if name in LOOKING:
                pass
            case _:
                yield node
                waiting += ast.iter_child_nodes(node)
