"""The input of a network that reads: a box to type in, and the words as the network takes them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, QSignalBlocker, QSize, QTimer
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QWidget

from cnnviz.core.analysis.words import word_count, word_effects
from cnnviz.core.arrays import Array, Progress
from cnnviz.core.network import Trace
from cnnviz.core.preparation import medium_of
from cnnviz.gui.explore.samples_menu import fill_samples
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, describe, menu_button, row, set_text_size
from cnnviz.paint.canvas import BODY, LINE, SMALL, Canvas
from cnnviz.paint.words import draw_sides, draw_words
from cnnviz.story.words import side_of, words_of
from cnnviz.workbench.explore import commands

# Milliseconds after a key until tinting starts. Any sooner, it would take the GIL from painting.
PAUSE = 30
# Of a longer text, the box shows only the start.
MOST_LETTERS = 10_000


class Tints(NamedTuple):
    """How far each word of a pass sways its answer."""

    trace: Trace
    effects: Array

    def of_words_kept_in(self, newer: Trace) -> Array | None:
        """A word that has changed since has no tint."""
        if newer.network is not self.trace.network:
            return None
        effects: Array = np.pad(self.effects, (0, newer.input.size - len(self.effects)))
        effects[(newer.input != self.trace.input).ravel()] = 0
        return effects[: word_count(newer.input)]


def _tints_of(trace: Trace, progress: Progress) -> Tints:
    return Tints(trace, word_effects(trace, side_of(trace), progress))


class WordsPicture(Painted):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "The words, tinted by how they sway the answer")
        self.setMinimumHeight(90)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        # Tinting takes a pass for each word, so a worker does it. Meanwhile, the last tints stay.
        self._job = NewestJob(session.jobs, one_at_a_time=True)
        self._pause = QTimer(self, singleShot=True, interval=PAUSE)
        self._pause.timeout.connect(self._start_tinting)
        self.tints: Tints | None = None
        session.pass_changed.connect(self.update)

    def sizeHint(self) -> QSize:
        return QSize(260, 200)

    def zoom(self) -> float:
        return max(1, min(self.width() / 280, self.height() / 180))

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        outcome, muted = self.bench.outcome, canvas.theme.muted
        if not (outcome and outcome.story and outcome.prepared):
            canvas.paragraph(rect, outcome.problem if outcome else "", BODY, muted, "centre")
            return
        trace, prepared = outcome.story.trace, outcome.prepared
        is_as_typed = prepared.words and not outcome.setup.pixels
        words = prepared.words[: trace.input.size] if is_as_typed else words_of(trace)
        effects = self.tints.of_words_kept_in(trace) if self.tints else None
        canvas.text(QRectF(0, 0, rect.width(), LINE), prepared.summary, SMALL, muted)
        draw_words(canvas, rect.adjusted(0, LINE, 0, -LINE - 2), words, trace.input, effects, 19)
        if self.tints and effects is not None:
            foot = QRectF(0, rect.bottom() - LINE, rect.width(), LINE)
            draw_sides(canvas, foot, trace.network.class_names, side_of(self.tints.trace), BODY)
        if not (self.tints and self.tints.trace is trace):
            self._pause.start()

    def _start_tinting(self) -> None:
        story = self.bench.story
        if story and words_of(story.trace) and story.trace.architecture.class_count:
            self._job.start("", partial(_tints_of, story.trace), self._take)

    def _take(self, tints: Tints) -> None:
        self.tints = tints
        self.update()


class TextPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        self.box = QPlainTextEdit(tabChangesFocus=True, placeholderText="Type here")
        self.box.setAcceptDrops(False)  # A dropped file is for the window to open.
        self.box.viewport().setAcceptDrops(False)
        self.box.setFixedHeight(78)
        set_text_size(self.box, 16)
        describe(self.box, "Text", "The network answers as you type")
        self.picture = WordsPicture(session)
        opener = button("Open…", "Open a .txt file", partial(session.input_wanted.emit, "text"))
        self.samples = menu_button("Samples", "Try a ready text", partial(fill_samples, session))
        buttons = row(
            button("Clear", "Empty the box", self._clear), opener, self.samples, spacing=4
        )
        self.setLayout(column(self.box, buttons, self.picture, spacing=5))
        self.box.textChanged.connect(self._write)
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _write(self) -> None:
        text = self.box.toPlainText()[:MOST_LETTERS]
        # Undo takes back a word at a time.
        commands.write(self.bench, text, ("word", len(text.split())))

    def _clear(self) -> None:
        commands.write(self.bench, "")
        self.box.setFocus()

    def _refresh(self) -> None:
        source, story = self.bench.setup.source, self.bench.story
        if medium_of(self.bench.setup.network.preparation) != "text":
            return
        text = (
            source if isinstance(source, str) else " ".join(words_of(story.trace) if story else ())
        )
        if text[:MOST_LETTERS] != self.box.toPlainText():
            with QSignalBlocker(self.box):
                self.box.setPlainText(text[:MOST_LETTERS])
