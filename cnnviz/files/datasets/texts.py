"""A data set of texts: tables, a file of lines for each class, or a subfolder for each class."""

import hashlib
import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cnnviz import limits
from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.data import DataSet, LeftOut, Split
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.datasets.layout import read_layout
from cnnviz.files.datasets.listing import Files, Parts, shown, skipping
from cnnviz.files.datasets.splitting import check_size, named_role, roles_of, spelled_as, split_data
from cnnviz.files.datasets.tables import is_table
from cnnviz.files.datasets.text_tables import NotTexts, read_text_table
from cnnviz.files.datasets.varying import varied_texts
from cnnviz.files.ordering import natural_order
from cnnviz.files.pictures import is_hidden
from cnnviz.files.prepare.words import numbered, vocabulary_of, words_in
from cnnviz.files.storage.reading import as_text

ABOUT_THE_SET = re.compile(r"\b(read.?me|licen[cs]e|citation|copying|changelog|notice)\b", re.I)
SHORT_NAMES = {"neg": "negative", "pos": "positive"}
# Pang and Lee's sentences. They are older than UTF-8's rule, and every tenth is for the test.
POLARITY = ("rt-polarity.neg", "rt-polarity.pos")
SHORTEST, LONGEST = 8, 256


class Example(NamedTuple):
    class_name: str
    words: list[str]
    for_test: bool


@dataclass
class TextReader:
    """Gathers a set's texts, and the account of how they were read."""

    files: Files
    progress: Progress
    examples: list[Example] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    size: int = 0

    def content(self, path: Parts) -> str:
        self.progress(0)
        with self.files.unpacked(path) as file:
            content = file.read(limits.TEXT_SET_BYTES - self.size + 1)
        self.size += len(content)
        if self.size > limits.TEXT_SET_BYTES:
            most = limits.TEXT_SET_BYTES // 1024**2
            raise UserError(f"it has more than the limit of {most} MiB of text.")
        try:
            return content.decode("latin-1" if path[-1] in POLARITY else "utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError(
                f"{as_text(path[-1])} is not UTF-8 text. Save it again with UTF-8 as the encoding."
            ) from error

    def add(self, class_name: str, text: str, for_test: bool) -> None:
        if len(self.examples) % 1000 == 0:
            self.progress(0)
        self.examples.append(Example(class_name, words_in(text)[: LONGEST + 1], for_test))

    def add_splits(self, splits: dict[str, list[tuple[str, str]]]) -> None:
        """Each is a list of classes with their texts."""
        roles, sentence = roles_of({name: len(rows) for name, rows in splits.items()}, "text")
        self.notes += [sentence] * (len(splits) > 1)
        self.left_out += skipping("beside the splits", [(n,) for n in splits if n not in roles])
        known = sorted({own for n in roles if roles[n] != "test" for own, _ in splits[n] if own})
        for name, role in roles.items():
            names = sorted({own for own, _ in splits[name] if own})
            pairs = spelled_as(known, names, name, "text")
            for own, text in splits[name]:
                self.add(pairs.get(own, own), text, role == "test")

    def add_tables(self) -> None:
        splits, doubt = {}, None
        for path in filter(is_table, self.files.paths):
            try:
                splits[shown(path)], note = read_text_table(self.content(path))
                self.notes += [note] * (note not in self.notes)
            except NotTexts as error:
                doubt = error
                self.left_out += skipping("of no table of labelled texts", [path])
        if doubt and not splits:
            raise doubt
        self.add_splits(splits)

    def add_files_of_lines(self, paths: list[Parts]) -> None:
        """The class is the part of the path in which the files differ."""
        self.notes.append("Each file is a class, and each of its lines a text.")
        by_split: dict[str, list[Parts]] = {}
        for path in paths:
            by_split.setdefault(_split_of(path), []).append(path)
        splits: dict[str, list[tuple[str, str]]] = {split: [] for split in by_split}
        for split, own in by_split.items():
            for path, class_name in zip(own, _class_names(own), strict=True):
                lines = re.split(r"\r\n?|\n", self.content(path))
                splits[split] += [(class_name, line) for line in lines if line.strip()]
        if tuple(path[-1] for path in paths) != POLARITY:
            self.add_splits(splits)
            return
        self.notes.append("Every tenth line is for the test.")
        (whole,) = splits.values()
        for _, rows in itertools.groupby(whole, key=lambda row: row[0]):
            for line, (class_name, text) in enumerate(rows, 1):
                self.add(class_name, text, line % 10 == 0)

    def add_folders(self) -> None:
        layout = read_layout(self.files.paths, is_text, "text")
        self.left_out, self.notes = layout.left_out, [*layout.notes, "Each file is one text."]
        for path, class_name, for_test in layout.files:
            self.add(SHORT_NAMES.get(class_name, class_name), self.content(path), for_test)


def is_text(path: Parts) -> bool:
    has_suffix = path[-1].lower().endswith((".txt", ".text", ".pos", ".neg"))
    return has_suffix and not (is_hidden(path) or ABOUT_THE_SET.search(path[-1]))


def from_texts(
    name: str,
    files: Files,
    shape: Shape | None,
    preparation: Preparation | None,
    progress: Progress,
) -> DataSet:
    reader, texts = TextReader(files, progress), list(filter(is_text, files.paths))
    folders = Counter(path[:-1] for path in texts)
    if any(map(is_table, files.paths)) and len(folders) < 2:
        reader.add_tables()
    elif len(folders) == 1 or max(folders.values()) == 1 or all(map(_is_split, folders)):
        reader.add_files_of_lines(texts)
    else:
        reader.add_folders()
    examples, left_out = reader.examples, reader.left_out
    for reason, is_kept in (
        ("with no class", lambda each: each.class_name),
        ("with no words", lambda each: each.words),
    ):
        count, examples = len(examples), list(filter(is_kept, examples))
        left_out += [LeftOut(reason, count - len(examples))] * (count > len(examples))
    return _data_set(name, examples, shape, preparation, left_out, reader.notes)


def _data_set(
    name: str,
    examples: list[Example],
    shape: Shape | None,
    preparation: Preparation | None,
    left_out: list[LeftOut],
    notes: list[str],
) -> DataSet:
    """The split comes first, as the vocabulary must not know the test's words."""
    spellings = Counter(each.class_name for each in examples)
    usual = {own.casefold(): own for own, _ in reversed(spellings.most_common())}
    classes = tuple(sorted(usual.values(), key=natural_order))
    units = {own: classes.index(usual[own.casefold()]) for own in spellings}
    digests = [hashlib.sha256(" ".join(each.words).encode()).digest() for each in examples]
    data = split_data(
        name,
        classes,
        Split(
            np.arange(len(examples)), np.array([units[e.class_name] for e in examples], np.int64)
        ),
        Preparation(text=vocabulary_of(())),
        for_test=np.array([each.for_test for each in examples], bool),
        digests=digests,
        checksums=np.array([int.from_bytes(each[:4]) for each in digests]),
        left_out=left_out,
        notes=notes,
    )
    train, test = ([examples[n].words for n in part.pictures] for part in (data.train, data.test))
    vocabulary = (preparation and preparation.text) or vocabulary_of(train)
    usual_length = np.percentile([len(words) for words in train], 99)
    length = shape[-1] if shape else min(SHORTEST * math.ceil(usual_length / SHORTEST), LONGEST)
    check_size(4 * length * len(examples))
    longer = sum(len(each.words) > length for each in examples)
    how = f"The first {length} words of each text are read; {longer:,} texts have more."
    rows = numbered(train, vocabulary, length)
    return replace(
        data,
        train=Split(rows, data.train.labels),
        variation=partial(varied_texts, rows),
        test=Split(numbered(test, vocabulary, length), data.test.labels),
        preparation=Preparation(text=vocabulary),
        notes=(*data.notes, f"The vocabulary has {len(vocabulary.words):,} words. {how}"),
    )


def _is_split(folder: Parts) -> bool:
    return bool(folder and named_role(folder[-1]))


def _split_of(path: Parts) -> str:
    """As in test/positive.txt, positive/test.txt or test.pos."""
    words = re.split(r"[\W_]+", " ".join(path[-2:]).lower())
    return next((word for word in words[::-1] if word in ("train", "test", "val", "dev")), "train")


def _in_common(lists: list[list[str]]) -> int:
    """How many words they all begin with."""
    return len(list(itertools.takewhile(lambda at: len(set(at)) == 1, zip(*lists, strict=False))))


def _class_names(paths: list[Parts]) -> list[str]:
    """Each path, without the words at its start and its end that all the others have too."""
    words = [re.split(r"(?<=[/._-])|(?=[/._-])", shown(path)) for path in paths]
    if len(words) == 1:
        return [paths[0][-1].rpartition(".")[0]]
    start = _in_common(words)
    end = _in_common([each[start:][::-1] for each in words])
    names = ["".join(each[start : len(each) - end]).split("/")[0] for each in words]
    return [SHORT_NAMES.get(name, name) for name in names]
