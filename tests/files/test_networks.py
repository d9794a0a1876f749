import pickle
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cnnviz
from cnnviz import UserError
from cnnviz.core.preparation import CLOTHES
from cnnviz.files.networks import load_design
from cnnviz.files.networks.network_file import save_network
from tests.export.test_writing import full_disk
from tests.strategies import networks

SAVED = Path(__file__).parent / "interop" / "saved"
VERSION_1 = Path(__file__).parent / "version1.cnnviz"


def test_other_peoples_files(outside_data):
    folder = outside_data / "networks"
    expected = np.load(folder / "expected.npz")
    paths = [path for path in folder.iterdir() if path.suffix in (".onnx", ".keras", ".h5")]
    loaded = {path.name: cnnviz.load(path) for path in paths}
    names = {key.rpartition(".")[0] for key in expected}
    assert len(loaded) >= 11 and len(names) >= 10
    for name in names:
        outputs = [loaded[name].trace(x).output for x in expected[f"{name}.input"]]
        np.testing.assert_allclose(outputs, expected[f"{name}.output"], 0, 1e-4, err_msg=name)


def test_vgg16_can_be_looked_at_without_its_weights():
    tracemalloc.start()
    assert load_design("vgg16").architecture.parameters == 138_357_544
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("text", ["1,32,32", "1x32x32", "(1, 32, 32)", "1,1,32,32", "32 × 32"])
def test_an_architecture_opens_at_another_size(text):
    network = cnnviz.load("dense", input_shape=text)
    assert network.input_shape == (1, 32, 32)
    assert network.architecture.parameters == 32 * 32 * 128 + 128 + 1290


@pytest.mark.parametrize("shape", ["", "big", "1,0,5", (1, 2.5, 3), (2, 1, 28, 28), 28])
def test_what_is_no_shape_is_refused(shape):
    with pytest.raises(UserError, match="channels, height and width"):
        cnnviz.load("dense", input_shape=shape)


def test_trained_weights_are_not_made_to_fit_another_size():
    with pytest.raises(UserError, match="made for an input of 1 × 28 × 28"):
        cnnviz.load("digits", input_shape=(3, 64, 64))


@settings(max_examples=15)
@given(networks())
def test_a_saved_network_comes_back_whole(tmp_path_factory, network):
    path = tmp_path_factory.getbasetemp() / "saved.cnnviz"
    network = replace(network, preparation=CLOTHES, training={"epochs": 2}, name="й")
    save_network(network, path)
    back = cnnviz.load(path)
    assert back.architecture == network.architecture == load_design(path).architecture
    assert (back.name, back.preparation, back.training) == ("й", CLOTHES, {"epochs": 2})
    for name, params in network.params.items():
        assert all(np.array_equal(back.params[name][key], params[key]) for key in params)


def test_version_1_still_opens():
    network = cnnviz.load(VERSION_1)
    assert network.classes == ("left", "right") and network.preparation.invert
    assert network.trace([[[2, 3]]]).output.tolist() == [2 * 1 + 3 * 2 + 5, 2 * 3 + 3 * 4 + 6]


@settings(max_examples=200)
@given(st.data())
def test_a_damaged_file_opens_or_says_why(tmp_path_factory, data):
    content = bytearray(VERSION_1.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(
        st.sampled_from(b'09-[{",x\0\xff')
    )
    path = tmp_path_factory.getbasetemp() / "damaged.cnnviz"
    path.write_bytes(content[: data.draw(st.sampled_from([None, None, None, 5, 100, -1]))])
    try:
        network = cnnviz.load(path)
    except UserError as error:
        assert str(error).startswith(str(path))
    else:
        network.trace(np.zeros(network.input_shape))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.onnx", b"", "empty"),
        ("a.onnx", b"\x89PNG\r\n\x1a\n" * 9, "not an ONNX"),
        ("a.h5", b"words", "not a Keras file"),
        ("a.cnnviz", b"words", "not a cnnviz file"),
        ("a.txt", b"words", "not a network file"),
        ("a.onnx", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.keras", b"\n<!DOCTYPE html>", "web page"),
        ("a.pt", pickle.dumps([]), "after --weights"),
        ("a.cnnviz", VERSION_1.read_bytes().replace(b'version\\":1', b'version\\":9'), "version 9"),
    ],
    ids=range(9),
)
def test_a_wrong_file_is_named_with_its_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        cnnviz.load(tmp_path / name)


def test_content_counts_for_more_than_the_name(tmp_path):
    for name in ("model.keras", "model.ONNX", "model"):
        (tmp_path / name).write_bytes((SAVED / "branches_2_13_1.h5").read_bytes())
        assert cnnviz.load(tmp_path / name).architecture.class_count == 4
    with zipfile.ZipFile(tmp_path / "torch.h5", "w") as archive:
        archive.writestr("archive/data.pkl", b"")
    with pytest.raises(UserError, match=r"cnnviz\.from_torch"):
        cnnviz.load(tmp_path / "torch.h5")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UserError, match=r"lenet5.*resnet18-imagenet"):
        cnnviz.load("lenet")


def test_a_saved_network_can_be_read_by_whoever_can_read_other_new_files(tmp_path):
    (tmp_path / "other").touch()
    save_network(cnnviz.load("digits"), tmp_path / "mine.cnnviz")
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1


def test_a_full_disk_is_named_and_leaves_the_old_network(tmp_path):
    path, network = tmp_path / "mine.cnnviz", cnnviz.load("digits")
    path.write_bytes(b"old")
    with full_disk(1000), pytest.raises(UserError, match=r"cannot write it: File too large\.$"):
        save_network(network, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


def test_a_misspelt_parameter_is_named():
    with pytest.raises(cnnviz.UserError, match=r"no 'weights'\. It has weight, bias"):
        cnnviz.load("digits").with_params({"conv1": {"weights": np.zeros((8, 1, 3, 3))}})
