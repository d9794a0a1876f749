"""Blocks of numbers as programs and people put them on the clipboard."""

import numpy as np
import pytest

from cnnviz.errors import UserError
from cnnviz.story.pasted_numbers import read_block

BLOCK = np.array([[1, -2, 0.5], [4, 5, 60]])


@pytest.mark.parametrize(
    "text",
    [
        "1\t-2\t0.5\r\n4\t5\t60\r\n",
        "\t1\t−2\t0,5\t\n\t4\t5\t60\t\n\t\t\t\t\n",
        "1;-2;0,5\n4;5;60",
        '\ufeff"1","-2","0.5"\n"4","5","60"',
        "1,-2,.5\n\n4,5,6e1",
        "1, -2, 1/2,\n4, 5, 60,",
        "  1  -2  0,5\n  4\xa0 5  60",
        "[1 -2 0.5; 4 5 60]",
        "k = np.array([[1, -2, 0.5],\n  [4, 5, 60]])",
        "tensor([[ 1.0000, -2.0000,  0.5000],\n [ 4.0000,  5.0000, 60.0000]], requires_grad=True)",
        "\\begin{bmatrix}1 & -2 & 0.5 \\\\\n4 & 5 & 60\\end{bmatrix}",
        "| 1 | -2 | 0.5 |\n|---|---|---|\n| 4 | 5 | 60 |",
        "{{1, -2, 0.5}, {4, 5, 60}}",
        "```text\n1 -2 0.5\n4 5 60\n```",
        str(BLOCK),
        repr(BLOCK.astype(np.float32)[None]),
        np.array2string(BLOCK, max_line_width=12),
        str(BLOCK.tolist()),
    ],
)
def test_every_spelling_gives_the_same_block(text):
    assert read_block(text).tolist() == BLOCK.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5\n2,5", "one number or two"),
        ("1 2 3\n4 5", "Row 2"),
        ("1,5, 2,5", "one number or two"),
        ("a" * 100_000 + " 1", "not a number"),
        ("1\t\t3\n4\t5\t6", "empty cell"),
        ("a\tb\n1\t2", "“a” is not a number"),
        ("1 nan", "not a number"),
        ("1,234\t5", "could mean"),
        (str(np.zeros((40, 40))), "left out"),
        (" \n", "no numbers"),
        ("1 " * 200_000, "too much"),
    ],
    ids=lambda text: text[:12],
)
def test_what_is_unclear_is_refused_with_its_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        read_block(text)
