"""Decodes compressed audio and the sound of videos with FFmpeg's libraries."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby

import av
import numpy as np
from av.container import InputContainer

from parakeet_cpp.audio.encoded import CUT_OFF, DAMAGED, Findings, Reader
from parakeet_cpp.audio.samples import BLOCK_SECONDS, Block, checked_rate
from parakeet_cpp.errors import AudioError

# Only containers that hold their own data. Playlists and scripts would open other files and URLs.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,rm,shn,tta,voc,w64,wav,wv"
)
_STATE_THEIR_DURATION = {"aiff", "asf", "flac", "matroska", "mov", "nistsphere"}
_DURATION_TOLERANCE = 0.5
_CLOCK_JITTER = 0.2
_LONGEST_GAP = 3600


def decode(reader: Reader, findings: Findings, *, to_the_end: bool) -> Iterator[Block]:
    """Yield the default audio stream. `to_the_end` disregards a WAV header's length."""
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none", "ignore_length": str(int(to_the_end))}
    try:
        container = av.open(reader, "r", container_options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        raise AudioError("not audio in a known format, or cut off before it can be read") from error
    with container:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            raise AudioError("it has no audio stream that can be decoded")
        stated = _stated_duration(container, stream)
        if reader.seekable() and not to_the_end:
            findings.duration = stated or (container.duration or 0) / av.time_base or None
        done = 0.0
        start = (container.start_time or 0) / av.time_base
        for block in _blocks(_with_gaps_filled(_frames(container, stream, findings), start)):
            done += len(block.samples) / block.rate
            yield block
        if not done and findings.damage:
            raise AudioError("the audio is damaged: none of it can be decoded")
        if stated and done < stated - _DURATION_TOLERANCE:
            findings.damage = findings.damage or CUT_OFF


def _stated_duration(container: InputContainer, stream: av.AudioStream) -> float | None:
    """Return the sound's duration where a header gives it. Other durations are guesses from a bit rate."""
    name = container.format.name.split(",")[0]
    if name not in _STATE_THEIR_DURATION and not (name == "mp3" and stream.start_time):
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration and len(container.streams) == 1 else None


def _frames(container: InputContainer, stream: av.AudioStream, findings: Findings) -> Iterator[av.AudioFrame]:
    try:
        for packet in container.demux(stream):
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                findings.damage = DAMAGED
    except av.FFmpegError:
        findings.damage = DAMAGED


def _with_gaps_filled(frames: Iterator[av.AudioFrame], clock: float) -> Iterator[av.AudioFrame]:
    """Keep times true to the picture where the sound starts late, pauses or was lost."""
    for frame in frames:
        time = clock if frame.time is None else frame.time
        if _CLOCK_JITTER < time - clock < _LONGEST_GAP:
            for left in range(round((time - clock) * frame.rate), 0, -frame.rate):
                silence = av.AudioFrame.from_ndarray(np.zeros((1, min(left, frame.rate)), np.float32), "flt", "mono")
                silence.rate = frame.rate
                yield from av.AudioResampler(frame.format, frame.layout).resample(silence)
        clock = (clock if abs(time - clock) <= _CLOCK_JITTER else time) + frame.samples / frame.rate
        yield frame


def _blocks(frames: Iterator[av.AudioFrame]) -> Iterator[Block]:
    """Join the codec's short frames, because each block costs several calls into NumPy."""
    for (rate, _, _), run in groupby(frames, lambda frame: (frame.rate, frame.format.name, frame.layout.nb_channels)):
        block_samples = BLOCK_SECONDS * checked_rate(rate)
        fifo = av.AudioFifo()
        for frame in run:
            frame.pts, frame.time_base = None, Fraction(1, rate)
            fifo.write(frame)
            while joined := fifo.read(block_samples):
                yield _block(joined)
        if joined := fifo.read():
            yield _block(joined)


def _block(frame: av.AudioFrame) -> Block:
    (floats,) = av.AudioResampler("flt").resample(frame)
    return Block(floats.to_ndarray().reshape(frame.samples, -1), frame.rate)
