name: CI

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
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container:
      image: python:3.15-bookworm  # .ci/run needs Debian and root
      # Tests kill servers, which init reaps; run a browser; and mount a small tmpfs to fill.
      options: --init --shm-size 1g --privileged
    env:
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The reference data is not in the repository. The log lists the tests that skip for it.
      - run: .ci/run --without-reference-data
