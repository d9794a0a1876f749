"""What the window's Export and Copy do with whatever it shows."""

from typing import TYPE_CHECKING

from PySide6.QtGui import QGuiApplication

from cnnviz.export.choices import Look
from cnnviz.export.figure import rendered
from cnnviz.export.request import Request
from cnnviz.gui.dialogs import open_dialog
from cnnviz.gui.exporting.dialog import ExportDialog
from cnnviz.gui.exporting.selection import SLIDE, Selection
from cnnviz.gui.exporting.subject import Subject
from cnnviz.gui.train.view import TrainView
from cnnviz.paint.canvas import Hit

if TYPE_CHECKING:
    from cnnviz.gui.window import MainWindow


def open_export(window: "MainWindow", source: str, hit: Hit | None) -> None:
    window.explore.player.pause()
    session, subject = window.session, subject_of(window)
    if not subject.kinds():
        session.say(window.on_show.nothing_to_show)
        return
    if not source and subject.slides:
        source = SLIDE + window.on_show.slide_on_show()
    elif not source and window.on_show is window.explore and subject.shown.answer:
        source = "closeup"
    selection = Selection.from_settings(session.settings.choices.get("export", {}))
    selection = selection.changed(per_map=session.settings.scale_per_map)
    selection = subject.opened_on(selection, source, hit.cell if hit else None)
    open_dialog(ExportDialog(window, session, subject, selection))


def copy_closeup(window: "MainWindow") -> None:
    """As it is on screen, at twice the size."""
    session, subject = window.session, subject_of(window)
    if subject.frame is None or window.explore.asker.notice:
        session.say("The close-up has nothing to copy yet.")
        return
    look = Look.of(ground=session.theme.name, per_map=session.settings.scale_per_map)
    figure = subject.shown.moment(subject.frame, look).figure(look)
    QGuiApplication.clipboard().setImage(rendered(figure, look))
    session.say("Copied the close-up as a picture.")


def subject_of(window: "MainWindow") -> Subject:
    """What the view on show has, and nothing of the others."""
    view, bench, asker = window.on_show, window.session.bench, window.explore.asker
    slides = {name: slide for name, slide in view.slides().items() if not slide.bring}
    if isinstance(view, TrainView) and slides:
        snapshots = view.snapshots if view.trained_network else ()
        return Subject(slides=slides, snapshots=snapshots, watched=view.filter_layer)
    if not view.shows_pass:
        return Subject(slides=slides)
    # A question that has no answer yet cannot be shown.
    is_shown = asker.answer or bench.mode in ("formula", "code")
    inquiry = bench.inquiry.within(bench.setup.network.class_count)
    shown = Request(
        picture=bench.setup.source_name,
        mode=bench.mode if is_shown else None,
        answer=asker.answer,
        inquiry=inquiry,
        off=bench.setup.off,
        opened=window.explore.overview.opened,
        looks_for=dict(window.explore.overview.filler.pictures) or None,
    )
    return Subject(frame=bench.frame, shown=shown, slides=slides)
