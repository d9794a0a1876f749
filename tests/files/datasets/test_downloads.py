"""The downloads, from a server on this computer, and their archives when fetched by hand."""

import hashlib
import io
import pickle
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from cnnviz.errors import Cancelled, UserError
from cnnviz.files.datasets import load_data
from cnnviz.files.datasets.downloads import DOWNLOADS
from tests.marked import HEIGHT, NAMES, WIDTH, blocks, voc_text
from tests.senses import REVIEWS, encoded, review_files, tone

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3, 32, 32), np.uint8)
LABELS = [[(batch + n) % 10 for n in range(10)] for batch in range(6)]
BATCHES = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]
RECORDINGS = {
    f"recordings/{digit}_ada_{take}.wav": encoded(tone(300 + 900 * digit + take, 0.05))
    for digit in range(2)
    for take in range(20)
}


def tar_of(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(f"project-0123abc/{name}", data)
    return content.getvalue()


def binary_batch(number):
    rows = zip(LABELS[number], PIXELS[number], strict=True)
    return b"".join(bytes([label]) + picture.tobytes() for label, picture in rows)


def python_2_batch(number):
    """As the makers' own: protocol 2, with strings of bytes."""
    batch = {
        b"batch_label": b"a batch",
        b"labels": LABELS[number],
        b"data": PIXELS[number].reshape(10, -1),
        b"filenames": [b"a.png"] * 10,
    }
    content = pickle.dumps(batch, 3).replace(b"C\x06labels", b"U\x06labels")
    length = PIXELS[number].size.to_bytes(4, "little")
    return content.replace(b"B" + length, b"T" + length)


CIFAR = tar_of({f"cifar/{name}.bin": binary_batch(n) for n, name in enumerate(BATCHES)})


@pytest.fixture
def serve(monkeypatch):
    """Pins a data set to some content on a local server, which sends `server.content`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *arguments):
            pass

    def pin(name, content, checked=None):
        own = DOWNLOADS[name].archive
        archive = replace(
            own,
            url=f"http://127.0.0.1:{server.server_port}/{own.url.rpartition('/')[2]}",
            size=len(content),
            sha256=hashlib.sha256(checked or content).hexdigest(),
        )
        monkeypatch.setitem(DOWNLOADS, name, replace(DOWNLOADS[name], archive=archive))
        server.content, server.requests = content, 0
        return server

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield pin
        server.shutdown()


def assert_is_cifar(data):
    assert np.array_equal(data.train.pictures, PIXELS[:5].reshape(50, 3, 32, 32))
    assert np.array_equal(data.test.pictures, PIXELS[5])
    assert [*data.train.labels, *data.test.labels] == [n for batch in LABELS for n in batch]
    assert data.classes[3] == "cat"


def test_a_set_is_downloaded_once(serve):
    server = serve("cifar10", CIFAR)
    for _ in range(2):
        assert_is_cifar(data := load_data("cifar10"))
    assert (server.requests, data.name) == (1, "cifar10") and "Krizhevsky" in data.account()[-1]


def test_a_wrong_or_cancelled_download_leaves_nothing(serve):
    def cancel(done):
        raise Cancelled

    server = serve("cifar10", CIFAR)
    with pytest.raises(Cancelled):
        load_data("cifar10", progress=cancel)
    server.content = CIFAR[:-1] + b"?"
    with pytest.raises(UserError, match=r"checksum is wrong.*cifar-10-binary\.tar\.gz yourself"):
        load_data("cifar10")
    assert not list(DOWNLOADS["cifar10"].stored_path.parent.iterdir())


def test_githubs_zip_is_checked_by_its_files_however_it_is_packed(serve):
    sums = [f"{hashlib.sha256(RECORDINGS[n]).hexdigest()}  {n}\n" for n in sorted(RECORDINGS)]
    server = serve("fsdd", zip_of(RECORDINGS), "".join(sums).encode())
    for wrong in (zip_of(RECORDINGS | {"recordings/0_ada_3.wav": b"other"}), b"<html>"):
        server.content = wrong
        with pytest.raises(UserError, match="checksum is wrong"):
            load_data("fsdd")
    # A file that the checksum does not vouch for is not read.
    server.content = zip_of(RECORDINGS | {"more/9_eve_9.wav": b"x"}, zipfile.ZIP_STORED)
    data = load_data("fsdd")
    assert (data.classes, len(data.train), len(data.test), data.skipped) == (("0", "1"), 30, 10, 0)


def test_the_blood_cells_come_with_boxes_and_their_own_split(serve):
    scenes, files = list(blocks(8)), {"BCCD/ImageSets/Main/test.txt": b"Blood_6\nBlood_7\n"}
    for number, (picture, _, rows) in enumerate(scenes):
        Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG")
        files[f"BCCD/JPEGImages/Blood_{number}.jpg"] = jpeg.getvalue()
        files[f"BCCD/Annotations/Blood_{number}.xml"] = voc_text(rows).encode()
    sums = [f"{hashlib.sha256(files[n]).hexdigest()}  {n}\n" for n in sorted(files)]
    beside = {"example.jpg": jpeg.getvalue(), "test.csv": b"filename,cell_type"}
    server = serve("bccd", zip_of(files | beside), "".join(sums).encode())
    data = load_data("bccd", (1, HEIGHT, WIDTH))
    assert (data.classes, len(data.train), data.skipped, server.requests) == (NAMES, 6, 0, 1)
    in_pixels = data.test.labels[:, :2] * [1, WIDTH, HEIGHT, WIDTH, HEIGHT]
    np.testing.assert_allclose(in_pixels, [rows for _, _, rows in scenes[6:]], atol=1e-3)


def test_the_sentences_come_in_a_tar_and_a_folder_of_that_name_comes_first(
    serve, tmp_path, monkeypatch
):
    lines = {kind: [t for name, t in REVIEWS if name[:3] == kind] for kind in ("neg", "pos")}
    files = {f"data/rt-polarity.{kind}": "\n".join(lines[kind]).encode() for kind in lines}
    server = serve("polarity", tar_of(files | {"rt-polaritydata.README.1.0.txt": b"About"}))
    monkeypatch.chdir(tmp_path)
    assert len(load_data("polarity").test) == 8
    review_files(tmp_path / "polarity")
    assert len(load_data("polarity").test) == 16 and server.requests == 1


def test_pickled_batches_are_read_without_running_them(tmp_path):
    batches = {f"py/{name}": python_2_batch(n) for n, name in enumerate(BATCHES)}
    trap = f"cbuiltins\nopen\n(V{(tmp_path / 'ran').as_posix()}\nVw\ntR0".encode()
    batches["py/test_batch"] = trap + batches["py/test_batch"]
    (tmp_path / "cifar-10-python.tar.gz").write_bytes(tar_of(batches))
    assert_is_cifar(load_data(tmp_path / "cifar-10-python.tar.gz"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CIFAR[: len(CIFAR) // 2], "damaged or cut short"),
        (tar_of({"data_batch_1.bin": binary_batch(0)}), "only some"),
        (tar_of({"data_batch_1.bin": b"x", "test_batch.bin": b"x"}), "data_batch_1.bin is damaged"),
    ],
    ids=range(3),
)
def test_a_fault_is_named(tmp_path, content, cause):
    (tmp_path / "a.tgz").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        load_data(tmp_path / "a.tgz")
