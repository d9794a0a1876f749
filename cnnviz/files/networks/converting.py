"""The ways out, for the File menu and `cnnviz convert`. Each replaces its file in one step."""

from pathlib import Path

from cnnviz.core.network import Network
from cnnviz.files.interop.keras.source import keras_source
from cnnviz.files.interop.torch.source import torch_source
from cnnviz.files.networks.architectures import Design
from cnnviz.files.storage.saving import save_bytes

SOURCE_WRITERS = {"pytorch": torch_source, "keras": keras_source}


def save_onnx(network: Network, path: Path) -> None:
    from cnnviz.files.interop.onnx.exporting import onnx_model

    save_bytes(path, onnx_model(network).SerializeToString())


def save_source(design: Design, path: Path, framework: str) -> None:
    """The framework is "pytorch" or "keras"."""
    save_bytes(path, SOURCE_WRITERS[framework](design).encode())
