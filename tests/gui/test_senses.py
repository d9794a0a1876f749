"""Sounds, texts and the autoencoder in the window."""

import itertools

import miniaudio
import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtTest import QTest

from cnnviz.core.analysis.words import word_effects
from cnnviz.files import microphone
from cnnviz.files.networks import trained_networks
from cnnviz.files.samples import sample
from cnnviz.files.storage.places import asset
from cnnviz.gui.explore.code_panel import CodeSliders
from cnnviz.gui.explore.sound_page import SoundPage
from cnnviz.gui.explore.text_page import TextPage
from cnnviz.gui.picker import DOES, PICTURE, NetworkCard
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.theme import THEMES
from cnnviz.paint.words import draw_word_list
from cnnviz.workbench.explore import commands, moments, stored
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.outlines import outlines
from cnnviz.workbench.explore.setup import run
from tests.gui.driving import click, drag, settle
from tests.gui.train.driving import push, texts_of, wait_until
from tests.senses import encoded, review_files


@pytest.fixture
def window(first_window):
    return first_window


def pick(window, name):
    menu = window.network_button.menu()
    menu.popup(window.pos())
    settle(window)
    click(next(card for card in menu.findChildren(NetworkCard) if card.name == name))
    settle(window)
    assert not menu.isVisible() and window.session.bench.setup.network.name == name


def words_on(painted):
    return [text for _, text in texts_of(painted)]


def stored_work(window, kind, count):
    wait_until(lambda: sum(each.kind == kind for each in outlines()) == count)
    return [stored.read(each.key)[0] for each in outlines() if each.kind == kind]


def test_the_picker_has_a_picture_of_every_bundled_network_and_takes_keys(window, bench):
    assert set(trained_networks()) < set(DOES)
    for name, theme in itertools.product(DOES, THEMES):
        assert QImage(str(asset("picker", f"{name}-{theme}.png"))).size() == 2 * PICTURE
    menu = window.network_button.menu()
    menu.popup(window.pos())
    for key in (Qt.Key_Down, Qt.Key_Right, Qt.Key_Down, Qt.Key_Return):
        QTest.keyClick(menu.focusWidget() or menu, key)
    settle(window)
    assert bench.setup.network.name == "sentiment"


def test_typing_a_review(window, bench, explore):
    pick(window, "sentiment")
    page = window.findChild(TextPage)
    page.box.selectAll()
    QTest.keyClicks(page.box, "A dull, tedious flimflim")
    assert explore.sidebar.prediction.answer.text() == "negative" and bench.mode == "arithmetic"
    assert {"4 words, 1 unknown", "tedious", "flimflim"} <= set(words_on(page.picture))

    bench.go(Place("forward/conv/3/0/1"))
    settle(window)
    assert {"dull", "tedious", "(unknown)", "Filter 3"} <= set(words_on(explore.closeup.scene))
    bench.look(mode="why")
    settle(window)
    assert explore.asker.answer.effects.argmin() in (1, 2)
    bench.look(mode="detects")
    settle(window)
    everyday = asset("samples", "everyday.txt").read_text().split()
    assert {word for word, _ in explore.asker.answer.favourites.words} <= set(everyday)

    page.box.setPlainText("good " * 60)
    assert "the first 48 of 60 words" in words_on(page.picture)
    page.box.setPlainText("?!")
    assert bench.story is None and explore.sidebar.prediction.answer.text() == ""
    wait_until(lambda: any("A dull, tedious flimflim" in each.about for each in outlines()))


def test_a_long_word_keeps_its_number_in_the_overview(window, bench):
    pick(window, "sentiment")
    window.findChild(TextPage).box.setPlainText("A wonderful film")
    settle(window)
    with QPainter(image := QImage(100, 100, QImage.Format_RGB32)) as painter:
        canvas = Canvas(painter, THEMES["light"])
        draw_word_list(canvas, QRectF(image.rect()), 4, bench.story.trace)
    words = [text for _, text in canvas.texts]
    assert words[words.index("wonderful") + 1] == f"{bench.story.trace.input.flat[1]:g}"


def test_a_sound_from_a_file_and_from_the_microphone(window, bench, tmp_path, monkeypatch):
    four, nine = sample("spoken-14").sound, sample("spoken-9").sound
    (tmp_path / "four.flac").write_bytes(encoded(four.wave, four.rate, "FLAC"))
    window.documents.open(tmp_path / "four.flac")
    settle(window)
    assert (bench.setup.network.name, bench.story.trace.prediction) == ("spoken", 4)

    def no_device(**settings):
        raise miniaudio.MiniaudioError("failed to init device")

    page, said = window.findChild(SoundPage), []
    window.session.said.connect(lambda text, *_: said.append(text))
    monkeypatch.setattr(miniaudio, "CaptureDevice", no_device)
    push(window, page.record)
    assert said == [microphone.NO_MICROPHONE] and page.record.text() == "Record"
    assert bench.story.trace.prediction == 4

    monkeypatch.setattr(microphone, "record_word", lambda progress, watch: nine)
    push(window, page.record)
    (kept,) = stored_work(window, "recording", 1)
    assert bench.story.trace.prediction == run(kept).story.trace.prediction == 9


def test_dragging_the_numbers_in_the_middle(window, bench, tmp_path):
    pick(window, "autoencoder")
    sliders, before = window.findChild(CodeSliders), bench.story.trace
    assert before.loss == pytest.approx(0.5 * np.square(before.output - before.input).sum())
    sliders.repaint()
    tracks = sliders.landmarks["sliders"]
    x = tracks.left() + 2.5 * tracks.width() / 8
    drag(sliders, [QPointF(x, y) * sliders.zoom() for y in (tracks.top(), tracks.center().y())])
    after, code = bench.story.trace, before["code"].output.copy()
    code[2] = 0
    assert after["code"].output == pytest.approx(code, abs=1e-4)
    assert np.abs(after.output - before.output).max() > 0.05 and not bench.setup.edited

    moments.save_moment(bench.outcome, bench.place, tmp_path / "a.moment")
    again = run(moments.read_moment(tmp_path / "a.moment")[0])
    assert np.array_equal(again.story.trace.output, after.output)

    updated = bench.story.update.after.output
    commands.keep_update(bench)
    assert bench.story.trace.output == pytest.approx(updated, abs=1e-4)
    bench.undo()
    QTest.keyClick(sliders, Qt.Key_Up)
    assert bench.story.trace["code"].output[2] > 0.1
    commands.draw(bench, sample("drawn-7").strokes)
    assert not bench.setup.code_shifts


def test_training_on_texts(window, bench, tmp_path):
    window.show_view("train")
    view = window.view("train")
    view.trainer.choose_data(review_files(tmp_path))
    settle(window)
    offer = view.desk.notice.buttons[0]
    assert "embedding" in view.desk.notice.message.text() and offer.text() == "Train sentiment"
    push(window, offer)
    view.trainer.set(epochs=30, rate=0.01)
    push(window, view.desk.transport.start)
    assert view.trainer.run.test_accuracy == 1
    assert any(text.startswith("the ") for text in words_on(view.desk.pages["data"].samples))

    # Going on from the bundled weights, the words keep the numbers that those know them by.
    view.trainer.choose(fresh=False)
    push(window, view.desk.transport.batch)
    run = view.trainer.run
    assert run.network.preparation == bench.setup.network.preparation
    read = run.network.preparation.text.spelled(run.data.train.pictures[0])
    assert read == ["the", "film", "was", "dull"] and run.step == 1


def test_each_input_is_presented_in_its_own_form(window, bench):
    pick(window, "sentiment")
    window.toggle_presenting()
    window.presenter.show_panel("input")
    inputs = window.presenter.inputs
    inputs.findChild(TextPage).box.setPlainText("A dull film")
    assert bench.setup.source == "A dull film" and not inputs.pad.isVisible()
    for name, part in (("spoken", SoundPage), ("autoencoder", CodeSliders)):
        window.documents.open_network(name)
        settle(window)
        assert inputs.findChild(part).isVisible() and not inputs.findChild(TextPage).isVisible()
    assert inputs.pad.isVisible()


def test_words_are_tinted_by_a_worker_and_a_new_word_waits_for_it(window, bench):
    pick(window, "sentiment")
    page = window.findChild(TextPage)
    page.box.setPlainText("A dull film")
    wait_until(lambda: page.picture.tints and page.picture.tints.trace is bench.story.trace)
    old, effects = page.picture.tints, word_effects(bench.story.trace, 1)
    assert old.of_words_kept_in(bench.story.trace).tolist() == effects.tolist()
    page.box.setPlainText("A wonderful film indeed")
    assert old.of_words_kept_in(bench.story.trace).tolist() == [effects[0], 0, effects[2], 0]
    wait_until(lambda: page.picture.tints is not old)
    assert page.picture.tints.effects[1] > 0 > effects[1]


def test_a_question_that_does_not_suit_the_next_network_is_put_away(window, bench, explore):
    for mode, name, after in (("why", "spoken", "why"), ("fool", "sentiment", "arithmetic")):
        bench.look(mode=mode)
        pick(window, name)
        assert bench.mode == after and explore.closeup.isVisible() == (after == mode)
        assert not explore.closeup.tabs.isVisible()
