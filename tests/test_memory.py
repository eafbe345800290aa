"""Memory stays flat, and running out of it is an error."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from families import FAMILIES
from media import wav
from parakeet_cpp import Model, OutOfMemoryError, _native
from tiny import Tiny, babble

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's accounts of memory")


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def output_of(program, *arguments, stdin=None):
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], input=stdin, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize("kind", ["RF64", "a pipe", "a header of unknown length"])
def test_a_long_recording_takes_no_more_than_a_short_one(gguf_of, tmp_path, kind):
    # Batches reach their full size only once reading gets ahead, so the model is slower than the reader.
    gguf = gguf_of(Tiny(width=128, hidden=512, layers=4, heads=("ctc",)), "int8")
    program = """if True:
        import sys, parakeet_cpp
        model, audio = parakeet_cpp.Model(sys.argv[1], threads=1), sys.argv[2] or sys.stdin.buffer
        print(max(segment.end for segment in model.iter_segments(audio)))
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """

    def peak(minutes):
        samples = np.tile((babble(60) * 32767).astype("<i2"), minutes)
        data = bytearray(wav(samples, subtype="PCM_16", kind="RF64" if kind == "RF64" else "WAV"))
        if kind == "a header of unknown length":
            data[4:8] = data[40:44] = b"\xff" * 4
        (tmp_path / "a.wav").write_bytes(data)
        path, stdin = ("", data) if kind == "a pipe" else (tmp_path / "a.wav", None)
        end, kilobytes = map(float, output_of(program, gguf, path, stdin=stdin).split())
        assert end > 60 * minutes - 5
        return kilobytes

    assert peak(43) - peak(30) < 12_000  # The samples of 13 minutes are 25 MB as they are stored.


@pytest.mark.parametrize("family", ["tdt", "eou"])
def test_streams_take_no_more_as_they_go_on_and_leave_nothing(gguf_of, family):
    model, blocks = Model(gguf_of(FAMILIES[family]), threads=1), np.split(babble(60), 600)
    stream, sizes = model.stream(), []
    for _ in range(10):
        for block in blocks:
            stream.accept(block)
        for _ in range(100):
            model.stream().accept(np.concatenate(blocks[:13]))
        sizes.append(resident())
    assert sizes[-1] - sizes[1] < 4e6  # Eight minutes of samples are 31 MB.


def test_weights_that_do_not_fit_are_an_error(gguf_of):
    program = """if True:
        import resource, sys, parakeet_cpp
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 6 * 2**20, -1))
        try:
            parakeet_cpp.Model(sys.argv[1], threads=1)
        except parakeet_cpp.OutOfMemoryError as error:
            print(error)
    """
    path = gguf_of(Tiny(width=256, hidden=1280))
    assert output_of(program, path).decode().startswith(f"{path}: ")


@pytest.mark.parametrize("threads", ["1", "2"])
def test_without_room_for_a_thread_the_text_comes_unless_more_were_asked_for(gguf, model, tmp_path, threads):
    program = """if True:
        import resource, sys, threading, numpy, parakeet_cpp
        model, audio = parakeet_cpp.Model(sys.argv[1], threads=int(sys.argv[3])), numpy.load(sys.argv[2])
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**29, -1))
        try:
            threading.Thread().start()
        except RuntimeError:
            try:
                print(ascii(model.transcribe(audio).text))
            except parakeet_cpp.OutOfMemoryError:
                print("refused")
    """
    np.save(tmp_path / "a.npy", audio := babble(60))
    # Each new thread asks for as large a stack as this limit allows.
    command = ["sh", "-c", f'ulimit -s {2**20} && exec "$@"', "sh", sys.executable, "-c", program]
    output = subprocess.check_output([*command, gguf, tmp_path / "a.npy", threads], text=True, timeout=120)
    assert output == (f"{model.transcribe(audio).text!a}\n" if threads == "1" else "refused\n")


def test_memory_that_runs_out_is_an_error_and_the_model_survives(gguf_of):
    program = """if True:
        import resource, sys, numpy, parakeet_cpp
        model, audio = parakeet_cpp.Model(sys.argv[1], threads=2), numpy.random.rand(16000 * 1200).astype("f")
        before = model.transcribe(audio[:99999], single_pass=True)
        for room in range(50, 400, 25):
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + room * 2**20, -1))
            items = [audio[:9], audio, audio[:99999]]
            _, long, last = model.transcribe_many(items, single_pass=True, return_exceptions=True)
            assert last == before
            print("refused" if isinstance(long, parakeet_cpp.OutOfMemoryError) else long.text != "")
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert model.transcribe(audio[:99999], single_pass=True) == before
    """
    assert set(output_of(program, gguf_of(Tiny())).split()) == {b"refused", b"True"}


@pytest.mark.parametrize("single_pass", [False, True])
def test_a_batch_that_does_not_fit_is_an_error_and_not_empty_text(model, monkeypatch, single_pass):
    def run_out(*_, **__):
        raise MemoryError

    monkeypatch.setattr(_native.Session, "poll", run_out)
    with pytest.raises(OutOfMemoryError, match="audio: out of memory"):
        model.transcribe(babble(3), single_pass=single_pass)


@pytest.mark.parametrize("offset", [0, 2**16, 2**17, 3 * 2**16])
@pytest.mark.parametrize("threads", [1, 2])
def test_wherever_the_engine_runs_out_it_says_so(gguf_of, monkeypatch, threads, offset):
    program = """if True:
        import resource, sys, zlib, numpy, parakeet_cpp
        audio = numpy.random.default_rng(0).random(16000 * 10, "f")
        for room in [*range(int(sys.argv[3]), 12 * 2**20, 2**18), 2**30]:
            model = parakeet_cpp.Model(sys.argv[1], threads=int(sys.argv[2]))
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (size + room, -1))
            try:
                print(zlib.crc32(model.embed(audio)))
            except parakeet_cpp.OutOfMemoryError:
                print("refused")
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    """
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")  # So that freed memory is no room for the next try.
    outcomes = output_of(program, gguf_of(Tiny(width=256, hidden=1280)), str(threads), str(offset)).split()
    assert set(outcomes) == {b"refused", outcomes[-1]} != {b"refused"}
