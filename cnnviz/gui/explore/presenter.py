"""Explore on a projector: the input, the network or the close-up, a topic at a time."""

from typing import TYPE_CHECKING

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QStackedWidget, QWidget

from cnnviz.core.analysis.bottleneck import is_autoencoder
from cnnviz.core.analysis.spots import detects, has_spots
from cnnviz.gui.explore.chain import ChainWidget, is_written_out
from cnnviz.gui.explore.closeup import SceneWidget, Wording
from cnnviz.gui.explore.code_panel import CodeSliders
from cnnviz.gui.explore.found_panel import Finding
from cnnviz.gui.explore.input_page import ShapeHolder
from cnnviz.gui.explore.marked_pad import MarkedPad
from cnnviz.gui.explore.overview import OverviewWidget
from cnnviz.gui.explore.parts import Make, input_kind
from cnnviz.gui.explore.prediction import Bars
from cnnviz.gui.explore.sees import InputPicture
from cnnviz.gui.explore.timeline import TrackWidget
from cnnviz.gui.presenting import BasePresenter
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import column, holder, label, row, set_text_size
from cnnviz.paint.canvas import Hit
from cnnviz.paint.closeup import ROOMY, Words
from cnnviz.paint.scenes.stage import width_for_numbers
from cnnviz.story import tour
from cnnviz.story.findings import suppression_of

if TYPE_CHECKING:
    from cnnviz.gui.explore.view import ExploreView

PANELS = {
    "input": ("1  Input", "The drawing and the prediction"),
    "overview": ("2  Network", "Every layer's maps"),
    "closeup": ("3  Close-up", "The arithmetic of this step"),
}
KEYS = "Page Down: next topic  ·  Space: play  ·  ← →: step  ·  Tab: panel  ·  B: blank"


class ProjectedScene(SceneWidget):
    """Says in its heading what the ordinary window says in a notice."""

    def zoom(self) -> float:
        """Large text gives way to the numbers of a wide filter, such as LeNet's 5 × 5."""
        zoom, frame = super().zoom(), self.bench.frame
        needed = width_for_numbers(frame) + 8 if frame else 0
        return min(zoom, self.width() / needed) if 0 < needed <= ROOMY[0] else zoom

    @property
    def words(self) -> Words:
        words, frame = super().words, self.frame
        if frame and frame.segment.phase == "backward" and frame.story.is_sure:
            notice = "the network is sure, so its gradients are nearly zero"
            return words._replace(
                whereabouts="  ·  ".join(filter(None, (words.whereabouts, notice)))
            )
        return words


class InputPanel(QWidget):
    """The input beside the answer, each in the form that suits the network."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.pad = session, MarkedPad(session)
        # Each part that has been needed so far, and its title.
        self._parts: dict[Make, tuple[QWidget, QLabel]] = {}
        self._row = row(spacing=24)
        self.setLayout(self._row)
        self._shown: dict[Make, str] = {}
        session.pass_changed.connect(self._arrange)

    def showEvent(self, event: object) -> None:
        self._arrange()

    def _wanted(self) -> dict[Make, str]:
        setup = self.session.bench.setup
        kind = input_kind(setup)
        drawing = "Click any part" if self.pad.is_framed else "Draw here (Delete clears it)"
        if not kind.is_picture:
            return {kind.make: kind.invitation, Bars: "Prediction"}
        if has_spots(setup.network):
            return {self._held_pad: drawing, Finding: "It finds"}
        if is_autoencoder(setup.network):
            return {self._held_pad: drawing, CodeSliders: "Drag the numbers in its middle"}
        return {self._held_pad: drawing, _held_picture: "What the network sees", Bars: "Prediction"}

    def _held_pad(self, session: Session) -> QWidget:
        return ShapeHolder(self.pad)

    def _arrange(self) -> None:
        if not self.isVisible() or (wanted := self._wanted()) == self._shown:
            return
        self._shown = wanted
        for part, _ in self._parts.values():
            part.hide()
            self._row.removeWidget(part)
        for make, words in wanted.items():
            if make not in self._parts:
                titled = column(title := label(kind="brand"), make(self.session))
                titled.setStretch(1, 1)
                self._parts[make] = holder(titled), title
            part, title = self._parts[make]
            title.setText(words)
            self._row.addWidget(part, 1 if make is Finding else 3)
            part.show()


def _held_picture(session: Session) -> QWidget:
    return ShapeHolder(InputPicture(session))


class Presenter(BasePresenter):
    def __init__(self, explore: "ExploreView") -> None:
        super().__init__()
        self.explore, self.slide_show = explore, explore.documents.slide_show
        self._is_whole = False
        session, self.player, self.bench = explore.session, explore.player, explore.bench
        self.scene = ProjectedScene(session, self.player, explore.asker, (900, 200))
        self.overview = OverviewWidget(session, self.player, (900, 260))
        self.heading, self.caption = (Wording(session, self.scene, top) for top in (True, False))
        self.track = TrackWidget(session)
        self.chain = ChainWidget(session)
        self.chain.asked.connect(explore.clicks.activate)
        explore.clicks.attach(self.scene, "closeup")
        explore.clicks.attach(self.overview, "overview")
        self.inputs = InputPanel(session)
        self.inputs.pad.clicked.connect(self._ask_of_spot)
        self.stack = QStackedWidget()
        for panel in (self.inputs, self.overview, self.scene, self.chain):
            self.stack.addWidget(panel)
        self.slide_show.moved.connect(self._list_keys)
        self.slide_show.opened.connect(
            lambda: self._show_whole(not (explore.is_stepping or explore.is_asking))
        )
        self.lay_out(self.heading, self.stack, self.caption, self.track, stretched=self.stack)
        self.offer(PANELS)
        self.show_panel("closeup")
        # A saved moment may lead into the sandbox, or out of it.
        session.kind_changed.connect(lambda: self.show_panel(self.panel))

    def show_panel(self, name: str) -> None:
        if name != self.panel:
            self.setFocus()  # From the box of a text.
        super().show_panel(name)
        is_chain = name == "overview" and is_written_out(self.bench.setup)
        self.stack.setCurrentIndex(len(PANELS) if is_chain else list(PANELS).index(name))
        self.track.setVisible(not is_chain)
        for words in (self.heading, self.caption):
            words.setVisible(name != "input" and not is_chain)

    def _ask_of_spot(self, hit: Hit) -> None:
        self.explore.clicks.activate(hit)
        self.show_panel("closeup")

    def turn_page(self, direction: int) -> None:
        """Play the next or the previous stop of the tour, and wait. One on show counts as next
        until it has been played."""
        frame = self.bench.frame
        if frame is None:
            return
        if self.bench.mode == "suppression" and detects(frame.trace.network):
            suppression = suppression_of(frame.trace)
            self.bench.ask(step=max(0, suppression.stop(self.bench.inquiry.step) + direction))
            return
        is_unplayed = frame.together is None and frame.progress < 1
        if direction > 0 and is_unplayed:
            here = frame.segment.first + frame.step
            self.player.play_segments(
                [frame.segment], max(here, frame.story.opening(frame.segment))
            )
            return
        stops = list(tour.stops(frame.story, frame.story.timeline.segments))[::direction]
        beyond = [stop for stop in stops if (stop.first - frame.segment.first) * direction > 0]
        if beyond:
            self.player.play_segments(beyond[:1])

    def showEvent(self, event: object) -> None:
        super().showEvent(event)
        self._show_whole(bool(self.explore.slides()))
        self._list_keys()

    def _show_whole(self, is_whole: bool) -> None:
        """A whole network has no close-up, and the step that follows it needs one again."""
        if is_whole or self._is_whole:
            self.show_panel("overview" if is_whole else "closeup")
        self._is_whole = is_whole

    def blank(self, is_blank: bool) -> None:
        """Nothing plays on unseen."""
        if is_blank:
            self.player.pause()
        super().blank(is_blank)

    def _list_keys(self) -> None:
        files, moment = self.slide_show.files, self.slide_show.present
        place = (
            f"  ·  [ ]: moment {files.index(moment) + 1} of {len(files)}" if moment in files else ""
        )
        self.keys.setText(KEYS + place)

    def resizeEvent(self, event: QResizeEvent) -> None:
        zoom = max(1, min(self.width() / 820, self.height() / 460))
        self.heading.enlarged = self.caption.enlarged = zoom
        self.track.enlarge(zoom / 1.3)
        set_text_size(self.inputs, 12 * min(zoom, 2.3))
        self.heading.setFixedHeight(round(28 * zoom))
        self.caption.setFixedHeight(round(38 * zoom))
