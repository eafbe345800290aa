"""The file object that decoders read through."""

import io
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import BinaryIO


class Reader:
    """A view of a stream from its present position. It has no name, since FFmpeg would take hints from one."""

    def __init__(self, file: BinaryIO) -> None:
        self._failure: BaseException | None = None
        self._waiting = False
        self.open(file)

    def open(self, file: BinaryIO) -> None:
        """Start afresh on a stream."""
        self._file = file
        self._read_pipe: Callable[[int], bytes] = getattr(file, "read1", file.read)  # It does not wait for more.
        self._seekable = bool(getattr(file, "seekable", bool)())
        self._origin = file.tell() if self._seekable else 0
        self.size = file.seek(0, io.SEEK_END) - self._origin if self._seekable else None
        self._position = 0
        self._head = b""
        self._is_altered = self._origin != 0

    def head(self, size: int) -> bytes:
        """Return the first bytes. On a pipe this must come before `read`."""
        while len(self._head) < size and (more := self._fetch(len(self._head), size - len(self._head))):
            self._head += more
        return self._head[:size]

    def patch(self, offset: int, data: bytes) -> None:
        """Show decoders other bytes in the header."""
        self.head(offset + len(data))
        self._head = self._head[:offset] + data + self._head[offset + len(data) :]
        self._is_altered = True

    def narrow(self, shift: int, size: int) -> None:
        """Move a file's view forward, and limit its size."""
        self._is_altered |= (shift, size) != (0, self.size)
        self._origin += shift
        self.size, self._position, self._head = size, 0, b""

    def detach(self) -> tuple[bytes, Callable[[int], bytes]]:
        """Hand over a pipe of which only the head was read: those bytes, and the way to read on."""
        return self._head, self._read_pipe

    def attach(self, read: Callable[[int], bytes], head: bytes = b"") -> None:
        """Start afresh on another pipe, of which `head` was already read."""
        self._read_pipe, self._position, self._head = read, 0, head

    def duplicate_descriptor(self) -> int | None:
        """Return a descriptor for C code to read from the start, in place of this object, and to close."""
        if self._is_altered or not isinstance(self._file, io.FileIO):
            return None
        self._file.seek(0)
        return os.dup(self._file.fileno())

    def at(self, position: int, size: int) -> bytes:
        """Return bytes from anywhere in a file."""
        self.seek(position)
        return self.read(size)

    def read(self, size: int) -> bytes:
        """Return at most `size` bytes. After a failure, which `guarded` raises, the stream seems to have ended."""
        data = self._head[self._position : self._position + size]
        try:
            if not self._failure and len(data) < size and (self._seekable or not data):
                data += self._fetch(self._position + len(data), size - len(data))
        except BaseException as failure:  # noqa: BLE001
            self._waiting, self._failure = False, failure
        self._position += len(data)
        return data

    def skip_to_end(self) -> int:
        """Pass over what a decoder left, and return the size."""
        while self.size is None and self.read(io.DEFAULT_BUFFER_SIZE):
            pass
        return self._position if self.size is None else self.size

    def seekable(self) -> bool:
        """Tell a file from a pipe."""
        return self._seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move within a file."""
        self._position = max(0, offset + (0, self._position, self.size or 0)[whence])
        return self._position

    def tell(self) -> int:
        """Return the position."""
        return self._position

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Wrap calls into a decoder. An exception in its callbacks, Ctrl-C above all, would otherwise vanish."""
        usual = signal.getsignal(signal.SIGINT) if threading.current_thread() is threading.main_thread() else None

        def deferring(number: int, frame: FrameType | None) -> None:
            try:
                if callable(usual):
                    usual(number, frame)
            except BaseException as failure:
                self._failure = failure
                if self._waiting:
                    raise

        if callable(usual):
            signal.signal(signal.SIGINT, deferring)
        try:
            yield
        finally:
            if callable(usual):
                signal.signal(signal.SIGINT, usual)
            if self._failure:
                raise self._failure

    def _fetch(self, position: int, size: int) -> bytes:
        self._waiting = True
        try:
            if self.size is None:
                return self._read_pipe(size)
            if position >= self.size:  # A damaged header may name a position that cannot be sought.
                return b""
            self._file.seek(self._origin + position)
            return self._file.read(min(size, self.size - position))
        finally:
            self._waiting = False
