"""The real source of a step's kernel, with the values that its loop variables have now."""

import ast
import inspect
import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cnnviz.core.arrays import unravel
from cnnviz.core.layers.activations.base import Activation
from cnnviz.core.layers.topic import Scene
from cnnviz.core.terms import SUM
from cnnviz.story.frame import Frame
from cnnviz.story.numbers import number
from cnnviz.story.topics import WITH_FILTER

# Stands for what a function of one number returns.
RESULT = "its result"


class Listing(NamedTuple):
    lines: tuple[str, ...]
    # The line on which each variable is given, or last set or added to.
    set_on: dict[str, int]
    body: int


@cache
def listing(kernel: Callable[..., Any]) -> Listing:
    source = inspect.getsource(inspect.unwrap(kernel)).removeprefix("@kernel\n")
    function = ast.parse(source).body[0]
    assert isinstance(function, ast.FunctionDef)
    stored = [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    set_on = {node.id: node.lineno - 1 for node in sorted(stored, key=lambda node: node.lineno)}
    set_on = {argument.arg: argument.lineno - 1 for argument in function.args.args} | set_on
    set_on.setdefault(RESULT, 0)
    return Listing(tuple(source.splitlines()), set_on, function.body[0].lineno - 1)


def variables(frame: Frame) -> dict[str, str]:
    segment, topic = frame.segment, frame.segment.topic
    if segment.scene is Scene.CURVE and isinstance(layer := frame.record.layer, Activation):
        given = {"x": float(frame.record.input[frame.at]), **layer.settings}
        given[RESULT] = topic.kernel(*given.values())
        return {name: number(value) for name, value in given.items()}
    values = {}
    if segment.shape and topic.loops:
        # A kernel may see several axes as one long row, or a row as maps of one cell.
        outer = (*segment.shape, 1, 1)[: len(topic.loops) - 1]
        first, *others = unravel(frame.step, (*outer, segment.steps // math.prod(outer)))
        if segment.scene in WITH_FILTER:  # The kernel is given one group at a time.
            groups = len(frame.array(frame.windowed)) // len(frame.channels)
            first %= segment.shape[0] // groups
        values = dict(zip(topic.loops, map(str, (first, *others)), strict=True))
    if not topic.inner_loops or segment.stepped is None:
        return values
    if not segment.fills and frame.array(segment.stepped)[frame.at] == 0:
        return values  # The kernel skips this position, so the inner loops never start.
    terms = frame.step_terms.values
    term = max(0, math.ceil(frame.arrived * terms.size) - 1)
    values |= dict(zip(topic.inner_loops, map(str, unravel(term, terms.shape)), strict=False))
    is_sum = segment.fills and frame.explanation and frame.explanation.rule is SUM
    if is_sum and "weight" in frame.record.params:
        values["total"] = number(float(np.sum(terms.ravel()[: term + 1])))
    return values
