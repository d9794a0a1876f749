"""The Train view. This module is imported at every start, so it stays light."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow


def greet(window: "MainWindow") -> None:
    """Make any offer that belongs to the start."""
