"""One moment of a pass, as the window shows it: the close-up, the overview, or both."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, get_args

from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from cnnviz.export.choices import VIEWS, require_one_of
from cnnviz.export.figure import Figure, Record, origin_record
from cnnviz.export.stills import Still
from cnnviz.export.writing import safe_name
from cnnviz.paint import overlay
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.closeup import draw_closeup, draw_heading, words_for, zoom_for
from cnnviz.paint.overview import Channel, Overview
from cnnviz.paint.overview.stacks import Ranking
from cnnviz.paint.scales import Scales
from cnnviz.paint.theme import LIGHT
from cnnviz.paint.track import HEIGHT, Track, passed_part
from cnnviz.story import captions
from cnnviz.story.frame import FINISHED, Frame
from cnnviz.story.stages import Opened, stages_of
from cnnviz.workbench.explore.bench import Mode
from cnnviz.workbench.explore.questions import Answer

MARGIN_ACROSS, MARGIN_DOWN = 14, 10
HEADING, CAPTION = 30, 40
# Where both are shown, the overview's share of the height above the timeline.
OVERVIEW_SHARE = 0.47
SIZES = {"closeup": (1000, 380), "overview": (1180, 380), "both": (1180, 760)}


@dataclass(frozen=True)
class Staging:
    """Everything but the moment."""

    scales: Scales
    # One of VIEWS.
    view: str = "closeup"
    mode: Mode = "arithmetic"
    answer: Answer | None = None
    # The close-up's heading and sentence.
    labels: bool = True
    # Layers and cells that the playhead has not reached are veiled.
    playing: bool = False
    off: frozenset[tuple[str, int]] = frozenset()
    # The overview's open stages. None: those that the playhead is in.
    opened: Opened | None = None
    # But only those with at least so many layers.
    fewest_open: float = 0
    # The pictures in its "looks for" tiles. None: it has no such tiles.
    looks_for: Mapping[Channel, QImage] | None = None
    # The name of the picture that went in, if it has one.
    picture: str = ""

    def __post_init__(self) -> None:
        require_one_of("view", self.view, VIEWS)
        require_one_of("mode", self.mode, get_args(Mode))

    def draw(self, canvas: Canvas, whole: QRectF, frame: Frame) -> None:
        rect = whole.adjusted(MARGIN_ACROSS, MARGIN_DOWN, -MARGIN_ACROSS, -MARGIN_DOWN)
        top, bottom = whole.top(), whole.bottom()
        if self.view == "overview":
            self._draw_overview(canvas, rect, frame)
            return
        if self.view == "both":
            height = round(OVERVIEW_SHARE * (rect.height() - HEIGHT))
            above = QRectF(rect.left(), rect.top(), rect.width(), height)
            track = QRectF(rect.left(), rect.bottom() - HEIGHT + 4, rect.width(), HEIGHT)
            top, bottom = above.bottom() + 8, track.top()
            self._draw_overview(canvas, above, frame)
            canvas.fill(QRectF(rect.left(), top - 3, rect.width(), 1), canvas.theme.border)
            _draw_track(canvas, track, frame, self._around(frame))
            rect = rect.adjusted(0, height + 10, 0, 4 - HEIGHT)
        # Once a step's terms have arrived, nothing in the close-up moves.
        still = replace(frame, alpha=min(frame.alpha, FINISHED))
        canvas.band(top, bottom, still, lambda: self._draw_closeup(canvas, rect, still))

    def overview(self, width: float, height: float, frame: Frame) -> Overview:
        return Overview(
            frame.trace.network,
            self.scales,
            (int(width), int(height)),
            self._around(frame) if self.opened is None else self.opened,
            frame,
            ranking=self._ranking,
            off=self.off,
            looks_for=self.looks_for,
        )

    def record(self, **more: Any) -> Record:
        """With the colour ranges of all that has been drawn."""
        origin = origin_record(self.scales.trace.network.name, self.picture)
        return {**origin, "shows": self.view, **more, "colour_ranges": self.scales.ranges_used()}

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(self.scales.trace)

    def _around(self, frame: Frame) -> Opened:
        groups = stages_of(frame.trace.architecture).revealing(frame.segment.layer)
        return frozenset(group for group in groups if len(group.layers) >= self.fewest_open)

    def _draw_overview(self, canvas: Canvas, rect: QRectF, frame: Frame) -> None:
        """One that is wider than the rect scrolls to keep the playhead in view."""
        overview, offset = self.overview(rect.width(), rect.height(), frame), 0
        if overview.width > rect.width() + 1 and (column := overview.current):
            centred = column.rect.center().x() - rect.width() / 2
            offset = round(max(0, min(centred, overview.width - rect.width())))
        with canvas.zoomed(rect):
            canvas.painter.translate(-offset, 0)
            key = overview.frames_key, overview.numbers_key
            canvas.band(-2, rect.height() + 2, key, lambda: overview.draw(canvas))
            overlay.draw_playhead(canvas, overview, self.playing)

    def _draw_closeup(self, canvas: Canvas, rect: QRectF, frame: Frame) -> None:
        if self.labels:
            words = words_for(frame, self.mode, self.answer)
            head = QRectF(rect.left(), rect.top(), rect.width(), HEADING - 2)
            draw_heading(canvas, head, words, frame.segment.phase)
            foot = QRectF(rect.left(), rect.bottom() - CAPTION + 2, rect.width(), CAPTION - 2)
            canvas.paragraph(foot, words.sentence)
            rect = rect.adjusted(0, HEADING, 0, -CAPTION)
        with canvas.zoomed(rect, zoom_for(rect.width(), rect.height())) as room:
            inside = room.adjusted(2, 2, -2, -2)
            draw_closeup(canvas, inside, frame, self.scales, self.mode, self.answer)


def moment(scene: Staging, frame: Frame) -> Figure:
    """An overview that would scroll in the window is shown whole."""
    width, height = SIZES[scene.view]
    if scene.view == "overview":
        overview = scene.overview(width - 2 * MARGIN_ACROSS, height - 2 * MARGIN_DOWN, frame)
        width = max(width, math.ceil(overview.width) + 2 * MARGIN_ACROSS)

    def draw(canvas: Canvas) -> None:
        scene.draw(canvas, QRectF(0, 0, width, height), frame)

    # The colour ranges for the record are found by painting it onto a single pixel.
    pixel = QImage(1, 1, QImage.Format.Format_RGB32)
    with QPainter(pixel) as painter:
        draw(Canvas(painter, LIGHT))
    record = scene.record(layer=frame.segment.layer or None, position=address_of(frame))
    title = f"{frame.trace.network.name} · {captions.title(frame)}"
    return Figure(width, height, draw, title, record)


def still_of(scene: Staging, frame: Frame) -> Still:
    """Named like conv1-forward-closeup."""
    words = [frame.segment.phase, scene.view]
    if scene.mode != "arithmetic":
        words.insert(1, scene.mode)
    if frame.segment.layer:
        words.insert(0, safe_name(frame.segment.layer))
    return Still("-".join(words), lambda _: moment(scene, frame))


def address_of(frame: Frame) -> str:
    return frame.story.timeline.address(frame.segment.first + frame.step)


_track = lru_cache(maxsize=1)(Track)


def _draw_track(canvas: Canvas, rect: QRectF, frame: Frame, opened: Opened) -> None:
    timeline, tree = frame.story.timeline, stages_of(frame.trace.architecture)
    track = _track(timeline, tree, rect.width(), frame.segment.phase, opened)
    x = track.x_of(frame)
    with canvas.zoomed(rect):
        canvas.band(0, HEIGHT, track, lambda: track.draw_ahead(canvas))
        track.draw_loss(canvas, frame)
        with canvas.clipped(passed_part(x)):
            track.draw_marks(canvas, passed=True)
        track.draw_playhead(canvas, x)
