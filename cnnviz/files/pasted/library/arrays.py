"""Arrays that the code makes: a few means to subtract, or an example to try a model on."""

import ast
import math
from contextlib import suppress
from typing import Any

import numpy as np

from cnnviz import limits
from cnnviz.files.pasted.calls import Call, Numbers
from cnnviz.files.pasted.python.constants import ARITHMETIC, FAULTS, NOT_KNOWN, is_plain, is_small
from cnnviz.files.pasted.tensors.settings import is_setting
from cnnviz.files.pasted.tensors.translate import CONVERTING

LIBRARIES = ("torch", "np", "numpy", "tf", "tensorflow", "keras", "K", "ops")
LISTING = ("tensor", "Tensor", "FloatTensor", "as_tensor", "array", "asarray", "constant")
FILLS = {"zeros": 0.0, "ones": 1.0} | dict.fromkeys(
    ("rand", "randn", "random", "empty", "normal", "uniform", "randint", "Tensor", "FloatTensor"),
    math.nan,
)
# Larger arrays keep only their shape.
MOST_NUMBERS = 4096


def blank(sides: Any, fill: float = math.nan) -> Numbers:
    """It takes no memory."""
    if len(sides) > 8 or not all(
        type(side) is int and 0 <= side <= limits.WEIGHTS for side in sides
    ):
        raise ValueError
    return Numbers(np.broadcast_to(fill, sides))


def make_array(call: Call) -> Any:
    if call.name.partition(".")[0] not in LIBRARIES or not call.given:
        return NOT_KNOWN
    first = call.given[0]
    with suppress(*FAULTS):
        if isinstance(first, Numbers):
            if call.kind in (*LISTING, "from_numpy"):
                return first
            return array_method(first, Call(call.kind, call.args[1:], call.keywords, call.line))
        if call.kind in LISTING and (isinstance(first, list | tuple) or call.kind.islower()):
            is_table = is_plain(first) or is_setting(first, depth=4)
            return Numbers(np.array(first, float)) if is_table else NOT_KNOWN
        if call.kind in FILLS:
            lists = [value for value in call.given if isinstance(value, list | tuple)]
            return blank(lists[0] if lists else call.args, FILLS[call.kind])
    return NOT_KNOWN


def array_method(owner: Numbers, call: Call) -> Any:
    values, given = owner.values, call.given
    listed = given[0] if given and isinstance(given[0], list | tuple) else given
    with suppress(*FAULTS):
        match call.kind:
            case kind if kind in (*CONVERTING, "clone", "detach", "numpy", "requires_grad_"):
                return owner
            case "size":
                return values.shape[given[0]] if given else values.shape
            case "numel" | "nelement":
                return values.size
            case "item" if np.isfinite(values).all():
                return values.item()
            case "prod" if values.size <= 8 and not given and np.isfinite(values).all():
                return int(values.prod()) if values.prod() % 1 == 0 else float(values.prod())
            case "view" | "reshape" if is_plain(listed):
                return Numbers(values.reshape(listed))
            case "flatten" if not given:
                return Numbers(values.reshape(-1))
            case "unsqueeze" | "expand_dims" | "squeeze" if is_plain(given):
                change: Any = np.squeeze if call.kind == "squeeze" else np.expand_dims
                return Numbers(change(values, *given))
            case "slicing":
                parts = given[0] if isinstance(given[0], tuple) else (given[0],)
                if all(part is ... or isinstance(part, int | slice | None) for part in parts):
                    return Numbers(np.asarray(values[parts]))
    if call.kind.endswith("_"):  # It changes the array in place.
        owner.values = blank(values.shape).values
    return NOT_KNOWN


def operate_on_arrays(left: Any, sign: ast.AST, right: Any) -> Any:
    sides = [side.values if isinstance(side, Numbers) else side for side in (left, right)]
    if type(sign) in (ast.Add, ast.Sub, ast.Mult, ast.Div) and all(
        isinstance(side, np.ndarray) or (isinstance(side, int | float) and is_small(side))
        for side in sides
    ):
        with suppress(*FAULTS), np.errstate(all="ignore"):
            shape = np.broadcast_shapes(*map(np.shape, sides))
            if math.prod(shape) > MOST_NUMBERS:
                return blank(shape)
            return Numbers(np.asarray(ARITHMETIC[type(sign)](*sides)))
    return NOT_KNOWN
