name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # Set this repository variable to the index of torch's CPU builds, from PyTorch's install page.
  # Without it, pip fetches several GB of CUDA libraries.
  PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: .ci/run

  # Neither has been seen to pass yet. Once one has, take continue-on-error away from it.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    continue-on-error: true
    # Without a fork server, every stage of every run imports torch.
    timeout-minutes: 180
    env:
      OMP_NUM_THREADS: "1"
      # For the tests' own files. tests/windows turns it off for scatterbench.
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python -m pip install --constraint constraints.txt --editable ".[dev]"
      - run: python -m pytest tests/windows
      - run: python -m pytest --ignore tests/windows --numprocesses auto --dist worksteal
