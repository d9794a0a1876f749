"""One moment of a story: the step, how far it has got, and what the learner has picked."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from cnnviz.core.arrays import Array, Index, as_slice, unravel
from cnnviz.core.explain import explain, origin
from cnnviz.core.layers import LayerTrace
from cnnviz.core.layers.topic import Scene, TopicName
from cnnviz.core.network import Trace
from cnnviz.core.terms import ArrayRef, Cell, Explanation, Terms, pick
from cnnviz.story.records import is_stamped, output_channels, own_gradients, window_of
from cnnviz.story.timeline import Segment, uses_of

if TYPE_CHECKING:
    from cnnviz.story.story import Story

# In a step, the window glides to its place, the terms arrive, and then there is time to read.
GLIDE, FINISHED = 0.15, 0.5


class Playhead(NamedTuple):
    position: float = 0.0
    # In the tour, how far the other maps have filled together. None: they fill one by one.
    # At 1 the whole segment is finished, wherever the position is.
    together: float | None = None


class Focus(NamedTuple):
    """What the learner has picked within a step."""

    # The number that was clicked last.
    cell: Cell | None = None
    # Of many channels, the one shown in full. None: the one with most to see.
    channel: int | None = None
    # Heat maps are shown cell by cell, and not smoothed over the picture.
    raw_cells: bool = False


NO_FOCUS = Focus()


@dataclass(frozen=True)
class Frame:
    """Everything that a scene needs to draw one moment. It depends on no earlier frame."""

    story: "Story"
    segment: Segment
    step: int
    # How far this step has got, from just above 0 to 1.
    alpha: float = 1.0
    together: float | None = None
    focus: Focus = NO_FOCUS

    @property
    def trace(self) -> Trace:
        return self.story.trace

    @property
    def record(self) -> LayerTrace:
        return self.trace[self.segment.layer]

    @cached_property
    def at(self) -> Index:
        return self.segment.index(self.step)

    @property
    def finished(self) -> bool:
        return self.alpha >= FINISHED

    @property
    def arrived(self) -> float:
        """The share of this step's terms that are on screen."""
        return min(1.0, max(0.0, (self.alpha - GLIDE) / (FINISHED - GLIDE)))

    @property
    def place(self) -> tuple[float, float]:
        """The row and column of the step; on its way there, a point between two columns."""
        row, column = (0, 0, *self.at)[-2:]
        glided = min(1.0, self.alpha / GLIDE)
        eased = glided * glided * (3 - 2 * glided)
        return row, max(0.0, column - 1 + eased)

    @cached_property
    def done(self) -> Array:
        """For each map, how many of its steps are finished."""
        size = self.segment.map_steps
        maps = np.arange(self.segment.steps // size)
        current, within = divmod(self.step, size)
        if self.together is None:
            done = np.where(maps < current, size, 0)
        else:
            done = np.full(len(maps), round(self.together * size))
        if self.together != 1:
            done[current] = within + 1 if self.finished else within
        return done

    def done_mask(self, map: int | slice = slice(None)) -> Array:
        """True at each finished step of a map, or of all of them."""
        mask = np.arange(self.segment.map_steps) < self.done[map][..., None]
        shape = self.segment.shape
        return mask.reshape(shape if isinstance(map, slice) or len(shape) == 1 else shape[1:])

    @property
    def progress(self) -> float:
        return float(self.done.sum() / self.segment.steps)

    @property
    def stepped(self) -> Cell | None:
        """The number on which this step stands."""
        return Cell(self.segment.stepped, self.at) if self.segment.stepped else None

    @cached_property
    def cell(self) -> Cell:
        """The number that this step works out, or adds to."""
        segment, tensor = self.segment, self.segment.tensor
        if segment.scene is Scene.TURN:
            return Cell(tensor, (self.channel, 0, 0, 0))
        if segment.scene is Scene.FROZEN:
            return Cell(tensor, (0,) * self.array(tensor).ndim)
        if segment.fills or not segment.shape:
            # Of inputs that have no segment of their own, the one that was asked about.
            chosen = self._chosen()
            if chosen and tensor.role == "input_grad" and chosen.tensor[:2] == tensor[:2]:
                tensor = tensor if self.story.timeline.working_out(chosen.tensor) else chosen.tensor
            return Cell(tensor, self.at)
        return self._marked_weight() if tensor.role == "param_grad" else self._receiver()

    @cached_property
    def is_one_use(self) -> bool:
        """It works out just this layer's share of the gradient of shared weights."""
        tensor = self.segment.tensor
        if tensor.role != "param_grad" or self.segment.scene is Scene.USES:
            return False
        return len(uses_of(self.trace, tensor.layer)) > 1

    def array(self, tensor: ArrayRef) -> Array:
        """As this segment knows it."""
        if tensor == self.segment.tensor and self.is_one_use:
            return own_gradients(self.record)[tensor.key]
        return self.trace.array(tensor)

    def so_far(self, first: int) -> Array:
        """One map or filter of the segment's array, from just the steps that are finished."""
        part = cast(TopicName, self.segment.part)
        return self.record.layer.partial(self.record, part, self.done_mask(), first)

    @cached_property
    def explanation(self) -> Explanation | None:
        if self.is_one_use:
            return self.record.layer.param_grad_terms(
                self.record, self.cell.tensor.key, self.cell.at
            )
        return explain(self.trace, self.cell)

    @cached_property
    def step_terms(self) -> Terms:
        """The terms that the kernel's inner loops visit in this step.

        Where there is a filter, they are the cells under the window and the weights, by slice.
        """
        segment, record, at = self.segment, self.record, self.at
        if segment.fills:
            assert self.explanation is not None
            return self.explanation.groups[0]
        if not record.layer.stamps:
            return record.layer.output_terms(record, at).groups[0]
        if segment.phase == "backward":
            return record.layer.input_grad_terms(record, 0, at).groups[0]
        window = window_of(record)
        slices, down, across = np.indices((len(self.channels), *window.size), sparse=True)
        y, x = window.rows.taps(at[1])[down], window.columns.taps(at[2])[across]
        return Terms(
            pick("output", segment.tensor, record.output, self.channels.start + slices, y, x),
            record.pick_param("weight", at[0], slices, down, across),
        )

    @property
    def windowed(self) -> ArrayRef:
        """The maps over which the window moves, which are not the ones that are stepped through."""
        segment = self.segment
        if segment.scene in (Scene.STAMP, Scene.ROUTE):
            return segment.tensor
        if segment.topic.steps == "input":
            return ArrayRef(segment.layer, "output_grad")
        return ArrayRef(self.record.sources[0])

    @cached_property
    def channels(self) -> range:
        """Those under the window, with a slice of the filter each. With groups, not all are."""
        record, first = self.record, self.at[0] if self.at else 0
        if self.segment.topic.steps == "input":
            return output_channels(record, first)
        return record.layer.input_channels(first, record.input_shapes)

    @property
    def channel(self) -> int:
        """Of the channels under the window, the one that is shown in full."""
        return self.channels[self.filter_slice]

    @cached_property
    def filter_slice(self) -> int:
        """That channel's place among them."""
        record, count = self.record, len(self.channels)
        if self.focus.channel is not None:
            return self.focus.channel % count
        if count == 1 or not record.layer.has_filters:
            return 0
        weight, first = record.params["weight"], self.at[0] if self.at else 0
        is_turned = self.segment.scene in (Scene.TURN, Scene.TURNED)
        if chosen := self._chosen_weight():
            return chosen.at[0 if is_turned else 1] % count
        if chosen := self._chosen_stamped():
            return chosen.at[0] % count
        seen = as_slice(self.channels)
        slices = weight[seen, first % weight.shape[1]] if is_turned else weight[first]
        # A stamp's default is by what the forward pass read, as in the scenes before it.
        maps = record.input if self.segment.topic.steps == "output" else self.array(self.windowed)
        skip = 1 + maps.shape[1] // 16
        activity = np.abs(maps[seen, ::skip, ::skip]).mean(axis=(1, 2))
        return int((np.abs(slices).sum(axis=(1, 2)) * activity).argmax())

    def _chosen(self) -> Cell | None:
        return origin(self.trace, self.focus.cell) if self.focus.cell else None

    def _chosen_stamped(self) -> Cell | None:
        """The cell that was clicked, if it is in one of the maps that this step stamps on."""
        chosen = self._chosen()
        if chosen and chosen.tensor == self.segment.tensor and is_stamped(self.trace, chosen):
            return chosen if chosen.at[0] in self.channels else None
        return None

    @cached_property
    def unstamped(self) -> Cell | None:
        """That cell, if no stamp ever reaches it."""
        chosen = self._chosen_stamped()
        if chosen is None or chosen.at[0] != self.channel:
            return None
        reached = window_of(self.record).reach(np.ones(self.record.input.shape[1:], bool))
        return None if reached[chosen.at[1:]] else chosen

    def _chosen_weight(self) -> Cell | None:
        """The weight of this layer that was clicked, or whose gradient was."""
        chosen = self.focus.cell
        is_own = chosen and (chosen.tensor.layer, chosen.tensor.key) == (self.record.name, "weight")
        return chosen if is_own else None

    def _marked_weight(self) -> Cell:
        """Of the weights whose gradients this step adds to, the chosen or the chief one."""
        tensor = self.segment.tensor
        grad = self.array(tensor)
        if self.segment.scene is not Scene.FILTER_GRADIENT:
            places = zip(chain(self.at, repeat(0)), grad.shape, strict=False)
            return Cell(tensor, tuple(place % side for place, side in places))
        first, chosen = (self.at[0], self.filter_slice), self._chosen_weight()
        tap = (
            chosen.at[2:] if chosen else unravel(int(np.abs(grad[first]).argmax()), grad.shape[2:])
        )
        return Cell(tensor, (*first, *tap))

    def _receiver(self) -> Cell:
        """Of the cells that this step adds to, the chosen or the chief one."""
        if self.unstamped:
            return self.unstamped
        record, tensor = self.record, self.segment.tensor
        cells, *others = self.step_terms.factors
        assert cells.tensor is not None and cells.places is not None
        if tensor.role == "input_grad":
            tensor = tensor._replace(key=str(record.sources.index(cells.tensor.layer)))
        places, strength, shape = cells.places, cells.values, cells.tensor_shape
        if self.segment.scene is Scene.STAMP:
            places, strength = (
                places[self.filter_slice],
                np.abs(others[0].values[self.filter_slice]),
            )
        chosen = self._chosen()
        if chosen and chosen.tensor == tensor and np.ravel_multi_index(chosen.at, shape) in places:
            return chosen
        chief = places.flat[np.where(places >= 0, strength, -np.inf).argmax()]
        return Cell(tensor, unravel(max(int(chief), 0), shape))
