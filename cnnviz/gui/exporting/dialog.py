"""The one export dialog: choices, a preview, and writing with progress and Cancel."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QDialog, QProgressBar, QSlider, QWidget

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.errors import UserError
from cnnviz.export.animations import Animation
from cnnviz.export.choices import PICTURE_FORMATS
from cnnviz.export.figure import rendered
from cnnviz.export.stills import contents_of, name_files
from cnnviz.export.video import save_animation
from cnnviz.export.writing import save_files
from cnnviz.files.storage.places import exists
from cnnviz.gui.dialogs import ask_to_open, ask_to_save
from cnnviz.gui.exporting.form import Form
from cnnviz.gui.exporting.preview import Preview, PreviewFrame, sample_file, sample_frame
from cnnviz.gui.exporting.selection import FORMAT_TITLES, Selection
from cnnviz.gui.exporting.subject import Plan, Subject
from cnnviz.gui.jobs import Job, NewestJob
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import ShortLabel, button, column, describe, label, row

NOTCHES = 200

Work = Callable[[Progress], None]


class ExportDialog(QDialog):
    def __init__(
        self, window: QWidget, session: Session, subject: Subject, selection: Selection
    ) -> None:
        super().__init__(window)
        self.session, self.subject = session, subject
        # What will be written. None until the preview shows what is chosen.
        self.plan: Plan | None = None
        self._previewing = NewestJob(session.jobs, one_at_a_time=True)
        self._writing: Job | None = None
        self._after_preview: Callable[[], None] | None = None
        self._on_replace: Callable[[], None] | None = None
        self.setWindowTitle("Export")
        self.form, self.preview = Form(subject, selection), Preview(session)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(0)
        describe(self.slider, "Look through it", "Look at other frames or files")
        self.words, self.message = ShortLabel("muted"), label("", "error", wrap=True)
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        self.bar.setAccessibleName("Progress")
        self.replace = button("Replace", "Write over the files that are there", self._replace)
        copy, ask = partial(self._when_ready, self._copy), partial(self._when_ready, self._ask)
        self.copy = button("Copy", "Put this picture on the clipboard", copy)
        self.save = button("Export…", "Choose where it goes", ask, "primary")
        self.cancel = button("Close", "Stop, and write nothing", self.reject)
        right = column(self.preview, self.slider, self.words)
        foot = row(self.message, self.bar, self.replace, self.copy, self.cancel, self.save)
        foot.setStretch(0, 1)
        foot.setStretch(1, 4)
        body = row(column(self.form, None), right, spacing=18)
        layout = column(body, foot, margins=16, spacing=12)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        wanted = QSize(1120, 640).expandedTo(window.size() * 0.6)
        self.resize(wanted.boundedTo(window.size() - QSize(60, 60)))
        self._ticker = QTimer(self, interval=50)
        self._ticker.timeout.connect(self._show_progress)
        self.form.edited.connect(self._on_edit)
        self.slider.valueChanged.connect(self._start_preview)
        self._on_edit()

    @property
    def selection(self) -> Selection:
        return self.form.selection

    def reject(self) -> None:
        """Escape and Cancel stop the work first, and close the dialog only the next time."""
        if self._writing is None:
            super().reject()
        elif self._writing.cancelled or self._writing.done != 1:
            # Once all is done the files are taking their places, and it is too late to stop.
            self._writing.cancel()
            self._stopped("Cancelled. Nothing was written.")

    def done(self, result: int) -> None:
        self._previewing.cancel()
        if self._writing:
            self._writing.cancel()
        self._ticker.stop()
        self.session.settings.choices["export"] = self.selection.for_settings()
        self.session.save_settings()
        super().done(result)

    def _show_state(self, message: str = "") -> None:
        is_busy = self._writing is not None
        self.message.setText(message)
        self.bar.setVisible(is_busy)
        self.replace.setVisible(self._on_replace is not None)
        self.copy.setVisible(self.selection.format in PICTURE_FORMATS)
        self.slider.setVisible(self.slider.maximum() > 0)
        for widget in (self.form, self.slider):
            widget.setEnabled(not is_busy)
        for each in (self.save, self.copy):
            each.setEnabled(self.plan is not None and not is_busy)
        self.cancel.setText("Cancel" if is_busy else "Close")

    # The preview

    def _on_edit(self) -> None:
        self.plan = self._on_replace = self._after_preview = None
        self.preview.fade()
        self._show_state()
        self._start_preview()

    def _start_preview(self) -> None:
        selection, known, notch = self.selection, self.plan, self.slider.value()

        def work(progress: Progress) -> tuple[Plan, PreviewFrame]:
            plan = known or self.subject.plan(selection, progress)
            if isinstance(plan, Animation):
                return plan, sample_frame(plan, selection, min(1, notch / NOTCHES))
            return plan, sample_file(plan, selection, min(notch, len(plan) - 1))

        if not selection.is_slide:
            self._previewing.start("", work, self._show_preview, self._show_preview)
            return
        self._previewing.cancel()
        try:  # Slides use widgets, so they are painted on this thread.
            self._show_preview(work(no_progress))
        except UserError as error:
            self._show_preview(str(error))

    def _show_preview(self, result: tuple[Plan, PreviewFrame] | str) -> None:
        action, self._after_preview = self._after_preview, None
        if isinstance(result, str):
            self.plan = None
            self.words.clear()
            self.preview.show_image(None)
            self._show_state(result)
            return
        is_new = self.plan is None
        self.plan, sample = result
        self.preview.show_image(sample.image)
        self.words.setText(sample.words)
        if not is_new:  # Only the slider has moved.
            return
        if isinstance(self.plan, Animation):
            self.form.show_animation(self.plan)
        last = NOTCHES if isinstance(self.plan, Animation) else len(self.plan) - 1
        if last != self.slider.maximum():
            self.slider.setValue(0)
            self.slider.setMaximum(last)
        self._show_state()
        if action:
            action()

    def _when_ready(self, action: Callable[[], None]) -> None:
        self.form.take_typing()
        if self.plan:
            action()
        else:
            self._after_preview = action

    def _copy(self) -> None:
        assert isinstance(self.plan, list)
        still, look = self.plan[self.slider.value()], self.selection.look
        try:
            QGuiApplication.clipboard().setImage(rendered(still.figure(look), look))
        except UserError as error:
            self._show_state(str(error))
            return
        self.session.say("Copied the picture.")
        self.accept()

    # Writing

    def _ask(self) -> None:
        plan, format, folder = self.plan, self.selection.format, self.selection.folder
        assert plan is not None
        start = folder if exists(folder) else ""
        if isinstance(plan, list) and len(plan) > 1:
            write = partial(self._write, plan)
            ask_to_open(self, f"Export {len(plan):,} files into", "", write, True, start)
            return
        name = plan.title.replace(" · ", "-") if isinstance(plan, Animation) else plan[0].stem
        kinds = {f".{format}": FORMAT_TITLES[format]}
        ask_to_save(self, "Export", name, kinds, partial(self._write, plan), start)

    def _write(self, plan: Plan, chosen: Path) -> None:
        """`chosen` is a folder if there are several files."""
        try:
            paths, work = self._work_for(plan, chosen)
        except UserError as error:
            self._show_state(str(error))
            return
        # The file dialog has already asked about the file that it names.
        in_the_way = [path for path in paths if path != chosen and exists(path)]
        if not in_the_way:
            self._start_writing(paths, work)
            return
        first, *others = in_the_way
        names = f"{first.name} and {len(others):,} more are" if others else f"{first.name} is"
        self._on_replace = partial(self._start_writing, paths, work)
        self._show_state(f"{names} already there. Replace, or export elsewhere.")

    def _work_for(self, plan: Plan, chosen: Path) -> tuple[list[Path], Work]:
        selection, ending = self.selection, f".{self.selection.format}"
        path = chosen if chosen.suffix.lower() == ending else Path(f"{chosen}{ending}")
        if isinstance(plan, Animation):
            return [path], partial(save_animation, plan, path, selection.look, selection.video)
        files = name_files(plan, chosen, selection.format) if len(plan) > 1 else {path: plan[0]}
        contents = contents_of(files, selection.look)
        if selection.is_slide:
            painted = contents[path]()
            contents = {path: lambda: painted}
        return list(contents), partial(save_files, contents)

    def _replace(self) -> None:
        if self._on_replace:
            self._on_replace()

    def _start_writing(self, paths: list[Path], work: Work) -> None:
        self._on_replace = None
        self._writing = self.session.jobs.start(
            "Exporting", work, lambda _: self._written(paths), self._stopped
        )
        self._ticker.start()
        self.cancel.setFocus()
        self._show_state()

    def _show_progress(self) -> None:
        if self._writing and self._writing.cancelled:
            self.reject()
        elif self._writing:
            self.bar.setValue(round(self.bar.maximum() * (self._writing.done or 0)))

    def _stopped(self, reason: str) -> None:
        self._writing = None
        self._ticker.stop()
        self.bar.reset()
        self._show_state(reason)

    def _written(self, paths: list[Path]) -> None:
        folder = paths[0].parent
        self._writing = None
        self.form.selection = self.selection.changed(folder=str(folder))
        names = " and ".join(path.name for path in paths[:2])
        what = names if len(paths) <= 2 else f"{len(paths):,} files"
        show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(str(folder)))
        self.session.say(f"Saved {what} in {folder}.", [("Show the folder", show)])
        self.accept()
