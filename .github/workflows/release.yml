# A tag such as v1.2.3 drafts a release with the program's binaries and the functions' zips.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  program:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x86_64, container: "rust:1-bookworm" }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64, container: "rust:1-bookworm" }
          - { runner: macos-15, platform: macos-arm64 }
    runs-on: ${{ matrix.runner }}
    # The container has an older C library than the runner, so that the program also starts on older systems.
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable
        if: ${{ !matrix.container }}
      - run: cargo build --release --locked --package thingstead
      - run: target/release/thingstead --version
      - run: tar -czf "thingstead-${{ matrix.platform }}.tar.gz" LICENSE-APACHE LICENSE-MIT -C target/release thingstead
      - uses: actions/upload-artifact@v6
        with:
          name: program-${{ matrix.platform }}
          path: "*.tar.gz"
          if-no-files-found: error

  functions:
    strategy:
      matrix:
        architecture: [arm64, x86_64]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup target add aarch64-unknown-linux-gnu
      - name: Install Cargo Lambda and Zig
        run: |
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install --constraint .ci/requirements.txt cargo-lambda ziglang
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
      - run: .ci/package-functions ${{ matrix.architecture }} zips
      - uses: actions/upload-artifact@v6
        with:
          name: functions-${{ matrix.architecture }}
          path: zips/*.zip
          if-no-files-found: error

  release:
    needs: [program, functions]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz *.zip > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
