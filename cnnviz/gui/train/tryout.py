"""A small pad, with what the weights on show make of it. It also collects my own symbols."""

from collections.abc import Hashable

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.network import Trace
from cnnviz.core.tasks import Classification
from cnnviz.files.prepare.strokes import Strokes
from cnnviz.gui.explore.pad import Pad
from cnnviz.gui.icons import icon
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.scene import TrainScene
from cnnviz.gui.train.symbols_page import add_drawing, chosen_symbol, count_text
from cnnviz.gui.train.tiles import draw_picture, picture_colours
from cnnviz.gui.widgets import ShortLabel, button, column, row
from cnnviz.paint.canvas import BODY, Canvas, Hit, text_width
from cnnviz.paint.marks import Marked, draw_marks, has_marks
from cnnviz.paint.pictures import rebuilt_colours
from cnnviz.paint.scales import Scales
from cnnviz.story.numbers import full, percent

BARS, BAR = 3, 17


class TrainingPad(Pad):
    """Its strokes go to the run, not to the bench. While empty, it shows the watched picture."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver.session)
        self.driver = driver
        self.setAccessibleName("Pad for trying the network")

    @property
    def drawing(self) -> Strokes:
        return self.driver.watch.drawing if self.takes_drawings else ()

    @property
    def takes_drawings(self) -> bool:
        run = self.driver.trainer.run
        return not run or run.data.preparation.medium == "picture" or self.driver.is_drawing_symbols

    def begun_on(self, rubbing: bool) -> Strokes:
        return self.drawing

    def deliver(self, strokes: Strokes) -> None:
        if not self.takes_drawings:
            return
        self.driver.watch.drawing = strokes
        # During a run the next frame is due soon, and more frames would slow the run.
        if not self.driver.is_running:
            self.driver.changed.emit()

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        driver, theme = self.driver, canvas.theme
        run, watched = driver.trainer.run, driver.watched_pass
        if run and not self.takes_drawings:
            if watched and watched.number is not None:
                draw_picture(
                    canvas,
                    rect.adjusted(1, 1, -1, -1),
                    run.data.train.input(watched.number),
                    run.data,
                )
            return
        if self.strokes or driver.is_drawing_symbols or not run or self.hasFocus():
            super().draw(canvas, rect)
            return
        if watched and watched.number is not None:
            levels = run.data.train.input(watched.number)
            network, room = watched.trace.network, rect.adjusted(3, 3, -3, -3)
            place = canvas.picture(room, picture_colours(levels, run.data, theme))
            if has_marks(network.task) and not watched.trace.overflowed:
                answer = watched.trace.answer
                draw_marks(canvas, place, Marked(network.task, network.class_names, answer=answer))
        hint = QRectF(0, 0, 96, 17)
        hint.moveCenter(rect.center())
        hint.moveBottom(rect.bottom() - 3)
        canvas.fill(hint, theme.panel, 4, 0.85)
        canvas.text(hint, "or draw here", BODY, theme.muted)
        canvas.outline(rect.adjusted(0.5, 0.5, -0.5, -0.5), theme.tint(theme.muted, 0.5), 1, 7)


class Square(QWidget):
    def __init__(self, inner: QWidget) -> None:
        super().__init__()
        self.inner = inner
        inner.setParent(self)
        self.setMinimumHeight(80)

    def resizeEvent(self, event: QResizeEvent) -> None:
        side = min(self.width(), self.height())
        self.inner.setGeometry((self.width() - side) // 2, 0, side, side)


class Likeliest(TrainScene):
    """Bars for the three likeliest classes of the picture on the pad."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "The likeliest classes")
        self.setFixedHeight(BARS * BAR)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def appearance(self) -> Hashable:
        return self.driver.watched_pass

    def zoom(self) -> float:
        return 1

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        theme, watched = canvas.theme, self.driver.watched_pass
        if not watched or watched.trace.overflowed:
            return
        if not isinstance(watched.trace.network.task, Classification):
            _draw_answer(canvas, rect, watched.trace)
            return
        names, shares = watched.trace.network.class_names, watched.trace.probabilities
        widest = max(text_width(name, BODY, True) for name in names[:100])
        indent = min(widest + 8, 0.45 * rect.width())
        for place, unit in enumerate(np.argsort(-watched.trace.log_probabilities)[:BARS].tolist()):
            line = QRectF(0, place * BAR, rect.width(), BAR)
            canvas.text(
                QRectF(0, line.top(), indent - 4, BAR), names[unit], bold=not place, align="left"
            )
            bar = line.adjusted(indent, 4, -52, -4)
            canvas.fill(bar, theme.soft, 3)
            bar.setWidth(bar.width() * float(shares[unit]))
            canvas.fill(bar, theme.tint(theme.forward, 0.5 if place else 1), 3)
            colour = theme.muted if place else theme.text
            canvas.text(line, percent(float(shares[unit])), colour=colour, align="right")
            canvas.spots.add(line, Hit(f"probability of {names[unit]} = {full(shares[unit])}"))


def _draw_answer(canvas: Canvas, rect: QRectF, trace: Trace) -> None:
    """In place of the bars: the input with its boxes or its mask, or what was rebuilt from it."""
    scales, network = Scales(trace), trace.network
    if not has_marks(network.task):
        canvas.picture(rect, rebuilt_colours(scales, canvas.theme))
        return
    place = canvas.picture(rect, scales.picture_colours(canvas.theme))
    draw_marks(canvas, place, Marked(network.task, network.class_names, answer=trace.answer))


class Tryout(QWidget):
    """The pad with its bars and buttons."""

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.driver, self.watch = driver, driver.watch
        self.pad, self.bars = TrainingPad(driver), Likeliest(driver)
        self.title = ShortLabel("title")
        self.note = ShortLabel("muted", Qt.AlignmentFlag.AlignRight)
        self.previous = button(
            "", "Watch the validation picture before", lambda: self._turn(-1), "icon"
        )
        self.next = button("", "Watch the next validation picture", lambda: self._turn(1), "icon")
        self.clear_button = button("Clear", "Clear this pad", lambda: self._turn(0))
        self.add = button(
            "Add", "Keep this drawing (Enter)", lambda: add_drawing(driver), "primary"
        )
        self.head = head = row(self.title, self.note, spacing=2)
        head.setStretch(0, 1)
        head.setStretch(1, 2)
        buttons = row(self.previous, self.next, self.clear_button, self.add, spacing=4)
        layout = column(head, Square(self.pad), self.bars, buttons, spacing=4)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._pictured: Hashable = None
        driver.session.look_changed.connect(self._restyle)
        self._restyle()

    def refresh(self) -> None:
        driver, watch, watched = self.driver, self.watch, self.driver.watched_pass
        collecting, symbol = driver.is_drawing_symbols, chosen_symbol(driver)
        note = ""
        if collecting and symbol:
            note = count_text(driver.trainer.symbols.drawings[symbol])
        elif watched and watched.label is not None and not collecting:
            note = f"Label: {watched.trace.network.class_names[watched.label]}"
        if self.head.stretch(0) != (share := 3 if collecting else 2):
            self.head.setStretch(0, share)
        is_untrained = watched is not None and driver.trainer.is_untrained_at(watched.step)
        title = "Untrained" if is_untrained else "Try it"
        self.title.setText((symbol or "Draw") if collecting else title)
        self.note.setText(note)
        for each in (self.previous, self.next):
            each.setVisible(not collecting)
            each.setEnabled(driver.trainer.run is not None)
        self.clear_button.setEnabled(bool(watch.drawing))
        self.add.setVisible(collecting)
        self.add.setEnabled(bool(symbol and watch.drawing))
        # A validation picture carries its own marks. Those of a drawing need room of their own.
        is_marked = watched is not None and has_marks(watched.trace.network.task)
        self.bars.setVisible(not collecting and (bool(watch.drawing) or not is_marked))
        self.bars.refresh()
        pictured = (
            driver.trainer.run,
            watched if is_marked else watched and watched.number,
            id(watch.drawing),
            collecting,
        )
        if pictured != self._pictured:
            self._pictured = pictured
            self.pad.update()

    def _restyle(self) -> None:
        for each, name in ((self.previous, "step back"), (self.next, "step on")):
            each.setIcon(icon(name, self.driver.session.theme.text))

    def _turn(self, count: int) -> None:
        """Clear the pad, and watch the validation picture so many further on."""
        self.watch.drawing = ()
        self.watch.picture += count
        self.driver.changed.emit()
