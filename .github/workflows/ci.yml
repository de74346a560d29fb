name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  linux:
    name: All checks on Linux
    runs-on: ubuntu-24.04
    # The script installs Debian's drivers.
    container: rust:1.95.0-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: .ci/run

  tests:
    name: Tests on ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        # They have Direct3D's software device and a virtual Metal device.
        runner: [windows-2025, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Install Graphviz and DXC
        if: runner.os == 'Windows'
        run: |
          choco install --no-progress graphviz
          # Microsoft ships its build of DXC in this wheel.
          pip install --no-deps --target "$RUNNER_TEMP/dxc" onnxruntime-webgpu==1.27.0
          echo "$RUNNER_TEMP\dxc\onnxruntime\capi" >>"$GITHUB_PATH"
      - name: Install Graphviz
        if: runner.os == 'macOS'
        run: brew install graphviz
      - run: python test.py

  wheels:
    name: Wheel for ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          manylinux: "2_28"
          args: --locked --out dist
      - name: Install the wheel and run its self-test
        run: |
          python -m pip install dist/*.whl
          cd "$RUNNER_TEMP"
          python -m wycl doctor
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: dist/*.whl
          if-no-files-found: error
