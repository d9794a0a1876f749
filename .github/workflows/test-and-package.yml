name: Test and package

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: true

env:
  UV_PYTHON: "3.13"

jobs:
  # The download runs on the glibc that it was built on and any later one, hence the old Ubuntu.
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: ubuntu:22.04
    timeout-minutes: 60
    env:
      LANG: C.UTF-8
    steps:
      - run: apt-get update && apt-get install -y git
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: bash .ci/run
      - uses: actions/upload-artifact@v5
        with:
          name: cnnviz-${{ matrix.runner }}
          path: dist/*.tar.gz
          if-no-files-found: error

  desktop:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2025, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - if: runner.os == 'Windows'
        run: |
          choco install nsis --no-progress
          echo 'C:\Program Files (x86)\NSIS' >> "$GITHUB_PATH"
      - run: uv run pytest -n auto
      - run: uv run cnnviz lessons check
      - run: uv run --group packaging packaging/build.py
      - uses: actions/upload-artifact@v5
        with:
          name: cnnviz-${{ matrix.runner }}
          path: dist/*
          if-no-files-found: error

  # pip and `uv tool install` take anything between these two.
  versions:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { resolution: lowest-direct, python: "3.11" }
          - { resolution: highest, python: "3.14" }
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      UV_PYTHON: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: sudo apt-get update && sudo apt-get install -y libegl1 libgl1 libxkbcommon0
      - run: uv venv && uv pip install --no-config --resolution ${{ matrix.resolution }} -e .
      - run: uv pip install --no-config hypothesis import-linter onnxruntime pytest-qt pytest-xdist
      - run: .venv/bin/pytest -n auto

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: uv run --no-project python tests/wheels.py
