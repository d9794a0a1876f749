"""Other people's pen strokes, as mouse events on the real pad.

CNNVIZ_TEST_DATA=… python -m tests.benchmarks.pad_accuracy
"""

import gzip
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QAbstractButton, QLabel, QWidget

import cnnviz
from tests.gui.driving import draw, settle


def main():
    path = Path(os.environ["CNNVIZ_TEST_DATA"], "strokes.json.gz")
    digits = json.loads(gzip.decompress(path.read_bytes()))
    with tempfile.TemporaryDirectory() as home:
        os.environ["CNNVIZ_HOME"] = home
        window = cnnviz.show()
        settle(window)
        right = 0
        for digit in digits:
            window.findChild(QAbstractButton, "clear").click()
            draw(window.findChild(QWidget, "pad"), [np.array(s) / 500 for s in digit["strokes"]])
            right += window.findChild(QLabel, "prediction").text() == str(digit["label"])
        window.close()
    print(f"{right:,} of {len(digits):,} right: {right / len(digits):.2%}")


if __name__ == "__main__":
    main()
