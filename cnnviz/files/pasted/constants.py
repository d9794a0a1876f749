"""Python's own operators and functions, on plain values that are small enough to be safe.

Each gives NOT_KNOWN for anything else.
"""

import ast
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cnnviz import limits
from cnnviz.files.pasted.values import Call, Tensor, Unknown, is_known, items_of, truth

NOT_KNOWN = object()
LARGEST = 10**12
LARGEST_POWER = 64
ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, power: base**power if abs(power) <= LARGEST_POWER else NOT_KNOWN,
}
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
OF_NUMBERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (int, float, abs, min, max, sum, math.floor, math.ceil, math.sqrt, math.prod)
}
OF_LISTS: dict[str, Callable[..., Any]] = {
    "len": len,
    "list": list,
    "tuple": tuple,
    "reversed": lambda items: items[::-1],
    "zip": lambda *lists: list(zip(*lists, strict=False)),
}
LIBRARIES = ("", "math", "np", "numpy", "collections", "nn", "torch.nn")
TYPES = {"int": int, "float": float, "str": str, "list": list, "tuple": tuple, "dict": dict}
METHODS = {
    list: ("append", "insert", "pop", "reverse", "copy"),
    dict: ("get", "pop", "setdefault", "update", "copy", "items", "keys", "values"),
}
FAULTS = (TypeError, ValueError, LookupError, ArithmeticError)


def operate(left: Any, sign: ast.AST, right: Any) -> Any:
    with suppress(*FAULTS):
        if type(sign) in ARITHMETIC and is_small(left) and is_small(right):
            if not _fills_memory(left, sign, right):
                return ARITHMETIC[type(sign)](left, right)
        elif type(sign) in COMPARISONS and _can_compare(left, right):
            return COMPARISONS[type(sign)](left, right)
    return NOT_KNOWN


def call_builtin(call: Call) -> Any:
    if call.name.rpartition(".")[0] in LIBRARIES:  # Not a method, such as images.float().
        with suppress(*FAULTS):
            return _builtin(call)
    return NOT_KNOWN


def _builtin(call: Call) -> Any:
    if call.kind in ("dict", "OrderedDict", "ModuleDict"):
        given = call.args[0] if call.args else []
        pairs = list(given.items() if isinstance(given, dict) else given)
        return dict(pairs, **call.keywords) if all(is_key(key) for key, _ in pairs) else NOT_KNOWN
    if call.keywords and call.name != "enumerate":
        return NOT_KNOWN
    lists: list[Any] = [items_of(arg) for arg in call.args]
    match call.name, call.args:
        case "enumerate", [_, *start] if lists[0] is not None:
            return list(enumerate(lists[0], *start, **call.keywords))
        case "range", ends if len(range(*ends)) <= limits.LAYERS:
            return list(range(*ends))
        case "str", [value] if _is_plain(value):
            return str(value)
        case "isinstance", [value, kinds] if _is_plain(value):
            kinds = kinds if isinstance(kinds, tuple) else [kinds]
            names = [kind.text if isinstance(kind, Unknown) else "" for kind in kinds]
            return isinstance(value, tuple(TYPES[name] for name in names))
        case name, _ if name in OF_LISTS and None not in lists:
            return OF_LISTS[name](*lists)
        case _, numbers if call.kind in OF_NUMBERS and all(map(_is_numeric, numbers)):
            return OF_NUMBERS[call.kind](*numbers)
    return NOT_KNOWN


def call_method(owner: list[Any] | dict[Any, Any], call: Call) -> Any:
    with suppress(*FAULTS):
        if isinstance(owner, list):
            if call.kind == "extend" and (items := items_of(call.args[0])) is not None:
                return owner.extend(items)
        elif not all(is_key(arg) or isinstance(arg, dict) for arg in call.args[:1]):
            return NOT_KNOWN
        if call.kind in METHODS[type(owner)]:
            result = getattr(owner, call.kind)(*call.args, **call.keywords)
            return list(result) if call.kind in ("items", "keys", "values") else result
    return NOT_KNOWN


def is_key(value: Any) -> bool:
    return isinstance(value, int | str)


def is_small(value: Any) -> bool:
    if isinstance(value, list | tuple | str):
        return len(value) <= limits.LAYERS
    return isinstance(value, int | float) and abs(value) <= LARGEST


def _fills_memory(left: Any, sign: ast.AST, right: Any) -> bool:
    """Such as [0] * 10**12, or "%999999999d" % 1."""
    numbers = [side for side in (left, right) if isinstance(side, int | float)]
    if isinstance(left, str) and isinstance(sign, ast.Mod):
        return True
    return len(numbers) == 1 and numbers[0] > limits.LAYERS


def _is_plain(value: Any) -> bool:
    """None, a number, a word, or a flat list of them."""
    if isinstance(value, list | tuple):
        is_flat = not any(isinstance(item, list | tuple) for item in value)
        return is_small(value) and is_flat and all(map(_is_plain, value))
    return value is None or is_small(value)


def _is_numeric(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return _is_plain(value) and all(isinstance(item, int | float) for item in items)


def _can_compare(left: Any, right: Any) -> bool:
    if right is None:
        return is_known(left) or isinstance(left, Tensor) or truth(left) is not None
    return _is_plain(left) and (_is_plain(right) or isinstance(right, dict))
