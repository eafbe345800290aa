"""Checking and resampling blocks of samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp import _native
from parakeet_cpp.audio.mixing import mix
from parakeet_cpp.errors import AudioError

Floats = NDArray[np.float32]

BLOCK_SECONDS = 2
LOWEST_RATE = 1000
HIGHEST_RATE = 3_072_000
MOST_CHANNELS = _native.MOST_CHANNELS
CUT_OFF = "the recording is cut off; transcribing what is there"
DAMAGED = "the recording is damaged or cut off; transcribing what can be decoded"


class Block(NamedTuple):
    """Samples as [frame, channel]."""

    samples: Floats
    rate: int


@dataclass
class Findings:
    """What decoding has learnt about a file so far."""

    duration: float | None = None
    damage: str | None = None
    is_pipe: bool = False


def checked_rate(rate: float) -> int:
    """Refuse what cannot be a sample rate, such as 44.1 for 44100."""
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise AudioError(f"a sample rate of {rate} Hz is outside {LOWEST_RATE} to {HIGHEST_RATE}")
    return round(rate)


def frames_by_channels(audio: object) -> NDArray[Any]:
    """Check an array of samples, and give it an axis of channels."""
    try:
        samples = np.asarray(audio)
    except (ValueError, TypeError, RuntimeError) as error:
        raise AudioError(f"not an array of samples: {error}") from error
    if samples.dtype.kind not in "fiu" or samples.ndim == 0:
        given = f"an array of {samples.dtype}" if isinstance(audio, np.ndarray) else type(audio).__name__
        raise AudioError(f"expected a path, bytes, a binary stream or an array of real numbers, not {given}")
    if samples.ndim == 1:
        return samples[:, None]
    if samples.shape[2:] or not 1 <= samples.shape[1] <= MOST_CHANNELS:
        raise AudioError(f"the array's shape is {samples.shape}, not [samples] or [samples, channels]")
    return samples


def to_mono(blocks: Iterable[Block], channel: int | None, rate: int) -> Iterator[Floats]:
    """Take one channel or mix them all, and resample. Rate and channel count may change between blocks."""
    for source_rate, run in groupby(blocks, lambda block: block.rate):
        resampler = Resampler(checked_rate(source_rate), rate)
        for block in run:
            yield resampler.convert(mix(block.samples, channel))
        if len(tail := resampler.flush()):
            yield tail


class Resampler:
    """Changes the rate of mono samples, block by block."""

    def __init__(self, source_rate: int, rate: int) -> None:
        self._stream = None
        if source_rate != rate:
            import soxr

            self._stream = soxr.ResampleStream(source_rate, rate, 1)

    def convert(self, block: Floats, *, last: bool = False) -> Floats:
        """Return as much as the samples so far decide."""
        return self._stream.resample_chunk(np.ascontiguousarray(block), last=last) if self._stream else block

    def flush(self) -> Floats:
        """Return the rest."""
        return self.convert(np.empty(0, np.float32), last=True)
