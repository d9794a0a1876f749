"""cnnviz lessons [check [PATH]... | pack PATH]"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cnnviz.cli.console import note, print_json, progress_bar, say, with_progress
from cnnviz.cli.options import force_option, json_option
from cnnviz.errors import UserError
from cnnviz.export.choices import format_of
from cnnviz.files.storage.saving import refuse_existing

if TYPE_CHECKING:
    from cnnviz.course.lessons.lesson import Lesson
    from cnnviz.gui.learn.checking import Report


@click.group("lessons", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the course's lessons, or check or pack your own."""
    if context.invoked_subcommand is None:
        from cnnviz.course.lessons.parsing import bundled_lessons

        lessons = bundled_lessons()
        if as_json:
            print_json([_entry(lesson) for lesson in lessons])
            return
        for number, lesson in enumerate(lessons, 1):
            say(f"{number:2}  {lesson.title:40}  {_counts(lesson)}")


@command.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@json_option
@click.pass_context
def check(context: click.Context, paths: tuple[Path, ...], as_json: bool) -> None:
    """Play every step of the course, or of the lesson files or folders given.

    Each stage must load, each pointer find its target and each quoted number match the engine.
    Each exercise must be unsolved at first, refuse wrong answers and accept its own solution.
    It needs no display, downloads nothing and leaves your progress as it is.
    """
    as_json = as_json or bool(context.parent and context.parent.params["as_json"])
    lessons, mistakes = _read(paths)
    for mistake in mistakes:
        note(f"Error: {mistake}")
    passed = []
    for lesson, report in _play(lessons):
        mistakes += report.mistakes
        # First, as a block that was passed over may be the cause of the mistakes.
        for warning in lesson.warnings:
            note(f"Warning: {warning}")
        for mistake in report.mistakes:
            note(f"Error: {mistake}")
        for warning in report.warnings:
            note(f"{lesson.id}: {warning}")
        for title in report.skipped:
            note(f"{lesson.id}: skipped “{title}”, which needs a download.")
        if not report.mistakes:
            passed.append(lesson)
            if not as_json:
                say(f"ok  {lesson.id:28}  {_counts(lesson)}")
    if as_json:
        print_json([_entry(lesson) for lesson in passed])
    if mistakes:
        raise SystemExit(1)


@command.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=Path, metavar="FILE", help="The bundle's .lessons.")
@click.option("--title", default="", help="Its heading on the course map.")
@force_option
def pack(path: Path, out: Path, title: str, force: bool) -> None:
    """Put a lesson, or a folder of them, in one file for a class.

    It takes along the pictures, networks and data that they name, and no other files.
    """
    from cnnviz.course.classroom import bundles

    format_of(out, [bundles.SUFFIX.lstrip(".")])
    refuse_existing(out, force)
    with progress_bar("Packing") as progress:
        names = bundles.save_bundle(path, out, title, force, progress)
    note(f"Saved {out}, which holds:")
    say("\n".join(names))


def _play(lessons: list["Lesson"]) -> Iterator[tuple["Lesson", "Report"]]:
    if not lessons:
        return
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    # The offscreen platform remarks on each thing that only a real window can do.
    os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
    from cnnviz.gui.start import application

    application()
    from cnnviz.gui.learn.checking import open_checker

    with open_checker() as checker:
        for lesson in with_progress("Checking", lessons):
            yield lesson, checker.check(lesson)


def _read(paths: tuple[Path, ...]) -> tuple[list["Lesson"], list[str]]:
    from cnnviz.course.classroom import bundles
    from cnnviz.course.lessons.lesson import course_folder
    from cnnviz.course.lessons.parsing import lesson_files, read_lesson

    lessons, mistakes = [], []
    for path in paths or (course_folder(),):
        if path.suffix.lower() == bundles.SUFFIX:
            mistakes.append(f"{path}: it is packed. Check the .md files that it was made from.")
            continue
        files = lesson_files(path) if path.is_dir() else [path]
        if not files:
            mistakes.append(f"{path}: it holds no lessons, which are files that end in .md.")
        for file in files:
            try:
                lessons.append(read_lesson(file))
            except UserError as error:
                mistakes.append(str(error))
    return lessons, mistakes


def _entry(lesson: "Lesson") -> dict[str, Any]:
    counts = {"steps": len(lesson.steps), "tasks": len(lesson.exercises)}
    return {"id": lesson.id, "title": lesson.title, **counts}


def _counts(lesson: "Lesson") -> str:
    return f"{len(lesson.steps):2} steps, {len(lesson.exercises)} tasks"
