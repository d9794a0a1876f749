"""cnnviz grade"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cnnviz.cli.console import note, print_json, progress_bar, say
from cnnviz.cli.options import force_option, json_option
from cnnviz.export.choices import format_of
from cnnviz.files.storage.saving import refuse_existing

if TYPE_CHECKING:
    from cnnviz.course.classroom.grading import ClassMarks

MOST_STEPS = 10


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=Path, metavar="FILE", help="The spreadsheet's .csv.")
@click.option(
    "--lessons",
    "copies",
    multiple=True,
    metavar="PATH",
    help="Your copy: a file, folder or bundle, or the id of a lesson in the course. Give it again "
    "for more.  [default: those on your course map]",
)
@json_option
@force_option
def command(folder: Path, out: Path, copies: tuple[str, ...], as_json: bool, force: bool) -> None:
    """Mark a folder or zip of hand-ins, and show which steps were hard.

    Answers are marked afresh against your copy of the lessons, and networks are tested again.
    This does not stop cheating: a lesson holds its own answers, and a hand-in can be edited.
    """
    from cnnviz.course.classroom.grading import CHEATING, grade
    from cnnviz.export.marks import save_marks

    format_of(out, ["csv"])
    refuse_existing(out, force)
    with progress_bar("Marking") as progress:
        marks = grade(folder, copies, progress)
    save_marks(marks, out, force)
    for remark in marks.remarks:
        note(str(remark))
    if as_json:
        print_json(_summary(marks))
    else:
        say("\n".join([*_lines(marks), CHEATING, str(out)]))
    if any(remark.kind == "damaged" for remark in marks.remarks):
        raise SystemExit(1)


def _lines(marks: "ClassMarks") -> Iterator[str]:
    yield marks.summary()
    yield "Tried  Right at once  Earned  The hardest steps"
    for each in marks.hardest_first()[:MOST_STEPS]:
        slip = f" (commonest slip, {each.commonest_slip[:70]})" if each.commonest_slip else ""
        yield f"{each.tried:5}  {each.right_at_once:13}  {each.earned:6}  {each.title}{slip}"


def _summary(marks: "ClassMarks") -> dict[str, Any]:
    return {
        "students": [
            {"name": student.name, "marks": marks.total(place), "out_of": len(marks.scored())}
            for place, student in enumerate(marks.students)
        ],
        "steps": [
            {key: getattr(each, key) for key in ("title", "tried", "right_at_once", "earned")}
            for each in marks.hardest_first()
        ],
        "remarks": [remark._asdict() for remark in marks.remarks],
    }
