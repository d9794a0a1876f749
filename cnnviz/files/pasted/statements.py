"""Following statements. Where one cannot be followed, what it might change is no longer known."""

import ast
from dataclasses import replace
from typing import Any, Literal

from cnnviz.files.pasted import blocks
from cnnviz.files.pasted.constants import NOT_KNOWN, is_key
from cnnviz.files.pasted.expressions import Expressions, quote, unknown
from cnnviz.files.pasted.signatures import argument_names
from cnnviz.files.pasted.values import (
    Call,
    Chain,
    Class,
    Function,
    Graph,
    Instance,
    Scope,
    Tensor,
    Unknown,
    holds_parts,
    is_part,
    items_of,
    truth,
)

# Why a block ended early. "unsure": a `break` or `continue` that may or may not happen.
Jump = Literal["return", "break", "continue", "unsure"] | None
# A loop that does not touch the network is followed only if it is this short.
SHORT_LOOP = 12
CHANGE = "The change to {} is left out."
FOREIGN = "{} is part of a model that is not written out here. Only these layers can be read."


class Statements(Expressions):
    def __init__(self) -> None:
        super().__init__()
        # Models, and layers, that are part of no other model; in the order of their making.
        self.unclaimed: dict[Any, None] = {}
        # PyTorch's `x += y` changes x for all its names. Keras's makes a new tensor.
        self.updates_tensors_in_place = False

    def claim(self, item: Any) -> None:
        if is_part(item):
            self.unclaimed.pop(item, None)

    def follow(self, statements: list[ast.stmt], scope: Scope) -> Jump:
        for statement in statements:
            self.step()
            if jump := self._statement(statement, scope):
                return jump
        return None

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope.set(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                items = items_of(value)
                if items is None or len(items) != len(parts):
                    items = [unknown(part) for part in parts]
                for part, item in zip(parts, items, strict=True):
                    self.assign(part, item, scope)
            case ast.Starred(rest):
                self.assign(rest, unknown(rest), scope)
            case ast.Attribute(owner, name):
                self._assign_attribute(target, self.value(owner, scope), name, value, scope)
            case ast.Subscript(owner, index):
                self._assign_item(target, self.value(owner, scope), self.value(index, scope), value)

    def set_attribute(self, instance: Instance, name: str, value: Any) -> None:
        instance.attributes[name] = value
        if instance.of.is_network:
            self.claim(value)
        if instance.chain and is_part(value):
            self.add_to_chain(instance.chain, value, name)

    def add_to_chain(self, chain: Chain, item: Any, name: Any = None) -> None:
        """As in PyTorch, a name that is used again replaces the earlier layer."""
        self.step()
        self.claim(item)
        if isinstance(name, str):
            if isinstance(item, Call):
                item.keywords["name"] = name
            if name in chain.places:
                chain.items[chain.places[name]] = item
                return
            chain.places[name] = len(chain.items)
        chain.items.append(item)

    def report_block(self, block: ast.stmt) -> None:
        text = "cannot be followed without running it, so its block is left out."
        self.report(block.lineno, f"`{quote(block)}` {text}")

    def _statement(self, node: ast.stmt, scope: Scope) -> Jump:
        match node:
            case ast.Expr(value):
                self.value(value, scope)
            case ast.Assign(targets, value):
                found = self.value(value, scope)
                for target in targets:
                    self.assign(target, found, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.value(value, scope), scope)
            case ast.AugAssign():
                self._update(node, scope)
            case ast.Return(value):
                scope.result = self.optional(value, scope)
                return "return"
            case ast.Break():
                return "break"
            case ast.Continue():
                return "continue"
            case ast.Global(names) | ast.Nonlocal(names):
                scope.shared.update(names)
            case ast.ImportFrom(module, aliases):
                for alias in aliases:
                    scope.set(alias.asname or alias.name, Unknown(f"{module}.{alias.name}"))
            case ast.Import(aliases):
                for alias in aliases:
                    if alias.asname:
                        scope.set(alias.asname, Unknown(alias.name))
            case ast.FunctionDef(name):
                scope.set(name, Function(node, scope))
            case ast.ClassDef(name):
                scope.set(name, self._define_class(node, scope))
            case ast.With(body=body) | ast.If(ast.Compare(ast.Name("__name__")), body):
                return self.follow(body, scope)
            case ast.Try(body, _, otherwise, last):
                return self.follow([*body, *otherwise, *last], scope)
            case ast.If(condition, yes, no):
                holds = truth(self.value(condition, scope))
                if holds is None:
                    return self._skip(node, scope)
                return self.follow(yes if holds else no, scope)
            case ast.For():
                return self._loop(node, scope)
            case ast.While() | ast.Match():
                return self._skip(node, scope)
            case ast.Delete(targets) if not all(isinstance(each, ast.Name) for each in targets):
                return self._skip(node, scope)
        return None

    def _update(self, node: ast.AugAssign, scope: Scope) -> None:
        old, change = self.value(node.target, scope), self.value(node.value, scope)
        new = self.combine(old, node.op, change, node.lineno)
        if isinstance(old, list) and isinstance(new, list):
            old[:] = new  # Other names for the list see the change.
            return
        if self.updates_tensors_in_place and isinstance(old, Tensor) and isinstance(new, Tensor):
            old.latest().overwritten_by = new
        self.assign(node.target, unknown(node.target) if new is NOT_KNOWN else new, scope)

    def _define_class(self, node: ast.ClassDef, scope: Scope) -> Class:
        made = Class(node, scope, [], [])
        for base in self.values(node.bases, scope):
            if isinstance(base, Class):
                made.ancestors += self.counted([base, *base.ancestors])
                made.library_bases += self.counted(base.library_bases)
            elif isinstance(base, Unknown):
                made.library_bases.append(base.text)
        body = Scope(scope)
        self.follow(node.body, body)
        for name, value in body.names.items():
            is_method = isinstance(value, Function) and value.scope is body
            made.attributes[name] = replace(value, scope=scope, owner=made) if is_method else value
        return made

    def _loop(self, node: ast.For, scope: Scope) -> Jump:
        items = items_of(self.value(node.iter, scope))
        if items is None or (len(items) > SHORT_LOOP and not self._matters(node, scope)):
            return self._skip(node, scope)
        for item in items:
            self.assign(node.target, item, scope)
            match self.follow(node.body, scope):
                case "return":
                    return "return"
                case "break":
                    return None
                case "unsure":
                    return self._skip(node, scope)
        return self.follow(node.orelse, scope)

    def _matters(self, block: ast.stmt, scope: Scope) -> bool:
        self.counted(list(ast.walk(block)))
        return blocks.changes_network(block, scope)

    def _skip(self, block: ast.stmt, scope: Scope) -> Jump:
        """A training loop passes in silence; a block that has layers in it does not."""
        if isinstance(block, ast.For):
            self.assign(block.target, unknown(block.target), scope)
        if self._matters(block, scope):
            self.report_block(block)
        for code, its_scope in blocks.with_callees(block, scope):
            for place in self.counted(blocks.assigned(code) + blocks.changed_in_place(code)):
                self._forget(place, its_scope)
        if blocks.nodes_in(block, ast.Return):
            scope.may_have_returned = block
        leaves_loop = blocks.nodes_in(block, ast.Break | ast.Continue)
        return "unsure" if leaves_loop and not isinstance(block, ast.For | ast.While) else None

    def _forget(self, place: ast.expr, scope: Scope) -> None:
        """Layers and tensors are kept: the rest of the network is still worth having."""
        old = blocks.look_up(place, scope)
        if isinstance(old, Tensor) or holds_parts(old):
            return
        match place:
            case ast.Name(name):
                scope.set(name, unknown(place))
            case ast.Attribute(owner, name):
                if isinstance(holder := blocks.look_up(owner, scope), Instance | Class):
                    holder.attributes[name] = unknown(place)
                else:
                    scope.set(quote(place), unknown(place))
            case ast.Subscript(owner):
                self._forget(owner, scope)

    def _assign_attribute(
        self, target: ast.expr, owner: Any, name: str, value: Any, scope: Scope
    ) -> None:
        if isinstance(owner, Instance):
            self.set_attribute(owner, name, value)
        elif isinstance(owner, Class):
            owner.attributes[name] = value
        elif isinstance(owner, Chain) and is_part(value):
            self.add_to_chain(owner, value, name)
        elif isinstance(owner, Call) and name in argument_names(owner.kind):
            if not isinstance(value, Call):  # Such as a bias that is given its first numbers.
                self.report(target.lineno, CHANGE.format(quote(target)))
        else:
            scope.set(quote(target), value)
            if is_part(value) and not quote(target).startswith("self."):
                self.report(target.lineno, FOREIGN.format(quote(target)))

    def _assign_item(self, target: ast.expr, owner: Any, key: Any, value: Any) -> None:
        items = owner.items if isinstance(owner, Chain) else owner
        if isinstance(items, dict) and is_key(key):
            items[key] = value
        elif isinstance(items, list) and isinstance(key, int) and -len(items) <= key < len(items):
            items[key] = value
            if isinstance(owner, Chain):
                self.claim(value)
        elif isinstance(owner, Tensor | Chain | Graph):
            self.report(target.lineno, CHANGE.format(quote(target)))
        elif is_part(value):
            self.report(target.lineno, FOREIGN.format(quote(target)))
        elif isinstance(items, list):
            items[:] = [unknown(target)] * len(items)
