"""Going through pictures a batch at a time, whatever their number and whether or not in classes."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Array, Progress, Shape
from cnnviz.core.data import DataSet, Split
from cnnviz.core.preparation import Preparation
from cnnviz.core.training.sampling import fair_share
from cnnviz.errors import UserError
from cnnviz.files.datasets import BUILT_IN, is_named, load_data
from cnnviz.files.datasets.decoding import enough_for, read_if_possible
from cnnviz.files.datasets.downloads import DOWNLOADS
from cnnviz.files.datasets.layout import read_layout
from cnnviz.files.datasets.listing import Files, Parts, files_in_folder, files_in_zip, shown
from cnnviz.files.datasets.numbers import training_pages
from cnnviz.files.datasets.splitting import numbered_classes
from cnnviz.files.pictures import is_picture, picture_of
from cnnviz.files.prepare.resizing import fit_picture
from cnnviz.files.storage.reading import as_text, reading

# Where some pictures will do: about a second's worth of those that must first be drawn.
MOST_GENERATED = 250


class PictureBatch(NamedTuple):
    # Bytes, N first, as a data set holds them.
    pictures: Array
    names: list[str]


def browse(
    source: str,
    shape: Shape,
    preparation: Preparation,
    size: int,
    progress: Progress,
    most: int | None = None,
) -> Iterator[PictureBatch]:
    """The pictures in a folder or a zip, or else a data set's training pictures."""
    with _files_of(source, progress) as files:
        if paths := list(filter(is_picture, files.paths))[:most]:
            names = [shown(parts) for parts in paths]
            read = partial(_read, files, paths, shape, preparation)
            yield from fitted_batches(names, read, shape, preparation, size, progress)
            return
    if source == "written-numbers" and most:
        pictures = training_pages(min(most, MOST_GENERATED), progress).pictures
    else:
        pictures = _picture_data(source, progress).train.pictures[:most]
    names = [f"picture {number}" for number in range(len(pictures))]
    if pictures.shape[1:] != shape:
        yield from fitted_batches(
            names, lambda number: picture_of(pictures[number]), shape, preparation, size, progress
        )
        return
    for first in range(0, len(pictures), size):
        progress(first / len(pictures))
        yield PictureBatch(pictures[first : first + size], names[first : first + size])


def fair_sample(
    source: str,
    shape: Shape,
    preparation: Preparation,
    count: int,
    most_classes: int,
    progress: Progress,
) -> tuple[Split, tuple[str, ...]]:
    """Up to so many pictures with their labels, and the classes' names. Only these are fitted.

    Test pictures come first. Pictures in no subfolder are all of one class.
    """
    with _files_of(source, progress) as files:
        read: Callable[[int], Image.Image | None]
        if any(map(is_picture, files.paths)):
            paths, names = _paths_with_classes(files, source)
            classes, labels = numbered_classes(names)
            read = partial(_read, files, paths, shape, preparation)
        else:
            data = _picture_data(source, progress)
            split, classes = data.test if len(data.test) >= count else data.train, data.classes
            if split.labels.ndim > 1:
                raise UserError(f"{data.name} does not give one class for each picture.")
            if data.input_shape == shape:
                return split.take(fair_share(split.labels, count, most_classes)), classes
            labels, read = split.labels, lambda number: picture_of(split.pictures[number])
        chosen = fair_share(labels, count, most_classes).tolist()
        names = [str(labels[number]) for number in chosen]
        batches = fitted_batches(
            names, lambda place: read(chosen[place]), shape, preparation, len(chosen), progress
        )
        for pictures, kept in batches:
            return Split(pictures, np.array(kept).astype(np.int64)), classes
    raise UserError(f"{as_text(source)}: none of its pictures can be read.")


def _paths_with_classes(files: Files, source: str) -> tuple[list[Parts], list[str]]:
    try:
        listed = sorted(read_layout(files.paths).files, key=lambda entry: not entry.for_test)
    except UserError:
        paths = list(filter(is_picture, files.paths))
        return paths, [as_text(Path(source).name)] * len(paths)
    return [entry.path for entry in listed], [entry.class_name for entry in listed]


@contextmanager
def _files_of(source: str, progress: Progress) -> Iterator[Files]:
    """Those in a folder or a zip. Any other source has none."""
    path = Path(source).expanduser()
    with ExitStack() as stack:
        files = Files([], lambda _: path.open("rb"))
        with reading(path):
            if source not in BUILT_IN and path.is_dir():
                files = files_in_folder(path, progress)
            elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
                files = files_in_zip(stack.enter_context(zipfile.ZipFile(path)))
        yield files


def _read(
    files: Files, paths: list[Parts], shape: Shape, preparation: Preparation, number: int
) -> Image.Image | None:
    file = read_if_possible(files, paths[number], enough_for(shape, preparation))
    return file.image if file else None


def _picture_data(source: str, progress: Progress) -> DataSet:
    found = source if is_named(source) else Path(source).expanduser()
    is_download = found in DOWNLOADS and not DOWNLOADS[source].is_downloaded()
    data = load_data(found, progress=progress if is_download else lambda _: progress(0))
    if data.train.pictures.dtype != np.uint8:
        raise UserError(f"{data.name} holds no pictures.")
    return data


def fitted_batches(
    names: list[str],
    read: Callable[[int], Image.Image | None],
    shape: Shape,
    preparation: Preparation,
    size: int,
    progress: Progress,
) -> Iterator[PictureBatch]:
    """`read` gives the picture with this number, or None to skip it."""
    for first in range(0, len(names), size):
        pictures, kept = [], []
        for number in range(first, min(first + size, len(names))):
            progress(number / len(names))
            if image := read(number):
                levels = fit_picture(image, shape, preparation).as_bytes()
                pictures.append(np.broadcast_to(levels, shape))
                kept.append(names[number])
        if kept:
            yield PictureBatch(np.array(pictures), kept)
