"""Check by nudging: a gradient, measured the slow way."""

from dataclasses import dataclass

from cnnviz.core.analysis.gradient_check import Nudge, can_nudge, nudge
from cnnviz.core.arrays import Progress
from cnnviz.core.terms import INPUT, PICTURE, ArrayRef, Cell
from cnnviz.story.frame import Frame
from cnnviz.story.story import Story


@dataclass(frozen=True, eq=False)
class NudgeAnswer:
    nudge: Nudge
    # What the update would make of this weight, and at which rate. None for a pixel.
    step: tuple[float, float] | None


def nudge_target(frame: Frame) -> Cell | None:
    """The weight or pixel that the learner means: the selected one, or this step's."""
    for cell in (frame.focus.cell, frame.cell):
        if cell is None:
            continue
        layer, role, key = cell.tensor
        if role == "param_grad":
            cell = Cell(ArrayRef(layer, "param", key), cell.at)
        elif (layer, role) == (INPUT, "output_grad") or (
            role == "input_grad" and frame.trace[layer].sources[int(key)] == INPUT
        ):
            cell = Cell(PICTURE, cell.at)
        if can_nudge(cell) and (cell.tensor == PICTURE or key in frame.trace[layer].param_grads):
            return cell
    return None


def ask_nudge(story: Story, cell: Cell, progress: Progress) -> NudgeAnswer:
    step = None
    if (
        cell.tensor != PICTURE
        and story.timeline.find("update")
        and not story.update.after.overflowed
    ):
        step = story.update.after.value(cell), story.update.rate
    size = step[0] - story.trace.value(cell) if step else 0
    points = 25 if story.trace.network.architecture.multiplications < 50_000_000 else 9
    return NudgeAnswer(nudge(story.trace, cell, size, points, progress), step)
