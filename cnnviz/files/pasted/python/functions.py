"""Calling the code's own functions and classes. Any other call goes to the library."""

import ast
from typing import Any

from cnnviz.files.pasted.calls import Call, Keywords, Origin, Unknown
from cnnviz.files.pasted.library.functions import Library
from cnnviz.files.pasted.library.names import Imports
from cnnviz.files.pasted.python.branches import quote
from cnnviz.files.pasted.python.constants import NOT_KNOWN, call_method
from cnnviz.files.pasted.python.statements import Statements
from cnnviz.files.pasted.recording import LayerLog
from cnnviz.files.pasted.tensors.written import PREFIX, is_written_by_cnnviz
from cnnviz.files.pasted.values import (
    UNKNOWN_REST,
    Class,
    Function,
    Instance,
    Method,
    Partial,
    Scope,
    Super,
    is_known,
    is_network,
)

# Methods that change a list or a dictionary.
CHANGING = (
    *("append", "extend", "insert", "update", "setdefault", "pop", "popitem", "remove", "clear"),
    *("reverse", "sort"),
)
# Decorators that leave what a function computes as it is.
HARMLESS_MARKS = (
    *("staticmethod", "classmethod", "property", "cached_property", "override", "wraps"),
    *("no_grad", "inference_mode", "enable_grad", "autocast", "compile", "function", "script"),
    *("export", "ignore", "register_keras_serializable", "cache", "lru_cache", "cache_resource"),
)


class Interpreter(Statements):
    def __init__(self, imports: Imports) -> None:
        self.found = LayerLog()
        self.library = Library(self.found, imports, self.apply, self.attribute)
        # The functions that have been entered and have not yet returned.
        self.entered: list[ast.FunctionDef] = []

    def apply(self, callee: Any, args: list[Any], keywords: Keywords, line: int) -> Any:
        self.found.step()
        match callee:
            case Partial():
                return self.apply(
                    callee.callee, callee.args + args, callee.keywords | keywords, line
                )
            case Function():
                return self._enter(callee, args, keywords)
            case Class(definition) if is_written_by_cnnviz(definition):
                self.found.used.add(definition)
                framework = "torch" if callee.find("forward") else "keras"
                return self.found.made(
                    Call(PREFIX + definition.name, args, keywords, line, framework, True)
                )
            case Class():
                return self._construct(callee, args, keywords, line)
            case Method(list() | tuple() | dict() | str() as owner, name):
                return self._container_method(owner, Call(name, args, keywords, line))
            case Instance(framework="") if method := callee.of.find("__call__"):
                return self.apply(method, [callee, *args], keywords, line)
        return self.library.apply(callee, args, keywords, line)

    def _container_method(self, owner: Any, call: Call) -> Any:
        result = call_method(owner, call)
        self.found.counted(owner)
        if result is not NOT_KNOWN:
            return result
        if call.kind in CHANGING:
            self.lose_track(owner, f"{call.kind}(…)", call.line, call.given)
        return Unknown(f"{call.kind}(…)", Origin.MODEL if is_network(owner) else Origin.COMPUTED)

    def _construct(self, of: Class, args: list[Any], keywords: Keywords, line: int) -> Instance:
        self.found.used.update(each.definition for each in (of, *of.ancestors))
        instance = self.library.new_instance(of, line)
        if start := of.find("__init__"):
            self.apply(start, [instance, *args], keywords, line)
        elif instance.framework:
            self.apply(Method(instance, "__init__"), args, keywords, line)
        else:  # A data class.
            declared = (node for node in of.definition.body if isinstance(node, ast.AnnAssign))
            fields = [quote(node.target) for node in declared]
            doubted = {name: Unknown(name) for name in fields if "**" in keywords}
            instance.attributes |= doubted | dict(zip(fields, args, strict=False)) | keywords
            if finish := of.find("__post_init__"):
                self.apply(finish, [instance], {}, line)
        if instance.framework:
            self.found.made(instance)
        return instance

    def _enter(self, function: Function, args: list[Any], keywords: Keywords) -> Any:
        definition = function.definition
        self.found.used.add(definition)
        is_blind = not all(map(is_known, args)) and not is_network(args)
        if is_blind and definition in self.entered:  # Nothing would tell when to stop.
            return Unknown(f"{definition.name}(…)")
        scope = Scope(function.scope, _arguments(function, args, keywords))
        if function.owner:
            self.found.used.add(function.owner.definition)
            if args and isinstance(args[0], Instance):
                scope.set("super()", Super(args[0], function.owner))
        self.entered.append(definition)
        result = scope.result if self.follow(definition.body, scope) == "return" else None
        self.entered.pop()
        doubts = [
            f"@{mark} is not understood" for mark in function.marks if mark not in HARMLESS_MARKS
        ]
        if block := scope.may_have_returned:
            doubts.append(f"`{quote(block)}` cannot be decided without running it")
        if not is_network(result):
            return Unknown(f"{definition.name}(…)") if doubts else result
        for doubt in doubts:
            self.found.report((block or definition).lineno, f"{doubt}, so it is left out.", result)
        return result


def _arguments(function: Function, args: list[Any], keywords: Keywords) -> Keywords:
    declared = function.definition.args
    in_order = [argument.arg for argument in (*declared.posonlyargs, *declared.args)]
    by_name = [argument.arg for argument in declared.kwonlyargs]
    bound: Keywords = {name: Unknown(name) for name in in_order + by_name}
    # After *args or **options that are not known, any default may have been replaced.
    unsure = [place for place, value in enumerate(args) if value is UNKNOWN_REST]
    if "**" not in keywords and not unsure:
        bound |= function.defaults
    others = {name: value for name, value in keywords.items() if name not in bound}
    bound |= {name: value for name, value in keywords.items() if name in bound}
    bound |= dict(zip(in_order, args[: unsure[0]] if unsure else args, strict=False))
    if declared.vararg:
        bound[declared.vararg.arg] = tuple(args[len(in_order) :])
    if declared.kwarg:
        bound[declared.kwarg.arg] = others
    return bound
