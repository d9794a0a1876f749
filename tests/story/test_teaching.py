"""With nothing chosen, backward is worth watching, and the tour can be read."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnnviz
from cnnviz.files.samples import sample
from cnnviz.story import narration
from cnnviz.workbench import Workbench
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.moments import read_moment, save_moment
from cnnviz.workbench.explore.sandbox import Sandbox, sandbox_setup
from cnnviz.workbench.explore.setup import Setup, run
from tests import strategies
from tests.paint.specks import specks_in

DIGITS = cnnviz.load("digits")


def story_of(name, network=DIGITS, teaches=True):
    return run(commands.first_setup(network, teaches).with_sample(sample(name))).story


def test_the_window_opens_on_a_doubtful_digit_and_lessons_on_the_neat_three():
    own, lessons = (run(commands.first_setup(DIGITS, teaches)).story for teaches in (True, False))
    assert own.trace.label == own.trace.prediction == 3 and 0.01 < own.trace.loss < 1
    assert lessons.is_sure and lessons.update.rate > 1e6 and not lessons.hides_specks


@pytest.mark.parametrize("name", [*(f"drawn-{n}" for n in range(10)), "mnist-test-18"])
def test_the_gradients_are_those_of_the_label_that_is_named(name):
    story = story_of(name)
    plain = DIGITS.trace(story.trace.input)
    ranked = np.argsort(-plain["dense"].output)
    expected = DIGITS.trace(plain.input, int(ranked[int(plain.probabilities.max() > 0.99)]))
    np.testing.assert_array_equal(story.trace.input_grad, expected.input_grad)
    assert story.trace.loss > 0.01 and story.update.rate <= 1 and story.update.lowers_loss
    assert story.update.after.probabilities[story.trace.label] > 0.1


def test_no_scene_shows_a_speck_though_the_plain_pass_is_full_of_them(qapp):
    assert not specks_in(story_of("drawn-1"))
    assert len(specks_in(story_of("drawn-1", teaches=False))) > 20


def test_a_chosen_answer_is_kept_however_sure_and_so_is_a_supposed_one_in_a_moment(tmp_path):
    bench = Workbench(commands.first_setup(DIGITS, teaches=True))
    commands.draw(bench, sample("drawn-7").strokes)
    for label in (None, 7):
        commands.choose_label(bench, label)
        save_moment(bench.outcome, bench.place, tmp_path / f"{label}.moment")
        again = run(read_moment(tmp_path / f"{label}.moment")[0]).story
        assert again.trace.loss == bench.story.trace.loss
        assert (again.trace.label == 7) == again.is_sure == (label == 7)


def test_repeating_an_update_goes_on_towards_the_supposed_answer():
    bench = Workbench(commands.first_setup(DIGITS, teaches=True))
    commands.open_sample(bench, sample("drawn-3"))
    supposed = bench.story.trace.label
    for _ in range(12):
        assert bench.story.update.rate <= 1
        commands.keep_update(bench)
    assert bench.story.trace.label == bench.story.trace.prediction == supposed != 3


@pytest.mark.parametrize("name", ["digits", "autoencoder", "sentiment", "residual", "unet"])
def test_the_tour_is_single_sentences_at_reading_pace_in_order(name):
    story = run(commands.first_setup(cnnviz.load(name), teaches=True)).story
    beats = narration.up_to_learning(story) + narration.learning(story)
    chapters = [narration.CHAPTERS.index(beat.chapter) for beat in beats]
    assert chapters == sorted(chapters)
    assert beats[-1].chapter == ("The answer" if story.trace.loss is None else "Learning")
    for beat in beats:
        words = beat.sentence.split()
        assert len(words) <= 22 and len(words) / beat.seconds < 160 / 60, beat.sentence
        assert not re.search(r"[.?] [A-Z]|\de−", beat.sentence)
        for seconds in np.linspace(0, beat.seconds, 5):
            assert story.frame_at(beat.at(seconds)).segment == beat.segment


@pytest.mark.parametrize("network", [DIGITS, replace(DIGITS.with_random_weights(), name="new")])
def test_the_tour_ends_with_a_wrong_answer_put_right(network):
    story = run(commands.first_setup(network, teaches=True)).story
    first, *_, last = narration.learning(story)[-1].rehearsal.traces
    assert first.network is network and first.prediction != first.label
    assert last.network.trace(first.input).probabilities[first.label] > 0.8


@settings(max_examples=25)
@given(st.booleans().flatmap(lambda classifies: strategies.networks(classifier=classifies)))
def test_any_network_has_a_tour(network):
    story = run(Setup(network, strategies.random_input(network), teaches=True)).story
    for beat in narration.up_to_learning(story) + narration.learning(story):
        assert beat.sentence.endswith(".") and story.frame_at(beat.at(1)).segment == beat.segment


@pytest.mark.parametrize(
    ("loss", "units"), [("", 2), ("squared_error", 1), ("squared_error", 2), ("cross_entropy", 2)]
)
def test_the_sandbox_has_a_tour_whatever_it_aims_at(loss, units):
    sandbox = Sandbox(dense=True, units=units, loss=loss, backward=True, update=bool(loss))
    story = run(sandbox_setup(sandbox)).story
    beats = narration.up_to_learning(story) + narration.learning(story)
    assert beats[-1].sentence.endswith(".")


def test_the_tour_names_the_first_screen_s_words_and_shows_relu_on_a_negative_number():
    story = story_of("drawn-7")
    beats = narration.up_to_learning(story)
    told = " ".join(beat.sentence for beat in beats).lower()
    assert all(word in told for word in ("convolution", "bias", "pool", "dense", "softmax"))
    frame = story.frame_at(next(beat for beat in beats if "ReLU" in beat.sentence).resting())
    assert story.trace["conv1"].output[frame.at] < 0


def test_a_drawing_goes_along_to_a_network_for_digits_but_not_to_one_for_photos():
    bench = Workbench(commands.first_setup(DIGITS, teaches=True))
    commands.draw(bench, strokes := sample("drawn-7").strokes)
    commands.open_network(bench, cnnviz.load("autoencoder"))
    assert bench.setup.source is strokes
    commands.open_network(bench, cnnviz.load("photos"))
    assert bench.setup.source_name == "cat"
    bench.undo()
    assert bench.setup.source is strokes
