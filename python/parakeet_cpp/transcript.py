"""The result of transcribing one recording."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from parakeet_cpp import formats
from parakeet_cpp.results import Alternative, Passage, Segment, Token, Word, as_dicts
from parakeet_cpp.segments import segments_of


@dataclass
class Transcript:
    """Text with its timed parts. `language` is None unless the model reports one."""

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


def collect(passages: Iterable[Passage]) -> Transcript:
    """Gather a recording's passages. On Ctrl-C, what was finished goes into the exception's `transcript`."""
    transcript = Transcript()
    texts = []
    interrupts = []

    def noted() -> Iterator[Passage]:
        try:
            for passage in passages:
                texts.append(passage.text)
                transcript.tokens += passage.tokens()
                transcript.duration = passage.done
                yield passage
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)

    for segment in segments_of(noted()):
        transcript.segments.append(segment)
        transcript.words += segment.words
    transcript.text = " ".join(filter(None, texts))
    for interrupt in interrupts:
        vars(interrupt)["transcript"] = transcript
        raise interrupt
    return transcript
