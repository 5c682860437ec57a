# Copy this to .github/workflows/ in the repository of your method, and set METHOD.
# The repository variable SCATTERBENCH_URL says where to install from, as in git+https://…@COMMIT.
name: Benchmark gate

on: pull_request

permissions:
  contents: read

env:
  METHOD: network.py:Network
  SCATTERBENCH_URL: ${{ vars.SCATTERBENCH_URL }}
  # Set this repository variable to the index of torch's CPU builds, from PyTorch's install page.
  # Without it, pip fetches several GB of CUDA libraries.
  PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: baseline
      - uses: actions/checkout@v4
        with:
          path: candidate
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "$SCATTERBENCH_URL"
      - name: Run the baseline
        working-directory: baseline
        run: scatterbench run --method "$METHOD" --preset quick --results ../before
      - name: Run the candidate
        working-directory: candidate
        run: scatterbench run --method "$METHOD" --preset quick --results ../after
      - name: Compare, timing the two in turns
        if: ${{ !cancelled() }}
        run: scatterbench compare before after --in-turns --summary "$GITHUB_STEP_SUMMARY"
