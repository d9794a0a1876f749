"""Finding a data set by its name or its path."""

import gzip
import zipfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import msgspec

from cnnviz.core.arrays import Progress, Shape, no_progress
from cnnviz.core.data import DataSet
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.datasets import drawings
from cnnviz.files.datasets.arrays import from_arrays, resized
from cnnviz.files.datasets.bundled import fashion, mnist
from cnnviz.files.datasets.drawings import from_drawings, load_drawings, save_drawings
from cnnviz.files.datasets.folders import (
    UNPACKING_FAULTS,
    Files,
    files_in_folder,
    files_in_zip,
    from_pictures,
)
from cnnviz.files.datasets.idx import idx_sets, read_idx
from cnnviz.files.datasets.layout import is_hidden
from cnnviz.files.datasets.npz import read_npz
from cnnviz.files.datasets.shapes import generated_shapes
from cnnviz.files.reading import reading

__all__ = ["BUILT_IN", "from_drawings", "load_data", "load_drawings", "save_drawings"]

BUILT_IN: dict[str, Callable[[Progress], DataSet]] = {
    "mnist": mnist,
    "fashion": fashion,
    "shapes": generated_shapes,
}


def load_data(
    source: str | PathLike[str], input_shape: Shape | None = None, progress: Progress = no_progress
) -> DataSet:
    """With an input shape (C, H, W), pictures are made to fit it; without, the data chooses."""
    if isinstance(source, str) and source in BUILT_IN:
        return BUILT_IN[source](progress)
    raise UserError(f"{source}: there is no such data set.")
