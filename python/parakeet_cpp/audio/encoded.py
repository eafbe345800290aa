"""Chooses the decoder that reads all of a file.

libsndfile starts fast, reads every flavour of PCM, and is what NeMo uses. But it believes headers and stops at the
first damage or the end of the first Ogg stream, so FFmpeg takes over wherever that would lose speech.
"""

import io
import shutil
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from parakeet_cpp.audio.samples import BLOCK_SECONDS, Block, checked_rate
from parakeet_cpp.errors import AudioError

CUT_OFF = "the recording is cut off; transcribing what is there"
DAMAGED = "the recording is damaged or cut off; transcribing what can be decoded"

_HEAD_BYTES = 1024
_LIBSNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"NIST", b"fLaC", b"OggS", b".snd", b"caff")
# Writers that cannot go back leave a size near 2**31 or 2**32.
_PLACEHOLDER_SIZES = range(0x7F000000, 1 << 33)
_MISCOUNTED_BYTES = 64
_TAG_BYTES = 4096
_TRAILER_BYTES = 1 << 16
_OGG_END_OF_STREAM = 4
_OGG_SERIAL = slice(14, 18)
_UNKNOWN_FRAMES = 1 << 62


@dataclass
class Findings:
    """What decoding has learnt about a file so far."""

    duration: float | None = None
    damage: str | None = None
    is_pipe: bool = False


class Reader:
    """A nameless view of a stream from its present position, since FFmpeg would take hints from a name."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._read = getattr(file, "read1", file.read)
        self._origin = file.tell() if getattr(file, "seekable", bool)() else None
        self._unread = b""
        self.delivered = 0

    def peek(self, size: int) -> bytes:
        """Return the first bytes, and leave them to be read."""
        while len(self._unread) < size and (more := self._read(size - len(self._unread))):
            self._unread += more
        return self._unread

    def read(self, size: int) -> bytes:
        """Return at most `size` bytes. A pipe returns what it has."""
        data, self._unread = self._unread[:size], self._unread[size:]
        if not data:
            data = self._file.read(size) if self.seekable() else self._read(size)
        self.delivered += len(data)
        return data

    def seekable(self) -> bool:
        """Tell a file from a pipe."""
        return self._origin is not None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move within a file."""
        self._unread = b""
        self._file.seek(max(0, offset + (self._origin or 0)) if whence == io.SEEK_SET else offset, whence)
        return self.tell()

    def tell(self) -> int:
        """Return the position within a file."""
        return self._file.tell() - (self._origin or 0)

    def descriptor(self) -> int | None:
        """Return a descriptor that C code can read in place of this object."""
        return self._file.fileno() if isinstance(self._file, io.FileIO) and self._origin == 0 else None


def decode(file: BinaryIO, findings: Findings) -> Iterator[Block]:
    """Yield all the audio of an encoded file. Its name plays no part."""
    reader = Reader(file)
    head = reader.peek(_HEAD_BYTES)
    if not head:
        raise AudioError("the file is empty")
    if reader.seekable():
        yield from _decode_file(reader, head, findings)
    elif head[4:8] == b"ftyp" or head.startswith(b"RIFX"):
        # An MP4's index may come last, and only libsndfile reads big-endian WAV.
        with tempfile.TemporaryFile() as copy:
            copy.write(head)
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield from decode(copy, findings)
    else:
        findings.is_pipe = True
        yield from _ffmpeg(reader, findings, to_the_end=_is_open_ended_wav(head))
        if reader.delivered < (_stated_size(head) or 0) - _TRAILER_BYTES:
            findings.damage = CUT_OFF


def _stated_size(head: bytes) -> int | None:
    """Return the file's size by its header, in the formats whose decoders silently make do with less."""
    if head.startswith(b"RF64"):
        return int.from_bytes(head[20:28], "little") + 8
    size = int.from_bytes(head[4:8], "little" if head.startswith(b"RIFF") else "big") + 8
    return size if head.startswith((b"RIFF", b"RIFX", b"FORM")) and size not in _PLACEHOLDER_SIZES else None


def _is_open_ended_wav(head: bytes) -> bool:
    """Tell whether the header promises nothing after the samples, so that all that follows is more of them."""
    if not head.startswith(b"RIFF"):
        return False
    start = head.find(b"data") + 8
    return start + int.from_bytes(head[start - 4 : start], "little") + 1 >= (_stated_size(head) or 0)


def _decode_file(reader: Reader, head: bytes, findings: Findings) -> Iterator[Block]:
    size, stated = reader.seek(0, io.SEEK_END), _stated_size(head)
    if stated and size < stated - _MISCOUNTED_BYTES:
        findings.damage = CUT_OFF
    # A recorder that was killed, or that passed 4 GB, leaves a size that is too small.
    outgrew_header = _is_open_ended_wav(head) and size > int.from_bytes(head[4:8], "little") + _TAG_BYTES
    chained = head.startswith(b"OggS") and _is_chained(reader, head, size, findings)
    done: float | None = 0.0
    if head.startswith(_LIBSNDFILE_MAGIC) and not outgrew_header and not chained:
        done = yield from _libsndfile(reader, findings)
    if done is not None:
        reader.seek(0)
        yield from _ffmpeg(reader, findings, skip=done, to_the_end=outgrew_header)


def _is_chained(reader: Reader, head: bytes, size: int, findings: Findings) -> bool:
    """Compare the serial numbers of the first and the last Ogg page."""
    reader.seek(max(0, size - _TRAILER_BYTES))
    tail = reader.read(_TRAILER_BYTES)
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_SERIAL.stop or not page[5] & _OGG_END_OF_STREAM:
        findings.damage = CUT_OFF
    return page[_OGG_SERIAL] != head[_OGG_SERIAL]


def _libsndfile(reader: Reader, findings: Findings) -> Generator[Block, None, float | None]:
    """Return None after a whole file, or else how many seconds were read."""
    import soundfile

    reader.seek(0)
    descriptor = reader.descriptor()
    done, rate = 0, 1
    try:
        with soundfile.SoundFile(reader if descriptor is None else descriptor, closefd=False) as file:
            rate = checked_rate(file.samplerate)
            findings.duration = file.frames / rate if file.frames < _UNKNOWN_FRAMES else None
            while len(samples := file.read(BLOCK_SECONDS * rate, "float32", always_2d=True)):
                done += len(samples)
                yield Block(samples, rate)
            if done == file.frames > 0:
                return None
    except soundfile.SoundFileError:
        if done and findings.duration:
            findings.damage = DAMAGED
    return done / rate


def _ffmpeg(reader: Reader, findings: Findings, *, skip: float = 0.0, to_the_end: bool) -> Iterator[Block]:
    from parakeet_cpp.audio import ffmpeg

    for block in ffmpeg.decode(reader, findings, to_the_end=to_the_end):
        skipped = min(len(block.samples), round(skip * block.rate))
        skip = max(0.0, skip - skipped / block.rate)
        if skipped < len(block.samples):
            yield Block(block.samples[skipped:], block.rate)
