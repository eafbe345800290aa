#!/usr/bin/env bash
# Builds for this machine's GPU, tests it on tiny models, and runs gpu.py. It needs no network, given third_party/ggml,
# the package's requirements, scikit-build-core, pybind11, pytest, torch and transformers. A cut-off build resumes.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade --target build/gpu/site . \
  -C build-dir=build/gpu/cmake -C cmake.define.PARAKEET_CUDA=ON -C cmake.define.CMAKE_CUDA_ARCHITECTURES=native
export PYTHONPATH="$PWD/build/gpu/site:$PWD/tests${PYTHONPATH:+:$PYTHONPATH}"
PARAKEET_EXPECTED_DEVICE=cuda:0 python3 -m pytest --quiet --tb=short tests/test_{devices,encoder}.py \
  -k '(cuda or device_is_present or auto) and not real_weights'
python3 benchmarks/gpu.py build/gpu
