"""What an MP3 holds beside its frames of sound."""

import re

from parakeet_cpp.audio.reader import Reader
from parakeet_cpp.audio.signatures import ID3

_TAG = re.compile(ID3.pattern + rb"|APETAGEX.{4}(?P<ape>.{4})|\ATAG|LYRICSBEGIN", re.DOTALL)
_ID3V2_HEADER_BYTES = 10
# A first frame that holds no sound, but flags and the number of frames.
_XING = re.compile(rb"\xff[\xe0-\xff].{11,36}(?:Xing|Info)\x00\x00\x00(?P<flags>.)(?P<frames>.{4})", re.DOTALL)
LONGEST_FRAME = 1441


def first_frame(reader: Reader) -> bytes:
    """Return the bytes after the tags at the start."""
    start = 0
    while ID3.match(header := reader.head(start + _ID3V2_HEADER_BYTES)[start:]):
        start += id3_size(header)
    return reader.head(start + LONGEST_FRAME)[start:]


def stated_frames(frame: bytes) -> int:
    """Return the count in a Xing header, or 0."""
    header = _XING.search(frame)
    return int.from_bytes(header["frames"]) if header and header["flags"][0] & 1 else 0


def end_of_tags(packet: bytes) -> int:
    """Return how far from its start the tags in a packet reach, or 0 if it has none."""
    return 0 if packet.startswith(b"\xff") else max(map(_end_of, _TAG.finditer(packet)), default=0)


def id3_size(header: bytes) -> int:
    """Return the size of an ID3v2 tag, with its header and any footer."""
    size = sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:_ID3V2_HEADER_BYTES])))
    return size + _ID3V2_HEADER_BYTES * (2 if header[5] & 0x10 else 1)


def _end_of(tag: re.Match[bytes]) -> int:
    if ID3.match(tag[0]):
        return tag.start() + id3_size(tag[0])
    return tag.end() + int.from_bytes(tag["ape"] or b"", "little")
