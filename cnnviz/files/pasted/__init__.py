"""Keras or PyTorch code, pasted from a tutorial, as layers. It is read, and never run."""

import ast
import re
import textwrap
import warnings
from dataclasses import dataclass
from typing import Any

from cnnviz import limits
from cnnviz.core.arrays import Shape
from cnnviz.core.layers import Layer
from cnnviz.errors import UserError
from cnnviz.files.pasted.assemble import Assembly, picture_shape
from cnnviz.files.pasted.follow import Follower, is_part
from cnnviz.files.pasted.signatures import KERAS_KINDS, TORCH
from cnnviz.files.pasted.values import (
    Call,
    Chain,
    Class,
    Flow,
    Function,
    Module,
    Problem,
    Scope,
)

__all__ = ["Pasted", "Problem", "read_code"]

# What web pages and word processors make of code.
TYPOGRAPHY = str.maketrans("‘’“”−–\u00a0", "''\"\"-- ", "\u200b\ufeff")
PROMPT = re.compile(r"^[ \t]*(>>>|\.\.\.|In \[\d*\]:)( |$)", re.MULTILINE)
METHODS = ("__init__", "forward", "call")
NOT_PYTHON = re.compile(r"^[ \t]*(```|[!%]+[a-z]).*", re.MULTILINE)


@dataclass(frozen=True)
class Pasted:
    # Named, but not checked: their shapes may not work yet.
    layers: tuple[Layer, ...] = ()
    # (C, H, W), if the code gives it.
    input_shape: Shape | None = None
    # The given shape, or else a usual one that suits the layers, if any does.
    likely_input: Shape | None = None
    problems: tuple[Problem, ...] = ()
    framework: str = ""


def read_code(text: str) -> Pasted:
    """Never raises for bad code: with no layers, there is a problem that says why."""
    try:
        if len(text) > limits.TEXT_FILE_BYTES:
            raise UserError(f"It is longer than the limit of {limits.TEXT_FILE_BYTES:,} letters.")
        return _read(_parse(text))
    except SyntaxError as error:
        problem = Problem(error.lineno or 1, f"This is not Python: {error.msg}.")
    except UserError as error:
        problem = Problem(1, str(error))
    except (RecursionError, MemoryError):
        problem = Problem(1, "This code is nested too deeply to be followed.")
    except ValueError:
        problem = Problem(1, "This is not Python.")
    return Pasted(problems=(problem,))


def _parse(text: str) -> ast.Module:
    """A selection often misses its first line's indent, or one of a pair of brackets."""
    text = re.sub(r"\r\n?", "\n", text.translate(TYPOGRAPHY))
    text = PROMPT.sub("", text) if ">>>" in text or "In [" in text else text
    text = textwrap.dedent(NOT_PYTHON.sub("", text).expandtabs(4))
    first, _, rest = text.partition("\n")
    flush = "\n".join(line.strip() for line in text.split("\n"))
    faults = []
    for attempt in (text, f"{first.strip()}\n{textwrap.dedent(rest)}", flush):
        opened = attempt.rstrip().removesuffix(")").rstrip().removesuffix("]")
        for ending in (attempt, opened, f"{attempt}\n)", f"{attempt}\n])"):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return ast.parse(ending)
            except SyntaxError as error:
                faults += [error] if ending is attempt else []
    raise max(
        faults, key=lambda fault: (not isinstance(fault, IndentationError), fault.lineno or 0)
    )


def _read(tree: ast.Module) -> Pasted:
    follower = Follower()
    scope: Scope = {}
    methods_alone = [node for node in tree.body if getattr(node, "name", "") in METHODS]
    if methods_alone:  # The selection began below the line with `class`.
        whole = ast.parse("class Pasted(nn.Module): pass").body[0]
        assert isinstance(whole, ast.ClassDef)
        whole.body = methods_alone
        tree.body = [*(node for node in tree.body if node not in methods_alone), whole]
    follower.follow(tree.body, scope)
    output = _output(follower, scope)
    # A class or function that is defined but never used; the main one is usually the last.
    unused = [value for value in reversed(scope.values()) if isinstance(value, Class | Function)]
    unused.sort(key=lambda value: isinstance(value, Function))
    methods = [m for made in unused if isinstance(made, Class) for m in made.methods().values()]
    for made in (*unused, *methods):
        if output is None:
            follower.apply(made, [], {}, made.definition.lineno)
            output = _output(follower, scope)
    for call in follower.loose:
        if isinstance(call, Call):
            follower.problems.append(
                Problem(call.line, f"{call.kind}: it is in no model, so it is left out.")
            )
    is_torch = _is_torch(follower.calls)
    assembly = Assembly(output or _start(), is_torch)
    given = assembly.input_shape or _example_shape(follower.calls)
    likely = given or (assembly.likely_input() if assembly.layers else None)
    assembly.check_widths(likely)
    problems = sorted({*follower.problems, *assembly.problems})
    if not assembly.layers and not problems:
        problems = [Problem(1, "No Keras or PyTorch layers were found.")]
    framework = "PyTorch" if is_torch else "Keras"
    return Pasted(assembly.layers, given, likely, tuple(problems), framework)


def _start() -> Flow:
    return Flow(Call("start", [], {}, 1))


def _output(follower: Follower, scope: Scope) -> Flow | None:
    """The last whole model; failing that, the last tensor; failing that, the layers in order."""
    loose = list(follower.loose)
    models = [made for made in loose if isinstance(made, Flow | Chain | Module)]
    attributes = [value for name, value in scope.items() if name.startswith("self.")]
    attributes = [value for value in attributes if is_part(value)]
    model: Any
    if len(attributes) > 1 and not follower.last_flow:
        model = Module(dict(zip(map(str, range(len(attributes))), attributes, strict=True)), 1)
    elif models:
        *others, model = models
        for other in others:
            line = other.call.line if isinstance(other, Flow) else other.line
            follower.problems.append(Problem(line, "This model is left out: a later one is read."))
    elif follower.last_flow:
        return follower.last_flow
    elif loose:
        inputs = [Flow(call) for call in follower.calls if call.kind.startswith("Input")]
        model = Chain([*inputs[:1], *loose], 1)
    else:
        return None
    result = model if isinstance(model, Flow) else follower.apply(model, [_start()], {}, model.line)
    if isinstance(result, list | tuple) and result:
        follower.problems.append(Problem(model.line, "Only the model's first output is kept."))
        result = result[0]
    if isinstance(result, Flow):
        return result
    follower.problems.append(Problem(model.line, "What this model returns is not understood."))
    return follower.last_flow


def _is_torch(calls: list[Call]) -> bool:
    """ReLU, Dropout, Flatten and a few more have the same names in both."""
    if any(call.kind in KERAS_KINDS and call.kind not in TORCH for call in calls):
        return False
    return any(
        call.name.startswith(("torch.", "nn.", "F.")) or call.kind in TORCH.keys() - KERAS_KINDS
        for call in calls
    )


def _example_shape(calls: list[Call]) -> Shape | None:
    """From torch.randn(1, 1, 28, 28), summary(model, (1, 28, 28)) or model.build(…)."""
    for call in calls:
        given = [*call.args, *call.keywords.values()]
        sides = next((value for value in given if isinstance(value, list | tuple)), call.args)
        example = call.kind in ("randn", "rand") and len(sides) == 4
        if example or (call.kind in ("summary", "build") and len(sides) in (3, 4)):
            shape = picture_shape(sides[-3:], call.kind != "build")
            if shape and shape[0] <= 4:
                return shape
    return None
