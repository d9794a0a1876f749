"""Keys under the names that the user's own keyboard gives them."""

import re
import sys

from PySide6.QtCore import Qt

# The key that a Mac labels "delete" is Backspace, and its laptops have no other.
DELETE_KEYS = (Qt.Key.Key_Delete, Qt.Key.Key_Backspace)
DELETE = "Backspace" if sys.platform == "darwin" else "Del"
# In the order in which a Mac writes them. Qt takes its Command key for Ctrl.
MAC_SIGNS = {"Alt": "⌥", "Shift": "⇧", "Ctrl": "⌘"}
MODIFIERS = re.compile(r"\b(?:(?:Ctrl|Alt|Shift)\+)+")


def with_native_keys(text: str) -> str:
    """On a Mac, "Redo (Ctrl+Shift+Z)" becomes "Redo (⇧⌘Z)". Tooltips and lessons go through it."""
    return MODIFIERS.sub(_mac_signs, text) if sys.platform == "darwin" else text


def _mac_signs(modifiers: re.Match[str]) -> str:
    return "".join(sign for name, sign in MAC_SIGNS.items() if name in modifiers[0])
