"""Fooling a network and seeing what it looks for, in the window."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

import cnnviz
from cnnviz.core.analysis import features
from cnnviz.gui import session
from cnnviz.gui.explore import asker, tile_filler
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.feature_pictures import kept_picture
from cnnviz.workbench.explore.questions import detects
from tests.gui.driving import choose, click, click_at, press, settle


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(features, "STEPS", 3)
    monkeypatch.setattr(detects, "USUAL_MULTIPLICATIONS", 1e8)
    monkeypatch.setattr(asker, "PACE", 0)
    monkeypatch.setattr(asker, "GLIMPSE", 0)


def test_fooling_is_watched_saved_and_opened(window, bench, explore, tmp_path):
    bar, seen = explore.closeup.controls.groups["fool"], []
    press(window, Qt.Key_I)
    settle(window)
    explore.asker.changed.connect(lambda: seen.append(explore.asker.answer))
    choose(bar.target, "8")
    settle(window)
    answer = explore.asker.answer
    assert {len(each.steps) for each in seen} == set(range(len(answer.steps) + 1))
    assert "it would still be “8”" in explore.closeup.caption.shown[0]

    click(bar.save)
    window.findChild(QFileDialog).fileSelected.emit(str(tmp_path / "fooled.png"))
    window.findChild(QFileDialog).close()
    network = bench.setup.network
    assert network.trace(cnnviz.prepare(tmp_path / "fooled.png", network)).prediction == 8

    bar.step.slider.setValue(2)
    assert explore.asker.answer.attempts is answer.attempts
    click(bar.open)
    settle(window)
    np.testing.assert_array_equal(bench.story.trace.input, answer.steps[2].x)


def test_tiles_fill_only_at_rest_and_a_click_asks_about_one(first_window, qtbot, monkeypatch):
    window, bench = first_window, first_window.session.bench
    overview, network = window.explore.overview, cnnviz.load("photos")
    monkeypatch.setattr(session, "QUIET_SECONDS", 1000)
    commands.open_network(bench, network)
    settle(window)
    qtbot.wait(150)
    tiles = overview.overview.tiles
    assert len(tiles) > 3 and not overview.filler.pictures

    monkeypatch.setattr(session, "QUIET_SECONDS", 0)
    bench.look()
    qtbot.waitUntil(
        lambda: all(kept_picture(network, *t) is not None for t in tiles), timeout=90_000
    )
    channel, tile = list(tiles.items())[-1]
    picture = kept_picture(network, *channel)
    qtbot.waitUntil(
        lambda: overview.filler.pictures.get(channel) == tile_filler.tile_image(picture)
    )

    click_at(overview, overview.to_pixels(tile).center())
    settle(window)
    answer = window.explore.asker.answer
    np.testing.assert_array_equal(answer.picture, picture)
    click(window.explore.closeup.controls.groups["detects"].on)
    settle(window)
    assert not bench.story.trace[channel[0]].output[channel[1]].any()
    assert window.explore.asker.answer.best is answer.best
    np.testing.assert_allclose(bench.story.trace.probabilities, answer.ablation.off, atol=1e-5)
