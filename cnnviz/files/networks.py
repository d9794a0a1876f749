"""Finding a network by its name or its path."""

from os import PathLike
from pathlib import Path

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files.architectures import Design, built_in_architectures, read_design
from cnnviz.files.deferred import with_late_weights
from cnnviz.files.network_file import SUFFIX, read_network
from cnnviz.files.places import asset

NETWORK_SUFFIXES = (SUFFIX, ".toml")


def trained_networks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(asset("networks").glob(f"*{SUFFIX}"))}


def load_network(source: str | PathLike[str], progress: Progress = no_progress) -> Network:
    """An architecture that has no trained weights gets random ones."""
    path = _find(source, built_in_architectures() | trained_networks())
    if path.suffix.lower() == ".toml":
        design = read_design(path)
        return with_late_weights(design.architecture, design.name, design.description)
    return read_network(path)


def load_design(source: str | PathLike[str]) -> Design:
    """Just the architecture. For a TOML file or a built-in name, no weights are allocated."""
    path = _find(source, built_in_architectures())
    if path.suffix.lower() == ".toml":
        return read_design(path)
    network = load_network(path)
    return Design(network.name, network.architecture, network.description)


def _find(source: str | PathLike[str], built_in: dict[str, Path]) -> Path:
    if isinstance(source, str) and source in built_in:
        return built_in[source]
    path = Path(source)
    if not path.suffix and not path.is_file():
        raise UserError(
            f"{source}: there is no such file or built-in network. "
            f"The built-in ones are: {', '.join(sorted(built_in))}."
        )
    return path
