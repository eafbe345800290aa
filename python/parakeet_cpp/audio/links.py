"""Splits a file or a pipe into links: the recordings that it joins end to end, which each need a decoder."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from parakeet_cpp.audio import framing
from parakeet_cpp.audio.reader import Reader
from parakeet_cpp.audio.scanning import Boundary
from parakeet_cpp.base.files import spool_folder

_READ_BYTES = 1 << 16


@dataclass
class Link:
    """Of a pipe's link, the size and the cut are known only once it has been read."""

    size: int = 0
    is_cut_off: bool = False
    is_whole_file: bool = False


def links(reader: Reader) -> Iterator[Link]:
    """Show `reader` each link in turn. A pipe's links stop at one that is not read to its end."""
    return _of_pipe(reader) if reader.size is None else _of_file(reader)


def needs_file(head: bytes) -> bool:
    """Tell what cannot be read from a pipe: an MP4's or CAF's index may come last, and FFmpeg misreads RIFX."""
    return head[4:8] == b"ftyp" or head.startswith((b"caff", b"RIFX"))


def _of_file(reader: Reader, *, is_from_start: bool = True) -> Iterator[Link]:
    left = total = reader.size or 0
    while True:
        end = _end_of(framing.boundaries(reader) or [Boundary(left)])
        size = min(end.position, left)
        reader.narrow(0, size)
        is_whole_file = is_from_start and left == total and not end.is_join
        yield Link(size, end.is_cut_off or end.position > left, is_whole_file)
        if not end.is_join:
            return
        left -= size + end.tag_bytes
        reader.narrow(size + end.tag_bytes, left)


def _end_of(boundaries: Iterable[Boundary]) -> Boundary:
    for boundary in boundaries:
        if boundary.is_join:
            break
    return boundary


def _of_pipe(reader: Reader) -> Iterator[Link]:
    unread, read = reader.detach()
    is_from_start = True
    while not needs_file(unread):
        pipe = _PipedLink(unread, read)
        reader.attach(pipe.read)
        yield pipe.link
        if not (unread := pipe.after_join()):
            return
        is_from_start = False
    reader.attach(read, unread)
    with tempfile.TemporaryFile(dir=spool_folder()) as copy:
        copy.writelines(iter(lambda: reader.read(_READ_BYTES), b""))
        copy.seek(0)
        reader.open(copy)
        yield from _of_file(reader, is_from_start=is_from_start)


class _PipedLink:
    """Gives a decoder only bytes that the walk has passed, so that it meets the end of its input at a join."""

    size: int | None = None

    def __init__(self, unread: bytes, read: Callable[[int], bytes]) -> None:
        self.link = Link()
        self._unread, self._read = bytearray(unread), read
        self._end = Boundary(0)
        self._walk = self._boundaries()

    def at(self, position: int, size: int) -> bytes:
        start = position - self.link.size
        while len(self._unread) < start + size and (more := self._read(_READ_BYTES)):
            self._unread += more
        return bytes(self._unread[start : start + size])

    def read(self, size: int) -> bytes:
        while self._end.position <= self.link.size:
            if self._end.is_join or (boundary := next(self._walk, None)) is None:
                self.link.is_cut_off = self._end.is_cut_off
                return b""
            self._end = boundary
        if not self.at(self.link.size, 1):
            self.link.is_cut_off = True
        data = bytes(self._unread[: min(size, self._end.position - self.link.size)])
        del self._unread[: len(data)]
        self.link.size += len(data)
        return data

    def after_join(self) -> bytes:
        is_at_join = self._end.is_join and self.link.size == self._end.position
        return bytes(self._unread[self._end.tag_bytes :]) if is_at_join else b""

    def _boundaries(self) -> Iterator[Boundary]:
        if walk := framing.boundaries(self):
            yield from walk
            return
        while self.at(self.link.size, 1):
            yield Boundary(self.link.size + len(self._unread))
