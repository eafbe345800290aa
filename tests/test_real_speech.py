"""The real weights on the speech that PARAKEET_SPEECH names. `.ci/full` sets PARAKEET_FULL, for all of it."""

import os

import numpy as np
import pytest

import long_audio
from conftest import load_real
from corpus import CLIP_SETS, RATE, Score, plain, read_rows, read_set, score
from parakeet_cpp.audio import Recording
from parity import parity, word_errors

FULL = "PARAKEET_FULL" in os.environ
full_only = pytest.mark.skipif(not FULL, reason="slow: .ci/full runs it")


@pytest.fixture(scope="module")
def real_f32():
    return load_real(quant="f32")


@pytest.fixture(scope="module")
def real_ctc():
    return load_real("nvidia/parakeet-ctc-0.6b")


def errors(model, clips, change=lambda samples: samples, **options):
    results = list(model.transcribe_many((change(clip.samples) for clip in clips), **options))
    assert all(result.text for result in results)
    return sum((score([clip], result.text) for clip, result in zip(clips, results, strict=True)), Score()).percent


def test_f32_gives_nemos_text_and_times(speech, real_f32):
    found = parity(real_f32, speech, 1 if FULL else 12)
    assert min(found.same_text, found.same_times) >= 0.99 * found.clips


def test_int8_stays_close_to_f32(speech, real, real_f32):
    pairs = [(real.embed(clip.samples), real_f32.embed(clip.samples)) for clip in read_set(speech, "librispeech")[::16]]
    assert np.median([np.linalg.norm(ours - exact) / np.linalg.norm(exact) for ours, exact in pairs]) < 0.04


@full_only
def test_int8_gives_nemos_words(speech, real):
    assert parity(real, speech).words.percent <= 0.25


@full_only
def test_int8_is_as_accurate_as_f32_on_each_set(speech, real, real_f32):
    names = [*CLIP_SETS, "longform"]
    ours, exact = ([word_errors(model, speech, name) for name in names] for model in (real, real_f32))
    for name, rounded, full in zip(names, ours, exact, strict=True):
        assert rounded.percent <= full.percent + 1, name
    assert sum(ours, Score()).percent <= sum(exact, Score()).percent + 0.3


@full_only
def test_the_ctc_model(speech, real_ctc):
    assert errors(real_ctc, read_set(speech, "librispeech")) < 5


def test_every_sample_format_opens(speech):
    rows = read_rows(speech / "formats/manifest.jsonl")
    assert rows
    for row in rows:
        samples = Recording(speech / "formats" / row["audio_filepath"], RATE, None).read_whole(RATE)
        assert len(samples) / RATE == pytest.approx(row["duration"], abs=0.2), row
        assert np.abs(samples).max() < 1.5, row


@full_only
@pytest.mark.parametrize(
    "change",
    [
        lambda samples: samples,
        lambda samples: np.pad(samples, (5 * RATE, RATE // 5)),
        lambda samples: samples / 100,
        lambda samples: np.insert(samples / 316, len(samples) // 3, 1),
    ],
    ids=["as it is", "padded", "-40 dB", "-50 dB and a click"],
)
def test_short_clips_keep_their_accuracy(speech, real, change):
    clips = read_set(speech, "librispeech")[::2]
    assert errors(real, clips, change) <= errors(real, clips, single_pass=True) + 1


@pytest.mark.parametrize(("material", "allowance"), [("call", 2.5), pytest.param("speakers", 0.3, marks=full_only)])
def test_joined_clips_lose_no_speech(speech, real, material, allowance):
    takes = long_audio.materials(speech, 10 if FULL else 1)[material]
    clip_by_clip = score(takes[0][0], long_audio.method(real, "clips")(takes[0][1]))
    joined = sum((score(clips, real.transcribe(np.concatenate(pieces)).text) for clips, pieces in takes), Score())
    assert joined.percent <= clip_by_clip.percent + allowance
    assert joined.longest_drop <= 8


@full_only
def test_three_minutes_of_french_stay_french(speech, real):
    french = [clip for clip in read_set(speech, "fleurs") if clip.language == "fr"]
    clips = [clip for order, _ in long_audio.takes(french, 3, shuffled=True) for clip in order]
    result = real.transcribe(np.concatenate([clip.samples for clip in clips]))
    assert result.duration > 180
    assert not {"the", "and", "of", "to", "that", "is", "was", "with"} & set(plain(result.text).split())
    assert score(clips, result.text).percent <= errors(real, french) + 3


def test_sentences_that_the_model_skips_are_repaired(speech, real):
    for clip in read_set(speech, "longform")[: None if FULL else 1]:
        assert score([clip], real.transcribe(clip.path).text).longest_drop <= 8
