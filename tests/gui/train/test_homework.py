"""From a student's own data to a file that can be handed in."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

import cnnviz
from cnnviz import limits
from cnnviz.core.data import Split
from cnnviz.gui.train.data_page import examples
from tests.gui.driving import click, settle
from tests.gui.train.driving import pick_file, push, texts_of
from tests.training import bars
from tests.workbench.material import save_bars


def first_filters(network):
    return next(iter(network.params.values()))["weight"]


def test_export_takes_the_run_once_it_has_learned(window, desk, trainer, tmp_path):
    assert not desk.snapshots.save.isEnabled() and not window.commands()["export onnx"].enabled
    push(window, desk.transport.epoch)
    window.entries["export onnx"].do()
    pick_file(window, tmp_path / "after.onnx")
    exported = cnnviz.load(tmp_path / "after.onnx")
    assert np.array_equal(first_filters(exported), first_filters(trainer.run.network))


def test_ctrl_s_saves_the_run(window, view, desk, trainer, tmp_path):
    push(window, desk.transport.epoch)
    window.activateWindow()
    view.setFocus()
    settle(window)
    QTest.keyClick(window.windowHandle(), Qt.Key_S, Qt.ControlModifier)
    assert window.findChild(QFileDialog).defaultSuffix() == "cnnviz"
    pick_file(window, tmp_path / "mine.cnnviz")
    saved = cnnviz.load(tmp_path / "mine.cnnviz")
    assert np.array_equal(first_filters(saved), first_filters(trainer.run.network))


def test_opening_a_run_that_a_worker_has_just_put_away(window, desk, trainer):
    trainer.listeners.clear()
    trainer.reset()
    click(desk.snapshots.open)
    assert "no run yet" in window.banner.message.text()
    assert desk.isVisible()


def test_overfitting_is_named_and_can_be_mended(window, desk, trainer, tmp_path):
    trainer.set(epochs=3)
    push(window, desk.transport.start)
    assert not desk.notice.isVisible()
    random = np.random.default_rng(0)
    pictures, labels = random.integers(0, 256, (200, 8, 8), np.uint8), random.integers(0, 2, 200)
    np.savez(tmp_path / "noise.npz", x_train=pictures, y_train=labels)
    trainer.choose_data(tmp_path / "noise.npz")
    trainer.set(epochs=150, amount=40, rate=0.01)
    push(window, desk.transport.start)
    assert "Overfitting" in desk.notice.message.text()
    snapshots = trainer.run.snapshots
    click(desk.notice.buttons[0])
    assert trainer.viewed.check.loss == min(each.check.loss for each in snapshots)
    assert desk.transport.result.text().startswith("Test of the newest")
    push(window, desk.notice.buttons[1])
    assert [bool(run.settings.augmentation) for run in trainer.summaries[-2:]] == [False, True]


def test_a_run_that_learns_nothing_gets_advice(window, desk, trainer):
    trainer.set(epochs=30, optimizer="sgd", rate=1e-9)
    push(window, desk.transport.start)
    assert "only guesses" in desk.notice.message.text()
    click(desk.notice.buttons[0])
    assert desk.pages["gradients"].isVisible()


def test_opened_data_goes_to_train_and_stays_in_its_list(window, tmp_path):
    window.documents.open(path := save_bars(tmp_path))
    view = window.view("train")
    assert view.desk
    settle(window)
    assert view.isVisible() and view.trainer.source == path
    window.close()
    again = cnnviz.show()
    again.show_view("train")
    choices = again.view("train").desk.choices
    settle(again)
    assert choices.data.findText("bars.npz") >= 0
    again.close()


def test_the_refitted_shape_is_shown_even_before_a_run_is_made(window, desk, trainer):
    assert desk.choices.fitted.text() == "1 × 8 × 8 → 3"
    trainer.choose(fresh=False)
    settle(window)
    assert trainer.run is None and desk.choices.fitted.text() == "1 × 28 × 28 → 3"


def test_a_batch_that_is_too_large_is_mended_in_one_click(window, desk, trainer, monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_BYTES", 1024**2)
    trainer.set(batch_size=240)
    push(window, desk.transport.start)
    assert "A batch of 120 fits" in desk.notice.message.text()
    push(window, desk.notice.buttons[0])
    assert trainer.run.finished and desk.choices.batch_size.value() == 120


def test_each_class_has_its_accuracy_unless_it_has_no_pictures(window, view, trainer, tmp_path):
    train = bars().train
    labels = train.labels.copy()
    labels[0] = 3
    np.savez(tmp_path / "rare.npz", x_train=train.pictures[:, 0], y_train=labels)
    trainer.choose_data(tmp_path / "rare.npz")
    view.show_panel("confusion")
    push(window, view.desk.transport.batch)
    run = trainer.run
    train, network, expected = run.data.train, run.network, []
    for label in range(3):
        numbers = [n for n in run.validation_numbers if train.labels[n] == label]
        expected.append(
            np.mean([network.trace(train.input(n)).prediction == label for n in numbers])
        )
    *shown, last = [text for _, text in texts_of(view.landmarks["confusion"])[-4:]]
    assert [float(text[:-1]) / 100 for text in shown] == pytest.approx(expected, abs=0.0005)
    assert last == "–"


def test_examples_come_from_every_class_of_a_large_sorted_set():
    labels = np.arange(18_000) // 6000
    data = replace(bars(), train=Split(np.zeros((len(labels), 1, 1, 1), np.uint8), labels))
    assert examples(data, 4).tolist() == [0, 6000, 12_000, 1]


def test_pictures_are_resized_only_once_start_is_pressed(window, desk, trainer):
    trainer.choose(fresh=False)
    settle(window)
    assert trainer.run is None
    push(window, desk.transport.batch)
    assert trainer.run.data.input_shape == (1, 28, 28)


def test_curves_keep_their_width_on_a_dense_screen(window, desk, monkeypatch):
    graph = desk.charts["loss"].graph
    monkeypatch.setattr(type(graph), "devicePixelRatioF", lambda _: 2.0)
    push(window, desk.transport.epoch)
    assert graph.curves[-1].opts["pen"].widthF() == 4


def test_old_runs_are_freed(window, desk, trainer):
    runs = []
    for _ in range(3):
        push(window, desk.transport.epoch)
        runs.append(weakref.ref(trainer.run))
        push(window, desk.transport.reset)
    gc.collect()
    assert [run() for run in runs] == [None] * 3
