"""Time is an index: a pass is a list of segments, and a position is a step plus a fraction.

At a whole position its step is finished. On the way to it, that step's arithmetic is arriving.
"""

import math
from bisect import bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote, unquote

from cnnviz.core.architecture import needing_gradients
from cnnviz.core.arrays import Index, Shape, ravel, unravel
from cnnviz.core.layers import LayerTrace
from cnnviz.core.layers.topic import Scene, Topic
from cnnviz.core.losses import LOSSES
from cnnviz.core.network import Trace
from cnnviz.core.optimizers import OptimizerName
from cnnviz.core.terms import INPUT, LOSS, ArrayRef, Role
from cnnviz.errors import UserError
from cnnviz.story import topics

Phase = Literal["forward", "loss", "backward", "update"]


@dataclass(frozen=True)
class Segment:
    """One piece of one layer's arithmetic, with a step for each cell of `shape`."""

    phase: Phase
    # Empty for the loss, and for the result of the update.
    layer: str
    # Its word in an address.
    part: str
    topic: Topic
    # The array that it works out.
    tensor: ArrayRef
    # The array that has a step for each of its cells. None if there is just one step.
    stepped: ArrayRef | None = None
    shape: Shape = ()
    first: int = 0

    @property
    def scene(self) -> Scene:
        return self.topic.scene

    @property
    def fills(self) -> bool:
        """Each step finishes one number. Otherwise a step adds its share to several."""
        return self.stepped == self.tensor

    @property
    def is_aside(self) -> bool:
        """A first look at a pass can do without it."""
        is_bias = self.tensor.key == "bias" and self.phase == "backward"
        return is_bias or self.scene in (Scene.TURN, Scene.TURNED)

    @property
    def steps(self) -> int:
        return math.prod(self.shape)

    @property
    def last(self) -> int:
        return self.first + self.steps - 1

    @property
    def map_steps(self) -> int:
        """The steps of one map, or of one filter. A row of numbers counts as a single map."""
        return math.prod(self.shape[1:]) if len(self.shape) > 1 else self.steps

    @cached_property
    def path(self) -> list[str]:
        part = "" if self.phase == "forward" else self.part
        return [word for word in (self.phase, self.layer, part) if word]

    def index(self, step: int) -> Index:
        return unravel(step, self.shape) if self.shape else ()

    def position(self, at: Index) -> int:
        return self.first + (ravel(at, self.shape) if self.shape else 0)


class Chapter(NamedTuple):
    """The segments that share one mark on the timeline."""

    phase: Phase
    name: str
    segments: tuple[Segment, ...]


class Timeline:
    def __init__(
        self, trace: Trace, optimizer: OptimizerName = "sgd", last_phase: Phase = "update"
    ) -> None:
        phases = get_args(Phase)
        self.segments: list[Segment] = []
        self.length = 0
        for segment in _segments(trace, optimizer):
            if phases.index(segment.phase) > phases.index(last_phase):
                break
            shape = trace.array(segment.stepped).shape if segment.stepped else ()
            self.segments.append(replace(segment, shape=shape, first=self.length))
            self.length += self.segments[-1].steps
        self._firsts = [segment.first for segment in self.segments]
        self.chapters = [
            Chapter(phase, name, tuple(segments))
            for (phase, name), segments in groupby(self.segments, _chapter_of)
        ]

    def clamp(self, position: float) -> float:
        return min(max(position, -0.999), self.length - 1)

    def segment_at(self, position: float) -> Segment:
        return self.segments[bisect_right(self._firsts, math.ceil(self.clamp(position))) - 1]

    def chapter_of(self, segment: Segment) -> Chapter:
        after = bisect_right(self.chapters, segment.first, key=lambda each: each.segments[0].first)
        return self.chapters[after - 1]

    def after(self, segment: Segment) -> list[Segment]:
        return self.segments[bisect_right(self._firsts, segment.first) :]

    def find(self, *path: str) -> Segment | None:
        """The segment with this address, or else the first whose address begins with it.

        So `update/result` is the result, even where a layer has that name.
        """
        return self._by_path.get(path)

    @cached_property
    def _by_path(self) -> dict[tuple[str, ...], Segment]:
        last_first = self.segments[::-1]
        begun = {tuple(s.path[:count]): s for s in last_first for count in range(len(s.path))}
        return begun | {tuple(segment.path): segment for segment in last_first}

    def first_with(self, phase: Phase, scene: Scene) -> Segment | None:
        return self._by_scene.get((phase, scene))

    @cached_property
    def _by_scene(self) -> dict[tuple[Phase, Scene], Segment]:
        return {(segment.phase, segment.scene): segment for segment in reversed(self.segments)}

    def working_out(self, tensor: ArrayRef) -> Segment | None:
        """The last segment that works on an array, before any update."""
        return self._by_tensor.get(tensor)

    @cached_property
    def _by_tensor(self) -> dict[ArrayRef, Segment]:
        return {segment.tensor: segment for segment in self.segments if segment.phase != "update"}

    def address(self, position: float) -> str:
        """Such as forward/conv1/0/20/10: the phase, layer and part, then the step's index."""
        segment = self.segment_at(position)
        at = segment.index(math.ceil(self.clamp(position)) - segment.first)
        return "/".join([self.segment_address(segment), *map(str, at)])

    def segment_address(self, segment: Segment) -> str:
        return "/".join(quote(word, safe=" ") for word in segment.path)

    def read(self, address: str) -> tuple[Segment, Index | None]:
        """The segment, and the index if one is given. Missing axes are 0; "end" is the last."""
        words = [unquote(word) for word in address.strip().strip("/").split("/")]
        for count in range(min(3, len(words)), 0, -1):
            if segment := self.find(*words[:count]):
                rest = words[count:]
                if not rest:
                    return segment, None
                if rest[-1] == "end":
                    rest = rest[:-1] + [str(side - 1) for side in segment.shape[len(rest) - 1 :]]
                rest += ["0"] * (len(segment.shape) - len(rest))
                if len(rest) == len(segment.shape) and all(
                    word.isascii() and word.isdigit() and len(word) < 12 and int(word) < side
                    for word, side in zip(rest, segment.shape, strict=True)
                ):
                    return segment, tuple(map(int, rest))
                break
        raise UserError(f"This pass has no position {address!r}.")


_timelines: dict[Hashable, Timeline] = {}


def timeline_of(trace: Trace, optimizer: OptimizerName, last_phase: Phase) -> Timeline:
    """A timeline does not depend on the numbers, so it is kept while the pen moves."""
    start = trace.start[0] if trace.start else None
    key = trace.network.architecture, trace.loss_name, start, optimizer, last_phase
    timeline = _timelines.get(key)
    if timeline is None:
        _timelines.clear()
        timeline = _timelines[key] = Timeline(trace, optimizer, last_phase)
    return timeline


def _chapter_of(segment: Segment) -> tuple[Phase, str]:
    if segment.phase == "update":
        return "update", "weights" if segment.layer else "result"
    return segment.phase, segment.layer or "loss"


def _segments(trace: Trace, optimizer: OptimizerName) -> Iterator[Segment]:
    """In order, and not yet placed."""
    architecture = trace.network.architecture
    for record in trace:
        topic, output = record.layer.topics["output"], ArrayRef(record.name)
        stepped = ArrayRef(record.sources[0]) if topic.steps == "input" else output
        yield Segment("forward", record.name, "output", topic, output, stepped)
    going_back = [record for record in reversed(list(trace)) if record.input_grads]
    if trace.loss_name:
        loss = LOSSES[trace.loss_name].topics
        yield Segment("loss", "", "value", loss["value"], LOSS)
        if trace.joins_softmax_and_loss:
            start = ArrayRef(going_back.pop(0).name, "input_grad", "0")
            yield Segment("backward", start.layer, "input", loss["gradient"], start, start)
        else:
            start = ArrayRef(trace.last.name, "output_grad")
            yield Segment("loss", "", "gradient", loss["gradient"], start, start)
    if trace.loss_name and architecture.frozen:
        yield from _back_to_the_frozen(trace, going_back)
    elif going_back:
        for record in going_back:
            yield from _whole_layer(trace, record)
        yield from _gathering(trace, INPUT)
    if trace.loss_name and architecture.learning_parameters:
        for record in trace:
            node = architecture[record.name]
            for key in record.param_grads if node.parameters and node.learns else ():
                param, topic = ArrayRef(record.name, "param", key), topics.update(optimizer, key)
                yield Segment("update", record.name, key, topic, param, param)
        yield Segment("update", "", "result", topics.result(optimizer), LOSS)


def _whole_layer(trace: Trace, record: LayerTrace) -> Iterator[Segment]:
    yield from _gathering(trace, record.name)
    yield from _backward(record)
    yield from _adding_up_uses(trace, record)


def _back_to_the_frozen(trace: Trace, going_back: list[LayerTrace]) -> Iterator[Segment]:
    """Only the gradients that learning needs, with a step for the frozen layers that they meet."""
    needed, has_stopped = needing_gradients(trace.architecture), False
    for record in going_back:
        node = trace.architecture[record.name]
        if node.learned and node.frozen and (node.name in needed or not has_stopped):
            has_stopped |= node.name not in needed
            topic = topics.FROZEN if node.name in needed else topics.FROZEN_FROM_HERE
            weights = ArrayRef(node.name, "param", node.learned[0])
            yield Segment("backward", node.name, "frozen", topic, weights)
        for segment in _whole_layer(trace, record) if node.name in needed else ():
            if segment.tensor.role == "param_grad":
                is_needed = node.learns
            else:
                is_needed = segment.part == "sum" or not needed.isdisjoint(node.sources)
            if is_needed:
                yield segment


def _gathering(trace: Trace, name: str) -> Iterator[Segment]:
    readers = trace.network.architecture.readers(name)
    if sum(bool(trace[node.name].input_grads) for node, _ in readers) > 1:
        gradient = ArrayRef(name, "output_grad")
        yield Segment("backward", name, "sum", topics.GATHER, gradient, gradient)


def uses_of(trace: Trace, layer: str) -> list[str]:
    """The layers that send a gradient to this one's weights: itself, and any that share them."""
    uses = trace.network.architecture.uses(layer)
    return [use for use in uses if use in trace and trace[use].param_grads]


def _adding_up_uses(trace: Trace, record: LayerTrace) -> Iterator[Segment]:
    """Backward reaches the first use of shared weights last, so their sum is made there."""
    uses = uses_of(trace, record.name)
    for key in record.param_grads if len(uses) > 1 and uses[0] == record.name else ():
        total = ArrayRef(record.name, "param_grad", key)
        yield Segment("backward", record.name, f"{key}-total", topics.uses(key), total, total)


def _backward(record: LayerTrace) -> Iterator[Segment]:
    def own(role: Role, key: str = "") -> ArrayRef:
        return ArrayRef(record.name, role, key)

    for part, topic in record.layer.topics.items():
        if part == "output" or (part == "bias" and part not in record.params):
            continue
        is_param = part in record.params
        tensor = own("param_grad", part) if is_param else own("input_grad", "0")
        stepped = tensor
        if topic.steps == "output":
            stepped = own("output_grad")
        elif topic.steps == "input" and is_param:
            stepped = ArrayRef(record.sources[0])
        if topic.scene is Scene.TURNED:
            turn = topic._replace(scene=Scene.TURN)
            yield Segment("backward", record.name, "turn", turn, own("param", "weight"))
        segment = Segment("backward", record.name, part, topic, tensor, stepped)
        # The inputs of a cellwise sum all get the same, so one segment does for them all.
        if is_param or not segment.fills or topic.scene is Scene.CELLWISE or not record.inputs[1:]:
            yield segment
            continue
        for slot in range(len(record.inputs)):
            tensor, titled = own("input_grad", str(slot)), topic._replace(title=f"Input {slot + 1}")
            word = f"{part}{slot + 1}" if slot else part
            yield Segment("backward", record.name, word, titled, tensor, tensor)
