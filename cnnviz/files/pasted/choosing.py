"""Which of the things in a paste may be the network, the likeliest first."""

import ast
from dataclasses import dataclass, field
from typing import Any

from cnnviz.errors import UserError
from cnnviz.files.pasted.calls import Call
from cnnviz.files.pasted.library.names import Imports
from cnnviz.files.pasted.problems import Problem
from cnnviz.files.pasted.python.functions import Interpreter
from cnnviz.files.pasted.python.snapshots import SavedValues
from cnnviz.files.pasted.tensors.layers import INPUTS
from cnnviz.files.pasted.values import (
    Chain,
    Class,
    Function,
    Graph,
    Instance,
    Model,
    Scope,
    history,
    is_model,
    is_part,
    parts_of,
)

METHODS = ("__init__", "forward", "call")
Definition = Class | Function


@dataclass(eq=False)
class Candidate:
    model: Model
    # The class or function that makes it, if the code itself never calls that.
    maker: Definition | None = None
    # From following that maker, or from putting a model together out of loose layers.
    problems: list[tuple[Problem, Any]] = field(default_factory=list)
    # Layers that were made beside it, and put in no model.
    strays: list[Call] = field(default_factory=list)

    @property
    def layers(self) -> list[Call]:
        return [part for part in parts_of(self.model) if isinstance(part, Call)]

    @property
    def has_layers(self) -> bool:
        """A loss that is written as a module has none."""
        model = self.model
        return not isinstance(model, Instance) or bool(self.layers or model.of.find("build"))


class Program:
    """A paste that has been followed from its first line to its last."""

    def __init__(self, tree: ast.Module) -> None:
        self.imports = Imports(tree)
        self.interpreter, self.scope = Interpreter(self.imports), Scope()
        self.found = self.interpreter.found
        if not self.imports.is_other:
            for statement in _with_methods_in_a_class(tree.body):
                self.interpreter.follow([statement], self.scope)
        self.problems = list(self.found.problems)
        candidates = [*self._made(self.scope), *self._made_by_definitions()]
        self.candidates = sorted(candidates, key=lambda each: not each.has_layers)
        if not self.candidates and self.imports.other:
            raise UserError(
                f"This is code for {self.imports.other}. cnnviz reads only Keras and PyTorch."
            )

    def _made(self, scope: Scope) -> list[Candidate]:
        """The whole models, the last first; failing those, the last tensor, or the loose layers."""
        found = self.found
        strays = [part for part in found.unclaimed if isinstance(part, Call)]
        candidates = [Candidate(part, strays=strays) for part in found.unclaimed if is_model(part)]
        attributes = [
            each for name, each in scope.names.items() if name.startswith("self.") and is_part(each)
        ]
        if len(attributes) > 1 and not found.last_tensor:
            problem = Problem(1, "There is no forward method, so the layers are taken as written.")
            return [Candidate(self._in_order(attributes), problems=[(problem, None)])]
        if any(each.has_layers for each in candidates):
            return candidates[::-1]
        if found.last_tensor and (strays or not found.last_tensor.is_example):
            start = history([found.last_tensor])[0]
            last = self.interpreter.library.passes.latest(found.last_tensor)
            return [Candidate(Graph(start.call.line, [start], last), strays=strays)]
        if strays:
            inputs = [call for call in found.calls if call.kind == INPUTS[0] and call.makes_layer]
            return [Candidate(self._in_order([*inputs[:1], *strays]))]
        return candidates[::-1]

    def _in_order(self, parts: list[Any]) -> Chain:
        layers = {str(place): part for place, part in enumerate(parts)}
        return Chain(1, "Sequential", framework_of(parts[-1]), layers)

    def _made_by_definitions(self) -> list[Candidate]:
        """What the classes and functions that are never called would make, but not its parts."""
        found, made, parts = self.found, [], set()
        unused = [each for each in _definitions(self.scope) if each.definition not in found.used]
        for maker in unused:
            before = SavedValues([self.scope])
            found.step(before.size // 50)
            found.problems, found.unclaimed, found.used, found.last_tensor = [], {}, set(), None
            self.interpreter.apply(maker, [], {}, maker.definition.lineno)
            before.undo()
            for candidate in self._made(Scope()):
                candidate.maker, candidate.problems = maker, found.problems
                parts |= found.used - {maker.definition}
                made.append(candidate)
        wholes = [each for each in made if each.maker and each.maker.definition not in parts]
        return sorted(wholes, key=_likelihood, reverse=True)


def framework_of(part: Any) -> str:
    """By its layers if it has any, as both frameworks have a Sequential."""
    parts = sorted(parts_of(part), key=lambda each: not isinstance(each, Call))
    if isinstance(parts[0], Graph):
        return parts[0].inputs[0].call.framework
    return str(parts[0].framework)


def _definitions(scope: Scope) -> list[Definition]:
    """Also the methods of a class that is no model, such as LeNet.build."""
    defined = [value for value in scope.names.values() if isinstance(value, Definition)]
    for each in list(defined):
        if isinstance(each, Class) and not each.forward:
            methods = (value for value in each.attributes.values() if isinstance(value, Function))
            defined += [method for method in methods if method.definition.name != "__init__"]
    return list(dict.fromkeys(defined))


def _likelihood(candidate: Candidate) -> tuple[bool, bool, int]:
    """Whole models first; then what needs no arguments, and then later lines."""
    maker = candidate.maker
    assert maker is not None
    function = maker.find("__init__") if isinstance(maker, Class) else maker
    needed = set()
    if isinstance(function, Function):
        needed = {each.arg for each in function.definition.args.args} - {"self", *function.defaults}
    is_fragment = (
        isinstance(candidate.model, Graph) and candidate.model.inputs[0].call.kind not in INPUTS
    )
    return not is_fragment and candidate.model.line > 1, not needed, maker.definition.lineno


def _with_methods_in_a_class(body: list[ast.stmt]) -> list[ast.stmt]:
    """For a selection that began below the line with `class`."""
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    methods = [node for node in functions if node.args.args and node.args.args[0].arg == "self"]
    has_class = any(isinstance(node, ast.ClassDef) for node in body)
    if not any(
        method.name == METHODS[0] or (method.name in METHODS and not has_class)
        for method in methods
    ):
        return body
    whole: Any = ast.parse("class Pasted(nn.Module): pass").body[0]
    whole.body, whole.lineno = methods, methods[0].lineno
    moved = set(methods)
    return [*(node for node in body if node not in moved), whole]
