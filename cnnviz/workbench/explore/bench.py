"""The workbench: a setup with its history, the pass that it gives, and a place in that pass."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
from PIL import Image

from cnnviz.core.architecture import Architecture
from cnnviz.core.terms import Cell
from cnnviz.errors import UserError
from cnnviz.files.sounds import Sound
from cnnviz.story.frame import NO_FOCUS, Focus, Frame, Playhead
from cnnviz.story.story import Story
from cnnviz.workbench.explore.inquiry import Inquiry
from cnnviz.workbench.explore.setup import Outcome, Setup, run
from cnnviz.workbench.history import History

# "pass": the setup or its outcome. "place": the playhead, the focus or the mode.
Change = Literal["pass", "place"]
# What the close-up shows.
Mode = Literal[
    "arithmetic",
    "formula",
    "code",
    "nudge",
    "detects",
    "why",
    "fool",
    "map",
    "scores",
    "suppression",
    "skips",
]
# Runs some work, now or later, and hands its result to the second function.
Runner = Callable[[Callable[[], Outcome], Callable[[Outcome], None]], None]


@dataclass(frozen=True)
class Place:
    """A place that outlives the pass, as it is an address and not a position."""

    address: str = "forward"
    focus: Focus = NO_FOCUS
    mode: Mode = "arithmetic"
    # None leaves the bench's as it is.
    inquiry: Inquiry | None = field(default=None, compare=False)


class Workbench:
    """What Explore shows, without Qt: a setup that can be undone, its pass, and a place in it.

    Every change comes through here, and the views only listen.
    """

    def __init__(self, setup: Setup, runner: Runner | None = None) -> None:
        """Without a runner, every pass is worked out at once."""
        self.history = History(setup, _large_parts)
        self.runner = runner
        # For each new input or network, also after a lesson's or an old moment's, which do not.
        self.teaches = setup.teaches
        # The sandbox as it was last seen, to go back to.
        self.last_sandbox: Setup | None = None
        self.listeners: list[Callable[[Change], None]] = []
        # Hear of the old and the new setup when the user makes a change, but not of Undo.
        self.edit_listeners: list[Callable[[Setup, Setup], None]] = []
        # None while the pass is being worked out, so that old numbers never pass for new.
        self.outcome: Outcome | None = None
        self.playhead = Playhead()
        self.focus = NO_FOCUS
        self.mode: Mode = "arithmetic"
        self.inquiry = Inquiry()
        self.trail: History[Place] = History(Place())
        self._address = "forward"
        self._latest: Outcome | None = None
        self._compiled_for: Architecture | None = None
        self._frame: Frame | None = None
        self._frame_key: object = None
        self._rerun()

    @property
    def setup(self) -> Setup:
        return self.history.present

    @property
    def story(self) -> Story | None:
        return self.outcome.story if self.outcome else None

    @property
    def frame(self) -> Frame | None:
        """Kept until something changes, so that it is worked out once for all who show it."""
        story = self.story
        key = story, self.playhead, self.focus
        if key != self._frame_key:
            self._frame_key = key
            self._frame = story.frame_at(self.playhead, self.focus) if story else None
        return self._frame

    @property
    def place(self) -> Place:
        return Place(self._address, self.focus, self.mode, self.inquiry)

    @property
    def update_is_pending(self) -> bool:
        """Whether the update has yet to be worked out, and is too slow to do between frames."""
        return self.story is not None and self.setup.is_heavy and not self.story.update_is_ready

    def put(self, title: str, setup: Setup, gesture: object = None, at: str | None = None) -> None:
        """Make a change that can be undone. The place stays, unless `at` gives a new address."""
        if setup.network.architecture != self.setup.network.architecture:
            self.trail, self.inquiry = History(Place()), Inquiry(pictures=self.inquiry.pictures)
        for listener in self.edit_listeners:
            listener(self.setup, setup)
        self.history.push(title, setup, gesture)
        self._address = at or self._address
        self._rerun()

    def put_outcome(self, title: str, outcome: Outcome, place: Place) -> None:
        """Show a pass that a lesson has worked out. Undo goes back to the one before."""
        self.history.push(title, outcome.setup)
        self._show_outcome(outcome, place)

    def start_afresh(self, outcome: Outcome, place: Place) -> None:
        """Show a pass that a lesson has worked out, and forget the history."""
        self.history = History(outcome.setup, _large_parts)
        self._show_outcome(outcome, place)

    def change(self, title: str, gesture: object = None, **changes: Any) -> None:
        self.put(title, replace(self.setup, **changes), gesture)

    def undo(self) -> None:
        self.history.undo()
        self._rerun()

    def redo(self) -> None:
        self.history.redo()
        self._rerun()

    def give_up(self, reason: str = "Cancelled.") -> None:
        """The pass that was being waited for is not coming."""
        problem = f"{reason} Undo, or change something to run again."
        self._accept(Outcome(self.setup, problem=problem))

    def seek(self, playhead: Playhead | float) -> None:
        if self.story:
            position, together = playhead if isinstance(playhead, Playhead) else (playhead, None)
            timeline = self.story.timeline
            if timeline.segment_at(position).layer != timeline.segment_at(self.playhead[0]).layer:
                self.focus = self.focus._replace(channel=None)
            self.playhead = Playhead(timeline.clamp(position), together)
            self._address = timeline.address(position)
            self._tell("place")

    def go(self, place: Place) -> None:
        """Raises UserError if the pass has no such address. One still on its way will use it."""
        if self.story:
            self.playhead = Playhead(self.story.position(place.address))
        self._adopt(place)
        self._check_focus()
        self._tell("place")

    def look(self, **changes: Any) -> None:
        """Change the mode or the focus, and stay at this step."""
        place = replace(self.place, **changes)
        self.focus, self.mode = place.focus, place.mode
        self._check_focus()
        self._tell("place")

    def ask(self, **changes: Any) -> None:
        """Change what the questions are about: any of an `Inquiry`'s fields."""
        self.inquiry = msgspec.structs.replace(self.inquiry, **changes)
        self._tell("place")

    def step(self, count: int, unit: Literal["step", "map", "layer"] = "step") -> None:
        if not self.story:
            return
        timeline, position = self.story.timeline, math.ceil(self.playhead.position)
        segment = timeline.segment_at(position)
        in_another_map = position + count * segment.map_steps
        if unit == "step":
            self.seek(max(0, position + count))
        elif unit == "map" and segment.first <= in_another_map <= segment.last:
            self.seek(in_another_map)
        else:
            starts = list(timeline.segments)
            if unit == "layer":
                starts = [chapter.segments[0] for chapter in timeline.chapters]
            here = max(place for place, start in enumerate(starts) if start.first <= position)
            if 0 <= here + count < len(starts):
                self.seek(self.story.opening(starts[here + count]))

    def follow(self, cell: Cell) -> None:
        """Select a number, and go to where it is worked out, if it is."""
        if not (self.story and self.story.trace.has(cell)):
            return
        position = self.story.position_of(cell)
        address = self._address if position is None else self.story.timeline.address(position)
        mode = self.mode if self.mode in ("formula", "code") else "arithmetic"
        channel = self.story.chief_channel(cell)
        layer, _, key = cell.tensor
        is_in_filter = key == "weight" and self.setup.network.architecture[layer].layer.has_filters
        if position is None and not is_in_filter:
            channel = self.focus.channel  # A pixel or bias is picked where it is seen.
        self.trail.present = self.place
        self.trail.push(str(cell), Place(address, Focus(cell, channel), mode))
        self.go(self.trail.present)

    def retrace(self, back: bool) -> None:
        self.trail.present = self.place
        if back:
            self.trail.undo()
        else:
            self.trail.redo()
        self._adopt(self.trail.present)
        self._settle()
        self._tell("place")

    def _adopt(self, place: Place) -> None:
        self._address, self.focus, self.mode = place.address, place.focus, place.mode
        self.inquiry = place.inquiry or self.inquiry

    def _show_outcome(self, outcome: Outcome, place: Place) -> None:
        self.outcome, self.trail, self.inquiry = None, History(Place()), Inquiry()
        self._adopt(place)
        self._accept(outcome)

    def _rerun(self) -> None:
        setup, latest = self.setup, self._latest
        self.last_sandbox = setup if setup.sandbox else self.last_sandbox
        large = isinstance(setup.source, Image.Image) and math.prod(setup.source.size) > 100_000
        large = large or (isinstance(setup.source, Sound) and len(setup.source.wave) > 100_000)
        large = large or (isinstance(setup.source, str) and len(setup.source) > 10_000)
        prepared = latest is not None and setup.prepares_like(latest.setup)
        is_quick = setup.is_quick and setup.network.architecture is self._compiled_for
        slow = (setup.is_heavy and not is_quick) or (large and not prepared)
        self.outcome = None
        if self.runner and slow:
            self._tell("pass")
            self.runner(lambda: run(setup, latest), self._accept)
        else:
            self._accept(run(setup, latest))

    def _accept(self, outcome: Outcome) -> None:
        if outcome.setup is self.setup and self.outcome is None:
            self.outcome = self._latest = outcome
            if outcome.story:
                self._compiled_for = outcome.setup.network.architecture
            self._settle()
            self._tell("pass")

    def _settle(self) -> None:
        """Find the address in a new pass: failing that its segment, or else the start."""
        if not self.story:
            return
        self._check_focus()
        words = self._address.split("/")
        for address in ("/".join(words[:count]) for count in (len(words), 3, 2, 1)):
            try:
                self.playhead, self._address = Playhead(self.story.position(address)), address
                return
            except UserError:
                continue
        self._address = "forward"
        self.playhead = Playhead(self.story.position(self._address))

    def _check_focus(self) -> None:
        if self.story and self.focus.cell and not self.story.trace.has(self.focus.cell):
            self.focus = NO_FOCUS

    def _tell(self, change: Change) -> None:
        for listener in list(self.listeners):
            listener(change)


def _large_parts(setup: Setup) -> Iterator[tuple[int, int]]:
    if isinstance(setup.source, Image.Image):
        yield id(setup.source), 4 * math.prod(setup.source.size)
    if isinstance(setup.source, Sound):
        yield id(setup.source), setup.source.wave.nbytes
    if setup.network.architecture.parameters > 100_000:
        for params in setup.network.params.values():
            yield from ((id(values), values.nbytes) for values in params.values())
        for kept in setup.optimizer_state.arrays.values() if setup.optimizer_state else ():
            yield from ((id(values), values.nbytes) for values in kept)
