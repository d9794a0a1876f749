"""The Explore view: its panels, and which of them are on show."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent
from PySide6.QtWidgets import QSplitter, QWidget

from cnnviz.core.architecture import Architecture
from cnnviz.gui.cells import BenchCells, CellEditor
from cnnviz.gui.explore.asker import Asker
from cnnviz.gui.explore.chain import ChainPanel, is_written_out
from cnnviz.gui.explore.clicks import Clicks
from cnnviz.gui.explore.closeup import Closeup
from cnnviz.gui.explore.guide import Guide
from cnnviz.gui.explore.menu_commands import explore_commands
from cnnviz.gui.explore.overview import OverviewWidget
from cnnviz.gui.explore.parts import is_question, questions_for
from cnnviz.gui.explore.player import Player
from cnnviz.gui.explore.sidebar import Sidebar
from cnnviz.gui.explore.sure_notice import SureNotice
from cnnviz.gui.explore.timeline import Transport
from cnnviz.gui.explore.tour_panels import RehearsalWidget, StartBar, TourBar, TourScene
from cnnviz.gui.network_opener import explain_ending
from cnnviz.gui.slides import Slide, slide_of
from cnnviz.gui.view import Command, View
from cnnviz.gui.widgets import card, column, holder, row, set_text_size
from cnnviz.workbench.explore.bench import Place

if TYPE_CHECKING:
    from cnnviz.gui.explore.presenter import Presenter
    from cnnviz.gui.workspace import Workspace

PANELS = ("sidebar", "overview", "closeup", "timeline")
# Any more, and the window could not go straight from a 4K screen to a projector's 720 lines.
MOST_ENLARGED = 2.3
TOUR_PANELS = {
    "whole": "overview",
    "stages": "overview",
    "layers": "overview",
    "closeup": "tour scene",
    "rehearsal": "rehearsal",
}


class ExploreView(View):
    """Shows the pass that is on the workbench, in as much detail as has been asked for.

    At first that is the input, the stages and the answer. A question adds the close-up; going to
    any step adds the timeline and the tools; and the tour shows only what it speaks of.
    """

    def __init__(self, workspace: "Workspace") -> None:
        super().__init__(workspace)
        session, self.bench = workspace.session, workspace.session.bench
        self.player, self.asker = Player(session), Asker(session)
        self.guide = Guide(session, self.player)
        self.is_stepping = workspace.is_for_lessons
        self.sidebar = Sidebar(session)
        self.overview = OverviewWidget(session, self.player)
        self.closeup = Closeup(session, self.player, self.asker)
        self.timeline = Transport(session, self.player)
        self.start_bar = StartBar(self.guide, self.open_steps)
        self.tour_bar = TourBar(self.guide, self.open_steps, self.close_detail)
        self.tour_scene = TourScene(session, self.guide, self.asker)
        self.rehearsal = RehearsalWidget(self.guide)
        self.chain_panel = ChainPanel(session, self.open_steps)
        self.chain = self.chain_panel.chain
        self.sure = SureNotice(session)
        self.editor = CellEditor(self.closeup.scene, BenchCells(self.bench))
        self._sure_place = holder(column(self.sure))
        self.panels: dict[str, QWidget] = {
            "sidebar": self.sidebar,
            "overview": card(
                column(self.overview, self._sure_place, margins=(8, 5, 8, 4), spacing=0)
            ),
            "chain": self.chain_panel,
            "closeup": self.closeup,
            "tour scene": card(column(self.tour_scene, margins=8)),
            "rehearsal": card(column(self.rehearsal, margins=8)),
            "timeline": self.timeline,
            "start bar": self.start_bar,
            "tour bar": self.tour_bar,
        }
        self.splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=8)
        for name in ("overview", "chain", "closeup", "tour scene", "rehearsal"):
            self.splitter.addWidget(self.panels[name])
        right = column(self.splitter, self.timeline, self.start_bar, self.tour_bar, spacing=8)
        self.setLayout(row(self.sidebar, right, margins=8, spacing=8))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.clicks = Clicks(self)
        self._allowed: Collection[str] = PANELS
        self._arranged: object = None
        self._in_sandbox = self._presents_tour = False
        self._met: Architecture | None = None
        self.closeup.leave.setVisible(not workspace.is_for_lessons)
        self.closeup.leave.clicked.connect(self.close_detail)
        self.guide.changed.connect(self._arrange)
        session.place_changed.connect(self._arrange)
        session.pass_changed.connect(self._meet_network)
        self.documents.slide_show.opened.connect(self._follow_moment)
        self._arrange()

    @property
    def is_asking(self) -> bool:
        return is_question(self.bench.mode)

    def commands(self) -> dict[str, Command]:
        return super().commands() | explore_commands(self)

    def slides(self) -> dict[str, Slide]:
        """The sandbox's chain, while it is shown whole. The pass has exports of its own."""
        if self.chain_panel.isHidden() or self.is_stepping:
            return {}
        return {"chain": slide_of("The whole chain", [self.chain], "sandbox", (1088, 612))}

    def make_presenter(self) -> "Presenter":
        from cnnviz.gui.explore.presenter import Presenter

        return Presenter(self)

    def paste(self) -> None:
        """In the sandbox, numbers go into the selected grid."""
        data = QGuiApplication.clipboard().mimeData()
        is_text = data is not None and data.hasText() and not data.hasUrls()
        if is_text and self.chain.isVisible() and self.chain.start_typing():
            self.chain.editor.paste_block(data.text())
        else:
            self.documents.paste()

    def show_panels(self, names: Collection[str] = PANELS) -> None:
        """Of PANELS, no others than these. A lesson's are all shown."""
        self._allowed = names
        self._arrange()

    def open_steps(self) -> None:
        """The close-up, the timeline and the tools, at the step that the tour had reached."""
        self.is_stepping = True
        if self.guide.beat:
            self.guide.stop()
            self.bench.seek(math.ceil(self.bench.playhead.position))
        self._arrange()

    def present_tour(self) -> None:
        """The tour is fit for a projector as it is, so it just fills the screen, or stops to."""
        self._presents_tour = not self._presents_tour
        self.main.set_full_screen(self._presents_tour)

    def close_detail(self) -> None:
        """Back from a question to the steps, or from anything else to the first screen."""
        self.player.stop()
        if self.is_stepping and self.is_asking:
            self.bench.look(mode="arithmetic")
        elif not self.workspace.is_for_lessons:
            # Silently, or the steps would be laid out for the place that the tour had reached.
            with QSignalBlocker(self.guide):
                self.guide.stop()
            self.is_stepping = False
            self.bench.go(Place())
            self.guide.changed.emit()
            self.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Esc first leaves a field, and closes a message that is not just a standing offer."""
        is_open = self.guide.beat or self.is_stepping or self.is_asking
        is_free = self.hasFocus() and not self.main.banner.has_message and not self.main.is_learning
        if event.key() == Qt.Key.Key_Escape and is_open and is_free:
            self.close_detail()
        else:
            event.ignore()

    def resizeEvent(self, event: object) -> None:
        self._enlarge()

    def showEvent(self, event: object) -> None:
        self._arranged = None
        self._arrange()
        self._meet_network()

    def hideEvent(self, event: object) -> None:
        self.player.pause()
        if self._presents_tour and not self.main.isMinimized():
            self.present_tour()

    @property
    def _has_moved(self) -> bool:
        return self.bench.place.address != Place().address or self.bench.mode != "arithmetic"

    @property
    def _needs_all_room(self) -> bool:
        question = questions_for(self.bench.setup).get(self.bench.mode) if self.is_asking else None
        return bool(question and question.is_large and not self.workspace.is_for_lessons)

    def _wanted_panels(self) -> Collection[str]:
        if beat := self.guide.beat:
            return TOUR_PANELS[beat.shown], "tour bar"
        left = ["sidebar"] if "sidebar" in self._allowed else []
        if is_written_out(self.bench.setup) and not self.workspace.is_for_lessons:
            steps = ("closeup", "timeline") if self.is_stepping or self.is_asking else ()
            return *left, "chain", *steps
        if self._needs_all_room:
            return *left, "closeup"
        if self.is_stepping:
            return self._allowed
        return *left, "overview", "closeup" if self.is_asking else "start bar"

    def _follow_place(self) -> None:
        """Any place but the start was asked for, by a click, a key or a saved moment."""
        guide = self.guide
        if guide.beat and self.bench.mode != "arithmetic":
            guide.stop()
        elif guide.beat and not self.player.has_playhead:
            self.open_steps()
        if bool(self.bench.setup.sandbox) != self._in_sandbox:
            # The sandbox is first seen whole, however the last network was looked at.
            self._in_sandbox = not self._in_sandbox
            self.is_stepping &= self.workspace.is_for_lessons or not self._in_sandbox
        if self._has_moved and not (guide.beat or self.is_asking):
            self.is_stepping = True

    def _follow_moment(self) -> None:
        """It is shown as it was saved: whole, or at a step."""
        is_at_step = self.bench.place.address != Place().address
        self.is_stepping = is_at_step or self.workspace.is_for_lessons
        self._arrange()

    def _arrange(self) -> None:
        self._follow_place()
        guide, names = self.guide, set(self._wanted_panels())
        if self._presents_tour and not guide.beat:
            self.present_tour()
        shows_steps = self.is_stepping and (self._has_moved or not names <= {"sidebar", "overview"})
        shown = guide.beat.shown if guide.beat else "layers" if shows_steps else "whole"
        # A network of one or two layers needs little overview, and an answer needs much room.
        is_short = len(self.bench.setup.network.layers) <= 2 and "chain" not in names
        share = 0.26 if is_short else 0.38 if self.is_asking else 0.475
        before, self._arranged = self._arranged, (names, shown, share, self.is_stepping)
        if self._arranged == before:
            return
        # Make room before taking it, or the window would grow.
        for name in sorted(self.panels, key=lambda name: name in names):
            self.panels[name].setVisible(name in names)
        self.chain_panel.show_one_band("closeup" in names)
        self.closeup.offer_steps(self.is_stepping)
        self._sure_place.setVisible(self.is_stepping and not guide.beat)
        self.overview.rest(shown == "whole", stays_folded=shown != "layers")
        self._enlarge()
        shares = share, share, 1 - share, 1, 1
        self.splitter.setSizes([round(10_000 * each) for each in shares])
        if layout := self.layout():
            layout.activate()

    def _enlarge(self) -> None:
        """The scenes grow with the window, and the words around them and the pad keep up."""
        factor, larger = (
            round(max(1, min(self.width() / width, self.height() / height, MOST_ENLARGED)), 2)
            for width, height in ((1500, 850), (1300, 680))
        )
        if self.is_stepping:
            self.sidebar.show_detail("lesson" if self.workspace.is_for_lessons else "steps", factor)
        else:
            self.sidebar.show_detail(
                "plain", factor if self._in_sandbox else larger, self.is_asking
            )
        self.closeup.enlarge_words(factor)
        self.timeline.track.enlarge(factor)
        set_text_size(self.chain_panel.foot, 13 * min(factor, 1.4))
        self.start_bar.enlarge(larger)
        self.tour_bar.enlarge(larger)

    def _meet_network(self) -> None:
        setup = self.bench.setup
        if self.isVisible() and setup.network.architecture is not self._met:
            self._met = setup.network.architecture
            explain_ending(self.session)
            # A question that was asked of the last network may make no sense for this one.
            is_unfit = self.is_asking and self.bench.mode not in questions_for(setup)
            if is_unfit and not (self.workspace.is_for_lessons or setup.sandbox):
                self.bench.look(mode="arithmetic")
