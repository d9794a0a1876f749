import shutil
from pathlib import Path

from cnnviz.course import practice
from cnnviz.course.practice.drill import Drill, ExerciseKey, practice_path


def solve(drill, slip=False):
    attempt = drill.attempt
    for off in (1, 0) if slip else (0,):
        for spot, answer in attempt.answers.items():
            attempt.type(spot, str(answer + off))
        attempt.check()
        drill.note()
    drill.go_on()


def on(topic, **choices):
    drill = Drill()
    drill.choose(topic=topic, **choices)
    return drill


def test_a_topic_rises_after_two_right_and_falls_after_two_missed():
    drill, levels = on("output-size"), []
    for slip in (False, False, False, False, False, True, True, False):
        levels.append(drill.key.level)
        solve(drill, slip)
    assert levels == [1, 1, 2, 2, 3, 3, 3, 2]
    drill.choose(place=1)
    assert drill.key.level == 1 and drill.attempt.solved
    drill.choose(topic="pooling")
    assert drill.key.level == 1


def test_what_was_missed_comes_back_empty_until_it_is_right():
    drill, seen = on("output-size", level=1), []
    for slip in (True, False, False, True, False, False, False, False, False, False):
        assert not any(drill.attempt.typed.values())
        seen.append(drill.key.place)
        solve(drill, slip)
    assert seen == [1, 2, 3, 1, 4, 5, 1, 6, 7, 8] and not drill.missed


def test_a_fixed_level_is_the_worksheets_set():
    drill = on("all", level=2, seed=9)
    for place in range(1, 12):
        assert drill.attempt.answers == practice.exercise([*practice.TOPICS], 2, 9, place).answers
        drill.go_on()


def test_all_is_there_at_the_next_start_and_counts_once():
    drill = on("update")
    solve(drill)
    first, second, third, *_ = drill.attempt.answers
    drill.attempt.type(first, "999")
    drill.attempt.check()
    drill.attempt.show(second)
    drill.attempt.type(third, "12")
    drill.attempt.hint()
    drill.note()
    drill.saver()()
    later = Drill()
    for part in ("typed", "marks", "hints"):
        assert getattr(later.attempt, part) == getattr(drill.attempt, part)
    later.go_back()
    later.note()
    assert later.solved == 1 and [each.key.place for each in later.missed] == [2]


def test_stored_practice_and_the_first_releases_bookmark_open():
    drill = Drill({"topic": "pooling", "level": 2, "seed": 5, "place": 7})
    assert drill.key == ExerciseKey("pooling", 2, 5, 7)
    practice_path().parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).parent / "stored/practice-1.json", practice_path())
    drill = Drill()
    assert (drill.solved, drill.skill("output-size").level, len(drill.missed)) == (3, 2, 1)
    practice_path().write_text('{"bookmark": {"level": 9}}')
    assert "It is kept as" in Drill().damage
