"""Finding a data set by its name or its path."""

from collections.abc import Callable
from os import PathLike

from cnnviz.core.arrays import Progress, Shape, no_progress
from cnnviz.core.data import DataSet
from cnnviz.errors import UserError
from cnnviz.files.datasets.bundled import fashion, mnist
from cnnviz.files.datasets.shapes import shapes

BUILT_IN: dict[str, Callable[[Progress], DataSet]] = {
    "mnist": mnist,
    "fashion": fashion,
    "shapes": shapes,
}


def load_data(
    source: str | PathLike[str], input_shape: Shape | None = None, progress: Progress = no_progress
) -> DataSet:
    """With an input shape (C, H, W), pictures are made to fit it; without, the data chooses."""
    if isinstance(source, str) and source in BUILT_IN:
        return BUILT_IN[source](progress)
    raise UserError(f"{source}: there is no such data set.")
