"""One input, whatever its kind."""

import io
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import starmap
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import ArrayLike

from parakeet_cpp import _native
from parakeet_cpp.audio.encoded import decode
from parakeet_cpp.audio.samples import BLOCK_SECONDS, AudioInfo, Block, Floats, check_track, frames_by_channels
from parakeet_cpp.audio.scaling import bit_depth, scaled
from parakeet_cpp.errors import AudioError, AudioWarning, warn

type Audio = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | ArrayLike


class Recording:
    """A path, an encoded file as bytes or a stream, or an array. Nothing is opened until it is read."""

    def __init__(self, audio: Audio, sample_rate: int, channel: int | None, track: int | None = None) -> None:
        self._audio = audio
        self._sample_rate = sample_rate
        self.channel = channel
        self._track = track
        self.info = AudioInfo()
        path = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
        self.name = os.fsdecode(path) if isinstance(path, str | os.PathLike) else "audio"

    def blocks(self) -> Generator[Block]:
        """Yield the samples with all their channels, at their own rate."""
        audio, self._audio = self._audio, b""  # A queue of recordings must not keep their arrays alive.
        yield from self._decoded(audio)
        for message in self.info.warnings():
            warn(AudioWarning(f"{self.name}: {message}"))

    def read(self, rate: int) -> Generator[Floats]:
        """Yield mono samples at `rate`, as a session would make them."""
        converter = _native.AudioConverter(rate, self.channel)
        with closing(self.blocks()) as blocks:
            yield from starmap(converter.convert, blocks)
        yield converter.finish()

    def read_whole(self, rate: int) -> Floats:
        """Return all of those in one array."""
        return np.concatenate([np.empty(0, np.float32), *self.read(rate)])

    def _decoded(self, audio: Audio) -> Iterator[Block]:
        if isinstance(audio, str | os.PathLike):
            with open(audio, "rb", buffering=0) as file:  # noqa: PTH123
                yield from decode(file, self.info, self._track)
        elif isinstance(audio, bytes | bytearray | memoryview):
            yield from decode(io.BytesIO(audio), self.info, self._track)
        elif isinstance(audio, io.TextIOBase):
            raise AudioError("the stream is in text mode; open it with 'rb'")
        elif hasattr(audio, "read"):
            yield from decode(cast("BinaryIO", audio), self.info, self._track)
        else:
            check_track(self._track, 1)
            samples, rate = frames_by_channels(audio), _native.checked_rate(self._sample_rate)
            self.info.duration = len(samples) / rate
            depth = bit_depth(samples)
            for first in range(0, len(samples), BLOCK_SECONDS * rate):
                yield Block(scaled(samples[first : first + BLOCK_SECONDS * rate], depth), rate)
