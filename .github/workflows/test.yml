name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    name: Linux, with real providers and Wine
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: node:20-bookworm # the Debian release whose package names the test command uses
      options: --init # reaps the daemons that the tests end
    steps:
      - uses: actions/checkout@v4
      - name: Install Python
        run: apt-get update && apt-get install --yes python3 python3-venv
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Let git read the checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: python3 dev.py test --all

  native:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Make a virtual environment
        shell: bash
        run: |
          python -m venv .venv
          python -c "import os; print(os.path.abspath('.venv/Scripts' if os.name == 'nt' else '.venv/bin'))" >> "$GITHUB_PATH"
      - run: python -m pip install --requirement requirements.lock .
      # Without the source folders, the tests can only meet the installed package.
      - run: git rm -r --quiet axiowl actors transports
      - run: python -m pytest tests/platform
