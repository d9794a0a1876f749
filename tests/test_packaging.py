import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_package_is_listed():
    """setuptools would drop one that is left out, and say nothing."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    found = {
        ".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "cnnviz").rglob("*.py")
    }
    assert set(listed["tool"]["setuptools"]["packages"]) == found | {
        "cnnviz.assets",
        "cnnviz.lessons",
    }
