"""Qt for painting into files, whether or not there is a display."""

import ctypes
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from cnnviz.errors import UserError

if TYPE_CHECKING:
    from PySide6.QtCore import QCoreApplication

INSTALL = (
    "On Debian or Ubuntu: sudo apt install libegl1 libgl1 libx11-6 libdbus-1-3 libfontconfig1 "
    "libfreetype6 libglib2.0-0 libxkbcommon0"
)


def ensure_application(windows_may_follow: bool = True) -> "QCoreApplication":
    """Call this before importing anything that paints. A running application is reused.

    Qt picks its platform once for each process. So where a window may follow and a display
    answers, that display is used, though nothing appears on it. Commands pass False.
    """
    require_qt()
    from PySide6.QtGui import QGuiApplication
    from PySide6.QtWidgets import QApplication

    running = QApplication.instance()
    if isinstance(running, QGuiApplication):
        return running
    if running is not None:
        raise UserError("Qt was started without graphics. Create a QApplication before exporting.")
    if windows_may_follow and _display_answers():
        return QApplication(["cnnviz"])
    if sys.platform == "linux":
        try:
            _load_plugin("offscreen")
        except OSError as error:
            raise UserError(f"Qt lacks a system library ({error}). {INSTALL}") from error
    app = QApplication(["cnnviz", "-platform", "offscreen"])
    # So that cnnviz.show() can say why there is no window, unless offscreen was asked for.
    app.setProperty("unseen", not os.environ.get("QT_QPA_PLATFORM", "").startswith("offscreen"))
    return app


def require_qt() -> None:
    try:
        import_module("PySide6.QtWidgets")
    except ImportError as error:
        raise UserError(f"Qt lacks a system library ({error}). {INSTALL}") from error


def _display_answers() -> bool:
    """Asked first, as Qt aborts the process if it cannot open the display that is named."""
    platform = os.environ.get("QT_QPA_PLATFORM", "").partition(";")[0]
    if sys.platform != "linux" or platform not in ("", "xcb", "wayland"):
        return True
    wayland = os.environ.get("WAYLAND_DISPLAY")
    try:
        if wayland and platform != "xcb":
            _load_plugin("wayland")
            return Path(os.environ.get("XDG_RUNTIME_DIR", ""), wayland).exists()
        if platform == "wayland" or not os.environ.get("DISPLAY"):
            return False
        xcb = _load_plugin("xcb")
    except OSError:
        return False
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    answered = not xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return answered


def _load_plugin(platform: str) -> ctypes.CDLL:
    from PySide6.QtCore import QLibraryInfo

    plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    return ctypes.CDLL(str(plugins / "platforms" / f"libq{platform}.so"))
