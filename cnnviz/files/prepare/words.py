"""From a text to a row of numbers: tokenising it into words, and looking each of them up."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.core.preparation import FIRST_WORD, NO_WORD, UNKNOWN_WORD, Vocabulary

MOST_WORDS = 10_000
# Chinese and Japanese have no spaces, so each sign counts as a word.
SIGN = "\u3040-\u30ff\u3400-\u9fff"
# With the marks that Arabic, Hebrew, Indian scripts and Thai put on letters.
LETTER = rf"(?:[^\W_{SIGN}]|[\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0e4e])"
# Compiled when it is first used, as that takes a while.
WORD = rf"[{SIGN}]|{LETTER}+(?:'{LETTER}+)*"
APOSTROPHES = str.maketrans("’‘ʼ`´", "'''''", "\u00ad\u200b\u200c\u200d\ufeff")
# Reviews that were copied from the web have these between their paragraphs.
LINE_BREAK = re.compile(r"<br\s*/?>")


def words_in(text: str) -> list[str]:
    """In small letters and without punctuation. An apostrophe inside a word stays."""
    plain = unicodedata.normalize("NFKC", text.translate(APOSTROPHES)).lower()
    return re.findall(WORD, LINE_BREAK.sub(" ", plain))


def vocabulary_of(texts: Iterable[Sequence[str]]) -> Vocabulary:
    """The commonest words first. Among many, one that only a single text has is left out: it
    could only be learned by heart, and the network has to meet unknown words in training."""
    counts = Counter(word for words in texts for word in set(words))
    words = sorted(counts, key=lambda word: (-counts[word], word))
    repeated = sum(count > 1 for count in counts.values())
    return Vocabulary(tuple(words[: min(max(repeated, MOST_WORDS // 10), MOST_WORDS)]))


def numbered(texts: Sequence[Sequence[str]], vocabulary: Vocabulary, length: int) -> Array:
    """Each text's first words as numbers: float32, (N, 1, 1, length)."""
    numbers = _numbers(vocabulary)
    rows = np.full((len(texts), 1, 1, length), NO_WORD, np.float32)
    for row, words in zip(rows[:, 0, 0], texts, strict=True):
        row[: len(words)] = [numbers.get(word, UNKNOWN_WORD) for word in words[:length]]
    return rows


@lru_cache(maxsize=4)
def _numbers(vocabulary: Vocabulary) -> dict[str, int]:
    return {word: number for number, word in enumerate(vocabulary.words, FIRST_WORD)}
