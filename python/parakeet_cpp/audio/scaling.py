"""From a caller's samples to floats whose full scale is 1.

A narrow integer type states its own full scale. A wide one often does not: int64 is what NumPy makes of any list of
integers, and arithmetic on 16-bit samples is done in int32 or int64.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.errors import AudioWarning, warn

_DEPTHS = np.array([16, 24, 32, 64])
_HEADROOM_BITS = 3  # Samples that were added or amplified overshoot their depth.
_LARGEST_PEAKS = 2.0 ** (_DEPTHS[:-1] - 1 + _HEADROOM_BITS)


def bit_depth(samples: NDArray[Any]) -> int:
    """Return the depth of a whole recording. At their type's scale, 16-bit values in int32 would be silence."""
    bits = 8 * samples.dtype.itemsize
    if not _is_integer(samples, 32, 64):
        return bits
    depth = int(_depth_for(_peak(samples)))
    return depth if _is_integer(samples, 64) or depth == _DEPTHS[0] else bits


def scaled(samples: NDArray[Any], depth: int | NDArray[Any]) -> Floats:
    """Map integers of that many bits to -1 to 1. Floats keep their values."""
    with np.errstate(over="ignore"):
        floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind == "f":
        return floats
    floats *= np.float32(2.0 ** (1 - depth))
    return floats - np.float32(1) if samples.dtype.kind == "u" else floats


class LiveScaler:
    """Scales each frame by the peak up to it, so the result does not depend on the blocks.

    int32 keeps its type's scale, because the quiet start of true 32-bit audio would otherwise be loud noise.
    """

    def __init__(self) -> None:
        self._peak_64 = self._peak_32 = 0.0

    def scale(self, samples: NDArray[Any]) -> Floats:
        """Scale the next `[frame, channel]`."""
        if _is_integer(samples, 64):
            peaks = np.maximum.accumulate(np.abs(samples, dtype=float).max(1, keepdims=True, initial=self._peak_64))
            self._peak_64 = peaks.max(initial=self._peak_64)
            return scaled(samples, _depth_for(peaks))
        if _is_integer(samples, 32):
            self._peak_32 = max(self._peak_32, _peak(samples))
        return scaled(samples, 8 * samples.dtype.itemsize)

    def warn_if_too_quiet(self) -> None:
        """Explain, at the end, why int32 gave no words."""
        peak, self._peak_32 = self._peak_32, 0.0
        if 0 < peak <= _LARGEST_PEAKS[0]:
            warn(AudioWarning(f"the stream's 32-bit samples reach only {peak:.0f}; pass 16-bit values as int16"))


def _is_integer(samples: NDArray[Any], *widths: int) -> bool:
    return samples.dtype.kind != "f" and 8 * samples.dtype.itemsize in widths


def _peak(samples: NDArray[Any]) -> float:
    return max(float(samples.max(initial=0)), -float(samples.min(initial=0)))


def _depth_for(peak: float | NDArray[Any]) -> NDArray[Any]:
    return np.asarray(_DEPTHS[np.searchsorted(_LARGEST_PEAKS, peak)])
