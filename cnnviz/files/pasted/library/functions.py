"""Calls of anything that the code does not define. Any that may change the model is a problem."""

import ast
from collections.abc import Callable
from typing import Any

from cnnviz.files.interop.keras.layers import OTHER_NAMES
from cnnviz.files.pasted.calls import BATCH, Call, Keywords, Numbers, Origin, Unknown
from cnnviz.files.pasted.library import harmless
from cnnviz.files.pasted.library.arrays import array_method, blank, make_array, operate_on_arrays
from cnnviz.files.pasted.library.names import CONTAINERS, Imports, makes_layer
from cnnviz.files.pasted.library.parts import Parts
from cnnviz.files.pasted.library.passes import Apply, Passes
from cnnviz.files.pasted.library.standard import StandardLibrary
from cnnviz.files.pasted.python.constants import ARITHMETIC, NOT_KNOWN, call_builtin, is_plain
from cnnviz.files.pasted.recording import LayerLog
from cnnviz.files.pasted.tensors.layers import INPUTS
from cnnviz.files.pasted.tensors.settings import arguments_of, by_name
from cnnviz.files.pasted.values import (
    Chain,
    Class,
    Graph,
    Instance,
    Method,
    Scope,
    Super,
    Tensor,
    history,
    is_in_model,
    is_part,
    tensors_in,
    within,
)

# The classes of which every model and layer is one.
BASES = ("Module", "LightningModule", "Model", "Layer")
# Python's functions that only hand on some part of what they are given.
HANDING_ON = "list tuple enumerate zip reversed next iter getattr hasattr isinstance"


class Library:
    def __init__(
        self,
        found: LayerLog,
        imports: Imports,
        apply: Apply,
        attribute: Callable[[Any, str, int], Any],
    ) -> None:
        """`apply` and `attribute` lead back to the interpreter, for what the code defines."""
        self.found, self.imports = found, imports
        self.passes = Passes(found, apply)
        self.parts = Parts(found, self.passes)
        self.data_format = "channels_last"
        self.standard = StandardLibrary(self.parts, imports, attribute)

    def new_instance(self, of: Class, line: int) -> Instance:
        instance = Instance(line, of)
        for base in of.library_bases:
            framework = self.imports.framework_of(base)
            if base.last_name in CONTAINERS and framework:
                instance.base = Chain(line, base.last_name, framework)
            if instance.base or makes_layer(base, framework) or base.last_name in BASES:
                instance.framework = framework or self.imports.framework
        if of.forward:
            instance.framework = "torch" if of.find("forward") else "keras"
        return instance

    def attribute(self, owner: Any, name: str, line: int) -> Any:
        if isinstance(owner, Super):
            return Method(owner.instance, name)
        if is_part(owner):
            return self.parts.attribute(owner, name, line)
        match owner, name:
            case Tensor(), "shape":
                return _shape(owner)
            case Tensor(), "ndim":
                return len(owner.signal.sides) + 1
            case Tensor(), "data" | "T" | "mT":
                return self._on_tensors(
                    Call("detach" if name == "data" else name, [owner], {}, line, "torch")
                )
            case Tensor() | Numbers(), "device" | "dtype" | "is_cuda" | "grad" | "requires_grad":
                return Unknown(f"….{name}")
            case Numbers(), "shape" | "ndim":
                return getattr(owner.values, name)
            case Numbers(), "data":
                return owner
            case Tensor() | Numbers(), _:
                return Method(owner, name)
            case (Tensor() as values, Unknown()), "values":
                return values
            case Class(definition), "__name__":
                return definition.name
            case Unknown(), "__name__" if owner.is_from_framework:
                return owner.last_name
            case Unknown(text, origin), _ if owner.is_name:
                return Unknown(f"{text}.{name}"[-200:], origin, line)
        if (is_in_model(owner) or isinstance(owner, Method)) and name not in harmless.DESCRIBING:
            return Unknown(f"….{name}", Origin.MODEL, line)
        return Unknown(
            f"{owner!r}.{name}"[-80:] if isinstance(owner, Call | Unknown) else f"….{name}",
            line=line,
        )

    def item(self, owner: Any, index: Any, line: int) -> Any:
        if isinstance(owner, Tensor):
            return self._on_tensors(
                Call("slicing", [owner, index], {}, line, self._framework(owner))
            )
        if isinstance(owner, Numbers):
            return array_method(owner, Call("slicing", [index], {}, line))
        if isinstance(owner, Method):
            return Unknown(f"{owner.name}[…]", Origin.MODEL, line)
        return self.parts.item(owner, index, line)

    def operate(self, left: Any, sign: ast.AST, right: Any, line: int) -> Any:
        tensors = [side for side in (left, right) if isinstance(side, Tensor)]
        if tensors and (type(sign) in ARITHMETIC or not isinstance(sign, ast.Is | ast.IsNot)):
            name = f"operator.{type(sign).__name__}"
            return self.passes.operate(
                Call(name, [left, right], {}, line, self._framework(tensors[0]))
            )
        compares = isinstance(sign, ast.Eq | ast.NotEq | ast.Is | ast.IsNot)
        if compares and _is_class(left) and _is_class(right):
            names = [
                side.last_name if isinstance(side, Unknown) else side for side in (left, right)
            ]
            names = [OTHER_NAMES.get(name, name) for name in names]
            return (names[0] == names[1]) == isinstance(sign, ast.Eq | ast.Is)
        if isinstance(left, Numbers) or isinstance(right, Numbers):
            return operate_on_arrays(left, sign, right)
        if isinstance(left, Chain) and isinstance(right, Chain) and isinstance(sign, ast.Add):
            self.found.claim([left, right])
            layers = [*left.layers.values(), *right.layers.values()]
            return self._chain(Call(left.kind, [layers], {}, line, left.framework))
        if isinstance(left, Chain) or isinstance(right, Chain):
            return self.parts.not_understood(Call(type(sign).__name__, [], {}, line), [left, right])
        return NOT_KNOWN

    def apply(self, callee: Any, args: list[Any], keywords: Keywords, line: int) -> Any:
        """Calls anything but the code's own functions and classes."""
        tensors = tensors_in([args, keywords])
        match callee:
            case Unknown():
                return self.call(callee, args, keywords, callee.line or line)
            case Method(Tensor() as owner, name):
                return self._on_tensors(
                    Call(name, [owner, *args], keywords, line, self._framework(owner))
                )
            case Method(Numbers() as owner, name) if not tensors:
                result = array_method(owner, Call(name, args, keywords, line))
                return Unknown(f"{name}(…)") if result is NOT_KNOWN else result
            case Method(Instance() as owner, "__init__") if not isinstance(owner.base, Chain):
                return self._start_base(owner, args, keywords, line)
            case Method(owner, name) if is_part(owner):
                return self.parts.method(owner, Call(name, args, keywords, line))
            case Tensor(sources=()) if tensors:  # An Input among a Sequential's layers.
                return self.passes.through(callee.call, args, keywords, line)
            case _ if is_part(callee):
                return self.passes.through(callee, args, keywords, line)
        name = callee.name if isinstance(callee, Call | Method) else f"a {type(callee).__name__}"
        line = callee.line if isinstance(callee, Call) else line
        return self.call(Unknown(name), args, keywords, line)

    def call(
        self,
        callee: Unknown,
        args: list[Any],
        keywords: Keywords,
        line: int,
        scope: Scope | None = None,
    ) -> Any:
        framework = self.imports.framework_of(callee)
        call = Call(callee.text, args, keywords, line, framework, makes_layer(callee, framework))
        self.found.calls.append(call)
        if callee.is_name:
            for special in (call_builtin, self.standard.call, make_array, self._framework_call):
                if (result := special(call)) is not NOT_KNOWN:
                    return self.found.counted(result)
        if call.kind in ("add_argument", "parse_args", "parse_known_args"):
            return self.standard.argparse(call)
        if scope and call.kind == "add" and callee.origin is Origin.UNSET and _is_one_layer(args):
            # The paste begins after the line that makes the model.
            chain = self._chain(Call("Sequential", [args], {}, line, "keras"))
            scope.set(callee.text.removesuffix(".add"), chain)
            return chain
        parts = [each for each in within(call.given) if is_part(each) or is_in_model(each)]
        if tensors_in(call.given) and not parts:
            return self._on_tensors(call)
        if is_in_model(callee):
            only_looks = harmless.LOOKING_METHODS.fullmatch(call.kind)
            is_method = callee.text.startswith("….")
            if is_method and not (only_looks or call.kind in harmless.SAME_MODEL):
                return self.parts.not_understood(call, None)
            return Unknown(f"{call.kind}(…)")
        return self._given_parts(call, parts) if parts else call

    def _framework(self, tensor: Tensor) -> str:
        return tensor.call.framework or self.imports.framework

    def _given_parts(self, call: Call, parts: list[Any]) -> Any:
        wraps = call.kind in harmless.WRAPPING and call.framework
        if wraps or harmless.LOOKING_FUNCTIONS.fullmatch(call.kind):
            self.parts.note_example(parts[0], call)
            return parts[0] if call.kind in harmless.WRAPPING else Unknown(f"{call.kind}(…)")
        if call.name in HANDING_ON.split():
            return Unknown(f"{call.kind}(…)", Origin.MODEL)
        result = self.parts.not_understood(call, parts)
        # Such as weight_norm(nn.Conv2d(…)), where the layer is still worth having.
        return parts[0] if call.args[:1] == parts and not tensors_in(call.given) else result

    def _on_tensors(self, call: Call) -> Any:
        tensor = tensors_in(call.given)[0]
        shape = _shape(tensor)
        rank = len(shape) if isinstance(shape, tuple) else 0
        match call.kind, call.given[1:]:
            case "size" | "shape" | "int_shape" | "get_shape", []:
                return shape
            case "size", [int(axis)] if -rank <= axis < rank:
                return shape[axis]
            case "dim" | "ndimension" | "ndim", []:
                return len(tensor.signal.sides) + 1
            case "len", [] if rank and call.given[0] is tensor:
                return shape[0]
            case "print" | "size" | "len" | "isinstance" | "register_hook" | "retain_grad", _:
                return Unknown(f"{call.kind}(…)")
            case "numel" | "nelement", []:
                batch = tensor.signal.layout.batch
                return batch * tensor.signal.layout.size if batch else Unknown("numel()")
        result = self.passes.operate(call)
        if result.signal.is_left_out and rank and call.given[0] is tensor:
            # Such as x[0] or x.view(-1), which are used only to measure the tensor.
            is_first = call.kind == "slicing" and call.args[1] == 0
            if tensor.is_example or is_first:
                whole = blank([tensor.signal.layout.batch or 1, *tensor.signal.sides])
                measured = array_method(
                    whole, Call(call.kind, call.args[1:], call.keywords, call.line)
                )
                if isinstance(measured, Numbers) and measured is not whole:
                    return measured
                return tensor if measured is whole else result
        has_axis = len(call.given) > 1 and len(result.sources) == 1
        if (call.kind, call.framework) == ("max", "torch") and has_axis:
            return result, Unknown("the places of the largest")
        return result

    def _framework_call(self, call: Call) -> Any:
        if not call.framework:
            return NOT_KNOWN
        match call.kind, call.args:
            case kind, _ if kind in CONTAINERS:
                return self._chain(call)
            case "Model" | "Functional", _ if graph := self._graph(call):
                return self.found.made(graph)
            case "Input", _:
                settings = by_name(call)
                whole = settings.get("batch_shape")
                start = Call("Input", [], {"data_format": self.data_format}, call.line, "keras")
                tensor = self.passes.start(
                    start, whole[1:] if isinstance(whole, tuple) else settings.get("shape")
                )
                tensor.call = call
                return tensor
            case "get", [str(name)] if call.name.endswith("activations.get"):
                return Unknown(f"keras.activations.{name}", Origin.IMPORTED, call.line)
            case "set_image_data_format" | "set_image_dim_ordering", [str(name)]:
                self.data_format = {"th": "channels_first", "tf": "channels_last"}.get(name, name)
                return None
            case "image_data_format", []:
                return self.data_format
            case "Variable" | "Buffer", [Numbers() as numbers] if call.framework == "torch":
                return numbers
            case "Size", [sides] if is_plain(sides):
                return tuple(sides)
            case _ if call.makes_layer:
                self.found.claim(call.given)
                takes_format = "data_format" in (arguments_of(call.framework, call.kind) or ())
                if takes_format and by_name(call).get("data_format") is None:
                    call.keywords["data_format"] = self.data_format
                return self.found.made(call)
        return NOT_KNOWN

    def _chain(self, call: Call) -> Any:
        return self.found.made(self.parts.fill(Chain(call.line, call.kind, call.framework), call))

    def _graph(self, call: Call) -> Graph | None:
        given = dict(zip(("inputs", "outputs"), call.args, strict=False)) | call.keywords
        inputs, outputs = (given.get(f"{end}s", given.get(end)) for end in ("input", "output"))
        ends = tensors_in(outputs)
        if not ends or not all(isinstance(each, Tensor) for each in within(outputs)):
            text = "Model: what it is to give is not understood, so it is left out."
            self.found.report(call.line, text)
            return None
        outputs = ends[0] if isinstance(outputs, list | tuple) and len(ends) == 1 else outputs
        tensors = history(ends, tensors_in(inputs))
        # In a few lines out of a longer program, the input is a name that is not set.
        starts = tensors_in(inputs) or [each for each in tensors if not each.sources][:1]
        if is_in_model(inputs):
            self.found.report(
                call.line, "Model: its input is not understood, so it reads the picture."
            )
        self.found.claim([each.call for each in tensors])
        self.found.claim(
            [self.passes.makers.get(each, ())[:1] for each in tensors if each not in starts]
        )
        return Graph(call.line, starts, outputs)

    def _start_base(
        self, instance: Instance, args: list[Any], keywords: Keywords, line: int
    ) -> None:
        """What super().__init__(…) does, in a class that derives from a layer or from Model."""
        for base in instance.of.library_bases:
            framework = self.imports.framework_of(base)
            if makes_layer(base, framework):
                instance.base = self.call(base, args, keywords, line)
                self.found.claim(instance.base)
            elif base.last_name == "Model" and tensors_in([args, keywords]):
                instance.base = self._graph(Call(base.text, args, keywords, line, framework))


def _shape(tensor: Tensor) -> Any:
    if tensor.signal.is_left_out:
        return Unknown("the shape of a tensor that is not understood")
    return (tensor.signal.layout.batch or BATCH, *tensor.signal.sides)


def _is_class(value: Any) -> bool:
    return isinstance(value, Class) or (isinstance(value, Unknown) and value.is_framework_class)


def _is_one_layer(args: list[Any]) -> bool:
    match args:
        case [Tensor(call, sources=())]:
            return call.kind in INPUTS
    return len(args) == 1 and is_part(args[0])
