name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  archives:
    uses: ./.github/workflows/archives.yml

  publish:
    needs: archives
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - name: The tag names the version
        run: grep -x "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/download-artifact@v6
        with:
          name: dist
          path: dist
      - run: cp ../install.sh . && sha256sum install.sh tfguard* >SHA256SUMS
        working-directory: dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
