import pkgutil
import re
import warnings
from collections import Counter
from importlib import import_module

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper, parser

import cnnviz
from cnnviz import UserError

NODE_MODULES = (
    "conv convtranspose batch_normalization maxpool averagepool globalaveragepool resize upsample "
    "pad slice clip elu gelu swish hardsigmoid hardswish batchnorm"
)
CELLWISE = ("Clip", "Elu", "Gelu", "Swish", "HardSigmoid", "HardSwish")
MAY_BE_REFUSED = (
    "cubic|antialias|tf_crop_and_resize|other cells than PyTorch's|runtimes differ"
    "|leaves one number|no layers that compute"
)


def model_of(body, given="N,3,6,6", opset=13, outputs="float[a,b] y", **weights):
    """A tuple is the shape of random weights; a list is whole numbers; a float is itself."""
    head = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    model = parser.parse_model(f"{head} g (float[{given}] x) => ({outputs}) {{ {body} }}")
    random = np.random.default_rng(0)
    for name, value in weights.items():
        value = (
            random.uniform(0.1, 1, value) - (name[0] == "w") / 2
            if isinstance(value, tuple)
            else value
        )
        array = np.asarray(value, np.int64 if isinstance(value, list | int) else np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def load(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return cnnviz.load(folder / "model.onnx")


# Each with the kinds that it should become.
CASES = {
    "channels last": (
        "conv rescale flatten batch_norm dense softmax",
        model_of(
            "a = Transpose<perm=[0,3,1,2]>(x) b = Conv(a, w) c = Transpose<perm=[0,2,3,1]>(b)"
            " d = Mul(c, k) e = Add(d, k) f = Reshape(e, s) g = BatchNormalization(f, p, q, q, p)"
            " h = MatMul(g, w2) i = Add(b2, h) y = Softmax(i)",
            "N,6,5,3",
            **{"w": (2, 3, 3, 3), "k": (2,), "s": [-1, 24], "p": (24,), "q": (24,)},
            **{"w2": (24, 4), "b2": (4,)},
        ),
    ),
    "shape arithmetic": (
        "flatten dense log_softmax",
        model_of(
            "s = Shape(x) n = Gather(s, zero) u = Unsqueeze<axes=[0]>(n) t = Concat<axis=0>(u, r)"
            " f = Reshape(x, t) g = Gemm<alpha=0.5, beta=2.0>(f, w, b) p = Softmax(g) y = Log(p)",
            "4,3,6,6",
            opset=9,
            **{"zero": 0, "r": [-1], "w": (108, 4), "b": (1, 4)},
        ),
    ),
    "a row of pixels": (
        "rescale conv flatten softmax",
        model_of(
            "a = Reshape(x, s) b = Div(a, k) c = Sub(b, k) d = Conv(c, w) y = Softmax(d)",
            "N,16",
            opset=11,
            **{"s": [0, 1, 4, 4], "k": 2.0, "w": (3, 1, 4, 4)},
        ),
    ),
    "a row of pixels that is scaled first": (
        "rescale conv flatten softmax",
        model_of(
            "a = Sub(x, k) b = Add(a, k2) c = Reshape(b, s) d = Conv(c, w) y = Softmax(d)",
            "N,16",
            opset=11,
            **{"s": [0, 1, 4, 4], "k": 2.0, "k2": 0.5, "w": (3, 1, 4, 4)},
        ),
    ),
    "a box before the classes": (
        "flatten dense softmax",
        model_of(
            "f = Flatten(x) box = MatMul(f, w) s = MatMul(f, w2) y = Softmax(s)",
            outputs="float[a,b] box, float[a,c] y",
            **{"w": (108, 4), "w2": (108, 3)},
        ),
    ),
    "padding": (
        "conv relu max_pool average_pool global_average_pool flatten",
        model_of(
            'a = Pad(x, p) b = Conv<auto_pad="SAME_LOWER">(a, w) c = Relu(b) d = Pad(c, p)'
            " e = MaxPool<kernel_shape=[3,3]>(d) f = Pad(e, p)"
            " g = AveragePool<kernel_shape=[3,3]>(f) y = ReduceMean<axes=[2,3], keepdims=0>(g)",
            **{"p": [0, 0, 1, 0, 0, 0, 2, 1], "w": (2, 3, 2, 2)},
        ),
    ),
    "a mean and a spread for each colour": (
        "rescale rescale conv",
        model_of(
            "a = Div(x, k) b = Sub(a, mean) c = Div(b, spread) y = Conv(c, w)",
            **{"k": 255.0, "mean": (3, 1, 1), "spread": (1, 3, 1, 1), "w": (2, 3, 6, 6)},
        ),
    ),
    "extra outputs": (
        "conv flatten dense softmax",
        model_of(
            "a = Conv(x, w) side = Erf(a) f = Flatten(a) s = MatMul(f, w2) y = Softmax(s)"
            " top = ArgMax<axis=1>(y)",
            outputs="int64[a,b] top, float[a,c,d,e] side, float[a,f] s, float[a,f] y",
            **{"w": (2, 3, 5, 5), "w2": (8, 3)},
        ),
    ),
    "SiLU and ReLU6 written out": (
        "conv silu relu6",
        model_of(
            "a = Conv(x, w) s = Sigmoid(a) m = Mul(s, a) r = Relu(m) y = Min(r, six)",
            **{"w": (2, 3, 3, 3), "six": 6.0},
        ),
    ),
    "GELU and hard-swish written out": (
        "gelu hard_swish",
        model_of(
            "d = Div(x, root) e = Erf(d) p = Add(e, one) m = Mul(x, p) g = Mul(m, half)"
            " t = Add(g, three) c = Clip(t, zero, six) h = Mul(g, c) y = Div(h, six)",
            **{"root": 2**0.5, "one": 1.0, "half": 0.5, "three": 3.0, "zero": 0.0, "six": 6.0},
        ),
    ),
    "nearly SiLU": (
        "rescale sigmoid multiply",
        model_of("a = Mul(x, k) s = Sigmoid(a) y = Mul(x, s)", k=1.001),
    ),
    "ELU written out": (
        "elu",
        model_of(
            "g = Greater(x, zero) e = Elu(x) h = Mul(e, half) y = Where(g, e, h)",
            **{"zero": 0.0, "half": 0.5},
        ),
    ),
    "a gate that is expanded": (
        "global_average_pool flatten dense multiply",
        model_of(
            "m = ReduceMean<axes=[2,3], keepdims=0>(x) g = MatMul(m, w) u = Unsqueeze(g, axes)"
            " s = Shape(x) e = Expand(u, s) y = Mul(e, x)",
            **{"w": (3, 3), "axes": [2, 3]},
        ),
    ),
    "slices and repeats": (
        "crop upsample pad crop max_pool",
        model_of(
            "a = Slice(x, one, last, two) b = Slice(a, two, last, three) u = Unsqueeze(b, three)"
            " t = Tile(u, twice) r = Reshape(t, s) p = Pad(r, pads)"
            " y = Slice(p, one, last, two, two)",
            **{"one": [1], "two": [2], "three": [3], "last": [-1], "twice": [1, 1, 1, 2, 1]},
            **{"s": [1, 3, 8, 3], "pads": [0, 0, 0, 1, 0, 0, 0, 0]},
        ),
    ),
    "a row that becomes maps with their channels last": (
        "flatten dense relu reshape conv_transpose",
        model_of(
            "f = Flatten(x) d = MatMul(f, w) r = Relu(d) m = Reshape(r, s)"
            " t = Transpose<perm=[0,3,1,2]>(m) y = ConvTranspose<strides=[2,2]>(t, w2)",
            **{"w": (108, 12), "s": [-1, 2, 3, 2], "w2": (2, 1, 3, 3)},
        ),
    ),
    "a signal": (
        "conv1d max_pool1d global_average_pool",
        model_of(
            "a = Conv<pads=[2,0], group=2>(x, w) b = MaxPool<kernel_shape=[2], strides=[2]>(a)"
            " y = GlobalAveragePool(b)",
            "N,2,11",
            w=(4, 1, 3),
        ),
    ),
    "a bias on one of two roads": (
        "conv rescale add global_max_pool flatten",
        model_of(
            "a = Conv(x, w) c = Add(a, b) d = Sum(a, c) e = GlobalMaxPool(d) y = Squeeze(e, axes)",
            **{"w": (2, 3, 3, 3), "b": (2, 1, 1), "axes": [2, 3]},
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_what_exporters_write(name, tmp_path):
    kinds, model = CASES[name]
    network = load(model, tmp_path)
    assert " ".join(layer.kind for layer in network.layers) == kinds
    sides = [side.dim_value or 1 for side in model.graph.input[0].type.tensor_type.shape.dim]
    batch = np.random.default_rng(1).normal(size=sides).astype(np.float32)
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(["y"], {"x": batch})
    x = batch[0].transpose(2, 0, 1) if name == "channels last" else batch[0]
    output = network.trace(x.reshape(network.input_shape)).output.ravel()
    np.testing.assert_allclose(output, expected[0].ravel(), atol=1e-5)


def test_words_are_looked_up_in_a_table(tmp_path):
    body = "n = Cast<to=7>(x) e = Gather(w, n) t = Transpose<perm=[0,2,1]>(e) y = Relu(t)"
    model = model_of(body, "N,4", w=(5, 3))
    table, words = numpy_helper.to_array(model.graph.initializer[0]), [4, 0, 2, 2]
    output = load(model, tmp_path).trace([[words]]).output
    assert np.array_equal(output[:, 0], table[words].T.clip(0))


def test_weights_that_two_nodes_read_are_shared_and_their_gradient_is_the_sum(tmp_path):
    model = model_of(
        "a = Conv(x, w) same = Identity(w) y = Conv(a, same)", "N,1,1,1", w=(1, 1, 1, 1)
    )
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.float32([[[[2, 3]]]]), "w"))
    model.graph.input[0].type.tensor_type.shape.dim[3].dim_value = 3
    network = load(model, tmp_path)
    assert network.architecture.parameters == 2
    # y = a² x₀ + 2ab x₁ + b² x₂, for the filter (a, b).
    trace = network.trace([[[1, 5, 7]]], gradient=("conv2", [[[1]]]))
    for name in ("conv1", "conv2"):
        assert trace[name].param_grads["weight"].ravel().tolist() == [4 + 30, 20 + 42]


def test_fresh_statistics_that_are_stored_once_are_not_taken_for_shared(tmp_path):
    body = "a = BatchNormalization(x, p, q, q, p) y = BatchNormalization(a, p, q, q, p)"
    assert load(model_of(body, p=np.ones(3), q=np.zeros(3)), tmp_path).architecture.parameters == 12


def test_a_file_of_no_fixed_size_opens_at_the_size_that_is_given(tmp_path):
    model = model_of("y = Conv(x, w)", "N,3,H,W", w=(2, 3, 3, 3))
    (path := tmp_path / "any.onnx").write_bytes(model.SerializeToString())
    assert cnnviz.load(path, input_shape=(3, 9, 7)).architecture.last.shape == (2, 7, 5)
    with pytest.raises(UserError, match="3,9,7, not 9,7,3"):
        cnnviz.load(path, input_shape=(9, 7, 3))


def standard_cases():
    """ONNX's own, on float maps, each with its settings and weights as constants."""
    # Importing a module makes its cases; collecting all of ONNX's would take half a minute.
    package = import_module("onnx.backend.test.case.node")
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(package.__path__):  # Names vary with ONNX's version.
            if module.name in NODE_MODULES.split():
                import_module(f"{package.__name__}.{module.name}")
    for case in package._NodeTestCases:
        model, [((x, *constants), outputs)] = case.model, case.data_sets
        if case.name in ("test_edge_pad", "test_reflect_pad"):  # These come in whole numbers.
            x, outputs = x.astype(np.float32), [outputs[0].astype(np.float32)]
        is_one_float = x.dtype == np.float32 and len(outputs) == len(model.graph.node) == 1
        if not is_one_float or "_expanded" in case.name:
            continue
        if model.graph.node[0].op_type in CELLWISE:  # These cases come in any number of axes.
            x, outputs = x.reshape(1, 1, 1, -1), [outputs[0].reshape(1, 1, 1, -1)]
            model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, x.shape))
        if x.ndim in (3, 4) and (x.ndim == 4 or "1d" in case.name):
            for declared, values in zip(model.graph.input[1:], constants, strict=True):
                model.graph.initializer.append(
                    numpy_helper.from_array(np.asarray(values), declared.name)
                )
            yield case, x, outputs[0]


def test_the_standards_own_cases(tmp_path):
    """Each gives the standard's numbers, or is refused for one of a few reasons."""
    passed, refused = Counter(), {}
    for case, x, expected in standard_cases():
        try:
            network = load(case.model, tmp_path)
        except UserError as error:
            refused[case.name] = str(error).split(": ", 2)[-1]
            continue
        found = [network.trace(each.reshape(network.input_shape)).output for each in x]
        found = np.reshape(found, expected.shape)
        np.testing.assert_allclose(found, expected, case.rtol, 1e-5, err_msg=case.name)
        passed[case.model.graph.node[0].op_type] += 1
    print(passed.total(), "passed:", dict(passed), *refused.items(), sep="\n")
    assert [name for name, why in refused.items() if not re.search(MAY_BE_REFUSED, why)] == []
    assert len(passed) >= 14 and passed.total() >= 80


@pytest.mark.parametrize(
    ("named", "model"),
    [
        (
            "LRN 'a' and 1 more: .*'cubic'.*'wrap'.*Erf 'y'",
            model_of(
                'a = LRN<size=3>(x) b = Resize<mode="cubic">(a, , s) c = LRN<size=3>(b)'
                ' d = Pad<mode="wrap">(c, p) y = Erf(d)',
                **{"s": np.array([1.0, 1, 2, 2]), "p": [0, 0, 1, 1] * 2},
            ),
        ),
        ("3-dimensional", model_of("y = Conv(x, w)", "N,3,6,6", w=(3, 3, 3, 3, 3))),
        (
            "of all channels",
            model_of("a = Slice(x, s, e, s) y = Conv(a, w)", s=[1], e=[2], w=(1, 1, 3, 3)),
        ),
        (
            "runtimes differ",
            model_of('y = MaxPool<kernel_shape=[2,2], dilations=[2,1], auto_pad="SAME_UPPER">(x)'),
        ),
        (
            "runtimes differ",
            model_of('y = MaxPool<kernel_shape=[1,1], strides=[3,3], auto_pad="SAME_UPPER">(x)'),
        ),
        ("each pixel's channels", model_of("y = Softmax<axis=2>(x)")),
        ("training mode", model_of("y, m, v = BatchNormalization(x, p, p, p, p)", opset=9, p=(3,))),
        ("by a layer's output", model_of("a = Relu(x) y = Div(x, a)")),
        ("whole numbers", model_of("y = Div(x, k)", k=2)),
        ("place to place", model_of("y = Add(x, k)", k=(3, 6, 6))),
        ("along their channels", model_of("y = Concat<axis=2>(x, x)", "N,3,6,5")),
        ("rearranged", model_of("a = Transpose<perm=[0,1,3,2]>(x) y = Conv(a, w)", w=(1, 3, 2, 2))),
        ("reordering", model_of("a = Relu(x) y = Transpose<perm=[0,1,3,2]>(a)")),
        ("does not compute", model_of("a, i = MaxPool<kernel_shape=[2,2]>(x) y = Cast<to=1>(i)")),
        ("not finite", model_of("y = Conv(x, w)", w=np.full((1, 3, 1, 1), np.nan))),
        ("--input-shape 3,224,224", model_of("y = Relu(x)", "N,3,H,W")),
        ("opset 6", model_of("y = Relu(x)", opset=6)),
        ("limit", model_of("y = Relu(x)", "N,3,50000,50000")),
        ("constant of", model_of("k = ConstantOfShape(s) y = Add(x, k)", s=[10**5, 10**5])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_by_name(named, model, tmp_path):
    with pytest.raises(UserError, match=named):
        load(model, tmp_path)


def test_weights_in_a_side_file(tmp_path):
    def with_side_file(location):
        model = model_of("y = Conv(x, w)")
        tensor = model.graph.initializer.add(
            name="w", dims=[2, 3, 1, 1], data_type=1, data_location=1
        )
        tensor.external_data.add(key="location", value=location)
        tensor.external_data.add(key="offset", value="8")
        return load(model, folder)

    folder = tmp_path / "model"
    folder.mkdir()
    for path in (folder / "w.data", tmp_path / "outside.data"):
        np.arange(8, dtype="<f4").tofile(path)
    (folder / "short.data").write_bytes(bytes(20))
    assert with_side_file("w.data").params["conv1"]["weight"].ravel().tolist() == [2, 3, 4, 5, 6, 7]
    for location, cause in {
        "../outside.data": "outside its own folder",
        str(tmp_path / "outside.data"): "outside its own folder",
        "gone.data": "missing",
        "short.data": "cut short",
    }.items():
        with pytest.raises(UserError, match=cause):
            with_side_file(location)


def test_too_many_weights_are_refused_before_any_is_read(tmp_path):
    model = model_of("y = Conv(x, w)")
    model.graph.initializer.add(name="w", dims=[10**8, 3, 1, 1], data_type=onnx.TensorProto.FLOAT)
    with pytest.raises(UserError, match="300,000,000 weights"):
        load(model, tmp_path)


@settings(max_examples=400)
@given(st.sampled_from(list(CASES)), st.data())
def test_any_damage_opens_or_says_why(tmp_path_factory, name, data):
    content = bytearray(CASES[name][1].SerializeToString())
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(0, min(400, len(content) - 1)))] = data.draw(
            st.integers(0, 255)
        )
    path = tmp_path_factory.getbasetemp() / "damaged.onnx"
    path.write_bytes(content)
    try:
        network = cnnviz.load(path)
    except UserError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
    else:
        network.trace(np.zeros(network.input_shape))


def test_a_column_can_be_picked_only_if_it_is_the_only_one(tmp_path):
    body = "f = Flatten(x) g = MatMul(f, w) y = Gather<axis=1>(g, zero)"
    one, two = (model_of(body, outputs="float[a] y", w=(108, n), zero=0) for n in (1, 2))
    x = np.random.default_rng(0).normal(size=(3, 6, 6))
    expected = x.ravel() @ numpy_helper.to_array(one.graph.initializer[0])
    np.testing.assert_allclose(load(one, tmp_path).trace(x).output, expected, atol=1e-5)
    with pytest.raises(cnnviz.UserError, match="output is cropped"):
        load(two, tmp_path)
