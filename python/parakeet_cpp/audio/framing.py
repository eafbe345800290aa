"""Walks a container's outer structure, to find where a recording ends and whether it is complete.

Decoders take a cut for the end, and misread or ignore a second file that follows the first.
"""

import heapq
import re
import struct
from collections.abc import Iterator

from parakeet_cpp.audio import containers, frames, signatures, transport
from parakeet_cpp.audio.joins import after, end_of_tags, join_at, up_to
from parakeet_cpp.audio.scanning import Boundary, Source
from parakeet_cpp.audio.signatures import ALL, CONTAINERS, FRAMES, ID3, any_of

_STATE_THEIR_SIZE = frozenset(
    {signatures.AIFF, signatures.ASF, signatures.AU, signatures.CAF, signatures.RIFF, signatures.SPHERE, signatures.W64}
)
_LAST_FLAC_BLOCK = 0x80

_WAVPACK_HEADER = struct.Struct("<4sI4xIIII")
_WAVPACK_FIRST_CHANNELS = 0x800
_WAVPACK_UNKNOWN_SAMPLES = 0xFFFFFFFF

_PS_HEADER_BYTES = 64
_PS_UNIT = re.compile(rb"\x00{2,40}\x01([\xb9-\xff])")  # Video CDs pad with zeros.

_OGG_HEADER_BYTES = 27
_OGG_BEGINS, _OGG_ENDS = 2, 4

_BOX_HEADER_BYTES = 8
_BOX_NAME = re.compile(rb"[\x20-\x7e]{4}")
_MEDIA_BOXES = {b"moov", b"mdat", b"moof", b"mfra", b"sidx", b"styp"}

_SEGMENT = b"\x18\x53\x80\x67"
_LONGEST_ID, _LONGEST_SIZE = 4, 8

_FLV_HEADER_BYTES, _TAG_HEADER_BYTES, _TAG_TRAILER_BYTES = 13, 11, 4
_FLV_TAG_TYPES = {8, 9, 18}
_FLV_METADATA_BYTES = 1024


def boundaries(source: Source) -> Iterator[Boundary] | None:
    """Walk the recording at the start of `source`, if its format is one of ours."""
    head = source.at(0, transport.HEAD_BYTES)
    walks = {
        signatures.OGG: _ogg,
        signatures.MP4: _mp4,
        signatures.MATROSKA: _matroska,
        signatures.FLV: _flv,
        signatures.WAVPACK: _wavpack,
        signatures.PROGRAM_STREAM: _program_stream,
        any_of(_STATE_THEIR_SIZE): _sized,
    }
    for signature, walk in walks.items():
        if signature.match(head):
            return walk(source)
    if signatures.NUT.match(head) or signatures.AMR.match(head):
        return up_to(source, ALL)
    start = end_of_tags(source, 0)
    first = source.at(start, transport.HEAD_BYTES)
    if signatures.FLAC.match(first):
        return _flac(source, start)
    if transport.PACKETS.search(head):
        others = up_to(source, ALL - {signatures.TRANSPORT_STREAM})
        return heapq.merge(others, transport.boundaries(source), key=lambda boundary: boundary.position)
    if signatures.AC3.match(first):
        return _ac3(source, start)
    own = {signature for signature in FRAMES if signature.match(first)}
    return up_to(source, ALL - own, start) if own else None


def _flac(source: Source, start: int) -> Iterator[Boundary]:
    """Pass over the metadata, which may hold the header of the file that was compressed."""
    position = start + len(b"fLaC")
    while header := source.at(position, 4):
        position += 4 + int.from_bytes(header[1:])
        if header[0] & _LAST_FLAC_BLOCK:
            break
    return up_to(source, ALL, position)


def _sized(source: Source) -> Iterator[Boundary]:
    """Go by a size that may be a placeholder or out of date, or that a cut file does not reach."""
    end = containers.stated_size(source)
    if end is None:
        yield from up_to(source, CONTAINERS)
        return
    if end != source.size:
        for boundary in up_to(source, CONTAINERS):
            if boundary.position >= end:
                break
            yield boundary._replace(is_cut_off=boundary.position + containers.MISCOUNTED_BYTES < end)
        else:
            return
    yield from after(source, end, CONTAINERS | {ID3})


def _ac3(source: Source, position: int) -> Iterator[Boundary]:
    while signatures.AC3.match(header := source.at(position, frames.HEADER_BYTES)) and (size := frames.size(header)):
        position += size
        yield Boundary(position)
    yield from after(source, position, ALL - {signatures.AC3}, is_cut_off=header.startswith(b"\x0b"))


def _program_stream(source: Source) -> Iterator[Boundary]:
    position = 0
    while unit := _PS_UNIT.match(header := source.at(position, _PS_HEADER_BYTES)):
        fields = header[unit.end() :].ljust(10, b"\0")
        position += unit.end()
        if unit[1] == b"\xba":  # A pack's header, of MPEG-2 or of MPEG-1.
            position += 10 + (fields[9] & 7) if fields[0] & 0x40 else 8
        elif unit[1] != b"\xb9":  # The end code has no length.
            position += 2 + int.from_bytes(fields[:2])
        yield Boundary(position)
    yield from after(source, position, CONTAINERS, is_cut_off=header == b"\x00\x00\x01")


def _wavpack(source: Source) -> Iterator[Boundary]:
    position = done = stated = 0
    while len(header := source.at(position, _WAVPACK_HEADER.size)) == _WAVPACK_HEADER.size:
        magic, size, total, first, count, flags = _WAVPACK_HEADER.unpack(header)
        if magic != b"wvpk" or (done and not first and flags & _WAVPACK_FIRST_CHANNELS and count):
            break
        if count:
            stated, done = stated if first else total, first + count
        position += 8 + size
        yield Boundary(position)
    yield from after(source, position, is_cut_off=done < stated < _WAVPACK_UNKNOWN_SAMPLES)


def _ogg(source: Source) -> Iterator[Boundary]:
    position, flags = 0, _OGG_BEGINS
    while (page := source.at(position, _OGG_HEADER_BYTES + 255)).startswith(b"OggS") and len(page) >= _OGG_HEADER_BYTES:
        if page[5] & _OGG_BEGINS and not flags & _OGG_BEGINS:
            break
        flags, segments = page[5], page[_OGG_HEADER_BYTES - 1]
        position += _OGG_HEADER_BYTES + segments + sum(page[_OGG_HEADER_BYTES : _OGG_HEADER_BYTES + segments])
        yield Boundary(position)
    yield from after(source, position, is_cut_off=not flags & _OGG_ENDS)


def _mp4(source: Source) -> Iterator[Boundary]:
    """Go by the top-level boxes. This needs a file, as does the decoder."""
    total = source.size or 0
    previous, position, last, names = 0, 0, b"", set()
    while position < total:
        header = source.at(position, 2 * _BOX_HEADER_BYTES)
        name, size = header[4:8], int.from_bytes(header[:4])
        size = int.from_bytes(header[8:]) if size == 1 else size or total - position
        if position and (join := Boundary(position, is_join=True) if name == b"ftyp" else join_at(source, position)):
            yield join._replace(is_cut_off=last == b"moof")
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
    for boundary in up_to(source, frozenset({signatures.MP4}), position if is_cut_off else previous):
        if boundary.is_join:
            yield boundary._replace(is_cut_off=is_cut_off or boundary.position < position)
            return
    # FFmpeg refuses the whole file for half a fragment's header.
    yield Boundary(position if is_cut_off and b"moov" in names and name != b"mdat" else total, is_cut_off)


def _matroska(source: Source) -> Iterator[Boundary]:
    """Go by the segment's children, and enter those of unknown size, as live writers leave them."""
    position, stated_end = 0, None
    while position != stated_end and (header := source.at(position, _LONGEST_ID + _LONGEST_SIZE + 2)):
        if position and (join_at(source, position) or end_of_tags(source, position) > position):
            break
        id_bytes = _vint_bytes(header)
        size_bytes = _vint_bytes(header[id_bytes:])
        if id_bytes > _LONGEST_ID or size_bytes > _LONGEST_SIZE:
            yield from up_to(source, CONTAINERS, position, is_cut_off=True)
            return
        unknown = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unknown
        position += id_bytes + size_bytes
        if header.startswith(_SEGMENT):
            stated_end = position + size if 0 < size < unknown else None
        elif size != unknown:
            position += size
        yield Boundary(position)
    yield from after(source, position, is_cut_off=position < (stated_end or 0))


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
    yield from after(source, position, is_cut_off=bool(stated and position < struct.unpack(">d", stated[1])[0]))
