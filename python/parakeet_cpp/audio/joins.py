"""Finds where another recording starts, whatever its format."""

import re
from collections.abc import Iterator
from functools import partial

from parakeet_cpp.audio import frames, mp3
from parakeet_cpp.audio.scanning import Boundary, Source, scan
from parakeet_cpp.audio.signatures import ALL, CONTAINERS, FRAMES, ID3, UNSEARCHED, Signature, any_of, search

_HEAD_BYTES = 32
_MOST_TAGS = 16
_ID3V1_BYTES = 128
_APE_HEADER_BYTES = 32
# A run of frames this long is neither chance nor one packet of a container.
_LEAST_FRAMES, _LEAST_RUN_BYTES = 8, 4096


def join_at(source: Source, position: int, signatures: frozenset[Signature] = ALL | {UNSEARCHED}) -> Boundary | None:
    """Return a join if only tags lie between `position` and the start of a recording."""
    start = end_of_tags(source, position)
    head = source.at(start, _HEAD_BYTES)
    if not any_of(signatures).match(head) or (any_of(FRAMES).match(head) and not _is_run_of_frames(source, start)):
        return None
    return Boundary(position, is_join=True, tag_bytes=start - position)


def after(
    source: Source, end: int, signatures: frozenset[Signature] = ALL, *, is_cut_off: bool = False
) -> Iterator[Boundary]:
    """Go on from where a recording's structure ends. Past anything but tags, only `signatures` start another."""
    if join := join_at(source, end):
        yield join._replace(is_cut_off=is_cut_off)
    elif not source.at(end_of_tags(source, end), 1):
        yield Boundary(end, is_cut_off)
    else:
        yield from up_to(source, CONTAINERS if is_cut_off else signatures, end, is_cut_off=is_cut_off)


def up_to(
    source: Source, signatures: frozenset[Signature], start: int = 0, *, is_cut_off: bool = False
) -> Iterator[Boundary]:
    """Pass over bytes of no known structure, as far as the start of another recording."""
    yield Boundary(start, is_cut_off)
    for position, found in scan(source, partial(search, signatures), start):
        join = position and isinstance(found, re.Match) and join_at(source, position, signatures)
        yield (join or Boundary(position))._replace(is_cut_off=is_cut_off)


def end_of_tags(source: Source, position: int) -> int:
    """Pass over any ID3 and APE tags."""
    for _ in range(_MOST_TAGS):
        head = source.at(position, _HEAD_BYTES)
        if ID3.match(head):
            position += mp3.id3_size(head)
        elif head.startswith(b"APETAGEX"):
            position += _APE_HEADER_BYTES + int.from_bytes(head[12:16], "little")
        elif head.startswith(b"TAG"):
            position += _ID3V1_BYTES
        else:
            break
    return position


def _is_run_of_frames(source: Source, start: int) -> bool:
    position, count, sync = start, 0, source.at(start, 2)
    while count < _LEAST_FRAMES or position < start + _LEAST_RUN_BYTES:
        header = source.at(position, frames.HEADER_BYTES)
        if not (header.startswith(sync) and (size := frames.size(header))):
            return not header and count >= _LEAST_FRAMES
        position, count = position + size, count + 1
    return True
