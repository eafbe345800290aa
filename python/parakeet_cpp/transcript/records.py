"""The parts of a transcript. Times are seconds from the start of the audio, and confidence is from 0 to 1."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Word:
    """A word with its punctuation."""

    text: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True, slots=True)
class Token:
    """A piece of the model's vocabulary. Its text starts with a space where it starts a word."""

    text: str
    start: float
    end: float
    confidence: float
    id: int


@dataclass(frozen=True, slots=True)
class Segment:
    """A sentence, or the speech between two pauses."""

    text: str
    start: float
    end: float
    words: list[Word]


@dataclass(frozen=True, slots=True)
class Alternative:
    """A hypothesis of the search. Its score is a log probability, plus the bonuses for hotwords."""

    text: str
    score: float


@dataclass(frozen=True, slots=True)
class Event:
    """In a stream, the end of an utterance (`eou`) or of a backchannel such as "uh-huh" (`eob`)."""

    type: str
    time: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """What one window, or the latest audio of a stream, adds to its recording. Journals store these names."""

    text: str = ""
    words: list[Word] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    done: float = 0.0
    ends_recording: bool = False
    language: str = ""
    alternatives: list[Alternative] = field(default_factory=list)
    pending: str = ""
    events: list[Event] = field(default_factory=list)

    def outline(self) -> Self:
        """Leave out the timed parts."""
        return replace(self, words=[], tokens=[])

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Undo `as_dict`."""
        kinds = {"words": Word, "tokens": Token, "alternatives": Alternative, "events": Event}
        parts: dict[str, Any] = {name: [kind(**part) for part in values[name]] for name, kind in kinds.items()}
        return cls(**values | parts)


type Record = Word | Token | Segment | Alternative | Event | Result


def as_dict(record: Record) -> dict[str, Any]:
    """Do what `dataclasses.asdict` does, several times as fast."""
    return {
        name: as_dicts(value) if isinstance(value := getattr(record, name), list) else value
        for name in record.__slots__
    }


def as_dicts(records: Iterable[Record]) -> list[dict[str, Any]]:
    """Do so for each."""
    return list(map(as_dict, records))
