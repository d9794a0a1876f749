"""The bar that offers the tour, the bar that tells it, and its pictures."""

import math
from collections.abc import Callable, Hashable
from functools import partial

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtWidgets import QFrame, QSizePolicy

from cnnviz.gui.explore.asker import Asker
from cnnviz.gui.explore.closeup import SceneWidget
from cnnviz.gui.explore.guide import Guide
from cnnviz.gui.icons import icon
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Tabs, button, column, label, row, set_kind, set_text_size
from cnnviz.paint.canvas import LINE, Canvas
from cnnviz.paint.closeup import draw_closeup
from cnnviz.paint.scenes import rehearsal
from cnnviz.workbench.explore.questions.spots import SpotAnswer

STEPS = "Step by step", "Open the arithmetic behind every number, and the timeline (S)"


class StartBar(QFrame):
    """The first screen's two ways on: the tour, and every single step."""

    def __init__(self, guide: Guide, open_steps: Callable[[], None]) -> None:
        super().__init__()
        self.session = guide.session
        self.setProperty("kind", "card")
        tip = "See how the network gets its answer, and how it learns (Space)"
        self.tour = button("Take the tour", tip, guide.start, "primary")
        self.steps = button(*STEPS, open_steps)
        self.hint = label(
            "See how it gets its answer and how it learns, in three minutes.", "muted", wrap=True
        )
        layout = row(self.tour, self.hint, self.steps, margins=(12, 10, 12, 10), spacing=16)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.session.look_changed.connect(self._restyle)
        self.session.pass_changed.connect(self._refresh)
        self._restyle()
        self._refresh()

    def enlarge(self, factor: float) -> None:
        set_text_size(self.tour, 19 * factor, padded=True)
        self.tour.setIconSize(QSize(22, 22) * factor)
        set_text_size(self.steps, 15 * factor, padded=True)
        set_text_size(self.hint, 15 * factor)

    def _refresh(self) -> None:
        self.tour.setEnabled(self.session.bench.story is not None)

    def _restyle(self) -> None:
        self.tour.setIcon(icon("play", self.session.theme.panel))


class TourBar(QFrame):
    """The sentence that is being told, under the chapters."""

    def __init__(
        self, guide: Guide, open_steps: Callable[[], None], leave: Callable[[], None]
    ) -> None:
        super().__init__()
        self.guide, self.session = guide, guide.session
        self.setProperty("kind", "card")
        self.chapters = Tabs("chapter", spacing=0)
        self.chapters.picked.connect(guide.go_to_chapter)
        self.sentence = label(wrap=True)
        self.sentence.setAccessibleName("Narration")
        self.sentence.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.back = button("", "The sentence before (←)", partial(guide.step, -1), "icon")
        self.play = button("Pause", "Pause the tour, or go on (Space)", guide.toggle)
        self.on = button("", "The next sentence (→)", partial(guide.step, 1), "icon")
        self.steps = button(*STEPS, open_steps)
        self.leave = button("End the tour", "Back to the first screen (Esc)", leave)
        self.play.setFixedWidth(84)
        controls = row(self.back, self.play, self.on, None, self.chapters, None, spacing=4)
        controls.addWidget(self.steps)
        controls.addWidget(self.leave)
        self.setLayout(column(self.sentence, controls, margins=(14, 4, 14, 8), spacing=2))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for signal in (guide.changed, guide.player.playing_changed, self.session.look_changed):
            signal.connect(self._refresh)

    def enlarge(self, factor: float) -> None:
        set_text_size(self.sentence, 24 * factor)
        for part in (self.chapters, self.steps, self.leave):
            set_text_size(part, 13 * min(factor, 1.4))
        self.sentence.setFixedHeight(round(66 * factor))

    def _refresh(self) -> None:
        guide, theme = self.guide, self.session.theme
        if (beat := guide.beat) is None:
            return
        playing = guide.player.playing
        self.sentence.setText(beat.sentence)
        tabs = {title: (title, f"Go to the chapter “{title}”") for title in guide.chapters}
        self.chapters.show_tabs(tabs, beat.chapter)
        self.play.setText("Pause" if playing else "Play")
        self.play.setIcon(icon("pause" if playing else "play", theme.text))
        self.back.setIcon(icon("step back", theme.text))
        self.on.setIcon(icon("step on", theme.text))
        self.back.setEnabled(guide.number > 0)
        self.on.setEnabled(not guide.is_at_end)
        self.leave.setText("Try your own" if guide.is_at_end else "End the tour")
        set_kind(self.leave, "primary" if guide.is_at_end else "")


class TourScene(SceneWidget):
    """The close-up, without what the tour has yet to speak of."""

    def __init__(self, session: Session, guide: Guide, asker: Asker) -> None:
        super().__init__(session, guide.player, asker, roomy=(900, 250))
        self.guide = guide
        self.setAccessibleName("The tour's close-up")
        guide.changed.connect(self.update)

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        beat, frame, scales = self.guide.beat, self.bench.frame, self.session.scales
        if beat and frame and scales and (beat.question or beat.supposed):
            frame = beat.supposed.frame_at(math.inf) if beat.supposed else frame
            answer = SpotAnswer(step=beat.step) if beat.question else None
            inside = rect.adjusted(2, 2, -2, -2)
            draw_closeup(canvas, inside, frame, scales, beat.question or "arithmetic", answer)
            return
        super().draw(canvas, rect)
        # Only a scene that runs from left to right, on to its products, can be cut short.
        if beat and "products" in canvas.landmarks and (last := canvas.landmarks.get(beat.up_to)):
            canvas.fill(rect.adjusted(last.right() + 3, 0, 0, 0), canvas.theme.panel)
            if equation := canvas.landmarks.get("equation"):
                canvas.fill(equation.adjusted(0, 0, 0, LINE), canvas.theme.panel)


class RehearsalWidget(Painted):
    def __init__(self, guide: Guide) -> None:
        super().__init__(guide.session, "The network learning")
        self.guide = guide
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        guide.changed.connect(self.update_if_changed)
        guide.player.ticked.connect(self.update_if_changed)

    def zoom(self) -> float:
        width, height = rehearsal.SIZE
        return min(self.width() / width, self.height() / height) or 1.0

    def updates(self) -> float:
        beat = self.guide.beat
        updates = beat.updates_at(self.guide.player.seconds) if beat else 0.0
        return updates // 1 if self.session.settings.reduced_motion else updates

    def appearance(self) -> Hashable:
        return self.guide.beat, self.updates()

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        if (beat := self.guide.beat) and beat.rehearsal:
            rehearsal.draw_rehearsal(
                canvas, rect, beat.rehearsal, self.updates(), with_loss=not beat.up_to
            )
