"""Transfer learning and the map of deep features, in the Train view."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QMenu

import cnnviz
from cnnviz.files.samples import sample
from cnnviz.gui.picker import fill_picker
from cnnviz.paint.deep_map import OPEN_PICTURE
from cnnviz.workbench.explore import commands
from cnnviz.workbench.training import SYMBOLS
from tests.gui.driving import click_at, find_spot, settle
from tests.gui.train.driving import push


def pick(window, fill, text):
    menu = QMenu(window)
    fill(menu)
    next(action for action in menu.actions() if action.text() == text).trigger()
    settle(window)


def test_learning_my_classes_trains_only_a_new_last_layer(window, desk, trainer):
    digits = cnnviz.load("digits")
    commands.open_network(window.session.bench, digits)
    pick(window, partial(fill_picker, window), "Learn my classes with this network")
    assert desk.choices.frozen.value == "all but the last"
    assert desk.choices.weights.text() == f"{3 * 289:,} of {80 + 1168 + 4640 + 3 * 289:,}"
    assert trainer.settings.epochs > 100, "so few pictures need many"
    trainer.set(epochs=30)
    push(window, desk.transport.start)
    network = trainer.run.network
    assert trainer.run.test_accuracy > 0.9 and network.input_shape == digits.input_shape
    assert np.array_equal(network.params["conv1"]["weight"], digits.params["conv1"]["weight"])

    menu = desk.choices.frozen.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == "conv3").trigger()
    assert window.session.bench.setup.network.architecture.frozen == ("conv1", "conv2")
    assert "network" in trainer.changes
    push(window, desk.transport.batch)
    assert set(trainer.run.copied[0].architecture.frozen) == {"conv1", "conv2"}


def test_a_network_for_handwriting_asks_for_drawings(window):
    pick(window, partial(fill_picker, window), "Learn my classes with this network")
    assert window.view("train").isVisible() and window.view("train").trainer.source == SYMBOLS
    assert "Draw your symbols" in window.banner.message.text()


def test_the_map_follows_the_run_and_opens_a_picture(window, view, desk, trainer):
    view.show_panel("map")
    settle(window)
    scene = desk.landmarks["map"]
    before = scene.mapped.deep_map.stages
    push(window, desk.transport.start)
    after = scene.mapped.deep_map.stages
    assert scene.mapped.step == trainer.run.step
    first = trainer.run.network.trace(trainer.run.data.train.input(scene.mapped.numbers[0]))
    np.testing.assert_allclose(after["Answer"].place(first), after["Answer"].points[0], atol=1e-3)
    assert not np.allclose(before["Answer"].place(first), before["Answer"].points[0], atol=1e-2)
    np.testing.assert_allclose(after["Pixels"].points, before["Pixels"].points, atol=1e-3)

    ring = scene.landmarks["marker"]
    desk.tryout.pad.deliver(sample("drawn-1").strokes)
    settle(window)
    assert scene.landmarks["marker"] != ring

    point = find_spot(scene, lambda hit: hit.action and hit.action[0] == OPEN_PICTURE, 6)
    number = int(scene.hit_under(point).action[1])
    picture = scene.mapped.deep_map.pictures.split.input(number)
    click_at(scene, point)
    settle(window)
    assert np.array_equal(window.session.bench.story.trace.input, picture)
    assert window.view("explore").isVisible()
