"""The little that we read of containers ourselves: where decoders, believing a header, would miss sound or damage."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from parakeet_cpp.audio import transport
from parakeet_cpp.audio.reader import Reader

# Writers that cannot go back leave a size near 2**31 or 2**32.
_PLACEHOLDER_SIZES = range(0x7F000000, 1 << 33)
_LONGEST_HEADER = 1 << 20
_OGG_HEADER_BYTES = 27
_OGG_BEGINS, _OGG_ENDS = 2, 4
_FLAC_START = re.compile(b"fLaC[\\x00\\x80]\\x00\\x00\\x22")  # The magic, and the header of the first block.
_SCANNED_BYTES = 1 << 20
_LONGEST_MATCH = 256
MISCOUNTED_BYTES = 64


class Link(NamedTuple):
    """One of the recordings that a file joins end to end."""

    size: int
    is_cut_off: bool = False


def _order(reader: Reader) -> Literal["little", "big"]:
    return "little" if reader.head(4) in {b"RIFF", b"RF64"} else "big"


def _number(reader: Reader, offset: int, size: int = 4) -> int:
    return int.from_bytes(reader.head(offset + size)[offset:], _order(reader))


def stated_size(reader: Reader) -> int | None:
    """Return the size that a WAV or AIFF file claims."""
    if reader.head(4) == b"RF64":
        return _number(reader, 20, 8) + 8
    size = _number(reader, 4) + 8
    return size if reader.head(4) in {b"RIFF", b"RIFX", b"FORM"} and size not in _PLACEHOLDER_SIZES else None


def unfinished_samples(reader: Reader, slack: int) -> int | None:
    """Find the size field of a WAV's or AIFF's samples, if more of them may follow than it says.

    A recorder that was killed, or that passed 4 GB, leaves such a header. It promises no chunk after the samples, and
    a file is more than `slack` bytes longer.
    """
    if reader.head(4) not in {b"RIFF", b"RF64", b"FORM"}:
        return None
    offset = 12
    while (name := reader.head(offset + 4)[offset:]) not in {b"data", b"SSND"}:
        offset += 8 + (_number(reader, offset + 4) + 1) // 2 * 2
        if not name or offset > _LONGEST_HEADER:
            return None
    size = _number(reader, 28, 8) if reader.head(4) == b"RF64" else _number(reader, offset + 4)
    end, stated = offset + 8 + size, stated_size(reader)
    is_last = stated is None or end + MISCOUNTED_BYTES >= stated or stated >= 1 << 63
    return offset + 4 if is_last and (reader.size is None or reader.size > end + slack) else None


def links(reader: Reader) -> list[Link]:
    """Find the parts of a file that each need a decoder of their own. A format that is never split has none."""
    head = reader.head(transport.HEAD_BYTES)
    if head.startswith(b"OggS"):
        return list(_ogg_links(reader))
    if head.startswith(b"fLaC"):
        return _links_from((position for position, _ in _scan(reader, _FLAC_START) if position), reader)
    if transport.PACKETS.search(head):
        return _links_from(transport.changes(_scan(reader, transport.TABLE)), reader)
    return []


def _ogg_links(reader: Reader) -> Iterator[Link]:
    start = position = 0
    flags, size = _OGG_BEGINS, reader.size or 0
    while position < size:
        reader.seek(position)
        page = reader.read(_OGG_HEADER_BYTES + 255)
        if not page.startswith(b"OggS") or len(page) < _OGG_HEADER_BYTES:
            break
        if page[5] & _OGG_BEGINS and not flags & _OGG_BEGINS:
            yield Link(position - start)
            start = position
        flags, segments = page[5], page[_OGG_HEADER_BYTES - 1]
        position += _OGG_HEADER_BYTES + segments + sum(page[_OGG_HEADER_BYTES : _OGG_HEADER_BYTES + segments])
    yield Link(size - start, position > size or not flags & _OGG_ENDS)


def _scan(reader: Reader, pattern: re.Pattern[bytes]) -> Iterator[tuple[int, re.Match[bytes]]]:
    for position in range(0, reader.size or 0, _SCANNED_BYTES):
        reader.seek(position)
        for match in pattern.finditer(reader.read(_SCANNED_BYTES + _LONGEST_MATCH)):
            if match.start() < _SCANNED_BYTES:
                yield position + match.start(), match


def _links_from(starts: Iterable[int], reader: Reader) -> list[Link]:
    return [Link(end - start) for start, end in pairwise([0, *starts, reader.size or 0])]
