import math
from dataclasses import replace
from itertools import product

import msgspec
import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtWidgets import QMenu, QPushButton

from cnnviz.core import layers as kinds
from cnnviz.core.architecture import Architecture
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.core.training.history import Point, extended
from cnnviz.files.runs import saved_keys
from cnnviz.gui.train.plots import Charted, plot_of, smoothed
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.theme import LIGHT
from cnnviz.workbench.explore import commands
from cnnviz.workbench.training import Trainer
from tests.gui.driving import click, settle
from tests.gui.train.driving import push, texts_of, wait_until
from tests.training import start


def test_a_chart_offers_export_only_once_there_is_one(window, desk):
    for has_learned in (False, True):
        desk.charts["loss"].menu_wanted.emit(None, QPoint())
        (menu,) = [each for each in desk.findChildren(QMenu) if each.isVisible()]
        assert menu.actions()[0].isEnabled() == has_learned
        menu.close()
        push(window, desk.transport.batch)


@pytest.mark.parametrize(("bgr", "colour"), [(False, 0xFF), (True, 0xFF0000)])
def test_colour_filters_follow_the_order_of_the_channels(
    window, desk, trainer, monkeypatch, bgr, colour
):
    layers = [kinds.Conv(name="conv", filters=1, size=1), kinds.Flatten(), kinds.Dense(units=3)]
    network = Network.untrained(Architecture((3, 4, 4), layers), preparation=Preparation(bgr=bgr))
    weight = np.array([-1, -1, 1], np.float32).reshape(1, 3, 1, 1)
    network = network.with_params({"conv": {**network.params["conv"], "weight": weight}})
    painted = []
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "shown", (network, 0))
        patch.setattr(Canvas, "cells", lambda _, rect, colours: painted.append(colours))
        texts_of(desk.filters)
    assert painted[0].item() & 0xFFFFFF == colour


def test_one_runs_weights_never_meet_anothers_data(window, desk, trainer, monkeypatch):
    old = trainer.run
    layers = [kinds.Flatten(), kinds.Dense(name="other", units=10)]
    commands.open_network(trainer.bench, Network.untrained(Architecture((1, 28, 28), layers)))
    trainer.choose_data("shapes")
    settle(window)
    new, shown = trainer.run, Trainer.shown.fget

    def replaced_meanwhile(trainer):
        trainer.run = new
        return shown(trainer)

    desk.driver.watch.movement = True
    monkeypatch.setattr(Trainer, "shown", property(replaced_meanwhile))
    trainer.run = old
    assert desk.driver.watched_pass is None
    for scene in (desk.filters, desk.pages["gradients"].layers):
        trainer.run = old
        assert texts_of(scene)
    trainer.run = new


def test_an_earlier_run_is_deleted_while_another_goes_on(window, desk, trainer):
    push(window, desk.transport.batch)
    push(window, desk.transport.reset)
    trainer.choose(panel="runs", pace=5)
    page = desk.pages["runs"]
    page.table.setCurrentItem(page.table.topLevelItem(0))
    click(page.delete)
    desk.driver.start()
    wait_until(lambda: trainer.is_learning)
    click(next(b for b in window.banner.findChildren(QPushButton) if b.text() == "Delete it"))
    assert trainer.is_learning and not trainer.runs.earlier
    push(window, desk.transport.start)
    assert saved_keys() == [trainer.summary.key]


ODD_FILTERS = {
    "grouped": [kinds.Conv(filters=4), kinds.Conv(name="it", filters=6, size=2, groups=2)],
    "transposed": [kinds.Conv(filters=4), kinds.ConvTranspose(name="it", filters=6, groups=2)],
    "shared": [
        kinds.Conv(name="first", filters=1, size=2),
        kinds.Conv(name="it", filters=1, size=2, shares="first"),
    ],
    "1-D": [kinds.Reshape(shape=(2, 1, 32)), kinds.Conv1d(name="it", filters=3, size=3)],
}


@pytest.mark.parametrize("kind", ODD_FILTERS)
def test_each_weight_of_any_kind_of_filter_is_shown_under_its_own_index(
    window, desk, trainer, kind
):
    layers = [*ODD_FILTERS[kind], kinds.Flatten(), kinds.Dense(units=3)]
    commands.open_network(trainer.bench, Network.untrained(Architecture((1, 8, 8), layers)))
    desk.driver.watch.layer = "it"
    push(window, desk.transport.batch)
    scene, weight = desk.filters, trainer.run.network.params["it"]["weight"]
    scene.grab()
    points = product(range(0, scene.width(), 4), range(0, scene.height(), 4))
    texts = {hit.text for point in points if (hit := scene.hit(QPointF(*point)))}
    shown = {}
    for text in texts:
        index, value = text.partition("[")[2].split("] = ")
        shown[tuple(map(int, index.split(",")))] = np.float32(value.replace("−", "-"))
    assert shown == dict(np.ndenumerate(weight))
    assert "it maps" in [text for _, text in texts_of(desk.pages["filters"].maps)]


def test_a_kind_with_no_operation_is_said_to_be_slow(window, desk, trainer, monkeypatch):
    assert desk.notice.isHidden()
    monkeypatch.setattr(kinds.ReLU, "operation", lambda *_: None)
    trainer.set(seed=1)
    settle(window)
    assert desk.notice.message.text().startswith("Training is slow: relu1 ")


def test_untrained_weights_are_called_untrained(window, desk):
    def words():
        scenes = desk.filters, desk.pages["filters"].maps
        titles = [texts_of(scene)[-1][1] for scene in scenes] + [desk.tryout.title.text()]
        return ["untrained" in title.lower() for title in titles]

    assert words() == [True] * 3 and desk.transport.status.text().startswith("Untrained")
    push(window, desk.transport.epoch)
    assert words() == [False] * 3
    desk.snapshots.slider.setValue(0)
    assert words() == [True] * 3


def test_smoothing_takes_out_noise_and_leaves_a_trend_where_it_is():
    steps = range(1, 3001)
    noise = np.random.default_rng(0).normal(0, 0.3, len(steps))
    state = replace(start().state, steps_per_epoch=1000)
    for scatter, within in ((0, 1e-9), (1, 0.06)):
        points = [Point(n, 32, 4 - n / 1000 + scatter * noise[n - 1], 0) for n in steps]
        epochs, losses = smoothed("loss", replace(state, curve=extended((), points)))
        later = epochs > 0.3 * scatter
        assert losses[later] == pytest.approx(4 - epochs[later], abs=within)
        assert epochs[0] < 0.01 and epochs[-1] > 2.9 and (np.diff(epochs) > 0).all()


def test_compared_runs_show_both_their_curves(window, desk, trainer):
    push(window, desk.transport.epoch)
    first = trainer.summary
    trainer.set(seed=1)
    push(window, desk.transport.epoch)
    lines = [line for line in desk.charts["loss"].plot.lines if len(line.values)]
    assert [line.dashed for line in lines] == [True, False] * 2
    training, validation = lines[:2]
    assert training.colour == validation.colour != lines[2].colour == lines[3].colour
    assert validation.values.tolist() == [check.loss for check in first.checks]
    assert training.values[0] == pytest.approx(first.curve[0].loss)


@pytest.mark.parametrize("loss", [0.21, 0.7, 2.3, 4.5])
def test_a_loss_that_moves_little_still_fills_its_chart(desk, trainer, loss):
    state = trainer.train(batches=1).state
    checks = [msgspec.structs.replace(state.checks[0], loss=loss * share) for share in (1, 0.7)]
    state = replace(state, checks=tuple(checks), curve=())
    plot = plot_of("loss", Charted(state.settings, state), LIGHT, close_up=True)
    assert math.log(1 / 0.7) / math.log(plot.high / plot.low) > 0.45
    graph = desk.charts["loss"].graph
    graph.show_plot(plot, LIGHT)
    assert len(graph.left._tickLevels[0]) >= 2
