import pytest

from tests.export.material import odd_trace


@pytest.fixture(autouse=True)
def application(qapp):
    return qapp


@pytest.fixture(scope="session")
def trace():
    return odd_trace()
