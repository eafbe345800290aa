"""parakeet-tdt-0.6b-v3 on the bundled synthetic clip."""

from importlib import resources

import numpy as np
import pytest
import soxr

from corpus import compare, plain
from media import wav
from parakeet_cpp.audio import Recording
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.transcript import collect
from tiny import RATE

EXAMPLE = resources.files("parakeet_cpp").joinpath("example.ogg").read_bytes()
SPEECH = Recording(EXAMPLE, RATE, None).read_whole(RATE)
SAID = plain(
    "A machine made this voice. "
    "It says that a small computer can turn an hour of speech into text, while you make a cup of tea."
)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seconds, level):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE)).astype(np.float32)


def test_the_example(real):
    result = real.transcribe(EXAMPLE)
    assert plain(result.text) == plain(real.transcribe(EXAMPLE, single_pass=True).text) == SAID
    assert result.segments[0].text == "A machine made this voice."
    assert np.median([word.confidence for word in result.words]) > 0.95


@pytest.mark.parametrize(
    "audio",
    [
        SPEECH / 10**2.5,
        np.concatenate([SPEECH[:8000] / 300, [1], SPEECH[8000:] / 300]),
        SPEECH * 32768,
        SPEECH / 30 + np.sin(2 * np.pi * 50 * np.arange(len(SPEECH)) / RATE) / 2,
        np.stack([SPEECH, -SPEECH], 1),
        np.concatenate([noise(50, 0.001), SPEECH, noise(50, 0.001)]),
    ],
    ids=["quiet", "quiet with a click", "unscaled", "hum", "opposite phases", "amid room noise"],
)
def test_the_words_survive(real, audio):
    assert plain(real.transcribe(audio).text) == SAID


@pytest.mark.parametrize(
    "between", [silence(40), silence(0.3), np.concatenate([silence(16), noise(1, 0.5), silence(0.2)])], ids=range(3)
)
def test_quiet_speech_after_loud_speech(real, between):
    assert plain(real.transcribe(np.concatenate([SPEECH, between, SPEECH / 18])).text) == f"{SAID} {SAID}"


@pytest.mark.parametrize("decibels", [-6, 0])
def test_loud_hiss_costs_no_more_words_than_in_a_single_pass(real, decibels):
    audio = SPEECH + noise(len(SPEECH) / RATE, SPEECH.std() * 10 ** (decibels / 20))
    default, single = (compare(SAID, plain(real.transcribe(audio, single_pass=flag).text)) for flag in (False, True))
    assert default.errors <= single.errors < default.words / 2


def test_short_pieces_from_mid_speech_give_words(real):
    pieces = [SPEECH[first : first + 2 * RATE] for first in range(RATE, 6 * RATE, RATE // 3)]
    assert [number for number, result in enumerate(real.transcribe_many(pieces)) if len(result.words) < 2] == []


def test_knocks_are_not_words(real):
    knocks = [noise(0.5, 0.3) * np.exp(-rate * np.arange(RATE // 2) / RATE) for rate in (4, 7, 10, 15, 25)]
    clips = [np.tile(np.convolve(knock, np.hanning(30) / 4) + noise(0.5 + 29 / RATE, 0.001), 2) for knock in knocks]
    assert any(result.text for result in real.transcribe_many(clips, single_pass=True))
    assert [result.text for result in real.transcribe_many(clips)] == [""] * len(clips)


def test_times_an_hour_in_at_44_khz(real):
    samples = soxr.resample(SPEECH, RATE, 44100)
    late = real.transcribe(wav(np.pad(samples, (round(3600.037 * 44100), 0)), 44100, "PCM_16"))
    starts = [word.start for word in real.transcribe(SPEECH).words]
    assert [word.start - 3600.037 for word in late.words] == pytest.approx(starts, abs=0.0801)


def text_with_cut(model, audio, cut):
    options = Options(policy={"windows.shortest_seconds": cut - 0.01, "windows.longest_seconds": cut})
    return collect(runner.run_one(options.session(model.engine), options.job(audio))).text


@pytest.mark.parametrize("cut", np.arange(3.6, 6.4, 0.2).round(1))
def test_a_cut_anywhere_neither_loses_nor_repeats_a_word(real, cut):
    text = text_with_cut(real, SPEECH, cut)
    assert plain(text) == SAID
    assert text.count(".") <= 2
    assert sum(letter.isupper() for letter in text) == 2


def test_a_word_that_is_said_twice_across_a_cut_comes_twice(real):
    word, following = real.transcribe(SPEECH).words[SAID.split().index("computer") :][:2]
    audio = np.concatenate([SPEECH[: round(following.start * RATE)], SPEECH[round(word.start * RATE) :]])
    for cut in following.start + np.array([-0.2, 0, 0.2]):
        assert plain(text_with_cut(real, audio, cut)) == SAID.replace("computer", "computer computer")


def test_quiet_audio_that_ends_just_into_a_window_keeps_its_last_word(real):
    audio = SPEECH[: round((real.transcribe(SPEECH).words[-1].end + 0.1) * RATE)] / 100
    for rest in (1, 2.1):  # The window before takes in up to 2 s.
        assert plain(text_with_cut(real, audio, len(audio) / RATE - rest)) == SAID


def test_a_stream_gives_the_words_and_spells_a_long_hotword_once(real):
    stream = real.stream(hotwords=["a Small Computer can turn an Hour"])
    updates = [*map(stream.accept, np.array_split(np.tile(SPEECH, 2), 200)), stream.finish()]
    text = " ".join(word.text for update in updates for word in update.words)
    assert plain(text) == f"{SAID} {SAID}"
    assert text.count("a Small Computer can turn an Hour") == 2


def test_hotwords_make_no_words_of_noise(real):
    bursts = np.concatenate([noise(0.5, 0.2), noise(1, 0.002)] * 3)
    stream = real.stream(hotwords=["okay"])
    assert stream.accept(bursts).words + stream.finish().words == real.transcribe(bursts, hotwords=["okay"]).words == []
