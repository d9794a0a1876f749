import subprocess

import PySide6
import pytest
from click.testing import CliRunner

from cnnviz.cli import main
from cnnviz.course import practice
from cnnviz.errors import Cancelled
from cnnviz.export.worksheet import Worksheet, save_worksheet
from tests.export.material import needs, python


def text_of(path):
    # The one that comes with Git for Windows would write Latin-1.
    printed = subprocess.check_output(["pdftotext", "-raw", "-enc", "UTF-8", path, "-"])
    return "".join(printed.decode().split())


@needs("pdftotext")
@pytest.mark.xfail(PySide6.__version_info__ < (6, 9), reason="It cannot turn off a font feature")
def test_the_key_has_the_working_and_the_worksheet_has_none(tmp_path):
    sheet = Worksheet(level=3, seed=5, title="<b>Größe</b> & co")
    save_worksheet(sheet, tmp_path / "a.pdf")
    questions, key = text_of(tmp_path / "a.pdf"), text_of(tmp_path / "a-key.pdf")
    assert "<b>Größe</b>&co" in questions and "=" not in questions
    for place in range(1, 13):
        exercise = practice.exercise(sheet.topics, 3, 5, place)
        assert "".join(exercise.question.split()) in questions
        assert all("".join(each.text.split()) in key for each in exercise.solutions.values())


def test_cancelling_leaves_old_files_as_they_were(tmp_path):
    def cancel_late(done):
        if done > 0.9:
            raise Cancelled

    (tmp_path / "a.pdf").write_text("old")
    with pytest.raises(Cancelled):
        save_worksheet(Worksheet(), tmp_path / "a.pdf", True, cancel_late)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--out a.pdf", "a-key.pdf: it already exists"),
        ("--out b.doc", "must end in .pdf"),
        ("--out b.pdf --count 100000000", "1 to 200"),
        ("--out b.pdf --topic magic", "magic"),
        ("--out a-key.pdf/b.pdf", "not a folder"),
    ],
)
def test_a_fault_is_one_line_and_writes_nothing(tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a-key.pdf").write_text("mine")
    result = CliRunner().invoke(main, ["worksheet", *line.split()], catch_exceptions=False)
    assert result.exit_code and cause in result.stderr and result.stderr.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_command_needs_no_display(tmp_path):
    line = ["worksheet", "--out", tmp_path / "a.pdf", "--topic", "output-size", "--paper", "letter"]
    assert python("-m", "cnnviz", *line).returncode == 0
    for name in ("a.pdf", "a-key.pdf"):
        content = (tmp_path / name).read_bytes()
        assert b"/MediaBox [0 0 612" in content and b"/Subtype /Image" not in content
