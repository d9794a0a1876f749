"""Cuts the bundled subset from Fashion-MNIST: python assets/fashion/rebuild.py FULL_SET_FOLDER"""

import gzip
import sys
from pathlib import Path

import numpy as np

from cnnviz.files.datasets.idx import read_idx

for part, each in (("train", 1000), ("t10k", 200)):
    arrays = {}
    for name in (f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz"):
        with Path(sys.argv[1], name).open("rb") as file:
            arrays[name] = labels = read_idx(file)
    kept = np.sort(np.concatenate([np.flatnonzero(labels == n)[:each] for n in range(10)]))
    for name, array in arrays.items():
        header = bytes([0, 0, 8, array.ndim]) + np.array(array[kept].shape, ">u4").tobytes()
        content = gzip.compress(header + array[kept].tobytes(), mtime=0)
        Path(__file__).with_name(name).write_bytes(content)
