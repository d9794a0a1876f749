"""Writing the files that the user asks for, on a worker, and listing them as recent."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files.networks import design_of
from cnnviz.files.networks.architectures import Design, save_design
from cnnviz.files.networks.network_file import save_network
from cnnviz.files.storage.places import asset
from cnnviz.gui.dialogs import ask_to_save
from cnnviz.gui.session import Session
from cnnviz.gui.settings import write_settings

MOST_RECENT = 10


class Saver:
    def __init__(self, session: Session, window: QWidget) -> None:
        self.session, self.window = session, window

    def write(
        self, path: Path, write: Callable[[], None], then: Callable[[], None] = lambda: None
    ) -> None:
        if _is_bundled(path):
            self.session.complain(f"{path}: that folder is part of cnnviz. Save it somewhere else.")
            return

        def finish(_: None) -> None:
            self.session.say(f"Saved {path}")
            if path.suffix != ".py":
                self.remember(path)
            then()

        job = self.session.jobs.start(f"Saving {path.name}", lambda _: write(), finish)
        job.cancellable = False

    def remember(self, path: Path) -> None:
        """For File ▸ Open recent."""
        if _is_bundled(path):
            return
        settings, name = self.session.settings, str(path.resolve())
        settings.recent = [name, *(old for old in settings.recent if old != name)][:MOST_RECENT]
        # Not worth a message, which would hide the one that says that the file was saved.
        with suppress(UserError):
            write_settings(settings)

    def ask_to_save_network(self, network: Network) -> None:
        ask_to_save(
            self.window,
            "Save the network",
            network.name,
            {".cnnviz": "Networks"},
            lambda path: self.write(path, lambda: save_network(network, path)),
        )

    def save_network(self, network: Network, path: Path, then: Callable[[], None]) -> None:
        """For one that is not on the bench. `then` runs on the worker, once the file is written."""

        def write() -> None:
            save_network(network, path)
            then()

        self.write(path, write)

    def ask_to_export_network(self, form: str, network: Network) -> None:
        from cnnviz.files.networks.converting import save_onnx

        if form == "onnx":
            self._ask_to_export(network.name, ".onnx", "ONNX", partial(save_onnx, network))
        else:
            self.ask_to_export_design(form, design_of(network))

    def ask_to_export_design(self, form: str, design: Design) -> None:
        """In one of the forms that hold no weights: "toml", "keras" or "pytorch"."""
        from cnnviz.files.networks.converting import save_source

        if form == "toml":
            self._ask_to_export(design.name, ".toml", "Architectures", partial(save_design, design))
        else:
            title = {"keras": "Keras source", "pytorch": "PyTorch source"}[form]
            write = partial(save_source, design, framework=form)
            self._ask_to_export(design.name, ".py", title, write)

    def _ask_to_export(
        self, name: str, suffix: str, title: str, write: Callable[[Path], None]
    ) -> None:
        ask_to_save(
            self.window,
            f"Export {name[:60]}: {title}",
            name,
            {suffix: title},
            lambda path: self.write(path, partial(write, path)),
        )


def _is_bundled(path: Path) -> bool:
    return path.resolve().is_relative_to(asset().resolve())
