"""What the walks through containers have in common."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple, Protocol

_FILE_STEP = 1 << 16  # A search takes several times as much memory.
_PIPE_STEP = 1 << 12  # A step is awaited in full.
_LONGEST_MATCH = 256


class Source(Protocol):
    """The bytes from a recording's start. A pipe has no size, and forgets what lies before the last boundary."""

    size: int | None

    def at(self, position: int, size: int) -> bytes:
        """Return that many bytes, or fewer at the end."""


class Boundary(NamedTuple):
    """A position that the recording reaches, by its headers. It ends at the last one, or at the first join."""

    position: int
    is_cut_off: bool = False  # If it ends here.
    is_join: bool = False
    tag_bytes: int = 0  # Between a join and the next recording.


def scan(
    source: Source, search: Callable[[bytes], Iterator[re.Match[bytes]]], start: int = 0
) -> Iterator[tuple[int, re.Match[bytes] | bytes]]:
    """Yield each match with its position, and after each step the bytes that were searched, with their end."""
    step = _PIPE_STEP if source.size is None else _FILE_STEP
    for position in count(start, step):
        if not (data := source.at(position, step + _LONGEST_MATCH)):
            return
        yield from ((position + match.start(), match) for match in search(data) if match.start() < step)
        yield position + min(step, len(data)), data[:step]
        if len(data) <= step:
            return
