"""No word is lost, doubled, invented or misplaced, on audio whose words and times are known."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr

from media import wav
from parakeet_cpp import Model
from parakeet_cpp.convert import convert
from test_streams import play
from tiny import RATE
from tones import BEAT, LENGTH, room, save_tone_model, say, sentence, tone

FIRST, SECOND = sentence(10), sentence(10, 1)
FRAME = 0.0801


@pytest.fixture(scope="module")
def tone_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tones")
    return Model(convert(save_tone_model(folder / "a.nemo"), folder / "a.gguf", "f32"), device="cpu", threads=1)


def texts(words):
    return [word.text for word in words]


def recognised(tone_model, *parts):
    return texts(tone_model.transcribe(np.concatenate(parts)).words)


def assert_on_the_beat(words, start):
    starts = start + BEAT * np.arange(len(words))
    assert [word.start for word in words] == pytest.approx(starts, abs=FRAME)
    assert [word.end for word in words] == pytest.approx(starts + LENGTH, abs=FRAME)


@pytest.mark.parametrize("click", [0, 1])
@pytest.mark.parametrize("decibels", [-20, -40, -50])
def test_quiet_speech_is_heard_despite_a_click(tone_model, decibels, click):
    audio = say(FIRST[:8]) * 10 ** (decibels / 20)
    audio[16400] += click
    assert recognised(tone_model, audio) == FIRST[:8]


@pytest.mark.parametrize(
    "between", [np.zeros(40 * RATE), room(0.3), room(0.1, 0.3)], ids=["silence", "breath", "burst"]
)
def test_quiet_speech_is_heard_beside_loud_speech(tone_model, between):
    assert recognised(tone_model, say(FIRST), between, say(SECOND) / 100) == FIRST + SECOND
    assert recognised(tone_model, say(FIRST) / 100, between, say(SECOND)) == FIRST + SECOND


def test_quiet_speech_is_heard_in_a_window_that_gives_no_word_at_all(tone_model):
    assert recognised(tone_model, say(FIRST) / 100, room(1, 3e-6), room(1, 0.3)) == FIRST


def test_a_retry_does_not_repeat_the_end_of_a_word(tone_model):
    fading = tone("do", 0.7) * np.geomspace(1, 0.003, round(0.7 * RATE)).clip(0.01) + room(0.7, 3e-6)
    assert recognised(tone_model, say(FIRST), fading, say(["re", "mi"] * 4) / 100) == [*FIRST, "do", *["re", "mi"] * 4]


def test_a_retry_adds_no_doubtful_word(tone_model):
    chord = np.pad(tone("do", 1) + 0.97 * tone("re", 1), RATE // 2) + room(2)
    assert recognised(tone_model, chord / 100) == ["do"]
    assert recognised(tone_model, say(FIRST), chord / 100, say(SECOND)) == FIRST + SECOND


def test_a_long_pause_with_a_steady_tone_is_not_heard(tone_model):
    audio = np.concatenate([room(9), say(FIRST), room(9), say(SECOND), room(9)]) + tone("ti", 33) / 10
    stream_words = play(tone_model, audio)[0]
    for words in (tone_model.transcribe(audio).words, stream_words):
        assert [text for text in texts(words) if text != "ti"] == [word for word in FIRST + SECOND if word != "ti"]
        assert all(7 < word.start < word.end < 14 or 19 < word.start < word.end < 26 for word in words)


@pytest.mark.parametrize("seconds", [12.6, 24.9, 25.2, 26.1, 27.3, 52.5])
def test_the_last_word_of_a_quiet_recording_is_kept(tone_model, seconds):
    words = sentence(round(seconds / BEAT))
    assert recognised(tone_model, say(words)[: -round((BEAT - LENGTH) * RATE)] / 100) == words


def test_a_cut_falls_in_a_pause_if_there_is_one(tone_model):
    cuts, part = [], say(sentence(60))
    tone_model.transcribe(np.concatenate([part, room(0.5), part]), progress=lambda done, _: cuts.append(done))
    assert 18 < cuts[0] < 18.5


@pytest.mark.parametrize("seed", range(10))
def test_words_and_their_repeats_come_once_each_across_cuts(tone_model, seed):
    words = np.repeat(sentence(100, seed), 3).tolist()
    result = tone_model.transcribe(np.concatenate([room(0.0137 * seed), say(words)]))
    assert texts(result.words) == words
    assert_on_the_beat(result.words, 0.0137 * seed)


@pytest.mark.parametrize("rate", [RATE, 44100])
def test_times_after_a_long_lead(tone_model, rate):
    audio = soxr.resample(np.concatenate([room(100.037), say(FIRST)]), RATE, rate)
    words = tone_model.transcribe(audio, sample_rate=rate).words
    assert texts(words) == FIRST
    assert_on_the_beat(words, 100.037)


def test_a_late_mark_does_not_stretch_its_word_over_the_pause(tone_model):
    words = tone_model.transcribe(np.concatenate([say(FIRST), room(1), say(["?", *SECOND])])).words
    assert texts(words) == [*FIRST[:-1], FIRST[-1] + "?", *SECOND]
    assert_on_the_beat(words[:10], 0)


@pytest.mark.parametrize("block", [160, 7777])
def test_a_stream_gives_each_word_once_and_the_last_too(tone_model, block):
    said = np.repeat(sentence(30), 3).tolist()
    words, _ = play(tone_model, say(said)[: -round(0.15 * RATE)], block)
    assert texts(words) == said
    assert_on_the_beat(words, 0)


@pytest.mark.parametrize("rate", [RATE, 11025])
@pytest.mark.parametrize("extra", range(0, 1280, 256))
def test_a_stream_that_ends_in_a_word_after_a_pause_keeps_it(tone_model, extra, rate):
    audio = np.concatenate([say(FIRST), room(1 + extra / RATE), tone("mi", 0.1)])
    words, _ = play(tone_model, soxr.resample(audio, RATE, rate), sample_rate=rate)
    assert texts(words) == [*FIRST, "mi"]


@pytest.mark.parametrize("pause", [1, 3])
def test_a_stream_goes_on_after_each_question_and_starts_none_with_its_mark(tone_model, pause):
    late = [part for words in (FIRST, ["?", *SECOND], ["?", *FIRST]) for part in (say(words), room(pause))]
    words, events = play(tone_model, np.concatenate(late))
    assert [text.rstrip("?") for text in texts(words)] == FIRST + SECOND + FIRST
    assert [event.type for event in events] == ["eou"] * 3


def test_segments_come_while_a_pipe_is_still_open(tone_model):
    audio = np.concatenate([say(FIRST), room(1.5), say(sentence(200))])
    reading, writing = os.pipe()
    released = threading.Event()

    def produce():
        with open(writing, "wb") as pipe:  # noqa: PTH123
            pipe.write(wav(audio, subtype="PCM_16")[: 2 * 29 * RATE])
            pipe.flush()
            return released.wait(30)

    with ThreadPoolExecutor() as pool, open(reading, "rb") as pipe:  # noqa: PTH123
        producer = pool.submit(produce)
        segments = tone_model.iter_segments(pipe)
        assert texts(next(segments).words) == FIRST
        released.set()
        pipe.read()
        assert producer.result()
