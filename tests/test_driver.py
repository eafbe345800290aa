"""Another build of the engine, emulated or sanitized, which `.ci/full` names in PARAKEET_DRIVER."""

import os
import shlex
import subprocess
from importlib import resources

import numpy as np
import pytest

import reference
from families import FAMILIES
from parakeet_cpp import Model
from parakeet_cpp.audio import Recording
from test_encoder import BLOCKED, SHAPES, error
from test_streams import play
from tiny import RATE, Tiny, babble

pytestmark = pytest.mark.skipif("PARAKEET_DRIVER" not in os.environ, reason="only .ci/full builds a driver")


@pytest.fixture
def drive(tmp_path):
    def run(path, audio, *hotword):
        audio.tofile(tmp_path / "in")
        command = [*shlex.split(os.environ["PARAKEET_DRIVER"]), path, tmp_path / "in", tmp_path / "out", *hotword]
        kernels, text = subprocess.run(
            command, stdout=subprocess.PIPE, encoding="utf-8", check=True
        ).stdout.splitlines()
        assert kernels == os.environ.get("PARAKEET_EXPECTED_ISA", kernels)
        return text, np.fromfile(tmp_path / "out", np.float32)

    return run


@pytest.mark.parametrize("tiny", [*SHAPES.values(), Tiny(heads=("ctc",))], ids=[*SHAPES, "ctc"])
def test_f32(drive, gguf_of, tiny):
    audio = babble(45 if tiny == Tiny() else 3)
    text, embedding = drive(gguf_of(tiny), audio)
    # Single precision in the front end alone costs up to 1.4e-5 on this audio, with SciPy's FFT too.
    assert error(embedding, reference.encode(tiny, audio).ravel()) < 3e-5
    assert text == Model(gguf_of(tiny)).transcribe(audio).text


@pytest.mark.parametrize("quant", ["f16", "int8", "q8_0"])
def test_quantised(drive, gguf_of, quant):
    _, embedding = drive(gguf_of(BLOCKED, quant), babble(2))
    assert error(embedding, reference.encode(BLOCKED, babble(2)).ravel()) < 0.025


@pytest.mark.parametrize("family", ["tdt", "eou"])
def test_a_stream_with_a_hotword(drive, gguf_of, family):
    gguf, audio = gguf_of(FAMILIES[family]), babble(16)
    words, _ = play(Model(gguf), audio, hotwords=["the fox"])
    assert drive(gguf, audio, "the fox")[0] == " ".join(word.text for word in words) != ""


def test_real_weights(drive, real):
    example = resources.files("parakeet_cpp").joinpath("example.ogg").read_bytes()
    audio = np.concatenate(list(Recording(example, RATE, None).read(RATE)))[: round(2.25 * RATE)]
    assert drive(real.path, audio)[0] == "A machine made this voice."
