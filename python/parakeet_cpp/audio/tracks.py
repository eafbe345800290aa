"""Chooses among a container's audio tracks."""

import av
from av.container import InputContainer

from parakeet_cpp.audio.samples import check_track
from parakeet_cpp.errors import AudioError

_MOST_NAMED = 8
_LONGEST_LABEL = 40
_LOWEST_FLV_RATE = 5512


def chosen_streams(container: InputContainer, track: int | None) -> list[av.AudioStream]:
    """Take that track, or else the default. Cameras store each channel as a mono track, and those belong together."""
    streams = container.streams.audio
    if track is not None and streams:
        check_track(track, len(streams))
        if streams[track].codec_context is None:
            raise AudioError(f"track {track} is in a format that cannot be decoded")
        return [streams[track]]
    # FFmpeg does not rank a stream whose sound starts after the part that it probes.
    best = container.streams.best("audio") or next(iter(streams), None)
    if not isinstance(best, av.AudioStream) or best.codec_context is None:
        raise AudioError("it has no audio stream that can be decoded")
    mono = (1, best.codec_context.rate, best.language)
    siblings = [
        stream
        for stream in streams
        if stream.codec_context and (stream.codec_context.channels, stream.codec_context.rate, stream.language) == mono
    ]
    return siblings if best.codec_context.channels == 1 else [best]


def describe_others(container: InputContainer, chosen: list[av.AudioStream]) -> str | None:
    """Say which tracks are left out, if any are."""
    taken = {stream.index for stream in chosen}
    others = [
        _label(track, stream)
        for track, stream in enumerate(container.streams.audio)
        if stream.index not in taken and not _is_stump(container, stream)
    ]
    if not others:
        return None
    listed = ", ".join(others[:_MOST_NAMED]) + (
        f" and {len(others) - _MOST_NAMED} more" if others[_MOST_NAMED:] else ""
    )
    return f"only the default audio track is transcribed; `track` chooses among the others: {listed}"


def _is_stump(container: InputContainer, stream: av.AudioStream) -> bool:
    """FFmpeg reads the header of a cut-off FLV packet as zeros, and so as a new stream at FLV's lowest rate."""
    return container.format.name == "flv" and getattr(stream.codec_context, "rate", 0) == _LOWEST_FLV_RATE


def _label(track: int, stream: av.AudioStream) -> str:
    tags = [tag for tag in (stream.language, stream.metadata.get("title")) if tag and tag != "und"]
    return f"{track} ({' '.join(tags)[:_LONGEST_LABEL]!r})" if tags else str(track)
