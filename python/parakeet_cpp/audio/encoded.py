"""Chooses the decoder that reads all of a file.

libsndfile starts fast, reads every flavour of PCM, and is what NeMo uses. But it believes headers and stops at the
first damage, so FFmpeg takes over wherever that would lose speech.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import BinaryIO

from parakeet_cpp import _native
from parakeet_cpp.audio import containers
from parakeet_cpp.audio.links import Link, links, needs_file
from parakeet_cpp.audio.reader import Reader
from parakeet_cpp.audio.samples import BLOCK_SECONDS, CUT_OFF, DAMAGED, AudioInfo, Block
from parakeet_cpp.errors import AudioError

_LIBSNDFILE_MAGIC = {b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"NIST", b"fLaC", b"OggS", b".snd", b"caff"}
_TAG_BYTES = 4096  # Taggers append this much to a file without telling its header.
_UNKNOWN_FRAMES = 1 << 62


def decode(file: BinaryIO, info: AudioInfo, track: int | None = None) -> Iterator[Block]:
    """Yield all the audio of an encoded file. Its name plays no part."""
    reader = Reader(file)
    head = reader.head(8)
    if not head:
        raise AudioError("the file is empty")
    info.is_pipe = not (reader.seekable() or needs_file(head))
    with closing(_chain(reader, info, track)) as blocks:
        while True:
            with reader.guarded():
                block = next(blocks, None)
            if block is None:
                return
            yield block


def _chain(reader: Reader, info: AudioInfo, track: int | None) -> Generator[Block]:
    read: list[Link] = []
    failed: list[tuple[Link, AudioError]] = []
    for link in links(reader):
        own = info if link.is_whole_file else AudioInfo()
        try:
            yield from _stream(reader, own, track)
        except AudioError as error:
            failed.append((link, error))
            if read:  # Otherwise the error must not wait for the end of a pipe, which may never come.
                reader.skip_to_end()
        else:
            read.append(link)
        info.damage, info.other_tracks = own.damage or info.damage, own.other_tracks or info.other_tracks
    if not read:
        raise failed[-1][1]
    if failed:
        lost, total = sum(link.size for link, _ in failed), sum(link.size for link in read)
        info.damage = (
            f"the file joins several recordings, and {lost:,} of its {lost + total:,} bytes were not read"
            f" ({failed[0][1]}); transcribing the rest"
        )
    elif any(link.is_cut_off for link in read):
        info.damage = info.damage or CUT_OFF


def _stream(reader: Reader, info: AudioInfo, track: int | None) -> Iterator[Block]:
    size_field = containers.unfinished_samples(reader, _TAG_BYTES)
    done: float | None = 0.0
    if size_field and reader.head(4) == b"FORM":
        reader.patch(4, b"\x7f\xff\xff\xfe")
        reader.patch(size_field, b"\x7f\xf0\x00\x00")
    if reader.seekable() and reader.head(4) in _LIBSNDFILE_MAGIC and not size_field and not track:
        done = yield from _libsndfile(reader, info)
    if done is not None:
        yield from _ffmpeg(reader, info, track, done, to_the_end=bool(size_field))
    reader.skip_to_end()


def _libsndfile(reader: Reader, info: AudioInfo) -> Generator[Block, None, float | None]:
    """Return None after a whole file, or else how many seconds were read."""
    import soundfile

    reader.seek(0)
    descriptor = reader.duplicate_descriptor()
    done, rate = 0, 1
    try:
        # It owns the descriptor, because libsndfile 1.2.0 closes even a borrowed one when the open fails.
        with soundfile.SoundFile(reader if descriptor is None else descriptor, closefd=True) as file:
            rate = _native.checked_rate(file.samplerate)
            info.duration = file.frames / rate if file.frames < _UNKNOWN_FRAMES else None
            while len(samples := file.read(BLOCK_SECONDS * rate, "float32", always_2d=True)):
                done += len(samples)
                yield Block(samples, rate)
            if done == file.frames > 0:
                return None
    except soundfile.SoundFileError:
        if done and info.duration:
            info.damage = DAMAGED
    return done / rate


def _ffmpeg(reader: Reader, info: AudioInfo, track: int | None, skip: float, *, to_the_end: bool) -> Iterator[Block]:
    from parakeet_cpp.audio import ffmpeg

    reader.seek(0)
    for block in ffmpeg.decode(reader, info, track, to_the_end=to_the_end):
        skipped = min(len(block.samples), round(skip * block.rate))
        skip = max(0.0, skip - skipped / block.rate)
        if skipped < len(block.samples):
            yield Block(block.samples[skipped:], block.rate)
