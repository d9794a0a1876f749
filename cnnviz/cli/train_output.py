"""Where cnnviz train saves its network, so that hours of training are never lost."""

import itertools
import os
from contextlib import suppress
from pathlib import Path

from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files.networks.network_file import save_network
from cnnviz.files.storage.places import user_folder
from cnnviz.files.storage.saving import AlreadyExists, refuse_existing, saving


class Output:
    """The file for the trained network. If it cannot have its name, it gets another."""

    def __init__(self, path: Path, force: bool) -> None:
        """Checks the name before the work, not only after it."""
        if path.is_dir():
            raise UserError(f"{path}: it is a folder. Name a file, such as mine.cnnviz.")
        if path.suffix.lower() != ".cnnviz":
            raise UserError(f"{path}: a trained network's name must end in .cnnviz.")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise UserError(f"{path}: its folder does not exist, or cannot be written to.")
        refuse_existing(path, force)
        self.path = self._wanted = path
        self._force = force
        # Why it is not where it was wanted.
        self.problem = ""
        # By which the file that was written is told from one that has taken its place.
        self._written: tuple[int, ...] | None = None

    def save(self, network: Network) -> None:
        try:
            self._save_in(self.path.parent, network)
        except UserError as error:
            self.problem = str(error)
            user_folder().mkdir(parents=True, exist_ok=True)
            self._save_in(user_folder(), network)

    def _save_in(self, folder: Path, network: Network) -> None:
        stem, suffix = self._wanted.stem, self._wanted.suffix
        others = (f"{stem}-{number}{suffix}" for number in itertools.count(2))
        for name in itertools.chain([self.path.name], others):
            path = folder / name
            is_ours = self._written is not None and self._written == _identity(path)
            try:
                with saving(path, is_ours or (self._force and path == self._wanted)) as temporary:
                    save_network(network, temporary)
            except AlreadyExists:
                self.problem = self.problem or f"{path}: another file has appeared there."
            else:
                self.path, self._written = path, _identity(path)
                return


def _identity(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None
