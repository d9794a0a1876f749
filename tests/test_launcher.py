import json
import sys
import tempfile
from pathlib import Path

import click
import pytest

from cnnviz import cli, launcher
from cnnviz.files.samples import sample
from tests.export.material import python


@pytest.fixture
def launch(monkeypatch, tmp_path):
    """As Windows starts it, with no streams. Gives the exit status and the texts it showed."""
    (logs := tmp_path / "logs").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(logs))

    def launch(*arguments):
        shown = []
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as end:
            patch.setattr(click, "launch", lambda log: shown.append(Path(log).read_text("utf-8")))
            patch.setattr(sys, "argv", ["cnnviz-window", *map(str, arguments)])
            for stream in ("stdin", "stdout", "stderr"):
                patch.setattr(sys, stream, None)
            launcher.main()
        return end.value.code, shown

    return launch


def test_training_needs_no_console(launch, tmp_path):
    out = tmp_path / "mine.cnnviz"
    little = ("--data", "mnist", "--amount", 64, "--epochs", 1)
    assert launch("train", "dense", *little, "--out", out) == (0, [])
    assert out.exists()


def test_a_quiet_run_leaves_no_log(launch, tmp_path):
    assert launch("--version") == (0, [])
    assert list((tmp_path / "logs").iterdir()) == []


def test_an_error_at_the_start_is_shown(launch, tmp_path):
    status, (text,) = launch(tmp_path / "sept été.moment")
    assert status == 1
    assert "sept été.moment: there is no such file" in text


def test_a_bug_at_the_start_is_shown(launch, monkeypatch):
    monkeypatch.setattr(cli, "main", lambda prog_name: 1 / 0)
    status, (text,) = launch()
    assert status == 1
    assert "ZeroDivisionError" in text


def test_a_file_that_macos_hands_over_opens(tmp_path, user_folder):
    picture = tmp_path / "seven.png"
    sample("mnist-test-0").image.save(picture)
    script = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtGui import QFileOpenEvent
from cnnviz.gui import start

app = start.application()
print(app.desktopFileName())
QTimer.singleShot(0, lambda: app.sendEvent(app, QFileOpenEvent(sys.argv[1])))
watch = QTimer(interval=20)
watch.timeout.connect(lambda: start._windows[0].session.settings.recent and app.closeAllWindows())
watch.start()
QTimer.singleShot(60_000, app.closeAllWindows)
start.run(None)
"""
    result = python("-c", script, picture, QT_QPA_PLATFORM="offscreen")
    assert (result.returncode, result.stdout.strip()) == (0, "cnnviz")
    settings = json.loads((user_folder / "settings.json").read_bytes())
    assert settings["recent"] == [str(picture.resolve())]
