"""Input that a command can work on, but not as its user meant."""

import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from media import wav
from parakeet_cpp.cli import commands
from tiny import babble


@pytest.mark.parametrize("header", [True, False])
def test_listen_warns_of_a_file_on_stdin(gguf, header):
    data = wav(babble(1)) if header else (babble(1) * 32767).astype("<i2").tobytes()
    command = [sys.executable, "-m", "parakeet_cpp", "listen", "-m", gguf]
    result = subprocess.run(command, input=data, capture_output=True, check=True)
    assert result.stdout
    assert (b"is read as raw samples" in result.stderr) == header


@pytest.mark.parametrize("silent", [True, False])
def test_bench_warns_of_silence(gguf, tmp_path, silent):
    (tmp_path / "a.wav").write_bytes(wav(np.zeros(16000, np.float32) if silent else babble(1)))
    result = CliRunner().invoke(commands, ["bench", "-m", str(gguf), "--runs", "1", str(tmp_path / "a.wav")])
    assert result.exit_code == 0
    assert ("silence is skipped" in result.stderr) == silent
