"""A trace, told step by step."""

import math

import numpy as np

from cnnviz.core.analysis.spots import has_spots
from cnnviz.core.arrays import Index, unravel
from cnnviz.core.explain import explain, origin
from cnnviz.core.layers.topic import Scene
from cnnviz.core.network import Trace
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.tasks import Classification
from cnnviz.core.terms import LOSS, SUM, TARGET, ArrayRef, Cell, Explanation
from cnnviz.core.update import RATES, OptimizerState, Update, update
from cnnviz.story import interest
from cnnviz.story.frame import NO_FOCUS, Focus, Frame, Playhead
from cnnviz.story.records import is_stamped
from cnnviz.story.timeline import Phase, Segment, timeline_of, uses_of

# Below this loss the gradients are too small to be worth watching.
SURE = 0.01
# No course uses a larger rate, though a sure network's tiny gradients would allow one.
MOST_RATE = 1.0
# A probability whose bar can be seen from the back of a room.
VISIBLE = 0.2


class Story:
    """A pass as something to step through: its timeline, and the frame at any position on it.

    It also finds the way from a number to the step that works it out, and on to its sources.
    """

    def __init__(
        self,
        trace: Trace,
        optimizer: Optimizer | None = None,
        memory: OptimizerState | None = None,
        last_phase: Phase = "update",
        teaches: bool = False,
        is_supposed: bool = False,
        aims_at_itself: bool = False,
    ) -> None:
        """One that `teaches` spares a beginner huge rates and tiny numbers.

        If `is_supposed`, the trace's label is not the right answer, but one to learn from.
        One that `aims_at_itself` knows no true boxes or mask, and takes its own as right.
        """
        self.trace, self.is_supposed, self.teaches = trace, is_supposed, teaches
        self.aims_at_itself = aims_at_itself
        self.optimizer = optimizer or Optimizer()
        self.timeline = timeline_of(trace, self.optimizer.name, last_phase)
        self._memory = memory
        self._update: Update | None = None

    @property
    def update(self) -> Update:
        """Worked out when first needed, as picking the rate takes several forward passes."""
        if self._update is None:
            most_rate = MOST_RATE if self.teaches else math.inf
            self._update = update(self.trace, self.optimizer, self._memory, most_rate)
            if self.is_supposed and self.optimizer.rate is None:
                self._update = _large_enough_to_see(self._update, self.optimizer)
        return self._update

    @property
    def update_is_ready(self) -> bool:
        return self._update is not None

    @property
    def is_sure(self) -> bool:
        return self.trace.label is not None and is_sure_of(self.trace, self.trace.label)

    @property
    def hides_specks(self) -> bool:
        """Not where the loss is itself so small that they are all that there is to see."""
        if has_spots(self.trace.network):
            return False  # A mean over many cells leaves each a small gradient.
        return self.teaches and (self.trace.loss is None or self.trace.loss > SURE / 100)

    def frame_at(self, playhead: Playhead | float, focus: Focus = NO_FOCUS) -> Frame:
        position, together = playhead if isinstance(playhead, Playhead) else (playhead, None)
        position = self.timeline.clamp(position)
        segment = self.timeline.segment_at(position)
        step = math.ceil(position)
        return Frame(self, segment, step - segment.first, 1 + position - step, together, focus)

    def opening(self, segment: Segment) -> int:
        """The position in a segment where there is first something to see."""
        position = segment.first + interest.opening(self.trace, segment)
        adding = self._adding_to_marked(segment, position)
        return next((step for step in adding if step >= position), position)

    def rest(self, segment: Segment, end: int) -> Playhead:
        """Where to stop once a segment has played to a map's end: on something worth reading."""
        adding = self._adding_to_marked(segment, end)
        step = interest.rest(self.trace, segment, end - segment.first)
        return Playhead(adding[-1] if adding else segment.first + step, together=1.0)

    def _adding_to_marked(self, segment: Segment, position: int) -> list[int]:
        """In a filter's gradient: the positions of this map that add to the marked weight."""
        if segment.scene is not Scene.FILTER_GRADIENT:
            return []
        frame = self.frame_at(position)
        assert frame.explanation is not None
        first = position - frame.step % segment.map_steps
        return list((first + np.flatnonzero(frame.explanation.groups[0].values)).tolist())

    def position(self, address: str) -> int:
        """An address with no index means the segment's opening."""
        segment, at = self.timeline.read(address)
        return self.opening(segment) if at is None else segment.position(at)

    def position_of(self, cell: Cell) -> int | None:
        """Where this number is worked out. None if it was given."""
        cell = origin(self.trace, cell)
        tensor, at = cell
        if tensor.role == "param_grad":
            tensor = tensor._replace(layer=uses_of(self.trace, tensor.layer)[0])
        segment = self.timeline.working_out(tensor)
        if segment is None and tensor.role == "input_grad":
            segment = self.timeline.working_out(tensor._replace(key="0"))
        elif segment is None and tensor.role == "output_grad" and self.trace.joins_softmax_and_loss:
            segment = self.timeline.working_out(ArrayRef(tensor.layer, "input_grad", "0"))
        elif segment is None and tensor.role == "param_grad":
            # A dense layer's bias is shown with its weights.
            segment = self.timeline.working_out(tensor._replace(key="weight"))
        if segment is None or tensor.role == "param":
            return None
        if segment.fills or not segment.shape:
            return segment.position((*at, 0)[: len(segment.shape)])
        if tensor.role == "param_grad":
            last = tuple(side - 1 for side in segment.shape)
            return segment.position((min(at[0], last[0]), *last[1:]))
        return segment.position(self._last_contributor(cell, segment))

    def chief_source(self, cell: Cell) -> Cell | None:
        """Of the cells behind a number, the one in its largest term. A gradient leads to one."""
        explanation = explain(self.trace, cell)
        if explanation is None or not explanation.groups or not explanation.groups[0].values.size:
            return Cell(LOSS) if cell.tensor.is_gradient and self.trace.loss_name else None
        term = _largest_term(explanation)
        cells = [found for factor in explanation.groups[0].factors if (found := factor.cell(term))]
        if cell.tensor.is_gradient:
            return next((found for found in cells if found.tensor.is_gradient), Cell(LOSS))
        return next((found for found in cells if found.tensor.role == "output"), None)

    def chief_channel(self, cell: Cell) -> int | None:
        """For a number that is summed over channels: the one that holds its largest term."""
        if is_stamped(self.trace, cell):
            return cell.at[0]  # Its scene shows a map of the output, and not one of the input.
        explanation = explain(self.trace, cell)
        is_summed = explanation and explanation.groups and explanation.groups[0].values.ndim == 3
        if explanation and is_summed:
            return _largest_term(explanation)[0] if explanation.groups[0].values.any() else None
        return None

    def _last_contributor(self, cell: Cell, segment: Segment) -> Index:
        """The last step that adds to this number."""
        explanation = explain(self.trace, cell)
        assert explanation is not None
        terms = explanation.groups[0]
        places = terms.factors[0].places
        if places is None or places.max(initial=-1) < 0:
            last = tuple(side - 1 for side in segment.shape)
            if not is_stamped(self.trace, cell):
                return last
            record = self.trace[segment.layer]
            return record.layer.input_channels(cell.at[0], record.input_shapes)[-1], *last[1:]
        reaching = places[terms.values != 0]
        return segment.index(int((reaching if reaching.size else places).max()))


def runner_up(trace: Trace) -> int:
    """The likeliest class but the winner."""
    ranked: list[int] = np.argsort(-trace.log_probabilities, kind="stable").tolist()
    return next(unit for unit in ranked if unit != trace.prediction)


def is_sure_of(trace: Trace, label: int) -> bool:
    """Whether a classifier leaves this class next to nothing to gain."""
    if not isinstance(trace.network.task, Classification):
        return False
    return label == trace.prediction and bool(trace.probabilities[label] > math.exp(-SURE))


def _large_enough_to_see(step: Update, optimizer: Optimizer) -> Update:
    """A supposed answer starts so far behind that its bar would not stir at the usual rate."""
    for rate in [rate for rate in RATES if step.rate < rate <= MOST_RATE][:4]:
        if aimed_chance(step.after) >= VISIBLE:
            break
        larger = update(step.before, Optimizer(optimizer.name, rate), step.old_memory)
        if larger.after.overflowed or (larger.after.loss or 0) >= (step.after.loss or 0):
            break
        step = larger
    return step


def aimed_chance(trace: Trace) -> float:
    """The right answer's. For a detector, the least in any cell that should see a thing."""
    if trace.label is not None:
        return float(trace.probabilities[trace.label])
    is_wanted = trace.array(TARGET)[1 : 1 + len(trace.probabilities)] > 0
    return float(trace.probabilities[is_wanted].min(initial=1))


def _largest_term(explanation: Explanation) -> Index:
    values = explanation.groups[0].values
    sizes = np.abs(values) if explanation.rule is SUM else values
    return unravel(int(sizes.argmax()), sizes.shape)
