"""A learner's answer, as people type it."""

import re

from cnnviz.story.numbers import parse_number

THOUSANDS = re.compile(r"[-−]?[1-9]\d{0,2}([,'’\s]\d{3})+")


def parse_answer(text: str, expected: float) -> float:
    """What is expected settles the doubts: 1,625 may be a count or a decimal, and 50% a share."""
    text = re.sub(r"^\((.*)\)$", r"\1", text.strip())  # Worked solutions write (−1).
    text = re.sub(r"^([-−–])\s+", r"\1", text)  # As in − 1.
    is_whole = expected % 1 == 0
    if text.endswith("%"):
        percentage = parse_number(text.removesuffix("%"))
        return percentage / 100 if abs(expected) <= 1 else percentage
    if is_whole and abs(expected) >= 100 and THOUSANDS.fullmatch(text):
        return parse_number(re.sub(r"[,'’\s]", "", text))
    if not is_whole and re.fullmatch(r"\D?\d+,\d+", text):
        return parse_number(text.replace(",", "."))
    return parse_number(text)
