"""What Explore offers for each kind of network: its input page, its answer, and its questions.

In the first two tables, the first row that suits the setup is used. Pages are made when needed.
"""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from cnnviz.core.analysis.bottleneck import is_autoencoder
from cnnviz.core.analysis.scores import reads_words
from cnnviz.core.analysis.spots import detects, has_spots, segments
from cnnviz.core.preparation import HANDWRITING, medium_of
from cnnviz.files.prepare.strokes import WIDE_PAD, pad_of
from cnnviz.gui.explore.code_panel import CodePanel
from cnnviz.gui.explore.found_panel import FoundPanel
from cnnviz.gui.explore.input_page import InputPage
from cnnviz.gui.explore.prediction import Prediction
from cnnviz.gui.explore.sandbox_page import SandboxPage
from cnnviz.gui.explore.sound_page import SoundPage
from cnnviz.gui.explore.text_page import TextPage
from cnnviz.gui.session import Session
from cnnviz.paint.overview.answer import answer_names
from cnnviz.workbench.explore.bench import Mode
from cnnviz.workbench.explore.questions.spots import is_u_net
from cnnviz.workbench.explore.setup import Setup

# It is asked again only when the setup's `kind` changes.
Suits = Callable[[Setup], bool]
Make = Callable[[Session], QWidget]


class InputKind(NamedTuple):
    """The page on which the user gives the input."""

    suits: Suits
    make: Make
    # The title of its tab, and the tab's tooltip.
    tab: tuple[str, str]
    # Above it on the first screen.
    invitation: str = ""
    # Only a picture can be moved, and has "What the network sees".
    is_picture: bool = True
    # How much wider than usual the sidebar is: on the first screen, and beside a close-up.
    widths: tuple[float, float] = (1, 1)


class AnswerKind(NamedTuple):
    """The panel below the input. One that is a `SidebarPanel` is told how much to show."""

    suits: Suits
    make: Make


class QuestionButton(NamedTuple):
    """A button below the answer, which puts the close-up into one of its modes."""

    title: str
    tip: str
    mode: Mode
    suits: Suits
    # Its answer takes the overview's room too.
    is_large: bool = False


def classifies(setup: Setup) -> bool:
    return bool(answer_names(setup.network)) and not setup.sandbox


def _can_be_fooled(setup: Setup) -> bool:
    return classifies(setup) and not (_hears(setup) or reads_words(setup.network.architecture))


def _reads_digits(setup: Setup) -> bool:
    return "".join(setup.network.classes) == "0123456789" or (
        _rebuilds(setup) and setup.network.preparation == HANDWRITING
    )


def _hears(setup: Setup) -> bool:
    return medium_of(setup.network.preparation) == "sound"


def _hears_digits(setup: Setup) -> bool:
    return _hears(setup) and _reads_digits(setup)


def _reads(setup: Setup) -> bool:
    return medium_of(setup.network.preparation) == "text"


def _rebuilds(setup: Setup) -> bool:
    return is_autoencoder(setup.network) and not setup.sandbox


def _can_be_mapped(setup: Setup) -> bool:
    return (classifies(setup) or _rebuilds(setup)) and not (_hears(setup) or _reads(setup))


def _detects(setup: Setup) -> bool:
    return detects(setup.network)


def _segments(setup: Setup) -> bool:
    return segments(setup.network)


def _has_spots(setup: Setup) -> bool:
    return has_spots(setup.network)


def _reads_lines(setup: Setup) -> bool:
    return pad_of(setup.network.preparation) == WIDE_PAD


def _keeps_scale(setup: Setup) -> bool:
    return _has_spots(setup) and bool(setup.network.preparation and setup.network.preparation.scale)


def _has_filters(setup: Setup) -> bool:
    return any(layer.has_filters for layer in setup.network.layers) and not setup.sandbox


DRAW = "Draw", "Draw or open the input"
SOUND = "Sound", "Record or open the input"
INPUTS = (
    InputKind(lambda setup: bool(setup.sandbox), SandboxPage, ("Sandbox", "Its parts and sizes")),
    InputKind(_hears_digits, SoundPage, SOUND, "Say a digit", is_picture=False),
    InputKind(_hears, SoundPage, SOUND, "Record or open a sound", is_picture=False),
    InputKind(_reads, TextPage, ("Text", "Type or open the input"), "Type a sentence", False),
    InputKind(_reads_lines, InputPage, DRAW, "Write a number here", widths=(1.65, 1.1)),
    InputKind(
        _keeps_scale,
        InputPage,
        ("Picture", "Open the input, and choose a part of it"),
        "Drop a picture of any size",
        widths=(1.25, 1),
    ),
    InputKind(_reads_digits, InputPage, DRAW, "Draw a digit here"),
    InputKind(lambda _: True, InputPage, DRAW, "Open a picture, or draw"),
)
ANSWERS = (
    AnswerKind(classifies, Prediction),
    AnswerKind(_rebuilds, CodePanel),
    AnswerKind(_has_spots, FoundPanel),
)
QUESTIONS = (
    QuestionButton(
        "Grid of scores",
        "What each cell of the last grid sees, and its box (G)",
        "scores",
        _detects,
        True,
    ),
    QuestionButton(
        "Suppression",
        "From every candidate box to the answer, by IoU (X)",
        "suppression",
        _detects,
        True,
    ),
    QuestionButton(
        "Each pixel",
        "Truth against answer, and a pixel's softmax and loss (G)",
        "scores",
        _segments,
        True,
    ),
    QuestionButton(
        "The U",
        "The maps shrinking and growing, and the skips across (U)",
        "skips",
        lambda setup: is_u_net(setup.network),
        True,
    ),
    QuestionButton(
        "Why this one?", "What led to the chosen box or pixel (W)", "why", _has_spots, True
    ),
    QuestionButton("Why?", "Which parts of the input led to this answer (W)", "why", classifies),
    QuestionButton(
        "Fool it", "Change the input a little, and so the answer (I)", "fool", _can_be_fooled
    ),
    QuestionButton(
        "What it looks for",
        "The pictures that excite a filter most. Click any map to choose the filter (D)",
        "detects",
        _has_filters,
    ),
    QuestionButton(
        "How it sorts",
        "A map of many pictures, which each stage sorts further into groups (M)",
        "map",
        _can_be_mapped,
    ),
)


def input_kind(setup: Setup) -> InputKind:
    return next(kind for kind in INPUTS if kind.suits(setup))


def questions_for(setup: Setup) -> dict[Mode, QuestionButton]:
    return {question.mode: question for question in QUESTIONS if question.suits(setup)}


def is_question(mode: Mode) -> bool:
    return any(question.mode == mode for question in QUESTIONS)
