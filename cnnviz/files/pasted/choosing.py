"""Which of the things in a paste is the network. Whatever else has layers is named as left out."""

import ast
from typing import Any

from cnnviz.files.pasted.blocks import makes_layers, nodes_in
from cnnviz.files.pasted.follow import Follower
from cnnviz.files.pasted.signatures import INPUTS, UNSET, has_weights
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
    is_part,
)

METHODS = ("__init__", "forward", "call")
Definition = Class | Function


def follow_main_model(tree: ast.Module, follower: Follower) -> list[Tensor]:
    """The tensors that lead to the network's output, in the order in which they are made."""
    scope = Scope()
    follower.follow(_with_methods_in_a_class(tree.body), scope)
    output = _output(follower, scope)
    defined = [value for value in scope.names.values() if isinstance(value, Definition)]
    unmentioned = _unmentioned(defined)
    for candidate in _candidates(defined, unmentioned):
        if output is not None:
            break
        follower.apply(candidate, [], {}, candidate.definition.lineno)
        output = _output(follower, scope)
    for each in unmentioned:
        if each.definition not in follower.used and makes_layers(each.definition, scope):
            text = f"{each.definition.name} is not used by the network, so it is left out."
            follower.report(each.definition.lineno, text)
    for call in follower.unclaimed:
        if isinstance(call, Call):
            follower.report(call.line, f"{call.kind}: it is in no model, so it is left out.")
    return output.latest().history() if output else []


def _with_methods_in_a_class(body: list[ast.stmt]) -> list[ast.stmt]:
    """For a selection that began below the line with `class`."""
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    methods = [node for node in functions if node.args.args and node.args.args[0].arg == "self"]
    if not any(method.name in METHODS for method in methods):
        return body
    whole: Any = ast.parse("class Pasted(nn.Module): pass").body[0]
    whole.body, whole.lineno = methods, methods[0].lineno
    moved = set(methods)
    return [*(node for node in body if node not in moved), whole]


def _unmentioned(defined: list[Definition]) -> list[Definition]:
    """Those that no other one names. The rest are parts of these."""
    mentioned = set()
    for definition in {each.definition for each in defined}:
        names = {node.id for node in nodes_in(definition, ast.Name)}
        mentioned |= names - {definition.name}
    return [each for each in defined if each.definition.name not in mentioned]


def _candidates(defined: list[Definition], unmentioned: list[Definition]) -> list[Definition]:
    """What to call if the code itself makes no model, the likeliest first."""
    wholes = set(unmentioned)

    def likelihood(each: Definition) -> tuple[bool, bool, bool, int]:
        """Wholes before parts; then what needs no arguments, classes, and later lines."""
        is_class = isinstance(each, Class)
        return each in wholes, not _needs_arguments(each), is_class, each.definition.lineno

    ranked = sorted(defined, key=likelihood, reverse=True)
    for each in list(ranked):
        if isinstance(each, Class):
            ranked += [value for value in each.attributes.values() if isinstance(value, Function)]
    return ranked


def _needs_arguments(defined: Definition) -> bool:
    function = defined.find("__init__") if isinstance(defined, Class) else defined
    if not isinstance(function, Function):
        return False
    declared = function.definition.args
    needed = [argument for argument in declared.args if argument.arg != "self"]
    return len(needed) > len(declared.defaults)


def _output(follower: Follower, scope: Scope) -> Tensor | None:
    """The last whole model; failing that, the last tensor; failing that, the layers in order."""
    models = [made for made in follower.unclaimed if not isinstance(made, Call)]
    attributes = [value for name, value in scope.names.items() if name.startswith("self.")]
    parts = [value for value in attributes if is_part(value)]
    model: Any
    if len(parts) > 1 and not follower.last_tensor:
        follower.report(1, "There is no forward method, so the layers are taken as written.")
        model = Chain(1, parts)
    elif models:
        *others, model = models
        for other in others:
            follower.report(other.line, "This model is left out: a later one is read.")
    elif follower.last_tensor:
        return follower.last_tensor
    elif follower.unclaimed:
        inputs = [Tensor(call) for call in follower.calls if call.kind in INPUTS]
        model = Chain(1, [*inputs[:1], *follower.unclaimed])
    else:
        return None
    return model.output if isinstance(model, Graph) else _run(follower, model)


def _run(follower: Follower, model: Chain | Instance) -> Tensor | None:
    picture = Tensor(Call(UNSET, [Unknown("picture")], {}, model.line))
    result = follower.apply(model, [picture], {}, model.line)
    if isinstance(result, list | tuple) and result:
        follower.report(model.line, "Only the model's first output is kept.")
        result = result[0]
    if not isinstance(result, Tensor):
        follower.report(model.line, "What this model returns is not understood.")
        return follower.last_tensor
    used = {tensor.call for tensor in result.latest().history()}
    for call in _layers_in(model):
        if has_weights(call.kind) and call not in used:
            follower.report(call.line, f"{call.kind}: the output never uses it, so it is left out.")
    return result


def _layers_in(model: Chain | Instance) -> list[Call]:
    calls, seen = [], set()
    waiting: list[Any] = [model]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        match value:
            case Call():
                calls.append(value)
            case Chain():
                waiting += value.items
            case Instance():
                waiting += [value.chain, *value.attributes.values()]
            case list() | tuple():
                waiting += value
    return calls
