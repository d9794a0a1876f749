"""Finding a data set by its name or its path."""

import zipfile
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import msgspec

from cnnviz.core.arrays import Progress, Shape, no_progress
from cnnviz.core.data import DataSet
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import Segmentation, Task
from cnnviz.errors import UserError
from cnnviz.files.datasets import drawings
from cnnviz.files.datasets.arrays import from_arrays, resized
from cnnviz.files.datasets.bundled import fashion, mnist
from cnnviz.files.datasets.cifar import from_cifar_batches, is_cifar_batch
from cnnviz.files.datasets.downloads import DOWNLOADS
from cnnviz.files.datasets.drawings import from_drawings, load_drawings, save_drawings
from cnnviz.files.datasets.folders import from_pictures
from cnnviz.files.datasets.idx import SEVERAL_SETS, idx_sets, read_idx_set
from cnnviz.files.datasets.listing import (
    TAR_SUFFIXES,
    UNPACKING_FAULTS,
    Files,
    files_at,
    files_in_folder,
    files_in_tar,
    files_in_zip,
)
from cnnviz.files.datasets.marked import from_marked
from cnnviz.files.datasets.npz import read_npz
from cnnviz.files.datasets.numbers import written_numbers
from cnnviz.files.datasets.penned import mnist_with_strokes
from cnnviz.files.datasets.scenes import scenes_with_boxes, scenes_with_masks
from cnnviz.files.datasets.shapes import generated_shapes
from cnnviz.files.datasets.sounds import from_sounds
from cnnviz.files.datasets.splitting import check_size, named_role
from cnnviz.files.datasets.tables import NotPixels, from_tables, is_table
from cnnviz.files.datasets.text_tables import holds_texts
from cnnviz.files.datasets.texts import from_texts, is_text
from cnnviz.files.pictures import is_picture
from cnnviz.files.sounds import is_sound
from cnnviz.files.storage.places import exists
from cnnviz.files.storage.reading import as_text, reading

__all__ = ["BUILT_IN", "from_drawings", "load_data", "load_drawings", "save_drawings"]

BUILT_IN: dict[str, Callable[[Progress], DataSet]] = {
    "mnist": mnist,
    "fashion": fashion,
    "shapes": generated_shapes,
    "mnist+strokes": mnist_with_strokes,
    "scenes": scenes_with_boxes,
    "written-numbers": written_numbers,
}
# Those that also come with masks.
WITH_MASKS = {"scenes": scenes_with_masks}


def is_named(source: str | PathLike[str]) -> bool:
    """Whether it is a built-in or downloadable set's name. A folder that is called cifar10 is a
    folder."""
    if not isinstance(source, str):
        return False
    return source in BUILT_IN or (source in DOWNLOADS and not exists(source))


def load_data(
    source: str | PathLike[str],
    input_shape: Shape | None = None,
    progress: Progress = no_progress,
    preparation: Preparation | None = None,
    task: Task | None = None,
    only_test: bool = False,
) -> DataSet:
    """A set's name, a folder, a zip or tar, an .npz, CSV or IDX file, or saved drawings.

    To test a network, give its input shape and its preparation, and picture files are fitted to
    them. Otherwise the data chooses. Either way the result is brightness in RGB with ink as the
    lighter: `prepare.scaled` applies a network's polarity, channel order, mean and std.

    `task` says which labels to take where there are several kinds, such as boxes and masks.
    With `only_test`, a folder's training pictures are not fitted: `train` has only their labels.
    """
    path = Path(source)
    if preparation is not None:
        preparation = msgspec.structs.replace(preparation.with_scaling("0..1"), invert=False)
    if path.suffix.lower() == drawings.SUFFIX:
        symbols = load_drawings(path)
        with reading(path):
            return from_drawings(symbols, path.stem, input_shape)
    with reading(path):
        try:
            if isinstance(source, str) and source in BUILT_IN:
                makers = BUILT_IN | WITH_MASKS if isinstance(task, Segmentation) else BUILT_IN
                data = makers[source](progress)
            elif is_named(source):
                data = _downloaded(str(source), input_shape, preparation, task, progress)
            else:
                data = _read(path, input_shape, preparation, task, progress, only_test=only_test)
        except UNPACKING_FAULTS as error:
            raise UserError("it is damaged or cut short, or is not what its name says.") from error
        data = replace(data, name=as_text(data.name))
        if preparation and preparation.medium != data.preparation.medium:
            raise UserError(
                f"it holds {data.preparation.medium}s, but the network reads {preparation.medium}s."
            )
        if input_shape is None or data.input_shape == tuple(input_shape) or data.crop:
            return data
        if data.preparation.text:
            raise UserError("it holds texts, which need an input of one row.")
        return resized(data, input_shape, progress)


def _downloaded(
    name: str,
    shape: Shape | None,
    preparation: Preparation | None,
    task: Task | None,
    progress: Progress,
) -> DataSet:
    entry = DOWNLOADS[name]
    share = 0 if entry.is_downloaded() else 0.8
    path = entry.fetch(lambda done: progress(share * done))
    data = _read(
        path,
        shape,
        preparation,
        task,
        lambda done: progress(share + (1 - share) * done),
        entry.archive.is_pinned,
    )
    return replace(data, name=name, notes=(*data.notes, entry.credit))


def _read(
    path: Path,
    shape: Shape | None,
    preparation: Preparation | None,
    task: Task | None,
    progress: Progress,
    is_wanted: Callable[[str], bool] | None = None,
    only_test: bool = False,
) -> DataSet:
    def from_files(name: str, files: Files) -> DataSet:
        if is_wanted:
            files = replace(files, paths=[p for p in files.paths if is_wanted("/".join(p))])
        if any(map(is_cifar_batch, files.paths)):
            return from_cifar_batches(name, files, progress)
        sets = list(idx_sets(files.paths).values())
        if len(sets) > 1:
            raise UserError(SEVERAL_SETS)
        if sets:
            return from_arrays(name, read_idx_set(files, sets[0]))
        pictures = sum(map(is_picture, files.paths))
        if sum(map(is_sound, files.paths)) > pictures:
            return from_sounds(name, files, shape, preparation, progress)
        if pictures < 2 and _are_texts(files):
            return from_texts(name, files, shape, preparation, progress)
        if marked := from_marked(name, files, shape, preparation, task, progress):
            return marked
        # Tables may come with a few pictures that show what they hold, and pictures with a list.
        picture_folders = {parts[:-1] for parts in files.paths if is_picture(parts)}
        if len(picture_folders) < 2 and any(map(is_table, files.paths)):
            try:
                return from_tables(name, files, progress)
            except NotPixels:
                if not picture_folders:
                    raise
        return from_pictures(name, files, shape, preparation, progress, only_test)

    if not path.exists():
        raise UserError(
            f"there is no such file, folder or data set. Built in are: {', '.join(BUILT_IN)}. "
            f"These are downloaded: {', '.join(DOWNLOADS)}."
        )
    if path.is_dir():
        return from_files(path.resolve().name, files_in_folder(path, progress))
    if path.suffix.lower() == ".npz":
        return from_arrays(path.stem, read_npz(path))
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            return from_files(path.stem, files_in_zip(archive))
    if path.name.lower().endswith(TAR_SUFFIXES):
        return from_files(Path(path.stem).stem, files_in_tar(path, progress))
    if is_table((path.name,)):
        check_size(path.stat().st_size)
        name = Path(path.name.removesuffix(".gz")).stem
        return from_files(name, files_at(path.parent, [(path.name,)]))
    return _from_idx_file(path)


def _are_texts(files: Files) -> bool:
    """Tables of pixels may come with a list of their classes, and texts with a table of numbers."""
    tables = sorted(filter(is_table, files.paths), key=lambda path: named_role(path[-1]) != "train")
    return holds_texts(files, tables[0]) if tables else sum(map(is_text, files.paths)) > 1


def _from_idx_file(path: Path) -> DataSet:
    """One file stands for its set."""
    own = idx_sets([(path.name,)])
    if not own:
        raise UserError(
            "a data set is a folder, a .zip or .tar.gz, an .npz, a .csv, IDX files or saved "
            "drawings."
        )
    [start] = own
    files = files_at(
        path.parent, [(file.name,) for file in path.parent.iterdir() if file.is_file()]
    )
    paths = idx_sets(files.paths).get(start, {}) | own[start]
    name = start.strip("-_. ") or path.resolve().parent.name
    return from_arrays(name, read_idx_set(files, paths))
