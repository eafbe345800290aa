#!/usr/bin/env bash
# Reproduces the CPU figures of docs/: benchmarks/run.sh SPEECH [PART ...], with the parts below.
# Everything that it installs, downloads and converts stays in build/benchmarks, about 20 GB.
set -euo pipefail
speech=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
work=$PWD/build/benchmarks
export PARAKEET_CACHE=$work/cache

[ -d "$work/ours" ] || python3 -m venv "$work/ours"
"$work/ours/bin/pip" install --quiet '.[test]' wordfreq -C build-dir="$work/cmake" -C cmake.define.PARAKEET_TESTS=ON \
  -C cmake.define.PARAKEET_LIBRARY=ON
python=$work/ours/bin/python

prepare_peers() {
  [ -f "$work/onnx/config.json" ] && return
  [ -d "$work/peers" ] || python3 -m venv "$work/peers"
  "$work/peers/bin/pip" install --quiet --requirement benchmarks/peers.txt
  "$python" -m parakeet_cpp convert nvidia/parakeet-tdt-0.6b-v3 "$work/f32.gguf" --quant f32
  "$work/peers/bin/python" benchmarks/prepare_peers.py "$work" >&2
}

for part in ${*:-speed kernels parity long short real words alignment streams serving interfaces scaling}; do
  case $part in
    speed) prepare_peers; "$python" benchmarks/speed.py "$speech" "$work" ;;
    kernels) "$work/cmake/benchmarks/native/kernel_benchmark" ;;
    parity) "$python" benchmarks/parity.py "$speech" ;;
    long) "$python" benchmarks/long_audio.py "$speech" ;;
    short) "$python" benchmarks/short_clips.py "$speech" ;;
    real) "$python" benchmarks/real_recordings.py "$speech" --half report ;;
    words) for model in tdt-0.6b-v3 ctc-0.6b; do "$python" benchmarks/hard_words.py "$speech" --model $model; done ;;
    alignment) "$python" benchmarks/alignment.py "$speech" ;;
    streams) "$python" benchmarks/streams.py "$speech" ;;
    serving)
      "$python" benchmarks/serving.py "$speech"
      "$python" benchmarks/serving.py "$speech" --model tiny --parts calls file socket growth --calls 200 --minutes 20
      ;;
    interfaces)
      "$python" benchmarks/interfaces.py "$speech" "$work/cmake"
      "$python" benchmarks/interfaces.py "$speech" "$work/cmake" --model tiny --minutes 30 --files 5000
      ;;
    scaling) "$python" benchmarks/scaling.py "$speech" ;;
    *) echo "there is no part '$part'" >&2; exit 2 ;;
  esac
  echo
done
