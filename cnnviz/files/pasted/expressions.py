"""What an expression stands for, worked out from the syntax tree without running it."""

import ast
from contextlib import suppress
from typing import Any

from cnnviz.errors import UserError
from cnnviz.files.pasted.constants import FAULTS, NOT_KNOWN, is_key, operate
from cnnviz.files.pasted.signatures import is_in_place
from cnnviz.files.pasted.values import (
    Call,
    Chain,
    Class,
    Function,
    Instance,
    Partial,
    Problem,
    Scope,
    Super,
    Tensor,
    Unknown,
    items_of,
    truth,
)

MOST_STEPS = 100_000
LONGEST_QUOTE = 60


class Expressions:
    """The first third of the Follower. Statements adds `assign`, and Follower adds `call`."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.last_tensor: Tensor | None = None
        self._steps = 0

    def call(self, node: ast.Call, scope: Scope) -> Any:
        raise NotImplementedError

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        raise NotImplementedError

    def report(self, line: int, text: str) -> None:
        self.problems.append(Problem(line, text))

    def step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > MOST_STEPS:
            raise UserError("This code is too long, or repeats too often, to be followed.")

    def counted(self, value: Any) -> Any:
        """Making a long list takes steps too, or a few lines could fill the memory."""
        if isinstance(value, list | tuple | dict | str):
            self.step(len(value) // 10)
        return value

    def new_tensor(self, call: Call, sources: list[Tensor]) -> Tensor:
        self.last_tensor = Tensor(call, tuple(source.latest() for source in sources))
        if is_in_place(call.kind, call.given):
            self.last_tensor.sources[0].overwritten_by = self.last_tensor
        return self.last_tensor

    def value(self, node: ast.expr, scope: Scope) -> Any:
        self.step()
        found = self._work_out(node, scope)
        return unknown(node) if found is NOT_KNOWN else found

    def optional(self, node: ast.expr | None, scope: Scope) -> Any:
        return None if node is None else self.value(node, scope)

    def values(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items = items_of(self.value(node.value, scope))
                found += [unknown(node)] if items is None else self.counted(items)
            else:
                found.append(self.value(node, scope))
        return found

    def combine(self, left: Any, sign: ast.AST, right: Any, line: int) -> Any:
        tensors = [side for side in (left, right) if isinstance(side, Tensor)]
        if tensors and right is not None:
            call = Call(f"operator.{type(sign).__name__}", [left, right], {}, line)
            return self.new_tensor(call, tensors)
        return self.counted(operate(left, sign, right))

    def _work_out(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return scope.get(name, Unknown(name, node.lineno))
            case ast.Attribute(owner, name):
                return attribute(self.value(owner, scope), name, scope)
            case ast.Call():
                return self.call(node, scope)
            case ast.List(items):
                return self.values(items, scope)
            case ast.Tuple(items):
                return tuple(self.values(items, scope))
            case ast.Dict(keys, items):
                names = [self.optional(key, scope) for key in keys]
                if all(map(is_key, names)):
                    return dict(zip(names, self.values(items, scope), strict=True))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                first, second = self.value(left, scope), self.value(right, scope)
                return self.combine(first, sign, second, node.lineno)
            case ast.UnaryOp(ast.USub(), operand):
                return self.combine(self.value(operand, scope), ast.Mult(), -1, node.lineno)
            case ast.UnaryOp(ast.Not(), operand):
                if (holds := truth(self.value(operand, scope))) is not None:
                    return not holds
            case ast.BoolOp(sign, items):
                return self._and_or(items, isinstance(sign, ast.Or), scope)
            case ast.IfExp(condition, yes, no):
                if (holds := truth(self.value(condition, scope))) is not None:
                    return self.value(yes if holds else no, scope)
            case ast.Subscript(owner, index):
                return self._item(self.value(owner, scope), self.value(index, scope), node.lineno)
            case ast.Slice(lower, upper, stride):
                return slice(*[self.optional(part, scope) for part in (lower, upper, stride)])
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                return self._comprehension(item, loops, Scope(scope))
            case ast.JoinedStr(pieces):
                parts = self.values(pieces, scope)
                if all(map(is_key, parts)):
                    return self.counted("".join(map(str, parts)))
            case ast.FormattedValue(inner, format_spec=None):
                return self.value(inner, scope)
            case ast.Lambda(arguments, body):
                definition = ast.FunctionDef("lambda", arguments, [ast.Return(body)], [])
                return Function(ast.copy_location(definition, node), scope)
        return NOT_KNOWN

    def _and_or(self, items: list[ast.expr], stops_at: bool, scope: Scope) -> Any:
        for item in items[:-1]:
            value = self.value(item, scope)
            if truth(value) is None:
                return NOT_KNOWN
            if truth(value) == stops_at:
                return value
        return self.value(items[-1], scope)

    def _item(self, owner: Any, index: Any, line: int) -> Any:
        if isinstance(owner, Tensor):
            return self.new_tensor(Call("slicing", [], {}, line), [owner])
        with suppress(*FAULTS):
            if isinstance(owner, Chain):
                found = owner.items[index]
                return Chain(line, self.counted(found)) if isinstance(index, slice) else found
            if isinstance(index, slice):
                return self.counted(owner[index])
            if is_key(index):
                return owner[index]
        return NOT_KNOWN

    def _comprehension(self, item: ast.expr, loops: list[ast.comprehension], scope: Scope) -> Any:
        if not loops:
            return [self.value(item, scope)]
        over = items_of(self.value(loops[0].iter, scope))
        if over is None:
            return NOT_KNOWN
        found: list[Any] = []
        for each in over:
            self.assign(loops[0].target, each, scope)
            tests = [truth(test) for test in self.values(loops[0].ifs, scope)]
            made = self._comprehension(item, loops[1:], scope) if all(tests) else []
            if None in tests or made is NOT_KNOWN:
                return NOT_KNOWN
            found += made
        return found


def attribute(owner: Any, name: str, scope: Scope) -> Any:
    if (found := own_attribute(owner, name)) is not NOT_KNOWN:
        return found
    # Lines such as `self.pool = …` may be pasted without their class.
    text = f"{owner!r}.{name}" if isinstance(owner, Unknown | Call) else f"….{name}"
    return scope.get(text, Unknown(text[-80:]))


def own_attribute(owner: Any, name: str) -> Any:
    """One that the code itself has set, and not a library."""
    match owner:
        case Instance() if name in owner.attributes:
            return owner.attributes[name]
        case Instance():
            return _bound(owner.of.find(name, NOT_KNOWN), owner.of, owner)
        case Super(instance, below):
            return _bound(below.find(name, NOT_KNOWN, inherited=True), instance.of, instance)
        case Class():
            return _bound(owner.find(name, NOT_KNOWN), owner, None)
        case Chain() if name in owner.places:
            return owner.items[owner.places[name]]
    return NOT_KNOWN


def quote(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0][:LONGEST_QUOTE]


def unknown(node: ast.expr) -> Unknown:
    """In quotes, so that `a if b else F.relu` is never taken for a name that ends in .relu."""
    text = node.id if isinstance(node, ast.Name) else f"`{quote(node)}`"
    return Unknown(text, node.lineno)


def _bound(found: Any, of: Class, instance: Instance | None) -> Any:
    """A method gets its object, or its class, as its first argument."""
    if not isinstance(found, Function):
        return found
    marks = [quote(mark) for mark in found.definition.decorator_list]
    if any(mark.endswith("property") for mark in marks):
        return Unknown(found.definition.name)
    if "classmethod" in marks:
        return Partial(found, [of])
    return Partial(found, [instance]) if instance and "staticmethod" not in marks else found
