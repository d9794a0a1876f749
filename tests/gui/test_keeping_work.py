"""No way of leaving loses work, My work shows it all, and commands act on the view on show."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu, QPushButton

import cnnviz
from cnnviz.files.samples import sample
from cnnviz.gui import autosave, unstored
from cnnviz.workbench.board.stored import read_designs
from cnnviz.workbench.explore import commands, stored
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.moments import read_moment
from tests.gui.driving import choose, click, draw, press, settle, type_into
from tests.gui.train.driving import pick_file, wait_until
from tests.killed import kill
from tests.workbench.test_stored_designs import filters
from tests.workbench.test_stored_work import WEIGHT, drawings_on_disk, pieces, weights_on_disk

SEVEN = [[(0.25, 0.25), (0.75, 0.25), (0.5, 0.75)]]
OLD_FILES = Path(__file__).parents[1] / "workbench"


def my_work(window):
    window.session.autosave.flush()
    window.entries["my work"].do()
    settle(window)
    return QApplication.activeModalWidget()


def listed(dialog):
    return [(line.kind.title, line.item.name) for line in dialog.model.lines]


def take_offer(window, title):
    offers = window.banner.findChildren(QPushButton)
    click(next(each for each in offers if each.isVisible() and each.text() == title))


EDITING = """
import sys
import numpy as np
from PySide6.QtCore import QTimer
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.gui import start
from cnnviz.workbench.explore import commands

def edit():
    window = start._windows[0]
    bench = window.session.bench
    commands.set_number(bench, Cell(ArrayRef("conv1", "param", "weight"), (0, 0, 1, 1)), 1.25)
    commands.randomise(bench)
    commands.draw(bench, (np.array([[0.25, 0.5], [0.75, 0.5]]),))
    window.view("build").board.set("conv1", filters=5)
    QTimer.singleShot(int(sys.argv[1]), lambda: print(flush=True))

start.application()
QTimer.singleShot(0, edit)
sys.exit(start.run(None))
"""


@pytest.mark.parametrize("ending", ["kill -9", "closing the terminal"])
def test_work_outlasts(ending):
    if ending != "kill -9" and sys.platform == "win32":
        pytest.skip("it ends a process without a signal")
    command = [sys.executable, "-c", EDITING, "3000" if ending == "kill -9" else "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as app:
        app.stdout.readline()
        if ending == "kill -9":
            kill(app)
        else:
            app.send_signal(signal.SIGHUP)
            assert app.wait(60) == 0
    assert len(weights_on_disk()) == 2 and 1.25 in weights_on_disk() and filters() == [5]
    assert [[[0.25, 0.5], [0.75, 0.5]]] in drawings_on_disk()


LOGGING_OUT = """
import os
from PySide6.QtCore import QMetaObject, QTimer
from cnnviz.gui import start

def log_out():
    start._windows[0].view("build").board.set("conv1", filters=5)
    QMetaObject.invokeMethod(start.application(), "aboutToQuit")
    os._exit(0)

start.application()
QTimer.singleShot(0, log_out)
start.run(None)
"""


def test_work_outlasts_logging_out_of_windows_which_closes_no_window():
    subprocess.run([sys.executable, "-c", LOGGING_OUT], check=True)
    assert filters() == [5]


def test_steady_work_is_stored_without_a_pause(window, bench):
    def type_on():
        commands.set_number(bench, WEIGHT, time.monotonic() % 1)
        return list(stored.all_keys())

    wait_until(type_on)


def test_work_opens_from_the_list_where_it_was_left(window, bench):
    commands.randomise(bench)
    bench.go(Place("backward/conv2"))
    loss, position = bench.story.trace.loss, bench.playhead.position
    window.close()
    again = cnnviz.show()
    again.show_view("build")
    dialog = my_work(again)
    assert listed(dialog) == [("Edited network", "digits, edited")]
    click(dialog.go)
    settle(again)
    bench = again.session.bench
    assert (bench.story.trace.loss, bench.playhead.position) == (loss, position)
    assert again.explore.isVisible() and again.close() and len(pieces()) == 1


def test_my_work_finds_renames_and_removes(window, explore):
    draw(explore.sidebar.input.pad, SEVEN)
    window.view("build").board.set("conv1", filters=5)
    dialog = my_work(window)
    assert listed(dialog) == [("Design", "my digits"), ("Drawing", "Drawing for digits")]
    for row, name in enumerate(["<b>wide", "seven"]):
        dialog.table.selectRow(row)
        click(dialog.rename)
        type_into(dialog.table.focusWidget(), f" {name} ")
        settle(window)
    assert listed(dialog) == [("Design", "<b>wide"), ("Drawing", "seven")] and dialog.isVisible()
    assert window.view("build").board.draft.name == "<b>wide"
    dialog.search.setText("SEV")
    press(dialog, Qt.Key_Delete)
    assert "Remove “seven”?" in dialog.status.text()
    press(dialog, Qt.Key_Return)  # The safe answer has the focus.
    assert len(pieces()) == 1 and dialog.isVisible() and not dialog.confirm.isVisible()
    click(dialog.remove)
    dialog.search.setText("no such")  # The question goes with the line that it was about.
    assert not dialog.confirm.isVisible()
    dialog.search.clear()
    dialog.table.selectAll()
    click(dialog.remove)
    click(dialog.confirm)
    wait_until(lambda: not dialog.removing)
    settle(window)
    assert not listed(dialog) and "Nothing yet" in dialog.status.text()
    dialog.reject()
    assert window.close() and not pieces() and not read_designs().designs


def test_a_long_removal_can_be_stopped(window, bench, monkeypatch):
    for _ in range(4):
        commands.set_number(bench, WEIGHT, 1)
        commands.open_network(bench, cnnviz.load("digits"))
    remove = stored.remove
    monkeypatch.setattr(stored, "remove", lambda key: (remove(key), time.sleep(0.05)))
    dialog = my_work(window)
    dialog.table.selectAll()
    dialog.remove.click()
    dialog.confirm.click()
    assert "3 to go" in dialog.status.text()
    dialog.reject()
    settle(window)
    assert len(pieces()) == len(listed(dialog)) == 3 and dialog.isVisible()


def test_what_the_first_release_stored_is_in_the_list(window, user_folder):
    (user_folder / "unsaved").mkdir()
    shutil.copy(OLD_FILES / "version-1.moment", user_folder / "unsaved" / "17.moment")
    shutil.copy(OLD_FILES / "designs-1.json", user_folder / "designs.json")
    shutil.copytree(OLD_FILES.with_name("files") / "stored" / "run-1", user_folder / "runs" / "1")
    symbols = OLD_FILES.with_name("files") / "datasets" / "symbols-1.json"
    shutil.copy(symbols, user_folder / "my-symbols.json")
    dialog = my_work(window)
    assert {kind for kind, _ in listed(dialog)} == {"Design", "Sandbox", "Run", "Symbol"}
    assert not any(line.item.problem for line in dialog.lines)
    choose(dialog.kind, "Design (1)")
    click(dialog.go)
    assert window.view("build").isVisible() and window.view("build").board.draft.name == "mine"


@pytest.fixture
def unwritable(user_folder, tmp_path, monkeypatch):
    """A file is in the folder's place, which stops even root, as a mode would not."""
    (tmp_path / "blocked").touch()
    monkeypatch.setenv("CNNVIZ_HOME", str(tmp_path / "blocked" / "home"))


def test_the_first_quit_stays_open_over_work_that_cannot_be_kept(window, bench, unwritable):
    window.show_view("build")
    window.view("build").board.set("conv1", filters=5)
    press(window, Qt.Key_Q, Qt.ControlModifier)
    assert window.isVisible() and "cannot keep the design" in window.banner.message.text()
    commands.randomise(bench)
    assert not window.close() and "your work in Explore" in window.banner.message.text()
    assert window.close()


def test_an_old_warning_does_not_count(window, bench, unwritable, monkeypatch):
    commands.randomise(bench)
    with monkeypatch.context() as later:
        later.setattr(unstored, "WARNING_SECONDS", 0)
        assert not window.close() and not window.close()
    assert window.close()


def test_each_piece_that_cannot_be_kept_can_be_saved_elsewhere(window, bench, unwritable, tmp_path):
    for value in (1, 2):
        commands.set_number(bench, WEIGHT, value)
        commands.open_network(bench, cnnviz.load("digits"))
    assert not window.close() and "2 pieces" in window.banner.message.text()
    for name in "ab":
        take_offer(window, "Save it as a moment…")
        pick_file(window, tmp_path / f"{name}.moment")
        settle(window)
    saved = [read_moment(tmp_path / f"{name}.moment")[0].network for name in "ab"]
    assert [each.params["conv1"]["weight"][WEIGHT.at] for each in saved] == [2, 1]
    assert not window.session.autosave.flush()


def test_a_full_disk_is_reported_and_tried_again(window, bench, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(autosave, "MILLISECONDS_TO_RETRY", 50)
    commands.set_number(bench, WEIGHT, 1)
    window.session.autosave.flush()
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fail)
        commands.set_number(bench, WEIGHT, 2)
        wait_until(lambda: "No space left" in window.banner.message.text())
        assert weights_on_disk() == [1]
    wait_until(lambda: not window.session.autosave.failures)
    assert weights_on_disk() == [2]


def test_moments_that_were_only_shown_are_not_kept_again(window, bench, tmp_path):
    commands.randomise(bench)
    window.documents.slide_show.save(tmp_path / "one.moment")
    settle(window)
    for _ in range(2):
        window.documents.open(tmp_path / "one.moment")
        settle(window)
    assert window.close() and len(pieces()) == 1


@pytest.mark.parametrize("view", ["build", "practice"])
def test_undo_elsewhere_leaves_explore_alone(window, bench, view):
    commands.set_number(bench, WEIGHT, 1.25)
    window.show_live_view(view)
    settle(window)
    for id in ("undo", "clear pad", "step on", "formula"):
        before = bench.setup, bench.place
        window.entries[id].do()
        assert (bench.setup, bench.place) == before, id
    window.show_view("explore")
    window.entries["undo"].do()
    assert not bench.setup.edited


@pytest.mark.parametrize("id", ["save", "save network", "export toml", "export onnx"])
def test_saving_in_build_writes_the_design_on_show(window, bench, tmp_path, id):
    window.show_view("build")
    window.view("build").board.set("conv1", filters=5)
    window.entries[id].do()
    path = tmp_path / {"save network": "a.cnnviz", "export onnx": "a.onnx"}.get(id, "a.toml")
    pick_file(window, path)
    settle(window)
    assert len(cnnviz.load(path).params["conv1"]["weight"]) == 5 and not bench.history.past


def test_the_menus_show_what_can_be_done_now(window, bench):
    file, edit = map(QMenu.menuInAction, window.menuBar().actions()[:2])
    undo = edit.actions()[0]
    edit.popup(window.pos())
    assert not undo.isEnabled()
    edit.close()
    commands.randomise(bench)
    QTest.qWaitForWindowActive(window)
    press(window, Qt.Key_Z, Qt.ControlModifier)
    assert not bench.setup.edited
    window.show_view("build")
    assert "Save the &design…" in [action.text() for action in file.actions()]


def test_a_moment_does_not_name_its_photo(window, bench, tmp_path):
    commands.open_input(bench, sample("mnist-test-4").image, "jane.jpg")
    window.documents.slide_show.save(tmp_path / "one.moment")
    settle(window)
    assert b"jane" not in (tmp_path / "one.moment").read_bytes()


def test_a_message_goes_with_the_network_that_it_was_about(window, bench):
    window.session.say("Its scaling is 0..255.", [("Change…", print)])
    bench.change("Right answer", label=8)
    assert window.banner.isVisible()
    commands.open_network(bench, cnnviz.load("lenet5"))
    QApplication.processEvents()
    assert not window.banner.isVisible()
