"""What an MP3 holds beside its frames of sound."""

import re

from parakeet_cpp.audio.reader import Reader

_ID3V2 = re.compile(rb"ID3[\x02-\x04]\x00.(?P<id3>[\x00-\x7f]{4})", re.DOTALL)
_TAG = re.compile(_ID3V2.pattern + rb"|APETAGEX.{4}(?P<ape>.{4})|\ATAG|LYRICSBEGIN", re.DOTALL)
_ID3V2_HEADER_BYTES = 10
# A first frame that holds no sound, but flags and the number of frames.
_XING = re.compile(rb"\xff[\xe0-\xff].{11,36}(?:Xing|Info)\x00\x00\x00(?P<flags>.)(?P<frames>.{4})", re.DOTALL)
LONGEST_FRAME = 1441


def first_frame(reader: Reader) -> bytes:
    """Return the bytes after the tags at the start."""
    start = 0
    while tag := _ID3V2.match(reader.head(start + _ID3V2_HEADER_BYTES), start):
        start = _end_of(tag)
    return reader.head(start + LONGEST_FRAME)[start:]


def stated_frames(frame: bytes) -> int:
    """Return the count in a Xing header, or 0."""
    header = _XING.search(frame)
    return int.from_bytes(header["frames"]) if header and header["flags"][0] & 1 else 0


def end_of_tags(packet: bytes) -> int:
    """Return how far from its start the tags in a packet reach, or 0 if it has none."""
    return 0 if packet.startswith(b"\xff") else max(map(_end_of, _TAG.finditer(packet)), default=0)


def _end_of(tag: re.Match[bytes]) -> int:
    if tag["id3"]:
        return tag.end() + sum(byte << 7 * place for place, byte in enumerate(reversed(tag["id3"])))
    return tag.end() + int.from_bytes(tag["ape"] or b"", "little")
