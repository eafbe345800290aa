# Builds the sdist and every wheel, and keeps them as artifacts. The common settings are in pyproject.toml.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      # The sdist's Unicode tables are those of this Python.
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install build && python -m build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: pipx run 'cibuildwheel==4.4.*'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: wheelhouse/*.whl

  # ggml's GPU back ends are slow to compile, so each Python has its own job.
  gpu-wheels:
    strategy:
      fail-fast: false
      matrix:
        label: [vulkan, cu13]
        python: [cp314, cp315]
    runs-on: ubuntu-24.04
    env:
      CIBW_BUILD: ${{ matrix.python }}-manylinux_x86_64
    steps:
      - uses: actions/checkout@v5
      - run: .ci/label-wheel ${{ matrix.label }}

      # cibuildwheel's container sees the runner's files under /host.
      - if: matrix.label == 'vulkan'
        run: |
          conda create --yes --prefix "$RUNNER_TEMP/vulkan" --override-channels --channel conda-forge \
            libvulkan-headers libvulkan-loader shaderc spirv-headers
          CIBW_ENVIRONMENT="VULKAN_SDK=/host$RUNNER_TEMP/vulkan" pipx run 'cibuildwheel==4.4.*'
        env:
          CIBW_BEFORE_ALL: dnf install --assumeyes vulkan-loader
          CIBW_CONFIG_SETTINGS: cmake.define.PARAKEET_VULKAN=ON
          CIBW_REPAIR_WHEEL_COMMAND: auditwheel repair --exclude 'libvulkan.so*' --wheel-dir {dest_dir} {wheel}

      - if: matrix.label == 'cu13'
        run: |
          .ci/cuda-toolkit "$RUNNER_TEMP/cuda"
          toolkit=/host$RUNNER_TEMP/cuda
          CIBW_ENVIRONMENT="CUDAToolkit_ROOT=$toolkit CUDACXX=$toolkit/bin/nvcc" pipx run 'cibuildwheel==4.4.*'
        env:
          CIBW_CONFIG_SETTINGS: cmake.define.PARAKEET_CUDA=ON
          CIBW_REPAIR_WHEEL_COMMAND: auditwheel repair --exclude 'libcu*' --wheel-dir {dest_dir} {wheel}

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.label }}-${{ matrix.python }}
          path: wheelhouse/*.whl
