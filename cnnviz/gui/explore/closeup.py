"""The close-up: its scene, its heading and its caption."""

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QSizePolicy

from cnnviz.core.layers.topic import Scene
from cnnviz.gui.explore.asker import Asker
from cnnviz.gui.explore.controls import Controls
from cnnviz.gui.explore.player import Player
from cnnviz.gui.icons import icon
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Tabs, button, column, row
from cnnviz.paint.canvas import Canvas, Hit, snapped
from cnnviz.paint.closeup import (
    MAP_WORDS,
    ROOMY,
    Words,
    draw_closeup,
    draw_heading,
    words_for,
    zoom_for,
)
from cnnviz.paint.deep_map import draw_deep_map
from cnnviz.paint.maps import mark
from cnnviz.paint.scenes.why import SWITCH_CELLS
from cnnviz.story import captions
from cnnviz.story.frame import Frame
from cnnviz.story.timeline import Segment
from cnnviz.workbench.explore.questions.mapping import MapAnswer

MODES = {
    "formula": ("Formula", "This step as a formula"),
    "code": ("Code", "The code that does this step"),
}


class SceneWidget(Painted):
    # The frame on show changed, which pointing at a map can do without moving the playhead.
    shown_changed = Signal()

    def __init__(
        self, session: Session, player: Player, asker: Asker, roomy: tuple[int, int] = ROOMY
    ) -> None:
        super().__init__(session, "Close-up")
        self.player, self.asker, self._roomy = player, asker, roomy
        # False while a lesson asks what pointing would give away.
        self.can_point = True
        self.setMinimumHeight(150)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        # Its words as they last changed, which the heading and the caption share.
        self._said: Words | None = None
        self.shown_changed.connect(self._forget_words)
        session.place_changed.connect(self._moved)
        asker.changed.connect(self._moved)
        player.playing_changed.connect(self._moved)
        self.clicked.connect(self._choose)

    @property
    def frame(self) -> Frame | None:
        frame = self.bench.frame
        if frame and self.hovered and self.hovered.step and not self.player.playing:
            return frame.story.frame_at(frame.segment.position(self.hovered.step), frame.focus)
        return frame

    @property
    def words(self) -> Words:
        frame = self.frame
        if frame is None:
            return (
                MAP_WORDS._replace(whereabouts="")
                if self.bench.mode == "map"
                else Words("", "", "")
            )
        if self.asker.notice and frame.segment.phase == "update":
            return Words(captions.title(frame), "", "")
        words = words_for(frame, self.bench.mode, self.asker.answer)
        if (
            frame.segment.first == 0
            and self.can_point
            and self.bench.mode == "arithmetic"
            and not self.bench.trail.past
        ):
            return words._replace(sentence=f"{words.sentence} Click a number to trace it.")
        return words

    @property
    def said(self) -> Words:
        self._said = self._said or self.words
        return self._said

    def zoom(self) -> float:
        return snapped(zoom_for(self.width(), self.height(), self._roomy))

    def hover(self, hit: Hit | None) -> None:
        hit = hit if self.can_point else None
        if hit != self.hovered:
            super().hover(hit)
            self.update()
            self.shown_changed.emit()

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        frame, scales, answer = self.frame, self.session.scales, self.asker.answer
        if frame is None and isinstance(answer, MapAnswer):
            draw_deep_map(canvas, rect.adjusted(2, 2, -2, -2), answer.deep_map, answer.choices)
            return
        if frame is None or scales is None or self.asker.notice:
            text = self._notice()
            canvas.paragraph(rect.adjusted(60, 0, -60, 0), text, 16, canvas.theme.muted, "centre")
            return
        draw_closeup(
            canvas, rect.adjusted(2, 2, -2, -2), frame, scales, self.bench.mode, self.asker.answer
        )
        if self.hovered and self.hovered.rect and not self.hovered.step:
            mark(canvas, self.hovered.rect, canvas.theme.muted)

    def _choose(self, hit: Hit) -> None:
        if hit.action and hit.action[0] == "ask":
            name, number = hit.action[1].split("=")
            self.bench.ask(**{name: int(number)})
        if hit.action == SWITCH_CELLS:
            focus = self.bench.focus
            self.bench.look(focus=focus._replace(raw_cells=not focus.raw_cells))

    def _notice(self) -> str:
        """Why there is no scene."""
        if self.bench.outcome is None:
            return "Running the network…"
        return self.bench.outcome.problem or self.asker.notice

    def _forget_words(self) -> None:
        self._said = None

    def _moved(self) -> None:
        # What was under the pointer belongs to the old frame.
        if self.hovered:
            self.hover(None)
        self.update()
        self.shown_changed.emit()


class Wording(Painted):
    """Painted and not a QLabel, as text that changes every frame must not move the layout."""

    def __init__(self, session: Session, scene: SceneWidget, heading: bool) -> None:
        super().__init__(session, "Heading" if heading else "Caption")
        self.scene, self.is_heading, self.enlarged = scene, heading, 1.0
        self.shown: tuple[str, ...] = ()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.setMinimumHeight(28 if heading else 36)
        scene.shown_changed.connect(self.refresh)
        self.refresh()

    def zoom(self) -> float:
        return self.enlarged

    def showEvent(self, event: object) -> None:
        self.refresh()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        frame, words = self.scene.frame, self.scene.said
        shown: tuple[str, ...] = (words.sentence,)
        if self.is_heading:
            phase = frame.segment.phase if frame else "forward"
            shown = (words.title, words.whereabouts, words.question, phase)
        if shown != self.shown:
            self.shown = shown
            self.setAccessibleDescription(". ".join(shown[:2]))
            self.update()

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        if not self.is_heading:
            canvas.paragraph(rect, "".join(self.shown))
        elif self.shown:
            title, whereabouts, question, phase = self.shown
            draw_heading(canvas, rect, Words(title, whereabouts, "", question), phase)


class Closeup(QFrame):
    def __init__(self, session: Session, player: Player, asker: Asker) -> None:
        super().__init__()
        self.session, self.bench, self.player = session, session.bench, player
        self.setProperty("kind", "card")
        self.scene = SceneWidget(session, player, asker)
        self.heading, self.caption = (
            Wording(session, self.scene, heading) for heading in (True, False)
        )
        self.back = button(
            "", "Back to the number before (Alt+←)", lambda: self.bench.retrace(True), "icon"
        )
        self.forward = button(
            "", "Forward again (Alt+→)", lambda: self.bench.retrace(False), "icon"
        )
        self.leave = button("", "Close this, and show just the whole network (Esc)", kind="icon")
        self.tabs = Tabs()
        self.tabs.picked.connect(self._pick)
        self.controls = Controls(session, asker)
        head, foot = (
            row(self.back, self.forward, 4, self.heading, self.tabs, self.leave, spacing=4),
            row(self.caption, self.controls, spacing=12),
        )
        layout = column(head, self.scene, foot, margins=(12, 7, 12, 4), spacing=3)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._foot = foot
        # Its rows change with the step, and must never push the window wider.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self._arranged: object = None
        self._offers_steps = True
        session.place_changed.connect(self._arrange)
        session.look_changed.connect(self._restyle)
        self._restyle()
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def offer_steps(self, is_offered: bool) -> None:
        """The tabs and arrows of the arithmetic. A question from the first screen needs none."""
        self._offers_steps = is_offered
        self._fit()

    def enlarge_words(self, factor: float) -> None:
        self.heading.enlarged = self.caption.enlarged = factor
        self.heading.setMinimumHeight(round(28 * factor))
        self._fit()

    def _fit(self) -> None:
        """Where it is narrow, the title and the caption come first."""
        self.tabs.setVisible(self._offers_steps and self.bench.frame is not None)
        is_wide = self.width() - self.tabs.sizeHint().width() > 270
        for arrow in (self.back, self.forward):
            arrow.setVisible(self._offers_steps and is_wide)
        room = self.width() - self.controls.sizeHint().width() - 40
        stacked = room < 340
        self._foot.setDirection(
            QBoxLayout.Direction.TopToBottom if stacked else QBoxLayout.Direction.LeftToRight
        )
        self._foot.setSpacing(2 if stacked else 12)
        three_lines = (self.width() if stacked else room) < 700
        self.caption.setMinimumHeight(round((52 if three_lines else 36) * self.caption.enlarged))

    def _restyle(self) -> None:
        self.leave.setIcon(icon("close", self.session.theme.text))
        self.back.setIcon(icon("back", self.session.theme.text))
        self.forward.setIcon(icon("forward", self.session.theme.text))

    def _arrange(self) -> None:
        frame, mode, trail = self.bench.frame, self.bench.mode, self.bench.trail
        self.back.setEnabled(bool(trail.past))
        self.forward.setEnabled(bool(trail.future))
        key = frame and (frame.segment.path, frame.trace.network.architecture, mode)
        if key == self._arranged:
            return
        self._arranged = key
        if frame:
            segment = frame.segment
            chapter = frame.story.timeline.chapter_of(segment)
            siblings = [each for each in chapter.segments if each.layer == segment.layer]
            tabs = {_tab_of(each): (each.topic.title, each.topic.sentence) for each in siblings}
            self.tabs.show_tabs(tabs | MODES, _tab_of(segment) if mode == "arithmetic" else mode)
        self._fit()

    def _pick(self, key: str) -> None:
        frame = self.bench.frame
        if key == "formula" or key == "code":
            self.bench.look(mode=key)
        elif frame:
            was_looking_aside = self.bench.mode != "arithmetic"
            self.bench.look(mode="arithmetic")
            chapter = frame.story.timeline.chapter_of(frame.segment)
            parts = [
                s for s in chapter.segments if s.layer == frame.segment.layer and _tab_of(s) == key
            ]
            # The tab may have been another layer's, if the playhead has moved since the press.
            if not parts or (frame.segment in parts and was_looking_aside):
                return
            self.bench.seek(frame.story.opening(parts[0]))
            if len(parts) > 1:
                self.player.play_segments(parts)


def _tab_of(segment: Segment) -> str:
    """Turning the filter and sliding it are one tab."""
    return "turned" if segment.scene is Scene.TURN else segment.part
