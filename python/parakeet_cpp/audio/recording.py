"""One input, whatever its kind."""

import io
import os
from collections.abc import Generator, Iterator
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import ArrayLike

from parakeet_cpp.audio.encoded import decode
from parakeet_cpp.audio.samples import BLOCK_SECONDS, Block, Findings, Floats, checked_rate, frames_by_channels, to_mono
from parakeet_cpp.audio.scaling import bit_depth, scaled
from parakeet_cpp.errors import AudioError, AudioWarning, OptionError, warn

type Audio = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | ArrayLike


class Recording:
    """A path, an encoded file as bytes or a stream, or an array. Nothing is opened until it is read."""

    def __init__(self, audio: Audio, sample_rate: int, channel: int | None) -> None:
        if channel is not None and channel < 0:
            raise OptionError(f"channel is {channel}, but channels are counted from 0")
        self._audio = audio
        self._sample_rate = sample_rate
        self._channel = channel
        self.findings = Findings()
        path = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
        self.name = os.fsdecode(path) if isinstance(path, str | os.PathLike) else "audio"

    def read(self, rate: int) -> Generator[Floats]:
        """Yield mono samples at `rate`."""
        audio, self._audio = self._audio, b""  # A queue of recordings must not keep their arrays alive.
        yield from to_mono(self._blocks(audio), self._channel, rate)
        if self.findings.damage:
            warn(AudioWarning(f"{self.name}: {self.findings.damage}"))

    def read_whole(self, rate: int) -> Floats:
        """Return all of those in one array."""
        return np.concatenate([np.empty(0, np.float32), *self.read(rate)])

    def _blocks(self, audio: Audio) -> Iterator[Block]:
        if isinstance(audio, str | os.PathLike):
            with open(audio, "rb", buffering=0) as file:  # noqa: PTH123
                yield from decode(file, self.findings)
        elif isinstance(audio, bytes | bytearray | memoryview):
            yield from decode(io.BytesIO(audio), self.findings)
        elif isinstance(audio, io.TextIOBase):
            raise AudioError("the stream is in text mode; open it with 'rb'")
        elif hasattr(audio, "read"):
            yield from decode(cast("BinaryIO", audio), self.findings)
        else:
            samples, rate = frames_by_channels(audio), checked_rate(self._sample_rate)
            self.findings.duration = len(samples) / rate
            depth = bit_depth(samples)
            for first in range(0, len(samples), BLOCK_SECONDS * rate):
                yield Block(scaled(samples[first : first + BLOCK_SECONDS * rate], depth), rate)
