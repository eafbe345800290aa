"""The engine's resampler and mixer."""

import numpy as np
import pytest
import soxr

from media import wav
from parakeet_cpp import _native
from tiny import RATE, babble

RATES = [8000, 11025, 22050, 24000, 32000, 44100, 48000, 96000, 192000, 1000, 7919, 15999, 16001, 44101, 47999]
AUDIO = babble(6)


def converted(samples, rate=RATE, cuts=()):
    converter = _native.AudioConverter(RATE, None)
    blocks = np.split(samples.reshape(len(samples), -1), cuts)
    return np.concatenate([*(converter.convert(block, rate) for block in blocks), converter.finish()])


def by_soxr(samples, rate):
    """Silence around the samples keeps soxr's stages from cutting each other's tails."""
    return soxr.resample(np.pad(samples, rate), rate, RATE, "HQ")[RATE:-RATE]


def noise(*shape):
    return np.random.default_rng(0).normal(0, 0.2, shape).astype(np.float32)


def cuts_in(count):
    return sorted([0, 1, 2, 2, *np.random.default_rng(1).integers(count, size=60), count - 1])


@pytest.fixture(params=_native.kernel_sets())
def _kernels(request, monkeypatch):
    monkeypatch.setenv("PARAKEET_ISA", request.param)
    assert _native.selected_kernels() == request.param


@pytest.mark.usefixtures("_kernels")
@pytest.mark.parametrize("rate", RATES)
def test_resampling_equals_soxr_whatever_the_blocks(rate):
    samples = noise(rate + 123)
    actual, expected = converted(samples, rate), by_soxr(samples, rate)
    assert actual.shape == expected.shape
    # The slope of soxr's filter varies a little with the ratio, and white noise fills that band.
    assert np.linalg.norm(actual - expected) < 2e-3 * np.linalg.norm(expected)
    assert np.array_equal(converted(samples, rate, cuts_in(len(samples))), actual)


@pytest.mark.usefixtures("_kernels")
@pytest.mark.parametrize("rate", [22050, 44100, 48000, 47999])
def test_speech_frequencies_pass_and_higher_ones_do_not_fold_down(rate):
    def sine(hertz, rate):
        return np.sin(2 * np.pi * hertz / rate * np.arange(rate))

    for hertz in (100, 3000, 7200):
        assert np.abs(converted(sine(hertz, rate), rate) - sine(hertz, RATE))[500:-500].max() < 1e-4
    for hertz in (8010, 9000, 11000):
        assert np.abs(converted(sine(hertz, rate), rate))[500:-500].max() < 1e-5


@pytest.mark.parametrize("count", [1, 2, 3, 50, 441])
def test_a_recording_shorter_than_the_filter(count):
    np.testing.assert_allclose(converted(noise(count), 44100), by_soxr(noise(count), 44100), atol=2e-4)


@pytest.mark.parametrize("rate", [RATE, 44100])
@pytest.mark.parametrize("channels", [2, 6])
def test_the_mix_is_independent_of_blocks(rate, channels):
    samples = noise(rate, channels)
    samples[rate // 2 :, 1] = -samples[rate // 2 :, 0]
    assert np.array_equal(converted(samples, rate, cuts_in(rate)), converted(samples, rate))


def test_the_mix_follows_a_change_of_wiring():
    mixed = converted(np.concatenate([np.stack([AUDIO, sign * AUDIO], 1) for sign in (1, -1)]))
    assert np.array_equal(mixed[: len(AUDIO)], AUDIO)
    assert np.array_equal(mixed[-3 * RATE :], AUDIO[-3 * RATE :])


@pytest.mark.parametrize("signs", [(1, -1), (1, 1), (1, -1, 1, -1)])
def test_files_arrays_and_streams_have_one_mix(model, signs):
    channels = np.stack([sign * AUDIO for sign in signs], 1)
    assert model.transcribe(wav(channels)).words == model.transcribe(channels).words == model.transcribe(AUDIO).words

    def streamed(blocks):
        stream = model.stream()
        return [word for update in [*map(stream.accept, blocks), stream.finish()] for word in update.words]

    assert streamed(np.split(channels, cuts_in(len(AUDIO)))) == streamed([AUDIO]) != []
