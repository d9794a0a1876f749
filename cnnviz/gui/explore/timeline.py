"""The transport buttons and the track."""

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
from cnnviz.paint.canvas import SMALL, Canvas, Hit, text_width
from cnnviz.paint.track import HEIGHT, Track
from cnnviz.story import captions


class TrackWidget(Painted):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Timeline")
        self._track: Track | None = None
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
        story, width = self.bench.story, self.width() / self.zoom()
        if story is None:
            return None
        if not self._track or (self._track.timeline, self._track.width) != (story.timeline, width):
            self._track = Track(story.timeline, width)
        return self._track

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        track, frame = self.track, self.bench.frame
        if track is None or frame is None:
            return

        def draw_track(passed: bool, layer: Canvas) -> None:
            track.draw_marks(layer, passed)
            track.draw_labels(layer)

        x = track.x_of(frame)
        canvas.painter.drawPixmap(0, 0, self.still("ahead", track, partial(draw_track, False)))
        canvas.painter.setClipRect(QRectF(0, 0, x, rect.height()))
        canvas.painter.drawPixmap(0, 0, self.still("passed", track, partial(draw_track, True)))
        canvas.painter.setClipping(False)
        track.draw_playhead(canvas, x)
        room = track.status_rect()
        parts = captions.status(frame).split(" · ")
        while parts and text_width(" · ".join(parts), SMALL) > room.width():
            del parts[max(0, len(parts) - 2)]
        canvas.text(room, " · ".join(parts), SMALL, canvas.theme.muted, align="right")
        canvas.landmarks |= track.phases

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click on a layer's name goes to where there is something to see in it."""
        track, story, point = self.track, self.bench.story, event.position() / self.zoom()
        if track and story and event.button() == Qt.MouseButton.LeftButton:
            chapter, place = track.chapter_at(point.x())
            on_name = point.y() > place.bottom() + 4
            self.bench.seek(
                story.opening(chapter.segments[0]) if on_name else track.position_at(point.x())
            )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        track, x = self.track, event.position().x() / self.zoom()
        if track and event.buttons() & Qt.MouseButton.LeftButton:
            self.hover(None)
            self.bench.seek(track.position_at(x))
        elif track:
            chapter, place = track.chapter_at(x)
            self.hover(Hit(f"{chapter.phase}: {chapter.name}", action=("seek", ""), rect=place))

    def appearance(self) -> Hashable:
        track, frame = self.track, self.bench.frame
        return (track, track.x_of(frame), captions.status(frame)) if track and frame else None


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
        for signal in (session.look_changed, session.pass_changed, player.playing_changed):
            signal.connect(self._refresh)
        self._shown: object = None
        self._refresh()

    def _set_speed(self, notch: int) -> None:
        self.player.speed = 2 ** (notch / 2)

    def _refresh(self) -> None:
        theme, playing, usable = (
            self.session.theme,
            self.player.playing,
            self.session.bench.story is not None,
        )
        if self._shown == (theme, playing, usable):
            return
        self._shown = theme, playing, usable
        for name, each in self.buttons.items():
            each.setIcon(icon(name, theme.text))
            each.setEnabled(usable)
        self.buttons["play"].setIcon(icon("pause" if playing else "play", theme.panel))
        self.buttons["play"].setText("Pause" if playing else "Play")
