import numpy as np
import pytest

from cnnviz.core.training.compiled import engine
from cnnviz.core.training.compiled.picture import rooms

GUARD = 1024


@pytest.fixture
def guard_zones(monkeypatch):
    """The tuned kernels check no bounds, so their memory is put between stretches of NaN.

    A stray write shows here, and a stray read that matters shows in the test's own numbers.
    """
    blocks = []

    def guarded_zeros(size):
        blocks.append(np.full(size + 2 * GUARD, np.nan, np.float32))
        blocks[-1][GUARD:-GUARD] = 0
        return blocks[-1][GUARD:-GUARD]

    for module in (engine, rooms):
        monkeypatch.setattr(module, "aligned_zeros", guarded_zeros)
    yield
    untouched = np.full(GUARD, np.nan, np.float32).tobytes()
    for block in blocks:
        assert block[:GUARD].tobytes() == block[-GUARD:].tobytes() == untouched
