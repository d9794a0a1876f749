"""Reading a lesson: Markdown, with its stages and checks as TOML in fenced blocks."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from markdown_it import MarkdownIt

from cnnviz.course.schema import VERSION, Change, Header, Question, Task
from cnnviz.errors import UserError
from cnnviz.files.architectures import TYPES
from cnnviz.files.reading import LONG_KEY, read_text, reading

BLOCKS: dict[str, Any] = {
    "lesson": Header,
    "stage": Change,
    "links": dict[str, Change],
    "question": Question,
    "task": Task,
}
LONGEST_STEP = 20_000
FIRST_KEY = r'(network|design|view|at|ask) = "'
BACKSLASH = r"Text with a backslash needs single quotes, as in '$a \times b$'."
# What a line that is not TOML may hold, and what to do about it.
SLIPS = {
    r"[=,\[]\s*[“”‘’„]": 'Use straight quotes, "like these".',
    r"\\": BACKSLASH,
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"[=,\[]\s*[−–]\d": "Write a minus as a plain hyphen: -1.",
    r"=\s*(?!true|false)[^\W\d]": "Put text in quotes.",
    r"^\s*\w+\s*:": "Write = between a key and its value.",
}


class Mistake(UserError):
    """A fault in a lesson, with its file and line."""

    @classmethod
    def at(cls, path: Path, line: int, cause: str) -> "Mistake":
        return cls(f"{path}, line {line}: {cause}")


class Fault(UserError):
    """A fault that knows some of the words that caused it, but not yet their line."""

    def __init__(self, words: str, cause: str) -> None:
        super().__init__(cause)
        self.words = words


def guess(word: str, known: Iterable[str]) -> str:
    """A sentence to follow a complaint about this word, or nothing."""
    close = difflib.get_close_matches(word, list(known), 1, 0.55)
    return f" Did you mean {close[0]!r}?" if close else ""


@contextmanager
def about(words: str) -> Iterator[None]:
    """Blame these words of the lesson for any fault inside that blames none."""
    try:
        yield
    except (Fault, Mistake):
        raise
    except UserError as error:
        raise Fault(words, str(error)) from error


@dataclass(frozen=True)
class Source:
    """Some lines of a lesson file."""

    path: Path
    first: int
    lines: tuple[str, ...]

    def line_of(self, words: str) -> int:
        """Words that end in = are a key, however it is spaced or quoted."""
        pattern = re.escape(words)
        if words.endswith(" ="):
            pattern = rf"(?<![\w-]){re.escape(words[:-2])}[\"']?\s*[=\]]"
        found = (n for n, line in enumerate(self.lines) if re.search(pattern, line))
        return self.first + next(found, 0)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Mistake:
            raise
        except UserError as error:
            line = self.line_of(error.words) if isinstance(error, Fault) else self.first
            raise Mistake.at(self.path, line, str(error)) from error


@dataclass(frozen=True, eq=False)
class Step:
    title: str
    source: Source
    text: str
    # What follows the question or task, and is held back until that is done.
    after: str
    stage: Change
    links: dict[str, Change]
    exercise: Question | Task | None
    # Where each kind of block is written.
    blocks: dict[str, Source]

    def block(self, kind: str) -> Source:
        return self.blocks.get(kind, self.source)

    @property
    def exercise_source(self) -> Source:
        return self.blocks.get("question") or self.block("task")


@dataclass(frozen=True, eq=False)
class Lesson:
    path: Path
    title: str
    summary: str
    header: Header
    header_source: Source
    steps: tuple[Step, ...]
    # Networks and pictures that its stages have opened.
    opened: dict[tuple[str, str], Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """The file's name without its number, so that the course can be put in another order."""
        return re.sub(r"^\d+-", "", self.path.stem)

    @cached_property
    def is_bundled(self) -> bool:
        return self.path.resolve().parent == course_folder().resolve()

    @property
    def exercises(self) -> list[Step]:
        return [step for step in self.steps if step.exercise]

    def file(self, name: str) -> Path:
        """A file that the lesson names. It must lie in the lesson's own folder, or below."""
        folder = self.path.resolve().parent
        # Refused before the disk is asked: on Windows, //host/share is a network address.
        outside = re.search(r"^[/\\]|:|\x00", name)
        with reading(Path(name), RuntimeError):
            if outside or not (folder / name).resolve().is_relative_to(folder):
                raise UserError("a lesson can only use files in its own folder.")
            if not (folder / name).is_file():
                raise UserError("there is no such file beside the lesson.")
        return folder / name


def course_folder() -> Path:
    return Path(str(files("cnnviz.lessons")))


def lesson_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.md") if path.stem.lower() != "readme")


def bundled_lessons() -> list[Lesson]:
    """The files are read once, but what the lessons open is not kept for ever."""
    return [replace(lesson, opened={}) for lesson in _course()]


@cache
def _course() -> list[Lesson]:
    return [read_lesson(path) for path in lesson_files(course_folder())]


def read_lesson(path: Path) -> Lesson:
    with reading(path):
        text = read_text(path)
    return parse_lesson(text, path)


def parse_lesson(text: str, path: Path) -> Lesson:
    # Word processors and web pages leave no-break spaces, which Markdown and TOML both refuse.
    text = text.replace("\u00a0", " ")
    lines = re.split(r"\r\n|\r|\n", text)
    tokens = MarkdownIt().disable(["inline", "lheading", "html_block"]).parse(text)
    title = ""
    # For the head of the file and then each step: its title, first line and fenced blocks.
    parts: list[tuple[str, int, dict[str, tuple[int, int]]]] = [("", 0, {})]
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        start, end = token.map or (0, 0)
        if token.type == "heading_open" and following and token.level == 0:
            if token.tag == "h1" and not title and len(parts) == 1:
                title, lines[start] = following.content, ""
            elif token.tag == "h2":
                parts.append((following.content, start, {}))
        elif token.type == "fence":
            is_closed = end - start > 1 and lines[end - 1].strip().startswith(token.markup)
            if not is_closed or re.search(r"^```\w", token.content, re.MULTILINE):
                raise Mistake.at(path, start + 1, "this block is never closed with ```.")
            if kind := _kind_of(token.info, path, start + 1):
                _check_place(kind, parts[-1][2], len(parts) == 1, path, start + 1)
                parts[-1][2][kind] = start, end
            elif not token.info.strip() and re.match(FIRST_KEY, token.content):
                raise Mistake.at(path, start + 1, "name this block, as in ```stage or ```question.")
    if not title:
        raise Mistake.at(path, 1, "a lesson begins with its title, such as: # Convolution")
    if len(parts) == 1:
        raise Mistake.at(
            path, len(lines), "it has no steps. Each begins with a line such as: ## Look"
        )

    ends = [start for _, start, _ in parts[1:]] + [len(lines)]
    head = _prose(lines, 0, ends[0], parts[0][2])
    source = _source(path, lines, *parts[0][2].get("lesson", (0, ends[0])))
    header = _read_block("lesson", source) if parts[0][2] else Header()
    steps: dict[str, Step] = {}
    for (name, start, blocks), end in zip(parts[1:], ends[1:], strict=True):
        if not name or name in steps:
            raise Mistake.at(path, start + 1, "each step needs a title of its own.")
        if sum(map(len, lines[start:end])) > LONGEST_STEP:
            raise Mistake.at(path, start + 1, f"a step can have {LONGEST_STEP:,} letters at most.")
        steps[name] = _step(name, path, lines, start, end, blocks)
    return Lesson(path, title, " ".join(head.split()), header, source, tuple(steps.values()))


def convert(table: Any, wanted: Any) -> Any:
    """Check a table against its schema, and say in plain words what does not fit."""
    try:
        return msgspec.convert(table, wanted)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        key = (re.findall(r"\.(\w+)", place) or [""])[-1]
        if found := re.match("Object contains unknown field `(.*)`", cause):
            advice = guess(found[1], (name for name, _ in _keys(wanted)))
            raise Fault(f"{found[1]} =", f"there is no key {found[1]!r} here.{advice}") from error
        if found := re.match("Object missing required field `(.*)`", cause):
            cause = f"{found[1]} is missing"
        elif found := re.match("Invalid enum value (.*)", cause):
            listed = re.search(r'"enum": \[(.*?)\]', json.dumps(dict(_keys(wanted)).get(key)))
            cause = f"{found[1]} is not one of its choices" + (f": {listed[1]}" if listed else "")
        elif key == "choices" and cause.startswith("Expected `object`"):
            cause = 'write each as { text = "…" }, and add right = true to one'
        elif found := re.match("Expected `([^`]*)`, got", cause):
            words = [TYPES[name] for name in found[1].split(" | ") if name in TYPES]
            cause = f"it should be {' or '.join(words)}"
        raise Fault(f"{key} =", f"{key}: {cause}." if key else f"{cause}.") from error


def _keys(wanted: Any) -> list[tuple[str, Any]]:
    """Each with its JSON schema."""
    _, tables = msgspec.json.schema_components([wanted])
    return [pair for table in tables.values() for pair in table.get("properties", {}).items()]


def _kind_of(info: str, path: Path, line: int) -> str:
    """Empty for an ordinary block of code, which is only shown."""
    kind = info.strip().lower().removeprefix("toml").strip()
    if kind not in BLOCKS and (close := difflib.get_close_matches(kind, BLOCKS, 1, 0.74)):
        raise Mistake.at(path, line, f"there is no block {kind!r}. Did you mean {close[0]!r}?")
    return kind if kind in BLOCKS else ""


def _check_place(kind: str, earlier: dict[str, Any], in_head: bool, path: Path, line: int) -> None:
    if (kind == "lesson") != in_head:
        where = "in a step, under a ## title" if in_head else "before the first step"
        raise Mistake.at(path, line, f"a {kind} block belongs {where}.")
    if kind in earlier or {"question", "task"} <= {kind, *earlier}:
        what = "question or task" if kind in ("question", "task") else f"{kind} block"
        raise Mistake.at(path, line, f"there is already a {what} here. Start a new step: ## Title")


def _source(path: Path, lines: list[str], start: int, end: int) -> Source:
    return Source(path, start + 1, tuple(lines[start:end]))


def _prose(lines: list[str], start: int, end: int, blocks: dict[str, tuple[int, int]]) -> str:
    spans = [range(*span) for span in blocks.values()]
    kept = ("" if any(n in span for span in spans) else lines[n] for n in range(start, end))
    return "\n".join(kept).strip()


def _read_block(kind: str, source: Source) -> Any:
    body = "\n".join(source.lines[1:-1])
    if LONG_KEY.search(body):
        raise Mistake.at(source.path, source.first, "this block has a key of more than 100 parts.")
    try:
        table = tomllib.loads(body)
    except (ValueError, RecursionError) as error:
        cause, _, place = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = source.first + (int(found[1]) if found else len(source.lines) - 2)
        text = source.lines[min(line - source.first, len(source.lines) - 1)]
        advice = next((f" {say}" for slip, say in SLIPS.items() if re.search(slip, text)), "")
        raise Mistake.at(source.path, line, f"this is not valid TOML: {cause}.{advice}") from error
    with source.blamed():
        # Between double quotes, \times is valid TOML: a tab and then "imes".
        for found in re.finditer(r"(?<!\\)\\[tfbr][a-z]+", "\n".join(source.lines)):
            if f"\\{found[0]}" not in repr(table):
                raise Fault(found[0], f"{found[0]} would lose its first letter. {BACKSLASH}")
        version = table.get("version", VERSION)
        if kind == "lesson" and type(version) is int and not 1 <= version <= VERSION:
            raise Fault("version =", f"it has format version {version}. Update cnnviz to open it.")
        return convert(table, BLOCKS[kind])


def _step(
    title: str,
    path: Path,
    lines: list[str],
    start: int,
    end: int,
    blocks: dict[str, tuple[int, int]],
) -> Step:
    sources = {kind: _source(path, lines, *span) for kind, span in blocks.items()}
    read = {kind: _read_block(kind, source) for kind, source in sources.items()}
    divide, _ = blocks.get("question") or blocks.get("task") or (end, end)
    return Step(
        title,
        _source(path, lines, start, end),
        _prose(lines, start + 1, divide, blocks),
        _prose(lines, divide, end, blocks),
        read.get("stage", Change()),
        read.get("links", {}),
        read.get("question") or read.get("task"),
        sources,
    )
