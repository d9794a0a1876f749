"""Following calls, to see which layers they make and how they join them."""

import ast
from typing import Any

from cnnviz.files.pasted.blocks import CHANGING
from cnnviz.files.pasted.constants import NOT_KNOWN, call_builtin, call_method
from cnnviz.files.pasted.expressions import attribute, own_attribute, quote
from cnnviz.files.pasted.signatures import INPUTS, LOOKING, UNSET, is_layer
from cnnviz.files.pasted.statements import Statements
from cnnviz.files.pasted.values import (
    Call,
    Chain,
    Class,
    Function,
    Graph,
    Instance,
    Keywords,
    Partial,
    Scope,
    Super,
    Tensor,
    Unknown,
    holds_parts,
    is_part,
    items_of,
    tensors_in,
)

# Methods of a model or layer that give the same one back.
UNCHANGING = ("to", "cuda", "cpu", "eval", "train", "float", "double", "apply")


class Follower(Statements):
    def __init__(self) -> None:
        super().__init__()
        # Every call of something that the code does not define.
        self.calls: list[Call] = []
        # The code's own functions and classes that have been called.
        self.used: set[ast.stmt] = set()
        self.data_format = "channels_last"

    def call(self, node: ast.Call, scope: Scope) -> Any:
        owner = None
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value, scope)
            callee = attribute(owner, node.func.attr, scope)
            if own_attribute(owner, node.func.attr) is not NOT_KNOWN:
                owner = None
        else:
            callee = self.value(node.func, scope)
        args, keywords = self.values(node.args, scope), self._keywords(node, scope)
        if not isinstance(callee, Unknown):
            return self.apply(callee, args, keywords, node.lineno)
        call = Call(callee.text, args, keywords, node.lineno)
        if call.name == "super":
            return scope.get("super()", call)
        if isinstance(owner, Unknown) and call.kind == "add" and _is_one_layer(args):
            # The paste begins after the line that makes the model.
            chain = self._made(Chain(call.line))
            scope.set(owner.text, chain)
            owner = chain
        if isinstance(owner, Tensor):
            call.args.insert(0, owner)
        elif isinstance(owner, list | dict):
            return self._container_method(owner, call)
        elif isinstance(owner, Instance | Super) or is_part(owner):
            return self._model_method(owner.instance if isinstance(owner, Super) else owner, call)
        return self._library_call(call)

    def apply(self, callee: Any, args: list[Any], keywords: Keywords, line: int) -> Any:
        self.step()
        tensors = tensors_in([*args, *keywords.values()])
        match callee:
            case Partial():
                args, keywords = [*callee.args, *args], callee.keywords | keywords
                return self.apply(callee.callee, args, keywords, line)
            case Function():
                return self._enter(callee, args, keywords)
            case Class():
                return self._construct(callee, args, keywords, line)
            case Unknown():
                if tensors and callee.line:  # A name among a Sequential's layers.
                    line = callee.line
                return self._library_call(Call(callee.text, args, keywords, line))
            case Call() if is_part(callee) and args and not tensors:
                tensors = [Tensor(Call(UNSET, args[:1], {}, line))]
        if not tensors:
            return Unknown("a result")
        self.claim(callee)
        return self._pass_through(callee, tensors, args, keywords, line)

    def _pass_through(
        self, part: Any, tensors: list[Tensor], args: list[Any], keywords: Keywords, line: int
    ) -> Any:
        match part:
            case Call(args=[Function() as function]) if part.kind == "Lambda":
                start = self.new_tensor(Call("Identity", [], part.keywords, part.line), tensors[:1])
                return self.apply(function, [start if len(tensors) == 1 else tensors], {}, line)
            case Call():
                return self.new_tensor(part, tensors)
            case Tensor(call, sources=()):  # An Input among a Sequential's layers.
                return self.new_tensor(call, tensors)
            case Chain():
                result: Any = tensors[0]
                for item in list(part.items):
                    result = self.apply(item, [result], {}, part.line)
                return result
            case Graph():
                copies: dict[Tensor, Tensor] = {}
                for tensor in self.counted(part.output.history()):
                    sources = [copies[source] for source in tensor.sources]
                    copies[tensor] = self.new_tensor(tensor.call, sources or tensors)
                return copies[part.output]
            case Instance():
                return self._forward(part, args, keywords, line)
        return self.new_tensor(Call(f"a {type(part).__name__}", [], {}, line), tensors)

    def _forward(self, instance: Instance, args: list[Any], keywords: Keywords, line: int) -> Any:
        if instance.of.find("call") and (build := instance.of.find("build")):
            if "built" not in instance.attributes:  # Keras builds a layer before its first call.
                self.apply(build, [instance], {}, line)
            instance.attributes["built"] = True
        for name in ("forward", "call", "__call__"):
            if method := instance.of.find(name):
                self.updates_tensors_in_place = name == "forward"
                # Keras sets it, so its default says nothing.
                keywords = {"training": Unknown("training")} | keywords
                return self.apply(method, [instance, *args], keywords, line)
        chain = instance.chain
        if chain is None:
            text = "There is no forward method, so the layers are taken in the order written."
            self.report(instance.line, text)
            chain = Chain(line, [part for part in instance.attributes.values() if is_part(part)])
        return self.apply(chain, args, keywords, line)

    def _keywords(self, node: ast.Call, scope: Scope) -> Keywords:
        keywords = {}
        for keyword in node.keywords:
            value = self.value(keyword.value, scope)
            if keyword.arg is None and isinstance(value, dict):
                keywords.update({str(key): each for key, each in self.counted(value).items()})
            else:
                keywords[keyword.arg or "**"] = value
        return keywords

    def _container_method(self, owner: list[Any] | dict[Any, Any], call: Call) -> Any:
        result = call_method(owner, call)
        self.counted(owner)
        if result is NOT_KNOWN and call.kind in CHANGING:
            self.report(call.line, f"{call.kind}(…) is not understood.")
        return result

    def _model_method(self, model: Any, call: Call) -> Any:
        """One that the model has from its library."""
        self.calls.append(call)
        chain = model.chain if isinstance(model, Instance) else model
        tensors = tensors_in(call.args)
        match call.kind, call.given:
            case kind, _ if kind in UNCHANGING:
                return model
            case "add_module", [str(name), layer] if isinstance(model, Instance):
                self.set_attribute(model, name, layer)
            case "add_module", [name, layer] if isinstance(chain, Chain):
                self.add_to_chain(chain, layer, name)
            case "add" | "append", [layer] if isinstance(chain, Chain):
                self.add_to_chain(chain, layer)
                return model
            case "extend" | "__init__", _ if isinstance(chain, Chain):
                self._fill(chain, call)
            case "children", [] if isinstance(chain, Chain):
                return self.counted(list(chain.items))
            case "forward" | "call", _ if tensors and isinstance(chain, Chain | Call):
                return self.apply(chain, call.args, call.keywords, call.line)
            case kind, _ if kind in CHANGING or tensors:
                self.report(call.line, f"{kind}(…) is not understood.")
                return tensors[0] if tensors else call
        return call

    def _library_call(self, call: Call) -> Any:
        self.calls.append(call)
        if (result := call_builtin(call)) is not NOT_KNOWN:
            return self.counted(result)
        outputs = tensors_in([call.keywords.get("outputs"), *call.args[1:2]])
        match call.kind, call.args:
            case "Sequential" | "sequential" | "ModuleList", _:
                return self._made(self._fill(Chain(call.line), call))
            case "Model", _ if outputs:
                if len(outputs) > 1:
                    self.report(call.line, "Only the first output is kept.")
                return self._made(Graph(call.line, outputs[0]))
            case "partial", [callee, *args]:
                return Partial(callee, args, call.keywords)
            case "cast", [_, value] if call.name == "typing.cast":
                return value
            case "hasattr", [Instance() as owner, str(name)]:
                return name in owner.attributes or owner.of.find(name) is not None
            case "getattr", [owner, str(name)]:
                return attribute(owner, name, Scope())
            case "setattr", [Instance() as owner, str(name), value]:
                self.set_attribute(owner, name, value)
            case "get", [str(name)] if call.name.endswith("activations.get"):
                return Unknown(f"activations.{name}", call.line)
            case "set_image_data_format" | "set_image_dim_ordering", [str(name)]:
                self.data_format = {"th": "channels_first", "tf": "channels_last"}.get(name, name)
            case "image_data_format", []:
                return self.data_format
            case kind, _ if kind in INPUTS:
                return Tensor(call)
            case kind, _ if kind not in LOOKING and (tensors := tensors_in(call.given)):
                return self.new_tensor(call, tensors)
            case _ if is_layer(call.name):
                for value in call.given:
                    self.claim(value)
                return self._made(call)
        return call

    def _fill(self, chain: Chain, call: Call) -> Chain:
        """From layers one by one, a list of them, or a dictionary of them by name."""
        given = call.args or [call.keywords.get("layers") or call.keywords.get("modules") or []]
        if isinstance(given[0], dict):
            for name, layer in given[0].items():
                self.add_to_chain(chain, layer, name)
            return chain
        layers = list(given[0]) if isinstance(given[0], list | tuple) else given
        for layer in layers:
            if not isinstance(layer, str):  # Keras takes the model's name here too.
                self.add_to_chain(chain, layer)
        return chain

    def _made(self, made: Any) -> Any:
        self.unclaimed[made] = None
        return made

    def _construct(self, of: Class, args: list[Any], keywords: Keywords, line: int) -> Instance:
        self.used.update(each.definition for each in (of, *of.ancestors))
        instance = Instance(line, of, chain=Chain(line) if of.is_a("Sequential") else None)
        if start := of.find("__init__"):
            self.apply(start, [instance, *args], keywords, line)
        elif instance.chain:
            self._fill(instance.chain, Call("Sequential", args, keywords, line))
        else:  # A data class.
            declared = (node for node in of.definition.body if isinstance(node, ast.AnnAssign))
            fields = [quote(node.target) for node in declared]
            instance.attributes = dict(zip(fields, args, strict=False)) | keywords
        if of.is_network:
            self._made(instance)
        return instance

    def _enter(self, function: Function, args: list[Any], keywords: Keywords) -> Any:
        self.used.add(function.definition)
        scope = Scope(function.scope, self._arguments(function, args, keywords))
        if function.owner:
            self.used.add(function.owner.definition)
            if args and isinstance(args[0], Instance):
                scope.set("super()", Super(args[0], function.owner))
        self.follow(function.definition.body, scope)
        if scope.may_have_returned is None:
            return scope.result
        if tensors_in([scope.result, *(items_of(scope.result) or [])]) or holds_parts(scope.result):
            self.report_block(scope.may_have_returned)
            return scope.result
        return Unknown(f"{function.definition.name}(…)")

    def _arguments(self, function: Function, args: list[Any], keywords: Keywords) -> Keywords:
        declared = function.definition.args
        in_order = [argument.arg for argument in (*declared.posonlyargs, *declared.args)]
        by_name = [argument.arg for argument in declared.kwonlyargs]
        bound: Keywords = {name: Unknown(name) for name in in_order + by_name}
        if "**" not in keywords:  # Any of them might be among those, in place of its default.
            with_defaults = in_order[len(in_order) - len(declared.defaults) :] + by_name
            defaults = [*declared.defaults, *declared.kw_defaults]
            for name, default in zip(with_defaults, defaults, strict=True):
                if default:
                    bound[name] = self.value(default, function.scope)
        others = {name: value for name, value in keywords.items() if name not in bound}
        bound |= {name: value for name, value in keywords.items() if name in bound}
        bound |= dict(zip(in_order, args, strict=False))
        if declared.vararg:
            bound[declared.vararg.arg] = tuple(args[len(in_order) :])
        if declared.kwarg:
            bound[declared.kwarg.arg] = others
        return bound


def _is_one_layer(args: list[Any]) -> bool:
    match args:
        case [Tensor(call, sources=())]:
            return call.kind in INPUTS
    return len(args) == 1 and is_part(args[0])
