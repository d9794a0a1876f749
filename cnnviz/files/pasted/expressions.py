"""Working out constants and following names in a syntax tree, without running it."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from cnnviz import limits
from cnnviz.errors import UserError
from cnnviz.files.pasted.values import (
    Call,
    Chain,
    Class,
    Flow,
    Function,
    Module,
    Problem,
    Scope,
    Unknown,
)

STEPS = 100_000
LARGEST = 10**12
OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: base**power if abs(power) <= 64 else Unknown("a large number"),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}


def is_known(value: Any) -> bool:
    return not isinstance(value, Unknown | Call | Flow)


class Expressions:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.steps = 0

    def step(self, count: int = 1) -> None:
        self.steps += count
        if self.steps > STEPS:
            raise UserError("This code is too long, or repeats too often, to be followed.")

    def call(self, node: ast.Call, scope: Scope) -> Any:
        raise NotImplementedError

    def value(self, node: ast.expr, scope: Scope) -> Any:
        self.step()
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return scope.get(name, Unknown(name, node.lineno))
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner, scope), name, scope)
            case ast.List(items):
                return self.values(items, scope)
            case ast.Tuple(items):
                return tuple(self.values(items, scope))
            case ast.Dict(keys, items):
                names = [key and self.value(key, scope) for key in keys]
                if all(isinstance(name, str) for name in names):
                    return dict(zip(names, self.values(items, scope), strict=False))
            case ast.Call():
                return self.call(node, scope)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self.combine(self.value(left, scope), sign, self.value(right, scope), node)
            case ast.UnaryOp(ast.USub(), operand):
                return self.combine(self.value(operand, scope), ast.Mult(), -1, node)
            case ast.UnaryOp(ast.Not(), operand) if is_known(test := self.value(operand, scope)):
                return not test
            case ast.BoolOp(sign, items) if all(map(is_known, tests := self.values(items, scope))):
                deciding = (test for test in tests if bool(test) == isinstance(sign, ast.Or))
                return next(deciding, tests[-1])
            case ast.IfExp(condition, yes, no) if is_known(test := self.value(condition, scope)):
                return self.value(yes if test else no, scope)
            case ast.Subscript(owner, index):
                try:
                    return self.value(owner, scope)[self.value(index, scope)]
                except (TypeError, LookupError):
                    pass
            case ast.ListComp(item, [ast.comprehension(ast.Name(name), over, [])]):
                if isinstance(each := self.value(over, scope), list | tuple):
                    return [self.value(item, scope | {name: one}) for one in each]
        return Unknown(ast.unparse(node)[:60])

    def values(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            starred = isinstance(node, ast.Starred)
            value = self.value(node.value if isinstance(node, ast.Starred) else node, scope)
            value = value.items if starred and isinstance(value, Chain) else value
            found += value if starred and isinstance(value, list | tuple) else [value]
        self.step(len(found))
        return found

    def attribute(self, owner: Any, name: str, scope: Scope) -> Any:
        if isinstance(owner, Module) and name in owner.attributes:
            found = owner.attributes[name]
            method = isinstance(found, Function)
            return Function(found.definition, found.scope, [owner]) if method else found
        if isinstance(owner, Class) and name in (methods := owner.methods()):
            return methods[name]
        text = f"{owner!r}.{name}" if isinstance(owner, Unknown | Call) else f"….{name}"
        return scope.get(text, Unknown(text[-80:]))

    def combine(self, left: Any, sign: ast.AST, right: Any, node: ast.expr | ast.stmt) -> Any:
        if flows := tuple(side for side in (left, right) if isinstance(side, Flow)):
            name = f"operator.{type(sign).__name__}"
            return Flow(Call(name, [left, right], {}, node.lineno), flows)
        unknown = Unknown(ast.unparse(node)[:60])
        if not (is_known(left) and is_known(right)) or type(sign) not in OPERATORS:
            return unknown
        if isinstance(sign, ast.operator):
            sides = (left, right)
            if not all(isinstance(side, int | float | list | tuple) for side in sides):
                return unknown
            most = LARGEST if all(isinstance(n, int | float) for n in sides) else limits.LAYERS
            if any((abs(n) if isinstance(n, int | float) else len(n)) > most for n in sides):
                return unknown
        elif isinstance(left, list | tuple | dict) and isinstance(right, list | tuple | dict):
            return unknown
        try:
            result = OPERATORS[type(sign)](left, right)
        except (TypeError, ArithmeticError):
            return unknown
        self.step(len(result) if isinstance(result, list | tuple) else 0)
        return result
