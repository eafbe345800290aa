"""From channels to mono. One that is wired the wrong way round is inverted, so that it does not cancel the others."""

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp.errors import AudioError

_OPPOSITE_CORRELATION = -0.5
_JUDGEMENTS_PER_SECOND = 10


def mix(samples: NDArray[np.float32], channel: int | None) -> NDArray[np.float32]:
    """Take one channel of `[frame, channel]`, or mix them all."""
    count = samples.shape[1]
    if channel is not None and channel >= count:
        raise AudioError(f"there is no channel {channel}: it has {count}, counted from 0")
    if channel is not None or count == 1:
        return samples[:, channel or 0]
    with np.errstate(all="ignore"):
        return _weighted_sum(samples, _products(samples))


class LiveMixer:
    """Judges the channels at fixed moments, by all that came before, so the mix does not depend on the blocks."""

    def __init__(self, rate: int) -> None:
        self._period = rate // _JUDGEMENTS_PER_SECOND
        self._unjudged = np.empty((0, 1), np.float32)
        self._products = np.zeros((1, 1))

    def mix(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Mix the next `[frame, channel]`."""
        count = samples.shape[1]
        if count == 1:
            return samples[:, 0]
        if count != len(self._products):
            self._unjudged, self._products = np.empty((0, count), np.float32), np.zeros((count, count))
        mixed = []
        with np.errstate(all="ignore"):
            for part in np.split(samples, range(self._period - len(self._unjudged), len(samples), self._period)):
                mixed.append(_weighted_sum(part, self._products))
                self._unjudged = np.concatenate([self._unjudged, part])
                if len(self._unjudged) == self._period:
                    self._products += _products(self._unjudged)
                    self._unjudged = self._unjudged[:0]
        return np.concatenate(mixed)


def _products(samples: NDArray[np.float32]) -> NDArray[np.float64]:
    """Multiply each channel with each. Unlike a matrix product, `einsum` wakes no threads."""
    some = samples[::7].T.astype(np.float64, order="C")
    some -= some.mean(axis=1, keepdims=True)
    products: NDArray[np.float64] = np.einsum("an,bn->ab", some, some)
    return products


def _weighted_sum(samples: NDArray[np.float32], products: NDArray[np.float64]) -> NDArray[np.float32]:
    """Average the channels, inverting each that would cancel the first loud one."""
    energies = products.diagonal()
    reference = np.argmax(energies >= energies.max() / 2)
    opposes = products[reference] < _OPPOSITE_CORRELATION * np.sqrt(energies * energies[reference])
    weights = (np.where(opposes, -1, 1) / len(products)).astype(np.float32)
    mixed: NDArray[np.float32] = samples[:, 0] * weights[0]
    for index in range(1, len(weights)):
        mixed += samples[:, index] * weights[index]
    return mixed
