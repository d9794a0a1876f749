"""The transport buttons and the track."""

import textwrap
from collections.abc import Hashable
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QSizePolicy

from cnnviz.gui.explore.player import Player
from cnnviz.gui.icons import icon
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Slider, button, column, holder, row
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.paint.track import HEIGHT, Track, TrackMark, passed_part
from cnnviz.story import stage_words
from cnnviz.story.stages import stages_of

TIPS = {
    "loss": "one number for how far the answer is from the right one.",
    "backward": "how much each number here is to blame for the loss. That is its gradient.",
    "weights": "each weight takes a small step that lowers the loss.",
    "result": "the same input goes through again, to see whether the step helped.",
}


class TrackWidget(Painted):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Timeline")
        self._track: Track | None = None
        self._dragging = False
        self.enlarge(1)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        session.place_changed.connect(self.update_if_changed)

    def enlarge(self, factor: float) -> None:
        self._enlarged = factor
        self.setFixedHeight(round(HEIGHT * factor))

    def zoom(self) -> float:
        return self._enlarged

    @property
    def track(self) -> Track | None:
        """It opens at the playhead, but not under a pointer that is dragging along it."""
        frame, width, track = self.bench.frame, self.width() / self.zoom(), self._track
        if frame is None:
            return None
        timeline, tree = frame.story.timeline, stages_of(frame.trace.architecture)
        here = frame.segment.phase, tree.revealing(frame.segment.layer)
        fits = track and (track.timeline, track.width) == (timeline, width)
        if not (track and fits and (self._dragging or (track.current, track.opened) == here)):
            self._track = Track(timeline, tree, width, *here)
        return self._track

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        track, frame = self.track, self.bench.frame
        if track is None or frame is None:
            return
        x = round(track.x_of(frame) * self.zoom()) / self.zoom()
        canvas.painter.drawPixmap(0, 0, self.still("ahead", track, track.draw_ahead))
        passed = self.still("passed", track, partial(track.draw_marks, passed=True))
        with canvas.clipped(passed_part(x)):
            canvas.painter.drawPixmap(0, 0, passed)
        track.draw_playhead(canvas, x)
        track.draw_loss(canvas, frame)
        canvas.landmarks |= track.phases

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click on a name goes to where there is something to see in its first layer."""
        track, story, point = self.track, self.bench.story, self.from_pixels(event.position())
        if track and story and event.button() == Qt.MouseButton.LeftButton:
            self.hover(None)
            mark = track.mark_at(point.x())
            self._dragging = point.y() <= mark.rect.bottom() + 2
            opening = story.opening(mark.segments[0])
            self.bench.seek(track.position_at(point.x()) if self._dragging else opening)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        track, x = self.track, event.position().x() / self.zoom()
        if track and self._dragging and event.buttons() & Qt.MouseButton.LeftButton:
            self.hover(None)
            self.bench.seek(track.position_at(x))
        elif track:
            mark = track.mark_at(x)
            self.hover(Hit(_told(mark), action=("seek", ""), rect=mark.rect))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragging = False
        self.update_if_changed()

    def appearance(self) -> Hashable:
        track, frame = self.track, self.bench.frame
        if track is None or frame is None:
            return None
        loss = None if frame.segment.phase == "forward" else frame.trace.loss
        return track, round(track.x_of(frame) * self.zoom()), loss


def _told(mark: TrackMark) -> str:
    if mark.path and mark.phase == "forward":
        return stage_words.explained(mark.path[-1])
    if mark.path:
        return textwrap.fill(f"Backward, {mark.path[-1].title}: {TIPS['backward']}", 64)
    name = mark.names[0]
    return textwrap.fill(f"The {name}: {TIPS[name]}", 64)


class Transport(QFrame):
    def __init__(self, session: Session, player: Player) -> None:
        super().__init__()
        self.session, self.player = session, player
        bench = session.bench
        self.setProperty("kind", "card")
        self.buttons = {
            "layer back": button(
                "", "The layer before (Page Up)", lambda: bench.step(-1, "layer"), "icon"
            ),
            "step back": button("", "One step back (←)", lambda: bench.step(-1), "icon"),
            "play": button("Play", "Play or pause the tour (Space)", player.toggle, "primary"),
            "step on": button("", "One step on (→)", lambda: bench.step(1), "icon"),
            "layer on": button(
                "", "The next layer (Page Down)", lambda: bench.step(1, "layer"), "icon"
            ),
        }
        self.buttons["play"].setFixedWidth(76)
        self.speed = Slider(
            "Speed",
            "How fast the tour plays",
            (-4, 6),
            self._set_speed,
            lambda notch: f"{2 ** (notch / 2):.2g}×",
            (42, 36),
        )
        # After setting the speed, the arrow keys should still step.
        self.speed.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.track = TrackWidget(session)
        left = holder(column(row(*self.buttons.values(), spacing=3), self.speed, spacing=5))
        left.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.setLayout(row(left, self.track, margins=(10, 4, 12, 2), spacing=14))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        session.look_changed.connect(self._restyle)
        player.playing_changed.connect(self._restyle)
        session.pass_changed.connect(self._refresh)
        self._restyle()
        self._refresh()

    def _set_speed(self, notch: int) -> None:
        self.player.speed = 2 ** (notch / 2)

    def _refresh(self) -> None:
        for each in self.buttons.values():
            each.setEnabled(self.session.bench.story is not None)

    def _restyle(self) -> None:
        theme, playing = self.session.theme, self.player.playing
        for name, each in self.buttons.items():
            each.setIcon(icon(name, theme.text))
        self.buttons["play"].setIcon(icon("pause" if playing else "play", theme.panel))
        self.buttons["play"].setText("Pause" if playing else "Play")
