"""Files that are past a limit, and the command that must refuse each."""

import gzip
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import onnx
from PIL import Image

MIB, GIB = 1024**2, 1024**3
CLASSIFY, SUMMARY = "classify {}", "summary {}"
TRAIN = "train digits --data {} --out out.cnnviz"


class Case(NamedTuple):
    title: str
    name: str
    write: Callable[[Path], object]
    command: str
    cause: str
    # Its file takes seconds to write, so only the benchmark runs it.
    heavy: bool = False


def write_case(case, folder):
    case.write(folder / case.name)
    return case.command.format(case.name)


def png(path, side=12_300):
    """A whole, valid picture. Every row is the same, so it packs a thousand to one."""
    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(1 + -(-side // 8))) for _ in range(side)) + packer.flush()
    chunks = b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0), b"IDAT" + rows, b"IEND"
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def small_picture(format, **options):
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, format, **options)
    return bytearray(file.getvalue())


def enlarged(format, mark, offset, sides, **options):
    """A small picture whose header gives other sides."""
    content = small_picture(format, **options)
    at = content.index(mark) + offset
    content[at : at + len(sides)] = sides
    return lambda path: path.write_bytes(content)


def toml(shape, *layers):
    tables = "".join(f"[[layer]]\n{layer}\n" for layer in layers)
    return lambda path: path.write_text(f"input = {list(shape)}\n{tables}", newline="\n")


def sparse(size, start=b""):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def cnnviz_file(units):
    layers = [{"kind": "flatten"}, {"kind": "dense", "name": "d", "units": units, "bias": False}]
    about = {"version": 1, "name": "", "description": "", "input": [1, 100, 100], "layers": layers}
    about |= {"classes": [], "preparation": None, "loss": "cross_entropy", "training": {}}
    size = 4 * units * 10_000
    weight = {"dtype": "F32", "shape": [units, 10_000], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"cnnviz": json.dumps(about)}, "d.weight": weight})
    return sparse(8 + len(header) + size, struct.pack("<Q", len(header)) + header.encode())


def onnx_file(side=28, layers=1, weights=0):
    def write(path):
        helper = onnx.helper
        nodes = [helper.make_node("Relu", [f"x{n}"], [f"x{n + 1}"]) for n in range(layers)]
        ends = [
            [helper.make_tensor_value_info(f"x{n}", onnx.TensorProto.FLOAT, [1, 1, side, side])]
            for n in (0, layers)
        ]
        stored = [onnx.numpy_helper.from_array(np.zeros(weights, np.float16), "w")]
        onnx.save(helper.make_model(helper.make_graph(nodes, "g", *ends, stored)), path)

    return write


def keras_config(side=28, layers=1):
    first = {"class_name": "InputLayer", "config": {"name": "i", "batch_shape": [1, side, side, 1]}}
    rest = [{"class_name": "ReLU", "config": {"name": f"r{n}"}} for n in range(layers)]
    return json.dumps({"class_name": "Sequential", "config": {"layers": [first, *rest]}})


def h5_file(weights=1, **config):
    def write(path):
        with h5py.File(path, "w") as file:
            file.attrs["model_config"] = keras_config(**config)
            file.create_dataset("model_weights/w", (weights,), "f4")[-1] = 1

    return write


def keras_zip(path):
    h5_file(210_000_000)(path.with_suffix(".h5"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("config.json", keras_config())
        archive.writestr("metadata.json", "{}")
        archive.write(path.with_suffix(".h5"), "model.weights.h5")


def zip_bomb(*names, start=b"", size=3 * GIB):
    """Each member really unpacks to this size: one packed mebibyte of zeros, over and over."""

    def packed(content):
        packer = zlib.compressobj(9, wbits=-15)
        return packer.compress(content) + packer.flush(zlib.Z_FULL_FLUSH)

    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("config.json", keras_config())
            archive.writestr("metadata.json", "{}")
            for name in names:
                archive.writestr(name, packed(start) + packed(bytes(MIB)) * (size // MIB) + b"\3\0")
                member = archive.getinfo(name)
                member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, len(start) + size

    return write


def npy_header(*shape):
    file = io.BytesIO()
    about = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, about)
    return file.getvalue()


def idx_bomb(**mebibytes):
    def write(folder):
        folder.mkdir()
        for part, count in mebibytes.items():
            header = gzip.compress(struct.pack(">4I", 0x803, count, 1024, 1024))
            pictures = header + gzip.compress(bytes(MIB)) * count
            labels = struct.pack(">2I", 0x801, count) + bytes(n % 2 for n in range(count))
            (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(pictures)
            (folder / f"{part}-labels-idx1-ubyte").write_bytes(labels)

    return write


def large_input(path):
    toml((3, 224, 224), 'kind = "global_max_pool"', FLATTEN, 'kind = "dense"\nunits = 10')(path)


def many_pictures(path):
    large_input(path.with_suffix(".toml"))
    picture = small_picture("PNG")
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(15_000):
            archive.writestr(f"{number % 2}/{number}.png", picture)


def text(content):
    return lambda path: path.write_text(content)


PIXELS, WEIGHTS, LAYERS = "150 megapixels", "200,000,000", "1,000"
RECORDED, DATA, TEXT = "2,048 MiB", "2 GiB", "1 MiB"
RELU, FLATTEN = 'kind = "relu"', 'kind = "flatten"'
WIDE = struct.pack(">HH", 60_000, 60_000)
LOSSLESS_SIDES = struct.pack("<I", 16_382 | 16_382 << 14)

CASES = [
    Case("picture: PNG of 151 megapixels", "a.png", png, CLASSIFY, PIXELS),
    Case("picture: PNG of 900 megapixels", "a.png", lambda p: png(p, 30_000), CLASSIFY, PIXELS),
    Case("picture: JPEG", "a.jpg", enlarged("JPEG", b"\xff\xc0", 5, WIDE), CLASSIFY, PIXELS),
    Case("picture: GIF", "a.gif", enlarged("GIF", b"GIF", 6, WIDE), CLASSIFY, PIXELS),
    Case(
        "picture: WebP",
        "a.webp",
        enlarged("WEBP", b"VP8L", 9, LOSSLESS_SIDES, lossless=True),
        CLASSIFY,
        PIXELS,
    ),
    Case("picture: to explain", "a.png", png, "explain {} --layer conv1 --at 0,0,0", PIXELS),
    Case("picture: to export", "a.png", png, "export {} --out maps", PIXELS),
    Case("picture: to animate", "a.png", png, "animate {} --layer conv1 --out a.gif", PIXELS),
    Case(
        "weights: TOML",
        "a.toml",
        toml((1, 100, 100), FLATTEN, 'kind = "dense"\nunits = 20_001'),
        SUMMARY,
        WEIGHTS,
    ),
    Case("weights: .cnnviz of 800 MB", "a.cnnviz", cnnviz_file(20_001), SUMMARY, WEIGHTS),
    Case("weights: .cnnviz of 4 GB", "a.cnnviz", cnnviz_file(100_000), SUMMARY, WEIGHTS),
    Case(
        "weights: ONNX in float16", "a.onnx", onnx_file(weights=201 * 10**6), SUMMARY, WEIGHTS, True
    ),
    Case("weights: ONNX of 804 MB", "a.onnx", sparse(804 * 10**6, b"\x08\x07"), SUMMARY, WEIGHTS),
    Case("weights: .h5", "a.h5", h5_file(10**9), SUMMARY, WEIGHTS, True),
    Case("weights: .keras of 840 MB", "a.keras", keras_zip, SUMMARY, WEIGHTS, True),
    Case("weights: .keras bomb", "a.keras", zip_bomb("model.weights.h5"), SUMMARY, "too large"),
    Case("layers: TOML", "a.toml", toml((1, 8, 8), *[RELU] * 1001), SUMMARY, LAYERS),
    Case("layers: 1 MiB of TOML", "a.toml", toml((1, 8, 8), *[RELU] * 43_000), SUMMARY, LAYERS),
    Case("layers: ONNX", "a.onnx", onnx_file(layers=1001), SUMMARY, LAYERS),
    Case("layers: ONNX of 19,000", "a.onnx", onnx_file(layers=19_000), SUMMARY, LAYERS),
    Case("layers: .h5", "a.h5", h5_file(layers=19_000), SUMMARY, LAYERS),
    Case("recorded: TOML", "a.toml", toml((3, 9000, 9000), RELU), SUMMARY, RECORDED),
    Case("recorded: ONNX", "a.onnx", onnx_file(10_000, 3), SUMMARY, RECORDED),
    Case("recorded: .h5", "a.h5", h5_file(side=10_000, layers=3), SUMMARY, RECORDED),
    Case("data: zip bomb", "a.zip", zip_bomb("a/1.png", "b/1.png"), TRAIN, DATA),
    Case(
        "data: zip bomb in 300 parts",
        "a.zip",
        zip_bomb(*(f"{n % 2}/{n}.png" for n in range(300)), size=10 * MIB),
        TRAIN,
        DATA,
    ),
    Case(
        "data: .npz bomb",
        "a.npz",
        zip_bomb("x.npy", start=npy_header(3072, 1024, 1024)),
        TRAIN,
        DATA,
    ),
    Case("data: IDX bomb", "idx", idx_bomb(train=3072), TRAIN, DATA),
    Case("data: IDX bomb in two parts", "idx", idx_bomb(train=1500, test=1500), TRAIN, DATA),
    Case(
        "data: 15,000 pictures resized", "a.zip", many_pictures, "evaluate a.toml --data {}", DATA
    ),
    Case(
        "data: MNIST resized",
        "a.toml",
        large_input,
        "evaluate {} --data mnist",
        DATA,
    ),
    Case("text: architecture", "a.toml", sparse(MIB + 1), SUMMARY, TEXT),
    Case("text: architecture of 4 GB", "a.toml", sparse(4 * GIB), SUMMARY, TEXT),
    Case(
        "text: TOML key in 100,000 parts", "a.toml", text("a." * 100_000 + "a=1"), SUMMARY, "TOML"
    ),
    Case("text: lesson", "a.md", sparse(MIB + 1), "lessons check {}", TEXT),
    Case("text: class names", "a.txt", sparse(MIB + 1), "classify a.png --classes {}", TEXT),
    Case("text: drawings", "a.json", sparse(16 * MIB + 1), TRAIN, "16 MiB"),
]
