"""The sizes of frames in streams that have no container: MP2, MP3, AAC and AC-3."""

from parakeet_cpp.audio import signatures

HEADER_BYTES = 6

_AC3_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 576, 640)
_AC3_RATES = (48000, 44100, 32000)
_LAST_PLAIN_AC3_VERSION = 10
_MPEG1_RATES = (44100, 48000, 32000)
_MPEG1_LAYER2_KILOBITS = (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384)
_MPEG2_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)


def size(header: bytes) -> int:
    """Return the bytes of the frame that starts so, or 0 if none does."""
    try:
        if signatures.AC3.match(header):
            return _ac3_size(header)
        if signatures.MPEG_AUDIO.match(header):
            return _mpeg_size(header)
    except IndexError:  # A reserved code.
        return 0
    return int.from_bytes(header[3:6]) >> 5 & 0x1FFF if signatures.ADTS.match(header) else 0


def _ac3_size(header: bytes) -> int:
    if header[5] >> 3 > _LAST_PLAIN_AC3_VERSION:
        return 2 * ((int.from_bytes(header[2:4]) & 0x7FF) + 1)
    words, fraction = divmod(96000 * _AC3_KILOBITS[header[4] >> 1 & 31], _AC3_RATES[header[4] >> 6])
    return 2 * (words + (header[4] & 1 if fraction else 0))


def _mpeg_size(header: bytes) -> int:
    is_mpeg1, is_layer3 = header[1] & 0x08, header[1] & 0x02
    rate = _MPEG1_RATES[header[2] >> 2 & 3] // (1 if is_mpeg1 else 2 if header[1] & 0x10 else 4)
    kilobits = (_AC3_KILOBITS if is_layer3 else _MPEG1_LAYER2_KILOBITS) if is_mpeg1 else _MPEG2_KILOBITS
    samples = 576 if is_layer3 and not is_mpeg1 else 1152
    return 125 * samples * kilobits[(header[2] >> 4) - 1] // rate + (header[2] >> 1 & 1)
