"""A debugger for convolutional networks, made for people who are learning them.

Qt and Numba are slow to import, so each function here imports what it needs when it is called.
"""

from os import PathLike
from typing import TYPE_CHECKING

from cnnviz.errors import UserError

if TYPE_CHECKING:
    from cnnviz.core.network import Network

__version__ = "0.1.0"
__all__ = ["UserError", "__version__", "load"]


def load(source: str | PathLike[str]) -> "Network":
    """A built-in network by name, or a .cnnviz, .toml, .onnx, .keras or .h5 file."""
    from cnnviz.files.networks import load_network

    return load_network(source)
