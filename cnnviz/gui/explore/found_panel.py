"""The answer of a detector or a segmenter, with the thresholds that a detector's depends on."""

from functools import partial

from PySide6.QtCore import QRectF, QSize
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.analysis.spots import detects, has_spots
from cnnviz.core.tasks import Detection
from cnnviz.files.prepare.regions import is_part
from cnnviz.gui.explore.prediction import Detail, SidebarPanel
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Choice, Slider, column, holder, label, row, set_text_size
from cnnviz.paint.canvas import Canvas, text_width
from cnnviz.story.findings import aim_of, answer_note, answer_text
from cnnviz.workbench.explore import spot_commands

THRESHOLDS = {
    "least_score": ("Least score", "A cell's box is a candidate from this probability up"),
    "most_overlap": ("Most overlap", "Of two boxes with a higher IoU, only the better is kept"),
}


class Finding(Painted):
    """The answer in as large a type as fits, and a note below it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "What the network found")
        self.setMinimumHeight(46)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def sizeHint(self) -> QSize:
        return QSize(200, 110)

    def appearance(self) -> tuple[str, str]:
        story = self.bench.story
        if story is None or not has_spots(story.trace.network):
            return "", ""
        network, prepared = story.trace.network, self.bench.outcome and self.bench.outcome.prepared
        note = answer_note(story)
        if (
            prepared
            and network.preparation
            and network.preparation.scale
            and is_part(prepared.region)
        ):
            note = "in the frame, which you can drag"
        untrained = "" if network.training else "untrained"
        return answer_text(story.trace), ", ".join(filter(None, (note, untrained)))

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        answer, note = self.appearance()
        small = round(max(13, min(rect.height() / 6.5, rect.width() / 18)))
        room = rect.adjusted(0, 0, 0, -1.5 * small)
        fitting = 96 * rect.width() / max(text_width(answer, 100, True), 1)
        size = max(13, int(min(0.8 * room.height(), fitting)))
        canvas.text(room, answer, size, canvas.theme.forward, bold=True)
        below = QRectF(0, room.bottom(), rect.width(), 1.4 * small)
        canvas.text(below, note, small, canvas.theme.muted)

    def _refresh(self) -> None:
        self.setAccessibleDescription(self.appearance()[0])
        self.update_if_changed()


class Thresholds(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        self.sliders = {
            name: Slider(
                *words, (0, 100), partial(self._set, name), lambda n: f"{n / 100:.2f}", (104, 38)
            )
            for name, words in THRESHOLDS.items()
        }
        for slider in self.sliders.values():
            slider.released.connect(lambda: self.bench.history.end_gesture())
        self.setLayout(column(*self.sliders.values(), spacing=2))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def _set(self, name: str, hundredths: int) -> None:
        spot_commands.set_thresholds(self.bench, **{name: hundredths / 100})

    def _refresh(self) -> None:
        task = self.bench.setup.network.task
        for name, slider in self.sliders.items() if isinstance(task, Detection) else ():
            slider.show_value(round(100 * getattr(task, name)))


class FoundPanel(SidebarPanel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        self.finding, self.thresholds = Finding(session), Thresholds(session)
        self.right = Choice(
            "Right answer",
            "What the chosen box really holds, which the loss and the gradients aim for",
            partial(spot_commands.relabel_box, self.bench),
        )
        self._asked = label()
        foot = row(self._asked, self.right)
        foot.setStretch(1, 1)
        self._foot, self._detail = holder(foot), "plain"
        self.setLayout(column(self.finding, self.thresholds, self._foot, spacing=3))
        session.place_changed.connect(self._refresh)

    def show_detail(self, detail: Detail, factor: float) -> None:
        self._detail, is_detector = detail, detects(self.bench.setup.network)
        # A mask's picture says more than its words, and gets the room.
        height = round((60 if detail != "plain" else 130 if is_detector else 72) * factor)
        self.finding.setMaximumHeight(height)
        self.setMaximumHeight(height + round(96 * factor) * is_detector)
        set_text_size(self.thresholds, 13 * min(factor, 1.4))
        self._refresh()

    def _refresh(self) -> None:
        network, story = self.bench.setup.network, self.bench.story
        self.thresholds.setVisible(detects(network))
        self._foot.setVisible(detects(network) and self._detail == "steps")
        if self._foot.isHidden():
            return
        names, box, current = network.class_names, spot_commands.chosen_box(self.bench), None
        self.right.setEnabled(box is not None)
        self._asked.setText("Right answer")
        if story and box is not None:
            trace, rows = story.trace, aim_of(story.trace)
            self._asked.setText(f"Right answer for the {names[trace.answer.labels[box]][:12]}")
            place = spot_commands.place_in(rows, trace, box)
            current = None if place is None else int(rows[place, 0])
        self.right.show_options(dict(enumerate(names)), current)
