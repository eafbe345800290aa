"""What keeps one client from using up the server."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import anyio
from starlette.formparsers import MultiPartParser

from parakeet_cpp.base.files import spool_folder
from parakeet_cpp.serve.refusals import RefusalError

LARGEST_MESSAGE = 1 << 20
LARGEST_IN_MEMORY = MultiPartParser.spool_max_size
SLOWEST_BYTES_PER_SECOND = 4000
_USUAL_SPOOL_MB = 8000


@dataclass(frozen=True)
class Limits:
    """The `serve` command's flags of the same names."""

    max_upload_mb: float
    max_hours: float
    max_requests: int
    max_streams: int
    idle_seconds: float
    max_spool_mb: float | None = None

    @property
    def spool_mb(self) -> float:
        """The room for all uploads together. Unless it is given, the largest upload fits."""
        return self.max_spool_mb or max(_USUAL_SPOOL_MB, self.max_upload_mb)

    def check_size(self, size: int) -> None:
        """Refuse an upload of too many bytes."""
        largest = min(self.max_upload_mb, self.spool_mb)
        if size > largest * 1e6:
            message = f"the upload is larger than this server's limit of {largest:g} MB"
            raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "upload_too_large", message, "file")

    def check_duration(self, seconds: float) -> None:
        """Refuse audio that is too long."""
        if seconds > self.max_hours * 3600:
            message = f"the audio is longer than this server's limit of {self.max_hours:g} hours"
            raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "audio_too_long", message, "file")


class ConcurrencyLimit:
    """Admits so many at once, and refuses the rest without making them wait."""

    def __init__(self, count: int, name: str) -> None:
        self._count, self._name = count, name
        self.taken = 0

    @contextmanager
    def take(self) -> Iterator[None]:
        """Hold one."""
        if self.taken >= self._count:
            message = f"the server is at its limit of {self._count} {self._name}; try again soon"
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, "server_busy", message)
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


def spool_to_disk() -> None:
    """Send all temporary files to the spool folder, because Starlette takes no folder for its uploads."""
    tempfile.tempdir = spool_folder()


class Spool:
    """Counts the bytes that uploads hold on disk. A stated size reserves none, or a trickle could take all the room."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.size = 0

    def meter(self) -> Meter:
        """Start an upload. Closing the meter gives its room back."""
        return Meter(self._limits, self)

    def check_room(self, size: int) -> None:
        """Refuse so many more bytes, if they do not fit now."""
        if self.size + size > self._limits.spool_mb * 1e6:
            message = f"the server is at its limit of {self._limits.spool_mb:g} MB for all uploads; try again soon"
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, "server_busy", message)


def _on_disk(size: int) -> int:
    return size if size > LARGEST_IN_MEMORY else 0


class Meter:
    """Watches one upload. Waiting spends its patience and bytes earn it back, so a trickle cannot keep its place."""

    def __init__(self, limits: Limits, spool: Spool) -> None:
        self._limits, self._spool = limits, spool
        self._patience = limits.idle_seconds
        self._size = 0

    def expect(self, size: int) -> None:
        """Refuse an upload by its stated size, before it is read."""
        self._limits.check_size(size)
        self._spool.check_room(_on_disk(size))

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Wrap a wait for the next bytes."""
        start = time.monotonic()
        with anyio.move_on_after(self._patience) as scope:
            yield
        self._patience -= time.monotonic() - start
        if scope.cancelled_caught:
            message = f"the upload stalled, or is slower than {SLOWEST_BYTES_PER_SECOND} bytes a second"
            raise RefusalError(HTTPStatus.REQUEST_TIMEOUT, "timeout", message)

    def count(self, size: int) -> None:
        """Note bytes that came."""
        self._limits.check_size(self._size + size)
        growth = _on_disk(self._size + size) - _on_disk(self._size)
        self._spool.check_room(growth)
        self._spool.size += growth
        self._size += size
        self._patience = min(self._limits.idle_seconds, self._patience + size / SLOWEST_BYTES_PER_SECOND)

    def close(self) -> None:
        """Note that the upload's file is gone."""
        self._spool.size -= _on_disk(self._size)
        self._size = 0
