"""The Learn view. This module is imported at every start, so it stays light."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

OFFER = "New to convolutional networks?"


def greet(window: "MainWindow") -> None:
    """Offer lesson 1, on the first start only."""
    session = window.session
    if session.settings.choices.get("course offered") or window.is_learning:
        return
    # It is saved with the other settings, when the window closes.
    session.settings.choices["course offered"] = True

    def begin() -> None:
        window.show_view("learn")
        window.view("learn").open_first()

    session.say(OFFER, [("Start lesson 1", begin)])
