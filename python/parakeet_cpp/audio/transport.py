"""Finds where an MPEG transport stream goes over to other streams. FFmpeg would keep to those that it saw first."""

import re
import zlib
from collections.abc import Iterable, Iterator

HEAD_BYTES = 1024
# A recording may begin in mid-packet, and M2TS puts a time before each.
PACKETS = re.compile(rb"(?:\x47.{187}){4}|(?:\x47.{191}){4}", re.DOTALL)
# A packet that starts the table of programmes, or that of one programme's streams.
TABLE = re.compile(rb"\x47(?P<id>[\x40-\x5f].)[\x10-\x1f]\x00(?=(?P<table>[\x00\x02]\xb0.{181}))", re.DOTALL)

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))  # MPEG's checksum is zlib's in a mirror.
_INTACT = 0xFFFFFFFF


def changes(packets: Iterable[tuple[int, re.Match[bytes]]]) -> Iterator[int]:
    """Yield the position of each table that lacks an entry which it first had. Entries that are added do no harm."""
    first: dict[bytes, set[bytes]] = {}
    for position, packet in packets:
        table = packet["table"][: 3 + packet["table"][2]]
        if zlib.crc32(table.translate(_MIRRORED)) != _INTACT:
            continue
        # Programmes may share a packet id, and the table of programmes may come in sections.
        name = packet["id"] + (table[3:5] if table[0] else table[6:7])
        entries = set(_entries(table[:-4]))
        if not first.setdefault(name, entries) <= entries:
            first = {name: entries}
            yield position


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
