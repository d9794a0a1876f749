import threading

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QTimer
from shiboken6 import isValid

import cnnviz
from tests.gui.driving import settle


@pytest.fixture
def window(qapp):
    """The real window. Closing it must leave no thread or timer running."""
    threads = set(threading.enumerate())
    window = cnnviz.show()
    window.resize(1280, 720)
    settle(window)
    window.banner.hide()
    yield window
    if isValid(window):
        window.close()
        assert not [t for t in window.findChildren(QTimer) if t.isActive() and not t.isSingleShot()]
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not [t for t in set(threading.enumerate()) - threads if t.name.startswith("cnnviz")]


@pytest.fixture
def bench(window):
    return window.session.bench


@pytest.fixture
def explore(window):
    return window.explore
