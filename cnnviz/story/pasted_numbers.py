"""Reading a block of numbers as it comes off the clipboard: from a spreadsheet, text or NumPy."""

import re

import numpy as np

from cnnviz.core.arrays import Array
from cnnviz.errors import UserError
from cnnviz.story.numbers import parse_number

MOST_CHARACTERS = 200_000
# What NumPy, PyTorch and LaTeX write around the numbers, and the rules and fences of Markdown.
WRAPPING = re.compile(
    r"\A\s*\w+\s*=|[A-Za-z][\w.]{0,30}\((?=\s*\[)|,\s*[A-Za-z_]+=[^\[\]]{0,200}\Z"
    r"|(?<=\])\s*\);?\s*\Z|^```.*|\\(?:begin|end)\{\w+\}|^[ |:]*---[-|: ]*$|[\"\ufeff]",
    re.MULTILINE,
)
# Such as 0,5: one number with a decimal comma, or two numbers.
EITHER = re.compile(r"[-−+]?\d+,\d+")


def read_block(text: str) -> Array:
    """Rows and columns. Several matrices, as in NumPy's three dimensions, follow one another."""
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"That is too much to paste: at most {MOST_CHARACTERS:,} characters.")
    if "..." in text or "…" in text:
        raise UserError("Some of the pasted numbers are left out as “...”. Copy them all.")
    rows = _rows(WRAPPING.sub("", "\n".join(text.splitlines())))
    if not rows:
        raise UserError("There are no numbers on the clipboard.")
    block = []
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise UserError(
                f"Row {number} of what was pasted has {len(row)} cells, "
                f"but the first has {len(rows[0])}."
            )
        if "" in row:
            raise UserError(f"Row {number} of what was pasted has an empty cell. Put 0 there.")
        try:
            block.append([parse_number(cell) for cell in row])
        except UserError as error:
            raise UserError(f"Row {number} of what was pasted: {error}") from error
    return np.array(block)


def _rows(text: str) -> list[list[str]]:
    if bracketed := re.findall(r"[\[{]([^\[\]{}]*)[\]}]", text):
        # NumPy wraps a long row over several lines. MATLAB ends a row with a semicolon.
        if len(bracketed) == 1 and (";" in text or text.count("[") == 1):
            bracketed = re.split(r"[;\n]" if ";" in text else r"\Z", bracketed[0])
        return [cells for row in bracketed if (cells := row.replace(",", " ").split())]
    lines = text.replace("\\\\", "\n").split("\n")
    lines = [line for line in lines if line.strip("\t ;,|\xa0")]
    for separator in "\t;&|":
        if any(separator in line.strip() for line in lines):
            return _without_empty_columns([line.split(separator) for line in lines])
    words = [word for line in lines for word in line.split()]
    unclear = [word for word in words if EITHER.fullmatch(word.rstrip(","))]
    is_column = len(unclear) == len(words) == len(lines) > 1
    if unclear and (is_column or any(word.endswith(",") for word in words)):
        raise UserError(
            f"“{unclear[0]}” could be one number or two. "
            "Write decimals with a point, or put a space after the comma."
        )
    if len(words) > len(lines) and not re.search(r",(\s|$)|\s,|,\S*,", text):
        return [line.split() for line in lines]
    return _without_empty_columns([re.split(r"\s*,\s*|\s+", line.strip()) for line in lines])


def _without_empty_columns(rows: list[list[str]]) -> list[list[str]]:
    """At either side, as a selection that was too wide leaves them, or a table's edges."""
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = [place for row in rows for place, cell in enumerate(row) if cell]
    return [row[min(filled) : max(filled) + 1] for row in rows] if filled else []
