"""The sizes in headers: where decoders, believing one, would miss sound or damage."""

import math
import re
from typing import Literal

from parakeet_cpp.audio import signatures
from parakeet_cpp.audio.reader import Reader
from parakeet_cpp.audio.scanning import Source

# Writers that cannot go back leave a size near 2**31 or 2**32.
_PLACEHOLDER_SIZES = range(0x7F000000, 1 << 33)
_LONGEST_HEADER = 1 << 20
_UNKNOWN_SIZE = 1 << 62
_HEAD_BYTES = 32
_CAF_CHUNK = re.compile(rb"[a-z]{4}(?:\x00\x00.{6}|\xff{8})", re.DOTALL)
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
MISCOUNTED_BYTES = 64


def _order(head: bytes) -> Literal["little", "big"]:
    return "little" if head.startswith((b"RIFF", b"RF64")) else "big"


def _number(reader: Reader, offset: int, size: int = 4) -> int:
    return int.from_bytes(reader.head(offset + size)[offset:], _order(reader.head(4)))


def stated_size(source: Source) -> int | None:
    """Return the size that a WAV, AIFF, AVI, W64, AU, CAF, SPHERE or ASF file claims."""
    head = source.at(0, _HEAD_BYTES)
    if signatures.ASF.match(head):
        header = source.at(0, min(int.from_bytes(head[16:24], "little"), _LONGEST_HEADER))
        size = int.from_bytes(header.partition(_ASF_FILE_PROPERTIES)[2][24:32], "little")
    elif signatures.W64.match(head):
        size = int.from_bytes(head[16:24], "little")
    elif signatures.AU.match(head):
        size = _unless_placeholder(int.from_bytes(head[4:8]) + int.from_bytes(head[8:12]))
    elif signatures.CAF.match(head):
        size = _caf_size(source)
    elif signatures.SPHERE.match(head):
        size = _sphere_size(source, int(head.split()[1]))
    else:
        size = _riff_size(head)
    return size if 0 < size < _UNKNOWN_SIZE else None


def _unless_placeholder(size: int) -> int:
    return 0 if size in _PLACEHOLDER_SIZES else size


def _riff_size(head: bytes) -> int:
    if head.startswith(b"RF64"):
        return int.from_bytes(head[20:28], "little") + 8
    return _unless_placeholder(int.from_bytes(head[4:8], _order(head)) + 8)


def _caf_size(source: Source) -> int:
    position = 8
    while position < _UNKNOWN_SIZE and _CAF_CHUNK.match(header := source.at(position, 12)):
        position += len(header) + int.from_bytes(header[4:])
    return position


def _sphere_size(source: Source, header_size: int) -> int:
    header = source.at(0, min(header_size, _LONGEST_HEADER))
    fields = dict(re.findall(rb"\n(\w+) -\w+ (\d{1,18})", header))
    factors = (int(fields.get(name, 0)) for name in (b"sample_count", b"channel_count", b"sample_n_bytes"))
    size = math.prod(factors)
    return header_size + size if size and b"embedded-" not in header else 0  # Those samples are compressed.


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
    end, stated = offset + 8 + size, _riff_size(reader.head(_HEAD_BYTES))
    is_last = end + MISCOUNTED_BYTES >= stated or stated >= 1 << 63
    return offset + 4 if is_last and (reader.size is None or reader.size > end + slack) else None
