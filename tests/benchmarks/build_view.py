"""How long Build takes to open a design, and to show an edit, painting included."""

import os
import statistics
import tempfile
import time
from functools import partial

import cnnviz
from tests.gui.driving import settle


def milliseconds(window, change):
    start = time.perf_counter()
    change()
    window.repaint()
    return 1000 * (time.perf_counter() - start)


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as os.environ["CNNVIZ_HOME"]:
        window = cnnviz.show()
        window.resize(1440, 900)
        window.show_view("build")
        settle(window)
        view = window.view("build")
        for name in ("digits", "vgg16", "googlenet"):
            opening, editing = [], []
            for _ in range(9):
                opening.append(milliseconds(window, partial(view.open, name)))
                edit = partial(view.board.set, view.board.selected, filters=5)
                editing.append(milliseconds(window, edit))
            medians = map(statistics.median, (opening, editing))
            print("{}: open {:.0f} ms, edit {:.0f} ms".format(name, *medians))
        window.close()


if __name__ == "__main__":
    main()
