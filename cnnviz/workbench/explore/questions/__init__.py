"""Questions about a pass that take a while to answer, a module for each."""

from cnnviz.errors import UserError
from cnnviz.story.frame import Frame
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.inquiry import Inquiry
from cnnviz.workbench.explore.questions.detects import (
    DetectsAnswer,
    detects_question,
    filter_target,
    liveliest_channel,
)
from cnnviz.workbench.explore.questions.fool import FoolAnswer, fool_question
from cnnviz.workbench.explore.questions.mapping import MapAnswer
from cnnviz.workbench.explore.questions.nudge import NudgeAnswer, ask_nudge, nudge_target
from cnnviz.workbench.explore.questions.searching import Part, Question, Search
from cnnviz.workbench.explore.questions.spots import SPOT_MODES, SpotAnswer, spot_question
from cnnviz.workbench.explore.questions.why import WhyAnswer, why_question
from cnnviz.workbench.explore.questions.words import WordsAnswer, likes_question, words_question
from cnnviz.workbench.explore.setup import Setup

__all__ = ["Answer", "filter_target", "nudge_target", "question_for"]

Answer = NudgeAnswer | DetectsAnswer | WhyAnswer | FoolAnswer | WordsAnswer | MapAnswer | SpotAnswer


def question_for(setup: Setup, frame: Frame, place: Place) -> Question[Answer | None] | None:
    """None for a mode that asks nothing of a pass. Raises UserError if it cannot be asked here."""
    trace, mode, inquiry = frame.trace, place.mode, place.inquiry or Inquiry()
    vocabulary = trace.network.preparation and trace.network.preparation.text
    if mode == "nudge":
        cell = nudge_target(frame)
        if cell is None:
            raise UserError("Click a weight, a bias or a pixel first.")
        search = Search(
            "nudge",
            (frame.story, cell),
            "Nudging",
            lambda _, progress, __: ask_nudge(frame.story, cell, progress),
        )
        return Question(_nudged, (search,))
    if mode == "detects":
        has_stepped = place.address != Place().address
        target = filter_target(frame, only_focus=not has_stepped) or liveliest_channel(trace)
        if target is None:
            raise UserError("Click a filter or one of its maps first.")
        if vocabulary:
            return likes_question(setup.network, vocabulary, trace.input, *target)
        return detects_question(setup, trace, *target, inquiry.pictures)
    if mode in SPOT_MODES:
        return spot_question(trace.network, mode, inquiry)
    if mode not in ("why", "fool"):
        return None
    inquiry = inquiry.within(trace.network.class_count)
    if mode == "why" and vocabulary:
        return words_question(trace, inquiry)
    return (why_question if mode == "why" else fool_question)(trace, inquiry)


def _nudged(is_whole: bool, nudge: Part[NudgeAnswer] = None) -> NudgeAnswer | None:
    return nudge if isinstance(nudge, NudgeAnswer) else None
