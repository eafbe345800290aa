"""What keeps one client from using up the server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import anyio

from parakeet_cpp.serve.refusals import RefusalError

LARGEST_MESSAGE = 1 << 20
SLOWEST_BYTES_PER_SECOND = 4000


@dataclass(frozen=True)
class Limits:
    """The `serve` command's flags of the same names."""

    max_upload_mb: float
    max_hours: float
    max_requests: int
    max_streams: int
    idle_seconds: float

    def check_size(self, size: int) -> None:
        """Refuse an upload of too many bytes."""
        if size > self.max_upload_mb * 1e6:
            message = f"the upload is larger than this server's limit of {self.max_upload_mb:g} MB"
            raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "upload_too_large", message, "file")

    def check_duration(self, seconds: float) -> None:
        """Refuse audio that is too long."""
        if seconds > self.max_hours * 3600:
            message = f"the audio is longer than this server's limit of {self.max_hours:g} hours"
            raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "audio_too_long", message, "file")


class Places:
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


class Meter:
    """Watches one upload. Waiting spends its patience and bytes earn it back, so a trickle cannot keep its place."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._patience = limits.idle_seconds
        self._size = 0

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
        self._size += size
        self._limits.check_size(self._size)
        self._patience = min(self._limits.idle_seconds, self._patience + size / SLOWEST_BYTES_PER_SECOND)
