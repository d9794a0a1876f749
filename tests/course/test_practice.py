"""Each answer is worked out again here in plain Python, from only what the learner is given."""

import re
from itertools import product

import numpy as np
import pytest

import cnnviz
from cnnviz.course import practice
from cnnviz.course.practice import TOPICS, Attempt
from cnnviz.course.practice.exercise import Spot
from cnnviz.course.practice.opening import put_on_bench
from cnnviz.errors import UserError
from cnnviz.workbench import Workbench
from cnnviz.workbench.explore import commands


def grids(among, title):
    return [grid.values for grid in among if re.fullmatch(rf"{title}(,.*| \d)?", grid.title)]


def read(pattern, exercise):
    return [int(number) for number in re.search(pattern, exercise.question).groups()]


def windows(x, size, stride):
    starts = range(0, len(x) - size + 1, stride)
    return [[x[r : r + size, c : c + size] for c in starts] for r in starts]


def convolve(xs, filters, bias, stride=1):
    return bias + sum(
        np.array([[(each * f).sum() for each in row] for row in windows(x, len(f), stride)])
        for x, f in zip(xs, filters, strict=True)
    )


def filter_gradient(x, arriving, size, stride=1):
    under = windows(x, size, stride)
    return sum(under[r][c] * arriving[r, c] for r, c in np.ndindex(arriving.shape))


def by_hand_convolution(exercise, given):
    xs = [np.pad(x, int("1 ring" in exercise.question)) for x in given("Input")]
    return [convolve(xs, given("Filter"), given("Bias")[0], *read(r"stride (\d)", exercise))]


def by_hand_pooling(exercise, given):
    join = {"max": np.max, "average": np.mean, "sum": np.sum}[exercise.question.split()[1]]
    under = windows(given("Input")[0], *read(r"(\d) window and stride (\d)", exercise))
    return [[[join(each) for each in row] for row in under]]


def by_hand_output_size(exercise, given):
    filters, size, stride, pad = read(r"(\d+) filters of (\d) .*?stride (\d) .*?ing (\d)", exercise)
    lengths = read(r"(\d+) high and (\d+) wide", exercise)
    sides = [len(range(0, length + 2 * pad - size + 1, stride)) for length in lengths]
    return [filters, *(side // 2 if "pooling" in exercise.question else side for side in sides)]


def by_hand_weight_count(exercise, given):
    (channels, side), counts = read(r"(\d) channel.*?(\d+) high", exercise), []
    for filters, size in re.findall(r"(\d+) filters of (\d)", exercise.question):
        counts.append(int(filters) * (channels * int(size) ** 2 + 1))
        channels = int(filters)
    if "dense" in exercise.question:
        counts += [0, read(r"(\d+) units", exercise)[0] * (channels * (side // 2) ** 2 + 1)]
    return counts + [sum(counts)] * (len(counts) > 1)


def by_hand_filter_gradient(exercise, given):
    [arriving], settings = given("Output gradient"), read(r"(\d) filter.*stride (\d)", exercise)
    return [*(filter_gradient(x, arriving, *settings) for x in given("Input")), arriving.sum()]


def by_hand_update(exercise, given):
    [weight], [bias], steps = given("Filter"), given("Bias"), []
    arriving, grads = given("Output gradient"), given("Filter gradient") + given("Bias gradient")
    if given("Target"):
        output = convolve(given("Input"), [weight], bias)
        arriving = [output - given("Target")[0]]
        steps += [output, *arriving]
    if arriving:
        grads = [filter_gradient(given("Input")[0], arriving[0], 2), arriving[0].sum()]
        steps += grads
    assert "rate of 0.1" in exercise.question
    return [*steps, weight - grads[0] / 10, bias - grads[1] / 10]


def slopes(function, values):
    """By nudging each number. The functions here are at most quadratic nearby, so it is exact."""
    nudges = np.eye(values.size).reshape(-1, *values.shape) / 64
    rises = [function(values + nudge) - function(values - nudge) for nudge in nudges]
    return 32 * np.reshape(rises, values.shape)


def by_hand_input_gradient(exercise, given):
    def loss(x):
        pairs = zip(given("Filter"), given("Output gradient"), strict=True)
        return sum((convolve([x], [weight], 0) * arriving).sum() for weight, arriving in pairs)

    return [slopes(loss, np.zeros(read(r"over a (\d) × (\d)", exercise)))]


def by_hand_transposed_convolution(exercise, given):
    """As a convolution with the turned filter, over the input with zeros between and around."""
    [x], [weight], [stride] = given("Input"), given("Filter"), read(r"stride (\d)", exercise)
    spread = np.zeros((stride + 1, stride + 1))
    spread[::stride, ::stride] = x
    return [convolve([np.pad(spread, len(weight) - 1)], [weight[::-1, ::-1]], sum(given("Bias")))]


def by_hand_chain_rule(exercise, given):
    [x], [first], [second] = given("Input"), given("First weight"), given("Second weight")
    has_relu = "ReLU" in exercise.question

    def gate(hidden):
        return np.maximum(hidden, 0) if has_relu else hidden

    def loss(output):
        if has_relu:
            return ((given("Target")[0] - output) ** 2 / 2).sum()
        return (output * given("Output gradient")[0]).sum()

    hidden = first @ x.T
    assert np.array_equal(given("Hidden")[0], hidden)
    assert given("Output")[0] == second.T @ gate(hidden)
    gradients = [
        slopes(loss, given("Output")[0]),
        slopes(lambda second: loss(second.T @ gate(hidden)), second),
        slopes(lambda passed: loss(second.T @ passed), gate(hidden)),
        slopes(lambda hidden: loss(second.T @ gate(hidden)), hidden),
        slopes(lambda first: loss(second.T @ gate(first @ x.T)), first),
        slopes(lambda x: loss(second.T @ gate(first @ x.T)), x),
    ]
    return gradients if has_relu else [gradients[1], *gradients[3:]]


def by_hand_iou(exercise, given):
    """By counting squares."""
    boxes = list(exercise.givens[0].boxes.values()) or [g.values[0] for g in exercise.givens]
    if "centre" in exercise.question:
        boxes = [(x - w // 2, y - h // 2, x + w // 2, y + h // 2) for x, y, w, h in boxes]
    truth, *guesses = (set(product(range(a, c), range(b, d))) for a, b, c, d in boxes)
    counts = [(len(truth & guess), len(truth | guess)) for guess in guesses]
    return [each for both, either in counts for each in (both, either, 100 * both / either)]


def by_hand_dense_layer(exercise, given):
    steps = [given("Weights")[0] @ given("Input")[0].T + given("Biases")[0]]
    if "ReLU" in exercise.question:
        steps.append(steps[0].clip(0))
    if given("Second weights"):
        steps.append(given("Second weights")[0] @ steps[1] + given("Second biases")[0])
    return steps


def by_hand_squared_error(exercise, given):
    steps = by_hand_dense_layer(exercise, given) if given("Weights") else []
    [output], [target] = steps or given("Output"), given("Target")

    def loss(output):
        return ((target - output) ** 2).sum() / 2

    return [*steps, target - output, loss(output), slopes(loss, output)][: len(exercise.blanks)]


def by_hand_batch_normalisation(exercise, given):
    [x] = given("Batch")
    if given("Mean"):
        return [(x - given("Mean")[0]) / given("Spread")[0]]
    steps = [x.mean(), x.std(), (x - x.mean()) / x.std()]
    return steps + [steps[2] * weight + given("Bias")[0] for weight in given("Weight")]


def calculated(text):
    """The value of written sums of products."""
    terms = text.replace("(", "").replace(")", "").replace(" − ", " + −1×").replace("−", "-")
    return sum(np.prod([float(f) for f in term.split("×")]) for term in terms.split(" + "))


@pytest.mark.parametrize(("topic", "level"), list(product(TOPICS, (1, 2, 3))))
def test_answers_and_working_agree_with_plain_arithmetic(topic, level):
    by_hand, seen = globals()[f"by_hand_{topic.replace('-', '_')}"], set()
    for place in range(1, 41):
        exercise = practice.exercise([topic], level, 7, place)
        expected = by_hand(exercise, lambda title, e=exercise: grids(e.givens, title))
        for blank, values in zip(exercise.blanks, expected, strict=True):
            assert np.array_equal(blank.values, np.atleast_2d(values))
        for spot, answer in exercise.answers.items():
            working, _, result = exercise.solutions[spot].text.rpartition(" = ")
            assert calculated(result) == answer
            if re.fullmatch(r"[\d.×+−() ]+", working):
                assert calculated(working) == pytest.approx(answer)
        givens = ((grid.values.tobytes(), str(grid.boxes)) for grid in exercise.givens)
        seen.add((exercise.question, *givens))
    assert len(seen) > 25


# Pooling and weight counts rise by what must be known, not by the amount of arithmetic.
@pytest.mark.parametrize("topic", sorted(TOPICS.keys() - {"pooling", "weight-count"}))
def test_each_level_takes_more_working_than_the_one_before(topic):
    def numbers_written(level):
        exercises = [practice.exercise([topic], level, 7, place) for place in range(1, 13)]
        texts = [each.solutions[spot].text for each in exercises for spot in each.answers]
        return len(re.findall(r"\d+", " ".join(texts))) + sum(len(e.hints) for e in exercises)

    assert numbers_written(1) <= numbers_written(2) < numbers_written(3)


def test_a_filter_gradient_has_a_stride_only_where_the_question_explains_it():
    for level, place in product((1, 2, 3), range(1, 9)):
        question = practice.exercise(["filter-gradient"], level, 1, place).question
        assert ("stride 2" in question) == ("lie 2 apart" in question) == (level == 3)


def test_a_set_is_repeatable_and_topics_take_turns():
    def first(seed):
        return [practice.exercise(list(TOPICS), 2, seed, place) for place in range(1, 7)]

    assert [e.answers for e in first(3)] == [e.answers for e in first(3)]
    assert [e.answers for e in first(3)] != [e.answers for e in first(4)]
    assert len({exercise.title for exercise in first(3)}) == 6
    with pytest.raises(UserError):
        practice.exercise([], 1, 1, 1)


def marked(exercise, values):
    attempt = Attempt(exercise)
    for spot, value in zip(attempt.answers, np.ravel(values), strict=False):
        attempt.type(spot, str(value))
    attempt.check()
    return attempt


def explanations(attempt):
    return {mark.explanation for mark in attempt.marks.values() if mark.state == "wrong"}


def test_likely_mistakes_get_their_own_explanation():
    exercise = practice.exercise(["convolution"], 1, 1, 1)
    xs, [weight], [bias] = (grids(exercise.givens, name) for name in ("Input", "Filter", "Bias"))
    [flipped] = explanations(marked(exercise, convolve(xs, [weight[::-1, ::-1]], bias)))
    [unbiased] = explanations(marked(exercise, convolve(xs, [weight], 0)))
    assert "flipped" in flipped and "bias is missing" in unbiased
    assert explanations(marked(exercise, [999])) == {""}
    sizes = (practice.exercise(["output-size"], 2, 1, place) for place in range(1, 99))
    pattern = r"(\d+) high.*filters of (\d).*stride (\d) and padding (\d)"
    uneven = next(e for e in sizes if (n := read(pattern, e)) and (n[0] - n[1] + 2 * n[3]) % n[2])
    channels, height, width = uneven.answers.values()
    [rounded] = explanations(marked(uneven, [channels, height + 1, width]))
    assert "rounded up" in rounded


def test_mistakes_in_stamps_chains_and_boxes_are_named():
    def said(exercise, values):
        [words] = explanations(marked(exercise, np.concatenate([np.ravel(v) for v in values])))
        return words

    def given_in(exercise, **changed):
        return lambda title: changed.get(title) or grids(exercise.givens, title)

    for topic in ("input-gradient", "transposed-convolution"):
        exercise = practice.exercise([topic], 2, 1, 1)
        turned = given_in(exercise, Filter=[grids(exercise.givens, "Filter")[0][::-1, ::-1]])
        by_hand = globals()[f"by_hand_{topic.replace('-', '_')}"]
        assert "turned the wrong way" in said(exercise, by_hand(exercise, turned))
    chain = practice.exercise(["chain-rule"], 3, 1, 1)
    right = [grid.values for grid in chain.blanks]
    assert "output − target" in said(chain, [-values for values in right])
    assert "gradient stops" in said(chain, [*right[:3], right[2]])
    for place in range(1, 9):
        boxes = practice.exercise(["iou"], 2, 1, place)
        shared, union, percent = boxes.answers.values()
        twice = [shared, union + shared, round(100 * shared / (union + shared), 1)]
        assert "twice" in said(boxes, twice)
        assert "by 100" in said(boxes, [shared, union, percent / 100])


@pytest.mark.parametrize(("topic", "level"), list(product(TOPICS, (1, 2, 3))))
def test_every_cell_can_be_marked_wrong_and_then_right(topic, level):
    for place in range(1, 9):
        exercise = practice.exercise([topic], level, 0, place)
        right = np.array(list(exercise.answers.values()))
        assert marked(exercise, right + 1).open_spots == list(exercise.answers)
        assert marked(exercise, right).solved


def test_numbers_as_people_type_them_and_shown_cells_do_not_count():
    attempt = Attempt(practice.exercise(["update"], 1, 1, 1))
    spots = list(attempt.answers)
    forms = ["{}", " {},0 ", "{}.", "{}0/10"]
    for spot, form in zip(spots, forms, strict=False):
        attempt.type(spot, form.format(attempt.answers[spot]).replace("-", "−"))
    attempt.type(spots[-1], "two")
    attempt.check()
    assert [mark.state for mark in attempt.marks.values()] == ["right"] * 4 + ["unreadable"]
    attempt.show(Spot("New bias"))
    assert not attempt.open_spots and not attempt.solved


@pytest.mark.parametrize("level", [1, 2, 3])
def test_the_bench_shows_the_exercises_own_numbers_and_can_undo_it(level):
    bench = Workbench(commands.first_setup(cnnviz.load("digits")))
    before = bench.setup
    for topic in TOPICS.keys() - {"output-size", "weight-count"}:
        exercise = practice.exercise([topic], level, 1, 1)
        if topic in ("update", "iou", "squared-error", "batch-normalisation"):
            assert exercise.stage is None
            continue
        assert put_on_bench(bench, exercise.stage) == "explore"
        trace, answers = bench.story.trace, list(exercise.answers.values())
        if topic == "filter-gradient":
            assert bench.frame.segment.topic.scene == "filter gradient"
            assert trace["conv"].param_grads["weight"].ravel().tolist() == answers[:-1]
        elif topic in ("input-gradient", "chain-rule"):
            assert trace.input_grad.ravel().tolist() == answers[-trace.input.size :]
        elif topic == "dense-layer":
            assert [value for layer in list(trace)[1:] for value in layer.output] == answers
        else:
            assert trace.output.ravel().tolist() == answers
        bench.undo()
        assert bench.setup is before
