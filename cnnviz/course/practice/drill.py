"""Practice as one learner meets it: what comes next, at which level, and what comes back."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cnnviz.course.practice import LAST_SEED, LEVELS, TOPICS, exercise
from cnnviz.course.practice.attempt import Attempt, Workings
from cnnviz.files.storage.keeping import read_kept, write_kept
from cnnviz.files.storage.places import user_folder

ALL, RISING = "all", 0
# So many right in a row raise a topic's level, and so many missed lower it.
STREAK = 2
# What was missed comes back after so many other exercises.
PAUSE = 2
# Beyond these, the oldest are forgotten.
MOST_SHEETS, MOST_MISSED = 200, 50

Level = Annotated[int, msgspec.Meta(ge=1, le=len(LEVELS))]
Seed = Annotated[int, msgspec.Meta(ge=0, le=LAST_SEED)]
Place = Annotated[int, msgspec.Meta(ge=1)]


class Bookmark(msgspec.Struct, frozen=True):
    """The set that is chosen, and the place in it."""

    topic: str = ALL
    level: Annotated[int, msgspec.Meta(ge=RISING, le=len(LEVELS))] = RISING
    seed: Seed = 1
    place: Place = 1

    @property
    def topics(self) -> list[str]:
        return [self.topic] if self.topic in TOPICS else list(TOPICS)

    @property
    def set_name(self) -> str:
        return f"{self.topic} {self.level} {self.seed}"


class ExerciseKey(msgspec.Struct, frozen=True):
    """All that is needed to make one exercise again."""

    topic: str
    level: Level
    seed: Seed
    place: Place


class Skill(msgspec.Struct):
    """How a learner stands in one topic."""

    level: Level = 1
    # Right in a row; below 0, missed in a row.
    streak: int = 0
    solved: int = 0


class Missed(msgspec.Struct):
    """An exercise that is to come back."""

    key: ExerciseKey = msgspec.field(name="recipe")
    # How many other exercises are still to come first.
    pause: int = PAUSE


class StoredPractice(msgspec.Struct, kw_only=True):
    """The contents of practice.json."""

    version: int = 1
    bookmark: Bookmark | None = None
    # The missed exercise that is on show, in place of the bookmark's.
    again: ExerciseKey | None = None
    # By each set's name, where it was left.
    places: dict[str, Place] = {}
    skills: dict[str, Skill] = {}
    missed: list[Missed] = []
    sheets: dict[str, Workings] = {}


def practice_path() -> Path:
    return user_folder() / "practice.json"


class Drill:
    """Chooses each exercise, and keeps score. All of it lasts until the next start."""

    def __init__(self, first_bookmark: object = None) -> None:
        """The first release kept just a bookmark, among the settings."""
        self._stored, self.damage = read_kept(practice_path(), StoredPractice)
        self._stored.missed = [each for each in self.missed if each.key.topic in TOPICS]
        self.bookmark = self._stored.bookmark or _carried_over(first_bookmark)
        # The attempt, as far as it has been scored.
        self._noted = Workings()
        again = self._stored.again
        self._open(again if again and again.topic in TOPICS else None)

    @property
    def missed(self) -> list[Missed]:
        return self._stored.missed

    @property
    def is_again(self) -> bool:
        return self._stored.again is not None

    @property
    def solved(self) -> int:
        return sum(skill.solved for skill in self._stored.skills.values())

    def skill(self, topic: str) -> Skill:
        return self._stored.skills.get(topic) or Skill()

    def choose(self, **changes: Any) -> None:
        """Another topic, level or seed goes on from where it was left, unless a place is given."""
        self.bookmark = msgspec.structs.replace(self.bookmark, **changes)
        if "place" not in changes:
            self._move_to(self._stored.places.get(self.bookmark.set_name, 1))
            while self._sheet_of(self._key_here()).is_finished:
                self._move_to(self.bookmark.place + 1)
        self._open()

    def go_on(self) -> None:
        """To something missed if it is due, and otherwise to the set's next exercise."""
        waiting = [each for each in self.missed if each.key.topic in self.bookmark.topics]
        for each in waiting:
            each.pause = PAUSE if each.key == self.key else max(0, each.pause - 1)
        due = [each.key for each in waiting if not each.pause]
        if due and not self.is_again:
            self._open(due[0])
        else:
            self.choose(place=self.bookmark.place + 1)

    def go_back(self) -> None:
        self.choose(place=max(1, self.bookmark.place - (not self.is_again)))

    def bring_back(self) -> None:
        """What was missed longest ago, without waiting for its turn."""
        if self.missed:
            self.missed.append(self.missed.pop(0))
            self._open(self.missed[-1].key)

    def note(self) -> bool:
        """Take in what has been done to the attempt. False if that is nothing."""
        sheets, before, now = self._stored.sheets, self._noted, self.attempt.workings()
        if now == before:
            return False
        self._noted, name = now, _sheet_name(self.key, self.is_again)
        sheets.pop(name, None)
        self._stored.sheets = dict([*sheets.items(), (name, now)][-MOST_SHEETS:])
        skill = self._stored.skills.setdefault(self.key.topic, Skill())
        others = [each for each in self.missed if each.key != self.key]
        if now.has_slipped and not before.has_slipped:
            self._stored.missed = [*others, Missed(self.key)][-MOST_MISSED:]
            self._adjust(skill, -1)
        if now.is_finished and not before.is_finished:
            skill.solved += self.attempt.solved
            if not now.has_slipped:
                self._stored.missed = others
                self._adjust(skill, 1)
        return True

    def saver(self) -> Callable[[], None]:
        """Writes all as it stands now, from any thread."""
        stored = msgspec.json.decode(msgspec.json.encode(self._stored), type=StoredPractice)
        stored.bookmark = self.bookmark
        return partial(write_kept, practice_path(), stored)

    def _adjust(self, skill: Skill, by: int) -> None:
        """A second go says little. Nor does an easier one solved, or a harder one missed."""
        if self.is_again or by * (self.key.level - skill.level) < 0:
            return
        skill.streak = skill.streak + by if skill.streak * by > 0 else by
        if abs(skill.streak) >= STREAK:
            skill.level, skill.streak = min(max(1, self.key.level + by), len(LEVELS)), 0

    def _move_to(self, place: int) -> None:
        self.bookmark = msgspec.structs.replace(self.bookmark, place=place)

    def _key_here(self) -> ExerciseKey:
        """In a rising set, an exercise keeps the level at which it was begun."""
        mark = self.bookmark
        topic = mark.topics[(mark.place - 1) % len(mark.topics)]
        keys = {level: ExerciseKey(topic, level, mark.seed, mark.place) for level in LEVELS}
        if mark.level != RISING:
            return keys[mark.level]
        begun = (each for each in keys.values() if _sheet_name(each) in self._stored.sheets)
        return next(begun, keys[self.skill(topic).level])

    def _sheet_of(self, key: ExerciseKey, again: bool = False) -> Workings:
        return self._stored.sheets.get(_sheet_name(key, again)) or Workings()

    def _open(self, again: ExerciseKey | None = None) -> None:
        stored = self._stored
        if again and self._sheet_of(again, True).is_finished:
            del stored.sheets[_sheet_name(again, True)]
        stored.again, stored.places[self.bookmark.set_name] = again, self.bookmark.place
        self.key = key = again or self._key_here()
        self.attempt = Attempt(exercise([key.topic], key.level, key.seed, key.place))
        self.attempt.restore(self._sheet_of(key, self.is_again))
        self._noted = self.attempt.workings()


def _sheet_name(key: ExerciseKey, again: bool = False) -> str:
    return f"{key.topic} {key.level} {key.seed} {key.place}{' again' * again}"


def _carried_over(first_bookmark: object) -> Bookmark:
    """Easy was the default, and a rising set begins with the same exercises."""
    try:
        bookmark = msgspec.convert(first_bookmark, Bookmark)
    except msgspec.ValidationError:
        return Bookmark()
    return msgspec.structs.replace(bookmark, level=RISING) if bookmark.level == 1 else bookmark
