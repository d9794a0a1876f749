"""The checker's tests of a step that need no window. Each raises at the words to blame."""

import re

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.course.lessons.claims import QUOTE, Claim, are_near, fill_readings
from cnnviz.course.lessons.errors import WordsError, caused_by
from cnnviz.course.lessons.lesson import Lesson, Step
from cnnviz.course.lessons.loading import shaped
from cnnviz.course.lessons.names import tensors_by_name
from cnnviz.course.lessons.schema import LessonQuestion, WrongTurn
from cnnviz.course.lessons.sheets import tensors_on
from cnnviz.course.lessons.state import State
from cnnviz.course.lessons.visit import Visit
from cnnviz.errors import UserError

# Besides the one that is played, a step with fresh numbers is tried with these.
SEEDS = range(1, 6)
DECIMALS = {"one": 1, "two": 2, "three": 3, "1": 1, "2": 2, "3": 3}


def texts_of(step: Step) -> list[str]:
    """What an exercise may say about the stage as it is at first."""
    exercise = step.exercise
    texts = [exercise.ask, *exercise.hints] if exercise else []
    if isinstance(exercise, LessonQuestion):
        texts += [slip.say for slip in exercise.wrong]
        texts += [text for choice in exercise.choices for text in (choice.text, choice.say)]
    return texts


def checked_text(text: str, state: State, lesson: Lesson) -> str:
    """The text with its readings filled in. Its claims must hold."""
    text = fill_readings(text, state, lesson, check_claims=True)
    prose = re.sub(r"\$+[^$]*\$+|`+[^`]*`+", "", text)  # Without formulas and code.
    if found := re.search(r"\{\{.*", prose):
        raise WordsError(found[0][:6], "this {{ is not closed with }} on the same line.")
    if found := re.search(r"^##[^#\s].*", prose, re.MULTILINE):
        raise WordsError(found[0], "a step's title needs a space after its ##.")
    return text


def check_quotes_are_shown(visit: Visit) -> None:
    """A sheet must hold each array from which its step's text quotes a number."""
    state = visit.start
    tensors = tensors_by_name(state.architecture) if state.view == "sheet" else {}
    shown = tensors_on(state, visit.lesson)
    for quote in QUOTE.finditer(visit.step.text):
        name = re.split(r"[\[=<>!]| as ", quote[1])[0].strip()
        if name in tensors and tensors[name] not in shown:
            raise WordsError(quote[0], f"the text quotes {name}, which the sheet lacks.")


def check_other_draws(lesson: Lesson, number: int) -> None:
    """Fresh numbers must give an answer that can be typed, whatever the seed."""
    step = lesson.steps[number]
    for seed in SEEDS if step.fresh else ():
        with step.exercise_source.locating_errors():
            visit = Visit(lesson, number, seed=seed)
            if visit.question and visit.answer is not None:
                _check_can_be_typed(visit.answer, visit.question)


def recorded_answer(visit: Visit) -> Array:
    """What the lesson writes after its answer's =, which must be the engine's; or else that."""
    question, answer = visit.question, visit.answer
    assert question and answer is not None
    if isinstance(question.answer, str) and "=" in question.answer:
        with caused_by("answer ="):
            claim = Claim.parse(question.answer)
            claim.require(visit.end, visit.lesson, question.within)
            written = np.asarray(claim.right_value(visit.end, visit.lesson))
            # Maps on the sheet are typed one below another.
            is_stack = written.size == answer.size
            answer = written.reshape(answer.shape) if is_stack else shaped(written, answer.shape)
    _check_can_be_typed(answer, question)
    return answer


def check_wrong_turn(wrong_turn: WrongTurn, visit: Visit, solved: State) -> None:
    """A misspelt reading would never hold. A sound one is known at the start or at the end."""

    def read_in(state: State) -> None:
        for claim in wrong_turn.when:
            with caused_by(claim):
                Claim.parse(claim).holds(state, visit.lesson)
        fill_readings(wrong_turn.say, state, visit.lesson)

    try:
        read_in(visit.start)
    except UserError:
        read_in(solved)


def loose_marking(step: Step) -> list[str]:
    """A warning if a question asks for so many decimals, and accepts the next number along."""
    question = step.exercise
    found = re.search(rf"({'|'.join(DECIMALS)}) decimal", step.wording)
    if isinstance(question, LessonQuestion) and found:
        half = 0.5 * 10 ** -DECIMALS[found[1]]
        if question.within > half * 1.001:
            return [f"“{step.title}” accepts wrongly rounded answers. Use within = {half:g}."]
    return []


def _check_can_be_typed(answer: Array, question: LessonQuestion) -> None:
    if not are_near(answer.round(4), answer, question.within).all():
        cause = "the answer has too many decimals to type. Add a key such as within = 0.005."
        raise WordsError("answer =", cause)
