from dataclasses import replace

import numpy as np
import pytest

import cnnviz
from cnnviz.errors import UserError
from cnnviz.files.datasets import load_data
from cnnviz.files.samples import misread_samples, sample, samples_for


@pytest.fixture(scope="module")
def digits():
    return cnnviz.load("digits")


def test_digits_reads_its_samples(digits):
    samples = samples_for(digits)
    assert [each.label for each in samples] == [*range(10)] * 2
    for each in samples:
        assert digits.trace(sample(each.id).prepared(digits).x).prediction == each.label


def test_misread_samples_are_really_misread(digits):
    test = load_data("mnist").test
    misread = misread_samples(digits)
    assert len(misread) == 10
    for each in misread:
        number = int(each.id.removeprefix("mnist-test-"))
        assert digits.trace(test.input(number)).prediction != test.labels[number] == each.label


def test_samples_follow_the_classes(digits):
    fashion = load_data("fashion")
    clothes = replace(digits, classes=fashion.classes, preparation=fashion.preparation)
    assert misread_samples(clothes) == []
    samples = samples_for(clothes)
    assert [each.label_for(clothes) for each in samples] == [*range(10)]
    number = int(samples[3].id.removeprefix("fashion-test-"))
    np.testing.assert_allclose(samples[3].prepared(clothes).x, fashion.test.input(number))
    assert samples[3].label_for(digits) is None


def test_a_colour_network_gets_photos():
    samples = samples_for(cnnviz.load("colour"))
    assert [each.id for each in samples[:3]] == ["cat", "coffee", "astronaut"]


@pytest.mark.parametrize("id", ["dog", "drawn-10", "mnist-test-10000", "mnist-test--1", "../cat"])
def test_an_unknown_id(id):
    with pytest.raises(UserError, match="no sample"):
        sample(id)
