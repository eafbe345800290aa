"""The backend through C++ programs in PARAKEET_BUILD: shared by networks, and with a GPU that has faults."""

import os
import subprocess
from pathlib import Path

import pytest

from families import FAMILIES
from test_encoder import SHAPES
from tiny import Tiny

pytestmark = pytest.mark.skipif("PARAKEET_BUILD" not in os.environ, reason="PARAKEET_BUILD is not set")
FALLBACK = "running on the CPU instead of the GPU: "
FAULTS = {
    "lacks-an-op": "it lacks CONV_2D_DW",
    "wrong": "metal:0 computes this model wrongly",
    "nan": "metal:0 computes this model wrongly",
    "fails": "operation failed",
    "throws": "ErrorDeviceLost",
    "does-not-start": "metal:0 failed to start",
    "the driver does not match the kernel": "(the driver does not match the kernel)",
}


def native(program, *arguments):
    command = [Path(os.environ["PARAKEET_BUILD"], "tests/native", program), *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_networks_share_a_backend_and_load_from_memory(gguf_of, device, threads):
    assert native("backend_test", gguf_of(Tiny(width=64)), device, threads) == (0, "", "")


@pytest.mark.parametrize("tiny", [*FAMILIES.values(), *SHAPES.values()], ids=[*FAMILIES, *SHAPES])
@pytest.mark.parametrize("quant", ["f32", "int4"])
def test_a_right_gpu_is_taken_and_reads_only_aligned_rows(gguf_of, tiny, quant):
    scenario = "long" if quant == "f32" else "short"
    assert native("fake_gpu", gguf_of(tiny, quant), "auto", scenario) == (0, "metal:0\n\n", "")


@pytest.mark.parametrize(("fault", "cause"), [*FAULTS.items(), ("too-small", "too little memory")])
def test_auto_passes_over_a_faulty_gpu_and_warns(gguf, fault, cause):
    status, output, _ = native("fake_gpu", gguf, "auto", fault)
    assert status == 0
    assert output.startswith(f"cpu\n{FALLBACK}")
    assert cause in output


@pytest.mark.parametrize(("fault", "cause"), [*FAULTS.items(), ("too-small", "bad_alloc")])
def test_a_faulty_gpu_that_was_named_is_an_error(gguf, fault, cause):
    status, output, errors = native("fake_gpu", gguf, "metal", fault)
    assert (status, output) == (1, "")
    assert cause in errors


@pytest.mark.parametrize("error", ["no CUDA-capable device is detected", "CUDA driver is a stub library"])
def test_having_no_gpu_is_no_fault(gguf, error):
    assert native("fake_gpu", gguf, "auto", error) == (0, "cpu\n\n", "")
    assert error in native("fake_gpu", gguf, "cuda", error)[2]


def test_ggml_gives_the_cause_of_a_failure_or_an_abort(gguf):
    assert native("fake_gpu", gguf, "auto", "fails")[2] == "the device is lost\n"
    for fault in ("aborts", "aborts-at-start"):
        status, _, errors = native("fake_gpu", gguf, "auto", fault)
        assert status != 0
        assert errors.startswith("an illegal memory access\n")
        assert "GPU error" in errors


@pytest.mark.parametrize("model_is", ["leaked", "global", "busy"])
def test_a_program_exits_cleanly_while_a_model_is_alive(gguf, model_is):
    assert native("fake_gpu", gguf, "auto", model_is) == (0, "metal:0\n\n", "")


def test_a_model_takes_its_weights_off_a_shared_gpu(gguf):
    assert native("fake_gpu", gguf, "auto", "shared") == (0, "metal:0\n\n", "")
