"""Decodes compressed audio and the sound of videos with FFmpeg's libraries."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby, tee, zip_longest
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from parakeet_cpp import _native
from parakeet_cpp.audio import mp3
from parakeet_cpp.audio.reader import Reader
from parakeet_cpp.audio.samples import BLOCK_SECONDS, CUT_OFF, DAMAGED, AudioInfo, Block
from parakeet_cpp.audio.tracks import chosen_streams, describe_others
from parakeet_cpp.errors import AudioError

# Only containers that hold their own data. Playlists and scripts would open other files and URLs.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,rm,shn,tta,voc,w64,wav,wv"
)
# Matroska and ASF state only the duration of the whole, and the sound may end before the picture.
_STATE_THEIR_DURATION = {"aiff", "flac", "mov", "nistsphere"}
_HAVE_NO_CLOCK = {"aac", "ac3", "amr", "dts", "eac3", "loas", "mp3"}
_DURATION_TOLERANCE = 0.5
_MISCOUNTED_FRAMES = 10
_CLOCK_JITTER = 0.2
_LONGEST_GAP = 3600


def _open(reader: Reader, *, to_the_end: bool) -> InputContainer:
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    if to_the_end and reader.head(4) != b"FORM":
        options["ignore_length"] = "1"
    try:
        container: InputContainer = av.open(reader, "r", container_options=options)
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        raise AudioError("not audio in a known format, or cut off before it can be read") from error
    return container


def decode(reader: Reader, info: AudioInfo, track: int | None, *, to_the_end: bool) -> Iterator[Block]:
    """Yield the sound. `to_the_end` disregards a WAV header's length."""
    mp3_frames = mp3.stated_frames(mp3.first_frame(reader))
    with _open(reader, to_the_end=to_the_end) as container:
        streams = chosen_streams(container, track)
        if track is None:
            info.other_tracks = describe_others(container, streams)
        stated = None if to_the_end else _stated_duration(container, streams[0])
        if reader.seekable() and not to_the_end:
            info.duration = stated or (container.duration or 0) / av.time_base or None
        tracks = []
        for stream, packets in zip(streams, tee(_packets(container, streams, info), len(streams)), strict=True):
            if container.format.name == "mp3":
                frames = _mp3_frames(stream, packets, info, mp3_frames)
            else:
                frames = _frames(stream, packets, info)
            if container.format.name not in _HAVE_NO_CLOCK:
                frames = _with_gaps_filled(frames, (container.start_time or 0) / av.time_base)
            tracks.append(_blocks(frames))
        done = 0.0
        try:
            for block in tracks[0] if len(tracks) == 1 else map(_side_by_side, zip_longest(*tracks)):
                done += len(block.samples) / block.rate
                yield block
        except (av.FFmpegError, ValueError) as error:
            raise AudioError(f"decoding failed after {done:.0f} s: {error}") from error
        if not done and info.damage:
            raise AudioError("the audio is damaged: none of it can be decoded")
        if stated and done < stated - _DURATION_TOLERANCE:
            info.damage = info.damage or CUT_OFF


def _side_by_side(blocks: tuple[Block | None, ...]) -> Block:
    longest = max(filter(None, blocks), key=lambda block: len(block.samples))
    samples = np.zeros((len(longest.samples), len(blocks)), np.float32)
    for channel, block in enumerate(blocks):
        if block:
            samples[: len(block.samples), channel] = block.samples[:, 0]
    return Block(samples, longest.rate)


def _stated_duration(container: InputContainer, stream: av.AudioStream) -> float | None:
    """Return the sound's duration where a header gives it. Other durations are guesses from a bit rate."""
    name = container.format.name.split(",")[0]
    if name not in _STATE_THEIR_DURATION:
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration and len(container.streams) == 1 else None


def _packets(container: InputContainer, streams: list[av.AudioStream], info: AudioInfo) -> Iterator[av.Packet[Any]]:
    try:
        # An empty packet ends the decoding, so only the one that has no time, which comes last, may pass.
        yield from (packet for packet in container.demux(tuple(streams)) if packet.size or packet.pts is None)
    except av.FFmpegError:
        info.damage = DAMAGED


def _frames(stream: av.AudioStream, packets: Iterable[av.Packet[Any]], info: AudioInfo) -> Iterator[av.AudioFrame]:
    for packet in packets:
        try:
            yield from stream.decode(packet) if packet.stream is stream else []
        except av.FFmpegError:
            info.damage = DAMAGED


def _mp3_frames(
    stream: av.AudioStream, packets: Iterator[av.Packet[Any]], info: AudioInfo, frames_due: int
) -> Iterator[av.AudioFrame]:
    """Count the frames of each joined file, and pass over the tags between them, in which FFmpeg finds false frames."""
    position, tags_end = 0, None
    for packet in packets:
        data = bytes(packet)
        if reach := mp3.end_of_tags(data):
            tags_end = max(tags_end or 0, position + reach)
        # A false frame may run on into the first true one, and spoil the next.
        is_near_tags = tags_end is not None and position < tags_end + 2 * mp3.LONGEST_FRAME
        position += len(data)
        if data and position <= (tags_end or 0):
            continue
        yield from _frames(stream, [packet], AudioInfo() if is_near_tags else info)
        frames_due -= 1
        if (stated := mp3.stated_frames(data)) or not data:  # Another file starts, or the last one ends.
            if frames_due > _MISCOUNTED_FRAMES:
                info.damage = info.damage or CUT_OFF
            frames_due = stated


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
    for (rate, _, _), run in groupby(frames, lambda frame: (frame.rate, frame.format.name, frame.layout.name)):
        block_samples = BLOCK_SECONDS * _native.checked_rate(rate)
        # One converter for the run: each keeps its last frame until the garbage collector comes.
        fifo, converter = av.AudioFifo(), av.AudioResampler("flt")
        for frame in run:
            frame.pts, frame.time_base = None, Fraction(1, rate)
            fifo.write(frame)
            while joined := fifo.read(block_samples):
                yield _block(converter, joined)
        if joined := fifo.read():
            yield _block(converter, joined)


def _block(converter: av.AudioResampler, frame: av.AudioFrame) -> Block:
    (floats,) = converter.resample(frame)
    return Block(floats.to_ndarray().astype(np.float32, copy=False).reshape(frame.samples, -1), frame.rate)
