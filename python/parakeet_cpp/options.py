"""The keywords that every way of transcribing takes."""

import os
from dataclasses import dataclass
from numbers import Real
from typing import TypedDict, cast

from parakeet_cpp import _native
from parakeet_cpp.audio import Audio, Recording
from parakeet_cpp.errors import OptionError
from parakeet_cpp.hotwords import Hotwords, automaton, warn_of_unspellable, weighted
from parakeet_cpp.pipeline import Job, Progress

_LARGEST_NUMBER = 2**30


class OptionsDict(TypedDict, total=False):
    """`Options` as keywords, for type checkers."""

    channel: int | None
    language: str | None
    hotwords: Hotwords
    beam_size: int
    decoder: str | None
    single_pass: bool
    attention_context: int | None
    progress: Progress | None


@dataclass(frozen=True)
class Options:
    """How to transcribe.

    Attributes:
        sample_rate: The rate of an array. Encoded files state their own.
        channel: One channel, counted from 0. None mixes them all.
        language: A code, a locale or a name, such as `pl`, `pl-PL` or `Polish`. None lets the model choose.
        hotwords: Phrases to listen for, a mapping of phrase to weight, or the `Path` of a file of them.
        beam_size: How many readings the search keeps.
        decoder: `tdt`, `rnnt` or `ctc`, for a model with two heads.
        single_pass: NeMo's computation and nothing else, in memory that grows with the length.
        attention_context: Encoder frames that attention sees on each side. `PARAKEET_ATT_CONTEXT` replaces None.
        progress: Called with the seconds done and the total, which is None while unknown.
    """

    sample_rate: int = 16000
    channel: int | None = None
    language: str | None = None
    hotwords: Hotwords = ()
    beam_size: int = 1
    decoder: str | None = None
    single_pass: bool = False
    attention_context: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "hotwords", weighted(self.hotwords))

    def context(self) -> int | None:
        """Return the attention context in force."""
        name, value = "attention_context", str(self.attention_context)
        if self.attention_context is None:
            name, value = "PARAKEET_ATT_CONTEXT", os.environ.get("PARAKEET_ATT_CONTEXT", "").strip()
        if value and not (value.isdecimal() and int(value) > 0):
            raise OptionError(f"{name} is {value}, but must be a whole number of frames, at least 1")
        return min(int(value), _LARGEST_NUMBER) if value else None

    def transcriber(self, engine: _native.Engine, rules: _native.WindowRules | None = None) -> _native.Transcriber:
        """Start a pipeline with these options."""
        transcriber = _native.Transcriber(
            engine, self._request(engine), self.single_pass, rules or _native.WindowRules()
        )
        warn_of_unspellable(transcriber.unspellable)
        return transcriber

    def stream(self, engine: _native.Engine, chunk_ms: int | None) -> _native.Stream:
        """Start a live one."""
        stream = _native.Stream(
            engine, self._request(engine), chunk_ms if chunk_ms is None else whole("chunk_ms", chunk_ms)
        )
        warn_of_unspellable(stream.unspellable)
        return stream

    def job(self, audio: Audio) -> Job:
        """Prepare one recording for such a pipeline."""
        return Job(Recording(audio, self.sample_rate, self.channel), progress=self.progress)

    def _request(self, engine: _native.Engine) -> _native.Request:
        decoder, language = (str(name or "").encode(errors="replace").strip() for name in (self.decoder, self.language))
        phrases = automaton(cast("dict[str, float]", self.hotwords), engine)
        return _native.Request(decoder.lower(), language, phrases, whole("beam_size", self.beam_size), self.context())


def whole(name: str, value: float) -> int:
    """Return what C++ can take, which checks the range."""
    if not (isinstance(value, Real) and abs(value) < _LARGEST_NUMBER and value == int(value)):
        raise OptionError(f"{name} is {value!r}, but must be a small whole number")
    return int(value)
