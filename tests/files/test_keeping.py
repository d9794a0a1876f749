"""The user's files outlast a crash, another copy of the app and a later version."""

import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnnviz
from cnnviz.errors import UserError
from cnnviz.files.storage.keeping import read_kept, write_kept
from cnnviz.files.storage.saving import AlreadyExists, save_bytes, saving
from cnnviz.files.storage.staging import clear_leftovers
from cnnviz.gui.settings import Preferences
from tests.killed import kill

STORED = Path(__file__).with_name("stored")
OTHER_COPY = """
import pathlib, sys
from cnnviz.files.storage.keeping import read_kept, write_kept
from cnnviz.gui.settings import Preferences
path = pathlib.Path(sys.argv[1])
settings = read_kept(path, Preferences)[0]
settings.theme, settings.choices["theirs"] = "light", 1
settings.recent.insert(0, "theirs.png")
write_kept(path, settings)
"""
STALLED_SAVE = """
import pathlib, sys
from cnnviz.files.storage.saving import saving
with saving(pathlib.Path(sys.argv[1])) as temporary:
    temporary.with_name(".tmpAb12Cd").write_text("as safetensors does")
    temporary.write_text("half of the n")
    print(flush=True)
    input()
"""


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(STORED / "settings-1.json", tmp_path / "settings.json"))


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_version_1_settings_open(path, start):
    path.write_bytes(start + path.read_bytes())
    settings, damage = read_kept(path, Preferences)
    assert (settings.theme, settings.recent, damage) == ("dark", ["été.png"], "")


def test_version_1_architectures_and_onnx_files_open():
    assert cnnviz.load(STORED / "architecture-1.toml").architecture.last.shape == (2, 4, 4)
    network = cnnviz.load(STORED / "network-1.onnx")
    assert network.classes == ("left", "right") and network.preparation.invert
    assert network.trace([[[2, 3]]]).output.tolist() == [13, 24]


def test_two_copies_keep_each_others_changes(path):
    ours = read_kept(path, Preferences)[0]
    subprocess.run([sys.executable, "-c", OTHER_COPY, path], check=True)
    ours.recent, ours.choices = ["ours.png"], {"ours": 2}
    write_kept(path, ours)
    ours.reduced_motion = False
    write_kept(path, ours)
    both = read_kept(path, Preferences)[0]
    assert (both.theme, both.reduced_motion) == ("light", False)
    assert (both.recent, both.choices) == (["ours.png", "theirs.png"], {"theirs": 1, "ours": 2})


def test_a_later_versions_file_is_left_alone(path):
    path.write_text(text := json.dumps({"version": 2, "theme": {"new": 1}}))
    with pytest.raises(UserError, match="newer cnnviz"):
        write_kept(path, read_kept(path, Preferences)[0])
    assert path.read_text() == text


def test_a_passing_error_sets_nothing_aside_and_writes_nothing_over(path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    old = path.read_bytes()
    with monkeypatch.context() as broken:
        broken.setattr(Path, "read_text", fail)
        settings, problem = read_kept(path, Preferences)
        assert "Input/output error" in problem
        settings.text_size = 150
        with pytest.raises(UserError, match="Input/output error"):
            write_kept(path, settings)
    assert path.read_bytes() == old and not list(path.parent.glob("*damaged*"))
    write_kept(path, settings)
    both = read_kept(path, Preferences)[0]
    assert (both.theme, both.text_size) == ("dark", 150)


def test_what_is_known_is_written_again_if_the_file_gets_damaged(path):
    settings = read_kept(path, Preferences)[0]
    path.write_text("{")
    write_kept(path, settings)
    assert read_kept(path, Preferences)[0].recent == ["été.png"]
    assert [aside.read_text() for aside in path.parent.glob("*damaged*")] == ["{"]


@contextmanager
def stalled_save(path):
    """Another program is in the middle of a save, and is killed at the end."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STALLED_SAVE, path], **pipes) as saver:
        try:
            assert saver.stdout.readline()
            yield
        finally:
            kill(saver)


@pytest.mark.parametrize("then", ["the next start", "a save beside it"])
def test_a_killed_save_leaves_the_old_file_and_is_cleared_away(path, user_folder, then):
    old, other = path.read_bytes(), path.with_name("other")
    other.write_bytes(b"")
    clear = clear_leftovers if then == "the next start" else lambda: save_bytes(other, b"")
    with stalled_save(path):
        clear()
        assert len(list(path.parent.rglob(".tmp*"))) == 1  # It may still be going on.
    clear()
    assert path.read_bytes() == old and set(path.parent.iterdir()) == {path, other}
    clear_leftovers()
    assert not list((user_folder / "saving").iterdir())


def test_what_the_first_release_left_in_the_user_folder_goes_once_it_is_old(user_folder):
    run = user_folder / "runs" / "1"
    run.mkdir(parents=True)
    for name in (".tmpAb12Cd", ".cnnviz-0123456789ab.cnnviz", ".mine", "run.cnnviz"):
        (run / name).touch()
        os.utime(run / name, (0, 0))
    (run / ".tmpNewOne").touch()
    clear_leftovers()
    assert {path.name for path in run.iterdir()} == {".mine", "run.cnnviz", ".tmpNewOne"}


def test_a_file_that_appears_during_a_save_need_not_be_replaced(tmp_path):
    with pytest.raises(AlreadyExists), saving(tmp_path / "net", replace=False) as temporary:
        temporary.write_text("ours")
        (tmp_path / "net").write_text("theirs")
    with saving(tmp_path / "free", replace=False) as temporary:
        temporary.write_text("ours")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"net": "theirs", "free": "ours"}


def refuse_to_move(monkeypatch, times):
    """As Windows does while another program has the file open."""
    refusals, replace = iter(range(times)), Path.replace

    def busy(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_save_waits_for_a_file_that_is_briefly_in_use(path, monkeypatch):
    refuse_to_move(monkeypatch, 3)
    save_bytes(path, b"new")
    assert path.read_bytes() == b"new"


def test_a_file_that_stays_in_use_is_kept_and_the_error_says_why(path, monkeypatch):
    old = path.read_bytes()
    refuse_to_move(monkeypatch, 100)
    with pytest.raises(UserError, match="cannot write it: it is open in another program"):
        save_bytes(path, b"new")
    assert path.read_bytes() == old and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_a_private_file_stays_private(path):
    path.chmod(0o600)
    save_bytes(path, b"new")
    assert path.stat().st_mode & 0o777 == 0o600


@given(place=st.integers(0, 150), scrap=st.binary(max_size=3))
def test_damaged_settings_open_or_are_set_aside(tmp_path_factory, place, scrap):
    content, folder = (STORED / "settings-1.json").read_bytes(), tmp_path_factory.mktemp("kept")
    content = content[:place] + scrap + content[place + 1 :]
    (folder / "settings.json").write_bytes(content)
    damage = read_kept(folder / "settings.json", Preferences)[1]
    [kept] = folder.iterdir()
    assert kept.read_bytes() == content and (kept.name in damage) == ("damaged" in kept.name)
