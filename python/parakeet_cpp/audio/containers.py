"""The sizes in headers: where decoders, believing one, would miss sound or damage."""

from typing import Literal

from parakeet_cpp.audio.reader import Reader

# Writers that cannot go back leave a size near 2**31 or 2**32.
_PLACEHOLDER_SIZES = range(0x7F000000, 1 << 33)
_LONGEST_HEADER = 1 << 20
_ASF = bytes.fromhex("3026b2758e66cf11")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
MISCOUNTED_BYTES = 64


def _order(reader: Reader) -> Literal["little", "big"]:
    return "little" if reader.head(4) in {b"RIFF", b"RF64"} else "big"


def _number(reader: Reader, offset: int, size: int = 4) -> int:
    return int.from_bytes(reader.head(offset + size)[offset:], _order(reader))


def stated_size(reader: Reader) -> int | None:
    """Return the size that a WAV, AIFF, AVI or ASF file claims."""
    if reader.head(len(_ASF)) == _ASF:
        header = reader.head(min(int.from_bytes(reader.head(24)[16:], "little"), _LONGEST_HEADER))
        return int.from_bytes(header.partition(_ASF_FILE_PROPERTIES)[2][24:32], "little")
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
