"""Everything that a lesson can set and check, as one immutable value."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from cnnviz.core.architecture import Architecture
from cnnviz.core.jit import without_compiler
from cnnviz.core.terms import Cell, Factor
from cnnviz.course.lessons.plots import LessonPlot
from cnnviz.course.lessons.scanning import Scan
from cnnviz.course.lessons.schema import Headings, Panel, View
from cnnviz.course.lessons.training import Training
from cnnviz.errors import UserError
from cnnviz.files.networks.architectures import Design
from cnnviz.story.frame import Frame
from cnnviz.story.story import Story
from cnnviz.workbench.board.draft import Draft
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.setup import Outcome, Setup, run

if TYPE_CHECKING:
    from cnnviz.core.training import Run

# A pass of fewer cells and multiplications is worked by hand, and need not wait for the compiler.
TINY = 1000


class Exhibit(NamedTuple):
    """One thing on a sheet: a reading, a sign such as ×, or a picture such as "wires"."""

    reading: str
    title: str
    headings: Headings | None = None

    @classmethod
    def parse(cls, text: str, headings: Mapping[str, Headings]) -> "Exhibit":
        reading, _, title = " ".join(text.split()).partition(" as ")
        return cls(reading, title or reading, headings.get(title or reading))


@dataclass(frozen=True, eq=False)
class State:
    """What a step has set up, or how the lessons' workspace stands now."""

    setup: Setup
    place: Place = field(default_factory=Place)
    view: View = "explore"
    show: tuple[Panel, ...] = ("overview", "closeup", "timeline")
    page: str = "draw"
    only: tuple[str, ...] = ()
    sheet: tuple[tuple[Exhibit, ...], ...] = ()
    plot: LessonPlot | None = None
    controls: tuple[str, ...] = ()
    # The readings whose cells are empty, but for those that the window has visited.
    blank: tuple[str, ...] = ()
    visited: frozenset[Cell] = frozenset()
    scan: Scan | None = None
    slide: int = 0
    # The networks of the "sizes" figure.
    compared: tuple[Design, ...] = ()
    # What is on the Build view's board, and its selected layer.
    draft: Draft | None = None
    layer: str = ""
    training: Training | None = None
    # Only the window has runs. The batch is that of the snapshot on show.
    run: "Run | None" = None
    snapshot: int = 0
    # In place of a run, where a hand-in is marked: its readings by name.
    run_readings: Mapping[str, Any] = field(default_factory=dict)
    # The pass, if someone has already worked it out.
    known: Outcome | None = None
    # The sheet's grids by their titles, as far as they have been read.
    grids: dict[str, Factor] = field(default_factory=dict, init=False)

    @cached_property
    def outcome(self) -> Outcome:
        if self.known and self.known.setup is self.setup:
            return self.known
        architecture = self.setup.network.architecture
        shapes = architecture.input_shape, *(node.shape for node in architecture)
        is_tiny = sum(map(math.prod, shapes)) + architecture.multiplications < TINY
        with without_compiler() if is_tiny else nullcontext():
            return run(self.setup, self.known)

    @property
    def story(self) -> Story:
        if self.outcome.story is None:
            raise UserError(self.outcome.problem)
        return self.outcome.story

    @property
    def exhibits(self) -> list[Exhibit]:
        """All that is on the sheet, in reading order, if that is the view on show."""
        return [each for row in self.sheet for each in row] if self.view == "sheet" else []

    @property
    def frame(self) -> Frame:
        return self.story.frame_at(self.story.position(self.place.address), self.place.focus)

    @property
    def architecture(self) -> Architecture:
        """The design's in the Build view, and otherwise the network's."""
        if self.view == "build" and self.draft:
            return self.draft.design().architecture
        return self.setup.network.architecture
