"""Starting Qt, with a plain message where it cannot start."""

import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cnnviz.errors import UserError
from cnnviz.gui.text_size import chosen_size

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from cnnviz.core.network import Network
    from cnnviz.gui.window import MainWindow

INSTALL = (
    "On Debian or Ubuntu: sudo apt install libegl1 libgl1 libdbus-1-3 libfontconfig1 libglib2.0-0 "
    "libx11-xcb1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 "
    "libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-shm0 libxcb-sync1 libxcb-util1 "
    "libxcb-xfixes0 libxcb-xkb1"
)
NO_DISPLAY = (
    "Start cnnviz from a desktop, or with ssh -X; to run it unseen, install xvfb and use "
    "xvfb-run. The commands in cnnviz --help need no display."
)

# Python would otherwise close a window that the caller does not keep.
_windows: list["MainWindow"] = []


def application() -> "QApplication":
    try:
        from PySide6.QtCore import qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise UserError(f"Qt lacks a system library ({error}). {INSTALL}") from error
    running = QApplication.instance()
    if isinstance(running, QApplication):
        if running.property("unseen"):  # Started for an export, as no display answered.
            _check_display()
            raise UserError(f"Qt cannot open the display. {NO_DISPLAY}")
        return running
    if running is not None:
        raise UserError("Qt was started without widgets. Create a QApplication before exporting.")
    _check_display()
    earlier = qInstallMessageHandler(_explain_abort)
    with chosen_size():
        app = QApplication(["cnnviz"])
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


def run(file: Path | None) -> int:
    window = open_window()
    if file:
        window.documents.open(file)
    # Workers that run Python hand the GIL back to the window sooner.
    sys.setswitchinterval(0.001)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.excepthook = window.session.report_bug
    return application().exec()


def _check_display() -> None:
    from PySide6.QtCore import QLibraryInfo

    platform = os.environ.get("QT_QPA_PLATFORM", "")
    on_wayland = os.environ.get("WAYLAND_DISPLAY") and not platform
    if sys.platform != "linux" or on_wayland or platform not in ("", "xcb"):
        return
    if not os.environ.get("DISPLAY"):
        raise UserError(f"There is no display to open a window on. {NO_DISPLAY}")
    # Qt would blame libxcb-cursor0 whichever library is missing. The loader names the right one.
    plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    try:
        ctypes.CDLL(str(plugins / "platforms" / "libqxcb.so"))
    except OSError as error:
        raise UserError(f"Qt lacks a system library ({error}). {INSTALL}") from error


def _explain_abort(kind: Any, context: Any, message: str) -> None:
    """Qt aborts the process after a fatal message, so this is the last chance to speak."""
    if kind.name == "QtFatalMsg":
        print(
            f"Error: Qt cannot open the display. {NO_DISPLAY} {INSTALL}",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)
