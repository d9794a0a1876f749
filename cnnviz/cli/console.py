"""What commands print: results on stdout, and notes and progress on stderr."""

import json
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import click

from cnnviz.core.arrays import Progress

Item = TypeVar("Item")

# Work that takes fewer seconds shows no bar.
PATIENCE = 1.0
# Those on show. They make way for each line that is printed.
_bars: list[Any] = []


def say(text: object, err: bool = False) -> None:
    for bar in _bars:
        bar.clear()
    # Bytes in a file's name that are not UTF-8 come as surrogates, which cannot be printed.
    click.echo(re.sub("[\ud800-\udfff]", "\ufffd", str(text)), err=err)


def note(text: object) -> None:
    say(text, err=True)


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, indent=2))


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Shown only on a terminal. One that has been closed does not stop the work."""
    due, is_terminal, bar = time.monotonic() + PATIENCE, sys.stderr.isatty(), None

    def progress(done: float) -> None:
        nonlocal bar
        done = min(done, 0.999)  # Rounding could carry the bar past its total, of which tqdm warns.
        if not is_terminal or time.monotonic() < due:
            return
        with suppress(OSError):
            if bar is None:
                from tqdm import tqdm  # A tenth of a quick command's time, so it waits until now.

                shape = "{desc} {percentage:3.0f}% {bar} {remaining}"
                bar = tqdm(total=1.0, initial=done, desc=title, bar_format=shape, leave=False)
                _bars.append(bar)
            bar.update(done - bar.n)

    try:
        yield progress
    finally:
        if bar is not None:
            with suppress(OSError):
                _bars.pop().close()


def with_progress(title: str, items: Sequence[Item]) -> Iterator[Item]:
    with progress_bar(title) as progress:
        for done, item in enumerate(items):
            progress(done / len(items))
            yield item
