"""What a click on one of Explore's pictures does, and what the right button offers there."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint, QRectF, Qt
from PySide6.QtWidgets import QMenu

from cnnviz.core.analysis.gradient_check import can_nudge, gradient_of
from cnnviz.core.terms import Cell
from cnnviz.gui.explore.edit_page import EditPage, fill_classic_filters
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import add_item
from cnnviz.paint.canvas import Hit
from cnnviz.paint.deep_map import MAP_ACTIONS, OPEN_PICTURE, after_click
from cnnviz.story.frame import Focus, Frame
from cnnviz.story.story import Story
from cnnviz.story.topics import WITH_FILTER
from cnnviz.workbench.explore import commands, spot_commands
from cnnviz.workbench.explore.questions import filter_target, nudge_target
from cnnviz.workbench.explore.questions.mapping import MapAnswer, open_mapped_picture

if TYPE_CHECKING:
    from cnnviz.gui.explore.view import ExploreView


class Clicks(QObject):
    """Turns a `Hit` into a change on the bench, as do the keys that stand for a click."""

    def __init__(self, view: "ExploreView") -> None:
        super().__init__(view)
        self.view, self.bench = view, view.bench
        self.attach(view.overview, "overview")
        self.attach(view.closeup.scene, "closeup")
        self.attach(view.tour_scene, "closeup")
        self.attach(view.sidebar.sees.picture, "input")
        self.attach(view.sidebar.prediction.bars, "input")
        view.sidebar.input.pad.clicked.connect(self.activate)
        view.chain.asked.connect(self.activate)
        view.chain.menu_wanted.connect(partial(self._open_menu, "chain"))
        for editor in (view.editor, view.chain.editor):
            editor.moved.connect(self._select)

    def attach(self, painted: Painted, name: str) -> None:
        """`name` is what "Export this" exports there: "overview", "closeup" or "input"."""
        painted.clicked.connect(self.activate)
        painted.menu_wanted.connect(partial(self._open_menu, name))

    def activate(self, hit: Hit) -> None:
        bench, frame = self.bench, self.bench.frame
        if hit.action and hit.action[0] in MAP_ACTIONS:
            self._click_on_map(hit)
            return
        if frame is None:
            return
        self.view.player.pause()
        action, argument = hit.action or ("", "")
        if self.view.guide.beat and (hit.cell or hit.step):
            self.view.open_steps()
        if action == "nudge":
            bench.look(mode="nudge", focus=frame.focus._replace(cell=frame.cell))
        elif action in ("spot", "rival"):
            row, across = map(int, argument.split(","))
            self.view.guide.stop()
            bench.ask(spot=(row, across))
            if action == "spot" and bench.mode != "why":
                bench.look(mode="scores")
        elif action in ("cut", "mend"):
            spot_commands.cut_skip(bench, argument, action == "cut")
        elif action == "why":
            bench.look(mode="why")
        elif hit.cell and self._asks_what_it_detects(hit, frame):
            bench.look(mode="detects", focus=Focus(hit.cell))
        elif action == "layer":
            find = frame.story.timeline.find
            segment = find(frame.segment.phase, argument) or find("forward", argument)
            bench.seek(frame.story.opening(segment or frame.segment))
        elif action == "mark" and hit.cell != frame.focus.cell:
            bench.look(focus=frame.focus._replace(cell=hit.cell))
        elif hit.channel is not None:
            bench.look(focus=frame.focus._replace(channel=hit.channel))
        elif hit.cell or hit.step:
            if hit.step and not (hit.cell and frame.story.position_of(hit.cell) is not None):
                bench.seek(frame.segment.position(hit.step))
            if hit.cell:
                bench.follow(hit.cell)
                if can_nudge(hit.cell) and frame.segment.phase != "update":
                    self.edit_selected(hit.rect)

    def edit_selected(self, near: QRectF | None = None) -> None:
        """Where it is drawn, if its number can be read there, and else in the sidebar."""
        if near is None and self.view.chain.isVisible() and self.view.chain.start_typing():
            return
        self.view.open_steps()
        page, cell = self.view.sidebar.show_page("edit"), self.bench.focus.cell
        if cell and self.view.closeup.isVisible() and self.view.editor.open(cell, near):
            return
        if isinstance(page, EditPage) and page.isVisible():
            page.start_typing()

    def follow_largest_term(self) -> None:
        """The keyboard's way of clicking: one step further back, by the term that matters most."""
        frame = self.bench.frame
        if frame and (cell := frame.story.chief_source(frame.cell)):
            self.activate(Hit(cell=cell))

    def next_channel(self) -> None:
        frame = self.bench.frame
        if frame and frame.segment.scene in WITH_FILTER:
            self.bench.look(focus=frame.focus._replace(channel=frame.channel + 1))

    def menu_for(self, name: str, hit: Hit | None) -> QMenu:
        menu, story = QMenu(self.view), self.bench.story
        if hit and hit.cell and story and story.trace.has(hit.cell):
            edit = partial(self.activate, Hit(cell=hit.cell))
            _fill_number_menu(menu, self.view.session, story, hit.cell, edit)
        add_item(menu, "Export this…", partial(self.view.main.export, name, hit), story is not None)
        return menu

    def _open_menu(self, name: str, hit: Hit | None, place: QPoint) -> None:
        self.view.player.pause()
        menu = self.menu_for(name, hit)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(place)

    def _select(self, cell: Cell | None) -> None:
        if cell and cell != self.bench.focus.cell:
            self.bench.look(focus=self.bench.focus._replace(cell=cell))

    def _click_on_map(self, hit: Hit) -> None:
        answer, (action, argument) = self.view.asker.answer, hit.action or ("", "")
        if action != OPEN_PICTURE:
            self.bench.ask(map=after_click(self.bench.inquiry.map, hit))
        elif isinstance(answer, MapAnswer):
            open_mapped_picture(self.bench, answer.deep_map, int(argument))

    def _asks_what_it_detects(self, hit: Hit, frame: Frame) -> bool:
        """A click on a "looks for" tile does, and so does one on any map while that is asked."""
        is_asked = hit.action == ("detects", "") or self.bench.mode == "detects"
        pointed = frame.story.frame_at(self.bench.playhead, Focus(hit.cell)) if is_asked else None
        return bool(pointed and filter_target(pointed, only_focus=True))


def _fill_number_menu(
    menu: QMenu, session: Session, story: Story, cell: Cell, edit: Callable[[], None]
) -> None:
    bench = session.bench
    frame = story.frame_at(bench.playhead, Focus(cell))

    def ask(mode: str) -> None:
        bench.look(mode=mode, focus=Focus(cell))

    if can_nudge(cell):
        add_item(menu, "Edit this number", edit)
    elif story.position_of(cell) is not None:
        add_item(menu, "Where did this come from?", partial(bench.follow, cell))
    if cell.tensor.role in ("output", "param") and story.trace.has(gradient_of(cell)):
        add_item(menu, "Go to its gradient", partial(bench.follow, gradient_of(cell)))
    if (target := nudge_target(frame)) and target.at == cell.at:
        add_item(menu, "Check by nudging", partial(ask, "nudge"))
    if channel := filter_target(frame, only_focus=True):
        on = commands.is_off(bench.setup, *channel)
        add_item(menu, "What does it detect?", partial(ask, "detects"))
        add_item(
            menu,
            f"Switch {channel[0]} channel {channel[1]} {'on' if on else 'off'}",
            partial(commands.switch_channel, bench, *channel, on),
        )
        if story.trace[channel[0]].layer.has_filters:
            fill_classic_filters(session, menu.addMenu("Classic filter"), channel)
    menu.addSeparator()
