"""Blocks of samples, as decoders and callers give them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp import _native
from parakeet_cpp.errors import AudioError

Floats = NDArray[np.float32]

BLOCK_SECONDS = 2
LOWEST_RATE = _native.LOWEST_RATE
HIGHEST_RATE = _native.HIGHEST_RATE
MOST_CHANNELS = _native.MOST_CHANNELS
CUT_OFF = "the recording is cut off; transcribing what is there"
DAMAGED = "the recording is damaged or cut off; transcribing what can be decoded"


class Block(NamedTuple):
    """Samples as [frame, channel]."""

    samples: Floats
    rate: int


@dataclass
class AudioInfo:
    """What decoding has learnt about a file so far."""

    duration: float | None = None
    damage: str | None = None
    other_tracks: str | None = None
    is_pipe: bool = False

    def warnings(self) -> list[str]:
        """List what the user must be told."""
        return [message for message in (self.damage, self.other_tracks) if message]


def check_track(track: int | None, count: int) -> None:
    """Refuse a track that is not among so many."""
    if track is not None and track >= count:
        raise AudioError(f"there is no track {track}: it has {count}, counted from 0")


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
