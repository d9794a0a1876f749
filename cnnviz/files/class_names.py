"""Lists of class names, as people save them."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from cnnviz.errors import UserError
from cnnviz.files.reading import read_text, reading

# "3 cat" from Teachable Machine, "3: cat", "3,cat", or a line of a Python dictionary.
NUMBERED = re.compile(r"([0-9]{1,9})(?:\s*[:,;.)=\t]\s*|\s+)(\S.*)")
# "'cat': 3", from a printed class_indices.
NAME_FIRST = re.compile(r"^(['\"].*['\"]):\s*([0-9]+)$")
# WordNet's id, which starts each line of ImageNet's synset list.
SYNSET = re.compile(r"^n[0-9]{8}\s+")


def read_class_names(path: Path) -> tuple[str, ...]:
    with reading(path):
        return parse_class_names(read_text(path))


def parse_class_names(text: str) -> tuple[str, ...]:
    """A name a line, perhaps numbered; names with commas between; or JSON."""
    text = text.strip()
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
        try:
            lines = next(csv.reader(lines, skipinitialspace=True))
        except csv.Error as error:
            raise UserError("the line of class names is too long.") from error
    numbered = [NUMBERED.fullmatch(NAME_FIRST.sub(r"\2: \1", line.strip())) for line in lines]
    # A spreadsheet has a row of headings above the numbered ones.
    rows = [row for row in numbered if row]
    if len(rows) > 1 and all(numbered[1:]):
        by_number = {int(row[1]): _unquoted(row[2]) for row in rows}
        if len(by_number) == len(rows) and _counts_up(by_number):
            return [by_number[number] for number in sorted(by_number)]
    return [SYNSET.sub("", _unquoted(line)) for line in lines]


def _from_json(value: Any) -> list[str]:
    if isinstance(value, dict):
        # Hugging Face's config.json.
        value = value.get("id2label", value)
    if isinstance(value, dict):
        # Keras's class_indices and torchvision's class_to_idx go from name to number.
        reversed_ = all(isinstance(number, int) for number in value.values())
        pairs = [(str(b), a) if reversed_ else (a, b) for a, b in value.items()]
        by_number = {int(key): name for key, name in pairs if re.fullmatch("[0-9]{1,9}", key)}
        if len(by_number) != len(value) or not _counts_up(by_number):
            raise UserError("the classes should be numbered 0, 1, 2, … with none left out.")
        value = [by_number[number] for number in sorted(by_number)]
    if isinstance(value, list):
        # Keras's ImageNet index gives an id and a name.
        names = [name[-1] if isinstance(name, list) and name else name for name in value]
        if all(isinstance(name, str | int) for name in names):
            return [str(name).strip() for name in names]
    raise UserError("the JSON should be a list of names, or give a name for each number.")


def _counts_up(by_number: dict[int, Any]) -> bool:
    first = min(by_number, default=0)
    return first <= 1 and max(by_number, default=0) == first + len(by_number) - 1


def _unquoted(name: str) -> str:
    name = name.strip()
    quoted = len(name) > 1 and name[0] == name[-1] and name[0] in "'\""
    return name[1:-1].strip() if quoted else name
