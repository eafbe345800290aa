"""The result of transcribing one recording."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

from parakeet_cpp import formats
from parakeet_cpp.alternatives import best_readings
from parakeet_cpp.results import Alternative, Passage, Segment, Token, Word, as_dicts
from parakeet_cpp.segments import segments_of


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
        return "".join(formats.srt(self.segments))

    def to_vtt(self) -> str:
        """Return WebVTT subtitles."""
        return "".join(formats.vtt(self.segments))

    def to_tsv(self) -> str:
        """Return a table of the segments: start and end in seconds, and text."""
        return "".join(formats.tsv(self.segments))

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON, with the attributes' names as keys."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {name: as_dicts(value) if isinstance(value, list) else value for name, value in values.items()}


def summarise(passages: Iterable[Passage]) -> Transcript:
    """Gather all but the timed parts."""
    outlines = [passage.outline() for passage in passages]
    languages = Counter(outline.language for outline in outlines if outline.language)
    return Transcript(
        " ".join(outline.text for outline in outlines if outline.text),
        outlines[-1].done if outlines else 0.0,
        max(languages, key=languages.__getitem__, default=None),
        alternatives=best_readings(outlines),
    )


def collect(passages: Iterable[Passage]) -> Transcript:
    """Gather a recording's passages. On Ctrl-C, what was finished goes into the exception's `transcript`."""
    outlines = []
    tokens = []
    interrupts = []

    def noted() -> Iterator[Passage]:
        try:
            for passage in passages:
                outlines.append(passage.outline())
                tokens.extend(passage.tokens())
                yield passage
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)

    segments = list(segments_of(noted()))
    words = [word for segment in segments for word in segment.words]
    transcript = replace(summarise(outlines), segments=segments, words=words, tokens=tokens)
    for interrupt in interrupts:
        vars(interrupt)["transcript"] = transcript
        raise interrupt
    return transcript
