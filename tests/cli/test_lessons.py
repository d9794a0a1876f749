import json
import os
import subprocess
import sys

from click.testing import CliRunner

from cnnviz.cli import main
from tests.lessons import TEXT, write


def test_the_course_is_listed():
    listed = json.loads(CliRunner().invoke(main, ["lessons", "--json"]).stdout)
    assert len(listed) == 30
    assert listed[2] == {"id": "convolution", "title": "Convolution", "steps": 9, "tasks": 8}


def test_check_needs_no_display_and_still_does_the_good_files(tmp_path, user_folder):
    write(tmp_path, "largest conv = 5", "largest conv = 6")
    (tmp_path / "good.md").write_text(f"{TEXT}\n'''stage\n", encoding="utf-8")
    (tmp_path / "empty.md").touch()
    bare = {
        key: value for key, value in os.environ.items() if "QT_" not in key and key != "DISPLAY"
    }
    command = [sys.executable, "-m", "cnnviz", "lessons", "check", str(tmp_path), "--json"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=bare)
    assert done.returncode == 1 and [each["id"] for each in json.loads(done.stdout)] == ["good"]
    empty, warning, spoiled = done.stderr.splitlines()
    assert warning.startswith("Warning: ") and "good.md, line" in warning
    assert "empty.md, line 1" in empty and "the engine gives 5" in spoiled
    assert not list(user_folder.iterdir())


def test_a_packed_file_is_not_blamed_for_its_encoding(tmp_path):
    (packed := tmp_path / "week.lessons").write_bytes(b"PK\x03\x04\xff")
    result = CliRunner().invoke(main, ["lessons", "check", str(packed)])
    assert result.exit_code == 1 and "Check the .md files" in result.stderr
