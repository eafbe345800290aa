"""Raw samples that arrive as bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ENCODINGS = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4", "u8": "u1"}


class PcmDecoder:
    """Turns bytes that are split anywhere into whole frames."""

    def __init__(self, encoding: str, channels: int) -> None:
        self._frame = np.dtype((ENCODINGS[encoding], (channels,)))
        self._rest = b""

    def decode(self, data: bytes) -> NDArray[Any]:
        """Return the frames that the bytes complete, as `[n, channels]`."""
        data = self._rest + data
        whole = len(data) - len(data) % self._frame.itemsize
        self._rest = data[whole:]
        return np.frombuffer(data[:whole], self._frame)
