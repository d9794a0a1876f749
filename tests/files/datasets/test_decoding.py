"""The quick way to read small files gives just what the usual way does."""

import io
import itertools
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from cnnviz.errors import UserError
from cnnviz.files.datasets import decoding
from cnnviz.files.datasets.listing import Files
from cnnviz.files.pictures import read_picture

SIDEWAYS = Image.Exif()
SIDEWAYS[0x0112] = 6
NOTED = PngImagePlugin.PngInfo()
NOTED.add_text("Software", "IDAT")
PLAIN = [("PNG", mode, {}) for mode in ("L", "LA", "RGB", "RGBA")]
PLAIN += [("JPEG", "L", {}), ("JPEG", "RGB", {"dpi": (72, 72), "optimize": True})]
UNUSUAL = [("PNG", mode, {}) for mode in ("1", "P", "I;16")]
UNUSUAL += [("PNG", "L", {"transparency": 7}), ("PNG", "RGB", {"pnginfo": NOTED})]
UNUSUAL += [(format, "RGB", {"exif": SIDEWAYS}) for format in ("PNG", "JPEG")]
UNUSUAL += [("JPEG", "CMYK", {}), ("JPEG", "RGB", {"progressive": True}), ("BMP", "RGB", {})]


def saved(format, mode, options, random, size=(12, 20)):
    image, file = Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)), io.BytesIO()
    image.convert("L" if mode == "I;16" else mode).convert(mode).save(file, format, **options)
    return file.getvalue()


def assert_read_as_usual(content, enough=None):
    read = decoding.read_if_possible(Files([], lambda _: io.BytesIO(content)), ("a",), enough)
    try:
        usual = read_picture(io.BytesIO(content), enough)
    except UserError:
        assert read is None
        return
    assert (read.image.mode, read.image.size) == (usual.mode, usual.size)
    assert read.image.tobytes() == usual.tobytes()
    assert read.checksum == zlib.crc32(content[: 1024**2])


@pytest.mark.parametrize("kind", PLAIN + UNUSUAL)
def test_whole_damaged_and_cut_files_are_read_as_usual(kind):
    random = np.random.default_rng(0)
    content = saved(*kind, random)
    assert (decoding._small_picture(content, None) is not None) == (kind in PLAIN)
    assert_read_as_usual(content)
    assert_read_as_usual(content, enough=4)
    for place in random.integers(len(content), size=60).tolist():
        assert_read_as_usual(content[:place])
        assert_read_as_usual(content[:place] + random.bytes(1) + content[place + 1 :])


def test_a_large_file_keeps_its_checksum():
    assert_read_as_usual(saved("PNG", "RGB", {}, np.random.default_rng(0), (600, 700)))


def test_copies_are_pictures_of_the_same_colours_in_any_mode():
    colour = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 6, 4), np.uint8))
    grey, spotted = colour.convert("L"), colour.convert("L").convert("RGB")
    spotted.putpixel((5, 5), (1, 2, 3))
    originals = colour, colour.convert("RGB"), colour.convert("LA"), grey, spotted
    images = [image.convert(mode) for image in originals for mode in ("L", "LA", "RGB", "RGBA")]
    for one, other in itertools.combinations(images, 2):
        are_same = one.convert("RGBA").tobytes() == other.convert("RGBA").tobytes()
        assert (decoding.pixel_digest(one) == decoding.pixel_digest(other)) == are_same
