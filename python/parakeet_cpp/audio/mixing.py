"""From channels to mono, for files and for live audio."""

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp import _native
from parakeet_cpp.errors import AudioError

_JUDGEMENTS_PER_SECOND = 10


def mix(samples: NDArray[np.float32], channel: int | None) -> NDArray[np.float32]:
    """Take one channel of `[frame, channel]`, or mix them all."""
    count = samples.shape[1]
    if channel is not None and channel >= count:
        raise AudioError(f"there is no channel {channel}: it has {count}, counted from 0")
    if channel is not None or count == 1:
        return samples[:, channel or 0]
    mixer = _native.Mixer(count)
    mixer.judge(samples)
    return mixer.mix(samples)


class LiveMixer:
    """Judges the channels at fixed moments, by all that came before, so the mix does not depend on the blocks."""

    def __init__(self, rate: int) -> None:
        self._period = rate // _JUDGEMENTS_PER_SECOND
        self._unjudged = np.empty((0, 1), np.float32)
        self._mixer = _native.Mixer(1)

    def mix(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Mix the next `[frame, channel]`."""
        count = samples.shape[1]
        if count == 1:
            return samples[:, 0]
        if count != self._unjudged.shape[1]:
            self._unjudged, self._mixer = np.empty((0, count), np.float32), _native.Mixer(count)
        mixed = []
        for part in np.split(samples, range(self._period - len(self._unjudged), len(samples), self._period)):
            mixed.append(self._mixer.mix(part))
            self._unjudged = np.concatenate([self._unjudged, part])
            if len(self._unjudged) == self._period:
                self._mixer.judge(self._unjudged)
                self._unjudged = self._unjudged[:0]
        return np.concatenate(mixed)
