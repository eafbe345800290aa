"""The session's promises: about threads, forks, turns, resuming and tuning."""

import os
import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from parakeet_cpp import Model, OptionError, _native
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.transcript import collect
from test_backend import native
from test_known_words import texts, tone_model  # noqa: F401
from test_pipeline import LONG, results_of
from tiny import Tiny, babble
from tones import room, say, sentence, tone

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc and fork")


def run_script(script, *arguments):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", f"if True:{script}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture
def long_path(tmp_path):
    np.save(path := tmp_path / "long.npy", LONG)
    return path


@pytest.mark.skipif("PARAKEET_BUILD" not in os.environ, reason="PARAKEET_BUILD is not set")
@pytest.mark.parametrize(
    "check",
    [
        "clips_go_together",
        "a_clip_does_not_wait",
        "a_long_recording_does_not_wait",
        "a_failure_ends_only_its_recording",
        "many_threads_with_cancels",
    ],
)
def test_native_scheduling(gguf, tmp_path, check):
    babble(60).astype(np.float32).tofile(tmp_path / "speech")
    assert native("session_test", gguf, tmp_path / "speech", check) == (0, "", "")


@pytest.mark.parametrize(
    "start",
    [
        "threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()",
        # This hook runs just before the interpreter waits for the pool.
        (
            "pool = ThreadPoolExecutor(); ending = threading.Event(); threading._register_atexit(ending.set);"
            "pool.submit(lambda: (ending.wait(), time.sleep(0.2), work()))"
        ),
        "atexit.register(work)",
    ],
    ids=["thread", "pool", "atexit"],
)
@pytest.mark.parametrize("is_converted", [True, False], ids=["gguf", "first conversion"])
def test_work_may_outlive_the_main_thread(gguf, model, long_path, is_converted, start):
    script = f"""
    import atexit, sys, threading, time, numpy, parakeet_cpp
    from concurrent.futures import ThreadPoolExecutor
    def work():
        print(ascii(parakeet_cpp.Model(sys.argv[1], threads=2).transcribe(numpy.load(sys.argv[2])[:640000]).text))
    {start}
    """
    source = gguf if is_converted else Tiny().save_nemo(long_path.with_name("tiny.nemo"))
    assert run_script(script, source, long_path) == f"{model.transcribe(LONG[:640000]).text!a}\n"


@on_linux
def test_a_session_without_a_worker_starts_no_thread(gguf, model, long_path):
    script = """
    import os, sys, numpy, parakeet_cpp
    from parakeet_cpp.session import runner
    from parakeet_cpp.session.options import Options
    before, engine = os.listdir("/proc/self/task"), parakeet_cpp.Model(sys.argv[1], threads=1).engine
    for result in runner.run_one(Options().session(engine, use_worker=False), Options().job(numpy.load(sys.argv[2]))):
        assert os.listdir("/proc/self/task") == before
        print(ascii(result))
    """
    assert run_script(script, gguf, long_path).splitlines() == list(map(ascii, results_of(model, LONG)))


@on_linux
def test_a_fork_with_sessions_open(gguf, long_path):
    script = """
    import gc, os, sys, numpy, parakeet_cpp
    model, audio = parakeet_cpp.Model(sys.argv[1], threads=2), numpy.load(sys.argv[2])
    clip, control = audio[:80000], model.stream()
    whole, short = model.transcribe(audio).segments, model.transcribe(clip)
    live = [control.accept(clip), control.finish()]
    for _ in range(5):
        segments, unused, stream = model.iter_segments(audio), model.iter_segments(audio), model.stream()
        first, _, update = next(segments), next(unused), stream.accept(clip)
        if os.fork() == 0:  # The worker is most likely in a batch.
            try:
                list(segments)
            except parakeet_cpp.OptionError as error:
                print(error, flush=True)
            del segments, unused
            gc.collect()
            os._exit(model.transcribe(clip) != short or [update, stream.finish()] != live)
        assert os.wait()[1] == 0
        assert [first, *segments] == whole
    """
    assert run_script(script, gguf, long_path) == "a transcription that is under way does not survive a fork\n" * 5


@pytest.mark.parametrize("single_pass", [False, True])
def test_ctrl_c_ends_a_wait_and_spares_other_sessions(model, ctrl_c_during, single_pass):
    other = model.iter_segments(LONG)
    first = next(other)
    ctrl_c_during("poll")
    with pytest.raises(KeyboardInterrupt):
        model.transcribe(np.tile(LONG, 4), single_pass=single_pass)
    assert [first, *other] == model.transcribe(LONG).segments


WORDS = [word for word, _ in groupby(sentence(200))][:150]  # With no pause, a word that is said twice is one sound.
# With pauses, with none, and with a stretch that has no word.
SPEECH = {
    "pauses": np.concatenate([part for at in range(0, 150, 5) for part in (say(WORDS[at : at + 5]), room(0.3))]),
    "no pause": np.concatenate([room(0.5), *(tone(word, 0.29) for word in WORDS), room(0.5)]),
    "steady beat": say(WORDS),
    "long pause": np.concatenate([say(WORDS[:70]), room(9), say(WORDS[70:])]),
}


def cut_near(seconds):
    return {"windows.shortest_seconds": seconds - 0.4, "windows.longest_seconds": seconds}


@pytest.mark.parametrize("kind", SPEECH)
@pytest.mark.parametrize("earlier", [9.1, 9.5, 10, 10.3, 11, 14])
def test_no_word_is_lost_or_doubled_if_an_earlier_run_cut_elsewhere(tone_model, kind, earlier):  # noqa: F811
    audio, now = SPEECH[kind], cut_near(10)
    for overlapping in ({}, {"windows.short_pause_seconds": 9}):
        old = results_of(tone_model, audio, policy=cut_near(earlier) | overlapping)
        for known in (old[:count] for count in range(1, len(old))):
            results = [*known, *results_of(tone_model, audio, known, policy=now)]
            assert texts(collect(results).words) == WORDS
            assert [result.done for result in results] == sorted(result.done for result in results)


def test_every_value_of_the_policy_can_be_set_by_name(model):
    source = "".join(path.read_text("utf-8") for path in (Path(__file__).parents[1] / "csrc").glob("*/policy.h"))
    records = {
        name: re.findall(r"^  (\w+) (\w+)(?: = .*?)?;", body, re.MULTILINE)
        for name, body in re.findall(r"^struct (\w+)[^\n]*\{(.*?)^\};", source, re.MULTILINE | re.DOTALL)
    }
    parts = records.pop("Policy") + records.pop("PipelinePolicy")
    assert {kind for kind, _ in parts} == set(records)
    names = [f"{part}.{field}" for kind, part in parts for _, field in records[kind]]
    assert len(names) == re.sub("//.*", "", source).count(" = ")
    _native.Policy(dict.fromkeys(names, 1))
    with pytest.raises(OptionError, match=r"no value 'windows\.longest'"):
        Options(policy={"windows.longest": 1}).session(model.engine)


def test_the_warning_of_a_gpu_fallback_reaches_the_caller(gguf, monkeypatch):
    """test_backend.py shows that an engine gives one."""
    monkeypatch.setattr(_native.Engine, "warning", "running on the CPU instead of the GPU: it failed")
    with pytest.warns(RuntimeWarning, match="instead of the GPU: it failed") as caught:
        Model(gguf)
    assert [warning.filename for warning in caught] == [__file__]
