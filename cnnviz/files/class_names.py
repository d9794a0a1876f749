"""Lists of class names, as people save them."""

from pathlib import Path

from cnnviz.files.reading import read_text, reading


def read_class_names(path: Path) -> tuple[str, ...]:
    with reading(path):
        return parse_class_names(read_text(path))


def parse_class_names(text: str) -> tuple[str, ...]:
    lines = text.strip().splitlines()
    return tuple(name.strip() for name in (lines if len(lines) > 1 else text.split(",")))
