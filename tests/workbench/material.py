"""Small things to train on."""

import numpy as np

from tests.training import bars


def save_bars(folder):
    data, path = bars(), folder / "bars.npz"
    np.savez(
        path,
        x_train=data.train.pictures[:, 0],
        y_train=data.train.labels,
        x_test=data.test.pictures[:, 0],
        y_test=data.test.labels,
    )
    return path


def sketch(name, seed):
    """A ring or a cross, drawn with a shaky hand."""
    random = np.random.default_rng(seed)
    turn = np.linspace(0, 2 * np.pi, 14)
    strokes = {
        "ring": [0.5 + 0.3 * np.stack([np.cos(turn), np.sin(turn)], axis=1)],
        "cross": [np.array([[0.2, 0.2], [0.8, 0.8]]), np.array([[0.8, 0.2], [0.2, 0.8]])],
    }[name]
    return tuple(stroke + random.normal(0, 0.025, stroke.shape) for stroke in strokes)
