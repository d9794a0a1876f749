"""Starting Qt, with a plain message where it cannot start."""

import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cnnviz.errors import UserError
from cnnviz.export.headless import INSTALL, load_plugin, running_application
from cnnviz.gui.text_size import chosen_size

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from cnnviz.core.network import Network
    from cnnviz.gui.window import MainWindow

NO_DISPLAY = (
    "Start cnnviz from a desktop, or with ssh -X; to run it unseen, install xvfb and use "
    "xvfb-run. The commands in cnnviz --help need no display."
)

# Python would otherwise close a window that the caller does not keep.
_windows: list["MainWindow"] = []


def application() -> "QApplication":
    if running := running_application():
        if running.property("unseen"):  # Started for an export, as no display answered.
            _check_display()
            raise UserError(f"Qt cannot open the display. {NO_DISPLAY}")
        return running
    from PySide6.QtCore import qInstallMessageHandler

    from cnnviz.gui.application import Application

    _check_display()
    earlier = qInstallMessageHandler(_explain_abort)
    with chosen_size():
        app = Application()
    qInstallMessageHandler(earlier)
    return app


def open_window(network: "Network | None" = None) -> "MainWindow":
    application()
    from cnnviz.gui.window import MainWindow

    window = MainWindow(network)
    _windows.append(window)
    window.destroyed.connect(lambda: _windows.remove(window))
    window.show()
    return window


def run(
    file: Path | None, weights: Path | None = None, input_shape: tuple[int, ...] | None = None
) -> int:
    window = open_window()
    from cnnviz.gui.application import Application

    if isinstance(app := application(), Application):
        app.file_wanted.connect(lambda path: window.documents.open(path))
    if file and file.exists() and not (weights or input_shape):
        window.documents.open(file)
    elif file:  # If there is no such file, it is a built-in name.
        window.documents.open_network(file if file.exists() else str(file), weights, input_shape)
    # Workers that run Python hand the GIL back to the window sooner.
    sys.setswitchinterval(0.001)
    _close_on_signals(window)
    sys.excepthook = window.session.report_bug
    return app.exec()


def _close_on_signals(window: "MainWindow") -> None:
    """Ctrl-C, closing the terminal and logging out keep the user's work, as closing does."""
    from PySide6.QtCore import QTimer

    def close() -> None:
        if window in _windows and window.isVisible() and not window.close():
            window.close()  # A second try always closes.

    def close_soon(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        QTimer.singleShot(0, window, close)  # A signal can come in the middle of anything.

    # This is all the notice that Windows gives of logging out.
    application().aboutToQuit.connect(close)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):  # Windows has no SIGHUP.
            signal.signal(getattr(signal, name), close_soon)
    # Python handles a signal only when it next runs.
    waker = QTimer(window, interval=250)
    waker.timeout.connect(lambda: None)
    waker.start()


def _check_display() -> None:
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    on_wayland = os.environ.get("WAYLAND_DISPLAY") and not platform
    if sys.platform != "linux" or on_wayland or platform not in ("", "xcb"):
        return
    if not os.environ.get("DISPLAY"):
        raise UserError(f"There is no display to open a window on. {NO_DISPLAY}")
    load_plugin("xcb")


def _explain_abort(kind: Any, context: Any, message: str) -> None:
    """Qt aborts the process after a fatal message, so this is the last chance to speak."""
    if kind.name == "QtFatalMsg":
        print(
            f"Error: Qt cannot open the display. {NO_DISPLAY} {INSTALL}",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)
