"""The timeline's track: the stages of each phase, with the playhead's opened down to its layers."""

from bisect import bisect_left, bisect_right
from functools import cached_property, reduce
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from cnnviz.paint.canvas import SMALL, Canvas, fitting, text_width
from cnnviz.story import captions, stage_words
from cnnviz.story.frame import Frame
from cnnviz.story.stages import Group, Opened, StageTree
from cnnviz.story.timeline import Chapter, Phase, Segment, Timeline

HEIGHT = 66
BAR_TOP, BAR_HEIGHT, NAME_HEIGHT = 20, 14, 15
PHASE_GAP, PADDING = 8, 7
# The short phases need room for their titles, and the long ones for the loss beside theirs.
NARROWEST = {"forward": 70, "loss": 34, "backward": 76, "update": 54}


class TrackMark(NamedTuple):
    """A stretch of the track: a folded group's layers, one layer, the loss, or the update."""

    segments: list[Segment]
    # From its stage down to its own group. Empty where it belongs to no layer.
    path: tuple[Group, ...]
    # From the fullest to the shortest.
    names: list[str]
    rect: QRectF

    @property
    def phase(self) -> Phase:
        return self.segments[0].phase


class Track:
    """A mark is as wide as its name needs, whatever its step count. Its segments share that."""

    def __init__(
        self, timeline: Timeline, tree: StageTree, width: float, current: Phase, opened: Opened
    ) -> None:
        """The groups are open only in the current phase."""
        self.timeline, self.width, self.current, self.opened = timeline, width, current, opened
        paths = {
            is_here: tree.on_show(opened if is_here else frozenset()) for is_here in (False, True)
        }

        def place_of(chapter: Chapter) -> tuple[Phase, tuple[Group, ...], str]:
            phase, name, _ = chapter
            if phase in ("forward", "backward") and (path := paths[phase == current].get(name)):
                return phase, path, ""
            return phase, (), name

        marks = [
            TrackMark(
                [segment for chapter in chapters for segment in chapter.segments],
                path,
                _names(path) if path else [name],
                QRectF(),
            )
            for (_, path, name), chapters in groupby(timeline.chapters, place_of)
        ]
        phases = [list(run) for _, run in groupby(marks, lambda mark: mark.phase)]
        widths = iter(_widths(phases, width - PHASE_GAP * (len(phases) - 1), current))
        self.marks: list[TrackMark] = []
        x = 0.0
        for phase in phases:
            for mark in phase:
                self.marks.append(mark._replace(rect=QRectF(x, BAR_TOP, next(widths), BAR_HEIGHT)))
                x = self.marks[-1].rect.right()
            x += PHASE_GAP

    def mark_at(self, x: float) -> TrackMark:
        return next((mark for mark in self.marks if x < mark.rect.right()), self.marks[-1])

    def position_at(self, x: float) -> int:
        mark = self.mark_at(x)
        share = min(max((x - mark.rect.left()) / mark.rect.width(), 0), 1 - 1e-9)
        place, within = divmod(share * len(mark.segments), 1)
        segment = mark.segments[int(place)]
        return segment.first + int(within * segment.steps)

    def x_of(self, frame: Frame) -> float:
        first = frame.segment.first
        after = bisect_right(self.marks, first, key=lambda mark: mark.segments[0].first)
        rect, segments = self.marks[after - 1].rect, self.marks[after - 1].segments
        place = bisect_left(segments, first, key=lambda segment: segment.first)
        progress = frame.alpha if frame.segment.steps == 1 else frame.progress
        return rect.left() + rect.width() * (place + min(progress, 0.99)) / len(segments)

    def draw_marks(self, canvas: Canvas, passed: bool) -> None:
        """All pale, or all solid. The playhead's position says how much of each is seen."""
        for mark in self.marks:
            colour, gap = canvas.theme.of_phase(mark.phase), min(1, mark.rect.width() / 6)
            canvas.fill(
                mark.rect.adjusted(gap, 0, -gap, 0),
                colour if passed else canvas.theme.tint(colour, 0.22),
                3 * gap,
            )

    def draw_ahead(self, canvas: Canvas) -> None:
        """As it is before the playhead has passed any of it."""
        self.draw_marks(canvas, passed=False)
        self._draw_labels(canvas)

    def _draw_labels(self, canvas: Canvas) -> None:
        """A name keeps within its own mark, so that a click on it can mean nothing else."""
        theme = canvas.theme
        for phase, span in self.phases.items():
            title = QRectF(span.left() + 1, 0, span.width() + 6, BAR_TOP - 2)
            canvas.text(
                title, phase.capitalize(), colour=theme.of_phase(phase), bold=True, align="left"
            )
        top = BAR_TOP + BAR_HEIGHT + 2
        for mark in self.marks:
            line = QRectF(mark.rect.left() + 1, top, mark.rect.width() - 2, NAME_HEIGHT)
            is_open = len(mark.path) > 1
            name = fitting(mark.names, line.width(), SMALL)
            canvas.text(line, name, SMALL, theme.text if is_open else theme.muted)
        for (stage, *_), run in groupby(
            self.marks, lambda m: m.path[:1] if m.path[1:] else (None,)
        ):
            if stage:
                span = reduce(QRectF.united, (mark.rect for mark in run))
                _draw_brace(canvas, span, stage.title, theme.of_phase(self.current))

    @cached_property
    def phases(self) -> dict[str, QRectF]:
        runs = groupby(self.marks, lambda mark: mark.phase)
        return {phase: reduce(QRectF.united, (mark.rect for mark in run)) for phase, run in runs}

    def draw_loss(self, canvas: Canvas, frame: Frame) -> None:
        """Once it is known, beside the title of the phase that starts from it."""
        if frame.segment.phase != "forward" and frame.trace.loss is not None:
            span = self.phases.get("backward", QRectF())
            line = QRectF(span.left() + 72, 0, span.width() - 78, BAR_TOP - 2)
            text = fitting([f"loss {captions.loss_text(frame.trace)}"], line.width(), SMALL)
            canvas.text(line, text, SMALL, canvas.theme.muted, align="right")

    def draw_playhead(self, canvas: Canvas, x: float) -> None:
        canvas.fill(QRectF(x - 2, BAR_TOP - 3, 4, BAR_HEIGHT + 6), canvas.theme.text, 2)


def passed_part(x: float) -> QRectF:
    """Where the marks are solid, with the playhead at x."""
    return QRectF(0, BAR_TOP - 1, x, BAR_HEIGHT + 2)


def _names(path: tuple[Group, ...]) -> list[str]:
    """Within a block, a layer goes without the words that all its layers begin with."""
    names = stage_words.titles(path)
    return names[1:] if len(path) > 1 and len(names[0]) > 10 and names[1:] else names


def _widths(phases: list[list[TrackMark]], room: float, current: Phase) -> list[float]:
    """Names shorten until they fit: first in the other phases, and last in the open stage."""

    def wanted(mark: TrackMark, thrift: int) -> float:
        importance = (mark.phase == current) + (len(mark.path) > 1)
        name = mark.names[-1 if thrift > importance else 0]
        return min(text_width(name, SMALL), 90) + PADDING if thrift < importance + 4 else 6

    for thrift in range(6):
        widths = []
        for phase in phases:
            each = [wanted(mark, thrift) for mark in phase]
            widths += [one * max(1, NARROWEST[phase[0].phase] / sum(each)) for one in each]
        if sum(widths) <= room:
            break
    return [width * room / sum(widths) for width in widths]


def _draw_brace(canvas: Canvas, span: QRectF, title: str, colour: str) -> None:
    """Under an open stage's layers: its title, between two lines."""
    line = QRectF(span.left(), span.bottom() + 2 + NAME_HEIGHT, span.width(), NAME_HEIGHT - 1)
    words, y = canvas.text(line, title, SMALL, colour, True), round(line.center().y()) + 0.5
    for outer, inner in (
        (line.left() + 2, words.left() - 5),
        (line.right() - 2, words.right() + 5),
    ):
        if words.width() + 16 < line.width():
            canvas.line([QPointF(outer, y - 4), QPointF(outer, y), QPointF(inner, y)], colour)
