import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnnviz import UserError
from cnnviz.story.equations import Shown, equation
from cnnviz.story.numbers import full, number, parse_number, percent, probability, significant

float32s = st.floats(allow_nan=False, allow_infinity=False, width=32) | st.floats(-2, 2, width=32)


def read(text):
    return float(text.replace("−", "-"))


@settings(max_examples=500)
@given(float32s)
def test_a_written_number_is_near_its_value_and_zero_only_if_it_is(value):
    for text, tolerance in (
        (number(value), 0.05),
        (number(value, 2), 0.5),
        (significant(value), 5e-4 if abs(value) < 1e5 else 0.05),
        (full(value), 1e-7 if abs(value) > 1e-37 else 0.5),
    ):
        assert read(text) == pytest.approx(value, rel=tolerance, abs=0)
        assert (read(text) == 0) == (value == 0)


def test_a_probability_never_reads_as_certain_or_impossible():
    shares = (0, 1e-9, 0.0005, 0.5, 0.9994, 0.99951, 1)
    assert [percent(p) for p in shares] == [
        "<0.1%",
        "<0.1%",
        "0.1%",
        "50.0%",
        "99.9%",
        ">99.9%",
        ">99.9%",
    ]
    assert [probability(p) for p in (1e-9, 0.25, 1)] == ["1.0e−9", "0.250", ">0.999"]


def test_an_equation_says_when_it_is_rounded():
    assert "=" in equation(Shown(2), "×", Shown(0.25), "=", Shown(0.5))
    assert "≈" in equation(Shown(1 / 3), "×", Shown(3), "=", Shown(1))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,5", 0.5),
        (".5", 0.5),
        ("−1", -1),
        (" +2 ", 2),
        ("1/4", 0.25),
        ("3e−2", 0.03),
        ("0,125", 0.125),
    ],
)
def test_numbers_as_people_type_them(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize("text", ["", "two", "nan", "inf", "1/0", "1,2,3", "1,000"])
def test_what_is_no_number_or_is_ambiguous_is_refused(text):
    with pytest.raises(UserError):
        parse_number(text)
