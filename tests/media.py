"""Encodes test audio."""

import io
from fractions import Fraction

import av
import numpy as np
import soundfile

from tiny import RATE


def wav(samples, rate=RATE, subtype="FLOAT", kind="WAV", **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=kind, **options)
    return file.getvalue()


def encoded(samples, container, codec, rate=RATE, *, layout="mono", picture=False, sound=True, delay=0, **options):
    file = io.BytesIO()
    with av.open(file, "w", container, options) as output:
        if picture:
            video = output.add_stream("mpeg4", 1, width=16, height=16)
        if sound:
            audio = output.add_stream(codec, rate, layout=layout, bit_rate=48000)
        if picture:
            output.mux([*video.encode(av.VideoFrame(16, 16, "yuv420p")), *video.encode(None)])
        if sound:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "flt", layout)
            frame.rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), delay * RATE
            output.mux([*audio.encode(frame), *audio.encode(None)])
    return file.getvalue()


def film(samples, container, codec, video_codec, rate=RATE, *, delay=0, overrun=0, **options):
    """The picture starts `delay` seconds before the sound, and goes on for `overrun` after it."""
    file, pixels = io.BytesIO(), np.random.default_rng(0)
    with av.open(file, "w", container, {"max_interleave_delta": "0", **options}) as output:
        video = output.add_stream(video_codec, 5, width=32, height=32, gop_size=5)
        audio = output.add_stream(codec, rate, layout="mono", bit_rate=32000)
        for index in range(5 * (delay + len(samples) // RATE + overrun)):
            picture = av.VideoFrame.from_ndarray(pixels.integers(256, size=(32, 32, 3), dtype=np.uint8))
            picture.pts = index
            output.mux(video.encode(picture))
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), delay * RATE
        output.mux([*audio.encode(frame), *audio.encode(None), *video.encode(None)])
    return file.getvalue()


class Pipe(io.RawIOBase):
    """Cannot seek, and gives little at a time."""

    def __init__(self, data):
        self.source = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.source.readinto(memoryview(buffer)[:4099])
