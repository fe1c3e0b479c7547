name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: debian:bookworm # The formatter's and the linter's verdicts depend on their versions.
      options: --init --shm-size 2g # Tests orphan processes, and run Chromium and Ray.
    env:
      PIP_NO_CACHE_DIR: 1 # A second copy of PyTorch would only fill the disk.
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, release, asan, tsan]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          # Not the Python packages: at 7 GB for each stage, they would outgrow a repository's cache.
          path: |
            ~/.cache/ramet/test-models
            ~/.cache/huggingface
          key: ${{ matrix.stage }}-${{ hashFiles('tests/requirements.txt') }}
      - run: scripts/test ${{ matrix.stage }}
