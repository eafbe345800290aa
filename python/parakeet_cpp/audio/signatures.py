"""The bytes with which each format starts. Most are too long to occur by chance within sound."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

type Signature = re.Pattern[bytes]

_ONE_BYTE = re.compile(rb"\\x..|\\.|\[[^]]*\]|.")
_BYTES_PER_CANDIDATE = 64  # With fewer, as in silence, trying each is slower than a plain search.


def _signature(pattern: bytes) -> Signature:
    return re.compile(pattern, re.DOTALL)


@cache
def any_of(signatures: frozenset[Signature]) -> Signature:
    """Combine signatures for one search."""
    return _signature(b"|".join(signature.pattern for signature in signatures))


@cache
def _first_pairs(signatures: frozenset[Signature]) -> NDArray[np.bool]:
    """Mark the two bytes that each can start with, as a big-endian number. Its pattern must spell those out."""
    table = np.zeros((256, 256), bool)
    for signature in signatures:
        first, second = (
            list(b"".join(_signature(part).findall(bytes(range(256)))))
            for part in _ONE_BYTE.findall(signature.pattern)[:2]
        )
        table[np.ix_(first, second)] = True
    return table.ravel()


def search(signatures: frozenset[Signature], data: bytes) -> Iterator[re.Match[bytes]]:
    """Yield the matches of any. `re` alone tries every alternative at every byte, which delays a large file."""
    pattern, pairs = any_of(signatures), np.ndarray(max(0, len(data) - 1), ">u2", data, strides=1)
    candidates = np.flatnonzero(_first_pairs(signatures).take(pairs))
    if len(candidates) * _BYTES_PER_CANDIDATE > len(data):
        return pattern.finditer(data)
    return filter(None, (pattern.match(data, start) for start in candidates.tolist()))


AIFF = _signature(rb"FORM.{4}AIF[FC]")
AMR = _signature(rb"#!AMR(?:-WB)?\n")
ASF = _signature(rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11")
AU = _signature(rb"\.snd\x00\x00.{6}\x00\x00\x00[\x01-\x1b]")
CAF = _signature(rb"caff\x00\x01\x00\x00desc")
FLAC = _signature(rb"fLaC[\x00\x80]\x00\x00\x22")
FLV = _signature(rb"FLV\x01.\x00\x00\x00\x09")
MATROSKA = _signature(rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86\xf7]")
MP4 = _signature(rb"\x00\x00\x00[\x10-\xff]ftyp")
NUT = _signature(rb"nut/multimedia container\x00")
OGG = _signature(rb"OggS\x00\x02")
RIFF = _signature(rb"R[IF](?:(?<=I)F[FX]|(?<=F)64).{4}(?:WAVE|AVI )")
SPHERE = _signature(rb"NIST_1A\n *\d+\n")
W64 = _signature(rb"riff\x2e\x91\xcf\x11\xa5\xd6")
WAVPACK = _signature(rb"wvpk.{4}[\x02-\x10]\x04.{6}\x00\x00\x00\x00")
CONTAINERS = frozenset({AIFF, AMR, ASF, AU, CAF, FLAC, FLV, MATROSKA, MP4, NUT, OGG, RIFF, SPHERE, W64, WAVPACK})

# These recur throughout a recording, and may lie within a container.
PROGRAM_STREAM = _signature(rb"\x00\x00\x01\xba[\x21-\x7f].{7,16}\x00\x00\x01[\xbb-\xef]")
TRANSPORT_STREAM = _signature(rb"\x47\x40(?:\x00[\x10-\x1f]\x00\x00\xb0|\x11[\x10-\x1f]\x00\x42\xf0)")
ID3 = _signature(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}")

# Headers of frames, which do occur by chance.
AC3 = _signature(rb"\x0b\x77.{3}[\x20-\x87]")
ADTS = _signature(rb"\xff[\xf0\xf1\xf8\xf9][\x40-\x73].{3}")
MPEG_AUDIO = _signature(rb"\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd][\x10-\xeb].{3}")
FRAMES = frozenset({AC3, ADTS, MPEG_AUDIO})

ALL = CONTAINERS | FRAMES | {PROGRAM_STREAM, TRANSPORT_STREAM, ID3}

# Expected only right at another recording's end: M2TS, DTS, Monkey's Audio, Musepack, MXF, RealMedia, TTA and VOC.
UNSEARCHED = _signature(
    rb".{4}" + TRANSPORT_STREAM.pattern + rb"|\x7f\xfe\x80\x01|MAC .\x0f|MPCKSH"
    rb"|\x06\x0e\x2b\x34\x02\x05|\.RMF\x00|TTA1|Creative Voice File"
)
