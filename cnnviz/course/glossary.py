"""The course's terms, each with a sentence that explains it."""

import re
import tomllib
from functools import cache
from typing import NamedTuple

from cnnviz.course.lesson import course_folder


class Term(NamedTuple):
    name: str
    meaning: str


@cache
def glossary() -> dict[str, Term]:
    """By each spelling, in lower case. In the file, a term's spellings are joined by |."""
    table = tomllib.loads((course_folder() / "glossary.toml").read_text(encoding="utf-8"))
    return {
        spelling.lower(): Term(spellings.split("|")[0], meaning)
        for spellings, meaning in table.items()
        for spelling in spellings.split("|")
    }


@cache
def term_pattern() -> re.Pattern[str]:
    """Its first group is a key of the glossary, but for case and line breaks."""
    longest_first = sorted(glossary(), key=len, reverse=True)
    spellings = "|".join(r"\s".join(map(re.escape, s.split())) for s in longest_first)
    return re.compile(rf"(?<![\w-])({spellings})(?:e?s)?(?![\w-])", re.IGNORECASE | re.ASCII)


def term_of(found: re.Match[str]) -> Term:
    return glossary()[" ".join(found[1].lower().split())]
