"""CSV tables with a text and its class in each row."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from cnnviz.core.pairing import listed
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Files, Parts
from cnnviz.files.datasets.tables import (
    DELIMITERS,
    FEWEST_PIXELS,
    LONGEST_LINE,
    MISSING,
    NUMBER_HEADING,
    SURVEYED_ROWS,
    TableRow,
)

CLASS_HEADING = re.compile(r"labels?|class(es)?|target|y|sentiment|category|polarity|topic", re.I)
TEXT_HEADING = re.compile(r"text|sentence|review|message|tweet|comment|phrase|content|body", re.I)
LETTER = re.compile(r"[^\W\d_]")
WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0*)?")
LONGEST_CLASS_NAME = 40
NO_TEXTS = "it has no rows of pixels or of text. Each row should be a label, and one of those."

csv.field_size_limit(max(csv.field_size_limit(), 1024**2))


class NotTexts(UserError):
    """A table of something else."""


def holds_texts(files: Files, path: Parts) -> bool:
    """Whether most of a table's first lines have words, and are not mostly numbers."""
    with files.unpacked(path) as file:
        start = file.read(LONGEST_LINE // 16).decode(errors="replace")
    lines = [line for line in start.splitlines() if any(map(str.isalnum, line))][:20]
    is_wordy = [
        len(re.findall(r"\d+", line)) < FEWEST_PIXELS and bool(LETTER.search(line))
        for line in lines
    ]
    return 2 * sum(is_wordy) > len(lines)


def read_text_table(content: str) -> tuple[list[tuple[str, str]], str]:
    """Each row's class, which may be empty, and its text; and a sentence on how they were found."""
    delimiter, width = max(
        ((each, _usual_width(content, each)) for each in DELIMITERS + "|"),
        key=lambda choice: choice[1][::-1],
    )
    try:
        rows = _body(list(_rows(content, delimiter)), width[0])
    except csv.Error as error:
        raise UserError(f"it is not a well-formed table: {error}.") from error
    if len(rows) < 2 or not width[0]:
        raise NotTexts(NO_TEXTS)
    headings = rows.pop(0).cells if _is_header(rows) else None
    rows = [row for row in rows if row.cells != headings]
    cells = [(row.cells + [""] * width[0])[: width[0]] for row in rows]
    text, label = _columns(headings, list(zip(*cells[: 10 * SURVEYED_ROWS], strict=True)))
    for row in rows:
        if len(row.cells) > max(width[0], len(headings or ())):
            raise UserError(
                f"line {row.line} has {len(row.cells)} cells, and not {width[0]}. Put a text that "
                f"holds {delimiter!r} in quotation marks."
            )
    called = [repr(headings[n]) if headings and headings[n] else n + 1 for n in (text, label)]
    note = "Each row has a text in column {}, and its class in column {}.".format(*called)
    return [(_class_name(row[label]), row[text]) for row in cells], note


def _rows(content: str, delimiter: str) -> Iterator[TableRow]:
    """Tab-separated sets often leave quotation marks as they are, and do not close them."""
    are_marks_plain = delimiter == "\t" and re.search(
        r'(?:^|\t)"(?!(?:[^"]|"")*+"(?:\t|\r?$))', content, re.M
    )
    lines, last = io.StringIO(content, newline="").readlines(), 0
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if are_marks_plain else csv.QUOTE_MINIMAL,
    )
    for row in reader:
        first, last = last, reader.line_num
        if last - first > 1:
            _check_marks(lines[first:last], delimiter, first + 1)
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and cells != ["```"]:
            yield TableRow(reader.line_num, cells)


def _check_marks(lines: list[str], delimiter: str, number: int) -> None:
    """A quotation mark that is left open would swallow the rows after it, unnoticed."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise UserError(f"line {number} opens a quotation mark, and does not close it.") from error


def _usual_width(content: str, delimiter: str) -> tuple[int, int]:
    """How many cells most rows have with this delimiter, and how many rows have so many."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error, UserError):
        first = itertools.islice(_rows(content[:200_000], delimiter), SURVEYED_ROWS)
        widths.update(len(row.cells) for row in first if len(row.cells) > 1)
    return widths.most_common(1)[0] if widths else (0, 0)


def _body(rows: list[TableRow], width: int) -> list[TableRow]:
    """Without any titles above the table."""
    return list(itertools.dropwhile(lambda row: len(row.cells) < width, rows))


def _is_header(rows: list[TableRow]) -> bool:
    """By its words, or because it stands alone in a column whose other cells repeat."""
    first, *others = (row.cells for row in rows[:SURVEYED_ROWS])
    if any(CLASS_HEADING.fullmatch(cell) or TEXT_HEADING.fullmatch(cell) for cell in first):
        return True
    for number, cell in enumerate(first):
        counts = Counter(row[number].casefold() for row in others if number < len(row))
        if len(counts) > 1 and min(counts.values()) > 2 and cell.casefold() not in counts:
            return True
    return False


def _columns(headings: list[str] | None, columns: list[tuple[str, ...]]) -> tuple[int, int]:
    """The numbers of the column of texts, and of that of classes."""
    names = (headings or []) + [""] * len(columns)
    letters = [sum(len(LETTER.findall(cell)) for cell in set(column)) for column in columns]
    with_words = [
        n for n in range(len(columns)) if letters[n] >= 2 * len(set(columns[n]) - {""}) > 4
    ]
    named = [n for n in range(len(columns)) if CLASS_HEADING.fullmatch(names[n])]
    texts = [n for n in with_words if TEXT_HEADING.fullmatch(names[n])] or [
        n for n in with_words if n not in named
    ]
    if not texts:
        raise NotTexts(NO_TEXTS)
    text = max(texts, key=letters.__getitem__)
    labels = named or [
        n
        for n, column in enumerate(columns)
        if n != text
        and not (names[n] and NUMBER_HEADING.fullmatch(names[n]))
        and 2 <= len({_class_name(cell).casefold() for cell in column} - {""}) <= len(column) / 2
        and max(map(len, column)) <= LONGEST_CLASS_NAME
    ]
    if not labels:
        raise NotTexts("it has no labels. Give each text its class, in a column called label.")
    if len(labels) > 1:
        raise UserError(
            f"any of the columns {listed(names[n] or str(n + 1) for n in labels)} may hold the "
            "classes. Head only that one label."
        )
    return text, labels[0]


def _class_name(cell: str) -> str:
    """Spreadsheets write 1.0 for 1, and words of their own for nothing."""
    cell = unicodedata.normalize("NFKC", cell).removesuffix(".")
    if number := WHOLE_NUMBER.fullmatch(cell.replace("−", "-")):
        return number[1]
    return "" if MISSING.fullmatch(cell) and cell != "none" else " ".join(cell.split())
