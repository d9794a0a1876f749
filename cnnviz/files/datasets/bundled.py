"""The data sets that come with cnnviz."""

import gzip

import numpy as np

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.data import DataSet, Split
from cnnviz.core.preparation import HANDWRITING
from cnnviz.files.places import asset

DIGITS = tuple("0123456789")


def mnist(progress: Progress = no_progress) -> DataSet:
    return DataSet("mnist", DIGITS, _split("mnist", "train"), _split("mnist", "t10k"), HANDWRITING)


def _split(folder: str, part: str) -> Split:
    pictures = gzip.decompress(asset(folder, f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress(asset(folder, f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return Split(
        np.frombuffer(pictures, np.uint8, offset=16).reshape(-1, 1, 28, 28).copy(),
        np.frombuffer(labels, np.uint8, offset=8).astype(np.int64),
    )
