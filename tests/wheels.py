"""Check that each installer would pick only wheels on each system, from any one machine.

    uv run --no-project python tests/wheels.py

It needs uv and the package index, and installs nothing. An installer prefers a newer release
that it must compile to an older wheel, so it is not enough that some wheels would do.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parent.parent
PYTHONS = ("3.11", "3.12", "3.13")
# The oldest that are supported.
SYSTEMS = (
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_31",
    "aarch64-manylinux_2_31",
)
# These also have wheels for the newest Python that the project allows.
NEWEST_PYTHON = "3.14"
RECENT_SYSTEMS = (
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_34",
    "aarch64-manylinux_2_39",
)


def uv(folder, *arguments, pins=None):
    return subprocess.run(
        ["uv", "--quiet", *arguments],
        cwd=folder,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "13.0"},
        input=pins,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def resolved(folder, system, python, *arguments, pins=None):
    """For one machine, without the constraints that only `uv run` reads."""
    machine = ("--python-platform", system, "--python-version", python)
    plain = ("--no-config", "--no-header", "--no-annotate")
    return uv(folder, "pip", "compile", *plain, *machine, *arguments, pins=pins)


def check(folder, installer, system, python, pins=None):
    try:
        pins = pins or resolved(folder, system, python, "pyproject.toml")
        wheels = resolved(folder, system, python, "--only-binary", ":all:", "-", pins=pins)
    except subprocess.CalledProcessError:
        print(f"FAILED  {installer:12} {system:24} {python}", flush=True)
        return False
    notable = [pin for pin in wheels.split() if pin.startswith(("numba", "pyside6"))]
    print(f"ok      {installer:12} {system:24} {python}  {' '.join(notable)}", flush=True)
    return True


def main(folder):
    # A copy, so that a lock file in the checkout is neither used nor changed.
    project = (ROOT / "pyproject.toml").read_text("utf-8")
    fixed = project.replace('dynamic = ["version"]', 'version = "0"')
    (folder / "pyproject.toml").write_text(fixed, "utf-8")
    locked = uv(folder, "export", "--no-emit-project", "--no-hashes")
    oldest = list(itertools.product(SYSTEMS, PYTHONS))
    recent = [(system, NEWEST_PYTHON) for system in RECENT_SYSTEMS]
    cases = [("uv run", *machine, locked) for machine in oldest]
    cases += [("pip, uv tool", *machine) for machine in oldest + recent]
    with ThreadPoolExecutor(6) as pool:
        return all(list(pool.map(lambda case: check(folder, *case), cases)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
