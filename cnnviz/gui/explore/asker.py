"""Asks the slow questions in the background, and keeps each part of an answer while it is true."""

import time
from collections.abc import Hashable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from cnnviz.core.arrays import Progress
from cnnviz.errors import UserError
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.session import Session
from cnnviz.workbench.explore.questions import Answer, question_for
from cnnviz.workbench.explore.questions.mapping import map_question
from cnnviz.workbench.explore.questions.searching import Question, Search

# Seconds from one sight of a growing part to the next.
GLIMPSE = 0.08
# The first steps of a paced search are each on show for at least so many seconds.
PACED_STEPS, PACE = 10, 0.18


class Asker(QObject):
    """Finds the answer for the close-up's mode, such as what a filter detects."""

    changed = Signal()
    _grew = Signal(object, object)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session, self.bench = session, session.bench
        self._answer: Answer | None = None
        self._architecture = self.bench.setup.network.architecture
        # Shown in place of the scene: that work is going on, or why there is no answer.
        self.notice = ""
        self._asked: Hashable = None
        self._question: Question[Answer | None] | None = None
        # By part: what it is about, and what was found or else why nothing was.
        self._found: dict[str, tuple[Hashable, Any]] = {}
        self._running: Search | None = None
        self._so_far: Any = None
        self._mode = self.bench.mode
        self._job = NewestJob(session.jobs, one_at_a_time=True)
        self._grew.connect(self._show, Qt.ConnectionType.QueuedConnection)
        session.place_changed.connect(self._refresh)

    @property
    def answer(self) -> Answer | None:
        """Others may hear of another network first, and must not get the old one's answer."""
        return self._answer if self._architecture is self.bench.setup.network.architecture else None

    def _refresh(self) -> None:
        self._architecture = self.bench.setup.network.architecture
        if self.bench.mode != self._mode:
            self._mode, self._found = self.bench.mode, {}
        try:
            question, refusal = self._ask(), ""
        except UserError as error:
            question, refusal = None, str(error)
        wanted = [(each.part, each.about) for each in question.searches] if question else []
        asked = self._mode, tuple(wanted), refusal, self.bench.inquiry if question else None
        if asked == self._asked:
            return
        self._asked, self._question = asked, question
        if self._running and (self._running.part, self._running.about) not in wanted:
            self._job.cancel()
            self._running = None
        if question:
            self._go_on()
        else:
            self._answer, self.notice = None, refusal
            self.changed.emit()

    def _ask(self) -> Question[Answer | None] | None:
        bench, frame = self.bench, self.bench.frame
        if bench.mode == "map":  # It needs no input, and stays up while the pad is empty.
            return map_question(bench.setup, bench.inquiry.map, bench.inquiry.pictures)
        if frame is None:
            return None
        if question := question_for(bench.setup, frame, bench.place):
            return question
        if frame.segment.phase != "update" or not bench.update_is_pending:
            return None
        story = frame.story  # It keeps its update once it has been asked for it.
        update = Search("update", story, "Working out the update", lambda *_: story.update and None)
        return Question(lambda **_: None, (update,))

    def _go_on(self) -> None:
        """Starts the next search unless one is under way, and shows what there is."""
        assert self._question is not None
        searches = self._question.searches
        parts = {
            search.part: self._found[search.part][1]
            for search in searches
            if search.part in self._found and self._found[search.part][0] == search.about
        }
        waiting = [search for search in searches if search.part not in parts]
        if waiting and not self._running:
            self._start(waiting[0], dict(parts))
        if self._running:
            parts[self._running.part] = self._so_far
        self._answer, self.notice = self._question.answer(is_whole=not waiting, **parts), ""
        if self._answer is None:
            reasons = (part for part in parts.values() if isinstance(part, str))
            self.notice = f"{waiting[0].title}…" if waiting else next(reasons, "")
        self.changed.emit()

    def _start(self, search: Search, parts: dict[str, Any]) -> None:
        self._running, self._so_far = search, None
        paced = PACED_STEPS if search.is_paced and not self.session.settings.reduced_motion else 0
        last = 0.0

        def show(so_far: object) -> None:
            nonlocal last, paced
            if paced:
                time.sleep(max(0, last + PACE - time.monotonic()))
                paced -= 1
            if time.monotonic() >= last + GLIMPSE:
                last = time.monotonic()
                self._grew.emit(search, so_far)

        def work(progress: Progress) -> object:
            return search.work(parts, progress, show)

        accept = partial(self._accept, search)
        self._job.start(search.title, work, accept, accept, self._give_up)

    def _show(self, search: Search, so_far: object) -> None:
        if search is self._running:
            self._so_far = so_far
            self._go_on()

    def _accept(self, search: Search, found: object) -> None:
        self._found[search.part], self._running = (search.about, found), None
        self._go_on()

    def _give_up(self) -> None:
        """The user has pressed Cancel, which is also meant for the searches to come."""
        assert self._question is not None
        for search in self._question.searches:
            if self._found.get(search.part, (None,))[0] != search.about:
                self._found[search.part] = search.about, "Cancelled."
        self._running = None
        self._go_on()
