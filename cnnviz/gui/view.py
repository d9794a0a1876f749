"""What the window asks of a view: the menus act on the one on show, and on no other."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from cnnviz.core.network import Network
from cnnviz.gui.slides import Slide

if TYPE_CHECKING:
    from cnnviz.gui.presenting import BasePresenter
    from cnnviz.gui.workspace import Workspace


class Command(NamedTuple):
    """What a menu entry does in one view."""

    do: Callable[[], object]
    # False while there is nothing for it to act on.
    enabled: bool = True
    # In place of the entry's usual title, such as "Save the design…" for Save.
    title: str = ""


class NetworkLabel(NamedTuple):
    """What the window's bar says of the network that a view shows."""

    name: str
    # Such as "edited" or "untrained".
    state: str = ""
    weights: int | None = None
    description: str = ""


class View(QWidget):
    """One of the window's screens, such as Explore or Train."""

    slides_changed = Signal()
    # Whether it shows the bench's pass, whose maps and steps can then be exported.
    shows_pass = True
    nothing_to_show = (
        "There is nothing to export yet. Draw on the pad, open a picture or pick a sample."
    )
    # Its own keys that work while its slides are presented, in words.
    presenting_keys = ""

    def __init__(self, workspace: "Workspace") -> None:
        super().__init__()
        self.workspace, self.main = workspace, workspace.main
        self.session, self.documents = workspace.session, workspace.documents

    def commands(self) -> dict[str, Command]:
        """Under the ids of `actions.menus`. An entry that is left out is disabled in this view.

        It is asked afresh at each use, so it must be quick. Its keys must not vary.
        """
        return {
            "export": Command(self.main.export),
            "present": Command(self.main.toggle_presenting),
            "paste": Command(self.documents.paste),
        }

    def slides(self) -> dict[str, Slide]:
        """Its figures, for Present and Export."""
        return {}

    def slide_on_show(self) -> str:
        """The key of the one that they begin with."""
        return next(iter(self.slides()))

    def make_presenter(self) -> "BasePresenter":
        from cnnviz.gui.presenting import SlidePresenter

        return SlidePresenter(self)

    def network_commands(self, network: Network | None) -> dict[str, Command]:
        """Saving and converting the network on show, if there is one."""
        saver = self.documents.saver

        def on_network(do: Callable[[Network], object]) -> Command:
            return Command(lambda: network and do(network), enabled=network is not None)

        return {"save network": on_network(saver.ask_to_save_network)} | {
            f"export {form}": on_network(partial(saver.ask_to_export_network, form))
            for form in ("onnx", "keras", "pytorch", "toml")
        }

    def network_label(self) -> NetworkLabel:
        """The bench's, unless the view shows another. Then it calls `main.name_network` too."""
        setup = self.session.bench.setup
        network, state = setup.network, ""
        if setup.edited or setup.off:
            state = "edited"
        elif not (network.training or setup.sandbox):
            state = "untrained"
        weights = network.architecture.parameters
        return NetworkLabel(network.name, state, weights, network.description)

    def store_work(self) -> None:
        """Before closing: hand `session.autosave` all that is not stored yet.

        The window stays open if something cannot be stored, so the view must go on working.
        """

    def closing(self) -> None:
        """The window is closing for good: stop timers and let go of locks."""
