name: Archives
on: workflow_call
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/release
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist

  # Each archive was built on Linux, so it is installed and tried on the system that it is for.
  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, system: linux-x86_64 }
          - { runner: ubuntu-24.04-arm, system: linux-aarch64 }
          - { runner: macos-15, system: darwin-aarch64 }
          - { runner: macos-15-intel, system: darwin-x86_64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/download-artifact@v6
        with:
          name: dist
          path: dist
      - run: scripts/try-release
      - id: built
        run: echo "archive=$(echo dist/*-${{ matrix.system }}.tar.gz)" >>"$GITHUB_OUTPUT"
      - uses: hashicorp/setup-terraform@v4
      - uses: ./
        with:
          archive: ${{ steps.built.outputs.archive }}
      - run: tfguard doctor
