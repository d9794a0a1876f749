import csv
import json
import random
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from cnnviz import limits
from cnnviz.cli import main
from cnnviz.core.training import evaluate
from cnnviz.course.classroom import task_work
from cnnviz.course.classroom.grading import grade
from cnnviz.course.classroom.lesson_sets import add_set
from cnnviz.course.lessons.parsing import bundled_lessons
from cnnviz.course.lessons.progress import counted_steps
from cnnviz.course.lessons.readings import grid_of
from cnnviz.course.lessons.sheets import cells_of
from cnnviz.course.lessons.staging import apply_change
from cnnviz.course.lessons.visit import Visit
from tests.classes import QUIZ, hand_in, run_of

STORED = QUIZ.with_name("quiz-1.handin")


def graded(folder, *options, copy=QUIZ):
    out = folder.parent / "marks.csv"
    line = ["grade", folder, "--out", out, "--force", *options, *["--lessons", copy] * bool(copy)]
    result = CliRunner().invoke(main, [str(word) for word in line], catch_exceptions=False)
    text = out.read_text(encoding="utf-8-sig") if out.exists() else ""
    return result, list(csv.DictReader(text.splitlines()))


def marks_in(row):
    return [int(row[key]) for key in row if key.endswith(": mark")]


def rewritten(source, path, edit=lambda manifest: None, leave_out="none"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        edit(manifest := json.loads(old.read("hand-in.json")))
        new.writestr("hand-in.json", json.dumps(manifest))
        for name in old.namelist()[1:]:
            if not name.endswith(leave_out):
                new.writestr(name, old.read(name))


def test_a_class_is_marked_afresh_whatever_its_files_claim(tmp_path):
    due = {f"S{n}": hand_in(tmp_path / f"in/{n}.handin", f"S{n}", n, n < 4) for n in range(10)}
    result, rows = graded(tmp_path / "in", "--json")
    assert result.exit_code == 0 and not result.stderr
    assert {row["Name"]: marks_in(row) for row in rows} == due
    assert all({*column} == {0, 1} for column in zip(*due.values(), strict=True))
    assert [(int(row["Marks"]), row["Out of"]) for row in rows] == [
        (sum(marks), "5") for marks in due.values()
    ]
    assert {row["1 One window: help"] for row in rows} == {"", "1 hint", "solution shown"}
    assert len({row["4 Your own numbers: right answer"] for row in rows}) > 5
    runs = run_of(1), run_of(120)
    scores = {f"{round(evaluate(run.network, run.data.test).accuracy, 4)}" for run in runs}
    assert {row["5 Train one: test score"] for row in rows} == {"", *scores}
    steps = json.loads(result.stdout)["steps"]
    shares = [step["right_at_once"] / step["tried"] for step in steps]
    assert shares == sorted(shares) and len(shares) == 5
    fresh = next(step for step in steps if step["title"] == "4 Your own numbers")
    assert fresh["right_at_once"] == sum(marks[3] for marks in due.values())
    slip = grade(tmp_path / "in", [QUIZ]).steps[3].commonest_slip
    assert slip == f"by {10 - fresh['earned']}: The signs are the wrong way round."


def test_the_teachers_copy_decides_and_is_found_on_the_map(tmp_path):
    shutil.copy(STORED, (folder := tmp_path / "in").mkdir() or folder)
    shutil.copy(QUIZ, folder)
    result, rows = graded(folder, copy=None)
    assert result.exit_code == 1 and "--lessons" in result.stderr and not rows
    add_set(QUIZ)
    result, [row] = graded(folder, copy=None)
    assert (row["Name"], marks_in(row)) == ("Zoë Adler", [1, 1, 1, 1, 1])
    assert "does not stop cheating" in result.stdout
    stricter = QUIZ.read_text(encoding="utf-8").replace("> 0.7", "> 0.99")
    stricter = stricter.replace("conv = 5", "conv = 6").replace("## One window", "## Renamed")
    (tmp_path / "other.md").write_text(stricter, encoding="utf-8")
    assert marks_in(graded(folder, copy=tmp_path / "other.md")[1][0]) == [1, 1, 0, 1, 0]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_learning_platforms_download(tmp_path, is_zipped):
    folder = tmp_path / "in"
    ada = hand_in(folder / "Ada_1_assignsubmission_file/work (1).handin.txt", "Ada", 1)
    namesake = hand_in(folder / "Ada_2_assignsubmission_file/final", "ada", 2)
    bo = hand_in(tmp_path / "own/bo.handin", "Bo", 3)
    shutil.make_archive(folder / "Bo_3/submission", "zip", tmp_path / "own")
    shutil.copy(tmp_path / "own/bo.handin", folder / "bo_LATE_3_99_copy.zip")

    def earlier(manifest):
        manifest["made"], manifest["lessons"][0]["efforts"][1:] = "2020-01-01T00:00:00Z", []

    rewritten(tmp_path / "own/bo.handin", folder / "old.handin", earlier)
    whole = STORED.read_bytes()
    (folder / "cut").write_bytes(whole[:-40])
    (folder / "flipped.handin").write_bytes(whole[:-900] + b"\0\1" + whole[-898:])
    (folder / "empty.handin").touch()
    rewritten(STORED, folder / "later.handin", lambda manifest: manifest.update(version=2))
    (folder / "essay.pdf").write_text("%PDF")
    (folder / ".DS_Store").touch()
    if is_zipped:
        folder = Path(shutil.make_archive(tmp_path / "download", "zip", folder))
    before = {*tmp_path.rglob("*")}
    result, rows = graded(folder)
    assert {*tmp_path.rglob("*")} - before == {tmp_path / "marks.csv"}
    assert {row["Name"]: marks_in(row) for row in rows} == {"Ada": ada, "ada": namesake, "Bo": bo}
    assert all(row["Notes"] for row in rows) and result.exit_code == 1
    kinds = [line.partition(":")[0] for line in result.stderr.splitlines()]
    assert sorted(kinds) == ["Double"] * 4 + ["Not marked"] * 4 + ["Note"]
    assert "old.handin: handed in again as" in result.stderr and "Update cnnviz" in result.stderr


@pytest.mark.parametrize("way", ["folder", "finder", "powershell"])
def test_a_hand_in_that_was_unpacked_on_the_way_is_marked_whole(tmp_path, way):
    (folder := tmp_path / "in").mkdir()
    between = "\\" if way == "powershell" else "/"
    with zipfile.ZipFile(STORED) as old, zipfile.ZipFile(folder / "Archive.zip", "w") as new:
        if way == "folder":
            old.extractall(folder / "Zoë")
        for name in reversed(old.namelist()) if way != "folder" else ():
            new.writestr(f"Zoë{between}{name}", old.read(name))
            new.writestr(f"__MACOSX{between}Zoë{between}._{name}", b"\0\5\26\7")
    (folder / "Bo.7z").touch()
    result, [row] = graded(folder)
    assert (row["Name"], marks_in(row)) == ("Zoë Adler", [1, 1, 1, 1, 1]) and not row["Notes"]
    assert "Not marked: Bo.7z" in result.stderr and result.exit_code == 1


def test_names_and_answers_stay_text(tmp_path):
    names = {"=1+1": "'=1+1", "007": "'007", "May 5": "'May 5", "May": "May", "李\x1b 明": "李 明"}
    for number, name in enumerate(names):

        def edit(manifest, name=name):
            manifest.update(name=name, learner=name)
            manifest["lessons"][0]["efforts"][0]["submissions"][-1]["answer"] = ["1/2"]
            del manifest["lessons"][0]["efforts"][4]

        rewritten(STORED, tmp_path / f"in/{number}.handin", edit)
    _, rows = graded(tmp_path / "in")
    assert {row["Name"] for row in rows} == {*names.values()}
    assert rows[0]["1 One window: answer"] == "'1/2"
    assert rows[0]["6 In your words: answer"] == "'=The window has to fit, so it stops early."


def test_work_that_is_missing_or_past_a_limit_costs_only_its_own_step(tmp_path, monkeypatch):
    rewritten(STORED, tmp_path / "in/a.handin", leave_out=".task")
    result, [row] = graded(tmp_path / "in")
    assert marks_in(row) == [1, 1, 0, 1, 0] and "its work cannot be read" in row["Notes"]
    rewritten(STORED, tmp_path / "in/a.handin", leave_out=".cnnviz")
    assert marks_in(graded(tmp_path / "in")[1][0]) == [1, 1, 1, 1, 0]
    rewritten(STORED, tmp_path / "in/a.handin")
    monkeypatch.setattr(limits, "MARKING_MULTIPLICATIONS", 1000)
    result, [row] = graded(tmp_path / "in")
    assert marks_in(row) == [1, 1, 1, 1, 0] and "the limit" in result.stderr
    monkeypatch.setattr(limits, "HAND_IN_BYTES", 1000)
    assert "more than the limit" in graded(tmp_path / "in")[0].stderr


def test_no_damage_to_one_hand_in_stops_the_marking(tmp_path):
    due, dice = hand_in(good := tmp_path / "in/good.handin", "Good", 5), random.Random(0)
    whole = good.read_bytes()
    for number in range(150):
        at = dice.randrange(len(whole))
        changed = whole[:at] + dice.randbytes(dice.randint(0, 2)) + whole[at + dice.randint(1, 2) :]
        (tmp_path / f"in/copy number {number}.handin").write_bytes(changed)
    with zipfile.ZipFile(good) as old, zipfile.ZipFile(tmp_path / "in/edited.handin", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b'"Good"', b'"Odd"')
            new.writestr(name, content.replace(b"F32", b"I32"))
    marks = grade(tmp_path / "in", [QUIZ])
    assert [student.name for student in marks.students] == ["Good", "Odd"]
    assert [int(step.marks[0].is_earned) for step in marks.scored()] == due
    assert len({remark.file for remark in marks.remarks}) >= 151


def test_each_task_of_the_course_is_marked_alike_from_its_stored_work():
    tried = 0
    for lesson in bundled_lessons():
        for step in counted_steps(lesson):
            solution = getattr(step.exercise, "solution", None)
            if solution is None or solution.start:
                continue
            visit = Visit(lesson, lesson.steps.index(step), seed=1)
            solved = apply_change(visit.start, solution, lesson)
            if step.stage.fill:  # Show me clears the blanks, where a learner visits them.
                cells = cells_of(grid_of(step.stage.blank[0], visit.start, lesson))
                solved = replace(visit.start, visited=frozenset(cells))
            for state in (visit.start, solved) if not tried % 5 else (solved,):
                task_work.work_writer(state, visit.start, "a")()
                back = task_work.read_work(task_work.work_folder() / "a.task", visit.start)
                assert visit.mark_state(back) == visit.mark_state(state), step.title
            tried += visit.mark_state(solved).right
    assert tried > 25
