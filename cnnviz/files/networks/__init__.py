"""Finding a network by its name or its path."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from cnnviz import limits
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Progress, Shape, no_progress, shape_text
from cnnviz.core.conventions import preparation_for
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation, medium_of
from cnnviz.errors import UserError
from cnnviz.files.interop.layouts import full_shape
from cnnviz.files.networks import teachable
from cnnviz.files.networks.architectures import Design, built_in_architectures, read_design
from cnnviz.files.networks.network_file import SUFFIX, read_network
from cnnviz.files.networks.pretrained import PRETRAINED
from cnnviz.files.state_dict import WEIGHT_SUFFIXES, is_state_dict
from cnnviz.files.storage.places import asset
from cnnviz.files.storage.reading import as_text, reading

# A built-in name, or a path.
Source = str | PathLike[str]
KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
SCRIPT_SUFFIXES = (".py", ".ipynb")
OWN_SUFFIXES = (SUFFIX, ".toml")
NETWORK_SUFFIXES = (*OWN_SUFFIXES, ".onnx", *KERAS_SUFFIXES, *SCRIPT_SUFFIXES)
# These do not open by themselves.
TORCH_SUFFIXES = (*WEIGHT_SUFFIXES, ".pt2")
TORCH_ADVICE = (
    "it is a file of weights, and cnnviz needs the code of their model too. Name the script or "
    "notebook that defines it, and this file after --weights. Or in Python, with your own input "
    "size: cnnviz.show(cnnviz.from_torch(model, (1, 28, 28)))"
)


def trained_networks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(asset("networks").glob(f"*{SUFFIX}"))}


def is_built_in(name: str) -> bool:
    return name in (*PRETRAINED, *trained_networks(), *built_in_architectures())


def is_script(source: Source) -> bool:
    return Path(source).suffix.lower() in SCRIPT_SUFFIXES


def load_network(
    source: Source,
    progress: Progress = no_progress,
    weights: Source | None = None,
    input_shape: Shape | None = None,
) -> Network:
    """A network that is ready to use. An architecture that has no weights gets random ones."""
    return with_likely_preparation(read_source(source, progress, weights, input_shape), progress)


def read_source(
    source: Source,
    progress: Progress = no_progress,
    weights: Source | None = None,
    input_shape: Shape | None = None,
) -> Network:
    """The network with only what its files say, and nothing that is guessed."""
    if weights is not None:
        return _script_with_weights(Path(source), Path(weights), input_shape)
    if isinstance(source, str) and source in PRETRAINED:
        return _resized(PRETRAINED[source].load(progress), input_shape)
    path = _find(source, built_in_architectures() | trained_networks())
    if path.suffix.lower() not in (".toml", *SCRIPT_SUFFIXES):
        return _read(path, input_shape)
    design = load_design(path, input_shape=input_shape)
    return Network.untrained(
        design.architecture,
        progress=progress,
        name=design.name,
        description=design.description,
        preparation=_preparation_of(path, design),
    )


def _preparation_of(path: Path, design: Design) -> Preparation | None:
    """The layers of `spoken` and `sentiment` read what their trained namesakes do."""
    if path in built_in_architectures().values() and design.name in trained_networks():
        own = read_network(trained_networks()[design.name]).preparation
        if medium_of(own) != "picture":
            return own
    return preparation_for(design.architecture)


def with_likely_preparation(network: Network, progress: Progress = no_progress) -> Network:
    """Other frameworks' files do not say how pictures were scaled, but it can often be found."""
    if network.preparation is not None or "imported" not in network.training:
        return network
    from cnnviz.files.networks.guessing import settle_preparation

    return settle_preparation(network, progress)


def load_design(
    source: Source, weights: Source | None = None, input_shape: Shape | None = None
) -> Design:
    """Just the architecture. For a TOML file, a script or a built-in name, no weights are drawn."""
    if weights is not None:
        return design_of(read_source(source, weights=weights, input_shape=input_shape))
    if is_script(source):
        from cnnviz.files.pasted.scripts import script_design

        return script_design(Path(source), input_shape)
    if isinstance(source, str) and source in PRETRAINED:
        design = PRETRAINED[source].design()
    else:
        path = _find(source, trained_networks() | built_in_architectures())
        if path.suffix.lower() != ".toml":
            return design_of(_read(path, input_shape))
        design = read_design(path)
    with reading(Path(source)):
        return replace(design, architecture=_with_input(design.architecture, input_shape))


def design_of(network: Network) -> Design:
    return Design(network.name, network.architecture, network.description)


def _script_with_weights(script: Path, weights: Path, input_shape: Shape | None) -> Network:
    if not is_script(script):
        raise UserError(f"{script}: a file of weights goes only with a .py or .ipynb file.")
    from cnnviz.files.pasted.scripts import read_script

    return read_script(script, weights, input_shape)


def _with_input(architecture: Architecture, wanted: Shape | None) -> Architecture:
    if wanted is None:
        return architecture
    channels, height, _ = architecture.input_shape
    return Architecture(full_shape(wanted, channels, height == 1), architecture.layers)


def _resized(network: Network, wanted: Shape | None) -> Network:
    """The same weights on an input of another size, if they fit it."""
    if wanted is None:
        return network
    try:
        return replace(network, architecture=_with_input(network.architecture, wanted))
    except UserError as error:
        raise UserError(
            f"{network.name} is made for an input of {shape_text(network.input_shape)}, and does "
            f"not fit {shape_text(wanted)}: {error}"
        ) from error


def _find(source: Source, built_in: dict[str, Path]) -> Path:
    if isinstance(source, str) and source in built_in:
        return built_in[source]
    path = Path(source)
    with reading(path):
        if not path.suffix and not path.exists():
            raise UserError(
                "there is no such file or built-in network. "
                f"The built-in ones are: {', '.join(sorted([*built_in, *PRETRAINED]))}."
            )
    return path


def _read(path: Path, input_shape: Shape | None) -> Network:
    with reading(path):
        if teachable.is_export(path):
            with teachable.unpacked(path) as model:
                return replace(_read_keras(model, input_shape), name=as_text(path.stem))
        suffix = _true_suffix(path)
        if suffix in TORCH_SUFFIXES:
            raise UserError(TORCH_ADVICE)
        most = limits.ONNX_FILE_BYTES if suffix == ".onnx" else limits.NETWORK_FILE_BYTES
        if path.stat().st_size > most:
            raise UserError(f"it is too large to hold only {limits.WEIGHTS:,} weights, the limit.")
        if suffix == ".onnx":
            from cnnviz.files.interop.onnx.importing import read_onnx

            return read_onnx(path, input_shape)
        if suffix in KERAS_SUFFIXES:
            return _read_keras(path, input_shape)
    return _resized(read_network(path), input_shape)


def _read_keras(path: Path, input_shape: Shape | None) -> Network:
    from cnnviz.files.interop.keras.importing import read_keras

    return teachable.with_labels_and_scaling(read_keras(path, input_shape), path)


def _true_suffix(path: Path) -> str:
    """What the file's first bytes say that it is, or failing that, what its name says."""
    if path.is_dir():
        raise UserError(
            "it is a folder. Save a Keras model as one file: model.save('model.keras')."
        )
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise UserError("it is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise UserError("it is only Git LFS's pointer to the network. Fetch it with git lfs pull.")
    if start.lstrip().lower().startswith((b"<!doctype", b"<html")):
        raise UserError("it is a web page, not a network. Download the raw file.")
    if is_state_dict(path) or (suffix in TORCH_SUFFIXES and suffix != ".safetensors"):
        return ".pt"
    if start.startswith((b"\x89HDF", b"PK\x03\x04")):
        return ".keras"
    if start[8:10] == b'{"':  # safetensors: a length, then JSON.
        return SUFFIX
    if suffix not in NETWORK_SUFFIXES:
        raise UserError(f"it is not a network file. cnnviz opens {', '.join(NETWORK_SUFFIXES)}.")
    return suffix
