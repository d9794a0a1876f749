"""The .cnnviz format: safetensors, with everything but the weights as JSON in its metadata."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, frozen
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import AnyTask
from cnnviz.core.trace import LossName
from cnnviz.errors import UserError
from cnnviz.files.networks.architectures import make_layers
from cnnviz.files.storage.reading import reading
from cnnviz.files.storage.saving import saving
from cnnviz.files.storage.versions import Versioned, check_version

VERSION = 1
SUFFIX = ".cnnviz"
FAULTS = (safetensors.SafetensorError, msgspec.MsgspecError, RecursionError)


class Header(Versioned, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    description: str
    input: tuple[int, ...]
    layers: tuple[dict[str, Any], ...]
    classes: tuple[str, ...]
    preparation: Preparation | None
    loss: LossName
    training: dict[str, Any]
    task: AnyTask | None = None


def save_network(
    network: Network,
    path: Path,
    extra_arrays: Mapping[str, Array] | None = None,
    extra_metadata: Mapping[str, str] | None = None,
) -> None:
    """The extras let a saved moment or run be a network file with more in it."""
    arrays, metadata = network_contents(network)
    save_arrays({**arrays, **(extra_arrays or {})}, {**metadata, **(extra_metadata or {})}, path)


def network_contents(network: Network) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata of its file."""
    header = Header(
        VERSION,
        network.name,
        network.description,
        network.input_shape,
        msgspec.to_builtins(network.layers),
        network.classes,
        network.preparation,
        network.loss,
        dict(network.training),
        network.stated_task,
    )
    arrays = {
        f"{layer}.{key}": values
        for layer, params in network.params.items()
        for key, values in params.items()
        if network.architecture[layer].owner == layer
    }
    return arrays, {"cnnviz": msgspec.json.encode(header).decode()}


def save_arrays(arrays: Mapping[str, Array], metadata: dict[str, str], path: Path) -> None:
    contiguous = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    with saving(path) as temporary:
        _write(contiguous, metadata, temporary)


def _write(arrays: dict[str, Array], metadata: dict[str, str], path: Path) -> None:
    """Straight to the file: making the bytes first would hold the GIL, and stall the window."""
    path.touch()
    usual_mode = path.stat().st_mode
    try:
        safetensors.numpy.save_file(arrays, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(str(error).rpartition("error: ")[2].partition(" (os error")[0]) from error
    with suppress(OSError):  # The library makes files that only their owner can read.
        path.chmod(usual_mode)


def open_stored(path: Path) -> Any:
    """The open safetensors file. Call this inside `reading(path, *FAULTS)`."""
    path.open("rb").close()  # Python's error says why a file cannot be opened; the library's not.
    try:
        return safetensors.safe_open(path, "numpy")
    except safetensors.SafetensorError as error:
        raise UserError("it is not a cnnviz file, or it is damaged or cut short.") from error


def stored_array(stored: Any, name: str, shape: tuple[int, ...]) -> Array:
    """A finite float32 array of this shape, checked before it is read."""
    if name not in stored.keys():  # noqa: SIM118 - it is not a dictionary
        raise UserError(f"{name} is missing.")
    # A slice keeps the file open, so none gets a name that an error's traceback would hold on to.
    found = stored.get_slice(name).get_dtype(), tuple(stored.get_slice(name).get_shape())
    if found != ("F32", shape):
        raise UserError(f"{name} should be float32 with shape {shape}.")
    values = stored.get_tensor(name)
    if not np.isfinite(values).all():
        raise UserError(f"{name} holds numbers that are not finite.")
    return frozen(values)


def stored_network(stored: Any) -> Network:
    text = (stored.metadata() or {}).get("cnnviz")
    if text is None:
        raise UserError("it holds weights, but no cnnviz network.")
    check_version(text, VERSION)
    header = msgspec.json.decode(text, type=Header)
    architecture = Architecture(header.input, make_layers(header.layers))
    params = {
        node.name: {
            key: stored_array(stored, f"{node.name}.{key}", shape)
            for key, shape in node.param_shapes.items()
        }
        for node in architecture
        if node.owner == node.name
    }
    return Network(
        architecture,
        params,
        header.name,
        header.classes,
        header.preparation,
        header.loss,
        header.description,
        header.training,
        header.task,
    )


def read_network(path: Path) -> Network:
    with reading(path, *FAULTS), open_stored(path) as stored:
        return stored_network(stored)
