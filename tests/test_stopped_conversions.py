import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from parakeet_cpp.convert import convert
from parakeet_cpp.models import cache
from tiny import Tiny

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

# The file is whole but has not got its name when the process says so, and waits for a line.
PAUSE = "import os, runpy, signal, sys; os.fsync = lambda _: (print('paused', flush=True), input()); "
COMMAND = "runpy.run_module('parakeet_cpp', run_name='__main__')"
MODULE = "runpy.run_module('parakeet_cpp.convert', run_name='__main__')"
LOAD = "from parakeet_cpp import Model; Model(sys.argv[1])"
DEFAULT_HANGUP = "signal.signal(signal.SIGHUP, signal.SIG_DFL); "  # The tests may run under nohup.


@pytest.fixture
def source(tmp_path):
    """Compressed, so that it is unpacked beside the output."""
    return Tiny().save_nemo(tmp_path / "a.nemo", mode="w:gz")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out/a.gguf"


@contextmanager
def paused(code, *arguments):
    command = [sys.executable, "-c", PAUSE + code, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"paused\n"
        yield process


@pytest.mark.parametrize(
    ("way", "name"),
    [*((way, "SIGTERM") for way in ("convert", "quantize", "module", "first run")), ("convert", "SIGHUP")],
)
def test_a_signal_leaves_nothing(source, gguf, output, way, name):
    code, *arguments = {
        "convert": (COMMAND, "convert", source, output),
        "quantize": (COMMAND, "quantize", gguf, output, "int4"),
        "module": (MODULE, source, output),
        "first run": (LOAD, source),
    }[way]
    folder = cache.models_folder() if way == "first run" else output.parent
    with paused(DEFAULT_HANGUP + code, *arguments) as process:
        assert any(folder.iterdir())
        process.send_signal(signal.Signals[name])
        assert process.wait() == -signal.Signals[name]
    assert list(folder.iterdir()) == []


def test_nohup_is_honoured(source, output):
    with paused("signal.signal(signal.SIGHUP, signal.SIG_IGN); " + MODULE, source, output) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(b"\n")
    assert (process.returncode, list(output.parent.iterdir())) == (0, [output])


def test_the_handlers_are_given_back(source, output):
    before = signal.getsignal(signal.SIGTERM)
    convert(source, output)
    assert signal.getsignal(signal.SIGTERM) == before


def test_the_next_conversion_removes_only_what_a_killed_one_left(source, output):
    live, theirs = output.with_name("live.gguf"), output.with_name(".notes.partial")
    with paused(MODULE, source, live) as survivor:
        with paused(MODULE, source, output.with_name("killed.gguf")) as killed:
            killed.kill()
            killed.wait()
        assert any(output.parent.glob(".killed.gguf.*.partial"))
        output.with_name(".unlocked.gguf.0123456789ab.partial").write_bytes(b"GGUF")
        theirs.touch()
        convert(source, output)
        survivor.communicate(b"\n")
    assert set(output.parent.iterdir()) == {output, live, theirs}
    assert live.read_bytes() == output.read_bytes()
