"""Reading a lesson's fenced TOML blocks, and saying in plain words what is wrong with one."""

import json
import re
from typing import Any

import msgspec
from msgspec.inspect import type_info

from cnnviz.course.lessons.errors import LessonError, Source, WordsError, did_you_mean
from cnnviz.course.lessons.schema import VERSION, Change, LessonHeader, LessonQuestion, LessonTask
from cnnviz.errors import UserError
from cnnviz.files.networks.architectures import TYPES
from cnnviz.files.storage.reading import parse_toml

BLOCKS: dict[str, Any] = {
    "lesson": LessonHeader,
    "stage": Change,
    "fresh": dict[str, Any],
    "links": dict[str, Change],
    "question": LessonQuestion,
    "task": LessonTask,
}
MOST_LISTED = 12
BACKSLASH = r"Text with a backslash needs single quotes, as in '$a \times b$'."
# What a line that is not TOML may hold, and what to do about it.
ADVICE = {
    r"[=,\[]\s*[“”‘’„]": 'Use straight quotes, "like these".',
    r"\\": BACKSLASH,
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"[=,\[]\s*[−–]\d": "Write a minus as a plain hyphen: -1.",
    r"=\s*-?(\.\d|\d+,\d)": "Write a decimal with a digit before its point: 0.5.",
    r"=\s*-?[\d.]+\s*[/*+]": "Work it out, and write one number.",
    r"=\s*(?!true|false)[^\W\d]": "Put text in quotes.",
    r"^\s*\w+\s*:": "Write = between a key and its value.",
    r"\{[^}]*$": "Keep each { … } on one line.",
    r'^\s+[\[{"]': "Is a comma missing at the end of the line above?",
}


def read_block(kind: str, source: Source) -> Any:
    """Read a block, given with its two fences, as its kind's schema."""
    table = _table_of(source)
    with source.locating_errors():
        # Between double quotes, \times is valid TOML: a tab and then "imes". JSON writes that
        # tab as \t again, and a backslash that was kept as two.
        escapes = json.dumps(table, default=str).replace("\\\\", "")
        for command in re.findall(r"\\(?:[tfbr][a-z]+|nabla|neq)", "\n".join(source.lines)):
            if command in escapes:
                raise WordsError(command, f"{command} would lose its first letter. {BACKSLASH}")
        version = table.get("version")
        if kind == "lesson" and isinstance(version, int) and not 1 <= version <= VERSION:
            cause = f"it has format version {version}. Update cnnviz to open it."
            raise WordsError("version =", cause)
        return convert(table, BLOCKS[kind])


def convert(table: Any, schema: Any) -> Any:
    """Check a table against its schema."""
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        raise _in_plain_words(error, schema) from error


def _table_of(source: Source) -> dict[str, Any]:
    body = source.lines[1:-1]
    try:
        return parse_toml("\n".join(body))
    except UserError as error:
        cause, _, place = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", place)
        number = int(found[1]) if found else len(body)
        line = source.lines[number]
        advice = next((say for pattern, say in ADVICE.items() if re.search(pattern, line)), "")
        cause = f"{cause.removesuffix('.')}. {advice}".strip()
        raise LessonError.at(source.path, source.first_line + number, cause) from error


def _in_plain_words(error: msgspec.ValidationError, schema: Any) -> UserError:
    cause, _, place = str(error).partition(" - at `$")
    path = re.findall(r"\.(\w+)", place)
    if found := re.match("Object contains unknown field `(.*)`", cause):
        key = found[1]
        return WordsError(f"{key} =", f"there is no key {key!r} here.{_advice(key, schema, path)}")
    if found := re.match("Object missing required field `(.*)`", cause):
        cause = f"{found[1]} is missing"
    elif found := re.match("Invalid enum value (.*)", cause):
        choices = ", ".join(f'"{value}"' for value in _type_at(schema, path).values)
        cause = f"{found[1]} is not one of its choices: {choices}"
    elif path[-1:] == ["choices"] and cause.startswith("Expected `object`"):
        cause = 'write each as { text = "…" }, and add right = true to one'
    elif found := re.match("Expected `([^`]*)`, got", cause):
        types = [TYPES[name] for name in found[1].split(" | ") if name in TYPES]
        cause = f"it should be {' or '.join(types)}"
    cause = cause.replace("Expected `array`", "it should be a list").removesuffix(".")
    return WordsError(f"{path[-1]} =", f"{path[-1]}: {cause}.") if path else UserError(f"{cause}.")


def _advice(unknown: str, schema: Any, path: list[str]) -> str:
    keys = [field.name for field in _type_at(schema, path).fields]
    if path and unknown in [field.name for field in _type_at(schema, []).fields]:
        return f" Whatever follows [[{path[0]}]] is part of it, so move this key above that."
    listed = f" There are: {', '.join(keys)}." if len(keys) <= MOST_LISTED else ""
    return did_you_mean(unknown, keys) or listed


def _type_at(schema: Any, path: list[str]) -> Any:
    """What the schema wants at a path of keys: for a list or a table of names, in each item."""
    wanted: Any = type_info(schema)
    keys = list(path)
    while True:
        if hasattr(wanted, "types"):  # Something or None.
            wanted = wanted.types[0]
        elif inner := getattr(wanted, "item_type", None) or getattr(wanted, "value_type", None):
            wanted = inner
        elif keys:
            key = keys.pop(0)
            wanted = next(field.type for field in wanted.fields if field.name == key)
        else:
            return wanted
