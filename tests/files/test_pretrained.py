import json
import threading

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub.errors import LocalEntryNotFoundError

import cnnviz
from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import BatchNorm, Conv, Dense, Flatten
from cnnviz.errors import Cancelled, UserError
from cnnviz.files import pretrained
from cnnviz.files.architectures import Design
from cnnviz.files.networks import load_design, load_network


@pytest.fixture(autouse=True)
def no_real_hub(monkeypatch):
    for name in ("try_to_load_from_cache", "get_hf_file_metadata"):
        monkeypatch.setattr(huggingface_hub, name, lambda *args: None)


def offline(*args, **keywords):
    raise LocalEntryNotFoundError("no connection")


def test_its_layers_need_no_download(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    assert load_design(pretrained.NAME).architecture.parameters == 11_689_512
    with pytest.raises(UserError, match=r"resnet18-imagenet: .*47 MB.*offline"):
        cnnviz.load(pretrained.NAME)
    assert not pretrained.is_downloaded()


def test_it_is_downloaded_once_with_progress(monkeypatch, tmp_path):
    layers = [Conv(name="block2a_skip_conv", filters=1, size=1, bias=False)]
    layers += [BatchNorm(name="block2b_norm1"), Flatten(), Dense(name="dense", units=2)]
    small = Design("small", Architecture((3, 1, 1), layers))
    monkeypatch.setattr(pretrained, "pretrained_design", lambda: small)
    shapes = {"layer2.0.downsample.0.weight": (1, 3, 1, 1), "fc.weight": (2, 1), "fc.bias": (2,)}
    shapes |= {f"layer2.1.bn1.{key}": (1,) for key in ("weight", "bias", *BatchNorm.statistics)}
    arrays = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"1": "dog", "0": "cat"}}))
    halfway = threading.Event()

    def download(repository, name, tqdm_class):
        if name == "model.safetensors":
            with tqdm_class(total=10, unit="B", name="download") as bar:
                bar.update(5)
                assert halfway.wait(10)
        return tmp_path / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    network = load_network(pretrained.NAME, lambda done: done == 0.5 and halfway.set())
    assert network.classes == ("cat", "dog") and network.preparation.scaling == "imagenet"
    assert pretrained.is_downloaded()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    assert cnnviz.load(pretrained.NAME).classes == ("cat", "dog")


def test_cancel_does_not_wait_for_a_hanging_connection(monkeypatch):
    released, ended = threading.Event(), threading.Event()

    def download(repository, name, tqdm_class):
        released.wait(10)
        try:
            tqdm_class(total=10).update(1)
        except Cancelled:
            ended.set()

    def cancel(done):
        raise Cancelled

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(Cancelled):
        load_network(pretrained.NAME, cancel)
    released.set()
    assert ended.wait(10) and not pretrained.is_downloaded()
