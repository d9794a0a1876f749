"""A teacher's choices for a worksheet."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from cnnviz.course.practice import LAST_SEED, LEVELS, TOPICS, topic_title
from cnnviz.export.worksheet import MOST_EXERCISES, Worksheet, key_path, save_worksheet
from cnnviz.gui.dialogs import ask_to_save
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Choice, button, check_box, column, describe, label, row

PAPERS = {"a4": "A4", "letter": "US Letter"}


class WorksheetDialog(QDialog):
    """Asks for the topics, level and size of a worksheet, and saves it with its key."""

    def __init__(
        self, session: Session, topics: Sequence[str], level: int, seed: int, parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export a worksheet")
        self.session = session
        self.title = QLineEdit(Worksheet.title, maxLength=80)
        describe(self.title, "Title", "The heading on the first page")
        self.topics = {
            topic: check_box(topic_title(topic), "Include this topic", lambda _: self._allow())
            for topic in TOPICS
        }
        for topic, box in self.topics.items():
            box.setChecked(topic in topics)
        self.level = Choice("Level", "How hard the exercises are", lambda _: None)
        self.level.show_options(LEVELS, level)
        self.paper = Choice("Paper", "The size of the pages", lambda _: None)
        american = QLocale().measurementSystem() == QLocale.MeasurementSystem.ImperialUSSystem
        self.paper.show_options(PAPERS, "letter" if american else "a4")
        self.count = QSpinBox(minimum=1, maximum=MOST_EXERCISES, value=Worksheet.count)
        describe(self.count, "Exercises", "How many exercises. The topics take turns")
        self.seed = QSpinBox(maximum=LAST_SEED, value=seed)
        describe(self.seed, "Set", "The same number gives the same exercises")
        form = QFormLayout()
        form.addRow(label("Title", "muted"), self.title)
        boxes, half = list(self.topics.values()), len(self.topics) // 2
        form.addRow(
            label("Topics", "muted"), row(column(*boxes[:half], None), column(*boxes[half:]))
        )
        for field in (self.level, self.count, self.seed, self.paper):
            form.addRow(label(field.accessibleName(), "muted"), field)
        note = label("The answer key, with the working, is saved beside it.", "muted", wrap=True)
        self.save = button("Save…", "Choose where the worksheet goes", self._ask, "primary")
        self.save.setDefault(True)
        cancel = button("Cancel", "Close, and save nothing", self.reject)
        self.setLayout(column(form, note, row(None, cancel, self.save), margins=14, spacing=10))
        self.setMinimumWidth(400)

    def _allow(self) -> None:
        self.save.setEnabled(any(box.isChecked() for box in self.topics.values()))

    def _ask(self) -> None:
        name = f"worksheet {self.seed.value()}"
        ask_to_save(self, "Save the worksheet", name, {".pdf": "PDF"}, self.save_as)

    def save_as(self, path: Path) -> None:
        """The file dialog has asked about the worksheet's own file, but not about the key's."""
        sheet = Worksheet(
            [topic for topic, box in self.topics.items() if box.isChecked()],
            list(LEVELS)[self.level.currentIndex()],
            self.seed.value(),
            self.count.value(),
            list(PAPERS)[self.paper.currentIndex()],
            self.title.text(),
        )
        write = partial(_write, self.session, sheet, path)
        if key_path(path).exists():
            text = f"Nothing is saved yet: {key_path(path)} already exists."
            self.session.complain(text, [("Replace it", write)])
        else:
            write()
        self.accept()


def _write(session: Session, sheet: Worksheet, path: Path) -> None:
    session.jobs.start(
        f"Saving {path.name}",
        partial(save_worksheet, sheet, path, True),
        lambda _: session.say(f"Saved {path}, and its answers as {key_path(path).name}."),
    )
