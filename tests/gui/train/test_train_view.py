import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QScrollBar,
    QSpinBox,
    QWidget,
)

import cnnviz
from cnnviz.core import layers
from cnnviz.core.architecture import Architecture
from cnnviz.core.network import Network
from cnnviz.files.datasets import load_data
from cnnviz.files.runs import saved_keys
from cnnviz.gui.train import greet
from cnnviz.workbench.explore import commands
from cnnviz.workbench.training import PANELS
from tests.gui.driving import (
    choose,
    click,
    click_at,
    draw,
    find_spot,
    press,
    settle,
    type_into,
)
from tests.gui.train.driving import pick_file, push, texts_of, wait_until
from tests.training import finish, start, weights_of
from tests.workbench.material import sketch


def test_the_controls_give_the_run_that_the_engine_gives(window, desk, trainer):
    choices, transport = desk.choices, desk.transport
    choose(choices.optimizer, "Momentum")
    choose(choices.loss, "Squared error")
    for field, text in (("rate", "0,05"), ("decay", "1e-3"), ("seed", "7"), ("epochs", "3")):
        type_into(getattr(choices, field), text)
    type_into(choices.amount, "100")
    # Typed, but not entered.
    choices.batch_size.selectAll()
    QTest.keyClicks(choices.batch_size, "16")
    click(transport.batch)
    push(window, transport.batch)
    assert "batch 2" in transport.status.text()
    push(window, transport.epoch)
    assert "epoch 1.00 of 3 · batch 7" in transport.status.text()
    push(window, transport.start)
    settings = {"rate": 0.05, "weight_decay": 0.001, "seed": 7, "amount": 100, "batch_size": 16}
    data = load_data(trainer.source)
    plain = finish(start(data, optimizer="momentum", loss="squared_error", epochs=3, **settings))
    assert weights_of(trainer.shown[0]) == weights_of(plain.network)
    assert f"{plain.test().accuracy:.2%}" in transport.result.text()
    for name in ("loss", "accuracy"):
        drawn = desk.charts[name].graph.curves[2].getData()[1]
        drawn = 10**drawn if name == "loss" else drawn
        # Each single batch was followed by a check of its own.
        assert np.delete(drawn, [1, 2]) == pytest.approx([getattr(c, name) for c in plain.checks])


def test_rate_speed_drawing_and_explore_work_during_a_run(window, desk, trainer, bench):
    trainer.set(epochs=None)
    desk.transport.speed.slider.setValue(5)
    press(window, Qt.Key_Space)
    run = trainer.run
    wait_until(lambda: run.step > 2)
    type_into(desk.choices.rate, "0.01")
    assert run.rate == 0.01 and desk.notice.isHidden()
    before = bench.setup
    draw(desk.tryout.pad, sketch("cross", 0))
    assert desk.driver.watched_pass.number is None and bench.setup is before
    window.show_view("explore")
    draw(window.findChild(QWidget, "pad"), sketch("ring", 0))
    assert bench.setup is not before and bench.story
    step = run.step
    wait_until(lambda: run.step > step)
    window.show_view("train")
    assert desk.transport.start.text() == "Pause"
    push(window, desk.transport.start)
    assert desk.transport.start.text() == "Resume" and trainer.summary.checks[-1].step == run.step


def test_a_refused_number_changes_nothing(window, desk, trainer):
    for text in ("fast", "-1"):
        type_into(desk.choices.rate, text)
        assert window.banner.isVisible() and desk.choices.rate.text() == "0.002"
        window.banner.hide()
    assert trainer.settings.rate is None


def test_a_confusion_cell_opens_its_pictures_in_explore_with_that_snapshot(window, view, bench):
    desk, own = view.desk, bench.setup
    push(window, desk.transport.start)
    click(desk.tabs.buttons["confusion"])
    desk.snapshots.slider.setValue(1)
    settle(window)
    snapshot, page, run = view.snapshots[1], desk.pages["confusion"], view.trainer.run
    counts = np.zeros((3, 3), int)
    for number in run.validation_numbers:
        guess = snapshot.network.trace(run.data.train.input(number)).prediction
        counts[run.data.train.labels[number], guess] += 1
    cell = np.unravel_index((counts * ~np.eye(3, dtype=bool)).argmax(), counts.shape)
    spot = find_spot(page.matrix, lambda hit: hit.step == cell)
    assert page.matrix.hit(spot).text.startswith(f"{counts[cell]} of {counts[cell[0]].sum()} ")
    click_at(page.matrix, spot)
    click_at(page.pictures, find_spot(page.pictures, lambda hit: hit.step == (0,)))
    assert window.explore.isVisible()
    assert weights_of(bench.setup.network) == weights_of(snapshot.network)
    assert (bench.story.trace.label, bench.story.trace.prediction) == cell
    bench.undo()
    assert bench.setup is own


def test_mistakes_open_from_the_keyboard(window, view, bench):
    push(window, view.desk.transport.batch)
    view.show_panel("mistakes")
    settle(window)
    view.landmarks["mistakes"].setFocus()
    press(window, Qt.Key_Return)
    results = view.trainer.run.validation
    worst = results.losses[results.labels != results.guesses].max()
    assert bench.story.trace.loss == pytest.approx(worst, rel=1e-4)


def test_filters_and_maps_show_the_snapshot(window, view):
    push(window, view.desk.transport.start)
    press(window, Qt.Key_Home)
    first = view.snapshots[0].network
    trace = first.trace(view.trainer.data.train.input(view.desk.driver.watched_pass.number))
    for name, values, at in (
        ("filters", first.params["conv1"]["weight"], (2, 0, 1, 2)),
        ("maps", trace["conv1"].output, (3, 4, 5)),
    ):
        scene = view.landmarks[name]
        hit = scene.hit(find_spot(scene, lambda hit, at=at: str(list(at)) in hit.text))
        assert np.float32(hit.text.split("= ")[1].replace("−", "-")) == values[at]


def test_earlier_runs_stay_on_the_chart_and_can_be_gone_back_to(window, view, desk, trainer):
    push(window, desk.transport.epoch)
    first = trainer.shown[0]
    type_into(desk.choices.seed, "1")
    assert "seed" in desk.notice.message.text() and desk.transport.start.text() == "New run"
    push(window, desk.transport.start)
    assert "Run 1" in [line.name for line in desk.charts["loss"].plot.lines]
    view.show_panel("runs")
    page = desk.pages["runs"]
    assert page.table.topLevelItem(0).text(6).startswith("seed 1, small on bars")
    page.table.topLevelItem(1).setCheckState(0, Qt.Unchecked)
    assert "Run 1" not in [line.name for line in desk.charts["loss"].plot.lines]
    page.table.setCurrentItem(page.table.topLevelItem(1))
    push(window, page.reopen)
    assert weights_of(trainer.shown[0]) == weights_of(first) and desk.choices.seed.value() == 0
    assert [trainer.runs.title(run.key) for run in trainer.summaries] == ["Run 2", "Run 1"]


def test_choosing_a_run_by_its_settings_leaves_its_figures_in_view(window, view, desk):
    push(window, desk.transport.epoch)
    view.show_panel("runs")
    table = desk.pages["runs"].table
    table.setFixedWidth(400)
    settle(window)
    table.setCurrentItem(table.topLevelItem(0), 6)
    across = table.horizontalScrollBar()
    assert across.maximum() > 0 and across.value() == 0


def test_a_run_whose_data_is_gone_still_gives_its_weights(window, view, desk, trainer, bench):
    push(window, desk.transport.epoch)
    learned = trainer.shown[0]
    push(window, desk.transport.reset)
    trainer.source.unlink()
    view.show_panel("runs")
    page = desk.pages["runs"]
    page.table.setCurrentItem(page.table.topLevelItem(0))
    push(window, page.reopen)
    assert "bars.npz" in desk.notice.message.text()
    push(window, page.explore)
    assert weights_of(bench.setup.network) == weights_of(learned)


def test_divergence_says_what_to_try_and_offers_it(window, desk, trainer):
    type_into(desk.choices.rate, "1e6")
    push(window, desk.transport.start)
    assert "diverged" in desk.notice.message.text()
    push(window, desk.notice.buttons[1])
    assert desk.notice.isHidden() and trainer.summary.test_accuracy > 0.6
    assert [run.rates for run in trainer.summaries] == [[1e6], [0.002]]


def test_a_folder_is_chosen_by_dialog_and_skipped_files_are_counted(window, desk, tmp_path):
    for number in range(20):
        path = tmp_path / "pets" / ("cat", "dog")[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (12, 12), (number * 12, 90, 0)).save(path)
    (path.parent / "broken.png").write_text("not a picture")
    choose(desk.choices.data, "A folder of classes…")
    pick_file(window, tmp_path / "pets")
    assert desk.choices.data.currentText() == "pets"
    account = desk.pages["data"].account
    assert account.isVisible() and "cat (8 + 2), dog (8 + 2)" in account.text()
    assert "Skipped 1 " in account.text() and "broken.png" in account.text()
    choose(desk.choices.data, "A zip, CSV, IDX or .npz file…")
    (tmp_path / "bad.zip").write_text("no zip")
    pick_file(window, tmp_path / "bad.zip")
    assert "bad.zip" in desk.notice.message.text() and desk.trainer.run is None


def test_a_network_that_cannot_be_trained_is_explained(window, desk, bench):
    maps_only = Architecture((1, 8, 8), [layers.Conv(filters=2)])
    commands.open_network(bench, Network.untrained(maps_only))
    window.show_view("train")
    push(window, desk.transport.start)
    assert "dense layer" in desk.notice.message.text() and desk.transport.start.text() == "Start"
    bench.undo()
    settle(window)
    assert desk.notice.isHidden() and desk.trainer.run


def test_my_own_symbols_are_drawn_trained_tested_and_kept(window, view, desk, trainer):
    choose(desk.choices.data, "my own symbols")
    for name in ("ring", "cross"):
        type_into(desk.pages["symbols"].name, name)
    # Drawings go to the symbol just named, and after ten to the one that lacks some.
    for name in ("cross", "ring"):
        assert desk.tryout.title.text() == name
        for seed in range(10):
            draw(desk.tryout.pad, sketch(name, seed))
            view.setFocus()
            press(window, Qt.Key_Return) if seed % 2 else click(desk.tryout.add)
    window.do("undo")
    assert [len(examples) for examples in trainer.symbols.drawings.values()] == [9, 10]
    window.do("redo")
    for key in (Qt.Key_Delete, Qt.Key_Backspace):
        draw(desk.tryout.pad, sketch("ring", 0))
        assert desk.driver.watch.drawing
        press(window, key)
        assert not desk.driver.watch.drawing
    type_into(desk.choices.epochs, "60")
    push(window, desk.transport.start)
    for name in ("cross", "ring"):
        draw(desk.tryout.pad, sketch(name, 99))
        assert trainer.data.classes[desk.driver.watched_pass.trace.prediction] == name
        click(desk.tryout.clear_button)
    window.close()
    again = cnnviz.show()
    kept = again.view("train").trainer.symbols.drawings
    again.close()
    assert [len(examples) for examples in kept.values()] == [10, 10]


def test_the_trained_network_is_saved_by_the_file_menu(window, desk, trainer, tmp_path):
    push(window, desk.transport.start)
    window.entries["save network"].do()
    pick_file(window, tmp_path / "mine.cnnviz")
    saved = cnnviz.load(tmp_path / "mine.cnnviz")
    assert weights_of(saved) == weights_of(trainer.shown[0])
    assert saved.training["test_accuracy"] == trainer.summary.test_accuracy


def test_closing_during_a_run_offers_it_at_the_next_start(window, desk, trainer):
    trainer.set(epochs=None)
    click(desk.transport.start)
    wait_until(lambda: trainer.run.step > 20)
    window.close()
    again = cnnviz.show()
    try:
        settle(again)
        (offer,) = [b for b in again.banner.findChildren(QAbstractButton) if "run" in b.text()]
        click(offer)
        wait_until(lambda: again.view("train").is_built)
        settle(again)
        resumed = again.view("train").trainer
        assert weights_of(resumed.shown[0]) == weights_of(trainer.shown[0])
        assert not resumed.changes and not resumed.runs.earlier
    finally:
        again.close()


def test_a_declined_run_is_not_offered_again_but_is_kept(window, desk, trainer):
    push(window, desk.transport.epoch)
    push(window, desk.transport.reset)
    said = []
    window.session.suggested.connect(lambda text, offers: said.append(offers))
    for _ in range(2):
        greet(window)
        settle(window)
        dict(said[-1])["Not now"]()
    assert len(said) == 1 and saved_keys() == [trainer.runs.earlier[0].key]


def test_charts_are_exported_with_their_text_as_text(window, view, tmp_path, monkeypatch):
    push(window, view.desk.transport.start)
    for name in view.charts:
        device = QSvgGenerator()
        device.setFileName(str(tmp_path / f"{name}.svg"))
        device.setSize(QSize(600, 400))
        with QPainter(device) as painter:
            view.paint_chart(name, painter, QRectF(0, 0, 600, 400))
        text = (tmp_path / f"{name}.svg").read_text(encoding="utf-8")
        assert "by epoch</text>" in text and ">5</text>" in text and "<image" not in text
    asked = []
    monkeypatch.setattr(type(window), "export", lambda _, kind: asked.append(kind))
    for part in (view.charts["loss"], view.landmarks["filters"]):
        part.menu_wanted.emit(None, part.mapToGlobal(part.rect().center()))
        menu = QApplication.activePopupWidget()
        menu.actions()[0].trigger()
        menu.close()
    assert asked == ["slide:loss chart", "training filters"]


def test_dragging_on_a_chart_picks_a_snapshot(window, view):
    push(window, view.desk.transport.start)
    chart = view.charts["accuracy"]
    point = chart.graph.mapFromScene(chart.graph.box.mapViewToScene(QPointF(2, 0.9)))
    click_at(chart, chart.graph.mapTo(chart, point))
    assert view.trainer.viewed.check.epoch == 2


def test_every_panel_fits_beside_a_lesson(window, view):
    push(window, view.desk.transport.start)
    view.trainer.set(seed=3)
    view.setFixedSize(940, 650)
    for panel in PANELS:
        view.show_panel(panel)
        settle(window)
        least = view.desk.minimumSizeHint()
        assert least.width() <= 940 and least.height() <= 650
        for scene in view.findChildren(QWidget):
            if scene.isVisible() and hasattr(scene, "contents"):
                texts = texts_of(scene)
                for place, (rect, text) in enumerate(texts):
                    assert QRectF(scene.rect()).adjusted(-1, -1, 1, 1).contains(rect), text
                    assert not any(rect.intersects(other) for other, _ in texts[:place]), text
    for kind in (QAbstractButton, QAbstractSlider, QComboBox, QSpinBox):
        for control in view.findChildren(kind):
            if control.isVisible() and not isinstance(control, QScrollBar):
                assert control.accessibleName() and control.toolTip()
    assert [len(window.findChildren(QWidget, n)) for n in ("pad", "clear", "prediction")] == [1] * 3
