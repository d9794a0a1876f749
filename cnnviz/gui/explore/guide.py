"""Leads through the narrated tour: which sentence is on, and what comes next."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from cnnviz.gui.explore.player import Player
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.session import Session
from cnnviz.story import narration
from cnnviz.story.beats import Beat
from cnnviz.story.frame import NO_FOCUS
from cnnviz.story.narration import CHAPTERS


class Guide(QObject):
    """Hands the player one beat after another. A new pass ends the tour."""

    changed = Signal()

    def __init__(self, session: Session, player: Player) -> None:
        super().__init__(session)
        self.session, self.bench, self.player = session, session.bench, player
        # Empty while there is no tour.
        self.beats: list[Beat] = []
        self.number = 0
        self._learning = NewestJob(session.jobs)
        # The last chapter is wanted, and is still being worked out.
        self._is_waiting = False
        player.ended.connect(self._go_on)
        session.pass_changed.connect(self.stop)

    @property
    def beat(self) -> Beat | None:
        return self.beats[self.number] if self.beats else None

    @property
    def chapters(self) -> list[str]:
        coming = CHAPTERS[-1:] if self._learning.is_busy else ()
        return list(dict.fromkeys([*(beat.chapter for beat in self.beats), *coming]))

    @property
    def is_at_end(self) -> bool:
        return self.number == len(self.beats) - 1 and not self._learning.is_busy

    def start(self) -> None:
        if story := self.bench.story:
            self.bench.look(mode="arithmetic", focus=NO_FOCUS)
            self.beats = narration.up_to_learning(story)
            work = partial(narration.learning, story)
            self._learning.start("Preparing the last chapter", work, self._extend, patience=1)
            self.go_to(0)

    def stop(self) -> None:
        if self.beats:
            self.beats, self._is_waiting = [], False
            self._learning.cancel()
            self.player.stop()
            self.changed.emit()

    def toggle(self) -> None:
        """Pause, or go on. From the very end, it starts again."""
        if self.player.leg:
            self.player.toggle()
        else:
            self.go_to(0 if self.is_at_end else self.number + 1)

    def go_to(self, number: int, playing: bool = True) -> None:
        self._is_waiting = number >= len(self.beats) and self._learning.is_busy
        if 0 <= number < len(self.beats):
            self.number = number
            self.player.play_leg(self.beats[number], playing)
            self.changed.emit()

    def step(self, count: int) -> None:
        """By sentences. A tour that is paused stays so."""
        self.go_to(self.number + count, self.player.playing)

    def go_to_chapter(self, title: str) -> None:
        titles = [beat.chapter for beat in self.beats]
        self.go_to(titles.index(title) if title in titles else len(titles))

    def step_chapter(self, count: int) -> None:
        place = self.chapters.index(self.beats[self.number].chapter) + count
        if 0 <= place < len(self.chapters):
            self.go_to_chapter(self.chapters[place])

    def _go_on(self) -> None:
        if self.beats:
            self.go_to(self.number + 1)

    def _extend(self, beats: list[Beat]) -> None:
        first = len(self.beats)
        self.beats += beats
        if self._is_waiting:
            self.go_to(first)
        self.changed.emit()
