"""The network's answer, its probabilities, and the choice of the right answer."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.trace import Trace
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Choice, ShortLabel, button, column, label, plain_tip, row, set_kind
from cnnviz.paint.canvas import BODY, Canvas, Hit, text_width
from cnnviz.story.equations import shown_probability
from cnnviz.story.numbers import full, percent

MOST_BARS = 10


class Bars(Painted):
    """Every class in order, or of many, the likeliest."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Probabilities")
        self.setMinimumHeight(140)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.pass_changed.connect(self.update)

    def sizeHint(self) -> QSize:
        return QSize(200, 180)

    def zoom(self) -> float:
        return max(1, min(self.width() / 260, self.height() / 240))

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        theme, story, names = canvas.theme, self.bench.story, self.bench.setup.network.class_names
        units = list(range(len(names)))
        if len(names) > MOST_BARS:
            units = np.argsort(-story.trace.probabilities)[:MOST_BARS].tolist() if story else []
        short = [names[unit].split(", ")[0] for unit in units]
        indent = min(
            max((text_width(name, BODY, True) for name in short), default=0) + 8, 0.5 * rect.width()
        )
        height = min(26, rect.height() / max(1, len(units)))
        size = BODY if height >= 15 else BODY - 1
        for place, (unit, name) in enumerate(zip(units, short, strict=True)):
            line = QRectF(0, place * height, rect.width(), height)
            bar = QRectF(indent, line.center().y() - 5, rect.width() - indent - 54, 10)
            wins = bool(story and unit == story.trace.prediction)
            canvas.text(
                QRectF(0, line.top(), indent - 4, height), name, size, bold=wins, align="left"
            )
            canvas.fill(bar, theme.soft, 3)
            if story:
                share = float(story.trace.probabilities[unit])
                if share * bar.width() >= 1:
                    bar.setWidth(share * bar.width())
                    canvas.fill(bar, theme.forward if wins else theme.tint(theme.forward, 0.5), 3)
                canvas.text(
                    line, percent(share), size, theme.text if wins else theme.muted, align="right"
                )
        if story and units:
            lines = QRectF(0, 0, rect.width(), height * len(units))
            canvas.spots.add_grid(
                lines, (len(units), 1), lambda row, _: _hit(story.trace, units[row])
            )


def _hit(trace: Trace, unit: int) -> Hit:
    probability, name = shown_probability(trace, unit), trace.network.class_names[unit]
    value = probability.written or full(probability.value)
    return Hit(f"probability of {name} = {value}", probability.cell)


class Prediction(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        self.answer = ShortLabel("answer", Qt.AlignmentFlag.AlignRight)
        self.answer.setObjectName("prediction")
        self.answer.setAccessibleName("Prediction")
        self.answer.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.bars = Bars(session)
        self.why = button(
            "Why?", "Which pixels led to this answer", lambda: self.bench.look(mode="why"), "flat"
        )
        self.right = Choice(
            "Right answer",
            "What the loss and the gradients aim for",
            lambda label: self.bench.change("Right answer", label=label),
        )
        head = row(label("Prediction", "title"), self.why, None, self.answer, spacing=4)
        foot = row(label("Right answer"), self.right)
        foot.setStretch(1, 1)
        self.setLayout(column(head, self.bars, foot, spacing=3))
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def enlarge(self, factor: float) -> None:
        self.setMaximumHeight(round(330 * factor))
        # Unless its size is fixed, each new answer has Qt lay the whole window out again.
        self.answer.setFixedSize(round(100 + 240 * (factor - 1)), 28)

    def _refresh(self) -> None:
        setup, story = self.bench.setup, self.bench.story
        names = setup.network.class_names
        answer = names[story.trace.prediction] if story and names and not setup.sandbox else ""
        self.answer.setText(answer)
        self.answer.setToolTip(plain_tip(answer))
        set_kind(self.answer, "answer" if len(answer) <= 5 else "long answer")
        self.why.setEnabled(bool(answer))
        self.right.show_options({None: "as predicted", **dict(enumerate(names))}, setup.label)
