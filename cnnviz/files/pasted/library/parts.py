"""The attributes and methods that layers and models have from their library."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from cnnviz.files.pasted.calls import Call, LayerWeights, Numbers, Origin, Unknown
from cnnviz.files.pasted.library import harmless
from cnnviz.files.pasted.library.arrays import blank
from cnnviz.files.pasted.library.keras_models import KerasModels
from cnnviz.files.pasted.library.names import CONTAINERS
from cnnviz.files.pasted.library.passes import Passes, map_tensors
from cnnviz.files.pasted.problems import Aside, Problem
from cnnviz.files.pasted.python.constants import FAULTS, NOT_KNOWN, is_plain
from cnnviz.files.pasted.recording import LayerLog
from cnnviz.files.pasted.tensors.settings import by_name, is_setting, kind_of
from cnnviz.files.pasted.values import (
    UNKNOWN_REST,
    Chain,
    Graph,
    Instance,
    Method,
    Tensor,
    base_of,
    children,
    is_in_model,
    is_part,
    items_of,
    tensors_in,
)

FOREIGN = (
    "{} is part of a model that is not written out here. Only the layers written here can be read."
)
ENDS = ("input", "inputs", "output", "outputs", "input_shape", "output_shape")


class Parts:
    def __init__(self, found: LayerLog, passes: Passes) -> None:
        self.found, self.passes = found, passes
        self.keras = KerasModels(found, passes)

    def attribute(self, part: Any, name: str, line: int) -> Any:
        base = base_of(part)
        if name in children(part):
            return children(part)[name]
        if name in harmless.WRAPPED:
            return part
        if name == "__class__":
            return class_of(part)
        if name == "training":
            return Unknown("training")
        # PyTorch turns other settings, such as a kernel's size, into pairs.
        is_width = name.endswith(("channels", "features"))
        is_kept = is_width or getattr(base, "framework", "") == "keras"
        if isinstance(base, Call) and is_kept and is_setting(by_name(base).get(name, NOT_KNOWN)):
            return by_name(base)[name]
        if name == "layers" and isinstance(base, Chain | Graph):
            return self.keras.layers(base)
        whole = base if isinstance(base, Chain | Graph) else part
        if name in ENDS and (ends := self.keras.ends(whole)):
            end = ends[name.startswith("output")]
            if name.endswith("shape"):
                return map_tensors(end, lambda tensor: (None, *tensor.signal.sides))
            return tensors_in(end) if name.endswith("s") else end
        if name in harmless.WEIGHTS and isinstance(base, Call):
            return LayerWeights(name, layer=base.tied.get(name, base))
        if name in harmless.DESCRIBING:
            return Unknown(f"….{name}")
        return Method(part, name)

    def item(self, part: Any, index: Any, line: int) -> Any:
        if not isinstance(chain := base_of(part), Chain):
            return NOT_KNOWN
        entries = list(chain.layers.items())
        with suppress(*FAULTS):
            if isinstance(index, str):
                return chain.layers[index]
            if isinstance(index, slice) and is_plain([index.start, index.stop, index.step]):
                return replace(chain, line=line, layers=dict(self.found.counted(entries[index])))
            if isinstance(index, int) and items_of(chain) is not None:
                return entries[index][1]
        return NOT_KNOWN

    def set_attribute(self, owner: Any, name: str, value: Any, target: str, line: int) -> None:
        if isinstance(owner, Instance) and not isinstance(owner.base, Call | Graph):
            if owner.framework:
                self.found.claim(value)
            if owner.base and (is_part(value) or name in owner.base.layers):
                owner.base.layers[name] = value
            owner.attributes[name] = value
        elif isinstance(owner, Chain) and (is_part(value) or name in owner.layers):
            self.add(owner, value, name)
        elif isinstance(owner, Tensor | Numbers):
            if name not in harmless.NOT_STRUCTURE:
                self.set_item(owner, name, value, target, line)
        elif is_part(owner) or is_in_model(owner) or isinstance(owner, Method):
            is_tied = isinstance(value, LayerWeights) and value.text == name and value.layer
            if is_tied and isinstance(layer := base_of(owner), Call):
                layer.tied[name] = value.layer
            elif _changes_layers(owner, name, value):
                self._report_change(owner, target, line)
            elif isinstance(owner, Instance):
                self.found.claim(value)
                owner.attributes[name] = value
        elif isinstance(owner, Unknown) and owner.is_framework_class:
            self._report_change(None, target, line)
        elif is_part(value) and not target.startswith("self."):
            self.found.problems.append((Aside(line, FOREIGN.format(target)), None))

    def set_item(self, owner: Any, key: Any, value: Any, target: str, line: int) -> None:
        chain = base_of(owner)
        if isinstance(chain, Chain) and (name := _entry(chain, key)) is not None:
            self.add(chain, value, name)
        elif isinstance(owner, Tensor):
            problem = Problem(line, f"The change to {target} is left out.")
            self.passes.overwrite(owner, self.passes.noted(self.passes.latest(owner), problem))
        elif isinstance(owner, Numbers):
            owner.values = blank(owner.values.shape).values
        elif is_part(owner) or is_in_model(owner) or isinstance(owner, Method):
            self._report_change(owner, target, line)
        elif is_part(value):
            self.found.problems.append((Aside(line, FOREIGN.format(target)), None))

    def add(self, chain: Chain, layer: Any, name: Any = None) -> None:
        """As in PyTorch, a name that is used again replaces the earlier layer."""
        self.found.step()
        self.found.claim(layer)
        chain.layers[name if isinstance(name, str) else str(len(chain.layers))] = layer

    def fill(self, chain: Chain, call: Call) -> Chain:
        """From layers one by one, a list of them, or a dictionary of them by name."""
        given = call.args or [call.keywords.get("layers") or call.keywords.get("modules") or []]
        entries: Any = given
        if chain.kind == "ModuleDict" and isinstance(given[0], list):
            with suppress(*FAULTS):
                given = [dict(given[0])]
        if isinstance(given[0], dict):
            for name, layer in given[0].items():
                self.add(chain, layer, str(name))
            return chain
        takes_list = chain.kind != "Sequential" or call.kind == "extend"
        if isinstance(given[0], list | tuple) or (takes_list and items_of(given[0]) is not None):
            entries = given[0] if isinstance(given[0], list | tuple) else items_of(given[0])
        elif takes_list:
            entries = [given[0], UNKNOWN_REST]
        for layer in entries:
            if not isinstance(layer, str):  # Keras takes the model's name here too.
                self.add(chain, layer)
        return chain

    def method(self, part: Any, call: Call) -> Any:
        base = base_of(part)
        if isinstance(base, Chain) and (result := self._chain_method(base, call)) is not NOT_KNOWN:
            return part if result is base else result
        match call.kind, call.given:
            case kind, _ if kind in harmless.SAME_MODEL:
                return part
            case "add_module" | "register_module", [str(name), layer] if not isinstance(base, Call):
                self.set_attribute(part, name, layer, name, call.line)
            case "register_buffer", [str(name), value, *_] if isinstance(part, Instance):
                part.attributes[name] = value
            case "forward" | "call" | "__call__", _ if isinstance(part, Instance):
                if call.kind == "__call__" and (method := part.of.forward):
                    return self.passes.apply(method, [part, *call.args], call.keywords, call.line)
                if not tensors_in(call.args):
                    return call
                return self.passes.forward(part, call.args, call.keywords, call.line)
            case "forward" | "call" | "__call__", _:
                return self.passes.through(part, call.args, call.keywords, call.line)
            case "children" | "named_children" | "modules" | "named_modules", []:
                found = named_modules(part) if "modules" in call.kind else children(part)
                names = {each: name for name, each in reversed(found.items()) if is_part(each)}
                pairs = [
                    (name, each)
                    for name, each in found.items()
                    if not is_part(each) or names[each] == name
                ]
                return self.found.counted(
                    [pair if "named" in call.kind else pair[1] for pair in pairs]
                )
            case "get_submodule", [str(name)] if name in named_modules(part):
                return named_modules(part)[name]
            case "get_layer", _:
                return self.keras.get_layer(part, call)
            case "apply", [function]:
                for each in dict.fromkeys(filter(is_part, named_modules(part).values())):
                    self.passes.apply(function, [each], {}, call.line)
                return part
            case kind, [hook] if kind.endswith("_hook") and self._only_looks(hook, part, call):
                pass
            case kind, _ if harmless.LOOKING_METHODS.fullmatch(kind) and not tensors_in(call.given):
                self.note_example(part, call)
                self.found.calls.append(Call(kind, [part, *call.args], call.keywords, call.line))
                return self.found.calls[-1]
            case _:
                return self.not_understood(call, part)
        return Unknown(f"{call.kind}(…)")

    def not_understood(self, call: Call, about: Any) -> Any:
        text = f"{call.kind}(…) may change the model, and is not understood. It is left out."
        self.found.report(call.line, text, about)
        tensors = tensors_in(call.given)
        return tensors[0] if tensors else Unknown(f"{call.kind}(…)", Origin.MODEL)

    def note_example(self, part: Any, call: Call) -> None:
        """From summary(model, (1, 28, 28)), model.build(…) or torch.onnx.export(model, x)."""
        for value in call.given:
            value = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
            sides: Any = value.values.shape[1:] if isinstance(value, Numbers) else None
            if call.kind in ("summary", "build") and isinstance(value, list | tuple):
                # torchsummary leaves the batch out. torchinfo and Keras do not.
                has_batch = "torchsummary" not in call.name and (
                    len(value) == 4 or "torchinfo" in call.name or call.kind == "build"
                )
                sides = value[1:] if has_batch else value
            if sides and all(type(side) is int for side in sides):
                self.found.examples.append((part, tuple(sides)))
                return

    def copy(self, value: Any, copies: dict[Any, Any]) -> Any:
        """A deep copy has layers of its own, which share no weights with the original's."""
        self.found.step()
        if isinstance(value, list | tuple):
            return type(value)(self.copy(each, copies) for each in value)
        if isinstance(value, dict):
            return {key: self.copy(each, copies) for key, each in value.items()}
        if not isinstance(value, Call | Chain | Instance):
            return value
        if value not in copies:
            made = copies[value] = replace(value)
            if isinstance(made, Call):
                made.keywords, made.tied = dict(made.keywords), self.copy(made.tied, copies)
            elif isinstance(made, Chain):
                made.layers = self.copy(made.layers, copies)
            elif isinstance(made, Instance):
                made.attributes, made.base = self.copy([made.attributes, made.base], copies)
        return copies[value]

    def _chain_method(self, chain: Chain, call: Call) -> Any:
        layers = list(chain.layers.values())
        match call.kind, call.given:
            case "add" | "append", [layer]:
                self.add(chain, layer)
            case "add_module", [Unknown() | Call(), layer]:
                self.add(chain, layer)
            case "extend" | "update" | "__init__", _:
                self.fill(chain, call)
            case "keys" | "values" | "items", []:
                return list(getattr(chain.layers, call.kind)())
            case "insert", [int(place), layer]:
                layers.insert(place, layer)
                self._renumber(chain, layers)
            case "pop" | "__delitem__", [] | [_] if chain.kind != "ModuleDict" and layers:
                with suppress(*FAULTS):
                    removed = layers[place := call.given[0] if call.given else -1]
                    del layers[place]
                    self._renumber(chain, layers)
                    return removed
                return NOT_KNOWN
            case _:
                return NOT_KNOWN
        return chain

    def _only_looks(self, hook: Any, part: Any, call: Call) -> bool:
        """A hook changes the network if it returns something, or changes a tensor in place."""
        tensor = self.passes.start(Call("<hook>", [], {}, call.line, "torch"), None, batch=1)
        arguments = [part, (tensor,), tensor][: 2 if "pre_hook" in call.kind else 3]
        result = self.passes.apply(hook, arguments, {}, call.line)
        return result is None and self.passes.latest(tensor) is tensor

    def _renumber(self, chain: Chain, layers: list[Any]) -> None:
        chain.layers.clear()
        for layer in layers:
            self.add(chain, layer)

    def _report_change(self, owner: Any, target: str, line: int) -> None:
        about = owner.owner if isinstance(owner, Method) else owner
        self.found.report(line, f"The change to {target} is left out.", about)


def named_modules(part: Any) -> dict[str, Any]:
    """Every part under each of the names that PyTorch's state dict gives it."""
    found: dict[str, Any] = {}
    waiting: list[tuple[str, Any, tuple[Any, ...]]] = [("", part, ())]
    while waiting and len(found) < 100_000:
        path, part, above = waiting.pop()
        found[path] = part
        inner = [(f"{path}.{name}".lstrip("."), each) for name, each in children(part).items()]
        waiting += [
            (name, each, (*above, part)) for name, each in reversed(inner) if each not in above
        ]
    return found


def class_of(part: Any) -> Any:
    if isinstance(part, Instance):
        return part.of
    if isinstance(part, Graph):
        kind = "Functional"
    else:
        kind = kind_of(part) if isinstance(part, Call) else part.kind
    package = "torch.nn" if getattr(part, "framework", "") == "torch" else "keras.layers"
    return Unknown(f"{package}.{kind}", Origin.IMPORTED)


def _entry(chain: Chain, key: Any) -> str | None:
    if chain.kind == CONTAINERS[-1]:
        return key if isinstance(key, str) else None
    is_place = isinstance(key, int) and -len(chain.layers) <= key < len(chain.layers)
    return list(chain.layers)[key] if is_place else None


def _changes_layers(owner: Any, name: str, value: Any) -> bool:
    if name in harmless.WEIGHTS:  # Other first numbers are harmless. Another layer's are not.
        return value is None or isinstance(value, LayerWeights) or is_in_model(value)
    if isinstance(owner, Instance) and isinstance(owner.base, Call):
        return name in (*by_name(owner.base), *harmless.STRUCTURE, "stride", "padding", "dilation")
    if isinstance(base_of(owner), Chain | Graph):
        return name in harmless.STRUCTURE or name.startswith("__")
    return name not in harmless.NOT_STRUCTURE
