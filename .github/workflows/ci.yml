name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
env:
  # Clippy denies warnings, so a newer Rust on the runner could fail a commit that was fine.
  RUSTUP_TOOLCHAIN: 1.95.0
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: .ci/run

  archives:
    uses: ./.github/workflows/archives.yml
