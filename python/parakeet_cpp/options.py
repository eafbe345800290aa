"""The keywords that every way of transcribing takes."""

import os
from dataclasses import dataclass
from typing import TypedDict

from parakeet_cpp import _native
from parakeet_cpp.audio import Audio, Recording
from parakeet_cpp.errors import OptionError
from parakeet_cpp.pipeline import Job, Progress

_WIDEST_CONTEXT = 2**30


class OptionsDict(TypedDict, total=False):
    """`Options` as keywords, for type checkers."""

    channel: int | None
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
        decoder: `tdt`, `rnnt` or `ctc`, for a model with two heads.
        single_pass: NeMo's computation and nothing else, in memory that grows with the length.
        attention_context: Encoder frames that attention sees on each side. `PARAKEET_ATT_CONTEXT` replaces None.
        progress: Called with the seconds done and the total, which is None while unknown.
    """

    sample_rate: int = 16000
    channel: int | None = None
    decoder: str | None = None
    single_pass: bool = False
    attention_context: int | None = None
    progress: Progress | None = None

    def context(self) -> int | None:
        """Return the attention context in force."""
        name, value = "attention_context", str(self.attention_context)
        if self.attention_context is None:
            name, value = "PARAKEET_ATT_CONTEXT", os.environ.get("PARAKEET_ATT_CONTEXT", "").strip()
        if value and not (value.isdecimal() and int(value) > 0):
            raise OptionError(f"{name} is {value}, but must be a whole number of frames, at least 1")
        return min(int(value), _WIDEST_CONTEXT) if value else None

    def transcriber(self, engine: _native.Engine, rules: _native.WindowRules | None = None) -> _native.Transcriber:
        """Start a pipeline with these options."""
        decoder = (self.decoder or "").lower()
        return _native.Transcriber(engine, self.single_pass, decoder, self.context(), rules or _native.WindowRules())

    def job(self, audio: Audio) -> Job:
        """Prepare one recording for such a pipeline."""
        return Job(Recording(audio, self.sample_rate, self.channel), progress=self.progress)
