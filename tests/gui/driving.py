"""Using the window as a person would: through events on the real widgets."""

import time

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cnnviz.gui.painted import Painted

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


def settle(window, seconds=120):
    """Wait until no job is running and everything is painted."""
    deadline = time.monotonic() + seconds
    QApplication.processEvents()
    while window.session.jobs.running:
        assert time.monotonic() < deadline, [job.title for job in window.session.jobs.running]
        time.sleep(0.002)
        QApplication.processEvents()
    QApplication.processEvents()
    QApplication.processEvents()


def mouse(widget, kind, point, button=NONE, held=NONE):
    point = QPointF(point)
    event = QMouseEvent(kind, point, widget.mapToGlobal(point), button, held, Qt.NoModifier)
    QApplication.sendEvent(widget, event)


def point_at(widget, point):
    mouse(widget, QEvent.Type.MouseMove, point)
    QApplication.processEvents()


def drag(widget, points, button=LEFT):
    """Nothing is processed after the release: what it does must be done when it returns."""
    mouse(widget, QEvent.Type.MouseButtonPress, points[0], button, button)
    for point in points[1:]:
        mouse(widget, QEvent.Type.MouseMove, point, NONE, button)
    mouse(widget, QEvent.Type.MouseButtonRelease, points[-1], button)


def click_at(widget, point):
    drag(widget, [point])
    QApplication.processEvents()


def click(button):
    assert button.isVisible() and button.isEnabled()
    QTest.mouseClick(button, LEFT)
    QApplication.processEvents()


def draw(pad, strokes, button=LEFT):
    """Strokes of points in the unit square."""
    for stroke in strokes:
        drag(pad, [QPointF(x * pad.width(), y * pad.height()) for x, y in stroke], button)


def press(window, key, modifier=Qt.NoModifier):
    QTest.keyClick(window.focusWidget() or window, key, modifier)
    QApplication.processEvents()


def choose(choice, text):
    """Pick an entry of a drop-down list."""
    row = choice.findText(text)
    assert row >= 0 and choice.isVisible()
    choice.setCurrentIndex(row)
    choice.activated.emit(row)
    QApplication.processEvents()


def type_into(field, text):
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key_Return)
    QApplication.processEvents()


def find_spot(painted, wanted, step=3):
    """A point of a painted widget whose Hit satisfies `wanted`, found by sweeping over it."""
    QApplication.processEvents()
    for y in range(0, painted.height(), step):
        for x in range(0, painted.width(), step):
            hit = painted.hit(QPointF(x, y) / painted.zoom())
            if hit and wanted(hit):
                return QPointF(x, y)
    raise AssertionError("nothing like that is on screen")


def levels_of(image):
    image = image.convertToFormat(QImage.Format_RGB32)
    return np.array(image.constBits(), np.int16).reshape(image.height(), image.width(), 4)


def stale_pictures(window):
    """The names of the painted widgets that look different when painted afresh."""
    on_screen = window.backingStore().paintDevice().copy()
    shown = [each for each in window.findChildren(Painted) if each.isVisible()]
    for painted in shown:
        painted._stills.clear()
    before, afresh = levels_of(on_screen), levels_of(window.grab().toImage())
    if np.array_equal(before, afresh):
        return []
    difference = np.abs(before - afresh).max(axis=2)
    differs = difference > 0
    if window.is_learning:
        # Where it repaints just the shape of a ring, Qt rounds edges differently: hairlines differ.
        strong = difference > 32
        differs = strong[:-1, :-1] & strong[1:, :-1] & strong[:-1, 1:] & strong[1:, 1:]

    def is_stale(painted):
        place = painted.visibleRegion().boundingRect().translated(painted.mapTo(window, QPoint()))
        return differs[place.top() : place.bottom() + 1, place.left() : place.right() + 1].any()

    return [painted.accessibleName() for painted in shown if is_stale(painted)]
