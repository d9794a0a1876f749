"""The one export dialog, and copying the close-up."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace as changed
from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QDialog, QProgressBar, QSlider

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.errors import UserError
from cnnviz.export.choices import PICTURE_FORMATS, Look
from cnnviz.export.figure import rendered
from cnnviz.export.films import Film
from cnnviz.export.stills import Still, files_for
from cnnviz.export.video import save_film
from cnnviz.export.writing import is_there, save_files
from cnnviz.gui.dialogs import ask_to_open, ask_to_save, open_dialog
from cnnviz.gui.exporting.charts import chart_still
from cnnviz.gui.exporting.form import Form
from cnnviz.gui.exporting.order import FORMATS, Order, Subject, folder_of
from cnnviz.gui.exporting.preview import Preview, Sight, sight_of
from cnnviz.gui.jobs import Job
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import ShortLabel, button, column, describe, label, row
from cnnviz.paint.canvas import Hit

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow

NOTHING = "There is nothing to export yet. Draw on the pad, open a picture or pick a sample."
FILM_NOTCHES = 200


def open_export(window: "MainWindow", source: str, hit: Hit | None) -> None:
    window.explore.player.pause()
    session, subject = window.session, subject_of(window)
    if not subject.kinds():
        session.say(NOTHING)
        return
    if not source and subject.snapshots and window.stack.currentWidget() is window.views["train"]:
        source = "chart:loss"
    stored, per_map = session.settings.choices.get("export", {}), session.settings.scale_per_map
    order = subject.first_order(stored, source, hit.cell if hit else None, per_map)
    open_dialog(ExportDialog(window, subject, order))


def copy_closeup(window: "MainWindow") -> None:
    """As it is on screen, at twice the size."""
    session, subject = window.session, subject_of(window)
    if subject.frame is None or window.explore.asker.notice:
        session.say("The close-up has nothing to copy yet.")
        return
    ground: Any = session.theme.name
    look = Look(ground=ground, per_map=session.settings.scale_per_map)
    plan = subject.plan(Order(kind="closeup", look=look), no_progress)
    assert isinstance(plan, list)
    QGuiApplication.clipboard().setImage(rendered(plan[0].figure(look), look))
    session.say("Copied the close-up as a picture.")


def subject_of(window: "MainWindow") -> Subject:
    bench, asker, train = window.session.bench, window.explore.asker, window.views.get("train")
    experiment = train.trainer.experiment if train and train.is_built else None
    if experiment and not experiment.standing.step:
        experiment = None  # Its charts are still empty.
    # A question that has no answer yet cannot be shown.
    is_shown = asker.answer or bench.mode in ("formula", "code")
    classes = len(bench.setup.network.class_names)
    return Subject(
        bench.frame,
        bench.mode if is_shown else "arithmetic",
        asker.answer,
        asker.label if (asker.label or 0) < classes else None,
        bench.setup.off,
        window.explore.overview.unfolded,
        train.snapshots if train and experiment else (),
        {name: chart_still(name, train.paint_chart, experiment.run) for name in train.charts}
        if train and experiment
        else {},
    )


class ExportDialog(QDialog):
    def __init__(self, window: "MainWindow", subject: Subject, order: Order) -> None:
        super().__init__(window)
        self.session: Session = window.session
        self.subject = subject
        # None until the preview shows what is chosen.
        self.sight: Sight | None = None
        self._planned: tuple[Order, Film | list[Still]] | None = None
        self._looking: Job | None = None
        self._working: Job | None = None
        self._replacing: Callable[[], None] | None = None
        self.setWindowTitle("Export")
        self.form, self.preview = Form(subject, order), Preview(self.session)
        self.scrub = QSlider(Qt.Orientation.Horizontal)
        self.scrub.setMaximum(FILM_NOTCHES)
        describe(self.scrub, "Look through it", "Look at other frames or files")
        self.words, self.message = ShortLabel("muted"), label("", "error", wrap=True)
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        self.bar.setAccessibleName("Progress")
        self.replace = button("Replace", "Write over the files that are there", self._replace)
        self.copy = button("Copy", "Put this picture on the clipboard", self._copy)
        self.save = button("Export…", "Choose where it goes", self._ask, "primary")
        self.cancel = button("Close", "Stop, and write nothing", self.reject)
        self.save.setDefault(True)
        right = column(self.preview, self.scrub, self.words)
        foot = row(self.message, self.bar, self.replace, self.copy, self.cancel, self.save)
        foot.setStretch(0, 1)
        foot.setStretch(1, 4)
        body = row(column(self.form, None), right, spacing=18)
        layout = column(body, foot, margins=16, spacing=12)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.resize(min(1120, window.width() - 60), min(640, window.height() - 60))
        self._ticker = QTimer(self, interval=50)
        self._ticker.timeout.connect(self._show_progress)
        self.form.edited.connect(self._look)
        self.scrub.valueChanged.connect(self._look)
        self.scrub.hide()
        self._look()

    @property
    def order(self) -> Order:
        return self.form.order

    def write(self, path: Path, replace: bool = False) -> None:
        """Into a folder if there are several files. For one, the file dialog has asked already."""
        if self.sight is None:
            return
        order, plan = self.order, self.sight.plan
        is_one = isinstance(plan, Film) or len(plan) == 1
        if is_one and path.suffix.lower() != f".{order.ending}":
            path = path.with_name(f"{path.name}.{order.ending}")
        elif is_one:
            replace = True
        work: Callable[[Progress], None]
        try:
            if isinstance(plan, Film):
                paths, work = [path], partial(save_film, plan, path, order.look, order.pace)
            else:
                files = files_for(plan, path, order.format, order.look)
                files = {path: next(iter(files.values()))} if is_one else files
                if order.kind.startswith("chart:"):
                    content = files[path]()
                    files = {path: lambda: content}
                paths, work = list(files), partial(save_files, files)
        except UserError as error:
            self._arrange(str(error))
            return
        if (there := [each for each in paths if is_there(each)]) and not replace:
            self._replacing = partial(self.write, path, True)
            others = f" and {len(there) - 1} more are" if there[1:] else " is"
            self._arrange(f"{there[0].name}{others} already there. Replace, or export elsewhere.")
            return
        self._replacing = None
        self._working = self.session.jobs.start(
            "Exporting", work, lambda _: self._written(paths), self._stopped
        )
        self._ticker.start()
        self._arrange()

    def reject(self) -> None:
        """Escape and Cancel stop the work first, and close the dialog only the next time."""
        if self._working:
            self._working.cancel()
            self._stopped("Cancelled. Nothing was written.")
        else:
            super().reject()

    def done(self, result: int) -> None:
        for job in filter(None, (self._looking, self._working)):
            job.cancel()
        self._ticker.stop()
        self.session.settings.choices["export"] = self.order.remembered()
        self.session.save_settings()
        super().done(result)

    def _look(self) -> None:
        """One preview at a time: when it arrives, it is made again if the choices have moved on."""
        self.sight = self._replacing = None
        self._arrange()
        if not (self._planned and self._planned[0] == self.order):
            self.preview.fade()
        if self._looking:
            return
        order, notch, planned = self.order, self.scrub.value(), self._planned
        share = notch / self.scrub.maximum()

        def work(progress: Progress) -> Sight:
            plan = planned[1] if planned and planned[0] == order else None
            return sight_of(plan or self.subject.plan(order, progress), order, share)

        def arrive(result: Sight | str) -> None:
            self._looking = None
            if order != self.order:
                self._look()
            elif isinstance(result, str):
                self.words.clear()
                self.preview.show_image(None, "No preview")
                self._arrange(result)
            else:
                self._planned = order, result.plan
                self._show(result)
                if notch != self.scrub.value():
                    self._look()

        if order.kind.startswith("chart:"):
            try:
                arrive(work(no_progress))
            except UserError as error:
                arrive(str(error))
        else:
            self._looking = self.session.jobs.start("", work, arrive, arrive)

    def _show(self, sight: Sight) -> None:
        self.sight, plan = sight, sight.plan
        self.preview.show_image(sight.image)
        self.words.setText(sight.words)
        if isinstance(plan, Film):
            self.form.show_film(plan)
        count = FILM_NOTCHES if isinstance(plan, Film) else len(plan) - 1
        self.scrub.setVisible(count > 0)
        self.scrub.setSingleStep(max(1, round(FILM_NOTCHES / max(1, count))))
        self._arrange()

    def _arrange(self, message: str = "") -> None:
        busy, plan = self._working is not None, self.sight and self.sight.plan
        self.message.setText(message)
        self.bar.setVisible(busy)
        self.replace.setVisible(self._replacing is not None)
        self.form.setEnabled(not busy)
        self.scrub.setEnabled(not busy)
        self.save.setEnabled(plan is not None and not busy)
        is_picture = self.order.ending in PICTURE_FORMATS
        self.copy.setVisible(is_picture)
        self.copy.setEnabled(isinstance(plan, list) and not busy)
        self.cancel.setText("Cancel" if busy else "Close")

    def _ask(self) -> None:
        assert self.sight is not None
        plan, ending, start = self.sight.plan, self.order.ending, folder_of(self.order)
        if isinstance(plan, list) and len(plan) > 1:
            ask_to_open(self, f"Export {len(plan)} files into", "", self.write, True, start)
            return
        name = "-".join(plan.title.split(" · ")) if isinstance(plan, Film) else plan[0].stem
        ask_to_save(self, "Export", name, {f".{ending}": FORMATS[ending]}, self.write, start)

    def _replace(self) -> None:
        if self._replacing:
            self._replacing()

    def _copy(self) -> None:
        assert self.sight is not None and isinstance(self.sight.plan, list)
        plan, look = self.sight.plan, self.order.look
        still = plan[round(self.scrub.value() / FILM_NOTCHES * (len(plan) - 1))]
        try:
            QGuiApplication.clipboard().setImage(rendered(still.figure(look), look))
        except UserError as error:
            self._arrange(str(error))
            return
        self.session.say("Copied the picture.")
        self.accept()

    def _show_progress(self) -> None:
        if self._working and self._working.cancelled:
            self.reject()
        elif self._working:
            self.bar.setValue(round(1000 * (self._working.done or 0)))

    def _stopped(self, reason: str) -> None:
        self._working = None
        self._ticker.stop()
        self.bar.reset()
        self._arrange(reason)

    def _written(self, paths: list[Path]) -> None:
        folder = paths[0].parent
        self._working, self.form.order = None, changed(self.order, folder=str(folder))
        what = paths[0].name if len(paths) == 1 else f"{len(paths):,} files"
        show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(str(folder)))
        self.session.say(f"Saved {what} in {folder}.", [("Show the folder", show)])
        self.accept()
