"""The numbers themselves, exactly as they are in the trace."""

import csv
import io
import zipfile
from collections.abc import Sequence

import numpy as np

from cnnviz.export.figure import record_text
from cnnviz.export.picking import Picked


def npz_bytes(arrays: Sequence[Picked]) -> bytes:
    """Each array has the name that its own file would have. The zip's comment says more."""
    file = io.BytesIO()
    # Not np.savez, which would take a layer called "file" for one of its own arguments.
    with zipfile.ZipFile(file, "w") as archive:
        for picked in arrays:
            with archive.open(f"{picked.stem}.npy", "w", force_zip64=True) as entry:
                np.save(entry, picked.values, allow_pickle=False)
        first = arrays[0]
        record = {"network": first.network[:1000], "shows": first.what, "about": first.about[:1000]}
        archive.comment = record_text(record).encode()
    return file.getvalue()


def csv_bytes(picked: Picked) -> bytes:
    """A line for each row of each map, so that a map keeps its shape in a spreadsheet."""
    values, text = picked.values, io.StringIO()
    writer = csv.writer(text)
    if values.ndim == 1:
        writer.writerow([*picked.axes, *["class"] * bool(picked.classes), "value"])
        for unit, value in enumerate(values.tolist()):
            writer.writerow([unit, *map(_as_text, picked.classes[unit : unit + 1]), value])
    else:
        *outer, last = picked.axes
        writer.writerow([*outer, *(f"{last} {n}" for n in range(values.shape[-1]))])
        writer.writerows([*at, *values[at].tolist()] for at in np.ndindex(values.shape[:-1]))
    # Excel reads UTF-8 only if the file says so.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig", "replace")


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula, and may split one at a ; too."""
    parts = " ".join(name.split()).split(";")
    return ";".join(f"'{p}" if p.lstrip(' "').startswith(tuple("=+-@")) else p for p in parts)
