"""Following pasted statements, to see which layers they make and how they join them."""

import ast
from typing import Any

from cnnviz import limits
from cnnviz.files.pasted.expressions import Expressions, is_known
from cnnviz.files.pasted.signatures import INPUTS, is_layer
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
    flows_in,
)

ADDING = ("add", "append", "add_module", "extend")
# Methods that would change a list of layers in ways that are not followed.
REARRANGING = ("pop", "insert", "remove", "reverse", "clear")
# Calls on a tensor that give its size or show it, not a new tensor.
LOOKING = ("size", "dim", "numel", "print", "len", "shape")
RESULT = "return"


class Follower(Expressions):
    def __init__(self) -> None:
        super().__init__()
        # Models, and layers, that nothing else has taken in; in the order of their making.
        self.loose: dict[Any, None] = {}
        self.calls: list[Call] = []
        self.last_flow: Flow | None = None
        self.made = 0

    def follow(self, statements: list[ast.stmt], scope: Scope) -> None:
        for statement in statements:
            if RESULT in scope:
                return
            self.step()
            self._statement(statement, scope)

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Expr(value):
                self.value(value, scope)
            case ast.Return(value):
                scope[RESULT] = value and self.value(value, scope)
            case ast.Assign(targets, value):
                found = self.value(value, scope)
                for target in targets:
                    self._assign(target, found, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self.value(value, scope), scope)
            case ast.AugAssign(target, sign, value):
                sides = self.value(target, scope), self.value(value, scope)
                self._assign(target, self.combine(sides[0], sign, sides[1], node), scope)
            case ast.ImportFrom(module, names):
                scope |= {n.asname or n.name: Unknown(f"{module}.{n.name}") for n in names}
            case ast.Import(names):
                scope |= {n.asname: Unknown(n.name) for n in names if n.asname}
            case ast.FunctionDef(name):
                scope[name] = Function(node, scope)
            case ast.ClassDef(name):
                scope[name] = Class(node, scope)
            case ast.With(body=body) | ast.Try(body=body):
                self.follow(body, scope)
            case ast.If(ast.Compare(ast.Name("__name__")), body):
                self.follow(body, scope)
            case ast.If(condition, yes, no) if is_known(test := self.value(condition, scope)):
                self.follow(yes if test else no, scope)
            case ast.For(target, over, body) if not _jumps(node) and isinstance(
                items := self._items(over, scope), list | tuple
            ):
                for item in list(items):
                    before = self.made
                    self._assign(target, item, scope)
                    self.follow(body, scope)
                    if self.made == before and not _mentions_layers(node, scope):
                        self._skip(node, scope)
                        break
            case ast.If() | ast.For() | ast.While() | ast.Match():
                self._skip(node, scope)

    def _items(self, node: ast.expr, scope: Scope) -> Any:
        items = self.value(node, scope)
        return items.items if isinstance(items, Chain) else items

    def _skip(self, node: ast.stmt, scope: Scope) -> None:
        """A training loop passes in silence; a block that has layers in it does not."""
        if _mentions_layers(node, scope):
            head = ast.unparse(node).partition("\n")[0][:60]
            text = f"`{head}` cannot be followed without running it, so its block is left out."
            self.problems.append(Problem(node.lineno, text))
        for inner in ast.walk(node):
            if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                kept = isinstance(scope.get(inner.id), Flow | Chain | Module)
                scope[inner.id] = scope[inner.id] if kept else Unknown(inner.id)

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Attribute(owner, name):
                holder = self.value(owner, scope)
                if isinstance(holder, Module):
                    holder.attributes[name] = value
                    self.take([value])
                else:
                    scope[ast.unparse(target)] = value
            case ast.Tuple(parts) | ast.List(parts):
                fits = isinstance(value, list | tuple) and len(value) == len(parts)
                for place, part in enumerate(parts):
                    self._assign(part, value[place] if fits else Unknown(ast.unparse(part)), scope)
            case ast.Subscript(owner, index):
                holder, key = self.value(owner, scope), self.value(index, scope)
                if isinstance(holder, dict) and isinstance(key, str):
                    holder[key] = value
                elif isinstance(holder, Chain):
                    self.problems.append(Problem(target.lineno, "This change is left out."))

    def take(self, items: list[Any]) -> list[Any]:
        for item in items:
            if isinstance(item, Call | Chain | Module | Flow):
                self.loose.pop(item, None)
        return items

    def call(self, node: ast.Call, scope: Scope) -> Any:
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value, scope)
            callee = self.attribute(owner, node.func.attr, scope)
        else:
            owner, callee = None, self.value(node.func, scope)
        args = self.values(node.args, scope)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value, scope)
            spread = keyword.arg is None and isinstance(value, dict)
            keywords |= value if spread else {keyword.arg or "**": value}
        if not isinstance(callee, Unknown):
            return self.apply(callee, args, keywords, node.lineno)
        call = Call(callee.text, args, keywords, node.lineno)
        self.calls.append(call)
        if isinstance(owner, Flow):
            call.args.insert(0, owner)
        elif call.kind == "add" and isinstance(owner, Unknown) and args and _is_item(args[0]):
            # The paste begins after the line that makes the model.
            scope[owner.text] = self._made(Chain([], call.line))
            owner = scope[owner.text]
        if isinstance(owner, Chain | Module | list):
            return self._method(owner, call)
        return self._library_call(call)

    def _method(self, owner: Chain | Module | list[Any], call: Call) -> Any:
        if call.kind in ("to", "cuda", "cpu", "eval", "train", "float"):
            return owner
        if call.kind in ADDING and not isinstance(owner, Module):
            added = [*call.args, *call.keywords.values()]
            added = [tuple(added)] if call.kind == "add_module" else added[:1]
            if call.kind == "extend" and added and isinstance(added[0], list | tuple):
                added = list(added[0])
            self.step(len(added))
            items = owner.items if isinstance(owner, Chain) else owner
            items += self._contents(added) if isinstance(owner, Chain) else added
        elif call.kind in (*REARRANGING, *ADDING) or flows_in(call.args):
            self.problems.append(Problem(call.line, f"{call.kind}(…) is not understood."))
            return next(iter(flows_in(call.args)), call)
        return call

    def _library_call(self, call: Call) -> Any:
        given = [*call.args, *call.keywords.values()]
        first = given[0] if given else None
        match call.kind:
            case "Sequential" | "ModuleList":
                items = call.args or [call.keywords.get("layers", [])]
                items = [item for item in items if not isinstance(item, str)]
                if len(items) == 1 and isinstance(items[0], dict):
                    items = list(items[0].items())
                elif len(items) == 1 and isinstance(items[0], list | tuple):
                    items = list(items[0])
                return self._made(Chain(self._contents(items), call.line))
            case "OrderedDict" | "dict":
                return first if call.args else dict(call.keywords)
            case "range" if given and all(type(n) is int and abs(n) < 2**31 for n in given):
                if len(given) <= 3 and 0 not in given[2:] and len(range(*given)) <= limits.LAYERS:
                    self.step(len(range(*given)) // 10)
                    return list(range(*given))
            case "image_data_format":
                return "channels_last"
            case "len" if isinstance(first, list | tuple):
                return len(first)
            case "int" if isinstance(first, int | float) and abs(first) < 2**63:
                return int(first)
            case "enumerate" if isinstance(first, list | tuple) and len(given) == 1:
                self.step(len(first))
                return list(enumerate(first))
            case "Model" if flows := flows_in([call.keywords.get("outputs"), *call.args[1:2]]):
                if len(flows) > 1:
                    self.problems.append(Problem(call.line, "Only the first output is kept."))
                return self._made(flows[0])
            case _ if call.kind in INPUTS:
                return Flow(call)
            case _ if call.kind not in LOOKING and (flows := flows_in(given)):
                return self._flow(call, flows)
            case _ if is_layer(call.name):
                self.take(given)
                return self._made(call)
        return call

    def _contents(self, items: list[Any]) -> list[Any]:
        """A Sequential's layers. A pair is a name and a layer."""
        layers = []
        for item in items:
            if isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str):
                name, item = item
                if isinstance(item, Call):
                    item.keywords["name"] = name
            layers.append(item)
        return self.take(layers)

    def _made(self, made: Any) -> Any:
        self.loose[made] = None
        self.made += 1
        return made

    def _flow(self, call: Call, sources: list[Flow]) -> Flow:
        self.last_flow = Flow(call, tuple(sources))
        return self.last_flow

    def apply(self, callee: Any, args: list[Any], keywords: dict[str, Any], line: int) -> Any:
        self.step()
        flows = flows_in([*args, *keywords.values()])
        match callee:
            case Function():
                return self._enter(callee, args, keywords)
            case Class(definition, scope):
                module = Module({}, line)
                inner = dict(scope)
                self.follow(definition.body, inner)
                module.attributes = {k: v for k, v in inner.items() if scope.get(k) is not v}
                if isinstance(start := self.attribute(module, "__init__", {}), Function):
                    self._enter(start, args, keywords)
                is_network = {"forward", "call"} & set(module.attributes) or any(
                    ast.unparse(base).endswith("Module") for base in definition.bases
                )
                return self._made(module) if is_network else module
            case Call() if flows or (is_layer(callee.name) and args):
                self.take([callee])
                unset = Flow(Call("unset", args[:1], {}, line))
                return self._flow(callee, flows or [unset])
            case Module() if flows:
                self.take([callee])
                for name in ("forward", "call"):
                    if isinstance(method := self.attribute(callee, name, {}), Function):
                        return self._enter(method, args, keywords)
                text = "There is no forward method, so the layers are taken in the order written."
                self.problems.append(Problem(callee.line, text))
                parts = [part for part in callee.attributes.values() if is_part(part)]
                return self.apply(Chain(parts, line), args, keywords, line)
            case Chain() if flows:
                self.take([callee])
                flow: Any = flows[0]
                for item in callee.items:
                    flow = self.apply(item, [flow], {}, callee.line)
                return flow
            case Flow(call, ()) if flows:  # An Input among a Sequential's layers.
                return self._flow(call, flows)
        if flows:
            name = repr(callee)[:60] if isinstance(callee, Unknown | str) else "this"
            line = callee.line or line if isinstance(callee, Unknown) else line
            return self._flow(Call(name, [], {}, line), flows)
        return Unknown("a result")

    def _enter(self, function: Function, args: list[Any], keywords: dict[str, Any]) -> Any:
        declared = function.definition.args
        names = [argument.arg for argument in (*declared.posonlyargs, *declared.args)]
        scope = {k: v for k, v in function.scope.items() if k != RESULT}
        self.step(len(scope) // 20)
        defaults = [
            *zip(reversed(names), reversed(declared.defaults), strict=False),
            *zip((a.arg for a in declared.kwonlyargs), declared.kw_defaults, strict=True),
        ]
        scope |= {name: Unknown(name) for name in names}
        scope |= {name: self.value(node, function.scope) for name, node in defaults if node}
        scope |= dict(zip(names, [*function.bound, *args], strict=False)) | keywords
        if declared.kwarg:
            scope[declared.kwarg.arg] = {k: v for k, v in keywords.items() if k not in names}
        self.follow(function.definition.body, scope)
        return scope.get(RESULT)


def is_part(value: Any) -> bool:
    return isinstance(value, Chain | Module) or (isinstance(value, Call) and is_layer(value.name))


def _is_item(value: Any) -> bool:
    return is_part(value) or (isinstance(value, Flow) and not value.sources)


def _mentions_layers(block: ast.stmt, scope: Scope) -> bool:
    names = [ast.unparse(node.func) for node in ast.walk(block) if isinstance(node, ast.Call)]
    used = [scope.get(node.id) for node in ast.walk(block) if isinstance(node, ast.Name)]
    return any(is_layer(name) or name.endswith((".add", ".add_module")) for name in names) or any(
        isinstance(value, Flow | Class) for value in used
    )


def _jumps(loop: ast.stmt) -> bool:
    return any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(loop))
