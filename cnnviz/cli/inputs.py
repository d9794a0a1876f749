"""The files, samples and data that a command is given, and answering for each input in turn."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cnnviz.cli.classes import note_on_answers
from cnnviz.cli.console import note, print_json, progress_bar, say, with_progress
from cnnviz.core.preparation import Medium
from cnnviz.errors import UserError
from cnnviz.files.inputs import IS_MEDIUM, open_input
from cnnviz.files.storage.places import exists

if TYPE_CHECKING:
    from PIL.Image import Image

    from cnnviz.core.data import DataSet
    from cnnviz.core.network import Network
    from cnnviz.core.tasks import Task
    from cnnviz.files.prepare import Input
    from cnnviz.files.samples import Sample

Given = TypeVar("Given")
# As JSON, and in words.
Answer = tuple[dict[str, Any], str]


def files_in(names: Iterable[str], medium: Medium = "picture") -> list[str]:
    """Each folder gives way to its files. One with none stays, to be reported in its turn."""
    files = []
    for name in names:
        inside = sorted(Path(name).rglob("*")) if os.path.isdir(name) else []  # noqa: PTH112
        wanted = (path for path in inside if IS_MEDIUM[medium](path.relative_to(name).parts))
        files += [str(path) for path in wanted if not path.is_dir()] or [name]
    return files


def sample_called(name: str) -> "Sample | None":
    """A file comes before a sample of the same name."""
    if exists(name):
        return None
    from cnnviz.files.samples import is_sample, sample

    return sample(name) if is_sample(name) else None


def input_called(name: str, medium: Medium) -> "Input":
    sample = sample_called(name)
    return sample.source if sample else open_input(name, medium)


def picture_called(name: str) -> "Image":
    from cnnviz.files.pictures import open_picture

    sample = sample_called(name)
    return sample.picture() if sample else open_picture(name)


def load_with_progress(
    source: str,
    network: "Network | None" = None,
    task: "Task | None" = None,
    only_test: bool = False,
) -> "DataSet":
    from cnnviz.files.datasets import load_data

    with progress_bar("Reading") as progress:
        if network:
            data = load_data(
                source, network.input_shape, progress, network.preparation, network.task, only_test
            )
        else:
            data = load_data(source, progress=progress, task=task)
    note(f"{data.name}: " + "\n  ".join(data.account()))
    return data


def answer_each(
    inputs: Sequence[Given], answer: Callable[[Given], Answer], network: "Network", as_json: bool
) -> None:
    """Prints the answers. An input that fails is reported, and the others go on."""
    results = []
    for each in with_progress("Answering", inputs):
        try:
            result, words = answer(each)
        except UserError as error:
            note(f"Error: {error}")
            continue
        results.append(result)
        if not as_json:
            say(words)
    if results:
        note_on_answers(network)
    if as_json:
        print_json(results)
    if len(results) < len(inputs):
        sys.exit(1)
