"""What life does to speech. An alteration takes consecutive clips, and returns each of them as it was recorded."""

import io
import zlib
from collections.abc import Callable
from functools import partial

import av
import numpy as np
from numpy.random import Generator

from corpus import RATE
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Floats

type Alteration = Callable[[list[Floats], Generator], list[Floats]]

TELEPHONE_RATE = 8000
# A codec, a container for it, and bits a second.
TELEPHONE_CODECS = (("pcm_mulaw", "wav", 64000), ("g726", "wav", 24000), ("libopus", "ogg", 8000))
ROOM_DECIBELS = -45


def seeded(*names: object) -> Generator:
    """Return random numbers that depend on these names alone, and not on what else is run."""
    return np.random.default_rng(zlib.crc32(" ".join(map(str, names)).encode()))


def excerpt(samples: Floats, length: int, random: Generator) -> Floats:
    """Cut `length` samples from a random place. A shorter recording is played again."""
    start = random.integers(max(len(samples) - length, 0) + 1)
    return np.resize(samples[start : start + length], length)


def _scaled(sound: np.ndarray, speech: Floats, decibels: float) -> Floats:
    return (sound * speech.std() / sound.std() * 10 ** (decibels / 20)).astype(np.float32)


def _split_like(clips: list[Floats], joined: np.ndarray) -> list[Floats]:
    ends = np.cumsum([len(clip) for clip in clips])
    return np.split(joined.astype(np.float32), ends)[:-1]


def silence(speech: Floats, seconds: float, random: Generator) -> Floats:
    """Make the hiss of a quiet room in which this was said."""
    return _scaled(random.standard_normal(round(seconds * RATE)), speech, ROOM_DECIBELS)


def over(speech: Floats, sound: Floats, decibels: float, random: Generator, tail_seconds: float = 0) -> Floats:
    """Add a sound at a level relative to the speech, and let it play on for `tail_seconds`."""
    mix = _scaled(excerpt(sound, len(speech) + round(tail_seconds * RATE), random), speech, decibels)
    mix[: len(speech)] += speech
    return mix


def music(clips: list[Floats], random: Generator, pieces: list[Floats]) -> list[Floats]:
    """Play one piece throughout, 10 dB down."""
    return _split_like(clips, over(np.concatenate(clips), pieces[random.integers(len(pieces))], -10, random))


def noise(clips: list[Floats], random: Generator) -> list[Floats]:
    """Add pink noise, 10 dB down."""
    speech = np.concatenate(clips)
    hertz = np.fft.rfftfreq(len(speech), 1 / RATE)
    pink = np.fft.irfft(np.fft.rfft(random.standard_normal(len(speech))) / np.sqrt(hertz.clip(50)), len(speech))
    return _split_like(clips, over(speech, pink, -10, random))


def reverberation(clips: list[Floats], random: Generator) -> list[Floats]:
    """Add a room whose echo is as strong as the direct sound, and falls by 60 dB in 0.3 to 0.8 s."""
    speech = np.concatenate(clips)
    length = round(random.uniform(0.3, 0.8) * RATE)
    response = random.standard_normal(length) * np.logspace(0, -3, length)
    response /= np.linalg.norm(response)
    response[0] = 1
    size = 1 << (len(speech) + length).bit_length()
    heard = np.fft.irfft(np.fft.rfft(speech, size) * np.fft.rfft(response, size))[: len(speech)]
    return _split_like(clips, _scaled(heard, speech, 0))


def through_codec(speech: Floats, codec: str, container: str, bit_rate: int) -> Floats:
    """Encode at a telephone's rate, and decode again to the same length."""
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, TELEPHONE_RATE, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(speech[None], "flt", "mono")
        frame.sample_rate = RATE
        output.mux(stream.encode(frame) + stream.encode(None))
    heard = Recording(file.getvalue(), RATE, None).read_whole(RATE)[: len(speech)]
    return np.pad(heard, (0, len(speech) - len(heard)))


def telephone(clips: list[Floats], random: Generator) -> list[Floats]:
    """Send each clip through G.711, G.726 or narrowband Opus."""
    return [through_codec(clip, *TELEPHONE_CODECS[random.integers(len(TELEPHONE_CODECS))]) for clip in clips]


def pauses(clips: list[Floats], random: Generator) -> list[Floats]:
    """Wait 1 to 6 s after each clip."""
    return [np.concatenate([clip, silence(clip, random.uniform(1, 6), random)]) for clip in clips]


def gain(clips: list[Floats], random: Generator) -> list[Floats]:
    """Record each clip in 16 bits, with its peak from 45 dB below full scale to 12 dB above, where it clips."""
    scaled = (clip / np.abs(clip).max() * 10 ** (random.uniform(-45, 12) / 20) for clip in clips)
    return [np.round(clip.clip(-1, 1) * 2**15) / 2**15 for clip in scaled]


def crosstalk(clips: list[Floats], random: Generator) -> list[Floats]:
    """Let two microphones take turns. The other one hears each clip 2 to 10 ms later, and 10 to 30 dB down."""
    delay, leak = round(random.uniform(0.002, 0.01) * RATE), 10 ** (random.uniform(-30, -10) / 20)
    pairs = (np.stack([clip, leak * np.pad(clip, (delay, 0))[: len(clip)]], axis=1) for clip in clips)
    return [np.roll(pair, turn, axis=1) for turn, pair in enumerate(pairs)]


def alterations(pieces: list[Floats]) -> dict[str, Alteration]:
    """Name them all, with these pieces of music."""
    others = (noise, reverberation, telephone, pauses, gain, crosstalk)
    return {"music": partial(music, pieces=pieces)} | {alter.__name__: alter for alter in others}
