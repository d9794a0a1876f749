from pathlib import Path

import pytest

from cnnviz.course.lessons import staging
from cnnviz.course.lessons.parsing import parse_lesson
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.staging import apply_change
from cnnviz.course.lessons.visit import Visit
from tests.lessons import TEXT, lesson_with

NO_SLIPS = TEXT.replace('wrong = [{ answer = 5, say = "One weight is −1." }]', "")


def asking(folder, answer):
    return Visit(lesson_with(folder, '"conv[0, 0, 1] = -1"', answer, NO_SLIPS), 0)


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("0.5", ["0,5", ".5", " 0.50 ", "1/2", "50%", "+0.5"], ["5", "0.51", "-.5", "half", ""]),
        ("-1", ["−1", "-1", "–1", "-1,0"], ["1", "--1", "nan"]),
        ("12560", ["12,560", "12 560", "12560"], ["12.560", "12,561"]),
        ("1.625", ["1,625"], ["1625"]),
        ("1168", ["1'168"], ["1'169"]),
        ("-3", ["(−3)", "- 3"], ["(3)"]),
        ("2.303\nwithin = 0.05", ["2.3", "2,35"], ["2.4"]),
    ],
)
def test_numbers_as_people_type_them(tmp_path, answer, right, wrong):
    visit = asking(tmp_path, answer)
    assert [text for text in right + wrong if visit.mark_typed([text]).right] == right


def test_a_rounded_answer_is_told_the_exact_one(tmp_path):
    visit = asking(tmp_path, "0.262745\nwithin = 0.005")
    assert visit.mark_typed(["0.26"])[:2] == (True, "More exactly, it is 0.2627.")
    assert visit.mark_typed(["67/255"])[:2] == (True, "")


def test_a_likely_slip_gets_its_own_explanation(tmp_path):
    visit = Visit(lesson_with(tmp_path), 0)
    assert visit.mark_typed(["5"]).say == "One weight is −1."
    assert visit.mark_typed(["6"]).say == "Not 6. Try again, or take a hint."


def test_a_grid_is_marked_cell_by_cell(tmp_path):
    verdict = asking(tmp_path, '"conv"').mark_typed(["0", "-1", "1", "0"])
    assert not verdict.right and verdict.wrong_cells.tolist() == [[False, False], [True, False]]


def test_a_prediction_is_about_the_state_after_the_reveal(tmp_path):
    lesson = lesson_with(tmp_path, 'play = "step"', 'set = { "conv bias" = 10 }')
    assert Visit(lesson, 0).answer.tolist() == [[9]]


def test_a_task_is_marked_by_the_state_however_it_was_reached(tmp_path):
    visit = Visit(lesson_with(tmp_path), 1)

    def after(numbers):
        return visit.mark_state(apply_change(visit.start, Change(set=numbers), visit.lesson))

    assert not visit.mark_state(visit.start).right
    assert after({"conv bias": -2})[:2] == (False, "Go up, not down.")
    assert after({"conv bias": 5}).right
    assert after({"input[0, 0, 0]": 6}).right
    # With another network the goal cannot even be read.
    assert not visit.mark_state(
        apply_change(visit.start, Change(network="digits"), visit.lesson)
    ).right


@pytest.mark.parametrize(
    ("answer", "shown"),
    [("0.0625", "0.0625"), ("-1200", "−1,200"), ("2.302585\nwithin = 0.05", "2.303")],
)
def test_show_me_gives_an_answer_that_would_be_marked_right(tmp_path, answer, shown):
    visit = asking(tmp_path, answer)
    assert visit.answer_texts() == [shown] and visit.mark_typed([shown]).right


def test_a_step_is_staged_alike_whichever_were_seen_before_and_costs_one_stage(monkeypatch):
    text = "# Long\n" + "".join(
        f'## {n}\n```stage\nset = {{ "dense bias[{n}]" = {n + 1} }}\n```\n' for n in range(6)
    )
    lesson, applied, apply = parse_lesson(text, Path("long.md")), [], staging.apply_change
    monkeypatch.setattr(staging, "apply_change", lambda *given: applied.append(1) or apply(*given))
    for number in (3, 4, 1, 5):
        biases = Visit(lesson, number).start.setup.network.params["dense"]["bias"]
        assert [n for n, bias in enumerate(biases) if bias == n + 1] == [*range(number + 1)]
    assert len(applied) == 4 + 1 + 1 + 1
