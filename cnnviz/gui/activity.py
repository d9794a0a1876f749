"""Progress, in the window's bar. It is never a dialog, so it stops nothing."""

import time

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from cnnviz.gui.jobs import Job
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import ShortLabel, button, row


class Activity(QWidget):
    """The oldest job that has gone on long enough to be noticed, with its progress and Cancel."""

    # Its job, its size, or whether it is on show.
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.jobs = session.jobs
        self.job: Job | None = None
        self.title = ShortLabel("muted", Qt.AlignmentFlag.AlignRight)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.bar.setFixedWidth(100)
        self.cancel = button(
            "Cancel", "Stop this work", lambda: self.job.cancel() if self.job else None
        )
        layout = row(self.title, self.bar, self.cancel, spacing=8)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._refresh)
        self.jobs.changed.connect(self._refresh)
        self._refresh()

    def resizeEvent(self, event: object) -> None:
        self.changed.emit()

    showEvent = hideEvent = resizeEvent

    def _refresh(self) -> None:
        titled = [job for job in self.jobs.running if job.title and not job.cancelled]
        job = next((job for job in titled if job.shown_from <= time.monotonic()), None)
        if job is not self.job:
            self.job = job
            self.changed.emit()
        if not titled:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()
        self.title.setText(job.title if job else "")
        self.bar.setVisible(job is not None)
        self.cancel.setVisible(job is not None and job.cancellable)
        if job:
            self.bar.setMaximum(100 if job.done else 0)
            self.bar.setValue(round(100 * (job.done or 0)))
