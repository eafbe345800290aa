"""The keywords that every way of transcribing takes."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Self, TypedDict, cast

from parakeet_cpp import _native
from parakeet_cpp.arguments import LARGEST_NUMBER, check_flag, check_type, whole
from parakeet_cpp.audio import Audio, Recording
from parakeet_cpp.errors import OptionError
from parakeet_cpp.hotwords import Hotwords, automaton, warn_of_unspellable, weighted
from parakeet_cpp.pipeline import Job, Progress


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
        check_type("sample_rate", self.sample_rate, Real, "a number")
        check_type("language", self.language, str | None, "a string or None")
        check_type("decoder", self.decoder, str | None, "a string or None")
        check_type("attention_context", self.attention_context, Integral | None, "a whole number of frames or None")
        check_flag("single_pass", self.single_pass)
        if self.progress is not None:
            check_type("progress", self.progress, cast("type", Callable), "a function or None")
        if self.channel is not None:
            object.__setattr__(self, "channel", whole("channel", self.channel))
        object.__setattr__(self, "beam_size", whole("beam_size", self.beam_size))
        object.__setattr__(self, "hotwords", weighted(self.hotwords))

    @classmethod
    def from_keywords(cls, method: str, sample_rate: int, keywords: OptionsDict) -> Self:
        """Take a method's `**options`, and refuse an unknown one as Python would in that method's name."""
        for keyword in keywords:
            if keyword not in OptionsDict.__optional_keys__:
                similar = get_close_matches(keyword, [field.name for field in fields(cls)], 1)
                hint = f". Did you mean {similar[0]!r}?" if similar else ""
                raise TypeError(f"{method}() got an unexpected keyword argument {keyword!r}{hint}")
        return cls(sample_rate, **keywords)

    def context(self) -> int | None:
        """Return the attention context in force."""
        name, value = "attention_context", str(self.attention_context)
        if self.attention_context is None:
            name, value = "PARAKEET_ATT_CONTEXT", os.environ.get("PARAKEET_ATT_CONTEXT", "").strip()
        if value and not (value.isdecimal() and int(value) > 0):
            raise OptionError(f"{name} is {value}, but must be a whole number of frames, at least 1")
        return min(int(value), LARGEST_NUMBER) if value else None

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
        decoder, language = ((name or "").encode(errors="replace").strip() for name in (self.decoder, self.language))
        phrases = automaton(cast("dict[str, float]", self.hotwords), engine)
        return _native.Request(decoder.lower(), language, phrases, self.beam_size, self.context())
