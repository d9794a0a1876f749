"""The application, as the desktop sees it."""

import sys
from pathlib import Path

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QFileOpenEvent, QIcon
from PySide6.QtWidgets import QApplication

from cnnviz.files.storage.places import asset


class Application(QApplication):
    """macOS hands over a double-clicked file in an event, where other systems give an argument."""

    file_wanted = Signal(Path)

    def __init__(self) -> None:
        # macOS also sends each argument in such an event, even the script's own path. Qt drops
        # those that it is told of; but it would obey options, and crash on undecodable bytes.
        words = [word for word in sys.orig_argv[1:] if word[:1] != "-" and word.isprintable()]
        super().__init__(["cnnviz", *words])
        self.setDesktopFileName("cnnviz")
        self.setWindowIcon(QIcon(str(asset("style", "icon.svg"))))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_wanted.emit(Path(event.file()))
            return True
        return super().event(event)
