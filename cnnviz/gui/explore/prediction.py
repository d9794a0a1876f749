"""The network's answer, its probabilities, and the choice of the right answer."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtWidgets import QBoxLayout, QSizePolicy, QWidget

from cnnviz.core.analysis.spots import has_spots
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import (
    Choice,
    ShortLabel,
    button,
    column,
    holder,
    label,
    plain_tip,
    row,
    set_text_size,
)
from cnnviz.paint.canvas import BODY, Canvas, Hit, text_width
from cnnviz.paint.overview.answer import answer_names, bar_hit
from cnnviz.story.channels import first_name
from cnnviz.story.findings import answer_text
from cnnviz.story.numbers import percent
from cnnviz.workbench.explore import commands

# The first screen; stepping through the pass; and a lesson, which may point at anything.
Detail = Literal["plain", "steps", "lesson"]
MOST_BARS = 10


class Bar(NamedTuple):
    unit: int
    name: str
    # No finer than can be seen, so that a change too small to see repaints nothing.
    share: float = 0
    text: str = ""
    wins: bool = False


class Bars(Painted):
    """Every class in order, or of many, the likeliest."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Probabilities")
        self.setMinimumHeight(140)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.pass_changed.connect(self.update_if_changed)

    def sizeHint(self) -> QSize:
        return QSize(200, 180)

    def zoom(self) -> float:
        return max(1, min(self.width() / 260, self.height() / 240))

    def appearance(self) -> tuple[Bar, ...]:
        story, names = self.bench.story, answer_names(self.bench.setup.network)
        if story is None or not names:
            return tuple(Bar(*each) for each in enumerate(names) if len(names) <= MOST_BARS)
        shares, winner = story.trace.probabilities.ravel(), story.trace.prediction
        units = range(len(names))
        likeliest = np.argsort(-shares)[:MOST_BARS].tolist() if len(names) > MOST_BARS else units
        return tuple(
            Bar(unit, names[unit], round(share, 3), percent(share), unit == winner)
            for unit, share in zip(likeliest, shares[likeliest].tolist(), strict=True)
        )

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        theme, bars = canvas.theme, self.appearance()
        short = [first_name(bar.name) for bar in bars]
        indent = min(
            max((text_width(name, BODY, True) for name in short), default=0) + 8, 0.5 * rect.width()
        )
        height = min(26, rect.height() / max(1, len(bars)))
        size = BODY if height >= 15 else BODY - 1
        for place, (name, (_, _, share, text, wins)) in enumerate(zip(short, bars, strict=True)):
            line = QRectF(0, place * height, rect.width(), height)
            bar = QRectF(indent, line.center().y() - 5, rect.width() - indent - 54, 10)
            canvas.text(
                QRectF(0, line.top(), indent - 4, height), name, size, bold=wins, align="left"
            )
            canvas.bar(bar, share, theme.forward if wins else theme.tint(theme.forward, 0.5))
            canvas.text(line, text, size, theme.text if wins else theme.muted, align="right")

        def hit(row: int, _: int) -> Hit | None:
            story = self.bench.story
            return bar_hit(story.trace, bars[row].unit) if story else None

        if bars:
            lines = QRectF(0, 0, rect.width(), height * len(bars))
            canvas.spots.add_grid(lines, (len(bars), 1), hit)


class SidebarPanel(QWidget):
    """A panel that shows more or less, as the screen does."""

    def show_detail(self, detail: Detail, factor: float) -> None:
        """`factor` is how much larger than on a laptop everything is."""


class Prediction(SidebarPanel):
    """The winning class, large. The overview has the bars, but a lesson may be without it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        self.heading = ShortLabel("title")
        self.answer, self.sureness = ShortLabel("answer"), ShortLabel("muted")
        self.answer.setObjectName("prediction")
        self.answer.setAccessibleName("Prediction")
        self.bars = Bars(session)
        self.why = button(
            "Why?", "Which pixels led to this answer", lambda: self.bench.look(mode="why"), "flat"
        )
        self.right = Choice(
            "Right answer",
            "What the loss and the gradients aim for. If the network is sure already, another "
            "answer is supposed, so that there is something to learn",
            partial(commands.choose_label, self.bench),
        )
        foot = row(label("Right answer"), self.right)
        foot.setStretch(1, 1)
        self.foot = holder(foot)
        self._line = row(self.heading, self.why, self.answer, self.sureness, spacing=4)
        self.setLayout(column(self._line, self.bars, self.foot, spacing=3))
        self._detail: Detail = "plain"
        self._factor = 1.0
        self._shown: object = None
        session.pass_changed.connect(self._refresh)

    def show_detail(self, detail: Detail, factor: float) -> None:
        self._detail, self._factor = detail, factor
        is_plain, in_lesson = detail == "plain", detail == "lesson"
        directions = QBoxLayout.Direction
        self._line.setDirection(directions.TopToBottom if is_plain else directions.LeftToRight)
        self._line.setSpacing(0 if is_plain else 4)
        self.why.setVisible(in_lesson)
        self.bars.setVisible(in_lesson)
        self.sureness.setVisible(is_plain)
        self.foot.setVisible(not is_plain)
        across = Qt.AlignmentFlag.AlignHCenter if is_plain else Qt.AlignmentFlag.AlignRight
        for each in (self.answer, self.sureness):
            each.setAlignment(across | Qt.AlignmentFlag.AlignVCenter)
        across = across if is_plain else Qt.AlignmentFlag.AlignLeft
        self.heading.setAlignment(across | Qt.AlignmentFlag.AlignVCenter)
        # Unless their sizes are fixed, each new answer has Qt lay the whole window out again.
        width, text = round(300 * factor) - 22, min(factor, 1.5)
        sizes: list[tuple[float, float]] = [(width, height * text) for height in (30, 84, 28)]
        if not is_plain:
            sizes = [(72, 28), ((70 if in_lesson else 152) + 240 * (factor - 1), 28), (0, 0)]
        for each, size in zip((self.heading, self.answer, self.sureness), sizes, strict=True):
            each.setFixedSize(*map(round, size))
        set_text_size(self.heading, 17 * text if is_plain else 14)
        set_text_size(self.sureness, 17 * text)
        set_text_size(self.foot, 13 * min(factor, 1.4))
        self.setMaximumHeight(
            round(330 * factor if in_lesson else 150 * text if is_plain else 62 * text)
        )
        self._refresh()

    def _refresh(self) -> None:
        setup, story, is_plain = self.bench.setup, self.bench.story, self._detail == "plain"
        names = answer_names(setup.network)
        trace = story.trace if story and names and not setup.sandbox else None
        answer = names[trace.prediction] if trace else ""
        if story and has_spots(setup.network):  # Programs read any answer from this label.
            self.answer.setText(answer_text(story.trace))
            self._shown = None
            return
        says = "The network says" if setup.network.training else "Untrained, it guesses"
        if is_plain:
            self.sureness.setText(f"{percent(trace.probabilities.max())} sure" if trace else "")
        supposed = story.trace.label if story and story.is_supposed else None
        shown = answer, says, names, supposed, setup.label, self._detail, self._factor
        if shown == self._shown:
            return
        self._shown = shown
        self.heading.setText(says if is_plain else "Prediction")
        self.answer.setText(answer)
        self.answer.setToolTip(plain_tip(answer))
        sizes = (76, 30) if is_plain else (24, 14)
        factor = min(self._factor, 1.5) if is_plain else 1
        set_text_size(self.answer, sizes[len(answer) > 5] * factor)
        self.why.setEnabled(bool(answer))
        if is_plain:
            return
        free, label = "as predicted", setup.label
        if supposed is not None:
            free, label = f"suppose {names[supposed]}", None
        self.right.show_options({None: free, **dict(enumerate(names))}, label)
