"""Lists the MNIST test digits that `digits` finds hardest: python assets/samples/rebuild.py"""

import textwrap
from pathlib import Path

import numpy as np

import cnnviz
from cnnviz.files.datasets.bundled import bundled_split

network = cnnviz.load("digits")
test = bundled_split("mnist", "t10k")
right = [network.trace(test.input(n)).log_probabilities[test.labels[n]] for n in range(len(test))]
# The very hardest are mostly illegible. A close call is better to learn from, so those come first.
hardest = sorted(np.argsort(right)[:120], key=lambda number: abs(np.exp(right[number]) - 0.25))
numbers = textwrap.fill(", ".join(map(str, hardest)), 100)
Path(__file__).with_name("hard.toml").write_text(
    f"# Hard MNIST test digits, close calls first.\nnumbers = [\n{numbers}\n]\n", encoding="utf-8"
)
