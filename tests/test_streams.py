"""What every stream promises, and the stream of offline models. test_families.py compares the others with NeMo."""

import gc
import itertools
import json
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr
from click.testing import CliRunner

from media import wav
from parakeet_cpp import AudioError, Model, OptionError
from parakeet_cpp.cli import commands
from test_families import scripted
from tiny import RATE, Tiny, babble

PAUSE = np.random.default_rng(0).normal(0, 0.002, 3 * RATE).astype(np.float32)
THREE = np.concatenate([babble(4), PAUSE, babble(19, 1), PAUSE, babble(2.53, 2)])


def play(model, audio, block=1600, **options):
    stream = model.stream(**options)
    updates = [stream.accept(audio[first : first + block]) for first in range(0, len(audio), block)]
    updates.append(stream.finish())
    assert updates[-1].pending == ""
    return [word for update in updates for word in update.words], [e for update in updates for e in update.events]


@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
def test_utterances_end_at_pauses_and_text_goes_on(gguf_of, head):
    words, events = play(Model(gguf_of(Tiny(heads=(head,)))), THREE)
    assert [event.type for event in events] == ["eou", "eou"]  # finish() adds none.
    assert 3 < events[0].time < 7
    assert 25 < events[1].time < 29
    assert 29 < words[-1].end <= len(THREE) / RATE
    assert all(a.start <= a.end <= b.start for a, b in itertools.pairwise(words))


@pytest.mark.parametrize("block", [1, 160, 7777, len(THREE)])
def test_blocks_change_nothing(model, block):
    audio = THREE[: 3 * RATE + 77] if block == 1 else THREE
    assert play(model, audio, block) == play(model, audio) != ([], [])


def test_words_just_after_an_end_of_utterance_are_not_lost_at_the_finish(tmp_path):
    model = scripted(tmp_path, {None: "▁yes", "▁yes": "<EOU>", "<EOU>": None}, extra_pieces=("▁yes", "<EOU>"))
    assert [word.text for word in play(model, babble(0.8))[0]] == ["yes", "yes"]


def test_any_rate_type_and_channel_count(model):
    loud = (soxr.resample(THREE, RATE, 44100) * 32767).astype(np.int16)
    stereo = np.stack([loud, loud], 1)
    words, events = play(model, stereo, 4410, sample_rate=44100)
    assert (words, events) == play(model, loud / np.float32(32768), 999, sample_rate=44100)
    assert len(events) == 2
    assert 29 < words[-1].end <= len(THREE) / RATE


def test_channels_in_opposite_phase_do_not_cancel(model):
    audio = np.concatenate([np.zeros(RATE, np.float32), THREE[: 9 * RATE]])
    words, events = play(model, np.stack([audio, -audio], 1), 777)
    assert (words, events) == play(model, np.stack([audio, -audio], 1), len(audio))
    assert len(words) > len(play(model, audio)[0]) / 2 > 0


def test_pending_text_comes_at_once_and_final_words_soon(model):
    stream = model.stream()
    assert stream.accept(babble(0.8)).pending
    lags = []
    for second in range(1, 30):
        lags += [second + 0.8 - word.end for word in stream.accept(babble(1, second)).words]
    assert 0 < np.median(lags) < 4


@pytest.mark.parametrize("samples", [0, 1, 159, 1281])
def test_next_to_nothing(model, samples):
    assert play(model, babble(1)[:samples]) == ([], [])


def test_ctrl_c_in_a_long_block_loses_no_words(model, ctrl_c_during):
    stream, audio = model.stream(), np.tile(babble(60), 10)
    ctrl_c_during("push")
    with pytest.raises(KeyboardInterrupt):
        stream.accept(audio)
    words = stream.finish().words
    seconds = int(words[-1].end)  # A block is taken a second at a time.
    assert seconds < 590
    assert any(words == play(model, audio[: heard * RATE])[0] for heard in range(seconds, seconds + 3))


def test_a_finished_stream_takes_no_more(model):
    stream = model.stream(44100)
    stream.finish()
    for misuse in (lambda: stream.accept(babble(1)), lambda: stream.accept(np.zeros(0)), stream.finish):
        with pytest.raises(OptionError, match="the stream is finished"):
            misuse()


@pytest.mark.parametrize("block", [np.array([0, np.nan]), np.array([0, 1e30]), b"\0\0", None, np.zeros((2, 2, 2))])
def test_a_bad_block_leaves_the_stream_whole(model, block):
    stream = model.stream(8000)
    with pytest.raises(AudioError):
        stream.accept(block)
    assert stream.accept(babble(3)).words + stream.finish().words == play(model, babble(3), sample_rate=8000)[0]


@pytest.mark.parametrize("chunk_ms", [0, -80, 10**12, 80.5])
def test_a_bad_chunk_size(model, chunk_ms):
    with pytest.raises(OptionError, match="chunk_ms is"):
        model.stream(chunk_ms=chunk_ms)


def test_many_streams_share_a_model_and_keep_it_alive(gguf, model):
    clips = [babble(5, seed) for seed in range(12)]
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda clip: play(model, clip), clips)) == [play(model, clip) for clip in clips]
    orphan = Model(gguf).stream()
    gc.collect()
    assert orphan.accept(clips[0]).words + orphan.finish().words == play(model, clips[0])[0]


def listen(gguf, *arguments, stdin):
    command = [sys.executable, "-m", "parakeet_cpp", "listen", "-m", gguf, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode()


def test_listen_reads_raw_samples(gguf, model):
    samples = (THREE * 32767).astype("<i2")
    words, events = play(model, samples)
    text = listen(gguf, stdin=samples.tobytes() + b"\0")
    assert text.split() == [word.text for word in words]
    assert text.count("\n") == len(events) + 1 >= 3

    stereo = np.repeat(samples / np.float32(32768), 2).tobytes()
    lines = listen(gguf, "-", "-f", "json", "--encoding", "f32le", "--channels", "2", stdin=stereo).splitlines()
    assert [word["text"] for line in lines for word in json.loads(line)["words"]] == text.split()


@pytest.fixture
def sounddevice(monkeypatch):
    class PortAudioError(Exception):
        pass

    class InputStream:
        def __init__(self, *_, callback):
            callback(THREE[:, None], len(THREE), None, None)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            return False

    def query_devices(device=None, kind=None):
        if kind is None:
            return [{"index": 3, "name": "Desk", "max_input_channels": 1}]
        if device != 3:
            raise PortAudioError
        return {"default_samplerate": 16000.0}

    module = types.ModuleType("sounddevice")
    vars(module).update(PortAudioError=PortAudioError, InputStream=InputStream, query_devices=query_devices)
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    monkeypatch.setattr("parakeet_cpp.cli.listen._SILENT_SECONDS", 0.01)


@pytest.mark.usefixtures("sounddevice")
def test_listen_to_a_microphone_that_is_missing_or_unplugged(gguf, model):
    result = CliRunner().invoke(commands, ["listen", "-m", str(gguf), "--microphone", "7"])
    assert (result.exit_code, result.stderr) == (1, "error: there is no single microphone '7'; found: 3: Desk\n")
    result = CliRunner().invoke(commands, ["listen", "-m", str(gguf), "--microphone", "3"])
    assert result.stdout.split() == [word.text for word in play(model, THREE)[0]]
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (1, "error: the microphone: it sends nothing")


def test_transcribe_plays_files_through_a_stream(gguf, model, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(THREE))
    (tmp_path / "bad.wav").write_text("no")
    arguments = ["transcribe", "-m", str(gguf), "--stream", "--chunk-ms", "960", "-f", "json", str(tmp_path)]
    result = CliRunner().invoke(commands, arguments)
    transcript = json.loads(result.stdout)
    assert transcript["text"] == " ".join(word.text for word in play(model, THREE, chunk_ms=960)[0])
    assert transcript["duration"] == len(THREE) / RATE
    assert (result.exit_code, "bad.wav" in result.stderr) == (1, True)


def test_the_graph_for_gpus_resumes_a_window_as_the_cpu_does(gguf_of):
    gguf = gguf_of(Tiny(heads=("ctc",)))
    ours, stock = (play(Model(gguf, device=device), babble(9))[0] for device in ("cpu", "reference"))
    assert [(word.text, word.start) for word in stock] == [(word.text, word.start) for word in ours] != []
    assert [word.confidence for word in stock] == pytest.approx([word.confidence for word in ours], abs=1e-3)
