"""The input, the tools that change it, the answer, and the questions that can be asked of it."""

from functools import partial

from PySide6.QtWidgets import QFrame, QGridLayout, QSizePolicy, QStackedWidget, QWidget

from cnnviz.gui.explore.edit_page import EditPage
from cnnviz.gui.explore.input_page import InputPage
from cnnviz.gui.explore.move_page import MovePage
from cnnviz.gui.explore.parts import ANSWERS, QUESTIONS, Make, input_kind, questions_for
from cnnviz.gui.explore.prediction import Detail, Prediction, SidebarPanel
from cnnviz.gui.explore.sees import Sees
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import ShortLabel, Slider, Tabs, button, column, describe, set_text_size
from cnnviz.workbench.explore.bench import Mode

WIDTHS: dict[Detail, int] = {"plain": 300, "steps": 256, "lesson": 244}
TOOLS: dict[str, tuple[Make, tuple[str, str]]] = {
    "move": (MovePage, ("Move", "Shift, rotate and scale the input, or add noise")),
    "edit": (EditPage, ("Edit", "Change or question the selected number")),
}


class Questions(QWidget):
    """A button for each question that suits the network. It stays down while it is answered."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.bench = session.bench
        # One for each mode, with the words of whichever question of that mode is offered.
        self.buttons = {
            question.mode: button(question.title, question.tip, partial(self._ask, question.mode))
            for question in QUESTIONS
        }
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        for each in self.buttons.values():
            each.setParent(self)
            each.setCheckable(True)
            each.setProperty("kind", "question")
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._offered: object = None
        self._pressed: Mode | None = None
        session.kind_changed.connect(self._offer)
        session.place_changed.connect(self._refresh)
        self._offer()
        self._refresh()

    def _ask(self, mode: Mode) -> None:
        self.bench.look(mode="arithmetic" if self.bench.mode == mode else mode)

    def _offer(self) -> None:
        offered = questions_for(self.bench.setup)
        if offered == self._offered:  # Or a detector's threshold would lay the window out again.
            return
        self._offered = offered
        for mode, each in self.buttons.items():
            self._grid.removeWidget(each)
            each.setVisible(mode in offered)
        for place, (mode, question) in enumerate(offered.items()):
            self.buttons[mode].setText(question.title)
            describe(self.buttons[mode], question.title, question.tip)
            self._grid.addWidget(self.buttons[mode], *divmod(place, 2))

    def _refresh(self) -> None:
        if self._pressed != self.bench.mode:
            self._pressed = self.bench.mode
            for mode, each in self.buttons.items():
                each.setChecked(mode == self._pressed)


class Sidebar(QFrame):
    """On the first screen it has just the input, the answer and the questions."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.setProperty("kind", "card")
        self.input, self.prediction = InputPage(session), Prediction(session)
        self.sees, self.questions = Sees(session), Questions(session)
        self.page = "draw"
        self._detail: Detail = "plain"
        self._factor, self._is_by_closeup = 1.0, False
        self._made: dict[Make, QWidget] = {InputPage: self.input, Prediction: self.prediction}
        self._stack = QStackedWidget()
        self._stack.addWidget(self.input)
        self._answers = column(self.prediction)
        self.invitation, self.tabs = ShortLabel("title"), Tabs()
        self.tabs.picked.connect(self.show_page)
        layout = column(self.invitation, self.tabs, self._stack, self.sees, margins=10, spacing=7)
        layout.setStretch(2, 30)
        layout.addLayout(self._answers, 20)
        layout.addWidget(self.questions)
        layout.addStretch(1)
        self.setLayout(layout)
        self._arranged: object = None
        session.kind_changed.connect(self._arrange)
        self._arrange()

    def show_page(self, name: str) -> QWidget:
        """One of TOOLS, or by any other name the input's. Each is made when first wanted."""
        self.page = name if name in TOOLS else "draw"
        page = self._part(TOOLS[name][0] if name in TOOLS else input_kind(self.bench.setup).make)
        if self._stack.indexOf(page) < 0:
            self._stack.addWidget(page)
        if isinstance(page, SidebarPanel):
            page.show_detail(self._detail, self._factor)
        self._stack.setCurrentWidget(page)
        self.tabs.select(self.page)
        self._fit()
        return page

    def show_detail(self, detail: Detail, factor: float, is_by_closeup: bool = True) -> None:
        """`factor` is how much larger than on a laptop everything is."""
        if (detail, factor, is_by_closeup) != (self._detail, self._factor, self._is_by_closeup):
            self._detail, self._factor, self._is_by_closeup = detail, factor, is_by_closeup
            self._arrange()

    def _part(self, make: Make) -> QWidget:
        if make not in self._made:
            self._made[make] = make(self.session)
        return self._made[make]

    def _arrange(self) -> None:
        setup, detail, kind = self.bench.setup, self._detail, input_kind(self.bench.setup)
        answer = next((each.make for each in ANSWERS if each.suits(setup)), None)
        before, self._arranged = (
            self._arranged,
            (kind.make, kind, answer, detail, self._factor, self._is_by_closeup),
        )
        if self._arranged == before:
            return
        is_plain = detail == "plain" and not setup.sandbox
        tools = {key: tab for key, (_, tab) in TOOLS.items() if kind.is_picture or key != "move"}
        self.tabs.show_tabs({"draw": kind.tab} | tools, self.page)
        self.invitation.setText(kind.invitation)
        # Make room before taking it, or the window would grow.
        shown = {
            self.invitation: is_plain,
            self.tabs: not is_plain,
            self.sees: kind.is_picture
            and not is_plain
            and not (setup.sandbox and detail != "lesson"),
            self.questions: detail != "lesson",
        }
        if answer and self._answers.indexOf(self._part(answer)) < 0:
            self._answers.addWidget(self._part(answer))
        for make in {each.make for each in ANSWERS} & self._made.keys():
            shown[panel := self._made[make]] = make is answer
            if isinstance(panel, SidebarPanel):
                panel.show_detail(detail, self._factor)
        for part in (part for part, is_shown in shown.items() if not is_shown):
            part.hide()
        stays = not is_plain and isinstance(before, tuple) and before[0] is kind.make
        self.show_page(self.page if stays else "draw")
        for part in (part for part, is_shown in shown.items() if is_shown):
            part.show()

    def _fit(self) -> None:
        factor, page = self._factor, self._stack.currentWidget()
        assert page is not None
        # The sandbox has no pad to make large, and its chain needs the width.
        detail = "steps" if self.bench.setup.sandbox and self._detail == "plain" else self._detail
        self.setFixedWidth(
            round(
                WIDTHS[detail] * factor * input_kind(self.bench.setup).widths[self._is_by_closeup]
            )
        )
        # Any larger, and the window could not go straight back to a small size.
        side, text = round(86 * min(factor, 1.5)), min(factor, 1.4)
        self.sees.picture.setFixedSize(side, side)
        set_text_size(self.invitation, 17 * text)
        for part in (page, self.tabs, self.sees, self.questions):
            set_text_size(part, 13 * text)
        for slider in self.findChildren(Slider):
            slider.enlarge(text)
        # The pad is no taller than it is wide, so that the answer stays close.
        is_pad = page is self.input or self.page in TOOLS
        self._stack.setMinimumHeight(
            max(180, page.minimumSizeHint().height(), page.minimumHeight())
        )
        aspect = self.input.pad.aspect if page is self.input else 1
        tallest = round((self.width() - 20) / aspect + 20 + 46 * text)
        self._stack.setMaximumHeight(max(tallest, self._stack.minimumHeight()) if is_pad else 4000)
