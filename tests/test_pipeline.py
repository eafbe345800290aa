"""The default pipeline's promises that hold for any weights."""

import gc
import itertools
import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partialmethod, reduce

import numpy as np
import pytest

from media import Pipe, wav
from parakeet_cpp import AudioError, MissingFileError, Model, ParakeetError
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.transcript import collect
from serving import wait_until
from test_families import scripted
from test_streams import play
from tiny import RATE, Tiny, babble

LONG = np.concatenate(
    [babble(70), np.zeros(9 * RATE, np.float32), babble(6, 1), np.zeros(RATE, np.float32), babble(95, 2)]
)
SECONDS = np.arange(40 * RATE) / RATE
HISS = np.random.default_rng(0).normal(0, 0.05, len(SECONDS))
NOT_SPEECH = {
    "silence": 0 * SECONDS,
    "offset": 0 * SECONDS + 0.3,
    "hiss": HISS,
    "rumble": np.convolve(HISS, 0.99 ** np.arange(500), "same") / 5,
    "hum": sum(np.sin(2 * np.pi * 50 * harmonic * SECONDS) / harmonic for harmonic in range(1, 12)) / 9,
    "tone": np.sin(2 * np.pi * 440 * SECONDS) / 2,
    "late tone": np.sin(2 * np.pi * 1000 * SECONDS) * (SECONDS > 7) / 2,
    "hiss with dropouts": HISS * (SECONDS % 2 < 1.5),
    "low tone": np.sin(2 * np.pi * 123 * SECONDS) / 2,
    "blip amid zeros": np.pad(babble(0.15), (RATE, round(38.85 * RATE))),
    "click": HISS / 100 + (SECONDS == 5),
}


def results_of(model, audio, known=(), **options):
    """Those that follow the known ones."""
    options = Options(**options)
    job = options.job(audio)
    job.start = reduce(runner.ResumePoint.after, known, runner.ResumePoint())
    return list(runner.run_one(options.session(model.engine), job))


def ready(session):
    return list(iter(lambda: session.poll(drain=True), None))


@pytest.mark.parametrize("single_pass", [False, True])
@pytest.mark.parametrize("samples", [0, 1, 159, 160, 400, 1280, 25 * RATE + 1, 27 * RATE, 27 * RATE + 1, 410 * RATE])
def test_any_length(model, samples, single_pass):
    result = model.transcribe(babble(samples / RATE), single_pass=single_pass)
    assert result.duration == samples / RATE
    assert all(0 <= token.confidence <= 1 for token in result.tokens)
    assert samples < RATE or result.words[-1].end > result.duration - 2


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_steady_sound_never_reaches_the_model(model, kind):
    result = model.transcribe(NOT_SPEECH[kind])
    assert (result.text, result.segments, result.duration) == ("", [], 40)
    session = Options(hotwords={"a": 50}).session(model.engine)
    assert {result.text for result in runner.run_one(session, Options().job(NOT_SPEECH[kind]))} == {""}
    assert session.stage_seconds()["matmul"] == 0


def test_nor_does_hiss_long_before_speech(model):
    assert 19 < model.transcribe(np.concatenate([HISS[: 20 * RATE] / 25, babble(3)])).words[0].start < 22


def test_a_single_syllable_amid_zeros_does(model):
    assert model.transcribe(np.pad(babble(0.2), 3 * RATE)).words


@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
def test_text_is_clean_and_times_are_ordered_and_on_the_sound(gguf_of, head):
    result = Model(gguf_of(Tiny(heads=(head,)))).transcribe(LONG)
    assert result.text == " ".join(word.text for word in result.words) == " ".join(s.text for s in result.segments)
    assert result.text == "".join(token.text for token in result.tokens).lstrip()
    assert not {"<", "⁇"} & set(result.text)
    assert all(word.text and word.start <= word.end for word in result.words)
    assert all(a.end <= b.start for a, b in itertools.pairwise(result.words))
    assert all(a.start <= b.start for a, b in itertools.pairwise(result.tokens))
    assert result.words[-1].end <= result.duration
    assert not [word for word in result.words if word.end > 70.1 and word.start < 78.9]


@pytest.mark.parametrize("pause", [1.5, 3])
@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
@pytest.mark.parametrize("is_live", [False, True])
def test_no_word_runs_on_into_a_pause(gguf_of, is_live, head, pause):
    model, room = Model(gguf_of(Tiny(heads=(head,)))), HISS[: round(pause * RATE)] / 25
    for seed in range(5):
        audio = np.concatenate([babble(2, seed), room, babble(2, seed + 1)])
        words = play(model, audio)[0] if is_live else model.transcribe(audio).words
        spoken = [word for word in words if word.start < 1.9 or word.end > pause + 2.1]
        assert spoken
        assert not [word for word in spoken if 2.1 < word.end < pause + 1.9 or 2.1 < word.start < pause + 1.9]


@pytest.mark.parametrize(("before", "after"), [(0.2, 0), (0, 5), (5, 0.2), (3600.037, 1)])
@pytest.mark.parametrize("seconds", [6, 40])
def test_padding_only_shifts_the_words(model, seconds, before, after):
    plain = model.transcribe(babble(seconds))
    padded = model.transcribe(np.pad(babble(seconds), (round(before * RATE), round(after * RATE))))
    assert padded.text == plain.text != ""
    assert [word.start - before for word in padded.words] == pytest.approx(
        [word.start for word in plain.words], abs=1e-6
    )


def test_very_quiet_audio_gives_the_same_tokens(gguf_of):
    model = Model(gguf_of(Tiny()))
    assert model.transcribe(babble(6) / 2**8).text == model.transcribe(babble(6) / 2**16).text != ""


@pytest.mark.parametrize(("lead", "tail"), [(0, 0.5), (0.5, 0), (0.5, 0.5)])
def test_only_an_edge_in_mid_speech_is_extended(model, lead, tail):
    audio = np.concatenate([HISS[: round(lead * RATE)] / 25, babble(2)[1600:-1600], HISS[: round(tail * RATE)] / 25])
    as_it_is = collect(results_of(model, audio, policy={"windows.pad_edges": 0}))
    assert (model.transcribe(audio) == as_it_is) == (lead == tail)


def test_a_predictor_that_falls_mute_is_started_afresh(tmp_path):
    script = {None: "▁", "▁": "▁yes", "▁yes": "▁no", "▁no": None}
    model, audio = scripted(tmp_path, script, extra_pieces=("▁yes", "▁no")), babble(6)
    assert model.transcribe(audio, single_pass=True).text == "yes no"
    assert model.transcribe(audio).text.count("yes no") > 4  # Decoding the gaps on their own adds only three.


def test_every_view_gives_the_same_result(model):
    whole = model.transcribe(LONG)
    assert list(model.iter_segments(LONG)) == whole.segments
    assert model.transcribe(Pipe(wav(LONG))) == whole
    items = [babble(1), LONG, np.zeros(0), babble(2), LONG]
    assert list(model.transcribe_many(iter(items))) == [model.transcribe(item) for item in items]


def test_windows_do_not_depend_on_the_blocks(model):
    def results(block):
        session = Options().session(model.engine)
        for first in range(0, len(LONG), block):
            session.push(LONG[first : first + block, None], RATE)
        session.finish()
        return ready(session)

    assert results(777) == results(len(LONG))


def test_the_first_words_wait_for_no_other_window(gguf):
    session = Options().session(Model(gguf).engine, use_worker=False)
    session.push(LONG[:, None], RATE)
    work = [session.poll(drain=True) and session.stage_seconds()["matmul"] for _ in range(3)]
    assert 0 < work[0] < work[1] == work[2]  # The second batch has several windows.


@pytest.mark.parametrize("options", [{}, {"beam_size": 2}, {"stream": True}], ids=str)
def test_a_job_can_resume_after_any_result(model, options):
    audio = LONG[66 * RATE : 84 * RATE] if "stream" in options else LONG  # A stream has a result for each block.
    whole = results_of(model, audio, **options)
    assert len(whole) > 8
    for known in range(1, len(whole)):
        assert results_of(model, audio, whole[:known], **options) == whole[known:]


@pytest.fixture
def slow_engine(monkeypatch):
    """A batch is never ready before the reader decides to wait for it."""
    monkeypatch.setattr(Options, "session", partialmethod(Options.session, use_worker=False))


@pytest.mark.usefixtures("slow_engine")
@pytest.mark.parametrize("seconds", [0, 10])
def test_reading_keeps_only_a_little_ahead_of_the_engine(model, seconds):
    clips = iter([babble(seconds)] * 500)
    next(model.transcribe_many(clips))
    assert len(list(clips)) > 250


@pytest.mark.usefixtures("slow_engine")
def test_progress_rises_to_the_total(model):
    calls = []
    model.transcribe(wav(LONG), progress=lambda *values: calls.append(values))
    assert calls == sorted(calls)
    assert {total for _, total in calls} == {181}
    assert calls[0][0] < 30
    model.transcribe(Pipe(wav(LONG)), progress=lambda *values: calls.append(values))
    assert (calls[-2][1], calls[-1]) == (None, (181, 181))


def test_a_bad_item_spoils_only_itself(model):
    items = [babble(2), "missing.wav", np.append(LONG, np.float32("nan")), babble(2)]
    results = list(model.transcribe_many(items, return_exceptions=True))
    assert [type(result) for result in results[1:3]] == [MissingFileError, AudioError]
    assert results[0] == results[3] == model.transcribe(babble(2))
    raising = model.transcribe_many(items)
    assert next(raising) == results[0]
    with pytest.raises(FileNotFoundError):
        next(raising)


def test_results_come_before_the_error_of_the_callers_iterator(model):
    results = model.transcribe_many(babble(1 / count) for count in (1, 1, 1, 0))
    assert len(list(itertools.islice(results, 3))) == 3
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_an_interrupt_keeps_the_finished_text_and_the_model(model):
    def interrupt(done, _total):
        if done > 60:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        model.transcribe(LONG, progress=interrupt)
    assert caught.value.transcript.words[-1].end > 15
    assert model.transcribe(LONG).text.startswith(caught.value.transcript.text)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")
def test_an_interrupt_leaves_no_thread_behind(gguf, ctrl_c_during):
    model, before = Model(gguf, threads=1), set(os.listdir("/proc/self/task"))  # noqa: PTH208
    ctrl_c_during("poll")
    with pytest.raises(KeyboardInterrupt):
        model.transcribe(np.tile(LONG, 10))
    gc.collect()
    wait_until(lambda: set(os.listdir("/proc/self/task")) <= before)  # noqa: PTH208


def test_leaving_stops_the_engine_inside_its_batch(gguf, ctrl_c_during):
    model, options = Model(gguf, threads=1), Options(single_pass=True)
    session = options.session(model.engine)
    session.push(np.tile(LONG, 5)[:, None], RATE)
    session.end_recording()
    ctrl_c_during("poll")
    with pytest.raises(KeyboardInterrupt):
        session.poll(drain=True)
    assert list(runner.run(session, [])) == []
    assert model.transcribe(babble(1)).text  # Its turn comes after that batch.
    assert session.stage_seconds()["matmul"] == 0  # Only a finished batch counts.
    with pytest.raises(ParakeetError, match="cancelled"):
        session.poll(drain=True)


def test_threads_share_a_model(gguf, model):
    clips, fresh = [babble(seconds, seconds) for seconds in range(1, 25)], Model(gguf, threads=2)
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(fresh.transcribe, clips)) == [model.transcribe(clip) for clip in clips]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_model_works_after_a_fork(model):
    expected = model.transcribe(LONG)
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(model.transcribe(LONG) != expected))
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("seconds", [0.02, 0.05, 0.11])
def test_a_window_shorter_than_its_padding_is_left_as_it_is(model, seconds):
    results = [
        list(runner.run_one(options.session(model.engine), options.job(babble(1)[4000 : 4000 + round(seconds * RATE)])))
        for pad in (0, 1)
        for options in [Options(policy={"windows.shortest_sound_seconds": 0, "windows.pad_edges": pad})]
    ]
    assert results[0] == results[1]
