"""A data set from a folder or a zip that holds a subfolder of pictures for each class."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.data import DataSet, Split
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.datasets.decoding import enough_for, pixel_digest, read_if_possible
from cnnviz.files.datasets.layout import Listed, read_layout
from cnnviz.files.datasets.listing import Files, shown, skipping
from cnnviz.files.datasets.splitting import check_size, numbered_classes, split_data
from cnnviz.files.datasets.survey import survey
from cnnviz.files.prepare.resizing import fit_picture
from cnnviz.files.prepare.tidying.ink import WORKING_SIDE


def from_pictures(
    name: str,
    files: Files,
    shape: Shape | None,
    preparation: Preparation | None,
    progress: Progress,
    only_test: bool = False,
) -> DataSet:
    layout = read_layout(files.paths)
    listed, count = layout.files, len(layout.files)
    if shape is not None:
        check_size(count * math.prod(shape))
    if shape is None or preparation is None:
        some = _fair_sample(files, listed, progress)
        own_shape, own_preparation = survey(some, None if shape else count)
        shape, preparation = shape or own_shape, preparation or own_preparation
        check_size(count * math.prod(shape))

    enough = enough_for(shape, preparation)
    pictures = np.empty((0 if only_test else count, *shape), np.uint8)
    kept: list[Listed] = []
    checksums, digests, unreadable = [], [], []
    share = 0.6 if only_test else 1
    # All are decoded even for a test, as copies and unreadable files move the split.
    for number, entry in enumerate(listed):
        progress(share * number / count)
        if file := read_if_possible(files, entry.path, enough):
            if not only_test:
                pictures[len(kept)] = fit_picture(file.image, shape, preparation).as_bytes()
            kept.append(entry)
            checksums.append(file.checksum)
            digests.append(pixel_digest(file.image))
        else:
            unreadable.append(entry.path)

    classes, labels = numbered_classes([entry.class_name for entry in kept])
    data = split_data(
        name,
        classes,
        Split(np.arange(len(kept)) if only_test else pictures[: len(kept)], labels),
        preparation,
        for_test=np.array([entry.for_test for entry in kept], bool),
        digests=digests,
        checksums=np.array(checksums),
        left_out=layout.left_out + skipping("that cannot be read", unreadable),
        notes=layout.notes,
    )
    data = replace(data, origin="folders")
    if not only_test:
        return data
    tested = np.empty((len(data.test), *shape), np.uint8)
    for place, number in enumerate(data.test.pictures.tolist()):
        progress(share + (1 - share) * place / len(tested))
        if not (file := read_if_possible(files, kept[number].path, enough)):
            raise UserError(f"{shown(kept[number].path)} changed while it was being read.")
        tested[place] = fit_picture(file.image, shape, preparation).as_bytes()
    return replace(
        data, train=Split(pictures, data.train.labels), test=Split(tested, data.test.labels)
    )


def _fair_sample(
    files: Files, listed: list[Listed], progress: Progress
) -> Iterator[tuple[str, Image.Image]]:
    """Pictures with their classes' names: shuffled, and with the classes taking turns."""
    by_class: dict[str, list[Listed]] = {}
    for number in np.random.default_rng(0).permutation(len(listed)).tolist():
        by_class.setdefault(listed[number].class_name, []).append(listed[number])
    for turn in itertools.zip_longest(*by_class.values()):
        for entry in filter(None, turn):
            progress(0)
            if file := read_if_possible(files, entry.path, WORKING_SIDE):
                yield entry.class_name, file.image
