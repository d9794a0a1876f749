"""The close-up in any of its modes, scaled to whatever room it is given."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from cnnviz.core.tasks import Detection
from cnnviz.paint.canvas import LARGE, Canvas, text_width
from cnnviz.paint.deep_map import MAP_SENTENCE, draw_deep_map
from cnnviz.paint.scales import Scales
from cnnviz.paint.scenes import (
    detection,
    detects,
    draw_arithmetic,
    fool,
    nudge,
    segmentation,
    skips,
    suppression,
    texts,
    why,
    word_answers,
)
from cnnviz.story import captions
from cnnviz.story.frame import Frame
from cnnviz.story.numbers import hiding_specks
from cnnviz.workbench.explore.bench import Mode
from cnnviz.workbench.explore.questions import Answer
from cnnviz.workbench.explore.questions.detects import DetectsAnswer
from cnnviz.workbench.explore.questions.fool import FoolAnswer
from cnnviz.workbench.explore.questions.mapping import MapAnswer
from cnnviz.workbench.explore.questions.nudge import NudgeAnswer
from cnnviz.workbench.explore.questions.spots import SpotAnswer
from cnnviz.workbench.explore.questions.why import WhyAnswer
from cnnviz.workbench.explore.questions.words import LikesAnswer, WordsAnswer

TITLES = {
    "nudge": "Check by nudging",
    "why": "Why this answer?",
    "fool": "Fool it",
    "detects": "What does it detect?",
    "map": "Map of deep features",
    "scores": "Scores",
    "suppression": "Non-maximum suppression",
    "skips": "The U and its skips",
}

# Scenes are laid out for at least the first size. Given more than the second, they are enlarged.
SMALLEST = (820, 200)
ROOMY = (1130, 290)


class Words(NamedTuple):
    title: str
    whereabouts: str
    sentence: str
    # What the scene is about. It comes before the whereabouts, if there is room for only one.
    question: str = ""


MAP_WORDS = Words(TITLES["map"], "the ring is your input", MAP_SENTENCE)


def draw_heading(canvas: Canvas, rect: QRectF, words: Words, phase: str) -> None:
    """The title, then as many whole phrases as there is room for."""
    end = canvas.text(rect, words.title, LARGE, canvas.theme.of_phase(phase), True, "left").right()
    for phrase, colour in ((words.question, None), (words.whereabouts, canvas.theme.muted)):
        rest = QRectF(QPointF(end + 12, rect.top() + 1), rect.bottomRight())
        if phrase and text_width(phrase) <= rest.width():
            end = canvas.text(rest, phrase, colour=colour, align="left").right()


def zoom_for(width: float, height: float, roomy: tuple[int, int] = ROOMY) -> float:
    if height > 0.55 * width:
        roomy = SMALLEST  # A scene alone in a tall panel is as large as it can be.
    shrunk = min(width / SMALLEST[0], height / SMALLEST[1])
    return max(0.05, shrunk) if shrunk < 1 else max(1, min(width / roomy[0], height / roomy[1]))


def draw_closeup(
    canvas: Canvas,
    rect: QRectF,
    frame: Frame,
    scales: Scales,
    mode: Mode = "arithmetic",
    answer: Answer | None = None,
) -> None:
    """The rect is at least SMALLEST. An answer is drawn in place of the step."""
    canvas.obstacles.clear()  # Any from before are in other units.
    if mode == "code" and answer is None:
        texts.draw_code_view(canvas, rect, frame)
        return
    spare = max(0, rect.height() - 0.31 * rect.width()) / 2
    whole, rect = rect, rect.adjusted(0, spare, 0, -spare)
    match answer:
        case NudgeAnswer():
            nudge.draw_nudge(canvas, rect, answer)
        case WhyAnswer():
            why.draw_why(canvas, whole, answer, scales, frame.focus.raw_cells)
        case WordsAnswer():
            word_answers.draw_why(canvas, rect, answer, frame.trace)
        case LikesAnswer():
            word_answers.draw_likes(canvas, rect, answer)
        case DetectsAnswer():
            detects.draw_detects(canvas, whole, answer, scales)
        case FoolAnswer():
            fool.draw_fool(canvas, whole, answer, scales)
        case MapAnswer():
            draw_deep_map(canvas, whole, answer.deep_map, answer.choices, frame.trace)
        case SpotAnswer() if mode == "suppression":
            suppression.draw_suppression(canvas, whole, scales, answer.step, answer.spot)
        case SpotAnswer() if mode == "skips":
            skips.draw_skips(canvas, whole, frame.story, scales)
        case SpotAnswer() if isinstance(frame.trace.network.task, Detection):
            detection.draw_scores(canvas, whole, frame.story, scales, answer.spot)
        case SpotAnswer():
            segmentation.draw_pixels(canvas, whole, frame.story, scales, answer.spot)
        case None:
            with hiding_specks(frame.story.hides_specks):
                if mode == "formula":
                    texts.draw_formula_view(canvas, rect, frame)
                else:
                    draw_arithmetic(canvas, rect, frame, scales)


def words_for(frame: Frame, mode: Mode = "arithmetic", answer: Answer | None = None) -> Words:
    network = frame.trace.network
    match answer:
        case NudgeAnswer():
            sentence = nudge.nudge_sentence(answer)
            if frame.trace.loss is None:
                sentence += " The loss here is Σ output × the gradient that it was given."
            return Words(TITLES["nudge"], str(answer.nudge.cell), sentence)
        case WhyAnswer():
            subject = why.why_subject(answer, network)
            title = "Why this one?" if isinstance(answer.label, tuple) else TITLES["why"]
            return Words(title, subject, why.why_sentence(answer, network))
        case FoolAnswer():
            subject = fool.fool_subject(answer, network)
            return Words(TITLES["fool"], subject, fool.fool_sentence(answer, network))
        case WordsAnswer():
            return Words(TITLES["why"], "", word_answers.why_sentence(answer, frame.trace))
        case LikesAnswer():
            return Words(
                TITLES["detects"], detects.detects_subject(answer, network), word_answers.LIKES
            )
        case DetectsAnswer():
            subject = detects.detects_subject(answer, network)
            return Words(TITLES["detects"], subject, detects.detects_sentence(answer, network))
        case MapAnswer():
            return MAP_WORDS
        case SpotAnswer() if mode == "suppression":
            subject = suppression.suppression_subject(frame.trace, answer.step)
            return Words(
                TITLES[mode], subject, suppression.suppression_sentence(frame.trace, answer.step)
            )
        case SpotAnswer() if mode == "skips":
            return Words(TITLES[mode], "", skips.skips_sentence(frame.story))
        case SpotAnswer() if isinstance(network.task, Detection):
            return Words("The grid of scores", "", detection.SCORES)
        case SpotAnswer():
            return Words("A class for each pixel", "", segmentation.pixels_sentence(frame.story))
    if mode in TITLES:
        return Words(TITLES[mode], "", "")
    note = captions.code_note(frame) if mode == "code" else ""
    sentence = note or captions.sentence(frame)
    return Words(
        captions.title(frame), captions.whereabouts(frame), sentence, captions.question(frame)
    )
