"""What a walk has in place of the outside world: no device is opened, and no socket."""

import hashlib
import io
import json
import random
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

from cnnviz.files import microphone
from cnnviz.files.datasets.downloads import DOWNLOADS
from cnnviz.files.networks import pretrained
from tests.gui.walking.material import random_weights
from tests.senses import tone

# The one network that can be downloaded. For the real ones, the walk is offline.
SMALL_DOWNLOAD = "colour-imagenet"
SERVED_AS = {"cifar10": "pets", "fsdd": "sounds", "bccd": "boxes", "polarity": "texts"}


class Device:
    """A microphone that has heard a word already, or a loudspeaker that takes nothing."""

    def __init__(self, **settings):
        self.listens = "input_format" in settings

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def start(self, receiver):
        if self.listens:
            receiver.send(np.pad(tone(300, rate=microphone.RATE, to=900), microphone.RATE))


class Response(io.BytesIO):
    """A file on its way, of which the second half is sometimes lost."""

    def __init__(self, content):
        # How many bytes had yet to come when it ended.
        self.length = len(content) // 2 if random.random() < 0.2 else 0
        super().__init__(content[: len(content) - self.length])


@contextmanager
def outside_world(folder):
    """Downloads are made from the walk's material, and the source's checksums changed to suit."""
    served = {}

    # A plain function: a Mock would keep its calls and errors, and with them closed windows.
    def urlopen(request, **options):
        name = Path(request.full_url).name
        if name not in served or (name == "model.safetensors" and "small" not in request.full_url):
            raise ConnectionError
        return Response(served[name])

    def pin(file, content):
        served[Path(file.url).name] = content
        return {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}

    def small_set(entry):
        content = _packed(folder / SERVED_AS[entry.name], entry.archive.url)
        archive = replace(entry.archive, contents="", **pin(entry.archive, content))
        return replace(entry, archive=archive)

    network = replace(
        pretrained.PRETRAINED["resnet18-imagenet"],
        architecture="architectures/colour",
        repository="small",
        renamed={},
    )
    nodes = network.design().architecture
    shapes = {f"{n.name}.{key}": shape for n in nodes for key, shape in n.param_shapes.items()}
    network = replace(network, **pin(network.weights, random_weights(shapes)))
    names = json.dumps({"id2label": {n: f"thing {n}, alias" for n in range(10)}}).encode()
    names = replace(pretrained.CLASS_NAMES, **pin(pretrained.CLASS_NAMES, names))
    with ExitStack() as stack:
        for patch in (
            mock.patch("urllib.request.urlopen", urlopen),
            mock.patch.multiple("miniaudio", CaptureDevice=Device, PlaybackDevice=Device),
            mock.patch.object(pretrained, "CLASS_NAMES", names),
            mock.patch.dict(pretrained.PRETRAINED, {SMALL_DOWNLOAD: network}),
            mock.patch.dict(DOWNLOADS, {name: small_set(each) for name, each in DOWNLOADS.items()}),
        ):
            stack.enter_context(patch)
        yield


def _packed(folder, url):
    form = "zip" if url.endswith(".zip") else "gztar"
    with TemporaryDirectory() as scratch:
        packed = shutil.make_archive(Path(scratch, "set"), form, folder.parent, folder.name)
        return Path(packed).read_bytes()
