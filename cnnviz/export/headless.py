"""Finding out whether Qt can start, and starting it to paint files with or without a display."""

import builtins
import ctypes
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from cnnviz.errors import UserError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

INSTALL = (
    "On Debian or Ubuntu: sudo apt install libegl1 libgl1 libdbus-1-3 libfontconfig1 libglib2.0-0 "
    "libx11-xcb1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 "
    "libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-shm0 libxcb-sync1 libxcb-util1 "
    "libxcb-xfixes0 libxcb-xkb1"
)


def ensure_application(windows_may_follow: bool = True) -> "QApplication":
    """Call this before importing anything that paints. A running application is reused.

    Qt picks its platform once for each process. So where a window may follow and a display
    answers, that display is used, though nothing appears on it. Commands pass False.
    """
    if running := running_application():
        return running
    from PySide6.QtWidgets import QApplication

    if not windows_may_follow:
        # PySide's own would read the source of every module that follows, for an unused feature.
        builtins.__import__ = vars(builtins).get("__orig_import__", builtins.__import__)
    # On Windows, offscreen finds none of the system's fonts, so a name in Japanese would be boxes.
    if sys.platform == "win32" or (windows_may_follow and _display_answers()):
        return QApplication(["cnnviz"])
    if sys.platform == "linux":
        load_plugin("offscreen")
    app = QApplication(["cnnviz", "-platform", "offscreen"])
    # So that cnnviz.show() can say why there is no window, unless offscreen was asked for.
    app.setProperty("unseen", not os.environ.get("QT_QPA_PLATFORM", "").startswith("offscreen"))
    return app


def running_application() -> "QApplication | None":
    require_qt()
    from PySide6.QtWidgets import QApplication

    running = QApplication.instance()
    if running is None or isinstance(running, QApplication):
        return running
    raise UserError("Qt was started without widgets. Create a QApplication instead.")


def require_qt() -> None:
    try:
        import_module("PySide6.QtWidgets")
    except ImportError as error:
        raise _missing_library(error) from error


def load_plugin(platform: str) -> ctypes.CDLL:
    """On Linux. Qt would blame libxcb-cursor0 whichever library is missing; this names it."""
    from PySide6.QtCore import QLibraryInfo

    plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
    try:
        return ctypes.CDLL(str(plugins / "platforms" / f"libq{platform}.so"))
    except OSError as error:
        raise _missing_library(error) from error


def _missing_library(error: Exception) -> UserError:
    return UserError(f"Qt lacks a system library ({error}). {INSTALL}")


def _display_answers() -> bool:
    """Asked first, as Qt aborts the process if it cannot open the display that is named."""
    platform = os.environ.get("QT_QPA_PLATFORM", "").partition(";")[0]
    if sys.platform != "linux" or platform not in ("", "xcb", "wayland"):
        return True
    wayland = os.environ.get("WAYLAND_DISPLAY")
    try:
        if wayland and platform != "xcb":
            load_plugin("wayland")
            return Path(os.environ.get("XDG_RUNTIME_DIR", ""), wayland).exists()
        if platform == "wayland" or not os.environ.get("DISPLAY"):
            return False
        xcb = load_plugin("xcb")
    except UserError:
        return False
    xcb.xcb_connect.restype = ctypes.c_void_p
    # It is left open, as an X server may restart or end when its last client leaves.
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    return not xcb.xcb_connection_has_error(connection)
