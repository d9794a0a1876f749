"""One of a paste's models as layers, with every problem that bears on it."""

import re
from dataclasses import dataclass

from cnnviz.core.arrays import Shape
from cnnviz.files.pasted.calls import Call
from cnnviz.files.pasted.choosing import Candidate, Program, framework_of
from cnnviz.files.pasted.input_size import Basis, InputSearch
from cnnviz.files.pasted.problems import Aside, Problem
from cnnviz.files.pasted.trials import Trial
from cnnviz.files.pasted.values import Instance, parts_of

HAS_WEIGHTS = re.compile("Conv|Dense|Linear|BatchNorm|Embedding")
# No more of the other models than this are compared with the one that is read.
MOST_COMPARED = 8


@dataclass
class Reading:
    search: InputSearch
    trial: Trial
    basis: Basis
    problems: list[Problem]

    @property
    def takes_other_sizes(self) -> bool:
        """Then nothing in the layers says how large the input was."""
        channels, height, width = self.trial.shape
        return not self.search.on((channels, 1 if height == 1 else 2 * height, 2 * width)).misfits

    @property
    def framework(self) -> str:
        calls = [step.call for step in self.trial.steps]
        return calls[0].framework if calls else framework_of(self.search.model)


def read_model(program: Program, chosen: Candidate, input_shape: Shape | None = None) -> Reading:
    search = InputSearch(program, chosen.model)
    trial, basis = search.best(input_shape)
    problems = {*trial.notes, *trial.misfits}
    # A copy of a layer, or another object of its class, is made by the same line.
    lines = {part.line for part in parts_of(chosen.model)}
    for problem, about in [*program.problems, *chosen.problems]:
        others = {part.line for part in parts_of(about)}
        problems.add(Aside(*problem) if others and not others & lines else problem)
    used = {tensor.call for tensor in trial.tensors}
    named = {problem.line for problem in problems}
    for call in chosen.layers:
        if HAS_WEIGHTS.search(call.kind) and call not in used and call.line not in named:
            problems.add(
                Aside(call.line, f"{call.kind}: the output never uses it, so it is left out.")
            )
    for call in chosen.strays:
        if call not in used:
            problems.add(Aside(call.line, f"{call.kind}: it is in no model, so it is left out."))
    problems.update(_others_left_out(program, chosen, trial, used))
    return Reading(search, trial, basis, sorted(problems))


def _others_left_out(
    program: Program, chosen: Candidate, trial: Trial, used: set[Call]
) -> list[Problem]:
    problems: list[Problem] = []
    classes = {part.of.definition for part in parts_of(chosen.model) if isinstance(part, Instance)}
    for place, other in enumerate(program.candidates):
        if other is chosen or not other.has_layers or (other.layers and set(other.layers) <= used):
            continue
        if other.maker and other.maker.definition in classes:
            continue
        is_twin = [each.line for each in other.layers] == [each.line for each in chosen.layers]
        is_compared = is_twin and place < MOST_COMPARED
        if is_compared and InputSearch(program, other.model).on(trial.shape).layers == trial.layers:
            continue
        problems.append(_left_out(other, chosen))
    return problems


def _left_out(other: Candidate, chosen: Candidate) -> Aside:
    if other.maker and other.maker is not chosen.maker:
        name, line = other.maker.definition.name, other.maker.definition.lineno
        return Aside(line, f"{name} is not used by the network, so it is left out.")
    name = f" ({other.model.of.definition.name})" if isinstance(other.model, Instance) else ""
    return Aside(other.model.line, f"This model{name} is left out: another one is read.")
