"""The networks that are downloaded on request: timm's weights, trained on ImageNet."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import msgspec
import safetensors

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Progress, frozen, no_progress
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation, Resample
from cnnviz.errors import UserError
from cnnviz.files.networks.architectures import Design, read_design
from cnnviz.files.networks.network_file import SUFFIX, read_network, save_network
from cnnviz.files.storage.download import PinnedFile, download, on_hugging_face
from cnnviz.files.storage.places import asset, user_folder

CLASS_NAMES = PinnedFile(
    on_hugging_face(
        "microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19", "config.json"
    ),
    69_556,
    "a1be0f56d516d0b55f9844ce0fbfe5fb359195cba6c6c102d41ae6c202c84d5e",
)


class Labels(msgspec.Struct):
    id2label: dict[int, str]


@dataclass(frozen=True, kw_only=True)
class Pretrained:
    """A famous network's layers, and where its trained weights are."""

    # A file in assets/, without its suffix.
    architecture: str
    title: str
    repository: str
    revision: str
    size: int
    sha256: str
    licence: str = "Apache 2.0"
    # As the weights' own configuration has them.
    crop_fraction: float = 0.875
    resample: Resample = "bicubic"
    # From cnnviz's names for layers to timm's: patterns and their replacements, in turn.
    renamed: Mapping[str, str]

    @property
    def name(self) -> str:
        return f"{Path(self.architecture).name}-imagenet"

    @property
    def weights(self) -> PinnedFile:
        url = on_hugging_face(self.repository, self.revision, "model.safetensors")
        return PinnedFile(url, self.size, self.sha256)

    @property
    def megabytes(self) -> int:
        return round((self.size + CLASS_NAMES.size) / 1e6)

    @property
    def stored_path(self) -> Path:
        return user_folder() / "downloads" / f"{self.name}{SUFFIX}"

    def is_downloaded(self) -> bool:
        return self.stored_path.is_file()

    def design(self) -> Design:
        """Its layers, which need no download."""
        whole = read_design(asset(f"{self.architecture}.toml")).architecture
        return Design(
            self.name,
            Architecture(whole.input_shape, whole.layers[:-1]),
            f"{self.title} trained on ImageNet's 1,000 classes, from {self.repository} "
            f"({self.licence}). It ends in scores, with no softmax.",
        )

    def load(self, progress: Progress = no_progress) -> Network:
        """Downloads it the first time; after that it needs no internet."""
        with suppress(UserError):
            return read_network(self.stored_path)
        try:
            with (
                _fetched(CLASS_NAMES, lambda done: progress(0.0)) as labels,
                _fetched(self.weights, progress) as weights,
            ):
                network = self._network(weights, labels)
        except UserError as error:
            raise UserError(
                f"{self.name} needs a download of {self.megabytes} MB, but {error}"
            ) from error
        with suppress(OSError, UserError):  # It still works for now if it cannot be kept.
            self.stored_path.parent.mkdir(parents=True, exist_ok=True)
            save_network(network, self.stored_path)
        return network

    def _network(self, weights: Path, labels: Path) -> Network:
        design = self.design()
        names = msgspec.json.decode(labels.read_bytes(), type=Labels).id2label
        with safetensors.safe_open(weights, "numpy") as stored:
            # Reshaped, because timm stores VGG's dense layers as convolutions.
            params = {
                node.name: {
                    key: frozen(stored.get_tensor(self._timm_name(node.name, key)).reshape(shape))
                    for key, shape in node.param_shapes.items()
                }
                for node in design.architecture
            }
        preparation = Preparation(crop_fraction=self.crop_fraction, resample=self.resample)
        return Network(
            design.architecture,
            params,
            self.name,
            tuple(names[number] for number in sorted(names)),
            preparation.with_scaling("imagenet"),
            description=design.description,
            training={"data": "ImageNet-1k", "imported": self.repository},
        )

    def _timm_name(self, layer: str, key: str) -> str:
        # timm numbers the blocks of a stage, where cnnviz gives them letters.
        name = re.sub(
            r"(?<=^block\d)([a-z])_", lambda found: f".{ascii_lowercase.index(found[1])}.", layer
        )
        for ours, theirs in self.renamed.items():
            name = re.sub(ours, theirs, name)
        return f"{name}.{key}"


_RESNET = {
    "block": "layer",
    "skip_conv": "downsample.0",
    "skip_norm": "downsample.1",
    "norm": "bn",
    "dense": "fc",
}
_MOBILENET = {
    "block1.0.project": "block1.0.conv_pw",
    **{f"block{stage + 1}": f"blocks.{stage}" for stage in range(7)},
    "^conv1": "conv_stem",
    "^conv2": "conv_head",
    "expand": "conv_pw",
    "depthwise": "conv_dw",
    "reduce": "se.conv_reduce",
    "excite": "se.conv_expand",
    "project": "conv_pwl",
    "norm": "bn",
    "dense": "classifier",
}
# For each stage, the places of its convolutions among all the layers.
_VGG_PLACES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_VGG = {
    **{
        f"conv{stage}_{number}": f"features.{place}"
        for stage, places in enumerate(_VGG_PLACES, 1)
        for number, place in enumerate(places, 1)
    },
    "dense3": "head.fc",
    "dense": "pre_logits.fc",
}
_TABLE = (
    Pretrained(
        architecture="architectures/resnet18",
        title="ResNet-18",
        repository="timm/resnet18.a1_in1k",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        size=46_807_446,
        sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        crop_fraction=0.95,
        renamed=_RESNET,
    ),
    Pretrained(
        architecture="imagenet/mobilenetv2",
        title="MobileNetV2",
        repository="timm/mobilenetv2_100.ra_in1k",
        revision="5afa12513b048c79b9147a5d210e9bdc50035481",
        size=14_184_144,
        sha256="55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        renamed=_MOBILENET,
    ),
    Pretrained(
        architecture="imagenet/efficientnet-b0",
        title="EfficientNet-B0",
        repository="timm/efficientnet_b0.ra_in1k",
        revision="1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        size=21_355_344,
        sha256="d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
        renamed=_MOBILENET,
    ),
    Pretrained(
        architecture="imagenet/resnet50",
        title="ResNet-50",
        repository="timm/resnet50.a1_in1k",
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
        size=102_469_840,
        sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        crop_fraction=0.95,
        renamed=_RESNET,
    ),
    Pretrained(
        architecture="architectures/vgg16",
        title="VGG-16",
        repository="timm/vgg16.tv_in1k",
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        size=553_432_986,
        sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        licence="BSD 3-Clause",
        resample="bilinear",
        renamed=_VGG,
    ),
)
PRETRAINED = {entry.name: entry for entry in _TABLE}


@contextmanager
def _fetched(file: PinnedFile, progress: Progress) -> Iterator[Path]:
    """A temporary copy. With nobody watching the progress, a terminal shows a bar."""
    from tqdm import tqdm  # Slow to import, and most starts download nothing.

    quiet = None if progress is no_progress else True
    with tempfile.TemporaryDirectory(prefix="cnnviz-") as folder:
        path = Path(folder, "download")
        with tqdm(total=file.size, unit="B", unit_scale=True, leave=False, disable=quiet) as bar:

            def report(done: float) -> None:
                bar.update(round(done * file.size) - bar.n)
                progress(done)

            download(file, path, report)
        yield path
