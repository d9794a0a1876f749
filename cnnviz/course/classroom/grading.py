"""Marking a whole class: every student at every step, and which steps were hard."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.course.classroom import bundles
from cnnviz.course.classroom.archives import one_line
from cnnviz.course.classroom.collecting import Received, Remark, Student, collected
from cnnviz.course.classroom.hand_ins import HandedLesson
from cnnviz.course.classroom.lesson_sets import added_sets, read_set
from cnnviz.course.classroom.marking import StepMark, StepMarker
from cnnviz.course.lessons.lesson import Lesson, Step
from cnnviz.course.lessons.parsing import bundled_lessons
from cnnviz.course.lessons.progress import counted_steps, effort_among, marks_of
from cnnviz.errors import UserError

CHEATING = (
    "This does not stop cheating: a lesson holds its own answers, and a hand-in can be edited or "
    "made by someone else."
)
Work = dict[Student, tuple[HandedLesson, Received]]


@dataclass(frozen=True, eq=False)
class MarkedStep:
    """One exercise, with each student's mark in the order of the class."""

    lesson: Lesson
    step: Step
    # Its numbers and title, such as "2.5 Two paths". No two are alike.
    title: str
    marks: list[StepMark]

    @property
    def tried(self) -> int:
        return sum(mark.is_tried for mark in self.marks)

    @property
    def right_at_once(self) -> int:
        return sum(mark.is_right_at_once for mark in self.marks)

    @property
    def earned(self) -> int:
        return sum(mark.is_earned for mark in self.marks)

    @property
    def commonest_slip(self) -> str:
        """The slip that most students made, with their number. Empty unless two made it."""
        counts = Counter(slip for mark in self.marks for slip in dict.fromkeys(mark.slips))
        return next((f"by {n}: {slip}" for slip, n in counts.most_common(1) if n > 1), "")


@dataclass(frozen=True, eq=False)
class ClassMarks:
    """The result of marking a folder."""

    students: list[Student]
    steps: list[MarkedStep]
    remarks: list[Remark]

    @property
    def lessons(self) -> list[Lesson]:
        return list(dict.fromkeys(each.lesson for each in self.steps))

    def summary(self) -> str:
        """Who was marked against what, and whether any file was not."""
        count, damaged = len(self.students), sum(each.kind == "damaged" for each in self.remarks)
        copies = [
            f"{f'{number}. ' * (len(self.lessons) > 1)}{one_line(lesson.title)}"
            for number, lesson in enumerate(self.lessons, 1)
        ]
        text = f"Marked {count} student{'s' * (count != 1)} on {', '.join(copies)}."
        return text + f" {damaged} file{'s' * (damaged != 1)} could not be read." * bool(damaged)

    def scored(self, lesson: Lesson | None = None) -> list[MarkedStep]:
        """Free text is for the teacher to read, and scores nothing here."""
        scored = (each for each in self.steps if not each.step.is_free_text)
        return [each for each in scored if lesson in (None, each.lesson)]

    def total(self, student: int, lesson: Lesson | None = None) -> int:
        return sum(each.marks[student].is_earned for each in self.scored(lesson))

    def hardest_first(self) -> list[MarkedStep]:
        """By the share of those who tried it that were right at once. Untried steps come last."""

        def ease(each: MarkedStep) -> tuple[float, int]:
            return each.right_at_once / each.tried if each.tried else 2, each.earned

        return sorted(self.scored(), key=ease)


def grade(
    folder: Path, copies: Sequence[str | Path] = (), progress: Progress = no_progress
) -> ClassMarks:
    """`copies` are the teacher's lessons: files, folders, bundles, or ids in the course.

    Without any, they are those on the course map. None is ever taken from among the hand-ins.
    """
    with ExitStack() as held:
        lessons = list(_teachers_lessons(copies, held))
        students, remarks = held.enter_context(collected(folder, lambda done: progress(done / 10)))
        work = _work_by_lesson(students, lessons, remarks)
        students = [each for each in students if any(each in done for done in work.values())]
        if not students:
            raise UserError(_nothing_to_mark(folder, remarks))
        marked = [each for each in lessons if (copies or work[each]) and counted_steps(each)]
        exercises = [(lesson, step) for lesson in marked for step in counted_steps(lesson)]
        steps, done = [], 0.1

        def report(_: float) -> None:
            progress(done)

        for lesson, step in exercises:
            marker, marks = StepMarker(lesson, step, report), []
            lead = f"{marked.index(lesson) + 1}." * (len(marked) > 1)
            title = f"{lead}{marker.number + 1} {one_line(step.title)}"
            for student in students:
                progress(done := done + 0.9 / len(exercises) / len(students))
                marks.append(_mark(marker, title, student, work[lesson], remarks))
            steps.append(MarkedStep(lesson, step, title, marks))
    return ClassMarks(students, steps, remarks)


def _mark(
    marker: StepMarker, title: str, student: Student, work: Work, remarks: list[Remark]
) -> StepMark:
    if student not in work:
        return StepMark()
    handed, received = work[student]
    effort = effort_among(handed.efforts, marks_of(marker.lesson, marker.step))
    mark = marker.mark(effort, received) if effort else StepMark(problem="their copy lacks it.")
    if mark.problem:
        remarks.append(Remark(received.file, "other", f"step {title}: {mark.problem}"))
        student.notes.append(f"Step {title}: {mark.problem}")
    return mark


def _teachers_lessons(copies: Sequence[str | Path], held: ExitStack) -> Iterator[Lesson]:
    if not copies:
        # A teacher who has tried out their own bundle has both it and its original.
        for added in sorted(added_sets(), key=lambda each: each.is_unpacked):
            yield from added.lessons
        yield from bundled_lessons()
    for copy in dict.fromkeys(copies):
        of_course = [] if Path(copy).exists() else bundled_lessons()
        if named := [lesson for lesson in of_course if lesson.id == str(copy)]:
            yield from named
        elif bundles.is_bundle(Path(copy)):
            yield from held.enter_context(bundles.opened_bundle(Path(copy))).lessons
        else:
            yield from read_set(Path(copy)).whole().lessons


def _work_by_lesson(
    students: list[Student], lessons: list[Lesson], remarks: list[Remark]
) -> dict[Lesson, Work]:
    work: dict[Lesson, Work] = {lesson: {} for lesson in lessons}
    for student in students:
        for handed, received in student.lessons:
            if lesson := _copy_of(handed, lessons):
                work[lesson].setdefault(student, (handed, received))
            else:
                text = f"it answers “{one_line(handed.title)[:80]}”, of which you gave no copy."
                remarks.append(Remark(received.file, "other", text))
    return work


def _copy_of(handed: HandedLesson, lessons: list[Lesson]) -> Lesson | None:
    """The teacher's copy of a lesson. Its file or its title may have changed, but not both."""
    answered = {mark for effort in handed.efforts for mark in effort.marks}

    def likeness(lesson: Lesson) -> tuple[int, bool]:
        same_names = (lesson.id == handed.id) + (lesson.title == handed.title)
        return same_names, lesson.is_bundled == handed.is_bundled

    def could_be(lesson: Lesson) -> bool:
        if not likeness(lesson)[0] or lesson.is_bundled > handed.is_bundled:
            return False
        shared = (answered.intersection(marks_of(lesson, step)) for step in lesson.exercises)
        return any(shared) or not answered

    return max(filter(could_be, lessons), key=likeness, default=None)


def _nothing_to_mark(folder: Path, remarks: list[Remark]) -> str:
    if unknown := [each for each in remarks if each.text.startswith("it answers")]:
        advice = "Open your copy of the lesson in the window first, or name it with --lessons."
        return f"{unknown[0].file}: {unknown[0].text} {advice}"
    damaged = [f" {each.file}: {each.text}" for each in remarks if each.kind == "damaged"]
    return f"{folder}: it holds no hand-in that can be read.{''.join(damaged[:3])}"
