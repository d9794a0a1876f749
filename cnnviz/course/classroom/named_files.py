"""The files that a lesson names. Whatever else lies in a teacher's folder stays at home."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import msgspec
from markdown_it import MarkdownIt

from cnnviz.course.lessons.lesson import Lesson
from cnnviz.errors import UserError
from cnnviz.files.networks import KERAS_SUFFIXES, teachable
from cnnviz.files.storage.reading import reading

# As in the reading "mine.toml: weights".
NETWORK_IN_READING = re.compile(r"([^\s{}(]{1,200}\.\w+): ")
PROSE_KEYS = ("", "ask", "say", "text", "hints", "status")


def named_files(lesson: Lesson) -> dict[str, Path]:
    """Each file that a lesson names, by its path from the lesson. A missing picture raises."""
    names = set()
    for key, text in _texts_of(lesson):
        for name in _pictures_in(text):
            with reading(lesson.path):
                lesson.file(name)
            names.add(name)
        candidates = NETWORK_IN_READING.findall(text) + [text] * (key not in PROSE_KEYS)
        for name in candidates:
            with suppress(UserError):
                names.update(_with_companions(lesson, name, key == "data"))
    return {posixpath.normpath(name): lesson.file(name) for name in sorted(names)}


def _texts_of(lesson: Lesson) -> Iterator[tuple[str, str]]:
    def walk(key: str, value: object) -> Iterator[tuple[str, str]]:
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, dict):
            for inner_key, each in value.items():
                yield from walk(inner_key, each)
        elif isinstance(value, list | tuple):
            for each in value:
                yield from walk(key, each)

    steps = [(s.text, s.after, s.stage, s.fresh, s.links, s.exercise) for s in lesson.steps]
    return walk("", msgspec.to_builtins([lesson.header, steps]))


def _pictures_in(text: str) -> list[str]:
    blocks = MarkdownIt("commonmark", {"html": False}).parse(text) if "![" in text else []
    pictures = (each for block in blocks for each in block.children or () if each.type == "image")
    return [unquote(str(picture.attrGet("src"))) for picture in pictures]


def _with_companions(lesson: Lesson, name: str, is_data: bool) -> Iterator[str]:
    """A folder of data is all its files, and some formats keep a part in a second file."""
    from cnnviz.files.datasets import BUILT_IN
    from cnnviz.files.datasets.idx import idx_sets

    if name in BUILT_IN or not ("." in name or is_data):
        return
    path, folder = lesson.file(name, or_folder=is_data), lesson.path.resolve().parent
    if path.is_dir():
        inside = (file for file in path.rglob("*") if file.is_file())
        files = [f for f in inside if not any(p[0] == "." for p in f.relative_to(path).parts)]
    else:
        beside = [file.name for file in path.parent.iterdir() if file.is_file()]
        wanted = {f"{path.name}.data", f"{path.name}_data"}
        if path.suffix.lower() in KERAS_SUFFIXES:
            wanted.add(teachable.LABELS)
        for found in idx_sets((each,) for each in beside).values() if is_data else ():
            if (path.name,) in found.values():
                wanted.update(each for (each,) in found.values())
        files = [path, *map(path.with_name, wanted.intersection(beside))]
    yield from (file.relative_to(folder).as_posix() for file in files)
