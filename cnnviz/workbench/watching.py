"""What the learner has picked to watch during a run, and what the weights make of it."""

from dataclasses import dataclass

from cnnviz.core.data import DataSet
from cnnviz.core.network import Network
from cnnviz.core.trace import Trace
from cnnviz.files.prepare import prepare_drawing
from cnnviz.files.strokes import Strokes
from cnnviz.workbench.training import input_of


@dataclass
class Watch:
    # What is on the Train view's pad. While it is empty, a validation picture is watched.
    drawing: Strokes = ()
    # Counted among the validation pictures, and round again.
    picture: int = 1
    # Whose filters and maps are shown. Empty for the first with weights.
    layer: str = ""
    # Show how far the filters have moved since the start, instead of the filters.
    movement: bool = False
    # A right answer and a guess in the confusion matrix.
    cell: tuple[int, int] | None = None
    # The symbol that is being drawn.
    symbol: str = ""
    # Loss on a logarithmic scale, and only the upper part of accuracy.
    close_up: bool = True


@dataclass(frozen=True, eq=False)
class Sight:
    step: int
    trace: Trace
    # The picture's number in the training split and its label; None for a drawing.
    number: int | None
    label: int | None


def look(network: Network, step: int, data: DataSet, number: int, drawing: Strokes) -> Sight:
    if drawing:
        return Sight(step, network.trace(prepare_drawing(drawing, network).x), None, None)
    trace = network.trace(input_of(data, number, network))
    return Sight(step, trace, number, int(data.train.labels[number]))
