"""The PNG writer, against Pillow's reader and Qt's."""

import io

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QImage

from cnnviz.export.png import encode_png


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (1, 9, 3), (6, 1, 3), (40, 33, 4)])
def test_any_reader_gets_the_same_pixels_texts_and_size(shape):
    levels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    texts = {"Title": "digits · conv1", "Description": "日本"}
    written = encode_png(Image.fromarray(levels), texts, 7559)
    read = Image.open(io.BytesIO(written))
    np.testing.assert_array_equal(read, levels)
    assert read.text == texts
    assert read.info["dpi"] == pytest.approx((192, 192), abs=0.01)
    image = QImage.fromData(written).convertToFormat(QImage.Format.Format_RGBA8888)
    assert bytes(image.constBits()) == read.convert("RGBA").tobytes()
