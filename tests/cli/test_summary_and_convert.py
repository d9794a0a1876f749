import json

import pytest
from click.testing import CliRunner

import cnnviz
from cnnviz.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_summary(run):
    result = json.loads(run("summary digits --json").stdout)
    assert result["parameters"] == 8778 == sum(layer["parameters"] for layer in result["layers"])
    [row] = [line for line in run("summary digits").stdout.splitlines() if line.startswith("conv2")]
    assert row.split() == "conv2 Convolution 16 × 14 × 14 1,168 225,792 8 × 8".split()  # noqa: SIM905


def test_a_network_goes_through_every_format(run):
    assert "random weights" in run("convert lenet5 a.onnx --scaling mnist").stderr
    assert run("convert a.onnx b.cnnviz --classes a,b,c,d,e,f,g,h,i,j").exit_code == 0
    assert run("convert b.cnnviz c.toml").exit_code == 0
    network = cnnviz.load("b.cnnviz")
    assert network.preparation.scaling == "mnist" and network.classes[2] == "c"
    assert run("summary c.toml --json").stdout == run("summary lenet5 --json").stdout


@pytest.mark.parametrize(
    ("line", "word"), [("a.py", "torch"), ("a.py --to keras", "keras"), ("my_keras.py", "keras")]
)
def test_source(run, line, word, tmp_path):
    assert run(f"convert vgg16 {line}").exit_code == 0
    assert f"import {word}" in (tmp_path / line.split()[0]).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lenet5 mine.toml", "--force"),
        ("lenet5 a.pt", "must end in"),
        ("lenet5 a.onnx --to keras", "--to"),
        ("lenet5 a.toml --scaling mnist", "--scaling"),
        ("lenet5 nowhere/a.toml", "cannot write"),
        ("gone.onnx mine.toml --force", "no such file"),
    ],
)
def test_a_fault_is_one_line_and_harms_nothing(run, line, cause, tmp_path):
    (tmp_path / "mine.toml").write_text("mine")
    result = run(f"convert {line}")
    assert result.exit_code and cause in result.stderr and result.stderr.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
