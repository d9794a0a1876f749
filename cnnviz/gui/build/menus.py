"""The Build view's two menus: the kinds of layer to add, and the designs to open."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu

from cnnviz.core.layers import KINDS
from cnnviz.files.networks import load_design
from cnnviz.files.networks.architectures import built_in_architectures
from cnnviz.gui.build.work import DesignWork
from cnnviz.gui.dialogs import ask_to_open
from cnnviz.gui.file_kinds import NETWORKS
from cnnviz.gui.widgets import add_item, plain_tip
from cnnviz.workbench.board import Board
from cnnviz.workbench.board.layer_settings import COMMON, families

if TYPE_CHECKING:
    from cnnviz.gui.build.view import BuildView


def fill_kinds(view: "BuildView", menu: QMenu) -> None:
    add_item(menu, f"After {view.board.selected}:", lambda: None, enabled=False)
    _list_kinds(view, menu, COMMON)
    menu.addSeparator()
    for family, kinds in families().items():
        _list_kinds(view, menu.addMenu(family), kinds)


def _list_kinds(view: "BuildView", menu: QMenu, tags: Iterable[str]) -> None:
    menu.setToolTipsVisible(True)
    for tag in tags:
        add_item(menu, KINDS[tag].title, partial(_add, view, tag))
        menu.actions()[-1].setToolTip(plain_tip(KINDS[tag].topics["output"].sentence))


def _add(view: "BuildView", kind: str) -> None:
    with view.session.attempt():
        view.board.add(kind)


def fill_designs(view: "BuildView", menu: QMenu) -> None:
    board, network = view.board, view.bench.setup.network
    add_item(menu, "An empty design", board.start_empty)
    add_item(menu, f"The open network: {network.name}", partial(board.open_network, network))
    add_item(menu, "A file…", partial(ask_to_open, view, "Open a design", NETWORKS, view.open))
    add_item(menu, "My earlier designs…", partial(view.main.show_my_work, DesignWork.title))
    menu.addSeparator()
    sizes = {name: load_design(name).architecture.parameters for name in built_in_architectures()}
    for name in sorted(sizes, key=sizes.__getitem__):
        add_item(menu, f"{name}\t{sizes[name]:,} weights", partial(view.open, name))


def fill_freezing(board: Board, menu: QMenu) -> None:
    name, nodes = board.selected, board.survey.nodes
    weighted = [node for node in nodes.values() if node.learned]
    so_far = board.draft.names[: board.draft.place(name) + 1]
    if name in nodes and nodes[name].learned:
        frozen = nodes[name].frozen
        verb = "Thaw" if frozen else "Freeze"
        add_item(menu, f"{verb} {name}", partial(board.freeze, [name], not frozen))
    for title, names in (
        (f"Freeze {name} and all before it", so_far),
        ("Freeze all but the last layer with weights", [node.name for node in weighted[:-1]]),
    ):
        can = any(node.name in names and not node.frozen for node in weighted)
        add_item(menu, title, partial(board.freeze, names), can)
    any_frozen = any(node.frozen for node in weighted)
    add_item(menu, "Thaw all", partial(board.freeze, list(nodes), False), any_frozen)
