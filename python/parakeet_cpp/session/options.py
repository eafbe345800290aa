"""The keywords that every way of transcribing takes."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Self, TypedDict, cast

from parakeet_cpp import _native
from parakeet_cpp.audio import Audio, Recording
from parakeet_cpp.base.arguments import LARGEST_NUMBER, check_flag, check_type, whole
from parakeet_cpp.errors import OptionError
from parakeet_cpp.session.hotwords import Hotwords, automaton, warn_of_unspellable, weighted
from parakeet_cpp.session.runner import Job, Progress


class OptionsDict(TypedDict, total=False):
    """`Options` as keywords, for type checkers."""

    channel: int | None
    track: int | None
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
        beam_size: How many hypotheses the search keeps.
        decoder: `tdt`, `rnnt` or `ctc`, for a model with two heads.
        single_pass: NeMo's computation and nothing else, in memory that grows with the length.
        attention_context: Encoder frames that attention sees on each side. `PARAKEET_ATT_CONTEXT` replaces None.
        progress: Called with the seconds done and the total, which is None while unknown.
        track: One audio track, counted from 0. None takes the default one.
        stream: Play the audio through a live stream. It is no keyword, and neither are the next two.
        chunk_ms: The audio of one step of that stream.
        policy: For benchmarks, other values of the engine's tuning, such as `{"windows.longest_seconds": 15}`.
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
    track: int | None = None
    stream: bool = False
    chunk_ms: int | None = None
    policy: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        check_type("sample_rate", self.sample_rate, Real, "a number")
        check_type("language", self.language, str | None, "a string or None")
        check_type("decoder", self.decoder, str | None, "a string or None")
        check_type("attention_context", self.attention_context, Integral | None, "a whole number of frames or None")
        check_flag("single_pass", self.single_pass)
        if self.progress is not None:
            check_type("progress", self.progress, cast("type", Callable), "a function or None")
        for name in ("channel", "track", "chunk_ms"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(name, value))
        if self.track is not None and self.track < 0:
            raise OptionError(f"track is {self.track}, but tracks are counted from 0")
        object.__setattr__(self, "beam_size", whole("beam_size", self.beam_size))
        object.__setattr__(self, "hotwords", weighted(self.hotwords))

    @classmethod
    def from_keywords(cls, method: str, sample_rate: int, keywords: OptionsDict) -> Self:
        """Take a method's `**options`, and refuse an unknown one as Python would in that method's name."""
        for keyword in keywords:
            if keyword not in OptionsDict.__optional_keys__:
                similar = get_close_matches(keyword, ["sample_rate", *OptionsDict.__optional_keys__], 1)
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

    def session(
        self,
        engine: _native.Engine,
        mode: _native.Mode | None = None,
        *,
        use_worker: bool = True,
        expects_company: bool = False,
    ) -> _native.Session:
        """Open a session with these options. csrc/session/options.h explains the keywords."""
        usual = _native.Mode.SINGLE_PASS if self.single_pass else _native.Mode.WINDOWS
        decoder, language = ((name or "").encode(errors="replace").strip() for name in (self.decoder, self.language))
        policy = _native.Policy(self.policy) if self.policy else None
        session = _native.Session(
            engine,
            mode or (_native.Mode.LIVE if self.stream else usual),
            decoder=decoder.lower(),
            language=language,
            hotwords=automaton(cast("dict[str, float]", self.hotwords), engine, policy),
            beam_size=self.beam_size,
            attention_context=self.context(),
            chunk_ms=self.chunk_ms,
            use_worker=use_worker,
            expects_company=expects_company,
            policy=policy,
        )
        warn_of_unspellable(session.unspellable)
        return session

    def job(self, audio: Audio) -> Job:
        """Prepare one recording for such a session."""
        return Job(Recording(audio, self.sample_rate, self.channel, self.track), progress=self.progress)
