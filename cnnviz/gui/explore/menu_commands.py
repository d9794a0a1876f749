"""What the menus' entries do while Explore is on show."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, get_args

from cnnviz.gui.explore.adjust_dialog import open_adjust_dialog
from cnnviz.gui.view import Command
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Mode

if TYPE_CHECKING:
    from cnnviz.gui.explore.view import ExploreView


def explore_commands(explore: "ExploreView") -> dict[str, Command]:
    window, documents, bench = explore.main, explore.documents, explore.bench
    always: dict[str, Callable[[], object]] = {
        "copy": window.copy,
        "paste": explore.paste,
        "adjust": partial(open_adjust_dialog, explore.session, explore),
        "edit number": explore.clicks.edit_selected,
        "input and classes": documents.ask_about_input,
        "random weights": partial(commands.randomise, bench),
        **{mode: partial(bench.look, mode=mode) for mode in get_args(Mode)},
        "zoom in": explore.overview.open_further,
        "zoom out": explore.overview.fold,
        "zoom to fit": explore.overview.fold_all,
        "play": explore.player.toggle,
        "step on": partial(bench.step, 1),
        "step back": partial(bench.step, -1),
        "map on": partial(bench.step, 1, "map"),
        "map back": partial(bench.step, -1, "map"),
        "layer on": partial(bench.step, 1, "layer"),
        "layer back": partial(bench.step, -1, "layer"),
        "channel": explore.clicks.next_channel,
        "start": partial(bench.seek, 0),
        "end": partial(bench.seek, float("inf")),
        "follow": explore.clicks.follow_largest_term,
        "back": partial(bench.retrace, True),
        "forward": partial(bench.retrace, False),
        "next moment": partial(documents.slide_show.turn, 1),
        "last moment": partial(documents.slide_show.turn, -1),
    }
    guide = explore.guide
    if guide.beat:
        always |= {
            "play": guide.toggle,
            "step on": partial(guide.step, 1),
            "step back": partial(guide.step, -1),
            "layer on": partial(guide.step_chapter, 1),
            "layer back": partial(guide.step_chapter, -1),
            "start": partial(guide.go_to, 0),
        }
    elif not (explore.is_stepping or window.presenting or bench.setup.sandbox):
        always["play"] = guide.start
    is_own = not (explore.workspace.is_for_lessons or window.presenting)
    is_open = explore.is_stepping and not guide.beat
    show = documents.slide_show
    save = partial(show.ask_to_save, partial(show.save, at_a_step=explore.is_stepping))
    return {
        "tour": Command(guide.start, is_own and bench.story is not None),
        "steps": Command(explore.close_detail if is_open else explore.open_steps, is_own),
        **{id: Command(do) for id, do in always.items()},
        **explore.network_commands(bench.setup.live_network),
        "save": Command(save, title="Save this &moment…"),
        "undo": Command(bench.undo, bool(bench.history.past)),
        "redo": Command(bench.redo, bool(bench.history.future)),
        "clear pad": Command(partial(commands.draw, bench, ()), not bench.setup.sandbox),
    }
