"""Code in and out: a dialog that reads pasted Keras or PyTorch, and one that writes it."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor, QGuiApplication, QTextCursor, QTextFormat
from PySide6.QtWidgets import QDialog, QListWidget, QPlainTextEdit, QTextEdit, QWidget

from cnnviz.core.arrays import shape_text
from cnnviz.errors import UserError
from cnnviz.files.networks.architectures import Design
from cnnviz.files.networks.converting import SOURCE_WRITERS, save_source
from cnnviz.files.pasted import Pasted, read_code
from cnnviz.gui.dialogs import ask_to_save
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Tabs, button, column, describe, label, row
from cnnviz.paint.theme import MONO
from cnnviz.workbench.board import Board

EXAMPLE = """Paste a Keras or PyTorch model here, such as:

model = Sequential([
    Conv2D(32, 3, activation="relu", input_shape=(28, 28, 1)),
    MaxPooling2D(),
    Flatten(),
    Dense(10, activation="softmax"),
])"""
WAITING = "The code is read, and never run."
FRAMEWORKS = {"keras": ("Keras", "Code for Keras"), "pytorch": ("PyTorch", "Code for PyTorch")}
# Among the user's settings: the one that was last pasted or asked for.
LAST_FRAMEWORK = "framework"


def _code_box(name: str) -> QPlainTextEdit:
    box = QPlainTextEdit(tabChangesFocus=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
    box.setStyleSheet(f'QPlainTextEdit {{ font-family: "{MONO}"; }}')
    describe(box, name, "")
    return box


class PasteDialog(QDialog):
    def __init__(self, session: Session, board: Board, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Paste code")
        self.session, self.board = session, board
        self.pasted = Pasted()
        self._job = NewestJob(session.jobs)
        self.code = _code_box("Keras or PyTorch code")
        self.code.setPlaceholderText(EXAMPLE)
        self.found = label(WAITING, "muted", wrap=True)
        self.warning = label("Where the network may differ from the code", "title")
        self.problems = QListWidget()
        self.problems.setWordWrap(True)
        self.problems.setMaximumHeight(110)
        self.warning.hide()
        self.problems.hide()
        describe(self.problems, "What is not understood", "Choose one to go to its line")
        self.problems.currentRowChanged.connect(self._go_to_problem)
        self.use = button("Show the network", "Put these layers in Build", self._use, "primary")
        self.use.setEnabled(False)
        cancel = button("Cancel", "Close, and change nothing", self.reject)
        buttons = row(None, cancel, self.use)
        parts = self.code, self.found, self.warning, self.problems, buttons
        self.setLayout(column(*parts, margins=12))
        self.resize(760, 520)
        self._pause = QTimer(self, singleShot=True, interval=150)
        self._pause.timeout.connect(self._read)
        self.code.textChanged.connect(self._wait)
        self.finished.connect(self._stop)

    def _stop(self) -> None:
        self._pause.stop()
        self._job.cancel()

    def _wait(self) -> None:
        self._stop()
        self._show(Pasted(), "Reading…")
        self._pause.start()

    def _read(self) -> None:
        text = self.code.toPlainText()
        if text.strip():
            self._job.start("", lambda _: read_code(text), self._show, self._show_failure)
        else:
            self._show(Pasted(), WAITING)

    def _show_failure(self, error: str) -> None:
        self._show(Pasted(), f"The code could not be read: {error}")

    def _show(self, pasted: Pasted, text: str = "No layers could be read.") -> None:
        self.pasted = pasted
        if pasted.layers:
            shape = shape_text(pasted.likely_input)
            count = "1 layer" if len(pasted.layers) == 1 else f"{len(pasted.layers)} layers"
            text = f"{pasted.framework}: {count}, on an input of {shape}."
            if not pasted.input_shape:
                text += " The code does not give the input, so that is a guess; you can change it."
        self.found.setText(text)
        self.use.setEnabled(bool(pasted.layers))
        self.problems.clear()
        self.problems.addItems([str(problem) for problem in pasted.problems])
        self.warning.setVisible(bool(pasted.problems and pasted.layers))
        self.problems.setVisible(bool(pasted.problems))
        marks, theme = [], self.session.theme
        for problem in pasted.problems:
            mark: Any = QTextEdit.ExtraSelection()
            mark.cursor = self._cursor(problem.line)
            mark.format.setBackground(QColor(theme.tint(theme.amber, 0.22)))
            mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            marks.append(mark)
        self.code.setExtraSelections(marks)

    def _cursor(self, line: int) -> QTextCursor:
        document = self.code.document()
        return QTextCursor(document.findBlockByNumber(min(line, document.blockCount()) - 1))

    def _go_to_problem(self, number: int) -> None:
        if 0 <= number < len(self.pasted.problems):
            self.code.setTextCursor(self._cursor(self.pasted.problems[number].line))

    def _use(self) -> None:
        with self.session.attempt():
            self.board.paste(self.pasted)
            self.session.settings.choices[LAST_FRAMEWORK] = self.pasted.framework.lower()
            self.accept()


class CodeDialog(QDialog):
    def __init__(self, session: Session, design: Design, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Take the design away as code")
        self.session, self.design = session, design
        self.code = _code_box("The design as code")
        self.code.setReadOnly(True)
        self.tabs = Tabs()
        last = session.settings.choices.get(LAST_FRAMEWORK)
        framework = "pytorch" if last == "pytorch" else "keras"
        self.tabs.show_tabs(FRAMEWORKS, framework)
        self.tabs.picked.connect(self.show_code)
        self.note = label(kind="muted", wrap=True)
        self.copy = button("Copy", "Copy the code to the clipboard", self._copy, "primary")
        self.save = button("Save…", "Save the code as a Python file", self._ask_to_save)
        close = button("Close", "Close this window", self.reject)
        buttons = row(self.note, close, self.save, self.copy)
        buttons.setStretch(0, 1)
        self.setLayout(column(row(self.tabs, None), self.code, buttons, margins=12, spacing=8))
        self.resize(860, 560)
        self.show_code(framework)

    def show_code(self, framework: str) -> None:
        self.framework = self.session.settings.choices[LAST_FRAMEWORK] = framework
        try:
            text, note = SOURCE_WRITERS[framework](self.design), "The layers, with no weights."
        except UserError as error:
            text, note = "", str(error)
        self.code.setPlainText(text)
        self.note.setText(note)
        self.copy.setEnabled(bool(text))
        self.save.setEnabled(bool(text))

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.code.toPlainText())
        self.note.setText("Copied.")

    def _ask_to_save(self) -> None:
        save = partial(self._save, self.framework)
        ask_to_save(self, "Save the code", self.design.name, {".py": "Python"}, save)

    def _save(self, framework: str, path: Path) -> None:
        try:
            save_source(self.design, path, framework)
            self.note.setText(f"Saved {path}")
        except UserError as error:
            self.note.setText(str(error))
