"""The result of transcribing one recording."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

from parakeet_cpp import _native
from parakeet_cpp.transcript.alternatives import best_alternatives
from parakeet_cpp.transcript.records import Alternative, Result, Segment, Token, Word, as_dicts
from parakeet_cpp.transcript.text import joined


@dataclass
class Transcript:
    """Text with its timed parts. `language` is None unless it was given or the model reports one."""

    text: str = ""
    duration: float = 0.0
    language: str | None = None
    segments: list[Segment] = field(default_factory=list, repr=False)
    words: list[Word] = field(default_factory=list, repr=False)
    tokens: list[Token] = field(default_factory=list, repr=False)
    alternatives: list[Alternative] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        return self.text

    def to_srt(self) -> str:
        """Return SubRip subtitles."""
        return _native.Writer("srt").add_segments(self.segments)

    def to_vtt(self) -> str:
        """Return WebVTT subtitles."""
        return _native.Writer("vtt").add_segments(self.segments)

    def to_tsv(self) -> str:
        """Return a table of the segments: start and end in seconds, and text."""
        return _native.Writer("tsv").add_segments(self.segments)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON, with the attributes' names as keys."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {name: as_dicts(value) if isinstance(value, list) else value for name, value in values.items()}


def segments_of(results: Iterable[Result]) -> Iterator[Segment]:
    """Yield each segment as soon as it is certain to be whole."""
    segmenter = _native.Segmenter()
    for result in results:
        yield from segmenter.add(result.words, result.done)
    yield from segmenter.finish()


def summarise(results: Iterable[Result]) -> Transcript:
    """Gather all but the timed parts."""
    outlines = [result.outline() for result in results]
    languages = Counter(outline.language for outline in outlines if outline.language)
    return Transcript(
        joined(outline.text for outline in outlines),
        outlines[-1].done if outlines else 0.0,
        max(languages, key=languages.__getitem__, default=None),
        alternatives=best_alternatives(outlines),
    )


def collect(results: Iterable[Result]) -> Transcript:
    """Gather a recording's results. On Ctrl-C, what was finished goes into the exception's `transcript`."""
    outlines = []
    tokens = []
    interrupts = []

    def noted() -> Iterator[Result]:
        try:
            for result in results:
                outlines.append(result.outline())
                tokens.extend(result.tokens)
                yield result
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)

    segments = list(segments_of(noted()))
    words = [word for segment in segments for word in segment.words]
    transcript = replace(summarise(outlines), segments=segments, words=words, tokens=tokens)
    for interrupt in interrupts:
        vars(interrupt)["transcript"] = transcript
        raise interrupt
    return transcript
