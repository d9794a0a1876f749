import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import Conv, Dense, Flatten
from cnnviz.core.training import Augmentation, Run, Settings, evaluate, fresh_network
from cnnviz.errors import UserError
from cnnviz.files.datasets import load_data
from cnnviz.files.runs import STATE, RunKeeper, remove_run, saved_runs, unfinished_runs
from tests.training import bars, finish, start, weights_of

VERSION_1 = Path(__file__).parent / "stored" / "run-1"


def left(run, source=None):
    run.advance(batches=5)
    keeper = RunKeeper(run, source)
    keeper.close()
    return keeper.folder


def test_a_resumed_run_goes_on_as_if_it_had_never_stopped():
    chosen = {"epochs": 3, "schedule": "cosine", "augmentation": Augmentation(shift=0.1)}
    whole = finish(start(**chosen))
    left(start(**chosen))
    (saved,) = unfinished_runs()
    assert (saved.header.data_name, saved.header.step) == ("bars", 5)
    resumed = finish(saved.resume().run)
    assert (resumed.curve, resumed.checks) == (whole.curve, whole.checks)
    for ours, theirs in zip(resumed.snapshots, whole.snapshots, strict=True):
        assert weights_of(ours.network) == weights_of(theirs.network)


def test_a_run_saved_between_checks_shows_no_figure_of_other_weights():
    left(start())
    run = unfinished_runs()[0].resume().run
    last = run.snapshots[-1]
    assert last.step < run.step
    expected = evaluate(last.network, run.data.train.take(run.validation_numbers))
    assert np.array_equal(run.validation.losses, expected.losses)
    # The last batch's gradient was not saved, and must not read as 0.
    run.check()
    assert run.checks[-1].step == 5 and run.checks[-1].gradient_sizes == {}


def test_a_run_checked_straight_after_divergence_can_still_be_read():
    run = start(optimizer="sgd", rate=1e9, weight_decay=1000)
    run.advance(batches=8)
    assert run.divergence
    run.recover()
    run.check()
    RunKeeper(run, None).close()
    assert unfinished_runs()[0].resume().run.step == run.step


def test_a_run_that_has_lost_its_snapshots_gets_a_new_one():
    for path in left(start()).glob("snapshot-*"):
        path.unlink()
    run = unfinished_runs()[0].resume().run
    assert [snapshot.step for snapshot in run.snapshots] == [5]


def test_the_test_figure_is_kept_until_the_weights_move_on():
    run = start()
    run.advance(batches=3)
    accuracy = run.test().accuracy
    RunKeeper(run, None).close()
    resumed = unfinished_runs()[0].resume().run
    assert resumed.test_accuracy == resumed.network.training["test_accuracy"] == accuracy
    resumed.advance(batches=1)
    assert resumed.test_accuracy is None and "test_accuracy" not in resumed.network.training


def test_a_run_is_offered_only_while_nobody_has_it_open(user_folder):
    run = start()
    keeper = RunKeeper(run, None)
    run.advance()
    keeper.save_if_due()
    assert (keeper.folder / STATE).exists() and not unfinished_runs()
    keeper.close()
    (here,), (there,) = unfinished_runs(), unfinished_runs()
    keeper = here.resume()
    for action in (there.resume, lambda: remove_run(there.state.key)):
        with pytest.raises(UserError, match="another cnnviz"):
            action()
    keeper.close()
    remove_run(here.state.key)
    assert not list((user_folder / "runs").iterdir())


def test_a_crash_leaves_the_run_to_be_resumed():
    script = (
        "import os; from tests.training import start; from cnnviz.files.runs import RunKeeper\n"
        "run = start(); keeper = RunKeeper(run, None); run.advance(batches=3)\n"
        "keeper.save_if_due(); os._exit(9)"
    )
    child = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    assert child.returncode == 9
    assert unfinished_runs()[0].resume().run.step == 3


def test_changed_pictures_are_noticed_and_the_weights_can_still_be_had(tmp_path):
    train = bars(60).train
    for number, label in enumerate(train.labels):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(train.pictures[number, 0]).save(tmp_path / str(label) / f"{number}.png")
    run = start(load_data(tmp_path))
    left(run, tmp_path)
    unfinished_runs()[0].resume().close()
    for path in (tmp_path / "0").iterdir():
        Image.fromarray(255 - np.asarray(Image.open(path))).save(path)
    with pytest.raises(UserError, match="have changed"):
        unfinished_runs()[0].resume()
    assert weights_of(unfinished_runs()[0].network()) == weights_of(run.network)


def test_a_folder_that_cannot_be_written_gives_a_message(user_folder):
    (user_folder / "runs").write_text("in the way")
    with pytest.raises(UserError, match="cannot save the run"):
        left(start())


def test_a_run_of_version_1_resumes(user_folder):
    shutil.copytree(VERSION_1, user_folder / "runs" / "old")
    run = unfinished_runs()[0].resume().run
    assert (run.step, len(run.snapshots)) == (5, 2)
    assert finish(run).epoch == 3
    shutil.copy(VERSION_1.with_name("run-note-1.json"), user_folder / "runs" / "old" / "note.json")
    note = saved_runs()[0].note
    assert (note.name, note.lesson) == ("first try", "Training")


def test_a_run_with_shared_weights_resumes():
    layers = [Conv(name="a", filters=1, size=2), Conv(filters=1, size=2, shares="a")]
    architecture = Architecture((1, 8, 8), [*layers, Flatten(), Dense(units=3)])
    whole, stopped = (
        Run(fresh_network(architecture, bars(), 0), bars(), Settings(epochs=2)) for _ in range(2)
    )
    left(stopped)
    resumed = finish(unfinished_runs()[0].resume().run)
    assert weights_of(resumed.network) == weights_of(finish(whole).network)


@given(st.data())
def test_a_damaged_run_is_passed_over_or_refused_or_works(user_folder, data):
    shutil.rmtree(user_folder / "runs", ignore_errors=True)
    folder = shutil.copytree(VERSION_1, user_folder / "runs" / "old")
    if data.draw(st.booleans()):
        path = data.draw(st.sampled_from(sorted(folder.iterdir())))
        content = path.read_bytes()
        place = data.draw(st.integers(0, len(content)))
        rest = data.draw(st.sampled_from([b"", content[place + 1 :]]))
        path.write_bytes(content[:place] + data.draw(st.binary(max_size=1)) + rest)
    else:
        with safetensors.safe_open(folder / STATE, "numpy") as stored:
            metadata = stored.metadata()
        header = json.loads(metadata["run"])
        part = data.draw(st.sampled_from([header, header["settings"], header["checks"][0]]))
        odd = st.sampled_from([None, -1, 0, 2, 10**30, 1e308, "", []])
        part[data.draw(st.sampled_from(sorted(part)))] = data.draw(odd)
        arrays = safetensors.numpy.load((folder / STATE).read_bytes())
        safetensors.numpy.save_file(arrays, folder / STATE, metadata | {"run": json.dumps(header)})
    for saved in unfinished_runs():
        try:
            keeper = saved.resume()
        except UserError:
            continue
        keeper.run.advance(batches=2)
        keeper.close()
        remove_run(saved.state.key)
