"""Lists of class names, as people save them."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from cnnviz.errors import UserError
from cnnviz.files.reading import read_text, reading

NUMBER = re.compile(r"[0-9]{1,9}(\.0)?")
# "3 cat" from Teachable Machine, "3: cat", "3,cat", or a line of a Python dictionary.
NUMBERED = re.compile(r"([0-9]{1,9})(?:\s*[:,;.)=\t]\s*|\s+)(\S.*)")
# "'cat': 3", from a printed class_indices.
NAME_FIRST = re.compile(r"^(['\"].*['\"]):\s*([0-9]+)$")
# Markdown's, around a list that was copied from a chat or a README.
FENCE = re.compile(r"^```\w*\s*?$", re.MULTILINE)
# WordNet's id, which starts each line of ImageNet's synset list.
SYNSET = re.compile(r"^n[0-9]{8}\s+")


def read_class_names(path: Path) -> tuple[str, ...]:
    with reading(path):
        return parse_class_names(read_text(path))


def parse_class_names(text: str) -> tuple[str, ...]:
    """A name a line, perhaps numbered; names with commas between; or JSON."""
    text = FENCE.sub("", text).strip()
    if not text:
        raise UserError("the list of class names is empty.")
    if "\0" in text:
        raise UserError("the class names are not plain UTF-8 text.")
    try:
        # JSON that does not parse may be a list or a dictionary as Python prints it.
        names = _from_json(json.loads(text)) if text[:1] in ("[", "{") else _from_lines(text)
    except (json.JSONDecodeError, RecursionError):
        names = _from_lines(text[1:].rstrip("]}") if text[-1] in "]}" else text)
    if not names or not all(names):
        raise UserError("a class has no name.")
    return tuple(names)


def _from_lines(text: str) -> list[str]:
    lines = [line for line in (line.strip().rstrip(",;") for line in text.splitlines()) if line]
    if len(lines) == 1:
        lines = _cells(lines, ",")[0]
    elif lines and (names := _from_table(lines)):
        return names
    numbered = [NUMBERED.fullmatch(NAME_FIRST.sub(r"\2: \1", line.strip())) for line in lines]
    rows = [(row[1], _unquoted(row[2])) for row in numbered if row]
    # The first line may be headings.
    if len(rows) > 1 and all(numbered[1:]) and (names := _in_order(rows)):
        return names
    return [SYNSET.sub("", _unquoted(line)) for line in lines]


def _from_table(lines: list[str]) -> list[str] | None:
    """A spreadsheet with a column of numbers and one of names, below any titles and headings."""
    for delimiter in ",;\t":
        rows = _cells(lines, delimiter)
        width = len(rows[-1])
        for column in range(width if width > 1 else 0):
            numbered = [len(row) == width and NUMBER.fullmatch(row[column]) for row in rows]
            start = max((n + 1 for n, fits in enumerate(numbered) if not fits), default=0)
            headings = rows[start - 1] if start else [""] * width
            # A number above the table means that it is a list whose names have commas in them.
            if len(headings) != width or any(NUMBERED.match(line) for line in lines[:start]):
                continue
            others = [other for other in range(width) if other != column]
            chosen = max(others, key=lambda other: "name" in headings[other].casefold())
            names = _in_order([(row[column], row[chosen]) for row in rows[start:]])
            if names and len(names) > 1:
                return names
    return None


def _cells(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error as error:
        raise UserError("a line of the class names is too long.") from error


def _in_order(pairs: list[tuple[str, Any]]) -> list[Any] | None:
    """The names, if their numbers count up from 0 or 1 with none left out."""
    by_number = {int(float(number)): name for number, name in pairs if NUMBER.fullmatch(number)}
    first = min(1, min(by_number, default=0))
    if sorted(by_number) != list(range(first, first + len(pairs))):
        return None
    return [by_number[number] for number in sorted(by_number)]


def _from_json(value: Any) -> list[str]:
    if isinstance(value, dict):
        # Hugging Face's config.json.
        value = value.get("id2label", value)
    if isinstance(value, dict):
        # Keras's class_indices and torchvision's class_to_idx go from name to number.
        reversed_ = all(isinstance(number, int) for number in value.values())
        pairs = [(str(b), a) if reversed_ else (a, b) for a, b in value.items()]
        value = _in_order(pairs)
        if value is None:
            raise UserError("the classes should be numbered 0, 1, 2, … with none left out.")
    if isinstance(value, list):
        # Keras's ImageNet index gives an id and a name.
        names = [name[-1] if isinstance(name, list) and name else name for name in value]
        if all(isinstance(name, str | int) for name in names):
            return [str(name).strip() for name in names]
    raise UserError("the JSON should be a list of names, or give a name for each number.")


def _unquoted(name: str) -> str:
    name = name.strip()
    quoted = len(name) > 1 and name[0] == name[-1] and name[0] in "'\""
    return name[1:-1].strip() if quoted else name
