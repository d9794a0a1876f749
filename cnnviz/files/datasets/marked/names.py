"""The files in which a marked data set names its classes."""

import re

from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Files, Parts, shown
from cnnviz.files.datasets.marked.paths import with_ending
from cnnviz.files.datasets.marked.reading import text_in
from cnnviz.files.networks.class_names import parse_class_names

NAME_LIST = re.compile(r"_?(class(es|[_ ]?names)|labels|names)\.(txt|csv)|.*\.(names|labels)", re.I)
COLOUR_LIST = re.compile(r".*(label_?map|class_?dict|colou?rs|classes).*\.(txt|csv)", re.I)
# YOLO's data.yaml: the key, then a list on its line or the lines that are indented under it.
YAML_NAMES = re.compile(r"^['\"]?names['\"]? *:(.*(?:\n(?:[ \t\-\]}#].*)?$)*)", re.MULTILINE)
# Outside quotes.
YAML_COMMENT = re.compile(r"""('[^'\n]*'|"[^"\n]*")|(?<!\S)#.*""")
YAML_NUMBERED = re.compile(r"^([0-9]{1,4}): (.*)", re.MULTILINE)
COLUMNS = {"r": "r|red", "g": "g|green", "b": "b|blue", "name": ".*(name|class|label).*"}


def listed_names(files: Files) -> tuple[str, ...]:
    """In the order of their numbers. Empty if no file names them."""
    for path in sorted(with_ending(files.paths, ".yaml", ".yml"), key=len):
        if found := YAML_NAMES.search(text_in(files, path)):
            names = YAML_COMMENT.sub(lambda match: match[1] or "", found[1])
            names = "\n".join(_unquoted(line) for line in names.splitlines())
            if by_number := {int(number): name for number, name in YAML_NUMBERED.findall(names)}:
                return tuple(by_number.get(n) or str(n) for n in range(max(by_number) + 1))
            return _parsed(path, names)
    for path in _called(files, NAME_LIST):
        return _parsed(path, text_in(files, path))
    return ()


def named_colours(files: Files) -> dict[tuple[int, int, int], str]:
    """From a table, from CVAT's road:128,64,128:: or from CamVid's 128 64 128 road."""
    for path in _called(files, COLOUR_LIST):
        lines = [_unwrapped(line) for line in text_in(files, path).splitlines()]
        named, columns = {}, None
        for row in (_cells(line) for line in lines if not line.startswith("#")):
            if (entry := _named_colour(row, columns)) is not None:
                named[entry[0]] = entry[1]
            columns = columns or _columns(row)
        if named:
            return named
    return {}


def _unwrapped(line: str) -> str:
    """A spreadsheet knows no colons or spaces between cells, so its quotes may hold several."""
    if re.match(r'\s*"(#|[^"]*:[0-9]+"?,|[0-9]+ +[0-9]+ +[0-9]+\s)', line):
        return line.replace('"', "").strip()
    return line


def _cells(line: str) -> list[str]:
    line = re.sub(r"^\s*(\d+) +(\d+) +(\d+)\s+", r"\1,\2,\3,", line)
    cells = re.findall(r'\s*(?:"([^"]*)"|([^,;:\t]*))\s*(?:[,;:\t]|$)', line)
    return [(quoted or plain).strip() for quoted, plain in cells]


def _columns(headings: list[str]) -> list[int] | None:
    """The places of red, green, blue and the name, if this row heads them."""
    found = [
        [place for place, cell in enumerate(headings) if re.fullmatch(pattern, cell, re.I)]
        for pattern in COLUMNS.values()
    ]
    return [places[-1] for places in found] if all(found) else None


def _named_colour(
    row: list[str], columns: list[int] | None
) -> tuple[tuple[int, int, int], str] | None:
    if columns and max(columns) < len(row):
        row = [row[place] for place in columns]
    numbers, words = [], []
    for cell in filter(None, row):
        try:
            numbers.append(int(float(cell)))
        except (ValueError, OverflowError):
            words.append(cell)
    if len(numbers) != 3 or not words:
        return None
    return (numbers[0], numbers[1], numbers[2]), words[0]


def _called(files: Files, name: re.Pattern[str]) -> list[Parts]:
    return sorted((p for p in with_ending(files.paths, "") if name.fullmatch(p[-1])), key=len)


def _unquoted(line: str) -> str:
    """- 'cat' and 0: 'cat', as a plain list has them."""
    return re.sub(r"""^\s*(-|[0-9]+:)\s*(?:'(.*)'|"(.*)"|(.*?))\s*$""", _plain_entry, line)


def _plain_entry(entry: re.Match[str]) -> str:
    return f"{entry[1]} {entry[2] or entry[3] or entry[4] or ''}"


def _parsed(path: Parts, text: str) -> tuple[str, ...]:
    try:
        return parse_class_names(text)
    except UserError as error:
        raise UserError(f"{shown(path)}: {error}") from error
