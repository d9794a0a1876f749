import ast
import re
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

import cnnviz
from cnnviz.gui.learn.markup import markup
from cnnviz.gui.widgets import button
from tests.gui.driving import draw, press, settle


@pytest.mark.parametrize("key", [Qt.Key_Delete, Qt.Key_Backspace])
def test_either_delete_key_clears_the_pad(window, bench, key):
    draw(window.findChild(QWidget, "pad"), [[(0.5, 0.15), (0.5, 0.85)]])
    settle(window)
    assert bench.outcome.prepared.x.any()
    press(window, key)
    settle(window)
    assert not bench.outcome.prepared.x.any()


@pytest.mark.parametrize(
    ("system", "shown"), [("darwin", "⇧⌘Z or ⌥←"), ("win32", "Ctrl+Shift+Z or Alt+←")]
)
def test_tooltips_and_lessons_name_the_systems_keys(first_window, monkeypatch, system, shown):
    words = "Shift it, with Ctrl+Shift+Z or Alt+←"
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        made, lesson = button("", words), markup(words, None, first_window.session.theme)
    for text in (made.toolTip(), made.accessibleName(), lesson.html):
        assert f"Shift it, with {shown}" in text


def test_no_shortcut_reaches_the_screen_as_it_is_spelled():
    """Each goes straight to a call that translates it, or to Qt as a key sequence."""
    translating = {"button", "_button", "describe", "with_native_keys"}
    as_keys = {"Entry", "command", "setShortcut"}
    spelled, allowed = set(), set()
    for path in Path(cnnviz.__file__).parent.rglob("*.py"):
        source = path.read_text("utf-8")
        if not re.search(r"(Ctrl|Alt|Shift)\+", source):
            continue
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Constant(str(text)) if re.search(r"(Ctrl|Alt|Shift)\+", text):
                    spelled.add((path, node.lineno, text))
                case ast.Expr(ast.Constant(text) as docstring):
                    allowed.add((path, docstring.lineno, text))
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                    if name in translating | as_keys:
                        texts = (n for n in ast.walk(node) if isinstance(n, ast.Constant))
                        allowed |= {(path, each.lineno, each.value) for each in texts}
    assert len(spelled) > 20
    assert spelled - allowed == set()
