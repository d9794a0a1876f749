import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    # Shrinking a whole network can take minutes.
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def user_folder(tmp_path_factory, monkeypatch):
    """No test sees or changes the real settings."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CNNVIZ_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def outside_data():
    """Other people's files, which the repository does not hold."""
    if not os.environ.get("CNNVIZ_TEST_DATA"):
        pytest.skip("CNNVIZ_TEST_DATA is not set")
    return Path(os.environ["CNNVIZ_TEST_DATA"])
