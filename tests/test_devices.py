"""Choosing a device, and each GPU against the CPU.

An op that a device lacks is an error and never moves to the CPU, so every result here comes from the device alone.
`.ci/full` names the device that must be present in PARAKEET_EXPECTED_DEVICE.
"""

import os
import re
import subprocess
import sys
from dataclasses import replace
from importlib import resources

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from families import FAMILIES
from parakeet_cpp import Model, OptionError, _native
from parakeet_cpp.audio import Recording
from test_encoder import error
from test_families import HEADS, play
from tiny import RATE, Tiny, babble

GPUS = dict(_native.gpus())
# A GPU rounds the inputs of matmuls to 16 bits, and the CPU those of quantised matmuls to 8.
ERROR_LIMITS = {"f32": 0.01, "int8": 0.03, "int4": 0.03}
on_each_gpu = pytest.mark.parametrize("device", GPUS)


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, encoding="utf-8", check=True)


def load_both(path, device):
    gpu = Model(path, device=device)
    assert gpu.device == device
    return gpu, Model(path, device="cpu")


def with_ctc(name):
    """After one near tie, a random transducer goes its own way. CTC decides each frame afresh."""
    family = FAMILIES[name]
    return family if family.heads == ("ctc",) else replace(family, heads=("ctc",), blank_bias=Tiny.blank_bias)


def assert_same_start(actual, expected):
    for token, wanted in zip(actual[:3], expected[:3], strict=True):
        assert (token.id, token.confidence) == (wanted.id, pytest.approx(wanted.confidence, abs=0.02))
    assert expected


def difference(actual, expected):
    """The share of tokens that differ. Random weights make many near ties."""
    assert len(expected) > 10
    return Levenshtein.distance([token.id for token in actual], [token.id for token in expected]) / len(expected)


@pytest.mark.skipif("PARAKEET_EXPECTED_DEVICE" not in os.environ, reason="no GPU is promised")
def test_the_promised_device_is_present():
    assert os.environ["PARAKEET_EXPECTED_DEVICE"] in GPUS


def test_auto_takes_a_gpu_but_no_software_renderer(gguf, monkeypatch):
    monkeypatch.delenv("PARAKEET_DEVICE")
    real = [name for name, description in GPUS.items() if "llvmpipe" not in description]
    assert Model(gguf).device == [*real, "cpu"][0]


@pytest.mark.parametrize("name", ["cuda:99", "vulkan:99", "metal:99", "tpu", "cuda:", ""])
def test_a_missing_device_lists_those_present(gguf, name):
    with pytest.raises(OptionError, match=f"no device '{name}'.*: {', '.join(['cpu', *GPUS])}$"):
        Model(gguf, device=name)


def test_the_environment_names_a_device_unless_the_caller_does(gguf, monkeypatch):
    monkeypatch.setenv("PARAKEET_DEVICE", "cuda:99")
    assert Model(gguf, device="cpu").device == "cpu"
    with pytest.raises(OptionError, match="cuda:99"):
        Model(gguf)


def test_info_shows_devices_and_kernels():
    shown = python("-m", "parakeet_cpp", "info").stdout
    assert re.search(f"kernels: +{_native.selected_kernels()}", shown)
    assert re.search("devices: +cpu", shown)
    assert all(f"{name} ({description})" in shown for name, description in GPUS.items())


def test_without_a_driver_the_cpu_runs_in_silence(gguf, model):
    script = """
import sys, parakeet_cpp
model = parakeet_cpp.Model(sys.argv[1])
print(model.device, ascii(model.transcribe(sys.argv[2]).text))
"""
    example = resources.files("parakeet_cpp") / "example.ogg"
    hidden = {"VK_ICD_FILENAMES": os.devnull, "CUDA_VISIBLE_DEVICES": "", "GGML_METAL_DEVICES": "0"}
    result = python("-c", script, gguf, example, PARAKEET_DEVICE="auto", **hidden)
    assert (result.stdout, result.stderr) == (f"cpu {model.transcribe(example).text!a}\n", "")


def test_a_device_that_passes_its_check_leaves_no_warning(gguf):
    for device in ["auto", "cpu", "reference", *GPUS]:
        assert _native.Engine(os.fsencode(gguf), device, 1).warning == ""


@pytest.mark.parametrize("quant", ["f32", "int8", "int4"])
@pytest.mark.parametrize("name", FAMILIES)
def test_rounding_to_bf16_passes_the_check(gguf_of, name, quant):
    assert Model(gguf_of(FAMILIES[name], quant), device="reference").device == "reference"


@on_each_gpu
@pytest.mark.parametrize(
    "ending",
    [
        "ctypes.pythonapi.Py_IncRef(ctypes.py_object(model))",
        "threading.Thread(target=lambda: [model.embed(audio) for _ in range(10**6)], daemon=True).start()",
        "ctypes.CDLL(None).exit(0)",
    ],
    ids=["leaked", "busy", "exit"],
)
def test_python_exits_cleanly_while_a_model_is_alive(gguf, device, ending):
    script = f"""
import ctypes, sys, threading, numpy, parakeet_cpp
model, audio = parakeet_cpp.Model(sys.argv[1]), numpy.zeros(16000, "float32")
model.embed(audio)
{ending}
"""
    assert python("-c", script, gguf, PARAKEET_DEVICE=device).stderr == ""


@on_each_gpu
def test_a_kind_alone_names_its_first_device(gguf, device):
    kind = device.partition(":")[0]
    assert Model(gguf, device=kind).device == next(name for name in GPUS if name.startswith(kind))


@on_each_gpu
@pytest.mark.parametrize("quant", ERROR_LIMITS)
@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_equals_the_cpu(gguf_of, device, name, quant):
    gpu, cpu = load_both(gguf_of(FAMILIES[name], quant), device)
    audio = babble(42.03)  # More than one block of attention.
    assert error(gpu.embed(audio), cpu.embed(audio)) < ERROR_LIMITS[quant]


@on_each_gpu
@pytest.mark.parametrize(("name", "head"), HEADS)
def test_each_head_starts_as_on_the_cpu(gguf_of, device, name, head):
    actual, expected = (
        model.transcribe(babble(12), decoder=head, single_pass=True).tokens
        for model in load_both(gguf_of(FAMILIES[name]), device)
    )
    assert_same_start(actual, expected)


@on_each_gpu
def test_a_prompted_stream_starts_as_on_the_cpu(gguf_of, device):
    actual, expected = (
        [token for update in play(model.stream(language="de-DE"), babble(6), 7777) for token in update.tokens]
        for model in load_both(gguf_of(FAMILIES["prompt"]), device)
    )
    assert_same_start(actual, expected)


@on_each_gpu
@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if not family.prompt])
def test_a_batch_equals_the_cpu(gguf_of, device, name):
    clips = [babble(seconds, seed) for seed, seconds in enumerate([3, 0.3, 12.5, 0.005, 0.011, 1.01, 14])]
    actual, expected = (
        [token for result in model.transcribe_many(clips, single_pass=True) for token in result.tokens]
        for model in load_both(gguf_of(with_ctc(name)), device)
    )
    assert difference(actual, expected) < 0.05


@on_each_gpu
@pytest.mark.parametrize("quant", ERROR_LIMITS)
@pytest.mark.parametrize("name", ["eou", "streaming", "ctc"])
def test_a_stream_equals_the_cpu(gguf_of, device, name, quant):
    actual, expected = (
        [token for update in play(model.stream(), babble(12, 1), 7777) for token in update.tokens]
        for model in load_both(gguf_of(with_ctc(name), quant), device)
    )
    assert difference(actual, expected) < (0.05 if quant == "f32" else 0.2)


@on_each_gpu
@pytest.mark.parametrize("options", [{}, {"beam_size": 4, "hotwords": ["the"]}])
def test_long_audio_equals_the_cpu(gguf_of, device, options):
    audio = babble(150)
    actual, expected = (model.transcribe(audio, **options) for model in load_both(gguf_of(FAMILIES["ctc"]), device))
    assert difference(actual.tokens, expected.tokens) < 0.05


@pytest.mark.parametrize("device", [name for name in GPUS if name.startswith("vulkan")])
def test_device_memory_does_not_grow_with_the_audio(gguf_of, tmp_path, device):
    """ggml's Vulkan back end can log its total after each allocation."""
    script = """
import sys, numpy, parakeet_cpp
parakeet_cpp.Model(sys.argv[1]).transcribe(numpy.tile(numpy.load(sys.argv[2]), int(sys.argv[3])))
"""
    np.save(tmp_path / "minute.npy", babble(60))
    arguments = ("-c", script, gguf_of(Tiny(layers=1, heads=("ctc",))), tmp_path / "minute.npy")

    def peak_megabytes(minutes):
        log = python(*arguments, minutes, PARAKEET_DEVICE=device, GGML_VK_MEMORY_LOGGER="1").stderr
        return max(map(float, re.findall(r"Total device: ([\d.]+) MiB", log)))

    assert peak_megabytes(90) < 1.1 * peak_megabytes(30)


@on_each_gpu
def test_real_weights_equal_the_cpu(real, device):
    example = resources.files("parakeet_cpp").joinpath("example.ogg").read_bytes()
    audio = np.concatenate(list(Recording(example, RATE, None).read(RATE)))[: round(2.25 * RATE)]
    gpu, cpu = load_both(real.path, device)
    assert gpu.transcribe(audio).text == cpu.transcribe(audio).text == "A machine made this voice."
    assert error(gpu.embed(audio), cpu.embed(audio)) < 0.05
