"""The Practice view: one exercise at a time, marked cell by cell."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QScrollArea, QSpinBox, QWidget

from cnnviz.course.practice import LAST_SEED, LEVELS, TOPICS, Attempt, topic_title
from cnnviz.course.practice.drill import ALL, RISING, STREAK, Drill
from cnnviz.course.practice.exercise import Spot
from cnnviz.course.practice.opening import put_on_bench
from cnnviz.gui.dialogs import open_dialog
from cnnviz.gui.practice.sheet import AnswerSheet
from cnnviz.gui.view import Command, View
from cnnviz.gui.widgets import (
    Choice,
    ShortLabel,
    button,
    card,
    column,
    describe,
    holder,
    label,
    row,
    set_kind,
)

if TYPE_CHECKING:
    from cnnviz.gui.workspace import Workspace


class PracticeView(View):
    """Generated exercises, to be worked out by hand on an answer sheet."""

    def __init__(self, workspace: "Workspace") -> None:
        super().__init__(workspace)
        self.drill = Drill(self.session.settings.choices.get("practice"))
        self.sheet = AnswerSheet(self.session, self.attempt)
        self.sheet.changed.connect(self._refresh)
        self.sheet.submitted.connect(self._submit)
        turn, drill = self._turn, self.drill
        self.buttons = {
            key: button(text, tip, do)
            for key, text, tip, do in (
                ("worksheet", "Worksheet…", "Export a set as a PDF, with answers", self.export),
                ("check", "Check", "Mark what you have typed (Enter)", self.check),
                ("hint", "Hint", "A hint, and the cells that this one uses", self.hint),
                ("show", "Show me", "Work out one cell. Press again for the next", self.show_me),
                ("open", "Open in Explore", "See it live. Undo brings your work back", self.open),
                (
                    "missed",
                    "Missed",
                    "Do one again that you missed",
                    partial(turn, drill.bring_back),
                ),
                ("previous", "Previous", "The exercise before", partial(turn, drill.go_back)),
                ("next", "Next", "Another exercise", partial(turn, drill.go_on)),
            )
        }
        self.setLayout(column(self._choices(), self._page(), margins=8, spacing=8))
        self.session.look_changed.connect(self._refresh)
        self._show_exercise()
        if self.drill.damage:
            self.session.complain(self.drill.damage)

    @property
    def attempt(self) -> Attempt:
        return self.drill.attempt

    def commands(self) -> dict[str, Command]:
        return {"export": Command(self.export, title="&Export a worksheet…")}

    def go_to(self, **changes: Any) -> None:
        """Another topic, level, seed or place."""
        self.drill.choose(**changes)
        self._store()
        self._show_exercise()

    def _store(self) -> None:
        self.session.autosave.store(self.drill, "your practice", self.drill.saver())

    def _show_exercise(self) -> None:
        drill, mark, exercise = self.drill, self.drill.bookmark, self.attempt.exercise
        titles = {ALL: "All topics"} | {topic: topic_title(topic) for topic in TOPICS}
        self.topic.show_options(titles, mark.topic)
        self.level.show_options({RISING: "Rising", **LEVELS}, mark.level)
        with QSignalBlocker(self.seed):
            self.seed.setValue(mark.seed)
        lead = "Once more:" if drill.is_again else f"{mark.place}."
        self.title.setText(f"{lead} {exercise.title}")
        self.question.setText(exercise.question)
        self.buttons["previous"].setEnabled(mark.place > 1 or drill.is_again)
        self.buttons["open"].setVisible(exercise.stage is not None)
        in_build = exercise.stage and exercise.stage.input is None
        self.buttons["open"].setText("Open in Build" if in_build else "Open in Explore")
        self.buttons["open"].setAccessibleName(self.buttons["open"].text())
        self.sheet.show_attempt(self.attempt)
        self.sheet.chain(self.buttons["worksheet"])
        self._refresh()

    def _turn(self, move: Callable[[], None]) -> None:
        move()
        self._store()
        self._show_exercise()
        self.sheet.go_to(self.sheet.current)

    def check(self) -> None:
        self.attempt.check()
        self.sheet.go_to(self.attempt.next_spot(self.sheet.current))
        self._refresh()

    def hint(self) -> None:
        self.attempt.hint()
        self._refresh()

    def show_me(self) -> None:
        attempt, spot = self.attempt, self.sheet.current
        attempt.check()
        if attempt.open_spots:
            spot = spot if spot in attempt.open_spots else attempt.open_spots[0]
            attempt.show(spot)
        self.sheet.go_to(spot)
        self._refresh()

    def open(self) -> None:
        if stage := self.attempt.exercise.stage:
            self.main.show_live_view(put_on_bench(self.session.bench, stage))
            opened = self.session.bench.setup

            def come_back() -> None:
                # The offer may be taken up from another tab, or from within a lesson.
                self.main.show_view("learn")
                self.main.view("learn").show_map()
                if self.session.bench.setup is opened:
                    self.session.bench.undo()
                self.main.show_live_view("practice")

            text = "This is the exercise as a network."
            if stage.gradient is not None:
                text += " The last dense layer only sends the gradient back."
            self.session.say(text, [("Back to Practice", come_back)])

    def export(self) -> None:
        from cnnviz.gui.practice.worksheet_dialog import WorksheetDialog

        mark, level = self.drill.bookmark, self.drill.key.level
        open_dialog(WorksheetDialog(self.session, mark.topics, level, mark.seed, self))

    def focusInEvent(self, event: object) -> None:
        self.sheet.go_to(self.sheet.current)

    def _submit(self) -> None:
        if self.attempt.open_spots:
            self.check()
        else:
            self._turn(self.drill.go_on)

    def _choices(self) -> QWidget:
        self.topic = Choice("Topic", "What to practise", lambda topic: self.go_to(topic=topic))
        self.topic.setMinimumContentsLength(17)
        tip = "How hard it is. Rising follows how you do in each topic"
        self.level = Choice("Level", tip, lambda level: self.go_to(level=level))
        self.seed = QSpinBox(maximum=LAST_SEED)
        self.seed.setKeyboardTracking(False)
        describe(self.seed, "Set", "The same number gives the same exercises, here and on paper")
        self.seed.valueChanged.connect(lambda seed: self.go_to(seed=seed))
        self.tally = ShortLabel("muted", Qt.AlignmentFlag.AlignRight)
        choices = self.topic, self.level, 6, label("Set", "muted"), self.seed
        bar = row(label("Practice", "title"), 12, *choices, self.tally, self.buttons["worksheet"])
        bar.setContentsMargins(14, 8, 8, 8)
        bar.setStretchFactor(self.tally, 1)
        return card(bar)

    def _page(self) -> QWidget:
        self.title, self.question = label(kind="brand"), label(wrap=True)
        self.verdict, self.advice = label(kind="title", wrap=True), label(wrap=True)
        self.hints, self.standing = label(kind="muted", wrap=True), label(kind="muted")
        for large in (self.question, self.advice):
            large.setStyleSheet("font-size: 15px")
        # Of a fixed height, so that the cells stay still while the words change.
        words = QScrollArea(widgetResizable=True)
        words.setWidget(holder(column(self.verdict, self.advice, self.hints, None, spacing=3)))
        words.setFixedHeight(92)
        words.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.feedback = card(column(words, margins=(12, 8, 6, 4)))
        helps = (self.buttons[key] for key in ("check", "hint", "show", "open"))
        moves = (self.buttons[key] for key in ("missed", "previous", "next"))
        actions, head = row(*helps, None, *moves), row(self.title, None, self.standing)
        page = column(head, self.question, self.sheet, self.feedback, actions, margins=14)
        page.setSpacing(8)
        page.setStretch(2, 1)
        return card(page)

    def _refresh(self) -> None:
        attempt, spot, drill = self.attempt, self.sheet.current, self.drill
        if drill.note():
            self._store()
        done, advice = not attempt.open_spots, _advice(attempt, spot)
        self.verdict.setText(_verdict(attempt))
        self.advice.setText(advice)
        self.advice.setVisible(bool(advice))
        self.hints.setText("" if done else "\n".join(f"Hint: {hint}" for hint in attempt.hints))
        if spot in attempt.wrong_spots:
            set_kind(self.feedback, "complaint")
        else:
            set_kind(self.feedback, "message" if done else "card")
        set_kind(self.buttons["check"], "" if done else "primary")
        set_kind(self.buttons["next"], "primary" if done else "")
        for key in ("check", "show"):
            self.buttons[key].setEnabled(not done)
        self.buttons["hint"].setEnabled(not done and attempt.hints != attempt.exercise.hints)
        self.tally.setText(f"{drill.solved} solved" if drill.solved else "")
        self.standing.setText(_standing(drill))
        self.buttons["missed"].setText(f"Missed ({len(drill.missed)})")
        self.buttons["missed"].setVisible(bool(drill.missed))
        self.sheet.refresh()


def _standing(drill: Drill) -> str:
    """The exercise's level, and in a rising set, what is to come."""
    level, skill = drill.key.level, drill.skill(drill.key.topic)
    if drill.is_again:
        return f"{LEVELS[level]} · you missed this one before"
    if drill.bookmark.level != RISING or level == skill.level == len(LEVELS):
        return LEVELS[level]
    if skill.level != level:
        return f"{LEVELS[level]} · the next of its kind is {LEVELS[skill.level]}"
    return f"{LEVELS[level]} · {STREAK - max(0, skill.streak)} more right for {LEVELS[level + 1]}"


def _advice(attempt: Attempt, spot: Spot) -> str:
    """The working of a cell that is done, or what may have gone wrong in one that is not."""
    mark, solution = attempt.marks.get(spot), attempt.exercise.solutions[spot]
    if mark is None:
        return ""
    if spot not in attempt.wrong_spots:
        words = solution.text
    elif mark.explanation:
        words = mark.explanation
    elif solution.uses:
        words = "Not right yet. It comes from the marked cells."
    else:
        words = "Not right yet. Try a hint."
    return f"{attempt.exercise.name_of(spot)}: {words}"


def _verdict(attempt: Attempt) -> str:
    if not attempt.open_spots:
        start = "All right!" if attempt.solved else "That is all of it."
        if attempt.has_slipped:
            start += " This one will come back."
        return f"{start} Enter brings the next exercise."
    if not attempt.marks:
        return "Type in the empty cells. Enter checks them and moves on."
    states = [mark.state for mark in attempt.marks.values()]
    counts = {
        "right": states.count("right"),
        "shown": states.count("shown"),
        "to correct": len(attempt.wrong_spots),
        "to go": len(attempt.answers) - len(states),
    }
    return ", ".join(f"{count} {words}" for words, count in counts.items() if count)
