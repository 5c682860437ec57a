name: Leaderboards

on:
  push:
    branches: [main]
  pull_request:
    paths: ["leaderboards/**"]

permissions:
  contents: read

env:
  # Set this repository variable to the index of torch's CPU builds, from PyTorch's install page.
  # Without it, pip fetches several GB of CUDA libraries.
  PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Verify every result and the committed boards, and build the site
        run: make fresh-boards
      - uses: actions/upload-pages-artifact@v3
        with:
          path: build/site

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
