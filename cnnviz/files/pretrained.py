"""The one network that is downloaded: ResNet-18, trained on ImageNet."""

import io
import re
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import safetensors.numpy
from tqdm import tqdm

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Progress, no_progress
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.errors import Cancelled, UserError
from cnnviz.files.architectures import Design, built_in_architectures, read_design
from cnnviz.files.foreign.extra import require_extra
from cnnviz.files.network_file import FAULTS, SUFFIX, read_network, save_network
from cnnviz.files.places import user_folder
from cnnviz.files.reading import reading

NAME = "resnet18-imagenet"
MEGABYTES = 47
WEIGHTS = ("timm/resnet18.a1_in1k", "model.safetensors")
CLASS_NAMES = ("microsoft/resnet-50", "config.json")
DESCRIPTION = (
    f"ResNet-18 trained on ImageNet's 1,000 classes, from {WEIGHTS[0]} (Apache 2.0). "
    "It ends in scores, with no softmax."
)
# As the weights' own configuration has it.
PREPARATION = Preparation(crop_fraction=0.95, resample="bicubic").with_scaling("imagenet")
# From cnnviz's names for layers to timm's.
RENAMED = {
    r"^block(\d)a_": r"layer\1.0.",
    r"^block(\d)b_": r"layer\1.1.",
    "skip_conv": "downsample.0",
    "skip_norm": "downsample.1",
    "norm": "bn",
    "dense": "fc",
}


class Labels(msgspec.Struct):
    id2label: dict[int, str]


def stored_path() -> Path:
    return user_folder() / "downloads" / f"{NAME}{SUFFIX}"


def is_downloaded() -> bool:
    return stored_path().is_file()


def pretrained_design() -> Design:
    """Its layers, which need no download."""
    built_in = read_design(built_in_architectures()["resnet18"]).architecture
    return Design(NAME, Architecture(built_in.input_shape, built_in.layers[:-1]), DESCRIPTION)


def load_pretrained(progress: Progress = no_progress) -> Network:
    """Downloads it the first time; after that it needs neither the internet nor the extra."""
    with suppress(UserError):
        return read_network(stored_path())
    try:
        require_extra("huggingface_hub")
        labels = _download(*CLASS_NAMES, lambda done: progress(0.0))
        weights = _download(*WEIGHTS, progress)
    except UserError as error:
        raise UserError(f"{NAME}: {error}") from error
    network = _network(weights, labels)
    with suppress(OSError, UserError):  # It still works for now if it cannot be kept.
        stored_path().parent.mkdir(parents=True, exist_ok=True)
        save_network(network, stored_path())
    return network


def _network(weights: Path, labels: Path) -> Network:
    with reading(labels, *FAULTS):
        names = msgspec.json.decode(labels.read_bytes(), type=Labels).id2label
    architecture = pretrained_design().architecture
    with reading(weights, KeyError, *FAULTS):
        stored = safetensors.numpy.load_file(weights)
        params = {
            node.name: {key: stored[f"{_timm_name(node.name)}.{key}"] for key in node.param_shapes}
            for node in architecture
        }
        return Network(
            architecture,
            params,
            NAME,
            tuple(names[number] for number in sorted(names)),
            PREPARATION,
            description=DESCRIPTION,
            training={"data": "ImageNet-1k", "imported": WEIGHTS[0]},
        )


def _timm_name(name: str) -> str:
    for ours, theirs in RENAMED.items():
        name = re.sub(ours, theirs, name)
    return name


def _download(repository: str, name: str, progress: Progress) -> Path:
    """On a thread of its own, so that Cancel works even while the connection hangs."""
    result: Future[Any] = Future()
    stopped = threading.Event()
    done = 0.0

    class Watcher(tqdm):  # type: ignore[type-arg]
        def __init__(
            self, *args: Any, total: int | None = None, initial: int = 0, **_: Any
        ) -> None:
            super().__init__(total=total, initial=initial, file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            nonlocal done
            if stopped.is_set():
                raise Cancelled
            super().update(n or 0)
            done = min(1.0, self.n / self.total) if self.total else 0.0

    def fetch() -> None:
        try:
            # With nobody watching, as in a terminal, the library shows its own bar.
            result.set_result(
                _fetch(repository, name, None if progress is no_progress else Watcher)
            )
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=fetch, name="download", daemon=True).start()
    try:
        while not wait([result], timeout=0.05).done:
            progress(done)
    finally:
        stopped.set()
    if (error := result.exception()) is not None:
        raise UserError(_why(error, repository)) from error
    progress(1.0)
    return Path(result.result())


def _fetch(repository: str, name: str, watcher: Any) -> Any:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(repository, name), str):
        return cached
    # This fails at once when offline; the download would first retry for half a minute.
    hub.get_hf_file_metadata(hub.hf_hub_url(repository, name))
    return hub.hf_hub_download(repository, name, tqdm_class=watcher)


def _why(error: BaseException, repository: str) -> str:
    for cause in (error, error.__cause__):
        if status := getattr(getattr(cause, "response", None), "status_code", None):
            return f"huggingface.co did not give {repository} (HTTP {status}). Try again later."
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return f"the download cannot be saved: {error.strerror}."
    return (
        f"it needs a download of {MEGABYTES} MB, and huggingface.co cannot be reached: you may "
        "be offline. Connect to the internet and try again."
    )
