"""The functions of Python's own library that scripts use on layers, tensors and settings."""

from collections.abc import Callable
from typing import Any

from cnnviz.files.interop.keras.layers import OTHER_NAMES
from cnnviz.files.pasted.calls import Call, Keywords, Unknown
from cnnviz.files.pasted.library.names import Imports
from cnnviz.files.pasted.library.parts import Parts, class_of
from cnnviz.files.pasted.python.constants import NOT_KNOWN
from cnnviz.files.pasted.values import (
    UNKNOWN_REST,
    Class,
    Graph,
    Instance,
    Partial,
    Tensor,
    base_of,
    children,
    is_known,
    is_part,
    parts_of,
    plain_object,
    within,
)

TYPES = {each.__name__: each for each in (int, float, bool, str, list, tuple, dict)}
SHUFFLING = ("random.shuffle", "np.random.shuffle", "numpy.random.shuffle")


class StandardLibrary:
    def __init__(
        self, parts: Parts, imports: Imports, attribute: Callable[[Any, str, int], Any]
    ) -> None:
        self.parts, self.passes, self.imports, self.attribute = (
            parts,
            parts.passes,
            imports,
            attribute,
        )
        self._options: Keywords = {}

    def call(self, call: Call) -> Any:
        """NOT_KNOWN if it is none of them."""
        match call.name, call.args:
            case "partial" | "functools.partial", [callee, *args]:
                return Partial(callee, args, call.keywords)
            case "type", [part] if is_part(part):
                return class_of(part)
            case "typing.cast", [_, value]:
                return value
            case "tqdm" | "tqdm.tqdm" | "tqdm.auto.tqdm" | "tqdm.notebook.tqdm", [value]:
                return value
            case "copy.deepcopy" | "deepcopy", [value]:
                if not any(isinstance(each, Graph) for each in parts_of(value)):
                    return self.parts.copy(value, {})
            case "SimpleNamespace" | "types.SimpleNamespace" | "argparse.Namespace", []:
                return plain_object(dict(call.keywords))
            case name, [list() as items] if name in SHUFFLING and not parts_of(items):
                items[:] = [UNKNOWN_REST]
                return None
            case "sum", [[Tensor() as first, *others] as items]:
                if all(isinstance(each, Tensor) for each in others):
                    framework = first.call.framework or self.imports.framework
                    return self.passes.operate(Call("add_n", [items], {}, call.line, framework))
            case "isinstance", [value, kinds]:
                verdicts = [_is_instance(value, kind) for kind in within(kinds)]
                return True if True in verdicts else NOT_KNOWN if None in verdicts else False
            case "hasattr", [Instance() as owner, str(name)]:
                return _has(owner, name) or (NOT_KNOWN if owner.base else False)
            case "getattr", [Instance() as owner, str(name), default]:
                return self.attribute(owner, name, call.line) if _has(owner, name) else default
            case "getattr", [owner, str(name)]:
                return self.attribute(owner, name, call.line)
            case "setattr", [owner, str(name), value]:
                self.parts.set_attribute(owner, name, value, name, call.line)
                return None
            case "exec" | "eval" | "globals" | "locals" | "vars", _:
                if call.name == "exec" or self.passes.depth:
                    return self.parts.not_understood(call, None)
        return NOT_KNOWN

    def argparse(self, call: Call) -> Any:
        """`add_argument` and `parse_args`, for a script that is run with no options."""
        if call.kind != "add_argument":
            options = plain_object(dict(self._options))
            return options if call.kind == "parse_args" else (options, [])
        flags = [flag for flag in call.args if isinstance(flag, str) and flag.startswith("-")]
        if flags and not call.keywords.get("required"):
            flag = next((each for each in flags if each.startswith("--")), flags[0])
            name = call.keywords.get("dest", flag.lstrip("-").replace("-", "_"))
            switches = {"store_true": False, "store_false": True}
            default = call.keywords.get("default", switches.get(str(call.keywords.get("action"))))
            has_type = repr(call.keywords.get("type")) not in ("None", "str")
            is_converted = isinstance(default, str) and has_type
            self._options[str(name)] = Unknown(flag) if is_converted else default
        return call


def _has(owner: Instance, name: str) -> bool:
    return name in owner.attributes or name in children(owner) or owner.of.find(name) is not None


def _is_instance(value: Any, kind: Any) -> bool | None:
    """None if only running the code would tell."""
    if isinstance(kind, Class):
        is_own = isinstance(value, Instance) and kind in (value.of, *value.of.ancestors)
        return is_own if is_known(value) or is_part(value) else None
    name = kind.last_name if isinstance(kind, Unknown) else ""
    if name in TYPES and (is_known(value) or is_part(value) or isinstance(value, Tensor)):
        return isinstance(value, TYPES[name])
    if isinstance(value, Tensor):
        return True if name == "Tensor" else None
    # Names such as _BatchNorm stand for families of classes.
    if not is_part(value) or not name[:1].isupper():
        return None
    base = base_of(value)
    own = class_of(base).last_name.removeprefix("Lazy") if base else ""
    if name in ("Module", "Layer") or OTHER_NAMES.get(name, name) == own:
        return True
    return None if name == "Model" else False
