"""Walks a container's outer structure, to find where a recording ends and whether it is complete.

Decoders take a cut for the end, and misread or ignore a second file that follows the first.
"""

import re
import struct
from collections.abc import Iterator

from parakeet_cpp.audio import transport
from parakeet_cpp.audio.scanning import Boundary, Source, up_to

_PCM = re.compile(rb"R(?:IFF|IFX|F64).{4}WAVE|FORM.{4}AIF[FC]", re.DOTALL)
_FLAC = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")  # The magic, and the header of the first block.

_OGG = re.compile(rb"OggS\x00\x02")
_OGG_HEADER_BYTES = 27
_OGG_BEGINS, _OGG_ENDS = 2, 4

_MP4 = re.compile(rb"\x00\x00\x00[\x10-\xff]ftyp")
_BOX_HEADER_BYTES = 8
_BOX_NAME = re.compile(rb"[\x20-\x7e]{4}")
_MEDIA_BOXES = {b"moov", b"mdat", b"moof", b"mfra", b"sidx", b"styp"}

_MATROSKA = re.compile(rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86\xf7]", re.DOTALL)
_SEGMENT = b"\x18\x53\x80\x67"
_LONGEST_ID, _LONGEST_SIZE = 4, 8

_FLV = re.compile(rb"FLV\x01.\x00\x00\x00\x09", re.DOTALL)
_FLV_HEADER_BYTES, _TAG_HEADER_BYTES, _TAG_TRAILER_BYTES = 13, 11, 4
_FLV_TAG_TYPES = {8, 9, 18}
_FLV_METADATA_BYTES = 1024


def boundaries(source: Source) -> Iterator[Boundary] | None:
    """Walk the recording at the start of `source`, if its format is one of ours."""
    head = source.at(0, transport.HEAD_BYTES)
    for magic, walk in {_OGG: _ogg, _MP4: _mp4, _MATROSKA: _matroska, _FLV: _flv, _PCM: _pcm, _FLAC: _flac}.items():
        if magic.match(head):
            return walk(source)
    return transport.boundaries(source) if transport.PACKETS.search(head) else None


def _flac(source: Source) -> Iterator[Boundary]:
    return up_to(source, _FLAC)


def _pcm(source: Source) -> Iterator[Boundary]:
    header = source.at(0, 8)
    size = 8 + int.from_bytes(header[4:], "little" if header.startswith(b"RIFF") else "big")
    # Any other size may be a placeholder or out of date, so it does not say where the next file starts.
    return up_to(source, _PCM, size if size == source.size else 0)


def _ogg(source: Source) -> Iterator[Boundary]:
    position, flags = 0, _OGG_BEGINS
    while (page := source.at(position, _OGG_HEADER_BYTES + 255)).startswith(b"OggS") and len(page) >= _OGG_HEADER_BYTES:
        if page[5] & _OGG_BEGINS and not flags & _OGG_BEGINS:
            break
        flags, segments = page[5], page[_OGG_HEADER_BYTES - 1]
        position += _OGG_HEADER_BYTES + segments + sum(page[_OGG_HEADER_BYTES : _OGG_HEADER_BYTES + segments])
        yield Boundary(position)
    yield from up_to(source, _OGG, position, is_cut_off=not flags & _OGG_ENDS)


def _mp4(source: Source) -> Iterator[Boundary]:
    """Go by the top-level boxes. This needs a file, as does the decoder."""
    total = source.size or 0
    previous, position, last, names = 0, 0, b"", set()
    while position < total:
        header = source.at(position, 2 * _BOX_HEADER_BYTES)
        name, size = header[4:8], int.from_bytes(header[:4])
        size = int.from_bytes(header[8:]) if size == 1 else size or total - position
        if name == b"ftyp" and position:
            yield Boundary(position, last == b"moof", is_join=True)
            return
        if not (_BOX_NAME.fullmatch(name) and _BOX_HEADER_BYTES <= size <= total - position):
            break
        previous, position, last = position, position + size, name
        names.add(name)
    else:
        yield Boundary(total, last == b"moof")
        return
    expects_fragments = b"moof" in names and last != b"mfra"
    is_cut_off = name in _MEDIA_BOXES or (expects_fragments and len(header) < _BOX_HEADER_BYTES)
    # What is not a box is a camera's trailer, or the middle of a file that was joined to a cut one.
    for boundary in up_to(source, _MP4, position if is_cut_off else previous):
        if boundary.is_join:
            yield boundary._replace(is_cut_off=is_cut_off or boundary.position < position)
            return
    # FFmpeg refuses the whole file for half a fragment's header.
    yield Boundary(position if is_cut_off and b"moov" in names and name != b"mdat" else total, is_cut_off)


def _matroska(source: Source) -> Iterator[Boundary]:
    """Go by the segment's children, and enter those of unknown size, as live writers leave them."""
    position, stated_end = 0, None
    while position != stated_end and (header := source.at(position, _LONGEST_ID + _LONGEST_SIZE + 2)):
        if position and _MATROSKA.match(header):
            break
        id_bytes = _vint_bytes(header)
        size_bytes = _vint_bytes(header[id_bytes:])
        if id_bytes > _LONGEST_ID or size_bytes > _LONGEST_SIZE:
            yield from up_to(source, _MATROSKA, position, is_cut_off=True)
            return
        unknown = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unknown
        position += id_bytes + size_bytes
        if header.startswith(_SEGMENT):
            stated_end = position + size if 0 < size < unknown else None
        elif size != unknown:
            position += size
        yield Boundary(position)
    yield from up_to(source, _MATROSKA, position, is_cut_off=position < (stated_end or 0))


def _vint_bytes(data: bytes) -> int:
    """Return the length of an EBML number, which its leading zero bits give."""
    return 9 - data[0].bit_length() if data else 1


def _flv(source: Source) -> Iterator[Boundary]:
    metadata = source.at(0, _FLV_METADATA_BYTES)
    stated = re.search(rb"\x00\x08filesize\x00(.{8})", metadata, re.DOTALL)
    position = _FLV_HEADER_BYTES
    while (header := source.at(position, _TAG_HEADER_BYTES)) and header[0] in _FLV_TAG_TYPES:
        position += _TAG_HEADER_BYTES + int.from_bytes(header[1:4]) + _TAG_TRAILER_BYTES
        yield Boundary(position)
    yield from up_to(source, _FLV, position, is_cut_off=bool(stated and position < struct.unpack(">d", stated[1])[0]))
