"""tests/benchmarks/generated_source.py runs this code in PyTorch and Keras themselves."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import Add, ReLU
from cnnviz.files.architectures import Design
from cnnviz.files.converting import SOURCE_WRITERS
from cnnviz.files.networks import load_design
from cnnviz.files.pasted import read_code
from tests.strategies import architectures

pytestmark = pytest.mark.parametrize("write", SOURCE_WRITERS.values())


@pytest.mark.parametrize("name", ["digits", "lenet5", "colour", "residual", "alexnet", "vgg16"])
def test_written_code_can_be_pasted_back(write, name):
    design = load_design(name)
    pasted = read_code(write(design))
    assert pasted.problems == ()
    back = Architecture(pasted.input_shape, pasted.layers)
    assert sorted((node.layer.kind, node.shape, node.parameters) for node in back) == sorted(
        (node.layer.kind, node.shape, node.parameters) for node in design.architecture
    )


@given(architecture=architectures())
def test_any_architecture_gives_python(write, architecture):
    assert ast.parse(write(Design("random", architecture))).body


@given(text=st.text(min_size=1) | st.sampled_from(["class", "inputs", '")\nboom()#', "\rboom()"]))
def test_a_users_text_stays_text(write, text):
    def outline(text):
        layers = [ReLU(name=text), Add(name=f"{text}!", inputs=("input", text))]
        code = write(Design(text, Architecture((1, 2, 2), layers), text))
        return [type(node) for node in ast.walk(ast.parse(code.encode()))]

    assert outline(text) == outline("plain")
