"""CSV tables with a picture in each row, as Kaggle's sets of digits come."""

import csv
import io
import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from cnnviz.core.arrays import Array, Progress
from cnnviz.core.data import DataSet
from cnnviz.core.pairing import listed
from cnnviz.errors import UserError
from cnnviz.files.datasets.arrays import from_arrays
from cnnviz.files.datasets.listing import Files, Parts, shown, skipping
from cnnviz.files.datasets.splitting import check_size, roles_of
from cnnviz.files.ordering import natural_order
from cnnviz.files.pictures import is_hidden
from cnnviz.files.storage.reading import as_text

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
# Commas come last, as they may be decimal commas.
DELIMITERS = "\t;,"
FEWEST_PIXELS = 16
# Beside the pixels: a label, a row number, and the like.
MOST_OTHER_COLUMNS = 3
LONGEST_LINE = 8 * 1024**2
# The columns are told apart by so many rows.
SURVEYED_ROWS = 200
# What most tables hold. Looking these up is far quicker than parsing them.
LEVELS = {str(level): level for level in range(256)}
LABEL_HEADING = re.compile(r"labels?|class(es)?|target|y", re.I)
MISSING = re.compile(r"nan|n/?a|null|none|#.+", re.I)
NUMBER_HEADING = re.compile(r"|(image|row)?[ _]?id|index|unnamed: 0", re.I)


class NotPixels(UserError):
    """A table of something else, such as the sample_submission.csv beside Kaggle's sets."""


class TableRow(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class PixelTable:
    # (N, H, W) or (N, 3, H, W).
    pictures: Array
    # None in a competition's test table.
    labels: Array | None
    note: str


def is_table(path: Parts) -> bool:
    return path[-1].lower().endswith(SUFFIXES) and not is_hidden(path)


def from_tables(name: str, files: Files, progress: Progress) -> DataSet:
    """Each labelled table is a split."""
    tables: dict[str, PixelTable] = {}
    unused: dict[str, list[Parts]] = {}
    seen, doubt = set(), "it has no labels. Give each row its class, in a column called label."
    for path in sorted(files.paths, key=len):
        title, reason = shown(path), "of no table of pixels"
        # Unpacking often puts a file into a folder of its own name.
        if path[-1] in seen and path[-1].startswith(path[-2]):
            reason = "in a second copy"
        elif is_table(path):
            seen.add(path[-1])
            try:
                table = _read_table(files, path, progress)
            except NotPixels as error:
                doubt = str(error) if len(files.paths) == 1 else doubt
            else:
                if table.labels is not None:
                    tables[title] = table
                    continue
                reason = "with no labels"
        unused.setdefault(reason, []).append(path)
    if not tables:
        raise NotPixels(doubt)
    if len({table.pictures.shape[1:] for table in tables.values()}) > 1:
        raise UserError(f"{listed(tables)} hold pictures of different sizes. Give one of them.")
    notes = list(dict.fromkeys(table.note for table in tables.values()))
    roles, sentence = roles_of({title: len(table.pictures) for title, table in tables.items()})
    unused["beside the splits"] = [(title,) for title in tables if title not in roles]
    arrays = {}
    for role in set(roles.values()):
        parts = [tables[title] for title in roles if roles[title] == role]
        arrays[f"x_{role}"] = np.concatenate([part.pictures for part in parts])
        arrays[f"y_{role}"] = np.concatenate([np.asarray(part.labels) for part in parts])
    left_out = [each for reason, paths in unused.items() for each in skipping(reason, paths)]
    return from_arrays(name, arrays, left_out, notes + [sentence] * (len(tables) > 1))


def _read_table(files: Files, path: Parts, progress: Progress) -> PixelTable:
    try:
        with files.unpacked(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
            return _table_of(_rows(text, progress))
    except UnicodeDecodeError as error:
        raise NotPixels("it is not UTF-8 text. Save it again as CSV UTF-8.") from error
    except NotPixels:
        raise
    except (UserError, csv.Error) as error:
        place = f"{as_text(path[-1])}: " if len(files.paths) > 1 else ""
        raise UserError(f"{place}{error}") from error


def _rows(text: IO[str], progress: Progress) -> Iterator[TableRow]:
    """The rows that hold anything, from the first that is wide enough for a picture."""
    lines = iter(lambda: text.readline(LONGEST_LINE), "")
    start = list(itertools.islice(lines, 20))
    widest = max(start, key=len, default="")
    delimiter = next((each for each in DELIMITERS if widest.count(each) >= FEWEST_PIXELS - 1), ",")
    reader = csv.reader(itertools.chain(start, lines), delimiter=delimiter, skipinitialspace=True)
    has_begun = False
    for cells in reader:
        if reader.line_num % 200 == 0:
            progress(0)
        while cells and not cells[-1].strip():
            cells.pop()
        has_begun = has_begun or sum(map(bool, cells)) >= FEWEST_PIXELS
        if has_begun and cells and cells != ["```"]:
            yield TableRow(reader.line_num, cells)
        elif not has_begun and reader.line_num > len(start):
            return


def _table_of(rows: Iterator[TableRow]) -> PixelTable:
    first = list(itertools.islice(rows, SURVEYED_ROWS))
    headings = first.pop(0).cells if first and _is_header(first[0].cells) else None
    if not first:
        raise NotPixels("it has no rows of pixels. Each row should be a label and a picture.")
    width = len(headings or first[0].cells)
    columns, label = _columns(headings, [_padded(row, width) for row in first], width)
    pixels_of, last = operator.itemgetter(*columns), max(columns)
    pictures, labels, size = [], {}, 0
    for row in itertools.chain(first, rows):
        if row.cells == headings:  # Two files were joined.
            continue
        if not last < len(row.cells) <= width:
            raise UserError(f"line {row.line} has {len(row.cells)} cells, and not {width}.")
        pictures.append(_pixels(pixels_of(row.cells), row.line, columns))
        check_size(size := size + pictures[-1].nbytes)
        if label is not None:
            labels[row.line] = " ".join(_padded(row, width)[label].split())
    if label is None:
        return PixelTable(np.empty(0), None, "")
    which = repr(headings[label]) if headings else label + 1
    note = f"Each row is a picture, with its class in column {which}."
    return PixelTable(_squares(np.stack(pictures)), _as_labels(labels), note)


def _padded(row: TableRow, width: int) -> list[str]:
    """With the empty cells at its end, such as those of a column of remarks."""
    return row.cells[:width] + [""] * (width - len(row.cells))


def _is_header(cells: list[str]) -> bool:
    """Words above the pixels, or the column numbers that pandas writes."""
    inner = [_number(cell) for cell in cells[MOST_OTHER_COLUMNS:-MOST_OTHER_COLUMNS]]
    if np.isnan(inner).mean() > 0.5:
        return True
    return inner[0] <= MOST_OTHER_COLUMNS + 1 and bool((np.diff(inner) == 1).all())


def _columns(
    headings: list[str] | None, rows: list[list[str]], width: int
) -> tuple[list[int], int | None]:
    """The columns of the pixels, in reading order, and that of the label."""
    if headings:
        # The pixels' headings differ only in their numbers.
        forms = [re.sub(r"[0-9]+", "0", heading.strip().casefold()) for heading in headings]
        usual = Counter(forms).most_common(1)[0][0]
        pixels = [n for n in range(width) if forms[n] == usual]
        if len(pixels) >= FEWEST_PIXELS and _side_of(len(pixels)):
            others = [n for n in range(width) if forms[n] != usual]
            return sorted(pixels, key=lambda n: natural_order(headings[n])), _label_among(
                others, headings
            )
    counts = range(width, max(width - MOST_OTHER_COLUMNS, FEWEST_PIXELS) - 1, -1)
    count = next(filter(_side_of, counts), None)
    if count is None:
        raise NotPixels(
            f"its {width} columns are not a label and the pixels of a square picture in each row, "
            "such as 1 + 28 × 28."
        )
    start = int(width > count and _counts_rows([row[0] for row in rows]))
    if width == start + count:
        return list(range(start, width)), None
    if width > start + count + 1:
        raise UserError("it has several columns beside the pixels. Add a header row.")
    if _label_is_first([row[start:] for row in rows]):
        return list(range(start + 1, width)), start
    return list(range(start, width - 1)), width - 1


def _label_among(columns: list[int], headings: list[str]) -> int | None:
    columns = [n for n in columns if not NUMBER_HEADING.fullmatch(headings[n].strip())]
    named = [n for n in columns if LABEL_HEADING.fullmatch(headings[n].strip())] or columns
    if len(named) > 1:
        raise UserError(
            f"any of the columns {listed(headings[n] for n in named)} may hold the classes. "
            "Head only that one label."
        )
    return named[0] if named else None


def _counts_rows(cells: list[str]) -> bool:
    return len(cells) > 10 and bool((np.diff([_number(cell) for cell in cells]) == 1).all())


def _label_is_first(rows: list[list[str]]) -> bool:
    """With no headings to go by. A pixel is much like the one beside it, and a label is not."""
    ends = np.array([[_number(row[n]) for n in (0, 1, -1, -2)] for row in rows]).T
    scores = []
    for end, beside in (ends[:2], ends[2:]):
        if np.isnan(end).any():
            scores.append(math.inf)
        else:
            may_be_labels = (end == end.round()).all()
            # A pixel is about as often darker as lighter than its neighbour.
            scores.append(may_be_labels * abs(float(np.nan_to_num(end - beside).mean())))
    if max(scores) <= 2 * min(scores) and max(scores):
        raise UserError(
            "its first and its last column could each hold the classes. Add a header row, with "
            "label above the right one."
        )
    return scores[0] >= scores[1]


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _pixels(cells: Sequence[str], line: int, columns: list[int]) -> Array:
    with suppress(KeyError):
        return np.frombuffer(bytes(operator.itemgetter(*cells)(LEVELS)), np.uint8)
    try:
        values = np.array(cells, float)
    except ValueError:
        values = np.array([_number(cell) for cell in cells])
    if not (fine := np.abs(values) < 1e30).all():
        place = int(fine.argmin())
        raise UserError(
            f"line {line}, column {columns[place] + 1}: {cells[place][:20]!r} is not "
            "a pixel's brightness."
        )
    # As floats, a large table might not fit in memory.
    small = values.clip(0, 255).astype(np.uint8)
    return small if (small == values).all() else values.astype(np.float32)


def _as_labels(by_line: dict[int, str]) -> Array:
    """Whole numbers if they all are, as spreadsheets may write 7.0 for 7."""
    numbers = np.array([_number(cell) for cell in by_line.values()])
    is_whole = (np.abs(numbers) < 2**31) & (numbers == numbers.round())
    if is_whole.all():
        return numbers.astype(np.int64)
    counts, mostly_numbers = Counter(by_line.values()), is_whole.mean() > 0.5
    for (line, cell), whole in zip(by_line.items(), is_whole, strict=True):
        if not cell:
            raise UserError(f"line {line} has no label.")
        if mostly_numbers and not whole and (counts[cell] == 1 or MISSING.fullmatch(cell)):
            raise UserError(f"line {line} has the label {cell[:20]!r}, and most have a number.")
    return np.array(list(by_line.values()))


def _side_of(count: int) -> int:
    """Of the grey or colour square with so many numbers; 0 if there is none."""
    sides = {channels: math.isqrt(count // channels) for channels in (1, 3)}
    return next((side for channels, side in sides.items() if channels * side**2 == count), 0)


def _squares(rows: Array) -> Array:
    """Colour comes plane by plane or pixel by pixel. Read wrongly, a picture is far rougher."""
    side = _side_of(rows.shape[1])
    if side**2 == rows.shape[1]:
        return rows.reshape(-1, side, side)
    ways = rows.reshape(-1, 3, side, side), rows.reshape(-1, side, side, 3).transpose(0, 3, 1, 2)

    def roughness(pictures: Array) -> float:
        some = pictures[:SURVEYED_ROWS].astype(float)
        return float(sum(np.abs(np.diff(some, axis=axis)).mean() for axis in (2, 3)))

    return min(ways, key=roughness)
