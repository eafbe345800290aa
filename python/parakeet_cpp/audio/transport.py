"""Finds where an MPEG transport stream is cut off, or goes over to other streams, which FFmpeg would ignore."""

import re
import zlib
from collections.abc import Iterator

from parakeet_cpp.audio.scanning import Boundary, Source, scan

HEAD_BYTES = 1024
# A recording may begin in mid-packet, and M2TS puts a time before each.
PACKETS = re.compile(rb"(?:\x47.{187}){4}|(?:\x47.{191}){4}", re.DOTALL)
# A packet that starts the table of programmes, or that of one programme's streams.
_TABLE = re.compile(rb"\x47(?P<id>[\x40-\x5f].)[\x10-\x1f]\x00(?=(?P<table>[\x00\x02]\xb0.{181}))", re.DOTALL)

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))  # MPEG's checksum is zlib's in a mirror.
_INTACT = 0xFFFFFFFF
_PACKET_BYTES = 188
_TAIL_BYTES = 1 << 17
_PES_HEADER_BYTES = 6


def boundaries(source: Source) -> Iterator[Boundary]:
    """Go as far as a table that lacks an entry which it first had. Entries that are added do no harm."""
    first: dict[bytes, set[bytes]] = {}
    position, tail = 0, b""
    for position, found in scan(source, _TABLE.finditer):
        if isinstance(found, bytes):
            tail = (tail + found[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            yield Boundary(position)
            continue
        table = found["table"][: 3 + found["table"][2]]
        if zlib.crc32(table.translate(_MIRRORED)) != _INTACT:
            continue
        # Programmes may share a packet id, and the table of programmes may come in sections.
        name = found["id"] + (table[3:5] if table[0] else table[6:7])
        entries = set(_entries(table[:-4]))
        if not first.setdefault(name, entries) <= entries:
            yield Boundary(position, is_join=True)
    yield Boundary(position, _is_cut_off(tail))


def _is_cut_off(tail: bytes) -> bool:
    """Tell whether the end falls within a packet, or within a PES packet that states its length."""
    missing: dict[int, int] = {}
    for packet in _packets(tail):
        if len(packet) < _PACKET_BYTES:
            return True
        stream = int.from_bytes(packet[1:3]) & 0x1FFF
        starts_pes, has_adaptation_field = packet[1] & 0x40, packet[3] & 0x20
        payload = packet[5 + packet[4] :] if has_adaptation_field else packet[4:]
        if starts_pes:
            is_clear = payload.startswith(b"\x00\x00\x01")
            missing[stream] = _PES_HEADER_BYTES + int.from_bytes(payload[4:6]) if is_clear else 0
        missing[stream] = missing.get(stream, 0) - len(payload)
    return any(size > 0 for size in missing.values())


def _packets(data: bytes) -> Iterator[bytes]:
    position = 0
    while run := PACKETS.search(data, position):
        position = run.start()
        while data.startswith(b"\x47", position):
            yield data[position : position + _PACKET_BYTES]
            position += len(run[0]) // 4


def _entries(table: bytes) -> Iterator[bytes]:
    """Yield each programme's number and packet id, or each stream's codec and packet id."""
    if not table[0]:
        yield from (table[offset : offset + 4] for offset in range(8, len(table), 4))
        return
    offset = 12 + _length_at(table, 10)
    while offset < len(table):
        yield table[offset : offset + 3]
        offset += 5 + _length_at(table, offset + 3)


def _length_at(table: bytes, offset: int) -> int:
    return int.from_bytes(table[offset : offset + 2], "big") & 0xFFF
