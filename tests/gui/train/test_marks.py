"""Train on masks, boxes and autoencoders."""

import time

import numpy as np
import pytest
from PySide6.QtGui import QColor

from cnnviz.core.network import Network
from cnnviz.core.tasks import Detection, Segmentation
from cnnviz.core.training import Settings
from cnnviz.gui.train.plots import charted_in, plot_of
from cnnviz.gui.train.scene import TrainScene
from cnnviz.paint.marks import VERDICTS, verdict_colours
from cnnviz.paint.scales import image_of
from cnnviz.paint.theme import LIGHT
from cnnviz.story.findings import truth_of
from cnnviz.workbench.explore import commands
from cnnviz.workbench.training import PANELS
from tests.gui.driving import settle
from tests.gui.train.driving import push, texts_of
from tests.marked import GRIDDED, PIXELWISE, REBUILDING, blocks, put, voc_text


@pytest.fixture
def folder(tmp_path):
    for n, (picture, mask, rows) in enumerate(blocks(30)):
        put(tmp_path / f"blocks/images/{n}.png", picture)
        put(tmp_path / f"blocks/masks/{n}.png", mask)
        put(tmp_path / f"blocks/images/{n}.xml", voc_text(rows))
    return tmp_path / "blocks"


@pytest.mark.parametrize(
    ("architecture", "measure", "word"),
    [
        (PIXELWISE, "IoU", "missed"),
        (GRIDDED, "mAP@0.5", "nothing"),
        (REBUILDING, "R²", "Worst rebuilt"),
    ],
)
def test_every_panel_shows_the_task_s_own_results(
    window, desk, trainer, folder, architecture, measure, word
):
    commands.open_network(window.session.bench, Network.untrained(architecture))
    if architecture is not REBUILDING:
        trainer.choose_data(folder)
    trainer.set(epochs=2)
    desk.driver.start()
    settle(window)
    run = trainer.run
    assert run.finished and f"{measure} {run.test_accuracy:.2%}" in desk.transport.result.text()
    plot = plot_of("accuracy", charted_in(trainer), LIGHT, close_up=True)
    assert plot.title == f"{measure} by epoch"
    assert plot.lines[-1].values.tolist() == [check.accuracy for check in run.checks]
    texts = []
    for panel in PANELS:
        trainer.choose(panel=panel)
        settle(window)
        scenes = [scene for scene in desk.findChildren(TrainScene) if scene.isVisible()]
        texts += [text for scene in scenes for _, text in texts_of(scene)]
    assert any(word in text for text in texts)
    trainer.open_picture(int(run.validation_numbers[0]))
    settle(window)
    bench, label = window.session.bench, run.data.train.labels[run.validation_numbers[0]]
    assert bench.setup.network.task == run.task
    if architecture is not REBUILDING:
        (wanted,) = run.task.targets([label], bench.story.trace.output.shape)
        truth = truth_of(bench.story)
        found = truth if architecture is PIXELWISE else bench.story.trace.target
        assert truth is not None and np.allclose(found, wanted, atol=1e-5)

    key = run.state.key
    trainer.reset()
    trainer.reopen(key)
    assert trainer.run is not run and trainer.run.task == run.task
    assert (
        trainer.run.state.measure.name == measure and trainer.run.test_accuracy == run.test_accuracy
    )


def test_a_classifier_is_offered_a_network_for_the_boxes(window, desk, trainer, folder):
    bars = trainer.source
    trainer.set(seed=7)
    trainer.choose_data(folder)
    settle(window)
    assert desk.notice.buttons[0].text() == "Train detector"
    push(window, desk.notice.buttons[0])
    assert trainer.run.task == Detection() and not desk.notice.isVisible()
    assert trainer.run.settings == Settings.suited_to(trainer.data, Detection()).changed(seed=7)
    commands.open_network(window.session.bench, Network.untrained(PIXELWISE))
    settle(window)
    assert isinstance(trainer.run.task, Segmentation)
    trainer.choose_data(bars)
    settle(window)
    assert trainer.settings == Settings(epochs=5, seed=7)


@pytest.mark.parametrize("before", ["trained on", "changed back"])
def test_boxes_bring_their_settings_whatever_went_before(window, trainer, folder, before):
    def choose_boxes():
        commands.open_network(trainer.bench, Network.untrained(GRIDDED))
        trainer.choose_data(folder)
        settle(window)

    trainer.train()
    if before == "trained on":
        trainer.train(epochs=1)
        assert trainer.settings.epochs == 6
    else:
        choose_boxes()
        trainer.restore_choices()
        settle(window)
        assert trainer.settings == Settings(epochs=5)
    choose_boxes()
    assert trainer.settings == Settings.suited_to(trainer.data, Detection())


def test_start_outlives_the_failure_of_choices_that_were_replaced(window, desk, trainer, folder):
    # This network cannot learn the bars. The worker finds that out before the window hears of it.
    commands.open_network(window.session.bench, Network.untrained(PIXELWISE))
    while trainer.run:
        time.sleep(0.002)
    trainer.choose_data(folder)
    push(window, desk.transport.batch)
    assert trainer.run.step == 1 and not desk.driver.problem


def test_boxes_and_masks_of_one_folder_do_not_share_a_chart(window, desk, trainer, folder):
    commands.open_network(window.session.bench, Network.untrained(GRIDDED))
    trainer.choose_data(folder)
    push(window, desk.transport.batch)
    commands.open_network(window.session.bench, Network.untrained(PIXELWISE))
    settle(window)
    assert "changed the network" in desk.notice.message.text()
    push(window, desk.transport.batch)
    assert len(trainer.summaries) == 2 and not charted_in(trainer).earlier


def test_truth_against_answer_has_a_colour_for_each_verdict():
    colours = verdict_colours(np.array([1, 1, 0, 2, 0, 255]), np.array([1, 0, 1, 1, 0, 1]))
    image = image_of(colours[None])
    for place, word in enumerate(["right", "missed", "wrong", "wrong", "", ""]):
        shown = image.pixelColor(place, 0)
        assert 0 < shown.alpha() < 255 if word else shown.alpha() == 0
        if word:
            assert shown.getRgb()[:3] == pytest.approx(QColor(VERDICTS[word]).getRgb()[:3], abs=2)
