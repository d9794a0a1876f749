"""What holds for every command: limits, consoles, pipes and one-line errors."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cnnviz.cli import main
from cnnviz.files.samples import sample
from tests.oversize import CASES, write_case


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample("mnist-test-0").image.save("seven.png")


def error_of(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("case", [c for c in CASES if not c.heavy], ids=lambda case: case.title)
def test_input_past_a_limit_is_refused(case, tmp_path):
    assert case.cause in error_of(write_case(case, tmp_path))
    if (written := tmp_path / case.name).is_file():
        written.unlink()  # On Windows its empty gigabytes take real space.


@pytest.mark.parametrize("command", ["--bogus", "a" * 300, f"classify {'a' * 300}"], ids=len)
def test_a_wrong_argument_gives_one_line(command):
    assert command.split()[-1] in error_of(command)


def test_a_misspelt_command_is_named_as_the_fault():
    assert "Did you mean classify?" in error_of("clasify seven.png")


def test_the_list_of_commands_is_not_cut_short():
    listed = CliRunner().invoke(main, ["-h"]).stdout.partition("Commands:")[2]
    assert "worksheet" in listed and "..." not in listed


def test_hidden_copies_in_a_folder_are_passed_over(tmp_path):
    for name in ("mine/a.png", "mine/.ipynb_checkpoints/a.png"):
        (tmp_path / name).parent.mkdir()
        sample("mnist-test-0").image.save(name)
    assert len(json.loads(CliRunner().invoke(main, ["classify", "mine", "--json"]).stdout)) == 1


def test_a_console_with_no_minus_sign_keeps_negative_numbers():
    arguments = ["explain", "seven.png", "--layer", "conv1", "--at", "3,9,9"]
    whole = CliRunner().invoke(main, arguments).stdout
    narrow = subprocess.check_output(
        [sys.executable, "-m", "cnnviz", *arguments],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        encoding="cp1252",
    )
    assert "−" in whole and narrow == whole.replace("−", "-")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "cnnviz", "summary", "digits"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
